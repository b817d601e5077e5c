//! The features that a program uses, and the last check of a program against its target.

use spirv::ExecutionMode;

use super::Context;
use crate::abi::layout;
use crate::ir::analysis::Census;
use crate::ir::analysis::provenance::Provenance;
use crate::ir::{
    Alu, AtomicOp, Func, Op, Program, Scalar, SideTable, Space, Stmt, SubgroupOp, Traits, Type, Value, Variable, walk,
};
use crate::{Dimension, Error, Feature, Features, Flavour, Result, Target, limits};

const NEED_NO_FEATURE: Census = Census::UNWRITTEN
    .union(Census::BARRIER)
    .union(Census::VOLATILE)
    .union(Census::FLOAT_MATH)
    .union(Census::PARTIAL)
    .union(Census::BITCAST)
    .union(Census::EXACT)
    .union(Census::IEEE);

/// Calls `need` for each feature, with an instruction that uses it, or with `None` for the entry point's own.
pub fn each_needed(program: &Program, mut need: impl FnMut(Feature, Option<Value>)) -> Result<()> {
    // Most programs have nothing but 32-bit arithmetic on plain variables, and the census shows that.
    let is_special = |(_, variable): (_, &Variable)| variable.space == Space::Handle || variable.is_descriptor_array();
    let is_plain = NEED_NO_FEATURE.contains(program.census)
        && program.opaque_types.len() == 0
        && !program.variables.iter().any(is_special);
    let uses_subgroups = !is_plain && needed_by_instructions(program, &*program.provenance()?, &mut need);
    if program.stage != crate::Stage::Compute {
        super::stages::admit::each_needed(program, &mut need)?;
    }
    for &(mode, width) in &program.modes {
        match mode {
            ExecutionMode::SignedZeroInfNanPreserve => need(Feature::SignedZeroInfNan, None),
            ExecutionMode::RoundingModeRTE if width == Some(16) => need(Feature::HalfRounding, None),
            _ if width.is_some() => need(Feature::FloatControls, None),
            ExecutionMode::SubgroupUniformControlFlowKHR if uses_subgroups => {
                need(Feature::SubgroupUniformControlFlow, None)
            }
            ExecutionMode::MaximallyReconvergesKHR if uses_subgroups => need(Feature::MaximalReconvergence, None),
            _ => {}
        }
    }
    if program.vulkan_memory_model {
        need(Feature::VulkanMemoryModel, None);
    }
    Ok(())
}

/// Also says whether any is an operation of a subgroup.
fn needed_by_instructions(
    program: &Program,
    provenance: &Provenance,
    need: &mut impl FnMut(Feature, Option<Value>),
) -> bool {
    let (mut uses_subgroups, mut seen_scalars) = (false, 0u16);
    for value in program.instructions() {
        let inst = &program[value];
        let mut need = |feature| need(feature, Some(value));
        let types = || inst.args.iter().map(|&arg| program[arg].ty).chain([inst.ty]);
        let scalars = types().fold(0, |all, ty| all | 1 << ty.scalar() as u8);
        if scalars & !seen_scalars != 0 {
            seen_scalars |= scalars;
            types().filter_map(|ty| arithmetic(ty.scalar())).for_each(&mut need);
        }
        if matches!(inst.op, Op::Alu(op) if op != Alu::Select && !inst.op.is(Traits::WIDE)) {
            continue;
        }
        let moved = inst.args.get(1).map_or(inst.ty, |&operand| program[operand].ty).scalar();
        if inst.args.iter().any(|&arg| program[arg].ty == Type::Pointer && provenance.facts[arg].is_physical()) {
            need(Feature::PhysicalAddresses);
        }
        match inst.op {
            Op::Load(_) | Op::Store(_)
                if matches!(moved.bits(), 8 | 16)
                    && provenance.may_point_into(program, inst.args[0], Space::is_buffer) =>
            {
                need(if moved.bits() == 8 { Feature::Storage8 } else { Feature::Storage16 });
            }
            Op::Atomic(_) if moved.bits() == 64 => need(Feature::Int64Atomics),
            Op::Atomic(atomic) if atomic.op == AtomicOp::FAdd => need(Feature::Float32AtomicAdd),
            op if op.is(Traits::WIDE) => need(Feature::WideArithmetic),
            Op::PackedDot { .. } => need(Feature::DotProduct),
            Op::Handle(var) => {
                need(Feature::Images);
                if program[var].is_descriptor_array() {
                    need(Feature::ImageArrays);
                }
                if program.image_type(value).is_some_and(|image| image.dimension == Dimension::Cube && image.arrayed) {
                    need(Feature::CubeArrays);
                }
            }
            Op::Address(var) | Op::Element(var) if program[var].is_descriptor_array() => {
                need(Feature::DescriptorArrays)
            }
            Op::Builtin(builtin) if builtin.needs_subgroups() => need(Feature::Subgroups),
            Op::Subgroup(subgroup) => {
                uses_subgroups = true;
                need(Feature::Subgroups);
                match subgroup.op {
                    SubgroupOp::Rotate => need(Feature::SubgroupRotate),
                    SubgroupOp::QuadBroadcast | SubgroupOp::QuadSwap => need(Feature::SubgroupQuad),
                    _ if subgroup.cluster.is_some() => need(Feature::SubgroupClustered),
                    _ => {}
                }
                if types().any(|ty| matches!(ty.scalar(), Scalar::I8 | Scalar::I16 | Scalar::I64 | Scalar::F16)) {
                    need(Feature::SubgroupExtendedTypes);
                }
            }
            _ => {}
        }
        for ty in types() {
            if let Type::Opaque(opaque) = ty {
                need(Feature::CooperativeMatrices);
                program.opaque_types[opaque]
                    .operands
                    .iter()
                    .filter_map(|operand| arithmetic(operand.as_type()?.value_type()?.scalar()))
                    .for_each(&mut need);
            }
        }
    }
    uses_subgroups
}

