//! Builds what a target lacks out of what it has. Each pass does nothing where the target has the feature.

pub mod atomics;
pub mod float16;
pub mod int64;
mod pair;
mod retype;
pub mod small_ints;
#[cfg(test)]
mod tests;
pub mod wide;

use crate::ir::Scalar;
use crate::{Feature, Target};

/// The feature that `scalar` needs, if the target lacks it and we can do without.
pub(super) fn lacking(target: &Target, scalar: Scalar) -> Option<Feature> {
    let feature = match scalar {
        Scalar::I8 => Feature::Int8,
        Scalar::I16 => Feature::Int16,
        Scalar::I64 => Feature::Int64,
        Scalar::F16 => Feature::Float16,
        _ => return None,
    };
    (!target.has(feature)).then_some(feature)
}
