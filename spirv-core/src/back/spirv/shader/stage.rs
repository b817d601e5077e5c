//! The inputs, outputs, execution modes and operations of a vertex or a fragment shader.

use spirv::{Capability, Decoration, ExecutionMode, GlslStd450Op, Op as Spv, StorageClass};

use super::Shader;
use crate::back::spirv::Writer;
use crate::ir::{Axis, Input, Inst, Output, Point, Precision, SideTable, StageOp, Type};
use crate::spv::assembler::Id;
use crate::spv::grammar::{self, OperandKind};
use crate::{Interpolation, SamplePoint, Semantic, Stage, StageBuiltin, Varying};

/// The variable of each input and output.
#[derive(Default)]
pub struct Variables {
    inputs: SideTable<Input, Id>,
    outputs: SideTable<Output, Id>,
}

impl Shader {
    pub fn declare_interface(&mut self, w: &mut Writer) {
        let interface = &w.program.interface;
        for (input, varying) in interface.inputs.iter().filter(|(_, varying)| varying.used) {
            self.stage.inputs[input] = self.declare_varying(w, varying, StorageClass::Input);
        }
        for (output, varying) in interface.outputs.iter().filter(|(_, varying)| varying.used) {
            self.stage.outputs[output] = self.declare_varying(w, varying, StorageClass::Output);
        }
    }

    fn declare_varying(&mut self, w: &mut Writer, varying: &Varying, class: StorageClass) -> Id {
        let ty = w.declared(Type::of_varying(varying), varying.element.is_signed());
        let ty = varying.length.map_or(ty, |length| w.asm.array(ty, Some(length), None));
        let id = self.global(w, class, ty, None);
        if let Some(name) = &varying.name {
            w.asm.name(id, None, name);
        }
        let is_fragment_input = w.program.stage == Stage::Fragment && class == StorageClass::Input;
        let mut decorations: Vec<(Decoration, Option<u32>)> = Vec::new();
        match varying.semantic {
            Semantic::Location { location, component, index } => {
                decorations.push((Decoration::Location, Some(location)));
                decorations.extend((component > 0).then_some((Decoration::Component, Some(component))));
                decorations.extend((index > 0).then_some((Decoration::Index, Some(index))));
            }
            Semantic::Builtin(builtin) => {
                require_builtin(w, builtin);
                decorations.push((Decoration::BuiltIn, Some(builtin.to_spirv() as u32)));
                let is_integer = Type::of_varying(varying).scalar().is_int();
                decorations.extend((is_fragment_input && is_integer).then_some((Decoration::Flat, None)));
                // SPIR-V 1.6 asks for this, since to demote an invocation changes the builtin.
                let may_change = builtin == StageBuiltin::HelperInvocation && w.asm.minor >= 6;
                let is_volatile = may_change && !w.program.vulkan_memory_model;
                decorations.extend(is_volatile.then_some((Decoration::Volatile, None)));
            }
        }
        let marks = [
            (varying.interpolation == Interpolation::Linear, Decoration::NoPerspective),
            (varying.interpolation == Interpolation::Flat, Decoration::Flat),
            (varying.interpolation == Interpolation::PerVertex, Decoration::PerVertexKHR),
            (varying.position == SamplePoint::Centroid, Decoration::Centroid),
            // On an output it says nothing, and would need a feature.
            (varying.position == SamplePoint::Sample && is_fragment_input, Decoration::Sample),
            (varying.invariant, Decoration::Invariant),
        ];
        decorations.extend(marks.into_iter().filter(|mark| mark.0).map(|mark| (mark.1, None)));
        if let Some(capture) = varying.capture.filter(|_| w.program.stage_modes.contains(&ExecutionMode::Xfb)) {
            decorations.push((Decoration::XfbBuffer, Some(capture.buffer)));
            decorations.push((Decoration::XfbStride, Some(capture.stride)));
            decorations.push((Decoration::Offset, Some(capture.offset)));
        }
        for (decoration, operand) in decorations {
            if matches!(decoration, Decoration::Sample | Decoration::PerVertexKHR) {
                require(w, OperandKind::Decoration, decoration as u32);
            }
            w.asm.decorate(id, None, decoration, operand.as_slice());
        }
        if varying.element.size() == 2 {
            w.asm.require(Capability::StorageInputOutput16);
        }
        id
    }

