//! The device and its queue. `host` adds all that waits for them.

use spirv_core::{Error, Result};

use crate::guarded::Guarded;
use crate::host::Host;
use crate::samplers::Samplers;

pub(crate) struct Context {
    pub host: Host,
    pub samplers: Guarded<Samplers>,
    pub device: Guarded<wgpu::Device>,
    pub queue: Guarded<wgpu::Queue>,
}

impl Context {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let (host, samplers) = (Host::new(&device), Guarded::new(Samplers::default()));
        Self { host, samplers, device: Guarded::new(device), queue: Guarded::new(queue) }
    }

    pub fn checked<T>(&self, calls: impl FnOnce() -> T) -> Result<T> {
        self.host.caught(&self.device, Error::Driver, calls)
    }

    pub fn buffer(&self, size: u64, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer> {
        let request = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        self.checked(|| self.device.create_buffer(&request))
    }

    /// Queues what `encode` records, after any pending `write_buffer`. A browser, and a lost device, give no index.
    pub fn submit(&self, encode: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<Option<wgpu::SubmissionIndex>> {
        self.checked(|| {
            let mut encoder = self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
            encode(&mut encoder);
            self.queue.submit([encoder.finish()])
        })
    }
}
