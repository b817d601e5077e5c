//! Instructions and types that no pass models, and that are written back as they were read.

use std::sync::Arc;

use super::arena::key;
use super::{Callback, OpaqueType, Program, Shape, Type};

key! {
    /// An index into [`Program::opaque`](super::Program::opaque).
    OpaqueId
}

/// An instruction or a type that is written back as it was read.
#[derive(Clone, Debug)]
pub struct Opaque {
    pub opcode: spirv::Op,
    /// The declared type of an instruction's result.
    pub result: Option<Arc<Shape>>,
    pub operands: Vec<OpaqueOperand>,
}

#[derive(Clone, Debug)]
pub enum OpaqueOperand {
    Literal(u32),
    /// A 32-bit integer constant, by id.
    Constant(u32),
    /// A boolean constant, by id.
    Boolean(bool),
    Type(Arc<Shape>),
    /// A function for the driver to call.
    Function(Arc<Callback>),
    /// The instruction's next operand, with its declared type.
    Value(Arc<Shape>),
    /// The instruction's next operand, a pointer, with the declared type of what it points at.
    Pointer(Arc<Shape>),
    /// The image or sampler that the instruction's next operand points at, with the type that is wanted of it.
    Handle(Arc<Shape>),
    /// The sampled image of this type that the next two operands, which point at an image and a sampler, make.
    Sampled(Arc<Shape>),
    /// No operand: the instruction gives an aggregate of this type, and the result is its part with this index. The
    /// instruction stands once for each part, so it must have no effect.
    Part(OpaqueType, u32),
}

impl OpaqueOperand {
    /// Whether it points at the state of a ray query.
    pub fn is_ray_query(&self, program: &Program) -> bool {
        let Self::Pointer(pointee) = self else { return false };
        matches!(pointee.value_type(), Some(Type::Opaque(ty)) if program.opaque_types[ty].opcode == spirv::Op::TypeRayQueryKHR)
    }

    pub fn as_type(&self) -> Option<&Shape> {
        if let Self::Type(shape) = self { Some(shape) } else { None }
    }
}

impl Opaque {
    /// What each of the instruction's IR operands is.
    pub fn arguments(&self) -> impl Iterator<Item = &OpaqueOperand> {
        self.operands.iter().flat_map(|operand| {
            let count = match operand {
                OpaqueOperand::Literal(_) | OpaqueOperand::Constant(_) | OpaqueOperand::Type(_) => 0,
                OpaqueOperand::Boolean(_) | OpaqueOperand::Function(_) | OpaqueOperand::Part(..) => 0,
                OpaqueOperand::Sampled(_) => 2,
                _ => 1,
            };
            std::iter::repeat_n(operand, count)
        })
    }
}
