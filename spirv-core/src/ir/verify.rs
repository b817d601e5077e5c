//! The rules of a well-formed program. The reader checks each instruction against them as it goes, and the whole
//! program is checked before it is written, because a driver may crash on an invalid module.

use rustc_hash::FxHashSet;

use super::analysis::Census;
use super::typing::well_typed;
use super::{Func, Label, Op, Phase, Program, Role, SideTable, Stmt, Type, Value};
use crate::{Error, Result};

/// Checks the program that `pass` left: its types, scopes, jumps and calls, and the promises of its phase.
pub fn program(program: &Program, pass: &'static str) -> Result<()> {
    let (visible, open, called) = Default::default();
    let mut verifier = Verifier { program, owner: None, visible, open, called };
    for owner in program.body_owners().rev() {
        verifier.owner = owner;
        verifier.list(program.body(owner)).map_err(|reason| Error::internal(pass, reason))?;
        if let Some(func) = owner {
            verifier.called[func] = true;
        }
    }
    Ok(())
}

struct Verifier<'a> {
    program: &'a Program,
    /// Whose body is being checked.
    owner: Option<Func>,
    visible: SideTable<Value, bool>,
    open: SideTable<Label, bool>,
    /// The functions that this body may call. There is no recursion, since it is not yet among them.
    called: SideTable<Func, bool>,
}

impl Verifier<'_> {
    fn list(&mut self, list: &[Stmt]) -> Result<(), String> {
        for (at, stmt) in list.iter().enumerate() {
            match *stmt {
                Stmt::Inst(value) => self.instruction(value).map_err(|fault| {
                    let origin = self.program.describe(self.program[value].origin);
                    format!("`{}` from {origin} {fault}", self.program.show(value))
                })?,
                _ if stmt.is_jump() && at + 1 != list.len() => return Err("a statement follows a jump".into()),
                _ => self.control(stmt)?,
            }
        }
        for stmt in list {
            if let Stmt::Inst(value) = stmt {
                self.visible[*value] = false;
            }
        }
        Ok(())
    }

    fn sees(&self, value: Value) -> bool {
        self.visible[value] || self.program[value].op.is_constant() || self.program.phase == Phase::Read
    }

    fn instruction(&mut self, value: Value) -> Result<(), &'static str> {
        let (program, inst) = (self.program, &self.program[value]);
        if self.visible[value] || !inst.args.iter().all(|&arg| self.sees(arg)) {
            return Err("is repeated, or uses a value that is out of scope");
        }
        self.visible[value] = true;
        if !well_typed(program, inst.op, inst.ty, &inst.args) {
            return Err("is ill-typed");
        }
        let row = inst.op.row();
        let is_chosen = inst.ty == Type::Pointer && matches!(inst.op, Op::Get(_) | Op::Alu(_));
        if !row.phases.contains(&program.phase) || is_chosen && program.phase >= Phase::Resolved {
            return Err("does not belong in this phase");
        }
        if cfg!(debug_assertions) && !program.census.contains(Census::of(inst)) {
            return Err("is missing from the census");
        }
        let belongs = match inst.op {
            Op::Call(func) => self.called[func],
            Op::Get(local) => !matches!(program[local].role, Role::Parameter(func) if Some(func) != self.owner),
            Op::Set(local) => !matches!(program[local].role, Role::Result(func) if Some(func) != self.owner),
            Op::Builtin(_) | Op::Stage(_) | Op::Barrier { .. } => self.owner.is_none() || program.phase == Phase::Read,
            _ => !row.convergent || self.owner.is_none() || program.phase == Phase::Read,
        };
        if belongs { Ok(()) } else { Err("does not belong in this function") }
    }

    fn control(&mut self, stmt: &Stmt) -> Result<(), String> {
        let is = |value: &Value, ty| self.sees(*value) && self.program[*value].ty == ty;
        match stmt {
            Stmt::If { condition, .. } if !is(condition, Type::BOOL) => return Err("a bad condition".into()),
            Stmt::Switch { selector, cases, .. } => {
                let mut seen = FxHashSet::default();
                let distinct = cases.iter().flat_map(|case| &case.literals).all(|literal| seen.insert(literal));
                if !is(selector, Type::I32) || !distinct || cases.iter().filter(|case| case.is_default).count() != 1 {
                    return Err("a bad switch".into());
                }
            }
            Stmt::Break(label) if !self.open[*label] => return Err("a break from outside its construct".into()),
            _ => {}
        }
        if let Some(label) = stmt.label() {
            self.open[label] = true;
        }
        for nested in stmt.lists() {
            self.list(nested)?;
        }
        if let Some(label) = stmt.label() {
            self.open[label] = false;
        }
        Ok(())
    }
}
