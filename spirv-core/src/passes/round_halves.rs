//! Makes what becomes a 16-bit float round to nearest even. Vulkan and WGSL let a device truncate.
//!
//! Where the target can ask its driver, it does. Elsewhere each conversion that may be inexact is done on integers, and
//! so is the rounding of arithmetic if the module itself asks for this mode. A module that asks for rounding towards
//! zero keeps it. Needs `guard_arithmetic`, and runs before the width emulations.
//!
//! ```text
//! h: f16 = convert x    =>    h = bitcast(nearest_half(bits(x)))
//! ```

use smallvec::SmallVec;
use spirv::ExecutionMode::{RoundingModeRTE, RoundingModeRTZ};
use spirv::FPRoundingMode::RTE;

use super::Context;
use crate::formulas::{Expr, convert};
use crate::ir::analysis::ranges::{self, Known};
use crate::ir::{Alu, Inst, Math, Op, Program, Rewrite, Scalar, SideTable, Traits, Type};
use crate::{Feature, Result};

const NEAREST: (spirv::ExecutionMode, Option<u32>) = (RoundingModeRTE, Some(16));
const HALVES: Type = Type::Data(Scalar::F16, 2);
/// Every integer up to this magnitude is a half.
const EXACT_INTEGERS: i128 = 1 << 11;

/// Who rounds the results of instructions on halves.
#[derive(Clone, Copy, PartialEq)]
enum Rounding {
    /// The driver, which is asked to.
    Driver,
    /// We do, for conversions.
    Conversions,
    /// We do, for arithmetic too.
    All,
    /// The module's own mode decides, or `emulate_float16` does.
    Settled,
}

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let rounding = choose(program, cx);
    program.modes.retain(|&mode| mode != NEAREST);
    let is_ours = matches!(rounding, Rounding::Conversions | Rounding::All);
    let known =
        if is_ours { ranges::operands(program, |_, inst| converts_integer(inst)) } else { SideTable::default() };
    let count = program.rewrite_if(may_round, |b, value, inst| {
        let is_widened_half = |inner: &Inst| inner.op == inst.op && b.ty(inner.args[0]).scalar() == Scalar::F16;
        let is_exact = match inst.op {
            Op::Alu(Alu::FConvert) => is_widened_half(&b.program[inst.operand()]),
            op => converts_integer(inst) && fits(&known[value], op.is(Traits::SIGNED)),
        };
        let result = b.share(|emitter| {
            let operands: SmallVec<[Expr; 3]> = inst.args.iter().map(|&arg| emitter.expr(arg)).collect();
            rounded(inst, &operands, if is_exact { Rounding::Settled } else { rounding }).map(|result| result.value)
        });
        Ok(result.map_or(Rewrite::Keep, Rewrite::Replace))
    })?;
    let gives_half = |inst: &Inst| match (inst.op, program.matrix(inst.ty)) {
        (Op::Opaque(id), Some(matrix)) => {
            matrix.component == Scalar::F16 && program.opaque[id].opcode == spirv::Op::FConvert
        }
        _ => may_round(inst) && inst.ty.scalar() == Scalar::F16,
    };
    if rounding == Rounding::Driver && program.instructions().iter().any(|&value| gives_half(&program[value])) {
        program.modes.push(NEAREST);
    }
    cx.changed("halves rounded to nearest even", count);
    Ok(())
}

fn choose(program: &Program, cx: &Context) -> Rounding {
    let has = |feature| cx.target.has(feature);
    let is_asked_for = program.modes.contains(&NEAREST);
    // A device may need one mode for several widths.
    let may_clash = !is_asked_for && program.modes.iter().any(|&(mode, _)| mode == RoundingModeRTZ);
    // Code that is written ahead of time must not need halves only because it packs them.
    let had_halves = cx.reflection.as_ref().is_some_and(|it| it.features.contains(Feature::Float16));
    let may_use_halves = had_halves || cx.launcher.is_some();
    match () {
        _ if !has(Feature::Float16) || program.modes.contains(&(RoundingModeRTZ, Some(16))) => Rounding::Settled,
        _ if has(Feature::HalfRounding) && has(Feature::FloatControls) && may_use_halves && !may_clash => {
            Rounding::Driver
        }
        _ if is_asked_for => Rounding::All,
        _ => Rounding::Conversions,
    }
}

fn converts_integer(inst: &Inst) -> bool {
    matches!(inst.op, Op::Alu(Alu::ConvertSToF | Alu::ConvertUToF)) && inst.ty.scalar() == Scalar::F16
}

fn fits(operands: &[Known], signed: bool) -> bool {
    let bounds = operands.first().map(|integer| integer.range.bounds(signed));
    bounds.is_some_and(|(low, high)| -EXACT_INTEGERS <= low && high <= EXACT_INTEGERS)
}

fn may_round(inst: &Inst) -> bool {
    match inst.op {
        Op::Alu(Alu::QuantizeToF16) | Op::Math(Math::PackHalf2x16) => true,
        _ if inst.ty.scalar() != Scalar::F16 => false,
        Op::Alu(Alu::FNegate) => false,
        Op::Alu(Alu::FConvert | Alu::ConvertSToF | Alu::ConvertUToF) => true,
        op => op.is(Traits::CONTRACTS),
    }
}

/// `None` if the instruction stays as it is.
fn rounded<'e>(inst: &Inst, operands: &[Expr<'e>], rounding: Rounding) -> Option<Expr<'e>> {
    let x = operands[0];
    let in_floats = |operands: &[Expr<'e>]| x.emitter.emit(inst.op, inst.ty.with_scalar(Scalar::F32), operands);
    Some(match (inst.op, rounding) {
        (Op::Alu(Alu::QuantizeToF16), _) => quantize(x),
        (Op::Math(Math::PackHalf2x16), Rounding::Driver) => x.resize(Scalar::F16).bitcast(Type::I32),
        (Op::Math(Math::PackHalf2x16), _) => {
            let bits = nearest_bits(x);
            bits.lane(0) | (bits.lane(1) << 16)
        }
        (_, Rounding::Settled) => return None,
        // A driver may go through a 32-bit float, and so round twice.
        (Op::Alu(Alu::FConvert), _) if x.scalar() == Scalar::F64 => nearest(x),
        (_, Rounding::Driver) => return None,
        (Op::Alu(Alu::FConvert), _) => nearest(x),
        // An integer that a 32-bit float has to round is infinite as a half.
        (Op::Alu(Alu::ConvertSToF | Alu::ConvertUToF), _) => nearest(in_floats(operands)),
        (_, Rounding::Conversions) => return None,
        (_, Rounding::All) => nearest(in_floats(&operands.iter().map(|it| it.resize(Scalar::F32)).collect::<Vec<_>>())),
    })
}

/// The bits of the nearest half, in 32-bit integers.
fn nearest_bits(x: Expr) -> Expr {
    convert::round_bits(x.bits(), x.scalar(), Scalar::F16, RTE).resize(Scalar::I32)
}

/// It goes through a pair, so as to need no 16-bit integer.
fn nearest(x: Expr) -> Expr {
    let [half] = x.emitter.per_lane([nearest_bits(x)], |[bits]| [bits.bitcast(HALVES).lane(0)]);
    half
}

/// The nearest half as a 32-bit float, or zero for a denormal.
fn quantize(x: Expr) -> Expr {
    let bits = nearest_bits(x);
    let flushed = bits.unless((bits & Scalar::F16.infinity()).eq(0), bits & Scalar::F16.sign_bit());
    convert::widen_bits(flushed, Scalar::F16, Scalar::F32).bitcast(x.ty())
}
