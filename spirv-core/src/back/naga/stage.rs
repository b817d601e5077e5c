//! The inputs, outputs and operations of a vertex or a fragment shader.
//!
//! Each input is a parameter. The outputs are the members of one variable, which every `return` gives.

use naga::diagnostic_filter::{
    DiagnosticFilter, DiagnosticFilterNode, FilterableTriggeringRule, Severity, StandardFilterableTriggeringRule,
};
use naga::{ArraySize, Binding, BuiltIn, DerivativeAxis, DerivativeControl, Expression, Handle, SampleLevel, Span};
use naga::{Statement, StructMember, TypeInner};

use super::function::{Expr, Writer, Written};
use super::names;
use crate::ir::{Axis, Input, Output, Precision, SideTable, StageOp, Type, Value};
use crate::{Error, Interpolation, Result, SamplePoint, Semantic, StageBuiltin, Varying};

#[derive(Default)]
pub struct Interface {
    inputs: SideTable<Input, Option<Expr>>,
    /// The position of each output in `result`.
    members: SideTable<Output, u32>,
    result: Option<Expr>,
}

fn binding(varying: &Varying, is_between_stages: bool, is_dual_source: bool) -> Result<Binding> {
    let builtin = match varying.semantic {
        Semantic::Builtin(builtin) => builtin,
        Semantic::Location { location, index, .. } => {
            let interpolation = match varying.interpolation {
                Interpolation::Perspective => naga::Interpolation::Perspective,
                Interpolation::Linear => naga::Interpolation::Linear,
                Interpolation::Flat | Interpolation::PerVertex => naga::Interpolation::Flat,
            };
            let sampling = match varying.position {
                SamplePoint::Center => naga::Sampling::Center,
                SamplePoint::Centroid => naga::Sampling::Centroid,
                SamplePoint::Sample => naga::Sampling::Sample,
            };
            let interpolation = is_between_stages.then_some(interpolation);
            let sampling = interpolation.filter(|&it| it != naga::Interpolation::Flat).map(|_| sampling);
            let blend_src = is_dual_source.then_some(index);
            return Ok(Binding::Location { location, interpolation, sampling, blend_src, per_primitive: false });
        }
    };
    Ok(Binding::BuiltIn(match builtin {
        StageBuiltin::Position | StageBuiltin::FragCoord => BuiltIn::Position { invariant: varying.invariant },
        StageBuiltin::ClipDistance => BuiltIn::ClipDistances,
        StageBuiltin::VertexIndex => BuiltIn::VertexIndex,
        StageBuiltin::InstanceIndex => BuiltIn::InstanceIndex,
        StageBuiltin::FrontFacing => BuiltIn::FrontFacing,
        StageBuiltin::PrimitiveId => BuiltIn::PrimitiveIndex,
        StageBuiltin::SampleId => BuiltIn::SampleIndex,
        StageBuiltin::SampleMask => BuiltIn::SampleMask,
        StageBuiltin::FragDepth => BuiltIn::FragDepth,
        _ => return Err(Error::internal("write_naga", format!("{} was not lowered", varying.semantic))),
    }))
}

fn name(varying: &Varying) -> String {
    // DXC's names start in this way.
    let own = varying.name.as_deref().map(|name| name.trim_start_matches("in.var.").trim_start_matches("out.var."));
    own.and_then(names::identifier).unwrap_or_else(|| match varying.semantic {
        Semantic::Location { location, .. } => format!("location{location}"),
        Semantic::Builtin(builtin) => format!("{builtin:?}"),
    })
}

/// WGSL's sample mask is one word, so only clip distances are an array.
fn array_length(varying: &Varying) -> Option<u32> {
    varying.length.filter(|_| varying.builtin() == Some(StageBuiltin::ClipDistance))
}

