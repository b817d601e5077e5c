//! Fits memory ordering to WGSL, which has relaxed atomics, workgroup barriers, and nothing else.
//!
//! Needs `retype_memory`. Afterwards every atomic is relaxed and every barrier is a control barrier of the workgroup,
//! though perhaps in divergent code, which `flatten` mends.
//!
//! - A fence that works only together with a control barrier goes, and the control barriers cover its memory instead.
//! - Where data may be handed over through an atomic, each fence, release and acquire becomes a control barrier.
//! - If that hand-over may cross workgroups, no barrier can help, and the module is refused.
//!
//! ```text
//! MemoryBarrier buffers; ..; ControlBarrier    =>    ..; ControlBarrier buffers
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{MemorySemantics as Semantics, Scope};

use crate::Result;
use crate::ir::{Atomic, AtomicOp, Builder, Op, Program, Rewrite, SideTable, Space, Stmt, Type, Value, Var, walk};
use crate::passes::Context;

const STORAGE: Semantics = Semantics::UNIFORM_MEMORY.union(Semantics::CROSS_WORKGROUP_MEMORY);
const BOTH_WAYS: Semantics = Semantics::ACQUIRE_RELEASE.union(Semantics::SEQUENTIALLY_CONSISTENT);
const ACQUIRES: Semantics = BOTH_WAYS.union(Semantics::ACQUIRE);
const RELEASES: Semantics = BOTH_WAYS.union(Semantics::RELEASE);
/// How many instructions deep an address is looked at, to see that a loop does not move it.
const ADDRESS_DEPTH: u32 = 6;

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let Timeline { accesses, orderings } = Timeline::of(program);
    let crossing = orderings.iter().filter(|point| point.storage && reaches_other_workgroups(point.scope));
    let in_storage: Vec<_> = accesses.iter().filter(|access| program[access.var].space == Space::Storage).collect();
    let crossing: Vec<_> = crossing.collect();
    if let Some(culprit) = hand_over(program, &crossing, &in_storage).or(by_flag(program, &crossing, &in_storage)) {
        return Err(program.refuse(
            culprit,
            "it orders memory across workgroups, but WebGPU's atomics are relaxed and its barriers end at the \
             workgroup; split the work into two dispatches, or use another backend",
        ));
    }
    let is_native = |point: &&Ordering| {
        matches!(program[point.value].op, Op::Barrier { execution: Some(Scope::Workgroup | Scope::Subgroup), .. })
    };
    let (native, others): (Vec<_>, Vec<_>) = orderings.iter().partition(is_native);
    let all: Vec<_> = accesses.iter().collect();
    let becomes_barriers = hand_over(program, &others, &all).or(by_flag(program, &others, &all)).is_some();
    let fences_storage = others.iter().any(|point| point.storage);
    let shares_storage = in_storage.iter().any(|access| access.writes);
    let shares_workgroup = in_storage.len() < accesses.len();
    let covers_storage: FxHashSet<Value> =
        native.iter().filter(|point| point.storage).map(|point| point.value).collect();

    let count = program.rewrite(|b, value, inst| {
        let storage = shares_storage && (fences_storage || covers_storage.contains(&value));
        let mut memory = Semantics::empty();
        memory.set(Semantics::UNIFORM_MEMORY, storage);
        memory.set(Semantics::WORKGROUP_MEMORY, shares_workgroup || !storage);
        match inst.op {
            Op::Barrier { execution: Some(scope), .. } if reaches_other_workgroups(scope) => {
                Err(b.program.refuse(value, "it waits for other workgroups, which WebGPU cannot do"))
            }
            Op::Barrier { execution, memory: scope, .. } => {
                let waits = execution.is_some_and(|execution| execution != Scope::Invocation);
                if waits || becomes_barriers && scope != Scope::Invocation {
                    barrier(b, memory);
                }
                Ok(Rewrite::Remove)
            }
            Op::Atomic(atomic) if !atomic.semantics.is_empty() => {
                if becomes_barriers && atomic.semantics.intersects(RELEASES) {
                    barrier(b, memory);
                }
                let relaxed =
                    b.emit(Op::Atomic(Atomic { semantics: Semantics::empty(), ..atomic }), inst.ty, &inst.args);
                if becomes_barriers && atomic.semantics.intersects(ACQUIRES) {
                    barrier(b, memory);
                }
                Ok(Rewrite::Replace(relaxed))
            }
            _ => Ok(Rewrite::Keep),
        }
    })?;
    cx.changed("barriers and ordered atomics fitted to WebGPU", count);
    Ok(())
}

