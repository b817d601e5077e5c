//! The inputs and outputs of a `@vertex` or a `@fragment` entry point.

use naga::{Binding, BuiltIn, ConservativeDepth, DerivativeAxis, DerivativeControl, EarlyDepthTest, Handle, TypeInner};
use spirv::ExecutionMode;

use super::{Expr, Parts, Reader};
use crate::ir::{Axis, Precision, StageOp, Type, Value};
use crate::{Interpolation, Result, SamplePoint, Semantic, Stage, StageBuiltin, Varying};

/// The stage, if it is one that can be read.
pub fn stage_of(entry: &naga::EntryPoint) -> Option<Stage> {
    match entry.stage {
        naga::ShaderStage::Compute => Some(Stage::Compute),
        naga::ShaderStage::Vertex => Some(Stage::Vertex),
        naga::ShaderStage::Fragment => Some(Stage::Fragment),
        _ => None,
    }
}

pub fn mode_of(test: EarlyDepthTest) -> ExecutionMode {
    match test {
        EarlyDepthTest::Force => ExecutionMode::EarlyFragmentTests,
        EarlyDepthTest::Allow { conservative: ConservativeDepth::GreaterEqual } => ExecutionMode::DepthGreater,
        EarlyDepthTest::Allow { conservative: ConservativeDepth::LessEqual } => ExecutionMode::DepthLess,
        EarlyDepthTest::Allow { conservative: ConservativeDepth::Unchanged } => ExecutionMode::DepthUnchanged,
    }
}

impl Reader<'_, '_> {
    fn varying(
        &self,
        name: Option<&str>,
        ty: Handle<naga::Type>,
        binding: &Binding,
        is_output: bool,
    ) -> Result<Varying> {
        let (ty, name) = (self.declared_type(ty)?, name.map(String::from));
        let (leaf, length) = match ty.repeated() {
            Some((element, length)) if ty.single().is_none() => (element, length),
            _ => (&ty, None),
        };
        let (location, interpolation, sampling, index) = match *binding {
            Binding::BuiltIn(builtin) => {
                let mut varying = Varying::of_builtin(self.stage_builtin(builtin, is_output)?);
                varying.invariant = is_output && builtin == BuiltIn::Position { invariant: true };
                return Ok(Varying { name, length: length.or(varying.length), ..varying });
            }
            Binding::Location { per_primitive: true, .. } => return Err(self.not_for_compute("@per_primitive")),
            Binding::Location { location, interpolation, sampling, blend_src, .. } => {
                (location, interpolation, sampling, blend_src.unwrap_or(0))
            }
        };
        let shape = leaf.declared().ok_or_else(|| self.ill_typed())?;
        let (scalar, lanes) = shape.value_type().and_then(Type::data).ok_or_else(|| self.ill_typed())?;
        crate::Error::check_limit("a location", location as usize, crate::limits::LOCATIONS)?;
        let semantic = Semantic::Location { location, component: 0, index };
        let mut varying = Varying { length, ..Varying::new(name, semantic, scalar.declared(shape.is_signed()), lanes) };
        if is_output == (self.b.program.stage == Stage::Vertex) {
            varying.interpolation = match interpolation {
                Some(naga::Interpolation::Perspective) | None => Interpolation::Perspective,
                Some(naga::Interpolation::Linear) => Interpolation::Linear,
                Some(naga::Interpolation::Flat) => Interpolation::Flat,
                Some(naga::Interpolation::PerVertex) => Interpolation::PerVertex,
            };
            varying.position = match sampling {
                Some(naga::Sampling::Centroid) => SamplePoint::Centroid,
                Some(naga::Sampling::Sample) => SamplePoint::Sample,
                _ => SamplePoint::Center,
            };
        }
        Ok(varying)
    }

