//! The queue, and the work in flight on it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use level_zero_sys::*;
use spirv_core::Result;
use spirv_core::backend::RawFence;

use crate::batch::{Batch, Recording, Step};
use crate::context::{Context, Handle, lock};
use crate::error::call;
use crate::fence::{Fence, Signal};

/// Past these a submission waits for an earlier one, so that memory stays flat.
const MAX_IN_FLIGHT: usize = 256;
const MAX_RECORDINGS: usize = 4;

pub(crate) struct Queue {
    in_flight: Mutex<VecDeque<Submission>>,
    handle: Handle<_ze_command_queue_handle_t>,
    pub context: Arc<Context>,
}

struct Submission {
    signal: Arc<Signal>,
    recording: Recording,
    batch: Arc<Batch>,
}

impl Queue {
    /// # Safety
    /// `handle` must be a queue of the context, on its device and in its group.
    pub unsafe fn new(context: Context, handle: Handle<_ze_command_queue_handle_t>) -> Arc<Self> {
        Arc::new(Self { in_flight: Mutex::default(), handle, context: Arc::new(context) })
    }

    pub fn submit(self: &Arc<Self>, batch: Arc<Batch>) -> Result<Fence> {
        self.make_room(&batch)?;
        let api = self.context.api;
        let recording = batch.take()?;
        // SAFETY: a signal is held only by this queue and by fences, which hold the queue.
        let signal = Arc::new(unsafe { Signal::new(api, self.handle.raw()) }?);
        let mut in_flight = lock(&self.in_flight);
        let (mut list, fence) = (recording.list.raw(), signal.handle.raw());
        // SAFETY: the list is closed and idle, and it and all that it names are kept until the fence is signalled.
        unsafe { call!(api, zeCommandQueueExecuteCommandLists(self.handle.raw(), 1, &mut list, fence)) }?;
        in_flight.push_back(Submission { signal: signal.clone(), recording, batch });
        Ok(Fence { signal, queue: self.clone() })
    }

    /// Submits one step of the backend's own.
    pub fn run(self: &Arc<Self>, step: Step) -> Result<Fence> {
        self.submit(Batch::new(&self.context, vec![step], false)?)
    }

    /// Waits for all that has been submitted, which frees what only it held.
    pub fn finish(self: &Arc<Self>) -> Result<()> {
        let last = lock(&self.in_flight).back().map(|submission| submission.signal.clone());
        last.map_or(Ok(()), |signal| self.wait(signal, Duration::MAX).map(drop))
    }

    /// Retires what has ended, and waits until `batch` may be in flight once more.
    fn make_room(self: &Arc<Self>, batch: &Arc<Batch>) -> Result<()> {
        loop {
            let in_flight = lock(&self.in_flight);
            let Some(oldest) = in_flight.front().map(|submission| submission.signal.clone()) else { return Ok(()) };
            let repeats = in_flight.iter().filter(|submission| Arc::ptr_eq(&submission.batch, batch)).count();
            let is_full = in_flight.len() >= MAX_IN_FLIGHT || repeats >= MAX_RECORDINGS;
            drop(in_flight);
            if !self.wait(oldest, if is_full { Duration::MAX } else { Duration::ZERO })? {
                return Ok(());
            }
        }
    }

    fn wait(self: &Arc<Self>, signal: Arc<Signal>, timeout: Duration) -> Result<bool> {
        Fence { signal, queue: self.clone() }.wait(timeout)
    }

    /// Releases the submission of a signal that has fired, and the earlier ones, which its first barrier waited for.
    pub fn retire_through(&self, last: &Signal) {
        let mut in_flight = lock(&self.in_flight);
        while last.finished.get().is_none()
            && let Some(Submission { signal, recording, batch }) = in_flight.pop_front()
        {
            // SAFETY: the recording has run, and is not idle until it is given back.
            signal.finished.get_or_init(|| unsafe { batch.elapsed(&recording) });
            batch.give_back(recording);
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if let Some(last) = lock(&self.in_flight).back() {
            // This fails only if the device is lost, and then nothing runs any more.
            let _ = last.signal.wait(&self.context, Duration::MAX);
        }
    }
}
