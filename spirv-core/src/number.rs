//! Scalars as a user names them: their types, and values that adapt to the type that a module declares.

use std::fmt;

use half::{bf16, f16};

use crate::scalar::Scalar;
use crate::{Error, Result};

/// The declared type of a scalar in a module's interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants are Rust's own type names")]
pub enum ScalarType {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
    /// bfloat16, which is `half::bf16`.
    BF16,
    /// [`E4M3`](crate::E4M3).
    E4M3,
    /// [`E5M2`](crate::E5M2).
    E5M2,
}

impl ScalarType {
    /// The size in bytes. A `Bool` takes four, as in Vulkan.
    pub fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 | Self::E4M3 | Self::E5M2 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::Bool | Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Whether this is a floating-point type.
    pub fn is_float(self) -> bool {
        Scalar::from(self).is_float()
    }

    /// Whether this is bfloat16 or an 8-bit float, which kernels store and convert, but do not compute in.
    pub fn is_encoded(self) -> bool {
        Scalar::from(self).is_encoded()
    }

    /// Whether this is a signed integer type.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A scalar whose width is settled by the place where it is used.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Number {
    /// A truth value.
    Bool(bool),
    /// An integer of any width and sign.
    Int(i128),
    /// A float of any width.
    Float(f64),
}

impl Number {
    /// The number's bits as a `ty`, in the low [`ScalarType::size`] bytes.
    ///
    /// SPIR-V's integers are signless, so an integer fits if it is in the signed or the unsigned range. A float is
    /// rounded to the nearest `ty`, unless that overflows. A float is never accepted as an integer.
    pub fn to_bits(self, ty: ScalarType) -> Result<u64> {
        let width = ty.size() * 8;
        let float = |value: f64| {
            let bits = match ty {
                ScalarType::F32 => (value as f32).to_bits().into(),
                ScalarType::F64 => value.to_bits(),
                _ => Scalar::from(ty).encode(value),
            };
            // In E4M3, what overflows is a NaN.
            let class = |x: f64| (x.is_finite(), x.is_nan());
            let overflowed = matches!(Self::from_bits(bits, ty), Self::Float(x) if class(x) != class(value));
            (!overflowed).then_some(bits)
        };
        let bits = match self {
            Self::Bool(value) => (!ty.is_float()).then_some(value.into()),
            Self::Int(value) if ty == ScalarType::Bool => matches!(value, 0 | 1).then_some(value as u64),
            Self::Int(value) if ty.is_float() => float(value as f64),
            Self::Int(value) => {
                (-(1 << (width - 1))..1 << width).contains(&value).then_some(value as u64 & (u64::MAX >> (64 - width)))
            }
            Self::Float(value) => ty.is_float().then(|| float(value)).flatten(),
        };
        bits.ok_or_else(|| Error::Argument(format!("{self} does not fit the type {ty}")))
    }

    /// The number that the low bytes of `bits` stand for as a `ty`.
    pub fn from_bits(bits: u64, ty: ScalarType) -> Self {
        let spare = 64 - ty.size() * 8;
        match ty {
            ScalarType::Bool => Self::Bool(bits as u32 != 0),
            ScalarType::F32 => Self::Float(f32::from_bits(bits as u32).into()),
            ScalarType::F64 => Self::Float(f64::from_bits(bits)),
            _ if ty.is_float() => Self::Float(Scalar::from(ty).decode(bits)),
            _ if ty.is_signed() => Self::Int(((bits << spare) as i64 >> spare).into()),
            _ => Self::Int((bits << spare >> spare).into()),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

macro_rules! number_from {
    ($variant:ident: $($ty:ty),*) => {$(
        impl From<$ty> for Number {
            fn from(value: $ty) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
number_from!(Bool: bool);
number_from!(Int: i8, u8, i16, u16, i32, u32, i64, u64);
number_from!(Float: bf16, f16, f32, f64);

impl From<usize> for Number {
    fn from(value: usize) -> Self {
        Self::Int(value as i128)
    }
}
