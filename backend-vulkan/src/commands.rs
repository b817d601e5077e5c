//! Command buffers, which are reused so that recording allocates nothing.

use std::sync::Arc;

use ash::vk;
use spirv_core::Result;

use crate::context::{Context, Driver, lock};
use crate::error::failed;

/// The most command buffers that are kept for reuse.
const MAX_SPARE: usize = 512;

/// All that a kernel can take.
const DESCRIPTOR_TYPES: [vk::DescriptorType; 7] = [
    vk::DescriptorType::STORAGE_BUFFER,
    vk::DescriptorType::UNIFORM_BUFFER,
    vk::DescriptorType::STORAGE_IMAGE,
    vk::DescriptorType::SAMPLED_IMAGE,
    vk::DescriptorType::SAMPLER,
    vk::DescriptorType::STORAGE_TEXEL_BUFFER,
    vk::DescriptorType::UNIFORM_TEXEL_BUFFER,
];

/// Where memory is used: pipeline stages, with the kinds of access in them.
pub(crate) type Scope = (vk::PipelineStageFlags, vk::AccessFlags);

pub(crate) const ANYWHERE: Scope = (
    vk::PipelineStageFlags::ALL_COMMANDS,
    vk::AccessFlags::from_raw(vk::AccessFlags::MEMORY_READ.as_raw() | vk::AccessFlags::MEMORY_WRITE.as_raw()),
);

/// A command buffer with pools of its own, so that threads record without a lock. A null handle is one not yet made.
#[derive(Default)]
pub(crate) struct Pools {
    commands: vk::CommandPool,
    buffer: vk::CommandBuffer,
    descriptors: vk::DescriptorPool,
    /// How many sets `descriptors` holds, and how many descriptors of each type.
    descriptor_room: u32,
    timestamps: vk::QueryPool,
    timestamp_room: u32,
}

impl Pools {
    pub fn destroy(self, driver: &Driver) {
        // SAFETY: the handles are null or ours alone, and no work uses them.
        unsafe {
            driver.destroy_command_pool(self.commands, None);
            driver.destroy_descriptor_pool(self.descriptors, None);
            driver.destroy_query_pool(self.timestamps, None);
        }
    }
}

/// A command buffer on loan from the context. Whoever submits it keeps it until it has run.
pub(crate) struct CommandBuffer {
    pub context: Arc<Context>,
    pools: Pools,
    /// How many timestamps it writes.
    timestamp_count: u32,
}

impl CommandBuffer {
    /// An empty command buffer, open for recording.
    pub fn begin(context: &Arc<Context>, usage: vk::CommandBufferUsageFlags) -> Result<Self> {
        let pools = lock(&context.spare_pools).pop().unwrap_or_default();
        let mut this = Self { context: context.clone(), pools, timestamp_count: 0 };
        let (driver, pools) = (context.driver(), &mut this.pools);
        // SAFETY: the pools are new or spare, so nothing else uses them.
        unsafe {
            if pools.commands == vk::CommandPool::null() {
                let info = vk::CommandPoolCreateInfo::default().queue_family_index(context.queue_family);
                pools.commands = driver.create_command_pool(&info, None).map_err(failed("vkCreateCommandPool"))?;
            }
            if pools.buffer == vk::CommandBuffer::null() {
                let info =
                    vk::CommandBufferAllocateInfo::default().command_pool(pools.commands).command_buffer_count(1);
                pools.buffer = driver.allocate_command_buffers(&info).map_err(failed("vkAllocateCommandBuffers"))?[0];
            } else {
                driver.reset_command_pool(pools.commands, Default::default()).map_err(failed("vkResetCommandPool"))?;
            }
            let info = vk::CommandBufferBeginInfo::default().flags(usage);
            driver.begin_command_buffer(pools.buffer, &info).map_err(failed("vkBeginCommandBuffer"))?;
        }
        Ok(this)
    }

    pub fn raw(&self) -> vk::CommandBuffer {
        self.pools.buffer
    }

