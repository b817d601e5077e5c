//! Gives every access a typed path. Needs `resolve`; afterwards every pointer is an `Element` or is `Physical`.
//!
//! A variable keeps its declared shape, names and all, if the target can declare it and each access lands on one of
//! its scalars or vectors. Otherwise it is viewed as a plain array:
//!
//! ```text
//! u32 word; store_u16(&word + 2 * k, x)    =>    u16 word[2]; word[k] = x
//! ```
//!
//! A storage buffer gets one such view for each element type that it needs, where the target lets variables alias, so
//! that vectors stay whole. Any other variable gets one view, whose element suits all its accesses.

use rustc_hash::FxHashMap;
use spirv::Scope;

use super::linear::{Linear, Sum, linearize};
use super::words::{Words, piece_bytes};
use crate::ir::{Builder, Inst, Member, Op, OpaqueOperand, Program, Rewrite, Scalar, Shape, ShapeKind, SideTable};
use crate::ir::{Space, Type, Value, Var, Variable};
use crate::passes::context::Context;
use crate::passes::layout;
use crate::{Flavour, Result, Target};

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// A load or a store, which can be split into pieces.
    Move,
    /// An atomic, or an opaque instruction: the element must have exactly this type.
    Exact,
    /// The length of a run-time array, as its offset and stride.
    Length(u32, u32),
}

struct Access {
    inst: Value,
    /// Which operand the pointer is.
    operand: usize,
    ty: Type,
    align: u32,
    purpose: Purpose,
    place: Linear,
    /// The array that it goes through, with its element, unless it has a path in the declared shape.
    view: Option<(Var, Type)>,
}

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    if cx.launcher.is_some_and(|variant| variant.aliased) {
        // One buffer cannot be both uniform and writable storage everywhere.
        let uniform: Vec<Var> = program.variables.keys().filter(|&var| program[var].space == Space::Uniform).collect();
        uniform.into_iter().for_each(|var| program[var].space = Space::Storage);
    }
    let mut accesses = collect(program, cx.target)?;
    accesses.sort_by_key(|access| access.place.var);
    let mut redeclared = 0;
    for group in accesses.chunk_by_mut(|a, b| a.place.var == b.place.var) {
        redeclared += usize::from(plan(program, cx, group)?);
    }
    let mut by_operand: FxHashMap<_, _> =
        accesses.into_iter().map(|access| ((access.inst, access.operand), access)).collect();
    // An index may itself be a load that has been replaced since the survey.
    let mut replaced = SideTable::<Value, Option<Value>>::default();
    program.rewrite(|b, value, inst| {
        let mut access_at = |operand| {
            let mut access: Access = by_operand.remove(&(value, operand))?;
            let Linear { descriptor, bytes, .. } = &mut access.place;
            let indices = bytes.terms.iter_mut().map(|term| &mut term.index).chain(descriptor);
            indices.for_each(|index| *index = replaced[*index].unwrap_or(*index));
            Some(access)
        };
        let outcome = match inst.op {
            Op::Address(_) | Op::Offset { .. } => Rewrite::Remove,
            Op::Opaque(_) => {
                for (at, access) in (0..inst.args.len()).filter_map(|at| Some((at, access_at(at)?))) {
                    b.program[value].args[at] = exact_pointer(b, &access).0;
                }
                Rewrite::Keep
            }
            Op::Load(_) | Op::Store(_) | Op::Atomic(_) | Op::ArrayLength { .. } => match access_at(0) {
                Some(access) => lower(b, cx, inst, &access),
                None => lower_physical(b, cx.target, value, inst)?,
            },
            _ => Rewrite::Keep,
        };
        if let Rewrite::Replace(new) = outcome {
            replaced[value] = Some(new);
        }
        Ok(outcome)
    })?;
    note_usage(program, cx.target);
    cx.repaired("variables viewed as plain arrays", redeclared);
    Ok(())
}

