//! Decides which lanes run next.
//!
//! The lanes at the earliest place in the code run, and the others are parked until those catch up. As code is laid
//! out in the order of its tree, that alone reconverges lanes at the end of each construct and before each turn of a
//! loop, with no stack.
//!
//! Two things break the order: lanes that wait at a barrier, and lanes that step aside because they keep polling.

use std::collections::VecDeque;
use std::ops::Range;

/// Lanes, in ascending order, that are at one place.
pub struct Party {
    pub place: usize,
    pub lanes: Vec<usize>,
}

#[derive(Default)]
pub struct Schedule {
    /// The step that the active lanes run next.
    pub place: usize,
    active: Vec<usize>,
    /// Spans that cover the active lanes, and others only where their temporaries may be overwritten.
    spans: Vec<Range<usize>>,
    /// The earliest is last.
    parked: Vec<Party>,
    /// Each is a former `parked`, with the lanes that were active.
    aside: VecDeque<Vec<Party>>,
    at_barriers: Vec<Party>,
    /// For each call that is running: the `parked` of its caller, with the lanes that made it, at their next step.
    callers: Vec<Vec<Party>>,
    scattered: bool,
}

impl Schedule {
    pub fn start(&mut self, place: usize, lanes: usize) {
        self.parked.clear();
        self.aside.clear();
        self.at_barriers.clear();
        self.callers.clear();
        self.active.clear();
        self.active.extend(0..lanes);
        (self.place, self.scattered) = (place, false);
        self.cover();
    }

    /// Empty when no lane can run.
    #[inline]
    pub fn active(&self) -> &[usize] {
        &self.active
    }

    #[inline]
    pub fn spans(&self) -> &[Range<usize>] {
        &self.spans
    }

    /// The active lanes, if no other lies between them.
    #[inline]
    pub fn contiguous(&self) -> Option<Range<usize>> {
        self.spans.first().filter(|span| self.spans.len() == 1 && span.len() == self.active.len()).cloned()
    }

    /// Whether lanes have run out of order. Until they do, a temporary that a parked lane needs is never one that the
    /// active lanes write, so a step may write every lane of its result.
    #[inline]
    pub fn is_scattered(&self) -> bool {
        self.scattered
    }

    /// Whether every lane that has not ended is active.
    #[inline]
    pub fn is_converged(&self) -> bool {
        !self.scattered && self.parked.is_empty() && self.callers.is_empty()
    }

    /// Moves the active lanes. Others run instead if they are further behind.
    #[inline]
    pub fn go_to(&mut self, place: usize) {
        self.place = place;
        if self.parked.last().is_some_and(|party| party.place <= place) {
            let lanes = std::mem::take(&mut self.active);
            self.park(place, lanes);
            self.resume();
        }
    }

    /// Takes the active lanes away. Those that are not parked again before [`Schedule::resume`] have ended.
    pub fn take_active(&mut self) -> Vec<usize> {
        std::mem::take(&mut self.active)
    }

    pub fn park(&mut self, place: usize, lanes: Vec<usize>) {
        if !lanes.is_empty() {
            join(&mut self.parked, Party { place, lanes });
        }
    }

    /// Sends the active lanes into a function. No others run until they have all left it, so none of them can wait.
    pub fn call(&mut self, start: usize) {
        self.park(self.place + 1, self.active.clone());
        self.callers.push(std::mem::take(&mut self.parked));
        self.place = start;
    }

    /// Activates the earliest parked lanes, or else those of the caller, or else some that had stepped aside.
    pub fn resume(&mut self) {
        if self.parked.is_empty() {
            self.parked = self.callers.pop().or_else(|| self.aside.pop_front()).unwrap_or_default();
        }
        let Party { place, lanes } = self.parked.pop().unwrap_or(Party { place: 0, lanes: Vec::new() });
        (self.place, self.active) = (place, lanes);
        self.scattered &= !(self.parked.is_empty()
            && self.callers.is_empty()
            && self.aside.is_empty()
            && self.at_barriers.is_empty());
        self.cover();
    }

    fn cover(&mut self) {
        /// A vectorized loop does about this many lanes in the time that it takes to start another.
        const LANES_PER_CALL: usize = 32;
        self.spans.clear();
        let (Some(&first), Some(&last)) = (self.active.first(), self.active.last()) else { return };
        if last - first < self.active.len() {
            return self.spans.push(first..last + 1);
        }
        let widest_gap = if self.scattered { 0 } else { LANES_PER_CALL };
        let runs = self.active.chunk_by(|a, b| b - a - 1 <= widest_gap);
        self.spans.extend(runs.map(|run| run[0]..run[run.len() - 1] + 1));
    }

    /// Holds the active lanes at their barrier while the others run.
    pub fn wait_at_barrier(&mut self) {
        let lanes = self.take_active();
        join(&mut self.at_barriers, Party { place: self.place, lanes });
        self.scattered = true;
        self.resume();
    }

    /// Once no lane can run: those that wait, by barrier.
    pub fn at_barriers(&self) -> &[Party] {
        &self.at_barriers
    }

    /// Lets the waiting lanes pass, even if they wait at different barriers.
    pub fn open_barriers(&mut self) {
        self.parked = std::mem::take(&mut self.at_barriers);
        for party in &mut self.parked {
            party.place += 1;
        }
        self.scattered = true;
        self.resume();
    }

    /// Lets other lanes run before the active ones go on. Each run of `unit` lanes stays in order.
    pub fn step_aside(&mut self, unit: usize) {
        let lanes = self.take_active();
        let mut leaving = Vec::new();
        for party in &mut self.parked {
            let shares_a_unit =
                |lane: &usize| lanes.binary_search_by_key(&(lane / unit), |active| active / unit).is_ok();
            let (gone, staying) = party.lanes.iter().copied().partition(shares_a_unit);
            party.lanes = staying;
            leaving.push(Party { place: party.place, lanes: gone });
        }
        self.parked.retain(|party| !party.lanes.is_empty());
        leaving.retain(|party| !party.lanes.is_empty());
        join(&mut leaving, Party { place: self.place, lanes });
        self.aside.push_back(leaving);
        self.scattered = true;
        self.resume();
    }
}

/// Adds a party to a list that is ordered by descending place.
fn join(list: &mut Vec<Party>, party: Party) {
    match list.binary_search_by(|other| party.place.cmp(&other.place)) {
        Ok(at) => {
            list[at].lanes.extend(party.lanes);
            // The stable sort finds the two ascending runs and merges them.
            list[at].lanes.sort();
        }
        Err(at) => list.insert(at, party),
    }
}
