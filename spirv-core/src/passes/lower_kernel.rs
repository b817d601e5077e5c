//! Expands what only Vulkan's flavour has, or what drivers of the Kernel flavour may lack.
//!
//! Runs before the width emulations, and does nothing for other flavours.
//!
//! ```text
//! y = QuantizeToF16 x    =>    h = UnpackHalf2x16(PackHalf2x16(x, x)).x;  y = |h| < 2^-14 ? ±0 : h
//! ```

use half::f16;

use super::Context;
use crate::formulas::{Expr, float};
use crate::ir::{Alu, Builtin, Math, Op, Program, Rewrite, Type};
use crate::{Flavour, Result};

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    if cx.target.flavour != Flavour::Kernel {
        return Ok(());
    }
    let count = program.rewrite(|b, _, inst| {
        Ok(Rewrite::Replace(match inst.op {
            Op::Alu(Alu::BitReverse) => b.formula([inst.args[0]], |[x]| reverse_bits(x)),
            Op::Alu(Alu::QuantizeToF16) => b.per_lane(&inst.args, |b, x| b.formula([x[0]], |[x]| quantize(x))),
            Op::Builtin(Builtin::LocalInvocationIndex) => {
                let id = b.builtin(Builtin::LocalInvocationId);
                let [width, height, _] = b.program.workgroup_size;
                b.formula([id], |[id]| (id.lane(2) * height + id.lane(1)) * width + id.lane(0))
            }
            _ => return Ok(Rewrite::Keep),
        }))
    })?;
    cx.changed("instructions expanded", count);
    Ok(())
}

/// Swaps neighbouring bits, then pairs, and so on up to halves. Drivers know the idiom.
fn reverse_bits(x: Expr) -> Expr {
    [1u32, 2, 4, 8, 16].into_iter().fold(x, |x, width| {
        let low = u32::MAX / ((1 << width) + 1);
        ((x >> width) & low) | ((x & low) << width)
    })
}

fn quantize(x: Expr) -> Expr {
    let pair = x.emitter.vector(&[x, x]);
    let packed = x.emitter.emit(Op::Math(Math::PackHalf2x16), Type::I32, &[pair]);
    let rounded = x.emitter.emit(Op::Math(Math::UnpackHalf2x16), pair.ty(), &[packed]).lane(0);
    rounded.unless(rounded.abs().lt(f16::MIN_POSITIVE.to_f64()), float::copy_sign(x.like(0.0), x))
}
