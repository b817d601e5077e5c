//! Buffers, and ranges of them.

use std::num::NonZeroU64;
use std::sync::Arc;

use spirv_core::Result;
use spirv_core::backend::{RawBuffer, RawRange};
use wgpu::BufferUsages;

use crate::context::Context;
use crate::error::foreign;
use crate::guarded::Guarded;
use crate::host;

/// What every buffer of ours can be used for.
pub(crate) const USAGE: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::UNIFORM).union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

/// wgpu's copies start and end on a multiple of this.
pub(crate) const WORD: u64 = wgpu::COPY_BUFFER_ALIGNMENT;

pub(crate) struct Buffer {
    raw: Guarded<wgpu::Buffer>,
    context: Arc<Context>,
    is_adopted: bool,
}

impl Buffer {
    pub fn create(context: &Arc<Context>, size: u64, usage: BufferUsages) -> Result<Self> {
        Ok(Self { raw: Guarded::new(context.buffer(size, usage)?), context: context.clone(), is_adopted: false })
    }

    pub fn adopt(context: &Arc<Context>, raw: wgpu::Buffer) -> Self {
        Self { raw: Guarded::new(raw), context: context.clone(), is_adopted: true }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // A browser would leave it to the garbage collector, which does not see its size. Work in flight is not harmed.
        if cfg!(target_family = "wasm") && !self.is_adopted {
            self.raw.destroy();
        }
    }
}

impl RawBuffer for Buffer {
    fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        let words = (offset + bytes.len() as u64).next_multiple_of(WORD);
        host::read(&self.context, &self.raw, words, |view| {
            bytes.copy_from_slice(&view[offset as usize..][..bytes.len()])
        })
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        host::write(&self.context, &self.raw, offset, bytes)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Range<'a> {
    pub buffer: &'a wgpu::Buffer,
    pub offset: u64,
    pub size: u64,
}

impl<'a> Range<'a> {
    pub fn of(range: &'a RawRange) -> Result<Self> {
        let Buffer { raw: buffer, .. } = range.downcast().ok_or_else(|| foreign("buffer"))?;
        Ok(Self { buffer, offset: range.offset, size: range.size })
    }

    pub fn part(self, start: u64, size: u64) -> Self {
        Self { offset: self.offset + start, size, ..self }
    }

    /// Parts of at most `size` bytes, in order.
    pub fn chunks(self, size: u64) -> impl Iterator<Item = Self> {
        (0..self.size.div_ceil(size)).map(move |index| self.part(index * size, size.min(self.size - index * size)))
    }

    /// The bytes before its first whole word, its whole words, and the bytes after them. Any may be empty.
    pub fn split_at_words(self) -> [Self; 3] {
        let head = (self.offset.next_multiple_of(WORD) - self.offset).min(self.size);
        let body = (self.size - head) / WORD * WORD;
        [self.part(0, head), self.part(head, body), self.part(head + body, self.size - head - body)]
    }

    /// The least range around it that starts on a multiple of `alignment` and ends on a word.
    pub fn widened(self, alignment: u64) -> Self {
        let offset = self.offset / alignment * alignment;
        Self { offset, size: (self.offset + self.size).next_multiple_of(WORD) - offset, ..self }
    }

    pub fn entry(self, binding: u32) -> wgpu::BindGroupEntry<'a> {
        let bound = wgpu::BufferBinding { buffer: self.buffer, offset: self.offset, size: NonZeroU64::new(self.size) };
        wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(bound) }
    }
}
