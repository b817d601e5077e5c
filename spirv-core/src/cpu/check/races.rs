//! Remembers a few recent accesses to each word of shared memory, and finds the one that a new access races with.

use rustc_hash::FxHashMap;

use super::order::{Order, Time};
use crate::cpu::buffer::{Piece, pieces};
use crate::cpu::run::memory::Owner;

const PAGE_WORDS: usize = 64;
/// Past this many, which is about 1 GiB, the history starts afresh.
const MAX_PAGES: usize = 1 << 18;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Touch {
    #[default]
    Read,
    Write,
    /// A write that other invocations repeated with the same value, so that it has no one author to wait for.
    AgreedWrite,
    AtomicRead,
    AtomicWrite,
}

impl Touch {
    fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }

    fn is_plain_write(self) -> bool {
        matches!(self, Self::Write | Self::AgreedWrite)
    }

    fn conflicts_with(self, later: Self) -> bool {
        let later_writes = matches!(later, Self::Write | Self::AtomicWrite);
        !(self.is_atomic() && later.is_atomic()) && (later_writes || matches!(self, Self::Write | Self::AtomicWrite))
    }

    pub fn verb(self) -> &'static str {
        match self {
            Self::Read => "reads",
            Self::Write | Self::AgreedWrite => "writes",
            Self::AtomicRead => "atomically reads",
            Self::AtomicWrite => "atomically writes",
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Record {
    pub time: Time,
    /// The step that made the access.
    pub place: u32,
    pub lane: u16,
    pub touch: Touch,
    /// A bit for each byte of the word. With none, the record is free.
    pub bytes: u8,
}

type Page = [[Record; 4]; PAGE_WORDS];

#[derive(Default)]
pub struct History {
    page_numbers: FxHashMap<(Owner, usize), usize>,
    pages: Vec<Box<Page>>,
    /// The latest release that each word carries.
    releases: FxHashMap<(Owner, u64), Time>,
}

/// Bytes of a buffer, or of all workgroup memory.
#[derive(Clone, Copy)]
pub struct Location {
    pub owner: Owner,
    pub offset: u64,
    pub bytes: u32,
}

impl History {
    pub fn release_in(&self, at: Location) -> Time {
        self.releases.get(&(at.owner, at.offset / 4)).copied().unwrap_or_default()
    }

    pub fn leave_release(&mut self, at: Location, release: Time) {
        if release > self.release_in(at) {
            self.releases.insert((at.owner, at.offset / 4), release);
        }
    }

    pub fn clear(&mut self) {
        self.page_numbers.clear();
        self.pages.clear();
        self.releases.clear();
    }

    fn records(&mut self, owner: Owner, word: usize) -> &mut [Record; 4] {
        if self.pages.len() > MAX_PAGES {
            self.page_numbers.clear();
            self.pages.clear();
        }
        let page = *self.page_numbers.entry((owner, word / PAGE_WORDS)).or_insert_with(|| {
            self.pages.push(Box::new([Default::default(); PAGE_WORDS]));
            self.pages.len() - 1
        });
        &mut self.pages[page][word % PAGE_WORDS]
    }

    /// Records an access, and gives an earlier one that it races with. A write that is `silent` changes no byte.
    pub fn access(&mut self, at: Location, new: Record, silent: bool, order: &Order) -> Option<Record> {
        let mut rival = None;
        for Piece { word, mask, .. } in pieces(at.offset, at.bytes) {
            let bytes = (0..4).map(|byte| ((mask >> (8 * byte)) as u8 & 1) << byte).sum();
            rival = rival.or(update(self.records(at.owner, word), Record { bytes, ..new }, silent, order));
        }
        rival
    }
}

fn update(records: &mut [Record; 4], mut new: Record, silent: bool, order: &Order) -> Option<Record> {
    let (lane, bytes) = (usize::from(new.lane), new.bytes);
    let precedes = |old: &Record| order.precedes(old.time, old.lane.into(), lane);
    let written = records.iter().filter(|old| old.touch.is_plain_write()).fold(0, |all, old| all | old.bytes);
    let repeats_a_write = silent && bytes & !written == 0;
    if repeats_a_write {
        // No order of the two writes changes what anyone reads. Only a later write of another value could.
        new.touch = Touch::Read;
    }
    let mut rival = None;
    for old in records.iter_mut().filter(|old| old.bytes & bytes != 0) {
        let ordered = precedes(old);
        if repeats_a_write && !ordered && old.touch == Touch::Write {
            old.touch = Touch::AgreedWrite;
        } else if !ordered && old.touch.conflicts_with(new.touch) {
            rival.get_or_insert(*old);
        }
        // Atomics on one word are ordered among themselves, so the last stands for them all.
        let both_atomic = old.touch.is_atomic() && new.touch.is_atomic();
        if new.touch == Touch::Write || both_atomic || ordered && old.touch == new.touch {
            old.bytes &= !bytes;
        }
    }
    // The only record of a byte goes last, so that four records always remember all four bytes.
    let expendability = |&at: &usize| {
        let old = records[at];
        let elsewhere =
            (0..records.len()).filter(|&other| other != at).fold(bytes, |all, other| all | records[other].bytes);
        (old.bytes == 0, old.bytes & !elsewhere == 0, !old.touch.is_plain_write(), old.time)
    };
    if let Some(at) = (0..records.len()).max_by_key(expendability) {
        records[at] = new;
    }
    rival
}
