//! The types of values.

use std::fmt;

use super::arena::key;
use crate::scalar::Scalar;

key! {
    /// An index into [`Program::opaque_types`](super::Program::opaque_types).
    OpaqueType
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The instruction has no result.
    Void,
    /// A scalar, with one lane, or a vector of two to four.
    Data(Scalar, u8),
    /// A byte in a variable or at a physical address, or null.
    Pointer,
    /// What [`Op::Handle`](super::Op::Handle) gives. No local or memory holds one.
    Handle,
    /// A cooperative matrix, or another type that is only passed through.
    Opaque(OpaqueType),
}

impl Type {
    pub const BOOL: Self = Self::Data(Scalar::Bool, 1);
    pub const I32: Self = Self::Data(Scalar::I32, 1);
    pub const I64: Self = Self::Data(Scalar::I64, 1);
    pub const F32: Self = Self::Data(Scalar::F32, 1);

    pub fn data(self) -> Option<(Scalar, u8)> {
        match self {
            Self::Data(scalar, lanes) => Some((scalar, lanes)),
            _ => None,
        }
    }

    /// The type of each lane. `Bool` stands in for a type that is not data, as neither is ever an integer or a float.
    pub fn scalar(self) -> Scalar {
        self.data().map_or(Scalar::Bool, |(scalar, _)| scalar)
    }

    pub fn lanes(self) -> u8 {
        self.data().map_or(1, |(_, lanes)| lanes)
    }

    /// The size of data in memory.
    pub fn bytes(self) -> u32 {
        self.scalar().bytes() * u32::from(self.lanes())
    }

    /// As many lanes of another scalar.
    pub fn with_scalar(self, scalar: Scalar) -> Self {
        Self::Data(scalar, self.lanes())
    }

    pub fn with_lanes(self, lanes: u8) -> Self {
        Self::Data(self.scalar(), lanes)
    }

    /// As many integers of the same width.
    pub fn to_int(self) -> Self {
        self.with_scalar(self.scalar().to_int())
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::Data(scalar, 1)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Void => f.write_str("void"),
            Self::Data(scalar, 1) => scalar.declared(true).fmt(f),
            Self::Data(scalar, lanes) => write!(f, "vec{lanes}<{}>", scalar.declared(true)),
            Self::Pointer => f.write_str("pointer"),
            Self::Handle => f.write_str("handle"),
            Self::Opaque(_) => f.write_str("opaque"),
        }
    }
}
