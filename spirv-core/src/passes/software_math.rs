//! Computes in software the transcendental functions that Vulkan and WGSL lack, or compute too coarsely.
//!
//! Neither has them for 64-bit floats. For 32-bit ones they promise as little as an absolute error of 2^-11, on a
//! small domain, where OpenCL promises a few units in the last place everywhere; the reader marks an instruction that
//! needs the latter as exact. Afterwards neither kind is left. Must run before `guard_arithmetic`.
//!
//! ```text
//! y = exp(x)                 k = round(x / ln 2); y = 2^k * polynomial(x - k * ln 2)
//! ```

use super::context::Context;
use crate::formulas::{Expr, exponential, trigonometric};
use crate::ir::{GlOp, Inst, Op, Program, Rewrite, Scalar, Specials};
use crate::{Flavour, Result};

/// Whether the instruction is one that this pass computes.
pub fn takes(inst: &Inst) -> bool {
    use GlOp::*;
    let too_coarse = inst.ty.scalar() == Scalar::F64 || inst.ty.scalar() == Scalar::F32 && inst.exact;
    too_coarse
        && matches!(
            inst.op,
            Op::Math(
                Exp | Exp2
                    | Log
                    | Log2
                    | Pow
                    | Sinh
                    | Cosh
                    | Tanh
                    | Asinh
                    | Acosh
                    | Atanh
                    | Sin
                    | Cos
                    | Tan
                    | Asin
                    | Acos
                    | Atan
                    | Atan2
            )
        )
}

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    if cx.target.flavour == Flavour::Kernel {
        return Ok(());
    }
    let count = program.rewrite(|b, _, inst| {
        let (Op::Math(op), true) = (inst.op, takes(inst)) else { return Ok(Rewrite::Keep) };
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

fn compute<'e>(op: GlOp, x: Expr<'e>, y: Expr<'e>) -> Option<Expr<'e>> {
    Some(match op {
        GlOp::Exp => exponential::exp(x),
        GlOp::Exp2 => exponential::exp2(x),
        GlOp::Log => exponential::log(x),
        GlOp::Log2 => exponential::log2(x),
        GlOp::Pow => exponential::pow(x, y),
        GlOp::Sinh => exponential::sinh(x),
        GlOp::Cosh => exponential::cosh(x),
        GlOp::Tanh => exponential::tanh(x),
        GlOp::Asinh => exponential::asinh(x),
        GlOp::Acosh => exponential::acosh(x),
        GlOp::Atanh => exponential::atanh(x),
        GlOp::Sin => trigonometric::sin_cos(x).0,
        GlOp::Cos => trigonometric::sin_cos(x).1,
        GlOp::Tan => trigonometric::tan(x),
        GlOp::Asin => trigonometric::asin(x),
        GlOp::Acos => trigonometric::acos(x),
        GlOp::Atan => trigonometric::atan2(x, x.like(1.0)),
        GlOp::Atan2 => trigonometric::atan2(x, y),
        _ => return None,
    })
}
