//! Commands that are ready to be encoded.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use spirv_core::backend::{Command, Groups, RawBatch, RawHandle};
use spirv_core::{Error, Result, Sampler};
use wgpu::QUERY_SET_MAX_QUERIES;

use crate::buffer::Range;
use crate::bytes::{Kernels, Planner};
use crate::context::Context;
use crate::error::foreign;
use crate::guarded::Guarded;
use crate::image::{Image, Transfer};
use crate::kernel::Kernel;

pub(crate) struct Batch {
    pub steps: Guarded<Vec<Step>>,
    /// How many of the steps are timestamps.
    pub timestamps: u32,
}

impl RawBatch for Batch {}

/// One wgpu command. A place in a buffer is the buffer and an offset.
pub(crate) enum Step {
    Dispatch {
        pipeline: wgpu::ComputePipeline,
        bindings: wgpu::BindGroup,
        push: Vec<u8>,
        size: Size,
        label: Option<Arc<str>>,
    },
    Copy {
        source: (wgpu::Buffer, u64),
        destination: (wgpu::Buffer, u64),
        size: u64,
    },
    Clear {
        buffer: wgpu::Buffer,
        offset: u64,
        size: u64,
    },
    Transfer(Transfer),
    ClearTexture(wgpu::Texture, wgpu::ImageSubresourceRange),
    /// With its number among the batch's timestamps.
    Timestamp(u32),
}

pub(crate) enum Size {
    Direct([u32; 3]),
    Indirect(wgpu::Buffer, u64),
}

/// Part of what tells one bind group from another. An address stands for what lies there.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Identity {
    Kernel(usize),
    Range(usize, u64, u64),
    View(usize, [std::ops::Range<u32>; 2]),
    Sampler(Sampler),
}

impl Identity {
    fn of(handle: &RawHandle) -> Result<Self> {
        match handle {
            RawHandle::Image(it) => {
                Ok(Self::View(Arc::as_ptr(&it.image).addr(), [it.levels.clone(), it.layers.clone()]))
            }
            RawHandle::Sampler(sampler) => Ok(Self::Sampler(*sampler)),
            _ => Err(foreign("texel buffer")),
        }
    }
}

impl Batch {
    pub fn record(context: &Context, kernels: &Kernels, commands: &[Command]) -> Result<Self> {
        let mut planner = Planner::new(context, kernels);
        let (mut bind_groups, mut key) = (HashMap::new(), Vec::new());
        let mut timestamps = 0;
        for command in commands {
            match command {
                Command::Dispatch { kernel, buffers, handles, push, groups, label, .. } => {
                    key.clear();
                    key.push(Identity::Kernel(Arc::as_ptr(kernel).addr()));
                    key.extend(
                        buffers.iter().map(|it| Identity::Range(Arc::as_ptr(&it.buffer).addr(), it.offset, it.size)),
                    );
                    for handle in handles {
                        key.push(Identity::of(handle)?);
                    }
                    let kernel: &Kernel = (&**kernel as &dyn Any).downcast_ref().ok_or_else(|| foreign("kernel"))?;
                    let bindings = match bind_groups.get(&key) {
                        Some(known) => wgpu::BindGroup::clone(known),
                        None => {
                            bind_groups.entry(key.clone()).or_insert(kernel.bind(context, buffers, handles)?).clone()
                        }
                    };
                    let size = match groups {
                        Groups::Direct(groups) => Size::Direct(*groups),
                        Groups::Indirect(range) => Size::Indirect(Range::of(range)?.buffer.clone(), range.offset),
                    };
                    let (pipeline, push, label) = (kernel.pipeline.clone(), push.clone(), label.clone());
                    planner.steps.push(Step::Dispatch { pipeline, bindings, push, size, label });
                }
                Command::Copy { source, destination, .. } => {
                    planner.copy(Range::of(source)?, Range::of(destination)?)?
                }
                Command::Fill { destination, word, .. } => planner.fill(Range::of(destination)?, *word)?,
                Command::CopyImage { buffer, row_pitch, view, direction, .. } => {
                    let rows = (Range::of(buffer)?.buffer, buffer.offset, *row_pitch);
                    planner.steps.push(Image::of(view)?.transfer(view.levels.start, &view.layers, rows, *direction));
                }
                // wgpu zeroes a new texture by itself.
                Command::ClearImage { is_new: true, .. } => {}
                Command::ClearImage { view, .. } => Image::of(view)?.clear(view, &mut planner.steps)?,
                // It orders commands too.
                Command::Barrier => {}
                Command::Timestamp if !context.device.features().contains(wgpu::Features::TIMESTAMP_QUERY) => {}
                Command::Timestamp => {
                    planner.steps.push(Step::Timestamp(timestamps));
                    timestamps += 1;
                }
                _ => return Err(Error::unsupported("a command", "the wgpu backend does not know it", None)),
            }
        }
        Ok(Self { steps: Guarded::new(planner.steps), timestamps })
    }
}

