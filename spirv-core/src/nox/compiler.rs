//! Symbolic evaluation: the language's rules, applied to a subject that is only partly known.

use super::loops::Loops;
use super::plan::{Atom, Binary, Class, Plan, Step};
use super::symbolic::{Forest, Tree};
use super::trees::KnownDigests;
use super::{Failure, Noun};
use crate::{Error, Result, limits};

/// Why an evaluation gives no value.
pub enum Exit {
    /// Control does not get there: the row has failed, or has gone back to a loop's header.
    Never,
    /// The compose at this depth has turned out to be a loop with more state than was thought, and must be redone.
    Redo(usize),
    Refused(Box<Error>),
}

impl From<Error> for Exit {
    fn from(error: Error) -> Self {
        Self::Refused(Box::new(error))
    }
}

pub type Flow<T> = Result<T, Exit>;

pub fn refuse<T>(subject: &str, reason: &str) -> Flow<T> {
    Err(Error::unsupported(subject, reason, None).into())
}

#[derive(Default)]
pub struct Compiler {
    pub forest: Forest,
    pub plan: Plan,
    /// See the budget in [`plan`](super::plan).
    pub spent: u64,
    pub loops: Loops,
    pub digests: KnownDigests,
    depth: usize,
    work: usize,
}

impl Compiler {
    /// Plans `formula` on the list of `parameters`, and gives its value unless every row fails.
    pub fn compile(&mut self, formula: &Noun, parameters: usize) -> Result<Option<Tree>> {
        Error::check_limit("the number of parameters", parameters, limits::FORMULA_DEPTH)?;
        let mut subject = self.forest.atom(Atom::ZERO);
        for index in 0..parameters as u32 {
            let parameter = self.forest.atom(self.plan.compute(Step::Parameter(index), Class::Field));
            subject = self.forest.cell(parameter, subject);
        }
        let formula = self.forest.constant(formula);
        match self.evaluate(subject, formula) {
            Ok(value) => Ok(Some(value)),
            Err(Exit::Never) => Ok(None),
            Err(Exit::Refused(error)) => Err(*error),
            Err(Exit::Redo(_)) => Err(Error::internal("nox", "a loop was not redone")),
        }
    }

    /// Every recursion goes through here, which bounds its depth and the work of them all, and gives it stack.
    pub fn descend<T>(&mut self, deeper: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        self.charge(1)?;
        Error::check_limit("the depth of nesting in the formula", self.depth, limits::FORMULA_DEPTH)?;
        self.depth += 1;
        let result = stacker::maybe_grow(64 << 10, 4 << 20, || deeper(self));
        self.depth -= 1;
        result
    }

    pub fn charge(&mut self, work: usize) -> Flow<()> {
        self.work += work;
        Ok(Error::check_limit("the formula's size once unfolded", self.work, limits::FORMULA_WORK)?)
    }

    pub fn evaluate(&mut self, subject: Tree, formula: Tree) -> Flow<Tree> {
        self.descend(|this| {
            let [tag, body] = this.cell(formula, Failure::Malformed)?;
            let tag = this.code_atom(tag)?;
            this.spent += match tag {
                8 | 10 => 64,
                11..=14 => 32,
                15 => 25,
                _ => 1,
            };
            match tag {
                0 => this.axis(subject, body),
                1 => Ok(body),
                2 => this.operands(subject, body).and_then(|[subject, code]| this.compose(subject, code)),
                3 => this.operands(subject, body).map(|[head, tail]| this.forest.cell(head, tail)),
                4 => this.branch(subject, body),
                5..=7 | 9..=12 | 14 => this.operands(subject, body).and_then(|operands| this.binary(tag, operands)),
                8 | 13 => this.operand(subject, body).and_then(|operand| this.unary(tag, operand)),
                15 => this.operand(subject, body).and_then(|operand| this.digest(operand, true)),
                16 | 17 => this.host(tag, body),
                _ => this.fail(Failure::Malformed),
            }
        })
    }

    /// Evaluates a formula that is not in tail position.
    fn operand(&mut self, subject: Tree, formula: Tree) -> Flow<Tree> {
        let outer = self.loops.leave_tail_position();
        let value = self.evaluate(subject, formula);
        self.loops.restore_tail_position(outer);
        value
    }

