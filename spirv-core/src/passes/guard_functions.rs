//! Gives the maths functions C's results outside their domains and at special values, where Vulkan and WGSL leave them
//! undefined or drivers overflow on the way. OpenCL's functions have those results already.
//!
//! Nothing is added for a case that the module's fast-math flags waive, or that the operand's range rules out. Runs
//! before `software_math` and `guard_arithmetic`.
//!
//! ```text
//! sqrt(x)    =>    x < 0 ? NaN : sqrt(x)
//! ```

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, LN_2, PI};

use super::Context;
use super::software_math;
use crate::formulas::precision::negate_if;
use crate::formulas::{Expr, exponential, float};
use crate::ir::analysis::ranges::FloatSpan;
use crate::ir::{Math, Op, Program, Rewrite, Scalar, Specials};
use crate::{Feature, Flavour, Result};

/// From here on `tanh` rounds to one in 32 bits, and `e^2x` is still far from overflowing.
const TANH_SATURATES: f64 = 10.0;
/// From here on `x * x ± 1` is `x * x`.
const SQUARE_SWAMPS_ONE: f64 = 1e9;

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    if !cx.guards || cx.target.flavour == Flavour::Kernel {
        return Ok(());
    }
    let mut count = 0;
    program.rewrite(|b, value, inst| {
        let Op::Math(op) = inst.op else { return Ok(Rewrite::Keep) };
        if !inst.ty.scalar().is_float() || inst.specials == Specials::Waived && op != Math::Tanh {
            return Ok(Rewrite::Keep);
        }
        // The software functions have C's results, but for a negative base. Those of emulated doubles have that too.
        let is_emulated_double = inst.ty.scalar() == Scalar::F64 && !cx.target.has(Feature::Float64);
        if is_emulated_double || software_math::takes(inst) && op != Math::Pow {
            return Ok(Rewrite::Keep);
        }
        let spans = [0, inst.args.len() - 1].map(|at| FloatSpan::of(b.program, inst.args[at], FloatSpan::DEPTH));
        if matches!(op, Math::FMin | Math::FMax) && spans.iter().any(|span| span.maybe_nan) {
            b.program[value].op = Op::Math(if op == Math::FMin { Math::NMin } else { Math::NMax });
        }
        if !needs_guard(op, spans) {
            return Ok(Rewrite::Keep);
        }
        count += 1;
        b.exact &= software_math::takes(inst);
        let result = b.formula([inst.args[0], inst.args[inst.args.len() - 1]], |[x, y]| {
            // Halves would overflow within a driver's formula.
            let operands =
                [(x, spans[0]), (y, spans[1])].map(|(value, span)| Operand { value: float::widened(value), span });
            guarded(op, operands).resize(x.scalar())
        });
        Ok(Rewrite::Replace(result))
    })?;
    cx.changed("maths functions guarded", count);
    Ok(())
}

fn needs_guard(op: Math, [x, y]: [FloatSpan; 2]) -> bool {
    use Math::*;
    let within = |low: f64, high: f64| !x.maybe_nan && low <= x.low && x.high <= high;
    match op {
        Sqrt => x.may_be_negative(),
        InverseSqrt => x.may_be_negative() || x.may_be_zero(),
        Log | Log2 => x.may_be_negative() || x.may_be_zero() || !x.is_finite(),
        Pow => x.may_be_negative() || x.may_be_zero() || !x.is_finite() || !y.is_finite(),
        Asin | Acos => !within(-1.0, 1.0),
        Atanh => !within(-0.999, 0.999),
        Acosh => !within(1.0, SQUARE_SWAMPS_ONE),
        Tanh => !within(-TANH_SATURATES, TANH_SATURATES),
        Sinh | Cosh | Tan | Atan => !x.is_finite(),
        Asinh | Atan2 => true,
        _ => false,
    }
}

#[derive(Clone, Copy)]
struct Operand<'e> {
    value: Expr<'e>,
    span: FloatSpan,
}

impl<'e> Operand<'e> {
    /// `test` of the value if that is `possible`, and else a constant false, which folds away what it would select.
    fn when(self, possible: bool, test: impl FnOnce(Expr<'e>) -> Expr<'e>) -> Expr<'e> {
        let x = self.value;
        if possible { test(x) } else { x.emitter.constant(x.ty().with_scalar(Scalar::Bool), 0) }
    }

