//! Functions whose types are known at run time.

use rustc_hash::FxHashMap;
use spirv::{FunctionControl, Op as Spv};

use super::blocks::BlockData;
use super::state::{Cursor, Home, State, Words, literal};
use super::types::Ty;
use super::{Builder, Type, Value, require};
use crate::{Error, Result};

/// SPIR-V's universal limit.
const PARAMETERS: usize = 255;

#[derive(Clone, Default)]
pub struct Signature {
    pub id: u32,
    pub parameters: Vec<Ty>,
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
    pub names: Words,
    pub variables: Words,
    pub inputs: FxHashMap<u32, u32>,
    pub blocks: Vec<BlockData>,
    pub order: Vec<usize>,
    pub cursor: Cursor,
    pub root_scope: u32,
    pub scope: u32,
    pub loops: Vec<LoopExits>,
}

impl State {
    /// Gives back the function that was being written.
    pub fn begin_function(&mut self, signature: Signature) -> FunctionData {
        let parameters = signature.parameters.iter().map(|_| self.id()).collect();
        let outer = std::mem::replace(&mut self.function, FunctionData { signature, parameters, ..Default::default() });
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
        let Signature { id, parameters, result, .. } = &self.function.signature;
        let (id, types): (u32, Vec<u32>) =
            (*id, [result].into_iter().chain(parameters).map(|&ty| self.types[ty].id).collect());
        let function_type = self.unique(Spv::TypeFunction, None, &types);
        self.functions.push(Spv::Function, &[types[0], id, FunctionControl::NONE.bits(), function_type], &[]);
        for (&ty, &parameter) in types[1..].iter().zip(&self.function.parameters) {
            self.functions.push(Spv::FunctionParameter, &[ty, parameter], &[]);
        }
        self.functions.0.extend(blocks.0);
        self.functions.push(Spv::FunctionEnd, &[], &[]);
        self.names.0.append(&mut self.function.names.0);
        for block in self.function.blocks.iter().filter(|block| block.entered && !block.name.is_empty()) {
            self.names.push(Spv::Name, &[block.label], &literal(&block.name)?);
        }
        Ok(())
    }
}

/// A function whose types are known at run time. It exists only once it is whole, so there is no recursion.
#[derive(Clone, Copy, Debug)]
pub struct Callable<'b> {
    pub(super) builder: &'b Builder,
    pub(super) index: usize,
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
        Error::check_limit("the number of a function's parameters", parameters.len(), PARAMETERS)?;
        let own = |types: &[Type<'b>]| types.iter().map(|&ty| Ok(self.value_type(ty)?.ty)).collect::<Result<Vec<_>>>();
        let result = match results {
            [] => Ty::VOID,
            [only] => only.ty,
            _ => self.struct_type("", &results.iter().map(|&ty| ("", ty)).collect::<Vec<_>>())?.ty,
        };
        let (name, id) = (literal(name)?, self.state.borrow_mut().id());
        let signature = Signature { id, parameters: own(parameters)?, results: own(results)?, result };
        let outer = self.state.borrow_mut().begin_function(signature);
        let arguments: Vec<_> = {
            let function = &self.state.borrow().function;
            let home = Home::Scope(function.root_scope);
            parameters.iter().zip(&function.parameters).map(|(&ty, &id)| Value { ty, id, home }).collect()
        };
        let written = body(&arguments).and_then(|()| self.end_function());
        let mut state = self.state.borrow_mut();
        let function = std::mem::replace(&mut state.function, outer);
        written?;
        state.names.push(Spv::Name, &[id], &name);
        state.signatures.push(function.signature);
        Ok(Callable { builder: self, index: state.signatures.len() - 1 })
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
    /// Calls the function, and gives its results.
    pub fn call(self, arguments: &[Value<'_>]) -> Result<Vec<Value<'b>>> {
        let b = self.builder;
        let Signature { id, parameters, results, result } = b.state.borrow().signatures[self.index].clone();
        let mut operands = b.ids_as(arguments, &parameters, "argument")?;
        operands.insert(0, id);
        let value = b.emit(Spv::FunctionCall, Type { builder: b, ty: result }, &operands)?;
        if results.len() == 1 { Ok(vec![value]) } else { (0..results.len() as u32).map(|at| value.part(at)).collect() }
    }
}
