//! Calls and returns.
//!
//! A function is read once for each different thing that is known of its pointer arguments. One that makes sense only
//! with the arguments of a call, such as a scope that must be a constant, is read anew in the place of each call.

use std::mem::{replace, take};
use std::rc::Rc;

use super::Reader;
use super::function::Function;
use super::types::{Kind, Ty};
use super::values::{Carrier, Val};
use crate::ir::{Func, Local, Op, Role, Type, Var};
use crate::spv::Instruction;
use crate::{Error, Result, limits};

pub struct Instance {
    func: Func,
    /// One for each part of each argument.
    parameters: Vec<Local>,
    returned: Returned,
}

/// Where a function leaves its result.
#[derive(Clone)]
pub enum Returned {
    InLocals(Carrier),
    InMemory(Var, Rc<Ty>),
}

impl<'m> Reader<'m, '_> {
    pub fn call(&mut self, inst: &Instruction) -> Result<Val> {
        let callee = self.function(inst.word(2)?, inst.offset)?;
        if callee.blocks.is_empty() {
            return Err(self.unsupported(format!("it calls `{}`, which has no body; link that in first", callee.name)));
        }
        if self.frames.iter().any(|frame| frame.function.id == callee.id) {
            let reason = format!("it calls `{}` from within itself, and GPUs have no recursion", callee.name);
            return Err(self.unsupported(reason));
        }
        Error::check_limit("the depth of nested calls", self.frames.len(), limits::CALL_DEPTH)?;
        let arguments = self.arguments(inst, &callee)?;
        let line = self.line.clone();
        let returned = match self.instance(&callee, &arguments) {
            Some(instance) => {
                self.line.clone_from(&line);
                self.begin(inst)?;
                let parts = arguments.iter().flat_map(|argument| &argument.parts);
                for (&parameter, &part) in instance.parameters.iter().zip(parts) {
                    self.b.set(parameter, part);
                }
                self.b.emit(Op::Call(instance.func), Type::Void, &[]);
                Ok(instance.returned.clone())
            }
            None => {
                self.source.counts.calls += 1;
                Error::check_limit("the number of calls after inlining", self.source.counts.calls, limits::CALLS)?;
                self.read_body(callee, arguments.into_iter().map(Ok).collect(), Role::Own)
            }
        };
        self.line = line;
        self.begin(inst)?;
        let result = match returned? {
            Returned::InLocals(mut carrier) => self.take(&mut carrier),
            Returned::InMemory(var, ty) => {
                let place = self.whole_variable(var);
                self.snapshot(place, ty)?
            }
        };
        self.retyped(inst, result, self.type_at(inst, 0)?)
    }

    fn arguments(&mut self, call: &Instruction, callee: &Function<'m>) -> Result<Vec<Val>> {
        if callee.parameters().count() != call.rest(3).len() {
            return Err(call.malformed(format_args!("has the wrong number of arguments for `{}`", callee.name)));
        }
        let mut arguments = Vec::new();
        for (parameter, &id) in callee.parameters().zip(call.rest(3)) {
            let argument = self.value_as_held(call, id)?;
            let argument = self.owned(argument)?;
            let mut argument = self.retyped(call, argument, self.type_at(parameter, 0)?)?;
            argument.view.marks = argument.view.marks.or(self.marks(parameter.operands[1], None));
            arguments.push(self.pass_by_value(parameter, argument)?);
        }
        Ok(arguments)
    }

    /// The function that serves every call with such arguments, if one can.
    fn instance(&mut self, callee: &Rc<Function<'m>>, arguments: &[Val]) -> Option<Rc<Instance>> {
        // Whether an image comes with a sampler shows only in the value that the caller has.
        let may_hold_handles = |argument: &Val| {
            !matches!(argument.ty.kind, Kind::Pointer { .. })
                && self.b.program.opaque_types.len() > 0
                && argument.parts.iter().any(|&part| self.b.ty(part) == Type::Pointer)
        };
        if arguments.iter().any(|argument| argument.view.descriptors.is_some() || may_hold_handles(argument)) {
            return None;
        }
        let key = (callee.id, arguments.iter().map(|argument| argument.view).collect());
        if let Some(known) = self.instances.get(&key) {
            return known.clone();
        }
        let instance = self.read_instance(callee, arguments).map(Rc::new);
        self.instances.insert(key, instance.clone());
        instance
    }

    fn read_instance(&mut self, callee: &Rc<Function<'m>>, arguments: &[Val]) -> Option<Instance> {
        let func = self.b.program.declare_function(self.index.name(callee.id));
        let (outer, outer_unset) = (take(&mut self.b.list), take(&mut self.maybe_unset));
        let (refusals, counts) = (self.refusals, self.source.counts.clone());
        let mut parameters = Vec::new();
        let mut received = Vec::new();
        for (declared, argument) in callee.parameters().zip(arguments) {
            let (mut argument, name) = (argument.clone(), self.index.name(declared.operands[1]));
            for part in &mut argument.parts {
                let parameter = self.b.program.new_local(self.b.ty(*part), name.clone());
                self.b.program[parameter].role = Role::Parameter(func);
                parameters.push(parameter);
                *part = self.b.get(parameter);
            }
            received.push(Ok(argument));
        }
        let returned = self.read_body(callee.clone(), received, Role::Result(func));
        let body = self.finish_body();
        (self.b.list, self.maybe_unset) = (outer, outer_unset);
        let was_refused = replace(&mut self.refusals, refusals) > refusals;
        let Some(returned) = returned.ok().filter(|_| !was_refused) else {
            self.source.counts = counts;
            return None;
        };
        self.b.program.define_function(func, body);
        Some(Instance { func, parameters, returned })
    }

    pub fn place_for_result(&mut self, function: &Function, role: Role) -> Result<Returned> {
        let ty = self.type_at(&function.header, 0)?;
        if ty.is_large() {
            let var = self.temporary(&ty)?;
            // The caller reads it too.
            self.b.program[var].automatic = false;
            return Ok(Returned::InMemory(var, ty));
        }
        let carrier = self.carrier(ty, function.id)?;
        for &local in &carrier.locals {
            self.b.program[local].role = role;
        }
        Ok(Returned::InLocals(carrier))
    }

    pub fn return_value(&mut self, inst: &Instruction) -> Result<()> {
        let value = self.value_as_held(inst, inst.word(0)?)?;
        match self.frame().returned.clone() {
            Returned::InMemory(var, ty) => {
                let (value, place) = (self.retyped(inst, value, ty)?, self.whole_variable(var));
                self.store_held(place, &value);
            }
            Returned::InLocals(mut carrier) => {
                let value = self.split(value)?;
                let value = self.retyped(inst, value, carrier.ty.clone())?;
                self.put(&mut carrier, &value)?;
                self.frame().returned = Returned::InLocals(carrier);
            }
        }
        Ok(())
    }
}
