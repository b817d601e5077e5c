//! Makes arithmetic give the contract's result on a target that leaves some cases undefined, or gets them wrong.
//!
//! Afterwards no divisor is zero, no signed division overflows, every shift count is below the width, and every float
//! that becomes an integer fits. `SRem`, `SMod` and `FMod` are gone. So are `FRem`, `IsNan`, `IsInf` and unordered
//! comparisons, except from the Kernel flavour, whose floats follow IEEE 754; and `NMin` and `NMax` from WGSL.
//!
//! ```text
//! x / d                      x / max(d, 1)
//! x << n                     x << (n & 31)
//! x != x                     (bits(x) & 0x7fffffff) > 0x7f800000
//! ```
//!
//! Without guards, only what a valid module needs for its own meaning is rewritten.

use super::Context;
use crate::formulas::{Expr, float};
use crate::ir::analysis::Census;
use crate::ir::analysis::ranges::{self, FloatSpan, Known, Range};
use crate::ir::{Alu, Inst, Math, Op, Program, Rewrite, Scalar, Traits, Value, eval};
use crate::{Flavour, Result};

/// An instruction's replacement, and what to count it as.
type Guarded<'e> = Option<(Expr<'e>, &'static str)>;

#[derive(Clone, Copy)]
struct Policy {
    guards: bool,
    flavour: Flavour,
}

/// Whether the instruction's guard depends on the ranges of its operands.
#[inline]
pub fn needs_ranges(program: &Program, inst: &Inst) -> bool {
    let second = || program.constant(inst.args[1]);
    match inst.op {
        Op::Alu(Alu::UDiv | Alu::UMod) => second().is_none_or(|divisor| divisor == 0),
        Op::Math(op) => op == Math::UMin,
        op if op.is(Traits::SHIFT) => second().is_none_or(|count| count >= inst.ty.scalar().bits().into()),
        op => op.is(Traits::DIVISION),
    }
}

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let policy = Policy { guards: cx.guards, flavour: cx.target.flavour };
    let mut known = std::mem::take(&mut cx.ranges);
    // Without its ranges, a minimum merely stays.
    let is_new = |value: Value| {
        let inst = &program[value];
        needs_ranges(program, inst) && known[value].is_empty() && inst.op != Op::Math(Math::UMin)
    };
    if program.instructions().into_iter().any(is_new) {
        known = ranges::operands(program, needs_ranges);
    }
    let is_partial = |inst: &Inst| Census::of(inst).contains(Census::PARTIAL);
    program.rewrite_if(is_partial, |b, value, inst| {
        let (first, last) = (inst.args[0], inst.args[inst.args.len() - 1]);
        if let (Op::Math(Math::UMin), [value, limit]) = (inst.op, &known[value][..]) {
            // The reader cuts bit fields to the width without knowing whether they fit.
            let fits = value.range.bounds(false).1 <= limit.range.bounds(false).0;
            return Ok(if fits && policy.guards { Rewrite::Replace(first) } else { Rewrite::Keep });
        }
        let guarded = b.share(|emitter| {
            let (a, b) = (emitter.expr(first), emitter.expr(last));
            let guarded = match (inst.op, &known[value][..]) {
                (Op::Alu(op), &[Known { range: left, .. }, Known { range: right, .. }]) => {
                    policy.integers(op, (a, left), (b, right))
                }
                _ => policy.floats(inst, a, b),
            };
            guarded.map(|(result, what)| (result.value, what))
        });
        Ok(guarded.map_or(Rewrite::Keep, |(result, what)| {
            cx.changed(what, 1);
            Rewrite::Replace(result)
        }))
    })?;
    Ok(())
}

