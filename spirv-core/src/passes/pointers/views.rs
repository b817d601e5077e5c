//! Lists the accesses to each variable, and chooses the shapes that they go through.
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

use super::linear::{Linear, linearize};
use super::words::piece_bytes;
use crate::abi::layout;
use crate::ir::{
    Member, Op, OpaqueOperand, Program, Scalar, Shape, ShapeKind, SideTable, Space, Type, Value, Var, Variable,
};
use crate::passes::Context;
use crate::{Flavour, Result, Target};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A load or a store, which can be split into pieces.
    Move,
    /// An atomic, or an opaque instruction: the element must have exactly this type.
    Exact,
    /// The length of a run-time array, as its offset and stride.
    Length(u32, u32),
}

pub struct MemoryUse {
    pub inst: Value,
    /// Which operand the pointer is.
    pub operand: usize,
    pub ty: Type,
    pub align: u32,
    pub purpose: Purpose,
    pub place: Linear,
    /// The array that it goes through, with its element, unless it has a path in the declared shape.
    pub view: Option<(Var, Type)>,
}

/// Every use of a variable's memory. Variables that must be one are made one here.
pub fn collect(program: &mut Program, target: &Target) -> Result<Vec<MemoryUse>> {
    let forms = linearize(program, usize::MAX);
    let mut leaders = FxHashMap::default();
    let mut leader_of = SideTable::<Var, Option<Var>>::default();
    for var in program.used_variables() {
        let Variable { resource, size, coherent, volatile, .. } = program[var];
        if let (Some(resource), Flavour::Wgsl) = (resource, target.flavour)
            && program[var].space.is_buffer()
        {
            let leader = *leaders.entry((resource.reflected, resource.first_element)).or_insert(var);
            leader_of[var] = Some(leader);
            let leader = &mut program[leader];
            leader.size = leader.size.max(size);
            leader.coherent |= coherent;
            leader.volatile |= volatile;
        }
    }
    let mut accesses = Vec::with_capacity(program.instructions().len() / 2);
    for value in program.instructions() {
        let inst = &program[value];
        let moved = || program.accessed_type(inst);
        let mut add = |operand: usize, ty: Type, promised: u32, purpose| {
            let Some(mut place) = forms[inst.args[operand]].clone() else { return };
            place.var = leader_of[place.var].unwrap_or(place.var);
            let known = place.bytes.alignment(program);
            // An atomic before the variable's first byte never runs, so where it points cannot matter.
            let is_judged = place.bytes.terms.is_empty() && (purpose != Purpose::Exact || place.bytes.constant >= 0);
            let align = if is_judged { known } else { known.max(promised) };
            accesses.push(MemoryUse { inst: value, operand, ty, align, purpose, place, view: None });
        };
        match inst.op {
            Op::Load(flags) | Op::Store(flags) => add(0, moved(), 1 << flags.align_log2, Purpose::Move),
            Op::Atomic(_) => add(0, moved(), moved().bytes(), Purpose::Exact),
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

impl MemoryUse {
    /// Whether it moves exactly one whole `element` of a view.
    pub fn is_one(&self, element: Type) -> bool {
        element.bytes() == self.ty.bytes() && self.align >= element.bytes()
    }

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
        // A float that the target lacks may still be held as its bits.
        let ty = if layout::can_hold(target, space, self.ty.scalar()) { self.ty } else { self.ty.to_int() };
        let scalar = ty.scalar();
        let narrower = Scalar::int(8 * self.align.min(scalar.bytes())).unwrap_or(Scalar::I32);
        match self.purpose {
            Purpose::Exact => self.ty,
            _ if self.align < scalar.bytes() || !layout::can_hold(target, space, scalar) => {
                let is_held = layout::can_hold(target, space, narrower) && self.align < scalar.bytes();
                if is_held { narrower.into() } else { Type::I32 }
            }
            _ if self.ty.lanes() != 3 && self.align >= self.ty.bytes() => ty,
            _ => scalar.into(),
        }
    }
}

/// Chooses the views of one variable, and says whether it needs any.
pub fn plan(program: &mut Program, cx: &Context, accesses: &mut [&mut MemoryUse]) -> Result<bool> {
    let (var, target, exact_sizes) = (accesses[0].place.var, cx.target, cx.has_exact_sizes());
    let is_polled = is_polled(program, target, accesses);
    program[var].atomic = is_polled || accesses.iter().any(|access| matches!(program[access.inst].op, Op::Atomic(_)));
    let variable = &program[var];
    let is_joined = variable.resource.is_some_and(|resource| cx.overlap_leader(resource).is_some());
    let only_words = || !variable.shape.any(&mut |shape| shape.value_type().is_some_and(|ty| ty != Type::I32));
    let fits = layout::can_keep(variable, target) && !is_joined && (!is_polled || only_words());
    if fits && accesses.iter().all(|access| access.has_path(variable, exact_sizes)) {
        return Ok(false);
    }
    let variable = variable.clone();
    let keeps = |access: &MemoryUse| fits && access.has_path(&variable, exact_sizes);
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
            let view =
                *views.entry(element).or_insert_with(|| program.variables.push(as_array(&variable, element, target)));
            access.view = Some((view, element));
        }
    } else {
        let has_atomics = accesses.iter().any(|access| access.purpose == Purpose::Exact);
        let in_words = is_joined || is_polled && !has_atomics;
        let element = if in_words { Type::I32 } else { common_element(program, target, &variable, accesses)? };
        program[var] = as_array(&variable, element, target);
        for access in accesses.iter_mut() {
            access.view = Some((var, element));
        }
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

/// Whether the target keeps the variable's volatile or coherent accesses only if they are written as atomics.
fn is_polled(program: &Program, target: &Target, accesses: &[&mut MemoryUse]) -> bool {
    let variable = &program[accesses[0].place.var];
    let any = |test: &dyn Fn(Op) -> bool| accesses.iter().any(|access| test(program[access.inst].op));
    match (target.flavour, variable.space) {
        (Flavour::Wgsl, Space::Storage | Space::Workgroup) => {
            let is_written = variable.aliased || any(&|op| matches!(op, Op::Store(_) | Op::Atomic(_)));
            is_written && any(&|op| matches!(op, Op::Load(flags) | Op::Store(flags) if variable.is_polled_by(flags)))
        }
        // NVIDIA's driver forwards a volatile store in workgroup memory to the next load.
        (Flavour::Shader, Space::Workgroup) => {
            any(&|op| matches!(op, Op::Load(flags) | Op::Store(flags) if flags.volatile))
                && accesses.iter().all(|access| access.ty.data().is_some())
        }
        _ => false,
    }
}

fn common_element(
    program: &Program,
    target: &Target,
    variable: &Variable,
    accesses: &[&mut MemoryUse],
) -> Result<Type> {
    if matches!(variable.space, Space::Uniform | Space::Push) {
        return Ok(Type::I32);
    }
    let mut elements = accesses.iter().map(|access| access.element(target, variable.space));
    let first = elements.clone().next().unwrap_or(Type::I32);
    let is_split = |access: &MemoryUse| piece_bytes(Scalar::I32, access.ty, access.align) < 4;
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

/// The elements in each row of a view, if it has rows.
pub fn row_length(view: &Variable) -> Option<u32> {
    match view.shape.child(Some(0))?.child(None)?.kind {
        ShapeKind::Array { length, .. } => length,
        _ => (view.space == Space::Uniform).then_some(4),
    }
}

/// The variable, declared as an array of `element`. A uniform buffer's arrays need a stride of 16.
fn as_array(variable: &Variable, element: Type, target: &Target) -> Variable {
    let element = if variable.space == Space::Uniform { element.with_lanes(4) } else { element };
    let length = (variable.space != Space::Storage).then(|| variable.size.div_ceil(element.bytes()).max(1));
    let signed = !variable.shape.any(&mut |shape| matches!(shape.kind, ShapeKind::Data { signed: false, .. }));
    let leaf = Shape::data(element, signed && element.scalar().is_int());
    let array =
        match length.filter(|&length| target.flavour == Flavour::Wgsl && layout::wgsl::is_too_long(variable, length)) {
            Some(length) => {
                let row = Shape::array(leaf, Some(layout::wgsl::ROW), element.bytes());
                Shape::array(row, Some(length.div_ceil(layout::wgsl::ROW)), layout::wgsl::ROW * element.bytes())
            }
            None => Shape::array(leaf, length, element.bytes()),
        };
    let (name, member) = match &variable.shape.kind {
        ShapeKind::Struct { name, members } => {
            (name.clone(), members.first().filter(|_| members.len() == 1).and_then(|only| only.name.clone()))
        }
        _ => (None, None),
    };
    let shape = Shape::structure(name, vec![Member { name: member.or(Some("data".into())), offset: 0, shape: array }]);
    Variable { size: shape.size, shape, ..variable.clone() }
}
