//! Moves whole values between memory and their parts, following the layout.

use spirv::Scope;

use super::types::{Field, Kind, MatrixLayout, Ty};
use super::values::View;
use crate::front::expand::Parts;
use crate::ir::{AccessFlags, Bound, Builder, Op, Program, Scalar, Space, Type, Value, Var, Variable};
use crate::{Error, Result, limits};

/// Arrays longer than this are copied by a loop.
const UNROLLED_ELEMENTS: u32 = 16;

/// A pointer, with all that an access through it needs to know.
#[derive(Clone, Copy)]
pub struct Place {
    pub pointer: Value,
    pub view: View,
    given: AccessFlags,
}

impl Place {
    pub fn new(pointer: Value, view: View, flags: AccessFlags) -> Self {
        Self { pointer, view, given: flags }
    }

    /// The instruction's own flags, with those that decorations add.
    pub fn flags(self) -> AccessFlags {
        let (given, marks) = (self.given, self.view.marks);
        let coherent = given.coherent.or(marks.coherent.then_some(Scope::QueueFamily));
        AccessFlags { volatile: given.volatile || marks.volatile, coherent, ..given }
    }

    /// Whether reading it later, or in part, is as good as reading it all now, so long as nothing writes it.
    pub fn is_plain(self) -> bool {
        self.flags() == AccessFlags::default() && !self.view.cast
    }

    /// The pointer that it is an offset from.
    pub fn root(self, program: &Program) -> Value {
        let mut pointer = self.pointer;
        while let Op::Offset { .. } = program[pointer].op {
            [pointer, _] = program[pointer].operands();
        }
        pointer
    }

    /// The variable that it lies in, if its own function shows that.
    pub fn variable(self, program: &Program) -> Option<Var> {
        program[self.root(program)].op.variable()
    }

    /// Whether two places of one type, neither of them cast, may share some bytes but not all.
    pub fn may_overlap(self, program: &Program, other: Self, buffers_overlap: bool) -> bool {
        let (Some(a), Some(b)) = (self.variable(program), other.variable(program)) else { return true };
        let (first, second) = (&program[a], &program[b]);
        let (Some(one), Some(two)) = (first.resource, second.resource) else { return false };
        let may_alias = buffers_overlap || first.aliased || second.aliased;
        match a == b {
            true => may_alias && first.is_descriptor_array(),
            false => may_alias || (one.set, one.binding) == (two.set, two.binding),
        }
    }

    /// `index * stride` bytes on.
    pub fn offset(mut self, b: &mut Builder, index: Value, stride: u32, bound: Bound) -> Self {
        let distance = b.program.constant(index).unwrap_or(1).wrapping_mul(stride.into());
        self.given.align_log2 = self.given.align_log2.min(distance.trailing_zeros() as u8);
        Self { pointer: b.emit(Op::Offset { stride, bound }, Type::Pointer, &[self.pointer, index]), ..self }
    }

    pub fn advanced(self, b: &mut Builder, bytes: u32) -> Self {
        // An index is signed, so it needs more bits from 2 GiB on.
        let bytes = b.constant(if bytes < 1 << 31 { Type::I32 } else { Type::I64 }, bytes.into());
        self.offset(b, bytes, 1, Bound::Member)
    }

    pub fn member(mut self, b: &mut Builder, field: &Field) -> Self {
        (self.view.matrix, self.view.marks) = (field.matrix, self.view.marks.or(field.marks));
        self.advanced(b, field.offset)
    }

    /// An element of the vector, matrix or array `ty`.
    pub fn element(mut self, b: &mut Builder, ty: &Ty, index: Value) -> Self {
        let bound = match ty.repeated() {
            _ if self.view.cast => Bound::Variable,
            // Shaders older than run-time arrays end a buffer with a vector or an array of one, and index far past it.
            Some((_, length)) if self.view.ends_buffer && (length == Some(1) || ty.single().is_some()) => Bound::Tail,
            Some((_, Some(length))) => Bound::Array(length),
            _ => Bound::Tail,
        };
        let stride;
        (stride, self.view.matrix) = ty.step(self.view.matrix);
        self.view.ends_buffer = false;
        self.offset(b, index, stride, bound)
    }
}

/// The type in memory of a value that one access moves.
fn stored_type(ty: &Ty, matrix: Option<MatrixLayout>) -> Option<Type> {
    match &ty.kind {
        Kind::Handle { sampled: false, .. } => Some(Type::I64),
        Kind::Scalar { stored, .. } | Kind::Pointer { stored, .. } => Some((*stored).into()),
        Kind::Vector { element, lanes: lanes @ ..=4 } if matrix.is_none() => {
            Some(stored_type(element, None)?.with_lanes(*lanes as u8))
        }
        Kind::Opaque { .. } => ty.single(),
        _ => None,
    }
}

