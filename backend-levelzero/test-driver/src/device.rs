//! The one driver and its one device.

use std::ffi::c_char;
use std::ptr::from_ref;
use std::sync::LazyLock;
use std::time::Instant;

use level_zero_sys::*;

use crate::fault::Fault;
use crate::opencl::OpenCl;

const NAME: &str = "anyspv test driver on Intel CPU OpenCL";
const VERSION_1_4: u32 = 1 << 16 | 4;
const TIMER_BITS: u32 = 36;
const NANOSECONDS_PER_TICK: u64 = 50;

/// Their addresses are the driver's and the device's handles. The loader may read what a handle points at.
static OBJECTS: [[usize; 4]; 2] = [[0; 4]; 2];

/// The timer, which wraps a moment after it is first read.
pub fn timestamp() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    (START.elapsed().as_nanos() as u64 / NANOSECONDS_PER_TICK).wrapping_sub(100) % (1 << TIMER_BITS)
}

/// Answers a query for a list that has one item.
///
/// # Safety
/// `count` must be valid, and `items` null or valid for that many.
unsafe fn only<T>(count: *mut u32, items: *mut T, fill: impl FnOnce(&mut T)) -> ze_result_t {
    // SAFETY: the caller's promise.
    unsafe { items.as_mut().filter(|_| *count > 0).map(fill) };
    // SAFETY: likewise.
    unsafe { *count = 1 };
    ZE_RESULT_SUCCESS
}

/// # Safety
/// `out` must be valid.
unsafe fn answer<T>(out: *mut T, fill: impl FnOnce(&mut T)) -> ze_result_t {
    // SAFETY: the caller's promise.
    fill(unsafe { &mut *out });
    ZE_RESULT_SUCCESS
}

pub extern "C" fn init(_: ze_init_flags_t) -> ze_result_t {
    match OpenCl::try_get() {
        Ok(_) => ZE_RESULT_SUCCESS,
        Err(reason) => {
            eprintln!("the Level Zero test driver cannot start: {reason}");
            ZE_RESULT_ERROR_UNINITIALIZED
        }
    }
}

pub unsafe extern "C" fn drivers(count: *mut u32, out: *mut ze_driver_handle_t) -> ze_result_t {
    // SAFETY: the application's pointers are valid.
    unsafe { only(count, out, |out| *out = from_ref(&OBJECTS[0]).cast_mut().cast()) }
}

pub unsafe extern "C" fn api_version(_: ze_driver_handle_t, out: *mut ze_api_version_t) -> ze_result_t {
    // SAFETY: the application's pointer is valid.
    unsafe { answer(out, |out| *out = VERSION_1_4) }
}

pub unsafe extern "C" fn driver_properties(_: ze_driver_handle_t, out: *mut ze_driver_properties_t) -> ze_result_t {
    // SAFETY: the application's pointer is valid.
    unsafe { answer(out, |out| out.driverVersion = 1 << 16) }
}

pub unsafe extern "C" fn extensions(
    _: ze_driver_handle_t,
    count: *mut u32,
    _: *mut ze_driver_extension_properties_t,
) -> ze_result_t {
    // SAFETY: the application's pointer is valid.
    unsafe { answer(count, |count| *count = 0) }
}

pub unsafe extern "C" fn devices(_: ze_driver_handle_t, count: *mut u32, out: *mut ze_device_handle_t) -> ze_result_t {
    // SAFETY: the application's pointers are valid.
    unsafe { only(count, out, |out| *out = from_ref(&OBJECTS[1]).cast_mut().cast()) }
}

pub extern "C" fn status(_: ze_device_handle_t) -> ze_result_t {
    if Fault::Hang.is_injected() { ZE_RESULT_ERROR_DEVICE_LOST } else { ZE_RESULT_SUCCESS }
}

pub unsafe extern "C" fn properties(_: ze_device_handle_t, out: *mut ze_device_properties_t) -> ze_result_t {
    let fill = |out: &mut ze_device_properties_t| {
        out.type_ = ZE_DEVICE_TYPE_CPU;
        out.maxMemAllocSize = 2 << 30;
        out.timerResolution = match out.stype {
            ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 => 1_000_000_000 / NANOSECONDS_PER_TICK,
            _ => NANOSECONDS_PER_TICK,
        };
        out.timestampValidBits = TIMER_BITS;
        out.name = std::array::from_fn(|at| NAME.as_bytes().get(at).map_or(0, |&byte| byte as c_char));
    };
    // SAFETY: the application's pointer is valid.
    unsafe { answer(out, fill) }
}

/// The limits are those of Intel's recent GPUs, which the CPU exceeds.
pub unsafe extern "C" fn compute_properties(
    _: ze_device_handle_t,
    out: *mut ze_device_compute_properties_t,
) -> ze_result_t {
    let fill = |out: &mut ze_device_compute_properties_t| {
        [out.maxTotalGroupSize, out.maxGroupSizeX, out.maxGroupSizeY, out.maxGroupSizeZ] = [1024; 4];
        [out.maxGroupCountX, out.maxGroupCountY, out.maxGroupCountZ] = [u32::MAX; 3];
        out.maxSharedLocalMemory = 64 << 10;
        (out.numSubGroupSizes, out.subGroupSizes) = (3, [4, 8, 16, 0, 0, 0, 0, 0]);
    };
    // SAFETY: the application's pointer is valid.
    unsafe { answer(out, fill) }
}

pub unsafe extern "C" fn module_properties(
    _: ze_device_handle_t,
    out: *mut ze_device_module_properties_t,
) -> ze_result_t {
    let fill = |out: &mut ze_device_module_properties_t| {
        out.spirvVersionSupported = VERSION_1_4;
        out.flags = ZE_DEVICE_MODULE_FLAG_FP16 | ZE_DEVICE_MODULE_FLAG_FP64 | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS;
        out.maxArgumentsSize = 2048;
    };
    // SAFETY: the application's pointer is valid.
    unsafe { answer(out, fill) }
}

pub unsafe extern "C" fn queue_groups(
    _: ze_device_handle_t,
    count: *mut u32,
    out: *mut ze_command_queue_group_properties_t,
) -> ze_result_t {
    let fill = |out: &mut ze_command_queue_group_properties_t| {
        out.flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        (out.maxMemoryFillPatternSize, out.numQueues) = (128, 1);
    };
    // SAFETY: the application's pointers are valid.
    unsafe { only(count, out, fill) }
}
