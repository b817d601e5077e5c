//! What a vertex or a fragment shader needs of its target, and what no target or WGSL alone refuses.

use spirv::{ExecutionMode, Scope};

use crate::ir::analysis::provenance::Provenance;
use crate::ir::{Op, Program, Space, StageOp, Type, Value};
use crate::passes::Context;
use crate::passes::lower_subgroups::uses_subgroups;
use crate::passes::reflect::effect;
use crate::{Error, Feature, Flavour, Interpolation, Result, Semantic, Stage, StageBuiltin, Varying};

const NOT_IN_WGSL: &str = "WGSL has no such thing; it can be legalized only for Vulkan";

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    if cx.launcher.is_some() || matches!(cx.target.flavour, Flavour::Kernel | Flavour::Reference) {
        let reason = "only compute entry points (GLCompute and Kernel) can run on a device, which does not draw; \
                      legalize it for Vulkan or WGSL, and give that code to a render pipeline of your own";
        return Err(Error::unsupported(
            format!("the {:?} entry point `{}`", program.stage, program.name),
            reason,
            None,
        ));
    }
    let is_wgsl = cx.target.flavour == Flavour::Wgsl;
    let shares_values = program.instructions().iter().any(|&value| program[value].op.is_convergent());
    let is_helper_flag = |input| program.interface.inputs[input].builtin() == Some(StageBuiltin::HelperInvocation);
    for value in program.instructions() {
        let reason = match program[value].op {
            Op::Address(var) if program[var].space == Space::Workgroup => "only a kernel has workgroup memory",
            Op::Barrier { execution: Some(Scope::Workgroup), .. } | Op::Barrier { memory: Scope::Workgroup, .. } => {
                "only a kernel has a workgroup"
            }
            Op::Atomic(atomic) if atomic.scope == Scope::Workgroup => "only a kernel has a workgroup",
            Op::Barrier { .. } if is_wgsl => "WGSL has barriers only in compute shaders",
            Op::Atomic(atomic) if is_wgsl && !atomic.semantics.is_empty() => {
                "WGSL cannot order memory outside compute shaders"
            }
            Op::Stage(StageOp::Interpolate { .. }) if is_wgsl => {
                "WGSL has no InterpolateAtCentroid, InterpolateAtSample or InterpolateAtOffset"
            }
            Op::Stage(StageOp::Input { input, .. }) if is_wgsl && shares_values && is_helper_flag(input) => {
                let reason = "WGSL cannot tell a helper, and a derivative or a subgroup operation could show that";
                return Err(Error::unsupported("the builtin HelperInvocation", reason, None));
            }
            op if is_wgsl && program.stage == Stage::Vertex && uses_subgroups(op) => {
                "WGSL has no subgroups in vertex shaders"
            }
            _ => continue,
        };
        return Err(program.refuse(value, reason));
    }
    let is_extension = |varying: &&Varying| !is_in_wgsl(varying) && !is_lowered_or_core(varying);
    let extensions = varyings(program).filter(is_extension).count();
    let modes = program.stage_modes.iter().filter(|&&mode| !is_about_depth(mode)).count();
    cx.changed("builtins and modes of extensions passed through", extensions + modes);
    if is_wgsl { drop_modes(program) } else { Ok(()) }
}

fn varyings(program: &Program) -> impl Iterator<Item = &Varying> {
    let inputs = program.interface.inputs.iter().map(|(_, varying)| varying);
    inputs.chain(program.interface.outputs.iter().map(|(_, varying)| varying)).filter(|varying| varying.used)
}

fn is_in_wgsl(varying: &Varying) -> bool {
    use StageBuiltin::*;
    match varying.builtin() {
        None => varying.interpolation != Interpolation::PerVertex,
        Some(ClipDistance) => varying.length <= Some(8),
        Some(builtin) => {
            matches!(builtin, Position | VertexIndex | InstanceIndex | FragCoord | FrontFacing | PrimitiveId)
                || matches!(builtin, SampleId | SampleMask | FragDepth)
        }
    }
}

fn is_lowered_or_core(varying: &Varying) -> bool {
    use StageBuiltin::*;
    varying.builtin().is_some_and(|builtin| {
        matches!(builtin, PointSize | PointCoord | CullDistance | SamplePosition | HelperInvocation)
            || matches!(builtin, BaseVertex | BaseInstance | DrawIndex)
    })
}

fn is_about_depth(mode: ExecutionMode) -> bool {
    use ExecutionMode::*;
    matches!(mode, EarlyFragmentTests | DepthGreater | DepthLess | DepthUnchanged)
}

