//! Draws a textured triangle through wgpu, from Vulkan's SPIR-V, and saves it as `triangle.png`.
//!
//!     cargo run --example triangle --features wgpu
//!
//! WebGPU has none of what these shaders use: push constants, the base vertex, a combined sampler and `demote`.

use std::error::Error;

use anyspv::wgpu::wgpu;
use anyspv::{BindingKind, Legalized, Module, Options, SlotSource, Target};
use wgpu::util::{BufferInitDescriptor, DeviceExt, TextureDataOrder};
use wgpu::{BufferUsages, TextureUsages};

/// `corners.vert`, compiled by glslang.
pub const VERTEX: &[u8] = include_bytes!("corners.vert.spv");
/// `paint.frag`, compiled by glslang.
pub const FRAGMENT: &[u8] = include_bytes!("paint.frag.spv");
/// The picture's width and height. A row is then a multiple of 256 bytes, as a copy needs.
pub const SIZE: u32 = 256;
/// The two colours of the texture.
pub const TILES: [[u8; 4]; 2] = [[240, 130, 30, 255], [30, 110, 220, 255]];

const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;
const FIRST_VERTEX: u32 = 30;

fn square(size: u32, usage: TextureUsages) -> wgpu::TextureDescriptor<'static> {
    wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: size, height: size, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: FORMAT,
        usage,
        view_formats: &[],
        texture_binding_view_dimension: None,
    }
}

/// The vertex shader's push constants, and after them what WebGPU has no builtin for.
fn constants(vertex: &Legalized, angle: f32) -> Vec<u8> {
    let (sin, cos) = angle.sin_cos();
    let mut bytes = [cos, sin, -sin, cos].map(f32::to_le_bytes).concat();
    bytes.resize(vertex.slots()[0].min_size as usize, 0);
    for &(_base_vertex, offset) in vertex.draw_constants() {
        bytes[offset as usize..][..4].copy_from_slice(&FIRST_VERTEX.to_le_bytes());
    }
    bytes
}

fn pipeline(device: &wgpu::Device, shaders: &[Legalized; 2]) -> anyspv::Result<wgpu::RenderPipeline> {
    let load = |code: &Legalized| -> anyspv::Result<_> {
        let source = wgpu::ShaderSource::Wgsl(code.wgsl()?.into());
        Ok(device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }))
    };
    Ok(device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module: &load(&shaders[0])?,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[],
        },
        fragment: Some(wgpu::FragmentState {
            module: &load(&shaders[1])?,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(FORMAT.into())],
        }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    }))
}

/// The picture's pixels, row by row, with the triangle turned clockwise by `angle`.
pub fn draw(device: &wgpu::Device, queue: &wgpu::Queue, angle: f32) -> Result<Vec<u8>, Box<dyn Error>> {
    let legalize = |spirv| Module::from_spirv(spirv)?.legalize(&Target::wgsl(), &Options::new());
    let shaders = [legalize(VERTEX)?, legalize(FRAGMENT)?];
    let pipeline = pipeline(device, &shaders)?;

    let buffer =
        |contents: &[u8], usage| device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage });
    let constants = buffer(&constants(&shaders[0], angle), BufferUsages::UNIFORM | BufferUsages::STORAGE);
    let texels: Vec<u8> = (0..16 * 16).flat_map(|at| TILES[(at % 16 + at / 16) % 2]).collect();
    let tiles = square(16, TextureUsages::TEXTURE_BINDING);
    let tiles = device.create_texture_with_data(queue, &tiles, TextureDataOrder::default(), &texels);
    let (tiles, sampler) = (tiles.create_view(&Default::default()), device.create_sampler(&Default::default()));
    // The slots say where each thing goes.
    let entries = shaders.iter().flat_map(Legalized::slots).map(|slot| {
        let resource = match (slot.source, slot.kind) {
            (SlotSource::PushConstants, _) => constants.as_entire_binding(),
            (_, BindingKind::Sampler) => wgpu::BindingResource::Sampler(&sampler),
            _ => wgpu::BindingResource::TextureView(&tiles),
        };
        wgpu::BindGroupEntry { binding: slot.binding, resource }
    });
    let (layout, entries) = (&pipeline.get_bind_group_layout(0), &entries.collect::<Vec<_>>());
    let group = device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries });

    let picture = device.create_texture(&square(SIZE, TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_SRC));
    let view = &picture.create_view(&Default::default());
    let ops = wgpu::Operations { load: wgpu::LoadOp::Clear(wgpu::Color::WHITE), store: wgpu::StoreOp::Store };
    let color_attachments =
        &[Some(wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops })];
    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor { color_attachments, ..Default::default() });
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &group, &[]);
    pass.draw(FIRST_VERTEX..FIRST_VERTEX + 3, 0..1);
    drop(pass);

    let readable = buffer(&vec![0; (4 * SIZE * SIZE) as usize], BufferUsages::MAP_READ | BufferUsages::COPY_DST);
    let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * SIZE), ..Default::default() };
    let destination = wgpu::TexelCopyBufferInfo { buffer: &readable, layout };
    encoder.copy_texture_to_buffer(picture.as_image_copy(), destination, picture.size());
    queue.submit([encoder.finish()]);
    readable.map_async(wgpu::MapMode::Read, .., drop);
    device.poll(wgpu::PollType::wait_indefinitely())?;
    Ok(readable.get_mapped_range(..)?.to_vec())
}

#[cfg(not(test))]
fn main() -> Result<(), Box<dyn Error>> {
    let adapter = pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let pixels = draw(&device, &queue, 0.3)?;

    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, SIZE, SIZE);
    encoder.set_color(png::ColorType::Rgba);
    encoder.write_header()?.write_image_data(&pixels)?;
    std::fs::write("triangle.png", bytes)?;
    println!("wrote triangle.png");
    Ok(())
}
