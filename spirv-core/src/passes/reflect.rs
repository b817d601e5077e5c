//! Describes a program's interface, before any lowering changes it, and ties each variable to its binding.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::data_types::DataTypes;
use super::pointers::{Linear, linearize};
use super::{Context, features};
use crate::ir::analysis::provenance::Provenance;
use crate::ir::{Handle, ImageKind};
use crate::ir::{
    MatrixOp, Op, OpaqueOperand, Program, Scalar, Shape, ShapeKind, SideTable, Source, Space, Type, Value, Var,
    Variable,
};
use crate::{Access, Binding, BindingKind, Error, Features, Member, PushConstant, Reflection, Result, ScalarType};
use crate::{ImageClass, ImageType, ImageUse};

const MAX_MEMBERS: usize = 1024;

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let source = std::mem::take(&mut program.source);
    let provenance = program.provenance()?;
    let mut accesses = SideTable::<Var, Access>::default();
    let mut moved = SideTable::<Var, SmallVec<[Scalar; 2]>>::default();
    let mut uses = SideTable::<Var, ImageUse>::default();
    let mut needs_trust = None;
    for value in program.instructions() {
        let inst = &program[value];
        if matches!(inst.op, Op::Offset { .. } | Op::Alu(_) | Op::Math(_) | Op::Extract(_) | Op::Construct) {
            continue;
        }
        let Access { read, write } = effect(program, inst.op);
        for (at, &handle) in inst.args.iter().enumerate() {
            let Op::Handle(var) = program[handle].op else { continue };
            accesses[var] = Access { read: accesses[var].read || read, write: accesses[var].write || write && at == 0 };
            let coherent = program[var].coherent || program[var].volatile || is_polled(program, var, inst.op);
            let own = if let Op::Image(op) = inst.op { op.uses() } else { ImageUse::default() };
            uses[var] = uses[var].or(ImageUse { coherent, ..own });
        }
        for &pointer in inst.args.iter().filter(|&&arg| program[arg].ty == Type::Pointer) {
            let fact = &provenance.facts[pointer];
            // A pointer that is only compared or turned into an address still needs its buffer.
            for var in fact.variables() {
                accesses[var].read |= read || matches!(inst.op, Op::ToInteger | Op::PointersEqual);
                accesses[var].write |= write && (program[var].writable || program[var].space == Space::Handle);
                let scalar = inst.op.is_access().then(|| program.accessed_type(inst).scalar());
                let is_new = scalar.is_some_and(|scalar| !moved[var].contains(&scalar));
                moved[var].extend(scalar.filter(|_| is_new));
            }
            if write
                && !fact.is_physical()
                && fact.variables().all(|var| !program[var].writable && program[var].space != Space::Handle)
                && let Some(var) = fact.variables().next()
            {
                let reason = format!(
                    "it writes {}, which is constant, uniform or a program-scope global",
                    program[var].describe()
                );
                return Err(program.refuse(value, reason));
            }
            if (read || write) && fact.is_physical() {
                needs_trust.get_or_insert_with(|| format!("{} uses a physical address", program.describe(inst.origin)));
            }
        }
        if matches!(inst.op, Op::Opaque(_)) {
            needs_trust
                .get_or_insert_with(|| format!("{} is passed to the driver unchecked", program.describe(inst.origin)));
        }
    }
    let mut features = Features::default();
    features::each_needed(program, |feature, _| features.set(feature, true))?;
    if let Some(leak) = provenance.leak {
        needs_trust
            .get_or_insert_with(|| format!("{} stores a buffer's address", program.describe(program[leak].origin)));
        features.set(crate::Feature::PhysicalAddresses, true);
    }
    let (push_constants, push_size) = push_constants(program, &source, &provenance)?;
    cx.reflection = Some(Reflection {
        entry_point: program.name.clone(),
        stage: program.stage,
        inputs: super::stages::listed(&program.interface.inputs),
        outputs: super::stages::listed(&program.interface.outputs),
        workgroup_size: program.workgroup_size,
        subgroup_size: program.subgroup_size,
        workgroup_memory: features::memory(program, Space::Workgroup).try_into().unwrap_or(u32::MAX),
        unsized_local_arguments: super::size_local_arguments::left_open(program),
        bindings: bindings(program, &accesses, &moved, &uses, source.is_kernel)?,
        push_constants,
        push_size,
        spec_constants: source.spec_constants,
        features,
        needs_trust,
    });
    Ok(())
}

