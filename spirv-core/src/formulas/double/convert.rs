//! Conversions from and to integers, and rounding to a whole number. Those between floats are in
//! [`convert`](crate::formulas::convert).

use super::{BIAS, FRACTION, SIGN};
use super::{exponent_field, is_nan, is_negative, magnitude, round, shift_left, shift_right, with_sticky};
use crate::formulas::{Expr, integer};
use crate::ir::{Math, Scalar};

/// The float nearest to an integer of any width.
pub fn from_integer(x: Expr, signed: bool) -> Expr {
    let x = x.extend(signed, x.scalar().max(Scalar::I32));
    let size = if signed { x.abs() } else { x };
    let (place, wide) = (integer::highest_bit(size), size.resize(Scalar::I64));
    let nearest = if x.width() <= FRACTION {
        ((place + (BIAS - 1)).resize(Scalar::I64) << FRACTION) + shift_left(wide, FRACTION - place)
    } else {
        let on_top = shift_left(wide, (63 - place) & 63);
        round(place + BIAS, with_sticky(on_top >> 1, on_top & 1))
    };
    let nearest = nearest.unless(x.eq(0), 0);
    if signed { nearest.unless(is_negative(x), nearest | SIGN) } else { nearest }
}

/// Truncates and saturates. A NaN gives zero.
pub fn to_integer(x: Expr, to: Scalar, signed: bool) -> Expr {
    let word = to.max(Scalar::I32);
    let exponent = exponent_field(x) - BIAS;
    let on_top = (((x << (63 - FRACTION)) | SIGN) >> (64 - word.bits())).resize(word);
    let size = on_top >> ((word.bits() - 1 - exponent) & (word.bits() - 1)).resize(word);
    let size = size.unless(exponent.slt(0), 0);

    let value_bits = to.bits() - u32::from(signed);
    let (overflows, greatest) = (!exponent.slt(value_bits), u64::MAX >> (64 - value_bits));
    let if_negative = if signed { (-size).unless(overflows, !greatest) } else { size.like(0) };
    size.unless(overflows, greatest).unless(is_negative(x), if_negative).unless(is_nan(x), 0).resize(to)
}

/// `Floor`, `Ceil`, `Trunc` or `RoundEven`.
pub fn whole(op: Math, x: Expr) -> Expr {
    let (size, exponent) = (magnitude(x), exponent_field(x) - BIAS);
    let fraction = shift_right(x.like((1u64 << FRACTION) - 1), exponent.min(FRACTION));
    // What carries into the whole part just where the magnitude rounds up, and whether one below 1 does so.
    let (carry, reaches_one) = match op {
        Math::RoundEven => {
            let is_odd = (size & (fraction + 1)).ne(0).one_if(Scalar::I64);
            (((fraction >> 1) + is_odd) & fraction, size.gt(0.5f64.to_bits()))
        }
        Math::Floor | Math::Ceil => {
            let away = if op == Math::Floor { is_negative(x) } else { !is_negative(x) };
            (away.select(fraction, 0), away & size.ne(0))
        }
        _ => (x.like(0), is_negative(x).like(0)),
    };
    let small = reaches_one.select(x.like(1f64.to_bits()), 0);
    ((size + carry) & !fraction).unless(exponent.slt(0), small) | (x & SIGN)
}
