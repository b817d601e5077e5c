//! Copies statements, with values and labels of their own. The copy shares the locals and the variables.

use rustc_hash::FxHashMap;

use crate::ir::{Label, Program, Stmt, Value};
use crate::passes::guard_bounds::Ranges;

pub struct Copier<'a> {
    program: &'a mut Program,
    known: &'a mut Ranges,
    /// The copy of each value so far.
    pub values: FxHashMap<Value, Value>,
    labels: FxHashMap<Label, Label>,
}

impl<'a> Copier<'a> {
    pub fn new(program: &'a mut Program, known: &'a mut Ranges) -> Self {
        Self { program, known, values: FxHashMap::default(), labels: FxHashMap::default() }
    }

    pub fn copy(&mut self, original: &Stmt) -> Stmt {
        let mut copy = original.clone();
        self.rename(&mut copy);
        copy
    }

    fn rename(&mut self, stmt: &mut Stmt) {
        if let Stmt::Inst(value) = stmt {
            *value = self.instruction(*value);
            return;
        }
        if let Some(operand) = stmt.operand_mut() {
            *operand = self.values.get(operand).copied().unwrap_or(*operand);
        }
        if let Some(label) = stmt.label() {
            let is_call = self.program.is_call_label(label);
            self.labels.insert(label, if is_call { self.program.new_call_label() } else { self.program.new_label() });
        }
        if let Some(label) = stmt.label_mut() {
            *label = self.labels.get(label).copied().unwrap_or(*label);
        }
        for nested in stmt.lists_mut().flatten() {
            self.rename(nested);
        }
    }

    fn instruction(&mut self, original: Value) -> Value {
        let mut inst = self.program[original].clone();
        for arg in &mut inst.args {
            *arg = self.values.get(arg).copied().unwrap_or(*arg);
        }
        let copy = self.program.push(inst);
        if let Some(name) = self.program.value_names.get(&original).cloned() {
            self.program.value_names.insert(copy, name);
        }
        self.known[copy] = self.known[original].clone();
        self.values.insert(original, copy);
        copy
    }
}
