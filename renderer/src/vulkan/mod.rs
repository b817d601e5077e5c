//! Draws a frame of SPIR-V on Vulkan 1.3, with every core feature that the device has.
//!
//! Each image stays in the general layout, and a full barrier stands between the steps.

mod descriptors;
mod objects;
mod pipeline;

use anyhow::{Context, Result};
use ash::vk;

use self::objects::Objects;
use crate::frame::{Frame, Picture, SIZE};

pub struct Vulkan {
    pub name: String,
    _entry: ash::Entry,
    instance: ash::Instance,
    device: ash::Device,
    queue: vk::Queue,
    family: u32,
    memory: vk::PhysicalDeviceMemoryProperties,
    pub has_16_bit_varyings: bool,
}

impl Vulkan {
    pub fn open() -> Result<Self> {
        // SAFETY: each handle comes from the one before it, and each structure outlives the call that reads it.
        unsafe {
            let entry = ash::Entry::load()?;
            let about = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let instance = entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&about), None)?;
            let physical = *instance.enumerate_physical_devices()?.first().context("Vulkan has no device")?;
            let families = instance.get_physical_device_queue_family_properties(physical);
            let family = families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::GRAPHICS));
            let family = family.context("the Vulkan device cannot draw")? as u32;

            let mut one = vk::PhysicalDeviceVulkan11Features::default();
            let mut two = vk::PhysicalDeviceVulkan12Features::default();
            let mut three = vk::PhysicalDeviceVulkan13Features::default();
            // It gives a point the size 1 where the shader writes none.
            let mut five = vk::PhysicalDeviceMaintenance5FeaturesKHR::default();
            let features = vk::PhysicalDeviceFeatures2::default().push_next(&mut one).push_next(&mut two);
            let mut features = features.push_next(&mut three).push_next(&mut five);
            instance.get_physical_device_features2(physical, &mut features);
            let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
            let extensions = [ash::khr::maintenance5::NAME.as_ptr()];
            let request =
                vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
            let device = instance.create_device(physical, &request.push_next(&mut features), None);
            let device = device.context("the renderer needs Vulkan 1.3 with VK_KHR_maintenance5")?;
            let properties = instance.get_physical_device_properties(physical);
            Ok(Self {
                name: properties.device_name_as_c_str()?.to_string_lossy().into_owned(),
                queue: device.get_device_queue(family, 0),
                memory: instance.get_physical_device_memory_properties(physical),
                has_16_bit_varyings: one.storage_input_output16 == vk::TRUE,
                _entry: entry,
                instance,
                device,
                family,
            })
        }
    }

    pub fn draw(&self, frame: &Frame) -> Result<Picture> {
        let mut objects = Objects::new(self)?;
        let bound = descriptors::bind(&mut objects, frame)?;
        let pass = pipeline::Pass::new(&mut objects, frame, &bound.attachments)?;
        let vertices = objects.buffer(&frame.vertex_bytes)?;
        let draw = frame.draw;
        let topologies =
            [(draw.triangles, vk::PrimitiveTopology::TRIANGLE_LIST), (draw.points, vk::PrimitiveTopology::POINT_LIST)];
        let pipelines = topologies.into_iter().filter(|topology| topology.0);
        let pipelines =
            pipelines.map(|(_, topology)| pipeline::create(&mut objects, frame, &pass, bound.layout, topology));
        let pipelines = pipelines.collect::<Result<Vec<_>>>()?;

        objects.barrier();
        let (device, commands, graphics) = (&self.device, objects.commands, vk::PipelineBindPoint::GRAPHICS);
        let area = vk::Extent2D { width: SIZE, height: SIZE };
        let begin = vk::RenderPassBeginInfo::default().render_pass(pass.handle).framebuffer(pass.framebuffer);
        // SAFETY: the command buffer is recording, and `objects` keeps every handle until the work has ended.
        unsafe {
            device.cmd_begin_render_pass(
                commands,
                &begin.render_area(area.into()).clear_values(&pass.clears),
                Default::default(),
            );
            device.cmd_bind_vertex_buffers(commands, 0, &[vertices.handle], &[0]);
            if !bound.sets.is_empty() {
                device.cmd_bind_descriptor_sets(commands, graphics, bound.layout, 0, &bound.sets, &[]);
            }
            let constants = frame.push_constants();
            if !constants.is_empty() {
                device.cmd_push_constants(commands, bound.layout, descriptors::STAGES, 0, constants);
            }
            for pipeline in pipelines {
                device.cmd_bind_pipeline(commands, graphics, pipeline);
                device.cmd_draw(commands, draw.vertices, draw.instances, draw.first_vertex, draw.first_instance);
            }
            device.cmd_end_render_pass(commands);
        }
        objects.barrier();

        let colours = pass
            .colours
            .iter()
            .map(|(location, kind, image)| Ok((*location, *kind, objects.copy_out(image, frame.pixel_bytes())?)));
        let colours = colours.collect::<Result<Vec<_>>>()?;
        let depth = (frame.samples == 1).then(|| objects.copy_out(&pass.depth, 4)).transpose()?;
        objects.submit()?;
        let mut picture = Picture::default();
        for (location, kind, buffer) in colours {
            picture.colours.insert(location, frame.decode(kind, &objects.read(&buffer)));
        }
        let depth = depth.map(|buffer| objects.read(&buffer)).unwrap_or_default();
        picture.depth = depth.chunks(4).map(bytemuck::pod_read_unaligned).collect();
        picture.buffers.extend(bound.read_back.iter().map(|(place, buffer)| (*place, objects.read(buffer))));
        Ok(picture)
    }
}

impl Drop for Vulkan {
    fn drop(&mut self) {
        // SAFETY: each draw has waited for its work and destroyed its objects.
        unsafe {
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}
