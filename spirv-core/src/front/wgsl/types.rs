//! WGSL's types, laid out by its own rules.
//!
//! naga's offsets and strides are not used: it gives a `bool` one byte, and forgets a member's `@align` when it aligns
//! the struct.

use std::rc::Rc;

use naga::proc::TypeResolution;
use naga::{ArraySize, Handle, ScalarKind, StructMember, TypeInner, VectorSize};

use super::Reader;
use crate::front::spirv::types::{Field, Kind, Ty};
use crate::ir::{Member, Scalar, Shape};
use crate::{Error, Result};

pub fn scalar_of(scalar: naga::Scalar) -> Scalar {
    let bits = u32::from(scalar.width) * 8;
    match scalar.kind {
        ScalarKind::Bool => None,
        ScalarKind::Float | ScalarKind::AbstractFloat => Scalar::float(bits),
        ScalarKind::Sint | ScalarKind::Uint | ScalarKind::AbstractInt => Scalar::int(bits),
    }
    .unwrap_or(Scalar::Bool)
}

pub fn scalar_type(declared: naga::Scalar) -> Ty {
    let scalar = scalar_of(declared);
    let stored = if scalar == Scalar::Bool { Scalar::I32 } else { scalar };
    Ty::leaf(Kind::Scalar { scalar, stored, signed: declared.kind == ScalarKind::Sint }, stored.bytes(), 1)
}

fn vector_type(scalar: naga::Scalar, lanes: VectorSize) -> Ty {
    let (element, lanes) = (Rc::new(scalar_type(scalar)), u32::from(lanes));
    let (size, align) = (element.size * lanes, element.size * lanes.next_power_of_two());
    Ty { align, ..Ty::leaf(Kind::Vector { element, lanes }, size, 1) }
}

impl Reader<'_, '_> {
    /// Reads each type that has not been read with success. A type follows those that it is made of.
    pub fn read_types(&mut self) {
        let module = self.module;
        for (handle, declared) in module.types.iter() {
            if self.types.get(handle.index()).is_some_and(Result::is_ok) {
                continue;
            }
            self.begin(module.types.get_span(handle));
            let ty = match &declared.inner {
                TypeInner::Struct { members, .. } => self.struct_type(handle, members),
                inner => self.unnamed_type(inner),
            };
            let ty = ty.and_then(Ty::within_limits).map(Rc::new);
            match self.types.get_mut(handle.index()) {
                Some(failed) => *failed = ty,
                None => self.types.push(ty),
            }
        }
    }

    pub fn declared_type(&self, handle: Handle<naga::Type>) -> Result<Rc<Ty>> {
        self.types[handle.index()].clone()
    }

    pub fn resolved_type(&mut self, resolution: &TypeResolution) -> Result<Rc<Ty>> {
        match resolution {
            TypeResolution::Handle(handle) => self.declared_type(*handle),
            TypeResolution::Value(inner) => self.unnamed_type(inner).map(Rc::new),
        }
    }

    fn unnamed_type(&mut self, inner: &TypeInner) -> Result<Ty> {
        Ok(match *inner {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => scalar_type(scalar),
            TypeInner::Vector { size, scalar } => vector_type(scalar, size),
            TypeInner::Matrix { columns, rows, scalar } => {
                let (column, columns) = (Rc::new(vector_type(scalar, rows)), u32::from(columns));
                let size = column.natural_stride() * columns;
                Ty::repeating(&column.clone(), columns, size, Kind::Matrix { column, columns })
            }
            TypeInner::Array { base, size, .. } => {
                let (element, length) = (self.declared_type(base)?, self.length(size)?);
                let stride = element.natural_stride();
                let size = u64::from(stride) * u64::from(length.unwrap_or(0));
                let too_large = |_| Error::limit("an array's size in bytes", size, u32::MAX.into());
                let size = u32::try_from(size).map_err(too_large)?;
                Ty::repeating(&element.clone(), length.unwrap_or(0), size, Kind::Array { element, length, stride })
            }
            TypeInner::Image { .. } | TypeInner::Sampler { .. } => self.handle_type(inner)?,
            TypeInner::CooperativeMatrix { .. } => self.cooperative_type(inner)?,
            TypeInner::AccelerationStructure { .. } | TypeInner::RayQuery { .. } | TypeInner::HitObject => {
                return Err(self.not_for_compute("ray tracing"));
            }
            TypeInner::Struct { .. }
            | TypeInner::Pointer { .. }
            | TypeInner::ValuePointer { .. }
            | TypeInner::BindingArray { .. } => {
                return Err(self.unsupported("a pointer or a binding array", "it cannot be kept in memory"));
            }
        })
    }

    /// `None` is a length that is known only at run time.
    pub fn length(&mut self, size: ArraySize) -> Result<Option<u32>> {
        match size {
            ArraySize::Constant(length) => Ok(Some(length.get())),
            ArraySize::Dynamic => Ok(None),
            ArraySize::Pending(handle) => {
                let value = self.override_value(handle)?;
                self.size("an array's length", &value).map(Some)
            }
        }
    }

    fn struct_type(&self, handle: Handle<naga::Type>, declared: &[StructMember]) -> Result<Ty> {
        let name = &self.module.types[handle].name;
        let mut key = (name.clone().unwrap_or_default(), 0);
        let (mut whole, mut fields, mut members) = (Ty::leaf(Kind::Void, 0, 0), Vec::new(), Vec::new());
        for (position, member) in declared.iter().enumerate() {
            key.1 = position;
            let given = self.wgsl.attributes.get(&key).copied().unwrap_or_default();
            let ty = self.declared_type(member.ty)?;
            let (align, size) = (given.align.unwrap_or(ty.align), given.size.unwrap_or(ty.size));
            if align < ty.align || size < ty.size {
                let name = member.name.as_deref().unwrap_or_default();
                let reason = format!("`{name}` needs at least @align({}) and @size({})", ty.align, ty.size);
                return Err(self.wgsl.error(self.module.types.get_span(handle), reason));
            }
            let offset = whole.size.checked_next_multiple_of(align).unwrap_or(u32::MAX);
            members.push(Member { name: member.name.clone(), offset, shape: ty.shape(None) });
            fields.push(Field {
                ty: ty.clone(),
                offset,
                first_part: whole.parts,
                matrix: None,
                marks: Default::default(),
            });
            (whole.size, whole.align) = (offset.saturating_add(size), whole.align.max(align));
            (whole.parts, whole.members) = (whole.parts.saturating_add(ty.parts), whole.members + ty.members);
            whole.depth = whole.depth.max(ty.depth + 1);
        }
        whole.size = whole.natural_stride();
        Error::check_limit("a struct's size in bytes", whole.size as usize, u32::MAX as usize - 1)?;
        let shape = Shape::padded_structure(name.clone(), members, whole.size);
        Ok(Ty { kind: Kind::Struct { id: handle.index() as u32, fields, shape }, ..whole })
    }
}