/// Every use of a variable's memory. Variables that must be one are made one here.
fn collect(program: &mut Program, target: &Target) -> Result<Vec<Access>> {
    let forms = linearize(program, usize::MAX);
    let mut leaders = FxHashMap::default();
    let mut leader_of = SideTable::<Var, Option<Var>>::default();
    let mut is_merged = SideTable::<Var, bool>::default();
    for var in program.used_variables() {
        let Variable { resource, space, aliased, size, coherent, .. } = program[var];
        is_merged[var] = space == Space::Workgroup && aliased;
        if let (Some(resource), Flavour::Wgsl) = (resource, target.flavour) {
            let leader = *leaders.entry((resource.reflected, resource.first_element)).or_insert(var);
            (leader_of[var], is_merged[leader]) = (Some(leader), leader != var);
            (program[leader].size, program[leader].coherent) =
                (program[leader].size.max(size), program[leader].coherent || coherent);
        }
    }
    let mut accesses = Vec::new();
    for value in program.instructions() {
        let inst = &program[value];
        let moved = inst.args.get(1).map_or(inst.ty, |&operand| program[operand].ty);
        let mut add = |operand: usize, ty: Type, promised: u32, purpose| {
            let Some(mut place) = forms[inst.args[operand]].clone() else { return };
            place.var = leader_of[place.var].unwrap_or(place.var);
            place.bytes.terms.iter_mut().for_each(|term| term.in_array &= !is_merged[place.var]);
            let known = place.bytes.alignment(program);
            let align = if place.bytes.terms.is_empty() { known } else { known.max(promised) };
            accesses.push(Access { inst: value, operand, ty, align, purpose, place, view: None });
        };
        match inst.op {
            Op::Load(flags) | Op::Store(flags) => add(0, moved, 1 << flags.align_log2, Purpose::Move),
            Op::Atomic(_) => add(0, moved, moved.bytes(), Purpose::Exact),
            Op::ArrayLength { offset, stride } => {
                let unit = Scalar::int(8 << (offset | stride | 4).trailing_zeros()).unwrap_or(Scalar::I32);
                add(0, unit.into(), 4, Purpose::Length(offset, stride));
            }
            Op::Opaque(id) => {
                for (at, shape) in program.opaque[id].arguments().enumerate() {
                    match shape {
                        OpaqueOperand::Pointer(pointee) => {
                            add(at, pointee.value_type().unwrap_or(Type::Void), pointee.size, Purpose::Exact)
                        }
                        _ => add(at, Type::Void, 1, Purpose::Exact),
                    }
                }
            }
            _ => {}
        }
    }
    Ok(accesses)
}

impl Access {
    fn has_path(&self, variable: &Variable, exact_sizes: bool) -> bool {
        match (self.purpose, self.place.bytes.path(variable, self.ty)) {
            _ if variable.space == Space::Handle => self.ty == Type::Void,
            (Purpose::Length(offset, stride), _) => {
                exact_sizes || variable.shape.runtime_array() == Some((offset, stride))
            }
            (Purpose::Exact, path) => path.is_some_and(|path| path.1 == self.ty),
            (Purpose::Move, path) => path.is_some(),
        }
    }

    /// The element of the view that would serve this access alone.
    fn element(&self, target: &Target, space: Space) -> Type {
        let scalar = self.ty.scalar();
        let narrower = Scalar::int(8 * self.align.min(scalar.bytes())).unwrap_or(Scalar::I32);
        match self.purpose {
            Purpose::Exact => self.ty,
            _ if self.align < scalar.bytes() || !layout::can_hold(target, space, scalar) => {
                let is_held = layout::can_hold(target, space, narrower) && self.align < scalar.bytes();
                if is_held { narrower.into() } else { Type::I32 }
            }
            _ if self.ty.lanes() != 3 && self.align >= self.ty.bytes() => self.ty,
            _ => scalar.into(),
        }
    }
}

