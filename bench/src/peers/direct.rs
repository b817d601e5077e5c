//! Plain Vulkan: a job's own modules go to the driver untouched, with no robust access, and one command buffer is
//! replayed and polled for. anyspv only moves the data in and out, outside the timing.

use anyhow::{Context, Result, ensure};
use anyspv::vulkan::{Application, adopt, adopt_buffer, adopt_image};
use anyspv::{DeviceKind, Gpu};
use ash::{khr, vk};

use crate::job::{Job, Sides, Step};

/// Its device lasts as long as the process.
pub struct Direct {
    _entry: ash::Entry,
    device: ash::Device,
    queue: vk::Queue,
    family: u32,
    memory: vk::PhysicalDeviceMemoryProperties,
    mover: Gpu,
}

/// Destroys what one job made, the newest first.
struct Scope<'a> {
    device: &'a ash::Device,
    destructors: Vec<Box<dyn FnOnce() + 'a>>,
}

impl<'a> Scope<'a> {
    /// # Safety
    /// `destroy` must be how `handle` is destroyed, and nothing else may destroy it.
    unsafe fn own<T: Copy + 'a>(
        &mut self,
        handle: T,
        destroy: unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks>),
    ) -> T {
        let device = self.device;
        // SAFETY: the caller's promise; the scope waits for the device first.
        self.destructors.push(Box::new(move || unsafe { destroy(device, handle, None) }));
        handle
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        // SAFETY: only this thread uses the device. If it is lost, it runs nothing.
        unsafe { self.device.device_wait_idle() }.ok();
        self.destructors.drain(..).rev().for_each(|destroy| destroy());
    }
}

