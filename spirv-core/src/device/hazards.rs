//! Decides where a batch needs a barrier: between commands that touch the same word, if either writes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::backend::{RawRange, RawView};

/// The words of a buffer that a command reads or writes. Words, since a backend may write a byte by rewriting its word.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    /// Its address identifies it for as long as the command holds it.
    buffer: usize,
    start: u64,
    end: u64,
    written: bool,
}

impl Touch {
    pub fn new(range: &RawRange, written: bool) -> Self {
        let (start, end) = (range.offset / 4, (range.offset + range.size).div_ceil(4));
        Self { buffer: Arc::as_ptr(&range.buffer).addr(), start, end, written }
    }

    /// Each layer of each level of an image counts as a word. A view touches all from its first to its last.
    pub fn of_view(view: &RawView, written: bool) -> Self {
        let word = |level: u32, layer: u32| u64::from(level) << 32 | u64::from(layer);
        let (start, end) = (word(view.levels.start, view.layers.start), word(view.levels.end - 1, view.layers.end));
        Self { buffer: Arc::as_ptr(&view.image).addr(), start, end, written }
    }
}

/// What the commands since the last barrier touch.
#[derive(Default)]
pub(super) struct Hazards {
    read: Words,
    written: Words,
    any_command: bool,
    /// One of them may touch any buffer.
    unbounded: bool,
}

impl Hazards {
    /// Adds a command with these touches, or one that may touch anything at all if `unbounded`. Returns whether a
    /// barrier must come before it.
    pub fn add(&mut self, touches: &[Touch], unbounded: bool) -> bool {
        let conflicts = |touch: &Touch| self.written.meets(touch) || touch.written && self.read.meets(touch);
        let barrier = self.any_command && (unbounded || self.unbounded || touches.iter().any(conflicts));
        if barrier {
            *self = Self::default();
        }
        for touch in touches {
            if touch.written { self.written.insert(touch) } else { self.read.insert(touch) }
        }
        self.any_command = true;
        self.unbounded = unbounded;
        barrier
    }
}

/// Disjoint runs of words, as a map from a buffer and a start to an end.
#[derive(Default)]
struct Words(BTreeMap<(usize, u64), u64>);

impl Words {
    /// The last run that shares a word with `start..end`.
    fn last_within(&self, buffer: usize, start: u64, end: u64) -> Option<(u64, u64)> {
        let (&(_, run_start), &run_end) = self.0.range((buffer, 0)..(buffer, end)).next_back()?;
        (run_end > start).then_some((run_start, run_end))
    }

    fn meets(&self, &Touch { buffer, start, end, .. }: &Touch) -> bool {
        self.last_within(buffer, start, end).is_some()
    }

    fn insert(&mut self, &Touch { buffer, mut start, mut end, .. }: &Touch) {
        while let Some((run_start, run_end)) = self.last_within(buffer, start, end) {
            self.0.remove(&(buffer, run_start));
            (start, end) = (start.min(run_start), end.max(run_end));
        }
        self.0.insert((buffer, start), end);
    }
}
