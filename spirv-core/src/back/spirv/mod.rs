//! The SPIR-V writer. Needs the whole pipeline.
//!
//! Capabilities, extensions and the entry point's interface are collected from what is written, so they are exactly
//! what the code needs. Control flow, arithmetic and synchronization are shared; a [`Dialect`] supplies what differs
//! between flavours.

mod control;
mod functions;
pub mod kernel;
mod shader;
mod synchronization;
mod values;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use spirv::{MemorySemantics, Op as Spv, Scope, StorageClass};

use crate::ir::analysis::{Signature, signatures};
use crate::ir::{
    AccessFlags, Alu, Builtin, Func, ImageOp, Inst, Local, Math, OpaqueId, Program, SideTable, Type, Value, Var,
};
use crate::spv::assembler::{Assembler, Id, Section};
use crate::{Result, Target};

pub fn write(program: &Program, target: &Target) -> Result<Vec<u32>> {
    shader::write(program, target)
}

/// What an atomic or a barrier orders, and among whom.
#[derive(Clone, Copy)]
struct Ordering {
    scope: Scope,
    semantics: MemorySemantics,
    is_control_barrier: bool,
}

/// What one flavour does in its own way.
trait Dialect {
    /// Writes what runs before the entry point's first statement.
    fn prologue(&mut self, _: &mut Writer) {}

    /// What a call must pass for its function to reach `variables`.
    fn pass_variables(&self, _variables: &[Var]) -> Vec<Id> {
        Vec::new()
    }

    /// Starts a function. Gives the type and the id of a parameter for each thing that its calls pass for `variables`.
    fn receive_variables(&mut self, _: &mut Writer, _variables: &[Var]) -> Vec<(Id, Id)> {
        Vec::new()
    }

    fn function_name(&self, _: Func, name: &str) -> String {
        name.into()
    }

    fn load(&mut self, w: &mut Writer, inst: &Inst, flags: AccessFlags) -> Id;

    fn store(&mut self, w: &mut Writer, inst: &Inst, flags: AccessFlags);

    fn clear(&mut self, w: &mut Writer, var: Var);

    /// The length of a run-time array. A flavour that cannot ask for it has been given sizes instead.
    fn length(&mut self, _: &mut Writer, _: Var, _descriptor: &[Value]) -> Option<Id> {
        None
    }

    /// Writes back an instruction that no pass models, and gives any result. Only Vulkan's flavour is sent one.
    fn opaque(&mut self, _: &mut Writer, _: OpaqueId, _: &Inst) -> Option<Id> {
        None
    }

    /// An operation on an image. Only Vulkan's flavour is sent one.
    fn image(&mut self, _: &mut Writer, _: ImageOp, _: &Inst) -> Option<Id> {
        None
    }

    /// Writes an operation of a vertex or a fragment shader, and gives any result. Only Vulkan's flavour is sent one.
    fn stage(&mut self, _: &mut Writer, _: crate::ir::StageOp, _: &Inst) -> Option<Id> {
        None
    }

    fn print(&mut self, w: &mut Writer, format: &str, values: &[Id]);

    /// The pointer for an atomic on a `ty`, and whether its pointee is declared as signed.
    fn atomic_pointer(&mut self, w: &mut Writer, pointer: Value, ty: Type) -> (Id, bool);

    /// The ids of a scope and of memory semantics.
    fn ordering(&mut self, w: &mut Writer, ordering: Ordering) -> [Id; 2];

    fn builtin(&mut self, w: &mut Writer, builtin: Builtin, ty: Type) -> Id;

    fn math(&mut self, w: &mut Writer, op: Math, inst: &Inst) -> Id;

    /// Writes an ALU instruction in another way, if the flavour's drivers need that.
    fn respell(&mut self, _: &mut Writer, _: Alu, _: Type, _operands: &[Id]) -> Option<Id> {
        None
    }

    /// Marks a float result as one that must not be fused.
    fn keep_exact(&mut self, w: &mut Writer, result: Id);
}

/// The state that all flavours share.
struct Writer<'p> {
    program: &'p Program,
    asm: Assembler,
    /// Zero until a value is written.
    ids: SideTable<Value, Id>,
    /// The current function's variable for each local.
    locals: FxHashMap<Local, Id>,
    /// The value of each local that crosses a call, where it needs no variable.
    passed: FxHashMap<Local, Id>,
    signatures: Rc<SideTable<Func, Signature>>,
    /// Zero until a function is named.
    functions: SideTable<Func, Id>,
    /// The function's variables, which must stand at its start.
    variables: Section,
    /// The last instruction that gave two results, for the next one to take the first from.
    wide: Option<values::Wide>,
}

impl<'p> Writer<'p> {
    fn new(program: &'p Program, minor: u8) -> Self {
        let (ids, locals, passed, functions, variables) = Default::default();
        let (mut asm, signatures) = (Assembler::new(minor), Rc::new(signatures(program)));
        asm.reserve(program.instructions().len());
        Self { program, asm, ids, locals, passed, signatures, functions, variables, wide: None }
    }

    fn function_variable(&mut self, ty: Id, initializer: Option<Id>, name: Option<&str>) -> Id {
        let (pointer, id) = (self.asm.pointer(StorageClass::Function, ty), self.asm.id());
        self.variables.push(Spv::Variable, &[&[pointer, id, StorageClass::Function as u32], initializer.as_slice()]);
        if let Some(name) = name {
            self.asm.name(id, None, name);
        }
        id
    }
}
