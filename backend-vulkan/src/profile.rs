//! What a device can do with the features that are on, and the [`Target`] that follows from it.

use ash::vk;
use spirv_core::backend::DriverGuard;
use spirv_core::{Backend, DeviceInfo, DeviceKind, Feature, FormatSupport, Limits, Target};

use crate::features::{self, Api, Switches};
use crate::formats;
use crate::matrices;

pub(crate) struct Profile {
    pub info: DeviceInfo,
    pub api: Api,
    pub on: Switches,
    pub subgroup_operations: vk::SubgroupFeatureFlags,
    /// The subgroup size to ask for, where a pipeline can ask.
    pub pinned_subgroup_size: Option<u32>,
    /// The most subgroups in a workgroup, where a pipeline asks for their size.
    pub max_subgroups: u32,
    pub float_controls: vk::PhysicalDeviceFloatControlsProperties<'static>,
    pub matrices: Vec<matrices::Offer>,
    /// Zero without the extension.
    pub max_push_descriptors: u32,
    pub nanoseconds_per_tick: f64,
    pub texel_buffer_alignment: u64,
    pub max_buffer_texels: u32,
}

impl Profile {
    /// # Safety
    /// `physical` must belong to `instance`, and offer `api` and `on`.
    pub unsafe fn new(
        entry: &ash::Entry,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        queue_family: u32,
        api: Api,
        on: Switches,
    ) -> Self {
        let _guard = DriverGuard::take();
        let mut subgroup = vk::PhysicalDeviceSubgroupProperties::default();
        let mut allocation = vk::PhysicalDeviceMaintenance3Properties::default();
        let mut buffer = vk::PhysicalDeviceMaintenance4Properties::default().max_buffer_size(u64::MAX);
        let mut sizes = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
        let mut float_controls = vk::PhysicalDeviceFloatControlsProperties::default();
        let mut push = vk::PhysicalDevicePushDescriptorPropertiesKHR::default();
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroup).push_next(&mut allocation);
        let optional: [(_, &mut dyn vk::ExtendsPhysicalDeviceProperties2); 5] = [
            (features::MAINTENANCE_4, &mut buffer),
            (features::SIZE_CONTROL, &mut sizes),
            (features::FLOAT_CONTROLS, &mut float_controls),
            (features::PUSH_DESCRIPTOR, &mut push),
            (features::DRIVER_PROPERTIES, &mut driver),
        ];
        for (_, link) in optional.into_iter().filter(|&(extension, _)| api.has(extension)) {
            chain = chain.push_next(link);
        }
        // SAFETY: the chain holds only structures that the device knows.
        unsafe { instance.get_physical_device_properties2(physical, &mut chain) };
        let properties = chain.properties;
        float_controls.p_next = std::ptr::null_mut();

