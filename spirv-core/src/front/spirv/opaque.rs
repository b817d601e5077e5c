//! Instructions that are passed through: NVIDIA's matrices, and extensions that no pass models.

use std::rc::Rc;

use spirv::{Capability, MemoryAccess, Op as Spv};

use super::Reader;
use super::types::{Kind, Ty};
use super::values::Val;
use crate::Result;
use crate::front::expand::Parts;
use crate::ir::{Op, Opaque, OpaqueOperand, Type};
use crate::spv::Instruction;
use crate::spv::grammar::{self, OperandKind, Quantifier};

/// Capabilities whose instructions mean the same in any shader, so that they can be written back unread.
fn passes_through(capability: Capability) -> bool {
    use Capability::*;
    matches!(capability, CooperativeMatrixNV | TensorAddressingNV | CooperativeMatrixTensorAddressingNV)
        || matches!(capability, CooperativeMatrixConversionsNV | CooperativeMatrixReductionsNV)
        || capability == CooperativeMatrixPerElementOperationsNV
        || matches!(capability, SparseResidency | RayQueryKHR | RayQueryPositionFetchKHR)
        || matches!(capability, ShaderClockKHR | GroupNonUniformPartitionedEXT | QuadControlKHR)
        || matches!(
            capability,
            FragmentShaderSampleInterlockEXT | FragmentShaderPixelInterlockEXT | FragmentShaderShadingRateInterlockEXT
        )
}

/// The element or the member that starts an array or a struct.
fn first_part(ty: &Ty) -> Option<Rc<Ty>> {
    match &ty.kind {
        Kind::Array { element, .. } => Some(element.clone()),
        Kind::Struct { fields, .. } => fields.iter().find(|field| field.offset == 0).map(|field| field.ty.clone()),
        _ => None,
    }
}

impl Reader<'_, '_> {
    pub fn opaque_value(&mut self, inst: &Instruction) -> Result<Val> {
        self.opaque(inst)?.ok_or_else(|| inst.malformed("has no result"))
    }

    /// The last resort for an instruction that nothing else reads.
    pub fn pass_through(&mut self, inst: &Instruction) -> Result<Option<Val>> {
        let capabilities = grammar::entry(inst.op).map_or(&[][..], |entry| entry.capabilities);
        let is_enabled =
            |capability: &Capability| passes_through(*capability) && self.index.capabilities.contains(capability);
        if capabilities.iter().any(is_enabled) {
            self.opaque(inst)
        } else {
            Err(self.unsupported("it belongs to another stage, or to an extension that we do not pass through"))
        }
    }

    fn opaque(&mut self, inst: &Instruction) -> Result<Option<Val>> {
        let grammar = grammar::operands(inst.op);
        let required = grammar.iter().filter(|operand| operand.quantifier == Quantifier::One).count();
        required.checked_sub(1).map(|last| inst.word(last)).transpose()?;
        let result = (grammar::result_position(inst.op) == Some(1)).then(|| self.type_at(inst, 0)).transpose()?;
        let mut at = if result.is_some() { 2 } else { 0 };
        let mut kinds = grammar::word_kinds(grammar).skip(at);
        let (mut operands, mut args) = (Vec::new(), Parts::new());
        while let Some(&word) = inst.operands.get(at) {
            let kind = kinds.next().ok_or_else(|| inst.malformed("has too many operands"))?;
            let (literals, ids) = match kind {
                _ if grammar::is_id(kind) => (0, 1),
                OperandKind::ImageOperands => (1, inst.operands.len() - at - 1),
                OperandKind::MemoryAccess => {
                    let mask = MemoryAccess::from_bits_truncate(word);
                    let scopes = mask & (MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE);
                    (1 + usize::from(mask.contains(MemoryAccess::ALIGNED)), scopes.bits().count_ones() as usize)
                }
                OperandKind::TensorAddressingOperands => (1, word.count_ones() as usize),
                _ => (1, 0),
            };
            for position in at..at + literals + ids {
                let word = inst.word(position)?;
                let is_literal = position < at + literals;
                operands.push(if is_literal {
                    OpaqueOperand::Literal(word)
                } else {
                    self.opaque_operand(inst, word, &mut args)?
                });
            }
            at += literals + ids;
        }
        if let Some(whole) = result.as_ref().filter(|ty| ty.single().is_none() && ty.handle().is_none()) {
            return self.opaque_parts(inst, whole, &operands, &args).map(Some);
        }
        let aggregate = || self.unsupported("its result is an aggregate or a pointer, which cannot be passed through");
        let is_value = |ty: &&Rc<Ty>| !matches!(ty.kind, Kind::Handle { .. });
        let shape = result
            .as_ref()
            .map(|ty| Some(ty).filter(is_value).and_then(|ty| ty.declared()).ok_or_else(aggregate))
            .transpose()?;
        let ty = shape.as_ref().and_then(|shape| shape.value_type()).unwrap_or(Type::Void);
        let id = self.b.program.opaque.push(Opaque { opcode: inst.op, result: shape, operands });
        let value = self.b.emit(Op::Opaque(id), ty, &args);
        Ok(result.map(|ty| Val::new(ty, [value].into())))
    }