fn bindings(
    program: &mut Program,
    accesses: &SideTable<Var, Access>,
    moved: &SideTable<Var, SmallVec<[Scalar; 2]>>,
    uses: &SideTable<Var, ImageUse>,
    is_kernel: bool,
) -> Result<Vec<Binding>> {
    let mut is_named = SideTable::<Var, bool>::default();
    for var in program.used_variables() {
        is_named[var] = true;
    }
    let mut groups = BTreeMap::<(u32, u32), Vec<Var>>::new();
    for (var, variable) in program.variables.iter() {
        if let Some(resource) = variable.resource {
            groups.entry((resource.set, resource.binding)).or_default().push(var);
        }
    }
    let (mut bindings, mut types) = (Vec::new(), DataTypes::default());
    for ((set, binding), all) in groups {
        for &var in all.iter() {
            program[var].resource.iter_mut().for_each(|resource| resource.reflected = Some(bindings.len()))
        }
        // Variables that belong to other entry points may say something else about the binding.
        let used: Vec<Var> = all.iter().copied().filter(|&var| is_named[var]).collect();
        let deciding: Vec<&Variable> =
            if used.is_empty() { &all } else { &used }.iter().map(|&var| &program[var]).collect();
        let first = deciding[0];
        let count = |variable: &Variable| variable.resource.and_then(|resource| resource.array).unwrap_or(Some(1));
        if !used.is_empty() && deciding.iter().any(|other| other.space != first.space) {
            return Err(Error::unsupported(
                format!("binding {set}:{binding}"),
                "it is used as two kinds of descriptor",
                None,
            ));
        }
        let any = |test: fn(&Access) -> bool| all.iter().any(|&var| test(&accesses[var]));
        let write = any(|access| access.write);
        let is_buffer = first.space.is_buffer();
        let stride = |variable: &Variable| variable.shape.runtime_array().map(|tail| tail.1);
        let declared = element(std::iter::once(&*first.shape));
        let is_cast =
            |&scalar: &Scalar| declared.is_some_and(|it| it != scalar.declared(false) && it != scalar.declared(true));
        let has_several_views = deciding.iter().any(|other| stride(other) != stride(first))
            || is_buffer && used.iter().flat_map(|&var| &moved[var]).any(is_cast);
        let image = image_type(&deciding);
        let mut members = Vec::new();
        list_members(&first.shape, "", 0, &mut members);
        bindings.push(Binding {
            set,
            binding,
            argument: is_kernel.then_some(binding),
            names: names(used.iter().chain(&all).map(|&var| &program[var])),
            kind: if image.is_some() { BindingKind::Image } else { kind_of(first) },
            access: Access { read: any(|access| access.read) || (!used.is_empty() && !write), write },
            count: deciding.iter().try_fold(0, |most, variable| Some(count(variable)?.max(most))),
            element: element(deciding.iter().map(|variable| &*variable.shape)),
            min_size: deciding.iter().filter(|_| is_buffer).map(|variable| variable.shape.size).max().unwrap_or(0),
            stride: deciding.iter().find_map(|variable| stride(variable)),
            members: if members.len() > 1 { members } else { Vec::new() },
            ty: is_buffer.then(|| types.of(&first.shape)),
            has_several_views,
            image,
            image_use: used.iter().fold(ImageUse::default(), |all, &var| all.or(uses[var])),
        });
    }
    Ok(bindings)
}

