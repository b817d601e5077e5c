//! Gives one test to the accesses in a straight run whose indices differ by constants, so that the driver can still
//! make one wide access of them.
//!
//! ```text
//! a[i] = x; a[i + 1] = y    =>    if i < saturating_sub(length(a), 1) { a[i] = x; a[i + 1] = y }
//!                                 else { the same, which get their guards }
//! ```
//!
//! Loads move up to the first of their group, and stores down to the last. Neither passes an access that may touch the
//! same bytes, unless both are loads.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Ranges, clamps, mark_in_range, open_index};
use crate::Flavour;
use crate::ir::{Alu, Builder, Local, Op, Program, Space, Stmt, Type, Value, Var};
use crate::passes::Context;

/// The most accesses in a group, and the most groups that are open at once.
const MOST_MEMBERS: usize = 16;
const MOST_OPEN: usize = 8;

/// An offset beyond this is part of the base. It keeps the distances within a group from overflowing.
const MOST_OFFSET: i32 = 1 << 20;

/// About how many statements a group adds for each member.
const GROWTH: usize = 8;

/// The widest access of any GPU, in bytes.
const WIDEST: u32 = 16;

struct Member {
    access: Value,
    /// Of its statement.
    position: usize,
    /// Which index of its path selects in the run-time array, and how far that is from the base.
    at: usize,
    offset: i32,
}

struct Group {
    var: Var,
    base: Value,
    writes: bool,
    members: SmallVec<[Member; 4]>,
}

/// Gives the number of groups that now share a test. `budget` is how many statements may be added.
pub fn run(program: &mut Program, cx: &Context, known: &mut Ranges, budget: &mut usize) -> usize {
    // Through wgpu on an H200, one test for the last stores of a matrix product made all of it 8% slower.
    if cx.target.flavour == Flavour::Wgsl {
        return 0;
    }
    let mut count = 0;
    for owner in program.body_owners() {
        let mut body = std::mem::take(program.body_mut(owner));
        count += merge(program, cx, known, budget, &mut body);
        *program.body_mut(owner) = body;
    }
    count
}

fn merge(program: &mut Program, cx: &Context, known: &mut Ranges, budget: &mut usize, list: &mut Vec<Stmt>) -> usize {
    let mut count = 0;
    for stmt in list.iter_mut().filter(|stmt| !matches!(stmt, Stmt::Inst(_))) {
        for nested in stmt.lists_mut() {
            count += merge(program, cx, known, budget, nested);
        }
    }
    let mut groups = find(program, known, list);
    groups.retain(|group| {
        let growth = GROWTH * group.members.len();
        let is_kept = group.is_worth_it(program, cx) && growth <= *budget;
        *budget -= if is_kept { growth } else { 0 };
        is_kept
    });
    if groups.is_empty() {
        return count;
    }
    let group_at: FxHashMap<usize, &Group> =
        groups.iter().flat_map(|group| group.members.iter().map(move |member| (member.position, group))).collect();
    let mut b = Builder::new(program);
    for (position, stmt) in std::mem::take(list).into_iter().enumerate() {
        let Some(group) = group_at.get(&position) else {
            b.list.push(stmt);
            continue;
        };
        let meeting_point = if group.writes { group.members.len() - 1 } else { 0 };
        if position == group.members[meeting_point].position {
            group.emit(&mut b, known);
        }
        if !group.writes {
            b.list.push(stmt);
        }
    }
    *list = b.list;
    count + groups.len()
}

fn find(program: &Program, known: &Ranges, list: &[Stmt]) -> Vec<Group> {
    let (mut open, mut closed) = (Vec::<Group>::new(), Vec::new());
    let mut close = |open: &mut Vec<Group>, ends: &dyn Fn(&Group) -> bool| {
        closed.extend(open.extract_if(.., |group| ends(group)).filter(|group| group.members.len() > 1));
    };
    for (position, stmt) in list.iter().enumerate() {
        let Stmt::Inst(access) = *stmt else {
            close(&mut open, &|_| true);
            continue;
        };
        let inst = &program[access];
        let (var, writes) = match (inst.op, inst.args.first().map(|&path| program[path].op)) {
            (Op::Load(flags) | Op::Store(flags), Some(Op::Element(var))) if !program[var].is_polled_by(flags) => {
                (var, matches!(inst.op, Op::Store(_)))
            }
            (Op::Set(_), _) => continue,
            (op, _) => {
                if op.is_access() || op.has_effects() {
                    close(&mut open, &|_| true);
                }
                continue;
            }
        };
        let place = place(program, known, inst.pointer());
        let is_own = |group: &Group| {
            (group.var, group.writes) == (var, writes)
                && place.is_some_and(|(base, ..)| base == group.base)
                && group.members.len() < MOST_MEMBERS
        };
        close(&mut open, &|group| !is_own(group) && (writes || group.writes) && may_overlap(program, var, group.var));
        let Some((base, at, offset)) = place else { continue };
        let member = Member { access, position, at, offset };
        if let Some(group) = open.iter_mut().find(|group| is_own(group)) {
            group.members.push(member);
            continue;
        }
        if open.len() == MOST_OPEN {
            let oldest = open[0].members[0].position;
            close(&mut open, &|group| group.members[0].position == oldest);
        }
        open.push(Group { var, base, writes, members: [member].into_iter().collect() });
    }
    close(&mut open, &|_| true);
    closed
}

