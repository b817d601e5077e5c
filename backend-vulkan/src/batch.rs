//! Recording commands.

use std::any::Any;
use std::sync::Arc;

use ash::vk::{self, AccessFlags as A, BufferUsageFlags as U, PipelineStageFlags as P};
use spirv_core::backend::{Command, Groups, RawBatch, RawHandle, RawRange, Reuse};
use spirv_core::{Error, Result};

use crate::buffer::Buffer;
use crate::commands::{ANYWHERE, CommandBuffer, Scope};
use crate::context::Context;
use crate::descriptors::Descriptors;
use crate::error::{failed, foreign};
use crate::held::{self, Held};
use crate::kernel::Kernel;

const NOWHERE: Scope = (P::empty(), A::empty());

pub(crate) enum Batch {
    Recorded(Arc<Recording>),
    /// Two submissions in flight would write the same timestamps, so each gets a recording of its own.
    Timed(Arc<Context>, Vec<Command>),
}

impl RawBatch for Batch {}

impl Batch {
    pub fn new(context: &Arc<Context>, commands: &[Command], reuse: Reuse) -> Result<Self> {
        // Recording also finds what is wrong with the commands.
        let recording = Recording::new(context, commands, reuse)?;
        let is_timed = reuse == Reuse::Replayed && timestamp_count(context, commands) > 0;
        Ok(if is_timed { Self::Timed(context.clone(), commands.to_vec()) } else { Self::Recorded(recording) })
    }

    pub fn recording(&self) -> Result<Arc<Recording>> {
        match self {
            Self::Recorded(recording) => Ok(recording.clone()),
            Self::Timed(context, commands) => Recording::new(context, commands, Reuse::Once),
        }
    }
}

fn timestamp_count(context: &Context, commands: &[Command]) -> u32 {
    commands.iter().filter(|command| matches!(command, Command::Timestamp) && context.timestamp_bits > 0).count() as u32
}

fn kernel_of(kernel: &dyn Any) -> Result<&Kernel> {
    kernel.downcast_ref().ok_or_else(foreign)
}

/// Where a command uses memory. Barriers name no more than they must, since each kind of access can cost a cache flush.
fn widen((stages, access): Scope, command: &Command) -> Result<Scope> {
    Ok(match command {
        Command::Dispatch { kernel, groups, .. } => {
            let mut scope = (stages | P::COMPUTE_SHADER, access | A::SHADER_READ | A::SHADER_WRITE);
            if kernel_of(&**kernel)?.bindings.iter().any(|it| it.ty == vk::DescriptorType::UNIFORM_BUFFER) {
                scope.1 |= A::UNIFORM_READ;
            }
            if let Groups::Indirect(_) = groups {
                scope = (scope.0 | P::DRAW_INDIRECT, scope.1 | A::INDIRECT_COMMAND_READ);
            }
            scope
        }
        Command::Barrier | Command::Timestamp => (stages, access),
        _ => (stages | P::TRANSFER, access | A::TRANSFER_READ | A::TRANSFER_WRITE),
    })
}

/// A command buffer, with all that it names. Every method that records expects checked ranges.
pub(crate) struct Recording {
    pub commands: CommandBuffer,
    // Declared before the buffers, so that views are destroyed first.
    held: Held,
    /// Each once, when the recording is finished.
    buffers: Vec<Arc<Buffer>>,
    kernels: Vec<Arc<Kernel>>,
}

