//! The types of values.

use std::fmt;

use super::arena::key;
use crate::ScalarType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

impl Scalar {
    pub fn int(bits: u32) -> Option<Self> {
        [Self::I8, Self::I16, Self::I32, Self::I64].into_iter().find(|scalar| scalar.bits() == bits)
    }

    pub fn float(bits: u32) -> Option<Self> {
        [Self::F16, Self::F32, Self::F64].into_iter().find(|scalar| scalar.bits() == bits)
    }

    pub const fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 | Self::F16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// All of the scalar's bits set.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub const fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The bits of a float's fraction field.
    pub const fn fraction_bits(self) -> u32 {
        match self {
            Self::F16 => 10,
            Self::F32 => 23,
            _ => 52,
        }
    }

    /// A float's exponent bias, which is also its greatest exponent.
    pub const fn exponent_bias(self) -> u64 {
        self.infinity() >> (self.fraction_bits() + 1)
    }

    /// The bits of a float's positive infinity.
    pub const fn infinity(self) -> u64 {
        self.sign_bit() - (1 << self.fraction_bits())
    }

    pub const fn is_int(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// The integer of the same width.
    pub const fn to_int(self) -> Self {
        match self {
            Self::F16 => Self::I16,
            Self::F32 => Self::I32,
            Self::F64 => Self::I64,
            other => other,
        }
    }

    pub fn declared(self, signed: bool) -> ScalarType {
        use ScalarType as T;
        let pick = |signed_type, unsigned_type| if signed { signed_type } else { unsigned_type };
        match self {
            Self::Bool => T::Bool,
            Self::I8 => pick(T::I8, T::U8),
            Self::I16 => pick(T::I16, T::U16),
            Self::I32 => pick(T::I32, T::U32),
            Self::I64 => pick(T::I64, T::U64),
            Self::F16 => T::F16,
            Self::F32 => T::F32,
            Self::F64 => T::F64,
        }
    }
}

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
    /// An image, a sampler or a cooperative matrix.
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
            Self::Opaque(_) => f.write_str("opaque"),
        }
    }
}
