//! The passes, and their order.

mod context;
mod emulate;
mod guard_arithmetic;
mod guard_bounds;
#[cfg(test)]
mod guard_tests;
pub mod layout_wgsl;
mod lower_subgroups;
mod ranges;
mod software_math;
#[cfg(feature = "naga")]
pub mod wgsl;

use crate::front::spirv::Binary;
use crate::options::Variant;
use crate::{Error, Legalized, Options, Reflection, Result, Target};

pub fn reflect(_: &Binary, _: &Options) -> Result<Reflection> {
    Err(Error::internal("read", "the reader is not written yet"))
}

pub fn legalize(_: &Binary, _: &Target, _: &Options, _: Option<Variant>) -> Result<Legalized> {
    Err(Error::internal("read", "the reader is not written yet"))
}