impl Writer<'_> {
    fn varying_type(&mut self, varying: &Varying) -> Handle<naga::Type> {
        let base = self.globals.data_type(Type::of_varying(varying), varying.element.is_signed());
        let Some(length) = array_length(varying).and_then(std::num::NonZeroU32::new) else { return base };
        let inner = TypeInner::Array { base, size: ArraySize::Constant(length), stride: 4 };
        self.globals.module.types.insert(naga::Type { name: None, inner }, Span::UNDEFINED)
    }

    /// Declares the entry point's parameters and its result.
    pub fn declare_interface(&mut self) -> Result<()> {
        let (interface, is_vertex) = (&self.program.interface, self.program.stage == crate::Stage::Vertex);
        for (input, varying) in interface.inputs.iter().filter(|(_, varying)| varying.used) {
            let (ty, binding) = (self.varying_type(varying), Some(binding(varying, !is_vertex, false)?));
            let argument = self.add(Expression::FunctionArgument(self.function.arguments.len() as u32));
            self.function.arguments.push(naga::FunctionArgument { name: Some(name(varying)), ty, binding });
            self.interface.inputs[input] = Some(argument);
        }
        let outputs = || interface.outputs.iter().filter(|(_, varying)| varying.used);
        let is_dual_source = outputs().any(|(_, it)| matches!(it.semantic, Semantic::Location { index: 1, .. }));
        let (mut members, mut end, mut widest) = (Vec::new(), 0u32, 1);
        for (output, varying) in outputs() {
            let size = Type::of_varying(varying).bytes();
            let align = size.next_power_of_two();
            let (ty, binding) = (self.varying_type(varying), Some(binding(varying, is_vertex, is_dual_source)?));
            let offset = end.next_multiple_of(align);
            self.interface.members[output] = members.len() as u32;
            members.push(StructMember { name: Some(name(varying)), ty, binding, offset });
            (end, widest) = (offset + size * array_length(varying).unwrap_or(1), widest.max(align));
        }
        if members.is_empty() {
            return Ok(());
        }
        let inner = TypeInner::Struct { members, span: end.next_multiple_of(widest) };
        let name = if self.program.name == "Outputs" { "Outputs_type" } else { "Outputs" };
        let ty = self.globals.module.types.insert(naga::Type { name: Some(name.into()), inner }, Span::UNDEFINED);
        let variable = naga::LocalVariable { name: Some("outputs".into()), ty, init: None };
        let variable = self.function.local_variables.append(variable, Span::UNDEFINED);
        self.interface.result = Some(self.add(Expression::LocalVariable(variable)));
        self.function.result = Some(naga::FunctionResult { ty, binding: None });
        Ok(())
    }

    /// The outputs as they stand, if this is an entry point that has any.
    pub fn outputs(&mut self) -> Option<Expr> {
        self.interface.result.map(|pointer| self.add(Expression::Load { pointer }))
    }

    pub fn stage_op(&mut self, value: Value, op: StageOp) -> Result<Option<Written>> {
        let (inst, interface) = (&self.program[value], &self.program.interface);
        match op {
            StageOp::Input { input, .. } => {
                let expr = self.interface.inputs[input].ok_or_else(|| self.no_form(value))?;
                Ok(Some(Written { expr, signed: interface.inputs[input].element.is_signed() }))
            }
            StageOp::Output { output, element } => {
                let varying = &interface.outputs[output];
                let base = self.interface.result.ok_or_else(|| self.no_form(value))?;
                let mut pointer = self.add(Expression::AccessIndex { base, index: self.interface.members[output] });
                if array_length(varying).is_some() {
                    pointer = self.add(Expression::AccessIndex { base: pointer, index: element.into() });
                }
                let value = self.operand(inst.operand(), varying.element.is_signed());
                self.push(Statement::Store { pointer, value });
                Ok(None)
            }
            StageOp::Derivative(axis, precision) => {
                let axis = if axis == Axis::X { DerivativeAxis::X } else { DerivativeAxis::Y };
                let ctrl = match precision {
                    Precision::Any => DerivativeControl::None,
                    Precision::Coarse => DerivativeControl::Coarse,
                    Precision::Fine => DerivativeControl::Fine,
                };
                let expr = self.operand(inst.operand(), false);
                Ok(Some(self.add(Expression::Derivative { axis, ctrl, expr }).into()))
            }
            StageOp::Kill | StageOp::Terminate => {
                self.push(Statement::Kill);
                Ok(None)
            }
            StageOp::Interpolate { .. } | StageOp::Demote => Err(self.no_form(value)),
        }
    }
}

/// Browsers reject a derivative unless they can prove that the whole draw reaches it together. The module needs that
/// only of each quad, and no pass changes who runs it, so the proof is waived.
pub fn waive_uniformity(module: &mut naga::Module) {
    let takes_derivatives = |expression: &Expression| {
        matches!(
            expression,
            Expression::Derivative { .. }
                | Expression::ImageSample { level: SampleLevel::Auto | SampleLevel::Bias(_), .. }
        )
    };
    if module.entry_points[0].function.expressions.iter().any(|(_, expression)| takes_derivatives(expression)) {
        let triggering_rule =
            FilterableTriggeringRule::Standard(StandardFilterableTriggeringRule::DerivativeUniformity);
        let inner = DiagnosticFilter { new_severity: Severity::Off, triggering_rule };
        let filter = module.diagnostic_filters.append(DiagnosticFilterNode { inner, parent: None }, Span::UNDEFINED);
        module.diagnostic_filter_leaf = Some(filter);
        module.entry_points[0].function.diagnostic_filter_leaf = Some(filter);
    }
}
