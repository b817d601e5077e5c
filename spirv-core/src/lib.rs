//! Emits and legalizes SPIR-V kernels and shaders, and defines the device that runs the kernels.
//!
//! The rule for every input is *the right answer, or a refusal that names the cause*. Data flows one way:
//! `front` reads a [`Module`] into a private IR, `passes` fit it to a [`Target`], `back` writes it out as a
//! [`Legalized`] module, and a [`backend`] loads that.
//!
//! Choices, and their price:
//! - A function is inlined if it has a barrier or a pointer argument that cannot become values. Those then need no
//!   analysis across functions; such code can grow, up to a stated limit.
//! - Values are scalars and short vectors, and pointers are byte offsets. Each target then needs few rules; the
//!   output keeps a module's interface and names, but not its matrix types.
//! - The IR is private, so that it can change without breaking a user.
//!
//! The default features `builder`, `nox` and `runtime` each add a part. Without them this is the compiler alone.

#![deny(unsafe_code)]

mod abi;
mod back;
#[cfg(feature = "builder")]
pub mod builder;
#[cfg(feature = "runtime")]
pub mod cpu;
mod data_type;
#[cfg(feature = "runtime")]
mod device;
mod error;
mod float8;
mod formulas;
mod front;
mod host;
mod image;
mod ir;
mod legalized;
pub mod limits;
mod module;
#[cfg(feature = "nox")]
pub mod nox;
mod number;
mod options;
mod passes;
mod pipeline;
mod printing;
mod reflection;
mod report;
mod scalar;
mod spv;
mod stack;
mod stage;
mod target;
pub mod typed;
mod workarounds;

pub use abi::{LevelLayout, Slot, SlotSource, TableEntry, TableEntryKind, TexelLayout};
pub use data_type::{ArrayType, DataType, Field, StructType};
#[cfg(feature = "runtime")]
pub use device::backend::{Backend, DeviceInfo, DeviceKind};
#[cfg(feature = "runtime")]
pub use device::{
    Batch, Buffer, Dispatch, Extent, Fence, Gpu, Image, ImageShape, Kernel, Recorder, Replay, Snapshot, backend,
};
pub use error::{Error, Result};
pub use float8::{E4M3, E5M2};
pub use image::{AddressMode, Border, Compare, Filter, Sampler};
pub use image::{Dimension, Encoding, Format, FormatSupport, FormatUses, ImageClass, ImageType, ImageUse, Texel};
pub use legalized::Legalized;
pub use module::Module;
pub use number::{Number, ScalarType};
pub use options::Options;
pub use pipeline::PassTrace;
pub use reflection::{Access, Binding, BindingKind, Member, PushConstant, Reflection, SpecConstant};
pub use report::Change;
pub use stage::{Interpolation, SamplePoint, Semantic, Stage, StageBuiltin, Varying};
pub use target::{Feature, Features, Flavour, Limits, MatrixShape, Target};
pub use workarounds::Workarounds;
