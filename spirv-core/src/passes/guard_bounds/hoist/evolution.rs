//! Walks a nest of loops once, and gives each index as a term, each counter as a start and a step, and each loop the
//! test that ends it. This is scalar evolution, for counters that rise.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::facts::{self, Fact, Order, Relation};
use super::terms::{Term, Terms};
use crate::ir::{Alu, Inst, Label, Local, LoopHint, Op, Program, Space, Stmt, Traits, Type, Value, Var, walk};
use crate::passes::guard_bounds::{Ranges, open_index};

/// A longer chain of instructions is not followed, which bounds the recursion over terms.
const MOST_HEIGHT: usize = 32;

/// How many statements before the nest are searched for what its locals start as.
const PRECEDING: usize = 32;

pub struct Nest {
    pub terms: Terms,
    /// Each comes before those inside it.
    pub loops: Vec<Loop>,
    pub accesses: Vec<Access>,
}

#[derive(Default)]
pub struct Loop {
    pub outer: Option<usize>,
    pub counters: FxHashMap<Local, Counter>,
    pub test: Option<Test>,
    /// The most turns that pass the test, if that is a constant.
    pub turns: Option<u32>,
    pub is_to_be_unrolled: bool,
}

/// A value that is `start + turn * step`, where neither changes during its loop.
#[derive(Clone, Copy)]
pub struct Counter {
    pub start: Term,
    pub step: Term,
}

/// No turn reaches its end unless the order holds. Its greater side does not change during the loop.
#[derive(Clone, Copy)]
pub struct Test {
    pub order: Order,
    /// The lesser side.
    pub counter: Counter,
}

/// A path into a run-time array that needs a guard.
pub struct Access {
    pub path: Value,
    pub var: Var,
    pub index: Term,
    pub facts: Vec<Fact>,
    pub innermost_loop: usize,
}

/// `preceding` is the part of its list that comes before the loop.
pub fn analyse(program: &Program, known: &Ranges, preceding: &[Stmt], nest: &Stmt) -> Nest {
    let mut walker = Walker {
        program,
        known,
        nest: Nest { terms: Terms::default(), loops: Vec::new(), accesses: Vec::new() },
        values: FxHashMap::default(),
        held: FxHashMap::default(),
        overwritten: Vec::new(),
        facts: Vec::new(),
        open: Vec::new(),
        breaks: FxHashMap::default(),
    };
    for stmt in preceding.iter().rev().take(PRECEDING) {
        let Stmt::Inst(value) = *stmt else { break };
        if let Op::Set(local) = program[value].op {
            let stored = walker.term(program[value].operand());
            walker.held.entry(local).or_insert(stored);
        }
    }
    walker.stmt(nest);
    walker.nest
}

struct Walker<'a> {
    program: &'a Program,
    known: &'a Ranges,
    nest: Nest,
    /// Every value that the nest defines, with its term once it has one.
    values: FxHashMap<Value, Option<Term>>,
    held: FxHashMap<Local, Term>,
    /// Each assignment so far, with what the local held before.
    overwritten: Vec<(Local, Term)>,
    facts: Vec<Fact>,
    /// The loops around this point.
    open: Vec<usize>,
    breaks: FxHashMap<Label, usize>,
}

fn is_followed(ty: Type) -> bool {
    ty == Type::I32 || ty == Type::BOOL
}

