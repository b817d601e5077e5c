//! Runs one SPIR-V compute module, with the same answer, on Vulkan, Level Zero and wgpu.
//!
//! The cargo features `vulkan`, `levelzero` and `wgpu` each add a backend. None is on by default, and with none the CPU
//! device runs everything. Drivers are loaded at run time, so building needs no SDK.

mod open;

#[cfg(feature = "levelzero")]
pub use backend_levelzero as levelzero;
#[cfg(feature = "vulkan")]
pub use backend_vulkan as vulkan;
#[cfg(feature = "wgpu")]
pub use backend_wgpu as wgpu;
pub use open::{devices, open, open_backend, open_device};
pub use spirv_core::{
    Access, Backend, Batch, Binding, BindingKind, Buffer, Change, DeviceInfo, DeviceKind, Dispatch, Error, Extent,
    Feature, Features, Fence, Flavour, Gpu, Kernel, Legalized, Limits, Module, Number, Options, PushConstant, Recorder,
    Reflection, Result, ScalarType, Slot, SlotSource, SpecConstant, Target, builder, cpu, limits, nox,
};
