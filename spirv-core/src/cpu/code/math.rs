//! The [`Op::Math`](crate::ir::Op::Math) instructions on one lane.
//!
//! Narrow floats are computed in f64 and rounded once, which leaves them within about half a unit in the last place.

use crate::ir::eval::{self, from_f64, to_f64};
use crate::ir::{GlOp, Scalar};

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn apply(op: GlOp, scalar: Scalar, [a, b, c]: [u64; 3]) -> Option<u64> {
    if !scalar.is_float() {
        return eval::integer_math(op, scalar, a, b);
    }
    let (x, y) = (to_f64(scalar, a), to_f64(scalar, b));
    let result = match op {
        GlOp::FAbs => return Some(a & !scalar.sign_bit()),
        GlOp::FMin | GlOp::NMin => return Some(if y < x || x.is_nan() { b } else { a }),
        GlOp::FMax | GlOp::NMax => return Some(if y > x || x.is_nan() { b } else { a }),
        GlOp::Fma if scalar == Scalar::F64 => x.mul_add(y, to_f64(scalar, c)),
        GlOp::Fma => sum_rounded_to_odd(x * y, to_f64(scalar, c)),
        GlOp::RoundEven => x.round_ties_even(),
        GlOp::Trunc => x.trunc(),
        GlOp::Floor => x.floor(),
        GlOp::Ceil => x.ceil(),
        GlOp::Sqrt => x.sqrt(),
        GlOp::InverseSqrt => x.sqrt().recip(),
        GlOp::Sin => x.sin(),
        GlOp::Cos => x.cos(),
        GlOp::Tan => x.tan(),
        GlOp::Asin => x.asin(),
        GlOp::Acos => x.acos(),
        GlOp::Atan => x.atan(),
        GlOp::Atan2 => x.atan2(y),
        GlOp::Sinh => x.sinh(),
        GlOp::Cosh => x.cosh(),
        GlOp::Tanh => x.tanh(),
        GlOp::Asinh if x.abs() > SQUARE_SWAMPS_ONE => ln_of_double(x.abs()).copysign(x),
        GlOp::Asinh => x.asinh(),
        GlOp::Acosh if x > SQUARE_SWAMPS_ONE => ln_of_double(x),
        GlOp::Acosh if x < 1.0 => f64::NAN,
        GlOp::Acosh => ((x - 1.0) + ((x - 1.0) * (x + 1.0)).sqrt()).ln_1p(),
        GlOp::Atanh => x.abs().atanh().copysign(x),
        GlOp::Exp => x.exp(),
        GlOp::Exp2 => x.exp2(),
        GlOp::Log => x.ln(),
        GlOp::Log2 => x.log2(),
        GlOp::Pow => x.powf(y),
        _ => return None,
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
            let bits = apply(GlOp::Fma, Scalar::F32, [a, b, c].map(|x| x.to_bits().into())).unwrap() as u32;
            let fused = a.mul_add(b, c);
            assert!(bits == fused.to_bits() || fused.is_nan() && f32::from_bits(bits).is_nan(), "{a} * {b} + {c}");
        }
    }
}
