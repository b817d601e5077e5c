//! How WGSL declares a variable, if it can.
//!
//! WGSL derives every offset and stride from the types, so a gap in a struct becomes padding members, and an array
//! fits only if its stride is the one that WGSL would choose. The rules are those that every browser takes.
//!
//! ```text
//! struct { f32 a @0; f32 b @8 }    =>    struct { a: f32, padding: u32, b: f32 }
//! ```
#![cfg_attr(not(feature = "naga"), expect(dead_code, reason = "only the WGSL writer reads the declarations"))]

use crate::ir::{Member, Scalar, Shape, ShapeKind, Space, Type, Variable};
use crate::{Feature, Target};

/// WGSL's least limits on the nesting of types and on the members of a struct.
const TYPE_DEPTH: u32 = 15;
const STRUCT_MEMBERS: usize = 1023;
/// Shapes share their parts, so a few can describe a vast tree. Past this many parts, plain words serve better.
const TYPE_PARTS: u32 = 1 << 16;

/// The most elements that WGSL promises to an array's constructor.
const CONSTRUCTOR_ELEMENTS: u32 = 2047;
/// A longer table is declared in rows of this length.
pub const ROW: u32 = 1024;

/// Whether an array of this length in the variable would need too long a constructor.
pub fn is_too_long(variable: &Variable, length: u32) -> bool {
    length > CONSTRUCTOR_ELEMENTS && variable.initializer.iter().any(|bytes| bytes.iter().any(|&byte| byte != 0))
}

/// A WGSL type.
pub struct Declared {
    pub kind: DeclaredKind,
    /// A run-time array counts as one element, which makes this the least size of a binding.
    pub size: u32,
    align: u32,
}

pub enum DeclaredKind {
    Data {
        ty: Type,
        signed: bool,
    },
    Atomic(Scalar),
    Array {
        element: Box<Declared>,
        length: Option<u32>,
    },
    /// `positions` holds the index in `fields` of each of the shape's members. The other fields are padding.
    Struct {
        name: Option<String>,
        fields: Vec<Field>,
        positions: Vec<u32>,
    },
}

pub struct Field {
    pub name: Option<String>,
    pub offset: u32,
    pub ty: Declared,
}

impl Declared {
    pub fn stride(&self) -> u32 {
        self.size.next_multiple_of(self.align)
    }

    fn data(ty: Type, signed: bool) -> Self {
        let align = ty.scalar().bytes() * u32::from(ty.lanes().next_power_of_two());
        Self { kind: DeclaredKind::Data { ty, signed }, size: ty.bytes(), align }
    }

    fn array(element: Self, length: Option<u32>) -> Option<Self> {
        let size = element.stride().checked_mul(length.unwrap_or(1)).filter(|&size| size <= i32::MAX as u32)?;
        Some(Self { size, align: element.align, kind: DeclaredKind::Array { element: Box::new(element), length } })
    }
}

/// Whether WGSL can declare the variable with its own offsets and strides, in its address space.
pub fn fits(variable: &Variable, target: &Target) -> bool {
    let too_long = |shape: &Shape| matches!(shape.kind, ShapeKind::Array { length: Some(length), .. } if is_too_long(variable, length));
    declare(variable, target).is_some() && !variable.shape.any(&mut |shape| too_long(shape))
}

/// Whether the variable's leaves are declared `atomic`. WGSL has no read-only atomics, and needs none.
pub fn is_atomic(variable: &Variable) -> bool {
    variable.atomic && variable.writable && matches!(variable.space, Space::Storage | Space::Workgroup)
}

/// The variable's WGSL type. In an atomic variable a vector is an array of atomics.
pub fn declare(variable: &Variable, target: &Target) -> Option<Declared> {
    let mut rules = Rules { target, space: variable.space, atomic: is_atomic(variable), parts: 0 };
    rules.shape(&variable.shape, 0, None)
}

struct Rules<'a> {
    target: &'a Target,
    space: Space,
    atomic: bool,
    parts: u32,
}

