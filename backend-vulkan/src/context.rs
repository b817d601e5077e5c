//! The logical device, which every other handle keeps alive, and its stores of reusable objects.

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ash::{khr, vk};
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc};
use gpu_allocator::{AllocationError, AllocationSizes, MemoryLocation};
use spirv_core::backend::DriverGuard;
use spirv_core::{Error, Result};

use crate::commands::Pools;
use crate::labels::Labels;
use crate::profile::Profile;
use crate::samplers::Samplers;

/// Blocks of memory start small, so that a tiny job is cheap, and grow so that a large one needs few.
const FIRST_BLOCK: u64 = 16 << 20;
const LARGEST_BLOCK: u64 = 256 << 20;

pub(crate) struct Context {
    pub profile: Profile,
    instance: ash::Instance,
    physical: vk::PhysicalDevice,
    pub queue_family: u32,
    /// Zero on a queue without timestamps.
    pub timestamp_bits: u32,
    pub labels: Labels,
    pub push_descriptor: khr::push_descriptor::Device,
    pub buffer_address: vk::PFN_vkGetBufferDeviceAddress,
    /// `None` only while the context is dropped.
    allocator: Mutex<Option<Allocator>>,
    /// Objects whose work is done. They are reset when they are taken.
    pub spare_fences: Mutex<Vec<vk::Fence>>,
    pub spare_pools: Mutex<Vec<Pools>>,
    pub samplers: Samplers,
    pub handle: Handle,
}

/// Owns a `VkDevice`, unless that is an application's.
pub(crate) struct Handle {
    pub raw: ash::Device,
    pub adopted: bool,
}

/// The device's functions, with the right to call them.
pub(crate) struct Driver<'a> {
    raw: &'a ash::Device,
    _guard: DriverGuard,
}

/// Locks a mutex whose contents are valid at every step, even after a panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Context {
    /// # Safety
    /// `handle` must be made from `physical` with a queue of `queue_family` and all that `profile` says is on. It and
    /// `instance`, which is one of `entry`'s, must outlive the context.
    pub unsafe fn new(
        entry: &ash::Entry,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        handle: Handle,
        queue_family: u32,
        profile: Profile,
    ) -> Result<Arc<Self>> {
        let _guard = DriverGuard::take();
        // SAFETY: the caller's promise.
        let families = unsafe { instance.get_physical_device_queue_family_properties(physical) };
        let family = families.get(queue_family as usize).filter(|it| it.queue_flags.contains(vk::QueueFlags::COMPUTE));
        let family = family.ok_or_else(|| Error::Argument(format!("queue family {queue_family} cannot compute")))?;
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: instance.clone(),
            device: handle.raw.clone(),
            physical_device: physical,
            debug_settings: Default::default(),
            buffer_device_address: profile.on.buffer_device_address,
            allocation_sizes: AllocationSizes::new(FIRST_BLOCK, FIRST_BLOCK)
                .with_max_device_memblock_size(LARGEST_BLOCK)
                .with_max_host_memblock_size(LARGEST_BLOCK),
        });
        let buffer_address = match profile.api.minor {
            1 => khr::buffer_device_address::Device::new(instance, &handle.raw).fp().get_buffer_device_address_khr,
            _ => handle.raw.fp_v1_2().get_buffer_device_address,
        };
        DriverGuard::take().register_exit_handler();
        Ok(Arc::new(Self {
            profile,
            instance: instance.clone(),
            physical,
            queue_family,
            timestamp_bits: family.timestamp_valid_bits,
            // SAFETY: the caller's promise.
            labels: unsafe { Labels::new(entry, instance) },
            push_descriptor: khr::push_descriptor::Device::new(instance, &handle.raw),
            buffer_address,
            allocator: Mutex::new(Some(allocator.map_err(|error| Error::Driver(error.to_string()))?)),
            spare_fences: Mutex::default(),
            spare_pools: Mutex::default(),
            samplers: Samplers::default(),
            handle,
        }))
    }

    pub fn driver(&self) -> Driver<'_> {
        Driver { raw: &self.handle.raw, _guard: DriverGuard::take() }
    }

    /// Whether the device has images like this.
    pub fn can_create(&self, image: &vk::ImageCreateInfo) -> bool {
        let _guard = DriverGuard::take();
        let &vk::ImageCreateInfo { format, image_type, tiling, usage, flags, extent, .. } = image;
        // SAFETY: the instance outlives the context, and the call takes any combination.
        let most = unsafe {
            self.instance.get_physical_device_image_format_properties(
                self.physical,
                format,
                image_type,
                tiling,
                usage,
                flags,
            )
        };
        most.is_ok_and(|most| {
            extent.width <= most.max_extent.width
                && extent.height <= most.max_extent.height
                && extent.depth <= most.max_extent.depth
                && image.mip_levels <= most.max_mip_levels
                && image.array_layers <= most.max_array_layers
        })
    }

    /// Memory for `what`, which is `linear` if it is a buffer.
    pub fn allocate(
        &self,
        what: &str,
        requirements: vk::MemoryRequirements,
        location: MemoryLocation,
        linear: bool,
    ) -> Result<Allocation> {
        let (size, allocation_scheme) = (requirements.size, AllocationScheme::GpuAllocatorManaged);
        let description = AllocationCreateDesc { name: "", requirements, location, linear, allocation_scheme };
        self.with_allocator(|allocator| allocator.allocate(&description)).map_err(|error| match error {
            AllocationError::OutOfMemory | AllocationError::FailedToMap(_) => {
                Error::OutOfMemory(format!("there is no room for {what} of {size} bytes"))
            }
            error => Error::Driver(format!("allocating {what} of {size} bytes: {error}")),
        })
    }

    pub fn free(&self, memory: Allocation) {
        if let Err(error) = self.with_allocator(|allocator| allocator.free(memory)) {
            tracing::error!(%error, "memory could not be freed");
        }
    }

    fn with_allocator<R>(&self, body: impl FnOnce(&mut Allocator) -> R) -> R {
        let _guard = DriverGuard::take();
        body(lock(&self.allocator).as_mut().expect("the allocator lives as long as the context"))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let driver = self.driver();
        for fence in lock(&self.spare_fences).drain(..) {
            // SAFETY: a spare fence is ours alone, and no work uses it.
            unsafe { driver.destroy_fence(fence, None) };
        }
        for pools in lock(&self.spare_pools).drain(..) {
            pools.destroy(&driver);
        }
        self.samplers.destroy_unused(&driver);
        lock(&self.allocator).take();
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if !self.adopted {
            let _guard = DriverGuard::take();
            // SAFETY: whatever was made from the device held the context, so it is gone, and so is its work.
            unsafe { self.raw.destroy_device(None) };
        }
    }
}

impl Deref for Driver<'_> {
    type Target = ash::Device;

    fn deref(&self) -> &ash::Device {
        self.raw
    }
}
