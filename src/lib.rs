//! Runs one SPIR-V compute module, with the same answer, on Vulkan, Level Zero and wgpu.

pub use spirv_core::*;
