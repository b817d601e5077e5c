//! The Kernel flavour: its entry point, builtins and memory model. The version is 1.0, or 1.3 for subgroup operations.

mod arguments;
mod math;
mod memory;

use rustc_hash::FxHashMap;
use spirv::{AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl};
use spirv::{MemoryModel, MemorySemantics, Op as Spv, Scope, StorageClass};

use super::{Dialect, Ordering, Writer};
use crate::abi::Layout;
use crate::ir::{AccessFlags, Alu, Builtin, Func, Inst, Key, Math, Program, Scalar, SideTable, Type, Value, Var};
use crate::spv::assembler::{Id, string};
use crate::{Reflection, Result, Target};
use arguments::Parameters;
use memory::Base;

struct Kernel<'a> {
    target: &'a Target,
    name: String,
    parameters: Parameters,
    bases: SideTable<Var, Option<Base>>,
    written: SideTable<Var, bool>,
    builtins: FxHashMap<Builtin, Id>,
    interface: Vec<Id>,
    /// A word of private memory, through which halves are converted.
    scratch: Option<Id>,
    has_exact_arithmetic: bool,
}

/// The words, and the entry point's name in them.
pub fn write(
    program: &Program,
    target: &Target,
    reflection: &Reflection,
    layout: &Layout,
) -> Result<(Vec<u32>, String)> {
    let mut w = Writer::new(program, 0);
    for capability in [Capability::Addresses, Capability::Kernel] {
        w.asm.require(capability);
    }
    let (void, name) = (w.ty(Type::Void), symbol(&program.name));
    let parameters = Parameters::declare(&mut w, target, reflection, layout)?;
    let signature: Vec<Id> = [void].into_iter().chain(parameters.all.iter().map(|parameter| parameter.0)).collect();
    let signature = w.asm.ty(Spv::TypeFunction, &signature);
    let main = w.asm.emit(Spv::Function, void, &[FunctionControl::NONE.bits(), signature]);
    for &(ty, id) in &parameters.all {
        w.asm.code.push(Spv::FunctionParameter, &[&[ty, id]]);
    }
    w.asm.name(main, None, &name);

    let (bases, builtins, interface) = Default::default();
    let (written, scratch, has_exact_arithmetic) = (memory::written_variables(&w), None, false);
    let mut kernel =
        Kernel { target, name, parameters, bases, written, builtins, interface, scratch, has_exact_arithmetic };
    w.bodies(&mut kernel);

    let entry = &mut w.asm.entry;
    entry.push(Spv::MemoryModel, &[&[AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32]]);
    entry.push(Spv::EntryPoint, &[&[ExecutionModel::Kernel as u32, main], &string(&kernel.name), &kernel.interface]);
    entry.push(Spv::ExecutionMode, &[&[main, ExecutionMode::LocalSize as u32], &program.workgroup_size]);
    if kernel.has_exact_arithmetic {
        entry.push(Spv::ExecutionMode, &[&[main, ExecutionMode::ContractionOff as u32]]);
    }
    if let Some(size) = program.subgroup_size {
        w.asm.entry.push(Spv::ExecutionMode, &[&[main, ExecutionMode::SubgroupSize as u32, size]]);
        w.asm.require(Capability::SubgroupDispatch);
        w.asm.minor = 1;
    }
    if w.asm.has(Capability::GroupNonUniform) {
        w.asm.minor = 3;
    }
    Ok((w.asm.finish()?, kernel.name))
}

/// Drivers link a kernel by its name, so that must be an identifier which C does not reserve.
fn symbol(name: &str) -> String {
    let plain = name.chars().take(200).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    let prefix = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "kernel_" };
    prefix.chars().chain(plain).collect()
}

