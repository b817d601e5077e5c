//! The [`Device`] trait, over the other files' parts.

use std::sync::Arc;

use level_zero_sys::_ze_command_queue_handle_t;
use spirv_core::backend::{Command, Device, DriverGuard, Memory, RawBatch, RawBuffer, RawFence, RawKernel, Reuse};
use spirv_core::{DeviceInfo, Legalized, Module, Options, Result};

use crate::batch::{Batch, Step};
use crate::buffer::Buffer;
use crate::context::{Context, Handle};
use crate::error::foreign;
use crate::kernel::Kernel;
use crate::queue::Queue;

pub(crate) struct LevelZeroDevice {
    pub queue: Arc<Queue>,
    is_adopted: bool,
}

impl LevelZeroDevice {
    /// # Safety
    /// `queue` must be a queue of the context, on its device and in its group.
    pub unsafe fn new(context: Context, queue: Handle<_ze_command_queue_handle_t>, is_adopted: bool) -> Result<Self> {
        // SAFETY: the caller's promise.
        let device = Self { queue: unsafe { Queue::new(context, queue) }, is_adopted };
        device.load(&Module::placeholder().legalize(&device.info().target, &Options::new())?, None)?;
        Ok(device)
    }
}

impl Device for LevelZeroDevice {
    fn info(&self) -> &DeviceInfo {
        &self.queue.context.profile.info
    }

    fn is_adopted(&self) -> bool {
        self.is_adopted
    }

    fn allocate(&self, size: u64, memory: Memory) -> Result<Arc<dyn RawBuffer>> {
        Ok(Arc::new(Buffer::new(&self.queue.context, size as usize, memory)?))
    }

    fn load(&self, code: &Legalized, cached: Option<&mut Vec<u8>>) -> Result<Arc<dyn RawKernel>> {
        let guard = DriverGuard::take();
        let kernel = Kernel::new(&self.queue.context, code, cached);
        guard.register_exit_handler();
        Ok(Arc::new(kernel?))
    }

    fn record(&self, commands: &[Command], _: Reuse) -> Result<Arc<dyn RawBatch>> {
        Ok(Batch::new(&self.queue.context, commands.iter().map(Step::of).collect::<Result<_>>()?)?)
    }

    fn submit(&self, batch: &Arc<dyn RawBatch>, _: bool) -> Result<Arc<dyn RawFence>> {
        Ok(Arc::new(self.queue.submit(Arc::downcast(batch.clone()).map_err(|_| foreign())?)?))
    }
}
