//! How deeply the printed statements nest. Chromium counts each statement and each pair of braces, up to 127.

use crate::ir::{Op, Program, SpvOp, Stmt};

/// Leaves room for the function's own braces and the innermost statement.
pub const LIMIT: usize = 124;
pub const LOOP: usize = 2;
const IF: usize = 2;
const SWITCH: usize = 3;

/// The levels that a statement adds around those in its lists.
pub fn cost(program: &Program, stmt: &Stmt) -> usize {
    match stmt {
        Stmt::If { .. } => IF,
        Stmt::Switch { .. } | Stmt::Block { .. } => SWITCH,
        // What follows a block may be printed within `continuing`.
        Stmt::Loop { body, .. } => LOOP + usize::from(body.iter().any(|stmt| matches!(stmt, Stmt::Block { .. }))),
        Stmt::Inst(value) => match program[*value].op {
            Op::Atomic(atomic) if atomic.op == SpvOp::AtomicCompareExchange => LOOP + IF,
            _ => 0,
        },
        Stmt::Break(_) | Stmt::Return => 0,
    }
}

pub fn depth(program: &Program, list: &[Stmt]) -> usize {
    let inside = |stmt: &Stmt| stmt.lists().map(|nested| depth(program, nested)).max().unwrap_or(0);
    list.iter().map(|stmt| cost(program, stmt) + inside(stmt)).max().unwrap_or(0)
}
