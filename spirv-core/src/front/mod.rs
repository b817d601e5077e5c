//! Everything that makes a module, or reads one into the IR.

pub mod builder;
mod expand;
pub mod nox;
pub mod spirv;
mod structurize;
#[cfg(feature = "naga")]
pub mod wgsl;
