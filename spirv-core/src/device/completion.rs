//! The end of submissions: waiting for it, and what follows it.
//!
//! Every wait, poll and future ends in [`Shared::complete_through`], which frees what the work held, delivers what its
//! kernels logged, and wakes its futures. It runs on whichever thread sees the work end first, so that a blocking wait
//! pays for no switch of threads.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, MutexGuard, OnceLock};
use std::task::Waker;
use std::time::Duration;

use super::backend::{DeviceKind, DriverGuard, RawBatch, RawFence};
use super::log::Delivery;
use super::pool::Allocation;
use super::queue::{Queue, Shared};
use super::{exit, lock, worker};
use crate::host::{HAS_THREADS, Stopwatch};
use crate::{Error, Result};

/// How long a busy wait polls. Waking from a driver's sleep can take milliseconds, longer than most kernels do.
const POLL: Duration = Duration::from_millis(100);
/// After this, polling gives way to any other thread that wants the core.
const SPIN: Duration = Duration::from_micros(200);
/// The most failures that are kept for a read to report.
const MAX_FAILURES: usize = 64;

thread_local! {
    /// Set while this thread completes submissions, and so may be inside a user's callback.
    static IS_COMPLETING: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wait {
    /// Polls before it sleeps, which more than halves a round trip and keeps a core busy.
    Busy,
    Asleep,
}

/// How some work ended.
#[derive(Default)]
pub(super) struct Outcome {
    result: OnceLock<Result<()>>,
    is_told: AtomicBool,
}

impl Outcome {
    pub fn set(&self, result: Result<()>) {
        self.result.get_or_init(|| result);
    }

    /// The result of finished work. No read will report its failure again.
    pub fn tell(&self) -> Result<()> {
        self.is_told.store(true, Ordering::Relaxed);
        self.result.get().cloned().unwrap_or(Ok(()))
    }

    fn is_untold_failure(&self) -> bool {
        matches!(self.result.get(), Some(Err(_))) && !self.is_told.load(Ordering::Relaxed)
    }
}

pub(super) struct Submission {
    pub serial: u64,
    pub outcome: Arc<Outcome>,
    pub timestamps: OnceLock<Result<Vec<Duration>>>,
}

impl Submission {
    pub fn new(serial: u64) -> Self {
        Self { serial, outcome: Arc::default(), timestamps: OnceLock::new() }
    }
}

/// What a submission needs until it ends, besides its batch.
#[derive(Default)]
pub(super) struct Resources {
    pub staging: Vec<Arc<Allocation>>,
    pub deliveries: Vec<Delivery>,
    pub is_timed: bool,
}

/// A submission in flight.
pub(super) struct Work {
    pub submission: Arc<Submission>,
    pub fence: Arc<dyn RawFence>,
    /// `None` while it is being completed.
    pub resources: Option<(Arc<dyn RawBatch>, Resources)>,
    pub load: usize,
    pub staged_bytes: u64,
}

impl Work {
    fn calls_back(&self) -> bool {
        self.resources.iter().flat_map(|(_, resources)| &resources.deliveries).any(Delivery::calls_back)
    }
}

impl Queue {
    /// Has the worker wake `waker` when the submission is complete. `false` if it will not: the submission is complete
    /// already, or the system grants no thread.
    pub fn watch(&self, serial: u64, waker: &Waker) -> bool {
        let mut state = lock(&self.state);
        if self.is_finished(serial) || HAS_THREADS && !self.has_worker() {
            return false;
        }
        self.flush_through(&mut state, serial);
        let wakers = state.wakers.entry(serial).or_default();
        if !wakers.iter().any(|known| known.will_wake(waker)) {
            wakers.push(waker.clone());
        }
        state.watched = state.watched.max(serial);
        self.wake_worker.notify_one();
        drop(state);
        if !HAS_THREADS {
            worker::complete_later(self.shared.clone());
        }
        true
    }
}

impl Shared {
    pub fn is_finished(&self, serial: u64) -> bool {
        self.finished.load(Ordering::Acquire) >= serial
    }

    /// Says whether the submission, and so each before it, is complete within `timeout`. Its outcome says how it ended.
    /// Without threads this only polls.
    pub fn wait_for(&self, serial: u64, timeout: Duration, how: Wait) -> Result<bool> {
        if self.is_finished(serial) {
            return Ok(true);
        }
        if IS_COMPLETING.get() {
            return Err(Error::Argument("a callback of `on_print` cannot wait for the device".into()));
        }
        let timeout = if HAS_THREADS { timeout } else { Duration::ZERO };
        let start = Stopwatch::start();
        while !self.is_finished(serial) {
            let mut state = lock(&self.state);
            // Work that is still held back has to wait for the oldest in flight.
            let is_submitted = self.flush_through(&mut state, serial);
            let work = if is_submitted { state.work_for(serial) } else { state.in_flight.front_mut() };
            let work =
                work.filter(|_| !self.is_finished(serial)).map(|work| (work.submission.serial, work.fence.clone()));
            drop(state);
            let mut reached = if is_submitted { serial } else { 0 };
            if let Some((own, fence)) = work {
                reached = reached.max(own);
                match self.wait_on(&*fence, timeout.saturating_sub(start.elapsed()), how) {
                    Ok(false) => return Ok(false),
                    Err(error @ Error::DeviceLost(_)) => lock(&self.state).lose(error),
                    _ => {}
                }
            }
            self.complete_through(lock(&self.completing), reached);
        }
        Ok(true)
    }

    /// Notes that a user gave up on a submission, so that neither a drop nor the process's exit waits for it.
    pub fn note_overdue(&self, serial: u64) {
        let mut state = lock(&self.state);
        state.overdue = state.overdue.max(serial);
        if let Some(work) = state.work_for(serial) {
            exit::note_overdue(&work.fence);
        }
    }

    /// Completes what has ended, without waiting and without calling the user back.
    pub fn retire(&self) {
        loop {
            let Ok(completing) = self.completing.try_lock() else { return };
            let state = lock(&self.state);
            let calls_back =
                |work: &Work| work.calls_back() || state.wakers.range(..=work.submission.serial).next().is_some();
            let Some(work) = state.in_flight.front().filter(|work| !calls_back(work)) else {
                return;
            };
            let (serial, fence) = (work.submission.serial, work.fence.clone());
            drop(state);
            if fence.wait(Duration::ZERO) != Ok(true) {
                return;
            }
            drop(fence);
            self.complete_through(completing, serial);
        }
    }

    /// The first failure that no fence or read has reported, once.
    pub fn untold_failure(&self) -> Result<()> {
        let failures = std::mem::take(&mut lock(&self.state).failures);
        failures.iter().find(|outcome| outcome.is_untold_failure()).map_or(Ok(()), |outcome| outcome.tell())
    }

    fn wait_on(&self, fence: &dyn RawFence, timeout: Duration, how: Wait) -> Result<bool> {
        // A software device needs the core that polling would take.
        let polls = how == Wait::Busy && self.info().kind != DeviceKind::Software;
        let start = Stopwatch::start();
        loop {
            let waited = start.elapsed();
            let left = timeout.saturating_sub(waited);
            let nap = if polls && waited < POLL { Duration::ZERO } else { left.min(DriverGuard::NAP) };
            let is_done = fence.wait(nap)?;
            if is_done || left.is_zero() {
                return Ok(is_done);
            }
            if waited < SPIN { std::hint::spin_loop() } else { std::thread::yield_now() }
        }
    }

    /// Completes the submissions up to one whose fence has signalled or failed.
    fn complete_through(&self, completing: MutexGuard<()>, serial: u64) {
        let was_completing = IS_COMPLETING.replace(true);
        while self.complete_oldest(serial).is_some() {}
        IS_COMPLETING.set(was_completing);
        let mut state = lock(&self.state);
        // A submission that could not be made has a serial too.
        self.finished.fetch_max(serial, Ordering::AcqRel);
        let later = state.wakers.split_off(&(serial + 1));
        let due = std::mem::replace(&mut state.wakers, later);
        // An executor may run a task, which may wait, inside `wake`.
        drop((state, completing));
        due.into_values().flatten().for_each(Waker::wake);
    }

    fn complete_oldest(&self, last: u64) -> Option<Work> {
        let mut state = lock(&self.state);
        let lost = state.broken.clone().filter(|_| state.is_lost);
        let work = state.in_flight.front_mut().filter(|work| work.submission.serial <= last)?;
        let (submission, fence, (batch, resources)) =
            (work.submission.clone(), work.fence.clone(), work.resources.take()?);
        drop(state);

        let timeout = if lost.is_some() { Duration::ZERO } else { Duration::MAX };
        let (result, may_still_run) = match (self.wait_on(&*fence, timeout, Wait::Asleep), lost) {
            (Ok(false), Some(lost)) => (Err(lost), false),
            (Err(error @ Error::Driver(_)), _) => (Err(error), true),
            (ended, _) => (ended.map(drop), false),
        };
        if resources.is_timed && result.is_ok() {
            submission.timestamps.get_or_init(|| fence.timestamps());
        }
        let mut outcomes = vec![];
        for delivery in resources.deliveries.iter().filter(|_| result.is_ok()) {
            outcomes.push(delivery.deliver(self));
        }
        if result.is_err() {
            outcomes.push(submission.outcome.clone());
        }
        submission.outcome.set(result);
        if may_still_run {
            std::mem::forget((fence, batch, resources));
        } else {
            drop((fence, batch, resources));
        }

        let mut state = lock(&self.state);
        if !outcomes.is_empty() {
            state.failures.append(&mut outcomes);
            state.failures.retain(|outcome| outcome.is_untold_failure());
            state.failures.truncate(MAX_FAILURES);
        }
        let work = state.in_flight.pop_front()?;
        state.load -= work.load;
        state.staged_bytes -= work.staged_bytes;
        self.finished.fetch_max(submission.serial, Ordering::AcqRel);
        Some(work)
    }
}
