//! Functions whose types are known at run time.

use rustc_hash::FxHashMap;
use spirv::{FunctionControl, Op as Spv};

use super::blocks::BlockData;
use super::debug::Line;
use super::memory::check_host_visible;
use super::state::{Cursor, Home, State, literal};
use super::types::Ty;
use super::{Builder, Memory, Pointer, Type, Value, mistake, require};
use crate::spv::assembler::Section;
use crate::{Error, Result, ScalarType};

/// SPIR-V's universal limit.
const PARAMETERS: usize = 255;

#[derive(Clone, Default)]
pub struct Signature {
    pub id: u32,
    pub name: String,
    /// Each with the memory that it points into, if it is a pointer.
    pub parameters: Vec<(Ty, Option<Memory>)>,
    /// The types of the SPIR-V function's parameters. A pointer to a slice is followed by its length.
    pub parameter_types: Vec<u32>,
    /// Once it is defined, the functions that it calls.
    pub callees: Option<Vec<usize>>,
    pub is_called: bool,
    pub results: Vec<Ty>,
    /// Nothing, the only result, or a struct of them all.
    pub result: Ty,
}

/// The blocks to which `break` and `continue` go.
#[derive(Clone, Copy)]
pub struct LoopExits {
    pub end: usize,
    pub next: usize,
}

/// The function that is being written. Its first block holds only variables and loads of inputs.
#[derive(Default)]
pub struct FunctionData {
    pub signature: Signature,
    parameters: Vec<u32>,
    pub names: Section,
    pub decorations: Section,
    pub variables: Section,
    pub inputs: FxHashMap<u32, u32>,
    pub blocks: Vec<BlockData>,
    pub order: Vec<usize>,
    pub cursor: Cursor,
    pub root_scope: u32,
    pub scope: u32,
    pub loops: Vec<LoopExits>,
    callees: Vec<usize>,
    pub line: Option<Line>,
    /// That of the entry point in which the function is written.
    pub workgroup_size: Option<[u32; 3]>,
}

impl State {
    /// Gives back the function that was being written.
    pub fn begin_function(&mut self, signature: Signature) -> FunctionData {
        let parameters = signature.parameter_types.iter().map(|_| self.id()).collect();
        let outer = std::mem::replace(&mut self.function, FunctionData { signature, parameters, ..Default::default() });
        self.function.workgroup_size = outer.workgroup_size;
        self.function.root_scope = self.open_scope();
        self.function.scope = self.function.root_scope;
        for _ in 0..2 {
            let block = self.add_block();
            self.enter(block);
        }
        outer
    }

    fn write_function(&mut self) -> Result<()> {
        self.enter(0);
        self.jump(1)?;
        let blocks = self.write_blocks()?;
        let Signature { id, parameter_types, result, .. } = &self.function.signature;
        let (id, types) = (*id, [&[self.types[*result].id], &parameter_types[..]].concat());
        let function_type = self.unique(Spv::TypeFunction, None, &types);
        self.asm.code.push(Spv::Function, &[&[types[0], id, FunctionControl::NONE.bits(), function_type]]);
        for (&ty, &parameter) in types[1..].iter().zip(&self.function.parameters) {
            self.asm.code.push(Spv::FunctionParameter, &[&[ty, parameter]]);
        }
        self.asm.code.append(blocks);
        self.asm.code.push(Spv::FunctionEnd, &[]);
        self.asm.names.append(std::mem::take(&mut self.function.names));
        self.asm.decorations.append(std::mem::take(&mut self.function.decorations));
        for &callee in &self.function.callees {
            self.signatures[callee].is_called = true;
        }
        for block in self.function.blocks.iter().filter(|block| block.entered && !block.name.is_empty()) {
            self.asm.names.push(Spv::Name, &[&[block.label], &literal(&block.name)?]);
        }
        Ok(())
    }

