//! Running on an application's own device, queue, buffers and textures. wgpu counts references, so either side may drop first.

use std::sync::Arc;

use bytemuck::Pod;
use spirv_core::{Dimension, Error, Format, Gpu, ImageShape, Result, backend};

use crate::buffer::{Buffer, WORD};
use crate::context::Context;
use crate::device::WgpuDevice;
use crate::formats;
use crate::image::Image;

/// Makes a [`Gpu`] of an application's device and its queue.
///
/// Kernels keep to the features and limits that the device was created with; [`FEATURES`](crate::FEATURES) lists those
/// worth asking for. Work is ordered with the application's own on that queue. Errors in our calls come back as values,
/// and never reach the application's handler.
pub fn adopt(device: &wgpu::Device, queue: &wgpu::Queue) -> Gpu {
    Gpu::new(WgpuDevice::new(device.clone(), queue.clone(), None))
}

/// Makes a typed buffer of all the elements in the whole words of an application's buffer, without copying it.
///
/// A command that needs a usage which the buffer lacks is refused: reading needs `COPY_SRC`, writing `COPY_DST`, and
/// binding `STORAGE` or `UNIFORM`. Writing part of a word, or filling with anything but zero, needs `STORAGE`. Adopt a
/// buffer once and clone the result: a dispatch that writes one adoption and binds another is refused too.
pub fn adopt_buffer<T: Pod>(gpu: &Gpu, buffer: &wgpu::Buffer) -> Result<spirv_core::Buffer<T>> {
    let context = adopted_context(gpu)?;
    let capacity = buffer.size() / WORD * WORD;
    let len = capacity.checked_div(size_of::<T>() as u64).unwrap_or(0);
    // SAFETY: the buffer holds `capacity` bytes. wgpu checks each use, so a buffer of another device, or one that is
    // adopted twice, can cause an error but no stray access.
    unsafe { backend::wrap_buffer(gpu, Arc::new(Buffer::adopt(context, buffer.clone())), capacity, len as usize) }
}

/// Makes an [`Image`](spirv_core::Image) of an application's 2D or 3D texture, without copying it. Square layers in
/// sixes make cubes, which serve as a 2D array too.
///
/// A command that needs a usage which the texture lacks is refused: reading needs `COPY_SRC`, writing `COPY_DST`, and
/// binding `TEXTURE_BINDING` or `STORAGE_BINDING`. A binding that is emulated reads it, and may write it. Adopt a
/// texture once, as for a buffer.
pub fn adopt_texture(gpu: &Gpu, texture: &wgpu::Texture) -> Result<spirv_core::Image> {
    let context = adopted_context(gpu)?;
    let refuse = |what: String, reason| Error::unsupported(format!("a texture with {what}"), reason, None);
    let known = Format::ALL.iter().copied().find(|&known| formats::native(known) == Some(texture.format()));
    let format =
        known.ok_or_else(|| refuse(format!("the format {:?}", texture.format()), "no kernel can be given one"))?;
    if texture.sample_count() > 1 {
        return Err(refuse("several samples".into(), "no kernel can be given one"));
    }
    let wgpu::Extent3d { width, height, depth_or_array_layers: depth } = texture.size();
    let shape = match texture.dimension() {
        wgpu::TextureDimension::D1 => return Err(refuse("one dimension".into(), "a 1D image is a 2D texture here")),
        wgpu::TextureDimension::D2 if width == height && depth.is_multiple_of(6) => {
            ImageShape::cube(width).layers(depth)
        }
        wgpu::TextureDimension::D2 => ImageShape::new(Dimension::D2, [width, height, 1]).layers(depth),
        wgpu::TextureDimension::D3 => ImageShape::new(Dimension::D3, [width, height, depth]),
    };
    let raw = Arc::new(Image::new(context, texture.clone()));
    // SAFETY: the format and the shape are the texture's own, and wgpu checks each use as it does for a buffer.
    unsafe { backend::wrap_image(gpu, raw, format, shape.levels(texture.mip_level_count()), false) }
}

fn adopted_context(gpu: &Gpu) -> Result<&Arc<Context>> {
    let device = backend::downcast::<WgpuDevice>(gpu).filter(|device| device.is_adopted);
    device.map(|it| &it.context).ok_or_else(|| Error::Argument("the `Gpu` is not an adopted wgpu device".into()))
}
