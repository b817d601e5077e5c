//! The images, samplers and texel views that a recording names, and the commands on images.

use std::sync::Arc;

use ash::vk::{self, AccessFlags as A, ImageUsageFlags as U, PipelineStageFlags as P};
use spirv_core::backend::{Command, Direction, RawHandle, RawRange, RawView};
use spirv_core::{Format, ImageClass, ImageType, Result, Sampler};

use crate::buffer::Buffer;
use crate::commands::{ANYWHERE, CommandBuffer};
use crate::context::Context;
use crate::error::failed;
use crate::formats;
use crate::image::{self, Image, LAYOUT};

pub(crate) struct Held {
    context: Arc<Context>,
    /// Each once.
    images: Vec<Arc<Image>>,
    samplers: Vec<Arc<vk::Sampler>>,
    /// Ours to destroy.
    texel_views: Vec<vk::BufferView>,
}

impl Held {
    /// Takes every image that the commands name.
    pub fn new(context: &Arc<Context>, commands: &[Command]) -> Result<Self> {
        let mut images = Vec::new();
        for command in commands {
            match command {
                Command::Dispatch { handles, .. } => {
                    for handle in handles {
                        if let RawHandle::Image(view) = handle {
                            images.push(Image::of(view)?);
                        }
                    }
                }
                Command::CopyImage { view, .. } | Command::ClearImage { view, .. } => images.push(Image::of(view)?),
                _ => {}
            }
        }
        images.sort_unstable_by_key(Arc::as_ptr);
        images.dedup_by_key(|image| Arc::as_ptr(image));
        Ok(Self { context: context.clone(), images, samplers: Vec::new(), texel_views: Vec::new() })
    }

    /// Takes an application's images from their own layouts to ours.
    pub fn enter_layouts(&self, commands: &mut CommandBuffer) {
        self.change_layouts(commands, |image| image.transition(image.resting_layout, LAYOUT));
    }

    pub fn restore_layouts(&self, commands: &mut CommandBuffer) {
        self.change_layouts(commands, |image| image.transition(LAYOUT, image.resting_layout));
    }

    fn change_layouts(&self, commands: &mut CommandBuffer, change: impl Fn(&Image) -> vk::ImageMemoryBarrier<'static>) {
        let foreign = self.images.iter().filter(|image| image.resting_layout != LAYOUT);
        let barriers = foreign.map(|image| change(image).src_access_mask(A::MEMORY_WRITE).dst_access_mask(ANYWHERE.1));
        commands.image_barriers([ANYWHERE.0; 2], &barriers.collect::<Vec<_>>());
    }

    pub fn image(&self, view: &RawView, declared: ImageType) -> Result<vk::DescriptorImageInfo> {
        let image = Image::of(view)?;
        image.handle(if declared.class == ImageClass::Storage { U::STORAGE } else { U::SAMPLED })?;
        Ok(vk::DescriptorImageInfo::default().image_view(image.view(view, declared)?).image_layout(LAYOUT))
    }

    pub fn sampler(&mut self, sampler: Sampler) -> Result<vk::DescriptorImageInfo> {
        let sampler = self.context.samplers.get(&self.context.driver(), sampler)?;
        let info = vk::DescriptorImageInfo::default().sampler(*sampler);
        self.samplers.push(sampler);
        Ok(info)
    }

    /// `buffer` is the range's, and must outlive this.
    pub fn texel_view(&mut self, buffer: vk::Buffer, range: &RawRange, format: Format) -> Result<vk::BufferView> {
        let info = vk::BufferViewCreateInfo::default().buffer(buffer).format(formats::native(format));
        // SAFETY: the buffer has said that it has such a view, and the target claims the format for one.
        let view =
            unsafe { self.context.driver().create_buffer_view(&info.offset(range.offset).range(range.size), None) };
        let view = view.map_err(failed("vkCreateBufferView"))?;
        self.texel_views.push(view);
        Ok(view)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        for view in self.texel_views.drain(..) {
            // SAFETY: the view is ours, and the work that used it kept the recording alive.
            unsafe { self.context.driver().destroy_buffer_view(view, None) };
        }
    }
}

/// Records [`Command::CopyImage`]. The recording must keep the buffer and the image.
pub(crate) fn copy(
    commands: &mut CommandBuffer,
    (buffer, offset, row_pitch): (&Buffer, u64, u32),
    view: &RawView,
    direction: Direction,
) -> Result<()> {
    let image = Image::of(view)?;
    let region = [vk::BufferImageCopy::default()
        .buffer_offset(offset)
        .buffer_row_length(row_pitch / image.format.bytes())
        .image_extent(image::extent(image.shape.level_size(view.levels.start)))
        .image_subresource(vk::ImageSubresourceLayers {
            aspect_mask: image.aspect(),
            mip_level: view.levels.start,
            base_array_layer: view.layers.start,
            layer_count: view.layers.len() as u32,
        })];
    let (driver, raw) = (commands.context.driver(), commands.raw());
    // SAFETY: the region is a whole level, and lies in the buffer at an offset that suits the format.
    unsafe {
        match direction {
            Direction::ToImage => {
                let (from, to) = (buffer.handle(vk::BufferUsageFlags::TRANSFER_SRC)?, image.handle(U::TRANSFER_DST)?);
                driver.cmd_copy_buffer_to_image(raw, from, to, LAYOUT, &region);
            }
            Direction::ToBuffer => {
                let (from, to) = (image.handle(U::TRANSFER_SRC)?, buffer.handle(vk::BufferUsageFlags::TRANSFER_DST)?);
                driver.cmd_copy_image_to_buffer(raw, from, LAYOUT, to, &region);
            }
        }
    }
    Ok(())
}

/// Records [`Command::ClearImage`]. The recording must keep the image.
pub(crate) fn clear(commands: &mut CommandBuffer, view: &RawView, is_new: bool) -> Result<()> {
    let image = Image::of(view)?;
    let (handle, range) = (image.handle(U::TRANSFER_DST)?, [image.range(&view.levels, &view.layers)]);
    if is_new {
        let first_layout = image.transition(vk::ImageLayout::UNDEFINED, LAYOUT).dst_access_mask(A::TRANSFER_WRITE);
        commands.image_barriers([P::TOP_OF_PIPE, P::TRANSFER], &[first_layout]);
    }
    let (driver, raw) = (commands.context.driver(), commands.raw());
    // SAFETY: the range lies in the image. Depths are claimed only for a queue that can clear them.
    unsafe {
        if image.format.is_depth() {
            driver.cmd_clear_depth_stencil_image(raw, handle, LAYOUT, &Default::default(), &range);
        } else {
            driver.cmd_clear_color_image(raw, handle, LAYOUT, &Default::default(), &range);
        }
    }
    Ok(())
}
