//! Buffers and their memory.

use std::any::Any;
use std::sync::Arc;

use ash::vk;
use gpu_allocator::MemoryLocation;
use gpu_allocator::vulkan::Allocation;
use spirv_core::backend::{DriverGuard, Memory, RawBuffer, RawRange};
use spirv_core::{Error, Result};

use crate::context::Context;
use crate::error::{failed, foreign};

/// Up to this size an upload is staged in the device's own memory, where the host can write that. The copy then need not
/// wait for the bus.
const SMALL_UPLOAD: u64 = 128 << 10;

pub(crate) struct Buffer {
    context: Arc<Context>,
    raw: vk::Buffer,
    usage: vk::BufferUsageFlags,
    /// `None` for an application's buffer, which we do not destroy.
    memory: Option<Allocation>,
    pub is_read_by_host: bool,
    is_writable: bool,
}

impl Buffer {
    /// A buffer with undefined contents.
    pub fn new(context: &Arc<Context>, size: u64, kind: Memory) -> Result<Self> {
        let buffer = Self::allocate(context, size, kind);
        // The allocator falls back on host memory, where kernels are slow.
        let is_local = |memory: &Allocation| memory.memory_properties().contains(vk::MemoryPropertyFlags::DEVICE_LOCAL);
        if kind == Memory::Small && !buffer.as_ref().is_ok_and(|buffer| buffer.memory.as_ref().is_some_and(is_local)) {
            return Self::allocate(context, size, Memory::Device);
        }
        buffer
    }

    fn allocate(context: &Arc<Context>, size: u64, kind: Memory) -> Result<Self> {
        use vk::BufferUsageFlags as U;
        let mut usage = U::STORAGE_BUFFER | U::UNIFORM_BUFFER | U::TRANSFER_SRC | U::TRANSFER_DST;
        usage |= U::STORAGE_TEXEL_BUFFER | U::UNIFORM_TEXEL_BUFFER;
        if context.profile.on.buffer_device_address {
            usage |= U::SHADER_DEVICE_ADDRESS;
        }
        if kind == Memory::Indirect {
            usage |= U::INDIRECT_BUFFER;
        }
        let location = match kind {
            Memory::Upload if size <= SMALL_UPLOAD => MemoryLocation::CpuToGpu,
            Memory::Small => MemoryLocation::CpuToGpu,
            // This is coherent and, where there is a choice, cached, which reading needs to be fast.
            Memory::Upload | Memory::Readback | Memory::Host => MemoryLocation::GpuToCpu,
            _ => MemoryLocation::GpuOnly,
        };
        let driver = context.driver();
        // SAFETY: the size is positive and within the device's limit.
        let raw = unsafe { driver.create_buffer(&vk::BufferCreateInfo::default().size(size).usage(usage), None) };
        let mut buffer = Self::borrow(context, raw.map_err(failed("vkCreateBuffer"))?, usage);
        buffer.is_read_by_host = matches!(kind, Memory::Host | Memory::Readback);
        buffer.is_writable = location != MemoryLocation::GpuOnly;
        let memory = buffer.memory.insert(Allocation::default());

        // SAFETY: the buffer was just made.
        let mut requirements = unsafe { driver.get_buffer_memory_requirements(buffer.raw) };
        // Addresses then suit every type, and a warp's accesses start on a cache line.
        requirements.alignment = requirements.alignment.max(256);
        *memory = context.allocate("a buffer", requirements, location, true)?;
        // SAFETY: the memory meets the buffer's requirements, and is freed only with it.
        unsafe { driver.bind_buffer_memory(buffer.raw, memory.memory(), memory.offset()) }
            .map_err(failed("vkBindBufferMemory"))?;
        Ok(buffer)
    }

    /// An application's buffer.
    pub fn borrow(context: &Arc<Context>, raw: vk::Buffer, usage: vk::BufferUsageFlags) -> Self {
        Self { context: context.clone(), raw, usage, memory: None, is_read_by_host: false, is_writable: false }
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

    /// Where the host finds these bytes.
    fn mapped(&self, offset: u64, len: usize) -> Result<*mut u8> {
        let memory = self.memory.as_ref().filter(|memory| offset.saturating_add(len as u64) <= memory.size());
        let start = memory.and_then(Allocation::mapped_ptr);
        let start = start.ok_or_else(|| Error::Driver("the host cannot reach that part of the buffer".into()))?;
        Ok(start.cast::<u8>().as_ptr().wrapping_add(offset as usize))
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

    fn is_mapped(&self) -> bool {
        self.is_read_by_host
    }

    fn is_writable(&self) -> bool {
        self.is_writable
    }

    fn has_texel_view(&self, offset: u64, texels: u32, is_storage: bool) -> bool {
        use vk::BufferUsageFlags as U;
        let profile = &self.context.profile;
        self.usage.contains(if is_storage { U::STORAGE_TEXEL_BUFFER } else { U::UNIFORM_TEXEL_BUFFER })
            && offset.is_multiple_of(profile.texel_buffer_alignment)
            && texels <= profile.max_buffer_texels
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        let _guard = DriverGuard::take();
        // SAFETY: the bytes are mapped, and the checked layer lets nothing write them meanwhile.
        unsafe { self.mapped(offset, bytes.len())?.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let _guard = DriverGuard::take();
        // SAFETY: the bytes are mapped, and the checked layer lets nothing else use them meanwhile.
        unsafe { self.mapped(offset, bytes.len())?.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Some(memory) = self.memory.take() else { return };
        // SAFETY: the buffer is ours, and all work that named it kept it alive.
        unsafe { self.context.driver().destroy_buffer(self.raw, None) };
        self.context.free(memory);
    }
}
