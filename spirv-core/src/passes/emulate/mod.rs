//! Builds what a target lacks out of what it has. Each pass does nothing where the target has the feature.

pub mod atomics;
pub mod encoded_floats;
pub mod float16;
pub mod float64;
pub mod int64;
mod pair;
mod retype;
pub mod small_ints;
#[cfg(test)]
mod tests;
pub mod wide;

use crate::abi::layout;
use crate::ir::{Alu, Op, Scalar};
use crate::{Feature, Target};

/// The feature that `scalar` needs, if the target lacks it and we can do without.
pub(super) fn lacking(target: &Target, scalar: Scalar) -> Option<Feature> {
    let feature = match scalar {
        Scalar::I8 => Feature::Int8,
        Scalar::I16 => Feature::Int16,
        Scalar::I64 => Feature::Int64,
        Scalar::F16 => Feature::Float16,
        Scalar::F64 => Feature::Float64,
        Scalar::BF16 => return (!layout::has_encoded(target, scalar)).then_some(Feature::BFloat16),
        Scalar::E4M3 | Scalar::E5M2 => return (!layout::has_encoded(target, scalar)).then_some(Feature::Float8),
        Scalar::Bool | Scalar::I32 | Scalar::F32 => return None,
    };
    (!target.has(feature)).then_some(feature)
}

/// Whether the operation depends on what the bits of its operands mean.
fn is_arithmetic(op: Op) -> bool {
    matches!(op, Op::Alu(_) | Op::Math(_)) && !matches!(op, Op::Alu(Alu::Bitcast | Alu::Select))
}
