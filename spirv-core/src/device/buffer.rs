//! Typed buffers, and ranges of them.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;

use super::backend::{Device, Memory, RawBuffer, RawRange};
use crate::{DeviceKind, Error, Feature, Result};

/// Allocations are padded to this, so that a range can be bound as whole words and vectors.
const GRANULE: u64 = 16;
/// The size from which a software device's buffer is first tried on the process's own heap.
const PROBED_SIZE: u64 = 1 << 20;
/// What a driver or its allocator may take beyond the size that it is asked for.
const DRIVER_BLOCK: usize = 256 << 20;

/// Elements in a device's memory: a whole allocation, or a [range](Buffer::slice) of one.
///
/// A clone or a range shares the memory, which is freed when the last handle and the last work that uses it are gone.
pub struct Buffer<T> {
    pub(super) span: Span,
    len: usize,
    element: PhantomData<fn() -> T>,
}

/// Bytes of an allocation. May be empty.
#[derive(Clone)]
pub(super) struct Span {
    pub device: Arc<dyn Device>,
    pub raw: Arc<dyn RawBuffer>,
    /// The size of the whole allocation, with its padding.
    pub capacity: u64,
    pub offset: u64,
    pub size: u64,
}

impl Span {
    pub fn allocate(device: &Arc<dyn Device>, size: u64, memory: Memory) -> Result<Self> {
        let limit = device.info().target.limits.buffer_size.min(isize::MAX as u64) / GRANULE * GRANULE;
        if size > limit {
            return Err(Error::limit("the size of the buffer in bytes", size, limit));
        }
        let capacity = size.max(1).next_multiple_of(GRANULE);
        // A software driver takes the process's own memory, and lavapipe crashes when it gets none.
        let with_margin = usize::try_from(capacity).unwrap_or(usize::MAX).saturating_add(DRIVER_BLOCK);
        let is_large_on_host = device.info().kind == DeviceKind::Software && capacity >= PROBED_SIZE;
        let has_room = || std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(with_margin).is_ok();
        if is_large_on_host && !has_room() {
            // Work in flight may be all that holds buffers that were dropped.
            device.submit(&device.record(&[], false)?)?.wait(std::time::Duration::MAX)?;
            if !has_room() {
                return Err(Error::OutOfMemory(format!("the process has no room for a buffer of {size} bytes")));
            }
        }
        Ok(Self { device: device.clone(), raw: device.allocate(capacity, memory)?, capacity, offset: 0, size })
    }

    /// The `size` bytes that start `offset` bytes into the span. They may reach past its end, up to the capacity.
    pub fn part(&self, offset: u64, size: u64) -> RawRange {
        RawRange { buffer: self.raw.clone(), offset: self.offset + offset, size }
    }

    pub fn whole(&self) -> RawRange {
        self.part(0, self.size)
    }

    pub fn shares_allocation(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.raw, &other.raw)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.shares_allocation(other)
            && self.offset < other.offset + other.size
            && other.offset < self.offset + self.size
    }

    pub fn address(&self) -> Result<u64> {
        let base =
            self.raw.address().ok_or_else(|| Error::missing("a buffer's address", Feature::PhysicalAddresses))?;
        Ok(base + self.offset)
    }
}

/// Refuses a handle of `owner` that is used with another device.
pub(super) fn check_owner(owner: &Arc<dyn Device>, device: &Arc<dyn Device>, what: impl fmt::Display) -> Result<()> {
    if Arc::ptr_eq(owner, device) {
        return Ok(());
    }
    let info = owner.info();
    Err(Error::Argument(format!(
        "{what} belongs to another `Gpu` ({}, {}); each opening of a device has its own buffers and kernels",
        info.backend, info.name
    )))
}

impl<T: Pod> Buffer<T> {
    pub(super) fn allocate(device: &Arc<dyn Device>, len: usize, memory: Memory) -> Result<Self> {
        Span::allocate(device, Self::bytes(len), memory).map(|span| Self::from_span(span, len))
    }

    pub(super) fn from_span(span: Span, len: usize) -> Self {
        Self { span, len, element: PhantomData }
    }

    pub(super) fn bytes(len: usize) -> u64 {
        (len as u64).saturating_mul(size_of::<T>() as u64)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Some of the elements, as a buffer that shares their memory.
    ///
    /// Any range can be written, read, copied and filled. To be bound, it must start at a multiple of the device's
    /// [alignment](crate::Limits::storage_alignment); 256 bytes suit every device.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        if start > end || end > self.len {
            return Err(Error::Argument(format!("{start}..{end} is not a range of a buffer of {} elements", self.len)));
        }
        let (offset, size) = (self.span.offset + Self::bytes(start), Self::bytes(end - start));
        Ok(Self::from_span(Span { offset, size, ..self.span.clone() }, end - start))
    }

    /// The same memory as elements of another type, whose size must divide the buffer's.
    pub fn cast<U: Pod>(&self) -> Result<Buffer<U>> {
        let (size, element) = (self.span.size, size_of::<U>() as u64);
        if size.checked_rem(element) != Some(0) {
            return Err(Error::Argument(format!("{size} bytes are not a whole number of {element}-byte elements")));
        }
        Ok(Buffer::from_span(self.span.clone(), (size / element) as usize))
    }

    /// Replaces the elements, after all earlier work. `data` must have the buffer's length.
    pub fn write(&self, data: &[T]) -> Result<()> {
        self.check_len(data.len())?;
        if self.span.size == 0 {
            return Ok(());
        }
        self.span.device.write(&self.span.whole(), bytemuck::cast_slice(data))
    }

    /// Waits for earlier work, then copies the elements into `data`, which must have the buffer's length.
    pub fn read(&self, data: &mut [T]) -> Result<()> {
        self.check_len(data.len())?;
        if self.span.size == 0 {
            return Ok(());
        }
        self.span.device.read(&self.span.whole(), bytemuck::cast_slice_mut(data))
    }

    /// As [`Buffer::read`], into a new vector.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut data = bytemuck::try_zeroed_vec(self.len)
            .map_err(|()| Error::OutOfMemory(format!("the host has no room for {} bytes", self.span.size)))?;
        self.read(&mut data)?;
        Ok(data)
    }

    /// The address of the first element, for a kernel that uses physical addresses. It is valid while a handle to the
    /// buffer lives; a kernel that was given only the address does not keep the buffer alive.
    pub fn address(&self) -> Result<u64> {
        self.span.address()
    }

    fn check_len(&self, len: usize) -> Result<()> {
        if len == self.len {
            return Ok(());
        }
        Err(Error::Argument(format!(
            "the data has {len} elements and the buffer {}; `Buffer::slice` picks a part of a buffer",
            self.len
        )))
    }
}

impl<T> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        Self { span: self.span.clone(), len: self.len, element: PhantomData }
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>[{}]", std::any::type_name::<T>(), self.len)
    }
}
