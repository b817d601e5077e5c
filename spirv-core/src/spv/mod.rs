//! SPIR-V as words: the framing of a module, the grammar, the assembler and the disassembler. It knows no IR.

pub mod assembler;
mod binary;
mod disassembly;
pub mod grammar;
pub mod image;

pub use binary::{Binary, EntryPoint, Instruction};
pub use disassembly::disassemble;
