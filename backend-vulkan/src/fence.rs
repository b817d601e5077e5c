//! Waiting for one submission, and timing it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ash::vk;
use spirv_core::backend::{Pass, RawFence};
use spirv_core::{DeviceKind, Result};

use crate::commands::CommandBuffer;
use crate::context::{Context, lock};
use crate::error::failed;
use crate::queue::Queue;

/// How long a wait polls. Waking from a driver's sleep can take milliseconds, longer than most kernels do.
const POLL: Duration = Duration::from_millis(100);
/// After this, polling gives way to any other thread that wants the core.
const SPIN: Duration = Duration::from_micros(200);
/// The most fences that are kept for reuse.
const MAX_SPARE: usize = 512;

/// Tells when one submission is done. The queue keeps it until then.
pub(crate) struct Signal {
    context: Arc<Context>,
    pub raw: vk::Fence,
    seen_done: AtomicBool,
    /// For a timed batch, the timestamps before and after it. They belong to the submission, since a batch may be in
    /// flight several times.
    pub clocks: Option<[CommandBuffer; 2]>,
}

impl Signal {
    pub fn new(context: &Arc<Context>, timed: bool) -> Result<Self> {
        let clock = || {
            let mut commands = CommandBuffer::begin(context, vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT)?;
            commands.write_timestamp()?;
            commands.end()
        };
        let clocks = if timed { Some([clock()?, clock()?]) } else { None };
        let driver = context.driver();
        let spare = lock(&context.spare_fences).pop();
        let raw = match spare {
            Some(fence) => fence,
            // SAFETY: the call has no requirement.
            None => unsafe { driver.create_fence(&Default::default(), None) }.map_err(failed("vkCreateFence"))?,
        };
        let signal = Self { context: context.clone(), raw, seen_done: AtomicBool::new(false), clocks };
        // SAFETY: the fence is new or spare, so nothing else uses it.
        unsafe { driver.reset_fences(&[raw]) }.map_err(failed("vkResetFences"))?;
        Ok(signal)
    }

    pub fn is_done(&self) -> Result<bool> {
        if self.seen_done.load(Ordering::Acquire) {
            return Ok(true);
        }
        // SAFETY: the fence is alive, and is not reset while it is shared.
        let done = unsafe { self.context.driver().get_fence_status(self.raw) }.map_err(failed("vkGetFenceStatus"))?;
        self.seen_done.fetch_or(done, Ordering::Release);
        Ok(done)
    }

    pub fn wait(&self, timeout: Duration) -> Result<bool> {
        let start = Instant::now();
        // A software device needs the core that polling would take.
        let poll = if self.context.profile.info.kind == DeviceKind::Software { Duration::ZERO } else { POLL };
        while !self.is_done()? {
            let waited = start.elapsed();
            if waited >= timeout {
                return Ok(false);
            }
            if waited < poll {
                if waited < SPIN {
                    std::hint::spin_loop()
                } else {
                    std::thread::yield_now()
                }
                continue;
            }
            let nap = (timeout - waited).min(Pass::NAP).as_nanos() as u64;
            // SAFETY: as in `is_done`.
            match unsafe { self.context.driver().wait_for_fences(&[self.raw], true, nap) } {
                Ok(()) | Err(vk::Result::TIMEOUT) => {}
                Err(code) => return Err(failed("vkWaitForFences")(code)),
            }
        }
        Ok(true)
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        let driver = self.context.driver();
        let mut spare = lock(&self.context.spare_fences);
        if spare.len() < MAX_SPARE {
            spare.push(self.raw);
        } else {
            // SAFETY: the queue kept the signal for as long as its work ran.
            unsafe { driver.destroy_fence(self.raw, None) };
        }
    }
}

pub(crate) struct Fence {
    pub signal: Arc<Signal>,
    pub queue: Arc<Queue>,
}

impl RawFence for Fence {
    fn wait(&self, timeout: Duration) -> Result<bool> {
        let done = self.signal.wait(timeout)?;
        if done {
            self.queue.retire();
        }
        Ok(done)
    }

    fn elapsed(&self) -> Result<Option<Duration>> {
        let Some([before, after]) = &self.signal.clocks else { return Ok(None) };
        if !self.signal.is_done()? {
            return Ok(None);
        }
        let context = &self.signal.context;
        let ticks = after.timestamp()?.wrapping_sub(before.timestamp()?) & u64::MAX >> (64 - context.timestamp_bits);
        Ok(Some(Duration::from_nanos((ticks as f64 * context.profile.nanoseconds_per_tick) as u64)))
    }
}
