//! Compute pipelines.

use std::sync::Arc;

use ash::vk;
use spirv_core::backend::{DriverGuard, RawKernel};
use spirv_core::{BindingKind, Dimension, Error, Feature, ImageClass, ImageType, Legalized, Result, Slot};

use crate::context::Context;
use crate::error::failed;
use crate::{capabilities, float_modes, matrices};

pub(crate) struct Kernel {
    context: Arc<Context>,
    /// Those of set 0, in order.
    pub bindings: Vec<Binding>,
    /// Whether descriptors are pushed, and need no set.
    pub pushes_descriptors: bool,
    /// Whether it may touch buffers that a dispatch does not name.
    pub uses_addresses: bool,
    pub set_layout: vk::DescriptorSetLayout,
    pub layout: vk::PipelineLayout,
    module: vk::ShaderModule,
    pub pipeline: vk::Pipeline,
}

impl RawKernel for Kernel {}

#[derive(Clone, Copy)]
pub(crate) struct Binding {
    pub ty: vk::DescriptorType,
    pub count: u32,
    pub image: Option<ImageType>,
}

impl Binding {
    fn of(slot: &Slot) -> Self {
        use vk::DescriptorType as T;
        let ty = match (slot.kind, slot.image.map(|image| (image.class, image.dimension))) {
            (BindingKind::Image, Some((ImageClass::Storage, Dimension::Buffer))) => T::STORAGE_TEXEL_BUFFER,
            (BindingKind::Image, Some((_, Dimension::Buffer))) => T::UNIFORM_TEXEL_BUFFER,
            (BindingKind::Image, Some((ImageClass::Storage, _))) => T::STORAGE_IMAGE,
            (BindingKind::Image, _) => T::SAMPLED_IMAGE,
            (BindingKind::Sampler, _) => T::SAMPLER,
            (BindingKind::Uniform, _) => T::UNIFORM_BUFFER,
            _ => T::STORAGE_BUFFER,
        };
        Self { ty, count: slot.count.unwrap_or(1), image: slot.image }
    }
}

impl Kernel {
    pub fn new(context: &Arc<Context>, code: &Legalized, cached: Option<&mut Vec<u8>>) -> Result<Self> {
        let words = code.spirv().ok_or_else(|| Error::Argument("Vulkan takes only SPIR-V".into()))?;
        capabilities::check(words, &context.profile)?;
        matrices::check(words, code.workgroup_size().iter().product(), &context.profile.matrices)?;
        let words = &float_modes::fit(words, &context.profile.float_controls)?;
        let bindings: Vec<_> = code.slots().iter().map(Binding::of).collect();
        let descriptors: u32 = bindings.iter().map(|binding| binding.count).sum();
        // Null handles are safe to destroy, so a failure from here on leaks nothing.
        let mut kernel = Self {
            context: context.clone(),
            pushes_descriptors: (1..=context.profile.max_push_descriptors).contains(&descriptors),
            uses_addresses: code.features().contains(Feature::PhysicalAddresses),
            bindings,
            set_layout: Default::default(),
            layout: Default::default(),
            module: Default::default(),
            pipeline: Default::default(),
        };
        let guard = DriverGuard::take();
        kernel.create_layouts(code.push_size())?;
        match cached {
            Some(data) => with_cache(context, data, |cache| kernel.create_pipeline(words, code, cache))?,
            None => kernel.create_pipeline(words, code, vk::PipelineCache::null())?,
        }
        guard.register_exit_handler();
        Ok(kernel)
    }

    fn create_layouts(&mut self, push_size: u32) -> Result<()> {
        let stage_flags = vk::ShaderStageFlags::COMPUTE;
        let binding = |(&Binding { ty, count, .. }, binding)| {
            let entry = vk::DescriptorSetLayoutBinding::default().binding(binding).stage_flags(stage_flags);
            entry.descriptor_type(ty).descriptor_count(count)
        };
        let bindings: Vec<_> = self.bindings.iter().zip(0..).map(binding).collect();
        let mut info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        if self.pushes_descriptors {
            info = info.flags(vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR);
        }
        let driver = self.context.driver();
        // SAFETY: legalized code keeps to the device's limits on descriptors.
        self.set_layout = unsafe { driver.create_descriptor_set_layout(&info, None) }
            .map_err(failed("vkCreateDescriptorSetLayout"))?;

        let push = (push_size > 0).then_some(vk::PushConstantRange { stage_flags, offset: 0, size: push_size });
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(std::slice::from_ref(&self.set_layout))
            .push_constant_ranges(push.as_slice());
        // SAFETY: it keeps to the limit on push constants too.
        self.layout =
            unsafe { driver.create_pipeline_layout(&info, None) }.map_err(failed("vkCreatePipelineLayout"))?;
        Ok(())
    }

