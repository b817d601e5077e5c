//! What each reduction makes of an element, and how it combines two of those.

use std::marker::PhantomData;

use spirv_core::builder::{Builder, Lanes, Val, Vec2};

use crate::Element;
use crate::element::Order;

/// An operation that is associative and commutative, but for rounding.
pub trait Monoid: 'static {
    const NAME: &str;
    type Item: Element;
    type Total: Lanes;
    type Output: Element;

    fn identity(b: &Builder) -> Val<'_, Self::Total>;
    fn lift<'b>(item: Val<'b, Self::Item>, index: Val<'b, u64>) -> Val<'b, Self::Total>;
    fn combine<'b>(left: Val<'b, Self::Total>, right: Val<'b, Self::Total>) -> Val<'b, Self::Total>;
    fn finish(total: Val<'_, Self::Total>) -> Val<'_, Self::Output>;
}

pub struct Sum<T>(PhantomData<T>);

impl<T: Element> Monoid for Sum<T> {
    const NAME: &str = "sum";
    type Item = T;
    type Total = T::Sum;
    type Output = T;

    fn identity(b: &Builder) -> Val<'_, T::Sum> {
        b.default()
    }

    fn lift<'b>(item: Val<'b, T>, _: Val<'b, u64>) -> Val<'b, T::Sum> {
        T::widen(item)
    }

    fn combine<'b>(left: Val<'b, T::Sum>, right: Val<'b, T::Sum>) -> Val<'b, T::Sum> {
        left + right
    }

    fn finish(total: Val<'_, T::Sum>) -> Val<'_, T> {
        T::narrow(total)
    }
}

/// The number of flags that are not zero.
pub struct Count;

impl Monoid for Count {
    const NAME: &str = "count_flags";
    type Item = u32;
    type Total = u32;
    type Output = u32;

    fn identity(b: &Builder) -> Val<'_, u32> {
        b.default()
    }

    fn lift<'b>(flag: Val<'b, u32>, _: Val<'b, u64>) -> Val<'b, u32> {
        flag.min(1)
    }

    fn combine<'b>(left: Val<'b, u32>, right: Val<'b, u32>) -> Val<'b, u32> {
        left + right
    }

    fn finish(total: Val<'_, u32>) -> Val<'_, u32> {
        total
    }
}

/// The least or the greatest element, as its rank: an integer that is lower for a better element, and highest for a
/// NaN. No float is compared, so denormals and signed zeros are exact, and `f64` needs no support from the device.
pub struct Extreme<T, const GREATEST: bool>(PhantomData<T>);

impl<T: Element, const GREATEST: bool> Extreme<T, GREATEST> {
    const ONES: u64 = u64::MAX >> (64 - 8 * size_of::<T>());
    const SIGN: u64 = Self::ONES / 2 + 1;
    /// The bits in which a positive number and its rank differ.
    const FLIP: u64 =
        if matches!(T::ORDER, Order::Unsigned) { 0 } else { Self::SIGN } ^ if GREATEST { Self::ONES } else { 0 };

    /// Turns a sign and a magnitude into the order of two's complement, and back.
    fn mirror_negatives(bits: Val<'_, u64>) -> Val<'_, u64> {
        match T::ORDER {
            Order::Float { .. } => bits ^ bits.ge(Self::SIGN).select(Self::SIGN - 1, 0),
            Order::Unsigned | Order::Signed => bits,
        }
    }
}

impl<T: Element, const GREATEST: bool> Monoid for Extreme<T, GREATEST> {
    const NAME: &str = if GREATEST { "max" } else { "min" };
    type Item = T::Bits;
    type Total = u64;
    type Output = T::Bits;

    fn identity(b: &Builder) -> Val<'_, u64> {
        b.constant(Self::ONES)
    }

    fn lift<'b>(item: Val<'b, T::Bits>, _: Val<'b, u64>) -> Val<'b, u64> {
        let bits = item.cast::<u64>();
        let rank = Self::mirror_negatives(bits) ^ Self::FLIP;
        match T::ORDER {
            Order::Float { infinity } => (bits & (Self::SIGN - 1)).gt(infinity).select(Self::ONES, rank),
            Order::Unsigned | Order::Signed => rank,
        }
    }

    fn combine<'b>(left: Val<'b, u64>, right: Val<'b, u64>) -> Val<'b, u64> {
        left.min(right)
    }

    fn finish(rank: Val<'_, u64>) -> Val<'_, T::Bits> {
        Self::mirror_negatives(rank ^ Self::FLIP).cast::<T::Bits>()
    }
}

/// The rank of the [`Extreme`], and its first index.
pub struct Position<T, const GREATEST: bool>(PhantomData<T>);

impl<T: Element, const GREATEST: bool> Monoid for Position<T, GREATEST> {
    const NAME: &str = if GREATEST { "argmax" } else { "argmin" };
    type Item = T::Bits;
    type Total = Vec2<u64>;
    type Output = u64;

    fn identity(b: &Builder) -> Val<'_, Vec2<u64>> {
        b.val([Extreme::<T, GREATEST>::ONES, u64::MAX])
    }

    fn lift<'b>(item: Val<'b, T::Bits>, index: Val<'b, u64>) -> Val<'b, Vec2<u64>> {
        item.builder().val([Extreme::<T, GREATEST>::lift(item, index), index])
    }

    fn combine<'b>(left: Val<'b, Vec2<u64>>, right: Val<'b, Vec2<u64>>) -> Val<'b, Vec2<u64>> {
        let is_first = left.x().lt(right.x()) | (left.x().eq(right.x()) & left.y().lt(right.y()));
        is_first.select(left, right)
    }

    fn finish(total: Val<'_, Vec2<u64>>) -> Val<'_, u64> {
        total.y()
    }
}
