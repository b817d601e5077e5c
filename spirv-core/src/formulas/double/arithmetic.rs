//! Sums, products, quotients and square roots.

use super::{BIAS, FRACTION, INFINITY, LEADING, NAN, SIGN, Unpacked};
use super::{is_infinite, is_nan, is_negative, is_zero, magnitude};
use super::{round, round_with_underflow, shift_left, shift_right_sticky, with_sticky};
use crate::formulas::{Expr, integer};
use crate::ir::Scalar;

pub fn add<'e>(a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    let is_swapped = magnitude(a).lt(magnitude(b));
    let (greater, lesser) = (is_swapped.select(b, a), is_swapped.select(a, b));
    let subtracts = is_negative(a ^ b);
    let (first, second) = (Unpacked::of(greater), Unpacked::of(lesser));

    // One bit is left free for a carry.
    let [upper, lower] = [first, second].map(|term| term.significand << (LEADING - 1 - FRACTION));
    let lower = shift_right_sticky(lower, first.exponent - second.exponent);
    let sum = upper + lower.unless(subtracts, -lower);
    // A denormal result moves up only as far as the least exponent.
    let shift = (LEADING - integer::highest_bit(sum)).min(first.exponent);
    let rounded = round(first.exponent + 1 - shift, shift_left(sum, shift)) | (greater & SIGN);

    let is_invalid = is_nan(greater) | (is_infinite(lesser) & subtracts);
    rounded.unless(sum.eq(0), a & b & SIGN).unless(is_infinite(greater), greater).unless(is_invalid, NAN)
}

/// Rounds a significand whose leading one is at [`LEADING`], as the exponent assumes, or is one place below.
fn round_ratio<'e>(exponent: Expr<'e>, significand: Expr<'e>) -> Expr<'e> {
    let is_short = significand.lt(1u64 << LEADING);
    round_with_underflow(exponent - is_short.one_if(Scalar::I32), significand.unless(is_short, significand << 1))
}

/// Gives a product or a quotient its sign and its special values. One that both vanishes and overflows is a NaN.
fn with_specials<'e>(finite: Expr<'e>, [a, b]: [Expr<'e>; 2], vanishes: Expr<'e>, overflows: Expr<'e>) -> Expr<'e> {
    let signed = finite.unless(vanishes, 0).unless(overflows, INFINITY) | ((a ^ b) & SIGN);
    signed.unless(is_nan(a) | is_nan(b) | (vanishes & overflows), NAN)
}

pub fn multiply<'e>(a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    let (first, second) = (Unpacked::normalized(a), Unpacked::normalized(b));
    let (x, y) = (first.significand << (LEADING - FRACTION), second.significand << (63 - FRACTION));
    let product = with_sticky(integer::high_product(false, x, y), x * y);
    let finite = round_ratio(first.exponent + second.exponent - (BIAS - 1), product);
    with_specials(finite, [a, b], is_zero(a) | is_zero(b), is_infinite(a) | is_infinite(b))
}

/// The leading `bits` of the fraction of a ratio below two, or one less.
///
/// `numerator * inverse` must be the ratio times 2^31, and be too small by less than 2^(31 - bits).
fn next_digit<'e>(numerator: Expr<'e>, inverse: Expr<'e>, bits: u32) -> Expr<'e> {
    ((numerator.resize(Scalar::I32) * inverse) >> (31 - bits)).resize(Scalar::I64)
}

/// Long division. Each digit comes from the top 16 bits of both sides and is never too large, so the remainder stays
/// below twice the divisor, and is exact although its terms wrap.
pub fn divide<'e>(a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    const DIGITS: u32 = 5;
    const DIGIT_BITS: u32 = 11;
    let (first, second) = (Unpacked::normalized(a), Unpacked::normalized(b));
    let divisor = second.significand;
    let inverse = u32::MAX / ((divisor >> 37).resize(Scalar::I32) + 1);
    let (mut quotient, mut rest) = (a.like(0), first.significand);
    for _ in 0..DIGITS {
        let digit = next_digit(rest >> 38, inverse, DIGIT_BITS);
        quotient = (quotient << DIGIT_BITS) + digit;
        rest = (rest << DIGIT_BITS) - digit * divisor;
    }
    let falls_short = rest.ge(divisor);
    let quotient = (quotient + falls_short.one_if(Scalar::I64)) << (LEADING - DIGITS * DIGIT_BITS);
    let quotient = with_sticky(quotient, rest.unless(falls_short, rest - divisor));

    let finite = round_ratio(first.exponent - second.exponent + BIAS, quotient);
    with_specials(finite, [a, b], is_zero(a) | is_infinite(b), is_infinite(a) | is_zero(b))
}

/// Starts from a root of 16 bits, and adds digits as [`divide`] does: the root is always too small by less than two.
pub fn square_root<'e>(x: Expr<'e>) -> Expr<'e> {
    const DIGITS: u32 = 4;
    const DIGIT_BITS: u32 = 10;
    /// The bits of the radicand below its top word.
    const BELOW: u32 = FRACTION + 2 - 32;
    let Unpacked { exponent, significand } = Unpacked::normalized(x);
    let radicand = significand.unless((exponent & 1).eq(0), significand << 1);

    // Heron's method from a tangent ends at the whole root of the top word, or one above it.
    let top = (radicand >> BELOW).resize(Scalar::I32);
    let estimate = (0..3).fold((top >> 17) + (1u32 << 15), |root, _| (root + top / root) >> 1);
    let inverse = u32::MAX / (estimate + 1);

    // What the square of a root with `extra` more bits leaves. It is small, so both terms may wrap.
    let remainder = |root: Expr<'e>, extra: u32| {
        let scaled = if 2 * extra < BELOW { radicand >> (BELOW - 2 * extra) } else { radicand << (2 * extra - BELOW) };
        scaled - root * root
    };
    let mut root = (estimate - 1).resize(Scalar::I64);
    for extra in (0..DIGITS).map(|digit| digit * DIGIT_BITS) {
        root = (root << DIGIT_BITS) + next_digit(remainder(root, extra) >> (extra + 2), inverse, DIGIT_BITS);
    }
    let (rest, step) = (remainder(root, DIGITS * DIGIT_BITS), (root << 1) | 1);
    let falls_short = rest.ge(step);
    let root = (root + falls_short.one_if(Scalar::I64)) << (LEADING - 15 - DIGITS * DIGIT_BITS);
    let finite = round((exponent + BIAS) >> 1, with_sticky(root, rest.unless(falls_short, rest - step)));

    // Every negative number and every NaN has greater bits than infinity.
    finite.unless(x.gt(INFINITY), NAN).unless(is_zero(x) | x.eq(INFINITY), x)
}
