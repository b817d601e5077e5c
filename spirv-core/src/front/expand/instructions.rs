//! Core instructions, and those that extensions add to the core.

use std::ops::{BitAnd, BitOr};

use spirv::FPRoundingMode;

use super::args::{Args, BOOL, Exprs, FLOAT, INT, require, scalars, values};
use super::{Expansion, Fault, bitcast, linear};
use crate::formulas::{Expr, convert, float, integer};
use crate::ir::{Alu, Math, Op, Scalar};

pub fn expand(args: &Args, op: spirv::Op) -> Option<Expansion> {
    use spirv::Op::*;
    if let Some(op) = Alu::from_spirv(op) {
        return Some(alu(args, op));
    }
    Some(match op {
        FmaKHR => args.emitter.exactly(|| native(args, Op::Math(Math::Fma))),
        ExpectKHR => args.call.operands.first().map(|operand| operand.parts.clone()).ok_or(Fault::IllTyped),

        BitFieldInsert => args.map([INT; 4], |[base, field, offset, count]| {
            let (offset, count) = integer::field_within(base, offset, count);
            integer::insert_field(base, field, offset, count)
        }),
        BitFieldSExtract | BitFieldUExtract => args.map([INT; 3], |[base, offset, count]| {
            let (offset, count) = integer::field_within(base, offset, count);
            integer::extract_field(op == BitFieldSExtract, base, offset, count)
        }),
        SatConvertSToU | SatConvertUToS => saturate(args, op == SatConvertSToU, op == SatConvertUToS),

        ConvertFToBF16INTEL => args.floats(|[x]| x.resize(Scalar::BF16).bits()),
        ConvertBF16ToFINTEL => args.ints(|[x]| x.bitcast(x.ty().with_scalar(Scalar::BF16)).resize(Scalar::F32)),

        Any => reduce(args, BitOr::bitor),
        All => reduce(args, BitAnd::bitand),
        IsFinite => args.floats(|[x]| float::is_finite(x)),
        IsNormal => args.floats(|[x]| float::is_normal(x)),
        SignBitSet => args.floats(|[x]| float::sign_bit_set(x)),
        Ordered => args.floats(|[a, b]| !(a.is_nan() | b.is_nan())),
        Unordered => args.floats(|[a, b]| a.is_nan() | b.is_nan()),
        LessOrGreater => args.floats(|[a, b]| a.ne(b)),

        VectorTimesScalar | MatrixTimesScalar => args.floats(|[a, b]| a * b),
        MatrixTimesVector | MatrixTimesMatrix => linear::matrix_product(args),
        VectorTimesMatrix => linear::vector_times_matrix(args),
        OuterProduct => linear::outer_product(args),
        Transpose => linear::transpose(args),
        SDot | SDotAccSat => linear::integer_dot(args, true, true, op == SDotAccSat),
        UDot | UDotAccSat => linear::integer_dot(args, false, false, op == UDotAccSat),
        SUDot | SUDotAccSat => linear::integer_dot(args, true, false, op == SUDotAccSat),

        UCountLeadingZerosINTEL => args.ints(|[x]| integer::leading_zeros(x)),
        UCountTrailingZerosINTEL => args.ints(|[x]| integer::trailing_zeros(x)),
        AbsISubINTEL | AbsUSubINTEL => args.ints(|[a, b]| integer::distance(op == AbsISubINTEL, a, b)),
        IAddSatINTEL | UAddSatINTEL => args.ints(|[a, b]| integer::saturating_add(op == IAddSatINTEL, a, b)),
        ISubSatINTEL | USubSatINTEL => args.ints(|[a, b]| integer::saturating_sub(op == ISubSatINTEL, a, b)),
        IAverageINTEL | UAverageINTEL => args.ints(|[a, b]| integer::average(op == IAverageINTEL, false, a, b)),
        IAverageRoundedINTEL | UAverageRoundedINTEL => {
            args.ints(|[a, b]| integer::average(op == IAverageRoundedINTEL, true, a, b))
        }
        IMul32x16INTEL => args.ints(|[a, b]| a * (b << 16).sar(16)),
        UMul32x16INTEL => args.ints(|[a, b]| a * (b & 0xffff)),
        _ => return None,
    })
}

