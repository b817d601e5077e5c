//! An open device.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::Pod;

use super::backend::{Device, DeviceInfo, Memory};
use super::cut_loops::Watched;
use super::{Buffer, Dispatch, Fence, Kernel, Recorder};
use crate::{Module, Options, Result};

/// How many kernels stay compiled after their last handle is dropped.
const CACHED_KERNELS: usize = 64;

/// An open device with one in-order queue: every transfer and submission sees the effects of all earlier ones.
///
/// Clones share the device, and any number of threads may use it. Buffers, kernels and work in flight keep it alive, so
/// they may be dropped in any order.
#[derive(Clone)]
pub struct Gpu {
    pub(super) device: Arc<dyn Device>,
    /// The most recently used is last.
    kernels: Arc<Mutex<Vec<Kernel>>>,
}

impl Gpu {
    /// Puts the checked layer over a backend's device.
    pub fn new(device: impl Device) -> Self {
        let mut device: Arc<dyn Device> = Arc::new(device);
        if device.info().target.workarounds.cuts_long_loops {
            device = Arc::new(Watched::new(device));
        }
        Self { device, kernels: Arc::default() }
    }

    /// What the device is, and what it can do.
    pub fn info(&self) -> &DeviceInfo {
        self.device.info()
    }

    /// Compiles a module's only entry point with its default constants.
    pub fn load(&self, module: &Module) -> Result<Kernel> {
        self.load_with(module, &Options::new())
    }

    /// Compiles a module for this device. The last 64 kernels are remembered, so loading one again costs nothing.
    pub fn load_with(&self, module: &Module, options: &Options) -> Result<Kernel> {
        let cache = || self.kernels.lock().unwrap_or_else(PoisonError::into_inner);
        {
            let mut kernels = cache();
            if let Some(index) = kernels.iter().rposition(|kernel| kernel.is_from(module, options)) {
                let kernel = kernels[index].clone();
                kernels[index..].rotate_left(1);
                return Ok(kernel);
            }
        }
        let kernel = Kernel::load(&self.device, module, options)?;
        let mut kernels = cache();
        if kernels.len() == CACHED_KERNELS {
            kernels.remove(0);
        }
        kernels.push(kernel.clone());
        Ok(kernel)
    }

    /// A buffer that holds a copy of `data`.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let buffer = self.buffer(data.len())?;
        buffer.write(data)?;
        Ok(buffer)
    }

    /// A buffer of `len` zeroed elements.
    pub fn buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::allocate(&self.device, len, Memory::Device)
    }

    /// As [`Gpu::buffer`], in host memory. [`Gpu::copy`] moves it to and from other buffers at the full speed of the
    /// bus, without the processor; a kernel can use it too, slowly.
    pub fn host_buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::allocate(&self.device, len, Memory::Host)
    }

    /// Queues one dispatch, without waiting. Reading a buffer waits for it, so the fence may be dropped.
    pub fn run(&self, dispatch: Dispatch) -> Result<Fence> {
        let mut recorder = self.record();
        recorder.dispatch(dispatch)?;
        recorder.finish()?.submit()
    }

    /// Queues one [`Recorder::copy`].
    pub fn copy<T: Pod>(&self, source: &Buffer<T>, destination: &Buffer<T>) -> Result<Fence> {
        let mut recorder = self.record();
        recorder.copy(source, destination)?;
        recorder.finish()?.submit()
    }

    /// Queues one [`Recorder::fill`].
    pub fn fill<T: Pod>(&self, destination: &Buffer<T>, value: T) -> Result<Fence> {
        let mut recorder = self.record();
        recorder.fill(destination, value)?;
        recorder.finish()?.submit()
    }

    /// Starts a [`Batch`](crate::Batch): commands that are checked once and can be submitted many times.
    pub fn record(&self) -> Recorder {
        Recorder::new(self.device.clone())
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gpu").field("backend", &self.info().backend).field("name", &self.info().name).finish()
    }
}
