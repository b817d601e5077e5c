//! Listing and opening adapters, and what each means as a target.

use std::sync::LazyLock;

use spirv_core::{Backend, DeviceInfo, DeviceKind, Error, Feature, FormatSupport, Gpu, Result, Target};
use wgpu::Features;

use crate::device::WgpuDevice;
use crate::{formats, host};

/// The wgpu features that kernels, images, timing and the pipeline cache use where a device has them.
pub const FEATURES: Features = Features::IMMEDIATES
    .union(Features::ADDRESS_MODE_CLAMP_TO_BORDER)
    .union(Features::BGRA8UNORM_STORAGE)
    .union(Features::CLEAR_TEXTURE)
    .union(Features::FLOAT32_FILTERABLE)
    .union(Features::MEMORY_DECORATION_COHERENT)
    .union(Features::PIPELINE_CACHE)
    .union(Features::SHADER_F16)
    .union(Features::SHADER_F64)
    .union(Features::SHADER_I16)
    .union(Features::SHADER_INT64)
    .union(Features::SHADER_INT64_ATOMIC_ALL_OPS)
    .union(Features::SUBGROUP)
    .union(Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES)
    .union(Features::TEXTURE_FORMAT_16BIT_NORM)
    .union(Features::TIMESTAMP_QUERY)
    .union(Features::UNRESTRICTED_BYTES_PER_ROW);

/// naga tracks no more bytes of immediates than this.
const IMMEDIATE_BYTES: u32 = 256;

/// The adapters that can compute. An error says why there are none.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    let info = |it: &wgpu::Adapter| describe(&it.get_info(), it.features(), &it.limits(), Some(it));
    host::block_on(async { Ok(adapters().await?.iter().map(info).collect()) })
}

/// Opens a device by its position in [`devices`], with the adapter's own limits.
pub fn open(index: usize) -> Result<Gpu> {
    host::block_on(request(index))
}

/// As [`open`], and the only way in a browser, which has at most one device.
pub async fn open_async(index: usize) -> Result<Gpu> {
    if cfg!(target_family = "wasm") { request(index).await } else { open(index) }
}

async fn request(index: usize) -> Result<Gpu> {
    let adapters = adapters().await?;
    let last = adapters.len() - 1;
    let adapter = (adapters.get(index))
        .ok_or_else(|| Error::NoDevice(format!("there is no wgpu device {index}; the last is {last}")))?;
    let request = wgpu::DeviceDescriptor {
        label: Some("anyspv"),
        required_features: adapter.features() & FEATURES,
        required_limits: adapter.limits(),
        ..Default::default()
    };
    let (device, queue) = adapter
        .request_device(&request)
        .await
        .map_err(|error| Error::NoDevice(format!("wgpu could not open {}: {error}", adapter.get_info().name)))?;
    Ok(Gpu::new(WgpuDevice::new(device, queue, Some(adapter))))
}

/// Never empty.
async fn adapters() -> Result<Vec<wgpu::Adapter>> {
    static INSTANCE: LazyLock<wgpu::Instance> = LazyLock::new(|| {
        let plain = wgpu::InstanceDescriptor::new_without_display_handle();
        // Without this, DirectX gives a dispatch that is sized on the device zeros for its number of workgroups.
        let flags =
            if cfg!(windows) { wgpu::InstanceFlags::VALIDATION_INDIRECT_CALL } else { wgpu::InstanceFlags::empty() };
        wgpu::Instance::new(wgpu::InstanceDescriptor { flags, ..plain }.with_env())
    });
    if cfg!(target_family = "wasm") {
        // A browser lists only the adapter that saves power.
        let power_preference = wgpu::PowerPreference::HighPerformance;
        let adapter = INSTANCE.request_adapter(&wgpu::RequestAdapterOptions { power_preference, ..Default::default() });
        return Ok(vec![adapter.await.map_err(|_| Error::NoDevice("this browser offers no WebGPU adapter".into()))?]);
    }
    let mut adapters = INSTANCE.enumerate_adapters(wgpu::Backends::PRIMARY).await;
    adapters
        .retain(|adapter| adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS));
    if adapters.is_empty() {
        return Err(Error::NoDevice("wgpu found no adapter; install a Vulkan, Metal or DirectX 12 driver".into()));
    }
    Ok(adapters)
}

