//! Waiting for one submission, and timing it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ash::vk;
use spirv_core::Result;
use spirv_core::backend::RawFence;

use crate::batch::Recording;
use crate::context::{Context, lock};
use crate::error::failed;

/// The most fences that are kept for reuse.
const MAX_SPARE: usize = 512;

pub(crate) struct Fence {
    pub raw: vk::Fence,
    seen_done: AtomicBool,
    pub recording: Arc<Recording>,
}

impl Fence {
    pub fn new(recording: Arc<Recording>) -> Result<Self> {
        let context = recording.commands.context.clone();
        let driver = context.driver();
        let spare = lock(&context.spare_fences).pop();
        let raw = match spare {
            Some(fence) => fence,
            // SAFETY: the call has no requirement.
            None => unsafe { driver.create_fence(&Default::default(), None) }.map_err(failed("vkCreateFence"))?,
        };
        let fence = Self { raw, seen_done: AtomicBool::new(false), recording };
        // SAFETY: the fence is new or spare, so nothing else uses it.
        unsafe { driver.reset_fences(&[raw]) }.map_err(failed("vkResetFences"))?;
        Ok(fence)
    }

    fn context(&self) -> &Context {
        &self.recording.commands.context
    }
}

impl RawFence for Fence {
    fn wait(&self, timeout: Duration) -> Result<bool> {
        if self.seen_done.load(Ordering::Acquire) {
            return Ok(true);
        }
        let driver = self.context().driver();
        let is_done = if timeout.is_zero() {
            // SAFETY: the fence is alive, and is not reset while it is shared.
            unsafe { driver.get_fence_status(self.raw) }.map_err(failed("vkGetFenceStatus"))?
        } else {
            // SAFETY: as above.
            match unsafe { driver.wait_for_fences(&[self.raw], true, timeout.as_nanos() as u64) } {
                Err(vk::Result::TIMEOUT) => false,
                other => other.map(|()| true).map_err(failed("vkWaitForFences"))?,
            }
        };
        self.seen_done.fetch_or(is_done, Ordering::Release);
        Ok(is_done)
    }

    fn timestamps(&self) -> Result<Vec<Duration>> {
        let (context, ticks) = (self.context(), self.recording.commands.timestamps()?);
        let since_first = |&stamp: &u64| {
            let passed = stamp.wrapping_sub(ticks[0]) & u64::MAX >> (64 - context.timestamp_bits);
            Duration::from_nanos((passed as f64 * context.profile.nanoseconds_per_tick) as u64)
        };
        Ok(ticks.iter().map(since_first).collect())
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        let driver = self.context().driver();
        let mut spare = lock(&self.context().spare_fences);
        if spare.len() < MAX_SPARE {
            spare.push(self.raw);
        } else {
            // SAFETY: the checked layer kept the fence for as long as its work ran.
            unsafe { driver.destroy_fence(self.raw, None) };
        }
    }
}
