//! Contexts and their allocations. The CPU's kernels can reach any of the host's memory, so all of it is the host's.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use level_zero_sys::*;

use crate::fault::Fault;
use crate::{create, share};

const POISON: u8 = 0xcd;

#[derive(Default)]
pub struct Context {
    allocations: Mutex<BTreeMap<usize, Arc<Allocation>>>,
    pub lost: AtomicBool,
}

/// Submitted commands share the allocations that they name.
pub struct Allocation {
    address: usize,
    layout: Layout,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(with_exposed_provenance_mut(self.address), self.layout) };
    }
}

impl Context {
    /// The allocation that holds all of these bytes.
    pub fn find(&self, address: usize, size: usize) -> Option<Arc<Allocation>> {
        let allocations = self.allocations.lock().unwrap();
        let (start, allocation) = allocations.range(..=address).next_back()?;
        (address + size <= start + allocation.layout.size()).then(|| allocation.clone())
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        assert!(self.allocations.lock().unwrap().is_empty(), "a context is destroyed before its memory is freed");
    }
}

pub unsafe extern "C" fn create_context(
    _: ze_driver_handle_t,
    _: *const ze_context_desc_t,
    out: *mut ze_context_handle_t,
) -> ze_result_t {
    // SAFETY: the application's pointer is valid.
    unsafe { create(out, Context::default()) }
}

pub unsafe extern "C" fn allocate_device(
    context: ze_context_handle_t,
    _: *const ze_device_mem_alloc_desc_t,
    size: usize,
    alignment: usize,
    _: ze_device_handle_t,
    out: *mut *mut c_void,
) -> ze_result_t {
    if Fault::OutOfMemory.is_injected() {
        return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    // SAFETY: the two calls ask the same of the application.
    unsafe { allocate_host(context, std::ptr::null(), size, alignment, out) }
}

pub unsafe extern "C" fn allocate_host(
    context: ze_context_handle_t,
    _: *const ze_host_mem_alloc_desc_t,
    size: usize,
    alignment: usize,
    out: *mut *mut c_void,
) -> ze_result_t {
    let Some(layout) = Layout::from_size_align(size, alignment.max(16)).ok().filter(|_| size > 0) else {
        return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    };
    // SAFETY: the layout is not empty, and the application's handle and pointer are valid.
    unsafe {
        let pointer = alloc::alloc(layout);
        if pointer.is_null() {
            return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
        }
        pointer.write_bytes(POISON, size);
        let address = pointer.expose_provenance();
        let context = share::<Context, _>(context);
        context.allocations.lock().unwrap().insert(address, Arc::new(Allocation { address, layout }));
        *out = pointer.cast();
    }
    ZE_RESULT_SUCCESS
}

pub unsafe extern "C" fn free(context: ze_context_handle_t, pointer: *mut c_void) -> ze_result_t {
    // SAFETY: the application's handle is valid.
    let context = unsafe { share::<Context, _>(context) };
    let allocation = context.allocations.lock().unwrap().remove(&pointer.addr()).expect("unknown memory is freed");
    assert_eq!(Arc::strong_count(&allocation), 1, "memory is freed while a command that names it is in flight");
    ZE_RESULT_SUCCESS
}

pub unsafe extern "C" fn address_range(
    context: ze_context_handle_t,
    pointer: *const c_void,
    base: *mut *mut c_void,
    size: *mut usize,
) -> ze_result_t {
    // SAFETY: the application's handle and pointers are valid.
    unsafe {
        let Some(allocation) = share::<Context, _>(context).find(pointer.addr(), 1) else {
            return ZE_RESULT_ERROR_INVALID_ARGUMENT;
        };
        (*base, *size) = (with_exposed_provenance_mut(allocation.address), allocation.layout.size());
    }
    ZE_RESULT_SUCCESS
}
