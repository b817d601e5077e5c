//! Leaves each variable with signed or with unsigned atomic minima and maxima, as WGSL takes the sign from the type.
//!
//! Where a variable has both, the signed ones become loops of compare-exchanges.

use crate::Result;
use crate::ir::{Atomic, AtomicOp, Op, Program, Rewrite};
use crate::passes::Context;

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let unsigned = program.variables_with_atomics([AtomicOp::UMin, AtomicOp::UMax]);
    let count = program.rewrite(|b, _, inst| {
        let Op::Atomic(atomic @ Atomic { op: AtomicOp::SMin | AtomicOp::SMax, .. }) = inst.op else {
            return Ok(Rewrite::Keep);
        };
        let (element, operand) = (b.program[inst.args[0]].clone(), inst.args[1]);
        if !element.op.variable().is_some_and(|var| unsigned[var]) {
            return Ok(Rewrite::Keep);
        }
        let first = b.emit(Op::Atomic(Atomic { op: AtomicOp::Load, ..atomic }), inst.ty, &inst.args[..1]);
        let seen = b.local_with(first);
        b.repeat(|b, label| {
            let (expected, pointer) = (b.get(seen), b.emit(element.op, element.ty, &element.args));
            let wanted =
                if atomic.op == AtomicOp::SMin { b.smin(expected, operand) } else { b.smax(expected, operand) };
            let exchange = Op::Atomic(Atomic { op: AtomicOp::CompareExchange, ..atomic });
            let found = b.emit(exchange, inst.ty, &[pointer, wanted, expected]);
            b.set(seen, found);
            let done = b.eq(found, expected);
            b.break_if(done, label);
        });
        Ok(Rewrite::Replace(b.get(seen)))
    })?;
    cx.repaired("signed atomics on unsigned variables", count);
    Ok(())
}