    fn stage_builtin(&self, builtin: BuiltIn, is_output: bool) -> Result<StageBuiltin> {
        Ok(match builtin {
            BuiltIn::Position { .. } if is_output => StageBuiltin::Position,
            BuiltIn::Position { .. } => StageBuiltin::FragCoord,
            BuiltIn::ClipDistances => StageBuiltin::ClipDistance,
            BuiltIn::VertexIndex => StageBuiltin::VertexIndex,
            BuiltIn::InstanceIndex => StageBuiltin::InstanceIndex,
            BuiltIn::DrawIndex => StageBuiltin::DrawIndex,
            BuiltIn::ViewIndex => StageBuiltin::ViewIndex,
            BuiltIn::FrontFacing => StageBuiltin::FrontFacing,
            BuiltIn::PrimitiveIndex => StageBuiltin::PrimitiveId,
            BuiltIn::SampleIndex => StageBuiltin::SampleId,
            BuiltIn::SampleMask => StageBuiltin::SampleMask,
            BuiltIn::FragDepth => StageBuiltin::FragDepth,
            BuiltIn::Barycentric { perspective: true } => StageBuiltin::BaryCoord,
            BuiltIn::Barycentric { perspective: false } => StageBuiltin::BaryCoordNoPersp,
            other => return Err(self.not_for_compute(&format!("the builtin {other:?}"))),
        })
    }

    /// The value of a parameter of a vertex or a fragment shader.
    pub fn stage_input(
        &mut self,
        name: Option<&str>,
        ty: Handle<naga::Type>,
        binding: &Option<Binding>,
    ) -> Result<Parts> {
        match (binding, &self.module.types[ty].inner) {
            (None, TypeInner::Struct { members, .. }) => {
                let members = members.iter().map(|it| self.stage_input(it.name.as_deref(), it.ty, &it.binding));
                Ok(members.collect::<Result<Vec<_>>>()?.concat().into())
            }
            (None | Some(Binding::BuiltIn(BuiltIn::SubgroupSize | BuiltIn::SubgroupInvocationId)), _) => {
                self.input(ty, binding)
            }
            (Some(binding), _) => {
                let varying = self.varying(name, ty, binding, false)?;
                let (length, input) = (varying.length.unwrap_or(1), self.b.program.interface.inputs.push(varying));
                Ok((0..length as u8).map(|element| self.b.input(input, element)).collect())
            }
        }
    }

    /// Hands over what the entry point returned.
    pub fn stage_outputs(&mut self, result: &naga::FunctionResult, parts: &[Value]) -> Result<()> {
        let declared: Vec<_> = match (&result.binding, &self.module.types[result.ty].inner) {
            (None, TypeInner::Struct { members, .. }) => {
                members.iter().map(|member| (member.name.as_deref(), member.ty, &member.binding)).collect()
            }
            _ => vec![(None, result.ty, &result.binding)],
        };
        let mut parts = parts.iter().copied();
        for (name, ty, binding) in declared {
            let varying = self.varying(name, ty, binding.as_ref().ok_or_else(|| self.ill_typed())?, true)?;
            let length = varying.length.unwrap_or(1) as u8;
            let output = self.b.program.interface.outputs.push(Varying { used: true, ..varying });
            for (element, value) in (0..length).zip(&mut parts) {
                self.b.output(output, element, value);
            }
        }
        Ok(())
    }

    pub fn derivative(&mut self, axis: DerivativeAxis, control: DerivativeControl, operand: Expr) -> Result<Parts> {
        self.blame(spirv::Op::DPdx);
        let value = self.single(operand)?;
        let precision = match control {
            DerivativeControl::None => Precision::Any,
            DerivativeControl::Coarse => Precision::Coarse,
            DerivativeControl::Fine => Precision::Fine,
        };
        Ok([match axis {
            DerivativeAxis::X => self.b.derivative(Axis::X, precision, value),
            DerivativeAxis::Y => self.b.derivative(Axis::Y, precision, value),
            DerivativeAxis::Width => self.b.derivative_width(precision, value),
        }]
        .into())
    }

    pub fn discard(&mut self) {
        self.blame(spirv::Op::DemoteToHelperInvocation);
        self.b.discard(StageOp::Demote);
    }
}
