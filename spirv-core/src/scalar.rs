//! The scalar types as machines have them: integers carry no sign.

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

    /// An integer's zero-extended `bits`, read as signed.
    #[inline(always)]
    pub fn signed(self, bits: u64) -> i64 {
        let spare = 64 - self.bits();
        (bits << spare) as i64 >> spare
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
