//! The device's one queue: a thread that runs submissions in order. Without threads, each runs as it is submitted.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use crate::backend::RawFence;
use crate::host::HAS_THREADS;
use crate::{Error, Result};

/// Gives its timestamps.
type Job = Box<dyn FnOnce() -> Result<Vec<Duration>> + Send>;
type Outcome = Arc<OnceLock<Result<Vec<Duration>>>>;

/// The thread ends once this is dropped and the work that was submitted is done.
pub struct Queue {
    jobs: Option<Sender<(Job, Outcome)>>,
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
        if HAS_THREADS {
            drop(self.changed.wait_timeout_while(self.counts(), timeout, |counts| counts.finished < submissions));
        }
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
        let progress = Arc::<Progress>::default();
        if !HAS_THREADS {
            return Ok(Self { jobs: None, progress });
        }
        let (jobs, submitted) = channel::<(Job, Outcome)>();
        let shared = progress.clone();
        std::thread::Builder::new()
            .name("anyspv-cpu".into())
            .spawn(move || {
                for (job, outcome) in submitted {
                    shared.run(job, &outcome);
                }
            })
            .map_err(|error| Error::NoDevice(format!("the CPU device could not start its thread: {error}")))?;
        Ok(Self { jobs: Some(jobs), progress })
    }

    pub fn submit(&self, job: impl FnOnce() -> Result<Vec<Duration>> + Send + 'static) -> Result<Fence> {
        let outcome = Outcome::default();
        let Some(jobs) = &self.jobs else {
            self.progress.run(Box::new(job), &outcome);
            return Ok(Fence { number: 0, outcome, progress: self.progress.clone() });
        };
        let mut counts = self.progress.counts();
        jobs.send((Box::new(job), outcome.clone())).map_err(|_| Error::DeviceLost("its thread has ended".into()))?;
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
