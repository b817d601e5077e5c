//! Lowers bfloat16 and the 8-bit floats, which targets only store and convert.
//!
//! Afterwards a target that has such a type only moves it, casts its bits, and widens it to a 32-bit float, which is
//! exact. Rounding is done on integers everywhere, as Vulkan lets a device truncate. On any other target the type is
//! gone, and its bits are an integer that a later pass emulates if it must. Runs before `guard_arithmetic`.
//!
//! ```text
//! y: bf16 = convert x    =>    y: i16 = (bits(x) + 0x7fff + (bits(x) >> 16 & 1)) >> 16
//! ```

use smallvec::SmallVec;
use spirv::FPRoundingMode::RTE;

use super::retype::Retyping;
use super::{is_arithmetic, lacking};
use crate::formulas::{Expr, convert};
use crate::ir::{Alu, Inst, Op, Program, Rewrite, Scalar};
use crate::passes::Context;
use crate::{Result, Target};

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let target = cx.target;
    let count = program.rewrite_if(
        |inst| is_arithmetic(inst.op),
        |b, _, inst| {
            let (from, to) = (b.ty(inst.args[0]).scalar(), inst.ty.scalar());
            let is_native = inst.op == Op::Alu(Alu::FConvert) && to == Scalar::F32 && lacking(target, from).is_none();
            if is_native || !from.is_encoded() && !to.is_encoded() {
                return Ok(Rewrite::Keep);
            }
            Ok(Rewrite::Replace(b.share(|emitter| {
                let operands: SmallVec<[Expr; 3]> = inst.args.iter().map(|&arg| emitter.expr(arg)).collect();
                compute(target, inst, &operands).value
            })))
        },
    )?;
    cx.changed("conversions of bfloat16 and 8-bit floats done on integers", count);

    let halves = Retyping { target, emulated: &[Scalar::BF16], part: Scalar::I16 }.run_on_bits(program)?;
    let bytes = Retyping { target, emulated: &[Scalar::E4M3, Scalar::E5M2], part: Scalar::I8 }.run_on_bits(program)?;
    cx.repaired("moves of bfloat16 and 8-bit floats emulated", halves + bytes);
    Ok(())
}

fn compute<'e>(target: &Target, inst: &Inst, operands: &[Expr<'e>]) -> Expr<'e> {
    let (x, to) = (operands[0], inst.ty.scalar());
    let widened = |x: Expr<'e>| match x.scalar() {
        scalar if scalar.is_encoded() && lacking(target, scalar).is_some() => widen(x, Scalar::F32),
        scalar if scalar.bits() < 32 => x.resize(Scalar::F32),
        _ => x,
    };
    let wide = match inst.op {
        // A device may flush the 32-bit denormal that would stand between.
        Op::Alu(Alu::FConvert) if to == Scalar::F64 => return widen(x, to),
        Op::Alu(Alu::FConvert) => widened(x),
        Op::Alu(op @ (Alu::ConvertSToF | Alu::ConvertUToF)) => convert::integer_to_odd(x, op == Alu::ConvertSToF),
        op => {
            let operands: SmallVec<[Expr; 3]> = operands.iter().map(|&operand| widened(operand)).collect();
            x.emitter.emit(op, if to.is_encoded() { inst.ty.with_scalar(Scalar::F32) } else { inst.ty }, &operands)
        }
    };
    match to {
        _ if to.is_encoded() => convert::narrow(wide, to, RTE),
        Scalar::F16 => wide.resize(to),
        _ => wide,
    }
}

fn widen(x: Expr, to: Scalar) -> Expr {
    convert::widen_bits(x.bits(), x.scalar(), to).bitcast(x.ty().with_scalar(to))
}
