//! Tests through the public API, on every device of the enabled backends.

mod builder;
mod devices;
mod disassembly;
mod examples;
mod goldilocks;
mod nox;
mod opencl;
