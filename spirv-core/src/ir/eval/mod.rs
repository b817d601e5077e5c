//! The value of each arithmetic instruction on one lane: the same-answer contract in executable form.
//!
//! A scalar is its bits, zero-extended to 64. In optimized builds the functions are inlined, so that a caller with a
//! constant operation and type gets only that case.

mod math;

use half::f16;

pub use self::math::math;
#[cfg(feature = "runtime")]
use super::Op;
use super::{Alu, Scalar, Type};

#[inline(always)]
pub fn to_f64(scalar: Scalar, bits: u64) -> f64 {
    match scalar {
        Scalar::F16 => f16::from_bits(bits as u16).to_f64(),
        Scalar::F32 => f32::from_bits(bits as u32).into(),
        Scalar::E4M3 | Scalar::E5M2 | Scalar::BF16 => scalar.decode(bits),
        _ => f64::from_bits(bits),
    }
}

/// Rounds to nearest, ties to even.
#[inline(always)]
pub fn from_f64(scalar: Scalar, value: f64) -> u64 {
    match scalar {
        Scalar::F16 => f16::from_f32(round_to_odd(value)).to_bits().into(),
        Scalar::F32 => (value as f32).to_bits().into(),
        Scalar::E4M3 | Scalar::E5M2 | Scalar::BF16 => scalar.encode(value),
        _ => value.to_bits(),
    }
}

/// The lanes that little-endian `bytes`, padded with zeros, hold.
pub fn from_bytes(ty: Type, bytes: &[u8]) -> [u64; 4] {
    let size = ty.scalar().bytes() as usize;
    let lane = |at: usize| bytes.iter().skip(at * size).take(size).rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    std::array::from_fn(lane)
}

/// Narrows so that a second rounding, to far fewer bits, gives what one rounding would have.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || !nearest.is_finite() {
        return nearest;
    }
    f32::from_bits((nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs())) | 1)
}

/// An integer's magnitude, cut to fit in the same way.
fn integer_to_odd(size: u64) -> f64 {
    const LOST: u64 = (1 << (u64::BITS - f64::MANTISSA_DIGITS)) - 1;
    let is_inexact = size >> f64::MANTISSA_DIGITS != 0 && size & LOST != 0;
    (if is_inexact { size & !LOST | (LOST + 1) } else { size }) as f64
}

/// The binary operation of an atomic or of a reduction.
#[cfg(feature = "runtime")]
pub fn combine(combiner: Op, scalar: Scalar, a: u64, b: u64) -> Option<u64> {
    match combiner {
        Op::Alu(op) => alu(op, scalar, scalar, a, b),
        Op::Math(op) => math(op, scalar, [a, b, 0]),
        _ => None,
    }
}

