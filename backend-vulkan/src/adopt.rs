//! Running on an application's own device, queue, buffers and images. The application goes on owning them.

use std::ffi::CStr;
use std::sync::Arc;

use ash::vk;
use bytemuck::Pod;
use spirv_core::{Dimension, Error, Format, Gpu, ImageShape, Result, backend};

use crate::buffer::Buffer;
use crate::context::{Context, Handle};
use crate::device::VulkanDevice;
use crate::discovery::NEWEST_MINOR;
use crate::features::{Api, Switches};
use crate::formats;
use crate::image::{self, Image};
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

        let profile = Profile::new(entry, instance, physical_device, queue_family, api, on);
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
    let raw = Arc::new(Buffer::borrow(adopted_context(gpu)?, buffer, create_info.usage));
    let len = create_info.size.checked_div(size_of::<T>() as u64).unwrap_or(0);
    // SAFETY: the caller's promise.
    unsafe { backend::wrap_buffer(gpu, raw, create_info.size, len as usize) }
}

/// Makes an [`Image`](spirv_core::Image) of an application's image, without copying it.
///
/// `layout` is the one that all of it has whenever a command of ours starts, and each command leaves it in that again.
/// With `UNDEFINED` it is zeroed here, and has the layout `GENERAL` from then on.
///
/// A command that needs a usage which the image lacks is refused: reading needs `TRANSFER_SRC`, writing and clearing
/// `TRANSFER_DST`, and binding `SAMPLED` or `STORAGE`. A binding that is emulated reads it, and may write it.
///
/// # Safety
/// - `image` must have been created with `create_info` on the device that `gpu` adopted, be bound to memory that no
///   other adopted object shares, be usable by the adopted queue's family, and keep to `layout` as above.
/// - It must outlive the result, its clones and views, and the batches and work that use it. It is not destroyed here.
pub unsafe fn adopt_image(
    gpu: &Gpu,
    image: vk::Image,
    create_info: &vk::ImageCreateInfo,
    layout: vk::ImageLayout,
) -> Result<spirv_core::Image> {
    let context = adopted_context(gpu)?;
    let &vk::ImageCreateInfo { format, samples, tiling, flags, extent, usage, .. } = create_info;
    let refuse = |what: String| Error::unsupported(format!("an image with {what}"), "no kernel can be given one", None);
    let known = Format::ALL.iter().copied().find(|&known| formats::native(known) == format);
    let format = known.ok_or_else(|| refuse(format!("the format {format:?}")))?;
    if samples != vk::SampleCountFlags::TYPE_1 {
        return Err(refuse("several samples".into()));
    }
    // The target's claims are for optimal tiling, and no barrier can return an image to that layout.
    if tiling != vk::ImageTiling::OPTIMAL || layout == vk::ImageLayout::PREINITIALIZED {
        return Err(refuse(format!("the tiling {tiling:?} and the layout {layout:?}")));
    }
    let is_cube = flags.contains(vk::ImageCreateFlags::CUBE_COMPATIBLE) && create_info.array_layers.is_multiple_of(6);
    let dimension = match create_info.image_type {
        vk::ImageType::TYPE_1D => Dimension::D1,
        vk::ImageType::TYPE_3D => Dimension::D3,
        _ if is_cube => Dimension::Cube,
        _ => Dimension::D2,
    };
    let shape = ImageShape::new(dimension, [extent.width, extent.height, extent.depth]);
    let shape = shape.layers(create_info.array_layers).levels(create_info.mip_levels);
    let is_new = layout == vk::ImageLayout::UNDEFINED;
    let raw = Image::borrow(context, image, format, shape, usage, if is_new { image::LAYOUT } else { layout });
    // SAFETY: the caller's promise.
    unsafe { backend::wrap_image(gpu, Arc::new(raw), format, shape, is_new) }
}

fn adopted_context(gpu: &Gpu) -> Result<&Arc<Context>> {
    let context = backend::downcast::<VulkanDevice>(gpu).map(|device| &device.context);
    let context = context.filter(|context| context.handle.adopted);
    context.ok_or_else(|| Error::Argument("the `Gpu` is not an adopted Vulkan device".into()))
}
