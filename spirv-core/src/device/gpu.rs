//! An open device.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use bytemuck::Pod;

use super::backend::{Device, DeviceInfo, Memory};
use super::buffer::Span;
use super::kernel::Program;
use super::plan::{self, Step};
use super::queue::Queue;
use super::{Buffer, Dispatch, Fence, Image, ImageShape, Kernel, Recorder, lock};
use crate::{Error, Format, Module, Options, Result};

/// How many kernels stay compiled after their last handle is dropped.
const CACHED_KERNELS: usize = 64;

/// An open device with one in-order queue: every transfer and submission sees the effects of all earlier ones.
///
/// Clones share the device, and any number of threads may use it. Buffers, kernels and work in flight keep it alive, so
/// they may be dropped in any order.
#[derive(Clone)]
pub struct Gpu {
    /// The most recently used is last.
    kernels: Arc<Mutex<Vec<Kernel>>>,
    pub(super) queue: Arc<Queue>,
}

impl Gpu {
    /// Puts the checked layer over a backend's device.
    pub fn new(device: impl Device) -> Self {
        Self { kernels: Arc::default(), queue: Queue::new(Box::new(device)) }
    }

    /// What the device is, and what it can do.
    pub fn info(&self) -> &DeviceInfo {
        self.queue.info()
    }

    /// Compiles a module's only entry point with its default constants.
    pub fn load(&self, module: &Module) -> Result<Kernel> {
        self.load_with(module, &Options::new())
    }

    /// Compiles a module for this device. The last 64 kernels are remembered, so loading one again costs nothing.
    pub fn load_with(&self, module: &Module, options: &Options) -> Result<Kernel> {
        let cache = || lock(&self.kernels);
        {
            let mut kernels = cache();
            if let Some(index) = kernels.iter().rposition(|kernel| kernel.is_from(module, options)) {
                let kernel = kernels[index].clone();
                kernels[index..].rotate_left(1);
                return Ok(kernel);
            }
        }
        let kernel = Kernel::new(&self.queue, Program::load(&self.queue, module, options)?);
        let mut kernels = cache();
        if kernels.len() == CACHED_KERNELS {
            kernels.remove(0);
        }
        kernels.push(kernel.clone());
        Ok(kernel)
    }

    /// Keeps what the driver compiles from now on in `folder`, which is made if it is missing, and uses what it finds
    /// there. An entry that is stale, torn or another device's is ignored, and processes can share the folder.
    ///
    /// Drivers trust this data as they trust code, so others must not be able to write there. Nothing is ever deleted.
    pub fn cache_pipelines_in(&self, folder: impl Into<PathBuf>) -> Result<()> {
        let folder = folder.into();
        std::fs::create_dir_all(&folder)
            .map_err(|error| Error::Argument(format!("pipelines cannot be kept in {}: {error}", folder.display())))?;
        *lock(&self.queue.cache_folder) = Some(folder);
        Ok(())
    }

    /// Sends each line that kernels print to `callback`, in place of stderr.
    ///
    /// The lines of some work arrive when it ends, before any wait for it returns, on any thread. The callback cannot
    /// wait for this device. One that holds a handle to it keeps it open for good.
    pub fn on_print(&self, callback: impl Fn(&str) + Send + Sync + 'static) {
        let earlier = lock(&self.queue.on_print).replace(Arc::new(callback));
        drop(earlier);
    }

    /// A buffer that holds a copy of `data`. Does not wait for earlier work.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let bytes = if size_of::<T>() == 0 { &[] } else { bytemuck::cast_slice(data) };
        Ok(Buffer::from_span(Span::with_bytes(&self.queue, bytes)?, data.len()))
    }

    /// A buffer of `len` zeroed elements.
    pub fn buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.zeroed(len, Memory::Device)
    }

    /// As [`Gpu::buffer`], for a temporary that is written before it is read. Memory from the pool is not cleared, so
    /// the elements are zeros or whatever a dropped buffer of this `Gpu` left.
    pub fn scratch<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        match Span::pooled(&self.queue, Buffer::<T>::bytes(len)) {
            Some(span) => Ok(Buffer::from_span(span, len)),
            None => self.buffer(len),
        }
    }

    /// Whether this opening of the device made or adopted `buffer`.
    pub fn owns<T>(&self, buffer: &Buffer<T>) -> bool {
        Arc::ptr_eq(&self.queue, &buffer.span.queue)
    }

    /// As [`Gpu::buffer`], in host memory. [`Gpu::copy`] moves it to and from other buffers at the full speed of the
    /// bus, without the processor; a kernel can use it too, slowly.
    pub fn host_buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.zeroed(len, Memory::Host)
    }

    fn zeroed<T: Pod>(&self, len: usize, memory: Memory) -> Result<Buffer<T>> {
        Ok(Buffer::from_span(Span::zeroed(&self.queue, Buffer::<T>::bytes(len), memory)?, len))
    }

    /// An image of zeroed texels. Any format and shape suit every device, and every use.
    pub fn image(&self, format: Format, shape: impl Into<ImageShape>) -> Result<Image> {
        Image::zeroed(&self.queue, format, shape.into())
    }

    /// Queues one dispatch, without waiting. Reading a buffer waits for it, so the fence may be dropped.
    pub fn run(&self, dispatch: Dispatch) -> Result<Fence> {
        plan::run(&self.queue, &Step::Dispatch(dispatch))
    }

    /// Queues one [`Recorder::copy`].
    pub fn copy<T: Pod>(&self, source: &Buffer<T>, destination: &Buffer<T>) -> Result<Fence> {
        plan::run(&self.queue, &Step::copy(source, destination)?)
    }

    /// Queues one [`Recorder::fill`].
    pub fn fill<T: Pod>(&self, destination: &Buffer<T>, value: T) -> Result<Fence> {
        plan::run(&self.queue, &Step::fill(destination, value))
    }

    /// Queues one [`Recorder::copy_to_image`].
    pub fn copy_to_image<T: Pod>(&self, source: &Buffer<T>, destination: &Image) -> Result<Fence> {
        plan::run(&self.queue, &Step::copy_to_image(source, destination)?)
    }

    /// Queues one [`Recorder::copy_from_image`].
    pub fn copy_from_image<T: Pod>(&self, source: &Image, destination: &Buffer<T>) -> Result<Fence> {
        plan::run(&self.queue, &Step::copy_from_image(source, destination)?)
    }

    /// Queues one [`Recorder::copy_image`].
    pub fn copy_image(&self, source: &Image, destination: &Image) -> Result<Fence> {
        plan::run(&self.queue, &Step::copy_image(source, destination)?)
    }

    /// Queues one [`Recorder::fill_image`].
    pub fn fill_image<T: Pod>(&self, destination: &Image, texel: T) -> Result<Fence> {
        plan::run(&self.queue, &Step::fill_image(destination, texel)?)
    }

    /// Starts a [`Batch`](crate::Batch): commands that are checked once and can be submitted many times.
    pub fn record(&self) -> Recorder {
        Recorder::new(self.clone())
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gpu").field("backend", &self.info().backend).field("name", &self.info().name).finish()
    }
}