        let in_compute = subgroup.supported_stages.contains(vk::ShaderStageFlags::COMPUTE);
        let subgroup_operations = if in_compute { subgroup.supported_operations } else { Default::default() };
        let can_pin =
            on.subgroup_size_control && sizes.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE);
        // The size must leave room for the largest workgroup.
        let least =
            properties.limits.max_compute_work_group_invocations.div_ceil(sizes.max_compute_workgroup_subgroups.max(1));
        let size = subgroup.subgroup_size.max(least.next_power_of_two());
        let pinned_subgroup_size = (can_pin && size <= sizes.max_subgroup_size).then_some(size);
        let only_size = (sizes.min_subgroup_size == sizes.max_subgroup_size).then_some(sizes.min_subgroup_size);

        let mut target = match api.minor {
            ..=1 => Target::vulkan_1_1(),
            2 => Target::vulkan_1_2(),
            _ => Target::vulkan_1_3(),
        };
        target.features = native_features(&api, &on, subgroup_operations).collect();
        target.features.set(Feature::SignedZeroInfNan, preserves_specials(&on, &float_controls));
        target.features.set(Feature::HalfRounding, rounds_halves(&on, &float_controls));
        target.limits = limits(&properties.limits, allocation.max_memory_allocation_size.min(buffer.max_buffer_size));
        // SAFETY: the caller's promise.
        let families = unsafe { instance.get_physical_device_queue_family_properties(physical) };
        let can_draw =
            families.get(queue_family as usize).is_some_and(|it| it.queue_flags.contains(vk::QueueFlags::GRAPHICS));
        target.formats = FormatSupport::from_fn(|format| {
            // SAFETY: the caller's promise, and every format is one of Vulkan 1.0.
            let properties =
                unsafe { instance.get_physical_device_format_properties(physical, formats::native(format)) };
            formats::uses(format, properties, &on, can_draw)
        });
        let text = |name: Result<&std::ffi::CStr, _>| name.unwrap_or_default().to_string_lossy().into_owned();
        let [driver_name, driver_version] = [driver.driver_name_as_c_str(), driver.driver_info_as_c_str()].map(text);
        target.add_faults_of_vulkan_driver(&driver_name, &driver_version);
        // Each power of two from the least to the greatest.
        let every_size = (2 * sizes.max_subgroup_size).saturating_sub(sizes.min_subgroup_size);
        target.limits.subgroup_sizes = if pinned_subgroup_size.is_some() { every_size } else { only_size.unwrap_or(0) };
        // Without control of the size, some drivers choose a smaller one than they report.
        let least_possible = if subgroup_operations.contains(vk::SubgroupFeatureFlags::QUAD) { 4 } else { 1 };
        target.limits.usual_subgroup_sizes = match pinned_subgroup_size.or(only_size.filter(|&size| size > 0)) {
            Some(size) => size..=size,
            None => sizes.min_subgroup_size.max(least_possible)..=128,
        };
        // SAFETY: the caller's promise.
        let matrices = unsafe { matrices::offers(entry, instance, physical, &on) };
        target.limits.matrix_shapes = Some(matrices::shapes(&matrices));
        let kind = match properties.device_type {
            vk::PhysicalDeviceType::DISCRETE_GPU => DeviceKind::Discrete,
            vk::PhysicalDeviceType::INTEGRATED_GPU => DeviceKind::Integrated,
            vk::PhysicalDeviceType::CPU => DeviceKind::Software,
            _ => DeviceKind::Other,
        };
        let mut info = DeviceInfo::new(Backend::Vulkan, text(properties.device_name_as_c_str()), kind, target);
        info.driver = format!("{driver_name} {driver_version}").trim().into();
        info.subgroup_size = pinned_subgroup_size.or(only_size.filter(|&size| size > 0));

        Self {
            info,
            api,
            on,
            subgroup_operations,
            pinned_subgroup_size,
            max_subgroups: sizes.max_compute_workgroup_subgroups,
            float_controls,
            matrices,
            max_push_descriptors: push.max_push_descriptors,
            nanoseconds_per_tick: properties.limits.timestamp_period.into(),
            texel_buffer_alignment: properties.limits.min_texel_buffer_offset_alignment,
            max_buffer_texels: properties.limits.max_texel_buffer_elements,
        }
    }
}

fn native_features(api: &Api, on: &Switches, subgroup: vk::SubgroupFeatureFlags) -> impl Iterator<Item = Feature> {
    use vk::SubgroupFeatureFlags as S;
    let subgroups =
        subgroup.contains(S::BASIC | S::VOTE | S::BALLOT | S::SHUFFLE | S::SHUFFLE_RELATIVE | S::ARITHMETIC);
    let descriptor_arrays = on.shader_storage_buffer_array_dynamic_indexing
        && on.shader_uniform_buffer_array_dynamic_indexing
        && on.shader_storage_buffer_array_non_uniform_indexing
        && on.shader_uniform_buffer_array_non_uniform_indexing;
    let image_arrays = on.shader_sampled_image_array_dynamic_indexing
        && on.shader_storage_image_array_dynamic_indexing
        && on.shader_uniform_texel_buffer_array_dynamic_indexing
        && on.shader_storage_texel_buffer_array_dynamic_indexing
        && on.shader_sampled_image_array_non_uniform_indexing
        && on.shader_storage_image_array_non_uniform_indexing
        && on.shader_uniform_texel_buffer_array_non_uniform_indexing
        && on.shader_storage_texel_buffer_array_non_uniform_indexing;
    let features = [
        (Feature::Int8, on.shader_int8),
        (Feature::Int16, on.shader_int16),
        (Feature::Int64, on.shader_int64),
        (Feature::Float16, on.shader_float16),
        (Feature::Float64, on.shader_float64),
        (Feature::BFloat16, on.shader_bfloat16_type),
        (Feature::Float8, on.shader_float8),
        (Feature::Storage8, on.storage_buffer8_bit_access && on.uniform_and_storage_buffer8_bit_access),
        (Feature::Storage16, on.storage_buffer16_bit_access && on.uniform_and_storage_buffer16_bit_access),
        (Feature::WideArithmetic, true),
        (Feature::DotProduct, on.shader_integer_dot_product),
        (Feature::Int64Atomics, on.shader_int64 && on.shader_buffer_int64_atomics),
        (Feature::WorkgroupInt64Atomics, on.shader_shared_int64_atomics),
        (Feature::Float32AtomicAdd, on.shader_buffer_float32_atomic_add),
        (Feature::WorkgroupFloat32AtomicAdd, on.shader_shared_float32_atomic_add),
        (Feature::Subgroups, subgroups),
        (Feature::SubgroupClustered, subgroup.contains(S::CLUSTERED)),
        (Feature::SubgroupQuad, subgroup.contains(S::QUAD)),
        (Feature::SubgroupRotate, on.shader_subgroup_rotate && on.shader_subgroup_rotate_clustered),
        (Feature::SubgroupExtendedTypes, on.shader_subgroup_extended_types),
        (Feature::SubgroupUniformControlFlow, on.shader_subgroup_uniform_control_flow),
        (Feature::MaximalReconvergence, on.shader_maximal_reconvergence),
        (Feature::FloatControls, api.has(features::FLOAT_CONTROLS)),
        (Feature::CoherentBuffers, true),
        (Feature::VulkanMemoryModel, on.vulkan_memory_model && on.vulkan_memory_model_device_scope),
        (Feature::DescriptorArrays, descriptor_arrays),
        (Feature::Images, true),
        (Feature::ImageArrays, image_arrays),
        (Feature::CubeArrays, on.image_cube_array),
        (Feature::BorderColours, true),
        (Feature::RobustImages, on.robust_image_access2),
        (Feature::RobustBuffers, on.robust_buffer_access2),
        (Feature::PhysicalAddresses, on.buffer_device_address),
        (Feature::CooperativeMatrices, on.cooperative_matrix && on.vulkan_memory_model),
    ];
    features.into_iter().filter_map(|(feature, present)| present.then_some(feature))
}

