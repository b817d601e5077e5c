//! Bounds an index over all turns of its loops, by terms that can be computed before them.
//!
//! Bounds are unsigned. An upper bound saturates where the real arithmetic might wrap, and the lower bound is then
//! zero, so both hold for any input.

use rustc_hash::FxHashMap;

use super::evolution::{Loop, Test};
use super::facts::{Fact, Order, Relation};
use super::magnitude::Magnitude;
use super::terms::{Node, Term, Terms};
use crate::ir::{Alu, Local, Math, Op, Type};

const SIGNED_MAX: u32 = i32::MAX as u32;

#[derive(Clone, Copy)]
struct Interval {
    low: Term,
    high: Term,
    magnitude: Magnitude,
    /// The upper bound is right, but too loose to be worth a test.
    is_vague: bool,
}

/// The intervals of terms where some facts hold.
pub struct Intervals<'a> {
    pub terms: &'a mut Terms,
    loops: &'a [Loop],
    facts: &'a [Fact],
    found: FxHashMap<Term, Interval>,
}

impl<'a> Intervals<'a> {
    pub fn new(terms: &'a mut Terms, loops: &'a [Loop], facts: &'a [Fact]) -> Self {
        Self { terms, loops, facts, found: FxHashMap::default() }
    }

    /// An invariant that `term` never exceeds.
    pub fn upper_bound(&mut self, term: Term) -> Option<Term> {
        let interval = self.of(term);
        (!interval.is_vague).then_some(interval.high)
    }

    /// Whether constants show that the facts cannot hold together, as `i >= 16` cannot in a loop of 16 turns.
    pub fn facts_conflict(&mut self) -> bool {
        self.facts.iter().any(|fact| {
            let Fact::Order(Order { lesser, greater, relation, signed: false }) = *fact else { return false };
            let (Some(least), greatest) = (self.terms.as_number(lesser), self.of(greater).high) else { return false };
            relation != Relation::Differs && self.terms.as_number(greatest).is_some_and(|greatest| greatest < least)
        })
    }

    fn anything(&mut self) -> Interval {
        let (low, high) = (self.terms.number(0), self.terms.number(u32::MAX));
        Interval { low, high, magnitude: Magnitude::ANY, is_vague: true }
    }

    fn of(&mut self, term: Term) -> Interval {
        if self.terms.depth(term) == 0 {
            return Interval { low: term, high: term, magnitude: self.terms.magnitude(term), is_vague: false };
        }
        if let Some(&interval) = self.found.get(&term) {
            return interval;
        }
        // Facts may lead back to the term.
        let anything = self.anything();
        self.found.insert(term, anything);
        let mut interval = match *self.terms.node(term) {
            Node::Carried(number, local) => self.counter(number, local),
            Node::Apply(op @ (Op::Alu(_) | Op::Math(_)), Type::I32, ref args) => match args[..] {
                [.., a, b] => self.binary(op, a, b),
                _ => None,
            },
            _ => None,
        }
        .unwrap_or(anything);
        for fact in self.facts {
            if let Fact::Order(order) = *fact {
                interval = self.narrowed(term, interval, order);
            }
        }
        self.found.insert(term, interval);
        interval
    }

    fn narrowed(&mut self, term: Term, own: Interval, order: Order) -> Interval {
        let gap = match order.relation {
            Relation::Below => 1,
            Relation::AtMost => 0,
            Relation::Differs => return own,
        };
        if term == order.greater && !order.signed && self.terms.depth(order.lesser) == 0 {
            let least = self.terms.with(Terms::add, order.lesser, gap);
            return Interval { low: self.terms.max(own.low, least), ..own };
        }
        if term != order.lesser {
            return own;
        }
        let limit = self.of(order.greater);
        if limit.is_vague {
            return own;
        }
        let t = &mut *self.terms;
        // If this wraps round, the fact cannot hold, and any bound is right.
        let greatest = t.with(Terms::sub, limit.high, gap);
        let greatest = t.rounded_down(greatest, 1 << own.magnitude.zeros);
        let mut high = t.min(own.high, greatest);
        if order.signed {
            let is_natural = t.with(Terms::le, own.high, SIGNED_MAX);
            high = t.select_or(is_natural, high, u32::MAX);
        }
        Interval { high, is_vague: own.is_vague && order.signed, ..own }
    }

