//! Exact formulas on floats: classes, signs, exponents and fractions.

use super::Expr;
use crate::ir::{Math, Scalar};

/// A narrower float as a 32-bit one, whose bits need no narrow integer. Any other float as it is.
pub fn widened(x: Expr) -> Expr {
    if x.scalar().is_float() && x.width() < 32 { x.resize(Scalar::F32) } else { x }
}

/// The bits of `|x|`, which order as the magnitudes do, with NaNs last.
pub fn magnitude(x: Expr) -> Expr {
    x.bits() & (x.scalar().sign_bit() - 1)
}

pub fn sign_bit_set(x: Expr) -> Expr {
    widened(x).bits().slt(0)
}

pub fn is_finite(x: Expr) -> Expr {
    let x = widened(x);
    magnitude(x).lt(x.scalar().infinity())
}

pub fn is_normal(x: Expr) -> Expr {
    let wide = widened(x);
    let least = (wide.scalar().exponent_bias() - x.scalar().exponent_bias() + 1) << wide.scalar().fraction_bits();
    (magnitude(wide) - least).lt(wide.scalar().infinity() - least)
}

pub fn copy_sign<'e>(x: Expr<'e>, sign: Expr<'e>) -> Expr<'e> {
    let wide = widened(x);
    (magnitude(wide) | (widened(sign).bits() & wide.scalar().sign_bit())).bitcast(wide.ty()).resize(x.scalar())
}

/// Two to the power of a 32-bit `exponent` that a normal float of `scalar` can have.
pub fn power_of_two(scalar: Scalar, exponent: Expr) -> Expr {
    let field = (exponent + scalar.exponent_bias()).resize(scalar.to_int());
    (field << scalar.fraction_bits()).bitcast(exponent.ty().with_scalar(scalar))
}

/// `x * 2^exponent`, rounded once, for any signed `exponent`.
pub fn ldexp<'e>(x: Expr<'e>, exponent: Expr<'e>) -> Expr<'e> {
    let wide = widened(x);
    let bias = wide.scalar().exponent_bias() as i32;
    let mut rest = super::convert::saturate(exponent, true, Scalar::I32, true);
    let steps = [(); 3].map(|()| {
        let step = rest.smax(1 - bias).smin(bias);
        rest = rest - step;
        step
    });
    // With the largest step last, an earlier product is inexact only if the result is zero anyway.
    let steps = steps.into_iter().rev().filter(|step| step.as_constant() != Some(0));
    x.emitter.exactly(|| steps.fold(wide, |x, step| x * power_of_two(wide.scalar(), step))).resize(x.scalar())
}

/// A significand of magnitude in `[0.5, 1)` and a 32-bit exponent; or a zero, an infinity or a NaN, and zero.
pub fn frexp(x: Expr) -> (Expr, Expr) {
    let wide = widened(x);
    let scalar = wide.scalar();
    let (fraction, half) = (scalar.fraction_bits(), scalar.exponent_bias() - 1);
    let denormal = magnitude(wide).lt(1u64 << fraction);
    let normal = wide.unless(denormal, wide * 2f64.powi(fraction as i32));
    let field = (magnitude(normal) >> fraction).resize(Scalar::I32);
    let special = (field - 1).ge(2 * scalar.exponent_bias());
    let significand = ((normal.bits() & !scalar.infinity()) | (half << fraction)).bitcast(wide.ty());
    let exponent = field - field.like(half).unless(denormal, half + u64::from(fraction));
    (significand.unless(special, normal).resize(x.scalar()), exponent.unless(special, 0))
}

/// The fractional and the whole part, both with the sign of `x`.
pub fn modf(x: Expr) -> (Expr, Expr) {
    let whole = x.math(Math::Trunc);
    (copy_sign((x - whole).unless(x.is_inf(), 0.0), x), whole)
}

/// The Hermite step from zero at `low` to one at `high`.
pub fn smooth_step<'e>(low: Expr<'e>, high: Expr<'e>, x: Expr<'e>) -> Expr<'e> {
    let t = ((x - low) / (high - low)).max(0.0).min(1.0);
    t * t * (3.0 - 2.0 * t)
}

pub fn fma<'e>(a: Expr<'e>, b: Expr<'e>, c: Expr<'e>) -> Expr<'e> {
    a.emitter.build(|builder| builder.fma(a.value, b.value, c.value))
}