impl Policy {
    fn integers<'e>(self, op: Alu, (a, left): (Expr<'e>, Range), (b, right): (Expr<'e>, Range)) -> Guarded<'e> {
        use Alu::*;
        const DIVISIONS: &str = "divisions guarded";
        // WGSL rejects a constant that is out of range.
        let guards = self.guards || b.emitter.with(|builder| builder.program[b.value].op.is_constant());
        let by_zero = guards && right.may_be(0);
        let overflows = guards && right.may_be(-1) && left.may_be(a.scalar().sign_bit() as i64);
        let signed_divisor = || match (by_zero, overflows) {
            (false, false) => b,
            (true, false) => b.max(1),
            (_, true) => b.unless(b.eq(0) | b.eq(-1), 1),
        };
        match op {
            UDiv | UMod => by_zero.then(|| (a.alu(op, b.max(1)), DIVISIONS)),
            SDiv => (by_zero || overflows).then(|| {
                let quotient = a.alu(SDiv, signed_divisor());
                (if overflows { quotient.unless(b.eq(-1), -a) } else { quotient }, DIVISIONS)
            }),
            // Vulkan leaves both undefined for a negative operand, but not `SDiv`.
            SRem | SMod => {
                let divisor = signed_divisor();
                let is_power_of_two = !right.may_be_negative() && b.as_constant().is_some_and(u64::is_power_of_two);
                let result = if !left.may_be_negative() && !right.may_be_negative() {
                    a.alu(UMod, divisor)
                } else if op == SMod && is_power_of_two {
                    a & (b - 1)
                } else {
                    let rest = a - a.alu(SDiv, divisor) * divisor;
                    if op == SRem { rest } else { rest.unless(rest.ne(0) & (rest ^ b).slt(0), rest + b) }
                };
                Some((result, "signed remainders rebuilt"))
            }
            _ => {
                (guards && !right.is_below(a.width())).then(|| (a.alu(op, b & (a.width() - 1)), "shift counts masked"))
            }
        }
    }

    fn floats<'e>(self, inst: &Inst, a: Expr<'e>, b: Expr<'e>) -> Guarded<'e> {
        use Alu::*;
        const REMAINDERS: &str = "float remainders rebuilt";
        let (is_kernel, is_wgsl) = (self.flavour == Flavour::Kernel, self.flavour == Flavour::Wgsl);
        match inst.op {
            Op::Alu(op @ (ConvertFToU | ConvertFToS)) if self.guards => {
                saturating(op, a, inst.ty.scalar()).map(|result| (result, "float conversions saturated"))
            }
            Op::Alu(FRem) if !is_kernel => Some((remainder(a, b), REMAINDERS)),
            Op::Alu(FMod) => {
                let rest = if is_kernel { a.alu(FRem, b) } else { remainder(a, b) };
                let signs_differ = float::sign_bit_set(a) ^ float::sign_bit_set(b);
                Some((float::copy_sign(rest.unless(signs_differ & rest.abs().gt(0.0), rest + b), b), REMAINDERS))
            }
            Op::Math(op @ (Math::RoundEven | Math::Trunc | Math::Floor | Math::Ceil))
                if self.guards && !is_kernel && a.scalar() == Scalar::F64 =>
            {
                Some((whole(op, a), "roundings of 64-bit floats rebuilt"))
            }
            Op::Math(op @ (Math::NMin | Math::NMax)) if is_wgsl => {
                let plain = if op == Math::NMin { a.min(b) } else { a.max(b) };
                let result = [(a, b), (b, a)].into_iter().filter(|&(own, _)| span(own).maybe_nan);
                let result = result.fold(plain, |result, (own, other)| result.unless(is_nan(own), other));
                Some((result, "NaN-aware minima and maxima rebuilt"))
            }
            Op::Alu(op) if is_wgsl || self.guards && !is_kernel => {
                exact_test(op, a, b, is_wgsl).map(|result| (result, "NaN and infinity tests made exact"))
            }
            _ => None,
        }
    }
}

fn span(x: Expr) -> FloatSpan {
    x.emitter.with(|b| FloatSpan::of(b.program, x.value, FloatSpan::DEPTH))
}

/// A driver may assume that no float is a NaN, but not that no integer has a NaN's bits.
fn is_nan(x: Expr) -> Expr {
    let x = float::widened(x);
    float::magnitude(x).gt(x.scalar().infinity())
}

