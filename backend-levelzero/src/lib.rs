//! The Level Zero backend of anyspv. It needs the loader, and a driver that compiles SPIR-V.
//!
//! It has been tested on a driver of our own over Intel's CPU OpenCL, and on Intel's GPU driver without hardware. It
//! has not run on an Intel GPU.
//!
//! Choices, and their price:
//! - Only regular command lists, barriers and fences are used, which every driver has. An immediate list would make
//!   a lone dispatch cheaper.
//! - A list cannot be in flight twice, so a batch that is submitted again before it has run is recorded again.
//! - Every batch has a barrier at both ends, so only commands within one batch overlap.
//! - Buffers live in device memory and are reached through staging buffers. A device that shares the
//!   host's memory pays for one more copy than it needs.
//! - Opening a device builds [`Module::placeholder`](spirv_core::Module::placeholder). A driver whose compiler is
//!   missing is then refused at once, and every other pays for one small build.
//!
//! ```no_run
//! let gpu = backend_levelzero::open(0)?;
//! assert_eq!(gpu.upload(&[1u32, 2, 3])?.to_vec()?, [1, 2, 3]);
//! # Ok::<(), spirv_core::Error>(())
//! ```

mod adopt;
mod batch;
mod buffer;
mod context;
mod device;
mod discovery;
mod error;
mod fence;
mod kernel;
mod profile;
mod queue;

pub use adopt::{Application, adopt, adopt_buffer};
pub use discovery::{devices, open};
pub use level_zero_sys as sys;
pub use spirv_core;
