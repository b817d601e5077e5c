//! What the shape of the program says about its locals, before any range is known.

use crate::ir::{Label, Local, Op, Program, SideTable, Stmt, Value};

/// How many of the latest assignments are followed past the end of a construct. The cap keeps the search linear.
const FOLLOWED: usize = 64;

#[derive(Default)]
pub struct Locals {
    /// Some `Get` may come before every `Set`, and so may give anything.
    pub maybe_unset: SideTable<Local, bool>,
    /// The `Set`s, directly in a loop's body, whose value only the next turn can read. What holds at the end of the
    /// body therefore holds for that value: `do { .. i = i + 1 } while (i < 16)` never reads 16.
    pub for_next_turn: SideTable<Value, bool>,
}

pub fn survey(program: &Program) -> Locals {
    let mut survey = Survey {
        program,
        found: Locals::default(),
        place: SideTable::default(),
        reads: SideTable::default(),
        set: SideTable::default(),
        log: Vec::new(),
        exits: SideTable::default(),
    };
    for (at, value) in program.instructions().into_iter().enumerate() {
        survey.place[value] = at;
        if let Op::Get(local) = program[value].op {
            survey.reads[local].get_or_insert((at, at)).1 = at;
        }
    }
    survey.list(&program.body);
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
    exits: SideTable<Label, Join>,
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
        for stmt in list {
            match *stmt {
                Stmt::Inst(value) => match self.program[value].op {
                    Op::Get(local) => self.found.maybe_unset[local] |= !self.set[local],
                    Op::Set(local) => {
                        self.assign(local);
                        fresh.extend(self.reads[local].filter(|reads| self.place[value] < reads.0).map(|_| local));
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

    fn construct(&mut self, stmt: &Stmt) {
        let start = self.log.len();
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
            self.log.drain(start..).for_each(|local| self.set[local] = false);
        }
        let common = stmt.label().map_or(join.common, |label| self.exits[label].common.take());
        common.into_iter().flatten().for_each(|local| self.assign(local));
    }
}
