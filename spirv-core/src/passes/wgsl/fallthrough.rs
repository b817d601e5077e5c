//! Joins cases that run on into each other, which WGSL forbids, into one. No code is copied.
//!
//! Afterwards every case but the last ends in a jump.
//!
//! ```text
//! case 1: a                    case 1, 2:
//! case 2: b; break      =>         if selector == 1 { a }
//!                                  b; break
//! ```

use crate::Result;
use crate::ir::{Builder, Case, Program, Stmt, Value};
use crate::passes::Context;

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let mut count = 0;
    program.map_bodies(|program, mut body| {
        count += join_in(&mut Builder::new(program), &mut body);
        Ok(body)
    })?;
    cx.repaired("switch cases that fell through", count);
    Ok(())
}

fn join_in(b: &mut Builder, list: &mut [Stmt]) -> usize {
    let mut count = 0;
    for stmt in list {
        count += stmt.lists_mut().map(|nested| join_in(b, nested)).sum::<usize>();
        let Stmt::Switch { selector, cases, .. } = stmt else { continue };
        let mut chain = Vec::new();
        let mut rest = std::mem::take(cases).into_iter().peekable();
        while let Some(case) = rest.next() {
            if rest.peek().is_some() && reaches_end(&case.body) {
                count += usize::from(!case.body.is_empty());
                chain.push(case);
            } else {
                cases.push(join(b, *selector, std::mem::take(&mut chain), case));
            }
        }
    }
    count
}

fn reaches_end(list: &[Stmt]) -> bool {
    match list.last() {
        Some(Stmt::If { then, otherwise, .. }) => reaches_end(then) || reaches_end(otherwise),
        last => !last.is_some_and(Stmt::is_jump),
    }
}

fn join(b: &mut Builder, selector: Value, chain: Vec<Case>, last: Case) -> Case {
    let literals: Vec<u32> = chain.iter().chain([&last]).flat_map(|case| &case.literals).copied().collect();
    let is_default = chain.iter().chain([&last]).any(|case| case.is_default);
    let (mut body, ()) = b.nested(|b| {
        let or_any_of = |b: &mut Builder, start: Value, literals: &[u32]| {
            literals.iter().fold(start, |any, &literal| {
                let matches = b.with_constant(Builder::eq, selector, literal.into());
                b.or(any, matches)
            })
        };
        let no = b.bool(false);
        let mut entered = no;
        let with_code = chain.iter().rposition(|case| !case.body.is_empty()).map_or(0, |at| at + 1);
        for case in chain.into_iter().take(with_code) {
            entered = or_any_of(b, entered, &case.literals);
            if case.is_default {
                let named = or_any_of(b, no, &literals);
                let unnamed = b.not(named);
                entered = b.or(entered, unnamed);
            }
            if !case.body.is_empty() {
                b.list.push(Stmt::branch(entered, case.body, Vec::new()));
            }
        }
    });
    body.extend(last.body);
    Case { literals, is_default, body }
}
