//! Runs random programs, and checks every operand against the range that was found for it.
//!
//! They compute on bytes, which wrap round and meet their bounds far more often than words do.

use super::{Known, operands};
use crate::ir::{Alu, Builder, Case, Label, Local, LoopHint, Math, Op, Origin, Program, Scalar, SideTable, Stmt};
use crate::ir::{Type, Value, eval};

const BYTE: Type = Type::Data(Scalar::I8, 1);

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}

struct Generator<'a> {
    b: Builder<'a>,
    random: Random,
    locals: Vec<Local>,
    labels: Vec<Label>,
    visible: Vec<Value>,
}

impl Generator<'_> {
    fn operand(&mut self) -> Value {
        match self.random.below(5) {
            0 | 1 => self.b.constant(BYTE, self.random.pick(&[0, 1, 1, 2, 4, 7, 16, 100, 127, 128, 255])),
            2 | 3 if !self.visible.is_empty() => {
                self.random.pick(&self.visible[self.visible.len().saturating_sub(4)..])
            }
            _ => {
                let value = self.b.get(self.random.pick(&self.locals));
                self.visible.push(value);
                value
            }
        }
    }

    fn condition(&mut self) -> Value {
        use Alu::*;
        let (a, b) = (self.operand(), self.operand());
        let op = self.random.pick(&[IEqual, INotEqual, ULessThan, UGreaterThanEqual, SLessThanEqual, SGreaterThan]);
        let first = self.b.compare(op, a, b);
        match self.random.below(8) {
            0 => self.b.not(first),
            1 => {
                let second = self.condition();
                self.b.alu(self.random.pick(&[LogicalAnd, LogicalOr]), Type::BOOL, &[first, second])
            }
            2 => {
                let local = self.b.local_with(first);
                let mut arms = [Vec::new(), Vec::new()];
                arms[self.random.below(2)] = self.nested(|this| {
                    let second = this.condition();
                    this.b.set(local, second);
                });
                let [then, otherwise] = arms;
                self.b.list.push(Stmt::branch(first, then, otherwise));
                self.b.get(local)
            }
            _ => first,
        }
    }

    fn value(&mut self) -> Value {
        use Alu::*;
        let (a, b) = (self.operand(), self.operand());
        let value = match self.random.below(8) {
            0 => self.b.math(self.random.pick(&[Math::UMin, Math::SMax]), BYTE, &[a, b]),
            1 => {
                let condition = self.condition();
                self.b.select(condition, a, b)
            }
            2..5 => self.b.alu(self.random.pick(&[IAdd, IAdd, ISub]), BYTE, &[a, b]),
            _ => self.b.alu(
                self.random.pick(&[IMul, UMod, SRem, BitwiseAnd, BitwiseXor, ShiftRightLogical]),
                BYTE,
                &[a, b],
            ),
        };
        self.visible.push(value);
        value
    }

    fn nested(&mut self, fill: impl FnOnce(&mut Self)) -> Vec<Stmt> {
        let (outer, visible) = (std::mem::take(&mut self.b.list), self.visible.len());
        fill(self);
        self.visible.truncate(visible);
        std::mem::replace(&mut self.b.list, outer)
    }

    fn list(&mut self, depth: usize, may_jump: bool) -> Vec<Stmt> {
        self.nested(|this| {
            for _ in 0..this.random.below(5) {
                this.stmt(depth);
            }
            if may_jump && this.random.below(2) == 0 {
                let label = this.labels.get(this.random.below(this.labels.len() + 1));
                this.b.list.push(label.map_or(Stmt::Return, |&label| Stmt::Break(label)));
            }
        })
    }

    fn stmt(&mut self, depth: usize) {
        let kind = self.random.below(if depth == 0 { 3 } else { 9 });
        let (label, local) = (self.b.program.new_label(), self.random.pick(&self.locals));
        let stmt = match kind {
            0 => {
                self.value();
                return;
            }
            1 | 2 => {
                let value = self.value();
                return self.b.set(local, value);
            }
            3..6 => Stmt::branch(self.condition(), self.list(depth - 1, true), self.list(depth - 1, kind == 3)),
            _ => {
                let start = self.operand();
                self.b.set(local, start);
                self.labels.push(label);
                let stmt = match kind {
                    6 if self.random.below(2) == 0 => Stmt::Block { label, body: self.list(depth - 1, true) },
                    6 => {
                        let case =
                            |at| Case { literals: vec![at], is_default: at == 1, body: self.list(depth - 1, true) };
                        let cases = (0..3).map(case).collect();
                        Stmt::Switch { label, selector: self.b.resize(start, Scalar::I32), cases }
                    }
                    _ => Stmt::Loop { label, body: self.counting(label, local, depth), hint: LoopHint::None },
                };
                self.labels.pop();
                stmt
            }
        };
        self.b.list.push(stmt);
    }

    /// A loop's body with a step, a test and other statements, in any order.
    fn counting(&mut self, label: Label, counter: Local, depth: usize) -> Vec<Stmt> {
        self.nested(|this| {
            let first = this.random.below(3);
            for part in [0, 1, 2].map(|part| (first + part) % 3) {
                match part {
                    0 => {
                        let (old, step) = (this.b.get(counter), this.operand());
                        let new = this.b.add(old, step);
                        this.b.set(counter, new);
                        this.visible.extend([new; 4]);
                    }
                    1 => {
                        let done = this.condition();
                        this.b.break_if(done, label);
                    }
                    _ => this.stmt(depth - 1),
                }
            }
        })
    }
}