    fn binary(&mut self, op: Op, a: Term, b: Term) -> Option<Interval> {
        use Alu::*;
        let number = self.terms.as_number(b);
        if let (Op::Alu(IAdd), Some(negative)) = (op, number.filter(|&number| number > SIGNED_MAX)) {
            let b = self.terms.number(negative.wrapping_neg());
            return self.binary(Op::Alu(ISub), a, b);
        }
        let (a, b) = (self.of(a), self.of(b));
        let magnitude = a.magnitude.apply(op, b.magnitude, number);
        let t = &mut *self.terms;
        let (zero, either_vague) = (t.number(0), a.is_vague || b.is_vague);
        let (low, high, is_vague) = match (op, number) {
            (Op::Alu(IAdd), _) => {
                let (low, high) = (t.add(a.low, b.low), t.saturating_add(a.high, b.high));
                (unless_saturated(t, low, high), high, either_vague)
            }
            (Op::Alu(IMul), _) => {
                let (low, high) = (t.mul(a.low, b.low), t.saturating_mul(a.high, b.high));
                (unless_saturated(t, low, high), high, either_vague || number.is_some_and(|it| it > SIGNED_MAX))
            }
            (Op::Alu(ISub), _) => {
                let (is_natural, low, high) = (t.le(b.high, a.low), t.sub(a.low, b.high), t.sub(a.high, b.low));
                let must_fail = t.as_truth(is_natural) == Some(false);
                (t.select_or(is_natural, low, 0), t.select_or(is_natural, high, u32::MAX), either_vague || must_fail)
            }
            (Op::Alu(BitwiseOr | BitwiseXor), _) => (zero, t.saturating_add(a.high, b.high), either_vague),
            (Op::Alu(UDiv), Some(1..)) => (t.div(a.low, b.low), t.div(a.high, b.low), a.is_vague),
            // A divisor of zero counts as one.
            (Op::Alu(UDiv), _) => (zero, t.div(a.high, b.low), either_vague),
            (Op::Alu(UMod | BitwiseAnd), Some(_)) => {
                (zero, t.number(magnitude.greatest), magnitude.greatest >= 1 << 16)
            }
            (Op::Alu(UMod), None) => {
                let last = t.with(Terms::sub, b.high, 1);
                (zero, t.min(a.high, last), b.is_vague)
            }
            (Op::Alu(BitwiseAnd), None) => (zero, t.min(a.high, b.high), a.is_vague && b.is_vague),
            (Op::Alu(signed @ (SDiv | SRem | SMod | ShiftRightArithmetic)), Some(number @ 1..=SIGNED_MAX)) => {
                let high = match signed {
                    SDiv => t.div(a.high, b.low),
                    ShiftRightArithmetic => t.with(Terms::div, a.high, 1 << (number % 32)),
                    _ => t.number(number - 1),
                };
                let is_natural = t.with(Terms::le, a.high, SIGNED_MAX);
                (zero, t.select_or(is_natural, high, u32::MAX), a.is_vague)
            }
            (Op::Math(Math::UMin), _) => (t.min(a.low, b.low), t.min(a.high, b.high), a.is_vague && b.is_vague),
            (Op::Math(Math::UMax), _) => (t.max(a.low, b.low), t.max(a.high, b.high), either_vague),
            (Op::Alu(Select), _) => (t.min(a.low, b.low), t.max(a.high, b.high), either_vague),
            _ => return None,
        };
        Some(Interval { low, high, magnitude, is_vague })
    }

