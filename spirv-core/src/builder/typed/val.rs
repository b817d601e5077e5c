//! Typed values, the Rust values that convert to them, and their methods.

use std::fmt;
use std::marker::PhantomData;

use super::data::*;
use crate::Result;
use crate::builder::{Builder, Goldilocks, Op, Value, goldilocks};

/// A value of type `T` that the kernel computes.
///
/// It has Rust's operators, with a literal on either side and a scalar beside a vector. Comparisons are methods,
/// since their result is not known yet. A value can be used only inside the function, branch or loop that made it.
pub struct Val<'b, T> {
    value: Value<'b>,
    ty: PhantomData<fn() -> T>,
}

impl<T> Clone for Val<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Val<'_, T> {}

impl<T> fmt::Debug for Val<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Val<{}>", self.value.ty)
    }
}

impl<'b, T> From<Val<'b, T>> for Value<'b> {
    fn from(typed: Val<'b, T>) -> Self {
        typed.value
    }
}

impl<'b> Value<'b> {
    /// The same value in the typed layer, if it is a `T`.
    pub fn typed<T: Data>(self) -> Result<Val<'b, T>> {
        self.ty.expect(T::ty(self.builder())?, "value").map(|()| Val::wrap(self))
    }
}

/// What can stand where a `T` is needed: a [`Val<T>`], a literal, a scalar for every lane of a vector, or a Rust array
/// of the parts of a vector, a matrix or an array.
pub trait Operand<'b, T> {
    /// The operand as a value.
    fn to_val(self, builder: &'b Builder) -> Val<'b, T>;
}

/// An [`Operand`] that has a type of its own: a [`Val`], or a Rust scalar.
pub trait IntoVal<'b>: Operand<'b, Self::Data> {
    /// That type.
    type Data: Data;
}

impl<'b, T: Data> IntoVal<'b> for Val<'b, T> {
    type Data = T;
}
impl<T: Scalar> IntoVal<'_> for T {
    type Data = T;
}
impl IntoVal<'_> for Goldilocks {
    type Data = Self;
}

impl<'b, T> Operand<'b, T> for Val<'b, T> {
    fn to_val(self, _: &'b Builder) -> Self {
        self
    }
}

impl<'b, T: Scalar> Operand<'b, T> for T {
    fn to_val(self, b: &'b Builder) -> Val<'b, T> {
        b.wrap(b.literal(b.scalar_type(T::TYPE), self))
    }
}

impl<'b> Operand<'b, Goldilocks> for u64 {
    fn to_val(self, b: &'b Builder) -> Val<'b, Goldilocks> {
        b.wrap(Goldilocks::ty(b).and_then(|ty| b.literal(ty, self)))
    }
}

impl<'b> Operand<'b, Self> for Goldilocks {
    fn to_val(self, b: &'b Builder) -> Val<'b, Self> {
        self.value().to_val(b)
    }
}

impl<'b, T: Scalar, const N: usize> Operand<'b, Vector<T, N>> for T {
    fn to_val(self, b: &'b Builder) -> Val<'b, Vector<T, N>> {
        b.constant(self).splat()
    }
}

impl<'b, T: Scalar, const N: usize> Operand<'b, Vector<T, N>> for Val<'b, T> {
    #[track_caller]
    fn to_val(self, _: &'b Builder) -> Val<'b, Vector<T, N>> {
        self.splat()
    }
}

impl<'b, T: Indexed + Parts<N>, O: Operand<'b, T::Element>, const N: usize> Operand<'b, T> for [O; N] {
    #[track_caller]
    fn to_val(self, b: &'b Builder) -> Val<'b, T> {
        let parts = self.map(|part| part.to_val(b).value);
        b.wrap(T::ty(b).and_then(|ty| b.construct(ty, &parts)))
    }
}

/// A type with `N` parts.
pub trait Parts<const N: usize> {}
impl<T, const N: usize> Parts<N> for Vector<T, N> {}
impl<T, const N: usize, const R: usize> Parts<N> for Matrix<T, N, R> {}
impl<T, const N: usize> Parts<N> for [T; N] {}

impl Builder {
    /// A Rust scalar as a value.
    pub fn constant<'b, V: IntoVal<'b>>(&'b self, value: V) -> Val<'b, V::Data> {
        value.to_val(self)
    }

    /// A `T` from any [`Operand`], as in `b.val::<Vec2<f32>>([x, y])`.
    #[track_caller]
    pub fn val<'b, T>(&'b self, operand: impl Operand<'b, T>) -> Val<'b, T> {
        operand.to_val(self)
    }

    /// The `T` whose scalars are all zero or false.
    #[track_caller]
    pub fn default<T: Data>(&self) -> Val<'_, T> {
        self.wrap(T::ty(self).and_then(|ty| self.zero(ty)))
    }

