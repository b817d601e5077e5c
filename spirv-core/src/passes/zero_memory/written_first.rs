//! Proves that a kernel writes all of a variable before it reads any of it.
//!
//! It lists what each store writes, by running the counted loops and the tests of local ids that stand around it. The
//! stores in one list add up. A private variable is then safe for the rest of that list. A workgroup variable is safe
//! from the next barrier in that list, if every invocation must have come through it: the list is the body and nobody
//! can have left, or all barriers are uniform.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirv::Scope;

use crate::ir::{Alu, Builtin, Label, Local, Op, Program, ShapeKind, SideTable, Space, Stmt, Value, Var, eval, walk};
use crate::passes::uniformity::barriers_are_uniform;

/// Stores and turns of loops that are tried in all, which bounds the time.
const BUDGET: usize = 1 << 15;
/// How many instructions deep an index or a condition is evaluated.
const DEPTH: u32 = 10;
/// How far before a loop the start of its counter is looked for.
const NEARBY: usize = 64;

/// Takes the variables for which that holds out of `variables`.
pub fn remove_from(program: &Program, variables: &mut Vec<Var>) {
    if variables.is_empty() {
        return;
    }
    let mut reach = SideTable::<Var, Reach>::default();
    for body in program.bodies() {
        find_reach(program, body, false, &mut reach);
    }
    let is_hopeless = |var: Var| reach[var].is_read && reach[var].scalars < program[var].shape.scalars();
    if variables.iter().all(|&var| is_hopeless(var)) {
        return;
    }
    let progress =
        variables.iter().map(|&var| (var, Progress { read_early: is_hopeless(var), ..Progress::default() })).collect();
    let mut readers = Readers::default();
    for body in program.bodies() {
        find_readers(program, body, &mut Vec::new(), &mut readers);
    }
    let mut prover = Prover {
        program,
        progress,
        readers,
        nest: Vec::new(),
        lists: 0,
        budget: BUDGET,
        someone_left: false,
        is_uniform: OnceCell::new(),
    };
    // A read counts as early unless its own body has done the writing.
    for (at, body) in program.bodies().enumerate() {
        prover.someone_left = at > 0;
        prover.list(body, None);
    }
    variables.retain(|var| prover.progress[var].read_early);
}

/// What comes before a variable's first read, in the order of the text.
#[derive(Default)]
struct Reach {
    /// The most scalars that those stores can write. Saturates.
    scalars: u64,
    is_read: bool,
}

/// Spares the proof, which runs each store for each invocation, where it cannot succeed.
fn find_reach(program: &Program, list: &[Stmt], in_loop: bool, reach: &mut SideTable<Var, Reach>) {
    for stmt in list {
        let Stmt::Inst(value) = *stmt else {
            for nested in stmt.lists() {
                find_reach(program, nested, in_loop || matches!(stmt, Stmt::Loop { .. }), reach);
            }
            continue;
        };
        let inst = &program[value];
        let Some(var) = inst.op.is_access().then(|| program[inst.pointer()].op.variable()).flatten() else { continue };
        let reach = &mut reach[var];
        reach.is_read |= !matches!(inst.op, Op::Store(_));
        if !reach.is_read {
            let is_shared = program[var].space == Space::Workgroup;
            let writers = if is_shared { program.workgroup_size.iter().product::<u32>() } else { 1 };
            let once = u64::from(writers) * u64::from(program.accessed_type(inst).lanes());
            reach.scalars = reach.scalars.saturating_add(if in_loop { u64::MAX } else { once });
        }
    }
}

/// Each list, by its address, with each variable that is read somewhere inside it.
type Readers = FxHashSet<(*const Stmt, Var)>;

fn find_readers(program: &Program, list: &[Stmt], open: &mut Vec<*const Stmt>, readers: &mut Readers) {
    open.push(list.as_ptr());
    for stmt in list {
        if let Stmt::Inst(value) = *stmt
            && let (Op::Load(_) | Op::Atomic(_), [pointer, ..]) = (program[value].op, &program[value].args[..])
            && let Some(var) = program[*pointer].op.variable()
        {
            for &around in open.iter().rev() {
                if !readers.insert((around, var)) {
                    break;
                }
            }
        }
        for nested in stmt.lists() {
            find_readers(program, nested, open, readers);
        }
    }
    open.pop();
}

#[derive(Default)]
struct Progress {
    /// The depth and the number of the list whose stores `written` holds.
    home: Option<(usize, usize)>,
    /// The offset of each scalar.
    written: FxHashSet<u32>,
    /// `Some` once every scalar is written. Inside it is the list that must end first, if the last store is nested.
    completed: Option<Option<(usize, usize)>>,
    /// A barrier has followed that, for the rest of this list.
    published: Option<(usize, usize)>,
    read_early: bool,
}

