//! What the shape of the program says about its locals, before any range is known.

use crate::ir::{Label, Local, Op, Program, Role, SideTable, Stmt, Type, Value};

/// How many of the latest assignments are followed past the end of a construct. The cap keeps the search linear.
const FOLLOWED: usize = 64;

/// How many statements may lie between an `If` and the `Set`s and the `Get` of a value that it chooses.
const NEARBY: usize = 8;

#[derive(Default)]
pub struct Locals {
    /// The first `Get` that may come before every `Set`. A `Set` of [`Op::Unwritten`] does not count.
    pub unset_read: SideTable<Local, Option<Value>>,
    /// The `Set`s, directly in a loop's body, whose value only the next turn can read. What holds at the end of the
    /// body therefore holds for that value: `do { .. i = i + 1 } while (i < 16)` never reads 16.
    pub for_next_turn: SideTable<Value, bool>,
    /// For each `Get`: how many `Set`s of its local stand before it, and its innermost loop. Where one `Get` leads to
    /// another of the same local and version, both give the same value.
    pub version: SideTable<Value, (usize, Option<Label>)>,
    /// The `Get`s that join the arms of an `If`, as `a && b` does, with the operands of the equal `Select`.
    pub choice: SideTable<Value, Option<[Value; 3]>>,
}

pub fn survey(program: &Program) -> Locals {
    let mut survey = Survey {
        program,
        found: Locals::default(),
        place: SideTable::default(),
        reads: SideTable::default(),
        set: SideTable::default(),
        log: Vec::new(),
        sets_so_far: SideTable::default(),
        innermost_loop: None,
        exits: SideTable::default(),
        outside_constructs: None,
        before_calls: None,
    };
    for (at, value) in program.instructions().into_iter().enumerate() {
        match program[value].op {
            Op::Get(local) => survey.reads[local].get_or_insert((at, at)).1 = at,
            Op::Set(_) => survey.place[value] = at,
            _ => {}
        }
    }
    survey.list(program.entry());
    let before_calls = survey.before_calls.unwrap_or(0);
    for body in program.bodies().skip(1) {
        survey.forget(before_calls);
        survey.list(body);
    }
    survey.found
}

struct Survey<'a> {
    program: &'a Program,
    found: Locals,
    place: SideTable<Value, usize>,
    /// The places of a local's first and last `Get`.
    reads: SideTable<Local, Option<(usize, usize)>>,
    /// The locals that every path to here has set, as a table and in order.
    set: SideTable<Local, bool>,
    log: Vec<Local>,
    sets_so_far: SideTable<Local, usize>,
    innermost_loop: Option<Label>,
    exits: SideTable<Label, Join>,
    /// The length of the log where the outermost open construct starts.
    outside_constructs: Option<usize>,
    /// How much of the log holds at every call, and so in every function.
    before_calls: Option<usize>,
}

/// The paths that meet at the end of a construct.
#[derive(Default)]
struct Join {
    /// The length of the log where the construct starts.
    start: usize,
    /// What all of the paths so far have set since then.
    common: Option<Vec<Local>>,
}

