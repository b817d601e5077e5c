//! The [`Op::Math`](crate::ir::Op::Math) instructions on one lane.
//!
//! Narrow floats are computed in f64 and rounded once, which leaves them within about half a unit in the last place.

use super::{from_f64, to_f64};
use crate::ir::{Math, Scalar};

/// `None` for those that do not work lane by lane.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn math(op: Math, scalar: Scalar, [a, b, c]: [u64; 3]) -> Option<u64> {
    let (x, y) = (to_f64(scalar, a), to_f64(scalar, b));
    let result = match op {
        Math::FAbs => return Some(a & !scalar.sign_bit()),
        Math::FMin | Math::NMin => return Some(if y < x || x.is_nan() { b } else { a }),
        Math::FMax | Math::NMax => return Some(if y > x || x.is_nan() { b } else { a }),
        Math::Fma if scalar == Scalar::F64 => x.mul_add(y, to_f64(scalar, c)),
        Math::Fma => sum_rounded_to_odd(x * y, to_f64(scalar, c)),
        Math::RoundEven => x.round_ties_even(),
        Math::Trunc => x.trunc(),
        Math::Floor => x.floor(),
        Math::Ceil => x.ceil(),
        Math::Sqrt => x.sqrt(),
        Math::InverseSqrt => x.sqrt().recip(),
        Math::Sin => x.sin(),
        Math::Cos => x.cos(),
        Math::Tan => x.tan(),
        Math::Asin => x.asin(),
        Math::Acos => x.acos(),
        Math::Atan => x.atan(),
        Math::Atan2 => x.atan2(y),
        Math::Sinh => x.sinh(),
        Math::Cosh => x.cosh(),
        Math::Tanh => x.tanh(),
        Math::Asinh if x.abs() > SQUARE_SWAMPS_ONE => ln_of_double(x.abs()).copysign(x),
        Math::Asinh => x.asinh(),
        Math::Acosh if x > SQUARE_SWAMPS_ONE => ln_of_double(x),
        Math::Acosh if x < 1.0 => f64::NAN,
        Math::Acosh => ((x - 1.0) + ((x - 1.0) * (x + 1.0)).sqrt()).ln_1p(),
        Math::Atanh => x.abs().atanh().copysign(x),
        Math::Exp => x.exp(),
        Math::Exp2 => x.exp2(),
        Math::Log => x.ln(),
        Math::Log2 => x.log2(),
        Math::Pow => x.powf(y),
        Math::UMin => return Some(a.min(b)),
        Math::UMax => return Some(a.max(b)),
        Math::SMin => return Some(if scalar.signed(b) < scalar.signed(a) { b } else { a }),
        Math::SMax => return Some(if scalar.signed(b) > scalar.signed(a) { b } else { a }),
        Math::FindUMsb => return Some(a.checked_ilog2().map_or(scalar.mask(), u64::from)),
        Math::FindILsb => return Some(if a == 0 { scalar.mask() } else { a.trailing_zeros().into() }),
        Math::PackHalf2x16 | Math::UnpackHalf2x16 => return None,
    };
    Some(from_f64(scalar, result))
}

/// Above this, `x * x ± 1` is `x * x`, and may overflow.
const SQUARE_SWAMPS_ONE: f64 = 1e9;

fn ln_of_double(x: f64) -> f64 {
    x.ln() + std::f64::consts::LN_2
}

/// A sum whose last bit records whether it is inexact, so that narrowing it rounds as the true sum would.
///
/// The product of two narrow floats is exact in f64, so this gives their fused multiply-add without a branch or a call.
#[inline(always)]
fn sum_rounded_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let from_b = sum - a;
    let error = (a - (sum - from_b)) + (b - from_b);
    let inexact = u64::from(error.abs() > 0.0);
    let overshot = (sum.to_bits() ^ error.to_bits()) >> 63;
    f64::from_bits((sum.to_bits() - (inexact & overshot)) | inexact)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fused_multiply_add_rounds_once() {
        let above_one = 1.0 + 2f32.powi(-12);
        let values = [0.0, -0.0, 1.0, above_one, -above_one, 1e-30, -1e-30, 1e-45, 3e38, f32::INFINITY, 0.1, -7.3];
        for (a, b, c) in values.iter().flat_map(|&a| values.iter().flat_map(move |&b| values.map(|c| (a, b, c)))) {
            let bits = math(Math::Fma, Scalar::F32, [a, b, c].map(|x| x.to_bits().into())).unwrap() as u32;
            let fused = a.mul_add(b, c);
            assert!(bits == fused.to_bits() || fused.is_nan() && f32::from_bits(bits).is_nan(), "{a} * {b} + {c}");
        }
    }
}
