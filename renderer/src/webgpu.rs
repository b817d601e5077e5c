//! Draws a frame of WGSL on wgpu, as an application would: from the text, with every check on.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use anyspv::Dimension;
use wgpu::util::{BufferInitDescriptor, DeviceExt, TextureDataOrder};
use wgpu::{BufferUsages, Features, TextureFormat, TextureUsages};

use crate::frame::{ATTRIBUTE_BYTES, CLEAR, CLEAR_DEPTH, Code, Descriptor, Frame, Kind, Picture, Place, SIZE};
use crate::frame::{Sampler, Shader, Texture};
use crate::scene::lacks;

const EXTENT: wgpu::Extent3d = wgpu::Extent3d { width: SIZE, height: SIZE, depth_or_array_layers: 1 };

pub struct WebGpu {
    pub name: String,
    device: wgpu::Device,
    queue: wgpu::Queue,
}

enum Bound {
    Buffer(wgpu::Buffer),
    View(wgpu::TextureView),
    Sampler(wgpu::Sampler),
}

impl WebGpu {
    pub fn open() -> Result<Self> {
        let plain = wgpu::InstanceDescriptor::new_without_display_handle();
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor { flags: wgpu::InstanceFlags::empty(), ..plain });
        let adapter =
            pollster::block_on(instance.request_adapter(&Default::default())).context("wgpu has no adapter")?;
        let optional = Features::CLIP_DISTANCES
            | Features::DUAL_SOURCE_BLENDING
            | Features::PRIMITIVE_INDEX
            | Features::SHADER_F16
            | Features::SUBGROUP;
        let request = wgpu::DeviceDescriptor {
            required_features: adapter.features() & optional | Features::DEPTH_CLIP_CONTROL,
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&request))?;
        Ok(Self { name: adapter.get_info().name, device, queue })
    }

    pub fn draw(&self, frame: &Frame) -> Result<Picture> {
        if frame
            .resources
            .values()
            .flatten()
            .any(|it| matches!(it, Descriptor::Texture(it) if it.multisampled && it.arrayed))
        {
            return lacks("arrays of multisampled images in wgpu");
        }
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::Validation);
        let picture = self.draw_unchecked(frame);
        match pollster::block_on(scope.pop()) {
            Some(error) => bail!("{}", error.to_string().split_whitespace().collect::<Vec<_>>().join(" ")),
            None => picture,
        }
    }

    fn draw_unchecked(&self, frame: &Frame) -> Result<Picture> {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut bound = BTreeMap::new();
        for (&place, descriptors) in &frame.resources {
            bound.insert(place, self.bind(&descriptors[0], &mut encoder)?);
        }
        let target = |format, samples| {
            let usage = TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_SRC;
            let usage = if samples > 1 { TextureUsages::RENDER_ATTACHMENT } else { usage };
            self.device.create_texture(&describe(format, EXTENT, samples, usage)).create_view(&Default::default())
        };
        let colours = frame.colours.iter().map(|kind| {
            let format = colour_format(frame, (*kind)?);
            Some((target(format, frame.samples), (frame.samples > 1).then(|| target(format, 1))))
        });
        let (colours, depth): (Vec<_>, _) = (colours.collect(), target(TextureFormat::Depth32Float, frame.samples));
        let attachments = colours.iter().map(|colour| {
            colour.as_ref().map(|(view, resolved)| attachment(view, resolved.as_ref(), [CLEAR as f32; 4]))
        });
        let depth_ops = Some(wgpu::Operations { load: wgpu::LoadOp::Clear(CLEAR_DEPTH), store: wgpu::StoreOp::Store });
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &attachments.collect::<Vec<_>>(),
            depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
                view: &depth,
                depth_ops,
                stencil_ops: None,
            }),
            ..Default::default()
        });
        self.record(&mut pass, frame, &bound)?;
        drop(pass);
        self.queue.submit([encoder.finish()]);

        let mut picture = Picture::default();
        for (location, (colour, kind)) in (0..).zip(colours.iter().zip(&frame.colours)) {
            if let (Some((view, resolved)), Some(kind)) = (colour, kind) {
                let bytes = self.read_texture(resolved.as_ref().unwrap_or(view).texture(), frame.pixel_bytes())?;
                picture.colours.insert(location, frame.decode(*kind, &bytes));
            }
        }
        if frame.samples == 1 {
            picture.depth =
                self.read_texture(depth.texture(), 4)?.chunks(4).map(bytemuck::pod_read_unaligned).collect();
        }
        for (place, descriptors) in &frame.resources {
            if let (Descriptor::Storage(_, Some(own)), Bound::Buffer(buffer)) = (&descriptors[0], &bound[place]) {
                let copy =
                    |encoder: &mut wgpu::CommandEncoder, to: &_| encoder.copy_buffer_to_buffer(buffer, 0, to, 0, None);
                picture.buffers.insert(*own, self.read(buffer.size(), copy)?);
            }
        }
        Ok(picture)
    }

    fn record(&self, pass: &mut wgpu::RenderPass, frame: &Frame, bound: &BTreeMap<Place, Bound>) -> Result<()> {
        let modules = [self.module(&frame.vertex)?, self.module(&frame.fragment)?];
        if !frame.attributes.is_empty() {
            pass.set_vertex_buffer(0, self.buffer(&frame.vertex_bytes, BufferUsages::VERTEX).slice(..));
        }
        pass.set_viewport(0.0, 0.0, frame.viewport, frame.viewport, 0.0, 1.0);
        let draw = frame.draw;
        let topologies = [
            (draw.triangles, wgpu::PrimitiveTopology::TriangleList),
            (draw.points, wgpu::PrimitiveTopology::PointList),
        ];
        for (_, topology) in topologies.into_iter().filter(|topology| topology.0) {
            let pipeline = self.pipeline(frame, &modules, topology);
            pass.set_pipeline(&pipeline);
            let entries: Vec<_> = bound.iter().collect();
            for group in entries.chunk_by(|a, b| a.0.0 == b.0.0) {
                let (set, entries) = (group[0].0.0, group.iter().map(|(place, bound)| entry(place.1, bound)));
                let (layout, entries) = (&pipeline.get_bind_group_layout(set), &entries.collect::<Vec<_>>());
                pass.set_bind_group(
                    set,
                    &self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries }),
                    &[],
                );
            }
            let instances = draw.first_instance..draw.first_instance + draw.instances;
            pass.draw(draw.first_vertex..draw.first_vertex + draw.vertices, instances);
        }
        Ok(())
    }

    fn module(&self, shader: &Shader) -> Result<wgpu::ShaderModule> {
        let Code::Wgsl(text) = &shader.code else { bail!("both shaders of a case must be WGSL, or neither") };
        let source = wgpu::ShaderSource::Wgsl(text.into());
        Ok(self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }))
    }

    fn pipeline(
        &self,
        frame: &Frame,
        modules: &[wgpu::ShaderModule; 2],
        topology: wgpu::PrimitiveTopology,
    ) -> wgpu::RenderPipeline {
        let attributes = (0..).zip(&frame.attributes).map(|(at, &(shader_location, kind))| {
            let format = match kind {
                Kind::Float => wgpu::VertexFormat::Float32x4,
                Kind::Sint => wgpu::VertexFormat::Sint32x4,
                Kind::Uint => wgpu::VertexFormat::Uint32x4,
            };
            wgpu::VertexAttribute { format, offset: (at * ATTRIBUTE_BYTES).into(), shader_location }
        });
        let (attributes, array_stride) = (&attributes.collect::<Vec<_>>(), frame.vertex_stride().into());
        let buffers = [Some(wgpu::VertexBufferLayout { array_stride, step_mode: Default::default(), attributes })];
        let product = wgpu::BlendComponent { src_factor: wgpu::BlendFactor::Src1, ..wgpu::BlendComponent::REPLACE };
        let blend = frame.is_dual_source.then_some(wgpu::BlendState { color: product, alpha: product });
        let target = |kind| wgpu::ColorTargetState { blend, ..colour_format(frame, kind).into() };
        self.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: None,
            vertex: wgpu::VertexState {
                module: &modules[0],
                entry_point: Some(&frame.vertex.entry_point),
                compilation_options: Default::default(),
                buffers: &buffers[..usize::from(!attributes.is_empty())],
            },
            primitive: wgpu::PrimitiveState { topology, unclipped_depth: true, ..Default::default() },
            depth_stencil: Some(wgpu::DepthStencilState {
                format: TextureFormat::Depth32Float,
                depth_write_enabled: Some(true),
                depth_compare: Some(wgpu::CompareFunction::Always),
                stencil: Default::default(),
                bias: Default::default(),
            }),
            multisample: wgpu::MultisampleState { count: frame.samples, ..Default::default() },
            fragment: Some(wgpu::FragmentState {
                module: &modules[1],
                entry_point: Some(&frame.fragment.entry_point),
                compilation_options: Default::default(),
                targets: &frame.colours.iter().map(|kind| kind.map(target)).collect::<Vec<_>>(),
            }),
            multiview_mask: None,
            cache: None,
        })
    }

    fn buffer(&self, contents: &[u8], usage: BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage })
    }

    fn bind(&self, descriptor: &Descriptor, encoder: &mut wgpu::CommandEncoder) -> Result<Bound> {
        Ok(match descriptor {
            Descriptor::Uniform(bytes) => Bound::Buffer(self.buffer(bytes, BufferUsages::UNIFORM)),
            Descriptor::Storage(bytes, _) => {
                Bound::Buffer(self.buffer(bytes, BufferUsages::STORAGE | BufferUsages::COPY_SRC))
            }
            Descriptor::Texture(texture) => Bound::View(self.texture(texture, encoder)),
            Descriptor::Sampler(sampler) => Bound::Sampler(self.sampler(*sampler)),
            Descriptor::Combined(..) | Descriptor::Attachment(..) => {
                bail!("WGSL has no combined sampler or attachment")
            }
        })
    }

    fn sampler(&self, Sampler { is_linear, compares }: Sampler) -> wgpu::Sampler {
        let filter = if is_linear { wgpu::FilterMode::Linear } else { wgpu::FilterMode::Nearest };
        self.device.create_sampler(&wgpu::SamplerDescriptor {
            address_mode_u: wgpu::AddressMode::Repeat,
            address_mode_v: wgpu::AddressMode::Repeat,
            address_mode_w: wgpu::AddressMode::Repeat,
            mag_filter: filter,
            min_filter: filter,
            mipmap_filter: if is_linear { wgpu::MipmapFilterMode::Linear } else { wgpu::MipmapFilterMode::Nearest },
            compare: compares.then_some(wgpu::CompareFunction::LessEqual),
            ..Default::default()
        })
    }

    fn texture(&self, texture: &Texture, encoder: &mut wgpu::CommandEncoder) -> wgpu::TextureView {
        use wgpu::{TextureDimension as Shape, TextureViewDimension as View};
        let format = match texture.kind {
            Some(Kind::Float) => TextureFormat::Rgba8Unorm,
            Some(Kind::Sint) => TextureFormat::Rgba8Sint,
            Some(Kind::Uint) => TextureFormat::Rgba8Uint,
            None => TextureFormat::Depth16Unorm,
        };
        if texture.multisampled {
            let usage = TextureUsages::TEXTURE_BINDING | TextureUsages::RENDER_ATTACHMENT;
            let view = self.device.create_texture(&describe(format, EXTENT, 4, usage)).create_view(&Default::default());
            let color_attachments = &[Some(attachment(&view, None, texture.first_texel()))];
            encoder.begin_render_pass(&wgpu::RenderPassDescriptor { color_attachments, ..Default::default() });
            return view;
        }
        let (dimension, view) = match (texture.dimension, texture.arrayed) {
            (Dimension::D1, _) => (Shape::D1, View::D1),
            (Dimension::D3, _) => (Shape::D3, View::D3),
            (Dimension::Cube, false) => (Shape::D2, View::Cube),
            (Dimension::Cube, true) => (Shape::D2, View::CubeArray),
            (_, false) => (Shape::D2, View::D2),
            (_, true) => (Shape::D2, View::D2Array),
        };
        let [width, height, depth_or_array_layers] = texture.size;
        let plain = describe(
            format,
            wgpu::Extent3d { width, height, depth_or_array_layers },
            1,
            TextureUsages::TEXTURE_BINDING,
        );
        let described = wgpu::TextureDescriptor { dimension, mip_level_count: texture.levels.len() as u32, ..plain };
        let made = self.device.create_texture_with_data(
            &self.queue,
            &described,
            TextureDataOrder::MipMajor,
            &texture.levels.concat(),
        );
        made.create_view(&wgpu::TextureViewDescriptor { dimension: Some(view), ..Default::default() })
    }

    fn read(&self, size: u64, copy: impl FnOnce(&mut wgpu::CommandEncoder, &wgpu::Buffer)) -> Result<Vec<u8>> {
        let readable = self.buffer(&vec![0; size as usize], BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        copy(&mut encoder, &readable);
        self.queue.submit([encoder.finish()]);
        readable.map_async(wgpu::MapMode::Read, .., drop);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(readable.get_mapped_range(..)?.to_vec())
    }

    fn read_texture(&self, texture: &wgpu::Texture, pixel_bytes: usize) -> Result<Vec<u8>> {
        let pitch = wgpu::COPY_BYTES_PER_ROW_ALIGNMENT;
        let rows = self.read((pitch * SIZE).into(), |encoder, buffer| {
            let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(pitch), ..Default::default() };
            encoder.copy_texture_to_buffer(
                texture.as_image_copy(),
                wgpu::TexelCopyBufferInfo { buffer, layout },
                EXTENT,
            );
        })?;
        Ok(rows.chunks(pitch as usize).flat_map(|row| &row[..SIZE as usize * pixel_bytes]).copied().collect())
    }
}

