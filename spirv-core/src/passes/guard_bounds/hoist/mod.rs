//! Tests a loop's whole range once, and then runs a copy of the loop that needs no guards.
//!
//! ```text
//! for i < n { s += a[base + i] }    =>    if saturating_add(base, n - 1) < length(a) { for i < n { s += a[base + i] } }
//!                                         else { the loop as it was, which gets its guards }
//! ```
//!
//! `evolution` finds how each index changes, and `intervals` bounds it, and `gain` weighs the test. An index without a
//! bound, such as one that is loaded, keeps its guard in both copies. Invocations may choose differently, so a loop with
//! a convergent operation stays whole, and the loops inside it are tried instead.

mod copy;
mod evolution;
mod facts;
mod gain;
mod intervals;
mod magnitude;
mod terms;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashSet;

use self::copy::Copier;
use self::evolution::{Access, Nest};
use self::facts::Fact;
use self::gain::Guard;
use self::intervals::Intervals;
use self::terms::{Term, Terms};
use super::{Ranges, clamps, mark_in_range, open_index};
use crate::Flavour;
use crate::ir::analysis::Census;
use crate::ir::{Builder, LoopHint, Op, Program, Space, Stmt, Type, Value};
use crate::passes::Context;
use crate::passes::uniformity::barriers_are_uniform;

/// The largest loop that is copied, in statements, and how deeply constructs may nest in it.
const MOST_STATEMENTS: usize = 1024;
const MOST_DEPTH: usize = 12;

/// Gives the number of loops that now have two versions. `budget` is how many statements may be added.
pub fn run(program: &mut Program, cx: &Context, known: &mut Ranges, budget: &mut usize) -> usize {
    let is_wgsl = cx.target.flavour == Flavour::Wgsl;
    // A browser checks every access again.
    if is_wgsl && cx.launcher.is_none() {
        return 0;
    }
    let before = (is_wgsl && program.census.contains(Census::BARRIER)).then(|| program.entry().to_vec());
    let mut hoister = Hoister { cx, known, budget, in_function: false, count: 0 };
    let mut in_entry = 0;
    for owner in program.body_owners() {
        let mut body = std::mem::take(program.body_mut(owner));
        hoister.in_function = owner.is_some();
        hoister.list(program, &mut body);
        *program.body_mut(owner) = body;
        in_entry = if owner.is_none() { hoister.count } else { in_entry };
    }
    // To WGSL, all that a loop computes may differ among invocations once they may run different copies. If a barrier
    // depends on that, the kernel would have to be flattened, which costs far more than its guards.
    if let Some(before) = before.filter(|_| in_entry > 0 && !barriers_are_uniform(program)) {
        let after = std::mem::replace(program.entry_mut(), before);
        if barriers_are_uniform(program) {
            return hoister.count - in_entry;
        }
        *program.entry_mut() = after;
    }
    hoister.count
}

struct Hoister<'a> {
    cx: &'a Context<'a>,
    known: &'a mut Ranges,
    budget: &'a mut usize,
    in_function: bool,
    count: usize,
}

/// What a loop holds.
#[derive(Default)]
struct Contents {
    statements: usize,
    has_guards: bool,
    /// The paths of its stores and atomics.
    written: FxHashSet<Value>,
    /// The driver keeps such an array in registers only if it unrolls every loop that indexes it.
    indexes_private_array: bool,
}

