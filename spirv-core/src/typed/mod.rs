//! Typed kernels: a module turned into Rust at build time, so that a missing binding or a wrong type fails to compile.
//!
//! ```no_run
//! // build.rs
//! spirv_core::typed::build("kernels/saxpy.wgsl");
//! ```
//!
//! ```text
//! include!(concat!(env!("OUT_DIR"), "/saxpy.rs"));
//!
//! let kernel = saxpy::main::Kernel::load(&gpu)?;
//! gpu.run(kernel.dispatch(saxpy::main::Arguments { x: &x, y: &y, a: 2.0 }).threads(x.len()))?;
//! ```
//!
//! The generated module embeds the user's, which each device compiles for itself as always. It has a `#[repr(C)]` type
//! for each struct in a buffer, with the padding as fields, and an inner module for each entry point. It has no
//! `unsafe`: deriving [`Pod`](::bytemuck::Pod) proves that the fields leave no gap.
//!
//! [`Generator`] needs only the compiler. The rest of this module is what generated code uses.

mod cargo;
mod entry;
mod generator;
#[cfg(feature = "runtime")]
mod load;
mod names;
mod padding;
mod source;
mod structs;
#[cfg(feature = "runtime")]
mod with_header;

pub use cargo::build;
pub use generator::{Generator, Refusal};
#[doc(no_inline)]
pub use half::{bf16, f16};
#[cfg(feature = "runtime")]
pub use load::load_compatible;
pub use padding::Padding;
#[cfg(feature = "runtime")]
pub use with_header::WithHeader;

/// For generated code, which then needs no dependency of its own. rustdoc would show a crate that was exported whole.
#[doc(hidden)]
pub mod bytemuck {
    pub use bytemuck::*;
}
