//! The fused multiply-add, whose sum has 128 bits.

use super::{BIAS, FRACTION, INFINITY, LEADING, NAN, SIGN, Unpacked};
use super::{is_infinite, is_nan, is_negative, is_zero, round_with_underflow, shift_left, shift_right, with_sticky};
use crate::formulas::{Expr, integer};
use crate::ir::Scalar;

/// The place of one in the product of two significands, which leaves room for a sign and for carries.
const UNIT: u32 = 2 * LEADING;

/// A 128-bit integer.
#[derive(Clone, Copy)]
struct Wide<'e> {
    high: Expr<'e>,
    low: Expr<'e>,
}

impl<'e> Wide<'e> {
    fn unless(self, condition: Expr<'e>, other: Self) -> Self {
        Self { high: self.high.unless(condition, other.high), low: self.low.unless(condition, other.low) }
    }

    fn plus(self, other: Self) -> Self {
        let low = self.low + other.low;
        Self { high: self.high + other.high + low.lt(self.low).one_if(Scalar::I64), low }
    }

    fn negate_if(self, condition: Expr<'e>) -> Self {
        self.unless(condition, Self { high: !self.high + self.low.eq(0).one_if(Scalar::I64), low: -self.low })
    }

    /// By any count, of a number below 2^127.
    fn shift_right_sticky(self, count: Expr<'e>) -> Self {
        let count = count.min(127);
        let moved = Self { high: self.high.like(0), low: with_sticky(self.high, self.low) };
        let (Self { high, low }, count) = (self.unless(count.ge(64), moved), count & 63);
        // In two steps, as one of 64 is undefined.
        let leaving = |word: Expr<'e>| shift_left(word << 1, 63 - count);
        Self { high: shift_right(high, count), low: with_sticky(shift_right(low, count) | leaving(high), leaving(low)) }
    }

    /// The place of the leading one of a number from 1 to 2^127, and the bits from there on as a significand.
    fn normalized(self) -> (Expr<'e>, Expr<'e>) {
        let is_small = self.high.eq(0);
        let in_word = integer::highest_bit(self.high.unless(is_small, self.low));
        let place = is_small.select(in_word, in_word + 64);
        let count = 64 + LEADING - place;
        let moved = Self { high: self.low, low: self.low.like(0) };
        let (Self { high, low }, count) = (self.unless(count.ge(64), moved), count & 63);
        (place, with_sticky(shift_left(high, count) | shift_right(low >> 1, 63 - count), shift_left(low, count)))
    }
}

/// `a * b + c`, rounded once.
pub fn multiply_add<'e>(a: Expr<'e>, b: Expr<'e>, c: Expr<'e>) -> Expr<'e> {
    let [first, second, third] = [a, b, c].map(Unpacked::normalized);
    let [x, y] = [first, second].map(|factor| factor.significand << (LEADING - FRACTION));
    let product = Wide { high: integer::high_product(false, x, y), low: x * y };
    let addend = Wide { high: third.significand << (UNIT - 64 - FRACTION), low: c.like(0) };
    let product_exponent = first.exponent + second.exponent - BIAS;
    let addend_exponent = third.exponent.unless(is_zero(c), product_exponent);

    // Both terms end in many zeros, so bits are lost only where the terms are too far apart to cancel.
    let gap = product_exponent - addend_exponent;
    let addend_leads = gap.slt(0);
    let (upper, lower) = (product.unless(addend_leads, addend), addend.unless(addend_leads, product));
    let product_sign = (a ^ b) & SIGN;
    let subtracts = is_negative(product_sign ^ c);
    let sum = upper.plus(lower.shift_right_sticky(gap.abs()).negate_if(subtracts));
    let (place, significand) = sum.negate_if(is_negative(sum.high)).normalized();
    let sign = (product_sign.unless(addend_leads, c) ^ sum.high) & SIGN;
    let exponent = product_exponent.smax(addend_exponent) + place - UNIT;
    let finite = (round_with_underflow(exponent, significand) | sign).unless((sum.high | sum.low).eq(0), 0);

    let (vanishes, overflows) = (is_zero(a) | is_zero(b), is_infinite(a) | is_infinite(b));
    let is_invalid = is_nan(a) | is_nan(b) | is_nan(c) | (overflows & (vanishes | (is_infinite(c) & subtracts)));
    (finite.unless(vanishes | is_infinite(c), c.unless(is_zero(c), c & product_sign)))
        .unless(overflows, product_sign | INFINITY)
        .unless(is_invalid, NAN)
}