/// One lane of an operation with operands of type `from` and a result of type `to`. Unary ones ignore `b`.
///
/// `None` for those that are more than a function of one lane of two operands.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn alu(op: Alu, from: Scalar, to: Scalar, a: u64, b: u64) -> Option<u64> {
    use Alu::*;
    let (sa, sb) = (from.signed(a), from.signed(b));
    // f64 has more than twice the precision of f32, so rounding its sum, product or quotient again is harmless.
    let (x, y) = (|| to_f64(from, a), || to_f64(from, b));
    let unordered = || x().is_nan() || y().is_nan();
    let count = b & u64::from(from.bits() - 1);
    let bits = match op {
        IAdd => a.wrapping_add(b),
        ISub => a.wrapping_sub(b),
        IMul => a.wrapping_mul(b),
        SNegate => a.wrapping_neg(),
        UDiv => a.checked_div(b).unwrap_or(a),
        UMod => a.checked_rem(b).unwrap_or(0),
        SDiv => sa.checked_div(sb).unwrap_or(sa) as u64,
        SRem => sa.checked_rem(sb).unwrap_or(0) as u64,
        SMod => match sa.checked_rem(sb).unwrap_or(0) {
            rest if rest != 0 && (rest < 0) != (sb < 0) => (rest + sb) as u64,
            rest => rest as u64,
        },
        IAddCarry => (a.wrapping_add(b) & from.mask() < a).into(),
        ISubBorrow => (a < b).into(),
        UMulExtended => ((u128::from(a) * u128::from(b)) >> from.bits()) as u64,
        SMulExtended => ((i128::from(sa) * i128::from(sb)) >> from.bits()) as u64,
        ShiftLeftLogical => a << count,
        ShiftRightLogical => a >> count,
        ShiftRightArithmetic => (sa >> count) as u64,
        BitwiseAnd | LogicalAnd => a & b,
        BitwiseOr | LogicalOr => a | b,
        BitwiseXor => a ^ b,
        Not | LogicalNot => !a,
        BitCount => a.count_ones().into(),
        BitReverse => a.reverse_bits() >> (64 - from.bits()),
        IEqual | LogicalEqual => (a == b).into(),
        INotEqual | LogicalNotEqual => (a != b).into(),
        ULessThan => (a < b).into(),
        ULessThanEqual => (a <= b).into(),
        UGreaterThan => (a > b).into(),
        UGreaterThanEqual => (a >= b).into(),
        SLessThan => (sa < sb).into(),
        SLessThanEqual => (sa <= sb).into(),
        SGreaterThan => (sa > sb).into(),
        SGreaterThanEqual => (sa >= sb).into(),
        UConvert | Bitcast => a,
        SConvert => sa as u64,
        // Going through f64 would round a 64-bit integer twice.
        ConvertUToF if to == Scalar::F32 => (a as f32).to_bits().into(),
        ConvertSToF if to == Scalar::F32 => (sa as f32).to_bits().into(),
        ConvertUToF if to == Scalar::BF16 => from_f64(to, integer_to_odd(a)),
        ConvertSToF if to == Scalar::BF16 => from_f64(to, integer_to_odd(sa.unsigned_abs()).copysign(sa as f64)),
        ConvertUToF => from_f64(to, a as f64),
        ConvertSToF => from_f64(to, sa as f64),
        FNegate => a ^ from.sign_bit(),
        FAdd => from_f64(to, x() + y()),
        FSub => from_f64(to, x() - y()),
        FMul => from_f64(to, x() * y()),
        FDiv => from_f64(to, x() / y()),
        FRem => from_f64(to, x() % y()),
        FMod => match x() % y() {
            rest if rest != 0.0 && (rest < 0.0) != (y() < 0.0) => from_f64(to, rest + y()),
            rest => from_f64(to, rest.copysign(y())),
        },
        FConvert => from_f64(to, x()),
        QuantizeToF16 => match to_f64(Scalar::F16, from_f64(Scalar::F16, x())) {
            rounded if rounded.abs() < f16::MIN_POSITIVE.to_f64() => from_f64(to, 0f64.copysign(x())),
            rounded => from_f64(to, rounded),
        },
        ConvertFToU => (x() as u64).min(to.mask()),
        ConvertFToS => (x() as i64).clamp(to.signed(to.sign_bit()), (to.sign_bit() - 1) as i64) as u64,
        IsNan => x().is_nan().into(),
        IsInf => x().is_infinite().into(),
        FOrdEqual => (x() == y()).into(),
        FOrdNotEqual => (!unordered() && x() != y()).into(),
        FOrdLessThan => (x() < y()).into(),
        FOrdLessThanEqual => (x() <= y()).into(),
        FOrdGreaterThan => (x() > y()).into(),
        FOrdGreaterThanEqual => (x() >= y()).into(),
        FUnordEqual => (unordered() || x() == y()).into(),
        FUnordNotEqual => (x() != y()).into(),
        FUnordLessThan => (unordered() || x() < y()).into(),
        FUnordLessThanEqual => (unordered() || x() <= y()).into(),
        FUnordGreaterThan => (unordered() || x() > y()).into(),
        FUnordGreaterThanEqual => (unordered() || x() >= y()).into(),
        Select | Dot => return None,
    };
    Some(bits & to.mask())
}
