//! How deeply statements nest, in half levels: Chromium counts each statement and each pair of braces.

use crate::Target;
use crate::ir::{AtomicOp, Func, Op, Program, SideTable, Stmt};
use crate::passes::Context;

pub const LOOP: usize = 2;
const IF: usize = 2;
const SWITCH: usize = 3;

pub fn limit(target: &Target) -> usize {
    (target.limits.nesting as usize).saturating_mul(IF)
}

/// The depths of the functions that have been measured.
pub struct Nesting {
    /// A device's driver inlines every call before it counts. A browser counts each function alone.
    calls_count: bool,
    of_callee: SideTable<Func, usize>,
}

impl Nesting {
    pub fn new(cx: &Context) -> Self {
        Self { calls_count: cx.launcher.is_some(), of_callee: SideTable::default() }
    }

    pub fn deepest(mut self, program: &Program) -> usize {
        program.body_owners().rev().map(|owner| self.measure(program, owner)).max().unwrap_or(0)
    }

    /// The depth of a body, whose callees must have been measured.
    pub fn measure(&mut self, program: &Program, owner: Option<Func>) -> usize {
        let depth = self.depth(program, program.body(owner));
        if let Some(func) = owner.filter(|_| self.calls_count) {
            // An inlined body stands in a construct of its own.
            self.of_callee[func] = depth + if depth > 0 { LOOP } else { 0 };
        }
        depth
    }

    /// The half levels that a statement adds around those in its lists.
    pub fn cost(&self, program: &Program, stmt: &Stmt) -> usize {
        match stmt {
            Stmt::If { .. } => IF,
            Stmt::Switch { .. } | Stmt::Block { .. } => SWITCH,
            // What follows a block may be printed within `continuing`.
            Stmt::Loop { body, .. } => LOOP + usize::from(body.iter().any(|stmt| matches!(stmt, Stmt::Block { .. }))),
            Stmt::Inst(value) => match program[*value].op {
                Op::Atomic(atomic) if atomic.op == AtomicOp::CompareExchange => LOOP + IF,
                Op::Call(func) => self.of_callee[func],
                _ => 0,
            },
            Stmt::Break(_) | Stmt::Return => 0,
        }
    }

    fn depth(&self, program: &Program, list: &[Stmt]) -> usize {
        let inside = |stmt: &Stmt| stmt.lists().map(|nested| self.depth(program, nested)).max().unwrap_or(0);
        list.iter().map(|stmt| self.cost(program, stmt) + inside(stmt)).max().unwrap_or(0)
    }
}
