//! What the software functions share. All of them take 32- or 64-bit floats.
//!
//! They carry extra bits as a sum of two floats whose head is short, so that its products are exact. That needs no
//! fused multiply-add, which Vulkan does not promise.

use super::{Expr, float};
use crate::ir::{Scalar, eval};

/// A constant as the nearest `f64`, and what that lacks.
pub type Wide = (f64, f64);

/// The first for a 32-bit float, the second for a 64-bit one.
pub fn by_width<T>(x: Expr, single: T, double: T) -> T {
    if x.scalar() == Scalar::F64 { double } else { single }
}

/// `x` cut short to half of its significant bits.
pub fn head(x: Expr) -> Expr {
    (x.bits() & (u64::MAX << by_width(x, 12, 27))).bitcast(x.ty())
}

/// A constant as a head as short as [`head`] gives, and the rest.
pub fn split((nearest, lacking): Wide, x: Expr) -> (f64, f64) {
    let head = eval::to_f64(x.scalar(), eval::from_f64(x.scalar(), nearest) & (u64::MAX << by_width(x, 12, 27)));
    (head, nearest - head + lacking)
}

/// The coefficients start with the constant term.
pub fn polynomial<'e>(x: Expr<'e>, coefficients: impl DoubleEndedIterator<Item = f64>) -> Expr<'e> {
    let terms = coefficients.rev().map(|coefficient| x.like(coefficient));
    terms.reduce(|sum, term| float::fma(sum, x, term)).unwrap_or(x.like(0.0))
}

pub fn factorial(n: u32) -> f64 {
    (1..=n).map(f64::from).product()
}

/// `(-1)^n`.
pub fn alternating(n: u32) -> f64 {
    if n.is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// The whole number nearest to a small `x`, as a float and as a 32-bit integer.
pub fn nearest_whole(x: Expr) -> (Expr, Expr) {
    // Adding this leaves the integer in the low bits of the sum.
    let shifter = 1.5 * 2f64.powi(x.scalar().fraction_bits() as i32);
    x.emitter.exactly(|| {
        let shifted = x + shifter;
        (shifted - shifter, (shifted.bits() - x.like(shifter).bits()).resize(Scalar::I32))
    })
}

/// `x`, negated where `condition` holds. A zero changes its sign too.
pub fn negate_if<'e>(condition: Expr<'e>, x: Expr<'e>) -> Expr<'e> {
    let bits = x.bits();
    (bits ^ condition.select(bits.like(x.scalar().sign_bit()), 0)).bitcast(x.ty())
}
