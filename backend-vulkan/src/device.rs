//! The [`Device`] that the checked layer drives.

use std::any::Any;
use std::sync::Arc;

use ash::vk;
use spirv_core::backend::{Command, Device, Memory, RawBatch, RawBuffer, RawFence, RawImage, RawKernel, Reuse};
use spirv_core::{DeviceInfo, Format, ImageShape, Legalized, Result};

use crate::batch::Batch;
use crate::buffer::Buffer;
use crate::context::Context;
use crate::error::foreign;
use crate::image::Image;
use crate::kernel::Kernel;
use crate::queue::Queue;

pub(crate) struct VulkanDevice {
    pub context: Arc<Context>,
    queue: Queue,
}

impl VulkanDevice {
    /// # Safety
    /// As [`Queue::new`].
    pub unsafe fn new(context: Arc<Context>, queue: vk::Queue) -> Self {
        // SAFETY: the caller's promise.
        Self { context, queue: unsafe { Queue::new(queue) } }
    }
}

impl Device for VulkanDevice {
    fn info(&self) -> &DeviceInfo {
        &self.context.profile.info
    }

    fn is_adopted(&self) -> bool {
        self.context.handle.adopted
    }

    fn allocate(&self, size: u64, memory: Memory) -> Result<Arc<dyn RawBuffer>> {
        Ok(Arc::new(Buffer::new(&self.context, size, memory)?))
    }

    fn create_image(&self, format: Format, shape: ImageShape) -> Result<Option<Arc<dyn RawImage>>> {
        Ok(Image::new(&self.context, format, shape)?.map(|image| Arc::new(image) as _))
    }

    fn load(&self, code: &Legalized, cached: Option<&mut Vec<u8>>) -> Result<Arc<dyn RawKernel>> {
        Ok(Arc::new(Kernel::new(&self.context, code, cached)?))
    }

    fn record(&self, commands: &[Command], reuse: Reuse) -> Result<Arc<dyn RawBatch>> {
        Ok(Arc::new(Batch::new(&self.context, commands, reuse)?))
    }

    fn submit(&self, batch: &Arc<dyn RawBatch>, is_idle: bool) -> Result<Arc<dyn RawFence>> {
        let batch: &Batch = (&**batch as &dyn Any).downcast_ref().ok_or_else(foreign)?;
        Ok(Arc::new(self.queue.submit(&self.context, batch.recording()?, is_idle)?))
    }
}
