//! The device's one queue: a thread that runs submissions in order.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use crate::backend::RawFence;
use crate::{Error, Result};

/// Gives its timestamps.
type Job = Box<dyn FnOnce() -> Result<Vec<Duration>> + Send>;
type Outcome = Arc<OnceLock<Result<Vec<Duration>>>>;

/// The thread ends once this is dropped and the work that was submitted is done.
pub struct Queue {
    jobs: Sender<(Job, Outcome)>,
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
}

impl Progress {
    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for at most `timeout` until this many submissions have finished.
    fn wait(&self, submissions: u64, timeout: Duration) {
        drop(self.changed.wait_timeout_while(self.counts(), timeout, |counts| counts.finished < submissions));
    }

    fn run(&self, job: Job, outcome: &Outcome) {
        let result = catch_unwind(AssertUnwindSafe(job));
        outcome.get_or_init(|| result.unwrap_or_else(|_| Err(Error::internal("cpu", "the interpreter panicked"))));
        self.counts().finished += 1;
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
        Ok(Self { jobs, progress })
    }

    pub fn submit(&self, job: impl FnOnce() -> Result<Vec<Duration>> + Send + 'static) -> Result<Fence> {
        let outcome = Outcome::default();
        let mut counts = self.progress.counts();
        self.jobs
            .send((Box::new(job), outcome.clone()))
            .map_err(|_| Error::DeviceLost("its thread has ended".into()))?;
        counts.submitted += 1;
        Ok(Fence { number: counts.submitted, outcome, progress: self.progress.clone() })
    }

    /// Waits for everything that was submitted so far.
    pub fn wait_idle(&self) {
        let submitted = self.progress.counts().submitted;
        self.progress.wait(submitted, Duration::MAX);
    }
}

pub struct Fence {
    number: u64,
    outcome: Outcome,
    progress: Arc<Progress>,
}

impl RawFence for Fence {
    fn wait(&self, timeout: Duration) -> Result<bool> {
        if self.outcome.get().is_none() && !timeout.is_zero() {
            self.progress.wait(self.number, timeout);
        }
        self.outcome.get().map_or(Ok(false), |outcome| outcome.as_ref().map(|_| true).map_err(Error::clone))
    }

    fn timestamps(&self) -> Result<Vec<Duration>> {
        self.outcome.get().cloned().unwrap_or(Ok(Vec::new()))
    }
}
