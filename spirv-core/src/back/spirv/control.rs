//! Writes the statement tree as blocks with merges. A `Block` is a switch with no cases.

use spirv::{LoopControl, Op as Spv, SelectionControl};

use super::{Dialect, Writer};
use crate::ir::{Case, Func, Label, LoopHint, LoopParts, Op, SideTable, StageOp, Stmt, Value};
use crate::spv::assembler::Id;

pub fn write(w: &mut Writer, dialect: &mut dyn Dialect, owner: Option<Func>) {
    let body = w.program.body(owner);
    let mut flow = Flow { w, dialect, owner, ends: SideTable::default(), is_open: true, in_tail: false };
    flow.list(body);
    if flow.is_open {
        flow.leave_function();
    }
}

/// A block that may be branched to.
#[derive(Clone, Copy, Default)]
struct Target {
    id: Id,
    is_reached: bool,
}

struct Flow<'a, 'p> {
    w: &'a mut Writer<'p>,
    dialect: &'a mut dyn Dialect,
    owner: Option<Func>,
    /// The block after each construct.
    ends: SideTable<Label, Target>,
    /// Whether the current block is reachable and still lacks its terminator.
    is_open: bool,
    /// Whether this is inside a continue construct, where even a block that is never reached must lead to the back edge.
    in_tail: bool,
}

impl Flow<'_, '_> {
    fn start(&mut self, id: Id) {
        self.w.asm.code.push(Spv::Label, &[&[id]]);
        self.w.wide = None;
        self.is_open = true;
    }

    /// Ends the current block, and says whether there was one.
    fn close(&mut self, op: Spv, operands: &[u32]) -> bool {
        if self.is_open {
            self.w.asm.code.push(op, &[operands]);
        }
        std::mem::take(&mut self.is_open)
    }

    /// Starts a merge block, which must exist even if nothing branches to it.
    fn merge(&mut self, target: Target) {
        self.start(target.id);
        if !target.is_reached && !self.in_tail {
            self.close(Spv::Unreachable, &[]);
        }
    }

    fn declare(&mut self, label: Label) -> Id {
        self.ends[label] = Target { id: self.w.asm.id(), is_reached: false };
        self.ends[label].id
    }

    fn leave(&mut self, label: Label) {
        let end = self.ends[label].id;
        self.ends[label].is_reached |= self.close(Spv::Branch, &[end]);
    }

    fn leave_function(&mut self) {
        match self.owner.and_then(|func| self.w.returned(func)) {
            Some(value) => self.close(Spv::ReturnValue, &[value]),
            None => self.close(Spv::Return, &[]),
        };
    }

    fn list(&mut self, list: &[Stmt]) {
        for stmt in list {
            match stmt {
                _ if !self.is_open => return,
                Stmt::Inst(value) => match self.w.program[*value].op {
                    Op::Stage(StageOp::Terminate) if self.w.asm.minor >= 6 => {
                        _ = self.close(Spv::TerminateInvocation, &[])
                    }
                    Op::Stage(StageOp::Kill | StageOp::Terminate) => _ = self.close(Spv::Kill, &[]),
                    _ => self.w.instruction(self.dialect, *value),
                },
                Stmt::If { condition, then, otherwise, hint } => self.branch(*condition, [then, otherwise], *hint),
                Stmt::Switch { label, selector, cases } => self.switch(*label, *selector, cases),
                Stmt::Loop { label, body, hint } => self.repeat(*label, body, *hint),
                Stmt::Block { label, body } => {
                    let (end, only, zero) = (self.declare(*label), self.w.asm.id(), self.w.asm.u32(0));
                    self.w.asm.code.push(Spv::SelectionMerge, &[&[end, 0]]);
                    self.close(Spv::Switch, &[zero, only]);
                    self.start(only);
                    self.list(body);
                    self.leave(*label);
                    self.merge(self.ends[*label]);
                }
                Stmt::Break(label) => self.leave(*label),
                Stmt::Return => self.leave_function(),
            }
        }
    }

