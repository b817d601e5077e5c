//! The end of one submission.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use level_zero_sys::*;
use spirv_core::Result;
use spirv_core::backend::{Pass, RawFence};

use crate::context::Handle;
use crate::error::{call, check};
use crate::queue::Queue;

/// A driver's fence, which is signalled once. It must not outlive its queue.
pub(crate) struct Signal {
    pub handle: Handle<_ze_fence_handle_t>,
    /// Set when the submission is retired: its time on the device, if it was timed.
    pub finished: OnceLock<Option<Duration>>,
}

impl Signal {
    /// # Safety
    /// `queue` must outlive the result.
    pub unsafe fn new(api: &Api, queue: ze_command_queue_handle_t) -> Result<Self> {
        let desc = ze_fence_desc_t { stype: ZE_STRUCTURE_TYPE_FENCE_DESC, ..Default::default() };
        // SAFETY: the caller's promise. The queue holds a signal for as long as it is in flight.
        let handle = unsafe { Handle::create(api.zeFenceDestroy, |raw| call!(api, zeFenceCreate(queue, &desc, raw)))? };
        Ok(Self { handle, finished: OnceLock::new() })
    }

    /// Says whether the work ended within `timeout`.
    pub fn wait(&self, api: &Api, timeout: Duration) -> Result<bool> {
        let (start, pass) = (Instant::now(), Pass::take());
        loop {
            let nap = timeout.saturating_sub(start.elapsed()).min(Pass::NAP);
            // SAFETY: the fence is alive and submitted, and any thread may wait on it.
            match unsafe { api.zeFenceHostSynchronize(self.handle.raw(), nap.as_nanos() as u64) } {
                ZE_RESULT_NOT_READY if start.elapsed() >= timeout => return Ok(false),
                ZE_RESULT_NOT_READY => pass.yield_to_exit(),
                code => return check("zeFenceHostSynchronize", code).map(|()| true),
            }
        }
    }
}

pub(crate) struct Fence {
    pub signal: Arc<Signal>,
    pub queue: Arc<Queue>,
}

impl RawFence for Fence {
    fn wait(&self, timeout: Duration) -> Result<bool> {
        if self.signal.finished.get().is_none() && self.signal.wait(self.queue.context.api, timeout)? {
            self.queue.retire_through(&self.signal);
        }
        Ok(self.signal.finished.get().is_some())
    }

    fn elapsed(&self) -> Result<Option<Duration>> {
        self.wait(Duration::ZERO)?;
        Ok(self.signal.finished.get().copied().flatten())
    }
}
