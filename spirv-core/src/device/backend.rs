//! The contract between anyspv and a backend. Only the author of a backend needs it.
//!
//! All checking happens above this trait, once. A backend may rely on every handle being its own, every range lying
//! inside its buffer, and every limit of its [`Target`] being kept.
//!
//! All bookkeeping happens above it too: sharing submissions, reusing and zeroing memory, staging transfers, bounding
//! the work in flight, and keeping that work's batch and fence until it is done. So no call here waits for the
//! device, but for [`RawFence::wait`].

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;

use super::buffer::Span;
pub use super::exit::DriverGuard;
use super::pool::Allocation;
use crate::{Buffer, Error, Feature, Format, FormatUses, Gpu, Image, ImageShape, Legalized, Result, Sampler, Target};

/// One device with one in-order queue: each submission sees the effects of all earlier ones.
pub trait Device: Any + Send + Sync {
    /// What the device is, and what to compile for.
    fn info(&self) -> &DeviceInfo;

    /// Whether the queue is an application's. Each command is then submitted before the call that gave it returns.
    fn is_adopted(&self) -> bool;

    /// How many submissions may be in flight, unless the queue is adopted. Further work is held back.
    fn max_in_flight(&self) -> usize {
        32
    }

    /// A buffer with any contents. `size` is a positive multiple of 16.
    fn allocate(&self, size: u64, memory: Memory) -> Result<Arc<dyn RawBuffer>>;

    /// An image with every use that the target claims for its format, among which is [`FormatUses::FETCH`]. Its first
    /// command is a [`Command::ClearImage`]. `None` says that the device has no such image, and a buffer stands in.
    fn create_image(&self, _format: Format, _shape: ImageShape) -> Result<Option<Arc<dyn RawImage>>> {
        Ok(None)
    }

    /// What the `row_pitch` of a [`Command::CopyImage`] must be a multiple of: a power of two.
    fn row_alignment(&self) -> u32 {
        1
    }

    /// Builds a kernel from code that was legalized for this device's target.
    ///
    /// `cached` is given if the application keeps pipelines. It is empty, or holds what this driver left in it for the
    /// same code. The backend replaces it with what would speed up the next build, if the driver offers anything.
    fn load(&self, code: &Legalized, cached: Option<&mut Vec<u8>>) -> Result<Arc<dyn RawKernel>>;

    /// Records commands, perhaps none. The batch keeps alive what they name.
    fn record(&self, commands: &[Command], reuse: Reuse) -> Result<Arc<dyn RawBatch>>;

    /// Queues a batch. One thread calls this at a time. `is_idle` says that the host has seen all our earlier work end.
    fn submit(&self, batch: &Arc<dyn RawBatch>, is_idle: bool) -> Result<Arc<dyn RawFence>>;
}

/// The error for a `call` that would block where no thread can. `instead` is what to await.
pub fn would_block(call: &str, instead: &str) -> Error {
    Error::unsupported(format!("{call} in a browser"), format!("it would block; await {instead} instead"), None)
}

/// How often a batch is submitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reuse {
    /// Once.
    Once,
    /// Any number of times, even while a submission of it is in flight.
    Replayed,
}

/// The backend's own device under `gpu`, if it is a `D`.
pub fn downcast<D: Device>(gpu: &Gpu) -> Option<&D> {
    (gpu.queue.device() as &dyn Any).downcast_ref()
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
    Ok(Buffer::from_span(
        Span { queue: gpu.queue.clone(), allocation: Allocation::unpooled(raw, capacity), capacity, offset: 0, size },
        len,
    ))
}

/// Makes an image of a backend's own. One that `is_new` has no contents yet, and is zeroed as
/// [`Device::create_image`] describes.
///
/// # Safety
/// `raw` must be an image of the device under `gpu` with that format and shape, and share its texels with no other.
#[expect(unsafe_code, reason = "declares an obligation; there is no unsafe block")]
pub unsafe fn wrap_image(
    gpu: &Gpu,
    raw: Arc<dyn RawImage>,
    format: Format,
    shape: ImageShape,
    is_new: bool,
) -> Result<Image> {
    let target = &gpu.info().target;
    if !target.has(Feature::Images) || !target.formats.of(format).contains(FormatUses::FETCH) {
        return Err(Error::unsupported(format!("an image of {format}"), "this device and queue cannot use one", None));
    }
    shape.check()?;
    shape.packed(format, 1)?;
    let image = Image::native(&gpu.queue, raw, format, shape);
    if is_new {
        super::image_plan::initialize(&image)?;
    }
    Ok(image)
}

/// A backend's image. It keeps its device alive.
pub trait RawImage: Any + Send + Sync {}

/// A backend's buffer. It keeps its device alive.
pub trait RawBuffer: Any + Send + Sync {
    /// The address of its first byte, on a device with [`Feature::PhysicalAddresses`](crate::Feature).
    fn address(&self) -> Option<u64> {
        None
    }

    /// Whether the host can [`read`](Self::read) and [`write`](Self::write) it. Memory for staging need not say so.
    fn is_mapped(&self) -> bool {
        false
    }

    /// Whether the host can [`write`](Self::write) it, though reading may be slow.
    fn is_writable(&self) -> bool {
        self.is_mapped()
    }

