//! Typed buffers, and ranges of them.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;

use super::backend::{Backend, Command, Memory, RawRange};
use super::hazards::Touch;
use super::plan::LARGE_BYTES;
use super::pool::Allocation;
use super::queue::{Operation, Queue};
use super::{Snapshot, transfer};
use crate::{Error, Feature, Result};

/// Allocations are padded to this, so that a range can be bound as whole words and vectors.
const GRANULE: u64 = 16;
/// The largest upload that may go straight to the device's memory. Some devices let the host reach little of that.
const SMALL_BYTES: usize = 64 << 10;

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
    // Declared before the queue, so that it is freed before the device is.
    pub allocation: Arc<Allocation>,
    pub queue: Arc<Queue>,
    /// The bytes that are the buffer's own, with its padding. A pooled allocation may have more, of another's data.
    pub capacity: u64,
    pub offset: u64,
    pub size: u64,
}

impl Span {
    pub fn zeroed(queue: &Arc<Queue>, size: u64, memory: Memory) -> Result<Self> {
        let span = Self::uninitialized(queue, size, memory)?;
        span.zero_from(0)?;
        Ok(span)
    }

    pub fn with_bytes(queue: &Arc<Queue>, bytes: &[u8]) -> Result<Self> {
        let memory = if bytes.len() <= SMALL_BYTES { Memory::Small } else { Memory::Device };
        let span = Self::uninitialized(queue, bytes.len() as u64, memory)?;
        // Work on pooled memory was queued before we got it. With none left, the host can spare the device a copy.
        if memory == Memory::Small && span.allocation.raw.is_writable() && queue.is_idle() {
            let padding = &[0; GRANULE as usize][..(span.capacity - span.size) as usize];
            for (offset, part) in [(0, bytes), (span.size, padding)].into_iter().filter(|(_, part)| !part.is_empty()) {
                span.allocation.raw.write(offset, part)?;
            }
            return Ok(span);
        }
        span.zero_from(span.size / 4 * 4)?;
        if !bytes.is_empty() {
            transfer::write(&span, bytes)?;
        }
        Ok(span)
    }

    /// Device memory that an earlier buffer left in the pool, as it is.
    pub fn pooled(queue: &Arc<Queue>, size: u64) -> Option<Self> {
        let capacity = size.max(1).checked_next_multiple_of(GRANULE)?;
        let allocation = queue.pool.take(capacity, Memory::Device)?;
        Some(Self { allocation, queue: queue.clone(), capacity, offset: 0, size })
    }

    /// It may hold what another process left, which no user may see.
    pub fn uninitialized(queue: &Arc<Queue>, size: u64, memory: Memory) -> Result<Self> {
        let limit = queue.info().target.limits.buffer_size.min(isize::MAX as u64) / GRANULE * GRANULE;
        if size > limit {
            return Err(Error::limit("the size of the buffer in bytes", size, limit));
        }
        let capacity = size.max(1).next_multiple_of(GRANULE);
        Ok(Self { allocation: queue.allocate(capacity, memory)?, queue: queue.clone(), capacity, offset: 0, size })
    }

    fn zero_from(&self, start: u64) -> Result<()> {
        // The CPU device's memory is always new, and its pages cost nothing until they are written.
        if start == self.capacity || self.queue.info().backend == Backend::Cpu {
            return Ok(());
        }
        let destination = self.part(start, self.capacity - start);
        let fill = Operation {
            touches: vec![Touch::new(&destination, true)],
            is_large: destination.size >= LARGE_BYTES,
            commands: vec![Command::Fill { destination, word: 0 }],
            ..Operation::default()
        };
        self.queue.enqueue(fill, &transfer::reach(self)).map(drop)
    }

    /// The `size` bytes that start `offset` bytes into the span. They may reach past its end, up to the capacity.
    pub fn part(&self, offset: u64, size: u64) -> RawRange {
        self.allocation.range(self.offset + offset, size)
    }

    pub fn whole(&self) -> RawRange {
        self.part(0, self.size)
    }

    pub fn shares_allocation(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.shares_allocation(other)
            && self.offset < other.offset + other.size
            && other.offset < self.offset + self.size
    }

    pub fn address(&self) -> Result<u64> {
        let base = self
            .allocation
            .raw
            .address()
            .ok_or_else(|| Error::missing("a buffer's address", Feature::PhysicalAddresses))?;
        Ok(base + self.offset)
    }
}

/// Refuses a handle of `owner` that is used with another device.
pub(super) fn check_owner(owner: &Arc<Queue>, queue: &Arc<Queue>, what: impl fmt::Display) -> Result<()> {
    if Arc::ptr_eq(owner, queue) {
        return Ok(());
    }
    let info = owner.info();
    Err(Error::Argument(format!(
        "{what} belongs to another `Gpu` ({}, {}); each opening of a device has its own buffers and kernels",
        info.backend, info.name
    )))
}

pub(super) fn zeroed_vec<T: Pod>(len: usize) -> Result<Vec<T>> {
    let no_room = |()| Error::OutOfMemory(format!("the host has no room for {} bytes", Buffer::<T>::bytes(len)));
    bytemuck::try_zeroed_vec(len).map_err(no_room)
}

impl<T: Pod> Buffer<T> {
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

    /// The bytes between the start of the allocation and the first element. A range can be bound if this is a multiple
    /// of the device's [alignment](crate::Limits::storage_alignment).
    pub fn byte_offset(&self) -> u64 {
        self.span.offset
    }

    /// Whether the two have a byte in common.
    pub fn overlaps<U>(&self, other: &Buffer<U>) -> bool {
        self.span.size > 0 && other.span.size > 0 && self.span.overlaps(&other.span)
    }

    /// The same memory as elements of another type, whose size must divide the buffer's.
    pub fn cast<U: Pod>(&self) -> Result<Buffer<U>> {
        let (size, element) = (self.span.size, size_of::<U>() as u64);
        if size.checked_rem(element) != Some(0) {
            return Err(Error::Argument(format!("{size} bytes are not a whole number of {element}-byte elements")));
        }
        Ok(Buffer::from_span(self.span.clone(), (size / element) as usize))
    }

    /// Replaces the elements, after all earlier work and without waiting for it. `data` must have the buffer's length.
    pub fn write(&self, data: &[T]) -> Result<()> {
        self.check_len(data.len())?;
        if self.span.size == 0 {
            return Ok(());
        }
        transfer::write(&self.span, bytemuck::cast_slice(data))
    }

    /// Waits for earlier work, then copies the elements into `data`, which must have the buffer's length.
    pub fn read(&self, data: &mut [T]) -> Result<()> {
        self.check_len(data.len())?;
        if self.span.size == 0 {
            return Ok(());
        }
        transfer::read(&self.span, bytemuck::cast_slice_mut(data))
    }

    /// As [`Buffer::read`], into a new vector.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut data = zeroed_vec(self.len)?;
        self.read(&mut data)?;
        Ok(data)
    }

    /// Queues a read of the elements as they are after all earlier work, without waiting. Later work may change the
    /// buffer, or drop it, before the result is taken.
    pub fn read_later(&self) -> Result<Snapshot<T>> {
        Snapshot::new(&self.span, self.len)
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
