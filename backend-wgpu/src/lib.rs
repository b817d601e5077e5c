//! The wgpu backend of anyspv, over Vulkan, Metal, DirectX 12 or a browser's WebGPU.
//!
//! Choices, and their price:
//! - A kernel is a `naga::Module` that spirv-core builds, so it means the same on every API under wgpu. Whatever WGSL
//!   cannot say is emulated or refused.
//! - wgpu's index and division checks are off, as ours are already in the code. Its bound on loops stays on for Metal
//!   and DirectX, whose compilers may drop a guard that follows an endless loop.
//! - wgpu cannot replay commands, so a batch keeps its bind groups and is encoded anew for each submission. wgpu also
//!   places the barriers, one before each dispatch that binds a writable buffer again.
//! - wgpu moves only whole words. Other copies, and fills with anything but zero, run a small kernel.
//! - wgpu copies nothing into a texture of 32-bit depths, so a buffer stands in for one of ours.
//! - A browser answers only from its event loop. An error in any call there is the outcome of the next submission.
//!
//! wgpu's own environment variables, such as `WGPU_BACKEND` and `WGPU_VALIDATION`, apply. wgpu passes labels on to a
//! debugger under `WGPU_DEBUG=1`.
//!
//! ```no_run
//! let gpu = backend_wgpu::open(0)?;
//! assert_eq!(gpu.upload(&[1u32, 2, 3])?.to_vec()?, [1, 2, 3]);
//! # Ok::<(), spirv_core::Error>(())
//! ```

mod adopt;
mod batch;
mod buffer;
mod bytes;
mod context;
mod device;
mod discovery;
mod error;
mod fence;
mod formats;
mod guarded;
#[cfg_attr(target_family = "wasm", path = "host/browser.rs")]
#[cfg_attr(not(target_family = "wasm"), path = "host/native.rs")]
mod host;
mod image;
mod kernel;
mod samplers;

pub use adopt::{adopt, adopt_buffer, adopt_texture};
pub use discovery::{FEATURES, devices, open, open_async};
pub use {spirv_core, wgpu};
