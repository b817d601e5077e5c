//! Finds the values that integers can take, so that guards which cannot fire are left out.
//!
//! A walk over the tree gives each value a [`Range`], and narrows it wherever a condition is known to hold: in an arm
//! of an `If`, and after one whose other arm jumps away. A local has one range, which covers every `Set`. Loops make
//! that circular, so the walk starts from a guess and repeats, widening it, until no `Set` leaves it. Only that last
//! walk is believed. There are at most [`WALKS`], so the time is linear.
//!
//! Arithmetic means what the contract says, so the ranges hold only once `guard_arithmetic` has run, too.

mod conditions;
mod floats;
mod interval;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use self::conditions::DEPTH;
pub use self::floats::FloatSpan;
pub use self::interval::Range;
use super::locals::{self, Locals};
use crate::ir::{Alu, Builtin, Inst, Key, Label, Local, Math, Op, Program, Role, SideTable, Stmt, Value, Var};

const WALKS: usize = 8;

/// No Vulkan or Level Zero device has larger subgroups: a ballot has this many bits.
const MAX_SUBGROUP_SIZE: i128 = 128;

/// What is known of an operand where its instruction stands.
#[derive(Clone, Copy)]
pub struct Known {
    /// Of all its lanes.
    pub range: Range,
    /// It is less than the length of the run-time array in the variable that its instruction names.
    pub below_length: bool,
}

impl Known {
    fn constant(inst: &Inst) -> Option<Self> {
        let Op::Constant(bits) = inst.op else { return None };
        Some(Self { range: Range::exactly(inst.ty.scalar().bits(), bits), below_length: false })
    }
}

/// The operands of each instruction that `wanted` picks. They must be integers.
pub fn operands(program: &Program, wanted: fn(&Program, &Inst) -> bool) -> SideTable<Value, Vec<Known>> {
    if !program.instructions().iter().any(|&value| wanted(program, &program[value])) {
        return SideTable::default();
    }
    let mut analysis = Analysis {
        program,
        demand: demand(program, wanted),
        locals: locals::survey(program),
        walk: 0,
        settled: false,
        held: SideTable::default(),
        read_in_walk: SideTable::default(),
        last_read: SideTable::default(),
        ranges: SideTable::default(),
        stop: SideTable::default(),
        below_length: FxHashSet::default(),
        facts: Vec::new(),
        narrowings: Narrowings::default(),
        clock: 0,
        freshness: SideTable::default(),
        left_in_walk: SideTable::default(),
        operands: SideTable::default(),
    };
    while !analysis.settled {
        (analysis.walk, analysis.settled) = (analysis.walk + 1, true);
        for body in program.bodies() {
            analysis.list(body);
            analysis.forget(0);
        }
    }
    analysis.operands
}

/// What the analysis needs of an instruction.
#[derive(Clone, Copy, Default)]
struct Demand {
    /// Its operands are asked for.
    is_wanted: bool,
    /// It leads to such an operand, to a local or to a branch. A long computation of data leads to none.
    matters: bool,
}

fn demand(program: &Program, wanted: fn(&Program, &Inst) -> bool) -> Vec<Demand> {
    fn mark(program: &Program, list: &[Stmt], wanted: fn(&Program, &Inst) -> bool, demand: &mut [Demand]) {
        for stmt in list.iter().rev() {
            let Stmt::Inst(value) = *stmt else {
                for nested in stmt.lists() {
                    mark(program, nested, wanted, demand);
                }
                if let Some(operand) = stmt.operand() {
                    demand[operand.index()].matters = true;
                }
                continue;
            };
            let (inst, own) = (&program[value], &mut demand[value.index()]);
            own.is_wanted = wanted(program, inst);
            own.matters |= own.is_wanted || matches!(inst.op, Op::Set(_));
            if own.matters {
                for arg in inst.args.iter() {
                    demand[arg.index()].matters = true;
                }
            }
        }
    }
    let mut demand = vec![Demand::default(); program.insts.len()];
    for body in program.bodies() {
        mark(program, body, wanted, &mut demand);
    }
    demand
}