/// A list that is being walked.
struct Level<'a> {
    number: usize,
    /// How it is entered, if we can follow that.
    entry: Option<Entry<'a>>,
    /// The statements before the current one.
    before: &'a [Stmt],
    /// One of them may jump out of the list.
    may_have_left: bool,
}

#[derive(Clone, Copy)]
enum Entry<'a> {
    When(Value, bool),
    Counted(Counted<'a>),
}

/// A loop with one exit, which tests a counter that takes one step in each turn.
#[derive(Clone, Copy)]
struct Counted<'a> {
    body: &'a [Stmt],
    counter: Local,
    start: Value,
    /// The position in the body of the counter's `Set`, and its value.
    step: (usize, Value),
    /// The position of the exit, its condition, and the truth on which the loop ends.
    exit: (usize, Value, bool),
}

impl Counted<'_> {
    /// Each `Get` of the counter that comes before its step.
    fn reads(&self, program: &Program) -> SmallVec<[Value; 2]> {
        let is_read = |stmt: &Stmt| match *stmt {
            Stmt::Inst(value) if program[value].op == Op::Get(self.counter) => Some(value),
            _ => None,
        };
        self.body[..self.step.0].iter().filter_map(is_read).collect()
    }
}

struct Prover<'a> {
    program: &'a Program,
    progress: FxHashMap<Var, Progress>,
    readers: Readers,
    nest: Vec<Level<'a>>,
    lists: usize,
    budget: usize,
    /// A `Return` has been passed.
    someone_left: bool,
    is_uniform: OnceCell<bool>,
}

/// One invocation, and the turn of each loop.
#[derive(Default)]
struct Point {
    /// `None` for private memory, where nothing is assumed of the invocation.
    lane: Option<u32>,
    /// Each `Get` of a counter, with its value.
    counters: SmallVec<[(Value, u64); 8]>,
}

impl<'a> Prover<'a> {
    /// Says whether a jump may leave the list.
    fn list(&mut self, list: &'a [Stmt], entry: Option<Entry<'a>>) -> bool {
        self.lists += 1;
        let depth = self.nest.len();
        self.nest.push(Level { number: self.lists, entry, before: &[], may_have_left: false });
        for (at, stmt) in list.iter().enumerate() {
            self.nest[depth].before = &list[..at];
            let jumps = match *stmt {
                Stmt::Inst(value) => {
                    self.instruction(value);
                    false
                }
                Stmt::Break(_) | Stmt::Return => {
                    self.someone_left |= matches!(stmt, Stmt::Return);
                    true
                }
                Stmt::If { condition, ref then, ref otherwise, .. } => {
                    self.list(then, Some(Entry::When(condition, true)))
                        | self.list(otherwise, Some(Entry::When(condition, false)))
                }
                Stmt::Loop { label, ref body, .. } => {
                    let counted = self.counted(label, body, &list[..at]);
                    self.list(body, counted.map(Entry::Counted)) && counted.is_none()
                }
                _ => stmt.lists().fold(false, |jumps, nested| self.list(nested, None) | jumps),
            };
            let is_exit = matches!(entry, Some(Entry::Counted(counted)) if counted.exit.0 == at);
            self.nest[depth].may_have_left |= jumps && !is_exit;
        }
        self.nest.pop().is_some_and(|level| level.may_have_left)
    }

    /// Whether all invocations reach each barrier together. It takes an analysis that most kernels do not need.
    fn is_uniform(&self) -> bool {
        *self.is_uniform.get_or_init(|| barriers_are_uniform(self.program))
    }

    fn is_open(&self, (depth, number): (usize, usize)) -> bool {
        self.nest.get(depth).is_some_and(|level| level.number == number)
    }

    fn is_complete(&self, progress: &Progress) -> bool {
        progress.home.is_some_and(|home| self.is_open(home))
            && progress.completed.is_some_and(|inside| inside.is_none_or(|inside| !self.is_open(inside)))
    }

    fn is_published(&self, progress: &Progress) -> bool {
        progress.published.is_some_and(|list| self.is_open(list))
    }

    fn awaits_barrier(&self, var: Var, progress: &Progress) -> bool {
        self.program[var].space == Space::Workgroup && self.is_complete(progress) && !self.is_published(progress)
    }

    /// Notes a barrier. It covers the rest of its own list, and what follows each loop whose first turn must reach it.
    fn publish(&mut self) {
        let mut depth = self.nest.len() - 1;
        while self.is_reached_in_first_turn(&self.nest[depth]) == Some(true) {
            depth -= 1;
        }
        let is_waiting = |&(&var, progress): &(&Var, &Progress)| self.awaits_barrier(var, progress);
        let waiting: SmallVec<[Var; 4]> = self.progress.iter().filter(is_waiting).map(|(&var, _)| var).collect();
        for var in waiting {
            self.progress.entry(var).or_default().published = Some((depth, self.nest[depth].number));
        }
    }

