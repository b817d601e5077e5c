//! The workgroup size, and the execution modes that change what a program means.

use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, FPFastMathMode, Op};

use super::Reader;
use super::coverage;
use crate::ir::{Scalar, Specials};
use crate::spv::Instruction;
use crate::{Error, Result};

const DEFAULT_WORKGROUP_SIZE: [u32; 3] = [64, 1, 1];

/// `NoContraction` forbids fusing and reassociating together, so it stands for the lack of either permission.
fn allows_regrouping(flags: u32) -> bool {
    FPFastMathMode::from_bits_retain(flags).contains(FPFastMathMode::ALLOW_CONTRACT | FPFastMathMode::ALLOW_REASSOC)
}

fn specials_under(flags: u32) -> Specials {
    use FPFastMathMode as F;
    match F::from_bits_retain(flags) {
        flags if flags.contains(F::FAST) || flags.contains(F::NOT_NAN | F::NOT_INF | F::NSZ) => Specials::Waived,
        _ => Specials::Ieee,
    }
}

/// Whether a fragment shader may have only one of the two.
fn are_exclusive(a: ExecutionMode, b: ExecutionMode) -> bool {
    use ExecutionMode::*;
    let groups: [&[ExecutionMode]; 4] = [
        &[DepthGreater, DepthLess, DepthUnchanged],
        &[StencilRefGreaterFrontAMD, StencilRefLessFrontAMD, StencilRefUnchangedFrontAMD],
        &[StencilRefGreaterBackAMD, StencilRefLessBackAMD, StencilRefUnchangedBackAMD],
        &[
            PixelInterlockOrderedEXT,
            PixelInterlockUnorderedEXT,
            SampleInterlockOrderedEXT,
            SampleInterlockUnorderedEXT,
            ShadingRateInterlockOrderedEXT,
            ShadingRateInterlockUnorderedEXT,
        ],
    ];
    groups.iter().any(|group| group.contains(&a) && group.contains(&b))
}