impl Rules<'_> {
    /// Whether the host sees the variable's bytes, so that its offsets must be kept.
    fn is_shared(&self) -> bool {
        !matches!(self.space, Space::Private | Space::Workgroup)
    }

    fn holds(&self, scalar: Scalar) -> bool {
        let has = |feature| self.target.has(feature);
        let halves = !self.is_shared() || self.space != Space::Push && has(Feature::Storage16);
        match scalar {
            Scalar::Bool | Scalar::I8 | Scalar::E4M3 | Scalar::E5M2 | Scalar::BF16 => false,
            Scalar::I16 => halves && has(Feature::Int16),
            Scalar::F16 => halves && has(Feature::Float16),
            Scalar::I32 | Scalar::F32 => true,
            Scalar::I64 => has(Feature::Int64),
            Scalar::F64 => has(Feature::Float64),
        }
    }

    /// `stride` is that of the array whose element this is.
    fn shape(&mut self, shape: &Shape, depth: u32, stride: Option<u32>) -> Option<Declared> {
        self.parts += 1;
        if depth >= TYPE_DEPTH || self.parts > TYPE_PARTS {
            return None;
        }
        match &shape.kind {
            ShapeKind::Data { ty, signed } => self.leaf(*ty, *signed),
            // Immediates hold no arrays, and DirectX would move a struct within them.
            _ if self.space == Space::Push && depth > 0 => None,
            ShapeKind::Array { element, length, stride } => {
                let may_be_open = self.space == Space::Storage && depth == 1;
                let element = self.shape(element, depth + 1, Some(*stride))?;
                let keeps_stride = element.stride() == *stride && (self.space != Space::Uniform || stride % 16 == 0);
                let valid = length.map_or(may_be_open, |length| length > 0) && (keeps_stride || !self.is_shared());
                Declared::array(element, *length).filter(|_| valid)
            }
            ShapeKind::Struct { name, members } => self.structure(name, members, depth, stride),
            ShapeKind::Opaque { .. } | ShapeKind::Handle(_) => None,
        }
    }

    fn leaf(&self, ty: Type, signed: bool) -> Option<Declared> {
        let scalar = Some(ty.scalar()).filter(|&scalar| self.holds(scalar))?;
        if !self.atomic {
            return Some(Declared::data(ty, signed));
        }
        let cell = Declared { kind: DeclaredKind::Atomic(scalar), size: scalar.bytes(), align: scalar.bytes() };
        match (scalar, ty.lanes()) {
            (Scalar::I32 | Scalar::I64, 1) => Some(cell),
            (Scalar::I32 | Scalar::I64, lanes) => Declared::array(cell, Some(lanes.into())),
            _ => None,
        }
    }

    fn structure(
        &mut self,
        name: &Option<String>,
        members: &[Member],
        depth: u32,
        stride: Option<u32>,
    ) -> Option<Declared> {
        let (mut fields, mut positions) = (Vec::new(), Vec::new());
        for (at, member) in members.iter().enumerate() {
            let ty = self.shape(&member.shape, depth + 1, None)?;
            let is_open = matches!(ty.kind, DeclaredKind::Array { length: None, .. });
            let mut offset = end(&fields).next_multiple_of(ty.align);
            if self.is_shared() {
                let in_rows = self.space == Space::Uniform && member.shape.value_type().is_none();
                if member.offset % if in_rows { ty.align.max(16) } else { ty.align } != 0 {
                    return None;
                }
                if offset != member.offset {
                    offset = member.offset;
                    self.pad(&mut fields, offset)?;
                }
            }
            if is_open && at + 1 != members.len() || offset.checked_add(ty.size)? > i32::MAX as u32 {
                return None;
            }
            positions.push(fields.len() as u32);
            fields.push(Field { name: member.name.clone(), offset, ty });
        }
        let alignment = |fields: &[Field]| fields.iter().map(|field| field.ty.align).max();
        let natural = end(&fields).next_multiple_of(alignment(&fields)?);
        let size = match stride {
            Some(stride) if self.is_shared() => stride,
            // Nothing, not even padding, may follow a struct within the same row of a uniform buffer.
            None if self.space == Space::Uniform && depth > 0 => natural.next_multiple_of(16),
            _ => natural,
        };
        if size != natural {
            self.pad(&mut fields, size)?;
        }
        let align = alignment(&fields)?;
        let valid = fields.len() <= STRUCT_MEMBERS && size % align == 0;
        valid.then(|| Declared { kind: DeclaredKind::Struct { name: name.clone(), fields, positions }, size, align })
    }

    /// Adds members until the fields end at `to`.
    fn pad(&self, fields: &mut Vec<Field>, to: u32) -> Option<()> {
        let word = || Declared::data(Type::I32, false);
        loop {
            let offset = end(fields);
            let ty = match (to.checked_sub(offset)?, self.space) {
                (0, _) => return Some(()),
                (1, _) => return None,
                (gap, _) if gap < 4 || !offset.is_multiple_of(4) => {
                    Declared::data([Scalar::F16, Scalar::I16].into_iter().find(|&half| self.holds(half))?.into(), false)
                }
                (gap @ 8.., Space::Storage) => Declared::array(word(), Some(gap / 4))?,
                (gap @ 16.., Space::Uniform) if offset.is_multiple_of(16) => {
                    Declared::array(Declared::data(Type::I32.with_lanes(4), false), Some(gap / 16))?
                }
                _ => word(),
            };
            fields.push(Field { name: Some("padding".into()), offset, ty });
            if fields.len() > STRUCT_MEMBERS || end(fields) > i32::MAX as u32 {
                return None;
            }
        }
    }
}