impl Direct {
    pub fn open(name: &str) -> Result<Self> {
        // SAFETY: each object is made from the one before, with only what that offers, and none is ever destroyed.
        unsafe {
            let entry = ash::Entry::load()?;
            let api_version = vk::API_VERSION_1_3;
            let application = vk::ApplicationInfo::default().api_version(api_version);
            let instance =
                entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
            let is_it = |&it: &vk::PhysicalDevice| {
                let properties = instance.get_physical_device_properties(it);
                properties.api_version >= api_version
                    && properties.device_name_as_c_str().is_ok_and(|own| own.to_bytes() == name.as_bytes())
            };
            let physical_device =
                instance.enumerate_physical_devices()?.into_iter().find(is_it).context("no Vulkan 1.3")?;
            let families = instance.get_physical_device_queue_family_properties(physical_device);
            let family = families.iter().position(|it| it.queue_flags.contains(vk::QueueFlags::COMPUTE));
            let family = family.context("no compute queue")? as u32;

            let offered = instance.enumerate_device_extension_properties(physical_device)?;
            let has_matrices =
                offered.iter().any(|it| it.extension_name_as_c_str() == Ok(khr::cooperative_matrix::NAME));
            let extensions = has_matrices.then_some(khr::cooperative_matrix::NAME.as_ptr());
            let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
            let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
            let mut matrices = vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default().cooperative_matrix(true);
            let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut v11).push_next(&mut v12);
            instance.get_physical_device_features2(physical_device, &mut features);
            features.features.robust_buffer_access = vk::FALSE;
            if has_matrices {
                features = features.push_next(&mut matrices);
            }
            let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
            let create_info = &vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(extensions.as_slice())
                .push_next(&mut features);
            let device = instance.create_device(physical_device, create_info, None)?;
            let queue = device.get_device_queue(family, 0);
            let mover = adopt(Application {
                entry: &entry,
                instance: &instance,
                api_version,
                physical_device,
                device: &device,
                create_info,
                queue_family: family,
                queue,
            })?;
            let memory = instance.get_physical_device_memory_properties(physical_device);
            Ok(Self { _entry: entry, device, queue, family, memory, mover })
        }
    }

    pub fn run(&self, job: &Job) -> Result<Vec<f64>> {
        self.run_pushing(job, &[])
    }

    /// With a block of push constants for every step.
    pub fn run_pushing(&self, job: &Job, constants: &[u8]) -> Result<Vec<f64>> {
        let device = &self.device;
        let mut scope = Scope { device, destructors: Vec::new() };
        let sizes = job.inputs.iter().map(|bytes| bytes.len()).chain([job.output_words * 4]);
        let buffers = sizes.map(|size| self.buffer(&mut scope, size as u64)).collect::<Result<Vec<_>>>()?;
        for ((_, buffer), bytes) in buffers.iter().zip(&job.inputs) {
            buffer.write(bytes)?;
        }
        let output = buffers[job.inputs.len()].1.cast::<u32>()?;
        self.mover.fill(&output, 0)?;

        let whole = |&(buffer, _): &(_, _)| [vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE }];
        let ranges: Vec<_> = buffers.iter().map(whole).collect();
        let write = vk::WriteDescriptorSet::default().descriptor_type(vk::DescriptorType::STORAGE_BUFFER);
        let writes: Vec<_> = ranges.iter().map(|range| write.buffer_info(range)).collect();
        self.replay(&mut scope, job, &writes, constants, || Ok(output.to_vec()?))
    }

    pub fn run_on_images(&self, job: &Job, sides: Sides) -> Result<Vec<f64>> {
        use vk::{DescriptorType as T, ImageUsageFlags as U};
        let mut scope = Scope { device: &self.device, destructors: Vec::new() };
        let (source, input) = self.image(&mut scope, sides.input, U::SAMPLED)?;
        let (destination, output) = self.image(&mut scope, sides.output, U::STORAGE)?;
        input.write(job.inputs[0])?;
        let clamp = vk::SamplerAddressMode::CLAMP_TO_EDGE;
        let info = vk::SamplerCreateInfo::default().mag_filter(vk::Filter::LINEAR).min_filter(vk::Filter::LINEAR);
        // SAFETY: such a sampler needs no feature.
        let sampler = unsafe {
            let sampler = self.device.create_sampler(&info.address_mode_u(clamp).address_mode_v(clamp), None)?;
            scope.own(sampler, ash::Device::destroy_sampler)
        };
        let image_layout = vk::ImageLayout::GENERAL;
        let infos =
            [source, destination].map(|image_view| [vk::DescriptorImageInfo { sampler, image_view, image_layout }]);
        let write = |ty, info| vk::WriteDescriptorSet::default().descriptor_type(ty).image_info(info);
        let writes = [write(T::COMBINED_IMAGE_SAMPLER, &infos[0]), write(T::STORAGE_IMAGE, &infos[1])];
        self.replay(&mut scope, job, &writes, &[], || Ok(output.to_vec()?))
    }

    /// Times the job, with one descriptor from each of `writes` at the bindings from 0 on.
    fn replay(
        &self,
        scope: &mut Scope,
        job: &Job,
        writes: &[vk::WriteDescriptorSet],
        constants: &[u8],
        read: impl FnOnce() -> Result<Vec<u32>>,
    ) -> Result<Vec<f64>> {
        let device = &self.device;
        let (layout, set) = self.descriptors(scope, writes)?;
        let pipelines = job.steps.iter().map(|step| self.pipeline(scope, step, layout)).collect::<Result<Vec<_>>>()?;
        // SAFETY: the job's kernels stay within its buffers, which outlive the work, and one thread makes every call.
        unsafe {
            let pool = device
                .create_command_pool(&vk::CommandPoolCreateInfo::default().queue_family_index(self.family), None)?;
            let pool = scope.own(pool, ash::Device::destroy_command_pool);
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let all = device.allocate_command_buffers(&info)?;
            let (commands, compute, stage) =
                (all[0], vk::PipelineBindPoint::COMPUTE, vk::PipelineStageFlags::COMPUTE_SHADER);
            device.begin_command_buffer(commands, &Default::default())?;
            device.cmd_bind_descriptor_sets(commands, compute, layout, 0, &[set], &[]);
            if !constants.is_empty() {
                device.cmd_push_constants(commands, layout, vk::ShaderStageFlags::COMPUTE, 0, constants);
            }
            let barrier = vk::MemoryBarrier::default()
                .src_access_mask(vk::AccessFlags::SHADER_WRITE)
                .dst_access_mask(vk::AccessFlags::SHADER_READ | vk::AccessFlags::SHADER_WRITE);
            let mut bound = None;
            for index in job.sequence() {
                device.cmd_pipeline_barrier(commands, stage, stage, Default::default(), &[barrier], &[], &[]);
                if bound.replace(index) != Some(index) {
                    device.cmd_bind_pipeline(commands, compute, pipelines[index]);
                }
                let [x, y, z] = job.steps[index].groups;
                device.cmd_dispatch(commands, x, y, z);
            }
            device.end_command_buffer(commands)?;

            let fence = scope.own(device.create_fence(&Default::default(), None)?, ash::Device::destroy_fence);
            let submit_and_wait = || {
                device.queue_submit(self.queue, &[vk::SubmitInfo::default().command_buffers(&all)], fence)?;
                while self.mover.info().kind != DeviceKind::Software && !device.get_fence_status(fence)? {}
                device.wait_for_fences(&[fence], true, u64::MAX)?;
                Ok(device.reset_fences(&[fence])?)
            };
            job.time(submit_and_wait, read)
        }
    }

    fn buffer(&self, scope: &mut Scope, size: u64) -> Result<(vk::Buffer, anyspv::Buffer<u8>)> {
        use vk::BufferUsageFlags as U;
        let device = &self.device;
        let info =
            vk::BufferCreateInfo::default().size(size).usage(U::STORAGE_BUFFER | U::TRANSFER_SRC | U::TRANSFER_DST);
        // SAFETY: the memory meets the buffer's needs, and the scope outlives the adopted handle and its work.
        unsafe {
            let buffer = scope.own(device.create_buffer(&info, None)?, ash::Device::destroy_buffer);
            device.bind_buffer_memory(buffer, self.memory(scope, device.get_buffer_memory_requirements(buffer))?, 0)?;
            Ok((buffer, adopt_buffer(&self.mover, buffer, &info)?))
        }
    }

    /// A square of `rgba8unorm`, in the layout `GENERAL`.
    fn image(
        &self,
        scope: &mut Scope,
        side: u32,
        usage: vk::ImageUsageFlags,
    ) -> Result<(vk::ImageView, anyspv::Image)> {
        let (device, format) = (&self.device, vk::Format::R8G8B8A8_UNORM);
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(format)
            .extent(vk::Extent3D { width: side, height: side, depth: 1 })
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(usage | vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST);
        let all =
            vk::ImageSubresourceRange::default().aspect_mask(vk::ImageAspectFlags::COLOR).level_count(1).layer_count(1);
        // SAFETY: as for a buffer. Every device has such images.
        unsafe {
            let image = scope.own(device.create_image(&info, None)?, ash::Device::destroy_image);
            device.bind_image_memory(image, self.memory(scope, device.get_image_memory_requirements(image))?, 0)?;
            let view = vk::ImageViewCreateInfo::default().image(image).view_type(vk::ImageViewType::TYPE_2D);
            let view = device.create_image_view(&view.format(format).subresource_range(all), None)?;
            let view = scope.own(view, ash::Device::destroy_image_view);
            Ok((view, adopt_image(&self.mover, image, &info, vk::ImageLayout::UNDEFINED)?))
        }
    }

    fn memory(&self, scope: &mut Scope, needs: vk::MemoryRequirements) -> Result<vk::DeviceMemory> {
        let suits = |&index: &u32| {
            let flags = self.memory.memory_types[index as usize].property_flags;
            needs.memory_type_bits >> index & 1 == 1 && flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL)
        };
        let index = (0..self.memory.memory_type_count).find(suits).context("no device-local memory")?;
        let request = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        // SAFETY: the device has that type of memory.
        Ok(unsafe { scope.own(self.device.allocate_memory(&request, None)?, ash::Device::free_memory) })
    }

    fn descriptors(
        &self,
        scope: &mut Scope,
        writes: &[vk::WriteDescriptorSet],
    ) -> Result<(vk::PipelineLayout, vk::DescriptorSet)> {
        let (device, numbered) = (&self.device, || writes.iter().zip(0..));
        let template =
            vk::DescriptorSetLayoutBinding::default().stage_flags(vk::ShaderStageFlags::COMPUTE).descriptor_count(1);
        let bindings: Vec<_> =
            numbered().map(|(write, n)| template.binding(n).descriptor_type(write.descriptor_type)).collect();
        // SAFETY: the pool, the set and the writes all follow `bindings`.
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let layouts = [scope
                .own(device.create_descriptor_set_layout(&info, None)?, ash::Device::destroy_descriptor_set_layout)];
            let sizes: Vec<_> = writes
                .iter()
                .map(|it| vk::DescriptorPoolSize { ty: it.descriptor_type, descriptor_count: 1 })
                .collect();
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            let pool = scope.own(device.create_descriptor_pool(&info, None)?, ash::Device::destroy_descriptor_pool);
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
            let set = device.allocate_descriptor_sets(&info)?[0];
            let writes: Vec<_> = numbered().map(|(write, n)| write.dst_set(set).dst_binding(n)).collect();
            device.update_descriptor_sets(&writes, &[]);
            // Every device has 128 bytes of push constants.
            let constants =
                [vk::PushConstantRange { stage_flags: vk::ShaderStageFlags::COMPUTE, offset: 0, size: 128 }];
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts).push_constant_ranges(&constants);
            let layout = device.create_pipeline_layout(&info, None)?;
            Ok((scope.own(layout, ash::Device::destroy_pipeline_layout), set))
        }
    }

    fn pipeline(&self, scope: &mut Scope, step: &Step, layout: vk::PipelineLayout) -> Result<vk::Pipeline> {
        let device = &self.device;
        let needed = step.module.reflect(&Default::default())?.features;
        for feature in [anyspv::Feature::Int64, anyspv::Feature::CooperativeMatrices] {
            let lacking = needed.contains(feature) && !self.mover.info().target.features.contains(feature);
            ensure!(!lacking, crate::report::Absent(format!("the feature `{feature}`")));
        }
        // SAFETY: the benchmark's modules are valid for Vulkan, and use nothing else that is optional.
        unsafe {
            let module =
                device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(step.module.words()), None)?;
            let module = scope.own(module, ash::Device::destroy_shader_module);
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(vk::ShaderStageFlags::COMPUTE)
                .module(module)
                .name(c"main");
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
            let pipelines =
                device.create_compute_pipelines(Default::default(), &[info], None).map_err(|(_, code)| code)?;
            Ok(scope.own(pipelines[0], ash::Device::destroy_pipeline))
        }
    }
}