fn colour_format(frame: &Frame, kind: Kind) -> TextureFormat {
    match kind {
        _ if frame.has_half_colours() => TextureFormat::Rgba16Float,
        Kind::Float => TextureFormat::Rgba32Float,
        Kind::Sint => TextureFormat::Rgba32Sint,
        Kind::Uint => TextureFormat::Rgba32Uint,
    }
}

fn describe(
    format: TextureFormat,
    size: wgpu::Extent3d,
    sample_count: u32,
    usage: TextureUsages,
) -> wgpu::TextureDescriptor<'static> {
    wgpu::TextureDescriptor {
        label: None,
        size,
        mip_level_count: 1,
        sample_count,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage,
        view_formats: &[],
        texture_binding_view_dimension: None,
    }
}

fn attachment<'a>(
    view: &'a wgpu::TextureView,
    resolve_target: Option<&'a wgpu::TextureView>,
    clear: [f32; 4],
) -> wgpu::RenderPassColorAttachment<'a> {
    let [r, g, b, a] = clear.map(f64::from);
    let ops = wgpu::Operations { load: wgpu::LoadOp::Clear(wgpu::Color { r, g, b, a }), store: wgpu::StoreOp::Store };
    wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target, ops }
}

fn entry(binding: u32, bound: &Bound) -> wgpu::BindGroupEntry<'_> {
    let resource = match bound {
        Bound::Buffer(buffer) => buffer.as_entire_binding(),
        Bound::View(view) => wgpu::BindingResource::TextureView(view),
        Bound::Sampler(sampler) => wgpu::BindingResource::Sampler(sampler),
    };
    wgpu::BindGroupEntry { binding, resource }
}