    fn is_negative(self) -> Expr<'e> {
        self.when(self.span.may_be_negative(), |x| x.lt(0.0))
    }

    fn is_zero(self) -> Expr<'e> {
        self.when(self.span.may_be_zero(), |x| x.eq(0.0))
    }

    fn is_nan(self) -> Expr<'e> {
        self.when(self.span.maybe_nan, Expr::is_nan)
    }

    fn is_infinite(self) -> Expr<'e> {
        self.when(self.span.may_be_infinite(), Expr::is_inf)
    }

    fn is_not_finite(self) -> Expr<'e> {
        self.when(!self.span.is_finite(), |x| !float::is_finite(x))
    }
}

fn guarded<'e>(op: Math, [first, second]: [Operand<'e>; 2]) -> Expr<'e> {
    use Math::*;
    let x = first.value;
    let with_sign = |size: f64| float::copy_sign(x.like(size), x);
    match op {
        Sqrt => x.sqrt().unless(first.is_negative(), f64::NAN),
        InverseSqrt => {
            x.math(op).unless(first.is_zero(), with_sign(f64::INFINITY)).unless(first.is_negative(), f64::NAN)
        }
        Log | Log2 => (x.math(op).unless(first.is_not_finite(), x))
            .unless(first.is_negative(), f64::NAN)
            .unless(first.is_zero(), f64::NEG_INFINITY),
        Pow => power(first, second),
        Asin | Acos => x.math(op).unless(x.abs().gt(1.0) | first.is_nan(), f64::NAN),
        Atanh => (x.math(op).unless(x.abs().eq(1.0), with_sign(f64::INFINITY)))
            .unless(x.abs().gt(1.0) | first.is_nan(), f64::NAN),
        Acosh => inverse_hyperbolic(op, x).unless(first.is_not_finite(), x).unless(x.lt(1.0), f64::NAN),
        Asinh => float::copy_sign(inverse_hyperbolic(op, x.abs()), x).unless(first.is_not_finite(), x),
        Tanh => x.math(op).unless(x.abs().gt(TANH_SATURATES), with_sign(1.0)).unless(first.is_nan(), x),
        Sinh => x.math(op).unless(first.is_not_finite(), x),
        Cosh => x.math(op).unless(first.is_not_finite(), x.abs()),
        Tan => x.math(op).unless(first.is_not_finite(), f64::NAN),
        Atan => x.math(op).unless(first.is_infinite(), with_sign(FRAC_PI_2)).unless(first.is_nan(), x),
        _ => angle(first, second),
    }
}

/// Of a `size` that is not negative. A driver's own formula squares it.
fn inverse_hyperbolic(op: Math, size: Expr) -> Expr {
    size.math(op).unless(size.gt(SQUARE_SWAMPS_ONE), size.math(Math::Log) + LN_2)
}

fn power<'e>(base: Operand<'e>, exponent: Operand<'e>) -> Expr<'e> {
    let (x, y) = (base.value, exponent.value);
    if y.as_constant() == y.like(2.0).as_constant() {
        return x * x;
    }
    let size = x.abs();
    // With a zero or an infinity on either side, the result is one of them too.
    let is_extreme = base.is_zero() | base.is_infinite() | exponent.is_infinite();
    let grows = !(size.gt(1.0) ^ y.gt(0.0));
    let magnitude = (size.math_with(Math::Pow, y).unless(is_extreme, grows.select(x.like(f64::INFINITY), 0.0)))
        .unless(size.eq(1.0) & exponent.is_infinite(), 1.0);
    let has_sign = base.when(base.span.may_be_negative() || base.span.may_be_zero(), float::sign_bit_set);
    let is_complex = base.is_negative() & !base.is_infinite() & y.ne(y.math(Math::Trunc));
    let is_one = exponent.is_zero() | exponent.when(exponent.span.maybe_nan, |_| x.eq(1.0));
    negate_if(has_sign & exponential::is_odd(y), magnitude)
        .unless(is_complex | base.is_nan() | exponent.is_nan(), f64::NAN)
        .unless(is_one, 1.0)
}

/// `atan2`. On an axis, and at infinity, the signs alone decide it.
fn angle<'e>(rise: Operand<'e>, run: Operand<'e>) -> Expr<'e> {
    let (y, x) = (rise.value, run.value);
    let backwards = float::sign_bit_set(x);
    let (is_flat, is_steep) = (rise.is_zero() | run.is_infinite(), run.is_zero() | rise.is_infinite());
    let size = (x.like(FRAC_PI_2).unless(is_flat, backwards.select(x.like(PI), 0.0)))
        .unless(rise.is_infinite() & run.is_infinite(), backwards.select(x.like(3.0 * FRAC_PI_4), FRAC_PI_4));
    (y.math_with(Math::Atan2, x).unless(is_flat | is_steep, float::copy_sign(size, y)))
        .unless(rise.is_nan() | run.is_nan(), f64::NAN)
}
