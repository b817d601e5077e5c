//! Moves whole values between memory and their parts, following the layout.

use super::types::{Kind, MatrixLayout, Ty};
use super::values::View;
use crate::front::expand::Parts;
use crate::ir::{AccessFlags, Builder, Op, Program, Scalar, Type, Value};

/// Arrays longer than this are copied and cleared by a loop.
const UNROLLED_ELEMENTS: u32 = 16;

/// A pointer, with all that an access through it needs to know.
#[derive(Clone, Copy)]
pub struct Place {
    pub pointer: Value,
    pub matrix: Option<MatrixLayout>,
    pub faithful: bool,
    pub flags: AccessFlags,
}

impl Place {
    pub fn new(pointer: Value, view: View, flags: AccessFlags) -> Self {
        Self { pointer, matrix: view.matrix, faithful: view.faithful, flags }
    }

    /// `index * stride` bytes on.
    pub fn offset(mut self, b: &mut Builder, index: Value, stride: u32, matrix: Option<MatrixLayout>) -> Self {
        let distance = b.program.constant(index).unwrap_or(1).wrapping_mul(stride.into());
        self.flags.align_log2 = self.flags.align_log2.min(distance.trailing_zeros() as u8);
        let pointer =
            b.emit(Op::Offset { stride, indexes_array: self.faithful }, Type::Pointer, &[self.pointer, index]);
        Self { pointer, matrix, ..self }
    }

    pub fn member(self, b: &mut Builder, offset: u32, matrix: Option<MatrixLayout>) -> Self {
        // An index is signed, so it needs more bits from 2 GiB on.
        let offset = b.constant(if offset < 1 << 31 { Type::I32 } else { Type::I64 }, offset.into());
        self.offset(b, offset, 1, matrix)
    }

    /// An element of the vector, matrix or array `ty`.
    pub fn element(self, b: &mut Builder, ty: &Ty, index: Value) -> Self {
        let (stride, matrix) = ty.step(self.matrix);
        self.offset(b, index, stride, matrix)
    }
}

/// The type in memory of a value that one access moves.
fn stored_type(ty: &Ty, matrix: Option<MatrixLayout>) -> Option<Type> {
    match &ty.kind {
        Kind::Handle { sampled: false, .. } => Some(Type::I64),
        Kind::Vector { .. } if matrix.is_some() => None,
        _ => ty.single().and(ty.shape(None).value_type()),
    }
}

/// Calls `visit` on each member or element of an aggregate.
fn for_each_child(b: &mut Builder, place: Place, ty: &Ty, mut visit: impl FnMut(&mut Builder, Place, &Ty)) {
    match (&ty.kind, ty.repeated()) {
        (Kind::Struct { fields, .. }, _) => {
            for field in fields.iter().filter(|field| field.ty.parts > 0) {
                let member = place.member(b, field.offset, field.matrix);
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
    if let (Some(stored), Some(wanted)) = (stored_type(ty, place.matrix), ty.single()) {
        let value = b.emit(Op::Load(place.flags), stored, &[place.pointer]);
        return Parts::from([match wanted {
            Type::Pointer => b.emit(Op::FromInteger, wanted, &[value]),
            Type::Data(Scalar::Bool, _) => b.with_constant(Builder::ne, value, 0),
            _ => value,
        }]);
    }
    let mut parts = Parts::new();
    if let Kind::Handle { .. } = ty.kind {
        for offset in [0, 8] {
            let half = place.member(b, offset, None);
            let address = b.emit(Op::Load(half.flags), Type::I64, &[half.pointer]);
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
        b.emit(Op::Store(place.flags), Type::Void, &[place.pointer, value]);
    };
    if let Some(stored) = stored_type(ty, place.matrix) {
        return store_one(b, place, stored, parts[0]);
    }
    if let Kind::Handle { .. } = ty.kind {
        for (offset, &part) in [0, 8].into_iter().zip(parts) {
            let half = place.member(b, offset, None);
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

pub fn copy(b: &mut Builder, to: Place, from: Place, ty: &Ty) {
    match &ty.kind {
        _ if ty.parts <= UNROLLED_ELEMENTS as usize => {
            let parts = load(b, from, ty);
            store(b, to, ty, &parts);
        }
        Kind::Struct { fields, .. } => {
            for field in fields {
                let [to, from] = [to, from].map(|place| place.member(b, field.offset, field.matrix));
                copy(b, to, from, &field.ty);
            }
        }
        Kind::Array { element, length, .. } => {
            let [start, end, step] = [0, length.unwrap_or(0), 1].map(|bound| b.u32(bound));
            b.count(start, end, step, |b, index| {
                let [to, from] = [to, from].map(|place| place.element(b, ty, index));
                copy(b, to, from, element);
            });
        }
        _ => {}
    }
}

/// Copies `size` bytes, in the widest integers that the alignments and a constant size allow.
pub fn copy_bytes(b: &mut Builder, to: Place, from: Place, size: Value) {
    let known = b.program.constant(size);
    let unit_log2 =
        to.flags.align_log2.min(from.flags.align_log2).min(known.unwrap_or(1).trailing_zeros().min(2) as u8);
    let unit = Type::from([Scalar::I8, Scalar::I16, Scalar::I32][usize::from(unit_log2)]);
    let copy_one = |b: &mut Builder, index: Value| {
        let [to, from] =
            [to, from].map(|place| Place { faithful: false, ..place }.offset(b, index, unit.bytes(), None));
        let value = b.emit(Op::Load(from.flags), unit, &[from.pointer]);
        b.emit(Op::Store(to.flags), Type::Void, &[to.pointer, value]);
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

/// Clears memory. With `share`, an invocation's index and their number, each invocation clears its own part.
pub fn zero(b: &mut Builder, place: Place, ty: &Ty, share: Option<(Value, Value)>) {
    match (&ty.kind, share) {
        (Kind::Struct { .. }, _) => for_each_child(b, place, ty, |b, place, member| zero(b, place, member, share)),
        (Kind::Array { element, length, .. }, _) => {
            let (start, step) = share.unwrap_or_else(|| (b.u32(0), b.u32(1)));
            let end = b.u32(length.unwrap_or(0));
            b.count(start, end, step, |b, index| {
                let place = place.element(b, ty, index);
                zero(b, place, element, None);
            });
        }
        (_, Some((invocation, _))) => {
            let is_first = b.with_constant(Builder::eq, invocation, 0);
            b.when(is_first, |b| zero(b, place, ty, None));
        }
        (_, None) => {
            let mut types = Vec::new();
            ty.part_types(&mut types);
            let zeros: Parts = types.into_iter().map(|part| b.constant(part, 0)).collect();
            store(b, place, ty, &zeros);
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
