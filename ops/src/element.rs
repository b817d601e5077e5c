//! The types of number, with how each is added and ordered.

use bytemuck::Pod;
use half::{bf16, f16};
use spirv_core::builder::{Numeric, Scalar, Val};

/// A number that can be reduced and scanned: an integer of 8 to 64 bits, `f16`, `bf16`, `f32` or `f64`.
pub trait Element: Sealed {}

pub trait Sealed: Pod + Scalar<Of<bool> = bool, Of<u64> = u64> {
    /// The type in which sums are taken.
    type Sum: Element<Sum = Self::Sum> + Numeric;
    /// The unsigned integer of the same size.
    type Bits: Element;
    const ORDER: Order;

    fn widen(value: Val<'_, Self>) -> Val<'_, Self::Sum>;
    fn narrow(sum: Val<'_, Self::Sum>) -> Val<'_, Self>;
}

/// How a number's bits give its place among the others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Unsigned,
    Signed,
    /// A sign and a magnitude, which is above these bits in a NaN.
    Float {
        infinity: u64,
    },
}

macro_rules! elements {
    ($($ty:ty: $sum:ty, $bits:ty, $order:expr;)*) => {$(
        impl Element for $ty {}
        impl Sealed for $ty {
            type Sum = $sum;
            type Bits = $bits;
            const ORDER: Order = $order;

            fn widen(value: Val<'_, Self>) -> Val<'_, $sum> {
                value.cast::<$sum>()
            }

            fn narrow(sum: Val<'_, $sum>) -> Val<'_, Self> {
                sum.cast::<$ty>()
            }
        }
    )*};
}
elements! {
    u8: u32, u8, Order::Unsigned;
    u16: u32, u16, Order::Unsigned;
    u32: u32, u32, Order::Unsigned;
    u64: u64, u64, Order::Unsigned;
    i8: u32, u8, Order::Signed;
    i16: u32, u16, Order::Signed;
    i32: u32, u32, Order::Signed;
    i64: u64, u64, Order::Signed;
    f16: f32, u16, Order::Float { infinity: f16::INFINITY.to_bits() as u64 };
    bf16: f32, u16, Order::Float { infinity: bf16::INFINITY.to_bits() as u64 };
    f32: f32, u32, Order::Float { infinity: f32::INFINITY.to_bits() as u64 };
    f64: f64, u64, Order::Float { infinity: f64::INFINITY.to_bits() };
}
