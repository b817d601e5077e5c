//! The bytes that a workgroup can reach, and the integers that stand for them.
//!
//! All memory is atomic 32-bit words, so that a kernel with a race is still a sound Rust program.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use rustc_hash::FxHashMap;

use super::Launch;
use crate::cpu::buffer::{self, ADDRESS_BITS, Bytes};
use crate::cpu::code::{Backing, Code, Query, Regions};
use crate::cpu::offset;
use crate::ir::Space;
use crate::{Error, Result};

/// Whose memory a region is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    /// Nobody may write it.
    Constant,
    /// Each lane has a copy. The copies are interleaved word by word.
    Lane,
    Workgroup,
    /// The buffer with this number, which other threads may be writing.
    Buffer(u32),
}

#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub owner: Owner,
    pub words: &'a [AtomicU32],
    /// Where in `words` the region starts, in bytes.
    pub start: u64,
    pub size: u64,
    /// How many copies `words` holds.
    pub copies: usize,
}

impl<'a> Region<'a> {
    const EMPTY: Self = Self { owner: Owner::Constant, words: &[], start: 0, size: 0, copies: 1 };

    fn of_buffer(bytes: &'a Bytes) -> Self {
        let (owner, words) = (Owner::Buffer(bytes.storage.number), bytes.storage.words());
        Self { owner, words, start: bytes.offset, size: bytes.size, copies: 1 }
    }

    #[inline]
    pub fn holds(&self, offset: u64, bytes: u32) -> bool {
        offset < self.size && u64::from(bytes) <= self.size - offset
    }

    #[inline]
    fn word(&self, index: usize, lane: usize) -> &'a AtomicU32 {
        &self.words[if self.owner == Owner::Lane { index * self.copies + lane } else { index }]
    }

    /// Zero, unless every byte is in range.
    #[inline]
    pub fn load(&self, offset: u64, bytes: u32, lane: usize) -> u64 {
        if !self.holds(offset, bytes) {
            return 0;
        }
        buffer::pieces(self.start + offset, bytes).fold(0, |bits, piece| {
            bits | u64::from((self.word(piece.word, lane).load(Relaxed) & piece.mask) >> piece.shift) << piece.from_bit
        })
    }

    /// Does nothing, unless every byte is in range.
    #[inline]
    pub fn store(&self, offset: u64, bytes: u32, lane: usize, bits: u64) {
        if !self.holds(offset, bytes) || self.owner == Owner::Constant {
            return;
        }
        for piece in buffer::pieces(self.start + offset, bytes) {
            let (word, new) = (self.word(piece.word, lane), ((bits >> piece.from_bit) as u32) << piece.shift);
            match self.owner {
                Owner::Buffer(_) => buffer::store_masked(word, piece.mask, new),
                _ => word.store(word.load(Relaxed) & !piece.mask | new & piece.mask, Relaxed),
            }
        }
    }

    /// Replaces a scalar with `change` of it, unless that is `None`, and gives the old one. It is one indivisible
    /// operation if the scalar lies within a word; if not, the caller must keep other atomics out.
    #[inline]
    pub fn update(&self, offset: u64, bytes: u32, lane: usize, change: impl Fn(u64) -> Option<u64>) -> u64 {
        let mut pieces = buffer::pieces(self.start.wrapping_add(offset), bytes);
        if let (Owner::Buffer(_), true, Some(piece), None) =
            (self.owner, self.holds(offset, bytes), pieces.next(), pieces.next())
        {
            let field = |word: u32| u64::from((word & piece.mask) >> piece.shift);
            let replace = |word| change(field(word)).map(|new| word & !piece.mask | (new as u32) << piece.shift);
            let (Ok(old) | Err(old)) = self.words[piece.word].fetch_update(SeqCst, SeqCst, replace);
            return field(old);
        }
        let old = self.load(offset, bytes, lane);
        if let Some(new) = change(old) {
            self.store(offset, bytes, lane, new);
        }
        old
    }

    /// Zeroes one lane's copy of a private variable.
    pub fn clear(&self, lane: usize) {
        let first = self.start as usize / 4;
        for index in first..first + self.size.div_ceil(4) as usize {
            self.word(index, lane).store(0, Relaxed);
        }
    }

    /// The region as whole words of a single copy, if it starts at one.
    #[inline]
    pub fn as_words(&self) -> Option<&'a [AtomicU32]> {
        (self.owner != Owner::Lane && self.start.is_multiple_of(4))
            .then(|| &self.words[(self.start / 4) as usize..][..(self.size / 4) as usize])
    }

    /// Every lane's copy of one whole word of private memory.
    #[inline]
    pub fn row(&self, offset: u64) -> Option<&'a [AtomicU32]> {
        (self.owner == Owner::Lane && offset.is_multiple_of(4) && self.holds(offset, 4))
            .then(|| &self.words[(self.start + offset) as usize / 4 * self.copies..][..self.copies])
    }
}

/// The workgroup and private memory of one thread.
pub struct Scratch {
    workgroup: Box<[AtomicU32]>,
    private: Box<[AtomicU32]>,
}

impl Scratch {
    pub fn new(code: &Code) -> Result<Self> {
        Ok(Self {
            workgroup: buffer::zeroed_words(code.regions.workgroup_words as u64)?,
            private: buffer::zeroed_words((code.regions.private_words * code.lanes) as u64)?,
        })
    }
}

/// A 64-bit address is a region's number above a signed offset. A 32-bit one has no room for both, so there the
/// regions are spread evenly over the range, and an address belongs to the nearest.
pub struct Memory<'a> {
    launch: &'a Launch<'a>,
    regions: Vec<Region<'a>>,
    /// For each region, the first one that views the same bytes.
    canonical: Vec<usize>,
    /// The 32-bit address of each region, ascending.
    narrow_starts: Vec<u64>,
    narrow_gap: u64,
}

