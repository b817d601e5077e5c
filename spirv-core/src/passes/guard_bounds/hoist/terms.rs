//! Expressions over what is known before a loop and what changes in it. Equal expressions are one [`Term`].
//!
//! A term means exactly what the instructions would give, wrapping included. Only those that are used are emitted.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::magnitude::Magnitude;
use crate::ir::{Alu, Builder, Local, Math, Op, Program, Scalar, Type, Value, eval};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term(u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Number(u32),
    Truth(bool),
    /// A value that is defined before the outermost loop.
    Outer(Value),
    /// What a local holds when the outermost loop starts.
    Initial(Local),
    /// What a local holds when the current turn of a loop starts. Loops are numbered in order.
    Carried(usize, Local),
    /// A value that the analysis does not follow. Each has a number of its own.
    Unknown(usize),
    Apply(Op, Type, SmallVec<[Term; 4]>),
}

struct Entry {
    node: Node,
    /// How many loops surround the innermost one in which it changes, that one included. Zero for an invariant.
    depth: usize,
    /// The length of its longest chain of operands.
    height: usize,
    magnitude: Magnitude,
}

#[derive(Default)]
pub struct Terms {
    entries: Vec<Entry>,
    numbers: FxHashMap<Node, Term>,
}

macro_rules! operations {
    ($($name:ident = $op:expr => $ty:ident),* $(,)?) => {$(
        pub fn $name(&mut self, a: Term, b: Term) -> Term {
            self.apply($op, Type::$ty, &[a, b])
        }
    )*};
}

impl Terms {
    fn intern(&mut self, node: Node, depth: usize, height: usize, magnitude: Magnitude) -> Term {
        *self.numbers.entry(node).or_insert_with_key(|node| {
            self.entries.push(Entry { node: node.clone(), depth, height, magnitude });
            Term(self.entries.len() as u32 - 1)
        })
    }

    pub fn node(&self, term: Term) -> &Node {
        &self.entries[term.0 as usize].node
    }

    pub fn depth(&self, term: Term) -> usize {
        self.entries[term.0 as usize].depth
    }

    pub fn height(&self, term: Term) -> usize {
        self.entries[term.0 as usize].height
    }

    pub fn magnitude(&self, term: Term) -> Magnitude {
        self.entries[term.0 as usize].magnitude
    }

    pub fn as_number(&self, term: Term) -> Option<u32> {
        if let Node::Number(number) = *self.node(term) { Some(number) } else { None }
    }

    pub fn as_truth(&self, term: Term) -> Option<bool> {
        if let Node::Truth(truth) = *self.node(term) { Some(truth) } else { None }
    }

    /// The operands of `term`, if it applies `op`.
    pub fn operands<const N: usize>(&self, term: Term, op: Alu) -> Option<[Term; N]> {
        match self.node(term) {
            Node::Apply(found, _, args) if *found == Op::Alu(op) => args[..].try_into().ok(),
            _ => None,
        }
    }

    pub fn number(&mut self, number: u32) -> Term {
        self.intern(Node::Number(number), 0, 0, Magnitude::exactly(number))
    }

    pub fn truth(&mut self, truth: bool) -> Term {
        self.intern(Node::Truth(truth), 0, 0, Magnitude::ANY)
    }

    pub fn outer(&mut self, program: &Program, value: Value) -> Term {
        match (program.constant(value), program[value].ty) {
            (Some(bits), Type::I32) => self.number(bits as u32),
            (Some(bits), Type::BOOL) => self.truth(bits != 0),
            _ => self.intern(Node::Outer(value), 0, 0, Magnitude::of(program, value)),
        }
    }

    pub fn initial(&mut self, local: Local) -> Term {
        self.intern(Node::Initial(local), 0, 0, Magnitude::ANY)
    }

    pub fn carried(&mut self, number: usize, depth: usize, local: Local) -> Term {
        self.intern(Node::Carried(number, local), depth, 0, Magnitude::ANY)
    }

    pub fn unknown(&mut self, depth: usize) -> Term {
        self.intern(Node::Unknown(self.entries.len()), depth, 0, Magnitude::ANY)
    }

