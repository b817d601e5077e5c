//! Puts the statements of functions in the place of their calls.
//!
//! A function with one call is moved there. Any other is copied, with locals, labels and variables of its own.

use std::mem::{replace, take};
use std::rc::Rc;

use super::arguments::Promotion;
use super::summary::Summaries;
use crate::ir::{Builder, Func, Key, Label, Local, Op, Program, Role, SideTable, Stmt, Value, Var};

/// Numbers the copies of bodies, from one.
type CopyId = u32;

pub struct Expander<'s> {
    summaries: &'s Summaries,
    pub is_kept: SideTable<Func, bool>,
    /// The calls inlined so far.
    pub inlined: usize,
    promotions: SideTable<Local, Option<Rc<Promotion>>>,
    /// The promoted arguments of the call that comes next.
    passed: Vec<(Rc<Promotion>, Value)>,
    /// What the latest call has given each parameter.
    arguments: SideTable<Local, Option<Value>>,
    /// The number of each function's latest inlined call.
    latest: SideTable<Func, CopyId>,
    // What stands for each in the latest copy. No function is inside itself, so one at a time is enough.
    values: SideTable<Value, Option<Value>>,
    locals: SideTable<Local, Option<(CopyId, Local)>>,
    labels: SideTable<Label, Option<(CopyId, Label)>>,
    variables: SideTable<Var, Option<(CopyId, Var)>>,
}

/// What stands for `key` in `copy`, which `new` makes if this is its first use there.
fn renamed<K: Key>(table: &mut SideTable<K, Option<(CopyId, K)>>, key: K, copy: CopyId, new: impl FnOnce() -> K) -> K {
    match table[key] {
        Some((made_in, known)) if made_in == copy => known,
        _ => table[key].insert((copy, new())).1,
    }
}

impl<'s> Expander<'s> {
    pub fn new(summaries: &'s Summaries) -> Self {
        let (is_kept, promotions, passed, arguments, latest) = Default::default();
        let (values, locals, labels, variables) = Default::default();
        Self {
            summaries,
            is_kept,
            inlined: 0,
            promotions,
            passed,
            arguments,
            latest,
            values,
            locals,
            labels,
            variables,
        }
    }

    pub fn keep(&mut self, func: Func, promotions: Vec<Promotion>) {
        self.is_kept[func] = true;
        for promotion in promotions {
            let pointer = promotion.pointer;
            self.promotions[pointer] = Some(Rc::new(promotion));
        }
    }

    /// Inlines into a body every call of a function that is not kept.
    pub fn expand(&mut self, program: &mut Program, owner: Option<Func>) {
        let body = take(program.body_mut(owner));
        let mut b = Builder::new(program);
        b.list.reserve(body.len());
        self.append(&mut b, body, owner, None);
        let body = b.list;
        *program.body_mut(owner) = body;
    }

    /// Appends `list`, which has been moved, or else is `copy`. `home` is the body that it all goes into.
    fn append(&mut self, b: &mut Builder, list: Vec<Stmt>, home: Option<Func>, copy: Option<CopyId>) {
        for mut stmt in list {
            if let Stmt::Inst(value) = stmt {
                self.instruction(b, value, home, copy);
                continue;
            }
            if let Some(operand) = stmt.operand_mut() {
                *operand = self.values[*operand].unwrap_or(*operand);
            }
            if let (Some(label), Some(copy)) = (stmt.label_mut(), copy) {
                let old = *label;
                *label = renamed(&mut self.labels, old, copy, || match b.program.is_call_label(old) {
                    true => b.program.new_call_label(),
                    false => b.program.new_label(),
                });
            }
            for nested in stmt.lists_mut() {
                let outer = replace(&mut b.list, Vec::with_capacity(nested.len()));
                self.append(b, take(nested), home, copy);
                *nested = replace(&mut b.list, outer);
            }
            b.list.push(stmt);
        }
    }

    fn instruction(&mut self, b: &mut Builder, value: Value, home: Option<Func>, copy: Option<CopyId>) {
        let op = b.program[value].op;
        b.origin = b.program[value].origin;
        let is_inlined = |func: Func| !self.is_kept[func] && Some(func) != home;
        match op {
            Op::Call(func) if is_inlined(func) => return self.inline(b, func, home, copy),
            Op::Get(local) | Op::Set(local) => {
                let is_inlined = matches!(b.program[local].role, Role::Parameter(func) if is_inlined(func));
                let argument = b.program[value].args.first().map(|&arg| self.values[arg].unwrap_or(arg));
                match (argument, &self.promotions[local]) {
                    (None, _) if is_inlined => return self.values[value] = self.arguments[local],
                    (Some(_), _) if is_inlined => return self.arguments[local] = argument,
                    (Some(pointer), Some(promotion)) => {
                        promotion.pass(b, pointer);
                        return self.passed.push((promotion.clone(), pointer));
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        let new = match copy {
            Some(_) => self.duplicate(b.program, value),
            None => value,
        };
        let op = self.renamed_op(b.program, op, home, copy);
        let inst = &mut b.program[new];
        inst.op = op;
        for arg in &mut inst.args {
            *arg = self.values[*arg].unwrap_or(*arg);
        }
        b.list.push(Stmt::Inst(new));
        if let Op::Call(_) = op {
            for (promotion, pointer) in take(&mut self.passed) {
                promotion.take_back(b, pointer);
            }
        }
    }

    fn inline(&mut self, b: &mut Builder, func: Func, home: Option<Func>, within: Option<CopyId>) {
        self.inlined += 1;
        self.latest[func] = self.inlined as CopyId;
        if within.is_none() && self.summaries.of_body(Some(func)).sites == 1 {
            let body = take(b.program.body_mut(Some(func)));
            self.append(b, body, home, None);
        } else {
            self.append(b, b.program.body(Some(func)).to_vec(), home, Some(self.latest[func]));
        }
    }

    fn duplicate(&mut self, program: &mut Program, value: Value) -> Value {
        let new = program.push(program[value].clone());
        if let Some(name) = program.value_names.get(&value) {
            program.value_names.insert(new, name.clone());
        }
        self.values[value] = Some(new);
        new
    }

    fn renamed_op(&mut self, program: &mut Program, op: Op, home: Option<Func>, copy: Option<CopyId>) -> Op {
        match op {
            Op::Get(local) => Op::Get(self.local(program, local, home, copy)),
            Op::Set(local) => Op::Set(self.local(program, local, home, copy)),
            Op::Address(var) => Op::Address(self.variable(program, var, copy)),
            Op::Clear(var) => Op::Clear(self.variable(program, var, copy)),
            _ => op,
        }
    }

    fn local(&mut self, program: &mut Program, local: Local, home: Option<Func>, copy: Option<CopyId>) -> Local {
        let copy = match (program[local].role, copy) {
            (Role::Result(func), _) if !self.is_kept[func] && Some(func) != home => self.latest[func],
            (Role::Own, Some(copy)) => copy,
            _ => return local,
        };
        renamed(&mut self.locals, local, copy, || program.new_local(program[local].ty, program[local].name.clone()))
    }

    fn variable(&mut self, program: &mut Program, var: Var, copy: Option<CopyId>) -> Var {
        let Some(copy) = copy.filter(|_| program[var].automatic) else { return var };
        renamed(&mut self.variables, var, copy, || program.variables.push(program[var].clone()))
    }
}