fn is_polled(program: &Program, var: Var, op: Op) -> bool {
    matches!(op, Op::Image(op) if matches!(op.kind, ImageKind::Read(flags) | ImageKind::Write(flags) if program[var].is_polled_by(flags)))
}

/// The image that the variables of one binding hold. DXC declares a combined one as an image and a sampler.
pub fn image_type(variables: &[&Variable]) -> Option<ImageType> {
    let mut image = variables.iter().find_map(|variable| variable.image())?;
    if image.class == ImageClass::Sampled && variables.iter().any(|variable| kind_of(variable) == BindingKind::Sampler)
    {
        image.class = ImageClass::Combined;
    }
    Some(image)
}

fn list_members(shape: &Shape, path: &str, offset: u32, out: &mut Vec<Member>) {
    let (mut inner, mut name) = (shape, path.to_owned());
    while let ShapeKind::Array { element, .. } = &inner.kind {
        inner = element;
        name += if path.is_empty() { "" } else { "[]" };
    }
    let ShapeKind::Struct { members, .. } = &inner.kind else {
        return out.push(Member { name: path.into(), offset, size: shape.size, element: element([inner].into_iter()) });
    };
    // What takes no bytes is skipped, as a nest of empty structs could take for ever to walk.
    let takes_room = |shape: &Shape| shape.size > 0 || shape.runtime_array().is_some();
    for (at, member) in members.iter().enumerate().filter(|(_, member)| takes_room(&member.shape)) {
        if out.len() == MAX_MEMBERS {
            return;
        }
        let path = match member.name.clone().or((members.len() > 1).then(|| at.to_string())) {
            None => name.clone(),
            Some(own) if name.is_empty() => own,
            Some(own) => format!("{name}.{own}"),
        };
        list_members(&member.shape, &path, offset.saturating_add(member.offset), out);
    }
}

fn names<'a>(variables: impl Iterator<Item = &'a Variable> + Clone) -> Vec<String> {
    let blocks = variables.clone().filter_map(|variable| match &variable.shape.kind {
        ShapeKind::Struct { name, members } => Some((name, members)),
        _ => None,
    });
    let members =
        blocks.clone().filter_map(|(_, members)| if let [only] = &members[..] { only.name.as_ref() } else { None });
    let all = variables
        .filter_map(|variable| variable.name.as_ref())
        .chain(blocks.filter_map(|block| block.0.as_ref()))
        .chain(members);
    let mut seen = rustc_hash::FxHashSet::default();
    all.filter(|name| seen.insert(*name)).cloned().collect()
}

/// The one type of all the scalars in these shapes. Integers that differ only in sign count as the first.
fn element<'a>(mut shapes: impl Iterator<Item = &'a Shape>) -> Option<ScalarType> {
    let mut found = None;
    let mut differs = |shape: &Shape| match shape.kind {
        ShapeKind::Data { ty, signed } => found.get_or_insert((ty.scalar(), signed)).0 != ty.scalar(),
        _ => false,
    };
    let is_mixed = shapes.any(|shape| shape.any(&mut differs));
    found.filter(|_| !is_mixed).map(|(scalar, signed)| scalar.declared(signed))
}

