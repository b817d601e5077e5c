//! Commands that are ready to be encoded.

use std::any::Any;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use spirv_core::backend::{Command, RawBatch};
use spirv_core::{Error, Result};

use crate::buffer::Range;
use crate::bytes::{Kernels, Planner};
use crate::context::Context;
use crate::error::foreign;
use crate::guarded::Guarded;
use crate::kernel::Kernel;

pub(crate) struct Batch {
    pub steps: Guarded<Vec<Step>>,
    pub timed: bool,
}

impl RawBatch for Batch {}

/// One wgpu command. A place in a buffer is the buffer and an offset.
pub(crate) enum Step {
    Dispatch { pipeline: wgpu::ComputePipeline, bindings: wgpu::BindGroup, push: Vec<u8>, groups: [u32; 3] },
    Copy { source: (wgpu::Buffer, u64), destination: (wgpu::Buffer, u64), size: u64 },
    Clear { buffer: wgpu::Buffer, offset: u64, size: u64 },
}

impl Batch {
    pub fn record(context: &Context, kernels: &Kernels, commands: &[Command], timed: bool) -> Result<Self> {
        let mut planner = Planner::new(context, kernels);
        let mut bind_groups = HashMap::new();
        for command in commands {
            match command {
                Command::Dispatch { kernel, buffers, push, groups, .. } => {
                    let ranges =
                        buffers.iter().map(|range| (Arc::as_ptr(&range.buffer).addr(), range.offset, range.size));
                    let key = (Arc::as_ptr(kernel).addr(), ranges.collect::<Vec<_>>());
                    let kernel: &Kernel = (&**kernel as &dyn Any).downcast_ref().ok_or_else(|| foreign("kernel"))?;
                    let bindings = match bind_groups.entry(key) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(new) => new.insert(kernel.bind(context, buffers)?),
                    };
                    let (pipeline, bindings) = (kernel.pipeline.clone(), bindings.clone());
                    planner.steps.push(Step::Dispatch { pipeline, bindings, push: push.clone(), groups: *groups });
                }
                Command::Copy { source, destination, .. } => {
                    planner.copy(Range::of(source)?, Range::of(destination)?)?
                }
                Command::Fill { destination, word, .. } => planner.fill(Range::of(destination)?, *word)?,
                // wgpu orders commands by itself.
                Command::Barrier => {}
                _ => return Err(Error::unsupported("a command", "the wgpu backend does not know it", None)),
            }
        }
        Ok(Self { steps: Guarded::new(planner.steps), timed })
    }
}

impl Step {
    fn is_dispatch(&self) -> bool {
        matches!(self, Self::Dispatch { .. })
    }
}

/// Encodes the steps, between queries 0 and 1 of `timestamps` if there are any.
pub(crate) fn encode(encoder: &mut wgpu::CommandEncoder, steps: &[Step], timestamps: Option<&wgpu::QuerySet>) {
    let mut runs: Vec<&[Step]> = steps.chunk_by(|a, b| a.is_dispatch() && b.is_dispatch()).collect();
    // Only a pass can be timed, so an empty one stands at an end that has no dispatch.
    if timestamps.is_some() && !steps.first().is_some_and(Step::is_dispatch) {
        runs.insert(0, &[]);
    }
    if timestamps.is_some() && steps.last().is_some_and(|last| !last.is_dispatch()) {
        runs.push(&[]);
    }
    for (index, &run) in runs.iter().enumerate() {
        match run {
            [Step::Copy { source, destination, size }] => {
                encoder.copy_buffer_to_buffer(&source.0, source.1, &destination.0, destination.1, *size);
            }
            [Step::Clear { buffer, offset, size }] => encoder.clear_buffer(buffer, *offset, Some(*size)),
            dispatches => {
                let (is_first, is_last) = (index == 0, index + 1 == runs.len());
                let timestamp_writes =
                    timestamps.filter(|_| is_first || is_last).map(|query_set| wgpu::ComputePassTimestampWrites {
                        query_set,
                        beginning_of_pass_write_index: is_first.then_some(0),
                        end_of_pass_write_index: is_last.then_some(1),
                    });
                dispatch_all(
                    encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes }),
                    dispatches,
                );
            }
        }
    }
}

fn dispatch_all(mut pass: wgpu::ComputePass, steps: &[Step]) {
    let (mut last_pipeline, mut last_bindings, mut last_push) = (None, None, None);
    for step in steps {
        let Step::Dispatch { pipeline, bindings, push, groups: [x, y, z] } = step else { continue };
        if last_pipeline.replace(pipeline) != Some(pipeline) {
            pass.set_pipeline(pipeline);
            last_push = None;
        }
        if last_bindings.replace(bindings) != Some(bindings) {
            pass.set_bind_group(0, bindings, &[]);
        }
        if !push.is_empty() && last_push.replace(push) != Some(push) {
            pass.set_immediates(0, push);
        }
        pass.dispatch_workgroups(*x, *y, *z);
    }
}
