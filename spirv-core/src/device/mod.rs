//! Running kernels: the trait that backends implement, and the checked, typed layer above it.

pub mod backend;
