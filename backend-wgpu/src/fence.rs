//! One submission, and its timestamps.

use std::sync::Arc;
use std::time::Duration;

use spirv_core::Result;
use spirv_core::backend::RawFence;
use wgpu::{BufferUsages, QUERY_SET_MAX_QUERIES, QUERY_SIZE};

use crate::batch::{self, Batch, Step};
use crate::context::Context;
use crate::guarded::Guarded;
use crate::host::{self, Submission};

pub(crate) struct Fence {
    context: Arc<Context>,
    submission: Submission,
    timestamps: Option<Guarded<wgpu::Buffer>>,
}

impl Fence {
    pub fn submit(context: &Arc<Context>, batch: &Batch) -> Result<Self> {
        let (submission, timestamps) = match batch.timestamps {
            0 => {
                (Submission::new(context, readbacks(batch), |encoder| batch::encode(encoder, &batch.steps, &[]))?, None)
            }
            _ => {
                submit_timed(context, batch).map(|(submission, readable)| (submission, Some(Guarded::new(readable))))?
            }
        };
        Ok(Self { context: context.clone(), submission, timestamps })
    }
}

/// The buffers that the host will read, each with the bytes that the batch leaves there.
fn readbacks(batch: &Batch) -> impl Iterator<Item = (&wgpu::Buffer, u64)> + Clone {
    batch.steps.iter().filter_map(|step| match step {
        Step::Copy { destination: (buffer, offset), size, .. } if buffer.usage().contains(BufferUsages::MAP_READ) => {
            Some((buffer, offset + size))
        }
        _ => None,
    })
}

/// Gives the buffer in which the timestamps will be too.
fn submit_timed(context: &Context, batch: &Batch) -> Result<(Submission, wgpu::Buffer)> {
    let bytes = |queries: u32| u64::from(queries) * u64::from(QUERY_SIZE);
    let size = bytes(batch.timestamps);
    let resolved = context.buffer(size, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC)?;
    let readable = context.buffer(size, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
    let firsts = || (0..batch.timestamps).step_by(QUERY_SET_MAX_QUERIES as usize);
    let count = |first: u32| (batch.timestamps - first).min(QUERY_SET_MAX_QUERIES);
    let submission = Submission::new(context, readbacks(batch).chain([(&readable, size)]), |encoder| {
        let request =
            |first| wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: count(first) };
        let sets: Vec<_> = firsts().map(|first| context.device.create_query_set(&request(first))).collect();
        batch::encode(encoder, &batch.steps, &sets);
        for (set, first) in sets.iter().zip(firsts()) {
            encoder.resolve_query_set(set, 0..count(first), &resolved, bytes(first));
        }
        encoder.copy_buffer_to_buffer(&resolved, 0, &readable, 0, size);
    })?;
    Ok((submission, readable))
}

impl RawFence for Fence {
    fn wait(&self, timeout: Duration) -> Result<bool> {
        self.submission.wait(&self.context, timeout)
    }

    #[cfg(target_family = "wasm")]
    fn on_end(&self, ended: Box<dyn FnOnce() + Send>) {
        self.submission.on_end(ended);
    }

    fn timestamps(&self) -> Result<Vec<Duration>> {
        let Some(buffer) = &self.timestamps else { return Ok(Vec::new()) };
        let ticks = host::read(&self.context, buffer, buffer.size(), bytemuck::pod_collect_to_vec::<u8, u64>)?;
        let period = f64::from(self.context.queue.get_timestamp_period());
        let since_first = |stamp: &u64| Duration::from_nanos((stamp.saturating_sub(ticks[0]) as f64 * period) as u64);
        Ok(ticks.iter().map(since_first).collect())
    }
}
