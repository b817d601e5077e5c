//! Buffers and their memory.

use std::any::Any;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, PoisonError, RwLock};

use ash::vk;
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};
use gpu_allocator::{AllocationError, MemoryLocation};
use spirv_core::backend::{Pass, RawBuffer, RawRange};
use spirv_core::{Error, Result};

use crate::context::Context;
use crate::error::{failed, foreign};

pub(crate) struct Buffer {
    context: Arc<Context>,
    raw: vk::Buffer,
    usage: vk::BufferUsageFlags,
    /// `None` for an application's buffer, which we do not destroy. The lock orders the host's own accesses.
    memory: Option<RwLock<Allocation>>,
    /// Whether the host reaches it directly, and not through staging.
    pub on_host: bool,
    /// For a buffer on the host, the serial of the last submission that names it.
    pub last_use: AtomicU64,
}

impl Buffer {
    /// A buffer with undefined contents.
    pub fn new(context: &Arc<Context>, size: u64, on_host: bool) -> Result<Self> {
        use vk::BufferUsageFlags as U;
        let mut usage = U::STORAGE_BUFFER | U::UNIFORM_BUFFER | U::TRANSFER_SRC | U::TRANSFER_DST;
        if context.profile.on.buffer_device_address {
            usage |= U::SHADER_DEVICE_ADDRESS;
        }
        let driver = context.driver();
        // SAFETY: the size is positive and within the device's limit.
        let raw = unsafe { driver.create_buffer(&vk::BufferCreateInfo::default().size(size).usage(usage), None) };
        let mut buffer = Self::borrow(context, raw.map_err(failed("vkCreateBuffer"))?, usage);
        buffer.on_host = on_host;
        let memory = buffer.memory.insert(RwLock::default()).get_mut().unwrap_or_else(PoisonError::into_inner);

        // SAFETY: the buffer was just made.
        let mut requirements = unsafe { driver.get_buffer_memory_requirements(buffer.raw) };
        // Addresses then suit every type, and a warp's accesses start on a cache line.
        requirements.alignment = requirements.alignment.max(256);
        let description = AllocationCreateDesc {
            name: "",
            requirements,
            // `GpuToCpu` is coherent and, where there is a choice, cached, which reading needs to be fast.
            location: if on_host { MemoryLocation::GpuToCpu } else { MemoryLocation::GpuOnly },
            linear: true,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };
        *memory =
            context.with_allocator(|allocator| allocator.allocate(&description)).map_err(|error| match error {
                AllocationError::OutOfMemory | AllocationError::FailedToMap(_) => {
                    Error::OutOfMemory(format!("there is no room for a buffer of {size} bytes"))
                }
                error => Error::Driver(format!("allocating a buffer of {size} bytes: {error}")),
            })?;
        // SAFETY: the memory meets the buffer's requirements, and is freed only with it.
        unsafe { driver.bind_buffer_memory(buffer.raw, memory.memory(), memory.offset()) }
            .map_err(failed("vkBindBufferMemory"))?;
        Ok(buffer)
    }

    /// An application's buffer.
    pub fn borrow(context: &Arc<Context>, raw: vk::Buffer, usage: vk::BufferUsageFlags) -> Self {
        Self { context: context.clone(), raw, usage, memory: None, on_host: false, last_use: AtomicU64::new(0) }
    }

    pub fn of(range: &RawRange) -> Result<Arc<Self>> {
        (range.buffer.clone() as Arc<dyn Any + Send + Sync>).downcast().map_err(|_| foreign())
    }

    /// The handle, if the buffer was made for `usage`. Only an application's buffer can lack one.
    pub fn handle(&self, usage: vk::BufferUsageFlags) -> Result<vk::Buffer> {
        if self.usage.contains(usage) {
            return Ok(self.raw);
        }
        Err(Error::Argument(format!("the adopted buffer was created without the usage {usage:?}")))
    }

    /// Calls `body` with the bytes of a buffer on the host. The caller has waited for the work that uses it.
    pub fn read<R>(&self, body: impl FnOnce(&[u8]) -> R) -> R {
        let _pass = Pass::take();
        let memory = self.memory.as_ref().map(|memory| memory.read().unwrap_or_else(PoisonError::into_inner));
        body(memory.as_ref().and_then(|memory| memory.mapped_slice()).expect("a buffer on the host is mapped"))
    }

    /// As [`Self::read`], to change them.
    pub fn write<R>(&self, body: impl FnOnce(&mut [u8]) -> R) -> R {
        let _pass = Pass::take();
        let mut memory = self.memory.as_ref().map(|memory| memory.write().unwrap_or_else(PoisonError::into_inner));
        body(memory.as_mut().and_then(|memory| memory.mapped_slice_mut()).expect("a buffer on the host is mapped"))
    }
}

impl RawBuffer for Buffer {
    fn address(&self) -> Option<u64> {
        let usable = self.usage.contains(vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS);
        (usable && self.context.profile.on.buffer_device_address).then(|| {
            let info = vk::BufferDeviceAddressInfo::default().buffer(self.raw);
            let driver = self.context.driver();
            // SAFETY: the feature is on, and the buffer has the usage and is bound.
            unsafe { (self.context.buffer_address)(driver.handle(), &info) }
        })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Some(memory) = self.memory.take() else { return };
        // SAFETY: the buffer is ours, and all work that named it kept it alive.
        unsafe { self.context.driver().destroy_buffer(self.raw, None) };
        let memory = memory.into_inner().unwrap_or_else(PoisonError::into_inner);
        if let Err(error) = self.context.with_allocator(|allocator| allocator.free(memory)) {
            tracing::error!(%error, "a buffer's memory could not be freed");
        }
    }
}