    /// Whether the level is a loop that must get as far as its current statement.
    fn is_reached_in_first_turn(&self, level: &Level) -> Option<bool> {
        let (Some(Entry::Counted(counted)), false) = (level.entry, level.may_have_left) else { return None };
        let (exit, condition, truth) = counted.exit;
        let start = self.evaluate(counted.start, &Point::default(), DEPTH)?;
        let counters = counted.reads(self.program).into_iter().map(|read| (read, start)).collect();
        let ends = (self.evaluate(condition, &Point { lane: None, counters }, DEPTH)? != 0) == truth;
        Some(!ends || level.before.len() < exit)
    }

    fn instruction(&mut self, value: Value) {
        let (program, inst) = (self.program, &self.program[value]);
        if matches!(inst.op, Op::Barrier { execution: Some(Scope::Workgroup), .. })
            && self.progress.iter().any(|(&var, progress)| self.awaits_barrier(var, progress))
            && (self.nest.len() == 1 || self.is_uniform())
        {
            self.publish();
        }
        for &pointer in &inst.args {
            let Op::Element(var) = program[pointer].op else { continue };
            let Some(progress) = self.progress.get(&var).filter(|progress| !progress.read_early) else { continue };
            let is_complete = self.is_complete(progress);
            if matches!(inst.op, Op::Store(_)) {
                if !is_complete {
                    self.store(var, pointer);
                }
            } else if !(is_complete && (self.is_published(progress) || program[var].space == Space::Private)) {
                self.progress.entry(var).or_default().read_early = true;
            }
        }
    }

    fn store(&mut self, var: Var, pointer: Value) {
        let (variable, lanes) = (&self.program[var], self.program.workgroup_size.iter().product::<u32>());
        let is_shared = variable.space == Space::Workgroup;
        let mut point = Point { lane: is_shared.then_some(0), ..Point::default() };
        // The outermost list from which the way to the store can be followed. A list that reads the variable
        // cannot wait for its own end.
        let can_be_followed = |level: &Level| {
            level.entry.is_some() && !level.may_have_left && !self.readers.contains(&(level.before.as_ptr(), var))
        };
        let mut depth = self.nest.iter().rposition(|level| !can_be_followed(level)).unwrap_or(0);
        let mut offsets = Vec::new();
        while self.visit(depth + 1, &mut point, pointer, &mut offsets).is_none() {
            offsets.clear();
            point.counters.clear();
            depth += 1;
            if depth == self.nest.len() {
                return;
            }
        }
        if is_shared {
            if (depth > 0 || self.someone_left) && !self.is_uniform() {
                return;
            }
            for lane in 1..lanes {
                if self
                    .visit(depth + 1, &mut Point { lane: Some(lane), ..Point::default() }, pointer, &mut offsets)
                    .is_none()
                {
                    return;
                }
            }
        }
        let is_away = !self.progress[&var].home.is_some_and(|home| self.is_open(home));
        let (home, inside) =
            ((depth, self.nest[depth].number), self.nest.get(depth + 1).map(|level| (depth + 1, level.number)));
        let progress = self.progress.entry(var).or_default();
        if is_away {
            *progress = Progress { home: Some(home), ..Progress::default() };
        }
        if progress.home == Some(home) {
            progress.written.extend(offsets);
            if progress.written.len() as u64 == variable.shape.scalars() {
                progress.completed.get_or_insert(inside);
            }
        }
    }

    /// Follows the lists from `depth` down, and adds the scalars that the store writes. `None` if it cannot tell.
    fn visit(&mut self, depth: usize, point: &mut Point, pointer: Value, offsets: &mut Vec<u32>) -> Option<()> {
        self.budget = self.budget.checked_sub(1)?;
        let Some(level) = self.nest.get(depth) else { return self.written_by(pointer, point, offsets) };
        let position = level.before.len();
        let counted = match level.entry? {
            Entry::When(condition, truth) if (self.evaluate(condition, point, DEPTH)? != 0) != truth => return Some(()),
            Entry::When(..) => return self.visit(depth + 1, point, pointer, offsets),
            Entry::Counted(counted) => counted,
        };
        let (outer, mut counter) = (point.counters.len(), self.evaluate(counted.start, point, DEPTH)?);
        let reads = counted.reads(self.program);
        loop {
            self.budget = self.budget.checked_sub(1)?;
            point.counters.extend(reads.iter().map(|&read| (read, counter)));
            let (exit, condition, truth) = counted.exit;
            let ends = (self.evaluate(condition, point, DEPTH)? != 0) == truth;
            if !ends || position < exit {
                self.visit(depth + 1, point, pointer, offsets)?;
            }
            counter = self.evaluate(counted.step.1, point, DEPTH)?;
            point.counters.truncate(outer);
            if ends {
                return Some(());
            }
        }
    }