    /// Refuses a call of a function that has no body, and recursion.
    pub fn check_calls(&self) -> Result<()> {
        let signatures = &self.signatures;
        if let Some(Signature { name, .. }) = signatures.iter().find(|it| it.is_called && it.callees.is_none()) {
            return Err(mistake(format!("the function `{name}` is called, but never defined")));
        }
        // Functions are taken away once nothing calls them. Each that stays has a caller that stays.
        let callees = |index: usize| signatures[index].callees.iter().flatten().copied();
        let mut callers = vec![0usize; signatures.len()];
        (0..signatures.len()).flat_map(callees).for_each(|callee| callers[callee] += 1);
        let mut free: Vec<_> = (0..signatures.len()).filter(|&index| callers[index] == 0).collect();
        while let Some(index) = free.pop() {
            for callee in callees(index) {
                callers[callee] -= 1;
                free.extend((callers[callee] == 0).then_some(callee));
            }
        }
        let mut caller_of = FxHashMap::default();
        for caller in (0..signatures.len()).filter(|&index| callers[index] > 0) {
            caller_of.extend(callees(caller).map(|callee| (callee, caller)));
        }
        let Some(&start) = caller_of.keys().min() else { return Ok(()) };
        // So many steps from caller to caller end on a cycle.
        let name = &signatures[(0..signatures.len()).fold(start, |callee, _| caller_of[&callee])].name;
        Err(mistake(format!("the function `{name}` calls itself, directly or through others; no device has recursion")))
    }
}

/// A function whose types are known at run time.
#[derive(Clone, Copy, Debug)]
pub struct Callable<'b> {
    pub(super) builder: &'b Builder,
    pub(super) index: usize,
}

/// What a function takes in one place.
#[derive(Clone, Copy, Debug)]
pub enum Parameter<'b> {
    /// A value of this type.
    Value(Type<'b>),
    /// A pointer to this type in this memory: a variable, a buffer, or any part of one.
    Pointer(Memory, Type<'b>),
}

/// What is given for a [`Parameter`].
#[derive(Clone, Copy, Debug)]
pub enum Argument<'b> {
    /// A value.
    Value(Value<'b>),
    /// A pointer.
    Pointer(Pointer<'b>),
}

impl<'b> From<Value<'b>> for Argument<'b> {
    fn from(value: Value<'b>) -> Self {
        Self::Value(value)
    }
}

impl<'b> From<Pointer<'b>> for Argument<'b> {
    fn from(pointer: Pointer<'b>) -> Self {
        Self::Pointer(pointer)
    }
}

impl<'b> Argument<'b> {
    /// The value, if it is one.
    pub fn value(self) -> Result<Value<'b>> {
        match self {
            Self::Value(value) => Ok(value),
            Self::Pointer(pointer) => Err(mistake(format!("the argument is {pointer:?}, not a value"))),
        }
    }

    /// The pointer, if it is one.
    pub fn pointer(self) -> Result<Pointer<'b>> {
        match self {
            Self::Pointer(pointer) => Ok(pointer),
            Self::Value(value) => {
                Err(mistake(format!("the argument is a value of the type {}, not a pointer", value.ty)))
            }
        }
    }
}

