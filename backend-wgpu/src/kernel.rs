//! Pipelines and their bind groups.

use std::borrow::Cow;
use std::num::NonZeroU64;

use spirv_core::backend::{RawKernel, RawRange};
use spirv_core::{BindingKind, Error, Legalized, Result, Slot};

use crate::buffer::Range;
use crate::context::Context;
use crate::error::{caught, foreign};
use crate::guarded::Guarded;

pub(crate) struct Kernel {
    pub pipeline: Guarded<wgpu::ComputePipeline>,
    layout: Guarded<wgpu::BindGroupLayout>,
}

impl RawKernel for Kernel {}

impl Kernel {
    pub fn load(context: &Context, code: &Legalized, cached: Option<&mut Vec<u8>>) -> Result<Self> {
        let _span = tracing::debug_span!("load", entry = code.entry_point()).entered();
        let (device, label) = (&context.device, Some(code.reflection().entry_point.as_str()));
        let cached = cached.filter(|_| device.features().contains(wgpu::Features::PIPELINE_CACHE));
        let source = wgpu::ShaderSource::Naga(Cow::Owned(code.naga().ok_or_else(|| foreign("code"))?.clone()));
        let entries: Vec<_> = code.slots().iter().map(layout_entry).collect();
        let mut checks = wgpu::ShaderRuntimeChecks::checked();
        checks.bounds_checks = !code.is_guarded();
        checks.int_div_checks = !code.is_guarded();
        checks.force_loop_bounding = device.adapter_info().backend != wgpu::Backend::Vulkan;
        caught(device, Error::Build, || {
            // SAFETY: guarded code keeps every index in range and every divisor from zero. An endless loop is
            // undefined only in Metal's and DirectX's languages, where it stays bounded; Vulkan just runs it.
            let module =
                unsafe { device.create_shader_module_trusted(wgpu::ShaderModuleDescriptor { label, source }, checks) };
            let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
            let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                label,
                bind_group_layouts: &[Some(&layout)],
                immediate_size: code.push_size(),
            });
            let cache = cached.as_ref().map(|data| {
                let data = Some(data.as_slice()).filter(|data| !data.is_empty());
                // SAFETY: the data came from `get_data`, for this adapter and driver.
                unsafe { device.create_pipeline_cache(&wgpu::PipelineCacheDescriptor { label, data, fallback: true }) }
            });
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: Some(&pipeline_layout),
                module: &module,
                entry_point: Some(code.entry_point()),
                // The code clears what it may read first, with all its invocations at once.
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: false,
                },
                cache: cache.as_ref(),
            });
            if let Some((data, cache)) = cached.zip(cache) {
                *data = cache.get_data().unwrap_or_default();
            }
            Self { pipeline: Guarded::new(pipeline), layout: Guarded::new(layout) }
        })
    }

    pub fn bind(&self, context: &Context, buffers: &[RawRange]) -> Result<wgpu::BindGroup> {
        let entries = buffers.iter().zip(0..).map(|(range, binding)| Ok(Range::of(range)?.entry(binding)));
        let request = wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.layout,
            entries: &entries.collect::<Result<Vec<_>>>()?,
        };
        context.checked(|| context.device.create_bind_group(&request))
    }
}

fn layout_entry(slot: &Slot) -> wgpu::BindGroupLayoutEntry {
    let ty = match slot.kind {
        BindingKind::Uniform => wgpu::BufferBindingType::Uniform,
        _ => wgpu::BufferBindingType::Storage { read_only: !slot.access.write },
    };
    // With the size in the layout, wgpu checks it once for each bind group, and not at every dispatch.
    let min_binding_size = NonZeroU64::new(slot.min_size.into());
    let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size };
    wgpu::BindGroupLayoutEntry { binding: slot.binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
}