/// Calls `visit` on each member or element of an aggregate.
fn for_each_child(b: &mut Builder, place: Place, ty: &Ty, mut visit: impl FnMut(&mut Builder, Place, &Ty)) {
    match (&ty.kind, ty.repeated()) {
        (Kind::Struct { fields, .. }, _) => {
            for field in fields.iter().filter(|field| field.ty.parts > 0) {
                let member = place.member(b, field);
                visit(b, member, &field.ty);
            }
        }
        (_, Some((element, Some(count)))) if ty.parts > 0 => {
            for index in 0..count {
                let index = b.u32(index);
                let place = place.element(b, ty, index);
                visit(b, place, element);
            }
        }
        _ => {}
    }
}

pub fn load(b: &mut Builder, place: Place, ty: &Ty) -> Parts {
    if let (Some(stored), Some(wanted)) = (stored_type(ty, place.view.matrix), ty.single()) {
        let value = b.emit(Op::Load(place.flags()), stored, &[place.pointer]);
        return Parts::from([match wanted {
            Type::Pointer => b.emit(Op::FromInteger, wanted, &[value]),
            Type::Data(Scalar::Bool, _) => b.with_constant(Builder::ne, value, 0),
            _ => value,
        }]);
    }
    let mut parts = Parts::new();
    if let Kind::Handle { .. } = ty.kind {
        for offset in [0, 8] {
            let half = place.advanced(b, offset);
            let address = b.emit(Op::Load(half.flags()), Type::I64, &[half.pointer]);
            parts.push(b.emit(Op::FromInteger, Type::Pointer, &[address]));
        }
    }
    for_each_child(b, place, ty, |b, place, child| parts.extend(load(b, place, child)));
    // The scalars of a column of a row-major matrix lie apart.
    if ty.single().is_some() { [b.construct(&parts)].into() } else { parts }
}

/// `parts` must have the types of `ty`'s.
pub fn store(b: &mut Builder, place: Place, ty: &Ty, parts: &[Value]) {
    let store_one = |b: &mut Builder, place: Place, stored: Type, value: Value| {
        let value = match b.ty(value) {
            Type::Pointer => b.emit(Op::ToInteger, stored, &[value]),
            Type::Data(Scalar::Bool, _) => b.one_if(value, stored.scalar()),
            _ => value,
        };
        b.emit(Op::Store(place.flags()), Type::Void, &[place.pointer, value]);
    };
    if let Some(stored) = stored_type(ty, place.view.matrix) {
        return store_one(b, place, stored, parts[0]);
    }
    if let Kind::Handle { .. } = ty.kind {
        for (offset, &part) in [0, 8].into_iter().zip(parts) {
            let half = place.advanced(b, offset);
            store_one(b, half, Type::I64, part);
        }
    }
    let lanes = ty.single().map(|_| b.lanes(parts[0]));
    let mut rest = lanes.as_deref().unwrap_or(parts);
    for_each_child(b, place, ty, |b, place, child| {
        let (own, later) = rest.split_at(child.parts);
        store(b, place, child, own);
        rest = later;
    });
}

pub fn store_zeros(b: &mut Builder, place: Place, ty: &Ty) {
    match &ty.kind {
        Kind::Struct { fields, .. } => {
            for field in fields {
                let member = place.member(b, field);
                store_zeros(b, member, &field.ty);
            }
        }
        Kind::Array { element, length, .. } if ty.parts > UNROLLED_ELEMENTS as usize => {
            let [start, end, step] = [0, length.unwrap_or(0), 1].map(|bound| b.u32(bound));
            b.count(start, end, step, |b, index| {
                let place = place.element(b, ty, index);
                store_zeros(b, place, element);
            });
        }
        _ => {
            let mut types = Vec::new();
            ty.part_types(&mut types);
            let zeros: Vec<Value> = types.into_iter().map(|part| b.constant(part, 0)).collect();
            store(b, place, ty, &zeros);
        }
    }
}

pub fn copy(b: &mut Builder, to: Place, from: Place, ty: &Ty) {
    convert(b, (to, ty), (from, ty));
}

