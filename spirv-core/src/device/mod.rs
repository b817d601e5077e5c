//! Running kernels: the trait that backends implement, and the checked, typed layer above it.
//!
//! A [`Dispatch`] gathers arguments, `launch` checks them and fits them to the compiled code, and `plan` turns that
//! into a backend's commands, with a barrier wherever `hazards` finds a conflict. `queue` gathers commands into
//! submissions and `completion` ends them, on the thread that waits or else on the `worker`. `handles`, `image_launch`
//! and `image_plan` do the first three steps for images.

pub mod backend;
mod batch;
mod buffer;
mod cache;
mod completion;
mod dispatch;
mod element;
mod exit;
mod fence;
mod gpu;
mod handles;
mod hazards;
mod image;
mod image_launch;
mod image_plan;
mod indirect;
mod kernel;
mod launch;
mod log;
mod names;
mod overlaps;
mod plan;
mod pool;
mod prints;
mod queue;
mod recorder;
mod replay;
mod scratch;
mod shape;
mod snapshot;
mod transfer;
mod worker;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use batch::Batch;
pub use buffer::Buffer;
pub use dispatch::{Dispatch, Extent};
pub use fence::Fence;
pub use gpu::Gpu;
pub use image::Image;
pub use kernel::Kernel;
pub use recorder::Recorder;
pub use replay::Replay;
pub use shape::ImageShape;
pub use snapshot::Snapshot;

/// No lock here guards an invariant that a panic could leave broken.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
