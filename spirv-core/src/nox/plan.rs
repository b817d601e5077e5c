//! What is left of a formula for run time: a list of steps on atoms, which can be cut back and redone.
//!
//! **Budget.** At each step the compiler knows a number `spent`, and the kernel a number `left`, such that the budget
//! that truly remains is `left - spent`. So straight code keeps no accounts, and only a jump adjusts `left`.
//!
//! **Failure.** Once a row has failed, `left` is below every `spent`, so no later failure can count and the next loop
//! header ends the row. Until then it computes on, harmlessly, since every operation is total.

use super::Failure;
use super::hash::Digest;
use crate::builder::Goldilocks;

/// The narrowest set that is known to hold an atom. Each has a cheaper type in the kernel than the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    Bit,
    Word,
    Field,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    /// Canonical.
    Known(u64),
    /// The result of a step.
    Computed(u32, Class),
}

impl Atom {
    pub const ZERO: Self = Self::Known(0);
    pub const ONE: Self = Self::Known(1);

    pub fn class(self) -> Class {
        match self {
            Self::Known(0 | 1) => Class::Bit,
            Self::Known(0..=0xffff_ffff) => Class::Word,
            Self::Known(_) => Class::Field,
            Self::Computed(_, class) => class,
        }
    }

    /// How many steps must have run for it to have a value.
    pub fn needs(self) -> usize {
        match self {
            Self::Known(_) => 0,
            Self::Computed(step, _) => step as usize + 1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// 1 if the operands differ, else 0.
    Differ,
    /// 1 unless the left operand is the lesser.
    AtLeast,
    Xor,
    And,
    Shl,
}

pub enum Step {
    Parameter(u32),
    Binary(Binary, Atom, Atom),
    Inverse(Atom),
    /// The second atom if the bit is 1, else the third.
    Select(Atom, Atom, Atom),
    /// The next four steps are [`Step::Lane`]s that stand for its elements.
    Digest(Box<Digest>),
    Lane,
    /// Fails the row if `bit` is `when`.
    Check {
        bit: Atom,
        when: bool,
        failure: Failure,
        spent: u64,
    },
    /// Fails the row. No step follows but a label.
    Fail {
        failure: Failure,
        spent: u64,
    },
    /// Ends a row that has failed or has no budget left. It bounds every loop.
    Guard {
        spent: u64,
    },
    /// Goes to the label at step `to` if the bit is 1.
    Branch {
        bit: Atom,
        to: usize,
    },
    /// Takes `pay` from `left`, and goes to the label at step `to` with a value for each of its phis.
    Jump {
        to: usize,
        arguments: Vec<Atom>,
        pay: i64,
    },
    /// Reached only by jumps and branches. Its phis are the steps that follow it.
    Label,
    Phi(Class),
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
}

impl Plan {
    pub fn push(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }

    pub fn compute(&mut self, step: Step, class: Class) -> Atom {
        Atom::Computed(self.push(step) as u32, class)
    }

    /// The bitwise operations take operands that have been checked to be words.
    pub fn binary(&mut self, op: Binary, left: Atom, right: Atom) -> Atom {
        let class = match (op, left, right) {
            (_, Atom::Known(a), Atom::Known(b)) => return Atom::Known(fold(op, a, b)),
            (Binary::Differ, ..) if left == right => return Atom::ZERO,
            (Binary::Differ, _, Atom::ZERO) if left.class() == Class::Bit => return left,
            (Binary::AtLeast, _, Atom::Known(_)) if left.class().max(Class::Word) < right.class() => return Atom::ZERO,
            (Binary::Add | Binary::Sub | Binary::Mul, ..) => Class::Field,
            (Binary::Differ | Binary::AtLeast, ..) => Class::Bit,
            (Binary::Xor | Binary::And | Binary::Shl, ..) => Class::Word,
        };
        self.compute(Step::Binary(op, left, right), class)
    }

    pub fn inverse(&mut self, atom: Atom) -> Atom {
        match atom {
            Atom::Known(value) => Atom::Known(Goldilocks::new(value).inverse().value()),
            _ => self.compute(Step::Inverse(atom), Class::Field),
        }
    }

    pub fn select(&mut self, bit: Atom, one: Atom, zero: Atom) -> Atom {
        match (bit, one, zero) {
            (Atom::ZERO, ..) => zero,
            (Atom::ONE, ..) => one,
            (_, Atom::ONE, Atom::ZERO) => bit,
            _ if one == zero => one,
            _ => self.compute(Step::Select(bit, one, zero), one.class().max(zero.class())),
        }
    }
}

fn fold(op: Binary, a: u64, b: u64) -> u64 {
    let (x, y) = (Goldilocks::new(a), Goldilocks::new(b));
    match op {
        Binary::Add => (x + y).value(),
        Binary::Sub => (x - y).value(),
        Binary::Mul => (x * y).value(),
        Binary::Differ => (a != b).into(),
        Binary::AtLeast => (a >= b).into(),
        Binary::Xor => a ^ b,
        Binary::And => a & b,
        Binary::Shl => (a as u32).unbounded_shl(b as u32).into(),
    }
}
