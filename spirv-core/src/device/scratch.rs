//! Temporaries that one step of a plan needs, and that the next may use again. A batch of many steps would otherwise
//! hold one for each.

use std::sync::Arc;

use super::backend::Memory;
use super::buffer::Span;
use super::queue::Queue;
use crate::Result;

#[derive(Default)]
pub(super) struct Scratch {
    free: Vec<Span>,
    taken: Vec<Span>,
}

impl Scratch {
    /// So many bytes with any contents, for this step alone.
    pub fn take(&mut self, queue: &Arc<Queue>, size: u64) -> Result<Span> {
        let fitting = self.free.iter().enumerate().filter(|(_, span)| span.size >= size);
        let span = match fitting.min_by_key(|(_, span)| span.size) {
            Some((at, _)) => self.free.swap_remove(at),
            None => Span::uninitialized(queue, size, Memory::Device)?,
        };
        self.taken.push(span.clone());
        Ok(Span { size, ..span })
    }

    /// Barriers order the next step after this one, as they do for any buffer.
    pub fn end_step(&mut self) {
        self.free.append(&mut self.taken);
    }
}
