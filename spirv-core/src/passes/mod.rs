//! The passes, each from IR to IR. They know neither readers nor writers; `pipeline` puts them in order.
//!
//! A pass is a function `run` in a file of its own, whose header says what it guarantees.

pub mod bind_interface;
pub mod bind_reference;
pub mod constant_tables;
mod context;
pub mod cse;
mod data_types;
pub mod dce;
pub mod decide_aliasing;
pub mod detect_cut_loops;
pub mod diagnose;
pub mod emulate;
pub mod features;
pub mod flatten;
pub mod guard_arithmetic;
pub mod guard_bounds;
pub mod guard_functions;
#[cfg(test)]
mod guard_tests;
pub mod images;
pub mod inline;
pub mod join_overlaps;
pub mod keep_ieee;
pub mod linear_workgroup;
pub mod lower_exits;
pub mod lower_kernel;
pub mod lower_prints;
pub mod lower_subgroups;
pub mod matrices;
pub mod mem2reg;
mod opaque_zero;
pub mod order_memory;
pub mod outline_callbacks;
pub mod pointers;
pub mod reflect;
pub mod report_reading;
pub mod round_halves;
pub mod simplify;
pub mod size_local_arguments;
pub mod software_math;
pub mod split_descriptor_arrays;
pub mod stages;
mod uniformity;
pub mod wgsl;
pub mod zero_memory;

pub use context::Context;
