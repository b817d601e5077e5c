//! The Vulkan objects of one draw, which are destroyed together, and its one command buffer.

use anyhow::{Context, Result};
use anyspv::Dimension;
use ash::vk;

use super::Vulkan;
use crate::frame::{Kind, PIXELS, SIZE, Texture};

pub const LAYOUT: vk::ImageLayout = vk::ImageLayout::GENERAL;

type Destructor = Box<dyn FnOnce(&ash::Device)>;

pub struct Objects<'a> {
    pub vulkan: &'a Vulkan,
    pub commands: vk::CommandBuffer,
    destructors: Vec<Destructor>,
}

/// It is mapped, and fit for any use.
pub struct Buffer {
    pub handle: vk::Buffer,
    mapped: *const u8,
    size: usize,
}

#[derive(Clone, Copy)]
pub struct Image {
    handle: vk::Image,
    pub view: vk::ImageView,
    pub format: vk::Format,
    pub samples: vk::SampleCountFlags,
    range: vk::ImageSubresourceRange,
}

pub fn clear_colour(kind: Kind, channels: [f32; 4]) -> vk::ClearColorValue {
    match kind {
        Kind::Float => vk::ClearColorValue { float32: channels },
        _ => vk::ClearColorValue { uint32: channels.map(|channel| channel as u32) },
    }
}

impl<'a> Objects<'a> {
    pub fn new(vulkan: &'a Vulkan) -> Result<Self> {
        let mut objects = Self { vulkan, commands: vk::CommandBuffer::null(), destructors: Vec::new() };
        let request = vk::CommandPoolCreateInfo::default().queue_family_index(vulkan.family);
        // SAFETY: the pool is this device's, and frees its buffer with itself.
        unsafe {
            let pool =
                objects.own(vulkan.device.create_command_pool(&request, None)?, ash::Device::destroy_command_pool);
            let request = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            objects.commands = vulkan.device.allocate_command_buffers(&request)?[0];
            vulkan.device.begin_command_buffer(objects.commands, &Default::default())?;
        }
        Ok(objects)
    }