struct Analysis<'a> {
    program: &'a Program,
    demand: Vec<Demand>,
    locals: Locals,
    /// Counted from one.
    walk: usize,
    /// No local has outgrown a range that this walk has read.
    settled: bool,
    /// The range of each scalar local.
    held: SideTable<Local, Option<Range>>,
    read_in_walk: SideTable<Local, usize>,
    /// A `Get` of each local that every path to here has passed.
    last_read: SideTable<Local, Option<Value>>,
    /// The range of each lane at this point of the walk.
    ranges: SideTable<Value, SmallVec<[Range; 1]>>,
    /// Where a value is likely to stop growing. It guides guesses, and proves nothing.
    stop: SideTable<Value, Option<i128>>,
    below_length: FxHashSet<(Value, Var)>,
    /// What the conditions on the way here have added.
    facts: Vec<Fact>,
    narrowings: Narrowings,
    /// Counts the narrowings that have been made.
    clock: u64,
    freshness: SideTable<Value, Freshness>,
    /// The last walk that met a break from each construct.
    left_in_walk: SideTable<Label, usize>,
    operands: SideTable<Value, Vec<Known>>,
}

/// A summary of the narrowings that hold here.
#[derive(Clone, Copy, Default)]
struct Narrowings {
    /// The [`bit`] of each value.
    values: u64,
    /// The clock at the latest.
    latest: u64,
}

/// What shows that computing a value's range again would give nothing new.
#[derive(Clone, Copy, Default)]
struct Freshness {
    /// The [`bit`] of each value that it is computed from, at any depth.
    sources: u64,
    /// Its range allows for every narrowing up to this clock.
    as_of: u64,
}

/// Stands for a value in a set that may hold too much.
fn bit(value: Value) -> u64 {
    1 << (value.index() % 64)
}

enum Fact {
    /// With the range that the value had before, and the summary from before.
    Narrowed(Value, Range, Narrowings),
    BelowLength(Value, Var),
    /// With the `Get` that was the last before.
    Read(Local, Option<Value>),
}

