//! Bounds hold where arithmetic wraps, and are tight where it does not. Terms of constants fold, so they show a number.

use super::evolution::{Counter, Loop, Test};
use super::facts::{Fact, Order, Relation};
use super::intervals::Intervals;
use super::terms::{Term, Terms};
use crate::ir::{Alu, Key, Local, Op, Scalar, Type, eval};

const EDGES: [u32; 14] = [0, 1, 2, 3, 4, 7, 32, 100, 1 << 30, (1 << 31) - 2, 1 << 31, (1 << 31) + 5, !3, !0];

/// A loop that never ends is followed this far.
const TURNS: usize = 200;

#[derive(Clone, Copy, Debug)]
struct Counting {
    start: u32,
    step: u32,
    limit: u32,
    relation: Relation,
    signed: bool,
}

impl Counting {
    fn below(start: u32, step: u32, limit: u32) -> Self {
        Self { start, step, limit, relation: Relation::Below, signed: false }
    }

    /// The counter in each turn, up to the one that fails the test.
    fn values(self, has_passed: bool) -> Vec<u32> {
        let passes = |value: &u32| {
            let order = if self.signed { (*value as i32).cmp(&(self.limit as i32)) } else { value.cmp(&self.limit) };
            match self.relation {
                Relation::Below => order.is_lt(),
                Relation::AtMost => order.is_le(),
                Relation::Differs => order.is_ne(),
            }
        };
        let all = || std::iter::successors(Some(self.start), |value| Some(value.wrapping_add(self.step))).take(TURNS);
        all().take(all().take_while(passes).count() + usize::from(!has_passed)).collect()
    }

    fn bound(self, has_passed: bool, index: impl FnOnce(&mut Terms, Term) -> Term) -> Option<u32> {
        let (mut terms, local) = (Terms::default(), Local::new(0));
        let counter = Counter { start: terms.number(self.start), step: terms.number(self.step) };
        let (lesser, greater) = (terms.carried(0, 1, local), terms.number(self.limit));
        let order = Order { lesser, greater, relation: self.relation, signed: self.signed };
        let counters = [(local, counter)].into_iter().collect();
        let loops = [Loop { counters, test: Some(Test { order, counter }), ..Loop::default() }];
        let facts: Vec<_> = has_passed.then_some(Fact::Order(order)).into_iter().collect();
        let index = index(&mut terms, lesser);
        let bound = Intervals::new(&mut terms, &loops, &facts).upper_bound(index)?;
        Some(terms.as_number(bound).unwrap())
    }
}

fn triples() -> impl Iterator<Item = [u32; 3]> {
    EDGES.into_iter().flat_map(|a| EDGES.into_iter().flat_map(move |b| EDGES.map(|c| [a, b, c])))
}

#[test]
fn saturating_arithmetic_is_rust_s() {
    let mut terms = Terms::default();
    for (a, b) in EDGES.into_iter().flat_map(|a| EDGES.map(|b| (a, b))) {
        let found = [Terms::saturating_add, Terms::saturating_sub, Terms::saturating_mul].map(|op| {
            let first = terms.number(a);
            let result = terms.with(op, first, b);
            terms.as_number(result)
        });
        assert_eq!(found, [a.saturating_add(b), a.saturating_sub(b), a.saturating_mul(b)].map(Some), "{a}, {b}");
    }
}

#[test]
fn no_counter_exceeds_its_bound() {
    use Relation::*;
    for [start, step, limit] in triples() {
        for (relation, signed) in [(Below, false), (Below, true), (AtMost, false), (AtMost, true), (Differs, false)] {
            for has_passed in [false, true] {
                let counting = Counting { start, step, limit, relation, signed };
                let bound = counting.bound(has_passed, |_, counter| counter).unwrap_or(u32::MAX);
                let greatest = counting.values(has_passed).into_iter().max().unwrap_or(0);
                assert!(greatest <= bound, "{counting:?}, {has_passed}: {greatest} exceeds {bound}");
            }
        }
    }
}

#[test]
fn no_index_exceeds_its_bound() {
    use Alu::*;
    let ops = [IAdd, ISub, IMul, UDiv, UMod, SDiv, SRem, SMod, BitwiseAnd, BitwiseOr, BitwiseXor];
    let ops = ops.into_iter().chain([ShiftLeftLogical, ShiftRightLogical, ShiftRightArithmetic]);
    let countings = [(0, 1, 9), (8, 4, 100), (1 << 30, 1 << 28, !0 >> 1), (!40, 3, !9)];
    for (op, (start, step, limit)) in ops.flat_map(|op| countings.map(|counting| (op, counting))) {
        let counting = Counting::below(start, step, limit);
        for [operand, taken, counter_first] in triples().filter(|triple| triple[2] < 2) {
            // The difference makes the lower bound count too.
            let bound = counting.bound(true, |terms, counter| {
                let operand = terms.number(operand);
                let args = if counter_first == 1 { [counter, operand] } else { [operand, counter] };
                let result = terms.apply(Op::Alu(op), Type::I32, &args);
                terms.with(Terms::sub, result, taken)
            });
            for counter in counting.values(true) {
                let [a, b] = if counter_first == 1 { [counter, operand] } else { [operand, counter] };
                let result = eval::alu(op, Scalar::I32, Scalar::I32, a.into(), b.into()).unwrap() as u32;
                let index = result.wrapping_sub(taken);
                assert!(index <= bound.unwrap_or(u32::MAX), "{op:?}({a}, {b}) - {taken} exceeds {bound:?}");
            }
        }
    }
}

#[test]
fn the_bounds_of_usual_indices_are_reached() {
    let plus = |offset| move |terms: &mut Terms, counter| terms.with(Terms::add, counter, offset);
    assert_eq!(Counting::below(0, 1, 100).bound(true, plus(0)), Some(99));
    assert_eq!(Counting::below(0, 4, 100).bound(true, plus(3)), Some(99));
    assert_eq!(Counting::below(0, 3, 99).bound(true, plus(2)), Some(98));
    assert_eq!(Counting::below(1, 4, 100).bound(true, plus(2)), Some(99));
    assert_eq!(Counting::below(1, 1, 100).bound(true, plus(!0)), Some(98));
    assert_eq!(Counting::below(0, 1, 100).bound(false, plus(0)), Some(100));
}
