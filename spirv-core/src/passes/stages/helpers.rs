//! Keeps helper invocations from writing and from waiting for ever, and emulates `Demote` where the target lacks it.
//!
//! WGSL's `discard` means `Demote`, but naga writes it as `OpKill`, so it is emulated there too. A demoted invocation
//! stays with its quad until no derivative can follow.
//!
//! ```text
//! if c { demote }                  if c { demoted = true }
//! d = derivative x           =>    d = derivative x
//! store buffer, d                  if !demoted { store buffer, d }
//!                                  if demoted { kill }
//! ```

use super::admit::writes_shared_memory;
use crate::ir::{AtomicOp, Builder, Inst, Local, Op, Program, Rewrite, SideTable, Space, StageOp, Stmt, Type, Value};
use crate::ir::{ImageKind, ImageOp, repair_scopes, walk};
use crate::passes::Context;
use crate::{Feature, Flavour, Result, StageBuiltin};

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let is_demote = |&value: &Value| program[value].op == Op::Stage(StageOp::Demote);
    let demotes = program.instructions().iter().any(is_demote);
    let is_emulated = demotes && !cx.target.has(Feature::Demote);
    let provenance = program.provenance()?;
    let (mut guards, mut retries) = (SideTable::<Value, Option<Guard>>::default(), false);
    for value in program.instructions().into_iter().filter(|&value| writes_shared_memory(program, &provenance, value)) {
        let inst = &program[value];
        let is_private = |space| space == Space::Private;
        let may_be_private = inst.op.is_access() && provenance.may_point_into(program, inst.pointer(), is_private);
        let is_retried = cx.guards && may_be_retried(inst);
        guards[value] = (is_emulated || is_retried).then_some(Guard { may_be_private, is_retried });
        retries |= is_retried;
    }
    if !is_emulated && !retries {
        return Ok(());
    }
    let demoted = program.new_local(Type::BOOL, Some("demoted".into()));
    let mut body = std::mem::take(program.entry_mut());
    let mut demotion = Demotion { b: Builder::new(program), demoted, is_emulated, deferred: 0 };
    demotion.list(&mut body, false);
    let deferred = demotion.deferred;
    if is_emulated && deferred > 0 {
        demotion.kill_before_returns(&mut body);
        if !body.last().is_some_and(Stmt::is_jump) {
            body.extend(demotion.kill_if_demoted());
        }
    }
    *program.entry_mut() = body;
    let from_the_start = program.prepend(|b| {
        let no = b.bool(false);
        b.set(demoted, no);
        match (retries, cx.target.flavour) {
            (false, _) => no,
            // WGSL has no such builtin, but an invocation that covers no sample is a helper.
            (true, Flavour::Wgsl) => {
                let covered = b.stage_input(StageBuiltin::SampleMask);
                b.with_constant(Builder::eq, covered, 0)
            }
            (true, _) => b.stage_input(StageBuiltin::HelperInvocation),
        }
    });
    let guarded = program.rewrite(|b, value, inst| {
        let Some(guard) = guards[value].filter(|guard| guard.is_retried || deferred > 0) else {
            return Ok(Rewrite::Keep);
        };
        let mut is_helper = b.get(demoted);
        if guard.is_retried {
            is_helper = b.or(is_helper, from_the_start);
        }
        let mut runs = b.not(is_helper);
        if guard.may_be_private {
            let is_private = b.emit(Op::PointsInto(Space::Private), Type::BOOL, &[inst.pointer()]);
            runs = b.or(runs, is_private);
        }
        Ok(Rewrite::Replace(b.only_if(runs, inst.ty, |b| b.emit(inst.op, inst.ty, &inst.args))))
    })?;
    if program.has_functions() {
        repair_scopes(program);
    }
    cx.repaired("demotions deferred until after the last derivative", if is_emulated { deferred } else { 0 });
    cx.changed("writes kept from helper invocations", guarded);
    Ok(())
}

#[derive(Clone, Copy)]
struct Guard {
    may_be_private: bool,
    is_retried: bool,
}

/// Whether a later pass or a writer may turn it into a loop that ends once it succeeds. A helper's never does.
fn may_be_retried(inst: &Inst) -> bool {
    use AtomicOp::*;
    matches!(inst.op, Op::Atomic(atomic) | Op::Image(ImageOp { kind: ImageKind::Atomic(atomic), .. }) if matches!(atomic.op, CompareExchange | FAdd | FMin | FMax | SMin | SMax))
}

struct Demotion<'p> {
    b: Builder<'p>,
    demoted: Local,
    is_emulated: bool,
    /// How many demotions set the flag.
    deferred: usize,
}

impl Demotion<'_> {
    fn is_convergent(&self, stmt: &Stmt) -> bool {
        matches!(*stmt, Stmt::Inst(value) if self.b.program[value].op.is_convergent())
    }

    /// Goes backwards through the list. Takes and gives whether the invocation's neighbours may still need it.
    fn list(&mut self, list: &mut Vec<Stmt>, mut is_needed: bool) -> bool {
        // In reverse order.
        let mut rest = Vec::with_capacity(list.len());
        while let Some(mut stmt) = list.pop() {
            match stmt {
                Stmt::Inst(value) if self.b.program[value].op == Op::Stage(StageOp::Demote) => {
                    self.b.origin = self.b.program[value].origin;
                    if self.is_emulated && !is_needed {
                        rest = vec![Stmt::Return];
                        rest.extend(self.b.nested(|b| b.discard(StageOp::Kill)).0);
                        continue;
                    }
                    self.deferred += 1;
                    let (yes, demoted) = (self.b.bool(true), self.demoted);
                    rest.extend(self.b.nested(|b| b.set(demoted, yes)).0);
                    if self.is_emulated {
                        continue;
                    }
                }
                Stmt::Inst(_) => is_needed |= self.is_convergent(&stmt),
                _ => {
                    if !is_needed && matches!(stmt, Stmt::Loop { .. }) {
                        walk(std::slice::from_ref(&stmt), &mut |inner| is_needed |= self.is_convergent(inner));
                    }
                    for nested in stmt.lists_mut().collect::<Vec<_>>().into_iter().rev() {
                        is_needed = self.list(nested, is_needed);
                    }
                }
            }
            rest.push(stmt);
        }
        list.extend(rest.into_iter().rev());
        is_needed
    }

    fn kill_if_demoted(&mut self) -> Vec<Stmt> {
        let demoted = self.demoted;
        let kill = |b: &mut Builder| {
            let is_demoted = b.get(demoted);
            b.when(is_demoted, |b| {
                b.discard(StageOp::Kill);
                b.list.push(Stmt::Return);
            });
        };
        self.b.nested(kill).0
    }

    fn kill_before_returns(&mut self, list: &mut Vec<Stmt>) {
        for nested in list.iter_mut().flat_map(Stmt::lists_mut) {
            self.kill_before_returns(nested);
        }
        let kills = |value: Value| matches!(self.b.program[value].op, Op::Stage(StageOp::Kill | StageOp::Terminate));
        match list[..] {
            [.., Stmt::Inst(value), Stmt::Return] if kills(value) => {}
            [.., Stmt::Return] => {
                let end = list.len() - 1;
                list.splice(end..end, self.kill_if_demoted());
            }
            _ => {}
        }
    }
}