fn arithmetic(scalar: Scalar) -> Option<Feature> {
    match scalar {
        Scalar::I8 => Some(Feature::Int8),
        Scalar::I16 => Some(Feature::Int16),
        Scalar::I64 => Some(Feature::Int64),
        Scalar::F16 => Some(Feature::Float16),
        Scalar::F64 => Some(Feature::Float64),
        Scalar::BF16 => Some(Feature::BFloat16),
        Scalar::E4M3 | Scalar::E5M2 => Some(Feature::Float8),
        _ => None,
    }
}

/// Bytes of this kind of memory in use.
pub fn memory(program: &Program, space: Space) -> usize {
    let variables =
        program.used_variables().into_iter().map(|var| &program[var]).filter(|variable| variable.space == space);
    variables.map(|variable| variable.shape.size.max(variable.size) as usize).sum()
}

/// The same as the target counts it. WebGPU lays a variable out in its own way, and rounds it up to 16 bytes.
pub fn memory_on(target: &Target, program: &Program, space: Space) -> usize {
    if target.flavour != Flavour::Wgsl {
        return memory(program, space);
    }
    let unit = if space == Space::Workgroup { 16 } else { 1 };
    let size = |variable| layout::wgsl::declare(variable, target).map_or(variable.extent(), |declared| declared.size);
    let variables = program.used_variables().into_iter().map(|var| &program[var]);
    variables.filter(|variable| variable.space == space).map(|it| (size(it) as usize).next_multiple_of(unit)).sum()
}

/// Refuses what no lowering can give the target, before any of them meets it.
pub fn admit(program: &mut Program, cx: &mut Context) -> Result<()> {
    let (flavour, limits) = (cx.target.flavour, &cx.target.limits);
    for (axis, (size, limit)) in "xyz".chars().zip(program.workgroup_size.into_iter().zip(limits.workgroup_size)) {
        if size > limit {
            return Err(Error::limit(format!("the workgroup size along {axis}"), size.into(), limit.into()));
        }
    }
    let invocations = program.workgroup_size.iter().product::<u32>() as usize;
    Error::check_limit("the number of invocations in a workgroup", invocations, limits.workgroup_invocations as usize)?;
    if let Some(size) = program.subgroup_size.filter(|size| limits.subgroup_sizes & size == 0) {
        let subject = format!("the execution mode SubgroupSize {size}");
        return Err(Error::unsupported(subject, "the target cannot promise that size", Some(Feature::Subgroups)));
    }
    check_inlined_size(program, cx)?;
    adopt_memory_model(program, cx)?;
    if flavour != Flavour::Shader
        && program.census.contains(Census::OPAQUE)
        && let Some(value) =
            program.instructions().into_iter().find(|&value| matches!(program[value].op, Op::Opaque(_)))
    {
        return Err(program.refuse(value, "instructions of this extension can be written only for Vulkan"));
    }
    if !cx.target.has(Feature::SubgroupUniformControlFlow) && cx.target.has(Feature::MaximalReconvergence) {
        // The stronger promise keeps the weaker one.
        let (weaker, stronger) = (ExecutionMode::SubgroupUniformControlFlowKHR, ExecutionMode::MaximallyReconvergesKHR);
        let count = program.modes.len();
        program.modes.retain(|mode| mode.0 != weaker && mode.0 != stronger);
        program.modes.extend((program.modes.len() < count).then_some((stronger, None)));
    }
    if matches!(flavour, Flavour::Reference | Flavour::Kernel) {
        // These follow IEEE 754 by themselves, and have no way to do otherwise.
        program.modes.retain(|&(mode, _)| {
            !(mode == ExecutionMode::RoundingModeRTE
                || flavour == Flavour::Reference && mode == ExecutionMode::DenormPreserve)
        });
    }
    // `round_halves` and `emulate_float64` give these by themselves.
    let is_emulated = |mode, width| match (mode, width) {
        (ExecutionMode::RoundingModeRTE, 16) => true,
        (ExecutionMode::RoundingModeRTE | ExecutionMode::DenormPreserve, 64) => !cx.target.has(Feature::Float64),
        _ => false,
    };
    match program.modes.iter().find(|(mode, width)| width.is_some_and(|width| !is_emulated(*mode, width))) {
        Some((mode, _)) if flavour != Flavour::Shader => {
            Err(Error::missing(format!("the execution mode {mode:?}"), Feature::FloatControls))
        }
        _ => Ok(()),
    }
}

