//! Decides where a batch needs a barrier: between commands that touch the same word, if either writes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::backend::RawRange;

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
    /// Adds a command that touches `ranges`, each with whether it is written, or anything at all if `unbounded`.
    /// Returns whether a barrier must come before it.
    pub fn add<'a>(&mut self, ranges: impl Iterator<Item = (&'a RawRange, bool)> + Clone, unbounded: bool) -> bool {
        let conflicts = |(range, written)| self.written.meets(range) || written && self.read.meets(range);
        let barrier = self.any_command && (unbounded || self.unbounded || ranges.clone().any(conflicts));
        if barrier {
            *self = Self::default();
        }
        for (range, written) in ranges {
            if written { self.written.insert(range) } else { self.read.insert(range) }
        }
        self.any_command = true;
        self.unbounded = unbounded;
        barrier
    }
}

/// Disjoint runs of words, as a map from a buffer and a start to an end. Words, since a backend may write a byte by
/// rewriting its word.
#[derive(Default)]
struct Words(BTreeMap<(usize, u64), u64>);

impl Words {
    fn locate(range: &RawRange) -> (usize, u64, u64) {
        (Arc::as_ptr(&range.buffer).addr(), range.offset / 4, (range.offset + range.size).div_ceil(4))
    }

    /// The last run that shares a word with `start..end`.
    fn last_within(&self, buffer: usize, start: u64, end: u64) -> Option<(u64, u64)> {
        let (&(_, run_start), &run_end) = self.0.range((buffer, 0)..(buffer, end)).next_back()?;
        (run_end > start).then_some((run_start, run_end))
    }

    fn meets(&self, range: &RawRange) -> bool {
        let (buffer, start, end) = Self::locate(range);
        self.last_within(buffer, start, end).is_some()
    }

    fn insert(&mut self, range: &RawRange) {
        let (buffer, mut start, mut end) = Self::locate(range);
        while let Some((run_start, run_end)) = self.last_within(buffer, start, end) {
            self.0.remove(&(buffer, run_start));
            (start, end) = (start.min(run_start), end.max(run_end));
        }
        self.0.insert((buffer, start), end);
    }
}
