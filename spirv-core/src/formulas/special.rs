//! The error and gamma functions in software.

use std::f64::consts::{FRAC_2_SQRT_PI, PI};

use super::exponential::{exp_of_sum, is_odd, log, log_one_plus};
use super::precision::{alternating, by_width, factorial, head, polynomial};
use super::{Expr, float, trigonometric};
use crate::ir::{Math, Scalar};

/// Chebyshev interpolants of `(1 + 2x) e^(x²) erfc(x)` in `t = (x - 3) / (x + 3)`, for `t` from -0.72 to 0.81.
const ERFC_SINGLE: &[f64] = &[
    1.253008055241648,
    -0.13562104834887165,
    -0.047561983773640466,
    0.1296431378333919,
    -0.11927867054378669,
    0.06832826702200027,
    -0.023742511598159922,
    0.002444498711903717,
    0.001824580369917642,
    -0.0006178607625379329,
    -5.1536555799622515e-05,
];
const ERFC_DOUBLE: &[f64] = &[
    1.2530080582697296,
    -0.13562110612458136,
    -0.0475622943534504,
    0.12964515870278576,
    -0.1192736634153364,
    0.06830802734299232,
    -0.023770514917710026,
    0.0025293918338891524,
    0.001888690342133627,
    -0.0007798324497182811,
    -0.00010515961713183038,
    0.00012510041733466596,
    4.948286050867769e-06,
    -2.010456038851426e-05,
    -7.265672930655164e-07,
    3.4817806731782856e-06,
    3.439509454497199e-07,
    -6.298001063739035e-07,
    -1.2083636652948415e-07,
    1.1146158678991785e-07,
    2.256882657911408e-08,
    -1.521633033140763e-08,
];

/// Chebyshev interpolants of `(1 / Γ(1 + t) - 1) / t`, for `t` from -0.5 to 0.5.
const GAMMA_SINGLE: &[f64] = &[
    0.577215671771469,
    -0.6558780754078866,
    -0.042003513788776176,
    0.16653910904054833,
    -0.04218022398858772,
    -0.009631929144338228,
    0.007107919348621729,
    -0.0011013677517448977,
];
const GAMMA_DOUBLE: &[f64] = &[
    0.5772156649015329,
    -0.6558780715202536,
    -0.0420026350340953,
    0.16653861138224896,
    -0.04219773455553454,
    -0.009621971526040088,
    0.007218943246239921,
    -0.0011651676268270008,
    -0.00021524166605274466,
    0.00012805062395872252,
    -2.0134933638703093e-05,
    -1.2522789061953959e-06,
    1.1334404156830634e-06,
    -2.0089029426546426e-07,
    5.012871942505546e-09,
];

/// The coefficients of Stirling's series, which come from the Bernoulli numbers.
const STIRLING: [f64; 6] = [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0, -691.0 / 360360.0];

/// `erf(x)` for `|x|` up to one.
fn erf_series(x: Expr) -> Expr {
    let coefficient = |n: u32| FRAC_2_SQRT_PI * alternating(n) / (factorial(n) * f64::from(2 * n + 1));
    x * polynomial(x * x, (0..=by_width(x, 10, 18)).map(coefficient))
}

/// `erfc(|x|)` for `|x|` from one half.
fn erfc_tail(x: Expr) -> Expr {
    let size = x.abs().unless(x.abs().gt(28.0), 28.0);
    let short = head(size);
    let (high, low) = x.emitter.exactly(|| (-(short * short), (short - size) * (short + size)));
    let fit = polynomial((size - 3.0) / (size + 3.0), by_width(x, ERFC_SINGLE, ERFC_DOUBLE).iter().copied());
    exp_of_sum(high, low, -(size * size), 0) * (fit / (1.0 + 2.0 * size))
}

pub fn erf(x: Expr) -> Expr {
    float::copy_sign(1.0 - erfc_tail(x), x).unless(x.abs().lt(1.0), erf_series(x)).unless(x.is_nan(), x)
}

pub fn erfc(x: Expr) -> Expr {
    let tail = erfc_tail(x);
    tail.unless(x.lt(0.0), 2.0 - tail).unless(x.abs().lt(0.5), 1.0 - erf_series(x)).unless(x.is_nan(), x)
}

/// `[excess, product]` such that `Γ(x)` is `product / (1 + excess)` if `x > 0.5`, else `1 / product / (1 + excess)`.
/// The product stops after `most` factors. Each of them is exact.
fn gamma_by_recurrence(x: Expr, most: f64) -> [Expr; 2] {
    let whole = x.math(Math::RoundEven);
    let t = x.emitter.exactly(|| x - whole);
    let rising = whole.gt(0.0);
    let (first, step) = (rising.select(t + 1.0, t), rising.select(x.like(1.0), -1.0));
    let count = rising.select(whole - 1.0, 1.0 - whole).min(most).unless(x.is_nan(), 0.0);
    let [product] = x.emitter.per_lane([first, step, count], |[first, step, count]| {
        let next = |[product, factor, left]: [_; 3]| -> [Expr; 3] { [product * factor, factor + step, left - 1.0] };
        let start = [first.like(1.0), first, count];
        [x.emitter.exactly(|| x.emitter.iterate(start, |[.., left]| left.le(0.0), next))[0]]
    });
    [t * polynomial(t, by_width(x, GAMMA_SINGLE, GAMMA_DOUBLE).iter().copied()), product]
}

/// Whether `x` is zero or a negative whole number, where Γ has a pole.
fn is_pole(x: Expr) -> Expr {
    x.le(0.0) & x.eq(x.math(Math::Floor))
}

pub fn gamma(x: Expr) -> Expr {
    let [excess, product] = gamma_by_recurrence(x, 200.0);
    let result = product.unless(x.le(0.5), 1.0 / product) / (1.0 + excess);
    let infinite = x.eq(0.0) | x.gt(200.0);
    result.unless(is_pole(x), f64::NAN).unless(infinite, float::copy_sign(x.like(f64::INFINITY), x))
}

/// `ln |Γ(x)|`, and the sign of `Γ(x)` as a 32-bit integer, which is zero at a pole.
pub fn log_gamma(x: Expr) -> (Expr, Expr) {
    let size = x.abs();
    let large = size.gt(16.0);
    let [excess, product] = gamma_by_recurrence(x.unless(large, 1.0), 18.0);
    let logarithm = log(large.select(size, product.abs()));
    let near = logarithm.unless(x.le(0.5), -logarithm) - log_one_plus(excess);

    let inverse = 1.0 / size;
    let series = inverse * polynomial(inverse * inverse, STIRLING.into_iter().take(by_width(x, 2, 6)));
    let far = (size - 0.5) * (logarithm - 1.0) + (series + 0.5 * ((2.0 * PI).ln() - 1.0));
    let reflected = -log(trigonometric::sin_cos_pi(x).0.abs() * size * (1.0 / PI)) - far;

    let result = near.unless(large, far.unless(x.lt(0.0), reflected)).unless(is_pole(x) | x.is_inf(), f64::INFINITY);
    let negative = x.lt(0.0) & is_odd(x.math(Math::Floor));
    (result, (!is_pole(x)).one_if(Scalar::I32).unless(negative & !is_pole(x), -1))
}
