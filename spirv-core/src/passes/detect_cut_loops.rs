//! Makes a kernel say whether its driver cut a loop short. Such a driver counts the turns of all loops together, and
//! once they are spent ends each loop after one turn. So the kernel closes with a loop of eight turns, and counts them.
//!
//! Needs `bind_interface`, and every pass that makes a loop. Adds the slot [`SlotSource::Log`], whose first word the
//! kernel sets and whose second is always zero.
//!
//! ```text
//! body    =>    body; turns = 0; do { turns += 1 } while (turns < log[1] + 8); if (turns < 8) log[0] = 1
//! ```

use spirv::{MemorySemantics, Scope};

use super::Context;
use super::bind_interface::{add_launcher_buffer, check_counts};
use crate::abi::Layout;
use crate::ir::{Atomic, AtomicOp, Builder, Label, Member, Op, Program, Shape, Stmt, Type, Var, walk};
use crate::{Result, SlotSource};

/// More than a compiler peels off the front of a loop.
const TURNS: u64 = 8;

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let mut has_loop = false;
    for body in program.bodies() {
        walk(body, &mut |stmt| has_loop |= matches!(stmt, Stmt::Loop { .. }));
    }
    if !has_loop {
        return Ok(());
    }
    let log = add_log(program, &mut cx.layout);
    check_counts(&cx.layout.slots, cx)?;

    let (label, mut body) = (program.new_call_label(), std::mem::take(program.entry_mut()));
    if replace_returns(&mut body, label) {
        body = vec![Stmt::Block { label, body }];
    }
    let (check, ()) = Builder::new(program).nested(|b| count_turns(b, log));
    body.extend(check);
    *program.entry_mut() = body;
    cx.changed("checks that no loop was cut short", 1);
    Ok(())
}

fn add_log(program: &mut Program, layout: &mut Layout) -> Var {
    let word = |name: &str, offset| Member { name: Some(name.into()), offset, shape: Shape::data(Type::I32, false) };
    let shape = Shape::structure(Some("Log".into()), vec![word("was_cut", 0), word("zero", 4)]);
    add_launcher_buffer(program, layout, "log", shape, SlotSource::Log)
}

/// Turns each return into a break from `label`, and says whether there was one.
fn replace_returns(list: &mut [Stmt], label: Label) -> bool {
    let mut found = false;
    for stmt in list {
        if matches!(stmt, Stmt::Return) {
            *stmt = Stmt::Break(label);
            found = true;
        }
        for nested in stmt.lists_mut() {
            found |= replace_returns(nested, label);
        }
    }
    found
}

fn count_turns(b: &mut Builder, log: Var) {
    let atomic = |op| Op::Atomic(Atomic { op, scope: Scope::QueueFamily, semantics: MemorySemantics::empty() });
    let (zero, one) = (b.u32(0), b.u32(1));
    // The count comes from memory, so that no compiler can unroll the loop.
    let pointer = b.emit(Op::Element(log), Type::Pointer, &[one]);
    let unknown = b.emit(atomic(AtomicOp::Load), Type::I32, &[pointer]);
    let wanted = b.with_constant(Builder::add, unknown, TURNS);
    let turns = b.local_with(zero);
    b.repeat(|b, label| {
        let before = b.get(turns);
        let after = b.add(before, one);
        b.set(turns, after);
        let done = b.ule(wanted, after);
        b.break_if(done, label);
    });
    let turns = b.get(turns);
    let was_cut = b.with_constant(Builder::ult, turns, TURNS);
    b.when(was_cut, |b| {
        let pointer = b.emit(Op::Element(log), Type::Pointer, &[zero]);
        b.emit(atomic(AtomicOp::Store), Type::Void, &[pointer, one]);
    });
}
