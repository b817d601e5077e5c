//! Memory that was freed, kept for the next buffer of its size.
//!
//! A buffer comes back as soon as no handle can queue more work on it, though work in flight may still use it: all
//! that its next owner queues runs later. The host touches staging memory outside the queue's order, so the work that
//! uses it holds its [`Allocation`].

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use super::backend::{Memory, RawBuffer, RawRange};
use super::lock;

const MAX_BUFFERS: usize = 1024;

/// A backend's buffer, which goes back to its pool when this is dropped.
pub(super) struct Allocation {
    pub raw: Arc<dyn RawBuffer>,
    pub size: u64,
    pub is_mapped: bool,
    /// For mapped memory, the serial of the last submission that names it.
    pub last_use: AtomicU64,
    home: Option<(Arc<Pool>, Memory)>,
}

impl Allocation {
    fn new(raw: Arc<dyn RawBuffer>, size: u64, home: Option<(Arc<Pool>, Memory)>) -> Arc<Self> {
        Arc::new(Self { is_mapped: raw.is_mapped(), raw, size, last_use: AtomicU64::new(0), home })
    }

    pub fn unpooled(raw: Arc<dyn RawBuffer>, size: u64) -> Arc<Self> {
        Self::new(raw, size, None)
    }

    pub fn range(&self, offset: u64, size: u64) -> RawRange {
        RawRange { buffer: self.raw.clone(), offset, size }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some((pool, memory)) = &self.home {
            pool.give(*memory, self.size, &self.raw);
        }
    }
}

pub(super) struct Pool(Mutex<Shelves>);

/// A kind of memory, a size, and the count of buffers that came back before this one.
type Key = (Memory, u64, u64);

#[derive(Default)]
struct Shelves {
    by_size: BTreeMap<Key, Arc<dyn RawBuffer>>,
    by_age: BTreeMap<u64, Key>,
    given: u64,
    bytes: u64,
    max_bytes: u64,
}

impl Shelves {
    fn remove(&mut self, key: Key) -> Option<Arc<dyn RawBuffer>> {
        self.by_age.remove(&key.2);
        self.bytes -= key.1;
        self.by_size.remove(&key)
    }
}

impl Pool {
    pub fn new(max_bytes: u64) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Shelves { max_bytes, ..Shelves::default() })))
    }

    /// Takes charge of a new buffer.
    pub fn manage(self: &Arc<Self>, raw: Arc<dyn RawBuffer>, size: u64, memory: Memory) -> Arc<Allocation> {
        Allocation::new(raw, size, Some((self.clone(), memory)))
    }

    /// The smallest free buffer that holds `size` bytes, unless it is more than a quarter larger.
    pub fn take(self: &Arc<Self>, size: u64, memory: Memory) -> Option<Arc<Allocation>> {
        let mut shelves = lock(&self.0);
        let (&key, _) =
            shelves.by_size.range((memory, size, 0)..=(memory, size.saturating_add(size / 4), u64::MAX)).next()?;
        let raw = shelves.remove(key)?;
        drop(shelves);
        Some(self.manage(raw, key.1, memory))
    }

    fn give(&self, memory: Memory, size: u64, raw: &Arc<dyn RawBuffer>) {
        // Declared first, so that they are freed after the lock is released: freeing can be slow.
        let mut evicted = Vec::new();
        let mut shelves = lock(&self.0);
        if size > shelves.max_bytes {
            return;
        }
        let key = (memory, size, shelves.given);
        shelves.by_size.insert(key, raw.clone());
        shelves.by_age.insert(key.2, key);
        shelves.given += 1;
        shelves.bytes += size;
        while (shelves.bytes > shelves.max_bytes || shelves.by_age.len() > MAX_BUFFERS)
            && let Some((_, &oldest)) = shelves.by_age.first_key_value()
        {
            evicted.push(shelves.remove(oldest));
        }
    }

    /// Frees all that is kept.
    pub fn clear(&self) {
        let mut shelves = lock(&self.0);
        let empty = Shelves { max_bytes: shelves.max_bytes, ..Shelves::default() };
        let kept = std::mem::replace(&mut *shelves, empty);
        drop(shelves);
        drop(kept);
    }

    /// Frees all that is kept, and keeps nothing from now on.
    pub fn close(&self) {
        lock(&self.0).max_bytes = 0;
        self.clear();
    }
}