/// Chooses the views of one variable, and says whether it needs any.
fn plan(program: &mut Program, cx: &Context, accesses: &mut [Access]) -> Result<bool> {
    let (var, target, exact_sizes) = (accesses[0].place.var, cx.target, cx.has_exact_sizes());
    program[var].atomic = accesses.iter().any(|access| matches!(program[access.inst].op, Op::Atomic(_)));
    let variable = program[var].clone();
    let fits = layout::can_keep(&variable, target);
    let keeps = |access: &Access| fits && access.has_path(&variable, exact_sizes);
    if accesses.iter().all(keeps) {
        return Ok(false);
    }
    if let Some(access) = accesses.iter().find(|access| access.ty.data().is_none() || variable.space == Space::Handle) {
        return Err(program.refuse(
            access.inst,
            format!("{} holds opaque values, and is accessed as another type", variable.describe()),
        ));
    }
    if variable.space == Space::Storage && target.flavour != Flavour::Wgsl {
        let mut views = FxHashMap::default();
        for access in accesses.iter_mut().filter(|access| !keeps(access)) {
            let element = access.element(target, variable.space);
            let view = *views.entry(element).or_insert_with(|| program.variables.push(as_array(&variable, element)));
            access.view = Some((view, element));
        }
    } else {
        let element = common_element(program, target, &variable, accesses)?;
        program[var] = as_array(&variable, element);
        accesses.iter_mut().for_each(|access| access.view = Some((var, element)));
    }
    for access in accesses {
        if let Some((view, element)) = access.view {
            program[view].padded |=
                element.lanes() == 1 && piece_bytes(element.scalar(), access.ty, access.align) < element.bytes();
            if access.purpose == Purpose::Exact
                && (element != access.ty || element.lanes() == 3 || access.align < element.bytes())
            {
                return Err(program.refuse(
                    access.inst,
                    format!(
                        "it needs {} to be an aligned array of {}, which its other uses forbid",
                        variable.describe(),
                        access.ty
                    ),
                ));
            }
        }
    }
    Ok(true)
}

fn common_element(program: &Program, target: &Target, variable: &Variable, accesses: &[Access]) -> Result<Type> {
    if matches!(variable.space, Space::Uniform | Space::Push) {
        return Ok(Type::I32);
    }
    let mut elements = accesses.iter().map(|access| access.element(target, variable.space));
    let first = elements.clone().next().unwrap_or(Type::I32);
    let is_split = |access: &Access| piece_bytes(Scalar::I32, access.ty, access.align) < 4;
    match accesses.iter().find(|access| access.purpose == Purpose::Exact) {
        // Other accesses may need to write part of an element, which takes integer atomics on 32 bits or more.
        Some(exact)
            if !exact.ty.scalar().is_int()
                && elements.any(|element| element.scalar().bytes() < exact.ty.scalar().bytes())
                || exact.ty.lanes() > 1
                    && accesses.iter().any(|access| access.element(target, variable.space) != exact.ty) =>
        {
            Err(program.refuse(exact.inst, format!("{} is also accessed in narrower pieces", variable.describe())))
        }
        Some(exact) => Ok(exact.ty),
        None if accesses.iter().all(|access| access.element(target, variable.space) == first) => Ok(first),
        None => {
            let scalars = || accesses.iter().map(|access| access.element(target, variable.space).scalar());
            let narrowest = scalars().min_by_key(|scalar| scalar.bits()).unwrap_or(Scalar::I32);
            let unit = if scalars().all(|scalar| scalar == narrowest) { narrowest } else { narrowest.to_int() };
            let needs_words =
                accesses.iter().any(|access| is_split(access) && access.element(target, variable.space) == Type::I32);
            Ok(if needs_words || !layout::can_hold(target, variable.space, unit) { Type::I32 } else { unit.into() })
        }
    }
}

