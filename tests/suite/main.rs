//! Tests through the public API, on every device of the enabled backends.

mod devices;
mod opencl;
