//! Forwards locals, folds constants, and removes the branches that they decide. It is not a general optimizer: it
//! exists so that pointers become visible and dead illegal code disappears.
//!
//! ```text
//! l = 4; if l > 3 { a(l) } else { b() }    =>    l = 4; a(4)
//! ```
//!
//! One walk does it all. A local's known value stays good until the next statement in program order that sets it, and
//! does not enter a loop that holds such a statement.

use std::mem::take;

use smallvec::SmallVec;

use super::Context;
use crate::Result;
use crate::ir::{Case, Label, Local, Op, Program, Role, SideTable, Stmt, Value};

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let mut survey = Survey::default();
    for body in program.bodies() {
        survey.list(program, body);
    }
    let mut simplifier = Simplifier {
        program,
        survey,
        replaced: SideTable::default(),
        known: SideTable::default(),
        forgotten: Vec::new(),
        loops: Vec::new(),
        breaks: SideTable::default(),
        ends_program: SideTable::default(),
        decided: 0,
        spliced: false,
    };
    for owner in simplifier.program.body_owners() {
        let body = take(simplifier.program.body_mut(owner));
        let (mut body, _) = simplifier.scope(body, true);
        body.pop_if(|last| matches!(last, Stmt::Return));
        *simplifier.program.body_mut(owner) = body;
    }
    cx.changed("branches decided by constants", simplifier.decided);
    cx.may_find_more |= simplifier.decided > 0 || simplifier.spliced;
    Ok(())
}

