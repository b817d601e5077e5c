//! Writes formulas.

pub fn slot(depth: usize) -> String {
    format!("[0 {}]", (4u64 << depth) - 2)
}

/// The subject without its first `depth` slots.
pub fn rest(depth: usize) -> String {
    format!("[0 {}]", (2u64 << depth) - 1)
}

pub fn quote(noun: impl std::fmt::Display) -> String {
    format!("[1 {noun}]")
}

pub fn op(tag: u32, left: &str, right: &str) -> String {
    format!("[{tag} {left} {right}]")
}

pub fn branch(test: &str, yes: &str, no: &str) -> String {
    format!("[4 {test} {yes} {no}]")
}

fn list(items: &[String], end: &str) -> String {
    items.iter().rev().fold(end.into(), |tail, item| op(3, item, &tail))
}

pub fn bind(value: &str, body: &str) -> String {
    op(2, &op(3, value, "[0 1]"), &quote(body))
}

/// Runs `body` on `[body state... subject]`.
pub fn repeat(state: &[String], body: &str) -> String {
    op(2, &op(3, &quote(body), &list(state, "[0 1]")), &quote(body))
}

/// The next turn of the loop whose code is at `depth`.
pub fn again(depth: usize, state: &[String]) -> String {
    op(2, &op(3, &slot(depth), &list(state, &rest(depth + 1 + state.len()))), &slot(depth))
}

/// A loop of `count` turns on a counter at depth 1 and a value at depth 2, which it gives.
pub fn fold(count: &str, initial: &str, next: &str) -> String {
    let turn = again(0, &[op(6, &slot(1), "[1 1]"), next.into()]);
    repeat(&[count.into(), initial.into()], &branch(&slot(1), &slot(2), &turn))
}
