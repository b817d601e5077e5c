//! Recording commands.

use std::any::Any;
use std::sync::Arc;

use ash::vk::{self, AccessFlags as A, BufferUsageFlags as U, PipelineStageFlags as P};
use spirv_core::Result;
use spirv_core::backend::{Command, RawBatch, RawRange};

use crate::buffer::Buffer;
use crate::commands::{ANYWHERE, CommandBuffer, Scope};
use crate::context::Context;
use crate::error::{failed, foreign};
use crate::kernel::Kernel;

pub(crate) const TRANSFER: Scope = (P::TRANSFER, A::from_raw(A::TRANSFER_READ.as_raw() | A::TRANSFER_WRITE.as_raw()));

/// A command buffer, with all that it names. Every method that records expects checked ranges.
pub(crate) struct Batch {
    pub commands: CommandBuffer,
    pub timed: bool,
    /// Each once, when the batch is finished.
    buffers: Vec<Arc<Buffer>>,
    kernels: Vec<Arc<Kernel>>,
}

impl RawBatch for Batch {}

impl Batch {
    pub fn begin(context: &Arc<Context>) -> Result<Self> {
        let commands = CommandBuffer::begin(context, vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)?;
        Ok(Self { commands, timed: false, buffers: Vec::new(), kernels: Vec::new() })
    }

    pub fn record(context: &Arc<Context>, commands: &[Command], timed: bool) -> Result<Arc<Self>> {
        // Barriers name only the kinds of access that the batch has, since each kind can cost a cache flush.
        let (mut stages, mut access, mut room) = (P::empty(), A::empty(), 0);
        for command in commands {
            match command {
                Command::Dispatch { kernel, buffers, .. } => {
                    let kernel: &Kernel = (&**kernel as &dyn Any).downcast_ref().ok_or_else(foreign)?;
                    (stages, access) = (stages | P::COMPUTE_SHADER, access | A::SHADER_READ | A::SHADER_WRITE);
                    if kernel.bindings.iter().any(|&(ty, _)| ty == vk::DescriptorType::UNIFORM_BUFFER) {
                        access |= A::UNIFORM_READ;
                    }
                    room += if kernel.pushes_descriptors { 0 } else { buffers.len() as u32 };
                }
                Command::Barrier => {}
                _ => (stages, access) = (stages | TRANSFER.0, access | TRANSFER.1),
            }
        }
        let scope = if stages.is_empty() { ANYWHERE } else { (stages, access) };

        let mut batch = Self::begin(context)?;
        batch.timed = timed && context.timestamp_bits > 0;
        let pool = if room > 0 { batch.commands.descriptor_pool(room)? } else { vk::DescriptorPool::null() };
        let mut bound = Vec::new();
        for command in commands {
            match command {
                Command::Dispatch { kernel, buffers, push, groups, .. } => {
                    let kernel = (kernel.clone() as Arc<dyn Any + Send + Sync>).downcast().map_err(|_| foreign())?;
                    batch.bind(&kernel, buffers, pool, &mut bound)?;
                    batch.dispatch(&kernel, push, *groups);
                }
                Command::Copy { source, destination, .. } => {
                    let (from, to) = (Buffer::of(source)?, Buffer::of(destination)?);
                    batch.copy((&from, source.offset), (&to, destination.offset), source.size)?;
                }
                Command::Fill { destination, word, .. } => {
                    batch.fill(&Buffer::of(destination)?, destination.offset, destination.size, *word)?;
                }
                Command::Barrier => batch.commands.barrier(scope, scope),
                _ => return Err(spirv_core::Error::unsupported("the command", "this backend is too old for it", None)),
            }
        }
        batch.finish(scope)
    }

    pub fn finish(mut self, scope: Scope) -> Result<Arc<Self>> {
        self.buffers.sort_unstable_by_key(Arc::as_ptr);
        self.buffers.dedup_by_key(|buffer| Arc::as_ptr(buffer));
        // The queue orders our own batches. The host, and an application's later commands, need to be provided for.
        if self.commands.context.handle.adopted {
            self.commands.barrier(scope, (ANYWHERE.0 | P::HOST, ANYWHERE.1));
        } else if self.uses_addresses() || self.host_buffers().next().is_some() {
            self.commands.barrier(scope, (P::HOST, A::HOST_READ | A::HOST_WRITE));
        }
        Ok(Arc::new(Self { commands: self.commands.end()?, ..self }))
    }

    pub fn host_buffers(&self) -> impl Iterator<Item = &Arc<Buffer>> {
        self.buffers.iter().filter(|buffer| buffer.on_host)
    }

    /// Whether it may touch buffers that it does not name.
    pub fn uses_addresses(&self) -> bool {
        self.kernels.iter().any(|kernel| kernel.uses_addresses)
    }

