//! The passes that only WGSL needs.

pub mod default_limits;
pub mod exact_floats;
pub mod fallthrough;
pub mod memory_order;
pub mod narrow_results;
pub mod raise_sizes;
pub mod regroup_bits;
pub mod signed_atomics;
