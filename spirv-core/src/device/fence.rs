//! The end of some queued work.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use smallvec::SmallVec;

use super::backend::would_block;
use super::completion::{Outcome, Submission, Wait};
use super::queue::Queue;
use crate::host::HAS_THREADS;
use crate::{Error, Result};

/// The end of some queued work. Dropping it neither waits for the work nor cancels it.
///
/// It is a future on any executor, as is a reference to it. The device's own thread sleeps until the work ends, and
/// then wakes the task. In a browser, a call that would wait is an error until the fence has been awaited.
#[derive(Clone)]
pub struct Fence {
    queue: Arc<Queue>,
    /// The submission with the work itself. Those that bring back its logs may follow.
    work: Arc<Submission>,
    last: Arc<Submission>,
    others: SmallVec<[Arc<Outcome>; 2]>,
    timeline: Option<Arc<Timeline>>,
}

/// The dispatches of a timed batch, each with the first of the two timestamps around it.
pub(super) type Timeline = [(Arc<str>, usize)];

impl Fence {
    pub(super) fn new(queue: &Arc<Queue>, work: Arc<Submission>, timeline: Option<Arc<Timeline>>) -> Self {
        Self { queue: queue.clone(), last: work.clone(), work, others: SmallVec::new(), timeline }
    }

    /// Makes the fence wait for a later submission too, and fail with it.
    pub(super) fn extend(&mut self, submission: Arc<Submission>) {
        if submission.serial != self.last.serial {
            self.others.push(submission.outcome.clone());
            self.last = submission;
        }
    }

    pub(super) fn fail_with(&mut self, outcome: Arc<Outcome>) {
        self.others.push(outcome);
    }

    fn wait_within(&self, timeout: Duration, how: Wait) -> Result<bool> {
        if !self.queue.wait_for(self.last.serial, timeout, how)? {
            return Ok(false);
        }
        let results = self.others.iter().map(|outcome| outcome.tell());
        results.fold(self.work.outcome.tell(), Result::and).map(|()| true)
    }

    /// Whether the work is done. Does not wait.
    pub fn is_done(&self) -> Result<bool> {
        self.wait_within(Duration::ZERO, Wait::Busy)
    }

    /// Waits until the work is done, or else gives [`Error::Timeout`]. [`Duration::MAX`] waits for as long as it takes.
    ///
    /// While work that timed out still runs, dropping the device does not wait for it, unless the device is adopted.
    pub fn wait(&self, timeout: Duration) -> Result<()> {
        if self.wait_within(timeout, Wait::Busy)? {
            return Ok(());
        }
        if !HAS_THREADS {
            return Err(would_block("waiting for a fence", "the `Fence`"));
        }
        self.queue.note_overdue(self.last.serial);
        Err(Error::Timeout)
    }

    /// Waits until the work is done, and gives the time that it took on the device. That is `None` unless the batch is
    /// [timed](crate::Recorder::timed) and the device has timestamps.
    pub fn elapsed(&self) -> Result<Option<Duration>> {
        Ok(self.timestamps()?.last().copied())
    }

    /// Waits until a [timed](crate::Recorder::timed) batch is done, and gives the time of each dispatch in order, with
    /// its [label](crate::Dispatch::label) or else its kernel's name. There are none if the device has no timestamps.
    pub fn times(&self) -> Result<Vec<(&str, Duration)>> {
        let untimed = || Error::Argument("only a timed batch has times; record it with `gpu.record().timed()`".into());
        let (timeline, stamps) = (self.timeline.as_ref().ok_or_else(untimed)?, self.timestamps()?);
        let time = |first: usize| Some(stamps.get(first + 1)?.saturating_sub(stamps[first]));
        Ok(timeline.iter().filter_map(|(label, first)| Some((&**label, time(*first)?))).collect())
    }

    fn timestamps(&self) -> Result<&[Duration]> {
        self.wait(Duration::MAX)?;
        self.work.timestamps.get().map_or(Ok(&[]), |stamps| stamps.as_deref().map_err(Error::clone))
    }

    pub(super) fn queue(&self) -> &Queue {
        &self.queue
    }
}

impl Future for &Fence {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<()>> {
        if self.queue.watch(self.last.serial, context.waker()) {
            return Poll::Pending;
        }
        Poll::Ready(self.wait_within(Duration::MAX, Wait::Asleep).map(drop))
    }
}

impl Future for Fence {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<()>> {
        Pin::new(&mut &*self).poll(context)
    }
}

impl fmt::Debug for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fence").finish_non_exhaustive()
    }
}
