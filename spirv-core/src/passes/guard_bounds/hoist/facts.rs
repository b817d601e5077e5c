//! What the conditions on the way to a statement say about terms.

use super::terms::{Node, Term, Terms};
use crate::ir::{Alu, Op, Traits};

/// Further facts are dropped, which only loosens the bounds.
const MOST_FACTS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    /// An invariant condition is true.
    Holds(Term),
    Order(Order),
}

/// A comparison of two 32-bit integers that is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Order {
    pub lesser: Term,
    pub greater: Term,
    pub relation: Relation,
    pub signed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Below,
    AtMost,
    /// The lesser is the one that changes in the deeper loop, so it may be counting up to the other.
    Differs,
}

impl Order {
    /// The comparison that holds exactly when `condition` has this truth.
    pub fn of(terms: &Terms, condition: Term, truth: bool) -> Option<Self> {
        use Alu::*;
        if let Some([inner]) = terms.operands(condition, LogicalNot) {
            return Self::of(terms, inner, !truth);
        }
        let Node::Apply(op @ Op::Alu(comparison), _, ref args) = *terms.node(condition) else { return None };
        let [a, b] = args[..] else { return None };
        let (lesser, greater, strict) = match comparison {
            ULessThan | SLessThan => (a, b, true),
            ULessThanEqual | SLessThanEqual => (a, b, false),
            UGreaterThan | SGreaterThan => (b, a, true),
            UGreaterThanEqual | SGreaterThanEqual => (b, a, false),
            IEqual | INotEqual if truth == (comparison == INotEqual) => {
                let (lesser, greater) = if terms.depth(a) > terms.depth(b) { (a, b) } else { (b, a) };
                return Some(Self { lesser, greater, relation: Relation::Differs, signed: false });
            }
            _ => return None,
        };
        let (lesser, greater) = if truth { (lesser, greater) } else { (greater, lesser) };
        let relation = if strict == truth { Relation::Below } else { Relation::AtMost };
        Some(Self { lesser, greater, relation, signed: op.is(Traits::SIGNED) })
    }
}

/// Adds what follows from `condition` having this truth.
pub fn assume(terms: &mut Terms, facts: &mut Vec<Fact>, condition: Term, truth: bool) {
    // A condition may name its parts many times over, so the steps are counted too.
    let mut pending = vec![(condition, truth)];
    for _ in 0..MOST_FACTS {
        let Some((condition, truth)) = pending.pop().filter(|_| facts.len() < MOST_FACTS) else { return };
        if terms.depth(condition) == 0 {
            facts.push(Fact::Holds(if truth { condition } else { terms.not(condition) }));
        } else if let Some([inner]) = terms.operands(condition, Alu::LogicalNot) {
            pending.push((inner, !truth));
        } else if let Some([a, b]) = terms.operands(condition, if truth { Alu::LogicalAnd } else { Alu::LogicalOr }) {
            pending.extend([(b, truth), (a, truth)]);
        } else if let Some([choice, then, otherwise]) = terms.operands(condition, Alu::Select) {
            // As in `a && b`: if one arm cannot have this truth, the other was taken, and has it.
            for (taken, arm, other) in [(true, then, otherwise), (false, otherwise, then)] {
                if terms.as_truth(other) == Some(!truth) || other == choice && taken == truth {
                    pending.extend([(arm, truth), (choice, taken)]);
                }
            }
        } else {
            facts.extend(Order::of(terms, condition, truth).map(Fact::Order));
        }
    }
}