/// Refuses a program that is small only until a driver inlines its calls.
pub fn check_inlined_size(program: &Program, cx: &Context) -> Result<()> {
    if cx.launcher.is_none() || cx.target.flavour == Flavour::Reference || !program.has_functions() {
        return Ok(());
    }
    let what = "the number of instructions once the driver has inlined every call";
    Error::check_limit(what, inlined_size(program), limits::INSTRUCTIONS)
}

fn inlined_size(program: &Program) -> usize {
    let (mut of_callee, mut size) = (SideTable::<Func, usize>::default(), 0);
    for owner in program.body_owners().rev() {
        size = 0usize;
        walk(program.body(owner), &mut |stmt| {
            let callee = if let Stmt::Inst(value) = *stmt { program[value].op.callee() } else { None };
            size = size.saturating_add(callee.map_or(1, |func| of_callee[func]));
        });
        if let Some(func) = owner {
            of_callee[func] = size;
        }
    }
    size
}

/// Vulkan allows cooperative matrices only under its own memory model. A program that orders no memory means the same
/// under any.
fn adopt_memory_model(program: &mut Program, cx: &Context) -> Result<()> {
    let uses_matrices = |&value: &Value| {
        let inst = &program[value];
        matches!(inst.op, Op::Opaque(id) if program.opaque[id].operands.iter().any(|operand| operand.as_type().is_some()))
            || inst.args.iter().chain([&value]).any(|&arg| matches!(program[arg].ty, Type::Opaque(_)))
    };
    let orders = |&value: &Value| matches!(program[value].op, Op::Barrier { .. } | Op::Atomic(_));
    if program.opaque_types.len() == 0 {
        return Ok(());
    }
    let instructions = program.instructions();
    let Some(user) = instructions.iter().copied().find(uses_matrices) else { return Ok(()) };
    if let Some(feature) =
        [Feature::CooperativeMatrices, Feature::VulkanMemoryModel].into_iter().find(|&feature| !cx.target.has(feature))
    {
        return Err(program.refuse_without(user, feature));
    }
    if !program.vulkan_memory_model && instructions.iter().any(orders) {
        return Err(program.refuse(user, "with barriers or atomics, cooperative matrices need the Vulkan memory model"));
    }
    program.vulkan_memory_model = true;
    Ok(())
}

/// Checks the lowered program against the target's features and memory, and notes the features that it uses.
pub fn check(program: &mut Program, cx: &mut Context) -> Result<()> {
    let (mut features, mut refusal) = (Features::default(), None);
    each_needed(program, |feature, user| {
        features.set(feature, true);
        if !cx.target.has(feature) && refusal.is_none() {
            let of_entry_point = || Error::missing(format!("an execution mode of `{}`", program.name), feature);
            refusal = Some(user.map_or_else(of_entry_point, |value| program.refuse_without(value, feature)));
        }
    })?;
    refusal.map_or(Ok(()), Err)?;
    let workgroup_limit = limits::VARIABLE_BYTES.min(cx.target.limits.workgroup_memory as usize);
    Error::check_limit(
        "the workgroup memory in bytes",
        memory_on(cx.target, program, Space::Workgroup),
        workgroup_limit,
    )?;
    Error::check_limit("the private memory in bytes", memory(program, Space::Private), limits::PRIVATE_BYTES)?;
    Error::check_limit("the nesting of control flow", program.depth(), limits::NESTING)?;
    cx.features = features;
    Ok(())
}