fn reaches_other_workgroups(scope: Scope) -> bool {
    !matches!(scope, Scope::Workgroup | Scope::Subgroup | Scope::Invocation)
}

/// Emits a control barrier, or widens the one that stands just before.
fn barrier(b: &mut Builder, memory: Semantics) {
    if let Some(&Stmt::Inst(previous)) = b.list.last()
        && let Op::Barrier { semantics, .. } = &mut b.program[previous].op
    {
        *semantics |= memory;
        return;
    }
    let semantics = memory | Semantics::ACQUIRE_RELEASE;
    b.emit(Op::Barrier { execution: Some(Scope::Workgroup), memory: Scope::Workgroup, semantics }, Type::Void, &[]);
}

/// The first and the last place in program order at which something may run. In a loop they are the loop's own ends.
#[derive(Clone, Copy)]
struct When {
    first: usize,
    last: usize,
}

impl When {
    const NEVER: Self = Self { first: usize::MAX, last: 0 };

    fn or(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }
}

/// An access to memory that other invocations can write.
#[derive(Clone, Copy)]
struct SharedAccess {
    when: When,
    var: Var,
    pointer: Value,
    writes: bool,
    is_atomic: bool,
    /// It is volatile or coherent.
    is_polled: bool,
    /// Its result is used.
    observes: bool,
    /// A loop repeats it at one address, and does nothing else with shared memory.
    spins: bool,
}

/// A barrier, or an atomic that is not relaxed.
struct Ordering {
    when: When,
    value: Value,
    scope: Scope,
    semantics: Semantics,
    storage: bool,
    /// It is a control barrier, or a fence that one follows before any access.
    meets: bool,
}

struct Timeline {
    accesses: Vec<SharedAccess>,
    orderings: Vec<Ordering>,
}

impl Timeline {
    fn of(program: &Program) -> Self {
        let mut used = SideTable::<Value, bool>::default();
        let mut note_uses = |stmt: &Stmt| match stmt {
            Stmt::Inst(value) => program[*value].args.iter().for_each(|&arg| used[arg] = true),
            _ => {
                if let Some(operand) = stmt.operand() {
                    used[operand] = true;
                }
            }
        };
        for body in program.bodies() {
            walk(body, &mut note_uses);
        }
        let mut placed = Vec::new();
        place(program.entry(), &mut placed);
        place_functions(program, &mut placed);

        let mut spinning = FxHashSet::default();
        find_spins(program, program.entry(), &mut spinning);

        let (mut accesses, mut orderings) = (Vec::new(), Vec::<Ordering>::new());
        // The orderings from this one on have had no access after them.
        let mut first_open = 0;
        for (value, when) in placed {
            let inst = &program[value];
            let (atomic, writes) = match inst.op {
                Op::Barrier { execution, memory: scope, semantics } if scope != Scope::Invocation => {
                    // Old compilers name the memory and leave out the order.
                    let order =
                        if semantics.intersects(ACQUIRES | RELEASES) { semantics } else { Semantics::ACQUIRE_RELEASE };
                    orderings.push(Ordering {
                        when,
                        value,
                        scope,
                        semantics: order,
                        storage: semantics.intersects(STORAGE),
                        meets: false,
                    });
                    if execution.is_some() {
                        for point in &mut orderings[first_open..] {
                            point.meets = true;
                        }
                        first_open = orderings.len();
                    }
                    continue;
                }
                Op::Call(_) => {
                    first_open = orderings.len();
                    continue;
                }
                Op::Load(_) => (None, false),
                Op::Store(_) => (None, true),
                Op::Atomic(atomic) => (Some(atomic), atomic.op != AtomicOp::Load),
                _ => continue,
            };
            let (pointer, is_atomic) = (inst.args[0], atomic.is_some());
            let Some(var) = program[pointer].op.variable() else { continue };
            let space = program[var].space;
            if matches!(space, Space::Storage | Space::Workgroup) {
                let is_polled =
                    matches!(inst.op, Op::Load(flags) | Op::Store(flags) if program[var].is_polled_by(flags));
                let (observes, spins) = (used[value], spinning.contains(&value));
                accesses.push(SharedAccess { when, var, pointer, writes, is_atomic, is_polled, observes, spins });
                first_open = orderings.len();
            }
            if let Some(Atomic { scope, semantics, .. }) =
                atomic.filter(|atomic| atomic.semantics.intersects(ACQUIRES | RELEASES))
            {
                let storage = space == Space::Storage || semantics.intersects(STORAGE);
                orderings.push(Ordering { when, value, scope, semantics, storage, meets: false });
                first_open = orderings.len();
            }
        }
        Self { accesses, orderings }
    }
}

