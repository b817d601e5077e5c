//! Allocations.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use level_zero_sys::*;
use spirv_core::Result;
use spirv_core::backend::{Memory, Pass, RawBuffer, RawRange};

use crate::context::Context;
use crate::error::{call, foreign};

const ALIGNMENT: usize = 64;

/// `zeMemFree` does not wait, so whatever is in flight holds its buffers.
pub(crate) struct Buffer {
    /// The device's address, which for host memory is the host's too.
    address: usize,
    adopted: bool,
    context: Arc<Context>,
}

impl Buffer {
    /// The contents are undefined.
    pub fn new(context: &Arc<Context>, size: usize, memory: Memory) -> Result<Self> {
        let (api, raw, mut pointer) = (context.api, context.handle.raw(), null_mut());
        // SAFETY: the context and the device are alive.
        unsafe {
            if memory == Memory::Host {
                let stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC;
                let desc = ze_host_mem_alloc_desc_t { stype, ..Default::default() };
                call!(api, zeMemAllocHost(raw, &desc, size, ALIGNMENT, &mut pointer))?;
            } else {
                let stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC;
                let desc = ze_device_mem_alloc_desc_t { stype, ..Default::default() };
                call!(api, zeMemAllocDevice(raw, &desc, size, ALIGNMENT, context.device.raw(), &mut pointer))?;
            }
        }
        Ok(Self { address: pointer.expose_provenance(), adopted: false, context: context.clone() })
    }

    pub fn borrow(context: &Arc<Context>, pointer: *mut c_void) -> Self {
        Self { address: pointer.expose_provenance(), adopted: true, context: context.clone() }
    }

    pub fn pointer(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.address)
    }
}

impl RawBuffer for Buffer {
    fn address(&self) -> Option<u64> {
        Some(self.address as u64)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if !self.adopted {
            let _pass = Pass::take();
            // SAFETY: the memory is ours, and no command that names it is in flight.
            unsafe { self.context.api.zeMemFree(self.context.handle.raw(), self.pointer()) };
        }
    }
}

/// A byte of a buffer, which it keeps alive.
#[derive(Clone)]
pub(crate) struct Place {
    buffer: Arc<Buffer>,
    offset: usize,
}

impl Place {
    pub fn start(buffer: &Arc<Buffer>) -> Self {
        Self { buffer: buffer.clone(), offset: 0 }
    }

    pub fn of(range: &RawRange) -> Result<Self> {
        let buffer = Arc::downcast(range.buffer.clone()).map_err(|_| foreign())?;
        Ok(Self { buffer, offset: range.offset as usize })
    }

    pub fn advanced(&self, bytes: usize) -> Self {
        Self { buffer: self.buffer.clone(), offset: self.offset + bytes }
    }

    pub fn pointer(&self) -> *mut c_void {
        self.buffer.pointer().wrapping_byte_add(self.offset)
    }
}
