//! Access chains, loads and stores.

use spirv::{Capability, Decoration, MemoryAccess, Op as Spv, Scope, StorageClass};

use super::variables::require_storage;
use super::{Shader, scope};
use crate::back::spirv::Writer;
use crate::back::spirv::values::Ids;
use crate::ir::{AccessFlags, Inst, Op, Space, Type, Value, Var};
use crate::spv::assembler::Id;
use crate::spv::image::indexing_capabilities;

pub struct Pointer {
    pub id: Id,
    /// Whether its pointee is declared as signed.
    pub signed: bool,
    /// `None` for a physical address.
    pub var: Option<Var>,
}

impl Shader {
    /// The pointer that an `Element` or a `Physical` stands for, to access a `ty`.
    pub fn pointer(&mut self, w: &mut Writer, pointer: Value, ty: Type) -> Pointer {
        let inst = &w.program[pointer];
        if let Op::Element(var) = inst.op {
            let (pointee, signed) = w.program.pointee(pointer).unwrap_or((ty, false));
            let pointee = w.declared(pointee, signed);
            return Pointer { id: self.chain(w, var, pointee, &inst.args), signed, var: Some(var) };
        }
        w.asm.require(Capability::PhysicalStorageBufferAddresses);
        w.asm.extend("SPV_KHR_physical_storage_buffer", Some(5));
        require_storage(w, ty.scalar(), false);
        let (pointee, address) = (w.ty(ty), w.value(inst.args[0]));
        let pointer = w.asm.pointer(StorageClass::PhysicalStorageBuffer, pointee);
        let op = if w.program[inst.args[0]].ty == Type::I64 { Spv::ConvertUToPtr } else { Spv::Bitcast };
        Pointer { id: w.asm.emit(op, pointer, &[address]), signed: false, var: None }
    }

    pub fn chain(&mut self, w: &mut Writer, var: Var, pointee: Id, path: &[Value]) -> Id {
        let (variable, base) = (&w.program[var], self.variable(w, var));
        if path.is_empty() {
            return base;
        }
        let (pointer, indices) = (w.asm.pointer(self.class_of(w.program, var), pointee), w.values(path));
        let id = w.asm.id();
        w.asm.code.push(Spv::AccessChain, &[&[pointer, id, base], &indices]);
        // Nothing says that invocations agree on the descriptor.
        if variable.is_descriptor_array() && w.program.constant(path[0]).is_none() {
            mark_non_uniform(w, id);
            match variable.space {
                Space::Storage => {
                    w.asm.require(Capability::StorageBufferArrayDynamicIndexing);
                    w.asm.require(Capability::StorageBufferArrayNonUniformIndexing);
                }
                Space::Uniform => {
                    w.asm.require(Capability::UniformBufferArrayDynamicIndexing);
                    w.asm.require(Capability::UniformBufferArrayNonUniformIndexing);
                }
                _ => {
                    for capability in indexing_capabilities(variable.image()) {
                        w.asm.require(capability);
                    }
                }
            }
        }
        id
    }

    /// `coherence` is the flag that makes this access visible, or available.
    fn memory_operands(w: &mut Writer, pointer: &Pointer, flags: AccessFlags, coherence: MemoryAccess) -> Ids {
        let variable = pointer.var.map(|var| &w.program[var]);
        let is_shared = variable.is_none_or(|variable| matches!(variable.space, Space::Storage | Space::Workgroup));
        let uses_model = w.program.vulkan_memory_model && is_shared;
        let is_coherent = variable.is_some_and(|variable| variable.coherent || variable.volatile);
        let coherent = flags.coherent.or(is_coherent.then_some(Scope::QueueFamily)).filter(|_| uses_model);
        let mut mask = MemoryAccess::NONE;
        // Without the memory model, an address can be made coherent only by making it volatile.
        let stands_in = variable.is_none() && !uses_model && (flags.coherent.is_some() || flags.non_private);
        mask.set(
            MemoryAccess::VOLATILE,
            flags.volatile || stands_in || (uses_model && variable.is_some_and(|v| v.volatile)),
        );
        mask.set(MemoryAccess::NONTEMPORAL, flags.nontemporal);
        mask.set(MemoryAccess::ALIGNED, variable.is_none());
        mask.set(MemoryAccess::NON_PRIVATE_POINTER, coherent.is_some() || (uses_model && flags.non_private));
        mask.set(coherence, coherent.is_some());
        let mut operands = Ids::new();
        if mask.is_empty() {
            return operands;
        }
        operands.push(mask.bits());
        operands.extend(variable.is_none().then_some(1 << flags.align_log2));
        operands.extend(coherent.map(|within| scope(w, within)));
        operands
    }

    pub fn write_load(&mut self, w: &mut Writer, inst: &Inst, flags: AccessFlags) -> Id {
        let pointer = self.pointer(w, inst.args[0], inst.ty);
        let mut operands = Self::memory_operands(w, &pointer, flags, MemoryAccess::MAKE_POINTER_VISIBLE);
        operands.insert(0, pointer.id);
        w.emit_as(Spv::Load, inst.ty, pointer.signed, &operands)
    }

    pub fn write_store(&mut self, w: &mut Writer, inst: &Inst, flags: AccessFlags) {
        let pointer = self.pointer(w, inst.args[0], w.program[inst.args[1]].ty);
        let value = w.value_as(inst.args[1], pointer.signed);
        let operands = Self::memory_operands(w, &pointer, flags, MemoryAccess::MAKE_POINTER_AVAILABLE);
        w.asm.code.push(Spv::Store, &[&[pointer.id, value], &operands]);
    }

    pub fn write_length(&mut self, w: &mut Writer, var: Var, descriptor: &[Value]) -> Id {
        let variable = &w.program[var];
        let block = self.variable_type(w, variable);
        let members =
            if let crate::ir::ShapeKind::Struct { members, .. } = &variable.shape.kind { members.len() } else { 1 };
        let pointer = self.chain(w, var, block, descriptor);
        w.emit(Spv::ArrayLength, Type::I32, &[pointer, members as u32 - 1])
    }
}

pub fn mark_non_uniform(w: &mut Writer, id: Id) {
    w.asm.require(Capability::ShaderNonUniform);
    w.asm.extend("SPV_EXT_descriptor_indexing", Some(5));
    w.asm.decorate(id, None, Decoration::NonUniform, &[]);
}