/// Encodes the steps. `queries` hold their timestamps in order, as many in each as a set can.
pub(crate) fn encode(encoder: &mut wgpu::CommandEncoder, mut steps: &[Step], queries: &[wgpu::QuerySet]) {
    while let [first, rest @ ..] = steps {
        steps = match first {
            Step::Copy { source, destination, size } => {
                encoder.copy_buffer_to_buffer(&source.0, source.1, &destination.0, destination.1, *size);
                rest
            }
            Step::Clear { buffer, offset, size } => {
                encoder.clear_buffer(buffer, *offset, Some(*size));
                rest
            }
            Step::Transfer(transfer) => {
                transfer.encode(encoder);
                rest
            }
            Step::ClearTexture(texture, range) => {
                encoder.clear_texture(texture, range);
                rest
            }
            Step::Timestamp(number) => encode_pass(encoder, Some(*number), rest, queries),
            Step::Dispatch { .. } => encode_pass(encoder, None, steps, queries),
        };
    }
}

/// Encodes the dispatches that start `steps` as a pass, and gives the steps that are left. Only a pass can be timed, so
/// it takes the timestamps on both sides of it, and may be empty.
fn encode_pass<'a>(
    encoder: &mut wgpu::CommandEncoder,
    before: Option<u32>,
    steps: &'a [Step],
    queries: &[wgpu::QuerySet],
) -> &'a [Step] {
    let count = steps.iter().take_while(|step| matches!(step, Step::Dispatch { .. })).count();
    let (dispatches, rest) = steps.split_at(count);
    let set_of = |number: u32| (number / QUERY_SET_MAX_QUERIES) as usize;
    let after = match rest {
        &[Step::Timestamp(number), ..] if count > 0 && before.is_none_or(|it| set_of(it) == set_of(number)) => {
            Some(number)
        }
        _ => None,
    };
    let timestamp_writes = before.or(after).map(|number| wgpu::ComputePassTimestampWrites {
        query_set: &queries[set_of(number)],
        beginning_of_pass_write_index: before.map(|number| number % QUERY_SET_MAX_QUERIES),
        end_of_pass_write_index: after.map(|number| number % QUERY_SET_MAX_QUERIES),
    });
    dispatch_all(
        encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes }),
        dispatches,
    );
    &rest[usize::from(after.is_some())..]
}

fn dispatch_all(mut pass: wgpu::ComputePass, steps: &[Step]) {
    let (mut last_pipeline, mut last_bindings, mut last_push) = (None, None, None);
    for step in steps {
        let Step::Dispatch { pipeline, bindings, push, size, label } = step else { continue };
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
        if let Some(label) = label {
            pass.push_debug_group(label);
        }
        match size {
            &Size::Direct([x, y, z]) => pass.dispatch_workgroups(x, y, z),
            Size::Indirect(buffer, offset) => pass.dispatch_workgroups_indirect(buffer, *offset),
        }
        if label.is_some() {
            pass.pop_debug_group();
        }
    }
}
