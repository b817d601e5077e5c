//! The end of one submission.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use level_zero_sys::*;
use spirv_core::Result;
use spirv_core::backend::{Pass, RawFence};

use crate::context::{Context, Handle, lock};
use crate::error::{call, check};
use crate::queue::Queue;

/// A driver's fence, which is signalled once. It must not outlive its queue.
pub(crate) struct Signal {
    pub handle: Handle<_ze_fence_handle_t>,
    /// Set when the submission is retired: its time on the device, if it was timed.
    pub finished: OnceLock<Option<Duration>>,
    /// When we last asked whether the device has hung. Intel's driver looks by itself only after 500 ms inside one wait,
    /// and ours are shorter.
    last_check: Mutex<Instant>,
}

impl Signal {
    /// # Safety
    /// `queue` must outlive the result.
    pub unsafe fn new(api: &Api, queue: ze_command_queue_handle_t) -> Result<Self> {
        let desc = ze_fence_desc_t { stype: ZE_STRUCTURE_TYPE_FENCE_DESC, ..Default::default() };
        // SAFETY: the caller's promise. The queue holds a signal for as long as it is in flight.
        let handle = unsafe { Handle::create(api.zeFenceDestroy, |raw| call!(api, zeFenceCreate(queue, &desc, raw)))? };
        Ok(Self { handle, finished: OnceLock::new(), last_check: Mutex::new(Instant::now()) })
    }

    /// Says whether the work ended within `timeout`.
    pub fn wait(&self, context: &Context, timeout: Duration) -> Result<bool> {
        let (api, start, pass) = (context.api, Instant::now(), Pass::take());
        loop {
            let nap = timeout.saturating_sub(start.elapsed()).min(Pass::NAP);
            // SAFETY: the fence is alive and submitted, and any thread may wait on it.
            match unsafe { api.zeFenceHostSynchronize(self.handle.raw(), nap.as_nanos() as u64) } {
                ZE_RESULT_NOT_READY => {}
                code => return check("zeFenceHostSynchronize", code).map(|()| true),
            }
            if self.is_due_for_check() {
                // SAFETY: the device is alive.
                let status = unsafe { api.zeDeviceGetStatus(context.device.raw()) };
                // A driver need not have the call, so no other failure counts.
                if status == ZE_RESULT_ERROR_DEVICE_LOST {
                    check("zeDeviceGetStatus", status)?;
                }
            }
            if start.elapsed() >= timeout {
                return Ok(false);
            }
            pass.yield_to_exit();
        }
    }

    fn is_due_for_check(&self) -> bool {
        let mut last = lock(&self.last_check);
        let is_due = last.elapsed() >= Pass::NAP;
        if is_due {
            *last = Instant::now();
        }
        is_due
    }
}

pub(crate) struct Fence {
    pub signal: Arc<Signal>,
    pub queue: Arc<Queue>,
}

impl RawFence for Fence {
    fn wait(&self, timeout: Duration) -> Result<bool> {
        if self.signal.finished.get().is_none() && self.signal.wait(&self.queue.context, timeout)? {
            self.queue.retire_through(&self.signal);
        }
        Ok(self.signal.finished.get().is_some())
    }

    fn elapsed(&self) -> Result<Option<Duration>> {
        self.wait(Duration::ZERO)?;
        Ok(self.signal.finished.get().copied().flatten())
    }
}