/// An instruction that the IR has, though perhaps for fewer types or without its decorations.
fn alu(args: &Args, op: Alu) -> Expansion {
    use Alu::*;
    match op {
        // Every width divides 256, so truncating the count keeps it modulo the width.
        ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => {
            args.map([INT; 2], |[x, count]| x.alu(op, count.resize(x.scalar())))
        }
        // Writers fuse the second result with the first, which they expect to follow it.
        IAddCarry | ISubBorrow | UMulExtended | SMulExtended => args.pair(INT, |[a, b]| {
            let high = a.alu(op, b);
            let low = match op {
                IAddCarry => a + b,
                ISubBorrow => a - b,
                _ => a * b,
            };
            (low, high)
        }),
        BitCount => args.result(INT).and_then(|to| args.ints(|[x]| integer::count_ones(x).resize(to))),
        BitReverse => args.ints(|[x]| integer::reverse_bits(x)),
        UConvert | SConvert if args.call.saturate => saturate(args, op == SConvert, op == SConvert),
        FConvert | ConvertUToF | ConvertSToF if args.call.saturate => saturate_float(args, op),
        FConvert | ConvertFToU | ConvertFToS | ConvertUToF | ConvertSToF => with_rounding(args, op),
        Bitcast => bitcast::expand(args),
        Dot => linear::dot_product(args),
        _ => native(args, Op::Alu(op)),
    }
}

/// An instruction that the IR has, and whose types the builder checks.
pub fn native(args: &Args, op: Op) -> Expansion {
    let (operands, result) = (args.call.operands, args.call.result);
    require(!result.is_empty() && operands.iter().all(|operand| operand.parts.len() == result.len()))?;
    values(result.iter().enumerate().map(|(at, &ty)| {
        let parts: Exprs = operands.iter().map(|operand| args.emitter.expr(operand.parts[at])).collect();
        args.emitter.emit(op, ty, &parts)
    }))
}

fn reduce<'e>(args: &Args<'_, 'e>, combine: fn(Expr<'e>, Expr<'e>) -> Expr<'e>) -> Expansion {
    let [parts] = args.all([BOOL])?;
    values(scalars(&parts).into_iter().reduce(combine))
}

fn saturate(args: &Args, from_signed: bool, to_signed: bool) -> Expansion {
    let to = args.result(INT)?;
    args.ints(|[x]| convert::saturate(x, from_signed, to, to_signed))
}

/// Only a conversion to an 8-bit float can saturate.
fn saturate_float(args: &Args, op: Alu) -> Expansion {
    let (to, mode) = (args.result(FLOAT)?, args.call.rounding.unwrap_or(FPRoundingMode::RTE));
    if to.bits() > 8 {
        return with_rounding(args, op);
    }
    args.map([if op == Alu::FConvert { FLOAT } else { INT }], |[x]| {
        // An integer that a 32-bit float has to round is far out of range.
        let x = if op == Alu::FConvert { x } else { x.convert(op, Scalar::F32) };
        convert::narrow(convert::clamp_to_finite(x, to), to, mode)
    })
}

fn with_rounding(args: &Args, op: Alu) -> Expansion {
    let Some(mode) = args.call.rounding else { return native(args, Op::Alu(op)) };
    match op {
        Alu::FConvert => {
            let to = args.result(FLOAT)?;
            args.floats(|[x]| resize_float(x, to, mode))
        }
        Alu::ConvertFToU | Alu::ConvertFToS => {
            let to = args.result(INT)?;
            args.floats(|[x]| convert::round_for_integer(x, mode).convert(op, to))
        }
        _ => {
            let to = args.result(FLOAT)?;
            args.ints(|[x]| convert::integer_to_float(x, op == Alu::ConvertSToF, to, mode))
        }
    }
}

fn resize_float(x: Expr, to: Scalar, mode: FPRoundingMode) -> Expr {
    let wide = float::widened(x);
    if to.bits() < wide.width() { convert::narrow(wide, to, mode) } else { x.resize(to) }
}