/// Lists the instructions in order. Places count from one, and a loop's ends lie outside those of its instructions.
fn place(list: &[Stmt], placed: &mut Vec<(Value, When)>) {
    for stmt in list {
        let first = 2 * placed.len() + 1;
        match stmt {
            Stmt::Inst(value) => placed.push((*value, When { first: first + 1, last: first + 1 })),
            Stmt::Loop { body, .. } => {
                let mut inside = Vec::new();
                walk(body, &mut |stmt| {
                    if let Stmt::Inst(value) = stmt {
                        inside.push(*value);
                    }
                });
                let when = When { first, last: first + 2 * inside.len() };
                placed.extend(inside.into_iter().map(|value| (value, when)));
            }
            _ => stmt.lists().for_each(|nested| place(nested, placed)),
        }
    }
}

/// Lists the instructions of each function, as running whenever any call of it does.
fn place_functions(program: &Program, placed: &mut Vec<(Value, When)>) {
    let (mut of_calls, mut seen) = (FxHashMap::default(), 0);
    for func in program.callers_first() {
        for &(value, when) in &placed[seen..] {
            if let Some(callee) = program[value].op.callee() {
                let so_far = of_calls.entry(callee).or_insert(When::NEVER);
                *so_far = when.or(*so_far);
            }
        }
        seen = placed.len();
        let when = of_calls.get(&func).copied().unwrap_or(When::NEVER);
        walk(program.body(Some(func)), &mut |stmt| {
            if let Stmt::Inst(value) = *stmt {
                placed.push((value, when));
            }
        });
    }
}

/// Adds each load that is all that a loop does with shared memory, at an address that stays put. Gives how many such
/// accesses and control barriers the list has, and the last.
fn find_spins(program: &Program, list: &[Stmt], spinning: &mut FxHashSet<Value>) -> (usize, Option<Value>) {
    let is_shared = |pointer: Value| {
        program[pointer]
            .op
            .variable()
            .is_some_and(|var| matches!(program[var].space, Space::Storage | Space::Workgroup))
    };
    let (mut count, mut last) = (0, None);
    for stmt in list {
        if let Stmt::Inst(value) = *stmt {
            let inst = &program[value];
            let accesses = matches!(inst.op, Op::Load(_) | Op::Store(_) | Op::Atomic(_)) && is_shared(inst.args[0]);
            if accesses || matches!(inst.op, Op::Barrier { execution: Some(_), .. }) {
                (count, last) = (count + 1, Some(value));
            }
        }
        for nested in stmt.lists() {
            let (inside, found) = find_spins(program, nested, spinning);
            if let (Stmt::Loop { .. }, 1, Some(only)) = (stmt, inside, found)
                && matches!(program[only].op, Op::Load(_))
                && !reads_a_local(program, program[only].args[0], ADDRESS_DEPTH)
            {
                spinning.insert(only);
            }
            (count, last) = (count + inside, found.or(last));
        }
    }
    (count, last)
}

