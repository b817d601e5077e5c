//! Pipelines and their bind groups.

use std::num::NonZeroU64;

use spirv_core::backend::{RawHandle, RawKernel, RawRange};
use spirv_core::{BindingKind, Error, ImageClass, ImageType, Legalized, Result, Slot, Texel};

use crate::buffer::Range;
use crate::context::Context;
use crate::error::foreign;
use crate::guarded::Guarded;
use crate::image::{self, Image};
use crate::{formats, host};

pub(crate) struct Kernel {
    pub pipeline: Guarded<wgpu::ComputePipeline>,
    layout: Guarded<wgpu::BindGroupLayout>,
    slots: Vec<Slot>,
}

impl RawKernel for Kernel {}

impl Kernel {
    pub fn load(context: &Context, code: &Legalized, cached: Option<&mut Vec<u8>>) -> Result<Self> {
        let _span = tracing::debug_span!("load", entry = code.entry_point()).entered();
        let (device, label) = (&context.device, Some(code.reflection().entry_point.as_str()));
        let cached = cached.filter(|_| device.features().contains(wgpu::Features::PIPELINE_CACHE));
        let source = host::source(code)?;
        let entries = code.slots().iter().map(layout_entry).collect::<Result<Vec<_>>>()?;
        let mut checks = wgpu::ShaderRuntimeChecks::checked();
        checks.bounds_checks = !code.is_guarded();
        checks.int_div_checks = !code.is_guarded();
        checks.force_loop_bounding = device.adapter_info().backend != wgpu::Backend::Vulkan;
        context.host.caught(device, Error::Build, || {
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
            Self { pipeline: Guarded::new(pipeline), layout: Guarded::new(layout), slots: code.slots().to_vec() }
        })
    }

    pub fn bind(&self, context: &Context, buffers: &[RawRange], handles: &[RawHandle]) -> Result<wgpu::BindGroup> {
        let (mut buffers, mut handles) = (buffers.iter(), handles.iter());
        let (mut views, mut samplers, mut entries) = (Vec::new(), Vec::new(), Vec::new());
        for slot in &self.slots {
            if let BindingKind::Storage | BindingKind::Uniform = slot.kind {
                entries.push(Range::of(buffers.next().ok_or_else(|| foreign("kernel"))?)?.entry(slot.binding));
                continue;
            }
            match (handles.next(), slot.image) {
                (Some(RawHandle::Image(view)), Some(declared)) => {
                    views.push((slot.binding, Image::of(view)?.view(view, declared)?));
                }
                (Some(&RawHandle::Sampler(sampler)), _) => {
                    samplers.push((slot.binding, context.samplers.get(context, sampler)?));
                }
                _ => return Err(foreign("kernel")),
            }
        }
        let views = views.iter().map(|(binding, view)| (*binding, wgpu::BindingResource::TextureView(view)));
        let samplers = samplers.iter().map(|(binding, sampler)| (*binding, wgpu::BindingResource::Sampler(sampler)));
        entries.extend(views.chain(samplers).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }));
        let request = wgpu::BindGroupDescriptor { label: None, layout: &self.layout, entries: &entries };
        context.checked(|| context.device.create_bind_group(&request))
    }
}

fn layout_entry(slot: &Slot) -> Result<wgpu::BindGroupLayoutEntry> {
    // With the size in the layout, wgpu checks it once for each bind group, and not at every dispatch.
    let min_binding_size = NonZeroU64::new(slot.min_size.into());
    let buffer = |ty| wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size };
    let ty = match (slot.kind, slot.image) {
        (BindingKind::Image, Some(image)) => texture_type(slot, image)?,
        (BindingKind::Sampler, _) if slot.image_use.compares => {
            wgpu::BindingType::Sampler(wgpu::SamplerBindingType::Comparison)
        }
        (BindingKind::Sampler, _) => wgpu::BindingType::Sampler(wgpu::SamplerBindingType::Filtering),
        (BindingKind::Uniform, _) => buffer(wgpu::BufferBindingType::Uniform),
        _ => buffer(wgpu::BufferBindingType::Storage { read_only: !slot.access.write }),
    };
    Ok(wgpu::BindGroupLayoutEntry { binding: slot.binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None })
}

fn texture_type(slot: &Slot, declared: ImageType) -> Result<wgpu::BindingType> {
    let view_dimension = image::view_dimension(declared);
    if declared.class == ImageClass::Storage {
        let access = match (slot.access.read, slot.access.write) {
            (true, true) => wgpu::StorageTextureAccess::ReadWrite,
            (false, true) => wgpu::StorageTextureAccess::WriteOnly,
            (_, false) => wgpu::StorageTextureAccess::ReadOnly,
        };
        let format = declared.format.and_then(formats::native).ok_or_else(|| foreign("code"))?;
        return Ok(wgpu::BindingType::StorageTexture { access, format, view_dimension });
    }
    let sample_type = match declared.texel {
        _ if declared.depth => wgpu::TextureSampleType::Depth,
        Texel::Sint => wgpu::TextureSampleType::Sint,
        Texel::Uint => wgpu::TextureSampleType::Uint,
        _ => wgpu::TextureSampleType::Float { filterable: slot.image_use.has_sampler() },
    };
    Ok(wgpu::BindingType::Texture { sample_type, view_dimension, multisampled: false })
}
