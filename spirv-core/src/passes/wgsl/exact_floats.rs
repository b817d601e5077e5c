//! Keeps `NoContraction`, which WGSL cannot say, by passing each rounded result through a zero that only the run knows.
//!
//! Needs the width emulations, and adds no type that they removed.
//!
//! ```text
//! p = exact a * b    =>    p = bitcast(bits(a * b) ^ (workgroup_id.z >= num_workgroups.z ? 1 : 0))
//! ```

use spirv::BuiltIn;

use crate::Result;
use crate::ir::{Builder, Inst, Op, Program, Rewrite, Scalar, SpvOp, Type, Value};
use crate::passes::context::Context;

fn may_be_fused(inst: &Inst) -> bool {
    matches!(inst.op, Op::Alu(SpvOp::FAdd | SpvOp::FSub | SpvOp::FMul | SpvOp::FDiv | SpvOp::Dot))
}

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    if !program.instructions().iter().any(|&value| program[value].exact && may_be_fused(&program[value])) {
        return Ok(());
    }
    let zero = program.prepend(|b| {
        let [group, groups] = [BuiltIn::WorkgroupId, BuiltIn::NumWorkgroups].map(|builtin| {
            let axes = b.emit(Op::Builtin(builtin), Type::I32.with_lanes(3), &[]);
            b.extract(axes, 2)
        });
        let never = b.ule(groups, group);
        b.one_if(never, Scalar::I32)
    });
    program.value_names.insert(zero, "opaque_zero".into());
    let count = program.rewrite(|b, _, inst| {
        let (Op::Alu(op), true) = (inst.op, inst.exact && may_be_fused(inst)) else { return Ok(Rewrite::Keep) };
        let [x, y] = [inst.args[0], inst.args[1]]
            .map(|arg| if may_be_fused(&b.program[arg]) { hide(b, arg, zero) } else { arg });
        let rounded = |b: &mut Builder, op, x, y| {
            let result = b.alu(op, b.ty(x), &[x, y]);
            hide(b, result, zero)
        };
        if op != SpvOp::Dot {
            return Ok(Rewrite::Replace(rounded(b, op, x, y)));
        }
        let products = rounded(b, SpvOp::FMul, x, y);
        let terms = b.lanes(products);
        Ok(Rewrite::Replace(terms[1..].iter().fold(terms[0], |sum, &term| rounded(b, SpvOp::FAdd, sum, term))))
    })?;
    cx.changed("float operations kept from fusing", count);
    Ok(())
}

fn hide(b: &mut Builder, value: Value, zero: Value) -> Value {
    let through_words = |b: &mut Builder, value: Value| {
        let ty = b.ty(value);
        let count = (ty.bytes() / 4) as u8;
        let (words, zeros) = (b.bitcast(value, Type::I32.with_lanes(count)), b.broadcast(zero, count));
        let hidden = b.xor(words, zeros);
        b.bitcast(hidden, ty)
    };
    match b.ty(value).scalar() {
        Scalar::F32 => through_words(b, value),
        Scalar::F64 => b.per_lane(&[value], |b, lane| through_words(b, lane[0])),
        _ => b.per_lane(&[value], |b, lane| {
            let pair = b.broadcast(lane[0], 2);
            let hidden = through_words(b, pair);
            b.extract(hidden, 0)
        }),
    }
}