fn end(fields: &[Field]) -> u32 {
    fields.last().map_or(0, |last| last.offset + last.ty.size)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    fn floats(lanes: u8) -> Arc<Shape> {
        Shape::data(Type::F32.with_lanes(lanes), false)
    }

    fn block(members: &[(u32, Arc<Shape>)]) -> Arc<Shape> {
        let members =
            members.iter().map(|(offset, shape)| Member { name: None, offset: *offset, shape: shape.clone() });
        Shape::structure(None, members.collect())
    }

    fn size(space: Space, members: &[(u32, Arc<Shape>)]) -> Option<u32> {
        declare(&Variable::new(None, space, block(members)), &Target::wgsl()).map(|declared| declared.size)
    }

    #[test]
    fn gaps_are_padded_and_overlaps_refused() {
        assert_eq!(size(Space::Storage, &[(4, floats(1)), (1024, floats(2))]), Some(1032));
        assert_eq!(size(Space::Storage, &[(0, floats(3)), (12, floats(1))]), Some(16));
        assert_eq!(size(Space::Storage, &[(0, floats(1)), (4, floats(3))]), None);
        assert_eq!(size(Space::Storage, &[(4, floats(1)), (0, floats(1))]), None);
        assert_eq!(size(Space::Storage, &[]), None);
    }

    #[test]
    fn strides_are_natural_unless_a_struct_can_be_padded() {
        assert_eq!(size(Space::Storage, &[(0, Shape::array(floats(3), None, 16))]), Some(16));
        assert_eq!(size(Space::Storage, &[(0, Shape::array(floats(3), None, 12))]), None);
        assert_eq!(size(Space::Storage, &[(0, Shape::array(block(&[(0, floats(1))]), Some(2), 20))]), Some(40));
        assert_eq!(size(Space::Workgroup, &[(0, Shape::array(floats(3), Some(2), 12))]), Some(32));
    }

    #[test]
    fn uniform_buffers_and_immediates_are_stricter() {
        let pairs = Shape::array(floats(2), Some(2), 8);
        assert_eq!(size(Space::Uniform, &[(0, pairs)]), None);
        let inner = block(&[(0, floats(1))]);
        assert_eq!(size(Space::Uniform, &[(0, inner.clone()), (4, floats(1))]), None);
        assert_eq!(size(Space::Uniform, &[(0, inner), (16, floats(1))]), Some(20));
        assert_eq!(size(Space::Push, &[(0, Shape::array(floats(4), Some(2), 16))]), None);
        assert_eq!(size(Space::Push, &[(0, Shape::data(Scalar::F16.into(), false))]), None);
    }
}
