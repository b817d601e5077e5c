//! Writers: from the IR to what a target takes.

pub mod disassembly;
