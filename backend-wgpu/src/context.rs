//! The device and its queue: submitting, waiting and mapping.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use spirv_core::backend::Pass;
use spirv_core::{Error, Result};
use wgpu::{PollError, PollType, SubmissionIndex};

use crate::error::{caught, lost};
use crate::guarded::Guarded;

/// How long a wait polls before it sleeps.
const POLLING: Duration = Duration::from_millis(100);
/// After this, polling gives way to any other thread that wants the core.
const SPINNING: Duration = Duration::from_micros(200);
/// After this many submissions, the next waits for those before them. wgpu keeps for good as many command pools as were
/// ever in flight at once, so this bounds the memory that a stall of the device leaves behind.
const SUBMISSIONS_PER_CHECKPOINT: u32 = 16;

pub(crate) struct Context {
    pub device: Guarded<wgpu::Device>,
    pub queue: Guarded<wgpu::Queue>,
    /// A software device needs the core that polling would take.
    polls: bool,
    /// The last checkpoint, and the submissions since.
    checkpoint: Mutex<(Option<SubmissionIndex>, u32)>,
}

impl Context {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let polls = device.adapter_info().device_type != wgpu::DeviceType::Cpu;
        Self { device: Guarded::new(device), queue: Guarded::new(queue), polls, checkpoint: Mutex::default() }
    }

    pub fn checked<T>(&self, calls: impl FnOnce() -> T) -> Result<T> {
        caught(&self.device, Error::Driver, calls)
    }

    pub fn buffer(&self, size: u64, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer> {
        let request = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        match self.checked(|| self.device.create_buffer(&request)) {
            // wgpu frees a dropped buffer only once it has seen the work on it end.
            Err(Error::OutOfMemory(_)) => {
                self.wait(&self.submit(|_| ())?, Duration::MAX)?;
                self.checked(|| self.device.create_buffer(&request))
            }
            outcome => outcome,
        }
    }

    /// Queues what `encode` records, after any pending `write_buffer`.
    pub fn submit(&self, encode: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<SubmissionIndex> {
        let index = self.checked(|| {
            let mut encoder = self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
            encode(&mut encoder);
            self.queue.submit([encoder.finish()])
        })?;
        let index = index.ok_or_else(lost)?;
        let overdue = {
            let (checkpoint, since) = &mut *self.checkpoint.lock().unwrap_or_else(PoisonError::into_inner);
            *since = (*since + 1) % SUBMISSIONS_PER_CHECKPOINT;
            if *since == 0 { checkpoint.replace(index.clone()) } else { None }
        };
        overdue.map(|overdue| self.wait(&overdue, Duration::MAX)).transpose()?;
        Ok(index)
    }

    /// Whether the submission is done within `timeout`.
    pub fn wait(&self, index: &SubmissionIndex, timeout: Duration) -> Result<bool> {
        let (start, pass) = (Instant::now(), Pass::take());
        loop {
            pass.yield_to_exit();
            let waited = start.elapsed();
            let left = timeout.saturating_sub(waited);
            let sleep = if self.polls && waited < POLLING { Duration::ZERO } else { left.min(Pass::NAP) };
            let done = self.poll(PollType::Wait { submission_index: Some(index.clone()), timeout: Some(sleep) })?;
            if done || left.is_zero() {
                return Ok(done);
            }
            if waited > SPINNING {
                std::thread::yield_now();
            }
        }
    }

    fn poll(&self, how: PollType) -> Result<bool> {
        // wgpu's only report of a device that is lost during a wait is a panic.
        match catch_unwind(AssertUnwindSafe(|| self.device.poll(how))).map_err(|_| lost())? {
            Ok(_) => Ok(true),
            Err(PollError::Timeout) => Ok(false),
            Err(error) => Err(Error::Driver(error.to_string())),
        }
    }

    /// Maps the first `size` bytes of `buffer` for the time of `access`, once the submission that last used it is done.
    pub fn mapped<T>(
        &self,
        (buffer, size): (&wgpu::Buffer, u64),
        mode: wgpu::MapMode,
        last_use: Option<&SubmissionIndex>,
        access: impl FnOnce(wgpu::BufferSlice) -> Result<T, wgpu::MapRangeError>,
    ) -> Result<T> {
        let (sender, receiver) = mpsc::sync_channel(1);
        self.checked(|| buffer.map_async(mode, ..size, move |outcome| _ = sender.send(outcome)))?;
        match last_use {
            Some(index) => self.wait(index, Duration::MAX)?,
            None => self.poll(PollType::Poll)?,
        };
        // The answer may be on its way from a poll on another thread.
        receiver.recv().ok().and_then(Result::ok).ok_or_else(lost)?;
        let value = access(buffer.slice(..size));
        self.checked(|| buffer.unmap())?;
        value.map_err(|error| Error::Driver(error.to_string()))
    }
}