impl<'a> Memory<'a> {
    pub fn new(launch: &'a Launch<'a>, scratch: &'a Scratch) -> Result<Self> {
        let code = launch.code;
        let regions = code.regions.list.iter().map(|decl| {
            let size = decl.var.map_or(0, |var| code.program[var].extent().into());
            let within =
                |owner, words, first: usize, copies| Region { owner, words, start: first as u64 * 4, size, copies };
            match &decl.backing {
                Backing::Nothing | Backing::Promoted => Region::EMPTY,
                Backing::Range(index) => Region::of_buffer(&launch.buffers[*index]),
                Backing::Push => Region { size: launch.push.len() as u64 * 4, words: launch.push, ..Region::EMPTY },
                Backing::Table(words) => within(Owner::Constant, words, 0, 1),
                Backing::Workgroup(first) => within(Owner::Workgroup, &scratch.workgroup, *first, 1),
                Backing::Private(first) => within(Owner::Lane, &scratch.private, *first, code.lanes),
            }
        });
        let mut viewers = FxHashMap::default();
        let canonical = code.regions.list.iter().enumerate().map(|(index, decl)| match decl.backing {
            Backing::Range(range) => *viewers.entry(range).or_insert(index),
            _ => index,
        });
        let (regions, canonical) = (regions.collect(), canonical.collect());
        let mut memory = Self { launch, regions, canonical, narrow_starts: Vec::new(), narrow_gap: 0 };
        if code.takes_narrow_addresses {
            memory.place_in_32_bits()?;
        }
        Ok(memory)
    }

    fn place_in_32_bits(&mut self) -> Result<()> {
        const ALIGNMENT: u64 = 256;
        let room = |region: &Region| region.size.next_multiple_of(ALIGNMENT) + ALIGNMENT;
        let total: u64 = self.regions.iter().map(room).sum();
        let Some(spare) = (1u64 << 32).checked_sub(total) else {
            return Err(Error::limit("the memory of a kernel with 32-bit addresses, in bytes,", total, 1 << 32));
        };
        let extra = spare / self.regions.len() as u64 / ALIGNMENT * ALIGNMENT;
        let starts =
            self.regions.iter().scan(0, |next, region| Some(std::mem::replace(next, *next + room(region) + extra)));
        (self.narrow_starts, self.narrow_gap) = (starts.collect(), ALIGNMENT + extra);
        Ok(())
    }

    pub fn start_workgroup(&self) {
        let code = self.launch.code;
        for (region, decl) in self.regions.iter().zip(&code.regions.list) {
            let Some(initial) = decl.initial_words(&code.program) else { continue };
            let rows = region.words[region.start as usize / 4 * region.copies..].chunks(region.copies);
            for (row, value) in rows.zip(initial) {
                for word in row {
                    word.store(value, Relaxed);
                }
            }
        }
    }

    #[inline]
    pub fn region(&self, number: u64) -> Region<'a> {
        self.regions.get(number as usize).copied().unwrap_or_else(|| {
            let buffer = (number as usize).checked_sub(Regions::LIMIT).and_then(|at| self.launch.addressable.get(at));
            buffer.and_then(Option::as_ref).map_or(Region::EMPTY, Region::of_buffer)
        })
    }

    /// `a` and `b` are a region and an offset, or `a` is an integer.
    pub fn query(&self, query: Query, a: u64, b: u64) -> u64 {
        match query {
            Query::ToInteger { wide } => {
                // An offset too far for its region's share of the addresses must not come back as another region's.
                let reach =
                    if wide { 1 << (ADDRESS_BITS - 1) } else { self.region(a).size + self.narrow_gap / 2 } as i64;
                let below = if wide || a == 0 { reach } else { self.narrow_gap as i64 / 2 };
                let offset = (offset::unmarked(b) as i64).clamp(-below, reach - 1);
                self.start_of(a, wide).wrapping_add(offset as u64) & (u64::MAX >> if wide { 0 } else { 32 })
            }
            Query::RegionOfInteger { wide } => self.locate(a, wide).0,
            Query::OffsetOfInteger { wide } => self.locate(a, wide).1,
            Query::PointsInto(space) => {
                let code = self.launch.code;
                let decl = code.regions.list.get(a as usize);
                (decl.map_or(Some(Space::Storage), |decl| decl.var.map(|var| code.program[var].space)) == Some(space))
                    .into()
            }
            Query::ArrayLength { offset, stride } => {
                (self.region(a).size.saturating_sub(offset.into()) / u64::from(stride)).min(u32::MAX.into())
            }
        }
    }

    fn start_of(&self, number: u64, wide: bool) -> u64 {
        let number = self.canonical.get(number as usize).map_or(number, |&first| first as u64);
        match self.region(number) {
            _ if !wide => self.narrow_starts.get(number as usize).copied().unwrap_or(0),
            Region { owner: Owner::Buffer(buffer), start, .. } if self.launch.code.physical => {
                buffer::address(buffer) + start
            }
            _ => number << ADDRESS_BITS,
        }
    }

    /// The region and the offset of an address.
    fn locate(&self, address: u64, wide: bool) -> (u64, u64) {
        if wide {
            let number = address.wrapping_add(1 << (ADDRESS_BITS - 1)) >> ADDRESS_BITS;
            return (number, address.wrapping_sub(number << ADDRESS_BITS));
        }
        let number = self.narrow_starts.partition_point(|&start| start <= address + self.narrow_gap / 2) - 1;
        (number as u64, address.wrapping_sub(self.narrow_starts[number]))
    }
}