    fn operands(&mut self, subject: Tree, body: Tree) -> Flow<[Tree; 2]> {
        let [left, right] = self.cell(body, Failure::Malformed)?;
        Ok([self.operand(subject, left)?, self.operand(subject, right)?])
    }

    fn axis(&mut self, subject: Tree, body: Tree) -> Flow<Tree> {
        let address = self.code_atom(body)?;
        let Some(levels) = address.checked_ilog2() else { return self.digest(subject, false) };
        (0..levels)
            .rev()
            .try_fold(subject, |tree, bit| Ok(self.cell(tree, Failure::AxisError)?[(address >> bit & 1) as usize]))
    }

    fn branch(&mut self, subject: Tree, body: Tree) -> Flow<Tree> {
        let [test, arms] = self.cell(body, Failure::Malformed)?;
        let [yes, no] = self.cell(arms, Failure::Malformed)?;
        let test = self.operand(subject, test)?;
        let test = self.atom(test, Failure::TypeError)?;
        match self.plan.binary(Binary::Differ, test, Atom::ZERO) {
            Atom::ZERO => self.evaluate(subject, yes),
            Atom::ONE => self.evaluate(subject, no),
            bit => self.fork(bit, subject, [yes, no]),
        }
    }

    fn binary(&mut self, tag: u64, [left, right]: [Tree; 2]) -> Flow<Tree> {
        let op = match tag {
            5 => Binary::Add,
            6 => Binary::Sub,
            7 => Binary::Mul,
            9 => return self.differ(left, right).map(|bit| self.forest.atom(bit)),
            10 => Binary::AtLeast,
            11 => Binary::Xor,
            12 => Binary::And,
            _ => Binary::Shl,
        };
        let (left, right) = match op {
            Binary::Xor | Binary::And | Binary::Shl => (self.word(left)?, self.word(right)?),
            _ => (self.atom(left, Failure::TypeError)?, self.atom(right, Failure::TypeError)?),
        };
        Ok(self.forest.atom(self.plan.binary(op, left, right)))
    }

    fn unary(&mut self, tag: u64, operand: Tree) -> Flow<Tree> {
        let result = if tag == 8 {
            let atom = self.atom(operand, Failure::TypeError)?;
            let nonzero = self.plan.binary(Binary::Differ, atom, Atom::ZERO);
            self.check(nonzero, false, Failure::InvZero)?;
            self.plan.inverse(atom)
        } else {
            let word = self.word(operand)?;
            self.plan.binary(Binary::Xor, word, Atom::Known(u32::MAX.into()))
        };
        Ok(self.forest.atom(result))
    }

    fn host(&mut self, tag: u64, body: Tree) -> Flow<Tree> {
        self.cell(body, Failure::Malformed)?;
        refuse(if tag == 16 { "call (tag 16)" } else { "look (tag 17)" }, "a kernel has no host to ask")
    }

    fn fail<T>(&mut self, failure: Failure) -> Flow<T> {
        self.plan.push(Step::Fail { failure, spent: self.spent });
        Err(Exit::Never)
    }

    fn check(&mut self, bit: Atom, when: bool, failure: Failure) -> Flow<()> {
        match bit {
            Atom::Known(value) if value == u64::from(when) => return self.fail(failure),
            Atom::Known(_) => {}
            _ => _ = self.plan.push(Step::Check { bit, when, failure, spent: self.spent }),
        }
        Ok(())
    }

    fn cell(&mut self, tree: Tree, failure: Failure) -> Flow<[Tree; 2]> {
        let node = self.forest[tree];
        self.check(node.is_cell, false, failure)?;
        node.cell.ok_or(Exit::Never)
    }

    fn atom(&mut self, tree: Tree, failure: Failure) -> Flow<Atom> {
        let node = self.forest[tree];
        self.check(node.is_cell, true, failure)?;
        node.atom.ok_or(Exit::Never)
    }

    fn word(&mut self, tree: Tree) -> Flow<Atom> {
        let atom = self.atom(tree, Failure::TypeError)?;
        let wide = self.plan.binary(Binary::AtLeast, atom, Atom::Known(1 << 32));
        self.check(wide, true, Failure::TypeError).map(|()| atom)
    }

    /// A tag or an axis.
    fn code_atom(&mut self, tree: Tree) -> Flow<u64> {
        match self.atom(tree, Failure::Malformed)? {
            Atom::Known(value) => Ok(value),
            _ => refuse("code computed at run time", "every tag and axis must be known without the parameters"),
        }
    }
}