impl Dialect for Kernel<'_> {
    fn prologue(&mut self, w: &mut Writer) {
        for var in w.program.used_variables() {
            self.declare(w, var);
        }
    }

    /// This flavour has no globals of an invocation's own, and its buffers are the entry point's parameters.
    fn pass_variables(&self, variables: &[Var]) -> Vec<Id> {
        variables.iter().filter_map(|&var| self.bases[var]).map(|base| base.id).collect()
    }

    fn receive_variables(&mut self, w: &mut Writer, variables: &[Var]) -> Vec<(Id, Id)> {
        self.scratch = None;
        let mut parameters = Vec::new();
        for &var in variables {
            let Some(base) = &mut self.bases[var] else { continue };
            let pointee = w.ty(base.unit.into());
            base.id = w.asm.id();
            parameters.push((w.asm.pointer(base.class, pointee), base.id));
        }
        parameters
    }

    /// A function is a symbol, so its name must not be one that a driver knows. Nor may two share one, as
    /// Intel's driver then calls the first for both.
    fn function_name(&self, func: Func, name: &str) -> String {
        format!("{}.{}.{}", self.name, symbol(name), func.index())
    }

    fn load(&mut self, w: &mut Writer, inst: &Inst, flags: AccessFlags) -> Id {
        self.write_load(w, inst, flags)
    }

    fn store(&mut self, w: &mut Writer, inst: &Inst, flags: AccessFlags) {
        self.write_store(w, inst, flags);
    }

    fn clear(&mut self, w: &mut Writer, var: Var) {
        self.write_clear(w, var);
    }

    fn print(&mut self, w: &mut Writer, format: &str, values: &[Id]) {
        let (class, byte) = (StorageClass::UniformConstant, w.ty(Scalar::I8.into()));
        let bytes = format.bytes().chain([0]).map(|byte| w.asm.data_constant(Scalar::I8, &[byte.into()], false));
        let bytes: Vec<Id> = bytes.collect();
        let array = w.asm.array(byte, Some(bytes.len() as u32), None);
        let text = w.asm.constant(Spv::ConstantComposite, array, &bytes);
        let variable = global(w, class, array, Some(text));
        w.asm.decorate(variable, None, Decoration::Constant, &[]);
        let (pointer, zero) = (w.asm.pointer(class, byte), w.asm.u32(0));
        let start = w.asm.emit(Spv::InBoundsPtrAccessChain, pointer, &[variable, zero, zero]);
        let head = [w.asm.import("OpenCL.std"), spirv::OpenclStd100Op::printf as u32, start];
        w.emit(Spv::ExtInst, Type::I32, &[&head, values].concat());
    }

    fn atomic_pointer(&mut self, w: &mut Writer, pointer: Value, ty: Type) -> (Id, bool) {
        (self.locate(w, pointer, ty, 0).cast(w, ty), false)
    }

    fn ordering(&mut self, w: &mut Writer, Ordering { scope, semantics, is_control_barrier }: Ordering) -> [Id; 2] {
        let scope = match scope {
            Scope::Subgroup if is_control_barrier => scope,
            Scope::Invocation | Scope::Subgroup | Scope::Workgroup => Scope::Workgroup,
            _ => Scope::Device,
        };
        let orders = MemorySemantics::ACQUIRE
            | MemorySemantics::RELEASE
            | MemorySemantics::ACQUIRE_RELEASE
            | MemorySemantics::SEQUENTIALLY_CONSISTENT;
        let mut kept = semantics & (orders | MemorySemantics::WORKGROUP_MEMORY);
        kept.set(MemorySemantics::CROSS_WORKGROUP_MEMORY, semantics.contains(MemorySemantics::UNIFORM_MEMORY));
        [w.asm.u32(scope as u32), w.asm.u32(kept.bits())]
    }

    fn builtin(&mut self, w: &mut Writer, builtin: Builtin, ty: Type) -> Id {
        let is_size = ty.lanes() == 3;
        let declared = if is_size { Type::I64.with_lanes(ty.lanes()) } else { ty };
        let variable = *self.builtins.entry(builtin).or_insert_with(|| {
            if ty.lanes() == 4 {
                w.asm.require(Capability::GroupNonUniform);
                w.asm.require(Capability::GroupNonUniformBallot);
            }
            let pointee = w.ty(declared);
            let id = global(w, StorageClass::Input, pointee, None);
            // Here `SubgroupSize` counts only the invocations that a last, partial subgroup has.
            let builtin =
                if builtin == Builtin::SubgroupSize { spirv::BuiltIn::SubgroupMaxSize } else { builtin.to_spirv() };
            w.asm.decorate(id, None, Decoration::BuiltIn, &[builtin as u32]);
            w.asm.decorate(id, None, Decoration::Constant, &[]);
            self.interface.push(id);
            id
        });
        let value = w.emit(Spv::Load, declared, &[variable]);
        if !is_size {
            return value;
        }
        // Drivers turn each lane of an id into a call, and may not know what to do with the whole vector.
        let lanes = [0, 1, 2].map(|lane| {
            let wide = w.emit(Spv::CompositeExtract, Type::I64, &[value, lane]);
            w.emit(Spv::UConvert, Type::I32, &[wide])
        });
        w.emit(Spv::CompositeConstruct, ty, &lanes)
    }

    fn math(&mut self, w: &mut Writer, op: Math, inst: &Inst) -> Id {
        self.extended(w, op, inst)
    }

    /// Intel's GPU compiler ends the process on `OpLogicalNot`, and on comparing vectors of booleans.
    fn respell(&mut self, w: &mut Writer, op: Alu, ty: Type, operands: &[Id]) -> Option<Id> {
        let not = |w: &mut Writer, x| {
            let [no, yes] = [0, 1].map(|bit| w.asm.data_constant(ty.scalar(), &[bit; 4][..ty.lanes().into()], false));
            w.emit(Spv::Select, ty, &[x, no, yes])
        };
        match (op, operands) {
            (Alu::LogicalNot, &[x]) => Some(not(w, x)),
            (Alu::LogicalEqual | Alu::LogicalNotEqual, &[x, y]) if ty.lanes() > 1 => {
                let not_y = not(w, y);
                Some(w.emit(Spv::Select, ty, &if op == Alu::LogicalEqual { [x, y, not_y] } else { [x, not_y, y] }))
            }
            _ => None,
        }
    }

    /// The flavour can forbid contraction only for a whole kernel.
    fn keep_exact(&mut self, _: &mut Writer, _: Id) {
        self.has_exact_arithmetic = true;
    }
}

fn global(w: &mut Writer, class: StorageClass, pointee: Id, initializer: Option<Id>) -> Id {
    let (pointer, id) = (w.asm.pointer(class, pointee), w.asm.id());
    w.asm.globals.push(Spv::Variable, &[&[pointer, id, class as u32], initializer.as_slice()]);
    id
}