    /// Whether so many texels from this byte can be a [`RawHandle::Texels`], in a format that the target claims for it.
    fn has_texel_view(&self, _offset: u64, _texels: u32, _is_storage: bool) -> bool {
        false
    }

    /// Copies from a mapped or a [`Memory::Readback`] buffer. No work in flight uses it, and no thread writes it.
    fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<()>;

    /// Copies into a writable or a [`Memory::Upload`] buffer. No work in flight and no other thread uses those bytes.
    fn write(&self, offset: u64, bytes: &[u8]) -> Result<()>;
}

/// A backend's kernel. It keeps its device alive.
pub trait RawKernel: Any + Send + Sync {}

/// A backend's recorded commands. It keeps its device alive.
pub trait RawBatch: Any + Send + Sync {}

/// One submission.
pub trait RawFence: Send + Sync {
    /// Sleeps for at most `timeout`, which is at most [`DriverGuard::NAP`], and says whether the work is done. A zero
    /// timeout polls.
    fn wait(&self, timeout: Duration) -> Result<bool>;

    /// Calls `ended` once [`wait`](Self::wait) no longer says `false`, here or for any earlier submission.
    ///
    /// It is used only on WebAssembly, where every wait is a poll. The default suits work that ends within
    /// [`Device::submit`].
    fn on_end(&self, ended: Box<dyn FnOnce() + Send>) {
        ended();
    }

    /// For finished work, the time from its first [`Command::Timestamp`] to each. Empty if the device has no timer.
    fn timestamps(&self) -> Result<Vec<Duration>>;
}

/// Where a buffer lives, and what it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Memory {
    /// Where kernels are fastest.
    Device,
    /// The same, for a buffer that also gives [`Groups::Indirect`].
    Indirect,
    /// The same, for a small buffer, and where there is a choice one that [the host can write](RawBuffer::is_writable).
    Small,
    /// Host memory that the device can copy to and from at full speed. A backend without any may use `Device`.
    Host,
    /// The host writes it, and the device copies from it.
    Upload,
    /// The device copies whole words to it, and the host reads it.
    Readback,
}

/// The workgroups of a dispatch along each axis. They are within the limits.
#[derive(Clone)]
pub enum Groups {
    /// At least one along each axis.
    Direct([u32; 3]),
    /// Three words on the device, which may be zeros.
    Indirect(RawRange),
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

/// Some levels and layers of an image. Neither range is empty.
#[derive(Clone)]
#[non_exhaustive]
pub struct RawView {
    /// The image.
    pub image: Arc<dyn RawImage>,
    /// The levels.
    pub levels: Range<u32>,
    /// The layers. A volume has one.
    pub layers: Range<u32>,
}

impl RawView {
    /// The backend's own image, if it is an `I`.
    pub fn downcast<I: RawImage>(&self) -> Option<&I> {
        (&*self.image as &dyn Any).downcast_ref()
    }
}

/// What is bound at a descriptor that is no buffer.
#[derive(Clone)]
#[non_exhaustive]
pub enum RawHandle {
    /// An image, to be viewed as its slot declares. A storage image has one level.
    Image(RawView),
    /// A texel buffer.
    Texels(RawRange, Format),
    /// A sampler with normalized coordinates, levels from 0 to 32, and only the modes that the target claims. It has a
    /// comparison exactly if its slot compares.
    Sampler(Sampler),
}

/// Which way a [`Command::CopyImage`] goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The buffer is read, and the image written.
    ToImage,
    /// The image is read, and the buffer written.
    ToBuffer,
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
        /// A range for each buffer among [`Legalized::slots`] in order, and for each element of a slot that is an array.
        /// Each is aligned as the limits ask, and is at least its slot's `min_size`.
        buffers: Vec<RawRange>,
        /// The same for the other slots. Only a target with [`Feature::Images`] has any.
        handles: Vec<RawHandle>,
        /// [`Legalized::push_size`] bytes.
        push: Vec<u8>,
        /// How many workgroups.
        groups: Groups,
        /// What debuggers and profilers should call it.
        label: Option<Arc<str>>,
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
    /// Copies between one whole level of some layers of an image, and a buffer.
    #[non_exhaustive]
    CopyImage {
        /// The rows, with no gap between layers or slices. It starts on a multiple of four bytes and of a texel.
        buffer: RawRange,
        /// The bytes from one row to the next: a multiple of a texel, of [`Device::row_alignment`], and for depths of 4.
        row_pitch: u32,
        /// The texels in the image.
        view: RawView,
        /// Which of the two is written.
        direction: Direction,
    },
    /// Sets texels to zero.
    #[non_exhaustive]
    ClearImage {
        /// What is written.
        view: RawView,
        /// Whether this is the first command on the image, and the view all of it.
        is_new: bool,
    },
    /// Later commands depend on earlier ones. Commands with no barrier between them may overlap or be reordered.
    /// Order between batches is the backend's to keep.
    Barrier,
    /// Notes the time at which all earlier commands are done.
    Timestamp,
}

/// The API through which a device is driven.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// Vulkan 1.1 or later.
    Vulkan,
    /// Intel's oneAPI Level Zero.
    LevelZero,
    /// wgpu, over Vulkan, Metal, DirectX 12 or a browser's WebGPU.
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
