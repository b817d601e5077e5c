//! The device contract.

use std::any::Any;
use std::sync::Arc;

use spirv_core::backend::{Command, Device, Memory, Pass, RawBatch, RawBuffer, RawFence, RawKernel, RawRange};
use spirv_core::{DeviceInfo, Legalized, Result};

use crate::batch::Batch;
use crate::buffer::{Buffer, Range, USAGE};
use crate::bytes::Kernels;
use crate::context::Context;
use crate::discovery::describe;
use crate::error::foreign;
use crate::fence::Fence;
use crate::guarded::Guarded;
use crate::kernel::Kernel;
use crate::transfer::Transfers;

/// naga and the driver recurse over nested statements, and a caller's thread may have little stack.
const COMPILER_STACK: usize = 64 << 20;

pub(crate) struct WgpuDevice {
    info: DeviceInfo,
    context: Arc<Context>,
    kernels: Guarded<Kernels>,
    transfers: Guarded<Transfers>,
}

impl WgpuDevice {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let info = describe(&device.adapter_info(), device.features(), &device.limits());
        let context = Arc::new(Context::new(device, queue));
        Pass::take().guard_exit();
        Self { info, context, kernels: Guarded::new(Kernels::default()), transfers: Guarded::new(Transfers::default()) }
    }
}

impl Device for WgpuDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// wgpu cannot bind a buffer that the host maps, so every buffer is in device memory.
    fn allocate(&self, size: u64, _: Memory) -> Result<Arc<dyn RawBuffer>> {
        let _pass = Pass::take();
        Ok(Arc::new(Buffer(Guarded::new(self.context.buffer(size, USAGE)?))))
    }

    fn write(&self, range: &RawRange, bytes: &[u8]) -> Result<()> {
        let _pass = Pass::take();
        self.transfers.write(&self.context, &self.kernels, Range::of(range)?, bytes)
    }

    fn read(&self, range: &RawRange, bytes: &mut [u8]) -> Result<()> {
        let _pass = Pass::take();
        self.transfers.read(&self.context, Range::of(range)?, bytes)
    }

    fn load(&self, code: &Legalized) -> Result<Arc<dyn RawKernel>> {
        let pass = Pass::take();
        let kernel = stacker::grow(COMPILER_STACK, || Kernel::load(&self.context, code));
        pass.guard_exit();
        Ok(Arc::new(kernel?))
    }

    fn record(&self, commands: &[Command], timed: bool) -> Result<Arc<dyn RawBatch>> {
        let _pass = Pass::take();
        Ok(Arc::new(Batch::record(&self.context, &self.kernels, commands, timed)?))
    }

    fn submit(&self, batch: &Arc<dyn RawBatch>) -> Result<Box<dyn RawFence>> {
        let _pass = Pass::take();
        let batch = (&**batch as &dyn Any).downcast_ref().ok_or_else(|| foreign("batch"))?;
        Ok(Box::new(Fence::submit(&self.context, batch)?))
    }
}
