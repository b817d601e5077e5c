//! The queue, and the work in flight on it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Duration;

use ash::vk;
use spirv_core::{Error, Result};

use crate::batch::Batch;
use crate::buffer::Buffer;
use crate::commands::{ANYWHERE, CommandBuffer};
use crate::context::{Context, lock};
use crate::error::failed;
use crate::fence::Signal;

const MAX_IN_FLIGHT: usize = 64;

/// Numbers its submissions from 1, and keeps each batch until it has run.
pub(crate) struct Queue {
    pub context: Arc<Context>,
    state: Mutex<State>,
    /// The serial of the last submission that may touch buffers without naming them.
    last_unbounded: AtomicU64,
    /// Held for writing while the host uses a user's buffer in place, so that no work on that buffer is submitted.
    host_access: RwLock<()>,
}

struct State {
    raw: vk::Queue,
    /// How many submissions came before those in flight.
    retired: u64,
    in_flight: VecDeque<(Arc<Signal>, Arc<Batch>)>,
    /// What goes between two batches, once that has been needed.
    barrier: Option<CommandBuffer>,
}

impl State {
    /// The commands that make a batch follow all earlier work. Work that the host has seen finish needs none, which
    /// saves a tenth of a round trip; an application's work on an adopted queue is never seen.
    fn barrier(&mut self, context: &Arc<Context>) -> Result<Option<vk::CommandBuffer>> {
        if self.in_flight.is_empty() && !context.handle.adopted {
            return Ok(None);
        }
        if self.barrier.is_none() {
            let mut commands = CommandBuffer::begin(context, vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)?;
            commands.barrier(ANYWHERE, ANYWHERE);
            self.barrier = Some(commands.end()?);
        }
        Ok(self.barrier.as_ref().map(CommandBuffer::raw))
    }
}

impl Queue {
    /// # Safety
    /// `raw` must be a queue of the context's device and family, which nothing else uses during our calls.
    pub unsafe fn new(context: Arc<Context>, raw: vk::Queue) -> Self {
        let state = Mutex::new(State { raw, retired: 0, in_flight: VecDeque::new(), barrier: None });
        Self { context, state, last_unbounded: AtomicU64::new(0), host_access: RwLock::default() }
    }

    pub fn submit(&self, batch: Arc<Batch>) -> Result<Arc<Signal>> {
        let signal = Arc::new(Signal::new(&self.context, batch.timed)?);
        let [before, after] = [0, 1].map(|at| signal.clocks.as_ref().map(|clocks| clocks[at].raw()));
        let overdue = {
            let driver = self.context.driver();
            let touches_host = batch.uses_addresses() || batch.host_buffers().next().is_some();
            let _no_host_access = touches_host.then(|| self.host_access.read().unwrap_or_else(PoisonError::into_inner));
            let mut state = lock(&self.state);
            let commands = [state.barrier(&self.context)?, before, Some(batch.commands.raw()), after];
            let commands = &commands.into_iter().flatten().collect::<Vec<_>>();
            // SAFETY: the lock gives us the queue, and the commands and the fence are kept below until they have run.
            unsafe {
                driver.queue_submit(state.raw, &[vk::SubmitInfo::default().command_buffers(commands)], signal.raw)
            }
            .map_err(failed("vkQueueSubmit"))?;
            let serial = state.retired + state.in_flight.len() as u64 + 1;
            batch.host_buffers().for_each(|buffer| buffer.last_use.store(serial, Ordering::Release));
            if batch.uses_addresses() {
                self.last_unbounded.store(serial, Ordering::Release);
            }
            state.in_flight.push_back((signal.clone(), batch));
            serial.saturating_sub(MAX_IN_FLIGHT as u64)
        };
        self.wait_for(overdue)?;
        Ok(signal)
    }

    /// Lets go of the batches that have run.
    pub fn retire(&self) {
        loop {
            let mut state = lock(&self.state);
            if !state.in_flight.front().is_some_and(|(signal, _)| signal.is_done() == Ok(true)) {
                return;
            }
            state.retired += 1;
            let done = state.in_flight.pop_front();
            // Freeing a batch's buffers can be slow, and must not hold up other threads.
            drop(state);
            drop(done);
        }
    }

    /// Whether the last submission that named a buffer on the host has been retired.
    pub fn is_idle(&self, buffer: &Buffer) -> bool {
        buffer.last_use.load(Ordering::Acquire) <= lock(&self.state).retired
    }

    /// Waits until the host may touch a buffer in its memory.
    pub fn wait_for_buffer(&self, buffer: &Buffer) -> Result<()> {
        self.wait_for(buffer.last_use.load(Ordering::Acquire).max(self.last_unbounded.load(Ordering::Acquire)))
    }

    /// Calls `access` while no work uses a buffer on the host, and none can be submitted.
    pub fn with_idle_buffer(&self, buffer: &Buffer, access: impl FnOnce() -> Result<()>) -> Result<()> {
        self.wait_for_buffer(buffer)?;
        let _exclusive = self.host_access.write().unwrap_or_else(PoisonError::into_inner);
        // Another thread may have submitted more in between.
        self.wait_for_buffer(buffer)?;
        access()
    }

    /// Waits for all that has been submitted so far.
    pub fn drain(&self) -> Result<()> {
        let last = {
            let state = lock(&self.state);
            state.retired + state.in_flight.len() as u64
        };
        self.wait_for(last)
    }

    /// Waits for one submission, and so for all before it.
    fn wait_for(&self, serial: u64) -> Result<()> {
        let signal = {
            let state = lock(&self.state);
            serial.checked_sub(state.retired + 1).map(|index| state.in_flight[index as usize].0.clone())
        };
        if let Some(signal) = signal {
            signal.wait(Duration::MAX)?;
        }
        self.retire();
        Ok(())
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let in_flight = std::mem::take(&mut lock(&self.state).in_flight);
        for work in in_flight {
            // A lost device runs nothing. After any other failure the work may go on, so what it uses must stay.
            if !matches!(work.0.wait(Duration::MAX), Ok(_) | Err(Error::DeviceLost(_))) {
                std::mem::forget(work);
            }
        }
    }
}
