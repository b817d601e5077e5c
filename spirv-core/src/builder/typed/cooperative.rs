//! Typed cooperative matrices.

use std::marker::PhantomData;
use std::ops;

use super::data::{Data, Indexed, Integer, Numeric, Plain, Scalar};
use super::sealed::Sealed;
use super::{Operand, Ptr, Val};
use crate::Result;
use crate::builder::{Builder, Op, Order, Pointer, Role, Type, Value};

/// A matrix of `T`s that the invocations of a subgroup hold together, and that matrix units multiply. `U` is [`Left`],
/// [`Right`] or [`Accumulator`].
///
/// All of a subgroup must run each operation on it, with the same operands. It works on every device, and is fast where
/// [`Limits::matrix_shapes`](crate::Limits::matrix_shapes) lists each product that the kernel takes.
///
/// ```
/// use half::f16;
/// use spirv_core::builder::{Accumulator, Builder, Cooperative, Left, Order::RowMajor, Right};
///
/// let b = Builder::new("product", [32, 1, 1]);
/// let (x, y, z) = (b.buffer::<f16>("x"), b.buffer::<f16>("y"), b.buffer::<f32>("z"));
/// let left = x.load_matrix::<Cooperative<f16, Left, 16, 16>>(0, 16, RowMajor);
/// let right = y.load_matrix::<Cooperative<f16, Right, 16, 16>>(0, 16, RowMajor);
/// let product = left.multiply_add(right, b.default::<Cooperative<f32, Accumulator, 16, 16>>());
/// b.if_(b.subgroup_id().eq(0), || z.store_matrix(0, 16, RowMajor, product.map(|sum| sum.max(0.0))));
/// b.finish()?;
/// # Ok::<(), spirv_core::Error>(())
/// ```
pub struct Cooperative<T, U, const ROWS: usize, const COLUMNS: usize>(PhantomData<(T, U)>);

/// A [`Role`] as a type.
pub trait Use: Sealed {
    /// The same at run time.
    const ROLE: Role;
}

macro_rules! uses {
    ($($name:ident),*) => {$(
        #[doc = concat!("[`Role::", stringify!($name), "`] as a type.")]
        pub struct $name;
        impl Sealed for $name {}
        impl Use for $name {
            const ROLE: Role = Role::$name;
        }
    )*};
}
uses!(Left, Right, Accumulator);

/// Any [`Cooperative`] matrix. In a variable, its parts are the components that the invocation holds.
pub trait CooperativeMatrix: Indexed + Sealed {}

impl<T: Scalar + Plain, U: Use, const R: usize, const C: usize> Data for Cooperative<T, U, R, C> {
    fn ty(builder: &Builder) -> Result<Type<'_>> {
        const { assert!(1 <= R && R <= u32::MAX as usize && 1 <= C && C <= u32::MAX as usize, "a matrix has components") };
        T::ty(builder)?.cooperative(U::ROLE, R as u32, C as u32)
    }
}
impl<T: Scalar + Plain, U: Use, const R: usize, const C: usize> Indexed for Cooperative<T, U, R, C> {
    type Element = T;
}
impl<T, U, const R: usize, const C: usize> Sealed for Cooperative<T, U, R, C> {}
impl<T: Scalar + Plain, U: Use, const R: usize, const C: usize> CooperativeMatrix for Cooperative<T, U, R, C> {}

impl Builder {
    /// The cooperative matrix with `component` everywhere.
    #[track_caller]
    pub fn filled<'b, M: CooperativeMatrix>(&'b self, component: impl Operand<'b, M::Element>) -> Val<'b, M> {
        let component = component.to_val(self).into();
        self.wrap(M::ty(self).and_then(|ty| self.fill_matrix(ty, component)))
    }

    /// How many components of an `M` this invocation holds. Which ones those are depends on the device.
    #[track_caller]
    pub fn components<M: CooperativeMatrix>(&self) -> Val<'_, u32> {
        self.wrap(M::ty(self).and_then(|ty| self.matrix_length(ty)))
    }
}

