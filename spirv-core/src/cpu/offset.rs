//! A pointer's byte offset, and the mark on one that has strayed from its array.
//!
//! The mark puts the offset beyond every region, so stores and atomics need no test of their own. Loads take it off.

use crate::ir::Bound;

const STRAYED: u64 = 1 << 61;
/// Stands for every distance that no region could span, and whose product might have wrapped.
const FAR: i64 = 1 << 52;
/// Below this stride, no 32-bit index goes that far.
pub const SHORT_STRIDE: u32 = 1 << 20;

#[inline(always)]
pub fn unmarked(offset: u64) -> u64 {
    ((offset << 4) as i64 >> 4) as u64
}

#[inline(always)]
pub fn distance(index: i64, stride: u32) -> u64 {
    index.checked_mul(stride.into()).filter(|bytes| (-FAR..FAR).contains(bytes)).unwrap_or(FAR) as u64
}

/// [`Op::Offset`](crate::ir::Op::Offset).
#[inline(always)]
pub fn step(base: u64, index: i64, stride: u32, bound: Bound) -> u64 {
    let sum = base.wrapping_add(distance(index, stride));
    match bound {
        Bound::Variable => unmarked(sum),
        _ if bound.admits(index) => sum,
        _ => unmarked(sum).wrapping_add(STRAYED),
    }
}

/// [`step`] for many lanes, as a plain sum. Says whether that was right, as it is if every index is inside its array.
#[inline(always)]
pub fn plain_steps(sums: &mut [u64], bases: &[u64], indices: &[u32], stride: u32, bound: Bound) -> bool {
    let last = match bound {
        Bound::Array(length @ 1..) => (length - 1).min(i32::MAX as u32),
        Bound::Tail => i32::MAX as u32,
        _ => return false,
    };
    // The top bit is set by an index that is negative or above `last`.
    let mut misses = 0;
    for ((sum, &base), &index) in sums.iter_mut().zip(bases).zip(indices) {
        *sum = base.wrapping_add(u64::from(index) * u64::from(stride));
        misses |= index | last.wrapping_sub(index);
    }
    misses >> 31 == 0
}

/// [`step`] for a 32-bit index and a short stride, with no branch, so that a loop over lanes vectorizes.
#[inline(always)]
pub fn short_step(stride: u32, bound: Bound) -> impl Fn(u64, i32) -> u64 {
    let (last, keeps_mark) = match bound {
        Bound::Variable => (u32::MAX, false),
        Bound::Member => (u32::MAX, true),
        Bound::Array(length) => (length.saturating_sub(1).min(i32::MAX as u32), true),
        Bound::Tail => (i32::MAX as u32, true),
    };
    move |base, index| {
        let sum = base.wrapping_add((i64::from(index) * i64::from(stride)) as u64);
        let inside = if keeps_mark { sum } else { unmarked(sum) };
        if index as u32 <= last { inside } else { unmarked(sum).wrapping_add(STRAYED) }
    }
}