    pub fn write_stage_op(&mut self, w: &mut Writer, op: StageOp, inst: &Inst) -> Option<Id> {
        let interface = &w.program.interface;
        match op {
            StageOp::Input { input, element } => {
                let varying = &interface.inputs[input];
                let pointer = element_of(w, self.stage.inputs[input], StorageClass::Input, varying, element);
                Some(w.emit_as(Spv::Load, inst.ty, varying.element.is_signed(), &[pointer]))
            }
            StageOp::Output { output, element } => {
                let varying = &interface.outputs[output];
                let pointer = element_of(w, self.stage.outputs[output], StorageClass::Output, varying, element);
                let value = w.value_as(inst.operand(), varying.element.is_signed());
                w.asm.code.push(Spv::Store, &[&[pointer, value]]);
                None
            }
            StageOp::Interpolate { input, element, at } => {
                let function = match at {
                    Point::Centroid => GlslStd450Op::InterpolateAtCentroid,
                    Point::Sample => GlslStd450Op::InterpolateAtSample,
                    Point::Offset => GlslStd450Op::InterpolateAtOffset,
                };
                w.asm.require(Capability::InterpolationFunction);
                let pointer =
                    element_of(w, self.stage.inputs[input], StorageClass::Input, &interface.inputs[input], element);
                let (set, point) = (w.asm.import("GLSL.std.450"), w.values(&inst.args));
                Some(w.emit(Spv::ExtInst, inst.ty, &[&[set, function as u32, pointer], &point[..]].concat()))
            }
            StageOp::Derivative(axis, precision) => {
                let [x, y] = match precision {
                    Precision::Any => [Spv::DPdx, Spv::DPdy],
                    Precision::Coarse => [Spv::DPdxCoarse, Spv::DPdyCoarse],
                    Precision::Fine => [Spv::DPdxFine, Spv::DPdyFine],
                };
                if precision != Precision::Any {
                    w.asm.require(Capability::DerivativeControl);
                }
                let value = w.value(inst.operand());
                Some(w.emit(if axis == Axis::X { x } else { y }, inst.ty, &[value]))
            }
            StageOp::Demote => {
                w.asm.require(Capability::DemoteToHelperInvocation);
                w.asm.extend("SPV_EXT_demote_to_helper_invocation", Some(6));
                w.asm.code.push(Spv::DemoteToHelperInvocation, &[]);
                None
            }
            StageOp::Kill | StageOp::Terminate => unreachable!("`control` writes what ends a block"),
        }
    }
}

fn element_of(w: &mut Writer, variable: Id, class: StorageClass, varying: &Varying, element: u8) -> Id {
    if varying.length.is_none() {
        return variable;
    }
    let ty = w.declared(Type::of_varying(varying), varying.element.is_signed());
    let (pointer, index) = (w.asm.pointer(class, ty), w.asm.u32(element.into()));
    w.asm.emit(Spv::AccessChain, pointer, &[variable, index])
}

fn require_builtin(w: &mut Writer, builtin: StageBuiltin) {
    use StageBuiltin::{Layer, PrimitiveId, ViewportIndex};
    match (builtin, w.program.stage) {
        (Layer | ViewportIndex, Stage::Vertex) => require_capability(w, Capability::ShaderViewportIndexLayerEXT),
        (Layer | PrimitiveId, _) => w.asm.require(Capability::Geometry),
        (ViewportIndex, _) => w.asm.require(Capability::MultiViewport),
        _ => require(w, OperandKind::BuiltIn, builtin.to_spirv() as u32),
    }
}

/// Declares a capability and an extension that the grammar lists for an enumerant, the module's own if it has one.
fn require(w: &mut Writer, kind: OperandKind, value: u32) {
    let capabilities = grammar::capabilities(kind, value);
    let declared = capabilities.iter().find(|capability| w.program.declared_capabilities.contains(capability));
    if let Some(&capability) = declared.or(capabilities.first()) {
        require_capability(w, capability);
    }
    extend(w, kind, value);
}

fn require_capability(w: &mut Writer, capability: Capability) {
    w.asm.require(capability);
    extend(w, OperandKind::Capability, capability as u32);
}

fn extend(w: &mut Writer, kind: OperandKind, value: u32) {
    let extensions = grammar::extensions(kind, value);
    let declared = extensions.iter().find(|&&name| w.program.declared_extensions.iter().any(|own| own == name));
    // These three are part of every version that is written.
    let is_core = |name: &&&str| {
        matches!(**name, "SPV_KHR_shader_draw_parameters" | "SPV_KHR_multiview" | "SPV_KHR_device_group")
    };
    if let Some(extension) = declared.or(extensions.first()).filter(|name| !is_core(name)) {
        w.asm.extend(extension, None);
    }
}

/// The modes that follow from the interface, and those that the module gave for its stage.
pub fn execution_modes(w: &mut Writer, main: Id) {
    let program = w.program;
    let writes = |builtin| program.interface.outputs.iter().any(|(_, it)| it.used && it.builtin() == Some(builtin));
    let derived = [
        (program.stage == Stage::Fragment, ExecutionMode::OriginUpperLeft),
        (writes(StageBuiltin::FragDepth), ExecutionMode::DepthReplacing),
        (writes(StageBuiltin::FragStencilRef), ExecutionMode::StencilRefReplacingEXT),
    ];
    let derived = derived.into_iter().filter(|mode| mode.0).map(|mode| mode.1);
    for mode in derived.chain(program.stage_modes.iter().copied()) {
        require(w, OperandKind::ExecutionMode, mode as u32);
        w.asm.entry.push(Spv::ExecutionMode, &[&[main, mode as u32]]);
    }
}
