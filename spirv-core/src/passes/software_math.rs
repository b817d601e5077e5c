//! Computes in software the transcendental functions that Vulkan and WGSL lack, or compute too coarsely.
//!
//! Neither has them for 64-bit floats. For 32-bit ones they promise as little as an absolute error of 2^-11, on a
//! small domain, where OpenCL promises a few units in the last place everywhere; the reader marks an instruction that
//! needs the latter as exact. Afterwards neither kind is left. Must run before `guard_arithmetic`.
//!
//! ```text
//! y = exp(x)                 k = round(x / ln 2); y = 2^k * polynomial(x - k * ln 2)
//! ```

use super::{Context, emulate};
use crate::formulas::{Expr, exponential, trigonometric};
use crate::ir::{Inst, Math, Op, Program, Rewrite, Scalar, Specials, Traits};
use crate::{Flavour, Result};

/// Whether the instruction is one that this pass computes.
pub fn takes(inst: &Inst) -> bool {
    let is_too_coarse = inst.ty.scalar() == Scalar::F64 || inst.ty.scalar() == Scalar::F32 && inst.exact;
    is_too_coarse && inst.op.is(Traits::TRANSCENDENTAL)
}

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    if cx.target.flavour == Flavour::Kernel {
        return Ok(());
    }
    let count = program.rewrite(|b, _, inst| {
        let (Op::Math(op), true) = (inst.op, takes(inst)) else { return Ok(Rewrite::Keep) };
        if emulate::lacking(cx.target, inst.ty.scalar()).is_some() {
            // `emulate_float64` writes the same formula once, as a function.
            return Ok(Rewrite::Keep);
        }
        // Each formula marks the few steps whose rounding matters.
        (b.exact, b.specials) = (false, Specials::Contract);
        let result = b.share(|emitter| {
            let [first, last] = [0, inst.args.len() - 1].map(|at| emitter.expr(inst.args[at]));
            compute(op, first, last).map(|result| result.value)
        });
        Ok(result.map_or(Rewrite::Keep, Rewrite::Replace))
    })?;
    cx.changed("transcendental functions computed in software", count);
    Ok(())
}

pub fn compute<'e>(op: Math, x: Expr<'e>, y: Expr<'e>) -> Option<Expr<'e>> {
    Some(match op {
        Math::Exp => exponential::exp(x),
        Math::Exp2 => exponential::exp2(x),
        Math::Log => exponential::log(x),
        Math::Log2 => exponential::log2(x),
        Math::Pow => exponential::pow(x, y),
        Math::Sinh => exponential::sinh(x),
        Math::Cosh => exponential::cosh(x),
        Math::Tanh => exponential::tanh(x),
        Math::Asinh => exponential::asinh(x),
        Math::Acosh => exponential::acosh(x),
        Math::Atanh => exponential::atanh(x),
        Math::Sin => trigonometric::sin_cos(x).0,
        Math::Cos => trigonometric::sin_cos(x).1,
        Math::Tan => trigonometric::tan(x),
        Math::Asin => trigonometric::asin(x),
        Math::Acos => trigonometric::acos(x),
        Math::Atan => trigonometric::atan2(x, x.like(1.0)),
        Math::Atan2 => trigonometric::atan2(x, y),
        _ => return None,
    })
}
