//! OpenCL's maths and common functions. Halves are computed as 32-bit floats.
//!
//! A function that the IR has stays one instruction, marked as exact, for `software_math` to find if the target's own
//! is too coarse. The `native_` functions are not marked.

use std::f64::consts::{LOG2_10, LOG10_2, PI};

use spirv::OpenclStd100Op;

use crate::formulas::precision::negate_if;
use crate::formulas::{Expr, exponential, float, remainder as remainders, special, trigonometric};
use crate::front::expand::Expansion;
use crate::front::expand::args::{Args, FLOAT, INT};
use crate::ir::{Alu, Math};

impl<'e> Args<'_, 'e> {
    fn real<const N: usize>(&self, formula: impl Fn([Expr<'e>; N]) -> Expr<'e>) -> Expansion {
        self.floats(|operands: [Expr; N]| formula(operands.map(float::widened)).resize(operands[0].scalar()))
    }

    /// As `real`, with a second result that is stored through a pointer: an integer, unless it is `float`.
    fn real_pair<const N: usize>(
        &self,
        float: bool,
        formula: impl Fn([Expr<'e>; N]) -> (Expr<'e>, Expr<'e>),
    ) -> Expansion {
        self.pair_through_pointer(if float { FLOAT } else { INT }, |operands: [Expr; N]| {
            let (scalar, wide) = (operands[0].scalar(), float::widened(operands[0]).scalar());
            let (first, second) = formula(operands.map(|operand| operand.resize(wide)));
            (first.resize(scalar), if float { second.resize(scalar) } else { second })
        })
    }

    /// A function of a float and an integer, which it also gets as a float.
    fn real_and_whole(&self, formula: impl Fn(Expr<'e>, Expr<'e>, Expr<'e>) -> Expr<'e>) -> Expansion {
        self.map([FLOAT, INT], |[x, n]| {
            let wide = float::widened(x);
            formula(wide, n, n.convert(Alu::ConvertSToF, wide.scalar())).resize(x.scalar())
        })
    }
}

fn precise(op: Math, x: Expr) -> Expr {
    x.emitter.exactly(|| x.math(op))
}

fn precise_with<'e>(op: Math, x: Expr<'e>, y: Expr<'e>) -> Expr<'e> {
    x.emitter.exactly(|| x.math_with(op, y))
}

/// The IR's instruction for a function of one float, and whether OpenCL leaves its precision open.
fn direct(op: OpenclStd100Op) -> Option<(Math, bool)> {
    use OpenclStd100Op::*;
    let instruction = match op {
        acos => Math::Acos,
        acosh => Math::Acosh,
        asin => Math::Asin,
        asinh => Math::Asinh,
        atan => Math::Atan,
        atanh => Math::Atanh,
        cos | half_cos | native_cos => Math::Cos,
        cosh => Math::Cosh,
        exp | half_exp | native_exp => Math::Exp,
        exp2 | half_exp2 | native_exp2 => Math::Exp2,
        log | half_log | native_log => Math::Log,
        log2 | half_log2 | native_log2 => Math::Log2,
        sin | half_sin | native_sin => Math::Sin,
        sinh => Math::Sinh,
        tan | half_tan | native_tan => Math::Tan,
        tanh => Math::Tanh,
        _ => return None,
    };
    // Vulkan's exponentials are within the 8192 units in the last place that `half_` allows.
    let exponential = matches!(op, half_exp | half_exp2 | native_exp | native_exp2);
    Some((instruction, exponential || matches!(op, native_cos | native_log | native_log2 | native_sin | native_tan)))
}

pub fn expand(args: &Args, op: OpenclStd100Op) -> Option<Expansion> {
    use OpenclStd100Op::*;
    if let Some((op, coarse)) = direct(op) {
        return Some(args.real(|[x]| if coarse { x.math(op) } else { precise(op, x) }));
    }
    Some(match op {
        ceil => args.floats(|[x]| x.math(Math::Ceil)),
        floor => args.floats(|[x]| x.math(Math::Floor)),
        trunc => args.floats(|[x]| x.math(Math::Trunc)),
        rint => args.floats(|[x]| x.math(Math::RoundEven)),
        round => args.real(|[x]| {
            let whole = x.abs().math(Math::Trunc);
            float::copy_sign(whole.unless((x.abs() - whole).ge(0.5), whole + 1.0), x)
        }),
        fabs => args.floats(|[x]| x.abs()),
        copysign => args.floats(|[x, y]| float::copy_sign(x, y)),
        fmin => args.floats(|[x, y]| x.math_with(Math::NMin, y)),
        fmax => args.floats(|[x, y]| x.math_with(Math::NMax, y)),
        minmag | maxmag => args.floats(|[x, y]| {
            let (tie, first, second) = if op == minmag { (Math::NMin, x, y) } else { (Math::NMax, y, x) };
            x.math_with(tie, y).unless(x.abs().lt(y.abs()), first).unless(y.abs().lt(x.abs()), second)
        }),
        fdim => args.floats(|[x, y]| (x - y).unless(x.le(y), 0.0)),
        mad => args.floats(|[a, b, c]| float::fma(a, b, c)),
        fma => args.floats(|[a, b, c]| args.emitter.exactly(|| float::fma(a, b, c))),
        sqrt | half_sqrt | native_sqrt => args.floats(|[x]| x.sqrt()),
        rsqrt | half_rsqrt | native_rsqrt => args.floats(|[x]| x.math(Math::InverseSqrt)),
        half_divide | native_divide => args.floats(|[x, y]| x / y),
        half_recip | native_recip => args.floats(|[x]| 1.0 / x),

        fmod => args.real(|[x, y]| remainders::truncated(x, y)),
        remainder => args.real(|[x, y]| remainders::nearest(x, y).0),
        remquo => args.real_pair(false, |[x, y]| remainders::nearest(x, y)),
        modf => args.real_pair(true, |[x]| float::modf(x)),
        fract => args.pair_through_pointer(FLOAT, |[x]| fraction_and_floor(x)),
        frexp => args.pair_through_pointer(INT, |[x]| float::frexp(x)),
        ldexp => args.map([FLOAT, INT], |[x, n]| float::ldexp(x, n)),
        ilogb => args
            .floats(|[x]| (float::frexp(x).1 - 1).unless(x.eq(0.0), i32::MIN).unless(!float::is_finite(x), i32::MAX)),
        logb => args.real(|[x]| {
            let exponent = (float::frexp(x).1 - 1).convert(Alu::ConvertSToF, x.scalar());
            exponent.unless(x.eq(0.0), f64::NEG_INFINITY).unless(!float::is_finite(x), x.abs())
        }),
        nan => args.result(FLOAT).and_then(|to| {
            let quiet = to.infinity() | (1 << (to.fraction_bits() - 1));
            args.ints(|[code]| ((code & (to.sign_bit() - 1)) | quiet).bitcast(code.ty().with_scalar(to)))
        }),
        nextafter => args.floats(|[x, y]| next_after(x, y)),

        exp10 => args.real(|[x]| precise_with(Math::Pow, x.like(10.0), x)),
        half_exp10 | native_exp10 => args.real(|[x]| (x * LOG2_10).math(Math::Exp2)),
        expm1 => args.real(|[x]| exponential::exp_minus_one(x)),
        log10 | half_log10 => args.real(|[x]| exponential::log10(x)),
        native_log10 => args.real(|[x]| x.math(Math::Log2) * LOG10_2),
        log1p => args.real(|[x]| exponential::log_one_plus(x)),
        pow => args.real(|[x, y]| {
            let undefined = x.lt(0.0) & !x.is_inf() & y.ne(y.math(Math::Trunc));
            signed_power(x, y, exponential::is_odd(y)).unless(undefined, f64::NAN)
        }),
        pown => args.real_and_whole(|x, n, y| signed_power(x, y, (n & 1).ne(0))),
        powr | half_powr => args.real(|[x, y]| {
            let indeterminate = (y.eq(0.0) & (x.eq(0.0) | x.is_inf())) | (x.eq(1.0) & y.is_inf());
            precise_with(Math::Pow, x.abs(), y).unless(x.lt(0.0) | indeterminate | x.is_nan() | y.is_nan(), f64::NAN)
        }),
        native_powr => args.real(|[x, y]| x.math_with(Math::Pow, y)),
        cbrt => args.real(|[x]| float::copy_sign(exponential::root(x.abs(), x.like(3.0)), x)),
        rootn => args.real_and_whole(|x, n, y| {
            let odd = (n & 1).ne(0);
            let root = negate_if(odd & float::sign_bit_set(x), exponential::root(x.abs(), y));
            root.unless(n.eq(0) | (x.lt(0.0) & !odd), f64::NAN)
        }),
        hypot => args.real(|[x, y]| super::geometry::norm(&[x, y]).unless(x.is_inf() | y.is_inf(), f64::INFINITY)),

        sincos => args.real_pair(true, |[x]| (precise(Math::Sin, x), precise(Math::Cos, x))),
        sinpi => args.real(|[x]| trigonometric::sin_cos_pi(x).0),
        cospi => args.real(|[x]| trigonometric::sin_cos_pi(x).1),
        tanpi => args.real(|[x]| {
            let (sine, cosine) = trigonometric::sin_cos_pi(x);
            sine / cosine
        }),
        atan2 => args.real(|[y, x]| precise_with(Math::Atan2, y, x)),
        asinpi => args.real(|[x]| half_turns(precise(Math::Asin, x))),
        acospi => args.real(|[x]| half_turns(precise(Math::Acos, x))),
        atanpi => args.real(|[x]| half_turns(precise(Math::Atan, x))),
        atan2pi => args.real(|[y, x]| half_turns(precise_with(Math::Atan2, y, x))),

        erf => args.real(|[x]| special::erf(x)),
        erfc => args.real(|[x]| special::erfc(x)),
        tgamma => args.real(|[x]| special::gamma(x)),
        lgamma => args.real(|[x]| special::log_gamma(x).0),
        lgamma_r => args.real_pair(false, |[x]| special::log_gamma(x)),

        fclamp => args.floats(|[x, low, high]| x.math_with(Math::NMax, low).math_with(Math::NMin, high)),
        fmin_common => args.floats(|[x, y]| x.min(y)),
        fmax_common => args.floats(|[x, y]| x.max(y)),
        degrees => args.floats(|[x]| x * (180.0 / PI)),
        radians => args.floats(|[x]| x * (PI / 180.0)),
        mix => args.floats(|[x, y, a]| x + (y - x) * a),
        step => args.floats(|[edge, x]| x.like(1.0).unless(x.lt(edge), 0.0)),
        smoothstep => args.floats(|[low, high, x]| float::smooth_step(low, high, x)),
        sign => args.floats(|[x]| x.unless(x.gt(0.0), 1.0).unless(x.lt(0.0), -1.0).unless(x.is_nan(), 0.0)),
        _ => return None,
    })
}

/// An angle over π. Dividing, unlike multiplying by the inverse, gives right angles exactly where division is exact.
fn half_turns(angle: Expr) -> Expr {
    angle.emitter.exactly(|| angle / PI)
}

/// `x^y`, where `odd` says that `y` is an odd whole number.
fn signed_power<'e>(x: Expr<'e>, y: Expr<'e>, odd: Expr<'e>) -> Expr<'e> {
    if y.as_constant() == y.like(2.0).as_constant() {
        return x * x;
    }
    let size = precise_with(Math::Pow, x.abs(), y).unless(y.eq(0.0) | x.abs().eq(1.0), 1.0);
    negate_if(odd & float::sign_bit_set(x), size.unless(y.is_nan() & x.eq(-1.0), y))
}

fn fraction_and_floor(x: Expr) -> (Expr, Expr) {
    let floor = x.math(Math::Floor);
    let below_one = 1.0 - 0.5f64.powi(x.scalar().fraction_bits() as i32 + 1);
    let fraction = (x - floor).min(below_one).unless(x.is_nan(), x);
    (fraction.unless(x.is_inf() | x.eq(0.0), float::copy_sign(x.like(0.0), x)), floor)
}

/// On bits alone, as a device may flush the denormals that it compares.
fn next_after<'e>(x: Expr<'e>, y: Expr<'e>) -> Expr<'e> {
    let (from, to, sign) = (float::magnitude(x), float::magnitude(y), x.scalar().sign_bit());
    let shrinks = from.gt(to) | (x.bits() ^ y.bits()).slt(0);
    let next = shrinks.select(x.bits() - 1, x.bits() + 1).unless(from.eq(0), (y.bits() & sign) | 1);
    let arrived = x.bits().eq(y.bits()) | (from | to).eq(0) | to.gt(x.scalar().infinity());
    next.unless(arrived, y.bits()).unless(from.gt(x.scalar().infinity()), x.bits()).bitcast(x.ty())
}
