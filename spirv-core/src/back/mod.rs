//! Writers: from the IR to what a target takes.

#[cfg(feature = "naga")]
pub mod naga;
pub mod spirv;
