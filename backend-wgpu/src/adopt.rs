//! Running on an application's own device, queue and buffers. wgpu counts references, so either side may drop first.

use std::sync::Arc;

use bytemuck::Pod;
use spirv_core::{Error, Gpu, Result, backend};

use crate::buffer::{Buffer, WORD};
use crate::device::WgpuDevice;

/// Makes a [`Gpu`] of an application's device and its queue.
///
/// Kernels keep to the features and limits that the device was created with; [`FEATURES`](crate::FEATURES) lists those
/// worth asking for. Work is ordered with the application's own on that queue. Errors in our calls come back as values,
/// and never reach the application's handler.
pub fn adopt(device: &wgpu::Device, queue: &wgpu::Queue) -> Gpu {
    Gpu::new(WgpuDevice::new(device.clone(), queue.clone(), true))
}

/// Makes a typed buffer of all the elements in the whole words of an application's buffer, without copying it.
///
/// A command that needs a usage which the buffer lacks is refused: reading needs `COPY_SRC`, writing `COPY_DST`, and
/// binding `STORAGE` or `UNIFORM`. Writing part of a word, or filling with anything but zero, needs `STORAGE`. Adopt a
/// buffer once and clone the result: a dispatch that writes one adoption and binds another is refused too.
pub fn adopt_buffer<T: Pod>(gpu: &Gpu, buffer: &wgpu::Buffer) -> Result<spirv_core::Buffer<T>> {
    let device = backend::downcast::<WgpuDevice>(gpu).filter(|device| device.is_adopted);
    let device = device.ok_or_else(|| Error::Argument("the `Gpu` is not an adopted wgpu device".into()))?;
    let capacity = buffer.size() / WORD * WORD;
    let len = capacity.checked_div(size_of::<T>() as u64).unwrap_or(0);
    // SAFETY: the buffer holds `capacity` bytes. wgpu checks each use, so a buffer of another device, or one that is
    // adopted twice, can cause an error but no stray access.
    unsafe { backend::wrap_buffer(gpu, Arc::new(Buffer::new(&device.context, buffer.clone())), capacity, len as usize) }
}