    /// A sparse image gives a struct, and a ray query a matrix or an array. Neither has effects, so the instruction is
    /// repeated for each part, and the driver merges the copies.
    fn opaque_parts(
        &mut self,
        inst: &Instruction,
        whole: &Rc<Ty>,
        operands: &[OpaqueOperand],
        args: &Parts,
    ) -> Result<Val> {
        let (opcode, parts, count): (_, Vec<&Rc<Ty>>, _) = match &whole.kind {
            Kind::Struct { fields, .. } => (Spv::TypeStruct, fields.iter().map(|field| &field.ty).collect(), None),
            &Kind::Matrix { ref column, columns } => {
                (Spv::TypeMatrix, vec![column; columns as usize], Some(OpaqueOperand::Literal(columns)))
            }
            &Kind::Array { ref element, length: Some(length @ ..=4), .. } => {
                (Spv::TypeArray, vec![element; length as usize], Some(OpaqueOperand::Constant(length)))
            }
            _ => (Spv::Nop, Vec::new(), None),
        };
        let shapes = parts.iter().map(|part| part.declared().filter(|_| part.single().and_then(Type::data).is_some()));
        let Some(shapes) = shapes.collect::<Option<Vec<_>>>().filter(|shapes| (1..=4).contains(&shapes.len())) else {
            return Err(self.unsupported("its result is an aggregate that cannot be passed through"));
        };
        let types = shapes.iter().cloned().map(OpaqueOperand::Type).take(if count.is_some() { 1 } else { 4 });
        let declared =
            self.b.program.opaque_types.push(Opaque { opcode, result: None, operands: types.chain(count).collect() });
        let mut values = Parts::new();
        for (index, shape) in (0..).zip(shapes) {
            let (ty, part) = (shape.value_type().unwrap_or(Type::Void), OpaqueOperand::Part(declared, index));
            let operands = operands.iter().cloned().chain([part]).collect();
            let id = self.b.program.opaque.push(Opaque { opcode: inst.op, result: Some(shape), operands });
            values.push(self.b.emit(Op::Opaque(id), ty, args));
        }
        Ok(Val::new(whole.clone(), values))
    }

    fn opaque_operand(&mut self, inst: &Instruction, id: u32, args: &mut Parts) -> Result<OpaqueOperand> {
        let refusal = self.unsupported("it takes an aggregate, which cannot be passed through");
        if let Some(ty) = self.types.get(id) {
            return ty.clone()?.declared().map(OpaqueOperand::Type).ok_or(refusal);
        }
        if self.index.functions.contains_key(&id) {
            return self.callback(inst, id);
        }
        let value = self.value(inst, id)?;
        let (operand, taken): (Option<OpaqueOperand>, usize) = match &value.ty.kind {
            Kind::Handle { shape, sampled: true } => (Some(OpaqueOperand::Sampled(shape.clone())), 2),
            Kind::Handle { shape, .. } => (Some(OpaqueOperand::Handle(shape.clone())), 1),
            Kind::Pointer { .. } if value.view.is_portable() => {
                let mut pointee = self.pointee(inst, &value.ty)?;
                // Only the address matters, so the first number there stands for a whole array or struct.
                while let Some(first) = first_part(&pointee) {
                    pointee = first;
                }
                (pointee.declared().map(OpaqueOperand::Pointer), 1)
            }
            _ => (value.ty.declared().map(OpaqueOperand::Value), 1),
        };
        args.extend(value.parts.into_iter().take(taken));
        operand.ok_or(refusal)
    }
}
