//! The Vulkan flavour: its entry point, builtins, memory model and extended instructions.

mod callbacks;
mod images;
mod memory;
mod opaque;
mod stage;
mod variables;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirv::{AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl};
use spirv::{MemoryModel, MemorySemantics, Op as Spv, Scope, StorageClass};

use super::{Dialect, Ordering, Writer};
use crate::ir::{
    AccessFlags, Builtin, Callback, ImageOp, Inst, Math, Op, OpaqueId, Program, Shape, SideTable, StageOp, Type, Value,
    Var,
};
use crate::spv::assembler::{Id, string};
use crate::{Result, Stage, Target};

#[derive(Default)]
struct Shader {
    /// Zero until a variable is declared.
    variables: SideTable<Var, Id>,
    is_named_by_function: SideTable<Var, bool>,
    builtins: FxHashMap<Builtin, Id>,
    structs: FxHashMap<(*const Shape, variables::Form), Id>,
    interface: Vec<Id>,
    /// Those that have been named and not yet written.
    callbacks: Vec<(Id, Arc<Callback>)>,
    stage: stage::Variables,
}

pub fn write(program: &Program, target: &Target) -> Result<Vec<u32>> {
    let (mut w, mut shader) = (Writer::new(program, target.spirv_version.1), Shader::default());
    w.asm.require(Capability::Shader);
    let void = w.ty(Type::Void);
    let signature = w.asm.ty(Spv::TypeFunction, &[void]);
    let main = w.asm.emit(Spv::Function, void, &[FunctionControl::NONE.bits(), signature]);
    w.asm.name(main, None, &program.name);
    for func in program.callers_first() {
        for &var in &w.signatures[func].variables {
            shader.is_named_by_function[var] = true;
        }
    }
    shader.declare_interface(&mut w);
    w.bodies(&mut shader);
    shader.write_callbacks(&mut w);
    opaque::declare_capabilities(&mut w);

    let is_physical = w.asm.has(Capability::PhysicalStorageBufferAddresses);
    let addressing = if is_physical { AddressingModel::PhysicalStorageBuffer64 } else { AddressingModel::Logical };
    let model = if program.vulkan_memory_model { MemoryModel::Vulkan } else { MemoryModel::GLSL450 };
    if program.vulkan_memory_model {
        w.asm.require(Capability::VulkanMemoryModel);
        w.asm.extend("SPV_KHR_vulkan_memory_model", Some(5));
    }
    w.asm.entry.push(Spv::MemoryModel, &[&[addressing as u32, model as u32]]);
    let model = match program.stage {
        Stage::Compute => ExecutionModel::GLCompute,
        Stage::Vertex => ExecutionModel::Vertex,
        Stage::Fragment => ExecutionModel::Fragment,
    };
    w.asm.entry.push(Spv::EntryPoint, &[&[model as u32, main], &string(&program.name), &shader.interface]);
    match program.stage {
        Stage::Compute => {
            w.asm.entry.push(Spv::ExecutionMode, &[&[main, ExecutionMode::LocalSize as u32], &program.workgroup_size])
        }
        _ => stage::execution_modes(&mut w, main),
    }
    execution_modes(&mut w, main);
    w.asm.finish()
}

fn execution_modes(w: &mut Writer, main: Id) {
    use ExecutionMode::*;
    let uses_subgroups = w.program.instructions().iter().any(|&value| matches!(w.program[value].op, Op::Subgroup(_)));
    for &(mode, width) in &w.program.modes {
        let float_control = |capability| (Some(capability), "SPV_KHR_float_controls", Some(4));
        let (capability, extension, core_since) = match mode {
            DenormPreserve => float_control(Capability::DenormPreserve),
            DenormFlushToZero => float_control(Capability::DenormFlushToZero),
            SignedZeroInfNanPreserve => float_control(Capability::SignedZeroInfNanPreserve),
            RoundingModeRTE => float_control(Capability::RoundingModeRTE),
            RoundingModeRTZ => float_control(Capability::RoundingModeRTZ),
            SubgroupUniformControlFlowKHR if uses_subgroups => (None, "SPV_KHR_subgroup_uniform_control_flow", None),
            MaximallyReconvergesKHR if uses_subgroups => (None, "SPV_KHR_maximal_reconvergence", None),
            _ => continue,
        };
        if let Some(capability) = capability {
            w.asm.require(capability);
        }
        w.asm.extend(extension, core_since);
        w.asm.entry.push(Spv::ExecutionMode, &[&[main, mode as u32], width.as_slice()]);
    }
}

