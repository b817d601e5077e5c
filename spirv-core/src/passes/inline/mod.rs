//! Inlines the functions that must be inlined and those that are small, and keeps the rest.
//!
//! A function must be inlined if later passes need to see it in its place: it has a barrier, a subgroup operation or a
//! refusal, or a pointer argument that `arguments` cannot turn into values. `summary` has the whole list. Afterwards
//! no pointer crosses a call, and every value is used within its scope.
//!
//! ```text
//! parameter x = a; call f; y = result r    =>    r = a * a; y = r
//! ```

mod arguments;
mod expand;
mod summary;

use self::expand::Expander;
use self::summary::Summaries;
use super::Context;
use crate::ir::{Func, Program, SideTable, repair_scopes};
use crate::{Error, Result, limits};

/// A function of at most this many statements is hardly larger than a call of it.
const SMALL: usize = 16;
/// The most statements that inlining one function may add. Drivers inline the rest anyway, so this only trades the
/// guards that a caller's ranges would remove against our own time and the size of the output.
const GROWTH: usize = 256;
/// All such functions together may add this many statements, or as many as the program has.
const TOTAL_GROWTH: usize = 1024;

/// A body with all that is inlined into it.
#[derive(Clone, Copy, Default)]
struct Cost {
    statements: usize,
    calls: usize,
}

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let mut inlined = program.source.counts.calls;
    let is_straight = program.is_straight();
    if program.has_functions() {
        inlined += inline(program)?;
    }
    if !is_straight {
        repair_scopes(program);
    }
    cx.changed("calls inlined", inlined);
    cx.changed("functions kept", program.callers_first().len());
    Ok(())
}

fn inline(program: &mut Program) -> Result<usize> {
    let summaries = Summaries::of(program)?;
    let mut expander = Expander::new(&summaries);
    let (mut costs, mut total) = (SideTable::<Func, Cost>::default(), Cost::default());
    let statements: usize = program.body_owners().map(|owner| summaries.of_body(owner).statements).sum();
    let mut budget = statements.max(TOTAL_GROWTH);
    for owner in program.body_owners().rev() {
        let summary = summaries.of_body(owner);
        let mut cost = Cost { statements: summary.statements, calls: 0 };
        for callee in summary.callees.iter().filter(|&&callee| !expander.is_kept[callee]) {
            cost.statements = cost.statements.saturating_add(costs[*callee].statements);
            cost.calls = cost.calls.saturating_add(costs[*callee].calls).saturating_add(1);
        }
        if let Some(func) = owner {
            costs[func] = cost;
            let growth = cost.statements.saturating_mul(summary.copies.saturating_sub(1));
            if summary.must_inline || cost.statements <= SMALL {
                continue;
            }
            if growth <= GROWTH.min(budget) {
                budget -= growth;
                continue;
            }
        }
        total.statements = total.statements.saturating_add(cost.statements);
        total.calls = total.calls.saturating_add(cost.calls);
        Error::check_limit("the number of calls after inlining", total.calls, limits::CALLS)?;
        Error::check_limit("the number of instructions after inlining", total.statements, limits::INSTRUCTIONS)?;
        expander.expand(program, owner);
        if let Some(func) = owner
            && let Some(promotions) = arguments::promote(program, func, &summaries)
        {
            arguments::recompute_foreign_pointers(program, func);
            expander.keep(func, promotions);
        }
    }
    program.retain_functions(|&func| expander.is_kept[func]);
    Ok(expander.inlined)
}