impl Walker<'_> {
    fn unknown(&mut self) -> Term {
        self.nest.terms.unknown(self.open.len())
    }

    fn term(&mut self, value: Value) -> Term {
        match self.values.get_mut(&value) {
            Some(term) => *term.get_or_insert_with(|| self.nest.terms.unknown(self.open.len())),
            None => self.nest.terms.outer(self.program, value),
        }
    }

    fn get(&mut self, local: Local) -> Term {
        *self.held.entry(local).or_insert_with(|| self.nest.terms.initial(local))
    }

    fn set(&mut self, local: Local, term: Term) {
        let before = self.get(local);
        self.overwritten.push((local, before));
        self.held.insert(local, term);
    }

    /// Undoes all but the first `kept` assignments, and gives what they left in each local.
    fn undo(&mut self, kept: usize) -> FxHashMap<Local, Term> {
        let mut left = FxHashMap::default();
        for (local, before) in self.overwritten.drain(kept..).rev() {
            left.entry(local).or_insert(self.held.insert(local, before).unwrap_or(before));
        }
        left
    }

    /// How many facts and how many assignments there are so far.
    fn mark(&self) -> (usize, usize) {
        (self.facts.len(), self.overwritten.len())
    }

    /// For a join of paths that may each have run any part of the code since the mark.
    fn forget_since(&mut self, (facts, assignments): (usize, usize)) {
        self.facts.truncate(facts);
        for local in self.undo(assignments).into_keys() {
            let unknown = self.unknown();
            self.set(local, unknown);
        }
    }

    fn list(&mut self, list: &[Stmt]) {
        for stmt in list {
            self.stmt(stmt);
        }
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match *stmt {
            Stmt::Inst(value) => self.instruction(value),
            Stmt::If { condition, ref then, ref otherwise, .. } => self.branch(condition, then, otherwise),
            Stmt::Loop { label, ref body, hint } => self.repeat(label, body, hint),
            Stmt::Block { label, ref body } => {
                // What happens before the first break holds on every path to the end.
                let mut common = self.mark();
                for stmt in body {
                    self.stmt(stmt);
                    if !self.breaks.contains_key(&label) {
                        common = self.mark();
                    }
                }
                self.forget_since(common);
            }
            Stmt::Switch { ref cases, .. } => {
                for case in cases {
                    let before = self.mark();
                    self.list(&case.body);
                    self.forget_since(before);
                }
            }
            Stmt::Break(label) => *self.breaks.entry(label).or_default() += 1,
            Stmt::Return => {}
        }
    }

    fn instruction(&mut self, value: Value) {
        let inst = &self.program[value];
        if let Some((var, at)) = open_index(self.program, self.known, value) {
            let (index, facts) = (self.term(inst.args[at]), self.facts.clone());
            let innermost_loop = self.open[self.open.len() - 1];
            self.nest.accesses.push(Access { path: value, var, index, facts, innermost_loop });
        }
        let term = match inst.op {
            Op::Get(local) if is_followed(inst.ty) => Some(self.get(local)),
            Op::Set(local) if is_followed(self.program[local].ty) => {
                let stored = self.term(inst.operand());
                return self.set(local, stored);
            }
            _ if self.is_repeatable(inst) => {
                let args: SmallVec<[Term; 4]> = inst.args.iter().map(|&arg| self.term(arg)).collect();
                let term = self.nest.terms.apply(inst.op, inst.ty, &args);
                (self.nest.terms.height(term) <= MOST_HEIGHT).then_some(term)
            }
            _ => None,
        };
        // An integer gets its term here, so that it is known not to change in the loops that follow.
        let term = term.or_else(|| (inst.ty == Type::I32).then(|| self.unknown()));
        self.values.insert(value, term);
    }

    /// Whether the instruction is safe to run before the loop, and gives there what it gives for the same operands here.
    fn is_repeatable(&self, inst: &Inst) -> bool {
        let program = self.program;
        let is_constant_memory = |path: &Inst| {
            let Op::Element(var) = path.op else { return false };
            let is_fixed = path.args.iter().all(|&index| program[index].op.is_constant());
            matches!(program[var].space, Space::Push | Space::Uniform) && !program[var].aliased && is_fixed
        };
        match inst.op {
            Op::Element(_) => is_constant_memory(inst),
            _ if !is_followed(inst.ty.with_lanes(1)) => false,
            Op::Load(flags) => !flags.volatile && is_constant_memory(&program[inst.pointer()]),
            Op::Builtin(_) | Op::Extract(_) => true,
            Op::Length(_) => inst.args.is_empty(),
            Op::Alu(_) | Op::Math(_) => {
                is_followed(inst.ty)
                    && !inst.op.is(Traits::WIDE)
                    && inst.args.iter().all(|&arg| is_followed(program[arg].ty))
            }
            _ => false,
        }
    }

    fn branch(&mut self, condition: Value, then: &[Stmt], otherwise: &[Stmt]) {
        let (condition, known, assignments) = (self.term(condition), self.facts.len(), self.overwritten.len());
        let [after_then, after_otherwise] = [(then, true), (otherwise, false)].map(|(arm, truth)| {
            facts::assume(&mut self.nest.terms, &mut self.facts, condition, truth);
            self.list(arm);
            let (learnt, left) = (self.facts.split_off(known), self.undo(assignments));
            (learnt, left, !arm.last().is_some_and(Stmt::is_jump))
        });
        let ((_, in_then, then_goes_on), (_, in_otherwise, otherwise_goes_on)) = (&after_then, &after_otherwise);
        let mut changed: Vec<Local> = in_then.keys().copied().collect();
        changed.extend(in_otherwise.keys().filter(|local| !in_then.contains_key(local)));
        // An arm that jumps away leaves nothing here, but the construct that it leaves must hear of its assignments.
        for local in changed {
            let before = self.get(local);
            let [a, b] = [in_then, in_otherwise].map(|left| left.get(&local).copied().unwrap_or(before));
            let joined = match (then_goes_on, otherwise_goes_on) {
                (true, true) => self.nest.terms.apply(Op::Alu(Alu::Select), self.program[local].ty, &[condition, a, b]),
                (true, false) => a,
                (false, _) => b,
            };
            let joined = if self.nest.terms.height(joined) <= MOST_HEIGHT { joined } else { self.unknown() };
            self.set(local, joined);
        }
        match (then_goes_on, otherwise_goes_on) {
            (true, false) => self.facts.extend(after_then.0),
            (false, true) => self.facts.extend(after_otherwise.0),
            _ => {}
        }
    }

    fn repeat(&mut self, label: Label, body: &[Stmt], hint: LoopHint) {
        let (number, known, assignments) = (self.nest.loops.len(), self.facts.len(), self.overwritten.len());
        self.nest.loops.push(Loop::default());
        self.open.push(number);
        let mut starts = FxHashMap::default();
        walk(body, &mut |stmt| {
            if let Stmt::Inst(value) = *stmt
                && let Op::Set(local) = self.program[value].op
                && is_followed(self.program[local].ty)
                && !starts.contains_key(&local)
            {
                let carried = self.nest.terms.carried(number, self.open.len(), local);
                starts.insert(local, (self.get(local), carried));
                self.set(local, carried);
            }
        });

        self.list(body);

        let mut counters = FxHashMap::default();
        for (&local, &(start, carried)) in &starts {
            let end = self.get(local);
            if let (Some(step), Type::I32) = (self.distance(carried, end), self.program[local].ty) {
                counters.insert(local, Counter { start, step });
            }
        }
        let test = self.facts.split_off(known).into_iter().find_map(|fact| {
            let Fact::Order(order) = fact else { return None };
            let (counter, ahead) = counters
                .iter()
                .find_map(|(local, counter)| Some((counter, self.distance(starts[local].1, order.lesser)?)))?;
            let counter = Counter { start: self.nest.terms.add(counter.start, ahead), ..*counter };
            (self.nest.terms.depth(order.greater) < self.open.len()).then_some(Test { order, counter })
        });
        let turns = test.and_then(|test| self.constant_turns(test));
        let exact_turns = turns.filter(|_| self.only_exit(label, body) == test.map(|test| test.order));

        self.open.pop();
        for local in self.undo(assignments).into_keys() {
            let after = match counters.get(&local).zip(exact_turns) {
                Some((counter, turns)) => {
                    let distance = self.nest.terms.with(Terms::mul, counter.step, turns);
                    self.nest.terms.add(counter.start, distance)
                }
                None => self.unknown(),
            };
            self.set(local, after);
        }
        let (outer, is_to_be_unrolled) = (self.open.last().copied(), hint == LoopHint::Unroll);
        self.nest.loops[number] = Loop { outer, counters, test, turns, is_to_be_unrolled };
    }

    /// `to - from`, if that does not change in the innermost open loop.
    fn distance(&mut self, from: Term, to: Term) -> Option<Term> {
        if from == to {
            return Some(self.nest.terms.number(0));
        }
        let [a, b] = self.nest.terms.operands(to, Alu::IAdd)?;
        let is_fixed = |term| self.nest.terms.depth(term) < self.open.len();
        let (rest, step) = if is_fixed(b) { (a, b) } else { is_fixed(a).then_some((b, a))? };
        let before = self.distance(from, rest)?;
        Some(self.nest.terms.add(before, step))
    }

    fn constant_turns(&self, Test { order, counter }: Test) -> Option<u32> {
        // Numbers this small compare alike with and without a sign, and their sum does not wrap.
        let small = |term| self.nest.terms.as_number(term).filter(|&number| number < 1 << 30);
        let (start, step, limit) = (small(counter.start)?, small(counter.step)?, small(order.greater)?);
        let end = match order.relation {
            Relation::Below => limit,
            Relation::AtMost => limit + 1,
            Relation::Differs => (limit.checked_sub(start)?.checked_rem(step)? == 0).then_some(limit)?,
        };
        (step > 0).then(|| end.saturating_sub(start).div_ceil(step))
    }

    /// What keeps the loop going, if it has one break, and that comes before any assignment.
    fn only_exit(&mut self, label: Label, body: &[Stmt]) -> Option<Order> {
        let assigns = |value: Value| matches!(self.program[value].op, Op::Set(_));
        let first = body.iter().find(|stmt| !matches!(**stmt, Stmt::Inst(value) if !assigns(value)))?;
        let (condition, then, otherwise) = match first {
            Stmt::If { condition, then, otherwise, .. } => (*condition, then, otherwise),
            Stmt::Block { body, .. } => return self.only_exit(label, body),
            _ => return None,
        };
        let leaves = |arm: &[Stmt]| matches!(*arm, [Stmt::Break(target)] if target == label);
        if self.breaks.get(&label) != Some(&1) || leaves(then) == leaves(otherwise) {
            return None;
        }
        let condition = self.term(condition);
        Order::of(&self.nest.terms, condition, leaves(otherwise))
    }
}
