//! The field of order p = 2^64 - 2^32 + 1, on the host and in kernels.
//!
//! In a kernel any `u64` stands for its residue. With ε = 2^32 - 1, the identities used are 2^64 ≡ ε and 2^96 ≡ -1.

use std::{fmt, ops};

use super::function::Callable;
use super::types::Kind;
use super::{Builder, Data, Op, Type, Val, Value};
use crate::{Result, ScalarType};

const EPSILON: u64 = u32::MAX as u64;

/// An element of the Goldilocks field, whose order is p = 2^64 - 2^32 + 1.
///
/// On the host it is a number. In a kernel, `Val<Goldilocks>` has `+`, `-`, `*`, [`inverse`](Val::inverse) and
/// comparisons. It lies in memory as a `u64`: any `u64` can be loaded, and what is stored in a buffer is below p.
///
/// ```
/// use spirv_core::builder::{Builder, Goldilocks};
///
/// let b = Builder::new("divide", [64, 1, 1]);
/// let (x, i) = (b.buffer::<Goldilocks>("x"), b.global_id().x());
/// b.if_(i.lt(x.len()), || x.at(i).update(|x| (x + 1) * x.inverse()));
/// b.finish()?;
///
/// assert_eq!(Goldilocks::new(2).inverse().value(), Goldilocks::MODULUS / 2 + 1);
/// # Ok::<(), spirv_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Goldilocks(u64);

impl Goldilocks {
    /// p.
    pub const MODULUS: u64 = 0xffff_ffff_0000_0001;

    /// The residue of `value`.
    pub const fn new(value: u64) -> Self {
        Self(value % Self::MODULUS)
    }

    /// The representative below p.
    pub const fn value(self) -> u64 {
        self.0
    }

    /// The multiplicative inverse. Zero gives zero.
    #[must_use]
    pub fn inverse(self) -> Self {
        let step = |power: Self, bit: u32| {
            if (Self::MODULUS - 2) >> bit & 1 == 1 { power * power * self } else { power * power }
        };
        (0..64).rev().fold(Self(1), step)
    }

    fn reduce(wide: u128) -> Self {
        Self((wide % Self::MODULUS as u128) as u64)
    }
}

impl ops::Add for Goldilocks {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::reduce(self.0 as u128 + other.0 as u128)
    }
}

impl ops::Sub for Goldilocks {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::reduce(self.0 as u128 + (Self::MODULUS - other.0) as u128)
    }
}

impl ops::Mul for Goldilocks {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self::reduce(self.0 as u128 * other.0 as u128)
    }
}

impl ops::Neg for Goldilocks {
    type Output = Self;

    fn neg(self) -> Self {
        Self(0) - self
    }
}

impl fmt::Display for Goldilocks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Data for Goldilocks {
    fn ty(builder: &Builder) -> Result<Type<'_>> {
        builder.make_type(Kind::Goldilocks)
    }
}

type Raw<'b> = Val<'b, u64>;

/// A sum that wraps has lost 2^64, and is owed ε. Paying that wraps again only to a value below ε.
fn add<'b>([a, b]: [Raw<'b>; 2]) -> Raw<'b> {
    let sum = a + b;
    let paid = sum + sum.lt(a).select(EPSILON, 0);
    paid + paid.lt(sum).select(EPSILON, 0)
}

/// The mirror of [`add`].
fn subtract<'b>([a, b]: [Raw<'b>; 2]) -> Raw<'b> {
    let difference = a - b;
    let paid = difference - a.lt(b).select(EPSILON, 0);
    paid - paid.gt(difference).select(EPSILON, 0)
}

/// One correction, and no comparison.
///
/// With the product's 32-bit limbs x0 to x3, it is congruent to V = (x0 - x2 - x3) + (x1 + x2) · 2^32, and
/// -ε ≤ V ≤ 2^65 - 2^33. So V = r + c · 2^64 with c in -1..=1, and r + c · ε is again a `u64`: if c = 1 then
/// r ≤ 2^64 - 2^33, and if c = -1 then r ≥ 2^64 - ε.
fn multiply<'b>([a, b]: [Raw<'b>; 2]) -> Raw<'b> {
    let (low, high) = a.mul_wide(b);
    let (x0, x1, x2, x3) = (low & EPSILON, low >> 32, high & EPSILON, high >> 32);
    let carry = |limb: Raw<'b>| (limb.cast::<i64>() >> 32).cast::<u64>();
    let r0 = x0 - x2 - x3;
    let r1 = x1 + x2 + carry(r0);
    let c = carry(r1);
    ((r1 + c) << 32 | r0 & EPSILON) - c
}

/// x^(p - 2), a hexadecimal digit of the exponent at a turn: all sixteen are 15, but the eighth is 14.
fn invert<'b>([x]: [Raw<'b>; 1]) -> Raw<'b> {
    let (b, x) = (x.builder(), x.to_field());
    let x3 = x * x * x;
    let x7 = x3 * x3 * x;
    let x14 = x7 * x7;
    let x15 = x14 * x;
    let power =
        b.fold(1, 16, x15, |power, digit| (0..4).fold(power, |power, _| power * power) * digit.eq(7).select(x14, x15));
    Val::wrap(raw(power.into()))
}

pub(super) fn raw(element: Value<'_>) -> Value<'_> {
    Value { ty: element.builder().scalar_type(ScalarType::U64), ..element }
}

impl Builder {
    /// The result of `op` on field elements, if the field has that operation.
    pub(super) fn apply_in_field<'b>(&'b self, op: Op, operands: &[Value<'b>]) -> Result<Option<Value<'b>>> {
        let result = match (op, operands) {
            (Op::Add, &[a, b]) => self.call_library("goldilocks_add", add, [a, b]),
            (Op::Sub, &[a, b]) => self.call_library("goldilocks_subtract", subtract, [a, b]),
            (Op::Mul, &[a, b]) => self.call_library("goldilocks_multiply", multiply, [a, b]),
            (Op::Inverse, &[a]) => self.call_library("goldilocks_invert", invert, [a]),
            (Op::Neg, &[a]) => self.apply(Op::Sub, &[self.literal(a.ty, 0)?, a]),
            (Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge, &[a, b]) => {
                self.apply(op, &[self.canonical(a)?, self.canonical(b)?])
            }
            _ => return Ok(None),
        };
        result.map(Some)
    }

    /// A field element's representative below p, as a `u64`.
    pub(super) fn canonical<'b>(&'b self, element: Value<'b>) -> Result<Value<'b>> {
        let value = raw(element);
        let modulus = self.literal(value.ty, Goldilocks::MODULUS)?;
        let (below, reduced) = (self.apply(Op::Lt, &[value, modulus])?, self.apply(Op::Sub, &[value, modulus])?);
        self.apply(Op::Select, &[below, value, reduced])
    }

    /// Calls a function that is written at its first use.
    fn call_library<'b, const N: usize>(
        &'b self,
        name: &'static str,
        body: fn([Raw<'b>; N]) -> Raw<'b>,
        operands: [Value<'b>; N],
    ) -> Result<Value<'b>> {
        let known = self.state.borrow().library.get(name).copied();
        let function = match known {
            Some(index) => Callable { builder: self, index },
            None => {
                let word = self.scalar_type(ScalarType::U64);
                let function = self.define(name, &[word; N], &[word], |parameters| {
                    self.ret(&[body(std::array::from_fn(|at| Val::wrap(parameters[at]))).into()])
                })?;
                self.state.borrow_mut().library.insert(name, function.index);
                function
            }
        };
        Ok(Value { ty: operands[0].ty, ..function.call(&operands.map(raw))?[0] })
    }
}
