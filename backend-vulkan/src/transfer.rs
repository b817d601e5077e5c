//! Moving bytes between the host and buffers.
//!
//! One core copies more slowly than the bus does. So a large transfer is cut into chunks, and several threads each take
//! a chunk through a staging buffer while the device moves the others.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::thread;

use spirv_core::Result;

use crate::batch::{Batch, TRANSFER};
use crate::buffer::Buffer;
use crate::context::lock;
use crate::queue::Queue;

const CHUNK: usize = 8 << 20;
/// A thread that writes fills one staging buffer while another is in flight. One that reads waits for its only one, so
/// it takes twice as many to keep the bus busy.
const WRITERS: usize = 8;
const READERS: usize = 2 * WRITERS;
/// The most staging buffers that are kept.
const MAX_STAGING: usize = READERS;
/// The most that `vkCmdUpdateBuffer` takes.
const MAX_INLINE: usize = 1 << 16;

pub(crate) struct Transfers {
    queue: Arc<Queue>,
    cores: usize,
    /// Buffers of `CHUNK` bytes that no thread holds, the longest unused first. The device may still be reading them.
    staging: Mutex<VecDeque<Arc<Buffer>>>,
}

impl Transfers {
    pub fn new(queue: Arc<Queue>) -> Self {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        Self { queue, cores, staging: Mutex::default() }
    }

    pub fn zero(&self, buffer: &Arc<Buffer>, size: u64) -> Result<()> {
        self.submit(|batch| batch.fill(buffer, 0, size, 0))
    }

    pub fn write(&self, buffer: &Arc<Buffer>, offset: u64, bytes: &[u8]) -> Result<()> {
        if buffer.on_host {
            let copy = |mapped: &mut [u8]| self.copy_on_host(bytes, &mut mapped[offset as usize..][..bytes.len()]);
            return self.queue.with_idle_buffer(buffer, || buffer.write(copy));
        }
        if bytes.len() <= MAX_INLINE && bytes.len().is_multiple_of(4) && offset.is_multiple_of(4) {
            return self.submit(|batch| batch.update(buffer, offset, bytes));
        }
        self.in_parallel(WRITERS, bytes.chunks(CHUNK), |start, chunk| {
            self.with_staging(|staging| {
                staging.write(|mapped| mapped[..chunk.len()].copy_from_slice(chunk));
                self.submit(|batch| batch.copy((staging, 0), (buffer, offset + start), chunk.len() as u64))
            })
        })
    }

    pub fn read(&self, buffer: &Arc<Buffer>, offset: u64, bytes: &mut [u8]) -> Result<()> {
        if buffer.on_host {
            let copy = |mapped: &[u8]| self.copy_on_host(&mapped[offset as usize..][..bytes.len()], bytes);
            return self.queue.with_idle_buffer(buffer, || buffer.read(copy));
        }
        self.in_parallel(READERS, bytes.chunks_mut(CHUNK), |start, chunk| {
            self.with_staging(|staging| {
                self.submit(|batch| batch.copy((buffer, offset + start), (staging, 0), chunk.len() as u64))?;
                self.queue.wait_for_buffer(staging)?;
                staging.read(|mapped| chunk.copy_from_slice(&mapped[..chunk.len()]));
                Ok(())
            })
        })
    }

    fn submit(&self, record: impl FnOnce(&mut Batch) -> Result<()>) -> Result<()> {
        let mut batch = Batch::begin(&self.queue.context)?;
        record(&mut batch)?;
        self.queue.submit(batch.finish(TRANSFER)?).map(drop)
    }

    fn copy_on_host(&self, from: &[u8], to: &mut [u8]) -> Result<()> {
        self.in_parallel(WRITERS, from.chunks(CHUNK).zip(to.chunks_mut(CHUNK)), |_, (from, to)| {
            to.copy_from_slice(from);
            Ok(())
        })
    }

    /// Calls `step` with each chunk and its offset, on several threads if there are enough chunks to pay for them.
    fn in_parallel<C>(
        &self,
        threads: usize,
        chunks: impl ExactSizeIterator<Item = C> + Send,
        step: impl Fn(u64, C) -> Result<()> + Sync,
    ) -> Result<()> {
        let threads = threads.min(self.cores).min(chunks.len());
        let chunks = Mutex::new((0..).step_by(CHUNK).zip(chunks));
        let work = || std::iter::from_fn(|| lock(&chunks).next()).try_for_each(|(start, chunk)| step(start, chunk));
        thread::scope(|scope| {
            // A thread that cannot be started leaves its share to the others.
            let helpers: Vec<_> =
                (1..threads).filter_map(|_| thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
            let results =
                helpers.into_iter().map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            std::iter::once(work()).chain(results).collect()
        })
    }

    /// Lends `body` a staging buffer that no work uses.
    fn with_staging(&self, body: impl FnOnce(&Arc<Buffer>) -> Result<()>) -> Result<()> {
        self.queue.retire();
        let reused = {
            let mut all = lock(&self.staging);
            let usable = all.len() >= WRITERS || all.front().is_some_and(|oldest| self.queue.is_idle(oldest));
            if usable { all.pop_front() } else { None }
        };
        let staging = match reused {
            Some(staging) => self.queue.wait_for_buffer(&staging).map(|()| staging)?,
            None => Arc::new(Buffer::new(&self.queue.context, CHUNK as u64, true)?),
        };
        let result = body(&staging);
        let mut all = lock(&self.staging);
        if all.len() < MAX_STAGING {
            all.push_back(staging);
        }
        result
    }
}
