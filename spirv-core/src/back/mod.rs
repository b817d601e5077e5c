//! Writers: from the IR to what a target takes.

pub mod disassembly;
#[cfg(feature = "naga")]
pub mod naga;
pub mod spirv;