/// Copies between types that [match logically](Ty::matches_logically).
pub fn convert(b: &mut Builder, (to, to_ty): (Place, &Ty), (from, from_ty): (Place, &Ty)) {
    match (&to_ty.kind, &from_ty.kind) {
        _ if to_ty.parts <= UNROLLED_ELEMENTS as usize => {
            let parts = load(b, from, from_ty);
            store(b, to, to_ty, &parts);
        }
        (Kind::Struct { fields: targets, .. }, Kind::Struct { fields: sources, .. }) => {
            for (target, source) in targets.iter().zip(sources) {
                let (to, from) = (to.member(b, target), from.member(b, source));
                convert(b, (to, &target.ty), (from, &source.ty));
            }
        }
        (Kind::Array { element: target, length, .. }, Kind::Array { element: source, .. }) => {
            let [start, end, step] = [0, length.unwrap_or(0), 1].map(|bound| b.u32(bound));
            b.count(start, end, step, |b, index| {
                let (to, from) = (to.element(b, to_ty, index), from.element(b, from_ty, index));
                convert(b, (to, target), (from, source));
            });
        }
        _ => {}
    }
}

/// A private variable that will be filled before it is read.
pub fn temporary(program: &mut Program, ty: &Ty) -> Result<Var> {
    let variable = Variable::new(Some("copy".into()), Space::Private, ty.shape(None));
    let size = variable.size.max(ty.size);
    Error::check_limit("a value's size in bytes", size as usize, limits::VARIABLE_BYTES)?;
    Ok(program.variables.push(Variable { size, automatic: true, written_first: true, ..variable }))
}

/// The address of a copy of what lies at `source`.
pub fn snapshot(b: &mut Builder, source: Place, ty: &Ty) -> Result<Value> {
    let var = temporary(b.program, ty)?;
    let pointer = b.emit(Op::Address(var), Type::Pointer, &[]);
    copy(b, Place::new(pointer, View::default(), AccessFlags::default()), source, ty);
    Ok(pointer)
}

/// Copies `size` bytes, in the widest integers that the alignments and a constant size allow.
pub fn copy_bytes(b: &mut Builder, to: Place, from: Place, size: Value) {
    let known = b.program.constant(size);
    let unit_log2 =
        to.given.align_log2.min(from.given.align_log2).min(known.unwrap_or(1).trailing_zeros().min(2) as u8);
    let unit = Type::from([Scalar::I8, Scalar::I16, Scalar::I32][usize::from(unit_log2)]);
    let copy_one = |b: &mut Builder, index: Value| {
        // From a pointer that strays, the copy must stray too.
        let [to, from] = [to, from].map(|place| place.offset(b, index, unit.bytes(), Bound::Tail));
        let value = b.emit(Op::Load(from.flags()), unit, &[from.pointer]);
        b.emit(Op::Store(to.flags()), Type::Void, &[to.pointer, value]);
    };
    match known.map(|size| size >> unit_log2) {
        Some(count) if count <= u64::from(UNROLLED_ELEMENTS) * 2 => (0..count as u32).for_each(|index| {
            let index = b.u32(index);
            copy_one(b, index);
        }),
        _ => {
            let end = b.with_constant(Builder::shr, size, unit_log2.into());
            let (start, end, step) = (b.u32(0), b.resize(end, Scalar::I32), b.u32(1));
            b.count(start, end, step, copy_one);
        }
    }
}

/// The bytes of a value, if all its parts are constants.
pub fn constant_bytes(program: &Program, ty: &Ty, parts: &[Value]) -> Option<Vec<u8>> {
    fn write(
        ty: &Ty,
        matrix: Option<MatrixLayout>,
        bytes: &mut [u8],
        scalars: &mut impl Iterator<Item = u64>,
    ) -> Option<()> {
        match (&ty.kind, ty.repeated()) {
            _ if ty.parts == 0 => Some(()),
            (Kind::Struct { fields, .. }, _) => fields
                .iter()
                .try_for_each(|field| write(&field.ty, field.matrix, bytes.get_mut(field.offset as usize..)?, scalars)),
            (_, Some((element, count))) => {
                let (stride, matrix) = ty.step(matrix);
                (0..count?).try_for_each(|at| write(element, matrix, bytes.get_mut((at * stride) as usize..)?, scalars))
            }
            _ => {
                let size = ty.size as usize;
                bytes.get_mut(..size)?.copy_from_slice(scalars.next()?.to_le_bytes().get(..size)?);
                Some(())
            }
        }
    }
    let lanes = |&part: &Value| Some(program.constant_lanes(part)?.into_iter().take(program[part].ty.lanes().into()));
    let mut scalars = parts.iter().map(lanes).collect::<Option<Vec<_>>>()?.into_iter().flatten();
    let mut bytes = vec![0; ty.size.max(ty.shape(None).size) as usize];
    write(ty, None, &mut bytes, &mut scalars).map(|()| bytes)
}
