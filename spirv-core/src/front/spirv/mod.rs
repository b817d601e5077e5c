//! The SPIR-V reader.

mod binary;

pub use binary::{Binary, Instruction};
