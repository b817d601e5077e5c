//! The end of one submission.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use level_zero_sys::*;
use spirv_core::Result;
use spirv_core::backend::{DriverGuard, RawFence};

use crate::batch::{Batch, Recording};
use crate::context::{Calling, Handle, lock};
use crate::error::{call, check};
use crate::queue::Queue;

/// A driver's fence, which is signalled once, with what its work uses.
pub(crate) struct Fence {
    handle: Handle<_ze_fence_handle_t>,
    /// When we last asked whether the device has hung. Intel's driver looks by itself only after 500 ms inside one
    /// wait, and ours are shorter.
    last_check: Mutex<Instant>,
    /// `None` only while the fence is dropped.
    recording: Option<Recording>,
    batch: Arc<Batch>,
    queue: Arc<Queue>,
}

impl Fence {
    pub fn new(queue: &Arc<Queue>, batch: Arc<Batch>, recording: Recording) -> Result<Self> {
        let (api, desc) =
            (queue.context.api, ze_fence_desc_t { stype: ZE_STRUCTURE_TYPE_FENCE_DESC, ..Default::default() });
        // SAFETY: the fence holds its queue, and the checked layer holds the fence for as long as it is in flight.
        let handle = unsafe {
            Handle::create(api.zeFenceDestroy, |raw| call!(api, zeFenceCreate(queue.handle.raw(), &desc, raw)))?
        };
        Ok(Self {
            handle,
            last_check: Mutex::new(Instant::now()),
            recording: Some(recording),
            batch,
            queue: queue.clone(),
        })
    }

    pub fn raw(&self) -> ze_fence_handle_t {
        self.handle.raw()
    }

    fn is_due_for_check(&self) -> bool {
        let mut last = lock(&self.last_check);
        let is_due = last.elapsed() >= DriverGuard::NAP;
        if is_due {
            *last = Instant::now();
        }
        is_due
    }
}

impl RawFence for Fence {
    fn wait(&self, timeout: Duration) -> Result<bool> {
        let (context, _calling) = (&self.queue.context, Calling::start());
        // SAFETY: the fence is alive and submitted, and any thread may wait on it.
        match unsafe { context.api.zeFenceHostSynchronize(self.raw(), timeout.as_nanos() as u64) } {
            ZE_RESULT_NOT_READY if self.is_due_for_check() => {
                // SAFETY: the device is alive.
                match unsafe { context.api.zeDeviceGetStatus(context.device.raw()) } {
                    lost @ ZE_RESULT_ERROR_DEVICE_LOST => check("zeDeviceGetStatus", lost).map(|()| false),
                    // A driver need not have the call, so no other failure counts.
                    _ => Ok(false),
                }
            }
            ZE_RESULT_NOT_READY => Ok(false),
            code => check("zeFenceHostSynchronize", code).map(|()| true),
        }
    }

    fn timestamps(&self) -> Result<Vec<Duration>> {
        self.recording.as_ref().map_or(Ok(Vec::new()), |recording| self.batch.timestamps(recording))
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        if let Some(recording) = self.recording.take() {
            self.batch.give_back(recording);
        }
    }
}