/// WGSL has no modes. A bound on depth is only a promise, and early tests change nothing unless the shader has effects
/// of its own or decides its coverage; `builtins` drops the depth that they would ignore.
fn drop_modes(program: &Program) -> Result<()> {
    let refuse = |mode, reason| Err(Error::unsupported(format!("the execution mode {mode:?}"), reason, None));
    if let Some(&mode) = program.stage_modes.iter().find(|&&mode| !is_about_depth(mode)) {
        return refuse(mode, NOT_IN_WGSL);
    }
    if !program.stage_modes.contains(&ExecutionMode::EarlyFragmentTests) {
        return Ok(());
    }
    let provenance = program.provenance()?;
    let shows_order = |&value: &Value| {
        matches!(program[value].op, Op::Stage(StageOp::Kill | StageOp::Terminate | StageOp::Demote))
            || writes_shared_memory(program, &provenance, value)
    };
    let writes_mask = program.interface.outputs.iter().any(|(_, it)| it.builtin() == Some(StageBuiltin::SampleMask));
    if writes_mask || program.instructions().iter().any(shows_order) {
        let reason = "WGSL cannot test depth first, and this shader discards, writes memory or sets its sample mask";
        return refuse(ExecutionMode::EarlyFragmentTests, reason);
    }
    Ok(())
}

/// Whether the instruction may write a buffer or an image.
pub fn writes_shared_memory(program: &Program, provenance: &Provenance, value: Value) -> bool {
    let is_shared = |&arg: &Value| {
        program[arg].ty == Type::Handle
            || program[arg].ty == Type::Pointer
                && provenance.may_point_into(program, arg, |space| space != Space::Private)
    };
    effect(program, program[value].op).write && program[value].args.iter().any(is_shared)
}

/// Refuses the inputs and outputs that are left once all that WGSL can do without has been lowered.
pub fn check_wgsl(program: &Program) -> Result<()> {
    let mut inputs = program.interface.inputs.iter().map(|(_, varying)| varying).filter(|varying| varying.used);
    let read_distance = inputs.find(|varying| varying.builtin() == Some(StageBuiltin::ClipDistance));
    if let Some(distance) = read_distance {
        return Err(Error::unsupported(distance.describe(), "a fragment shader cannot read it in WGSL", None));
    }
    match varyings(program).find(|varying| !is_in_wgsl(varying)) {
        Some(varying) if varying.interpolation == Interpolation::PerVertex => {
            Err(Error::unsupported(format!("the decoration PerVertexKHR on {}", varying.describe()), NOT_IN_WGSL, None))
        }
        Some(varying) => Err(Error::unsupported(varying.describe(), NOT_IN_WGSL, None)),
        None => Ok(()),
    }
}

/// Calls `need` for each feature that the stage uses, with an instruction that uses it if there is one.
pub fn each_needed(program: &Program, need: &mut impl FnMut(Feature, Option<Value>)) -> Result<()> {
    let (provenance, interface) = (program.provenance()?, &program.interface);
    if interface.inputs.iter().any(|(_, varying)| varying.shades_samples()) {
        need(Feature::SampleShading, None);
    }
    for value in program.instructions() {
        let mut need = |feature| need(feature, Some(value));
        let varying = match program[value].op {
            Op::Stage(StageOp::Input { input, .. }) => Some(&interface.inputs[input]),
            Op::Stage(StageOp::Output { output, .. }) => Some(&interface.outputs[output]),
            _ => None,
        };
        if let Some(feature) = varying.and_then(feature_of) {
            need(feature);
        }
        match program[value].op {
            Op::Stage(StageOp::Demote) => need(Feature::Demote),
            Op::Stage(StageOp::Interpolate { .. }) => need(Feature::SampleShading),
            _ if !writes_shared_memory(program, &provenance, value) => {}
            _ if program.stage == Stage::Vertex => need(Feature::VertexStores),
            _ => need(Feature::FragmentStores),
        }
    }
    Ok(())
}

fn feature_of(varying: &Varying) -> Option<Feature> {
    use StageBuiltin::*;
    Some(match varying.semantic {
        Semantic::Builtin(ClipDistance) => Feature::ClipDistances,
        Semantic::Builtin(CullDistance) => Feature::CullDistances,
        Semantic::Builtin(BaseVertex | BaseInstance | DrawIndex) => Feature::DrawParameters,
        Semantic::Builtin(PrimitiveId) => Feature::PrimitiveIndex,
        Semantic::Location { index: 1, .. } => Feature::DualSourceBlending,
        _ if varying.element.size() == 2 => Feature::InputOutput16,
        _ => return None,
    })
}