struct Machine<'a> {
    program: &'a Program,
    known: &'a SideTable<Value, Vec<Known>>,
    values: SideTable<Value, u64>,
    locals: SideTable<Local, u64>,
    fuel: usize,
    /// How many operands had a range that excludes something.
    bounded: usize,
}

impl Machine<'_> {
    fn read(&self, value: Value) -> u64 {
        self.program.constant(value).unwrap_or(self.values[value])
    }

    /// The error is the label that is left, or `None` at the program's end.
    fn list(&mut self, list: &[Stmt]) -> Result<(), Option<Label>> {
        for stmt in list {
            self.fuel = self.fuel.checked_sub(1).ok_or(None)?;
            let outcome = match stmt {
                Stmt::Inst(value) => {
                    self.inst(*value);
                    Ok(())
                }
                Stmt::If { condition, then, otherwise, .. } => {
                    self.list(if self.read(*condition) != 0 { then } else { otherwise })
                }
                Stmt::Switch { selector, cases, .. } => {
                    let first = Some(self.read(*selector) as usize).filter(|&at| at < 3).unwrap_or(1);
                    cases[first..].iter().try_for_each(|case| self.list(&case.body))
                }
                Stmt::Loop { body, .. } => std::iter::repeat(body).try_for_each(|body| self.list(body)),
                Stmt::Block { body, .. } => self.list(body),
                Stmt::Break(label) => Err(Some(*label)),
                Stmt::Return => Err(None),
            };
            if !matches!(outcome, Err(label @ Some(_)) if label == stmt.label()) {
                outcome?;
            }
        }
        Ok(())
    }

    fn inst(&mut self, value: Value) {
        let inst = &self.program[value];
        let args = [0, 1, 2].map(|at| inst.args.get(at).map_or(0, |&arg| self.read(arg)));
        for ((known, found), &arg) in self.known[value].iter().zip(args).zip(&inst.args) {
            assert!(known.range.may_be(found as i64), "{found} in `{}` of\n{}", self.program.show(value), self.program);
            self.bounded += usize::from(self.program.constant(arg).is_none() && known.range != super::Range::any(8));
        }
        let from = inst.args.first().map_or(Scalar::I8, |&arg| self.program[arg].ty.scalar());
        self.values[value] = match inst.op {
            Op::Get(local) => self.locals[local],
            Op::Set(local) => std::mem::replace(&mut self.locals[local], args[0]),
            Op::Alu(Alu::Select) => args[if args[0] != 0 { 1 } else { 2 }],
            Op::Alu(op) => eval::alu(op, from, inst.ty.scalar(), args[0], args[1]).unwrap(),
            Op::Math(op) => eval::math(op, from, [args[0], args[1], 0]).unwrap(),
            op => unreachable!("{op:?} is never generated"),
        };
    }
}

#[test]
fn no_operand_leaves_its_range() {
    let mut bounded = 0;
    for seed in 0..3000 {
        let mut program = Program::default();
        program.origins.push(Origin { opcode: spirv::Op::Nop, word_offset: 0, function: None, line: None });
        let mut b = Builder::new(&mut program);
        // The last is the program's input: nothing sets it first.
        let mut locals: Vec<_> =
            [0, 1, 16].map(|start| b.constant(BYTE, start)).map(|start| b.local_with(start)).into();
        locals.push(b.local(BYTE));
        let mut generator = Generator { b, random: Random(seed), locals, labels: Vec::new(), visible: Vec::new() };
        for _ in 0..3 {
            generator.stmt(2);
        }
        let (body, input) = (generator.b.list, generator.locals[3]);
        *program.entry_mut() = body;

        let known = operands(&program, |program, inst| inst.args.iter().all(|&arg| program[arg].ty == BYTE));
        for start in [0, 3, 127, 200] {
            let (values, locals) = Default::default();
            let mut machine = Machine { program: &program, known: &known, values, locals, fuel: 600, bounded: 0 };
            machine.locals[input] = start;
            _ = machine.list(program.entry());
            bounded += machine.bounded;
        }
    }
    assert!(bounded > 5000, "only {bounded} operands were bounded");
}
