//! The value of each arithmetic instruction on one lane: the same-answer contract in executable form.
//!
//! A scalar is its bits, zero-extended to 64. In optimized builds the functions are inlined, so that a caller with a constant opcode and
//! type gets only that case.

use half::f16;

use super::{GlOp, Scalar, SpvOp, Type};

#[inline(always)]
pub fn signed(scalar: Scalar, bits: u64) -> i64 {
    let spare = 64 - scalar.bits();
    (bits << spare) as i64 >> spare
}

#[inline(always)]
pub fn to_f64(scalar: Scalar, bits: u64) -> f64 {
    match scalar {
        Scalar::F16 => f16::from_bits(bits as u16).to_f64(),
        Scalar::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// Rounds to nearest, ties to even.
#[inline(always)]
pub fn from_f64(scalar: Scalar, value: f64) -> u64 {
    match scalar {
        Scalar::F16 => f16::from_f32(round_to_odd(value)).to_bits().into(),
        Scalar::F32 => (value as f32).to_bits().into(),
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

/// A lane-wise [`Op::Alu`](super::Op::Alu) other than `Select`, with operands of type `from` and a result of type
/// `to`. Unary instructions ignore `b`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn alu(op: SpvOp, from: Scalar, to: Scalar, a: u64, b: u64) -> Option<u64> {
    use SpvOp::*;
    let (sa, sb) = (signed(from, a), signed(from, b));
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
        ConvertUToF => from_f64(to, a as f64),
        ConvertSToF => from_f64(to, sa as f64),
        FNegate => a ^ from.sign_bit(),
        _ => float_alu(op, to, to_f64(from, a), to_f64(from, b))?,
    };
    Some(bits & to.mask())
}

/// f64 has more than twice the precision of f32, so rounding its sum, product or quotient again is harmless.
#[inline(always)]
fn float_alu(op: SpvOp, to: Scalar, a: f64, b: f64) -> Option<u64> {
    use SpvOp::*;
    let unordered = a.is_nan() || b.is_nan();
    Some(match op {
        FAdd => from_f64(to, a + b),
        FSub => from_f64(to, a - b),
        FMul => from_f64(to, a * b),
        FDiv => from_f64(to, a / b),
        FRem => from_f64(to, a % b),
        FMod => match a % b {
            rest if rest != 0.0 && (rest < 0.0) != (b < 0.0) => from_f64(to, rest + b),
            rest => from_f64(to, rest.copysign(b)),
        },
        FConvert => from_f64(to, a),
        QuantizeToF16 => match to_f64(Scalar::F16, from_f64(Scalar::F16, a)) {
            rounded if rounded.abs() < f16::MIN_POSITIVE.to_f64() => from_f64(to, 0f64.copysign(a)),
            rounded => from_f64(to, rounded),
        },
        ConvertFToU => (a as u64).min(to.mask()),
        ConvertFToS => (a as i64).clamp(signed(to, to.sign_bit()), (to.sign_bit() - 1) as i64) as u64,
        IsNan => a.is_nan().into(),
        IsInf => a.is_infinite().into(),
        FOrdEqual => (a == b).into(),
        FOrdNotEqual => (!unordered && a != b).into(),
        FOrdLessThan => (a < b).into(),
        FOrdLessThanEqual => (a <= b).into(),
        FOrdGreaterThan => (a > b).into(),
        FOrdGreaterThanEqual => (a >= b).into(),
        FUnordEqual => (unordered || a == b).into(),
        FUnordNotEqual => (a != b).into(),
        FUnordLessThan => (unordered || a < b).into(),
        FUnordLessThanEqual => (unordered || a <= b).into(),
        FUnordGreaterThan => (unordered || a > b).into(),
        FUnordGreaterThanEqual => (unordered || a >= b).into(),
        _ => return None,
    })
}

/// The [`Op::Math`](super::Op::Math) instructions on integers.
#[inline(always)]
pub fn integer_math(op: GlOp, scalar: Scalar, a: u64, b: u64) -> Option<u64> {
    let (sa, sb) = (signed(scalar, a), signed(scalar, b));
    let bits = match op {
        GlOp::UMin => a.min(b),
        GlOp::UMax => a.max(b),
        GlOp::SMin => sa.min(sb) as u64,
        GlOp::SMax => sa.max(sb) as u64,
        GlOp::FindUMsb => a.checked_ilog2().map_or(u64::MAX, u64::from),
        GlOp::FindILsb if a == 0 => u64::MAX,
        GlOp::FindILsb => a.trailing_zeros().into(),
        _ => return None,
    };
    Some(bits & scalar.mask())
}
