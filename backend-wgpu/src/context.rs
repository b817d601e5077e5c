//! The device and its queue: submitting, waiting and mapping.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::Duration;

use spirv_core::backend::DriverGuard;
use spirv_core::{Error, Result};
use wgpu::{PollError, PollType, SubmissionIndex};

use crate::error::{caught, lost};
use crate::guarded::Guarded;
use crate::samplers::Samplers;

pub(crate) struct Context {
    pub samplers: Guarded<Samplers>,
    pub device: Guarded<wgpu::Device>,
    pub queue: Guarded<wgpu::Queue>,
}

impl Context {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        Self { samplers: Guarded::new(Samplers::default()), device: Guarded::new(device), queue: Guarded::new(queue) }
    }

    pub fn checked<T>(&self, calls: impl FnOnce() -> T) -> Result<T> {
        caught(&self.device, Error::Driver, calls)
    }

    pub fn buffer(&self, size: u64, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer> {
        let request = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        self.checked(|| self.device.create_buffer(&request))
    }

    /// Queues what `encode` records, after any pending `write_buffer`.
    pub fn submit(&self, encode: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<SubmissionIndex> {
        let index = self.checked(|| {
            let mut encoder = self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
            encode(&mut encoder);
            self.queue.submit([encoder.finish()])
        })?;
        index.ok_or_else(lost)
    }

    /// Whether the submission is done within `timeout`.
    pub fn wait(&self, index: &SubmissionIndex, timeout: Duration) -> Result<bool> {
        self.poll(PollType::Wait { submission_index: Some(index.clone()), timeout: Some(timeout) })
    }

    fn poll(&self, how: PollType) -> Result<bool> {
        let _guard = DriverGuard::take();
        // wgpu's only report of a device that is lost during a wait is a panic.
        match catch_unwind(AssertUnwindSafe(|| self.device.poll(how))).map_err(|_| lost())? {
            Ok(_) => Ok(true),
            Err(PollError::Timeout) => Ok(false),
            Err(error) => Err(Error::Driver(error.to_string())),
        }
    }

    /// Maps the first `size` bytes of `buffer`, which no work in flight uses, for the time of `access`.
    pub fn mapped<T>(
        &self,
        buffer: &wgpu::Buffer,
        size: u64,
        mode: wgpu::MapMode,
        access: impl FnOnce(wgpu::BufferSlice) -> Result<T, wgpu::MapRangeError>,
    ) -> Result<T> {
        let _guard = DriverGuard::take();
        let (sender, receiver) = mpsc::sync_channel(1);
        let value = self.checked(|| {
            buffer.map_async(mode, ..size, move |outcome| _ = sender.send(outcome));
            self.poll(PollType::Poll)?;
            // The answer may be on its way from a poll on another thread.
            receiver.recv().ok().and_then(Result::ok).ok_or_else(lost)?;
            let value = access(buffer.slice(..size));
            buffer.unmap();
            value.map_err(|error| Error::Driver(error.to_string()))
        });
        match value {
            // A buffer of ours is invalid only once its device is.
            Err(Error::Driver(_)) if self.submit(|_| ()).is_err() => Err(lost()),
            other => other?,
        }
    }
}