impl Survey<'_> {
    fn assign(&mut self, local: Local) {
        if !std::mem::replace(&mut self.set[local], true) {
            self.log.push(local);
        }
    }

    /// Drops all but the first `kept` assignments.
    fn forget(&mut self, kept: usize) {
        for local in self.log.drain(kept..) {
            self.set[local] = false;
        }
    }

    fn arrive(&self, join: &mut Join) {
        let latest = &self.log[join.start.max(self.log.len().saturating_sub(FOLLOWED))..];
        join.common.get_or_insert_with(|| latest.to_vec()).retain(|&local| self.set[local]);
    }

    fn arrive_at(&mut self, label: Label) {
        let mut join = std::mem::take(&mut self.exits[label]);
        self.arrive(&mut join);
        self.exits[label] = join;
    }

    fn list(&mut self, list: &[Stmt]) {
        // The locals that this list has set ahead of their first `Get`.
        let mut fresh = rustc_hash::FxHashSet::default();
        let has_loop = list.iter().any(|stmt| matches!(stmt, Stmt::Loop { .. }));
        for (at, stmt) in list.iter().enumerate() {
            match *stmt {
                Stmt::Inst(value) => match self.program[value].op {
                    Op::Get(local) => {
                        if !self.set[local] && !matches!(self.program[local].role, Role::Parameter(_)) {
                            self.found.unset_read[local].get_or_insert(value);
                        }
                        self.found.version[value] = (self.sets_so_far[local], self.innermost_loop);
                        if let Some(choice) = self.choice(local, &list[..at]) {
                            self.found.choice[value] = Some(choice);
                        }
                    }
                    Op::Set(local) => {
                        if !matches!(self.program[self.program[value].args[0]].op, Op::Unwritten { .. }) {
                            self.assign(local);
                        }
                        self.sets_so_far[local] += 1;
                        if has_loop && self.reads[local].is_some_and(|reads| self.place[value] < reads.0) {
                            fresh.insert(local);
                        }
                    }
                    Op::Call(_) => {
                        self.before_calls.get_or_insert(self.outside_constructs.unwrap_or(self.log.len()));
                    }
                    _ => {}
                },
                Stmt::Break(label) => self.arrive_at(label),
                Stmt::Return => {}
                _ => self.construct(stmt),
            }
            let Stmt::Loop { body, .. } = stmt else { continue };
            for stmt in body {
                if let Stmt::Inst(value) = *stmt
                    && let Op::Set(local) = self.program[value].op
                {
                    let read_later = self.reads[local].is_some_and(|reads| reads.1 > self.place[value]);
                    self.found.for_next_turn[value] = fresh.contains(&local) && !read_later;
                }
            }
        }
    }

    /// The value of the `Set` of `local` among the last few instructions of `list`.
    fn last_set(&self, local: Local, list: &[Stmt]) -> Option<Value> {
        let values = list
            .iter()
            .rev()
            .take(NEARBY)
            .map_while(|stmt| if let Stmt::Inst(value) = stmt { Some(*value) } else { None });
        values.map(|value| &self.program[value]).find(|inst| inst.op == Op::Set(local)).map(|inst| inst.args[0])
    }

    /// A condition and two values, between which an `If` near the end of `list` chooses for a boolean `local`.
    fn choice(&self, local: Local, list: &[Stmt]) -> Option<[Value; 3]> {
        if self.program[local].ty != Type::BOOL || self.last_set(local, list).is_some() {
            return None;
        }
        let at = (0..list.len()).rev().take(NEARBY).find(|&at| !matches!(list[at], Stmt::Inst(_)))?;
        let Stmt::If { condition, then, otherwise, .. } = &list[at] else { return None };
        let left_by = |arm: &[Stmt]| self.last_set(local, if arm.is_empty() { &list[..at] } else { arm });
        Some([*condition, left_by(then)?, left_by(otherwise)?])
    }

    fn construct(&mut self, stmt: &Stmt) {
        let (start, outer_loop) = (self.log.len(), self.innermost_loop);
        if let Stmt::Loop { label, .. } = *stmt {
            self.innermost_loop = Some(label);
        }
        let outside = self.outside_constructs;
        self.outside_constructs.get_or_insert(start);
        let mut join = Join { start, common: None };
        if let Some(label) = stmt.label() {
            self.exits[label].start = start;
        }
        let mut lists = stmt.lists().peekable();
        while let Some(list) = lists.next() {
            self.list(list);
            let reaches_end = !list.last().is_some_and(Stmt::is_jump);
            match *stmt {
                Stmt::If { .. } if reaches_end => self.arrive(&mut join),
                // A case that runs on has set at least what a jump to the next one has.
                Stmt::Block { label, .. } | Stmt::Switch { label, .. } if reaches_end && lists.peek().is_none() => {
                    self.arrive_at(label);
                }
                _ => {}
            }
            self.forget(start);
        }
        (self.innermost_loop, self.outside_constructs) = (outer_loop, outside);
        let common = stmt.label().map_or(join.common, |label| self.exits[label].common.take());
        for local in common.into_iter().flatten() {
            self.assign(local);
        }
    }
}
