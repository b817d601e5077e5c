//! The Vulkan backend of anyspv. It needs Vulkan 1.1, and uses what else a device offers.
//!
//! Choices, and their price:
//! - Buffers live in device memory and are reached through staging buffers. A device that shares the host's memory
//!   pays for one more copy than it needs.
//! - A global barrier goes between two batches in flight, so only commands within one batch overlap.
//! - Work goes to a queue that cannot draw, where there is one, as its submissions are cheaper.
//! - Images stay in the layout `GENERAL`, which may cost some devices their compression. A queue that cannot draw
//!   cannot fill a depth image, so there a buffer stands in for one.
//! - Timestamps belong to a submission, so a timed batch is recorded anew for each.
//! - The loader and one instance stay until the process ends.
//!
//! ```no_run
//! let gpu = backend_vulkan::open(0)?;
//! assert_eq!(gpu.upload(&[1u32, 2, 3])?.to_vec()?, [1, 2, 3]);
//! # Ok::<(), spirv_core::Error>(())
//! ```

mod adopt;
mod batch;
mod buffer;
mod capabilities;
mod commands;
mod context;
mod descriptors;
mod device;
mod discovery;
mod error;
mod features;
mod fence;
mod float_modes;
mod formats;
mod held;
mod image;
mod kernel;
mod labels;
mod matrices;
mod newer;
mod profile;
mod queue;
mod samplers;

pub use adopt::{Application, adopt, adopt_buffer, adopt_image};
pub use ash;
pub use discovery::{devices, open};
pub use spirv_core;