    fn branch(&mut self, condition: Value, arms: [&[Stmt]; 2], hint: SelectionControl) {
        let (condition, mut merge) = (self.w.value(condition), Target { id: self.w.asm.id(), is_reached: false });
        // A conditional break needs no construct of its own.
        if let [[Stmt::Break(label)], []] | [[], [Stmt::Break(label)]] = arms {
            let [then, otherwise] = arms.map(|arm| if arm.is_empty() { merge.id } else { self.ends[*label].id });
            self.ends[*label].is_reached = true;
            self.close(Spv::BranchConditional, &[condition, then, otherwise]);
            return self.start(merge.id);
        }
        let then = self.w.asm.id();
        let otherwise = if arms[1].is_empty() { merge.id } else { self.w.asm.id() };
        self.w.asm.code.push(Spv::SelectionMerge, &[&[merge.id, hint.bits()]]);
        self.close(Spv::BranchConditional, &[condition, then, otherwise]);
        for (id, arm) in [then, otherwise].into_iter().zip(arms) {
            if id != merge.id {
                self.start(id);
                self.list(arm);
            }
            merge.is_reached |= id == merge.id || self.close(Spv::Branch, &[merge.id]);
        }
        self.merge(merge);
    }

    fn switch(&mut self, label: Label, selector: Value, cases: &[Case]) {
        let (selector, end) = (self.w.value(selector), self.declare(label));
        let ids: Vec<Id> = cases.iter().map(|_| self.w.asm.id()).collect();
        let mut operands = vec![selector, end];
        for (case, &id) in cases.iter().zip(&ids) {
            if case.is_default {
                operands[1] = id
            } else {
                operands.extend(case.literals.iter().flat_map(|&literal| [literal, id]))
            }
        }
        self.w.asm.code.push(Spv::SelectionMerge, &[&[end, 0]]);
        self.close(Spv::Switch, &operands);
        for (case, &id) in cases.iter().zip(&ids) {
            self.close(Spv::Branch, &[id]);
            self.start(id);
            self.list(&case.body);
        }
        self.leave(label);
        self.merge(self.ends[label]);
    }

    fn repeat(&mut self, label: Label, body: &[Stmt], hint: LoopHint) {
        let parts = LoopParts::of(label, body);
        let (header, first, end) = (self.w.asm.id(), self.w.asm.id(), self.declare(label));
        let mut latch = Target { id: self.w.asm.id(), is_reached: false };
        let control = match hint {
            LoopHint::Unroll => LoopControl::UNROLL,
            LoopHint::DontUnroll => LoopControl::DONT_UNROLL,
            LoopHint::None | LoopHint::Irreducible => LoopControl::NONE,
        };
        self.close(Spv::Branch, &[header]);
        self.start(header);
        self.w.asm.code.push(Spv::LoopMerge, &[&[end, latch.id, control.bits()]]);
        self.close(Spv::Branch, &[first]);
        self.start(first);
        self.list(parts.head);
        if let Some((skippable, body)) = parts.skippable {
            self.ends[skippable] = latch;
            self.list(body);
            latch = self.ends[skippable];
        }
        latch.is_reached |= self.close(Spv::Branch, &[latch.id]);
        self.start(latch.id);
        if latch.is_reached {
            let outer = std::mem::replace(&mut self.in_tail, true);
            self.list(parts.tail);
            self.in_tail = outer;
        }
        match parts.break_if.filter(|_| latch.is_reached) {
            Some((condition, truth)) => {
                let (condition, targets) = (self.w.value(condition), if truth { [end, header] } else { [header, end] });
                self.ends[label].is_reached = self.close(Spv::BranchConditional, &[condition, targets[0], targets[1]]);
            }
            None => _ = self.close(Spv::Branch, &[header]),
        }
        self.merge(self.ends[label]);
    }
}