    operations!(
        add = Op::Alu(Alu::IAdd) => I32,
        sub = Op::Alu(Alu::ISub) => I32,
        mul = Op::Alu(Alu::IMul) => I32,
        mul_high = Op::Alu(Alu::UMulExtended) => I32,
        div = Op::Alu(Alu::UDiv) => I32,
        min = Op::Math(Math::UMin) => I32,
        max = Op::Math(Math::UMax) => I32,
        lt = Op::Alu(Alu::ULessThan) => BOOL,
        le = Op::Alu(Alu::ULessThanEqual) => BOOL,
        and = Op::Alu(Alu::LogicalAnd) => BOOL,
        or = Op::Alu(Alu::LogicalOr) => BOOL,
    );

    /// An operation whose second operand is a constant.
    pub fn with(&mut self, op: fn(&mut Self, Term, Term) -> Term, a: Term, number: u32) -> Term {
        let b = self.number(number);
        op(self, a, b)
    }

    pub fn not(&mut self, a: Term) -> Term {
        self.apply(Op::Alu(Alu::LogicalNot), Type::BOOL, &[a])
    }

    /// `then` where the condition holds, and a constant elsewhere.
    pub fn select_or(&mut self, condition: Term, then: Term, otherwise: u32) -> Term {
        let otherwise = self.number(otherwise);
        self.apply(Op::Alu(Alu::Select), Type::I32, &[condition, then, otherwise])
    }

    pub fn apply(&mut self, op: Op, ty: Type, args: &[Term]) -> Term {
        if let Some(simpler) = self.simplified(op, ty, args) {
            return simpler;
        }
        let depth = args.iter().map(|&arg| self.depth(arg)).max().unwrap_or(0);
        let height = args.iter().map(|&arg| self.height(arg) + 1).max().unwrap_or(0);
        let magnitude = match *args {
            [.., a, b] if ty == Type::I32 => self.magnitude(a).apply(op, self.magnitude(b), self.as_number(b)),
            _ => Magnitude::ANY,
        };
        self.intern(Node::Apply(op, ty, args.into()), depth, height, magnitude)
    }

    /// Folds constants, and spells shifts and masks as the products, quotients and remainders that they are.
    fn simplified(&mut self, op: Op, ty: Type, args: &[Term]) -> Option<Term> {
        match (op, args) {
            (Op::Alu(Alu::LogicalNot), &[a]) => match self.as_truth(a) {
                Some(truth) => Some(self.truth(!truth)),
                None => self.operands(a, Alu::LogicalNot).map(|[inner]| inner),
            },
            (Op::Alu(Alu::Select), &[condition, then, otherwise]) => match self.as_truth(condition) {
                Some(truth) => Some(if truth { then } else { otherwise }),
                None if then == otherwise => Some(then),
                None => self
                    .operands(condition, Alu::LogicalNot)
                    .map(|[inner]| self.apply(op, ty, &[inner, otherwise, then])),
            },
            (Op::Alu(Alu::LogicalAnd | Alu::LogicalOr), &[a, b]) => {
                let neutral = op == Op::Alu(Alu::LogicalAnd);
                let decided = |known, other| self.as_truth(known).map(|it| if it == neutral { other } else { known });
                decided(a, b).or(decided(b, a))
            }
            (Op::Alu(_) | Op::Math(_), &[a, b]) if ty == Type::I32 || ty == Type::BOOL => self.binary(op, ty, a, b),
            _ => None,
        }
    }