/// The variable, declared as an array of `element`. A uniform buffer's arrays need a stride of 16.
fn as_array(variable: &Variable, element: Type) -> Variable {
    let element = if variable.space == Space::Uniform { element.with_lanes(4) } else { element };
    let length = (variable.space != Space::Storage).then(|| variable.size.div_ceil(element.bytes()).max(1));
    let signed = !variable.shape.any(&mut |shape| matches!(shape.kind, ShapeKind::Data { signed: false, .. }));
    let array = Shape::array(Shape::data(element, signed && element.scalar().is_int()), length, element.bytes());
    let (name, member) = match &variable.shape.kind {
        ShapeKind::Struct { name, members } => {
            (name.clone(), members.first().filter(|_| members.len() == 1).and_then(|only| only.name.clone()))
        }
        _ => (None, None),
    };
    let shape = Shape::structure(name, vec![Member { name: member.or(Some("data".into())), offset: 0, shape: array }]);
    Variable { size: shape.size, shape, ..variable.clone() }
}

/// The pointer to one element of a view.
fn element_pointer(b: &mut Builder, view: Var, descriptor: Option<Value>, index: Value) -> Value {
    let mut path: Vec<Value> = descriptor.into_iter().chain([b.u32(0)]).collect();
    match b.program[view].space {
        Space::Uniform => {
            path.extend([b.with_constant(Builder::shr, index, 2), b.with_constant(Builder::and, index, 3)])
        }
        _ => path.push(index),
    }
    b.emit(Op::Element(view), Type::Pointer, &path)
}

/// The pointer for an access that is made in one piece, and the type that it points at.
fn exact_pointer(b: &mut Builder, access: &Access) -> (Value, Type) {
    let Linear { var, descriptor, ref bytes } = access.place;
    if let Some((view, element)) = access.view {
        let index = bytes.emit_divided(b, element.bytes());
        return (element_pointer(b, view, descriptor, index), element);
    }
    let (path, found) = bytes.path(&b.program[var], access.ty).unwrap_or((Default::default(), access.ty));
    let path: Vec<Value> = descriptor.into_iter().chain(path.iter().map(|index| index.emit(b))).collect();
    (b.emit(Op::Element(var), Type::Pointer, &path), found)
}

fn lower(b: &mut Builder, cx: &Context, inst: &Inst, access: &Access) -> Rewrite {
    let Linear { var, descriptor, ref bytes } = access.place;
    if let Purpose::Length(offset, stride) = access.purpose {
        let size = match access.view {
            _ if cx.has_exact_sizes() => b.emit(Op::ByteSize(var), Type::I32, &[]),
            None => return Rewrite::Replace(b.emit(Op::Length(var), Type::I32, descriptor.as_slice())),
            Some((view, element)) => {
                let length = b.emit(Op::Length(view), Type::I32, descriptor.as_slice());
                b.with_constant(Builder::mul, length, element.bytes().into())
            }
        };
        return Rewrite::Replace(layout::elements_within(b, size, offset, stride));
    }
    let in_pieces =
        access.view.filter(|(_, element)| element.bytes() != access.ty.bytes() || access.align < element.bytes());
    let (Some((view, element)), Op::Load(flags) | Op::Store(flags)) = (in_pieces, inst.op) else {
        let (pointer, found) = exact_pointer(b, access);
        let operands =
            inst.args[1..].iter().map(|&operand| if found == access.ty { operand } else { b.bitcast(operand, found) });
        let args: Vec<Value> = [pointer].into_iter().chain(operands).collect();
        let value = b.emit(inst.op, if inst.ty == Type::Void { inst.ty } else { found }, &args);
        return Rewrite::Replace(if found == access.ty || inst.ty == Type::Void {
            value
        } else {
            b.bitcast(value, inst.ty)
        });
    };
    let (unit, space) = (element.scalar(), b.program[view].space);
    let within = match access.align < unit.bytes() {
        true => {
            let loose = bytes.terms.iter().copied().filter(|term| term.stride % unit.bytes() != 0).collect();
            let byte = Sum { constant: bytes.constant, terms: loose }.emit(b);
            b.with_constant(Builder::and, byte, (unit.bytes() - 1).into())
        }
        false => b.u32(0),
    };
    let words = Words {
        unit,
        element: &|b, index| element_pointer(b, view, descriptor, index),
        first: bytes.emit_divided(b, unit.bytes()),
        within,
        align: access.align,
        flags,
        shared: [(Space::Storage, Scope::Device), (Space::Workgroup, Scope::Workgroup)]
            .into_iter()
            .find(|pair| pair.0 == space)
            .map(|pair| pair.1),
    };
    let Some(&stored) = inst.args.get(1) else { return Rewrite::Replace(words.load(b, inst.ty)) };
    if space == Space::Storage && cx.guards && cx.has_exact_sizes() && b.program[view].padded {
        // The last word of the range may hold bytes that are not part of it.
        let (start, size) = (bytes.emit(b), b.emit(Op::ByteSize(view), Type::I32, &[]));
        let room = layout::elements_within(b, size, access.ty.bytes() - 1, 1);
        let inside = b.ult(start, room);
        b.when(inside, |b| words.store(b, stored));
    } else {
        words.store(b, stored);
    }
    Rewrite::Remove
}

