//! The rules of a well-formed program. The reader checks each instruction against them as it goes, and the whole
//! program is checked before it is written, because a driver may crash on an invalid module.

use rustc_hash::FxHashSet;

use super::typing::well_typed;
use super::{Label, Program, SideTable, Stmt, Type, Value};
use crate::{Error, Result};

/// Checks the types, scopes and jumps of the program that `pass` left.
pub fn program(program: &Program, pass: &'static str) -> Result<()> {
    let mut verifier = Verifier { program, visible: SideTable::default(), open: SideTable::default() };
    verifier.list(&program.body).map_err(|reason| Error::internal(pass, reason))
}

struct Verifier<'a> {
    program: &'a Program,
    visible: SideTable<Value, bool>,
    open: SideTable<Label, bool>,
}

impl Verifier<'_> {
    fn list(&mut self, list: &[Stmt]) -> Result<(), String> {
        for (at, stmt) in list.iter().enumerate() {
            if stmt.is_jump() && at + 1 != list.len() {
                return Err("a statement follows a jump".into());
            }
            self.stmt(stmt)?;
        }
        for stmt in list {
            if let Stmt::Inst(value) = stmt {
                self.visible[*value] = false;
            }
        }
        Ok(())
    }

    fn sees(&self, value: Value) -> bool {
        self.visible[value] || self.program[value].op.is_constant()
    }

    fn stmt(&mut self, stmt: &Stmt) -> Result<(), String> {
        let is = |value: &Value, ty| self.sees(*value) && self.program[*value].ty == ty;
        match stmt {
            Stmt::Inst(value) => {
                let inst = &self.program[*value];
                let blame = |fault| {
                    format!("`{}` from {} {fault}", self.program.show(*value), self.program.describe(inst.origin))
                };
                if self.sees(*value) || !inst.args.iter().all(|&arg| self.sees(arg)) {
                    return Err(blame("is repeated, or uses a value that is out of scope"));
                }
                if !well_typed(self.program, inst.op, inst.ty, &inst.args) {
                    return Err(blame("is ill-typed"));
                }
                self.visible[*value] = true;
                return Ok(());
            }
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
        stmt.lists().try_for_each(|nested| self.list(nested))?;
        if let Some(label) = stmt.label() {
            self.open[label] = false;
        }
        Ok(())
    }
}
