//! Running on an application's own context, queue and memory. The application goes on owning them.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use bytemuck::Pod;
use level_zero_sys::*;
use spirv_core::{Error, Gpu, Result, backend};

use crate::buffer::Buffer;
use crate::context::{Context, Handle};
use crate::device::LevelZeroDevice;
use crate::discovery::api;
use crate::error::call;
use crate::profile::Profile;

/// An application's Level Zero objects, for [`adopt`].
#[derive(Clone, Copy, Debug)]
pub struct Application {
    /// The driver.
    pub driver: ze_driver_handle_t,
    /// One of its devices.
    pub device: ze_device_handle_t,
    /// A context of the driver, in which the device is visible.
    pub context: ze_context_handle_t,
    /// The ordinal of the group of `queue`, which must be able to compute.
    pub queue_group: u32,
    /// The queue, of that context and device, that all work goes to.
    pub queue: ze_command_queue_handle_t,
}

/// Makes a [`Gpu`] of an application's context and queue.
///
/// Each command is submitted by the call that gives it, with a barrier at both ends, so it is ordered with the application's own work on that queue.
///
/// # Safety
/// - The objects must be valid, come from the system's loader, and belong together as [`Application`] describes them.
/// - The context and the queue must outlive the `Gpu` and all that is made from it. They are not destroyed here.
///   Dropping the last such handle waits for its work.
pub unsafe fn adopt(application: Application) -> Result<Gpu> {
    let Application { driver, device, context, queue_group, queue } = application;
    let api = api()?;
    // SAFETY: the caller's promise.
    unsafe {
        let profile = Profile::new(api, driver, device)?;
        let context =
            Context { api, handle: Handle::borrow(context), device: Handle::borrow(device), queue_group, profile };
        LevelZeroDevice::new(context, Handle::borrow(queue), true).map(Gpu::new)
    }
}

/// Makes a typed buffer of `len` elements of an application's memory, without copying them.
///
/// `pointer` must be a multiple of 16, and the elements must lie in one allocation of the context that `gpu` adopted.
/// Both are checked.
///
/// # Safety
/// - The device must be able to access the memory, and no other adopted buffer may share it.
/// - It must outlive the result, its clones, and the batches and work that use it. It is not freed here.
pub unsafe fn adopt_buffer<T: Pod>(gpu: &Gpu, pointer: *mut c_void, len: usize) -> Result<spirv_core::Buffer<T>> {
    let device = backend::downcast::<LevelZeroDevice>(gpu);
    let context = &device.ok_or_else(|| Error::Argument("the `Gpu` is not a Level Zero device".into()))?.queue.context;
    let alignment = context.profile.info.target.limits.storage_alignment;
    if !pointer.addr().is_multiple_of(alignment as usize) {
        return Err(Error::Argument(format!("the address {pointer:p} is not a multiple of {alignment}")));
    }
    let (mut base, mut size) = (null_mut(), 0);
    // SAFETY: the context is alive, and the pointer is only looked up.
    unsafe { call!(context.api, zeMemGetAddressRange(context.handle.raw(), pointer, &mut base, &mut size)) }
        .map_err(|error| Error::Argument(format!("{pointer:p} is in no allocation of the context ({error})")))?;
    let room = (base.addr() + size).saturating_sub(pointer.addr());
    let capacity = room.min(len.saturating_mul(size_of::<T>()));
    // SAFETY: the allocation holds `capacity` bytes from `pointer`, and the caller promises the rest.
    unsafe { backend::wrap_buffer(gpu, Arc::new(Buffer::borrow(context, pointer)), capacity as u64, len) }
}