fn push_constants(program: &Program, source: &Source, provenance: &Provenance) -> Result<(Vec<PushConstant>, u32)> {
    let is_block = |var: &Var| program[*var].space == Space::Push;
    let used: Vec<Var> = program.used_variables().into_iter().filter(is_block).collect();
    if used.len() > 1 {
        return Err(Error::unsupported(
            format!("the entry point `{}`", program.name),
            "it uses two blocks of push constants",
            None,
        ));
    }
    let Some(var) = used.first().copied().or(program.variables.keys().find(is_block)) else {
        return Ok((Vec::new(), 0));
    };
    let ShapeKind::Struct { members, .. } = &program[var].shape.kind else { return Ok((Vec::new(), 0)) };
    // naga wraps a WGSL variable in a block whose one member has no name.
    let wrapped = match &members[..] {
        [only] if only.name.is_none() && only.offset == 0 && source.push_arguments.is_empty() => Some(&only.shape.kind),
        _ => None,
    };
    let (members, outer_name) = match wrapped {
        Some(ShapeKind::Struct { members, .. }) if members.iter().all(|member| member.name.is_some()) => {
            (members, None)
        }
        _ => (members, wrapped.and(program[var].name.clone()).filter(|name| !name.is_empty())),
    };
    let is_read = read_bytes(program, provenance, var);
    let mut types = DataTypes::default();
    let constants = members.iter().enumerate().map(|(at, member)| {
        let mut scalars = Vec::new();
        member.shape.for_each_leaf(member.offset, &mut |offset, leaf| {
            if let ShapeKind::Data { ty, signed } = leaf.kind {
                let scalar = ty.scalar();
                scalars.extend(
                    (0..ty.lanes()).map(|lane| (offset + u32::from(lane) * scalar.bytes(), scalar.declared(signed))),
                );
            }
        });
        let (argument, size) =
            source.push_arguments.get(at).map_or((None, member.shape.size), |&(number, size)| (Some(number), size));
        let used = is_read.iter().skip(member.offset as usize).take(size as usize).any(|&read| read);
        PushConstant {
            name: member.name.clone().or(outer_name.clone()).unwrap_or(at.to_string()),
            argument,
            offset: member.offset,
            size,
            scalars,
            ty: types.of(&member.shape),
            used,
        }
    });
    Ok((constants.collect(), program[var].size))
}

/// For each byte of the push block, whether the code may read the member that holds it.
fn read_bytes(program: &Program, provenance: &Provenance, block: Var) -> Vec<bool> {
    let mut is_read = vec![false; program[block].size as usize];
    let forms = linearize(program, 8);
    let reads_block = |&value: &Value| {
        matches!(program[value].op, Op::Load(_))
            && provenance.facts[program[value].args[0]].variables().any(|var| var == block)
    };
    for value in program.instructions().into_iter().filter(reads_block) {
        match &forms[program[value].args[0]] {
            Some(Linear { bytes, .. }) if bytes.terms.iter().all(|term| !term.is_open()) => {
                for read in is_read.iter_mut().skip(bytes.constant as usize).take(program[value].ty.bytes() as usize) {
                    *read = true;
                }
            }
            _ => return vec![true; is_read.len()],
        }
    }
    is_read
}

pub fn kind_of(variable: &Variable) -> BindingKind {
    match variable.space {
        Space::Uniform => BindingKind::Uniform,
        Space::Handle if matches!(variable.handle(), Some(Handle::Sampler { .. })) => BindingKind::Sampler,
        Space::Handle if variable.handle() == Some(Handle::AccelerationStructure) => BindingKind::AccelerationStructure,
        Space::Handle => BindingKind::Image,
        _ => BindingKind::Storage,
    }
}

/// What an instruction does through its pointers, or to its image.
#[inline]
pub fn effect(program: &Program, op: Op) -> Access {
    let (read, write) = match op {
        Op::Load(_) | Op::ArrayLength { .. } => (true, false),
        Op::Store(_) => (false, true),
        Op::Matrix(op) => (matches!(op, MatrixOp::Load(_)), matches!(op, MatrixOp::Store(_))),
        // WGSL has atomics only in writable memory, even to load.
        Op::Atomic(_) => (true, true),
        Op::Image(op) => return op.access(),
        Op::Opaque(id) => {
            let opaque = &program.opaque[id];
            let through_pointer = opaque.operands.iter().any(|operand| matches!(operand, OpaqueOperand::Pointer(_)));
            // A ray query changes only its own state, which is private.
            let is_query = opaque.operands.iter().any(|operand| operand.is_ray_query(program));
            (true, through_pointer && opaque.result.is_none() && !is_query)
        }
        _ => (false, false),
    };
    Access { read, write }
}
