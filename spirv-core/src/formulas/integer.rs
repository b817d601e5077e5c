//! Formulas on integers of any width.

use super::Expr;
use crate::ir::{Alu, Math, Scalar};

/// The low and the high word of a 64-bit integer.
fn words(x: Expr) -> (Expr, Expr) {
    (x.resize(Scalar::I32), (x >> 32).resize(Scalar::I32))
}

/// How many bits are set, as a 32-bit integer.
pub fn count_ones(x: Expr) -> Expr {
    if x.width() == 64 {
        let (low, high) = words(x);
        return count_ones(low) + count_ones(high);
    }
    x.resize(Scalar::I32).convert(Alu::BitCount, Scalar::I32)
}

pub fn reverse_bits(x: Expr) -> Expr {
    if x.width() == 64 {
        let (low, high) = words(x);
        return (reverse_bits(low).resize(Scalar::I64) << 32) | reverse_bits(high).resize(Scalar::I64);
    }
    (x.resize(Scalar::I32).convert(Alu::BitReverse, Scalar::I32) >> (32 - x.width())).resize(x.scalar())
}

/// The place of the highest set bit, or -1, as a 32-bit integer.
pub fn highest_bit(x: Expr) -> Expr {
    if x.width() == 64 {
        let (low, high) = words(x);
        return high.eq(0).select(highest_bit(low), highest_bit(high) + 32);
    }
    x.resize(Scalar::I32).math(Math::FindUMsb)
}

/// The place of the lowest set bit, or -1, as a 32-bit integer.
pub fn lowest_bit(x: Expr) -> Expr {
    if x.width() == 64 {
        let (low, high) = words(x);
        return lowest_bit(low).min(lowest_bit(high) | 32);
    }
    x.resize(Scalar::I32).math(Math::FindILsb)
}

pub fn leading_zeros(x: Expr) -> Expr {
    (x.width() - 1 - highest_bit(x)).resize(x.scalar())
}

pub fn trailing_zeros(x: Expr) -> Expr {
    lowest_bit(x).min(x.width()).resize(x.scalar())
}

/// The lowest `count` bits set, where `count` may be the whole width.
fn low_mask(count: Expr) -> Expr {
    ((1 << count) - 1).unless(count.ge(count.width()), -1)
}

/// A bit field's offset and count in the type of `base`, with the field cut at the top bit, as in WGSL.
pub fn field_within<'e>(base: Expr<'e>, offset: Expr<'e>, count: Expr<'e>) -> (Expr<'e>, Expr<'e>) {
    let fit = |x: Expr<'e>| if x.width() > base.width() { x.min(base.width()) } else { x }.resize(base.scalar());
    let offset = fit(offset).min(base.width());
    (offset, fit(count).min(base.width() - offset))
}

pub fn insert_field<'e>(base: Expr<'e>, field: Expr<'e>, offset: Expr<'e>, count: Expr<'e>) -> Expr<'e> {
    let mask = low_mask(count) << offset;
    (base & !mask) | ((field << offset) & mask)
}

pub fn extract_field<'e>(signed: bool, base: Expr<'e>, offset: Expr<'e>, count: Expr<'e>) -> Expr<'e> {
    if !signed {
        return (base >> offset) & low_mask(count);
    }
    let spare = base.width() - count;
    (base << (spare - offset)).sar(spare).unless(count.eq(0), 0)
}

/// The signed integer farthest from zero that has the sign of `x`.
pub fn signed_limit(x: Expr) -> Expr {
    x.sar(x.width() - 1) ^ (x.scalar().sign_bit() - 1)
}

pub fn saturating_add<'e>(signed: bool, a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    let sum = a + b;
    if signed { sum.unless(((sum ^ a) & (sum ^ b)).slt(0), signed_limit(a)) } else { sum.unless(sum.lt(a), -1) }
}

pub fn saturating_sub<'e>(signed: bool, a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    if !signed {
        return a.max(b) - b;
    }
    let difference = a - b;
    difference.unless(((a ^ b) & (a ^ difference)).slt(0), signed_limit(a))
}

/// `|a - b|`, which always fits as an unsigned integer.
pub fn distance<'e>(signed: bool, a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    if signed { a.smax(b) - a.smin(b) } else { a.max(b) - a.min(b) }
}

/// `(a + b) / 2` with no overflow, rounded down unless `round_up`.
pub fn average<'e>(signed: bool, round_up: bool, a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    let half = if signed { (a ^ b).sar(1) } else { (a ^ b) >> 1 };
    if round_up { (a | b) - half } else { (a & b) + half }
}

/// The high half of the full product.
pub fn high_product<'e>(signed: bool, a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    a.alu(if signed { Alu::SMulExtended } else { Alu::UMulExtended }, b)
}
