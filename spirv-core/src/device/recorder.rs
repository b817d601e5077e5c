//! Turns checked commands into a backend's.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::backend::{Command, Device, Memory, RawBuffer, RawRange};
use super::buffer::{Span, check_owner};
use super::hazards::Hazards;
use super::launch::{Argument, Launch};
use super::{Batch, Buffer, Dispatch};
use crate::{Error, Feature, Result};

/// About how many bytes of a pattern are uploaded to fill what [`Command::Fill`] cannot.
const PATTERN_BYTES: u64 = 1 << 20;

/// Commands on their way to becoming a [`Batch`].
///
/// They take effect in order. Barriers go only between commands that depend on each other, so the others may overlap.
/// A command that is refused leaves the recorder as it was.
#[must_use = "commands do nothing until they are finished and submitted"]
pub struct Recorder {
    device: Arc<dyn Device>,
    commands: Vec<Command>,
    hazards: Hazards,
    /// Constants and patterns that the commands read. Their ranges name `Pending` until the batch is finished.
    data: Vec<u8>,
    timed: bool,
}

/// Stands for the buffer that will hold [`Recorder::data`].
struct Pending;

impl RawBuffer for Pending {}

impl Recorder {
    pub(super) fn new(device: Arc<dyn Device>) -> Self {
        Self { device, commands: Vec::new(), hazards: Hazards::default(), data: Vec::new(), timed: false }
    }

    /// Makes each submission measure its time on the device, for [`Fence::elapsed`](crate::Fence::elapsed).
    pub fn timed(mut self) -> Self {
        self.timed = true;
        self
    }

    /// Runs a kernel.
    pub fn dispatch(&mut self, dispatch: Dispatch) -> Result<&mut Self> {
        let Some(launch) = Launch::new(&dispatch, &self.device)? else { return Ok(self) };
        let code = &launch.compiled.code;
        let copies = launch.arguments.iter().filter_map(|argument| match argument {
            Argument::Buffer { range, written, copy_of: Some(span) } => {
                let size = span.size.min(range.size);
                Some((span.part(0, size), RawRange { size, ..range.clone() }, *written))
            }
            _ => None,
        });
        for (original, copy, _) in copies.clone() {
            self.push_copy(original, copy);
        }

        let ranges = launch.arguments.iter().filter_map(|argument| match argument {
            Argument::Buffer { range, written, .. } => Some((range, *written)),
            Argument::Constants { .. } => None,
        });
        self.order(ranges, code.reflection().features.contains(Feature::PhysicalAddresses));
        for (groups, mut push) in launch.pieces() {
            let buffers = launch.arguments.iter().map(|argument| match argument {
                Argument::Buffer { range, .. } => range.clone(),
                Argument::Constants { size } => self.stage(&push, *size as usize),
            });
            let buffers = buffers.collect();
            push.truncate(code.push_size() as usize);
            self.commands.push(Command::Dispatch { kernel: launch.compiled.raw.clone(), buffers, push, groups });
        }

        for (original, copy, _) in copies.filter(|&(.., written)| written) {
            self.push_copy(copy, original);
        }
        Ok(self)
    }

    /// Copies between two buffers or ranges of one length that do not overlap.
    pub fn copy<T: Pod>(&mut self, source: &Buffer<T>, destination: &Buffer<T>) -> Result<&mut Self> {
        check_owner(&source.span.device, &self.device, "the source of the copy")?;
        check_owner(&destination.span.device, &self.device, "the destination of the copy")?;
        if source.len() != destination.len() {
            return Err(Error::Argument(format!(
                "the source of the copy has {} elements and its destination {}",
                source.len(),
                destination.len()
            )));
        }
        if source.span.overlaps(&destination.span) {
            return Err(Error::Argument("the source of the copy overlaps its destination".into()));
        }
        if source.span.size > 0 {
            self.push_copy(source.span.whole(), destination.span.whole());
        }
        Ok(self)
    }

    /// Sets every element of a buffer or range to `value`.
    pub fn fill<T: Pod>(&mut self, destination: &Buffer<T>, value: T) -> Result<&mut Self> {
        let span = &destination.span;
        check_owner(&span.device, &self.device, "the buffer to fill")?;
        if span.size == 0 {
            return Ok(self);
        }
        let element = bytemuck::bytes_of(&value);
        let period = element.len() as u64;
        let byte = |at: u64| element[(at % period) as usize];

        // Whole words are filled natively if they are all alike. The rest is copied from a pattern.
        let head = (span.offset.next_multiple_of(4) - span.offset).min(span.size);
        let words_alike = (0..period).all(|at| byte(at) == byte(at + 4));
        let body = if words_alike { (span.size - head) / 4 * 4 } else { 0 };
        let leftovers = if body > 0 { [0..head, head + body..span.size] } else { [0..span.size, 0..0] };
        if body > 0 {
            let destination = span.part(head, body);
            self.order([(&destination, true)].into_iter(), false);
            let word = u32::from_le_bytes([0, 1, 2, 3].map(|at| byte(head + at)));
            self.commands.push(Command::Fill { destination, word });
        }
        for rest in leftovers.into_iter().filter(|rest| !rest.is_empty()) {
            let step = PATTERN_BYTES.next_multiple_of(4 * period).min(rest.end - rest.start);
            let pattern = self.stage(&(rest.start..rest.start + step).map(byte).collect::<Vec<_>>(), 0);
            for start in rest.clone().step_by(step as usize) {
                let size = step.min(rest.end - start);
                self.push_copy(RawRange { size, ..pattern.clone() }, span.part(start, size));
            }
        }
        Ok(self)
    }

    /// Hands the commands to the driver.
    pub fn finish(mut self) -> Result<Batch> {
        if !self.data.is_empty() {
            let data = Span::allocate(&self.device, self.data.len() as u64, Memory::Device)?;
            self.device.write(&data.whole(), &self.data)?;
            let ranges = self.commands.iter_mut().flat_map(|command| match command {
                Command::Dispatch { buffers, .. } => buffers.as_mut_slice(),
                Command::Copy { source, .. } => std::slice::from_mut(source),
                Command::Fill { .. } | Command::Barrier => &mut [],
            });
            for range in ranges.filter(|range| range.downcast::<Pending>().is_some()) {
                range.buffer = data.raw.clone();
            }
        }
        Ok(Batch { raw: self.device.record(&self.commands, self.timed)?, device: self.device })
    }

    /// Keeps `bytes`, padded to at least `min_size`, where they can be bound or copied from.
    fn stage(&mut self, bytes: &[u8], min_size: usize) -> RawRange {
        let limits = &self.device.info().target.limits;
        let offset = self.data.len().next_multiple_of(limits.storage_alignment.max(limits.uniform_alignment) as usize);
        let size = bytes.len().max(min_size).max(1).next_multiple_of(16);
        self.data.resize(offset + size, 0);
        self.data[offset..][..bytes.len()].copy_from_slice(bytes);
        RawRange { buffer: Arc::new(Pending), offset: offset as u64, size: size as u64 }
    }

    fn push_copy(&mut self, source: RawRange, destination: RawRange) {
        self.order([(&source, false), (&destination, true)].into_iter(), false);
        self.commands.push(Command::Copy { source, destination });
    }

    fn order<'a>(&mut self, ranges: impl Iterator<Item = (&'a RawRange, bool)> + Clone, unbounded: bool) {
        if self.hazards.add(ranges, unbounded) {
            self.commands.push(Command::Barrier);
        }
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").field("commands", &self.commands.len()).field("timed", &self.timed).finish()
    }
}
