//! The scan of one tile, and the ways in which it learns its carry.

use std::ops::Range;

use spirv_core::builder::{Builder, Memory, Numeric, Ptr, Span, Val};
use spirv_core::{Buffer, Dispatch, Result};

use super::look_back::{self, Statuses};
use crate::Element;
use crate::group::Group;
use crate::job::Job;
use crate::reduce::{self, Monoid};

/// Inputs from this length fill a GPU with large tiles.
const LARGE: usize = 1 << 22;
/// The bytes of sums that an invocation otherwise holds.
const SHARE: u32 = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tiling {
    group: Group,
    /// Elements for each invocation. It is odd, so that neighbours' runs start in different banks.
    items: u32,
    pub carry: Carry,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Carry {
    /// There is one tile.
    None,
    /// Earlier dispatches sum each tile, and scan those sums. The input is read twice.
    Table,
    /// It comes from the workgroups before, in the same dispatch.
    LookBack,
}

impl Tiling {
    /// For `len` elements whose sums are `S`. With a `large_share`, tiles look back where that is safe, and in a long
    /// input each invocation then holds about so many bytes of sums.
    pub fn new<S: Element>(job: &Job, len: usize, large_share: Option<u32>) -> Self {
        let group = Group::new(job, 256, 32);
        // The order of a look-back's additions depends on timing.
        let large_share = large_share.filter(|_| !S::TYPE.is_float() && look_back::is_safe(job.info(), group));
        let bytes = large_share.filter(|_| len >= LARGE).unwrap_or(SHARE);
        // The group's own scan takes up to two more sums for each invocation.
        let room = (job.limits().workgroup_memory / group.threads() / size_of::<S>() as u32).saturating_sub(1);
        let items = (bytes / size_of::<S>() as u32).min(room).saturating_sub(2) | 1;
        let carry = match large_share {
            _ if len <= (items * group.threads()) as usize => Carry::None,
            Some(_) => Carry::LookBack,
            None => Carry::Table,
        };
        Self { group, items, carry }
    }

    pub fn threads(self) -> u32 {
        self.group.threads()
    }

    /// The elements in a tile.
    pub fn size(self) -> usize {
        (self.items * self.threads()) as usize
    }

    /// The most elements of `size` bytes in a dispatch. It is never split, as its parts could start in any order.
    pub fn piece_len(self, job: &Job, size: usize) -> usize {
        let step = job.shortest_piece(self.size());
        let by_groups = (job.limits().workgroup_count[0] as usize).saturating_mul(self.size()) / step * step;
        job.piece_len(size, self.size()).min(by_groups.max(step))
    }

    /// Records what must run before the tiles of `x` do, and gives the buffer in which they find their carries.
    pub fn carries<M: Monoid<Total: Element>>(self, job: &mut Job, x: &Buffer<M::Item>) -> Result<Option<Buffer<u8>>> {
        match self.carry {
            Carry::None => Ok(None),
            Carry::Table => {
                let totals = reduce::totals::<M>(job, x, self.size())?;
                let carries = job.scratch(totals.len())?;
                super::record(job, &totals, &carries, Span::Exclusive)?;
                carries.cast().map(Some)
            }
            Carry::LookBack => {
                let statuses = job.scratch::<u32>(x.len().div_ceil(self.size()) * look_back::PITCH as usize)?;
                job.zero(&statuses)?;
                statuses.cast().map(Some)
            }
        }
    }

    /// Completes a dispatch for this piece of the input.
    pub fn cover(self, dispatch: Dispatch, piece: Range<usize>, carries: Option<&Buffer<u8>>) -> Dispatch {
        let dispatch = dispatch.push("ops_len", piece.len()).groups(piece.len().div_ceil(self.size()));
        match carries {
            Some(carries) => dispatch.bind("carries", carries).push("ops_first_tile", piece.start / self.size()),
            None => dispatch,
        }
    }

    /// Declares what [`Tiling::cover`] gives to a kernel.
    pub fn declare<S: Element>(self, b: &Builder) -> Tile<'_, S> {
        let number = || b.push_constant::<u32>("ops_first_tile") + b.workgroup_id().x();
        let source = match self.carry {
            Carry::None => Source::Known(b.default()),
            Carry::Table => Source::Known(b.buffer::<S>("carries").get(number())),
            Carry::LookBack => Source::Pending(Statuses::declare(self.group, number())),
        };
        Tile { tiling: self, len: b.push_constant("ops_len"), source }
    }
}

/// The tile of the workgroup that runs.
pub struct Tile<'b, S> {
    tiling: Tiling,
    /// The length of the piece that it lies in.
    pub len: Val<'b, u32>,
    source: Source<'b, S>,
}

enum Source<'b, S> {
    Known(Val<'b, S>),
    Pending(Statuses<'b>),
}

impl<'b, S: Element + Numeric> Tile<'b, S> {
    /// The carry, if it is known before the tile is scanned.
    pub fn known_carry(&self) -> Option<Val<'b, S>> {
        match self.source {
            Source::Known(carry) => Some(carry),
            Source::Pending(_) => None,
        }
    }

    /// The invocation's elements in the tile. Neighbours take neighbours, as memory is fastest so.
    fn striped(&self) -> impl Iterator<Item = Val<'b, u32>> + use<'b, S> {
        let (b, threads) = (self.len.builder(), self.tiling.threads());
        (0..self.tiling.items).map(move |item| b.local_index() + item * threads)
    }

    /// The same in the piece. They may lie past its end.
    pub fn indices(&self) -> impl Iterator<Item = Val<'b, u32>> + use<'b, S> {
        let b = self.len.builder();
        let (first, threads) =
            (b.workgroup_id().x() * self.tiling.size() as u32 + b.local_index(), self.tiling.threads());
        (0..self.tiling.items).map(move |item| first + item * threads)
    }

    /// The prefix sums of the values at [`Tile::indices`].
    pub fn scan(&self, values: &[Val<'b, S>], span: Span) -> Vec<Val<'b, S>> {
        let (b, Tiling { group, items, .. }) = (self.len.builder(), self.tiling);
        let shared: Ptr<[S]> = b.array(Memory::Workgroup, "tile", self.tiling.size() as u32);
        for (place, &value) in self.striped().zip(values) {
            shared.set(place, value);
        }
        b.barrier();

        // Each invocation now scans a run of consecutive elements.
        let first = group.rank(b) * items;
        let mut running = vec![b.default::<S>()];
        for item in 0..items {
            running.push(running[item as usize] + shared.get(first + item));
        }
        let (before, total) = group.exclusive_sum(running[items as usize]);
        if let Source::Pending(statuses) = self.source {
            statuses.publish_total(total);
        }
        for (item, &sum) in (0..items).zip(&running[usize::from(span == Span::Inclusive)..]) {
            shared.set(first + item, before + sum);
        }

        let carry = match self.source {
            Source::Known(carry) => {
                b.barrier();
                carry
            }
            Source::Pending(statuses) => statuses.look_back(total),
        };
        self.striped().map(|place| carry + shared.get(place)).collect()
    }
}