/// Positions in program order.
#[derive(Default)]
struct Survey {
    next: u32,
    position: SideTable<Value, u32>,
    /// The first position of each loop, and the one after its last.
    extent: SideTable<Label, (u32, u32)>,
    sets: SideTable<Local, SmallVec<[u32; 4]>>,
    contents: SideTable<Local, Contents>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Contents {
    #[default]
    Nothing,
    Always(Value),
    Various,
}

impl Survey {
    fn list(&mut self, program: &Program, list: &[Stmt]) {
        for stmt in list {
            let start = self.next;
            self.next += 1;
            let Stmt::Inst(value) = *stmt else {
                for nested in stmt.lists() {
                    self.list(program, nested);
                }
                if let Some(label) = stmt.label() {
                    self.extent[label] = (start, self.next);
                }
                continue;
            };
            if let Op::Set(_) | Op::Get(_) = program[value].op {
                self.position[value] = start;
            }
            if let Op::Set(local) = program[value].op {
                let stored = program[value].args[0];
                let same = [Contents::Nothing, Contents::Always(stored)].contains(&self.contents[local]);
                self.contents[local] =
                    if same && program[stored].op.is_constant() { Contents::Always(stored) } else { Contents::Various };
                self.sets[local].push(start);
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Known {
    value: Value,
    since: u32,
    /// The position of the next statement that sets the local.
    until: u32,
}

struct Simplifier<'p> {
    program: &'p mut Program,
    survey: Survey,
    replaced: SideTable<Value, Option<Value>>,
    known: SideTable<Local, Option<Known>>,
    /// What `known` held before, for when a scope ends.
    forgotten: Vec<(Local, Option<Known>)>,
    /// The extents of the enclosing loops, outermost first.
    loops: Vec<(u32, u32)>,
    breaks: SideTable<Label, usize>,
    /// Blocks after which the program ends.
    ends_program: SideTable<Label, bool>,
    decided: usize,
    spliced: bool,
}

impl Simplifier<'_> {
    /// The simplified list, and whether control can run off its end.
    fn scope(&mut self, list: Vec<Stmt>, is_last: bool) -> (Vec<Stmt>, bool) {
        let (mut out, mark) = (Vec::with_capacity(list.len()), self.forgotten.len());
        let continues = self.append(list, is_last, &mut out);
        for (local, earlier) in self.forgotten.drain(mark..).rev() {
            self.known[local] = earlier;
        }
        (out, continues)
    }

    fn append(&mut self, list: Vec<Stmt>, is_last: bool, out: &mut Vec<Stmt>) -> bool {
        let count = list.len();
        list.into_iter().enumerate().all(|(at, stmt)| {
            let Stmt::Inst(value) = stmt else { return self.control(stmt, is_last && at + 1 == count, out) };
            match self.instruction(value) {
                Some(simpler) => {
                    self.replaced[value] = Some(simpler);
                    self.program.inherit_name(value, simpler);
                }
                None => out.push(Stmt::Inst(value)),
            }
            true
        })
    }

    /// Says whether control goes on after the statement.
    fn control(&mut self, mut stmt: Stmt, is_last: bool, out: &mut Vec<Stmt>) -> bool {
        if let Some(operand) = stmt.operand_mut() {
            *operand = self.replaced[*operand].unwrap_or(*operand);
        }
        let decision = stmt.operand().and_then(|operand| self.program.constant(operand));
        self.decided += usize::from(decision.is_some());
        let (stmt, continues) = match (stmt, decision) {
            (stmt @ Stmt::Inst(_), _) => (stmt, true),
            (Stmt::If { then, otherwise, .. }, Some(taken)) => {
                return self.append(if taken != 0 { then } else { otherwise }, is_last, out);
            }
            (Stmt::If { condition, then, otherwise, hint }, None) => {
                let (then, otherwise) = (self.scope(then, is_last), self.scope(otherwise, is_last));
                (Stmt::If { condition, then: then.0, otherwise: otherwise.0, hint }, then.1 || otherwise.1)
            }
            (Stmt::Switch { label, cases, .. }, Some(selected)) => {
                let matched = cases.iter().position(|case| case.literals.contains(&(selected as u32)));
                let first = matched.or(cases.iter().position(|case| case.is_default)).unwrap_or(0);
                return self.block(
                    label,
                    cases.into_iter().skip(first).flat_map(|case| case.body).collect(),
                    is_last,
                    out,
                );
            }
            (Stmt::Switch { label, selector, cases }, None) => {
                let mut runs_off = true;
                let mut simplify = |case: Case| {
                    let body;
                    (body, runs_off) = self.scope(case.body, false);
                    Case { body, ..case }
                };
                let cases = cases.into_iter().map(&mut simplify).collect();
                (Stmt::Switch { label, selector, cases }, runs_off || self.breaks[label] > 0)
            }
            (Stmt::Loop { label, body, hint }, _) => {
                self.loops.push(self.survey.extent[label]);
                let body = self.scope(body, false).0;
                self.loops.pop();
                (Stmt::Loop { label, body, hint }, self.breaks[label] > 0)
            }
            (Stmt::Block { label, body }, _) => return self.block(label, body, is_last, out),
            (Stmt::Break(label), _) if !self.ends_program[label] => {
                self.breaks[label] += 1;
                (Stmt::Break(label), false)
            }
            (Stmt::Break(_) | Stmt::Return, _) => (Stmt::Return, false),
        };
        out.push(stmt);
        continues
    }

    fn block(&mut self, label: Label, body: Vec<Stmt>, is_last: bool, out: &mut Vec<Stmt>) -> bool {
        if is_last {
            self.ends_program[label] = true;
            return self.append(body, true, out);
        }
        let (mut body, runs_off) = self.scope(body, false);
        let continues = runs_off || self.breaks[label] > 0;
        self.breaks[label] -= drop_final_breaks(&mut body, label);
        self.spliced |= self.breaks[label] == 0;
        if self.breaks[label] == 0 {
            out.append(&mut body)
        } else {
            out.push(Stmt::Block { label, body })
        }
        continues
    }

    /// What the instruction equals, if it need not stay.
    fn instruction(&mut self, value: Value) -> Option<Value> {
        let changed = self.program[value].args.iter().any(|&arg| self.replaced[arg].is_some());
        if changed {
            for arg in self.program[value].args.iter_mut() {
                *arg = self.replaced[*arg].unwrap_or(*arg);
            }
        }
        let (inst, position) = (&self.program[value], self.survey.position[value]);
        match inst.op {
            Op::Set(local) => {
                let stored = inst.args[0];
                if let (Some(name), false) = (self.program[local].name.clone(), self.program[stored].op.is_constant()) {
                    self.program.value_names.entry(stored).or_insert(name);
                }
                self.learn(local, stored, position);
                None
            }
            // Each call changes its results.
            Op::Get(local) if matches!(self.program[local].role, Role::Result(_)) => self.constant_contents(local),
            Op::Get(local) => {
                let known = self.recall(local, position);
                if known.is_none() {
                    self.learn(local, value, position);
                }
                known
            }
            // Folding looks one instruction up, and that one's operands may have changed.
            _ if changed || matches!(inst.op, Op::Extract(_) | Op::Construct | Op::FromInteger | Op::Alu(_)) => {
                let inst = inst.clone();
                self.program.simplified(&inst)
            }
            _ => None,
        }
    }

    fn learn(&mut self, local: Local, value: Value, since: u32) {
        let sets = &self.survey.sets[local];
        let until = sets.get(sets.partition_point(|&set| set <= since)).copied().unwrap_or(u32::MAX);
        self.forgotten.push((local, self.known[local].replace(Known { value, since, until })));
    }

    /// The one constant that the local is ever set to.
    fn constant_contents(&mut self, local: Local) -> Option<Value> {
        match self.survey.contents[local] {
            Contents::Nothing => Some(self.program.splat(self.program[local].ty, 0)),
            Contents::Always(constant) => Some(constant),
            Contents::Various => None,
        }
    }

    fn recall(&mut self, local: Local, position: u32) -> Option<Value> {
        if let Some(constant) = self.constant_contents(local) {
            return Some(constant);
        }
        let known = self.known[local]?;
        let entered_since = self.loops.get(self.loops.partition_point(|extent| extent.0 < known.since));
        (known.until >= entered_since.map_or(position, |extent| extent.1)).then_some(known.value)
    }
}

/// Removes the breaks from `label` that its end follows anyway, and counts them.
fn drop_final_breaks(list: &mut Vec<Stmt>, label: Label) -> usize {
    let dropped = list.pop_if(|last| matches!(last, Stmt::Break(target) if *target == label)).is_some();
    let nested = match list.last_mut() {
        Some(last @ Stmt::If { .. }) => last.lists_mut().map(|arm| drop_final_breaks(arm, label)).sum(),
        _ => 0,
    };
    usize::from(dropped) + nested
}