    /// Orders all accesses in `before` ahead of those in `after`.
    pub fn barrier(&mut self, before: Scope, after: Scope) {
        use vk::AccessFlags as A;
        let writes = before.1 & (A::MEMORY_WRITE | A::SHADER_WRITE | A::TRANSFER_WRITE);
        let memory = [vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(after.1)];
        let driver = self.context.driver();
        // SAFETY: the buffer is being recorded, by this thread alone.
        unsafe { driver.cmd_pipeline_barrier(self.raw(), before.0, after.0, Default::default(), &memory, &[], &[]) };
    }

    /// Changes layouts between two sets of stages, if there are any to change.
    pub fn image_barriers(&mut self, [before, after]: [vk::PipelineStageFlags; 2], images: &[vk::ImageMemoryBarrier]) {
        if !images.is_empty() {
            let driver = self.context.driver();
            // SAFETY: the buffer is being recorded, by this thread alone, and its recording keeps the images.
            unsafe { driver.cmd_pipeline_barrier(self.raw(), before, after, Default::default(), &[], &[], images) };
        }
    }

    /// An empty pool for `room` sets, and as many descriptors of each type. Ask once in a recording.
    pub fn descriptor_pool(&mut self, room: u32) -> Result<vk::DescriptorPool> {
        let (driver, pools) = (self.context.driver(), &mut self.pools);
        // SAFETY: no work uses the pool while its command buffer is being recorded.
        unsafe {
            if room <= pools.descriptor_room {
                let reset = driver.reset_descriptor_pool(pools.descriptors, Default::default());
                return reset.map(|()| pools.descriptors).map_err(failed("vkResetDescriptorPool"));
            }
            let sizes = DESCRIPTOR_TYPES.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: room });
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(room).pool_sizes(&sizes);
            let larger = driver.create_descriptor_pool(&info, None).map_err(failed("vkCreateDescriptorPool"))?;
            driver.destroy_descriptor_pool(pools.descriptors, None);
            (pools.descriptors, pools.descriptor_room) = (larger, room);
        }
        Ok(pools.descriptors)
    }

    /// Makes room for this many timestamps. Ask once in a recording.
    pub fn reserve_timestamps(&mut self, count: u32) -> Result<()> {
        let (driver, pools) = (self.context.driver(), &mut self.pools);
        // SAFETY: no work uses the pool while its command buffer is being recorded, by this thread alone.
        unsafe {
            if count > pools.timestamp_room {
                let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(count);
                let larger = driver.create_query_pool(&info, None).map_err(failed("vkCreateQueryPool"))?;
                driver.destroy_query_pool(pools.timestamps, None);
                (pools.timestamps, pools.timestamp_room) = (larger, count);
            }
            driver.cmd_reset_query_pool(pools.buffer, pools.timestamps, 0, count);
        }
        Ok(())
    }

    /// Records the time at which all earlier commands are done, in the next of the timestamps that were reserved.
    pub fn write_timestamp(&mut self) {
        let (driver, stage) = (self.context.driver(), vk::PipelineStageFlags::BOTTOM_OF_PIPE);
        // SAFETY: the buffer is being recorded by this thread alone, and the query was reset.
        unsafe { driver.cmd_write_timestamp(self.raw(), stage, self.pools.timestamps, self.timestamp_count) };
        self.timestamp_count += 1;
    }

    /// The ticks of each timestamp, once the buffer has run.
    pub fn timestamps(&self) -> Result<Vec<u64>> {
        let (mut ticks, flags) = (vec![0u64; self.timestamp_count as usize], vk::QueryResultFlags::TYPE_64);
        if !ticks.is_empty() {
            // SAFETY: the pool holds a query for each of `ticks`.
            unsafe { self.context.driver().get_query_pool_results(self.pools.timestamps, 0, &mut ticks, flags) }
                .map_err(failed("vkGetQueryPoolResults"))?;
        }
        Ok(ticks)
    }

    pub fn end(self) -> Result<Self> {
        // SAFETY: the buffer is being recorded, by this thread alone.
        unsafe { self.context.driver().end_command_buffer(self.raw()) }.map_err(failed("vkEndCommandBuffer"))?;
        Ok(self)
    }
}

impl Drop for CommandBuffer {
    fn drop(&mut self) {
        let pools = std::mem::take(&mut self.pools);
        let driver = self.context.driver();
        let mut spare = lock(&self.context.spare_pools);
        if spare.len() < MAX_SPARE { spare.push(pools) } else { pools.destroy(&driver) }
    }
}
