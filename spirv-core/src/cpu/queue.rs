//! The device's one queue: a thread that runs submissions in order.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crate::backend::RawFence;
use crate::{Error, Result};

/// Past this a submission waits for an earlier one, so that memory stays flat.
const MAX_IN_FLIGHT: u64 = 256;

type Job = Box<dyn FnOnce() -> Result<()> + Send>;
type Outcome = Arc<OnceLock<Result<Duration>>>;

/// The thread ends once this is dropped and the work that was submitted is done.
pub struct Queue {
    jobs: Sender<(Job, Outcome)>,
    submitting: Mutex<()>,
    progress: Arc<Progress>,
}

#[derive(Default)]
struct Progress {
    counts: Mutex<Counts>,
    changed: Condvar,
}

#[derive(Default)]
struct Counts {
    submitted: u64,
    finished: u64,
    /// The first submission that failed without anyone having been told.
    untold: Option<(u64, Error)>,
}

impl Progress {
    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for at most `timeout` until this many submissions have finished.
    fn wait(&self, submissions: u64, timeout: Duration) -> MutexGuard<'_, Counts> {
        let waited = self.changed.wait_timeout_while(self.counts(), timeout, |counts| counts.finished < submissions);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    fn run(&self, job: Job, outcome: &Outcome) {
        let started = Instant::now();
        let result = catch_unwind(AssertUnwindSafe(job));
        let result = result.unwrap_or_else(|_| Err(Error::internal("cpu", "the interpreter panicked")));
        let mut counts = self.counts();
        counts.finished += 1;
        if let (Err(error), None) = (&result, &counts.untold) {
            counts.untold = Some((counts.finished, error.clone()));
        }
        outcome.get_or_init(|| result.map(|()| started.elapsed()));
        self.changed.notify_all();
    }
}

impl Queue {
    pub fn start() -> Result<Self> {
        let (jobs, submitted) = channel::<(Job, Outcome)>();
        let progress = Arc::<Progress>::default();
        let shared = progress.clone();
        std::thread::Builder::new()
            .name("anyspv-cpu".into())
            .spawn(move || submitted.into_iter().for_each(|(job, outcome)| shared.run(job, &outcome)))
            .map_err(|error| Error::NoDevice(format!("the CPU device could not start its thread: {error}")))?;
        Ok(Self { jobs, submitting: Mutex::default(), progress })
    }

    pub fn submit(&self, timed: bool, job: impl FnOnce() -> Result<()> + Send + 'static) -> Result<Fence> {
        let outcome = Outcome::default();
        let _turn = self.submitting.lock().unwrap_or_else(PoisonError::into_inner);
        let overdue = self.progress.counts().submitted.saturating_sub(MAX_IN_FLIGHT);
        let mut counts = self.progress.wait(overdue, Duration::MAX);
        self.jobs
            .send((Box::new(job), outcome.clone()))
            .map_err(|_| Error::DeviceLost("its thread has ended".into()))?;
        counts.submitted += 1;
        Ok(Fence { number: counts.submitted, timed, outcome, progress: self.progress.clone() })
    }

    /// Waits for everything that was submitted so far.
    pub fn wait_idle(&self) {
        let submitted = self.progress.counts().submitted;
        drop(self.progress.wait(submitted, Duration::MAX));
    }

    /// Calls `access` once nothing is running, and lets nothing start until it returns.
    pub fn while_idle(&self, access: impl FnOnce()) {
        let _no_submissions = self.submitting.lock().unwrap_or_else(PoisonError::into_inner);
        self.wait_idle();
        access();
    }

    /// The failure of a submission whose fence has not reported it, once.
    pub fn untold_failure(&self) -> Result<()> {
        self.progress.counts().untold.take().map_or(Ok(()), |(_, error)| Err(error))
    }
}

pub struct Fence {
    number: u64,
    timed: bool,
    outcome: Outcome,
    progress: Arc<Progress>,
}

impl RawFence for Fence {
    fn wait(&self, timeout: Duration) -> Result<bool> {
        let mut counts = self.progress.wait(self.number, timeout);
        counts.untold.take_if(|(number, _)| *number == self.number);
        Ok(self.outcome.get().cloned().transpose()?.is_some())
    }

    fn elapsed(&self) -> Result<Option<Duration>> {
        self.outcome.get().filter(|_| self.timed).cloned().transpose()
    }
}
