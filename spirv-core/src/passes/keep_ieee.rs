//! Gives IEEE 754's infinities, NaNs and signed zeros to the instructions that ask for them.
//!
//! Where the target can ask its driver, it does. Elsewhere the operands that invite a driver to fold are hidden: a
//! zero, an infinity, a NaN, one value twice. So is the result of a comparison, which a driver would invert. Either
//! way, a sum of sums is kept in its order. Needs the width emulations.
//!
//! ```text
//! x * 0.0    =>    x * bitcast(0 ^ opaque_zero)
//! ```

use spirv::ExecutionMode;

use super::Context;
use super::opaque_zero::OpaqueZero;
use crate::ir::{Alu, Inst, Math, Op, Program, Rewrite, Scalar, Specials, Value, eval};
use crate::{Feature, Flavour, Result};

/// How many instructions deep two operands are compared, to see whether a driver would find them equal.
const DEPTH: u32 = 4;

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    if cx.target.flavour == Flavour::Kernel {
        return Ok(());
    }
    let mut asking = program.instructions().to_vec();
    asking.retain(|&value| float_type(program, &program[value]).is_some());
    for &value in &asking {
        let is_sum = |value: Value| matches!(program[value].op, Op::Alu(Alu::FAdd | Alu::FSub));
        let args = &program[value].args;
        // Beside a product it would forbid the fusing that the module allows.
        let has_product = args.iter().any(|&arg| program[arg].op == Op::Alu(Alu::FMul));
        let may_be_regrouped = is_sum(value) && args.iter().any(|&arg| is_sum(arg)) && !has_product;
        program.edit(value, |inst| inst.exact |= may_be_regrouped);
    }
    if cx.target.has(Feature::SignedZeroInfNan) {
        for scalar in [Scalar::F16, Scalar::F32, Scalar::F64] {
            if asking.iter().any(|&value| float_type(program, &program[value]) == Some(scalar)) {
                program.modes.push((ExecutionMode::SignedZeroInfNanPreserve, Some(scalar.bits())));
            }
        }
    }
    let is_enough = cx.target.has(Feature::SignedZeroInfNan) && !cx.target.workarounds.folds_special_values;
    if !is_enough && !asking.is_empty() {
        let count = hide_from_folding(program)?;
        OpaqueZero::pass_to_functions(program);
        cx.changed("float operations kept from folding", count);
    }
    Ok(())
}

/// The floats that an instruction computes on, if it asks for IEEE 754's results.
fn float_type(program: &Program, inst: &Inst) -> Option<Scalar> {
    let computes =
        matches!(inst.op, Op::Alu(_) | Op::Math(_)) && !matches!(inst.op, Op::Alu(Alu::Bitcast | Alu::Select));
    let operand = inst.args.first().filter(|_| computes && inst.specials == Specials::Ieee)?;
    Some(program[*operand].ty.scalar()).filter(|scalar| scalar.is_float())
}

fn hide_from_folding(program: &mut Program) -> Result<usize> {
    use Alu::{Dot, FAdd, FDiv, FMul, FSub};
    let zero = OpaqueZero::new(program);
    program.rewrite(|b, _, inst| {
        let compares = inst.ty.scalar() == Scalar::Bool;
        let is_arithmetic = matches!(inst.op, Op::Alu(FAdd | FSub | FMul | FDiv | Dot) | Op::Math(Math::Fma));
        if float_type(b.program, inst).is_none() || !(compares || is_arithmetic) {
            return Ok(Rewrite::Keep);
        }
        let may_cancel = compares || matches!(inst.op, Op::Alu(FAdd | FSub | FDiv));
        let mut args = inst.args.clone();
        for (at, arg) in args.iter_mut().enumerate() {
            let is_repeated = may_cancel && at == 1 && cancels(b.program, inst.op, inst.args[0], *arg);
            if is_repeated || is_special(b.program, *arg, !compares) {
                *arg = zero.hide(b, *arg);
            }
        }
        if args == inst.args && !compares {
            return Ok(Rewrite::Keep);
        }
        let result = b.emit(inst.op, inst.ty, &args);
        Ok(Rewrite::Replace(if compares { zero.hide(b, result) } else { result }))
    })
}

/// Whether some lane is a constant infinity or NaN, or with `or_zero` a constant zero.
fn is_special(program: &Program, value: Value, or_zero: bool) -> bool {
    let inst = &program[value];
    match inst.op {
        Op::Constant(bits) => {
            let number = eval::to_f64(inst.ty.scalar(), bits);
            !number.is_finite() || or_zero && number == 0.0
        }
        Op::ConstantVector | Op::Construct => inst.args.iter().any(|&lane| is_special(program, lane, or_zero)),
        Op::Alu(Alu::Select) => {
            inst.args[1..].iter().any(|&arm| program[arm].op.is_constant() && is_special(program, arm, or_zero))
        }
        _ => false,
    }
}

/// `x - x`, `x / x`, `x < x`, or `x + -x`.
fn cancels(program: &Program, op: Op, a: Value, b: Value) -> bool {
    let negates = |negated: Value, other| {
        program[negated].op == Op::Alu(Alu::FNegate) && look_alike(program, program[negated].args[0], other, DEPTH)
    };
    if op == Op::Alu(Alu::FAdd) { negates(a, b) || negates(b, a) } else { look_alike(program, a, b, DEPTH) }
}

fn look_alike(program: &Program, a: Value, b: Value, depth: u32) -> bool {
    let (first, second) = (&program[a], &program[b]);
    let same_operands = || {
        first.args.len() == second.args.len()
            && (depth == 0 || first.args.iter().zip(&second.args).all(|(&a, &b)| look_alike(program, a, b, depth - 1)))
    };
    a == b || first.op == second.op && same_operands()
}