impl<'m> Reader<'m, '_> {
    fn modes(&self, entry: u32) -> impl Iterator<Item = &'m Instruction<'m>> + use<'m> {
        self.index.execution_modes.iter().filter(move |inst| inst.optional(0) == Some(entry))
    }

    fn mode(&self, entry: u32, mode: ExecutionMode) -> Option<&'m Instruction<'m>> {
        self.modes(entry).find(|inst| inst.optional(1) == Some(mode as u32))
    }

    pub fn read_float_modes(&mut self, entry: u32) -> Result<()> {
        use ExecutionMode::*;
        for inst in self.modes(entry) {
            let mode = inst.enumerant(1, ExecutionMode::from_u32)?;
            let kept = match mode {
                SignedZeroInfNanPreserve => {
                    self.float_specials.push((inst.enumerant(2, Scalar::float)?, Specials::Ieee));
                    continue;
                }
                DenormPreserve | DenormFlushToZero | RoundingModeRTZ | RoundingModeRTE => {
                    (mode, Some(inst.enumerant(2, |width| matches!(width, 16 | 32 | 64).then_some(width))?))
                }
                SubgroupSize => {
                    let size =
                        inst.enumerant(2, |size: u32| (size.is_power_of_two() && size <= 128).then_some(size))?;
                    self.b.program.subgroup_size = Some(size);
                    continue;
                }
                SubgroupUniformControlFlowKHR | MaximallyReconvergesKHR | ContractionOff => (mode, None),
                // The rest are hints, or are read once the constants are known.
                _ => {
                    let program = &mut *self.b.program;
                    let is_derived = matches!(mode, OriginUpperLeft | DepthReplacing | StencilRefReplacingEXT);
                    let is_of_stage = coverage::check_execution_mode(inst, mode, program.stage)?;
                    if is_of_stage && !is_derived && !program.stage_modes.contains(&mode) {
                        if let Some(other) = program.stage_modes.iter().find(|&&other| are_exclusive(mode, other)) {
                            return Err(inst.malformed(format_args!("sets {mode:?}, which contradicts {other:?}")));
                        }
                        program.stage_modes.push(mode);
                    }
                    continue;
                }
            };
            if !self.b.program.modes.contains(&kept) {
                self.b.program.modes.push(kept);
            }
        }
        Ok(())
    }

    pub fn read_fast_math_defaults(&mut self, entry: u32) -> Result<()> {
        for inst in self.modes(entry).filter(|inst| inst.optional(1) == Some(ExecutionMode::FPFastMathDefault as u32)) {
            let ty = self.type_at(inst, 2)?.single().ok_or_else(|| inst.malformed("names no float type"))?;
            let flags = self.constant_at(inst, 3)?;
            self.float_specials.push((ty.scalar(), specials_under(flags)));
            if !allows_regrouping(flags) && !self.exact_floats.contains(&ty.scalar()) {
                self.exact_floats.push(ty.scalar());
            }
        }
        Ok(())
    }

    /// Whether the float result `id` must be rounded as written.
    pub fn is_exact(&self, id: u32, scalar: Option<Scalar>) -> bool {
        // Without this capability the flags only ever permit.
        let flags = self.index.decoration(id, None, Decoration::FPFastMathMode);
        let flags = flags.filter(|_| self.index.capabilities.contains(&Capability::FloatControls2));
        let by_default = || scalar.is_some_and(|scalar| self.exact_floats.contains(&scalar));
        flags.map_or_else(by_default, |flags| !allows_regrouping(flags))
            || self.index.has(id, Decoration::NoContraction)
            || self.b.program.modes.contains(&(ExecutionMode::ContractionOff, None))
    }

    /// What the instruction `id`, which takes or gives floats of `scalar`, owes to special values.
    pub fn specials(&self, id: u32, scalar: Scalar) -> Specials {
        let by_type = self.float_specials.iter().find(|default| default.0 == scalar).map(|default| default.1);
        let by_flavour = if self.is_kernel { Specials::Ieee } else { Specials::Contract };
        let own = self.index.decoration(id, None, Decoration::FPFastMathMode).map(specials_under);
        own.or(by_type).unwrap_or(by_flavour)
    }

    /// The constant that is decorated as the workgroup size, which overrules the execution mode.
    fn size_constant(&self) -> Option<&'m Instruction<'m>> {
        let index = self.index;
        index.globals.iter().map(|&position| &index.instructions[position]).find(|inst| {
            let builtin = || index.decoration(inst.optional(1)?, None, Decoration::BuiltIn);
            inst.op.is_constant() && builtin() == Some(BuiltIn::WorkgroupSize as u32)
        })
    }

    /// The values that a workgroup size from the caller gives to the constants that make it up.
    pub fn workgroup_size_overrides(&self, entry: u32) -> FxHashMap<u32, u32> {
        let Some(size) = self.options.local_size else { return FxHashMap::default() };
        let sources = [self.size_constant(), self.mode(entry, ExecutionMode::LocalSizeId)];
        sources.into_iter().flatten().flat_map(|inst| inst.rest(2).iter().copied().zip(size)).collect()
    }

    pub fn workgroup_size(&mut self, entry: u32) -> Result<[u32; 3]> {
        if self.b.program.stage != crate::Stage::Compute {
            return Ok([1; 3]);
        }
        let mode = self.mode(entry, ExecutionMode::LocalSizeId).or(self.mode(entry, ExecutionMode::LocalSize));
        let declared = match (self.size_constant(), mode) {
            (Some(inst), _) => {
                let constant = self.single_at(inst, 1)?;
                let lanes = self.b.program.constant_lanes(constant).unwrap_or_default();
                Some([0, 1, 2].map(|axis| lanes[axis] as u32))
            }
            (None, Some(inst)) => {
                let mut axis =
                    |at| if inst.op == Op::ExecutionModeId { self.constant_at(inst, at) } else { inst.word(at) };
                Some([axis(2)?, axis(3)?, axis(4)?])
            }
            (None, None) => None,
        };
        let size = match (declared, self.options.local_size) {
            (Some(declared), Some(given)) if declared != given => {
                return Err(Error::Argument(format!(
                    "the module fixes its workgroup size at {declared:?}, not {given:?}"
                )));
            }
            (declared, given) => declared.or(given).unwrap_or(DEFAULT_WORKGROUP_SIZE),
        };
        if size.contains(&0) {
            return Err(Error::Argument(format!(
                "the workgroup size {size:?} has no invocations; check its spec constants"
            )));
        }
        let invocations = size.iter().fold(1usize, |product, &axis| product.saturating_mul(axis as usize));
        Error::check_limit("the number of invocations in a workgroup", invocations, crate::limits::INVOCATIONS)?;
        Ok(size)
    }
}
