//! The decoupled look-back of Merrill and Garland, with relaxed 32-bit atomics alone.
//!
//! A tile publishes its own total, then adds up those before it until it meets a tile that has published its prefix,
//! and publishes its own prefix. Each word of a status holds 16 bits of the sum below the state that it belongs to.
//! A status whose words disagree is half written and counts as empty, so no order between them is needed.

use spirv_core::builder::{Combine, Numeric, Ptr, Span, Val};
use spirv_core::{Backend, DeviceInfo};

use crate::Element;
use crate::group::Group;

const EMPTY: u32 = 0;
const TOTAL: u32 = 1;
const PREFIX: u32 = 2;

/// Whether the device is known to start workgroups in order, and to keep each running while a later one waits for it.
pub fn is_safe(info: &DeviceInfo, group: Group) -> bool {
    let keeps_order = info.backend == Backend::Cpu || info.driver.starts_with("NVIDIA");
    keeps_order && group.has_subgroups && group.lanes <= 32
}

/// The words from one status to the next. Each has a cache line to itself, as all that poll a line wait for each other.
pub const PITCH: u32 = 32;

/// The words in the status of a tile.
fn words<S>() -> u32 {
    size_of::<S>() as u32 / 2
}

#[derive(Clone, Copy)]
pub struct Statuses<'b> {
    group: Group,
    words: Ptr<'b, [u32]>,
    /// The number of the workgroup's own tile.
    tile: Val<'b, u32>,
}

impl<'b> Statuses<'b> {
    pub fn declare(group: Group, tile: Val<'b, u32>) -> Self {
        Self { group, words: tile.builder().buffer("carries"), tile }
    }

    pub fn publish_total<S: Element>(self, total: Val<'b, S>) {
        self.publish(TOTAL, total);
    }

    /// The sum of all earlier tiles. The first row finds it, and all pass a barrier.
    pub fn look_back<S: Element + Numeric>(self, total: Val<'b, S>) -> Val<'b, S> {
        let b = total.builder();
        let ((row, lane), shared) = (self.group.place(b), b.workgroup::<S>("carry"));
        b.if_(row.eq(0), || {
            let carry = self.own_share::<S>(lane).subgroup(Combine::Add, Span::All);
            self.publish(PREFIX, carry + total);
            b.if_(lane.eq(0), || shared.store(carry));
        });
        b.barrier();
        shared.load()
    }

    /// What this lane adds to the carry. The row reads a window of tiles at a time, with the nearest in lane 0.
    fn own_share<S: Element + Numeric>(self, lane: Val<'b, u32>) -> Val<'b, S> {
        let (b, lanes) = (lane.builder(), self.group.lanes);
        let (share, remaining) = (b.var(b.default::<S>()), b.var(self.tile));
        b.loop_(|| {
            let exists = lane.lt(remaining.load());
            let (state, sum) = self.read::<S>(exists.select(remaining.load() - 1 - lane, 0));
            let state = exists.select(state, PREFIX);
            let nearest = |wanted: u32| state.eq(wanted).subgroup_ballot().x().trailing_zeros();
            let (prefix, empty) = (nearest(PREFIX), nearest(EMPTY));
            b.if_(empty.lt(prefix), || b.continue_());
            share.update(|share| share + (exists & lane.le(prefix)).select(sum, b.default::<S>()));
            b.if_(prefix.lt(lanes), || b.break_());
            remaining.update(|remaining| remaining - lanes);
        });
        share.load()
    }

    fn publish<S: Element>(self, state: u32, sum: Val<'b, S>) {
        let b = sum.builder();
        let rank = self.group.rank(b);
        b.if_(rank.lt(words::<S>()), || {
            let part = (sum.cast::<u64>() >> (rank * 16)).cast::<u32>() & 0xffff;
            self.words.at(self.tile * PITCH + rank).atomic_store(part | state << 16);
        });
    }

    fn read<S: Element>(self, tile: Val<'b, u32>) -> (Val<'b, u32>, Val<'b, S>) {
        let b = tile.builder();
        let load = |word: u32| self.words.at(tile * PITCH + word).atomic_load();
        let status: Vec<_> = (0..words::<S>()).map(load).collect();
        let (mut state, mut sum) = (status[0] >> 16, b.default::<u64>());
        for (&word, shift) in status.iter().zip((0..).step_by(16)) {
            state = (word >> 16).eq(state).select(state, EMPTY);
            sum |= (word & 0xffff).cast::<u64>() << b.val::<u32>(shift as u32);
        }
        (state, sum.cast::<S>())
    }
}
