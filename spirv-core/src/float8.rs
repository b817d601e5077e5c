//! The 8-bit floats, as the host holds them.

use std::fmt;

use crate::Number;
use crate::scalar::Scalar;

macro_rules! float8 {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            /// The greatest finite number.
            pub const MAX: Self = Self(Scalar::$name.infinity() as u8 - 1);

            /// The number with these bits.
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// Its bits.
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// The nearest number, and of two the even one.
            pub fn from_f32(value: f32) -> Self {
                Self::from_f64(value.into())
            }

            /// The nearest number, and of two the even one.
            pub fn from_f64(value: f64) -> Self {
                Self(Scalar::$name.encode(value) as u8)
            }

            /// As [`Self::from_f32`], but what is out of range becomes [`Self::MAX`] with its sign.
            pub fn saturating_from_f32(value: f32) -> Self {
                let greatest = Self::MAX.to_f32();
                Self::from_f32(value.clamp(-greatest, greatest))
            }

            /// The same number.
            pub fn to_f32(self) -> f32 {
                self.to_f64() as f32
            }

            /// The same number.
            pub fn to_f64(self) -> f64 {
                Scalar::$name.decode(self.0.into())
            }
        }

        impl From<$name> for f32 {
            fn from(value: $name) -> Self {
                value.to_f32()
            }
        }

        impl From<$name> for f64 {
            fn from(value: $name) -> Self {
                value.to_f64()
            }
        }

        impl From<$name> for Number {
            fn from(value: $name) -> Self {
                Self::Float(value.to_f64())
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), f)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), f)
            }
        }
    };
}

float8! {
    /// An 8-bit float with four exponent bits and three fraction bits. It reaches 448, and has no infinity: what
    /// overflows becomes a NaN.
    ///
    /// ```
    /// use spirv_core::E4M3;
    /// assert_eq!(E4M3::from_f32(0.3).to_f32(), 0.3125);
    /// assert!(E4M3::from_f32(500.0).to_f32().is_nan());
    /// assert_eq!(E4M3::saturating_from_f32(500.0), E4M3::MAX);
    /// ```
    E4M3
}

float8! {
    /// An 8-bit float with five exponent bits and two fraction bits. It reaches 57,344, and has infinities.
    E5M2
}