    /// The next member of the push-constant block, which is laid out by the `std430` rules.
    #[track_caller]
    pub fn push_constant<T: Data>(&self, name: &str) -> Val<'_, T> {
        self.wrap(T::ty(self).and_then(|ty| self.declare_push_constant(name, ty)))
    }

    /// A scalar that [`Options::spec`](crate::Options::spec) can set by its `id`.
    #[track_caller]
    pub fn spec_constant<T: Scalar>(&self, name: &str, id: u32, default: T) -> Val<'_, T> {
        self.wrap(self.declare_spec_constant(name, id, T::TYPE, default))
    }

    #[track_caller]
    pub(super) fn wrap<'b, T>(&'b self, result: Result<Value<'b>>) -> Val<'b, T> {
        Val::wrap(self.keep(result).unwrap_or_else(|| self.poison()))
    }
}

/// Methods that apply one operation to the value and to further operands of its type.
macro_rules! methods {
    ($result:ty: $($(#[$doc:meta])* $name:ident($($operand:ident),*) = $op:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(self $(, $operand: impl Operand<'b, T>)*) -> Val<'b, $result> {
            self.apply(Op::$op, &[self.value $(, $operand.to_val(self.builder()).value)*])
        }
    )*};
}

impl<'b, T> Val<'b, T> {
    pub(in crate::builder) fn wrap(value: Value<'b>) -> Self {
        Self { value, ty: PhantomData }
    }

    /// The builder that made it.
    pub fn builder(self) -> &'b Builder {
        self.value.builder()
    }

    /// Gives the value a name in the module's debug information.
    #[track_caller]
    pub fn named(self, name: &str) -> Self {
        self.builder().wrap(self.value.named(name))
    }

    /// A member of a struct.
    #[track_caller]
    pub fn field<F: Data>(self, field: Field<T, F>) -> Val<'b, F> {
        self.builder().wrap(self.value.part(field.index).and_then(Value::typed::<F>).map(Value::from))
    }

    /// A copy of a struct with one member replaced.
    #[track_caller]
    pub fn with_field<F>(self, field: Field<T, F>, value: impl Operand<'b, F>) -> Self {
        self.builder().wrap(self.value.with_part(field.index, value.to_val(self.builder()).value))
    }

    #[track_caller]
    pub(super) fn apply<U>(self, op: Op, operands: &[Value<'b>]) -> Val<'b, U> {
        self.builder().wrap(self.builder().apply(op, operands))
    }
}

impl<'b, T: Indexed> Val<'b, T> {
    /// The lane, column or element at an index that is known now.
    #[track_caller]
    pub fn part(self, index: u32) -> Val<'b, T::Element> {
        self.builder().wrap(self.value.part(index))
    }

    /// A copy with the lane, column or element at `index` replaced.
    #[track_caller]
    pub fn with_part(self, index: u32, part: impl Operand<'b, T::Element>) -> Self {
        self.builder().wrap(self.value.with_part(index, part.to_val(self.builder()).value))
    }

    /// The lane, column or element at an index that the kernel computes.
    #[track_caller]
    pub fn at(self, index: Val<'b, u32>) -> Val<'b, T::Element> {
        self.builder().wrap(self.value.at(index.value))
    }
}

impl<'b, T: Lanes> Val<'b, T> {
    methods! { T::Of<bool>:
        /// `==`, lane by lane.
        eq(other) = Eq;
        /// `!=`, lane by lane.
        ne(other) = Ne;
    }

    /// Converts each lane as Rust's `as` does. A number is `true` unless it is zero, and a field element gives its
    /// representative below p.
    #[track_caller]
    pub fn cast<U: Scalar>(self) -> Val<'b, T::Of<U>> {
        self.builder().wrap(<T::Of<U>>::ty(self.builder()).and_then(|ty| self.value.cast(ty)))
    }
}

impl<'b, T: Scalar> Val<'b, T> {
    /// A vector with this value in each lane.
    #[track_caller]
    pub fn splat<const N: usize>(self) -> Val<'b, Vector<T, N>> {
        [self; N].to_val(self.builder())
    }
}

impl<'b, T: Scalar + Unsigned> Val<'b, T> {
    /// The residue modulo p.
    #[track_caller]
    pub fn to_field(self) -> Val<'b, Goldilocks> {
        self.builder().wrap(Goldilocks::ty(self.builder()).and_then(|ty| self.value.cast(ty)))
    }
}

impl<'b, T: Arithmetic> Val<'b, T> {
    methods! { T::Of<bool>:
        /// `<`, lane by lane.
        lt(other) = Lt;
        /// `<=`, lane by lane.
        le(other) = Le;
        /// `>`, lane by lane.
        gt(other) = Gt;
        /// `>=`, lane by lane.
        ge(other) = Ge;
    }
}

