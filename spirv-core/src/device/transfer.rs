//! Moving bytes between the host and buffers.
//!
//! A transfer is a copy in the queue, to or from staging memory, so a write never waits for the work before it. Mapped
//! memory that no work uses is copied in place. One core copies more slowly than the bus does, so a large transfer is
//! cut into chunks, and several threads each take a chunk through staging while the device moves the others.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;
use std::time::Duration;

use super::backend::{Command, Memory, RawRange, would_block};
use super::buffer::Span;
use super::completion::{Submission, Wait};
use super::hazards::Touch;
use super::lock;
use super::plan::LARGE_BYTES;
use super::pool::Allocation;
use super::queue::{Operation, Queue, Reach};
use crate::Result;
use crate::host::HAS_THREADS;

pub(super) const CHUNK: usize = 8 << 20;
/// A thread that writes fills one staging buffer while another is in flight. One that reads waits for its only one, so
/// it takes twice as many to keep the bus busy.
pub(super) const WRITERS: usize = 8;
const READERS: usize = 2 * WRITERS;
const SMALLEST_STAGING: u64 = 4096;
/// Room for the rest of the words in which a range starts and ends.
const STAGING_SLACK: u64 = 16;

/// Sizes are powers of two, so that the pool nearly always has one.
fn staging(queue: &Queue, size: u64, memory: Memory) -> Result<Arc<Allocation>> {
    queue.allocate(size.next_power_of_two().max(SMALLEST_STAGING) + STAGING_SLACK, memory)
}

fn staged_copy(source: RawRange, destination: RawRange, staging: Arc<Allocation>) -> Operation {
    Operation {
        touches: vec![Touch::new(&source, false), Touch::new(&destination, true)],
        is_large: source.size >= LARGE_BYTES,
        commands: vec![Command::Copy { source, destination }],
        staging: Some(staging),
        ..Operation::default()
    }
}

/// The copy that puts `bytes` at `start` bytes into the span.
pub(super) fn upload(span: &Span, start: u64, bytes: &[u8]) -> Result<Operation> {
    let destination = span.part(start, bytes.len() as u64);
    let staging = staging(&span.queue, destination.size, Memory::Upload)?;
    // Bytes that keep their place within a word can be copied as words.
    let source = staging.range(destination.offset % 4, destination.size);
    staging.raw.write(source.offset, bytes)?;
    Ok(staged_copy(source, destination, staging))
}

/// Staging memory that holds some bytes of a buffer, once the copy into it is done.
pub(super) struct Download {
    staging: Arc<Allocation>,
    offset: u64,
}

impl Download {
    /// With the copy, of the `size` bytes from `start` bytes into the span.
    pub fn new(span: &Span, start: u64, size: u64) -> Result<(Self, Operation)> {
        let staging = staging(&span.queue, size, Memory::Readback)?;
        let first = span.offset + start;
        let (words_start, words_end) = (first / 4 * 4, (first + size).next_multiple_of(4).min(span.capacity));
        let source = span.allocation.range(words_start, words_end - words_start);
        let destination = staging.range(0, source.size);
        Ok((Self { staging: staging.clone(), offset: first % 4 }, staged_copy(source, destination, staging)))
    }

    pub fn read(&self, start: u64, bytes: &mut [u8]) -> Result<()> {
        self.staging.raw.read(self.offset + start, bytes)
    }
}

pub(super) fn reach(span: &Span) -> Reach {
    let mut reach = Reach::default();
    reach.add(&span.allocation);
    reach
}

/// Queues a write of the whole span.
pub(super) fn write(span: &Span, bytes: &[u8]) -> Result<()> {
    let Span { queue, allocation, .. } = span;
    if allocation.is_mapped {
        queue.retire();
        if let Some(_exclusive) = queue.borrow_if_idle(allocation) {
            let copy = |_: &mut (), start, chunk| allocation.raw.write(span.offset + start, chunk);
            return in_parallel(WRITERS, bytes.chunks(CHUNK), copy);
        }
    }
    let reach = reach(span);
    if bytes.len() <= CHUNK {
        return queue.enqueue(upload(span, 0, bytes)?, &reach).map(drop);
    }
    let earlier = lock(&queue.state).last_serial;
    in_parallel(WRITERS, bytes.chunks(CHUNK), |own: &mut VecDeque<Arc<Submission>>, start, chunk| {
        // Waiting for our own copies saves staging memory, but only once no earlier work holds them up.
        while own.len() >= 2
            && queue.wait_for(earlier, Duration::ZERO, Wait::Busy)?
            && let Some(oldest) = own.pop_front()
        {
            queue.wait_for(oldest.serial, Duration::MAX, Wait::Busy)?;
        }
        own.push_back(queue.enqueue(upload(span, start, chunk)?, &reach)?);
        Ok(())
    })
}

/// Waits for earlier work on the span, and reads all of it.
pub(super) fn read(span: &Span, bytes: &mut [u8]) -> Result<()> {
    let Span { queue, allocation, .. } = span;
    if allocation.is_mapped {
        queue.wait_for(queue.last_use(allocation), Duration::MAX, Wait::Busy)?;
        // Another thread may have queued more work since.
        if let Some(_exclusive) = queue.borrow_if_idle(allocation) {
            lock(&queue.state).broken.clone().map_or(Ok(()), Err)?;
            queue.untold_failure()?;
            let copy = |_: &mut (), start, chunk| allocation.raw.read(span.offset + start, chunk);
            return in_parallel(WRITERS, bytes.chunks_mut(CHUNK), copy);
        }
    }
    if !HAS_THREADS {
        return Err(would_block("`read` or `to_vec`", "`read_later`"));
    }
    let reach = reach(span);
    in_parallel(READERS, bytes.chunks_mut(CHUNK), |_: &mut (), start, chunk| {
        let (download, copy) = Download::new(span, start, chunk.len() as u64)?;
        let submission = queue.enqueue(copy, &reach)?;
        queue.wait_for(submission.serial, Duration::MAX, Wait::Busy)?;
        submission.outcome.tell()?;
        download.read(0, chunk)
    })?;
    queue.untold_failure()
}

/// Calls `step` with each chunk and its offset, on several threads if there are enough chunks to pay for them. Each
/// thread has a state of its own.
pub(super) fn in_parallel<C, S: Default>(
    threads: usize,
    chunks: impl ExactSizeIterator<Item = C> + Send,
    step: impl Fn(&mut S, u64, C) -> Result<()> + Sync,
) -> Result<()> {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    let threads = threads.min(*CORES).min(chunks.len());
    let chunks = Mutex::new((0..).step_by(CHUNK).zip(chunks));
    let work = || {
        let mut state = S::default();
        std::iter::from_fn(|| lock(&chunks).next()).try_for_each(|(start, chunk)| step(&mut state, start, chunk))
    };
    if threads <= 1 {
        return work();
    }
    thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        let helpers: Vec<_> =
            (1..threads).filter_map(|_| thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
        let results = helpers.into_iter().map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        std::iter::once(work()).chain(results).collect()
    })
}
