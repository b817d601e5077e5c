//! Calls. A function is read once, unless it takes something whose accesses depend on the variable that it names.

use std::mem::{replace, take};
use std::sync::Arc;

use naga::{AddressSpace, Function, Handle, TypeInner};

use super::expression::Val;
use super::{Expr, Parts, Reader};
use crate::ir::{Func, Local, Op, Role, Type, Value};
use crate::{Error, Result, limits};

#[derive(Clone)]
pub struct Instance {
    func: Func,
    parameters: Vec<Local>,
    results: Vec<Local>,
}

impl Val {
    fn values(&self) -> &[Value] {
        match self {
            Self::Parts(parts) => parts,
            Self::InMemory(pointer) => std::slice::from_ref(pointer),
        }
    }
}

impl Reader<'_, '_> {
    pub fn call(&mut self, handle: Handle<Function>, arguments: &[Expr]) -> Result<Parts> {
        self.blame(spirv::Op::FunctionCall);
        Error::check_limit("the depth of nested calls", self.frames.len(), limits::CALL_DEPTH)?;
        let (function, info) = (&self.module.functions[handle], &self.wgsl.info[handle]);
        let names_a_resource = arguments.iter().any(|&argument| match self.inner(argument) {
            TypeInner::Image { .. } | TypeInner::Sampler { .. } | TypeInner::BindingArray { .. } => true,
            inner => inner.pointer_space().is_some_and(|space| space != AddressSpace::Function),
        });
        let arguments: Vec<Val> = arguments.iter().map(|&argument| self.value(argument)).collect::<Result<_>>()?;
        if self.wgsl.is_piece(function) {
            return self.inline(function, info, arguments);
        }
        if names_a_resource {
            self.source.counts.calls += 1;
            Error::check_limit("the number of calls after inlining", self.source.counts.calls, limits::CALLS)?;
            return self.inline(function, info, arguments);
        }
        let origin = self.b.origin;
        let key = (handle, arguments.iter().map(|argument| matches!(argument, Val::InMemory(_))).collect());
        let instance = match self.instances.get(&key) {
            Some(known) => known.clone(),
            None => self.read_instance(handle, &arguments)?,
        };
        self.b.origin = origin;
        self.spend(instance.parameters.len() + instance.results.len())?;
        for (&parameter, &part) in instance.parameters.iter().zip(arguments.iter().flat_map(Val::values)) {
            self.b.set(parameter, part);
        }
        self.b.emit(Op::Call(instance.func), Type::Void, &[]);
        let results = instance.results.iter().map(|&result| self.b.get(result)).collect();
        self.instances.insert(key, instance);
        Ok(results)
    }

    fn read_instance(&mut self, handle: Handle<Function>, arguments: &[Val]) -> Result<Instance> {
        let function = &self.module.functions[handle];
        let func = self.b.program.declare_function(function.name.as_deref().map(Arc::from));
        let outer = take(&mut self.b.list);
        let (mut parameters, mut received) = (Vec::new(), Vec::new());
        for (declared, argument) in function.arguments.iter().zip(arguments) {
            let name = declared.name.as_deref().map(Arc::from);
            let mut receive = |&part: &Value| {
                let parameter = self.local_like(part, name.clone(), Role::Parameter(func));
                parameters.push(parameter);
                self.b.get(parameter)
            };
            received.push(match argument {
                Val::Parts(parts) => Val::Parts(parts.iter().map(receive).collect()),
                Val::InMemory(pointer) => Val::InMemory(receive(pointer)),
            });
        }
        let results = self.inline(function, &self.wgsl.info[handle], received).map(|parts| {
            let give = |&part: &Value| {
                let result = self.local_like(part, None, Role::Result(func));
                self.b.set(result, part);
                result
            };
            parts.iter().map(give).collect()
        });
        let body = replace(&mut self.b.list, outer);
        let results = results?;
        self.b.program.define_function(func, body);
        Ok(Instance { func, parameters, results })
    }

    fn local_like(&mut self, value: Value, name: Option<Arc<str>>, role: Role) -> Local {
        let local = self.b.program.new_local(self.b.ty(value), name);
        self.b.program[local].role = role;
        local
    }
}
