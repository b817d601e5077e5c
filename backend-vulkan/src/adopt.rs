//! Running on an application's own device, queue and buffers. The application goes on owning them.

use std::ffi::CStr;
use std::sync::Arc;

use ash::vk;
use bytemuck::Pod;
use spirv_core::{Error, Gpu, Result, backend};

use crate::buffer::Buffer;
use crate::context::{Context, Handle};
use crate::device::VulkanDevice;
use crate::discovery::NEWEST_MINOR;
use crate::features::{Api, Switches};
use crate::profile::Profile;

/// An application's Vulkan objects, for [`adopt`].
#[derive(Clone, Copy)]
pub struct Application<'a> {
    /// The loader.
    pub entry: &'a ash::Entry,
    /// The instance.
    pub instance: &'a ash::Instance,
    /// The `apiVersion` that the instance was created with: 1.1 or later.
    pub api_version: u32,
    /// The physical device.
    pub physical_device: vk::PhysicalDevice,
    /// The logical device.
    pub device: &'a ash::Device,
    /// What the device was created with. Kernels use the features and extensions that it enables, and no others.
    pub create_info: &'a vk::DeviceCreateInfo<'a>,
    /// The family of `queue`, which must be able to compute.
    pub queue_family: u32,
    /// The queue that all work goes to.
    pub queue: vk::Queue,
}

/// Makes a [`Gpu`] of an application's device.
///
/// Each command is submitted by the call that gives it, with a full barrier at both ends, so it is ordered with the application's own work on that queue.
///
/// # Safety
/// - The objects must be valid and belong together as [`Application`] describes them.
/// - The device and the instance must outlive the `Gpu` and all that is made from it. They are not destroyed here.
///   Dropping the last such handle waits for its work.
/// - The application must not use the queue while another thread is inside a call on any of those handles.
pub unsafe fn adopt(application: Application) -> Result<Gpu> {
    let Application { entry, instance, api_version, physical_device, device, create_info, queue_family, queue } =
        application;
    // SAFETY: the objects are valid, as are the pointers in the structure that the device was created with.
    unsafe {
        let offered = instance.get_physical_device_properties(physical_device).api_version;
        let minor = vk::api_version_minor(api_version.min(offered)).min(NEWEST_MINOR);
        if minor == 0 {
            return Err(Error::NoDevice("the application uses Vulkan 1.0, and 1.1 is needed".into()));
        }
        let extension = |index| CStr::from_ptr(*create_info.pp_enabled_extension_names.add(index)).into();
        let api = Api { minor, extensions: (0..create_info.enabled_extension_count as usize).map(extension).collect() };
        let mut on = Switches::default();
        on.add_chain(create_info.p_next);
        if let Some(features) = create_info.p_enabled_features.as_ref() {
            on.add_base(features);
        }

        let profile = Profile::new(entry, instance, physical_device, api, on);
        let handle = Handle { raw: device.clone(), adopted: true };
        let context = Context::new(entry, instance, physical_device, handle, queue_family, profile)?;
        Ok(Gpu::new(VulkanDevice::new(context, queue)))
    }
}

/// Makes a typed buffer of all the whole elements in an application's buffer, without copying it.
///
/// A command that needs a usage which the buffer lacks is refused: reading needs `TRANSFER_SRC`, writing
/// `TRANSFER_DST`, and binding `STORAGE_BUFFER` or `UNIFORM_BUFFER`.
///
/// # Safety
/// - `buffer` must have been created with `create_info` on the device that `gpu` adopted, be bound to memory that no
///   other adopted buffer shares, and be usable by the adopted queue's family.
/// - It must outlive the result, its clones, and the batches and work that use it. It is not destroyed here.
pub unsafe fn adopt_buffer<T: Pod>(
    gpu: &Gpu,
    buffer: vk::Buffer,
    create_info: &vk::BufferCreateInfo,
) -> Result<spirv_core::Buffer<T>> {
    let device = backend::downcast::<VulkanDevice>(gpu).filter(|device| device.context.handle.adopted);
    let device = device.ok_or_else(|| Error::Argument("the `Gpu` is not an adopted Vulkan device".into()))?;
    let raw = Arc::new(Buffer::borrow(&device.context, buffer, create_info.usage));
    let len = create_info.size.checked_div(size_of::<T>() as u64).unwrap_or(0);
    // SAFETY: the caller's promise.
    unsafe { backend::wrap_buffer(gpu, raw, create_info.size, len as usize) }
}
