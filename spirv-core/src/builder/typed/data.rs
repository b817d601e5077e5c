//! The Rust types that stand for a kernel's types, and the classes of them that operations ask for.

use std::marker::PhantomData;

use half::{bf16, f16};

use super::sealed::Sealed;
use crate::builder::{Builder, Goldilocks, Type};
use crate::{E4M3, E5M2, Number, Result, ScalarType};

/// A type that a kernel can hold: a [`Scalar`], [`Goldilocks`], a [`Vector`], a [`Matrix`], an array, a slice, or a
/// struct made by [`structure!`](super::structure).
pub trait Data {
    /// The type in `builder`.
    fn ty(builder: &Builder) -> Result<Type<'_>>;
}

/// A scalar, a vector or a field element.
pub trait Lanes: Data + Sealed + Sized {
    /// The type with as many lanes of `U`.
    type Of<U: Scalar>: Lanes;
    /// The size of all the lanes, in bytes.
    const SIZE: usize;
}

/// `bool`, an integer of 8 to 64 bits, `f16`, `f32`, `f64`, `bf16`, [`E4M3`] or [`E5M2`].
pub trait Scalar: Lanes + Copy + Into<Number> {
    /// The same type at run time.
    const TYPE: ScalarType;
}

/// 2, 3 or 4 scalars.
pub struct Vector<T, const N: usize>(PhantomData<T>);
/// Two scalars.
pub type Vec2<T> = Vector<T, 2>;
/// Three scalars. In memory it is aligned as four are.
pub type Vec3<T> = Vector<T, 3>;
/// Four scalars.
pub type Vec4<T> = Vector<T, 4>;

/// `COLUMNS` vectors of `ROWS` floats, 2 to 4 each way. In memory it is column-major.
pub struct Matrix<T, const COLUMNS: usize, const ROWS: usize>(PhantomData<T>);

macro_rules! scalars {
    ($($ty:ty: $name:ident),*) => {$(
        impl Sealed for $ty {}
        impl Data for $ty {
            fn ty(builder: &Builder) -> Result<Type<'_>> {
                Ok(builder.scalar_type(ScalarType::$name))
            }
        }
        impl Lanes for $ty {
            type Of<U: Scalar> = U;
            const SIZE: usize = size_of::<$ty>();
        }
        impl Scalar for $ty {
            const TYPE: ScalarType = ScalarType::$name;
        }
    )*};
}
scalars!(bool: Bool, i8: I8, u8: U8, i16: I16, u16: U16, i32: I32, u32: U32, i64: I64, u64: U64);
scalars!(f16: F16, f32: F32, f64: F64, bf16: BF16, E4M3: E4M3, E5M2: E5M2);

impl Sealed for Goldilocks {}
impl Lanes for Goldilocks {
    type Of<U: Scalar> = U;
    const SIZE: usize = 8;
}

impl<T: Scalar, const N: usize> Sealed for Vector<T, N> {}
impl<T: Scalar, const N: usize> Data for Vector<T, N> {
    fn ty(builder: &Builder) -> Result<Type<'_>> {
        const { assert!(2 <= N && N <= 4, "a vector has 2 to 4 lanes") };
        T::ty(builder)?.vector(N as u32)
    }
}
impl<T: Scalar, const N: usize> Lanes for Vector<T, N> {
    type Of<U: Scalar> = Vector<U, N>;
    const SIZE: usize = T::SIZE * N;
}

impl<T: Scalar + Float, const C: usize, const R: usize> Data for Matrix<T, C, R> {
    fn ty(builder: &Builder) -> Result<Type<'_>> {
        const { assert!(2 <= C && C <= 4, "a matrix has 2 to 4 columns") };
        Vector::<T, R>::ty(builder)?.matrix(C as u32)
    }
}

impl<T: Data, const N: usize> Data for [T; N] {
    fn ty(builder: &Builder) -> Result<Type<'_>> {
        const { assert!(1 <= N && N <= u32::MAX as usize, "an array has 1 to 2^32 - 1 elements") };
        T::ty(builder)?.array(N as u32)
    }
}

impl<T: Data> Data for [T] {
    fn ty(builder: &Builder) -> Result<Type<'_>> {
        T::ty(builder)?.slice()
    }
}