fn scope(w: &mut Writer, scope: Scope) -> Id {
    let scope = match (scope, w.program.vulkan_memory_model) {
        (Scope::QueueFamily, false) => Scope::Device,
        _ => scope,
    };
    match scope {
        Scope::Device if w.program.vulkan_memory_model => w.asm.require(Capability::VulkanMemoryModelDeviceScope),
        Scope::Subgroup => w.asm.require(Capability::GroupNonUniformVote),
        _ => {}
    }
    w.asm.u32(scope as u32)
}

impl Dialect for Shader {
    fn load(&mut self, w: &mut Writer, inst: &Inst, flags: AccessFlags) -> Id {
        self.write_load(w, inst, flags)
    }

    fn store(&mut self, w: &mut Writer, inst: &Inst, flags: AccessFlags) {
        self.write_store(w, inst, flags);
    }

    fn clear(&mut self, w: &mut Writer, var: Var) {
        let (pointer, ty) = (self.variable(w, var), self.variable_type(w, &w.program[var]));
        let zeros = w.asm.constant(Spv::ConstantNull, ty, &[]);
        w.asm.code.push(Spv::Store, &[&[pointer, zeros]]);
    }

    fn length(&mut self, w: &mut Writer, var: Var, descriptor: &[Value]) -> Option<Id> {
        Some(self.write_length(w, var, descriptor))
    }

    fn opaque(&mut self, w: &mut Writer, id: OpaqueId, inst: &Inst) -> Option<Id> {
        self.write_opaque(w, id, inst)
    }

    fn image(&mut self, w: &mut Writer, op: ImageOp, inst: &Inst) -> Option<Id> {
        self.write_image(w, op, inst)
    }

    fn stage(&mut self, w: &mut Writer, op: StageOp, inst: &Inst) -> Option<Id> {
        self.write_stage_op(w, op, inst)
    }

    fn print(&mut self, w: &mut Writer, format: &str, values: &[Id]) {
        const DEBUG_PRINTF: u32 = 1;
        w.asm.extend("SPV_KHR_non_semantic_info", Some(6));
        let head = [w.asm.import("NonSemantic.DebugPrintf"), DEBUG_PRINTF, w.asm.debug_string(format)];
        w.emit(Spv::ExtInst, Type::Void, &[&head, values].concat());
    }

    fn atomic_pointer(&mut self, w: &mut Writer, pointer: Value, ty: Type) -> (Id, bool) {
        let pointer = self.pointer(w, pointer, ty);
        (pointer.id, pointer.signed)
    }

    fn ordering(&mut self, w: &mut Writer, Ordering { scope: memory, mut semantics, .. }: Ordering) -> [Id; 2] {
        if !w.program.vulkan_memory_model {
            semantics -= MemorySemantics::MAKE_AVAILABLE | MemorySemantics::MAKE_VISIBLE | MemorySemantics::VOLATILE;
        }
        [scope(w, memory), w.asm.u32(semantics.bits())]
    }

    fn builtin(&mut self, w: &mut Writer, builtin: Builtin, ty: Type) -> Id {
        let variable = self.builtins.get(&builtin).copied().unwrap_or_else(|| {
            use Builtin::*;
            match builtin {
                SubgroupSize | SubgroupLocalInvocationId | SubgroupId | NumSubgroups => {
                    w.asm.require(Capability::GroupNonUniform)
                }
                _ if ty.lanes() == 4 => w.asm.require(Capability::GroupNonUniformBallot),
                _ => {}
            }
            let pointee = w.ty(ty);
            let id = self.global(w, StorageClass::Input, pointee, None);
            w.asm.decorate(id, None, Decoration::BuiltIn, &[builtin.to_spirv() as u32]);
            if w.program.stage == Stage::Fragment {
                w.asm.decorate(id, None, Decoration::Flat, &[]);
            }
            self.builtins.insert(builtin, id);
            id
        });
        w.emit(Spv::Load, ty, &[variable])
    }

    fn math(&mut self, w: &mut Writer, op: Math, inst: &Inst) -> Id {
        let (set, args) = (w.asm.import("GLSL.std.450"), w.values(&inst.args));
        let result = w.emit(Spv::ExtInst, inst.ty, &[&[set, op.to_spirv() as u32], &args[..]].concat());
        if inst.exact && op == Math::Fma {
            self.keep_exact(w, result);
        }
        result
    }

    fn keep_exact(&mut self, w: &mut Writer, result: Id) {
        w.asm.decorate(result, None, Decoration::NoContraction, &[]);
    }
}
