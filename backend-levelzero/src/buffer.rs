//! Allocations.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use level_zero_sys::*;
use spirv_core::backend::{DriverGuard, Memory, RawBuffer, RawRange};
use spirv_core::{Error, Result};

use crate::context::{Calling, Context};
use crate::error::{call, foreign};

const ALIGNMENT: usize = 64;

/// `zeMemFree` does not wait, so whatever is in flight holds its buffers.
pub(crate) struct Buffer {
    /// The device's address, which for host memory is the host's too.
    address: usize,
    /// The bytes that the host can reach: all or none.
    mapped: usize,
    adopted: bool,
    context: Arc<Context>,
}

impl Buffer {
    /// The contents are undefined.
    pub fn new(context: &Arc<Context>, size: usize, memory: Memory) -> Result<Self> {
        let (api, raw, mut pointer) = (context.api, context.handle.raw(), null_mut());
        let is_on_host = matches!(memory, Memory::Host | Memory::Upload | Memory::Readback);
        // SAFETY: the context and the device are alive.
        unsafe {
            if is_on_host {
                let stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC;
                let desc = ze_host_mem_alloc_desc_t { stype, ..Default::default() };
                call!(api, zeMemAllocHost(raw, &desc, size, ALIGNMENT, &mut pointer))?;
            } else {
                let stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC;
                let desc = ze_device_mem_alloc_desc_t { stype, ..Default::default() };
                call!(api, zeMemAllocDevice(raw, &desc, size, ALIGNMENT, context.device.raw(), &mut pointer))?;
            }
        }
        let mapped = if is_on_host { size } else { 0 };
        Ok(Self { address: pointer.expose_provenance(), mapped, adopted: false, context: context.clone() })
    }

    pub fn borrow(context: &Arc<Context>, pointer: *mut c_void) -> Self {
        Self { address: pointer.expose_provenance(), mapped: 0, adopted: true, context: context.clone() }
    }

    pub fn pointer(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    /// Where the host finds these bytes.
    fn on_host(&self, offset: u64, len: usize) -> Result<*mut u8> {
        if (offset as usize).saturating_add(len) > self.mapped {
            return Err(Error::Driver("the host cannot reach that part of the buffer".into()));
        }
        Ok(self.pointer().cast::<u8>().wrapping_add(offset as usize))
    }
}

impl RawBuffer for Buffer {
    fn address(&self) -> Option<u64> {
        Some(self.address as u64)
    }

    fn is_mapped(&self) -> bool {
        self.mapped > 0
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        let _guard = DriverGuard::take();
        // SAFETY: the bytes are the host's, and the checked layer lets nothing write them meanwhile.
        unsafe { self.on_host(offset, bytes.len())?.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let _guard = DriverGuard::take();
        // SAFETY: the bytes are the host's, and the checked layer lets nothing else use them meanwhile.
        unsafe { self.on_host(offset, bytes.len())?.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if !self.adopted {
            let _calling = Calling::start();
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
    pub fn of(range: &RawRange) -> Result<Self> {
        let buffer = Arc::downcast(range.buffer.clone()).map_err(|_| foreign())?;
        Ok(Self { buffer, offset: range.offset as usize })
    }

    pub fn pointer(&self) -> *mut c_void {
        self.buffer.pointer().wrapping_byte_add(self.offset)
    }
}
