//! A Level Zero driver over Intel's CPU OpenCL, which the real loader takes through `ZE_ENABLE_ALT_DRIVERS`.
//!
//! It has the calls that the backend makes, and keeps as little of a promise as the specification allows:
//! - Nothing runs until it is waited for, and commands with no barrier between them run last first.
//! - New memory is filled with a pattern, and the timer wraps early.
//! - Breaking a rule that a real driver would not check aborts the process with a message: freeing or destroying what
//!   is in flight, submitting a list that is, or a range outside its allocation.
//!
//! Every entry point trusts its handles and pointers, as a driver does. The loader's validation layer checks them.

mod device;
mod fault;
mod kernel;
mod list;
mod memory;
mod opencl;
mod queue;
mod tables;
mod vectorizer;

use std::sync::Arc;

use level_zero_sys::{ZE_RESULT_SUCCESS, ze_result_t};

/// Hands out a handle that owns `object`.
///
/// # Safety
/// `out` must be writable.
unsafe fn create<T, H>(out: *mut *mut H, object: T) -> ze_result_t {
    // SAFETY: the caller's promise.
    unsafe { out.write(Arc::into_raw(Arc::new(object)).cast_mut().cast()) };
    ZE_RESULT_SUCCESS
}

/// Another reference to a handle's object.
///
/// # Safety
/// `handle` must be a live one that [`create`] made of a `T`.
unsafe fn share<T, H>(handle: *mut H) -> Arc<T> {
    // SAFETY: the caller's promise.
    unsafe {
        Arc::increment_strong_count(handle.cast::<T>());
        Arc::from_raw(handle.cast())
    }
}

/// Objects refer to those that they were made from, so one that is still shared is destroyed too early.
unsafe extern "C" fn destroy<T, H>(handle: *mut H) -> ze_result_t {
    // SAFETY: the application gives up a handle that `create` made of a `T`.
    let object = unsafe { Arc::from_raw(handle.cast::<T>()) };
    assert_eq!(Arc::strong_count(&object), 1, "a {} is destroyed while in use", std::any::type_name::<T>());
    ZE_RESULT_SUCCESS
}
