//! How deeply statements nest, in half levels: Chromium counts each statement and each pair of braces.

use crate::Target;
use crate::ir::{AtomicOp, Op, Program, Stmt};

pub const LOOP: usize = 2;
const IF: usize = 2;
const SWITCH: usize = 3;

pub fn limit(target: &Target) -> usize {
    (target.limits.nesting as usize).saturating_mul(IF)
}

pub fn fits(program: &Program, target: &Target) -> bool {
    target.limits.nesting == u32::MAX || depth(program, &program.body) <= limit(target)
}

/// The half levels that a statement adds around those in its lists.
pub fn cost(program: &Program, stmt: &Stmt) -> usize {
    match stmt {
        Stmt::If { .. } => IF,
        Stmt::Switch { .. } | Stmt::Block { .. } => SWITCH,
        // What follows a block may be printed within `continuing`.
        Stmt::Loop { body, .. } => LOOP + usize::from(body.iter().any(|stmt| matches!(stmt, Stmt::Block { .. }))),
        Stmt::Inst(value) => match program[*value].op {
            Op::Atomic(atomic) if atomic.op == AtomicOp::CompareExchange => LOOP + IF,
            _ => 0,
        },
        Stmt::Break(_) | Stmt::Return => 0,
    }
}

pub fn depth(program: &Program, list: &[Stmt]) -> usize {
    let inside = |stmt: &Stmt| stmt.lists().map(|nested| depth(program, nested)).max().unwrap_or(0);
    list.iter().map(|stmt| cost(program, stmt) + inside(stmt)).max().unwrap_or(0)
}