    /// Copies between two buffers, each given with an offset.
    pub fn copy(&mut self, from: (&Arc<Buffer>, u64), to: (&Arc<Buffer>, u64), size: u64) -> Result<()> {
        let (source, destination) = (self.keep(from.0, U::TRANSFER_SRC)?, self.keep(to.0, U::TRANSFER_DST)?);
        let region = vk::BufferCopy { src_offset: from.1, dst_offset: to.1, size };
        // SAFETY: the ranges lie in their buffers, which the batch keeps, and do not overlap.
        unsafe { self.commands.context.driver().cmd_copy_buffer(self.commands.raw(), source, destination, &[region]) };
        Ok(())
    }

    pub fn fill(&mut self, buffer: &Arc<Buffer>, offset: u64, size: u64, word: u32) -> Result<()> {
        let raw = self.keep(buffer, U::TRANSFER_DST)?;
        // SAFETY: the range is whole words in the buffer, which the batch keeps.
        unsafe { self.commands.context.driver().cmd_fill_buffer(self.commands.raw(), raw, offset, size, word) };
        Ok(())
    }

    /// Writes whole words, at most 64 KiB of them, that travel inside the command buffer.
    pub fn update(&mut self, buffer: &Arc<Buffer>, offset: u64, bytes: &[u8]) -> Result<()> {
        let raw = self.keep(buffer, U::TRANSFER_DST)?;
        // SAFETY: the range is whole words in the buffer, which the batch keeps.
        unsafe { self.commands.context.driver().cmd_update_buffer(self.commands.raw(), raw, offset, bytes) };
        Ok(())
    }

    fn keep(&mut self, buffer: &Arc<Buffer>, usage: U) -> Result<vk::Buffer> {
        self.buffers.push(buffer.clone());
        buffer.handle(usage)
    }

    /// Binds a pipeline and its descriptors, unless they are bound already. `bound` is the descriptors in force.
    fn bind(
        &mut self,
        kernel: &Arc<Kernel>,
        ranges: &[RawRange],
        pool: vk::DescriptorPool,
        bound: &mut Vec<vk::DescriptorBufferInfo>,
    ) -> Result<()> {
        let context = self.commands.context.clone();
        let (driver, raw, compute) = (context.driver(), self.commands.raw(), vk::PipelineBindPoint::COMPUTE);
        if !self.kernels.last().is_some_and(|last| Arc::ptr_eq(last, kernel)) {
            self.kernels.push(kernel.clone());
            bound.clear();
            // SAFETY: the batch keeps the pipeline.
            unsafe { driver.cmd_bind_pipeline(raw, compute, kernel.pipeline) };
        }

        let types = kernel.bindings.iter().flat_map(|&(ty, count)| std::iter::repeat_n(ty, count as usize));
        let mut changed = false;
        bound.resize(ranges.len(), Default::default());
        for ((range, ty), info) in ranges.iter().zip(types).zip(bound.iter_mut()) {
            let usage = if ty == vk::DescriptorType::UNIFORM_BUFFER { U::UNIFORM_BUFFER } else { U::STORAGE_BUFFER };
            let buffer = self.keep(&Buffer::of(range)?, usage)?;
            changed |= (info.buffer, info.offset, info.range) != (buffer, range.offset, range.size);
            *info = vk::DescriptorBufferInfo { buffer, offset: range.offset, range: range.size };
        }
        if !changed {
            return Ok(());
        }

        let mut set = vk::DescriptorSet::null();
        if !kernel.pushes_descriptors {
            let layouts = [kernel.set_layout];
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
            // SAFETY: the pool is this batch's alone.
            set = unsafe { driver.allocate_descriptor_sets(&info) }.map_err(failed("vkAllocateDescriptorSets"))?[0];
        }
        let mut rest = bound.as_slice();
        let write = |(&(ty, count), binding): (&(_, u32), _)| {
            let infos = rest.split_off(..count as usize).unwrap_or_default();
            vk::WriteDescriptorSet::default().dst_set(set).dst_binding(binding).descriptor_type(ty).buffer_info(infos)
        };
        let writes: Vec<_> = kernel.bindings.iter().zip(0..).map(write).collect();
        // SAFETY: the writes match the kernel's layout, with aligned ranges of buffers that the batch keeps.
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

    fn dispatch(&mut self, kernel: &Kernel, push: &[u8], [x, y, z]: [u32; 3]) {
        let (driver, raw) = (self.commands.context.driver(), self.commands.raw());
        // SAFETY: the kernel and its descriptors are bound, `push` has its size, and the groups are within the limits.
        unsafe {
            if !push.is_empty() {
                driver.cmd_push_constants(raw, kernel.layout, vk::ShaderStageFlags::COMPUTE, 0, push);
            }
            driver.cmd_dispatch(raw, x, y, z);
        }
    }
}