macro_rules! classes {
    ($($(#[$doc:meta])* $name:ident: $parent:ident $(+ $other:ident)? = $($ty:ty),*;)*) => {$(
        $(#[$doc])*
        pub trait $name: $parent $(+ $other)? {}
        $(impl $name for $ty {})*
        impl<T: Scalar + $name, const N: usize> $name for Vector<T, N> {}
    )*};
}
classes! {
    /// Has bits to cast: integers, floats of every kind, and vectors of them.
    Plain: Lanes = i8, u8, i16, u16, i32, u32, i64, u64, f16, f32, f64, bf16, E4M3, E5M2;
    /// Floats, also those that are only stored and converted, and vectors of them.
    AnyFloat: Plain = f16, f32, f64, bf16, E4M3, E5M2;
    /// The 8-bit floats and vectors of them.
    Float8: AnyFloat = E4M3, E5M2;
    /// Has `+`, `-`, `*` and an order: numbers, vectors of them, and field elements.
    Arithmetic: Lanes = i8, u8, i16, u16, i32, u32, i64, u64, f16, f32, f64, Goldilocks;
    /// Integers, floats and vectors of them.
    Numeric: Arithmetic + Plain = i8, u8, i16, u16, i32, u32, i64, u64, f16, f32, f64;
    /// Integers and vectors of them.
    Integer: Numeric = i8, u8, i16, u16, i32, u32, i64, u64;
    /// Unsigned integers and vectors of them.
    Unsigned: Integer = u8, u16, u32, u64;
    /// 32-bit integers and vectors of them.
    Word: Integer = i32, u32;
    /// Signed integers, floats and vectors of them.
    Signed: Numeric = i8, i16, i32, i64, f16, f32, f64;
    /// The floats that have arithmetic, and vectors of them.
    Float: Signed + AnyFloat = f16, f32, f64;
    /// The floats that have exponential and trigonometric functions, and vectors of them.
    Elementary: Float = f16, f32;
    /// Has `&`, `|`, `^` and `!`: booleans, integers and vectors of them.
    Bits: Lanes = bool, i8, u8, i16, u16, i32, u32, i64, u64;
}

/// The integers that have atomic operations.
pub trait Atomic: Scalar + Integer {}
impl Atomic for i32 {}
impl Atomic for u32 {}
impl Atomic for i64 {}
impl Atomic for u64 {}

/// A type whose parts are all alike: a vector, a matrix, an array or a slice.
pub trait Indexed: Data {
    /// A lane, a column or an element.
    type Element: Data;
}
impl<T: Scalar, const N: usize> Indexed for Vector<T, N> {
    type Element = T;
}
impl<T: Scalar + Float, const C: usize, const R: usize> Indexed for Matrix<T, C, R> {
    type Element = Vector<T, R>;
}
impl<T: Data, const N: usize> Indexed for [T; N] {
    type Element = T;
}
impl<T: Data> Indexed for [T] {
    type Element = T;
}

/// A member of type `T` in the struct `S`. [`structure!`](super::structure) declares one for each member.
pub struct Field<S, T> {
    pub(super) index: u32,
    types: PhantomData<fn(S) -> T>,
}

impl<S, T> Field<S, T> {
    /// The member at `index`, counted from zero.
    pub const fn new(index: u32) -> Self {
        Self { index, types: PhantomData }
    }
}

/// Declares a struct for kernels, with a [`Field`] constant for each member and a constructor, `make`.
///
/// ```
/// use spirv_core::builder::{Builder, Vec3, structure};
///
/// structure! {
///     struct Particle { position: Vec3<f32>, mass: f32 }
/// }
///
/// let b = Builder::new("grow", [1, 1, 1]);
/// let particles = b.buffer::<Particle>("particles");
/// particles.at(0).field(Particle::mass).update(|mass| mass * 2.0);
/// particles.set(1, Particle::make(&b, particles.get(0).field(Particle::position), 1.0));
/// b.finish()?;
/// # Ok::<(), spirv_core::Error>(())
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __builder_structure {
    ($(#[$meta:meta])* $vis:vis struct $name:ident { $($(#[$doc:meta])* $field:ident: $ty:ty),+ $(,)? }) => {
        $(#[$meta])*
        $vis struct $name;

        const _: () = {
            #[allow(non_camel_case_types)]
            enum Position { $($field),+ }

            #[allow(non_upper_case_globals, clippy::too_many_arguments)]
            impl $name {
                $(
                    #[doc = concat!("The member `", stringify!($field), "`.")]
                    $(#[$doc])*
                    $vis const $field: $crate::builder::Field<Self, $ty> =
                        $crate::builder::Field::new(Position::$field as u32);
                )+

                /// A value with these members.
                #[track_caller]
                $vis fn make<'b>(
                    builder: &'b $crate::builder::Builder,
                    $($field: impl $crate::builder::Operand<'b, $ty>),+
                ) -> $crate::builder::Val<'b, Self> {
                    builder.default::<Self>()$(.with_field(Self::$field, $field))+
                }
            }
        };

        impl $crate::builder::Data for $name {
            fn ty(builder: &$crate::builder::Builder) -> $crate::Result<$crate::builder::Type<'_>> {
                builder.struct_type(stringify!($name), &[$((stringify!($field), builder.ty::<$ty>()?)),+])
            }
        }
    };
}