impl Recording {
    fn new(context: &Arc<Context>, commands: &[Command], reuse: Reuse) -> Result<Arc<Self>> {
        let usage = match reuse {
            Reuse::Once => vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT,
            Reuse::Replayed => vk::CommandBufferUsageFlags::SIMULTANEOUS_USE,
        };
        let held = Held::new(context, commands)?;
        let mut this =
            Self { commands: CommandBuffer::begin(context, usage)?, held, buffers: Vec::new(), kernels: Vec::new() };
        let (mut all, mut room) = (NOWHERE, 0);
        for command in commands {
            all = widen(all, command)?;
            if let Command::Dispatch { kernel, buffers, handles, .. } = command
                && !kernel_of(&**kernel)?.pushes_descriptors
            {
                room += (buffers.len() + handles.len()) as u32;
            }
        }
        let pool = if room > 0 { this.commands.descriptor_pool(room)? } else { vk::DescriptorPool::null() };
        let timestamps = timestamp_count(context, commands);
        if timestamps > 0 {
            this.commands.reserve_timestamps(timestamps)?;
        }

        this.held.enter_layouts(&mut this.commands);
        let (mut wanted, mut bound, mut since_barrier) = (Descriptors::default(), Descriptors::default(), NOWHERE);
        for command in commands {
            since_barrier = widen(since_barrier, command)?;
            match command {
                Command::Dispatch { kernel, buffers, handles, push, groups, label, .. } => {
                    let kernel: Arc<Kernel> =
                        (kernel.clone() as Arc<dyn Any + Send + Sync>).downcast().map_err(|_| foreign())?;
                    this.describe(&kernel, buffers, handles, &mut wanted)?;
                    this.bind(&kernel, &wanted, &bound, pool)?;
                    std::mem::swap(&mut wanted, &mut bound);
                    this.dispatch(&kernel, push, groups, label.as_deref())?;
                }
                Command::Copy { source, destination, .. } => {
                    let (from, to) = (Buffer::of(source)?, Buffer::of(destination)?);
                    this.copy((&from, source.offset), (&to, destination.offset), source.size)?;
                }
                Command::Fill { destination, word, .. } => {
                    this.fill(&Buffer::of(destination)?, destination.offset, destination.size, *word)?;
                }
                Command::CopyImage { buffer: range, row_pitch, view, direction, .. } => {
                    let buffer = Buffer::of(range)?;
                    held::copy(&mut this.commands, (&buffer, range.offset, *row_pitch), view, *direction)?;
                    this.buffers.push(buffer);
                }
                Command::ClearImage { view, is_new, .. } => held::clear(&mut this.commands, view, *is_new)?,
                Command::Barrier if since_barrier == NOWHERE => {}
                Command::Barrier => this.commands.barrier(std::mem::replace(&mut since_barrier, NOWHERE), all),
                Command::Timestamp if timestamps == 0 => {}
                Command::Timestamp => this.commands.write_timestamp(),
                _ => return Err(Error::unsupported("the command", "this backend is too old for it", None)),
            }
        }
        this.held.restore_layouts(&mut this.commands);
        this.finish(if all == NOWHERE { ANYWHERE } else { all })
    }

    fn finish(mut self, scope: Scope) -> Result<Arc<Self>> {
        self.buffers.sort_unstable_by_key(Arc::as_ptr);
        self.buffers.dedup_by_key(|buffer| Arc::as_ptr(buffer));
        let uses_addresses = self.kernels.iter().any(|kernel| kernel.uses_addresses);
        // The queue orders our own batches. The host, and an application's later commands, need to be provided for.
        if self.commands.context.handle.adopted {
            self.commands.barrier(scope, (ANYWHERE.0 | P::HOST, ANYWHERE.1));
        } else if uses_addresses || self.buffers.iter().any(|buffer| buffer.is_read_by_host) {
            self.commands.barrier(scope, (P::HOST, A::HOST_READ | A::HOST_WRITE));
        }
        Ok(Arc::new(Self { commands: self.commands.end()?, ..self }))
    }

    /// Copies between two buffers, each given with an offset.
    fn copy(&mut self, from: (&Arc<Buffer>, u64), to: (&Arc<Buffer>, u64), size: u64) -> Result<()> {
        let (source, destination) = (self.keep(from.0, U::TRANSFER_SRC)?, self.keep(to.0, U::TRANSFER_DST)?);
        let region = vk::BufferCopy { src_offset: from.1, dst_offset: to.1, size };
        // SAFETY: the ranges lie in their buffers, which the batch keeps, and do not overlap.
        unsafe { self.commands.context.driver().cmd_copy_buffer(self.commands.raw(), source, destination, &[region]) };
        Ok(())
    }

    fn fill(&mut self, buffer: &Arc<Buffer>, offset: u64, size: u64, word: u32) -> Result<()> {
        let raw = self.keep(buffer, U::TRANSFER_DST)?;
        // SAFETY: the range is whole words in the buffer, which the batch keeps.
        unsafe { self.commands.context.driver().cmd_fill_buffer(self.commands.raw(), raw, offset, size, word) };
        Ok(())
    }

    fn keep(&mut self, buffer: &Arc<Buffer>, usage: U) -> Result<vk::Buffer> {
        self.buffers.push(buffer.clone());
        buffer.handle(usage)
    }