impl<'b, T: Numeric> Val<'b, T> {
    methods! { T:
        /// The lesser value; the other if one is a NaN.
        min(other) = Min;
        /// The greater value; the other if one is a NaN.
        max(other) = Max;
        /// The nearest value from `low` to `high`.
        clamp(low, high) = Clamp;
    }
}

impl<'b, T: Plain> Val<'b, T> {
    /// Converts each lane to an 8-bit float. What is out of range or infinite becomes the greatest finite number, with
    /// its sign.
    #[track_caller]
    pub fn saturating_cast<U: Scalar + Float8>(self) -> Val<'b, T::Of<U>> {
        self.builder().wrap(<T::Of<U>>::ty(self.builder()).and_then(|ty| self.value.saturating_cast(ty)))
    }

    /// The same bits as another type of the same size.
    #[track_caller]
    pub fn bitcast<U: Plain>(self) -> Val<'b, U> {
        const { assert!(T::SIZE == U::SIZE, "a bitcast keeps the size") };
        self.builder().wrap(U::ty(self.builder()).and_then(|ty| self.value.bitcast(ty)))
    }
}

impl<'b, T: Signed> Val<'b, T> {
    methods! { T:
        /// The magnitude.
        abs() = Abs;
        /// -1, 0 or 1.
        sign() = Sign;
    }
}

impl<'b, T: Integer> Val<'b, T> {
    /// The low and the high half of the whole product.
    #[track_caller]
    pub fn mul_wide(self, other: impl Operand<'b, T>) -> (Self, Self) {
        self.halves(Op::MulWide, other)
    }

    #[track_caller]
    fn halves(self, op: Op, other: impl Operand<'b, T>) -> (Self, Self) {
        let both: Val<'b, [T; 2]> = self.apply(op, &[self.value, other.to_val(self.builder()).value]);
        (both.part(0), both.part(1))
    }
}

impl<'b, T: Unsigned> Val<'b, T> {
    /// The wrapped sum, and a carry of 0 or 1.
    #[track_caller]
    pub fn add_carry(self, other: impl Operand<'b, T>) -> (Self, Self) {
        self.halves(Op::AddCarry, other)
    }

    /// The wrapped difference, and a borrow of 0 or 1.
    #[track_caller]
    pub fn sub_borrow(self, other: impl Operand<'b, T>) -> (Self, Self) {
        self.halves(Op::SubBorrow, other)
    }
}

impl<'b, T: Word> Val<'b, T> {
    methods! { T:
        /// The number of ones.
        count_ones() = CountOnes;
        /// The bits in reverse order.
        reverse_bits() = ReverseBits;
        /// The number of zeros above the highest one.
        leading_zeros() = LeadingZeros;
        /// The number of zeros below the lowest one.
        trailing_zeros() = TrailingZeros;
    }
}

impl<'b, T: Float> Val<'b, T> {
    methods! { T:
        /// Rounds down.
        floor() = Floor;
        /// Rounds up.
        ceil() = Ceil;
        /// Rounds towards zero.
        trunc() = Trunc;
        /// Rounds to the nearest integer, and a half to the even one.
        round_ties_even() = RoundTiesEven;
        /// The square root.
        sqrt() = Sqrt;
        /// One over the square root.
        inverse_sqrt() = InverseSqrt;
        /// `self * factor + term`, fused where the device can.
        mul_add(factor, term) = MulAdd;
        /// `self + (end - self) * t`.
        lerp(end, t) = Lerp;
    }
    methods! { T::Of<bool>:
        /// Whether it is a NaN.
        is_nan() = IsNan;
        /// Whether it is infinite.
        is_infinite() = IsInfinite;
    }
}

impl<'b, T: Elementary> Val<'b, T> {
    methods! { T:
        /// e to this power.
        exp() = Exp;
        /// 2 to this power.
        exp2() = Exp2;
        /// The natural logarithm.
        ln() = Ln;
        /// The logarithm to base 2.
        log2() = Log2;
        /// A positive value to the power `exponent`.
        powf(exponent) = Pow;
        /// The sine.
        sin() = Sin;
        /// The cosine.
        cos() = Cos;
        /// The tangent.
        tan() = Tan;
        /// The arcsine.
        asin() = Asin;
        /// The arccosine.
        acos() = Acos;
        /// The arctangent.
        atan() = Atan;
        /// The angle of the point (`x`, `self`).
        atan2(x) = Atan2;
        /// The hyperbolic sine.
        sinh() = Sinh;
        /// The hyperbolic cosine.
        cosh() = Cosh;
        /// The hyperbolic tangent.
        tanh() = Tanh;
        /// The inverse hyperbolic sine.
        asinh() = Asinh;
        /// The inverse hyperbolic cosine.
        acosh() = Acosh;
        /// The inverse hyperbolic tangent.
        atanh() = Atanh;
    }
}