fn reads_a_local(program: &Program, value: Value, depth: u32) -> bool {
    let inst = &program[value];
    depth == 0 || matches!(inst.op, Op::Get(_)) || inst.args.iter().any(|&arg| reads_a_local(program, arg, depth - 1))
}

/// As [`hand_over`], where the flag is a volatile or coherent location and not an atomic.
///
/// Most such locations are plain data that a barrier shares. So a read counts as that of a flag only if it spins, or if
/// a fence follows it that does more than serve a barrier.
fn by_flag(program: &Program, orderings: &[&Ordering], accesses: &[&SharedAccess]) -> Option<Value> {
    let has_spin = accesses.iter().any(|access| access.is_polled && access.spins);
    let fences: Vec<_> = orderings.iter().copied().filter(|point| has_spin || !point.meets).collect();
    let last_fence = fences.iter().map(|point| point.when.last).max()?;
    let as_atomic = |access: &&SharedAccess| {
        let is_flag = access.writes || access.spins || access.when.first < last_fence;
        SharedAccess { is_atomic: access.is_atomic || access.is_polled && is_flag, ..**access }
    };
    let as_atomics: Vec<SharedAccess> = accesses.iter().map(as_atomic).collect();
    hand_over(program, &fences, &as_atomics.iter().collect::<Vec<_>>())
}

/// One of `orderings` that may be handing data over: one invocation touches a variable and then writes an atomic,
/// another reads an atomic and then touches that variable, and one of the two touches is a write.
fn hand_over(program: &Program, orderings: &[&Ordering], accesses: &[&SharedAccess]) -> Option<Value> {
    let atomics = || accesses.iter().filter(|access| access.is_atomic);
    let signal = atomics().filter(|access| access.writes).map(|access| access.when.last).max()?;
    let observer = atomics().filter(|access| access.observes).map(|access| access.when.first).min()?;

    // Even relaxed atomics keep their order on one location.
    let location = |access: &&SharedAccess| (access.var, &program[access.pointer].args);
    let one_location = atomics().all(|access| Some(location(access)) == atomics().next().map(location));
    let mut touches: FxHashMap<Option<Var>, (When, When)> = FxHashMap::default();
    for access in accesses.iter().filter(|access| !(access.is_atomic && one_location)) {
        let memory = Some(access.var).filter(|&var| !program[var].aliased);
        let (any, writes) = touches.entry(memory).or_insert((When::NEVER, When::NEVER));
        *any = any.or(access.when);
        *writes = if access.writes { writes.or(access.when) } else { *writes };
    }
    let conflicts = |before: usize, after: usize| {
        let spans = |early: When, late: When| early.first < before && late.last > after;
        touches.values().any(|&(any, writes)| spans(any, writes) || spans(writes, any))
    };

    let with = |semantics: Semantics| orderings.iter().filter(move |point| point.semantics.intersects(semantics));
    let release = with(RELEASES).filter(|point| point.when.first <= signal).max_by_key(|point| point.when.last);
    let acquire = with(ACQUIRES).filter(|point| point.when.last >= observer).min_by_key(|point| point.when.first);
    // Sequential consistency also keeps a write before a later read of another location.
    let first_signal = atomics().filter(|access| access.writes).map(|access| access.when.first).min()?;
    let reads_later = !one_location && atomics().any(|access| access.observes && access.when.last > first_signal);
    let point = (release.filter(|point| conflicts(point.when.last, observer)))
        .or(acquire.filter(|point| conflicts(signal, point.when.first)))
        .or(with(Semantics::SEQUENTIALLY_CONSISTENT).next().filter(|_| reads_later));
    point.map(|point| point.value)
}