fn preserves_specials(on: &Switches, controls: &vk::PhysicalDeviceFloatControlsProperties) -> bool {
    let widths = [
        (on.shader_float16, controls.shader_signed_zero_inf_nan_preserve_float16),
        (true, controls.shader_signed_zero_inf_nan_preserve_float32),
        (on.shader_float64, controls.shader_signed_zero_inf_nan_preserve_float64),
    ];
    widths.into_iter().all(|(exists, preserves)| !exists || preserves == vk::TRUE)
}

/// A device that ties the rounding of halves to that of other widths must have the mode for those too.
fn rounds_halves(on: &Switches, controls: &vk::PhysicalDeviceFloatControlsProperties) -> bool {
    let for_others = controls.shader_rounding_mode_rte_float32 == vk::TRUE
        && (!on.shader_float64 || controls.shader_rounding_mode_rte_float64 == vk::TRUE);
    let is_independent = controls.rounding_mode_independence == vk::ShaderFloatControlsIndependence::ALL;
    controls.shader_rounding_mode_rte_float16 == vk::TRUE && (is_independent || for_others)
}

fn limits(device: &vk::PhysicalDeviceLimits, buffer_size: u64) -> Limits {
    let mut limits = Limits::default();
    limits.workgroup_size = device.max_compute_work_group_size;
    limits.workgroup_invocations = device.max_compute_work_group_invocations;
    limits.workgroup_memory = device.max_compute_shared_memory_size;
    limits.workgroup_count = device.max_compute_work_group_count;
    limits.push_constant_size = device.max_push_constants_size;
    limits.storage_buffers =
        device.max_per_stage_descriptor_storage_buffers.min(device.max_descriptor_set_storage_buffers);
    limits.uniform_buffers =
        device.max_per_stage_descriptor_uniform_buffers.min(device.max_descriptor_set_uniform_buffers);
    limits.sampled_images =
        device.max_per_stage_descriptor_sampled_images.min(device.max_descriptor_set_sampled_images);
    limits.storage_images =
        device.max_per_stage_descriptor_storage_images.min(device.max_descriptor_set_storage_images);
    limits.samplers = device.max_per_stage_descriptor_samplers.min(device.max_descriptor_set_samplers);
    limits.storage_binding_size = device.max_storage_buffer_range;
    limits.uniform_binding_size = device.max_uniform_buffer_range;
    // Narrow values may be reached through their words, so a range must start at one.
    limits.storage_alignment = device.min_storage_buffer_offset_alignment.max(4) as u32;
    limits.uniform_alignment = device.min_uniform_buffer_offset_alignment.max(4) as u32;
    limits.buffer_size = buffer_size;
    limits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn atomics_in_buffers_do_not_need_those_in_workgroup_memory() {
        let on = Switches {
            shader_int64: true,
            shader_buffer_int64_atomics: true,
            shader_buffer_float32_atomic_add: true,
            ..Switches::default()
        };
        let api = Api { minor: 3, extensions: Vec::new() };
        let features: spirv_core::Features = native_features(&api, &on, Default::default()).collect();
        assert!(features.contains(Feature::Int64Atomics) && features.contains(Feature::Float32AtomicAdd));
        assert!(!features.contains(Feature::WorkgroupInt64Atomics));
        assert!(!features.contains(Feature::WorkgroupFloat32AtomicAdd));
    }
}