    fn counter(&mut self, number: usize, local: Local) -> Option<Interval> {
        let of_loop = &self.loops[number];
        let (counter, test) = (*of_loop.counters.get(&local)?, of_loop.test?);
        let (start, step) = (self.of(counter.start), self.of(counter.step));
        let (last_turn, turn_is_vague) = self.last_turn(of_loop, test)?;
        let t = &mut *self.terms;
        let distance = t.saturating_mul(last_turn, step.high);
        let high = t.saturating_add(start.high, distance);
        let low = unless_saturated(t, start.low, high);
        let magnitude = Magnitude::new(u32::MAX, start.magnitude.zeros.min(step.magnitude.zeros));
        let falls = t.as_number(counter.step).is_some_and(|step| step > SIGNED_MAX);
        let is_vague = start.is_vague || step.is_vague || turn_is_vague || falls;

        // The test alone bounds its own counter as well, and more cheaply, unless the step skips much of the end.
        let Order { lesser, relation, signed, .. } = test.order;
        let is_tested =
            *t.node(lesser) == Node::Carried(number, local) && self.facts.contains(&Fact::Order(test.order));
        let is_aligned =
            |step: u32| step.is_power_of_two() && t.as_number(counter.start).is_none_or(|it| it % step == 0);
        let has_plain_step = of_loop.turns.is_none() && t.as_number(counter.step).is_none_or(is_aligned);
        if is_tested && has_plain_step && !signed && relation != Relation::Differs {
            return Some(Interval { low, high: t.number(u32::MAX), magnitude, is_vague: true });
        }
        Some(Interval { low, high, magnitude, is_vague })
    }

    /// An upper bound on the number of the current turn, counted from zero, and whether it is vague. It saturates
    /// if the counter might wrap round before it fails the test.
    fn last_turn(&mut self, of_loop: &Loop, Test { order, counter }: Test) -> Option<(Term, bool)> {
        // A turn that has yet to pass the test may be the one that fails it.
        let has_passed = self.facts.contains(&Fact::Order(order));
        if let Some(turns) = of_loop.turns {
            return Some((self.terms.number(turns.saturating_sub(has_passed.into())), false));
        }
        let (start, step, limit) = (self.of(counter.start), self.of(counter.step), self.of(order.greater));
        let t = &mut *self.terms;
        let greatest = t.number(if order.signed { SIGNED_MAX } else { u32::MAX });
        let end = match order.relation {
            Relation::AtMost => t.with(Terms::saturating_add, limit.high, 1),
            Relation::Below | Relation::Differs => limit.high,
        };
        let ends = match order.relation {
            Relation::Differs if t.as_number(counter.step) != Some(1) => return None,
            Relation::Differs => t.le(start.high, limit.low),
            Relation::Below | Relation::AtMost => {
                let room = t.saturating_sub(greatest, step.high);
                let one = t.number(1);
                let (fits, is_natural, rises) = (t.le(end, room), t.le(start.high, greatest), t.le(one, step.low));
                let both = t.and(is_natural, rises);
                t.and(fits, both)
            }
        };
        let span = t.saturating_sub(end, start.low);
        let reach = match has_passed {
            true => t.with(Terms::saturating_sub, span, 1),
            false => {
                let slack = t.with(Terms::sub, step.low, 1);
                t.saturating_add(span, slack)
            }
        };
        let last = t.div(reach, step.low);
        let falls = t.as_number(counter.step).is_some_and(|step| step > SIGNED_MAX);
        Some((t.select_or(ends, last, u32::MAX), limit.is_vague || step.is_vague || falls))
    }
}

/// `low`, or zero if `high` shows that the value may have wrapped round.
fn unless_saturated(terms: &mut Terms, low: Term, high: Term) -> Term {
    let is_exact = terms.with(Terms::lt, high, u32::MAX);
    terms.select_or(is_exact, low, 0)
}
