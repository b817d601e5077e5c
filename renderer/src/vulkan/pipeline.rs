//! A frame's render pass and its pipelines.

use std::collections::BTreeMap;
use std::ffi::CString;

use anyhow::{Result, bail};
use ash::vk;

use super::objects::{Image, LAYOUT, Objects, clear_colour};
use crate::frame::{ATTRIBUTE_BYTES, CLEAR, CLEAR_DEPTH, Code, Frame, Kind, SIZE, Shader};

pub struct Pass {
    pub handle: vk::RenderPass,
    pub framebuffer: vk::Framebuffer,
    pub clears: Vec<vk::ClearValue>,
    /// The location, the kind and the final image of each colour.
    pub colours: Vec<(u32, Kind, Image)>,
    pub depth: Image,
}

const UNUSED: vk::AttachmentReference = vk::AttachmentReference { attachment: vk::ATTACHMENT_UNUSED, layout: LAYOUT };

fn format_of(kind: Kind) -> vk::Format {
    match kind {
        Kind::Float => vk::Format::R32G32B32A32_SFLOAT,
        Kind::Sint => vk::Format::R32G32B32A32_SINT,
        Kind::Uint => vk::Format::R32G32B32A32_UINT,
    }
}

impl Pass {
    pub fn new(objects: &mut Objects, frame: &Frame, inputs: &BTreeMap<u32, Image>) -> Result<Self> {
        let (mut descriptions, mut views, mut clears) = (Vec::new(), Vec::new(), Vec::new());
        let mut attach = |image: Image, clear: Option<vk::ClearValue>| {
            let load = if clear.is_some() { vk::AttachmentLoadOp::CLEAR } else { vk::AttachmentLoadOp::LOAD };
            let description = vk::AttachmentDescription::default().format(image.format).samples(image.samples);
            descriptions.push(description.load_op(load).initial_layout(LAYOUT).final_layout(LAYOUT));
            views.push(image.view);
            clears.push(clear.unwrap_or_default());
            vk::AttachmentReference { attachment: views.len() as u32 - 1, layout: LAYOUT }
        };
        let mut colours = Vec::new();
        let (mut drawn, mut resolved) = (vec![UNUSED; frame.colours.len()], vec![UNUSED; frame.colours.len()]);
        for (at, kind) in frame.colours.iter().enumerate().filter_map(|(at, kind)| Some((at, (*kind)?))) {
            let format = if frame.has_half_colours() { vk::Format::R16G16B16A16_SFLOAT } else { format_of(kind) };
            let mut image = objects.target(format, frame.samples)?;
            drawn[at] = attach(image, Some(vk::ClearValue { color: clear_colour(kind, [CLEAR as f32; 4]) }));
            if frame.samples > 1 {
                image = objects.target(format, 1)?;
                resolved[at] = attach(image, None);
            }
            colours.push((at as u32, kind, image));
        }
        let depth = objects.target(vk::Format::D32_SFLOAT, frame.samples)?;
        let depth_stencil = vk::ClearDepthStencilValue { depth: CLEAR_DEPTH, stencil: 0 };
        let tested = attach(depth, Some(vk::ClearValue { depth_stencil }));
        let count = inputs.last_key_value().map_or(0, |(last, _)| last + 1);
        let read: Vec<_> =
            (0..count).map(|index| inputs.get(&index).map_or(UNUSED, |&image| attach(image, None))).collect();
        let subpass = vk::SubpassDescription::default().input_attachments(&read).depth_stencil_attachment(&tested);
        let subpasses = [subpass.color_attachments(&drawn).resolve_attachments(&resolved)];
        let device = &objects.vulkan.device;
        let request = vk::RenderPassCreateInfo::default().attachments(&descriptions).subpasses(&subpasses);
        // SAFETY: each view fits the attachment that was described for it.
        unsafe {
            let handle = objects.own(device.create_render_pass(&request, None)?, ash::Device::destroy_render_pass);
            let request = vk::FramebufferCreateInfo::default().render_pass(handle).attachments(&views);
            let framebuffer = device.create_framebuffer(&request.width(SIZE).height(SIZE).layers(1), None)?;
            let framebuffer = objects.own(framebuffer, ash::Device::destroy_framebuffer);
            Ok(Self { handle, framebuffer, clears, colours, depth })
        }
    }
}

