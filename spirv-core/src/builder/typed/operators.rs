//! Rust's operators on typed values.

use std::ops;

use half::f16;

use super::data::*;
use super::{Operand, Val};
use crate::builder::{Goldilocks, Op};

macro_rules! binary {
    ($($class:ident, $right:ty: $trait:ident $method:ident $assign_trait:ident $assign:ident = $op:ident;)*) => {$(
        impl<'b, T: $class, R: Operand<'b, $right>> ops::$trait<R> for Val<'b, T> {
            type Output = Self;

            #[track_caller]
            fn $method(self, right: R) -> Self {
                self.apply(Op::$op, &[self.into(), right.to_val(self.builder()).into()])
            }
        }

        /// Rebinds the Rust variable. What a loop of the kernel changes must be a [`Ptr`](super::Ptr).
        impl<'b, T: $class, R: Operand<'b, $right>> ops::$assign_trait<R> for Val<'b, T> {
            #[track_caller]
            fn $assign(&mut self, right: R) {
                *self = ops::$trait::$method(*self, right);
            }
        }
    )*};
}
binary! {
    Arithmetic, T: Add add AddAssign add_assign = Add;
    Arithmetic, T: Sub sub SubAssign sub_assign = Sub;
    Arithmetic, T: Mul mul MulAssign mul_assign = Mul;
    Numeric, T: Div div DivAssign div_assign = Div;
    Numeric, T: Rem rem RemAssign rem_assign = Rem;
    Bits, T: BitAnd bitand BitAndAssign bitand_assign = And;
    Bits, T: BitOr bitor BitOrAssign bitor_assign = Or;
    Bits, T: BitXor bitxor BitXorAssign bitxor_assign = Xor;
    Integer, T::Of<u32>: Shl shl ShlAssign shl_assign = Shl;
    Integer, T::Of<u32>: Shr shr ShrAssign shr_assign = Shr;
}

impl<T: Arithmetic> ops::Neg for Val<'_, T> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        self.apply(Op::Neg, &[self.into()])
    }
}

impl<T: Bits> ops::Not for Val<'_, T> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        self.apply(Op::Not, &[self.into()])
    }
}

/// Operators whose left operand is converted to the type of the right one.
macro_rules! converted {
    ($generics:tt $left:ty, $ty:ty: $($trait:ident $method:ident),*) => {$(
        converted!(@one $generics $left, $ty: $trait $method);
    )*};
    (@one [$($generics:tt)*] $left:ty, $ty:ty: $trait:ident $method:ident) => {
        impl<$($generics)*> ops::$trait<Val<'b, $ty>> for $left {
            type Output = Val<'b, $ty>;

            #[track_caller]
            fn $method(self, right: Val<'b, $ty>) -> Val<'b, $ty> {
                ops::$trait::$method(right.builder().val::<$ty>(self), right)
            }
        }
    };
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        converted!(['b] $ty, $ty: Add add, Sub sub, Mul mul, Div div, Rem rem);
        converted!(['b, const N: usize] $ty, Vector<$ty, N>: Add add, Sub sub, Mul mul, Div div, Rem rem);
        converted!(['b, const N: usize] Val<'b, $ty>, Vector<$ty, N>: Add add, Sub sub, Mul mul, Div div, Rem rem);
    )*};
}
numbers!(i8, u8, i16, u16, i32, u32, i64, u64, f16, f32, f64);
converted!(['b] u64, Goldilocks: Add add, Sub sub, Mul mul);
converted!(['b] Goldilocks, Goldilocks: Add add, Sub sub, Mul mul);
converted!(['b] bool, bool: BitAnd bitand, BitOr bitor, BitXor bitxor);

macro_rules! integers {
    ($($ty:ty),*) => {$(
        converted!(['b] $ty, $ty: BitAnd bitand, BitOr bitor, BitXor bitxor);
        converted!(['b, const N: usize] $ty, Vector<$ty, N>: BitAnd bitand, BitOr bitor, BitXor bitxor);
        integers!(@shift $ty: Shl shl);
        integers!(@shift $ty: Shr shr);
    )*};
    (@shift $ty:ty: $trait:ident $method:ident) => {
        impl<'b> ops::$trait<Val<'b, u32>> for $ty {
            type Output = Val<'b, $ty>;

            #[track_caller]
            fn $method(self, count: Val<'b, u32>) -> Val<'b, $ty> {
                ops::$trait::$method(count.builder().constant(self), count)
            }
        }
    };
}
integers!(i8, u8, i16, u16, i32, u32, i64, u64);

macro_rules! products {
    ($([$($generics:tt)*] $left:ty, $right:ty => $result:ty;)*) => {$(
        impl<'b, $($generics)* const C: usize, const R: usize> ops::Mul<Val<'b, $right>> for Val<'b, $left> {
            type Output = Val<'b, $result>;

            #[track_caller]
            fn mul(self, right: Val<'b, $right>) -> Self::Output {
                self.apply(Op::Mul, &[self.into(), right.into()])
            }
        }
    )*};
}
products! {
    [T: Scalar + Float,] Matrix<T, C, R>, T => Matrix<T, C, R>;
    [T: Scalar + Float,] Matrix<T, C, R>, Vector<T, C> => Vector<T, R>;
    [T: Scalar + Float, const K: usize,] Matrix<T, K, R>, Matrix<T, C, K> => Matrix<T, C, R>;
    [] Vector<f16, R>, Matrix<f16, C, R> => Vector<f16, C>;
    [] Vector<f32, R>, Matrix<f32, C, R> => Vector<f32, C>;
    [] Vector<f64, R>, Matrix<f64, C, R> => Vector<f64, C>;
}
