//! Holds a 16-bit float as its bits, computes in 32 bits, and rounds to nearest even after each operation.
//!
//! Guarantees that no 16-bit float is left where the target lacks them. Moves and bitcasts keep every bit, a NaN's
//! payload too. The bits are a 16-bit integer, which the next pass emulates if it must.
//!
//! ```text
//! c: f16 = a + b    =>    c: i16 = narrow(widen(a) + widen(b))
//! ```

use smallvec::{SmallVec, smallvec};
use spirv::ExecutionMode;

use super::retype::Retyping;
use crate::ir::{Builder, GlOp, Inst, Op, Program, Scalar, SpvOp, Type, Value};
use crate::passes::context::Context;
use crate::{Error, Feature, Result};

const SIGN: u64 = Scalar::F16.sign_bit();
const INFINITY: u64 = Scalar::F16.infinity();
const QUIET_NAN: u64 = 0x7e00;

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    if cx.target.has(Feature::Float16) {
        return Ok(());
    }
    let retyping = Retyping { target: cx.target, emulated: &[Scalar::F16], part: Scalar::I16 };
    let count = retyping.run(program, |b, inst, args| {
        let args: SmallVec<[Value; 4]> = args.iter().map(|parts| parts[0]).collect();
        compute(b, inst, &args).map(|result| smallvec![result])
    })?;
    for (mode, _) in program.modes.extract_if(.., |mode| mode.1 == Some(16)) {
        if count > 0 && mode != ExecutionMode::RoundingModeRTE {
            return Err(Error::missing(format!("the execution mode {mode:?} for 16-bit floats"), Feature::Float16));
        }
    }
    cx.repaired("operations on 16-bit floats emulated", count);
    Ok(())
}

fn compute(b: &mut Builder, inst: &Inst, args: &[Value]) -> Option<Value> {
    let gives_half = inst.ty.scalar() == Scalar::F16;
    let magnitude = |b: &mut Builder| b.with_constant(Builder::and, args[0], SIGN - 1);
    Some(match inst.op {
        Op::Alu(SpvOp::Bitcast) => b.bitcast(args[0], if gives_half { inst.ty.to_int() } else { inst.ty }),
        Op::Alu(SpvOp::FNegate) => b.with_constant(Builder::xor, args[0], SIGN),
        Op::Math(GlOp::FAbs) => magnitude(b),
        Op::Alu(op @ (SpvOp::IsNan | SpvOp::IsInf)) => {
            let (magnitude, infinity) = (magnitude(b), b.like(args[0], INFINITY));
            b.compare(if op == SpvOp::IsNan { SpvOp::UGreaterThan } else { SpvOp::IEqual }, magnitude, infinity)
        }
        Op::Alu(SpvOp::FConvert) if b.ty(args[0]).scalar() == Scalar::F64 => {
            let bits = round_to_odd(b, args[0]);
            narrow(b, bits)
        }
        Op::Alu(_) | Op::Math(_) => {
            let operands: SmallVec<[Value; 4]> = (inst.args.iter().zip(args))
                .map(|(&old, &new)| if b.ty(old).scalar() == Scalar::F16 { widen(b, new) } else { new })
                .collect();
            if !gives_half {
                return Some(b.emit(inst.op, inst.ty, &operands));
            }
            // With more than twice the precision, rounding a sum, product, quotient or root twice is harmless.
            let result = b.emit(inst.op, inst.ty.with_scalar(Scalar::F32), &operands);
            let bits = b.bits(result);
            narrow(b, bits)
        }
        _ => return None,
    })
}

fn widen(b: &mut Builder, half: Value) -> Value {
    let words = b.resize(half, Scalar::I32);
    b.per_lane(&[words], |b, word| match b.program.constant(word[0]) {
        Some(bits) => b.float(Type::F32, half::f16::from_bits(bits as u16).to_f64()),
        None => {
            let pair = b.math(GlOp::UnpackHalf2x16, Type::F32.with_lanes(2), word);
            b.extract(pair, 0)
        }
    })
}

/// The nearest half to the 32-bit float with these bits. `PackHalf2x16` would not do: drivers may truncate.
fn narrow(b: &mut Builder, bits: Value) -> Value {
    /// The biased 32-bit exponent of the least normal half.
    const LEAST_NORMAL: u64 = 113;
    let magnitude = b.with_constant(Builder::and, bits, Scalar::F32.sign_bit() - 1);
    let exponent = b.with_constant(Builder::shr, magnitude, 23);
    // A normal result keeps its rebased exponent and loses 13 bits. A denormal keeps only the leading one, and loses
    // one bit more for each step down.
    let exponent = b.with_constant(Builder::umin, exponent, LEAST_NORMAL);
    let rebase = b.with_constant(Builder::sub, exponent, 1);
    let rebase = b.with_constant(Builder::shl, rebase, 23);
    let unrounded = b.sub(magnitude, rebase);
    let limit = b.like(bits, LEAST_NORMAL + 13);
    let lost = b.sub(limit, exponent);
    let lost = b.with_constant(Builder::umin, lost, 31);
    let rounded = shift_to_nearest_even(b, unrounded, lost);
    let rounded = b.with_constant(Builder::umin, rounded, INFINITY);

    let is_number = b.with_constant(Builder::ule, magnitude, Scalar::F32.infinity());
    let nan = b.like(bits, QUIET_NAN);
    let magnitude = b.select(is_number, rounded, nan);
    let sign = b.with_constant(Builder::shr, bits, 16);
    let sign = b.with_constant(Builder::and, sign, SIGN);
    let half = b.or(sign, magnitude);
    b.resize(half, Scalar::I16)
}

/// `value / 2^count`, for a count from 1 to 31.
fn shift_to_nearest_even(b: &mut Builder, value: Value, count: Value) -> Value {
    let one = b.like(value, 1);
    let truncated = b.shr(value, count);
    let odd = b.and(truncated, one);
    let unit = b.shl(one, count);
    let below_unit = b.sub(unit, one);
    let below_half = b.shr(below_unit, one);
    let bias = b.add(below_half, odd);
    let biased = b.add(value, bias);
    b.shr(biased, count)
}

/// The bits of a 32-bit float that rounds to the same half as the 64-bit `value`.
fn round_to_odd(b: &mut Builder, value: Value) -> Value {
    b.exact = true;
    let nearest = b.convert(SpvOp::FConvert, value, Scalar::F32);
    let back = b.convert(SpvOp::FConvert, nearest, Scalar::F64);
    let (wanted, got) = (b.fabs(value), b.fabs(back));
    let (too_large, too_small) = (b.flt(wanted, got), b.flt(got, wanted));
    let inexact = b.or(too_large, too_small);
    let (step, sticky) = (b.one_if(too_large, Scalar::I32), b.one_if(inexact, Scalar::I32));
    let bits = b.bits(nearest);
    let truncated = b.sub(bits, step);
    b.or(truncated, sticky)
}
