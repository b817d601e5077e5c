//! One submission, and its time on the device.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use spirv_core::Result;
use spirv_core::backend::{Pass, RawFence};
use wgpu::BufferUsages;

use crate::batch::{self, Batch};
use crate::context::Context;
use crate::guarded::Guarded;

const TIMESTAMP_BYTES: u64 = size_of::<[u64; 2]>() as u64;

pub(crate) struct Fence {
    context: Arc<Context>,
    index: wgpu::SubmissionIndex,
    timestamps: Option<Guarded<wgpu::Buffer>>,
    elapsed: OnceLock<Result<Duration>>,
}

impl Fence {
    pub fn submit(context: &Arc<Context>, batch: &Batch) -> Result<Self> {
        let _span = tracing::trace_span!("submit", steps = batch.steps.len()).entered();
        let (index, timestamps) = if batch.timed && context.device.features().contains(wgpu::Features::TIMESTAMP_QUERY)
        {
            let resolved = context.buffer(TIMESTAMP_BYTES, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC)?;
            let readable = context.buffer(TIMESTAMP_BYTES, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
            let index = context.submit(|encoder| {
                let request = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
                let queries = context.device.create_query_set(&request);
                batch::encode(encoder, &batch.steps, Some(&queries));
                encoder.resolve_query_set(&queries, 0..2, &resolved, 0);
                encoder.copy_buffer_to_buffer(&resolved, 0, &readable, 0, TIMESTAMP_BYTES);
            })?;
            (index, Some(Guarded::new(readable)))
        } else {
            (context.submit(|encoder| batch::encode(encoder, &batch.steps, None))?, None)
        };
        Ok(Self { context: context.clone(), index, timestamps, elapsed: OnceLock::new() })
    }

    fn measure(&self, timestamps: &wgpu::Buffer) -> Result<Duration> {
        let _pass = Pass::take();
        let read = |slice: wgpu::BufferSlice| Ok(bytemuck::pod_read_unaligned::<[u64; 2]>(&slice.get_mapped_range()?));
        let [start, end] =
            self.context.mapped((timestamps, TIMESTAMP_BYTES), wgpu::MapMode::Read, Some(&self.index), read)?;
        let nanoseconds = end.saturating_sub(start) as f64 * f64::from(self.context.queue.get_timestamp_period());
        Ok(Duration::from_nanos(nanoseconds as u64))
    }
}

impl RawFence for Fence {
    fn wait(&self, timeout: Duration) -> Result<bool> {
        self.context.wait(&self.index, timeout)
    }

    fn elapsed(&self) -> Result<Option<Duration>> {
        self.timestamps
            .as_ref()
            .map(|timestamps| self.elapsed.get_or_init(|| self.measure(timestamps)).clone())
            .transpose()
    }
}