    /// The descriptors of a dispatch, whose buffers and handles each follow the order of the kernel's bindings.
    fn describe(
        &mut self,
        kernel: &Kernel,
        ranges: &[RawRange],
        handles: &[RawHandle],
        into: &mut Descriptors,
    ) -> Result<()> {
        use vk::DescriptorType as T;
        let (mut ranges, mut handles) = (ranges.iter(), handles.iter());
        into.clear();
        for binding in kernel.bindings.iter().flat_map(|binding| std::iter::repeat_n(binding, binding.count as usize)) {
            if let T::UNIFORM_BUFFER | T::STORAGE_BUFFER = binding.ty {
                let usage = if binding.ty == T::UNIFORM_BUFFER { U::UNIFORM_BUFFER } else { U::STORAGE_BUFFER };
                let range = ranges.next().ok_or_else(foreign)?;
                let buffer = self.keep(&Buffer::of(range)?, usage)?;
                into.buffers.push(vk::DescriptorBufferInfo { buffer, offset: range.offset, range: range.size });
                continue;
            }
            match (handles.next(), binding.image) {
                (Some(RawHandle::Sampler(sampler)), _) => into.images.push(self.held.sampler(*sampler)?),
                (Some(RawHandle::Image(view)), Some(declared)) => into.images.push(self.held.image(view, declared)?),
                (Some(RawHandle::Texels(range, format)), _) => {
                    let buffer = self.keep(&Buffer::of(range)?, U::empty())?;
                    into.texels.push(self.held.texel_view(buffer, range, *format)?);
                }
                _ => return Err(foreign()),
            }
        }
        Ok(())
    }

    /// Binds a pipeline and its descriptors, unless they are bound already. `bound` is the descriptors in force.
    fn bind(
        &mut self,
        kernel: &Arc<Kernel>,
        wanted: &Descriptors,
        bound: &Descriptors,
        pool: vk::DescriptorPool,
    ) -> Result<()> {
        let context = self.commands.context.clone();
        let (driver, raw, compute) = (context.driver(), self.commands.raw(), vk::PipelineBindPoint::COMPUTE);
        let is_bound = self.kernels.last().is_some_and(|last| Arc::ptr_eq(last, kernel));
        if !is_bound {
            self.kernels.push(kernel.clone());
            // SAFETY: the batch keeps the pipeline.
            unsafe { driver.cmd_bind_pipeline(raw, compute, kernel.pipeline) };
        }
        if kernel.bindings.is_empty() || is_bound && wanted == bound {
            return Ok(());
        }

        let mut set = vk::DescriptorSet::null();
        if !kernel.pushes_descriptors {
            let layouts = [kernel.set_layout];
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
            // SAFETY: the pool is this batch's alone.
            set = unsafe { driver.allocate_descriptor_sets(&info) }.map_err(failed("vkAllocateDescriptorSets"))?[0];
        }
        let writes = wanted.writes(&kernel.bindings, set);
        // SAFETY: the writes match the kernel's layout, with aligned ranges and views that the batch keeps.
        unsafe {
            if kernel.pushes_descriptors {
                context.push_descriptor.cmd_push_descriptor_set(raw, compute, kernel.layout, 0, &writes);
            } else {
                driver.update_descriptor_sets(&writes, &[]);
                driver.cmd_bind_descriptor_sets(raw, compute, kernel.layout, 0, &[set], &[]);
            }
        }
        Ok(())
    }

    fn dispatch(&mut self, kernel: &Kernel, push: &[u8], groups: &Groups, label: Option<&str>) -> Result<()> {
        let counts = match groups {
            Groups::Indirect(range) => self.keep(&Buffer::of(range)?, U::INDIRECT_BUFFER)?,
            Groups::Direct(_) => vk::Buffer::null(),
        };
        let (context, raw) = (&self.commands.context, self.commands.raw());
        let driver = context.driver();
        // SAFETY: the kernel and its descriptors are bound, `push` has its size, and the groups are within the limits.
        unsafe {
            if !push.is_empty() {
                driver.cmd_push_constants(raw, kernel.layout, vk::ShaderStageFlags::COMPUTE, 0, push);
            }
            context.labels.around(raw, label, || match groups {
                &Groups::Direct([x, y, z]) => driver.cmd_dispatch(raw, x, y, z),
                Groups::Indirect(range) => driver.cmd_dispatch_indirect(raw, counts, range.offset),
            });
        }
        Ok(())
    }
}
