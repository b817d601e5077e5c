//! Computes each integer once in a scope, so that what a condition says of one copy is known of them all. A push
//! constant is loaded once, too.
//!
//! ```text
//! if id + s < 256 { tile[id + s] }    =>    t = id + s; if t < 256 { tile[t] }
//! ```

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::Context;
use crate::Result;
use crate::ir::{Inst, Op, Program, Rewrite, SideTable, Space, Stmt, Traits, Type, Value};

type Expression = (Op, Type, [Option<Value>; 4]);

#[derive(Default)]
struct Numbering {
    visible: FxHashMap<Expression, Value>,
    /// The keys of `visible`, innermost scope last.
    added: Vec<Expression>,
    earlier: SideTable<Value, Option<Value>>,
    found_any: bool,
}

pub fn run(program: &mut Program, _: &mut Context) -> Result<()> {
    let mut numbering = Numbering::default();
    numbering.visible.reserve(program.instructions().len() / 4);
    for body in program.bodies() {
        numbering.forget(0);
        numbering.list(program, body);
    }
    if numbering.found_any {
        let is_integer = |inst: &Inst| inst.ty.scalar().is_int();
        let earlier = numbering.earlier;
        program.rewrite_if(is_integer, |_, value, _| Ok(earlier[value].map_or(Rewrite::Keep, Rewrite::Replace)))?;
    }
    Ok(())
}

impl Numbering {
    fn list(&mut self, program: &Program, list: &[Stmt]) {
        let mut after_wide = false;
        for stmt in list {
            let Stmt::Inst(value) = *stmt else {
                for nested in stmt.lists() {
                    let kept = self.added.len();
                    self.list(program, nested);
                    self.forget(kept);
                }
                continue;
            };
            let inst = &program[value];
            // A writer fuses a carry or a high product with the instruction after it.
            let is_wide = inst.op.is(Traits::WIDE);
            if std::mem::replace(&mut after_wide, is_wide) || is_wide || !inst.ty.scalar().is_int() {
                continue;
            }
            // A load of a push constant is known by its path.
            let source =
                if matches!(inst.op, Op::Load(flags) if !flags.volatile) { &program[inst.pointer()] } else { inst };
            let is_pure = match source.op {
                Op::Element(var) => program[var].space == Space::Push && source.args.len() <= 4,
                op => matches!(op, Op::Builtin(_) | Op::Extract(_) | Op::Length(_) | Op::Alu(_) | Op::Math(_)),
            };
            if !is_pure {
                continue;
            }
            let args = std::array::from_fn(|at| source.args.get(at).map(|&arg| self.earlier[arg].unwrap_or(arg)));
            match self.visible.entry((source.op, inst.ty, args)) {
                Entry::Occupied(first) => (self.earlier[value], self.found_any) = (Some(*first.get()), true),
                Entry::Vacant(slot) => {
                    self.added.push(*slot.key());
                    slot.insert(value);
                }
            }
        }
    }

    /// Drops all but the first `kept` expressions.
    fn forget(&mut self, kept: usize) {
        for expression in self.added.drain(kept..) {
            self.visible.remove(&expression);
        }
    }
}