    fn binary(&mut self, op: Op, ty: Type, a: Term, b: Term) -> Option<Term> {
        use Alu::*;
        let number = match (self.as_number(a), self.as_number(b), op) {
            (Some(a), Some(b), _) => return self.folded(op, ty, a, b),
            (None, Some(number), _) => number,
            (Some(_), None, Op::Alu(IAdd | IMul | BitwiseAnd) | Op::Math(Math::UMin | Math::UMax)) => {
                return Some(self.apply(op, ty, &[b, a]));
            }
            (None, None, Op::Alu(ISub)) => {
                let [_, divisor] = self.operands(b, UMod).filter(|&[dividend, _]| dividend == a)?;
                return self.as_number(divisor).filter(|&it| it > 0).map(|divisor| self.rounded_down(a, divisor));
            }
            _ => return None,
        };
        let greatest = self.magnitude(a).greatest;
        Some(match (op, number) {
            (Op::Alu(IAdd | ISub) | Op::Math(Math::UMax), 0) | (Op::Alu(IMul | UDiv), 1) => a,
            (Op::Alu(IMul) | Op::Math(Math::UMin), 0) => b,
            (Op::Math(Math::UMin), _) if greatest <= number => a,
            (Op::Math(Math::UMax), _) if greatest <= number => b,
            (Op::Alu(ULessThanEqual), _) if greatest <= number => self.truth(true),
            (Op::Alu(ULessThan), _) if greatest < number => self.truth(true),
            (Op::Alu(ShiftLeftLogical), _) => self.with(Self::mul, a, 1 << (number % 32)),
            (Op::Alu(ShiftRightLogical), _) => self.with(Self::div, a, 1 << (number % 32)),
            (Op::Alu(BitwiseAnd), _) if number.wrapping_neg().is_power_of_two() => {
                self.rounded_down(a, number.wrapping_neg())
            }
            _ => return None,
        })
    }

    fn folded(&mut self, op: Op, ty: Type, a: u32, b: u32) -> Option<Term> {
        let bits = match op {
            Op::Alu(op) => eval::alu(op, Scalar::I32, ty.scalar(), a.into(), b.into())?,
            Op::Math(op) => eval::math(op, Scalar::I32, [a.into(), b.into(), 0])?,
            _ => return None,
        };
        Some(if ty == Type::BOOL { self.truth(bits != 0) } else { self.number(bits as u32) })
    }

    pub fn rounded_down(&mut self, a: Term, unit: u32) -> Term {
        let quotient = self.with(Self::div, a, unit);
        self.with(Self::mul, quotient, unit)
    }

    pub fn saturating_add(&mut self, a: Term, b: Term) -> Term {
        if self.magnitude(a).greatest.checked_add(self.magnitude(b).greatest).is_some() {
            return self.add(a, b);
        }
        let (a, b) = if self.as_number(a).is_some() { (b, a) } else { (a, b) };
        let greatest = self.number(u32::MAX);
        let room = self.sub(greatest, b);
        let fitting = self.min(a, room);
        self.add(fitting, b)
    }

    pub fn saturating_sub(&mut self, a: Term, b: Term) -> Term {
        let enough = self.max(a, b);
        self.sub(enough, b)
    }

    pub fn saturating_mul(&mut self, a: Term, b: Term) -> Term {
        let product = self.mul(a, b);
        if self.magnitude(a).greatest.checked_mul(self.magnitude(b).greatest).is_some() {
            return product;
        }
        let fits = match (self.as_number(a), self.as_number(b)) {
            (_, Some(factor)) => self.with(Self::le, a, u32::MAX / factor),
            (Some(factor), _) => self.with(Self::le, b, u32::MAX / factor),
            _ => {
                let high = self.mul_high(a, b);
                self.with(Self::le, high, 0)
            }
        };
        self.select_or(fits, product, u32::MAX)
    }

    /// Computes an invariant term.
    pub fn emit(&self, b: &mut Builder, term: Term) -> Value {
        self.emit_once(b, term, &mut vec![None; self.entries.len()])
    }

    fn emit_once(&self, b: &mut Builder, term: Term, emitted: &mut [Option<Value>]) -> Value {
        if let Some(value) = emitted[term.0 as usize] {
            return value;
        }
        let value = match *self.node(term) {
            Node::Number(number) => b.u32(number),
            Node::Truth(truth) => b.bool(truth),
            Node::Outer(value) => value,
            Node::Initial(local) => b.get(local),
            Node::Apply(op, ty, ref args) => {
                let args: SmallVec<[Value; 4]> = args.iter().map(|&arg| self.emit_once(b, arg, emitted)).collect();
                b.emit(op, ty, &args)
            }
            Node::Carried(..) | Node::Unknown(_) => unreachable!("an invariant is made of invariants"),
        };
        *emitted[term.0 as usize].insert(value)
    }
}