impl<'b> Val<'b, bool> {
    /// `yes` if this is true, else `no`. Both are computed; [`Builder::if_else`] computes only one.
    #[track_caller]
    pub fn select<V: IntoVal<'b>>(self, yes: V, no: impl Operand<'b, V::Data>) -> Val<'b, V::Data> {
        self.apply(Op::Select, &[self.value, yes.to_val(self.builder()).value, no.to_val(self.builder()).value])
    }
}

impl<'b, const N: usize> Val<'b, Vector<bool, N>> {
    /// In each lane, `yes` if this is true, else `no`.
    #[track_caller]
    pub fn select<T: Scalar>(
        self,
        yes: Val<'b, Vector<T, N>>,
        no: impl Operand<'b, Vector<T, N>>,
    ) -> Val<'b, Vector<T, N>> {
        self.apply(Op::Select, &[self.value, yes.value, no.to_val(self.builder()).value])
    }

    /// Whether any lane is true.
    #[track_caller]
    pub fn any(self) -> Val<'b, bool> {
        self.apply(Op::Any, &[self.value])
    }

    /// Whether every lane is true.
    #[track_caller]
    pub fn all(self) -> Val<'b, bool> {
        self.apply(Op::All, &[self.value])
    }
}

macro_rules! lanes {
    ($($name:ident = $index:literal),*) => {$(
        #[doc = concat!("Lane ", $index, ".")]
        #[track_caller]
        pub fn $name(self) -> Val<'b, T> {
            const { assert!($index < N, "the vector has no such lane") };
            self.part($index)
        }
    )*};
}

impl<'b, T: Scalar, const N: usize> Val<'b, Vector<T, N>> {
    lanes!(x = 0, y = 1, z = 2, w = 3);

    /// All the lanes.
    pub fn to_array(self) -> [Val<'b, T>; N] {
        std::array::from_fn(|lane| self.part(lane as u32))
    }

    /// A vector of the lanes with these numbers.
    #[track_caller]
    pub fn swizzle<const M: usize>(self, lanes: [u32; M]) -> Val<'b, Vector<T, M>> {
        self.builder().wrap(self.value.swizzle(&lanes))
    }
}

impl<'b, T: Scalar + AnyFloat, const N: usize> Val<'b, Vector<T, N>> {
    /// The scalar product. That of bfloat16 or 8-bit floats is summed in `f32`.
    #[track_caller]
    pub fn dot(self, other: impl Operand<'b, Vector<T, N>>) -> Val<'b, T> {
        self.apply(Op::Dot, &[self.value, other.to_val(self.builder()).value])
    }
}

impl<'b, T: Scalar + Float, const N: usize> Val<'b, Vector<T, N>> {
    /// The Euclidean length.
    #[track_caller]
    pub fn length(self) -> Val<'b, T> {
        self.apply(Op::Length, &[self.value])
    }

    /// The vector divided by its length.
    #[track_caller]
    pub fn normalize(self) -> Self {
        self.apply(Op::Normalize, &[self.value])
    }
}

impl<'b, T: Scalar + Float> Val<'b, Vec3<T>> {
    /// The cross product.
    #[track_caller]
    pub fn cross(self, other: impl Operand<'b, Vec3<T>>) -> Self {
        self.apply(Op::Cross, &[self.value, other.to_val(self.builder()).value])
    }
}

impl<'b, T: Scalar + Float, const C: usize, const R: usize> Val<'b, Matrix<T, C, R>> {
    /// The matrix with rows and columns exchanged.
    #[track_caller]
    pub fn transpose(self) -> Val<'b, Matrix<T, R, C>> {
        self.apply(Op::Transpose, &[self.value])
    }
}

impl<'b, T: Scalar + Float, const N: usize> Val<'b, Matrix<T, N, N>> {
    /// The determinant.
    #[track_caller]
    pub fn determinant(self) -> Val<'b, T> {
        self.apply(Op::Determinant, &[self.value])
    }

    /// The inverse of a matrix that has one.
    #[track_caller]
    pub fn inverse(self) -> Self {
        self.apply(Op::Inverse, &[self.value])
    }
}

impl<'b> Val<'b, Goldilocks> {
    /// Some `u64` with this residue. That costs nothing, whereas `cast` gives the one below p.
    pub fn unreduced(self) -> Val<'b, u64> {
        Val::wrap(goldilocks::raw(self.value))
    }

    /// The multiplicative inverse. Zero gives zero.
    #[track_caller]
    pub fn inverse(self) -> Self {
        self.apply(Op::Inverse, &[self.value])
    }
}
