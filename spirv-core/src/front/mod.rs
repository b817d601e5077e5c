//! Everything that makes a module, or reads one into the IR.

mod expand;
pub mod spirv;
#[cfg(feature = "naga")]
pub mod wgsl;
