//! Tests through the public API, on every device of the enabled backends.

mod builder;
mod devices;
mod disassembly;
mod examples;
mod goldilocks;
mod nox;
mod canaries;
mod cpu;
mod devices;
mod generated;
mod opencl;
mod tools;
#[cfg(feature = "naga")]
mod runtime;