pub(crate) fn describe(
    adapter: &wgpu::AdapterInfo,
    features: Features,
    limits: &wgpu::Limits,
    source: Option<&wgpu::Adapter>,
) -> DeviceInfo {
    let kind = match adapter.device_type {
        wgpu::DeviceType::DiscreteGpu => DeviceKind::Discrete,
        wgpu::DeviceType::IntegratedGpu => DeviceKind::Integrated,
        wgpu::DeviceType::Cpu => DeviceKind::Software,
        wgpu::DeviceType::VirtualGpu | wgpu::DeviceType::Other => DeviceKind::Other,
    };
    // A browser keeps the name to itself.
    let name = if adapter.name.is_empty() { "WebGPU" } else { &adapter.name };
    let mut info = DeviceInfo::new(Backend::Wgpu, name, kind, target(features, limits));
    info.target.formats = FormatSupport::from_fn(|format| formats::uses(format, features, source));
    info.driver = format!("{} {} ({})", adapter.driver, adapter.driver_info, adapter.backend).trim().into();
    let is_fixed = features.contains(Features::SUBGROUP) && adapter.subgroup_min_size == adapter.subgroup_max_size;
    info.subgroup_size = is_fixed.then_some(adapter.subgroup_min_size);
    info.target.limits.subgroup_sizes = info.subgroup_size.unwrap_or(0);
    info.target.limits.usual_subgroup_sizes = adapter.subgroup_min_size..=adapter.subgroup_max_size;
    if adapter.backend == wgpu::Backend::Vulkan {
        info.target.add_faults_of_vulkan_driver(&adapter.driver, &adapter.driver_info);
        info.target.workarounds.cannot_count_storage_layers = true;
    }
    info
}

fn target(features: Features, limits: &wgpu::Limits) -> Target {
    let mut target = Target::wgsl();
    for (ours, any_of) in [
        (Feature::Int16, Features::SHADER_I16),
        (Feature::Int64, Features::SHADER_INT64),
        (Feature::Float16, Features::SHADER_F16),
        (Feature::Float64, Features::SHADER_F64),
        (Feature::Storage16, Features::SHADER_I16 | Features::SHADER_F16),
        (Feature::Int64Atomics, Features::SHADER_INT64_ATOMIC_ALL_OPS),
        (Feature::CoherentBuffers, Features::MEMORY_DECORATION_COHERENT),
        (Feature::BorderColours, Features::ADDRESS_MODE_CLAMP_TO_BORDER),
        (Feature::Subgroups, Features::SUBGROUP),
        (Feature::SubgroupQuad, Features::SUBGROUP),
    ] {
        target.features.set(ours, features.intersects(any_of));
    }
    target.features.set(Feature::Images, true);
    target.features.set(Feature::CubeArrays, true);
    let bytes = |limit: u64| u32::try_from(limit).unwrap_or(u32::MAX) & !3;
    let ours = &mut target.limits;
    ours.workgroup_size =
        [limits.max_compute_workgroup_size_x, limits.max_compute_workgroup_size_y, limits.max_compute_workgroup_size_z];
    ours.workgroup_invocations = limits.max_compute_invocations_per_workgroup;
    ours.workgroup_memory = limits.max_compute_workgroup_storage_size;
    ours.workgroup_count = [limits.max_compute_workgroups_per_dimension.max(1); 3];
    if features.contains(Features::IMMEDIATES) {
        // A WGSL struct is rounded up to its alignment, which is at most 32.
        ours.push_constant_size = limits.max_immediate_size.min(IMMEDIATE_BYTES) & !31;
    }
    ours.storage_buffers = limits.max_storage_buffers_per_shader_stage.min(limits.max_bindings_per_bind_group);
    ours.uniform_buffers = limits.max_uniform_buffers_per_shader_stage.min(limits.max_bindings_per_bind_group);
    // Metal has one table for both kinds.
    ours.buffers =
        limits.max_buffers_and_acceleration_structures_per_shader_stage.min(limits.max_bindings_per_bind_group);
    ours.sampled_images = limits.max_sampled_textures_per_shader_stage;
    ours.storage_images = limits.max_storage_textures_per_shader_stage;
    ours.samplers = limits.max_samplers_per_shader_stage;
    ours.storage_binding_size = bytes(limits.max_storage_buffer_binding_size);
    ours.uniform_binding_size = bytes(limits.max_uniform_buffer_binding_size);
    ours.storage_alignment = limits.min_storage_buffer_offset_alignment;
    ours.uniform_alignment = limits.min_uniform_buffer_offset_alignment;
    ours.buffer_size = limits.max_buffer_size & !15;
    target
}

#[cfg(test)]
mod tests {
    use spirv_core::{Module, Options};

    use super::*;

    #[test]
    fn storage_and_uniform_buffers_share_a_limit() {
        let source = "@group(0) @binding(0) var<storage, read_write> sum: u32;
            @group(0) @binding(1) var<storage> a: u32;
            @group(0) @binding(2) var<uniform> b: u32;
            @compute @workgroup_size(1) fn main() { sum = a + b; }";
        let legalize = |most| {
            let limits =
                wgpu::Limits { max_buffers_and_acceleration_structures_per_shader_stage: most, ..Default::default() };
            Module::from_wgsl(source)?.legalize(&target(Features::empty(), &limits), &Options::new()).map(drop)
        };
        assert_eq!(legalize(3), Ok(()));
        assert_eq!(legalize(2), Err(Error::limit("the number of storage and uniform buffers together", 3, 2)));
    }
}
