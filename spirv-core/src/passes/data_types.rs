//! The public form of shapes, for `reflect`.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::ir::{Member, Shape, ShapeKind};
use crate::{ArrayType, DataType, Field, StructType};

/// Converts shapes. What they share stays shared, as a small module can nest one type in another many times over.
#[derive(Default)]
pub struct DataTypes {
    /// Each entry holds its shape, so that no other can come to have its address.
    known: FxHashMap<*const Shape, (Arc<Shape>, DataType)>,
}

impl DataTypes {
    pub fn of(&mut self, shape: &Arc<Shape>) -> DataType {
        if let Some((_, known)) = self.known.get(&Arc::as_ptr(shape)) {
            return known.clone();
        }
        let ty = match &shape.kind {
            ShapeKind::Data { ty, signed } => {
                let scalar = ty.scalar().declared(*signed);
                return if ty.lanes() == 1 { DataType::Scalar(scalar) } else { DataType::Vector(scalar, ty.lanes()) };
            }
            &ShapeKind::Array { ref element, length, stride } => {
                DataType::Array(Arc::new(ArrayType { element: self.of(element), length, stride }))
            }
            ShapeKind::Struct { name, members } => self.structure(shape, name.clone(), members),
            // No valid buffer holds one, and its bytes have no meaning for the host.
            ShapeKind::Handle(_) | ShapeKind::Opaque { .. } => self.structure(shape, None, &[]),
        };
        self.known.insert(Arc::as_ptr(shape), (shape.clone(), ty.clone()));
        ty
    }

    fn structure(&mut self, shape: &Shape, name: Option<String>, members: &[Member]) -> DataType {
        let field =
            |member: &Member| Field { name: member.name.clone(), offset: member.offset, ty: self.of(&member.shape) };
        let fields = members.iter().map(field).collect();
        let padded_size = shape.size.saturating_add(shape.tail_padding);
        DataType::Struct(Arc::new(StructType { name, fields, size: shape.size, padded_size }))
    }
}
