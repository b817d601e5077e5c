//! Functions, and the bodies of a program.

use std::sync::Arc;

use super::arena::key;
use super::{Op, Program, SideTable, Stmt};
use crate::Result;

key! {
    /// A function other than the entry point.
    Func
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: Option<Arc<str>>,
    body: Vec<Stmt>,
}

/// How a local crosses a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// One body sets it. Only that body reads it, unless that is the entry point's, whose locals any function may read.
    Own,
    /// The callers set it, in the straight run of instructions that ends in the call. Only the function reads it.
    Parameter(Func),
    /// Only the function sets it. The callers read it in the straight run that follows the call.
    Result(Func),
}

impl Program {
    /// The entry point's statements.
    pub fn entry(&self) -> &[Stmt] {
        &self.entry
    }

    pub fn entry_mut(&mut self) -> &mut Vec<Stmt> {
        self.body_mut(None)
    }

    /// A function's statements, or with `None` the entry point's.
    pub fn body(&self, func: Option<Func>) -> &[Stmt] {
        func.map_or(&self.entry, |func| &self.functions[func].body)
    }

    pub fn body_mut(&mut self, func: Option<Func>) -> &mut Vec<Stmt> {
        self.cache.clear();
        match func {
            Some(func) => &mut self.functions[func].body,
            None => &mut self.entry,
        }
    }

    /// The functions in use, each before those that it calls.
    pub fn callers_first(&self) -> impl DoubleEndedIterator<Item = Func> + ExactSizeIterator {
        self.callees_first.iter().rev().copied()
    }

    pub fn has_functions(&self) -> bool {
        !self.callees_first.is_empty()
    }

    /// Whether it is one run of instructions, with no control flow and no function.
    pub fn is_straight(&self) -> bool {
        !self.has_functions() && self.entry.iter().all(|stmt| matches!(stmt, Stmt::Inst(_)))
    }

    /// `None` for the entry point, and then [`Program::callers_first`].
    pub fn body_owners(&self) -> impl DoubleEndedIterator<Item = Option<Func>> + use<> {
        [None].into_iter().chain(self.callees_first.clone().into_iter().rev().map(Some))
    }

    pub fn bodies(&self) -> impl Iterator<Item = &[Stmt]> {
        [self.entry()].into_iter().chain(self.callers_first().map(|func| self.body(Some(func))))
    }

    /// Replaces each body with what `change` makes of it.
    pub fn map_bodies(&mut self, mut change: impl FnMut(&mut Self, Vec<Stmt>) -> Result<Vec<Stmt>>) -> Result<()> {
        for owner in self.body_owners() {
            let body = std::mem::take(self.body_mut(owner));
            let body = change(self, body)?;
            *self.body_mut(owner) = body;
        }
        Ok(())
    }

    /// A function that has no body yet.
    pub fn declare_function(&mut self, name: Option<Arc<str>>) -> Func {
        self.functions.push(Function { name, body: Vec::new() })
    }

    /// Puts a function to use. All that it calls must have been defined.
    pub fn define_function(&mut self, func: Func, body: Vec<Stmt>) {
        *self.body_mut(Some(func)) = body;
        self.callees_first.push(func);
    }

    /// Puts to use functions that call no other, so that every body may call them.
    pub fn define_leaf_functions(&mut self, leaves: Vec<(Func, Vec<Stmt>)>) {
        self.callees_first.splice(0..0, leaves.iter().map(|leaf| leaf.0));
        for (func, body) in leaves {
            *self.body_mut(Some(func)) = body;
        }
    }

    pub fn retain_functions(&mut self, is_used: impl FnMut(&Func) -> bool) {
        self.cache.clear();
        self.callees_first.retain(is_used);
    }

    /// How deeply constructs nest, counting those around a call as around its function's body.
    pub fn depth(&self) -> usize {
        fn depth(program: &Program, list: &[Stmt], of_callee: &SideTable<Func, usize>) -> usize {
            let of_stmt = |stmt: &Stmt| match *stmt {
                Stmt::Inst(value) => program[value].op.callee().map_or(0, |func| of_callee[func]),
                _ => stmt.lists().map(|nested| 1 + depth(program, nested, of_callee)).max().unwrap_or(0),
            };
            list.iter().map(of_stmt).max().unwrap_or(0)
        }
        let mut of_callee = SideTable::default();
        for func in self.callers_first().rev() {
            of_callee[func] = depth(self, self.body(Some(func)), &of_callee);
        }
        depth(self, self.entry(), &of_callee)
    }
}

impl Op {
    pub fn callee(self) -> Option<Func> {
        if let Self::Call(func) = self { Some(func) } else { None }
    }
}
