//! Images, their memory and their views.
//!
//! Every command finds an image in the layout `GENERAL`. Ours stay in it from their first clear on, and a recording
//! takes an application's there and back.

use std::any::Any;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use ash::vk::{self, ImageUsageFlags as U};
use gpu_allocator::MemoryLocation;
use gpu_allocator::vulkan::Allocation;
use spirv_core::backend::{RawImage, RawView};
use spirv_core::{Dimension, Error, Format, FormatUses, ImageShape, ImageType, Result};

use crate::context::{Context, lock};
use crate::error::{failed, foreign};
use crate::formats;

pub(crate) const LAYOUT: vk::ImageLayout = vk::ImageLayout::GENERAL;

pub(crate) struct Image {
    context: Arc<Context>,
    raw: vk::Image,
    pub format: Format,
    pub shape: ImageShape,
    usage: U,
    /// The layout that it has outside our command buffers.
    pub resting_layout: vk::ImageLayout,
    /// `None` for an application's image, which we do not destroy.
    memory: Option<Allocation>,
    views: Mutex<HashMap<ViewKey, vk::ImageView>>,
}

/// A type, levels and layers.
type ViewKey = (vk::ImageViewType, Range<u32>, Range<u32>);

impl RawImage for Image {}

impl Image {
    /// An image with undefined contents and layout, if the device has such images.
    pub fn new(context: &Arc<Context>, format: Format, shape: ImageShape) -> Result<Option<Self>> {
        let uses = context.profile.info.target.formats.of(format);
        let storage = if uses.intersects(FormatUses::READ | FormatUses::WRITE) { U::STORAGE } else { U::empty() };
        let (image_type, flags) = match shape.dimension {
            Dimension::D1 => (vk::ImageType::TYPE_1D, vk::ImageCreateFlags::empty()),
            Dimension::D3 => (vk::ImageType::TYPE_3D, vk::ImageCreateFlags::empty()),
            Dimension::Cube => (vk::ImageType::TYPE_2D, vk::ImageCreateFlags::CUBE_COMPATIBLE),
            _ => (vk::ImageType::TYPE_2D, vk::ImageCreateFlags::empty()),
        };
        let info = vk::ImageCreateInfo::default()
            .flags(flags)
            .image_type(image_type)
            .format(formats::native(format))
            .extent(extent(shape.size))
            .mip_levels(shape.levels)
            .array_layers(shape.layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(U::SAMPLED | U::TRANSFER_SRC | U::TRANSFER_DST | storage);
        if !context.can_create(&info) {
            return Ok(None);
        }
        let driver = context.driver();
        // SAFETY: the device has just said that it has such images.
        let raw = unsafe { driver.create_image(&info, None) }.map_err(failed("vkCreateImage"))?;
        let mut image = Self::borrow(context, raw, format, shape, info.usage, LAYOUT);
        let memory = image.memory.insert(Allocation::default());
        // SAFETY: the image was just made.
        let requirements = unsafe { driver.get_image_memory_requirements(raw) };
        *memory = context.allocate("an image", requirements, MemoryLocation::GpuOnly, false)?;
        // SAFETY: the memory meets the image's requirements, and is freed only with it.
        unsafe { driver.bind_image_memory(raw, memory.memory(), memory.offset()) }
            .map_err(failed("vkBindImageMemory"))?;
        Ok(Some(image))
    }

    /// An application's image.
    pub fn borrow(
        context: &Arc<Context>,
        raw: vk::Image,
        format: Format,
        shape: ImageShape,
        usage: U,
        resting_layout: vk::ImageLayout,
    ) -> Self {
        let (context, views) = (context.clone(), Mutex::default());
        Self { context, raw, format, shape, usage, resting_layout, memory: None, views }
    }

    pub fn of(view: &RawView) -> Result<Arc<Self>> {
        (view.image.clone() as Arc<dyn Any + Send + Sync>).downcast().map_err(|_| foreign())
    }

    /// The handle, if the image was made for `usage`. Only an application's image can lack one.
    pub fn handle(&self, usage: U) -> Result<vk::Image> {
        if self.usage.contains(usage) {
            return Ok(self.raw);
        }
        Err(Error::Argument(format!("the adopted image was created without the usage {usage:?}")))
    }

    pub fn aspect(&self) -> vk::ImageAspectFlags {
        if self.format.is_depth() { vk::ImageAspectFlags::DEPTH } else { vk::ImageAspectFlags::COLOR }
    }

    pub fn range(&self, levels: &Range<u32>, layers: &Range<u32>) -> vk::ImageSubresourceRange {
        vk::ImageSubresourceRange {
            aspect_mask: self.aspect(),
            base_mip_level: levels.start,
            level_count: levels.len() as u32,
            base_array_layer: layers.start,
            layer_count: layers.len() as u32,
        }
    }

    /// A change of the whole image's layout, with no accesses named yet.
    pub fn transition(&self, from: vk::ImageLayout, to: vk::ImageLayout) -> vk::ImageMemoryBarrier<'static> {
        vk::ImageMemoryBarrier::default()
            .image(self.raw)
            .subresource_range(self.range(&(0..self.shape.levels), &(0..self.shape.layers)))
            .old_layout(from)
            .new_layout(to)
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
    }

    /// The view that a slot of this type takes. It lives as long as the image.
    pub fn view(&self, part: &RawView, declared: ImageType) -> Result<vk::ImageView> {
        use vk::ImageViewType as T;
        let view_type = match (declared.dimension, declared.arrayed) {
            (Dimension::D1, false) => T::TYPE_1D,
            (Dimension::D1, true) => T::TYPE_1D_ARRAY,
            (Dimension::D3, _) => T::TYPE_3D,
            (Dimension::Cube, false) => T::CUBE,
            (Dimension::Cube, true) => T::CUBE_ARRAY,
            (_, false) => T::TYPE_2D,
            (_, true) => T::TYPE_2D_ARRAY,
        };
        let (mut views, key) = (lock(&self.views), (view_type, part.levels.clone(), part.layers.clone()));
        if let Some(&view) = views.get(&key) {
            return Ok(view);
        }
        let info = vk::ImageViewCreateInfo::default()
            .image(self.raw)
            .view_type(view_type)
            .format(formats::native(self.format))
            .subresource_range(self.range(&part.levels, &part.layers));
        // SAFETY: the checked layer has fitted the levels and layers to the image, and the image to the slot.
        let view = unsafe { self.context.driver().create_image_view(&info, None) };
        Ok(*views.entry(key).or_insert(view.map_err(failed("vkCreateImageView"))?))
    }
}

pub(crate) fn extent([width, height, depth]: [u32; 3]) -> vk::Extent3D {
    vk::Extent3D { width, height, depth }
}

impl Drop for Image {
    fn drop(&mut self) {
        let driver = self.context.driver();
        for (_, view) in lock(&self.views).drain() {
            // SAFETY: the view is ours, and all work that named it kept the image alive.
            unsafe { driver.destroy_image_view(view, None) };
        }
        let Some(memory) = self.memory.take() else { return };
        // SAFETY: the same holds for the image.
        unsafe { driver.destroy_image(self.raw, None) };
        self.context.free(memory);
    }
}
