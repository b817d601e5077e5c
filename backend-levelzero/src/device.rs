//! The [`Device`] trait, over the other files' parts.

use std::sync::Arc;

use level_zero_sys::_ze_command_queue_handle_t;
use spirv_core::backend::{Command, Device, Memory, Pass, RawBatch, RawBuffer, RawFence, RawKernel, RawRange};
use spirv_core::{DeviceInfo, Error, Legalized, Module, Options, Result};

use crate::batch::{Batch, Step};
use crate::buffer::{Buffer, Place};
use crate::context::{Context, Handle};
use crate::error::foreign;
use crate::kernel::Kernel;
use crate::queue::Queue;
use crate::transfer::Staging;

pub(crate) struct LevelZeroDevice {
    staging: Staging,
    pub queue: Arc<Queue>,
}

impl LevelZeroDevice {
    /// # Safety
    /// `queue` must be a queue of the context, on its device and in its group.
    pub unsafe fn new(context: Context, queue: Handle<_ze_command_queue_handle_t>) -> Result<Self> {
        // SAFETY: the caller's promise.
        let queue = unsafe { Queue::new(context, queue) };
        let device = Self { staging: Staging::new(&queue)?, queue };
        device.load(&Module::placeholder().legalize(&device.info().target, &Options::new())?)?;
        Ok(device)
    }
}

impl Device for LevelZeroDevice {
    fn info(&self) -> &DeviceInfo {
        &self.queue.context.profile.info
    }

    fn allocate(&self, size: u64, memory: Memory) -> Result<Arc<dyn RawBuffer>> {
        let size = size as usize;
        let allocate = || Buffer::new(&self.queue.context, size, memory);
        let buffer = Arc::new(match allocate() {
            // Work in flight may hold buffers that the user has dropped.
            Err(Error::OutOfMemory(_)) => self.queue.finish().and_then(|()| allocate()),
            first => first,
        }?);
        self.queue.run(Step::Fill { destination: Place::start(&buffer), word: 0, size })?;
        Ok(buffer)
    }

    fn write(&self, range: &RawRange, bytes: &[u8]) -> Result<()> {
        self.staging.write(&self.queue, &Place::of(range)?, bytes)
    }

    fn read(&self, range: &RawRange, bytes: &mut [u8]) -> Result<()> {
        self.staging.read(&self.queue, &Place::of(range)?, bytes)
    }

    fn load(&self, code: &Legalized) -> Result<Arc<dyn RawKernel>> {
        let pass = Pass::take();
        let kernel = Kernel::new(&self.queue.context, code);
        pass.guard_exit();
        Ok(Arc::new(kernel?))
    }

    fn record(&self, commands: &[Command], timed: bool) -> Result<Arc<dyn RawBatch>> {
        Ok(Batch::new(&self.queue.context, commands.iter().map(Step::of).collect::<Result<_>>()?, timed)?)
    }

    fn submit(&self, batch: &Arc<dyn RawBatch>) -> Result<Box<dyn RawFence>> {
        Ok(Box::new(self.queue.submit(Arc::downcast(batch.clone()).map_err(|_| foreign())?)?))
    }
}
