//! Ranks a key among those of its row that have the same digit.
//!
//! A row takes one key for each lane at a time. The lanes with equal digits find each other, and one of them adds their
//! number to the row's count for that digit.

use spirv_core::builder::{Combine, Ptr, Val};

use super::digits::BITS;
use crate::group::{Group, PLAIN_LANES};

/// The number of keys that `counter` has counted.
pub fn count<'b>(group: Group, counter: Ptr<'b, u32>) -> Val<'b, u32> {
    if group.has_subgroups { counter.load() } else { counter.load() >> PLAIN_LANES }
}

/// How many of the row's keys with this digit came before. `counter` is the row's for the digit, and starts as zero.
pub fn rank<'b>(group: Group, counter: Ptr<'b, u32>, digit: Val<'b, u32>) -> Val<'b, u32> {
    if group.has_subgroups { by_ballots(group, counter, digit) } else { through_memory(group, counter) }
}

fn by_ballots<'b>(group: Group, counter: Ptr<'b, u32>, digit: Val<'b, u32>) -> Val<'b, u32> {
    let b = digit.builder();
    let (_, lane) = group.place(b);
    let mut peers = vec![b.constant(u32::MAX >> 32u32.saturating_sub(group.lanes)); group.lanes.div_ceil(32) as usize];
    for bit in 0..BITS {
        let is_set = (digit & (1 << bit)).ne(0);
        let ballot = is_set.subgroup_ballot().to_array();
        for (peers, word) in peers.iter_mut().zip(ballot) {
            *peers &= is_set.select(word, !word);
        }
    }
    let (mut below, mut last) = (b.default::<u32>(), b.default::<u32>());
    for (&peers, word) in peers.iter().zip(0u32..) {
        let lower_lanes =
            (lane / 32).eq(word).select((1u32 << (lane % 32)) - 1, (lane / 32).gt(word).select(u32::MAX, 0));
        below += (peers & lower_lanes).count_ones();
        let highest = 32 * word + 31 - peers.leading_zeros();
        last = if word == 0 { highest } else { peers.ne(0).select(highest, last) };
    }
    // No lane passes the shuffle until the addition is done, which orders it before the next key's.
    let earlier = b.if_else(lane.eq(last), || counter.atomic(Combine::Add, below + 1), || b.default());
    earlier.subgroup_shuffle(last) + below
}

/// The counter's low half has a bit for each lane, and its high half counts.
fn through_memory<'b>(group: Group, counter: Ptr<'b, u32>) -> Val<'b, u32> {
    let b = counter.builder();
    let own_bit = 1u32 << group.place(b).1;
    counter.atomic(Combine::Add, own_bit);
    b.barrier();
    let word = counter.load();
    b.barrier();
    let peers = word % (1 << PLAIN_LANES);
    let below = (peers & (own_bit - 1)).count_ones();
    // This commutes with the next key's additions, so no third barrier is needed.
    b.if_(below.eq(0), || _ = counter.atomic(Combine::Add, (peers.count_ones() << PLAIN_LANES) - peers));
    (word >> PLAIN_LANES) + below
}