/// An access at a physical address stays whole, unless it is misaligned or the target cannot access its type.
fn lower_physical(b: &mut Builder, target: &Target, value: Value, inst: &Inst) -> Result<Rewrite> {
    let flags = match inst.op {
        Op::Load(flags) | Op::Store(flags) => flags,
        Op::Atomic(_) => return Ok(Rewrite::Keep),
        _ => return Err(b.program.refuse(value, "memory at a physical address has no length")),
    };
    let (ty, align) = (inst.args.get(1).map_or(inst.ty, |&stored| b.ty(stored)), 1u32 << flags.align_log2);
    if ty.data().is_none() {
        return Err(b.program.refuse(value, "an opaque value cannot lie at a physical address"));
    }
    if align >= ty.scalar().bytes() && layout::can_hold(target, Space::Storage, ty.scalar()) {
        return Ok(Rewrite::Keep);
    }
    let narrower = Scalar::int(8 * align.min(ty.scalar().bytes()).min(4));
    let unit = narrower.filter(|&unit| layout::can_hold(target, Space::Storage, unit)).unwrap_or(Scalar::I32);
    let address = b.program[inst.args[0]].args[0];
    let loose_bits = if align < unit.bytes() { u64::from(unit.bytes() - 1) } else { 0 };
    let (start, within) =
        (b.with_constant(Builder::and, address, !loose_bits), b.with_constant(Builder::and, address, loose_bits));
    let element = |b: &mut Builder, index| {
        let distance = b.with_constant(Builder::mul, index, unit.bytes().into());
        let distance = b.resize(distance, Scalar::I64);
        let address = b.add(start, distance);
        b.emit(Op::Physical, Type::Pointer, &[address])
    };
    let (first, within) = (b.u32(0), b.resize(within, Scalar::I32));
    let words = Words { unit, element: &element, first, within, align, flags, shared: Some(Scope::Device) };
    Ok(match inst.args.get(1) {
        Some(&stored) => {
            words.store(b, stored);
            Rewrite::Remove
        }
        None => Rewrite::Replace(words.load(b, ty)),
    })
}

/// Marks the variables that atomics use, and those that must be coherent for want of the Vulkan memory model.
fn note_usage(program: &mut Program, target: &Target) {
    program.vulkan_memory_model &= target.flavour == Flavour::Shader && target.has(crate::Feature::VulkanMemoryModel);
    program.variables.keys().for_each(|var| program[var].atomic = false);
    for value in program.instructions() {
        let (op, pointer) = (program[value].op, program[value].args.first().map(|&pointer| program[pointer].op));
        match (op, pointer) {
            (Op::Atomic(_), Some(Op::Element(var))) => program[var].atomic = true,
            (Op::Load(flags) | Op::Store(flags), Some(Op::Element(var))) if !program.vulkan_memory_model => {
                program[var].coherent |=
                    program[var].space == Space::Storage && (flags.non_private || flags.coherent.is_some());
            }
            _ => {}
        }
    }
}
