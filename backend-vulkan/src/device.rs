//! The [`Device`] that the checked layer drives.

use std::any::Any;
use std::sync::Arc;

use ash::vk;
use spirv_core::backend::{Command, Device, Memory, RawBatch, RawBuffer, RawFence, RawKernel, RawRange};
use spirv_core::{DeviceInfo, Error, Legalized, Result};

use crate::batch::Batch;
use crate::buffer::Buffer;
use crate::context::Context;
use crate::error::foreign;
use crate::fence::Fence;
use crate::kernel::Kernel;
use crate::queue::Queue;
use crate::transfer::Transfers;

pub(crate) struct VulkanDevice {
    pub context: Arc<Context>,
    queue: Arc<Queue>,
    transfers: Transfers,
}

impl VulkanDevice {
    /// # Safety
    /// As [`Queue::new`].
    pub unsafe fn new(context: Arc<Context>, queue: vk::Queue) -> Self {
        // SAFETY: the caller's promise.
        let queue = Arc::new(unsafe { Queue::new(context.clone(), queue) });
        Self { context, transfers: Transfers::new(queue.clone()), queue }
    }
}

impl Device for VulkanDevice {
    fn info(&self) -> &DeviceInfo {
        &self.context.profile.info
    }

    fn allocate(&self, size: u64, memory: Memory) -> Result<Arc<dyn RawBuffer>> {
        let attempt = || Buffer::new(&self.context, size, memory == Memory::Host);
        self.queue.retire();
        let buffer = Arc::new(match attempt() {
            // Work in flight may be all that holds buffers that were dropped.
            Err(Error::OutOfMemory(_)) => self.queue.drain().and_then(|()| attempt())?,
            other => other?,
        });
        self.transfers.zero(&buffer, size)?;
        Ok(buffer)
    }

    fn write(&self, range: &RawRange, bytes: &[u8]) -> Result<()> {
        self.transfers.write(&Buffer::of(range)?, range.offset, bytes)
    }

    fn read(&self, range: &RawRange, bytes: &mut [u8]) -> Result<()> {
        self.transfers.read(&Buffer::of(range)?, range.offset, bytes)
    }

    fn load(&self, code: &Legalized) -> Result<Arc<dyn RawKernel>> {
        Ok(Arc::new(Kernel::new(&self.context, code)?))
    }

    fn record(&self, commands: &[Command], timed: bool) -> Result<Arc<dyn RawBatch>> {
        Ok(Batch::record(&self.context, commands, timed)?)
    }

    fn submit(&self, batch: &Arc<dyn RawBatch>) -> Result<Box<dyn RawFence>> {
        let batch = (batch.clone() as Arc<dyn Any + Send + Sync>).downcast().map_err(|_| foreign())?;
        Ok(Box::new(Fence { signal: self.queue.submit(batch)?, queue: self.queue.clone() }))
    }
}
