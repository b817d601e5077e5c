//! Builds what a target lacks out of what it has. Each pass does nothing where the target has the feature.

pub mod atomics;
mod float16;
mod int64;
mod pair;
mod retype;
mod small_ints;
#[cfg(test)]
mod tests;
mod wide;

use super::context::Context;
use crate::ir::{Program, Scalar};
use crate::{Feature, Result, Target};

/// Runs the emulations of arithmetic. Each may emit types that only a later one removes.
///
/// Needs `retype_memory`, the subgroup lowerings and `guard_arithmetic`. Adds no case that a target leaves undefined.
pub fn arithmetic(program: &mut Program, cx: &mut Context) -> Result<()> {
    cx.run("emulate_wide", program, wide::run)?;
    cx.run("emulate_float16", program, float16::run)?;
    cx.run("emulate_small_ints", program, small_ints::run)?;
    cx.run("emulate_int64", program, int64::run)
}

/// The feature that `scalar` needs, if the target lacks it and we can do without.
fn lacking(target: &Target, scalar: Scalar) -> Option<Feature> {
    let feature = match scalar {
        Scalar::I8 => Feature::Int8,
        Scalar::I16 => Feature::Int16,
        Scalar::I64 => Feature::Int64,
        Scalar::F16 => Feature::Float16,
        _ => return None,
    };
    (!target.has(feature)).then_some(feature)
}
