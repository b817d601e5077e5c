//! Leaves each variable with signed or with unsigned atomic minima and maxima, as WGSL takes the sign from the type.
//!
//! Where a variable has both, the signed ones become loops of compare-exchanges.

use crate::Result;
use crate::ir::{Atomic, Op, Program, Rewrite, SideTable, SpvOp, Var};
use crate::passes::context::Context;

/// The variables to which the program applies one of `ops`.
pub fn variables_with(program: &Program, ops: [SpvOp; 2]) -> SideTable<Var, bool> {
    let mut found = SideTable::default();
    for inst in program.instructions().into_iter().map(|value| &program[value]) {
        if let Op::Atomic(atomic) = inst.op
            && let Some(var) = program[inst.args[0]].op.variable()
        {
            found[var] |= ops.contains(&atomic.op);
        }
    }
    found
}

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let unsigned = variables_with(program, [SpvOp::AtomicUMin, SpvOp::AtomicUMax]);
    let count = program.rewrite(|b, _, inst| {
        let Op::Atomic(atomic @ Atomic { op: SpvOp::AtomicSMin | SpvOp::AtomicSMax, .. }) = inst.op else {
            return Ok(Rewrite::Keep);
        };
        let (element, operand) = (b.program[inst.args[0]].clone(), inst.args[1]);
        if !element.op.variable().is_some_and(|var| unsigned[var]) {
            return Ok(Rewrite::Keep);
        }
        let first = b.emit(Op::Atomic(Atomic { op: SpvOp::AtomicLoad, ..atomic }), inst.ty, &inst.args[..1]);
        let seen = b.local_with(first);
        b.repeat(|b, label| {
            let (expected, pointer) = (b.get(seen), b.emit(element.op, element.ty, &element.args));
            let wanted =
                if atomic.op == SpvOp::AtomicSMin { b.smin(expected, operand) } else { b.smax(expected, operand) };
            let exchange = Op::Atomic(Atomic { op: SpvOp::AtomicCompareExchange, ..atomic });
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
