//! Tuned primitives for every device: reductions, scans, compaction, sorting, matrix products, and the NTT and Merkle
//! root over the Goldilocks field.
//!
//! ```
//! # let gpu = spirv_core::cpu::Config::new().open()?;
//! let (x, total) = (gpu.upload(&[3u32, 1, 2])?, gpu.buffer(1)?);
//! ops::sort(&gpu, &x)?;
//! ops::sum(&gpu, &x, &total)?;
//! assert_eq!((x.to_vec()?, total.to_vec()?), (vec![1, 2, 3], vec![6]));
//! # Ok::<(), spirv_core::Error>(())
//! ```
//!
//! What holds for all of them:
//! - The first argument is a [`Queue`]: a device, which runs the work without waiting for it, or a recorder.
//! - A buffer may be any range, and larger than one binding. One that is written must overlap no other argument.
//! - Lengths must fit exactly. A mistake is an [`Error`](spirv_core::Error) that names the argument, and queues nothing.
//! - Temporaries come from the device's pool, and kernels are compiled at their first use.
//!
//! The kernels are written with the public builder, and run with every guard on.

#![forbid(unsafe_code)]

mod compact;
mod element;
mod group;
mod job;
mod matmul;
mod merkle;
mod modules;
mod ntt;
mod queue;
mod reduce;
mod scan;
mod sort;
mod units;

pub use compact::compact;
pub use element::Element;
pub use matmul::{Factor, Shape, matmul};
pub use merkle::merkle_root;
pub use ntt::{inverse_ntt, inverse_ntt_rows, ntt, ntt_rows};
pub use queue::Queue;
pub use reduce::{argmax, argmin, max, min, sum};
pub use scan::{exclusive_scan, scan};
pub use sort::{Key, sort, sort_pairs};
