//! The scalar types as machines have them: integers carry no sign.

use spirv::FPEncoding;

use crate::ScalarType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    E4M3,
    E5M2,
    BF16,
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

    /// The float of `bits` that is not IEEE 754's, but has this encoding.
    pub fn encoded(bits: u32, encoding: FPEncoding) -> Option<Self> {
        [Self::E4M3, Self::E5M2, Self::BF16].into_iter().find(|it| it.bits() == bits && it.encoding() == Some(encoding))
    }

    pub const fn encoding(self) -> Option<FPEncoding> {
        match self {
            Self::E4M3 => Some(FPEncoding::Float8E4M3EXT),
            Self::E5M2 => Some(FPEncoding::Float8E5M2EXT),
            Self::BF16 => Some(FPEncoding::BFloat16KHR),
            _ => None,
        }
    }

    /// Whether it is bfloat16 or an 8-bit float, which targets only store and convert.
    pub const fn is_encoded(self) -> bool {
        self.encoding().is_some()
    }

    pub const fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 | Self::E4M3 | Self::E5M2 => 8,
            Self::I16 | Self::BF16 | Self::F16 => 16,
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
            Self::E4M3 => 3,
            Self::E5M2 => 2,
            Self::BF16 => 7,
            Self::F16 => 10,
            Self::F32 => 23,
            _ => 52,
        }
    }

    /// A float's exponent bias. Except in E4M3, it is also the greatest exponent.
    pub const fn exponent_bias(self) -> u64 {
        (self.sign_bit() - 1) >> (self.fraction_bits() + 1)
    }

    /// The bits that follow a float's greatest finite number: infinity, or in E4M3, which has none, its only NaN.
    pub const fn infinity(self) -> u64 {
        self.sign_bit() - if matches!(self, Self::E4M3) { 1 } else { 1 << self.fraction_bits() }
    }

    pub const fn quiet_nan(self) -> u64 {
        self.infinity() | 1 << (self.fraction_bits() - 1)
    }

    /// The number that the bits of a float of fewer than 32 stand for.
    pub fn decode(self, bits: u64) -> f64 {
        let (fraction, size) = (self.fraction_bits(), bits & (self.sign_bit() - 1));
        let magnitude = if size < self.infinity() {
            let field = (size >> fraction).max(1);
            let exponent = field as i32 - self.exponent_bias() as i32;
            (size - ((field - 1) << fraction)) as f64 * 2f64.powi(exponent - fraction as i32)
        } else if size == self.infinity() && self != Self::E4M3 {
            f64::INFINITY
        } else {
            f64::NAN
        };
        if bits & self.sign_bit() == 0 { magnitude } else { -magnitude }
    }

    /// The bits of the float of fewer than 32 that is nearest to `value`, with ties to even.
    pub fn encode(self, value: f64) -> u64 {
        let sign = if value.is_sign_negative() { self.sign_bit() } else { 0 };
        if value.is_nan() {
            return sign | self.quiet_nan();
        }
        let (fraction, bias) = (self.fraction_bits(), self.exponent_bias() as i32);
        let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).clamp(1 - bias, bias + 1);
        let steps = (value.abs() * 2f64.powi(fraction as i32 - exponent)).round_ties_even() as u64;
        // The leading one of the steps adds itself to the exponent.
        sign | steps.saturating_add(((exponent + bias - 1) as u64) << fraction).min(self.infinity())
    }

    pub const fn is_int(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::E4M3 | Self::E5M2 | Self::BF16 | Self::F16 | Self::F32 | Self::F64)
    }

    /// The integer of the same width.
    pub const fn to_int(self) -> Self {
        match self {
            Self::E4M3 | Self::E5M2 => Self::I8,
            Self::BF16 | Self::F16 => Self::I16,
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
            Self::E4M3 => T::E4M3,
            Self::E5M2 => T::E5M2,
            Self::BF16 => T::BF16,
            Self::F16 => T::F16,
            Self::F32 => T::F32,
            Self::F64 => T::F64,
        }
    }
}

impl From<ScalarType> for Scalar {
    fn from(declared: ScalarType) -> Self {
        use ScalarType as T;
        match declared {
            T::Bool => Self::Bool,
            T::I8 | T::U8 => Self::I8,
            T::I16 | T::U16 => Self::I16,
            T::I32 | T::U32 => Self::I32,
            T::I64 | T::U64 => Self::I64,
            T::E4M3 => Self::E4M3,
            T::E5M2 => Self::E5M2,
            T::BF16 => Self::BF16,
            T::F16 => Self::F16,
            T::F32 => Self::F32,
            T::F64 => Self::F64,
        }
    }
}
