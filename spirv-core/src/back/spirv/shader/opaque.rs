//! Writes back the instructions that no pass models, with the types that the module declared for them.

use spirv::{Capability, Op as Spv};

use super::Shader;
use crate::back::spirv::Writer;
use crate::ir::{Inst, Op, OpaqueId, OpaqueOperand, Space, Type, Value};
use crate::spv::assembler::Id;
use crate::spv::grammar::{self, OperandKind};

impl Shader {
    pub fn write_opaque(&mut self, w: &mut Writer, id: OpaqueId, inst: &Inst) -> Option<Id> {
        let opaque = &w.program.opaque[id];
        let (mut args, mut operands) = (inst.args.iter().copied(), Vec::new());
        let mut part = None;
        for operand in &opaque.operands {
            operands.push(match operand {
                OpaqueOperand::Value(shape) => w.value_as(args.next()?, shape.is_signed()),
                OpaqueOperand::Pointer(shape) => self.pointer(w, args.next()?, shape.value_type()?).id,
                OpaqueOperand::Handle(_) => self.handle(w, args.next()?)?,
                OpaqueOperand::Sampled(_) => self.sampled_image(w, args.next()?, args.next()?)?,
                OpaqueOperand::Function(callback) => self.callback(w, callback),
                &OpaqueOperand::Part(whole, index) => {
                    part = Some((whole, index));
                    continue;
                }
                fixed => w.fixed_operand(fixed)?,
            });
        }
        let capabilities = grammar::entry(opaque.opcode).map_or(&[][..], |entry| entry.capabilities);
        let declared = capabilities.iter().find(|capability| w.program.declared_capabilities.contains(capability));
        let usable = declared
            .or(capabilities.last())
            .filter(|&&capability| !matches!(capability, Capability::Kernel | Capability::Matrix));
        if let Some(&capability) = usable {
            require_with_extension(w, capability);
        }
        match &opaque.result {
            Some(shape) if part.is_some() => {
                let (ty, index) = part.map(|(whole, index)| (w.ty(Type::Opaque(whole)), index))?;
                let whole = w.asm.emit(opaque.opcode, ty, &operands);
                Some(w.emit_as(Spv::CompositeExtract, inst.ty, shape.is_signed(), &[whole, index]))
            }
            Some(shape) => Some(w.emit_as(opaque.opcode, inst.ty, shape.is_signed(), &operands)),
            None => {
                w.asm.code.push(opaque.opcode, &[&operands]);
                None
            }
        }
    }

    /// Loads an image, a sampler, or a descriptor whose type is only passed through.
    fn handle(&mut self, w: &mut Writer, handle: Value) -> Option<Id> {
        let Some((ty, _)) = w.program.pointee(handle) else { return self.plain_handle(w, handle) };
        let address = self.pointer(w, handle, ty).id;
        Some(w.emit(Spv::Load, ty, &[address]))
    }
}

fn require_with_extension(w: &mut Writer, capability: Capability) {
    w.asm.require(capability);
    let extensions = grammar::extensions(OperandKind::Capability, capability as u32);
    let declared =
        extensions.iter().find(|&&extension| w.program.declared_extensions.iter().any(|name| name == extension));
    if let Some(extension) = declared.or(extensions.first()) {
        w.asm.extend(extension, None);
    }
}

/// Which capabilities an opaque type or its operands need is not modelled, so the module's own word is taken for the
/// families that are in use.
pub fn declare_capabilities(w: &mut Writer) {
    use Capability::*;
    let program = w.program;
    if program.opaque.len() == 0 && program.opaque_types.len() == 0 {
        return;
    }
    let instructions = program.instructions();
    let has_images = program.used_variables().iter().any(|&var| program[var].space == Space::Handle);
    let has_matrices = instructions
        .iter()
        .any(|&value| matches!(program[value].op, Op::Opaque(_)) || matches!(program[value].ty, Type::Opaque(_)));
    let queries = |&value: &Value| matches!(program[value].op, Op::Opaque(id) if program.opaque[id].operands.iter().any(|it| it.is_ray_query(program)));
    let has_queries = instructions.iter().any(queries);
    for &capability in &program.declared_capabilities {
        let is_needed = match capability {
            CooperativeMatrixKHR
            | CooperativeMatrixNV
            | CooperativeMatrixConversionsNV
            | TensorAddressingNV
            | CooperativeMatrixTensorAddressingNV
            | CooperativeMatrixReductionsNV
            | CooperativeMatrixPerElementOperationsNV
            | CooperativeMatrixBlockLoadsNV => has_matrices,
            // The flags of a ray are constants, whose meaning is not read.
            RayQueryKHR | RayTraversalPrimitiveCullingKHR => has_queries,
            // What the operands of an instruction on a sparse image may need.
            ImageGatherExtended | MinLod | StorageImageReadWithoutFormat => has_images,
            _ => false,
        };
        if is_needed {
            require_with_extension(w, capability);
        }
    }
}
