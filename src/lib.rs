//! Runs one SPIR-V compute module, with the same answer, on Vulkan, Level Zero and wgpu.
//!
//! The cargo features `vulkan`, `levelzero` and `wgpu` each add a backend. None is on by default, and with none the CPU
//! device runs everything. Drivers are loaded at run time, so building needs no SDK. The default features
//! `builder`, `nox` and `runtime` add all that is not the compiler, and `ops` adds tuned primitives such as sorting.
//!
//! ```
//! use anyspv::builder::Builder;
//!
//! // A module may also come from `Module::from_spirv`, in Vulkan's flavour or OpenCL's.
//! let b = Builder::new("square", [64, 1, 1]);
//! b.buffer::<u32>("data").at(b.global_id().x()).update(|x| x * x);
//! let module = b.finish()?;
//!
//! let gpu = anyspv::open()?;
//! let data = gpu.upload(&[1u32, 2, 3])?;
//! gpu.run(gpu.load(&module)?.bind("data", &data).threads(data.len()))?;
//! assert_eq!(data.to_vec()?, [1, 4, 9]);
//! # Ok::<(), anyspv::Error>(())
//! ```

#[cfg(feature = "runtime")]
mod open;

#[cfg(all(doctest, feature = "naga"))]
#[doc = include_str!("../README.md")]
struct ReadmeExample;

#[cfg(feature = "levelzero")]
pub use backend_levelzero as levelzero;
#[cfg(feature = "vulkan")]
pub use backend_vulkan as vulkan;
#[cfg(feature = "wgpu")]
pub use backend_wgpu as wgpu;
#[cfg(feature = "runtime")]
pub use open::{devices, open, open_async, open_backend, open_device};
#[cfg(feature = "ops")]
pub use ops;
#[cfg(feature = "builder")]
pub use spirv_core::builder;
#[cfg(feature = "nox")]
pub use spirv_core::nox;
pub use spirv_core::{
    Access, Binding, BindingKind, Change, E4M3, E5M2, Error, Feature, Features, Flavour, Interpolation, Legalized,
    Limits, MatrixShape, Member, Module, Number, Options, PassTrace, PushConstant, Reflection, Result, SamplePoint,
    ScalarType, Semantic, Slot, SlotSource, SpecConstant, Stage, StageBuiltin, Target, Varying, Workarounds, limits,
};
pub use spirv_core::{AddressMode, Border, Compare, Filter, Sampler};
pub use spirv_core::{ArrayType, DataType, Field, StructType, typed};
#[cfg(feature = "runtime")]
pub use spirv_core::{
    Backend, Batch, Buffer, DeviceInfo, DeviceKind, Dispatch, Extent, Fence, Gpu, Image, ImageShape, Kernel, Recorder,
    Replay, Snapshot, cpu,
};
pub use spirv_core::{Dimension, Encoding, Format, FormatSupport, FormatUses, ImageClass, ImageType, ImageUse, Texel};
pub use spirv_core::{LevelLayout, TableEntry, TableEntryKind, TexelLayout};
