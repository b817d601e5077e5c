//! The device's buffers.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::code::Regions;
use crate::{Error, Result};

/// The bits of an address that are a signed offset. Those above are the number of a region.
pub const ADDRESS_BITS: u32 = 40;

/// The address of the first byte of the buffer with this number.
pub fn address(number: u32) -> u64 {
    (Regions::LIMIT as u64 + u64::from(number)) << ADDRESS_BITS
}

pub fn zeroed_words(count: u64) -> Result<Box<[AtomicU32]>> {
    let words = usize::try_from(count).ok().and_then(|count| bytemuck::try_zeroed_vec::<u32>(count).ok());
    let words = words.ok_or_else(|| Error::OutOfMemory(format!("the host refused {} bytes", count * 4)))?;
    // Collecting reuses the zeroed allocation, whose pages then cost nothing until they are written.
    Ok(words.into_iter().map(AtomicU32::new).collect())
}

/// The part of an access that falls in one word.
#[derive(Clone, Copy)]
pub struct Piece {
    pub word: usize,
    /// Its bits within the word.
    pub mask: u32,
    /// The lowest of them.
    pub shift: u32,
    /// The bit of the accessed value that lies there.
    pub from_bit: u32,
}

/// Splits an access of one to eight bytes by word.
#[inline]
pub fn pieces(offset: u64, bytes: u32) -> impl Iterator<Item = Piece> {
    let (mut word, mut shift, mut from_bit) = ((offset / 4) as usize, offset as u32 % 4 * 8, 0);
    std::iter::from_fn(move || {
        let bits = Some(bytes * 8 - from_bit).filter(|&left| left > 0)?.min(32 - shift);
        let piece = Piece { word, mask: u32::MAX >> (32 - bits) << shift, shift, from_bit };
        (word, shift, from_bit) = (word + 1, 0, from_bit + bits);
        Some(piece)
    })
}

/// Writes some bits of a word whose other bits another thread may be writing.
#[inline]
pub fn store_masked(word: &AtomicU32, mask: u32, bits: u32) {
    if mask == u32::MAX {
        word.store(bits, Relaxed);
    } else {
        _ = word.fetch_update(Relaxed, Relaxed, |old| Some(old & !mask | bits & mask));
    }
}

/// The live buffers of one device.
pub struct Heap {
    limit: u64,
    state: Mutex<HeapState>,
}

#[derive(Default)]
struct HeapState {
    bytes: u64,
    by_number: Vec<Weak<Storage>>,
    free_numbers: Vec<u32>,
}

impl Heap {
    const BUFFERS: usize = (1 << (64 - ADDRESS_BITS)) - Regions::LIMIT;

    pub fn new(limit: u64) -> Arc<Self> {
        Arc::new(Self { limit, state: Mutex::default() })
    }

    fn state(&self) -> MutexGuard<'_, HeapState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `size` is a multiple of four.
    pub fn allocate(self: &Arc<Self>, size: u64) -> Result<Arc<Storage>> {
        let mut state = self.state();
        let (held, limit) = (state.bytes, self.limit);
        if size > limit - held {
            let reason =
                format!("the CPU device holds {held} bytes of at most {limit}, and {size} more were asked for");
            return Err(Error::OutOfMemory(reason));
        }
        let words = zeroed_words(size / 4)?;
        if state.free_numbers.is_empty() {
            let number = state.by_number.len();
            Error::check_limit("the number of buffers", number + 1, Self::BUFFERS)?;
            state.by_number.push(Weak::new());
            state.free_numbers.push(number as u32);
        }
        let number = state.free_numbers.pop().unwrap_or_default();
        let storage = Arc::new(Storage { number, words, heap: self.clone() });
        state.by_number[number as usize] = Arc::downgrade(&storage);
        state.bytes += size;
        Ok(storage)
    }

    /// All of each live buffer, by number.
    pub fn snapshot(&self) -> Vec<Option<Bytes>> {
        let whole = |storage: Arc<Storage>| Bytes { offset: 0, size: storage.words.len() as u64 * 4, storage };
        self.state().by_number.iter().map(|storage| storage.upgrade().map(whole)).collect()
    }
}

pub struct Storage {
    /// No other live buffer of the device has it.
    pub number: u32,
    words: Box<[AtomicU32]>,
    heap: Arc<Heap>,
}

impl Storage {
    pub fn words(&self) -> &[AtomicU32] {
        &self.words
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        let mut state = self.heap.state();
        state.bytes -= self.words.len() as u64 * 4;
        state.free_numbers.push(self.number);
    }
}

/// A range of a buffer.
#[derive(Clone)]
pub struct Bytes {
    pub storage: Arc<Storage>,
    pub offset: u64,
    pub size: u64,
}

impl Bytes {
    /// The words that hold `length` bytes from `from` bytes into the range, and how many of the bytes precede the
    /// first whole one.
    fn words(&self, from: u64, length: usize) -> (&[AtomicU32], usize) {
        let first = (self.offset + from) as usize;
        (&self.storage.words[first / 4..(first + length).div_ceil(4)], (first.wrapping_neg() % 4).min(length))
    }

    pub fn read(&self, from: u64, out: &mut [u8]) {
        let (words, leading) = self.words(from, out.len());
        let mut words = words.iter().map(|word| word.load(Relaxed).to_le_bytes());
        let (head, rest) = out.split_at_mut(leading);
        if let Some(word) = (leading > 0).then(|| words.next()).flatten() {
            head.copy_from_slice(&word[(self.offset + from) as usize % 4..][..leading]);
        }
        let (whole, tail) = rest.as_chunks_mut();
        whole.iter_mut().zip(&mut words).for_each(|(bytes, word)| *bytes = word);
        words.for_each(|word| tail.copy_from_slice(&word[..tail.len()]));
    }

    pub fn write(&self, from: u64, bytes: &[u8]) {
        let (words, leading) = self.words(from, bytes.len());
        let write_part = |word, first: usize, part: &[u8]| {
            (first..)
                .zip(part)
                .for_each(|(at, &byte)| store_masked(word, 0xff << (8 * at), u32::from(byte) << (8 * at)));
        };
        let mut words = words.iter();
        let (head, rest) = bytes.split_at(leading);
        if let Some(word) = (leading > 0).then(|| words.next()).flatten() {
            write_part(word, (self.offset + from) as usize % 4, head);
        }
        let (whole, tail) = rest.as_chunks();
        whole.iter().zip(&mut words).for_each(|(&bytes, word)| word.store(u32::from_le_bytes(bytes), Relaxed));
        words.for_each(|word| write_part(word, 0, tail));
    }

    pub fn copy_from(&self, source: &Self) {
        let mut staging = [0; 4096];
        for from in (0..self.size).step_by(staging.len()) {
            let length = (self.size - from).min(staging.len() as u64) as usize;
            source.read(from, &mut staging[..length]);
            self.write(from, &staging[..length]);
        }
    }

    /// The range is whole words.
    pub fn fill(&self, value: u32) {
        self.words(0, self.size as usize).0.iter().for_each(|word| word.store(value, Relaxed));
    }
}
