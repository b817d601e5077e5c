//! Keeps `NoContraction`, which WGSL cannot say, by passing each rounded result through a zero that only the run knows.
//!
//! Needs the width emulations, and adds no type that they removed.
//!
//! ```text
//! p = exact a * b    =>    p = bitcast(bits(a * b) ^ (workgroup_id.z >= num_workgroups.z ? 1 : 0))
//! ```

use crate::Result;
use crate::ir::{Alu, Builder, Inst, Op, Program, Rewrite};
use crate::passes::Context;
use crate::passes::opaque_zero::OpaqueZero;

fn may_be_fused(inst: &Inst) -> bool {
    matches!(inst.op, Op::Alu(Alu::FAdd | Alu::FSub | Alu::FMul | Alu::FDiv | Alu::Dot))
}

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    if !program.instructions().iter().any(|&value| program[value].exact && may_be_fused(&program[value])) {
        return Ok(());
    }
    let zero = OpaqueZero::new(program);
    let count = program.rewrite(|b, _, inst| {
        let (Op::Alu(op), true) = (inst.op, inst.exact && may_be_fused(inst)) else { return Ok(Rewrite::Keep) };
        let [x, y] =
            [inst.args[0], inst.args[1]].map(|arg| if may_be_fused(&b.program[arg]) { zero.hide(b, arg) } else { arg });
        let rounded = |b: &mut Builder, op, x, y| {
            let result = b.alu(op, b.ty(x), &[x, y]);
            zero.hide(b, result)
        };
        if op != Alu::Dot {
            return Ok(Rewrite::Replace(rounded(b, op, x, y)));
        }
        let products = rounded(b, Alu::FMul, x, y);
        let terms = b.lanes(products);
        Ok(Rewrite::Replace(terms[1..].iter().fold(terms[0], |sum, &term| rounded(b, Alu::FAdd, sum, term))))
    })?;
    OpaqueZero::pass_to_functions(program);
    cx.changed("float operations kept from fusing", count);
    Ok(())
}
