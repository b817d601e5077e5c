//! Tests through the public API, on every device of the enabled backends.

mod builder;
mod canaries;
mod cpu;
mod devices;
mod disassembly;
mod examples;
mod functions;
mod generated;
mod glsl_functions;
mod goldilocks;
#[cfg(feature = "naga")]
mod growth;
mod images;
mod kernel_flavour;
mod legalizer;
mod matrices;
mod nox;
mod numbers;
mod opencl;
#[cfg(feature = "ops")]
mod ops;
#[cfg(feature = "naga")]
mod runtime;
mod tools;
#[cfg(feature = "naga")]
mod typed;
#[cfg(feature = "wgpu")]
mod wgpu;
#[cfg(feature = "naga")]
mod wgsl;
#[cfg(feature = "naga")]
mod wgsl_input;
