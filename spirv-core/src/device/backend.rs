//! The contract between anyspv and a backend. Only the author of a backend needs it.
//!
//! All checking happens above this trait, once. A backend may rely on every handle being its own, every range lying
//! inside its buffer, and every limit of its [`Target`] being kept.

use std::any::Any;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;

use super::buffer::Span;
pub use super::exit::Pass;
use crate::{Buffer, Error, Gpu, Legalized, Result, Target};

/// One device with one in-order queue: each write, read and submission sees the effects of all earlier ones.
pub trait Device: Any + Send + Sync {
    /// What the device is, and what to compile for.
    fn info(&self) -> &DeviceInfo;

    /// A zeroed buffer. `size` is a positive multiple of 16.
    fn allocate(&self, size: u64, memory: Memory) -> Result<Arc<dyn RawBuffer>>;

    /// Copies `bytes` into `range`, which has their length. Any offset and length is allowed.
    fn write(&self, range: &RawRange, bytes: &[u8]) -> Result<()>;

    /// Waits for earlier work on `range`, then copies it into `bytes`. Any offset and length is allowed.
    fn read(&self, range: &RawRange, bytes: &mut [u8]) -> Result<()>;

    /// Builds a kernel from code that was legalized for this device's target.
    fn load(&self, code: &Legalized) -> Result<Arc<dyn RawKernel>>;

    /// Records commands, perhaps none, to be submitted any number of times, even while a submission is in flight. The
    /// batch keeps alive what they name. Only a `timed` batch measures its time on the device.
    fn record(&self, commands: &[Command], timed: bool) -> Result<Arc<dyn RawBatch>>;

    /// Queues a batch without waiting. It stays alive until it has run, even if the fence is dropped.
    fn submit(&self, batch: &Arc<dyn RawBatch>) -> Result<Box<dyn RawFence>>;
}

/// The backend's own device under `gpu`, if it is a `D`.
pub fn downcast<D: Device>(gpu: &Gpu) -> Option<&D> {
    let device = &*gpu.device as &dyn Any;
    let watched = device.downcast_ref::<super::cut_loops::Watched>();
    watched.map_or(device, |watched| &*watched.device).downcast_ref()
}

/// Makes a typed buffer of the first `len` elements of a backend's own, which holds `capacity` bytes.
///
/// # Safety
/// `raw` must be a buffer of the device under `gpu`, hold `capacity` bytes, and share them with no other buffer.
#[expect(unsafe_code, reason = "declares an obligation; there is no unsafe block")]
pub unsafe fn wrap_buffer<T: Pod>(gpu: &Gpu, raw: Arc<dyn RawBuffer>, capacity: u64, len: usize) -> Result<Buffer<T>> {
    let size = Buffer::<T>::bytes(len);
    if size > capacity {
        return Err(Error::Argument(format!("{len} elements take {size} bytes, but the buffer has {capacity}")));
    }
    Ok(Buffer::from_span(Span { device: gpu.device.clone(), raw, capacity, offset: 0, size }, len))
}

/// A backend's buffer. It keeps its device alive.
pub trait RawBuffer: Any + Send + Sync {
    /// The address of its first byte, on a device with [`Feature::PhysicalAddresses`](crate::Feature).
    fn address(&self) -> Option<u64> {
        None
    }
}

/// A backend's kernel. It keeps its device alive.
pub trait RawKernel: Any + Send + Sync {}

/// A backend's recorded commands. It keeps its device alive.
pub trait RawBatch: Any + Send + Sync {}

/// One submission.
pub trait RawFence: Send + Sync {
    /// Waits for at most `timeout`, and says whether the work is done. A zero timeout polls.
    fn wait(&self, timeout: Duration) -> Result<bool>;

    /// The time that a finished, timed batch took on the device, if the device has timestamps.
    fn elapsed(&self) -> Result<Option<Duration>>;
}

