//! Reports the kernels that a driver cut short, for a device with [`cuts_long_loops`](crate::Workarounds).

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::backend::{Command, Device, DeviceInfo, Memory, RawBatch, RawBuffer, RawFence, RawKernel, RawRange};
use crate::{Error, Legalized, Result, SlotSource};

const LOG_BYTES: u64 = 16;

/// A device that binds one log for all its kernels, and looks at it after each wait and read.
pub(super) struct Watched {
    pub device: Arc<dyn Device>,
    log: Result<RawRange>,
}

struct LoggingKernel(Arc<dyn RawKernel>);

impl RawKernel for LoggingKernel {}

struct WatchedFence {
    fence: Box<dyn RawFence>,
    device: Arc<dyn Device>,
    log: RawRange,
}

impl Watched {
    pub fn new(device: Arc<dyn Device>) -> Self {
        let log = device.allocate(LOG_BYTES, Memory::Host);
        Self { log: log.map(|buffer| RawRange { buffer, offset: 0, size: LOG_BYTES }), device }
    }
}

/// Gives the error for a kernel that was cut short, once.
fn check(device: &dyn Device, log: &RawRange) -> Result<()> {
    let mut bytes = [0; LOG_BYTES as usize];
    device.read(log, &mut bytes)?;
    if bytes[0] == 0 {
        return Ok(());
    }
    device.write(log, &[0; LOG_BYTES as usize])?;
    Err(Error::Stopped(format!(
        "the driver ({}) cut its loops short after 65,535 turns; use the cpu device, or Mesa 26.2 or later",
        device.info().driver
    )))
}

impl Device for Watched {
    fn info(&self) -> &DeviceInfo {
        self.device.info()
    }

    fn allocate(&self, size: u64, memory: Memory) -> Result<Arc<dyn RawBuffer>> {
        self.device.allocate(size, memory)
    }

    fn write(&self, range: &RawRange, bytes: &[u8]) -> Result<()> {
        self.device.write(range, bytes)
    }

    fn read(&self, range: &RawRange, bytes: &mut [u8]) -> Result<()> {
        self.device.read(range, bytes)?;
        check(&*self.device, &self.log.clone()?)
    }

    fn load(&self, code: &Legalized) -> Result<Arc<dyn RawKernel>> {
        let kernel = self.device.load(code)?;
        let logs = code.slots().iter().any(|slot| slot.source == SlotSource::Log);
        Ok(if logs { Arc::new(LoggingKernel(kernel)) } else { kernel })
    }

    fn record(&self, commands: &[Command], timed: bool) -> Result<Arc<dyn RawBatch>> {
        let mut bound = Vec::with_capacity(commands.len());
        for mut command in commands.iter().cloned() {
            if let Command::Dispatch { kernel, buffers, .. } = &mut command
                && let Some(LoggingKernel(inner)) = (&**kernel as &dyn Any).downcast_ref()
            {
                *kernel = inner.clone();
                buffers.push(self.log.clone()?);
                bound.push(Command::Barrier);
            }
            bound.push(command);
        }
        self.device.record(&bound, timed)
    }

    fn submit(&self, batch: &Arc<dyn RawBatch>) -> Result<Box<dyn RawFence>> {
        let log = self.log.clone()?;
        Ok(Box::new(WatchedFence { fence: self.device.submit(batch)?, device: self.device.clone(), log }))
    }
}

impl RawFence for WatchedFence {
    fn wait(&self, timeout: Duration) -> Result<bool> {
        let done = self.fence.wait(timeout)?;
        if done {
            check(&*self.device, &self.log)?;
        }
        Ok(done)
    }

    fn elapsed(&self) -> Result<Option<Duration>> {
        self.fence.elapsed()
    }
}
