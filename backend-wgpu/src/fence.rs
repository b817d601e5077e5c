//! One submission, and its timestamps.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use spirv_core::Result;
use spirv_core::backend::RawFence;
use wgpu::{BufferUsages, QUERY_SET_MAX_QUERIES, QUERY_SIZE};

use crate::batch::{self, Batch};
use crate::context::Context;
use crate::guarded::Guarded;

pub(crate) struct Fence {
    context: Arc<Context>,
    index: wgpu::SubmissionIndex,
    seen_done: AtomicBool,
    timestamps: Option<Guarded<wgpu::Buffer>>,
}

impl Fence {
    pub fn submit(context: &Arc<Context>, batch: &Batch) -> Result<Self> {
        let (index, timestamps) = match batch.timestamps {
            0 => (context.submit(|encoder| batch::encode(encoder, &batch.steps, &[]))?, None),
            _ => submit_timed(context, batch).map(|(index, readable)| (index, Some(Guarded::new(readable))))?,
        };
        Ok(Self { context: context.clone(), index, seen_done: AtomicBool::new(false), timestamps })
    }
}

/// Gives the buffer in which the timestamps will be too.
fn submit_timed(context: &Context, batch: &Batch) -> Result<(wgpu::SubmissionIndex, wgpu::Buffer)> {
    let bytes = |queries: u32| u64::from(queries) * u64::from(QUERY_SIZE);
    let size = bytes(batch.timestamps);
    let resolved = context.buffer(size, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC)?;
    let readable = context.buffer(size, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
    let firsts = || (0..batch.timestamps).step_by(QUERY_SET_MAX_QUERIES as usize);
    let count = |first: u32| (batch.timestamps - first).min(QUERY_SET_MAX_QUERIES);
    let index = context.submit(|encoder| {
        let request =
            |first| wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: count(first) };
        let sets: Vec<_> = firsts().map(|first| context.device.create_query_set(&request(first))).collect();
        batch::encode(encoder, &batch.steps, &sets);
        for (set, first) in sets.iter().zip(firsts()) {
            encoder.resolve_query_set(set, 0..count(first), &resolved, bytes(first));
        }
        encoder.copy_buffer_to_buffer(&resolved, 0, &readable, 0, size);
    })?;
    Ok((index, readable))
}

impl RawFence for Fence {
    fn wait(&self, timeout: Duration) -> Result<bool> {
        let is_done = self.seen_done.load(Ordering::Acquire) || self.context.wait(&self.index, timeout)?;
        self.seen_done.fetch_or(is_done, Ordering::Release);
        Ok(is_done)
    }

    fn timestamps(&self) -> Result<Vec<Duration>> {
        let Some(buffer) = &self.timestamps else { return Ok(Vec::new()) };
        let read = |slice: wgpu::BufferSlice| Ok(bytemuck::pod_collect_to_vec::<u8, u64>(&slice.get_mapped_range()?));
        let ticks = self.context.mapped(buffer, buffer.size(), wgpu::MapMode::Read, read)?;
        let period = f64::from(self.context.queue.get_timestamp_period());
        let since_first = |stamp: &u64| Duration::from_nanos((stamp.saturating_sub(ticks[0]) as f64 * period) as u64);
        Ok(ticks.iter().map(since_first).collect())
    }
}