impl Builder {
    /// Writes a function by running `body` on its parameters, then goes on where the builder was.
    ///
    /// The body ends each path with [`Builder::ret`], which the last block of a function with no results may omit. It
    /// sees constants, builtins, push constants and all but local variables, and no other value from outside.
    pub fn define<'b>(
        &'b self,
        name: &str,
        parameters: &[Type<'b>],
        results: &[Type<'b>],
        body: impl FnOnce(&[Value<'b>]) -> Result<()>,
    ) -> Result<Callable<'b>> {
        let parameters: Vec<_> = parameters.iter().copied().map(Parameter::Value).collect();
        let callable = self.declare_function(name, &parameters, results)?;
        callable.define(|arguments| body(&arguments.iter().map(|it| it.value()).collect::<Result<Vec<_>>>()?))?;
        Ok(callable)
    }

    /// A function that may take pointers, and can be called before [`Callable::define`] gives it its body. Recursion is
    /// an error of [`Builder::finish`].
    ///
    /// ```
    /// use spirv_core::builder::{Builder, Memory, Op, Parameter, Pointer};
    ///
    /// let b = Builder::new("main", [1, 1, 1]);
    /// let double = b.declare_function("double", &[Parameter::Pointer(Memory::Storage, b.ty::<u32>()?)], &[])?;
    /// double.call_with(&[Pointer::from(b.buffer::<u32>("data").at(3)).into()])?;
    /// double.define(|arguments| {
    ///     let place = arguments[0].pointer()?;
    ///     place.store(b.apply(Op::Add, &[place.load()?; 2])?)
    /// })?;
    /// b.finish()?;
    /// # Ok::<(), spirv_core::Error>(())
    /// ```
    pub fn declare_function(
        &self,
        name: &str,
        parameters: &[Parameter<'_>],
        results: &[Type<'_>],
    ) -> Result<Callable<'_>> {
        literal(name)?;
        let mut signature = Signature { name: name.into(), ..Signature::default() };
        for &parameter in parameters {
            self.add_parameter(&mut signature, parameter)?;
        }
        Error::check_limit("the number of a function's parameters", signature.parameter_types.len(), PARAMETERS)?;
        signature.results = results.iter().map(|&ty| Ok(self.value_type(ty)?.ty)).collect::<Result<_>>()?;
        signature.result = match results {
            [] => Ty::VOID,
            [only] => only.ty,
            _ => self.struct_type("", &results.iter().map(|&ty| ("", ty)).collect::<Vec<_>>())?.ty,
        };
        let mut state = self.state.borrow_mut();
        signature.id = state.id();
        state.signatures.push(signature);
        Ok(Callable { builder: self, index: state.signatures.len() - 1 })
    }

    fn add_parameter(&self, signature: &mut Signature, parameter: Parameter<'_>) -> Result<()> {
        let (memory, ty) = match parameter {
            Parameter::Value(ty) => {
                signature.parameters.push((self.value_type(ty)?.ty, None));
                signature.parameter_types.push(ty.id());
                return Ok(());
            }
            Parameter::Pointer(memory, ty) => (memory, ty),
        };
        let own = if memory == Memory::Storage { self.own_type(ty)? } else { self.value_type(ty)?.ty };
        if matches!(memory, Memory::Storage | Memory::Uniform) {
            check_host_visible(&signature.name, ty)?;
        }
        signature.parameters.push((own, Some(memory)));
        let pointer = self.state.borrow_mut().pointer_type(memory.class(), own)?;
        signature.parameter_types.push(pointer);
        signature.parameter_types.extend(ty.holds().slice.then(|| self.scalar_type(ScalarType::U32).id()));
        Ok(())
    }

    /// Ends the current block by returning `results` from the current function, or by ending the invocation.
    pub fn ret(&self, results: &[Value<'_>]) -> Result<()> {
        let signature = self.state.borrow().function.signature.clone();
        let mut ids = self.ids_as(results, &signature.results, "result")?;
        if ids.len() > 1 {
            ids = vec![self.construct(Type { builder: self, ty: signature.result }, results)?.id];
        }
        self.state.borrow_mut().end_block(if ids.is_empty() { Spv::Return } else { Spv::ReturnValue }, &ids, &[])
    }

    pub(super) fn end_function(&self) -> Result<()> {
        if matches!(self.state.borrow().function.cursor, Cursor::In(_))
            && self.state.borrow().function.signature.results.is_empty()
        {
            self.state.borrow_mut().end_block(Spv::Return, &[], &[])?;
        }
        self.state.borrow_mut().write_function()
    }

    fn ids_as(&self, values: &[Value<'_>], types: &[Ty], what: &str) -> Result<Vec<u32>> {
        let (given, wanted) = (values.len(), types.len());
        require(given == wanted, || format!("the number of {what}s is {given}, where the function has {wanted}"))?;
        values.iter().zip(types).map(|(&value, &ty)| self.id_as(value, Type { builder: self, ty }, what)).collect()
    }
}

impl<'b> Callable<'b> {
    /// Gives a declared function its body, as [`Builder::define`] does. After an `Err` it still has none.
    pub fn define(self, body: impl FnOnce(&[Argument<'b>]) -> Result<()>) -> Result<()> {
        let b = self.builder;
        let signature = b.state.borrow().signatures[self.index].clone();
        let (id, name) = (signature.id, literal(&signature.name)?);
        require(signature.callees.is_none(), || format!("the function `{}` is defined twice", signature.name))?;
        // From here on, so that the body cannot define it again.
        b.state.borrow_mut().signatures[self.index].callees = Some(Vec::new());
        let outer = b.state.borrow_mut().begin_function(signature);
        let written = body(&self.arguments()).and_then(|()| b.end_function());
        let mut state = b.state.borrow_mut();
        let function = std::mem::replace(&mut state.function, outer);
        state.signatures[self.index].callees = written.is_ok().then_some(function.callees);
        written.map(|()| state.asm.names.push(Spv::Name, &[&[id], &name]))
    }

    /// The parameters of the function that is being written.
    fn arguments(self) -> Vec<Argument<'b>> {
        let state = self.builder.state.borrow();
        let (home, mut ids) = (Home::Scope(state.function.root_scope), state.function.parameters.iter().copied());
        let argument = |&(ty, memory): &(Ty, Option<Memory>)| {
            let (id, is_slice, ty) = (ids.next()?, state.types[ty].holds.slice, Type { builder: self.builder, ty });
            Some(match memory {
                None => Value { ty, id, home }.into(),
                Some(memory) => {
                    Pointer::parameter(ty, memory, id, if is_slice { ids.next() } else { None }, home).into()
                }
            })
        };
        state.function.signature.parameters.iter().filter_map(argument).collect()
    }

    /// Calls a function that takes only values, and gives its results.
    pub fn call(self, arguments: &[Value<'_>]) -> Result<Vec<Value<'b>>> {
        self.call_with(&arguments.iter().copied().map(Argument::Value).collect::<Vec<_>>())
    }

    /// Calls the function with values and pointers, and gives its results.
    pub fn call_with(self, arguments: &[Argument<'_>]) -> Result<Vec<Value<'b>>> {
        let b = self.builder;
        let (id, parameters, results, result) = {
            let signature = &b.state.borrow().signatures[self.index];
            (signature.id, signature.parameters.clone(), signature.results.len(), signature.result)
        };
        let (given, wanted) = (arguments.len(), parameters.len());
        require(given == wanted, || format!("the number of arguments is {given}, where the function has {wanted}"))?;
        let mut operands = vec![id];
        for (&argument, (ty, memory)) in arguments.iter().zip(parameters) {
            let ty = Type { builder: b, ty };
            let Some(memory) = memory else {
                operands.push(b.id_as(argument.value()?, ty, "argument")?);
                continue;
            };
            let pointer = argument.pointer()?;
            b.owns(pointer.ty.builder, "pointer")?;
            let fits = pointer.ty == ty && pointer.memory == memory;
            require(fits, || {
                format!("the argument is {pointer:?}, where the function takes Pointer<{memory:?}, {ty}>")
            })?;
            // The function may write through it.
            operands.push(if memory == Memory::Uniform { pointer.id()? } else { pointer.id_for_writing()? });
            if ty.holds().slice {
                operands.push(b.id_of(pointer.length()?)?);
            }
        }
        let value = b.emit(Spv::FunctionCall, Type { builder: b, ty: result }, &operands)?;
        b.state.borrow_mut().function.callees.push(self.index);
        if results == 1 { Ok(vec![value]) } else { (0..results as u32).map(|at| value.part(at)).collect() }
    }
}
