//! Exponentials, logarithms, powers and hyperbolic functions in software, with C99's special cases.

use std::f64::consts::{LN_2, LOG2_E, LOG10_E, SQRT_2};

use super::precision::{Wide, by_width, factorial, head, nearest_whole, negate_if, polynomial, split};
use super::{Expr, float};
use crate::ir::{Alu, Math};

const WIDE_LN_2: Wide = (LN_2, 2.319_046_813_846_299_6e-17);
const WIDE_LOG2_E: Wide = (LOG2_E, 2.035_527_374_093_103_3e-17);
const WIDE_LOG10_E: Wide = (LOG10_E, 1.098_319_650_216_765e-17);

/// `(e^r - 1 - r) / r^2`, by its Taylor series up to `r^degree / degree!`.
fn exp_series(r: Expr, degree: u32) -> Expr {
    polynomial(r, (2..=degree).map(|n| 1.0 / factorial(n)))
}

/// `e^(high + low) * 2^scale`, where `low` is small or is far below `high`. `rough` is near their sum, and is right
/// where they are not because that is infinite or a NaN.
pub(super) fn exp_of_sum<'e>(high: Expr<'e>, low: Expr<'e>, rough: Expr<'e>, scale: i32) -> Expr<'e> {
    let scalar = high.scalar();
    let (ln_2_head, ln_2_tail) = split(WIDE_LN_2, high);
    let (whole, exponent) = nearest_whole(rough * LOG2_E);
    let (coarse, fine) = high.emitter.exactly(|| (high - whole * ln_2_head, low - whole * ln_2_tail));
    let r = high.emitter.exactly(|| coarse + fine);
    let curve = r * r * exp_series(r, by_width(r, 7, 13));
    let result = high.emitter.exactly(|| {
        let lost = (coarse - r) + fine;
        let near_one = 1.0 + r;
        let significand = near_one + ((1.0 - near_one) + r + (lost + curve));
        let (exponent, half) = (exponent + scale, exponent.sar(1));
        significand * float::power_of_two(scalar, half) * float::power_of_two(scalar, exponent - half)
    });
    let limit = by_width(r, 110.0, 760.0);
    result.unless(rough.gt(limit), f64::INFINITY).unless(rough.lt(-limit), 0.0).unless(rough.is_nan(), rough)
}

pub fn exp(x: Expr) -> Expr {
    exp_of_sum(x, x.like(0.0), x, 0)
}

pub fn exp2(x: Expr) -> Expr {
    let (ln_2_head, ln_2_tail) = split(WIDE_LN_2, x);
    let short = head(x);
    let (high, low) = x.emitter.exactly(|| (short * ln_2_head, (x - short) * LN_2 + short * ln_2_tail));
    exp_of_sum(high, low, x * LN_2, 0)
}

pub fn exp_minus_one(x: Expr) -> Expr {
    let small = float::copy_sign(x + x * x * exp_series(x, by_width(x, 10, 18)), x);
    (exp(x) - 1.0).unless(x.abs().lt(0.75), small)
}

/// The natural logarithm of a positive finite `x`, as a short head and a tail.
fn log_as_sum(x: Expr) -> (Expr, Expr) {
    let (half, exponent) = float::frexp(x);
    let doubled = half.lt(SQRT_2 / 2.0);
    let m = half.unless(doubled, half + half);
    let exponent = exponent.unless(doubled, exponent - 1).convert(Alu::ConvertSToF, x.scalar());

    // ln m = 2 atanh s, where s = (m - 1) / (m + 1).
    let (s, s_head, s_tail) = x.emitter.exactly(|| {
        let (above, below) = (m - 1.0, m + 1.0);
        let inverse = 1.0 / below;
        let (s_head, below_head) = (head(above * inverse), head(below));
        let s_tail = ((above - s_head * below_head) - s_head * (m - (below_head - 1.0))) * inverse;
        (s_head + s_tail, s_head, s_tail)
    });
    let square = s * s;
    let series = s * square * polynomial(square, (1..=by_width(x, 5, 11)).map(|n| 2.0 / f64::from(2 * n + 1)));

    let (ln_2_head, ln_2_tail) = split(WIDE_LN_2, x);
    x.emitter.exactly(|| {
        let (whole, part) = (exponent * ln_2_head, s_head + s_head);
        let high = whole + part;
        let low = (part - (high - whole)) + (s_tail + s_tail + series + exponent * ln_2_tail);
        let short = head(high + low);
        (short, (high - short) + low)
    })
}

/// `finite`, or the logarithm of an `x` that is not positive and finite.
fn log_special<'e>(x: Expr<'e>, finite: Expr<'e>) -> Expr<'e> {
    finite.unless(!float::is_finite(x), x).unless(x.lt(0.0), f64::NAN).unless(x.eq(0.0), f64::NEG_INFINITY)
}