    /// # Safety
    /// `handle` must be a new object of the device, and `destroy` its destructor.
    pub unsafe fn own<T: Copy + 'static>(
        &mut self,
        handle: T,
        destroy: unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks>),
    ) -> T {
        // SAFETY: it runs once, after the device is idle, and before the objects that were made earlier go.
        self.destructors.push(Box::new(move |device| unsafe { destroy(device, handle, None) }));
        handle
    }

    fn allocate(&mut self, needs: vk::MemoryRequirements, flags: vk::MemoryPropertyFlags) -> Result<vk::DeviceMemory> {
        let types = self.vulkan.memory.memory_types_as_slice();
        let suits = |&at: &usize| needs.memory_type_bits >> at & 1 == 1 && types[at].property_flags.contains(flags);
        let index = (0..types.len()).find(suits).context("the device has no suitable memory")?;
        let request = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index as u32);
        // SAFETY: the type is one of the device's.
        Ok(unsafe { self.own(self.vulkan.device.allocate_memory(&request, None)?, ash::Device::free_memory) })
    }

    pub fn buffer(&mut self, bytes: &[u8]) -> Result<Buffer> {
        use vk::BufferUsageFlags as Usage;
        let (device, size) = (&self.vulkan.device, bytes.len());
        let usage = Usage::UNIFORM_BUFFER | Usage::STORAGE_BUFFER | Usage::VERTEX_BUFFER;
        let request = vk::BufferCreateInfo::default()
            .size(size.max(4) as u64)
            .usage(usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        let mappable = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        // SAFETY: the memory is new, mappable, and at least as large as `bytes`.
        unsafe {
            let handle = self.own(device.create_buffer(&request, None)?, ash::Device::destroy_buffer);
            let memory = self.allocate(device.get_buffer_memory_requirements(handle), mappable)?;
            device.bind_buffer_memory(handle, memory, 0)?;
            let mapped = device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?.cast::<u8>();
            mapped.copy_from_nonoverlapping(bytes.as_ptr(), size);
            Ok(Buffer { handle, mapped, size })
        }
    }

    /// What one of this draw's buffers holds after `submit`.
    pub fn read(&self, buffer: &Buffer) -> Vec<u8> {
        // SAFETY: the memory stays mapped until `self` goes, and the device is idle.
        unsafe { std::slice::from_raw_parts(buffer.mapped, buffer.size).to_vec() }
    }

    fn image(&mut self, request: vk::ImageCreateInfo, view_type: vk::ImageViewType) -> Result<Image> {
        let (device, format) = (&self.vulkan.device, request.format);
        let is_depth = matches!(format, vk::Format::D16_UNORM | vk::Format::D32_SFLOAT);
        let aspect = if is_depth { vk::ImageAspectFlags::DEPTH } else { vk::ImageAspectFlags::COLOR };
        let range = vk::ImageSubresourceRange::default()
            .aspect_mask(aspect)
            .level_count(request.mip_levels)
            .layer_count(request.array_layers);
        // SAFETY: the image is bound before it is viewed or used, and the command buffer is recording.
        unsafe {
            let handle = self.own(device.create_image(&request, None)?, ash::Device::destroy_image);
            let memory = self.allocate(device.get_image_memory_requirements(handle), Default::default())?;
            device.bind_image_memory(handle, memory, 0)?;
            let view = vk::ImageViewCreateInfo::default().image(handle).view_type(view_type).format(format);
            let view = self
                .own(device.create_image_view(&view.subresource_range(range), None)?, ash::Device::destroy_image_view);
            let barrier = vk::ImageMemoryBarrier::default().image(handle).subresource_range(range).new_layout(LAYOUT);
            let barrier = barrier.dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
            let all = vk::PipelineStageFlags::ALL_COMMANDS;
            device.cmd_pipeline_barrier(self.commands, all, all, Default::default(), &[], &[], &[barrier]);
            Ok(Image { handle, view, format, samples: request.samples, range })
        }
    }

    /// An image to draw into.
    pub fn target(&mut self, format: vk::Format, samples: u32) -> Result<Image> {
        let usage = match format {
            vk::Format::D32_SFLOAT => vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT,
            _ => vk::ImageUsageFlags::COLOR_ATTACHMENT,
        };
        self.image(
            plain_image(format, samples).usage(usage | vk::ImageUsageFlags::TRANSFER_SRC),
            vk::ImageViewType::TYPE_2D,
        )
    }

    pub fn texture(&mut self, texture: &Texture, usage: vk::ImageUsageFlags) -> Result<Image> {
        use vk::{ImageType as Shape, ImageViewType as View};
        let format = match texture.kind {
            Some(Kind::Float) => vk::Format::R8G8B8A8_UNORM,
            Some(Kind::Sint) => vk::Format::R8G8B8A8_SINT,
            Some(Kind::Uint) => vk::Format::R8G8B8A8_UINT,
            None => vk::Format::D16_UNORM,
        };
        let (shape, views) = match texture.dimension {
            Dimension::D1 => (Shape::TYPE_1D, [View::TYPE_1D, View::TYPE_1D_ARRAY]),
            Dimension::D3 => (Shape::TYPE_3D, [View::TYPE_3D; 2]),
            Dimension::Cube => (Shape::TYPE_2D, [View::CUBE, View::CUBE_ARRAY]),
            _ => (Shape::TYPE_2D, [View::TYPE_2D, View::TYPE_2D_ARRAY]),
        };
        let is_volume = texture.dimension == Dimension::D3;
        let extent =
            |[width, height, depth]: [u32; 3]| vk::Extent3D { width, height, depth: if is_volume { depth } else { 1 } };
        let layers = if is_volume { 1 } else { texture.size[2] };
        let mut request = plain_image(format, if texture.multisampled { 4 } else { 1 })
            .image_type(shape)
            .extent(extent(texture.size))
            .array_layers(layers)
            .mip_levels(texture.levels.len() as u32)
            .usage(usage | vk::ImageUsageFlags::TRANSFER_DST);
        if texture.dimension == Dimension::Cube {
            request.flags = vk::ImageCreateFlags::CUBE_COMPATIBLE;
        }
        let image = self.image(request, views[usize::from(texture.arrayed)])?;
        let (device, commands) = (&self.vulkan.device, self.commands);
        if let Some(kind) = texture.kind.filter(|_| texture.multisampled) {
            let colour = clear_colour(kind, texture.first_texel());
            // SAFETY: the command buffer is recording, and the image is in this layout.
            unsafe { device.cmd_clear_color_image(commands, image.handle, LAYOUT, &colour, &[image.range]) };
            return Ok(image);
        }
        for (level, texels) in (0..).zip(&texture.levels) {
            let (source, region) = (self.buffer(texels)?, image.region(level, extent(texture.level_size(level))));
            // SAFETY: as above, and the buffer holds the whole level.
            unsafe { device.cmd_copy_buffer_to_image(commands, source.handle, image.handle, LAYOUT, &[region]) };
        }
        Ok(image)
    }

    /// A buffer that will hold a target's pixels.
    pub fn copy_out(&mut self, image: &Image, pixel_bytes: usize) -> Result<Buffer> {
        let buffer = self.buffer(&vec![0; PIXELS * pixel_bytes])?;
        let region = image.region(0, vk::Extent3D { width: SIZE, height: SIZE, depth: 1 });
        // SAFETY: the command buffer is recording, and the buffer has room for the image.
        unsafe {
            self.vulkan.device.cmd_copy_image_to_buffer(self.commands, image.handle, LAYOUT, buffer.handle, &[region])
        };
        Ok(buffer)
    }

    pub fn barrier(&self) {
        let access = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
        let barrier = vk::MemoryBarrier::default().src_access_mask(access).dst_access_mask(access);
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let later = all | vk::PipelineStageFlags::HOST;
        // SAFETY: the command buffer is recording, outside a render pass.
        unsafe {
            self.vulkan.device.cmd_pipeline_barrier(self.commands, all, later, Default::default(), &[barrier], &[], &[])
        };
    }

    /// Runs the commands, and waits for them.
    pub fn submit(&self) -> Result<()> {
        self.barrier();
        let (Vulkan { device, queue, .. }, commands) = (self.vulkan, [self.commands]);
        // SAFETY: one thread uses the queue, and every object that the commands name is alive.
        unsafe {
            device.end_command_buffer(self.commands)?;
            device.queue_submit(*queue, &[vk::SubmitInfo::default().command_buffers(&commands)], vk::Fence::null())?;
            Ok(device.queue_wait_idle(*queue)?)
        }
    }
}

impl Image {
    fn region(&self, level: u32, extent: vk::Extent3D) -> vk::BufferImageCopy {
        let layers = vk::ImageSubresourceLayers::default().aspect_mask(self.range.aspect_mask).mip_level(level);
        vk::BufferImageCopy::default()
            .image_subresource(layers.layer_count(self.range.layer_count))
            .image_extent(extent)
    }
}

fn plain_image(format: vk::Format, samples: u32) -> vk::ImageCreateInfo<'static> {
    vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(format)
        .extent(vk::Extent3D { width: SIZE, height: SIZE, depth: 1 })
        .mip_levels(1)
        .array_layers(1)
        .samples(vk::SampleCountFlags::from_raw(samples))
}

impl Drop for Objects<'_> {
    fn drop(&mut self) {
        for destroy in self.destructors.drain(..).rev() {
            destroy(&self.vulkan.device);
        }
    }
}
