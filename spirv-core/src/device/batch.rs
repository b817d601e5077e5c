//! Recorded commands, and their submissions.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::backend::{Device, RawBatch, RawFence};
use crate::{Error, Result};

/// Commands that were checked and recorded once, to be submitted any number of times. It keeps alive the buffers and
/// kernels that it uses. Cloning is cheap.
#[derive(Clone)]
pub struct Batch {
    pub(super) device: Arc<dyn Device>,
    pub(super) raw: Arc<dyn RawBatch>,
}

impl Batch {
    /// Queues the commands after all earlier work, without waiting. Earlier submissions may still be in flight.
    pub fn submit(&self) -> Result<Fence> {
        let _span = tracing::trace_span!("submit").entered();
        self.device.submit(&self.raw).map(|fence| Fence(fence.into()))
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").finish_non_exhaustive()
    }
}

/// One submission. Dropping it neither waits for the work nor cancels it.
pub struct Fence(Arc<dyn RawFence>);

impl Fence {
    /// Whether the work is done. Does not wait.
    pub fn is_done(&self) -> Result<bool> {
        self.0.wait(Duration::ZERO)
    }

    /// Waits until the work is done, or else gives [`Error::Timeout`]. [`Duration::MAX`] waits for as long as it takes.
    pub fn wait(&self, timeout: Duration) -> Result<()> {
        if self.0.wait(timeout)? {
            return Ok(());
        }
        super::exit::note_overdue(&self.0);
        Err(Error::Timeout)
    }

    /// Waits until the work is done, and gives the time that it took on the device. That is `None` unless the batch is
    /// [timed](crate::Recorder::timed) and the device has timestamps.
    pub fn elapsed(&self) -> Result<Option<Duration>> {
        self.wait(Duration::MAX)?;
        self.0.elapsed()
    }
}

impl fmt::Debug for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fence").finish_non_exhaustive()
    }
}