fn module(objects: &mut Objects, shader: &Shader) -> Result<(vk::ShaderModule, CString)> {
    let Code::Spirv(words) = &shader.code else { bail!("both shaders of a case must be WGSL, or neither") };
    let (device, request) = (&objects.vulkan.device, vk::ShaderModuleCreateInfo::default().code(words));
    // SAFETY: `spirv-val` has passed the words.
    let module =
        unsafe { objects.own(device.create_shader_module(&request, None)?, ash::Device::destroy_shader_module) };
    Ok((module, CString::new(shader.entry_point.clone())?))
}

pub fn create(
    objects: &mut Objects,
    frame: &Frame,
    pass: &Pass,
    layout: vk::PipelineLayout,
    topology: vk::PrimitiveTopology,
) -> Result<vk::Pipeline> {
    let (vertex, fragment) = (module(objects, &frame.vertex)?, module(objects, &frame.fragment)?);
    let stages = [(vk::ShaderStageFlags::VERTEX, &vertex), (vk::ShaderStageFlags::FRAGMENT, &fragment)];
    let stages = stages.map(|(stage, (module, name))| {
        vk::PipelineShaderStageCreateInfo::default().stage(stage).module(*module).name(name)
    });
    let attributes = (0..).zip(&frame.attributes).map(|(at, &(location, kind))| vk::VertexInputAttributeDescription {
        location,
        binding: 0,
        format: format_of(kind),
        offset: at * ATTRIBUTE_BYTES,
    });
    let attributes: Vec<_> = attributes.collect();
    let buffers = [vk::VertexInputBindingDescription::default().stride(frame.vertex_stride())];
    let input = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(&buffers)
        .vertex_attribute_descriptions(&attributes);
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(topology);
    let viewports = [vk::Viewport::default().width(frame.viewport).height(frame.viewport).max_depth(1.0)];
    let scissors = [vk::Extent2D { width: SIZE, height: SIZE }.into()];
    let viewport = vk::PipelineViewportStateCreateInfo::default().viewports(&viewports).scissors(&scissors);
    let raster = vk::PipelineRasterizationStateCreateInfo::default().depth_clamp_enable(true).line_width(1.0);
    let samples = vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(pass.depth.samples);
    let depth = vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(true)
        .depth_write_enable(true)
        .depth_compare_op(vk::CompareOp::ALWAYS);
    let mut blend = vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA);
    if frame.is_dual_source {
        blend = blend
            .blend_enable(true)
            .src_color_blend_factor(vk::BlendFactor::SRC1_COLOR)
            .src_alpha_blend_factor(vk::BlendFactor::SRC1_ALPHA);
    }
    let blends = vec![blend; frame.colours.len()];
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends);
    let request = vk::GraphicsPipelineCreateInfo::default()
        .stages(&stages)
        .vertex_input_state(&input)
        .input_assembly_state(&assembly)
        .viewport_state(&viewport)
        .rasterization_state(&raster)
        .multisample_state(&samples)
        .depth_stencil_state(&depth)
        .color_blend_state(&blend)
        .layout(layout)
        .render_pass(pass.handle);
    // SAFETY: the state is whole, and fits the layout and the pass.
    unsafe {
        let made = objects.vulkan.device.create_graphics_pipelines(vk::PipelineCache::null(), &[request], None);
        Ok(objects.own(made.map_err(|(_, error)| error)?[0], ash::Device::destroy_pipeline))
    }
}
