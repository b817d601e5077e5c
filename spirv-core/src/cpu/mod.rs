//! The CPU device: an interpreter that needs no driver, says what a kernel should give, and finds bugs in it.
//!
//! It runs a module before any lowering for a target, on byte-addressed memory, so it can judge the other devices.
//!
//! ```
//! use spirv_core::cpu;
//!
//! let (gpu, findings) = cpu::Config::new().subgroup_size(8).step_budget(1_000_000).open_checking()?;
//! // Load and run kernels as on any other device, then:
//! for finding in findings.take() {
//!     eprintln!("{finding}");
//! }
//! # Ok::<(), spirv_core::Error>(())
//! ```

mod buffer;
mod check;
mod code;
mod device;
mod finding;
mod offset;
mod queue;
mod run;

use std::sync::Arc;

use self::device::Cpu;
pub use self::finding::{Finding, FindingKind, Findings, SourceLine};
use crate::{DeviceInfo, Error, Gpu, Limits, Result};

/// How to open a CPU device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Config {
    subgroup_size: u32,
    step_budget: u64,
    memory_limit: u64,
    limits: Limits,
}

impl Default for Config {
    fn default() -> Self {
        Self { subgroup_size: 32, step_budget: u64::MAX, memory_limit: 16 << 30, limits: Limits::default() }
    }
}

impl Config {
    /// Subgroups of 32, no step budget, and at most 16 GiB of buffers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the invocations in a subgroup: a power of two from 1 to 128.
    pub fn subgroup_size(mut self, size: u32) -> Self {
        self.subgroup_size = size;
        self
    }

    /// Stops a dispatch with [`Error::Stopped`] once a loop has taken one of its workgroups past this many steps.
    ///
    /// A step is one scalar operation, done by all the invocations that reach it together. The error comes from the
    /// dispatch's fence, or else from the next read of a buffer.
    pub fn step_budget(mut self, steps: u64) -> Self {
        self.step_budget = steps;
        self
    }

    /// Sets the bytes that the device's buffers may hold in all. Past it, allocation gives [`Error::OutOfMemory`].
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.memory_limit = bytes;
        self
    }

    /// Makes the device report the limits of a smaller one, to try code that fits itself to them. Its own still hold.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// What the device would be, without opening it.
    pub fn info(&self) -> DeviceInfo {
        Cpu::describe(self)
    }

    /// Opens a device that runs workgroups on all cores.
    pub fn open(self) -> Result<Gpu> {
        Cpu::new(self.validated()?, None).map(Gpu::new)
    }

    /// Opens a device that gives the same results, on one core and far more slowly, and reports the bugs that it sees
    /// in the kernels that it runs.
    pub fn open_checking(self) -> Result<(Gpu, Findings)> {
        let log = Arc::default();
        let cpu = Cpu::new(self.validated()?, Some(Arc::clone(&log)))?;
        let findings = Findings { log, queue: cpu.queue.clone() };
        Ok((Gpu::new(cpu), findings))
    }

    fn validated(self) -> Result<Self> {
        let Limits { workgroup_count, storage_alignment, uniform_alignment, .. } = self.limits;
        if workgroup_count.contains(&0) || !storage_alignment.is_power_of_two() || !uniform_alignment.is_power_of_two()
        {
            return Err(Error::Argument("limits must allow a workgroup, and align to powers of two".into()));
        }
        match self.subgroup_size {
            size @ ..=128 if size.is_power_of_two() => Ok(self),
            size => Err(Error::Argument(format!("a subgroup size is a power of two from 1 to 128, not {size}"))),
        }
    }
}
