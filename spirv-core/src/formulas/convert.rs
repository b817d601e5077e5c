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
    if to.is_encoded() {
        return narrow(integer_to_odd(x, signed), to, mode);
    }
    if to == Scalar::F16 {
        // Two roundings in one direction are one rounding, and what 32 bits round to nearest overflows 16.
        return narrow(integer_to_float(x, signed, Scalar::F32, mode), to, mode);
    }
    if x.width() <= to.fraction_bits() {
        return x.convert(if signed { Alu::ConvertSToF } else { Alu::ConvertUToF }, to);
    }
    let (size, negative) = if signed { (x.abs(), x.slt(0)) } else { (x, x.slt(0).like(0)) };
    let dropped = (integer::highest_bit(size) - to.fraction_bits()).smax(0).resize(x.scalar());
    let kept = (size >> dropped) << dropped;
    let truncated = kept.convert(Alu::ConvertUToF, to);
    let rounds_up = match mode {
        // A device may convert to either neighbour, and Chromium's software adapter does. A tie goes up from an odd one.
        RTE => (((size - kept) << 1) + ((size >> dropped) & 1)).gt(size.like(1) << dropped),
        _ => kept.ne(size) & rounds_away(mode, negative),
    };
    let step = rounds_up.one_if(to.to_int());
    let rounded = (truncated.bits() + step).bitcast(truncated.ty());
    rounded.unless(negative, -rounded)
}

/// A 32-bit float whose last bit is set if it is inexact, so that narrowing it rounds as the integer itself would.
pub fn integer_to_odd(x: Expr, signed: bool) -> Expr {
    let fraction = Scalar::F32.fraction_bits();
    if x.width() <= fraction {
        return x.convert(if signed { Alu::ConvertSToF } else { Alu::ConvertUToF }, Scalar::F32);
    }
    let size = if signed { x.abs() } else { x };
    let dropped = (integer::highest_bit(size) - fraction).smax(0).resize(x.scalar());
    let kept = (size >> dropped) << dropped;
    let odd = (kept | (kept.ne(size).one_if(x.scalar()) << dropped)).convert(Alu::ConvertUToF, Scalar::F32);
    if signed { odd.unless(x.slt(0), -odd) } else { odd }
}

/// A float of at least 32 bits, brought within the finite range of the narrower `to`. A NaN stays one.
pub fn clamp_to_finite(x: Expr, to: Scalar) -> Expr {
    let (x, greatest) = (float::widened(x), to.decode(to.infinity() - 1));
    let (size, limit) = (float::magnitude(x), x.like(greatest).bits());
    let is_beyond = size.gt(limit) & size.le(x.scalar().infinity());
    x.bits().unless(is_beyond, (x.bits() ^ size) | limit).bitcast(x.ty())
}

/// Rounds a float of at least 32 bits to the narrower type `to`.
pub fn narrow(x: Expr, to: Scalar, mode: FPRoundingMode) -> Expr {
    narrow_bits(x, to, mode).bitcast(x.ty().with_scalar(to))
}

/// The bits of [`narrow`], computed with no float of the narrower type.
pub fn narrow_bits(x: Expr, to: Scalar, mode: FPRoundingMode) -> Expr {
    round_bits(x.bits(), x.scalar(), to, mode).resize(to.to_int())
}

/// The same from the `bits` of a float of type `from`, in an integer as wide as those.
pub fn round_bits(bits: Expr, from: Scalar, to: Scalar, mode: FPRoundingMode) -> Expr {
    let (fraction, rebias) = (from.fraction_bits(), from.exponent_bias() - to.exponent_bias());
    let (size, negative) = (bits & (from.sign_bit() - 1), bits.slt(0));

    // A denormal result keeps the leading one, and drops another bit for each step below the least exponent.
    let lowered = if rebias == 0 { bits.like(1) } else { (size >> fraction).max(1).min(rebias + 1) };
    let source = size - ((lowered - 1) << fraction);
    let dropped = (bits.like(rebias + 1) - lowered + (fraction - to.fraction_bits())).min(fraction + 2);
    let below_one = (1 << dropped) - 1;
    let away = rounds_away(mode, negative);
    let rounded = match mode {
        RTE => ((source + (below_one >> 1) + ((source >> dropped) & 1)) >> dropped).min(to.infinity()),
        _ => {
            let limit = away.select(size.like(to.infinity()), to.infinity() - 1);
            ((source + away.select(below_one, 0)) >> dropped).min(limit).unless(size.eq(from.infinity()), to.infinity())
        }
    };
    rounded.unless(size.gt(from.infinity()), to.quiet_nan()) | negative.select(size.like(to.sign_bit()), 0)
}

/// The bits of the same number as a float of type `to`, which has 32 or 64, from the `bits` of the narrower `from`.
pub fn widen_bits(bits: Expr, from: Scalar, to: Scalar) -> Expr {
    let (word, padding) = (to.to_int(), to.fraction_bits() - from.fraction_bits());
    let (bits, rebias) = (bits.resize(Scalar::I32), to.exponent_bias() - from.exponent_bias());
    if rebias == 0 {
        return bits << padding;
    }
    let size = bits & (from.sign_bit() - 1);
    // A denormal moves up until its leading one counts as the least exponent.
    let shift = (from.fraction_bits() - integer::highest_bit(size)).smax(0);
    let placed = (size << shift).resize(word) << padding;
    let finite = placed + ((size.like(rebias) - shift).resize(word) << to.fraction_bits());
    let sign = (bits & from.sign_bit()).resize(word) << (to.bits() - from.bits());
    finite.unless(size.eq(0), 0).unless(size.ge(from.infinity()), placed | to.infinity()) | sign
}
