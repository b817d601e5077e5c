//! What a condition's truth says about the integers that it compares.

use super::{Analysis, Fact, Narrowings, Range, bit};
use crate::ir::{Alu, Op, Value};

/// How many instructions deep a condition, or a compared value, is taken apart.
pub const DEPTH: u32 = 5;

impl Analysis<'_> {
    pub(super) fn assume(&mut self, condition: Value, truth: bool, depth: u32) {
        use Alu::*;
        let program = self.program;
        let (inst, Some(depth)) = (&program[condition], depth.checked_sub(1)) else { return };
        if let Some(operands) = self.locals.choice[condition] {
            return self.assume_chosen(operands, truth, depth);
        }
        if let (Op::InBounds, &[index, limit], true) = (inst.op, &inst.args[..], truth) {
            return self.order(index, limit, false, true);
        }
        let (Op::Alu(op), 1) = (inst.op, inst.ty.lanes()) else { return };
        match (op, &inst.args[..]) {
            (LogicalNot, &[inner]) => self.assume(inner, !truth, depth),
            (LogicalAnd | LogicalOr, &[a, b]) if truth == (op == LogicalAnd) => {
                self.assume(a, truth, depth);
                self.assume(b, truth, depth);
            }
            (Select, &[choice, then, otherwise]) => self.assume_chosen([choice, then, otherwise], truth, depth),
            (IEqual | INotEqual, &[a, b]) => {
                for (this, other) in [(a, b), (b, a)] {
                    let (own, other) = (self.range(this, 0), self.range(other, 0));
                    if truth == (op == IEqual) {
                        self.narrow(this, own.intersection(other), DEPTH);
                    } else {
                        let (low, high) = other.bounds(true);
                        self.stop[this] = Some(if own.bounds(true).0 > high { high + 1 } else { low - 1 });
                        self.narrow(this, own.without(other), DEPTH);
                    }
                }
            }
            (_, &[a, b]) => {
                let (lesser, greater, strict) = match op {
                    ULessThan | SLessThan => (a, b, true),
                    ULessThanEqual | SLessThanEqual => (a, b, false),
                    UGreaterThan | SGreaterThan => (b, a, true),
                    UGreaterThanEqual | SGreaterThanEqual => (b, a, false),
                    _ => return,
                };
                let signed = matches!(op, SLessThan | SLessThanEqual | SGreaterThan | SGreaterThanEqual);
                let (lesser, greater) = if truth { (lesser, greater) } else { (greater, lesser) };
                self.order(lesser, greater, signed, strict == truth);
            }
            _ => {}
        }
    }

    /// If one arm of a choice cannot have this truth, the other was taken, and has it.
    fn assume_chosen(&mut self, [choice, then, otherwise]: [Value; 3], truth: bool, depth: u32) {
        for (taken, arm, other) in [(true, then, otherwise), (false, otherwise, then)] {
            if self.program.constant(other) == Some((!truth).into()) || other == choice && taken == truth {
                self.assume(choice, taken, depth);
                return self.assume(arm, truth, depth);
            }
        }
    }

    fn order(&mut self, lesser: Value, greater: Value, signed: bool, strict: bool) {
        let (a, b) = (self.range(lesser, 0), self.range(greater, 0));
        let (least, greatest) = a.limits(signed);
        let (ceiling, floor) = (b.bounds(signed).1 - i128::from(strict), a.bounds(signed).0 + i128::from(strict));
        (self.stop[lesser], self.stop[greater]) = (Some(ceiling), Some(floor));
        self.narrow(lesser, a.within(signed, (least, ceiling)), DEPTH);
        self.narrow(greater, b.within(signed, (floor, greatest)), DEPTH);

        let length = &self.program[greater];
        if let (Op::Length(var), []) = (length.op, &length.args[..])
            && strict
            && !(signed && a.may_be_negative())
            && self.below_length.insert((lesser, var))
        {
            self.facts.push(Fact::BelowLength(lesser, var));
        }
    }

    /// Takes `range` for the scalar `value` until the fact is forgotten, and works back to what it was made from.
    fn narrow(&mut self, value: Value, range: Range, depth: u32) {
        let inst = &self.program[value];
        let Some(own) = self.ranges[value].first_mut().filter(|own| **own != range) else { return };
        self.facts.push(Fact::Narrowed(value, std::mem::replace(own, range), self.narrowings));
        self.clock += 1;
        self.narrowings = Narrowings { values: self.narrowings.values | bit(value), latest: self.clock };
        let width = |value: Value| self.program[value].ty.scalar().bits();
        let (source, implied) = match (inst.op, &inst.args[..]) {
            _ if depth == 0 => return,
            (Op::Alu(Alu::IAdd), &[a, b]) => (a, range.alu(Alu::ISub, self.range(b, 0))),
            (Op::Alu(Alu::ISub), &[a, b]) => (a, range.alu(Alu::IAdd, self.range(b, 0))),
            (Op::Alu(Alu::UConvert | Alu::SConvert), &[a]) if width(a) < width(value) => {
                (a, range.resize(false, width(a)))
            }
            _ => return,
        };
        self.narrow(source, self.range(source, 0).intersection(implied), depth - 1);
    }
}
