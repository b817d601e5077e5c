//! Running kernels: the trait that backends implement, and the checked, typed layer above it.
//!
//! A [`Dispatch`] gathers arguments, `launch` checks them and fits them to the compiled code, and a [`Recorder`] turns
//! that into a backend's commands, with a barrier wherever `hazards` finds a conflict.

pub mod backend;
mod batch;
mod buffer;
mod cut_loops;
mod dispatch;
mod exit;
mod gpu;
mod hazards;
mod kernel;
mod launch;
mod names;
mod overlaps;
mod recorder;

pub use batch::{Batch, Fence};
pub use buffer::Buffer;
pub use dispatch::{Dispatch, Extent};
pub use gpu::Gpu;
pub use kernel::Kernel;
pub use recorder::Recorder;