impl Hoister<'_> {
    fn list(&mut self, program: &mut Program, list: &mut [Stmt]) {
        for at in 0..list.len() {
            let (preceding, rest) = list.split_at_mut(at);
            let stmt = &mut rest[0];
            if matches!(stmt, Stmt::Loop { .. }) && self.version(program, preceding, stmt).is_some() {
                self.count += 1;
            } else if !matches!(stmt, Stmt::Inst(_)) {
                for nested in stmt.lists_mut() {
                    self.list(program, nested);
                }
            }
        }
    }

    /// Replaces a loop with its test and its two versions, if that is possible and worth it.
    fn version(&mut self, program: &mut Program, preceding: &[Stmt], stmt: &mut Stmt) -> Option<()> {
        let mut contents = Contents::default();
        self.survey(program, stmt, 0, &mut contents).filter(|()| contents.has_guards)?;
        let mut nest = evolution::analyse(program, self.known, preceding, stmt);
        let Plan { condition, proved, live } = plan(&mut nest)?;
        let mut b = Builder::new(program);
        b.origin = b.program[proved[0]].origin;
        let condition = nest.terms.emit(&mut b, condition);
        let mut body = b.list;

        let guards = live.into_iter().map(|number| {
            let access = &nest.accesses[number];
            let guard = match contents.written.contains(&access.path) {
                true => Guard::TestedWrite,
                false if clamps::has_first_element(self.cx, &program[access.var]) => Guard::Clamp,
                false => Guard::TestedLoad,
            };
            (access, guard)
        });
        if !gain::is_enough(&nest, guards, body.len(), self.in_function) {
            return None;
        }
        *self.budget = self.budget.checked_sub(body.len() + contents.statements)?;

        let mut copier = Copier::new(program, self.known);
        let fast = copier.copy(stmt);
        let copies = copier.values;
        for path in proved {
            mark_in_range(program, self.known, copies[&path]);
        }
        let mut slow = std::mem::replace(stmt, Stmt::Return);
        if let Stmt::Loop { hint: hint @ (LoopHint::None | LoopHint::Unroll), .. } = &mut slow
            && !contents.indexes_private_array
        {
            *hint = LoopHint::DontUnroll;
        }
        body.push(Stmt::branch(condition, vec![fast], vec![slow]));
        *stmt = Stmt::Block { label: program.new_label(), body };
        Some(())
    }

    /// `None` if the statement cannot be copied, or is too large.
    fn survey(&self, program: &Program, stmt: &Stmt, depth: usize, contents: &mut Contents) -> Option<()> {
        contents.statements += 1;
        if contents.statements > MOST_STATEMENTS.min(*self.budget) || depth > MOST_DEPTH {
            return None;
        }
        let Stmt::Inst(value) = *stmt else {
            return stmt.lists().flatten().try_for_each(|nested| self.survey(program, nested, depth + 1, contents));
        };
        let inst = &program[value];
        match inst.op {
            Op::Element(var) if program[var].space == Space::Private => {
                contents.indexes_private_array |= inst.args.iter().any(|&index| !program[index].op.is_constant());
            }
            Op::Element(_) => contents.has_guards |= open_index(program, self.known, value).is_some(),
            Op::Store(_) | Op::Atomic(_) => _ = contents.written.insert(inst.pointer()),
            op if op.is_convergent() || matches!(op, Op::Call(_) | Op::Barrier { .. }) => return None,
            _ => {}
        }
        Some(())
    }
}

/// The test of a whole nest.
struct Plan {
    condition: Term,
    /// The paths that it keeps in range.
    proved: Vec<Value>,
    /// The accesses among them that can run, by their numbers in the nest.
    live: Vec<usize>,
}

fn plan(nest: &mut Nest) -> Option<Plan> {
    let Nest { terms, loops, accesses } = nest;
    let (mut tests, mut proved, mut live) = (Vec::new(), Vec::new(), Vec::new());
    let mut numbers = 0..;
    for group in accesses.chunk_by(|a, b| a.facts == b.facts) {
        let mut intervals = Intervals::new(terms, loops, &group[0].facts);
        let is_dead = intervals.facts_conflict();
        for (access, number) in group.iter().zip(&mut numbers) {
            if is_dead {
                proved.push(access.path);
            } else if let Some(bound) = intervals.upper_bound(access.index) {
                let test = test_of(intervals.terms, access, bound);
                if !tests.contains(&test) {
                    tests.push(test);
                }
                proved.push(access.path);
                live.push(number);
            } else if access.innermost_loop > 0 {
                // The inner loop may know more when it starts than the outer one does.
                return None;
            }
        }
    }
    let condition = tests.into_iter().reduce(|all, test| terms.and(all, test))?;
    Some(Plan { condition, proved, live })
}

/// Whether the bound lies in the array, or an invariant condition skips the access.
fn test_of(terms: &mut Terms, access: &Access, bound: Term) -> Term {
    let length = terms.apply(Op::Length(access.var), Type::I32, &[]);
    let mut test = terms.lt(bound, length);
    for fact in &access.facts {
        if let Fact::Holds(condition) = *fact {
            let is_skipped = terms.not(condition);
            test = terms.or(test, is_skipped);
        }
    }
    test
}