pub fn log(x: Expr) -> Expr {
    let (high, low) = log_as_sum(x);
    log_special(x, x.emitter.exactly(|| high + low))
}

fn log_times(x: Expr, factor: Wide) -> Expr {
    let ((high, low), (factor_head, factor_tail)) = (log_as_sum(x), split(factor, x));
    log_special(x, x.emitter.exactly(|| high * factor_head + (high * factor_tail + low * factor.0)))
}

pub fn log2(x: Expr) -> Expr {
    log_times(x, WIDE_LOG2_E)
}

pub fn log10(x: Expr) -> Expr {
    log_times(x, WIDE_LOG10_E)
}

pub fn log_one_plus(x: Expr) -> Expr {
    let sum = x.emitter.exactly(|| 1.0 + x);
    let (high, low) = log_as_sum(sum);
    // What the sum rounded away is small enough to enter linearly.
    let result = log_special(sum, x.emitter.exactly(|| high + (low + (x - (sum - 1.0)) / sum)));
    result.unless(sum.eq(1.0), x)
}

/// `x^y` for an `x` that is not negative.
pub fn pow<'e>(x: Expr<'e>, y: Expr<'e>) -> Expr<'e> {
    let ((log_head, log_tail), short) = (log_as_sum(x), head(y));
    let (high, low) = x.emitter.exactly(|| (short * log_head, (y - short) * log_head + y * log_tail));
    exp_of_sum(high, low, y * log_special(x, log_head + log_tail), 0).unless(y.eq(0.0) | x.eq(1.0), 1.0)
}

/// C's `pow`.
pub fn pow_of_any_sign<'e>(x: Expr<'e>, y: Expr<'e>) -> Expr<'e> {
    let is_complex = x.lt(0.0) & !x.is_inf() & !y.eq(y.math(Math::Trunc));
    negate_if(float::sign_bit_set(x) & is_odd(y), pow(x.abs(), y)).unless(is_complex, f64::NAN)
}

/// `x^(1/n)` for an `x` that is not negative and a whole `n` other than zero.
pub fn root<'e>(x: Expr<'e>, n: Expr<'e>) -> Expr<'e> {
    let (log_head, log_tail) = log_as_sum(x);
    let high = head(log_head / n);
    let low = x.emitter.exactly(|| ((log_head - high * n) + log_tail) / n);
    exp_of_sum(high, low, log_special(x, log_head + log_tail) / n, 0)
}

/// `e^|x| / 2`, which overflows later than `e^|x|` does.
fn half_exp(x: Expr) -> Expr {
    exp_of_sum(x.abs(), x.like(0.0), x.abs(), -1)
}

pub fn sinh(x: Expr) -> Expr {
    let (size, half) = (x.abs(), half_exp(x));
    let series = polynomial(x * x, (1..=by_width(x, 5, 9)).map(|n| 1.0 / factorial(2 * n + 1)));
    float::copy_sign((half - 0.25 / half).unless(size.lt(1.0), size + size * (x * x) * series), x)
}

pub fn cosh(x: Expr) -> Expr {
    let half = half_exp(x);
    half + 0.25 / half
}

pub fn tanh(x: Expr) -> Expr {
    let grown = exp_minus_one(2.0 * x.abs());
    float::copy_sign((grown / (grown + 2.0)).unless(x.abs().gt(20.0), 1.0), x)
}

/// `ln(1 + usual)`, or `ln(2 size)` where `size` is so large that its square might overflow.
fn inverse_hyperbolic<'e>(size: Expr<'e>, usual: Expr<'e>) -> Expr<'e> {
    let large = size.gt(2f64.powi(30));
    log_one_plus(usual.unless(large, size - 1.0)) + large.select(size.like(LN_2), 0.0)
}

pub fn asinh(x: Expr) -> Expr {
    let size = x.abs();
    float::copy_sign(inverse_hyperbolic(size, size + x * x / (1.0 + (1.0 + x * x).sqrt())), x)
}

pub fn acosh(x: Expr) -> Expr {
    let excess = x.emitter.exactly(|| x - 1.0);
    inverse_hyperbolic(x, excess + (excess * (x + 1.0)).sqrt()).unless(x.lt(1.0), f64::NAN)
}

pub fn atanh(x: Expr) -> Expr {
    let size = x.abs();
    let result = (0.5 * log_one_plus(2.0 * size / (1.0 - size))).unless(size.eq(1.0), f64::INFINITY);
    float::copy_sign(result, x).unless(size.gt(1.0), f64::NAN)
}

/// Whether a float is an odd whole number.
pub fn is_odd(x: Expr) -> Expr {
    x.emitter.exactly(|| (x - 2.0 * (x * 0.5).math(Math::Trunc)).abs().eq(1.0)) & float::is_finite(x)
}
