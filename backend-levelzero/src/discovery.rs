//! Loading Level Zero, and listing and opening its devices.

use std::ptr::null_mut;
use std::sync::LazyLock;

use level_zero_sys::*;
use spirv_core::{DeviceInfo, Error, Gpu, Result};

use crate::context::{Context, Handle};
use crate::device::LevelZeroDevice;
use crate::error::call;
use crate::profile::Profile;

/// A device that we can use.
struct Candidate {
    driver: ze_driver_handle_t,
    device: ze_device_handle_t,
    queue_group: u32,
    profile: Profile,
}

/// The devices that compile SPIR-V and have a compute queue. An error says why there are none.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    Ok(candidates(api()?)?.into_iter().map(|candidate| candidate.profile.info).collect())
}

/// Opens a device by its position in [`devices`].
pub fn open(index: usize) -> Result<Gpu> {
    let api = api()?;
    let candidates = candidates(api)?;
    let count = candidates.len();
    let Candidate { driver, device, queue_group, profile } = candidates
        .into_iter()
        .nth(index)
        .ok_or_else(|| Error::NoDevice(format!("there is no Level Zero device {index}; the last is {}", count - 1)))?;

    let context_desc = ze_context_desc_t { stype: ZE_STRUCTURE_TYPE_CONTEXT_DESC, ..Default::default() };
    let queue_desc = ze_command_queue_desc_t {
        stype: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
        ordinal: queue_group,
        mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
        ..Default::default()
    };
    // SAFETY: the driver reported the device and the group, and the queue's holder keeps the context alive.
    unsafe {
        let handle =
            Handle::create(api.zeContextDestroy, |raw| call!(api, zeContextCreate(driver, &context_desc, raw)))?;
        let queue = Handle::create(api.zeCommandQueueDestroy, |raw| {
            call!(api, zeCommandQueueCreate(handle.raw(), device, &queue_desc, raw))
        })?;
        let context = Context { api, handle, device: Handle::borrow(device), queue_group, profile };
        LevelZeroDevice::new(context, queue, false).map(Gpu::new)
    }
}

/// The initialized loader, which stays until the process ends.
pub(crate) fn api() -> Result<&'static Api> {
    static API: LazyLock<Result<&'static Api>> = LazyLock::new(|| {
        // SAFETY: the system's loader is trusted to initialize soundly.
        let api = unsafe { Api::load() }
            .map_err(|error| Error::NoDevice(format!("the Level Zero loader is not installed ({error})")))?;
        // Even a failed `zeInit` leaves exit handlers behind, so the library is never unloaded.
        let api = &*Box::leak(Box::new(api));
        // SAFETY: the call has no requirement.
        unsafe { call!(api, zeInit(ZE_INIT_FLAG_GPU_ONLY)) }
            .map_err(|error| Error::NoDevice(format!("no Level Zero driver found a GPU ({error})")))?;
        Ok(api)
    });
    API.clone()
}

/// Never empty.
fn candidates(api: &Api) -> Result<Vec<Candidate>> {
    let mut found = Vec::new();
    // SAFETY: each handle is one that the loader just gave, and `enumerate` passes room for the count.
    unsafe {
        for driver in enumerate(null_mut(), |count, out| call!(api, zeDriverGet(count, out)))? {
            for device in enumerate(null_mut(), |count, out| call!(api, zeDeviceGet(driver, count, out)))? {
                match examine(api, driver, device) {
                    Ok(candidate) => found.push(candidate),
                    Err(error) => tracing::debug!(%error, "passed over a Level Zero device"),
                }
            }
        }
    }
    if found.is_empty() {
        return Err(Error::NoDevice("no Level Zero device compiles SPIR-V and has a compute queue".into()));
    }
    Ok(found)
}

/// # Safety
/// `device` must be one of `driver`'s.
unsafe fn examine(api: &Api, driver: ze_driver_handle_t, device: ze_device_handle_t) -> Result<Candidate> {
    let blank = ze_command_queue_group_properties_t {
        stype: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES,
        ..Default::default()
    };
    // SAFETY: the caller's promise.
    let (profile, groups) = unsafe {
        let groups =
            enumerate(blank, |count, out| call!(api, zeDeviceGetCommandQueueGroupProperties(device, count, out)));
        (Profile::new(api, driver, device)?, groups?)
    };
    let queue_group = groups
        .iter()
        .position(|group| group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0)
        .ok_or_else(|| Error::NoDevice(format!("{} has no compute queue", profile.info.name)))?;
    Ok(Candidate { driver, device, queue_group: queue_group as u32, profile })
}

/// Asks for a count, and then for that many items.
fn enumerate<T: Clone>(blank: T, query: impl Fn(&mut u32, *mut T) -> Result<()>) -> Result<Vec<T>> {
    let mut count = 0;
    query(&mut count, null_mut())?;
    let mut items = vec![blank; count as usize];
    if count > 0 {
        query(&mut count, items.as_mut_ptr())?;
    }
    items.truncate(count as usize);
    Ok(items)
}