    fn create_pipeline(&mut self, words: &[u32], code: &Legalized, cache: vk::PipelineCache) -> Result<()> {
        let (driver, profile) = (self.context.driver(), &self.context.profile);
        // SAFETY: the code is valid, and declares only what the device has enabled.
        self.module = unsafe { driver.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(words), None) }
            .map_err(failed("vkCreateShaderModule"))?;

        let name = std::ffi::CString::new(code.entry_point()).map_err(|error| Error::Build(error.to_string()))?;
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(self.module)
            .name(&name);
        // Code that cannot see subgroups leaves the driver free to pick their size.
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        let size = profile.pinned_subgroup_size.map(|usual| code.reflection().subgroup_size.unwrap_or(usual));
        if let Some(size) = size.filter(|_| capabilities::sees_subgroups(words)) {
            let subgroups = code.workgroup_size().iter().product::<u32>().div_ceil(size);
            if subgroups > profile.max_subgroups {
                let what = format!("the number of subgroups of {size} in a workgroup");
                return Err(Error::limit(what, subgroups.into(), profile.max_subgroups.into()));
            }
            required.required_subgroup_size = size;
            stage = stage.push_next(&mut required);
            if profile.on.compute_full_subgroups && code.workgroup_size()[0].is_multiple_of(size) {
                stage = stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
            }
        }

        let mut info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout);
        let mut no_checks = vk::PipelineRobustnessCreateInfoEXT::default()
            .storage_buffers(vk::PipelineRobustnessBufferBehaviorEXT::DISABLED)
            .uniform_buffers(vk::PipelineRobustnessBufferBehaviorEXT::DISABLED);
        // Code with its own guards keeps the driver's too: on an H200 a softmax ran a sixth slower without them.
        if profile.on.pipeline_robustness && !code.features().contains(Feature::RobustBuffers) && !code.is_guarded() {
            info = info.push_next(&mut no_checks);
        }
        // SAFETY: the layout was made from the code's own slots, and each option above needs only what is on.
        let pipelines = unsafe { driver.create_compute_pipelines(cache, &[info], None) };
        self.pipeline = pipelines.map_err(|(_, code)| match failed("vkCreateComputePipelines")(code) {
            Error::Driver(text) => Error::Build(text),
            error => error,
        })?[0];
        // SAFETY: the pipeline was just made.
        unsafe { self.context.labels.name(&driver, self.pipeline, &code.reflection().entry_point) };
        Ok(())
    }
}

/// Lends `build` a cache that starts with `data`, and leaves the cache's contents there.
fn with_cache(
    context: &Context,
    data: &mut Vec<u8>,
    build: impl FnOnce(vk::PipelineCache) -> Result<()>,
) -> Result<()> {
    let driver = context.driver();
    // SAFETY: the data is empty or this driver's own, and nothing else knows the cache.
    unsafe {
        let cache = driver.create_pipeline_cache(&vk::PipelineCacheCreateInfo::default().initial_data(data), None);
        let cache = cache.map_err(failed("vkCreatePipelineCache"))?;
        let built = build(cache);
        *data = driver.get_pipeline_cache_data(cache).unwrap_or_default();
        driver.destroy_pipeline_cache(cache, None);
        built
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        let driver = self.context.driver();
        // SAFETY: the handles are null or ours alone, and all work that used them kept the kernel alive.
        unsafe {
            driver.destroy_pipeline(self.pipeline, None);
            driver.destroy_shader_module(self.module, None);
            driver.destroy_pipeline_layout(self.layout, None);
            driver.destroy_descriptor_set_layout(self.set_layout, None);
        }
    }
}
