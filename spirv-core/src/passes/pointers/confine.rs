//! The test under which a store or an atomic may run, so that a stray one changes nothing.
//!
//! It holds each index to the array that the module indexed, whatever path the access takes afterwards, and makes sure
//! that the 32-bit sums which spell that path do not wrap. The end of the variable is left to `guard_bounds`, or to a
//! robust device.

use smallvec::SmallVec;

use super::linear::{Linear, Sum, Term};
use crate::ir::{Bound, Builder, Scalar, Type, Value};

/// No variable, and no bound range, has this many bytes.
pub const ADDRESSABLE: i64 = 1 << 32;

/// Sixteen products below this, and a constant, cannot overflow 64 bits.
const PRODUCT_LIMIT: u64 = 1 << 58;

impl Term {
    pub fn is_open(&self) -> bool {
        !matches!(self.bound, Bound::Array(_))
    }
}

impl Sum {
    /// Whether this number of elements is just an open index, so that testing it against a length says all.
    pub fn is_plain_index(&self, b: &Builder) -> bool {
        let [term @ Term { index, stride: 1, bound }] = self.terms[..] else { return false };
        let cannot_wrap = if bound == Bound::Tail { self.constant == 0 } else { self.constant.abs() < 1 << 30 };
        term.is_open() && b.ty(index) == Type::I32 && cannot_wrap
    }
}

/// For a write of `size` bytes. `length_decides` says that a later test of a length will see an open index as it is.
pub fn condition(b: &mut Builder, place: &Linear, size: u32, length_decides: bool) -> Value {
    let Sum { constant, ref terms } = place.bytes;
    let mut holds = b.bool(!place.strays);
    // The greatest offset that the constant and the open terms may make together.
    let mut highest = ADDRESSABLE - i64::from(size);
    for term in terms {
        if let Bound::Array(length) = term.bound {
            let inside = b.in_bounds(term.index, length.into());
            holds = b.and(holds, inside);
            highest -= (i64::from(length - 1) * i64::from(term.stride)).min(ADDRESSABLE);
        }
    }
    let open: SmallVec<[Term; 2]> = terms.iter().copied().filter(Term::is_open).collect();
    let fits = match open[..] {
        [] => b.bool((0..=highest).contains(&constant)),
        [_] if length_decides => b.bool(true),
        [term] => term_fits(b, term, -constant, highest - constant),
        _ => sum_fits(b, &open, constant, highest),
    };
    b.and(holds, fits)
}

/// Whether `index * stride` lies from `low` to `high`, as one comparison of the index.
fn term_fits(b: &mut Builder, Term { index, stride, bound }: Term, low: i64, high: i64) -> Value {
    let stride = i64::from(stride.max(1));
    let (least, greatest) = match (b.ty(index), bound) {
        (Type::I32, Bound::Tail) => (0, u32::MAX.into()),
        (Type::I32, _) => (i32::MIN.into(), i32::MAX.into()),
        (_, Bound::Tail) => (0, i64::MAX),
        _ => (i64::MIN, i64::MAX),
    };
    let (first, last) = (least.max(-(-low).div_euclid(stride)), greatest.min(high.div_euclid(stride)));
    let from_first = b.with_constant(Builder::sub, index, first as u64);
    b.in_bounds(from_first, (last - first + 1).max(0) as u64)
}

fn sum_fits(b: &mut Builder, terms: &[Term], constant: i64, highest: i64) -> Value {
    let (mut holds, mut sum) = (b.bool(true), b.constant(Type::I64, constant as u64));
    for term in terms {
        let index = b.resize_signed(term.index, Scalar::I64);
        let cannot_overflow = product_is_small(b, index, term.stride, term.bound != Bound::Tail);
        holds = b.and(holds, cannot_overflow);
        let bytes = b.with_constant(Builder::mul, index, term.stride.into());
        sum = b.add(sum, bytes);
    }
    let inside = b.in_bounds(sum, (highest + 1).max(0) as u64);
    b.and(holds, inside)
}

/// Whether a 64-bit `index` times `stride` is far from overflowing.
pub fn product_is_small(b: &mut Builder, index: Value, stride: u32, may_be_negative: bool) -> Value {
    let limit = PRODUCT_LIMIT / u64::from(stride.max(1));
    let bias = if may_be_negative { limit } else { 0 };
    let biased = b.with_constant(Builder::add, index, bias);
    b.in_bounds(biased, bias + limit)
}