fn exact_test<'e>(op: Alu, a: Expr<'e>, b: Expr<'e>, is_wgsl: bool) -> Option<Expr<'e>> {
    use Alu::*;
    let same = a.value == b.value;
    let ordered = match op {
        IsNan => return Some(is_nan(a)),
        IsInf => return Some(float::magnitude(float::widened(a)).eq(float::widened(a).scalar().infinity())),
        FUnordNotEqual | FUnordLessThan | FUnordGreaterThan if same => return Some(is_nan(a)),
        FOrdEqual | FOrdLessThanEqual | FOrdGreaterThanEqual if same => return Some(!is_nan(a)),
        // WGSL does not say what `!=` makes of a NaN.
        FOrdNotEqual if is_wgsl => return Some(a.lt(b) | a.gt(b)),
        FUnordEqual => a.eq(b),
        FUnordNotEqual => !a.eq(b),
        FUnordLessThan => a.lt(b),
        FUnordLessThanEqual => a.le(b),
        FUnordGreaterThan => a.gt(b),
        FUnordGreaterThanEqual => a.ge(b),
        _ => return None,
    };
    Some(ordered | is_nan(a) | is_nan(b))
}

/// Rounds to a whole number by addition. Some drivers take every 64-bit float above 2^24 to be whole already.
fn whole(op: Math, x: Expr) -> Expr {
    let all_whole = 2f64.powi(x.scalar().fraction_bits() as i32);
    let size = x.abs();
    x.emitter.exactly(|| {
        // One of the two neighbours, whichever way the module's rounding mode goes.
        let near = (size + all_whole) - all_whole;
        let below = near.unless(near.gt(size), near - 1.0);
        let fraction = size - below;
        let up = match op {
            Math::Floor => fraction.gt(0.0) & x.lt(0.0),
            Math::Ceil => fraction.gt(0.0) & x.gt(0.0),
            Math::RoundEven => fraction.gt(0.5) | (fraction.eq(0.5) & ((below + all_whole).bits() & 1).ne(0)),
            _ => x.lt(0.0).like(0),
        };
        size.lt(all_whole).select(float::copy_sign(below.unless(up, below + 1.0), x), x)
    })
}

/// `FRem` by the formula that gives its precision in Vulkan, with a correction for a quotient that is one off.
fn remainder<'e>(x: Expr<'e>, y: Expr<'e>) -> Expr<'e> {
    let (size, step) = (float::widened(x).abs(), float::widened(y).abs());
    let rest = float::fma(-(size / step).math(Math::Floor), step, size);
    let rest = rest.unless(rest.lt(0.0), rest + step).unless(rest.ge(step), rest - step).unless(size.lt(step), size);
    let mut rest = float::copy_sign(rest, float::widened(x));
    if span(y).may_be_zero() {
        rest = rest.unless(step.eq(0.0), f64::NAN);
    }
    rest.resize(x.scalar())
}

/// The conversion of `x` to the nearest integer of type `to`, unless `x` is known to fit.
fn saturating(op: Alu, x: Expr, to: Scalar) -> Option<Expr> {
    let value_bits = to.bits() - u32::from(op == Alu::ConvertFToS);
    let beyond = 2f64.powi(value_bits as i32);
    let least = if op == Alu::ConvertFToS { -beyond } else { 0.0 };
    let span = span(x);
    let (too_low, too_high) = (span.low < least, span.high >= beyond);
    if !(too_low || too_high || span.maybe_nan) {
        return None;
    }
    let wide = float::widened(x);
    let mut clamped = if span.maybe_nan { wide.unless(is_nan(wide), 0.0) } else { wide };
    if too_low {
        clamped = clamped.max(least);
    }
    if too_high {
        clamped = clamped.min(eval::from_f64(wide.scalar(), beyond) - 1);
    }
    let result = clamped.convert(op, to.max(Scalar::I32)).resize(to);
    // The float just below the limit truncates to the greatest integer only if it has that many bits.
    let falls_short = too_high && value_bits > wide.scalar().fraction_bits() + 1;
    Some(if falls_short { result.unless(wide.ge(beyond), u64::MAX >> (64 - value_bits)) } else { result })
}
