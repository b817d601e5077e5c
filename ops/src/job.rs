//! One call of a primitive: its checks, its temporaries, and the pieces in which its buffers are bound.

use std::hash::Hash;
use std::ops::Range;

use bytemuck::Pod;
use spirv_core::{Buffer, DeviceInfo, Dispatch, Error, Kernel, Limits, Module, Recorder, Result};

use crate::{Queue, modules};

/// The widest access that a kernel makes, in bytes.
const WIDEST_ACCESS: u32 = 32;
/// The most elements in a piece, which leaves a kernel's 32-bit indices room to run past its end.
const MAX_PIECE: usize = 1 << 31;

pub struct Job<'r> {
    name: &'static str,
    recorder: &'r mut Recorder,
    arguments: Vec<Argument>,
    /// Temporaries that stand in for outputs, each with the range that it is copied to at the end.
    stand_ins: Vec<[Buffer<u8>; 2]>,
}

struct Argument {
    name: &'static str,
    bytes: Buffer<u8>,
    is_written: bool,
}

/// Runs `body` for the primitive `name`. It declares every argument before it records anything.
pub fn run<Q: Queue>(queue: Q, name: &'static str, body: impl FnOnce(&mut Job) -> Result<()>) -> Result<Q::Output> {
    queue.enqueue(|recorder| {
        let mut job = Job { name, recorder, arguments: Vec::new(), stand_ins: Vec::new() };
        body(&mut job)?;
        job.stand_ins.iter().try_for_each(|[stand_in, output]| job.recorder.copy(stand_in, output).map(drop))
    })
}

/// `0..len` in consecutive ranges of at most `piece`.
pub fn pieces(len: usize, piece: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(piece).map(move |start| start..len.min(start + piece))
}

impl Job<'_> {
    pub fn info(&self) -> &DeviceInfo {
        self.recorder.gpu().info()
    }

    pub fn limits(&self) -> &Limits {
        &self.info().target.limits
    }

    /// The most invocations, up to `wanted`, that the device takes in a workgroup. Both are powers of two.
    pub fn threads(&self, wanted: u32) -> u32 {
        let limits = self.limits();
        1 << wanted.min(limits.workgroup_invocations).min(limits.workgroup_size[0]).max(1).ilog2()
    }

    pub fn mistake(&self, reason: impl std::fmt::Display) -> Error {
        Error::Argument(format!("`{}`: {reason}", self.name))
    }

    /// Declares an argument that is only read.
    pub fn reads<T: Pod>(&mut self, name: &'static str, buffer: &Buffer<T>, len: usize) -> Result<()> {
        self.declare(name, buffer, len, false)
    }

    /// Declares an argument that is written.
    pub fn writes<T: Pod>(&mut self, name: &'static str, buffer: &Buffer<T>, len: usize) -> Result<()> {
        self.declare(name, buffer, len, true)
    }

    fn declare<T: Pod>(&mut self, name: &'static str, buffer: &Buffer<T>, len: usize, is_written: bool) -> Result<()> {
        if !self.recorder.gpu().owns(buffer) {
            return Err(self.mistake(format_args!("`{name}` belongs to another `Gpu`")));
        }
        if buffer.len() != len {
            return Err(self.mistake(format_args!(
                "the length of `{name}` must be {len}, not {}; `Buffer::slice` picks a part of a buffer",
                buffer.len()
            )));
        }
        let clashes = |other: &&Argument| (is_written || other.is_written) && other.bytes.overlaps(buffer);
        if let Some(other) = self.arguments.iter().find(clashes) {
            return Err(self.mistake(format_args!("`{name}` overlaps `{}`", other.name)));
        }
        self.arguments.push(Argument { name, bytes: buffer.cast()?, is_written });
        Ok(())
    }

    /// What the start of a bound range must be a multiple of, in bytes.
    pub fn alignment(&self) -> usize {
        self.limits().storage_alignment.max(WIDEST_ACCESS) as usize
    }

    fn is_aligned<T: Pod>(&self, buffer: &Buffer<T>) -> bool {
        buffer.byte_offset().is_multiple_of(self.alignment() as u64)
    }

    /// `buffer`, or a copy if it cannot be bound where it starts.
    pub fn input<T: Pod>(&mut self, buffer: &Buffer<T>) -> Result<Buffer<T>> {
        if self.is_aligned(buffer) {
            return Ok(buffer.clone());
        }
        let copy = self.scratch(buffer.len())?;
        self.copy(buffer, &copy)?;
        Ok(copy)
    }

    /// The same for a buffer of which every element will be written.
    pub fn output<T: Pod>(&mut self, buffer: &Buffer<T>) -> Result<Buffer<T>> {
        if self.is_aligned(buffer) {
            return Ok(buffer.clone());
        }
        let stand_in = self.scratch(buffer.len())?;
        self.stand_ins.push([stand_in.cast()?, buffer.cast()?]);
        Ok(stand_in)
    }

    /// The same for a buffer that is changed.
    pub fn in_place<T: Pod>(&mut self, buffer: &Buffer<T>) -> Result<Buffer<T>> {
        let bound = self.output(buffer)?;
        if !self.is_aligned(buffer) {
            self.copy(buffer, &bound)?;
        }
        Ok(bound)
    }

    /// How many elements of `size` bytes one binding holds.
    pub fn capacity(&self, size: usize) -> usize {
        (self.limits().storage_binding_size as usize / 4 * 4 / size.max(1)).min(MAX_PIECE)
    }

    /// The length of the shortest piece that is whole tiles, and after which another can be bound.
    pub fn shortest_piece(&self, tile: usize) -> usize {
        tile << self.alignment().ilog2().saturating_sub(tile.trailing_zeros())
    }

    /// The length of the longest such piece of elements of `size` bytes.
    pub fn piece_len(&self, size: usize, tile: usize) -> usize {
        let step = self.shortest_piece(tile);
        (self.capacity(size) / step).max(1) * step
    }

    pub fn scratch<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.recorder.gpu().scratch(len)
    }

    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        self.recorder.gpu().upload(data)
    }

    /// The kernel that the function `write` makes of `variant`.
    pub fn kernel<V>(&self, write: impl FnOnce(V) -> Result<Module> + 'static, variant: V) -> Result<Kernel>
    where
        V: Copy + Eq + Hash + Send + 'static,
    {
        self.recorder.gpu().load(&modules::get(write, variant)?)
    }

    pub fn dispatch(&mut self, dispatch: Dispatch) -> Result<()> {
        self.recorder.dispatch(dispatch).map(drop)
    }

    pub fn copy<T: Pod>(&mut self, source: &Buffer<T>, destination: &Buffer<T>) -> Result<()> {
        self.recorder.copy(source, destination).map(drop)
    }

    pub fn zero<T: Pod>(&mut self, buffer: &Buffer<T>) -> Result<()> {
        self.recorder.fill(buffer, T::zeroed()).map(drop)
    }
}
