//! Constants, with specialization applied.

use rustc_hash::FxHashMap;
use spirv::{Decoration, Op};

use super::Reader;
use super::types::{Kind, unsupported};
use super::values::Val;
use crate::spv::Instruction;
use crate::{Error, Number, Result, SpecConstant};

impl Reader<'_, '_> {
    /// `overrides` gives values by id, for the constants that make up the workgroup size.
    pub fn read_global(&mut self, inst: &Instruction, overrides: &FxHashMap<u32, u32>) -> Result<Val> {
        match inst.op {
            Op::Variable | Op::UntypedVariableKHR => self.global_variable(inst),
            Op::Undef | Op::ConstantNull => self.zero(self.type_at(inst, 0)?),
            Op::ConstantTrue | Op::ConstantFalse | Op::Constant => self.scalar_constant(inst, None),
            Op::SpecConstantTrue | Op::SpecConstantFalse | Op::SpecConstant => {
                self.scalar_constant(inst, Some(overrides.get(&inst.word(1)?).copied()))
            }
            Op::ConstantComposite | Op::SpecConstantComposite => self.construct(inst),
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => self.replicate(inst),
            Op::ConstantSampler => self.literal_sampler(inst),
            Op::SpecConstantOp => {
                let op = inst.enumerant(2, Op::from_u32)?;
                let operands = [&inst.operands[..2], inst.rest(3)].concat();
                let inner = Instruction { op, offset: inst.offset, operands: &operands };
                self.read_pure(&inner).unwrap_or_else(|| Err(inst.malformed("wraps an impossible opcode")))
            }
            _ => Err(unsupported(inst, "it belongs to an extension that we do not pass through")),
        }
    }

    /// `specialized` is `Some` for a specialization constant, with the value that the workgroup size gives it, if any.
    fn scalar_constant(&mut self, inst: &Instruction, specialized: Option<Option<u32>>) -> Result<Val> {
        let ty = self.type_at(inst, 0)?;
        let Kind::Scalar { scalar, signed, .. } = ty.kind else {
            return Err(inst.malformed("is not of a scalar type"));
        };
        let mut bits = match inst.op {
            Op::ConstantTrue | Op::SpecConstantTrue => 1,
            Op::ConstantFalse | Op::SpecConstantFalse => 0,
            _ if scalar.bits() == 64 => u64::from(inst.word(3)?) << 32 | u64::from(inst.word(2)?),
            _ => inst.word(2)?.into(),
        };
        let spec_id = self.index.decoration(inst.word(1)?, None, Decoration::SpecId);
        if let (Some(from_size), Some(id)) = (specialized, spec_id) {
            let (declared, name) = (scalar.declared(signed), self.index.owned_name(inst.word(1)?, None));
            if let Some(number) = self.options.spec.get(&id).copied().or(from_size.map(Number::from)) {
                bits = number
                    .to_bits(declared)
                    .map_err(|error| Error::Argument(format!("spec constant {id}: {error}")))?;
            }
            self.source.spec_constants.push(SpecConstant {
                id,
                name,
                ty: declared,
                value: Number::from_bits(bits, declared),
            });
        }
        let value = self.b.constant(scalar.into(), bits);
        Ok(Val::new(ty, [value].into()))
    }

    /// Refuses a value for a constant that the module does not have, which is most likely a mistyped id.
    pub fn check_spec_ids(&mut self) -> Result<()> {
        let constants = &mut self.source.spec_constants;
        constants.sort_by_key(|constant| constant.id);
        constants.dedup_by_key(|constant| constant.id);
        match self.options.spec.keys().find(|id| constants.binary_search_by_key(*id, |constant| constant.id).is_err()) {
            Some(id) => {
                let ids: Vec<u32> = constants.iter().map(|constant| constant.id).collect();
                Err(Error::Argument(format!("the module has no spec constant {id}; its ids are {ids:?}")))
            }
            None => Ok(()),
        }
    }
}
