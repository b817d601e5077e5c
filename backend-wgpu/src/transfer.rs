//! Moving bytes between the host and a buffer.
//!
//! A large transfer goes in chunks through a few reused staging buffers, so that the host copies one chunk, on several
//! threads, while the device copies another.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use spirv_core::Result;
use wgpu::{BufferUsages, MapMode, SubmissionIndex, WriteOnly};

use crate::batch;
use crate::buffer::{Range, USAGE, WORD};
use crate::bytes::{Kernels, Planner};
use crate::context::Context;

const CHUNK: u64 = 16 << 20;
/// Staging buffers that one transfer has in flight, and that are kept for each direction.
const DEPTH: usize = 3;
/// What one thread copies at a time. A write of at most this much is left to wgpu's queue.
const PIECE: usize = 1 << 20;
/// What a write on wgpu's queue is taken to hold at the least, and the size of the smallest staging buffer.
const PAGE: u64 = 4096;

#[derive(Default)]
pub(crate) struct Transfers {
    uploads: Pool,
    downloads: Pool,
    /// Bytes given to wgpu's queue, which holds them until some submission, since we last made one for that reason.
    queued: AtomicU64,
}

struct Staging {
    buffer: wgpu::Buffer,
    last_use: Option<SubmissionIndex>,
}

/// Idle staging buffers, the largest last.
#[derive(Default)]
struct Pool(Mutex<Vec<Staging>>);

impl Pool {
    fn take(&self, context: &Context, size: u64, usage: BufferUsages) -> Result<Staging> {
        let idle = self.0.lock().unwrap_or_else(PoisonError::into_inner).pop_if(|idle| idle.buffer.size() >= size);
        let fresh =
            || Ok(Staging { buffer: context.buffer(size.next_power_of_two().max(PAGE), usage)?, last_use: None });
        idle.map_or_else(fresh, Ok)
    }

    fn give_back(&self, staging: Staging) {
        let mut idle = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        idle.push(staging);
        idle.sort_by_key(|staging| staging.buffer.size());
        let spare = idle.len().saturating_sub(DEPTH);
        idle.drain(..spare);
    }
}

impl Transfers {
    pub fn write(&self, context: &Context, kernels: &Kernels, range: Range, bytes: &[u8]) -> Result<()> {
        let [head, body, tail] = range.split_at_words();
        let bytes_of = |part: Range| &bytes[(part.offset - range.offset) as usize..][..part.size as usize];
        if body.size > PIECE as u64 {
            self.write_staged(context, body, bytes_of(body))?;
        } else if body.size > 0 {
            self.write_queued(context, body, bytes_of(body))?;
        }
        // Merging on the device keeps the rest of the word right, whatever is in flight.
        for edge in [head, tail].into_iter().filter(|edge| edge.size > 0) {
            let (buffer, mut word) = (&context.buffer(WORD, USAGE)?, [0; WORD as usize]);
            word[..edge.size as usize].copy_from_slice(bytes_of(edge));
            context.checked(|| context.queue.write_buffer(buffer, 0, &word))?;
            let mut planner = Planner::new(context, kernels);
            planner.copy(Range { buffer, offset: 0, size: edge.size }, edge)?;
            context.submit(|encoder| batch::encode(encoder, &planner.steps, None))?;
        }
        Ok(())
    }

    fn write_queued(&self, context: &Context, range: Range, bytes: &[u8]) -> Result<()> {
        context.checked(|| context.queue.write_buffer(range.buffer, range.offset, bytes))?;
        if self.queued.fetch_add(range.size.max(PAGE), Ordering::Relaxed) >= CHUNK {
            self.queued.store(0, Ordering::Relaxed);
            context.submit(|_| ())?;
        }
        Ok(())
    }

    fn write_staged(&self, context: &Context, range: Range, bytes: &[u8]) -> Result<()> {
        let mut in_flight = VecDeque::new();
        for (part, bytes) in range.chunks(CHUNK).zip(bytes.chunks(CHUNK as usize)) {
            let oldest = if in_flight.len() == DEPTH { in_flight.pop_front() } else { None };
            let fresh = || self.uploads.take(context, part.size, BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC);
            let Staging { buffer, last_use } = oldest.map_or_else(fresh, Ok)?;
            context.mapped((&buffer, part.size), MapMode::Write, last_use.as_ref(), |slice| {
                slice.get_mapped_range_mut().map(|mut view| copy_in(view.slice(..), bytes))
            })?;
            let index = context
                .submit(|encoder| encoder.copy_buffer_to_buffer(&buffer, 0, part.buffer, part.offset, part.size))?;
            in_flight.push_back(Staging { buffer, last_use: Some(index) });
        }
        in_flight.into_iter().for_each(|staging| self.uploads.give_back(staging));
        Ok(())
    }

    pub fn read(&self, context: &Context, range: Range, mut bytes: &mut [u8]) -> Result<()> {
        let mut chunks = range.widened(WORD).chunks(CHUNK);
        let mut in_flight = VecDeque::new();
        loop {
            for part in chunks.by_ref().take(DEPTH - in_flight.len()) {
                let Staging { buffer, .. } =
                    self.downloads.take(context, part.size, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
                let index = context
                    .submit(|encoder| encoder.copy_buffer_to_buffer(part.buffer, part.offset, &buffer, 0, part.size))?;
                in_flight.push_back((part, Staging { buffer, last_use: Some(index) }));
            }
            let Some((part, staging)) = in_flight.pop_front() else { return Ok(()) };
            let skipped = range.offset.saturating_sub(part.offset) as usize;
            let (now, later) = bytes.split_at_mut(bytes.len().min(part.size as usize - skipped));
            context.mapped((&staging.buffer, part.size), MapMode::Read, staging.last_use.as_ref(), |slice| {
                slice.get_mapped_range().map(|view| copy_out(now, &view[skipped..]))
            })?;
            self.downloads.give_back(staging);
            bytes = later;
        }
    }
}

fn copy_in(mut to: WriteOnly<[u8]>, from: &[u8]) {
    if from.len() <= PIECE {
        return to.copy_from_slice(from);
    }
    let half = from.len() / 2;
    let (first, second) = to.split_at(half);
    rayon::join(|| copy_in(first, &from[..half]), || copy_in(second, &from[half..]));
}

/// `from` may be the longer.
fn copy_out(to: &mut [u8], from: &[u8]) {
    let copy = |(to, from): (&mut [u8], &[u8])| to.copy_from_slice(&from[..to.len()]);
    if to.len() <= PIECE {
        copy((to, from))
    } else {
        to.par_chunks_mut(PIECE).zip(from.par_chunks(PIECE)).for_each(copy)
    }
}
