//! The declared layout of memory, with every offset and stride explicit.
//!
//! A matrix is an array of its columns, or of its rows if it is row-major. A vector of 8 or 16 is an array. A boolean
//! or a pointer is the integer that holds it.

use std::sync::Arc;

use super::{Handle, OpaqueType, Scalar, Type};

#[derive(Debug)]
pub struct Shape {
    pub kind: ShapeKind,
    /// Bytes from its start to the end of its last member or element. A run-time array has none.
    pub size: u32,
    /// The padding that the source gives a struct after that. Only reflection reads it.
    pub tail_padding: u32,
}

#[derive(Debug)]
pub enum ShapeKind {
    /// A scalar or a vector. Signedness matters only to reflection and to the types that are written out.
    Data {
        ty: Type,
        signed: bool,
    },
    /// `length` is `None` for a run-time array, which can only end a buffer.
    Array {
        element: Arc<Shape>,
        length: Option<u32>,
        stride: u32,
    },
    Struct {
        name: Option<String>,
        members: Vec<Member>,
    },
    /// An image or a sampler, which is no memory.
    Handle(Handle),
    /// A cooperative matrix is indexed as a list of `component`s whose length only the driver knows.
    Opaque {
        ty: OpaqueType,
        component: Option<Arc<Shape>>,
    },
}

#[derive(Clone, Debug)]
pub struct Member {
    pub name: Option<String>,
    pub offset: u32,
    pub shape: Arc<Shape>,
}

impl Shape {
    pub fn new(kind: ShapeKind, size: u32) -> Arc<Self> {
        Arc::new(Self { kind, size, tail_padding: 0 })
    }

    pub fn data(ty: Type, signed: bool) -> Arc<Self> {
        Self::new(ShapeKind::Data { ty, signed }, ty.bytes())
    }

    pub fn handle(handle: Handle) -> Arc<Self> {
        Self::new(ShapeKind::Handle(handle), 0)
    }

    /// Sizes saturate; the reader refuses a variable that large.
    pub fn array(element: Arc<Self>, length: Option<u32>, stride: u32) -> Arc<Self> {
        let size = match length {
            None | Some(0) => 0,
            Some(length) => (length - 1).saturating_mul(stride).saturating_add(element.size),
        };
        Self::new(ShapeKind::Array { element, length, stride }, size)
    }

    pub fn structure(name: Option<String>, members: Vec<Member>) -> Arc<Self> {
        Self::padded_structure(name, members, 0)
    }

    /// A struct that takes at least `padded_size` bytes in its source language.
    pub fn padded_structure(name: Option<String>, members: Vec<Member>, padded_size: u32) -> Arc<Self> {
        let size = members.iter().map(|member| member.offset.saturating_add(member.shape.size)).max().unwrap_or(0);
        Arc::new(Self {
            kind: ShapeKind::Struct { name, members },
            size,
            tail_padding: padded_size.saturating_sub(size),
        })
    }

    /// The type of the value that loading the whole shape gives, unless it is an aggregate.
    pub fn value_type(&self) -> Option<Type> {
        match self.kind {
            ShapeKind::Data { ty, .. } => Some(ty),
            ShapeKind::Opaque { ty, .. } => Some(Type::Opaque(ty)),
            ShapeKind::Handle(_) => Some(Type::Handle),
            _ => None,
        }
    }

    pub fn is_signed(&self) -> bool {
        matches!(self.kind, ShapeKind::Data { signed: true, .. })
    }

    /// The offset and the stride of the run-time array that ends the shape, if one does.
    pub fn runtime_array(&self) -> Option<(u32, u32)> {
        match &self.kind {
            ShapeKind::Array { length: None, stride, .. } => Some((0, *stride)),
            ShapeKind::Struct { members, .. } => {
                let last = members.last()?;
                last.shape.runtime_array().map(|(offset, stride)| (last.offset.saturating_add(offset), stride))
            }
            _ => None,
        }
    }

    /// What one index of an [`Op::Element`](super::Op::Element) path leads to. `index` matters only in a struct.
    pub fn child(&self, index: Option<u64>) -> Option<Arc<Self>> {
        match &self.kind {
            ShapeKind::Data { ty, signed } => (ty.lanes() > 1).then(|| Self::data(ty.with_lanes(1), *signed)),
            ShapeKind::Array { element, .. } => Some(element.clone()),
            ShapeKind::Struct { members, .. } => members.get(index? as usize).map(|member| member.shape.clone()),
            ShapeKind::Opaque { component, .. } => component.clone(),
            ShapeKind::Handle(_) => None,
        }
    }

    /// How many scalars it holds. Saturates, and counts what only the run or the driver knows as endless.
    pub fn scalars(&self) -> u64 {
        match &self.kind {
            ShapeKind::Data { ty, .. } => ty.lanes().into(),
            ShapeKind::Array { element, length, .. } => {
                element.scalars().saturating_mul(length.map_or(u64::MAX, u64::from))
            }
            ShapeKind::Struct { members, .. } => {
                members.iter().fold(0, |all, member| all.saturating_add(member.shape.scalars()))
            }
            ShapeKind::Opaque { .. } | ShapeKind::Handle(_) => u64::MAX,
        }
    }

    /// Whether `test` holds for this shape or for any inside it. An array's element is tested once.
    pub fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self)
            || match &self.kind {
                ShapeKind::Array { element, .. } => element.any(test),
                ShapeKind::Struct { members, .. } => members.iter().any(|member| member.shape.any(test)),
                _ => false,
            }
    }

    /// Whether `test` holds for any scalar in the shape.
    pub fn any_scalar(&self, mut test: impl FnMut(Scalar) -> bool) -> bool {
        self.any(&mut |shape| matches!(shape.kind, ShapeKind::Data { ty, .. } if test(ty.scalar())))
    }

    /// Calls `visit` with the offset of every scalar, vector and opaque value, in declaration order. A run-time array
    /// has none.
    pub fn for_each_leaf(&self, offset: u32, visit: &mut impl FnMut(u32, &Self)) {
        match &self.kind {
            ShapeKind::Array { element, .. } if element.size == 0 => {}
            ShapeKind::Array { element, length, stride } => {
                for index in 0..length.unwrap_or(0) {
                    element.for_each_leaf(offset + index * stride, visit);
                }
            }
            ShapeKind::Struct { members, .. } => {
                for member in members.iter() {
                    member.shape.for_each_leaf(offset + member.offset, visit);
                }
            }
            _ => visit(offset, self),
        }
    }
}