/// These take an array or a slice of scalars or vectors, in a storage buffer or in workgroup memory. `first` and
/// `stride` count its elements, whatever the components of the matrix are. Components that lie outside the array are
/// left out. A row or column that does not start at a multiple of 16 bytes, or of its own size, takes a slower path.
impl<'b, T: Indexed + ?Sized> Ptr<'b, T> {
    /// Reads a cooperative matrix.
    #[track_caller]
    pub fn load_matrix<M: CooperativeMatrix>(
        self,
        first: impl Operand<'b, u32>,
        stride: impl Operand<'b, u32>,
        order: Order,
    ) -> Val<'b, M> {
        let b = self.builder();
        let (first, stride) = (first.to_val(b).into(), stride.to_val(b).into());
        b.wrap(M::ty(b).and_then(|ty| Pointer::from(self).load_matrix(ty, first, stride, order)))
    }

    /// Writes a cooperative matrix.
    #[track_caller]
    pub fn store_matrix<M: CooperativeMatrix>(
        self,
        first: impl Operand<'b, u32>,
        stride: impl Operand<'b, u32>,
        order: Order,
        matrix: Val<'b, M>,
    ) {
        let b = self.builder();
        let (first, stride) = (first.to_val(b).into(), stride.to_val(b).into());
        b.keep(Pointer::from(self).store_matrix(first, stride, order, matrix.into()));
    }
}

impl<'b, T: Scalar + Plain, const M: usize, const K: usize> Val<'b, Cooperative<T, Left, M, K>> {
    /// The matrix product of this and `right`, plus `addend`. All three hold floats, or all hold integers, which wrap.
    #[track_caller]
    pub fn multiply_add<R: Scalar + Plain, S: Scalar + Plain, const N: usize>(
        self,
        right: Val<'b, Cooperative<R, Right, K, N>>,
        addend: Val<'b, Cooperative<S, Accumulator, M, N>>,
    ) -> Val<'b, Cooperative<S, Accumulator, M, N>> {
        self.builder().wrap(Value::from(self).multiply_add(right.into(), addend.into()))
    }

    /// The same for integers, where the addition of `addend` saturates.
    #[track_caller]
    pub fn saturating_multiply_add<R: Scalar + Integer, S: Scalar + Integer, const N: usize>(
        self,
        right: Val<'b, Cooperative<R, Right, K, N>>,
        addend: Val<'b, Cooperative<S, Accumulator, M, N>>,
    ) -> Val<'b, Cooperative<S, Accumulator, M, N>> {
        self.builder().wrap(Value::from(self).saturating_multiply_add(right.into(), addend.into()))
    }
}

impl<'b, T: Scalar + Plain, U: Use, const R: usize, const C: usize> Val<'b, Cooperative<T, U, R, C>> {
    /// Each component times `factor`.
    #[track_caller]
    pub fn scale(self, factor: impl Operand<'b, T>) -> Self
    where
        T: Numeric,
    {
        self.builder().wrap(Value::from(self).scale(factor.to_val(self.builder()).into()))
    }

    /// Converts each component as Rust's `as` does.
    #[track_caller]
    pub fn convert<S: Scalar + Plain>(self) -> Val<'b, Cooperative<S, U, R, C>> {
        self.builder().wrap(Value::from(self).convert_matrix(S::TYPE))
    }

    /// Replaces each component by a function of it.
    #[track_caller]
    pub fn map(self, change: impl FnOnce(Val<'b, T>) -> Val<'b, T>) -> Self {
        let b = self.builder();
        let matrix = b.var(self);
        b.for_(0, b.components::<Cooperative<T, U, R, C>>(), |index| matrix.at(index).update(change));
        matrix.load()
    }
}

macro_rules! componentwise {
    ($($trait:ident $method:ident($($other:ident)?);)*) => {$(
        /// Component by component.
        impl<T: Numeric, U, const R: usize, const C: usize> ops::$trait for Val<'_, Cooperative<T, U, R, C>> {
            type Output = Self;

            #[track_caller]
            fn $method(self $(, $other: Self)?) -> Self {
                let other = None$(.or(Some($other.into())))?;
                self.builder().wrap(Value::from(self).componentwise(Op::$trait, other))
            }
        }
    )*};
}
componentwise! {
    Add add(other);
    Sub sub(other);
    Mul mul(other);
    Div div(other);
    Neg neg();
}