impl Analysis<'_> {
    /// Drops all but the first `kept` facts.
    fn forget(&mut self, kept: usize) {
        for fact in self.facts.drain(kept..).rev() {
            match fact {
                Fact::Narrowed(value, range, narrowings) => {
                    (self.ranges[value][0], self.narrowings) = (range, narrowings)
                }
                Fact::Read(local, before) => self.last_read[local] = before,
                Fact::BelowLength(value, var) => _ = self.below_length.remove(&(value, var)),
            }
        }
    }

    fn list(&mut self, list: &[Stmt]) {
        for stmt in list {
            self.stmt(stmt);
        }
    }

    #[inline]
    fn stmt(&mut self, stmt: &Stmt) {
        match *stmt {
            Stmt::Inst(value) if self.demand[value.index()].matters => self.inst(value),
            Stmt::Inst(_) => {}
            _ => self.control(stmt),
        }
    }

    fn control(&mut self, stmt: &Stmt) {
        let mut kept = self.facts.len();
        match stmt {
            Stmt::If { condition, then, otherwise, .. } => {
                let jumps = |arm: &[Stmt]| arm.last().is_some_and(Stmt::is_jump);
                let mut arms = [(then, true), (otherwise, false)];
                arms.sort_by_key(|(arm, _)| !jumps(arm));
                for (arm, truth) in arms {
                    self.forget(kept);
                    self.assume(*condition, truth, DEPTH);
                    self.list(arm);
                }
                if jumps(arms[0].0) {
                    kept = self.facts.len();
                }
            }
            Stmt::Switch { cases, .. } => {
                for case in cases {
                    self.forget(kept);
                    self.list(&case.body);
                }
            }
            Stmt::Block { label, body } => {
                // What is learnt before the first break holds on every path to the end.
                for stmt in body {
                    self.stmt(stmt);
                    if self.left_in_walk[*label] != self.walk {
                        kept = self.facts.len();
                    }
                }
            }
            Stmt::Loop { body, .. } => {
                self.list(body);
                for stmt in body {
                    if let Stmt::Inst(value) = *stmt
                        && self.locals.for_next_turn[value]
                    {
                        self.set(&self.program[value]);
                    }
                }
            }
            Stmt::Break(label) => self.left_in_walk[*label] = self.walk,
            Stmt::Inst(_) | Stmt::Return => {}
        }
        self.forget(kept);
    }

    fn inst(&mut self, value: Value) {
        let program = self.program;
        let inst = &program[value];
        // Only a walk that ends settled is believed.
        if self.settled && self.demand[value.index()].is_wanted {
            let known = |&arg: &Value| {
                if let Some(constant) = Known::constant(&program[arg]).filter(|_| self.below_length.is_empty()) {
                    return constant;
                }
                let lanes = (1..program[arg].ty.lanes()).map(|lane| self.range(arg, lane));
                let range = lanes.fold(self.afresh(arg, 0, DEPTH), Range::union);
                let below_length = inst.op.variable().is_some_and(|var| self.below_length.contains(&(arg, var)));
                Known { range, below_length }
            };
            self.operands[value] = inst.args.iter().map(known).collect();
        }
        if !inst.ty.scalar().is_int() {
            if matches!(inst.op, Op::Set(_)) && !self.locals.for_next_turn[value] {
                self.set(inst);
            }
            return;
        }
        let mut freshness = Freshness { sources: 0, as_of: self.clock };
        for &arg in inst.args.iter().filter(|&&arg| program[arg].ty.scalar().is_int() && !program[arg].op.is_constant())
        {
            freshness.sources |= bit(arg) | self.freshness[arg].sources;
            freshness.as_of = if self.is_stale(arg) { 0 } else { freshness.as_of };
        }
        self.freshness[value] = freshness;
        self.ranges[value] = match (inst.op, &inst.args[..], inst.ty.lanes()) {
            (Op::Get(local), _, 1) => [self.get(value, local)].into(),
            (Op::Alu(Alu::Select), &[condition, then, otherwise], 1) => {
                let [a, b] = [(then, true), (otherwise, false)].map(|(arm, truth)| {
                    let kept = self.facts.len();
                    self.assume(condition, truth, DEPTH);
                    let range = self.afresh(arm, 0, 1);
                    self.forget(kept);
                    range
                });
                [a.union(b)].into()
            }
            (.., 1) => [self.compute(inst, 0, 0)].into(),
            (.., lanes) => (0..lanes).map(|lane| self.compute(inst, lane, 0)).collect(),
        };
        self.stop[value] = self.likely_stop(value, inst);
    }

    fn likely_stop(&self, value: Value, inst: &Inst) -> Option<i128> {
        use Alu::*;
        let greatest = |value: Value| self.range(value, 0).bounds(true).1;
        match (inst.op, &inst.args[..]) {
            (Op::Get(local), _) => self.stop[self.earlier_read(value, local)?],
            (Op::Alu(UMod | SMod | SRem), &[_, divisor]) => Some(greatest(divisor) - 1),
            (Op::Alu(BitwiseAnd), &[_, mask]) => Some(greatest(mask)),
            (Op::Alu(IAdd), &[counter, step]) => self.stop[counter].map(|stop| stop + greatest(step)),
            (Op::Alu(ISub), &[counter, step]) => self.stop[counter].map(|stop| stop - greatest(step)),
            (Op::Alu(Select), &[_, then, otherwise]) => self.stop[then].or(self.stop[otherwise]),
            _ => None,
        }
    }

    /// Another `Get` that gives what this one does.
    fn earlier_read(&self, value: Value, local: Local) -> Option<Value> {
        // Each call changes its results.
        let is_stable = !matches!(self.program[local].role, Role::Result(_));
        self.last_read[local].filter(|&earlier| {
            is_stable && earlier != value && self.locals.version[earlier] == self.locals.version[value]
        })
    }

    fn get(&mut self, value: Value, local: Local) -> Range {
        if let Some(earlier) = self.earlier_read(value, local) {
            return self.range(earlier, 0);
        }
        self.facts.push(Fact::Read(local, self.last_read[local].replace(value)));
        let any = Range::any(self.program[local].ty.scalar().bits());
        self.read_in_walk[local] = self.walk;
        if self.locals.unset_read[local].is_some() || self.walk == WALKS {
            self.held[local] = Some(any);
        }
        *self.held[local].get_or_insert(any)
    }

    /// Makes the local's range cover the value, if `inst` sets a scalar integer.
    fn set(&mut self, inst: &Inst) {
        let (Op::Set(local), &[value]) = (inst.op, &inst.args[..]) else { return };
        let ty = self.program[local].ty;
        if !ty.scalar().is_int() || ty.lanes() > 1 {
            return;
        }
        let range = self.afresh(value, 0, 1);
        let held = *self.held[local].get_or_insert(range);
        if held.contains(range) {
            return;
        }
        let mut grown = held.union(range);
        if self.read_in_walk[local] == self.walk {
            self.settled = false;
            let (least, greatest) = grown.limits(true);
            let stops = [self.stop[value].unwrap_or(0), 0, least, greatest];
            grown = match self.walk {
                // A value that flips between two settles by itself.
                1 => held.widen(grown, &stops[..1]),
                walk if walk < WALKS - 2 => held.widen(grown.unaligned_if_less_than(held), &stops),
                _ => Range::any(ty.scalar().bits()),
            };
        }
        self.held[local] = Some(grown);
    }

    fn range(&self, value: Value, lane: u8) -> Range {
        let bits = self.program[value].ty.scalar().bits();
        match self.ranges[value].get(usize::from(lane)) {
            Some(&range) => range,
            None => self
                .program
                .constant_lanes(value)
                .map_or_else(|| Range::any(bits), |lanes| Range::exactly(bits, lanes[usize::from(lane)])),
        }
    }

    /// The range, with what has been learnt about the value's sources since it was computed, `depth` instructions back.
    fn afresh(&self, value: Value, lane: u8, depth: u32) -> Range {
        let (inst, range) = (&self.program[value], self.range(value, lane));
        if depth == 0 || !self.is_stale(value) {
            return range;
        }
        range.intersection(self.compute(inst, lane, depth - 1))
    }

    /// Whether one of the value's sources may have been narrowed since its range was computed.
    fn is_stale(&self, value: Value) -> bool {
        let Freshness { sources, as_of } = self.freshness[value];
        sources & self.narrowings.values != 0 && as_of < self.narrowings.latest
    }

    fn compute(&self, inst: &Inst, lane: u8, depth: u32) -> Range {
        use Alu::*;
        let bits = inst.ty.scalar().bits();
        let operand = |value: Value| self.afresh(value, lane, depth);
        match (inst.op, &inst.args[..]) {
            (Op::Builtin(builtin), _) => self.builtin(builtin, lane),
            (Op::Extract(lane), &[vector]) => self.afresh(vector, lane, depth),
            (Op::Construct, lanes) => self.afresh(lanes[usize::from(lane)], 0, depth),
            (Op::Alu(Select), &[_, a, b]) => operand(a).union(operand(b)),
            (Op::Alu(op @ (UConvert | SConvert)), &[a]) => operand(a).resize(op == SConvert, bits),
            (Op::Alu(SNegate), &[a]) => Range::exactly(bits, 0).alu(ISub, operand(a)),
            (Op::Alu(Not), &[a]) => Range::exactly(bits, u64::MAX).alu(ISub, operand(a)),
            (Op::Alu(BitCount), _) => Range::new(bits, (0, 32)),
            (Op::Math(Math::FindUMsb | Math::FindILsb), &[a]) => {
                Range::new(bits, (-i128::from(operand(a).may_be(0)), 31))
            }
            (Op::Alu(op), &[a, b]) => operand(a).alu(op, operand(b)),
            (Op::Math(op), &[a, b]) => operand(a).math(op, operand(b)),
            _ => Range::any(bits),
        }
    }

    fn builtin(&self, builtin: Builtin, lane: u8) -> Range {
        let size = self.program.workgroup_size.map(i128::from);
        let invocations = size.iter().product::<i128>();
        let bounds = match builtin {
            Builtin::LocalInvocationId => (0, size[usize::from(lane)] - 1),
            Builtin::LocalInvocationIndex | Builtin::SubgroupId => (0, invocations - 1),
            Builtin::NumSubgroups => (1, invocations),
            Builtin::SubgroupSize => (1, MAX_SUBGROUP_SIZE),
            Builtin::SubgroupLocalInvocationId => (0, MAX_SUBGROUP_SIZE - 1),
            Builtin::NumWorkgroups => (1, u32::MAX.into()),
            _ => return Range::any(32),
        };
        Range::new(32, bounds)
    }
}
