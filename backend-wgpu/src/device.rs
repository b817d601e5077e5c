//! The device contract.

use std::any::Any;
use std::sync::Arc;

use spirv_core::backend::{
    Command, Device, DriverGuard, Memory, RawBatch, RawBuffer, RawFence, RawImage, RawKernel, Reuse,
};
use spirv_core::{DeviceInfo, Format, ImageShape, Legalized, Result};
use wgpu::BufferUsages;

use crate::batch::Batch;
use crate::buffer::{Buffer, USAGE};
use crate::bytes::Kernels;
use crate::context::Context;
use crate::discovery::describe;
use crate::error::foreign;
use crate::fence::Fence;
use crate::guarded::Guarded;
use crate::host;
use crate::image::Image;
use crate::kernel::Kernel;

pub(crate) struct WgpuDevice {
    info: DeviceInfo,
    pub is_adopted: bool,
    pub context: Arc<Context>,
    kernels: Guarded<Kernels>,
}

impl WgpuDevice {
    /// A device that is given without its adapter is an application's.
    pub fn new(device: wgpu::Device, queue: wgpu::Queue, adapter: Option<&wgpu::Adapter>) -> Self {
        let info = describe(&device.adapter_info(), device.features(), &device.limits(), adapter);
        let context = Arc::new(Context::new(device, queue));
        DriverGuard::take().register_exit_handler();
        Self { info, is_adopted: adapter.is_none(), context, kernels: Guarded::new(Kernels::default()) }
    }
}

impl Device for WgpuDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn is_adopted(&self) -> bool {
        self.is_adopted
    }

    fn max_in_flight(&self) -> usize {
        // wgpu chains its submissions by semaphores, so on lavapipe submitting one waits until the last has ended.
        if self.info.driver.starts_with("llvmpipe") { 1 } else { 32 }
    }

    fn allocate(&self, size: u64, memory: Memory) -> Result<Arc<dyn RawBuffer>> {
        let _guard = DriverGuard::take();
        let usage = match memory {
            Memory::Upload => host::UPLOAD_USAGE,
            Memory::Readback => BufferUsages::MAP_READ | BufferUsages::COPY_DST,
            Memory::Indirect => USAGE | BufferUsages::INDIRECT,
            // wgpu cannot bind a buffer that the host maps, so a user's is always in device memory.
            _ => USAGE,
        };
        Ok(Arc::new(Buffer::create(&self.context, size, usage)?))
    }

    fn create_image(&self, format: Format, shape: ImageShape) -> Result<Option<Arc<dyn RawImage>>> {
        let _guard = DriverGuard::take();
        let image = Image::create(&self.context, format, shape, self.info.target.formats.of(format))?;
        Ok(image.map(|image| Arc::new(image) as _))
    }

    fn row_alignment(&self) -> u32 {
        let is_free = self.context.device.features().contains(wgpu::Features::UNRESTRICTED_BYTES_PER_ROW);
        if is_free { 1 } else { wgpu::COPY_BYTES_PER_ROW_ALIGNMENT }
    }

    fn load(&self, code: &Legalized, cached: Option<&mut Vec<u8>>) -> Result<Arc<dyn RawKernel>> {
        let guard = DriverGuard::take();
        let kernel = host::with_compiler_stack(|| Kernel::load(&self.context, code, cached));
        guard.register_exit_handler();
        Ok(Arc::new(kernel?))
    }

    fn record(&self, commands: &[Command], _: Reuse) -> Result<Arc<dyn RawBatch>> {
        let _guard = DriverGuard::take();
        Ok(Arc::new(Batch::record(&self.context, &self.kernels, commands)?))
    }

    fn submit(&self, batch: &Arc<dyn RawBatch>, _: bool) -> Result<Arc<dyn RawFence>> {
        let _guard = DriverGuard::take();
        let batch = (&**batch as &dyn Any).downcast_ref().ok_or_else(|| foreign("batch"))?;
        Ok(Arc::new(Fence::submit(&self.context, batch)?))
    }
}
