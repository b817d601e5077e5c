//! Sends each instruction of a function to the code that reads it.

use spirv::{Decoration, FPRoundingMode, NonsemanticShaderDebuginfo100Op as DebugOp, Op, OpenclStd100Op};

use super::Reader;
use super::images::is_image_instruction;
use super::synchronization::{is_atomic, subgroup_opcode};
use super::types::Kind;
use super::values::Val;
use crate::Result;
use crate::front::expand::{self, Call, Expansion, Fault, Operand};
use crate::ir::{self, Alu, Builder, Scalar, Type};
use crate::spv::Instruction;
use crate::spv::grammar;

impl<'m> Reader<'m, '_> {
    pub fn read_instruction(&mut self, inst: &Instruction<'m>) -> Result<()> {
        let value = match inst.op {
            Op::Nop | Op::SelectionMerge | Op::LoopMerge | Op::LifetimeStart | Op::LifetimeStop | Op::AssumeTrueKHR => {
                None
            }
            Op::Line | Op::NoLine => {
                let file = inst.optional(0).and_then(|file| self.index.strings.get(&file).cloned());
                self.line = file.zip(inst.optional(1));
                None
            }
            Op::Store => {
                let (pointer, value) = (self.pointer_at(inst, 0)?, self.value_as_held(inst, inst.word(1)?)?);
                let (flags, _) = self.access_flags(inst, 2, &pointer)?;
                self.store(inst, &pointer, value, flags).map(|()| None)?
            }
            Op::CooperativeMatrixStoreKHR => self.matrix_store(inst).map(|()| None)?,
            Op::CopyMemory | Op::CopyMemorySized => self.copy_memory(inst).map(|()| None)?,
            Op::ControlBarrier | Op::MemoryBarrier => self.barrier(inst).map(|()| None)?,
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => self.extended(inst)?,
            Op::Load => Some(self.load(inst)?),
            Op::Variable | Op::UntypedVariableKHR => Some(self.function_variable(inst)?),
            Op::Phi => Some(self.phi(inst)?),
            Op::FunctionCall => Some(self.call(inst)?),
            Op::ArrayLength | Op::UntypedArrayLengthKHR => Some(self.array_length(inst)?),
            op if Self::is_fragment_instruction(op) => self.fragment_instruction(inst)?,
            // The atomic that uses it reads its operands, and anything else finds it null.
            Op::ImageTexelPointer => Some(self.zero(self.type_at(inst, 0)?)?),
            op if is_image_instruction(op) => self.image_instruction(inst)?,
            _ if self.is_collective(inst) => self.collective(inst)?,
            op if is_atomic(op) => self.atomic(inst)?,
            op => match subgroup_opcode(op) {
                Some((op, has_scope)) => Some(self.subgroup(inst, op, has_scope)?),
                None => self.read_pure(inst).map_or_else(|| self.pass_through(inst), |value| value.map(Some))?,
            },
        };
        match value {
            _ if self.b.ill_typed => Err(inst.malformed("has operands or a result of the wrong type")),
            Some(value) => self.define(inst.word(1)?, value),
            None => Ok(()),
        }
    }

    /// An instruction that only computes a value, as `OpSpecConstantOp` may wrap, or `None` if it is not one.
    pub fn read_pure(&mut self, inst: &Instruction) -> Option<Result<Val>> {
        use Op::*;
        if !self.b.program.matrices.is_empty()
            && let Some(value) = self.matrix_value(inst).transpose()
        {
            return Some(value);
        }
        Some(match inst.op {
            Undef => self.type_at(inst, 0).and_then(|ty| self.zero(ty)),
            CopyObject | CopyLogical => self.copy_object(inst),
            CompositeConstruct => self.construct(inst),
            CompositeConstructReplicateEXT => self.replicate(inst),
            CompositeExtract => self.extract(inst),
            CompositeInsert => self.insert(inst),
            VectorShuffle => self.shuffle(inst),
            VectorExtractDynamic => self.extract_dynamic(inst),
            VectorInsertDynamic => self.insert_dynamic(inst),
            Select => self.select(inst),
            SampledImage | Image => self.regroup_handles(inst),
            AccessChain
            | InBoundsAccessChain
            | PtrAccessChain
            | InBoundsPtrAccessChain
            | UntypedAccessChainKHR
            | UntypedInBoundsAccessChainKHR
            | UntypedPtrAccessChainKHR
            | UntypedInBoundsPtrAccessChainKHR => self.access_chain(inst),
            PtrEqual | PtrNotEqual | PtrDiff => self.compare_pointers(inst),
            ConvertPtrToU | ConvertUToPtr | PtrCastToGeneric | GenericCastToPtr | GenericCastToPtrExplicit => {
                self.cast_pointer(inst)
            }
            Bitcast if self.bitcasts_pointer(inst) => self.cast_pointer(inst),
            SizeOf => self.size_of(inst),
            op if grammar::result_position(op) == Some(1) => return self.arithmetic(inst).transpose(),
            _ => return None,
        })
    }

    fn copy_object(&mut self, inst: &Instruction) -> Result<Val> {
        let value = self.value_as_held(inst, inst.word(2)?)?;
        let copy = self.retyped(inst, value, self.type_at(inst, 0)?)?;
        self.owned(copy)
    }

    fn bitcasts_pointer(&self, inst: &Instruction) -> bool {
        let operand = inst.optional(2).and_then(|id| self.index.definition(id));
        let is_pointer =
            |inst: &Instruction| self.type_at(inst, 0).is_ok_and(|ty| matches!(ty.kind, Kind::Pointer { .. }));
        is_pointer(inst) || operand.is_some_and(|operand| is_pointer(&operand))
    }

    fn size_of(&mut self, inst: &Instruction) -> Result<Val> {
        let ty = match self.type_at(inst, 2) {
            Ok(ty) => ty,
            Err(_) => self.value_at(inst, 2)?.ty,
        };
        let size = self.b.u32(self.pointee(inst, &ty).unwrap_or(ty).natural_stride());
        self.integer_result(inst, size, |b, value, scalar| b.resize(value, scalar))
    }

    /// Most instructions are one operation of the IR as they stand, and need none of an expansion's preparations.
    fn plain_arithmetic(&mut self, inst: &Instruction) -> Option<Val> {
        let op = Alu::from_spirv(inst.op).filter(|&op| expand::is_plain(op))?;
        let (ty, id) = (self.type_at(inst, 0).ok()?, inst.optional(1)?);
        let result = ty.single().filter(|result| result.data().is_some())?;
        let (first, second) = (self.visible_part(inst.optional(2)?)?, inst.rest(3));
        let args = match *second {
            [] => &[first][..],
            [second] => &[first, self.visible_part(second)?],
            _ => return None,
        };
        if self.index.has(id, Decoration::FPRoundingMode) || self.saturates(id) {
            return None;
        }
        self.set_float_flags(id, Some(result), [self.b.ty(first), result]);
        let start = self.b.list.len();
        let value = self.b.emit(ir::Op::Alu(op), result, args);
        if std::mem::take(&mut self.b.ill_typed) {
            self.b.list.truncate(start);
            return None;
        }
        Some(Val::new(ty, [value].into()))
    }

    /// Whether the conversion `id` gives the nearest number of its type for one that is out of range.
    pub fn saturates(&self, id: u32) -> bool {
        self.index.has(id, Decoration::SaturatedConversion)
            || self.index.has(id, Decoration::SaturatedToLargestFloat8NormalConversionEXT)
    }

    /// Tells the builder how the instruction `id` treats floats. `types` are those of its operands and its result.
    fn set_float_flags(&mut self, id: u32, result: Option<Type>, types: impl IntoIterator<Item = Type>) {
        self.b.exact = self.is_exact(id, result.map(Type::scalar));
        if let Some(float) = types.into_iter().map(Type::scalar).find(|scalar| scalar.is_float()) {
            self.b.specials = self.specials(id, float);
        }
    }

    fn arithmetic(&mut self, inst: &Instruction) -> Result<Option<Val>> {
        if let Some(value) = self.plain_arithmetic(inst) {
            return Ok(Some(value));
        }
        let on_matrices = matches!(self.type_at(inst, 0)?.kind, Kind::Opaque { .. });
        let capabilities = grammar::entry(inst.op).map_or(&[][..], |entry| entry.capabilities);
        if on_matrices && matches!(capabilities, [] | [spirv::Capability::Matrix]) {
            if self.saturates(inst.word(1)?) {
                return Err(self.unsupported("a conversion of a cooperative matrix cannot saturate"));
            }
            return self.opaque_value(inst).map(Some);
        }
        if on_matrices || inst.rest(2).first().is_some_and(|&id| self.types.get(id).is_some()) {
            return Ok(None);
        }
        let grammar = grammar::operands(inst.op).get(2..).unwrap_or_default();
        self.expand(inst, 2, grammar, |b, call| expand::core(b, inst.op, call))
    }

    /// Whether it is one of OpenCL's operations of a whole workgroup.
    fn is_collective(&mut self, inst: &Instruction) -> bool {
        let scope_at = if inst.op == Op::GroupWaitEvents { 0 } else { 2 };
        (Op::GroupAsyncCopy..=Op::GroupSMax).contains(&inst.op)
            && self.scope_at(inst, scope_at).is_ok_and(|scope| scope == spirv::Scope::Workgroup)
    }

    fn collective(&mut self, inst: &Instruction) -> Result<Option<Val>> {
        if inst.op == Op::GroupWaitEvents {
            expand::wait_for_copies(&mut self.b);
            return Ok(None);
        }
        let mut exchanges = std::mem::take(&mut self.exchanges);
        let grammar = grammar::operands(inst.op).get(3..).unwrap_or_default();
        let value = self.expand(inst, 3, grammar, |b, call| Some(expand::collective(b, inst.op, call, &mut exchanges)));
        self.exchanges = exchanges;
        value
    }

    fn extended(&mut self, inst: &Instruction) -> Result<Option<Val>> {
        let set = self.index.strings.get(&inst.word(2)?).ok_or_else(|| inst.malformed("names no instruction set"))?;
        let number = inst.word(3)?;
        let unknown = || inst.malformed(format_args!("is the unknown instruction {number} of {set}"));
        let entry = || grammar::extended(grammar::extended_set(set)?, number);
        match &**set {
            "GLSL.std.450" => {
                let (op, entry) = spirv::GlslStd450Op::from_u32(number).zip(entry()).ok_or_else(unknown)?;
                match Self::interpolation_point(op) {
                    Some(point) => self.interpolate(inst, point).map(Some),
                    None => self.expand(inst, 4, entry.operands, |b, call| Some(expand::glsl(b, op, call))),
                }
            }
            "OpenCL.std" if number == OpenclStd100Op::printf as u32 => self.printf(inst).map(Some),
            "NonSemantic.DebugPrintf" => self.debug_printf(inst).map(|()| None),
            "OpenCL.std" => {
                let (op, entry) = OpenclStd100Op::from_u32(number).zip(entry()).ok_or_else(unknown)?;
                self.expand(inst, 4, entry.operands, |b, call| Some(expand::opencl(b, op, call)))
            }
            "SPV_AMD_shader_trinary_minmax" => {
                let (op, entry) =
                    spirv::SpvAmdShaderTrinaryMinmaxOp::from_u32(number).zip(entry()).ok_or_else(unknown)?;
                self.expand(inst, 4, entry.operands, |b, call| Some(expand::trinary_minmax(b, op, call)))
            }
            "NonSemantic.Shader.DebugInfo.100" if number == DebugOp::DebugLine as u32 => {
                let source = inst.optional(4).and_then(|source| self.index.definition(source));
                let file = source.and_then(|source| self.index.strings.get(&source.optional(4)?).cloned());
                self.line = file.zip(self.constant_at(inst, 5).ok());
                Ok(None)
            }
            "OpenCL.DebugInfo.100" | "DebugInfo" | "SPIRV.debug" => Ok(None),
            name if name.starts_with("NonSemantic.") => Ok(None),
            name => Err(self.unsupported(format!("the instruction set `{name}` is unknown"))),
        }
    }

    /// Hands the operands from `first` on to an expansion. `None` means that it does not know the instruction.
    fn expand(
        &mut self,
        inst: &Instruction,
        first: usize,
        grammar: &[grammar::Operand],
        expansion: impl FnOnce(&mut Builder, &Call) -> Option<Expansion>,
    ) -> Result<Option<Val>> {
        let (ty, id) = (self.type_at(inst, 0)?, inst.word(1)?);
        let result = self.part_types(&ty)?;
        let (mut operands, mut literals) = (smallvec::SmallVec::<[Operand; 3]>::new(), Vec::new());
        for (&word, kind) in inst.rest(first).iter().zip(grammar::word_kinds(grammar)) {
            if grammar::is_id(kind) {
                let value = self.value(inst, word)?;
                operands.push(Operand { pointee: self.pointee_lanes(inst, &value), parts: value.parts });
            } else {
                literals.push(word);
            }
        }
        let rounding = self.index.decoration(id, None, Decoration::FPRoundingMode).and_then(FPRoundingMode::from_u32);
        let saturate = self.saturates(id);
        let parts = operands.iter().filter_map(|operand| operand.parts.first()).map(|&part| self.b.ty(part));
        let float = parts.chain(result.first().copied()).find(|ty| ty.scalar().is_float());
        self.set_float_flags(id, result.first().copied(), float);
        match expansion(
            &mut self.b,
            &Call { result: &result, operands: &operands, literals: &literals, rounding, saturate },
        ) {
            None => Ok(None),
            Some(Ok(parts)) => self.typed(inst, ty, parts).map(Some),
            Some(Err(Fault::IllTyped)) => Err(inst.malformed("has operands or a result of the wrong type")),
            Some(Err(Fault::Unsupported(reason))) => Err(self.unsupported(reason)),
        }
    }

    fn pointee_lanes(&self, inst: &Instruction, value: &Val) -> Option<(Scalar, u8)> {
        if !matches!(value.ty.kind, Kind::Pointer { .. }) || !value.view.is_portable() {
            return None;
        }
        let pointee = self.pointee(inst, &value.ty).ok()?;
        match &pointee.kind {
            Kind::Vector { element, lanes } => Some((element.single()?.scalar(), *lanes as u8)),
            _ => pointee.single().and_then(Type::data),
        }
    }
}
