//! A radix sort, by bytes from the least significant.
//!
//! Each pass counts the digits in each workgroup's span of the keys, scans those counts, and then moves the keys. No
//! workgroup waits for another.

mod count;
mod digits;
mod rank;
mod scatter;

use std::ops::Range;

use bytemuck::Pod;
use spirv_core::builder::Span;
use spirv_core::{Buffer, Error, Kernel, Result};

use self::digits::{Digits, RADIX};
use self::scatter::Scatter;
use crate::group::Group;
use crate::job::{self, Job, pieces};
use crate::units::Run;
use crate::{Element, Queue, scan};

/// Places are 32-bit, and those of the last tile's padding lie past the end.
const MAX_KEYS: usize = u32::MAX as usize - 0xffff;
/// Inputs from this length fill a GPU with large tiles.
const LARGE: usize = 1 << 21;

/// What can be sorted: an integer or a float of 32 or 64 bits.
pub trait Key: Element {}
impl Key for u32 {}
impl Key for i32 {}
impl Key for f32 {}
impl Key for u64 {}
impl Key for i64 {}
impl Key for f64 {}

/// Sorts `keys` in ascending order. There may be none, and up to 2^32 - 2^16.
///
/// Floats keep their bits and take the order of [`f32::total_cmp`]: -0 comes before +0, and a NaN first or last by its
/// sign. The temporaries are as large as the keys.
pub fn sort<K: Key, Q: Queue>(queue: Q, keys: &Buffer<K>) -> Result<Q::Output> {
    job::run(queue, "sort", |job| {
        job.writes("keys", keys, keys.len())?;
        record::<K, u8>(job, keys, None)
    })
}

/// As [`sort`], and moves each of as many `values` with its key. Those of equal keys keep their order.
pub fn sort_pairs<K: Key, V: Pod, Q: Queue>(queue: Q, keys: &Buffer<K>, values: &Buffer<V>) -> Result<Q::Output> {
    job::run(queue, "sort_pairs", |job| {
        job.writes("keys", keys, keys.len())?;
        job.writes("values", values, keys.len())?;
        record(job, keys, Some(values))
    })
}

fn record<K: Key, V: Pod>(job: &mut Job, keys: &Buffer<K>, values: Option<&Buffer<V>>) -> Result<()> {
    let len = keys.len();
    if len > MAX_KEYS {
        return Err(Error::limit("the number of keys to sort", len as u64, MAX_KEYS as u64));
    }
    if len < 2 {
        return Ok(());
    }
    let digits = Digits::of::<K>();
    let variant = choose_tile(job, len, digits, values.map(|_| Run::of::<V>()));
    let (tile, widest) = (variant.tile() as usize, size_of::<K>().max(size_of::<V>()));
    // A workgroup takes one tile, unless the counts would then outgrow a binding.
    let max_groups = job.capacity(4 * RADIX as usize).max(1);
    let span = len.div_ceil(max_groups).next_multiple_of(tile).min(job.piece_len(widest, tile));
    let (groups, piece_len) = (len.div_ceil(span), job.piece_len(widest, span));

    let (counter, scatter) = (count::load(job, digits)?, job.kernel(scatter::write, variant)?);
    let [counts, offsets] = [job.scratch::<u32>(groups * RADIX as usize)?, job.scratch(groups * RADIX as usize)?];
    let mut keys = [job.in_place(keys)?, job.scratch(len)?];
    let mut values = values.map(|values| Ok::<_, Error>([job.in_place(values)?, job.scratch(len)?])).transpose()?;

    // The number of passes is even, so the last writes the user's buffers.
    for byte in 0..size_of::<K>() {
        let over = |kernel: &Kernel, piece: Range<usize>| {
            let bound = digits::select::<K>(kernel.dispatch(), byte).bind_bytes("keys", &keys[0].slice(piece.clone())?);
            let sized = bound.push("ops_len", piece.len()).push("ops_span", span).groups(piece.len().div_ceil(span));
            Ok::<_, Error>(sized.push("ops_first_group", piece.start / span).push("ops_groups", groups))
        };
        if !variant.is_alone {
            for piece in pieces(len, piece_len) {
                job.dispatch(over(&counter, piece)?.bind("counts", &counts))?;
            }
            scan::record(job, &counts, &offsets, Span::Exclusive)?;
        }
        // A key may go anywhere, so each piece runs once for each window of the destination.
        for piece in pieces(len, piece_len) {
            for window in pieces(len, piece_len) {
                let mut dispatch = over(&scatter, piece.clone())?.bind("offsets", &offsets);
                dispatch = dispatch.bind_bytes("sorted_keys", &keys[1].slice(window.clone())?);
                if let Some([from, to]) = &values {
                    dispatch = dispatch.bind_bytes("values", &from.slice(piece.clone())?);
                    dispatch = dispatch.bind_bytes("sorted_values", &to.slice(window.clone())?);
                }
                job.dispatch(dispatch.push("ops_window", window.start).push("ops_window_len", window.len()))?;
            }
        }
        keys.reverse();
        if let Some(values) = &mut values {
            values.reverse();
        }
    }
    Ok(())
}

fn choose_tile(job: &Job, len: usize, digits: Digits, values: Option<Run>) -> Scatter {
    let group = Group::new(job, RADIX, 8);
    // More would leave room in the registers for only one workgroup on a core.
    let wanted = match (digits.unit.words(), values.map_or(0, |run| run.unit.words())) {
        _ if len < LARGE => 8,
        (1, ..=1) => 24,
        (_, 0) => 20,
        _ => 16,
    };
    let room = (job.limits().workgroup_memory / 4).saturating_sub(scatter::fixed_words(group)) / group.threads();
    let items = room.clamp(1, wanted);
    let is_alone = len <= (items * group.threads()) as usize;
    Scatter { group, items, digits, values, is_alone }
}