/// The base of a path's open index, its position in the path, and its offset, if all other indices are constants.
fn place(program: &Program, known: &Ranges, path: Value) -> Option<(Value, usize, i32)> {
    let (_, at) = open_index(program, known, path)?;
    let indices = &program[path].args;
    if !indices[at + 1..].iter().all(|&index| program[index].op.is_constant()) {
        return None;
    }
    let (mut base, mut offset) = (indices[at], 0);
    // Sums of several constants are rare, and short.
    for _ in 0..4 {
        let (Op::Alu(op), &[a, b]) = (program[base].op, &program[base].args[..]) else { break };
        let (rest, step) = match (op, program.signed_constant(a), program.signed_constant(b)) {
            (Alu::IAdd, _, Some(step)) => (a, step),
            (Alu::IAdd, Some(step), _) => (b, step),
            (Alu::ISub, _, Some(step)) => (a, -step),
            _ => break,
        };
        if step.abs() > MOST_OFFSET.into() {
            break;
        }
        (base, offset) = (rest, offset + step as i32);
    }
    Some((base, at, offset))
}

fn may_overlap(program: &Program, a: Var, b: Var) -> bool {
    let binding = |var: Var| program[var].resource.map(|resource| resource.reflected);
    let is_memory_of_caller = |var: Var| matches!(program[var].space, Space::Storage | Space::Uniform);
    is_memory_of_caller(a) && (binding(a) == binding(b) || program[a].aliased || program[b].aliased)
}

impl Group {
    /// The least offset, and how far the greatest is from it.
    fn extent(&self) -> (i32, u32) {
        let offsets = || self.members.iter().map(|member| member.offset);
        let least = offsets().min().unwrap_or(0);
        (least, offsets().max().unwrap_or(0).abs_diff(least))
    }

    /// A test replaces several tests at a gain. It replaces clamps only where the driver may widen the loads, since
    /// a branch keeps other loads from starting early.
    fn is_worth_it(&self, program: &Program, cx: &Context) -> bool {
        let variable = &program[self.var];
        if self.writes || !clamps::has_first_element(cx, variable) {
            return true;
        }
        let (span, stride) = (self.extent().1, variable.shape.runtime_array().map_or(0, |(_, stride)| stride));
        span >= 3 && (span as usize) < self.members.len() && stride <= WIDEST / 2
    }

    /// Emits the test and both versions of the accesses. Each load is left as the `Get` of its result.
    fn emit(&self, b: &mut Builder, known: &mut Ranges) {
        b.origin = b.program[self.members[0].access].origin;
        let (least, span) = self.extent();
        let first = b.with_constant(Builder::add, self.base, least as u64);
        let length = b.emit(Op::Length(self.var), Type::I32, &[]);
        let inside = b.formula([first, length], |[first, length]| first.lt(length.max(span) - span));
        let result = |member: &Member| (!self.writes).then(|| b.local(b.ty(member.access)));
        let results: SmallVec<[Option<Local>; 4]> = self.members.iter().map(result).collect();
        let [fast, slow] = [true, false].map(|is_inside| {
            let accesses = |b: &mut Builder| {
                for (member, &result) in self.members.iter().zip(&results) {
                    let path = self.repeat(b, member, result);
                    if is_inside {
                        mark_in_range(b.program, known, path);
                    }
                }
            };
            let all_stray = !is_inside && span == 0 && self.writes;
            if all_stray { Vec::new() } else { b.nested(accesses).0 }
        });
        b.list.push(Stmt::branch(inside, fast, slow));
        for (member, result) in self.members.iter().zip(results) {
            if let Some(result) = result {
                b.program.edit(member.access, |load| (load.op, load.args) = (Op::Get(result), SmallVec::new()));
            }
        }
    }

    /// Emits a member's access anew, and gives its path.
    fn repeat(&self, b: &mut Builder, member: &Member, result: Option<Local>) -> Value {
        let mut access = b.program[member.access].clone();
        b.origin = access.origin;
        let mut indices = b.program[access.pointer()].args.clone();
        indices[member.at] = b.with_constant(Builder::add, self.base, member.offset as u64);
        let path = b.emit(Op::Element(self.var), Type::Pointer, &indices);
        access.args[0] = path;
        let value = b.emit(access.op, access.ty, &access.args);
        if let Some(result) = result {
            b.set(result, value);
        }
        path
    }
}
