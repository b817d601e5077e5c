//! IEEE 754's 64-bit floats in integer arithmetic, rounded to nearest even, with denormals, infinities and NaNs.
//!
//! Every formula takes and gives the *bits* of scalars, as 64-bit integers. Exponents and shift counts have 32 bits.
//! A *sticky* bit is a lowest bit that is set if anything below it was lost, which is all that rounding needs to know.

mod arithmetic;
mod convert;
mod fused;

pub use self::arithmetic::{add, divide, multiply, square_root};
pub use self::convert::{from_integer, to_integer, whole};
pub use self::fused::multiply_add;
use super::{Expr, integer};
use crate::ir::Scalar;

const SIGN: u64 = Scalar::F64.sign_bit();
const INFINITY: u64 = Scalar::F64.infinity();
const FRACTION: u32 = Scalar::F64.fraction_bits();
const BIAS: u32 = Scalar::F64.exponent_bias() as u32;
const NAN: u64 = INFINITY | 1 << (FRACTION - 1);
/// Where the leading one of a significand stands before it is rounded.
const LEADING: u32 = 62;

pub fn negate(x: Expr) -> Expr {
    x ^ SIGN
}

pub fn magnitude(x: Expr) -> Expr {
    x & !SIGN
}

pub fn is_nan(x: Expr) -> Expr {
    magnitude(x).gt(INFINITY)
}

pub fn is_infinite(x: Expr) -> Expr {
    magnitude(x).eq(INFINITY)
}

fn is_zero(x: Expr) -> Expr {
    magnitude(x).eq(0)
}

fn is_negative(x: Expr) -> Expr {
    x.slt(0)
}

pub fn equal<'e>(a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    (a.eq(b) | is_zero(a | b)) & !is_nan(a)
}

pub fn less<'e>(a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    rank(a).slt(rank(b)) & !is_nan(a) & !is_nan(b)
}

pub fn less_or_equal<'e>(a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    !rank(b).slt(rank(a)) & !is_nan(a) & !is_nan(b)
}

/// A signed integer that orders as the float does. Both zeros give zero.
fn rank(x: Expr) -> Expr {
    x.unless(is_negative(x), -magnitude(x))
}

fn shift_left<'e>(x: Expr<'e>, count: Expr<'e>) -> Expr<'e> {
    x << count.resize(Scalar::I64)
}

fn shift_right<'e>(x: Expr<'e>, count: Expr<'e>) -> Expr<'e> {
    x >> count.resize(Scalar::I64)
}

/// `x` with a sticky bit for `lost`.
fn with_sticky<'e>(x: Expr<'e>, lost: Expr<'e>) -> Expr<'e> {
    x | lost.ne(0).one_if(Scalar::I64)
}

/// Shifts an `x` below 2^63 by any count, and keeps a sticky bit.
fn shift_right_sticky<'e>(x: Expr<'e>, count: Expr<'e>) -> Expr<'e> {
    let count = count.min(63);
    with_sticky(shift_right(x, count), shift_left(x << 1, 63 - count))
}

fn exponent_field(x: Expr) -> Expr {
    (x >> FRACTION).resize(Scalar::I32) & (2 * BIAS + 1)
}

/// A finite magnitude. The exponent is biased, and is that of the place where a leading one belongs.
#[derive(Clone, Copy)]
struct Unpacked<'e> {
    exponent: Expr<'e>,
    significand: Expr<'e>,
}

impl<'e> Unpacked<'e> {
    /// The leading one is at bit 52. A denormal has none, and has the exponent 1.
    fn of(x: Expr<'e>) -> Self {
        let exponent = exponent_field(x).max(1);
        Self { exponent, significand: magnitude(x) - ((exponent - 1).resize(Scalar::I64) << FRACTION) }
    }

    /// The same, but a denormal is moved up, so that its exponent is not positive.
    fn normalized(x: Expr<'e>) -> Self {
        let Self { exponent, significand } = Self::of(x);
        let shift = FRACTION - integer::highest_bit(significand);
        Self { exponent: exponent - shift, significand: shift_left(significand, shift) }
    }
}

/// The nearest magnitude to a significand whose leading one is at [`LEADING`], for an exponent from 1 on. With the
/// exponent 1 it may be a denormal.
fn round<'e>(exponent: Expr<'e>, significand: Expr<'e>) -> Expr<'e> {
    const SPARE: u32 = LEADING - FRACTION;
    let is_odd = (significand >> SPARE) & 1;
    let rounded = (significand + (is_odd + ((1u32 << (SPARE - 1)) - 1))) >> SPARE;
    // The leading one, and any carry out of it, add themselves to the exponent.
    let finite = ((exponent - 1).resize(Scalar::I64) << FRACTION) + rounded;
    finite.unless(exponent.gt(2 * BIAS), INFINITY)
}

/// As [`round`], for any signed exponent.
fn round_with_underflow<'e>(exponent: Expr<'e>, significand: Expr<'e>) -> Expr<'e> {
    let least = exponent.smax(1);
    round(least, shift_right_sticky(significand, least - exponent))
}
