//! Exact remainders of 32- and 64-bit floats, by long division of their significands.

use super::precision::negate_if;
use super::{Expr, float};
use crate::ir::{Alu, Scalar};

/// A positive finite float as a whole significand, and the exponent that [`float::frexp`] gives.
fn unpack(x: Expr) -> (Expr, Expr) {
    let (half, exponent) = float::frexp(x);
    let leading = 1u64 << x.scalar().fraction_bits();
    ((half.bits() & (leading - 1)) | leading, exponent)
}

/// The remainder of `|x| / |y|` rounded towards zero, and the low 32 bits of that quotient.
fn divide<'e>(x: Expr<'e>, y: Expr<'e>) -> [Expr<'e>; 2] {
    let (scalar, size, step) = (x.scalar(), x.abs(), y.abs());
    let precision = scalar.fraction_bits() + 1;
    let ((dividend, from), (divisor, to)) = (unpack(size), unpack(step));
    let [rest, quotient] = x.emitter.per_lane([dividend, divisor, from - to], |[dividend, divisor, gap]| {
        let fits = dividend.ge(divisor);
        let start = [dividend.unless(fits, dividend - divisor), fits.one_if(Scalar::I32), gap];
        let [rest, quotient, _] = x.emitter.iterate(
            start,
            |[.., gap]| gap.slt(1),
            |[rest, quotient, gap]| {
                let shift = gap.min(scalar.bits() - precision);
                let shifted = rest << shift.resize(rest.scalar());
                let digits = shifted / divisor;
                [shifted - digits * divisor, (quotient << shift) + digits.resize(Scalar::I32), gap - shift]
            },
        );
        [rest, quotient]
    });
    let rest = float::ldexp(rest.convert(Alu::ConvertUToF, scalar), to - precision);
    let (undefined, smaller) = (!float::is_finite(x) | y.is_nan() | y.eq(0.0), size.lt(step));
    [rest.unless(smaller, size).unless(undefined, f64::NAN), quotient.unless(smaller | undefined, 0)]
}

/// C's `fmod`.
pub fn truncated<'e>(x: Expr<'e>, y: Expr<'e>) -> Expr<'e> {
    float::copy_sign(divide(x, y)[0], x)
}

/// The remainder that has the sign of `y`.
pub fn floored<'e>(x: Expr<'e>, y: Expr<'e>) -> Expr<'e> {
    let rest = divide(x, y)[0];
    let signs_differ = float::sign_bit_set(x) ^ float::sign_bit_set(y);
    float::copy_sign(rest.unless(signs_differ & rest.gt(0.0), y.abs() - rest), y)
}

/// C's `remquo`: the remainder for the nearest quotient, and that quotient's sign and low seven bits.
pub fn nearest<'e>(x: Expr<'e>, y: Expr<'e>) -> (Expr<'e>, Expr<'e>) {
    let [rest, quotient] = divide(x, y);
    let over = x.emitter.exactly(|| rest - y.abs());
    let round_up = rest.gt(-over) | (rest.eq(-over) & (quotient & 1).ne(0));
    let quotient = (quotient + round_up.one_if(Scalar::I32)) & 0x7f;
    let negative = float::sign_bit_set(x);
    (negate_if(negative, rest.unless(round_up, over)), quotient.unless(negative ^ float::sign_bit_set(y), -quotient))
}
