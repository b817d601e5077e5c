//! Conversions that saturate, or that round in a given direction. None depends on how a device rounds.

use spirv::FPRoundingMode::{self, RTE, RTN, RTP, RTZ};

use super::{Expr, float, integer};
use crate::ir::{Alu, Math, Scalar};

/// The integer of type `to` that is nearest to `x`.
pub fn saturate(x: Expr, from_signed: bool, to: Scalar, to_signed: bool) -> Expr {
    let greatest = |scalar: Scalar, signed: bool| scalar.mask() >> u32::from(signed);
    let mut clamped = x;
    if from_signed && (!to_signed || to.bits() < x.width()) {
        clamped = clamped.smax(if to_signed { to.sign_bit().wrapping_neg() } else { 0 });
    }
    let limit = greatest(to, to_signed);
    if limit < greatest(x.scalar(), from_signed) {
        clamped = if from_signed { clamped.smin(limit) } else { clamped.min(limit) };
    }
    clamped.extend(from_signed, to)
}

/// Rounds a float so that a conversion, which truncates, gives the integer that `mode` asks for.
pub fn round_for_integer(x: Expr, mode: FPRoundingMode) -> Expr {
    match mode {
        RTE => x.math(Math::RoundEven),
        RTZ => x,
        RTP => x.math(Math::Ceil),
        RTN => x.math(Math::Floor),
    }
}

/// Whether a directed `mode` rounds an inexact magnitude up.
fn rounds_away(mode: FPRoundingMode, negative: Expr) -> Expr {
    match mode {
        RTP => !negative,
        RTN => negative,
        RTE | RTZ => negative.like(0),
    }
}

pub fn integer_to_float(x: Expr, signed: bool, to: Scalar, mode: FPRoundingMode) -> Expr {
    if to == Scalar::F16 {
        // Two roundings in one direction are one rounding, and what 32 bits round to nearest overflows 16.
        return narrow(integer_to_float(x, signed, Scalar::F32, mode), to, mode);
    }
    if mode == RTE || x.width() <= to.fraction_bits() {
        return x.convert(if signed { Alu::ConvertSToF } else { Alu::ConvertUToF }, to);
    }
    let (size, negative) = if signed { (x.abs(), x.slt(0)) } else { (x, x.slt(0).like(0)) };
    let dropped = (integer::highest_bit(size) - to.fraction_bits()).smax(0).resize(x.scalar());
    let kept = (size >> dropped) << dropped;
    let truncated = kept.convert(Alu::ConvertUToF, to);
    let step = (kept.ne(size) & rounds_away(mode, negative)).one_if(to.to_int());
    let rounded = (truncated.bits() + step).bitcast(truncated.ty());
    rounded.unless(negative, -rounded)
}

/// Rounds a float to the narrower type `to`.
pub fn narrow(x: Expr, to: Scalar, mode: FPRoundingMode) -> Expr {
    narrow_bits(x, to, mode).bitcast(x.ty().with_scalar(to))
}

/// The bits of [`narrow`], computed with no float of the narrower type.
pub fn narrow_bits(x: Expr, to: Scalar, mode: FPRoundingMode) -> Expr {
    let from = x.scalar();
    let (fraction, rebias) = (from.fraction_bits(), from.exponent_bias() - to.exponent_bias());
    let (size, negative) = (float::magnitude(x), x.bits().slt(0));
    let field = size >> fraction;

    // A denormal result keeps the leading one, and drops another bit for each step below the least exponent.
    let lowered = field.max(1).min(rebias + 1);
    let source = size - ((lowered - 1) << fraction);
    let dropped = (x.bits().like(rebias + 1) - lowered + (fraction - to.fraction_bits())).min(fraction + 2);
    let below_one = (1 << dropped) - 1;
    let away = rounds_away(mode, negative);
    let rounded = match mode {
        RTE => ((source + (below_one >> 1) + ((source >> dropped) & 1)) >> dropped).min(to.infinity()),
        _ => {
            let limit = away.select(size.like(to.infinity()), to.infinity() - 1);
            ((source + away.select(below_one, 0)) >> dropped).min(limit)
        }
    };
    let quiet_nan = to.infinity() | (1 << (to.fraction_bits() - 1));
    let result = rounded.unless(size.eq(from.infinity()), to.infinity()).unless(size.gt(from.infinity()), quiet_nan);
    (result | negative.select(size.like(to.sign_bit()), 0)).resize(to.to_int())
}