/// Where a buffer lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Memory {
    /// Where kernels are fastest.
    Device,
    /// Host memory that the device can copy to and from at full speed. A backend without any may use `Device`.
    Host,
}

/// Bytes of a buffer. Never empty, except in a dispatch on the CPU device, which gets each range as it was given.
#[derive(Clone)]
#[non_exhaustive]
pub struct RawRange {
    /// The buffer.
    pub buffer: Arc<dyn RawBuffer>,
    /// The first byte.
    pub offset: u64,
    /// The number of bytes.
    pub size: u64,
}

impl RawRange {
    /// The backend's own buffer, if it is a `B`.
    pub fn downcast<B: RawBuffer>(&self) -> Option<&B> {
        (&*self.buffer as &dyn Any).downcast_ref()
    }
}

/// A checked command.
#[derive(Clone)]
#[non_exhaustive]
pub enum Command {
    /// Runs a kernel.
    #[non_exhaustive]
    Dispatch {
        /// The kernel.
        kernel: Arc<dyn RawKernel>,
        /// A range for each of [`Legalized::slots`] in order, and for each element of a slot that is an array. Each
        /// is aligned as the limits ask, and is at least its slot's `min_size`.
        buffers: Vec<RawRange>,
        /// [`Legalized::push_size`] bytes.
        push: Vec<u8>,
        /// Workgroups along each axis: at least one, and within the limits.
        groups: [u32; 3],
    },
    /// Copies between two ranges of one size that do not overlap. Any offset and length is allowed.
    #[non_exhaustive]
    Copy {
        /// What is read.
        source: RawRange,
        /// What is written.
        destination: RawRange,
    },
    /// Repeats a little-endian word over a range whose offset and size are multiples of four.
    #[non_exhaustive]
    Fill {
        /// What is written.
        destination: RawRange,
        /// The word.
        word: u32,
    },
    /// Later commands depend on earlier ones. Commands with no barrier between them may overlap or be reordered.
    /// Order between batches is the backend's to keep.
    Barrier,
}

/// The API through which a device is driven.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// Vulkan 1.1 or later.
    Vulkan,
    /// Intel's oneAPI Level Zero.
    LevelZero,
    /// wgpu, over Vulkan, Metal or DirectX 12.
    Wgpu,
    /// The reference interpreter.
    Cpu,
}

impl Backend {
    /// Every backend, in order of preference.
    pub const ALL: &[Self] = &[Self::Vulkan, Self::LevelZero, Self::Wgpu, Self::Cpu];

    /// The name that [`FromStr`] takes. For a GPU backend it is also the cargo feature.
    pub fn name(self) -> &'static str {
        match self {
            Self::Vulkan => "vulkan",
            Self::LevelZero => "levelzero",
            Self::Wgpu => "wgpu",
            Self::Cpu => "cpu",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|backend| backend.name().eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            Error::Argument(format!("unknown backend `{name}`; the backends are vulkan, levelzero, wgpu and cpu"))
        })
    }
}

/// What sort of hardware a device is, in order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A GPU with memory of its own.
    Discrete,
    /// A GPU that shares the host's memory.
    Integrated,
    /// A virtual GPU, or one that the driver does not classify.
    Other,
    /// Software on the host's processor.
    Software,
}

/// A device's identity and abilities.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The API through which it is driven.
    pub backend: Backend,
    /// The name that its driver gives it.
    pub name: String,
    /// What sort of hardware it is.
    pub kind: DeviceKind,
    /// The driver's name and version. May be empty.
    pub driver: String,
    /// Invocations in a subgroup, where every kernel gets the same number.
    pub subgroup_size: Option<u32>,
    /// What modules are compiled for.
    pub target: Target,
}

impl DeviceInfo {
    /// A description with no driver name and no fixed subgroup size.
    pub fn new(backend: Backend, name: impl Into<String>, kind: DeviceKind, target: Target) -> Self {
        Self { backend, name: name.into(), kind, driver: String::new(), subgroup_size: None, target }
    }
}