    fn written_by(&self, pointer: Value, point: &Point, offsets: &mut Vec<u32>) -> Option<()> {
        let inst = &self.program[pointer];
        let (mut shape, mut offset) = (&*self.program[inst.op.variable()?].shape, 0);
        for &index in &inst.args {
            let index = self.evaluate(index, point, DEPTH)? as u32;
            (shape, offset) = match &shape.kind {
                ShapeKind::Struct { members, .. } => {
                    members.get(index as usize).map(|member| (&*member.shape, offset + member.offset))?
                }
                ShapeKind::Array { element, length, stride } if index < (*length)? => {
                    (&**element, offset + index * stride)
                }
                ShapeKind::Data { ty, .. } if index < ty.lanes().into() => {
                    offsets.push(offset + index * ty.scalar().bytes());
                    return Some(());
                }
                // A stray write changes nothing.
                _ => return Some(()),
            };
        }
        let ty = shape.value_type()?;
        offsets.extend((0..u32::from(ty.lanes())).map(|lane| offset + lane * ty.scalar().bytes()));
        Some(())
    }

    fn evaluate(&self, value: Value, point: &Point, depth: u32) -> Option<u64> {
        let (inst, depth) = (&self.program[value], depth.checked_sub(1)?);
        let operand = |at: usize| inst.args.get(at).map_or(Some(0), |&arg| self.evaluate(arg, point, depth));
        let from = || self.program[inst.args[0]].ty.scalar();
        match inst.op {
            _ if inst.ty.lanes() > 1 => None,
            Op::Constant(bits) => Some(bits),
            Op::Get(_) => point.counters.iter().find(|read| read.0 == value).map(|read| read.1),
            Op::Builtin(Builtin::LocalInvocationIndex) => point.lane.map(u64::from),
            Op::Extract(axis) if self.program[inst.args[0]].op == Op::Builtin(Builtin::LocalInvocationId) => {
                let (lane, [x, y, _]) = (point.lane?, self.program.workgroup_size);
                Some([lane % x, lane / x % y, lane / x / y][usize::from(axis)].into())
            }
            Op::InBounds => Some((operand(0)? < operand(1)?).into()),
            Op::Alu(Alu::Select) => operand(if operand(0)? != 0 { 1 } else { 2 }),
            Op::Alu(op) => eval::alu(op, from(), inst.ty.scalar(), operand(0)?, operand(1)?),
            Op::Math(op) => eval::math(op, from(), [operand(0)?, operand(1)?, 0]),
            _ => None,
        }
    }

    fn counted(&mut self, label: Label, body: &'a [Stmt], before: &[Stmt]) -> Option<Counted<'a>> {
        let program = self.program;
        let leaves = |arm: &[Stmt]| matches!(arm, [Stmt::Break(target)] if *target == label);
        let exit = body.iter().enumerate().find_map(|(at, stmt)| match stmt {
            Stmt::If { condition, then, otherwise, .. } if leaves(then) && otherwise.is_empty() => {
                Some((at, *condition, true))
            }
            Stmt::If { condition, then, otherwise, .. } if leaves(otherwise) && then.is_empty() => {
                Some((at, *condition, false))
            }
            _ => None,
        })?;
        let counter = tested_local(program, exit.1, 3)?;
        let set_value = |stmt: &Stmt| match *stmt {
            Stmt::Inst(value) if program[value].op == Op::Set(counter) => Some(program[value].args[0]),
            _ => None,
        };
        let (mut sets, mut jumps, mut size) = (0, 0, 0);
        let mut own_labels = SideTable::<Label, bool>::default();
        self.budget.checked_sub(1)?;
        walk(body, &mut |stmt| {
            size += 1;
            if let Some(label) = stmt.label() {
                own_labels[label] = true;
            }
            sets += usize::from(set_value(stmt).is_some());
            jumps += usize::from(
                matches!(*stmt, Stmt::Break(target) if !own_labels[target]) || matches!(stmt, Stmt::Return),
            );
        });
        self.budget = self.budget.saturating_sub(size / 16);
        let step = body.iter().enumerate().find_map(|(at, stmt)| Some((at, set_value(stmt)?)))?;
        let straight = before.iter().rev().take(NEARBY).take_while(|stmt| matches!(stmt, Stmt::Inst(_)));
        let start = straight.into_iter().find_map(set_value)?;
        (sets == 1 && jumps == 1).then_some(Counted { body, counter, start, step, exit })
    }
}

/// The first local that a condition reads.
fn tested_local(program: &Program, value: Value, depth: u32) -> Option<Local> {
    match program[value].op {
        Op::Get(local) => Some(local),
        _ => program[value].args.iter().find_map(|&arg| tested_local(program, arg, depth.checked_sub(1)?)),
    }
}
