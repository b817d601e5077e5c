//! Holds a 16-bit float as its bits, computes in 32 bits, and rounds to nearest even after each operation.
//!
//! Guarantees that no 16-bit float is left where the target lacks them. Moves and bitcasts keep every bit, a NaN's
//! payload too. The bits are a 16-bit integer, which the next pass emulates if it must.
//!
//! ```text
//! c: f16 = a + b    =>    c: i16 = narrow(widen(a) + widen(b))
//! ```

use smallvec::{SmallVec, smallvec};
use spirv::{ExecutionMode, FPRoundingMode};

use super::retype::Retyping;
use crate::formulas::convert;
use crate::ir::{Alu, Builder, Inst, Math, Op, Program, Scalar, Type, Value};
use crate::passes::Context;
use crate::{Error, Feature, Result};

const SIGN: u64 = Scalar::F16.sign_bit();
const INFINITY: u64 = Scalar::F16.infinity();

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
        Op::Alu(Alu::Bitcast) => b.bitcast(args[0], if gives_half { inst.ty.to_int() } else { inst.ty }),
        Op::Alu(Alu::FNegate) => b.with_constant(Builder::xor, args[0], SIGN),
        Op::Math(Math::FAbs) => magnitude(b),
        Op::Alu(op @ (Alu::IsNan | Alu::IsInf)) => {
            let (magnitude, infinity) = (magnitude(b), b.like(args[0], INFINITY));
            b.compare(if op == Alu::IsNan { Alu::UGreaterThan } else { Alu::IEqual }, magnitude, infinity)
        }
        Op::Alu(Alu::FConvert) if gives_half && b.ty(inst.args[0]) != inst.ty => narrow(b, args[0]),
        Op::Alu(_) | Op::Math(_) => {
            let operands: SmallVec<[Value; 4]> = (inst.args.iter().zip(args))
                .map(|(&old, &new)| if b.ty(old).scalar() == Scalar::F16 { widen(b, new) } else { new })
                .collect();
            if !gives_half {
                return Some(b.emit(inst.op, inst.ty, &operands));
            }
            // With more than twice the precision, rounding a sum, product, quotient or root twice is harmless.
            let result = b.emit(inst.op, inst.ty.with_scalar(Scalar::F32), &operands);
            narrow(b, result)
        }
        _ => return None,
    })
}

fn widen(b: &mut Builder, half: Value) -> Value {
    let words = b.resize(half, Scalar::I32);
    b.per_lane(&[words], |b, word| match b.program.constant(word[0]) {
        Some(bits) => b.float(Type::F32, half::f16::from_bits(bits as u16).to_f64()),
        None => {
            let pair = b.math(Math::UnpackHalf2x16, Type::F32.with_lanes(2), word);
            b.extract(pair, 0)
        }
    })
}

/// The bits of the nearest half. `PackHalf2x16` would not do: drivers may truncate.
fn narrow(b: &mut Builder, value: Value) -> Value {
    b.formula([value], |[value]| convert::narrow_bits(value, Scalar::F16, FPRoundingMode::RTE))
}
