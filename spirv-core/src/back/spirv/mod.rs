//! The SPIR-V writer. Needs the whole pipeline.
//!
//! Capabilities, extensions and the entry point's interface are collected from what is written, so they are exactly
//! what the code needs. Control flow, arithmetic and synchronization are shared; a [`Dialect`] supplies what differs
//! between flavours.

mod assembler;
mod control;
pub mod kernel;
mod shader;
mod synchronization;
mod values;

use spirv::{BuiltIn, Op as Spv, StorageClass};

use crate::ir::{Atomic, GlOp, Inst, Local, Program, SideTable, Type, Value};
use crate::{Result, Target};
use assembler::{Assembler, Id, Section};

pub fn write(program: &Program, target: &Target) -> Result<Vec<u32>> {
    shader::write(program, target)
}

/// What one flavour does in its own way.
trait Dialect {
    /// Writes what runs before the first statement.
    fn prologue(&mut self, _: &mut Writer) {}

    /// The `Element`, `Physical`, `Length`, `Load`, `Store`, `Clear` and `Opaque` instructions. Gives any result.
    fn memory(&mut self, w: &mut Writer, inst: &Inst) -> Option<Id>;

    /// The pointer for an atomic on a `ty`, and whether its pointee is declared as signed.
    fn atomic_pointer(&mut self, w: &mut Writer, pointer: Value, ty: Type) -> (Id, bool);

    /// The ids of a scope and of memory semantics.
    fn ordering(&mut self, w: &mut Writer, atomic: Atomic) -> [Id; 2];

    fn builtin(&mut self, w: &mut Writer, builtin: BuiltIn, ty: Type) -> Id;

    fn math(&mut self, w: &mut Writer, op: GlOp, inst: &Inst) -> Id;

    /// Writes an ALU instruction in another way, if the flavour's drivers need that.
    fn respell(&mut self, _: &mut Writer, _: spirv::Op, _: Type, _operands: &[Id]) -> Option<Id> {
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
    locals: SideTable<Local, Id>,
    /// The function's variables, which must stand at its start.
    variables: Section,
    /// The last instruction that gave two results, for the next one to take the first from.
    wide: Option<values::Wide>,
}

impl<'p> Writer<'p> {
    fn new(program: &'p Program, minor: u8) -> Self {
        let (ids, locals, variables) = Default::default();
        Self { program, asm: Assembler::new(minor), ids, locals, variables, wide: None }
    }

    /// Writes the function's blocks and its end. Its header and parameters must have been written.
    fn body(&mut self, dialect: &mut dyn Dialect) {
        let entry = self.asm.id();
        let mut function = std::mem::take(&mut self.asm.code);
        dialect.prologue(self);
        control::write(self, dialect);
        function.push(Spv::Label, &[&[entry]]);
        function.append(std::mem::take(&mut self.variables));
        function.append(std::mem::take(&mut self.asm.code));
        function.push(Spv::FunctionEnd, &[]);
        self.asm.code = function;
    }

    fn function_variable(&mut self, ty: Id, initializer: Option<Id>, name: Option<&str>) -> Id {
        let (pointer, id) = (self.asm.pointer(StorageClass::Function, ty), self.asm.id());
        self.variables.push(Spv::Variable, &[&[pointer, id, StorageClass::Function as u32], initializer.as_slice()]);
        name.into_iter().for_each(|name| self.asm.name(id, None, name));
        id
    }
}
