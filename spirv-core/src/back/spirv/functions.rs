//! Functions, calls and locals. Several results travel as one struct.

use spirv::{FunctionControl, Op as Spv};

use super::{Dialect, Writer, control};
use crate::ir::{Func, Local, Role, Type, Value};
use crate::spv::assembler::Id;

impl Writer<'_> {
    /// Writes the entry point's blocks, and then each function. The entry point's header must have been written.
    pub fn bodies(&mut self, dialect: &mut dyn Dialect) {
        self.body(dialect, None);
        let signatures = self.signatures.clone();
        for func in self.program.callers_first() {
            let signature = &signatures[func];
            self.locals.clear();
            self.passed.clear();
            let mut parameters = Vec::new();
            for &input in &signature.inputs {
                let (declared, id) = (&self.program[input], self.asm.id());
                if let Some(name) = &declared.name {
                    self.asm.name(id, None, name);
                }
                self.passed.insert(input, id);
                parameters.push((self.ty(declared.ty), id));
            }
            parameters.extend(dialect.receive_variables(self, &signature.variables));
            let (result, id) = (self.result_type(&signature.outputs), self.function(func));
            let types: Vec<Id> = [result].into_iter().chain(parameters.iter().map(|parameter| parameter.0)).collect();
            let ty = self.asm.ty(Spv::TypeFunction, &types);
            self.asm.code.push(Spv::Function, &[&[result, id, FunctionControl::NONE.bits(), ty]]);
            for (ty, id) in parameters {
                self.asm.code.push(Spv::FunctionParameter, &[&[ty, id]]);
            }
            if let Some(name) = &self.program.functions[func].name {
                self.asm.name(id, None, &dialect.function_name(func, name));
            }
            self.body(dialect, Some(func));
        }
    }

    fn body(&mut self, dialect: &mut dyn Dialect, owner: Option<Func>) {
        let first_block = self.asm.id();
        self.asm.code.push(Spv::Label, &[&[first_block]]);
        let start = self.asm.code.len();
        if owner.is_none() {
            dialect.prologue(self);
        }
        control::write(self, dialect, owner);
        self.asm.code.insert(start, std::mem::take(&mut self.variables));
        self.asm.code.push(Spv::FunctionEnd, &[]);
    }

    fn function(&mut self, func: Func) -> Id {
        if self.functions[func] == 0 {
            self.functions[func] = self.asm.id();
        }
        self.functions[func]
    }

    fn result_type(&mut self, outputs: &[Local]) -> Id {
        let types: Vec<Id> = outputs.iter().map(|&output| self.ty(self.program[output].ty)).collect();
        match types[..] {
            [] => self.ty(Type::Void),
            [only] => only,
            _ => self.asm.ty(Spv::TypeStruct, &types),
        }
    }

    pub fn call(&mut self, dialect: &mut dyn Dialect, func: Func) {
        let signatures = self.signatures.clone();
        let signature = &signatures[func];
        let mut operands = vec![self.function(func)];
        operands.extend(signature.inputs.iter().map(|&input| self.get(input)));
        operands.extend(dialect.pass_variables(&signature.variables));
        let ty = self.result_type(&signature.outputs);
        let result = self.asm.emit(Spv::FunctionCall, ty, &operands);
        for (at, &output) in (0..).zip(&signature.outputs) {
            let part = match signature.outputs.len() {
                1 => result,
                _ => self.emit(Spv::CompositeExtract, self.program[output].ty, &[result, at]),
            };
            self.passed.insert(output, part);
        }
    }

    /// The value for a function to return, if it has one.
    pub fn returned(&mut self, func: Func) -> Option<Id> {
        let outputs = self.signatures[func].outputs.clone();
        if outputs.len() < 2 {
            return outputs.first().map(|&only| self.get(only));
        }
        let ty = self.result_type(&outputs);
        let mut whole = self.asm.constant(Spv::ConstantNull, ty, &[]);
        for (at, output) in (0..).zip(outputs) {
            let part = self.get(output);
            whole = self.asm.emit(Spv::CompositeInsert, ty, &[part, whole, at]);
        }
        Some(whole)
    }

    pub fn get(&mut self, local: Local) -> Id {
        if let Some(&value) = self.passed.get(&local) {
            return value;
        }
        let variable = self.variable_for(local);
        self.emit(Spv::Load, self.program[local].ty, &[variable])
    }

    pub fn set(&mut self, local: Local, value: Value) {
        let value = self.value(value);
        if let Role::Parameter(_) = self.program[local].role {
            self.passed.insert(local, value);
        } else {
            let variable = self.variable_for(local);
            self.asm.code.push(Spv::Store, &[&[variable, value]]);
        }
    }

    fn variable_for(&mut self, local: Local) -> Id {
        if let Some(&variable) = self.locals.get(&local) {
            return variable;
        }
        let declaration = &self.program[local];
        let ty = self.ty(declaration.ty);
        let variable = self.function_variable(ty, None, declaration.name.as_deref());
        self.locals.insert(local, variable);
        variable
    }
}
