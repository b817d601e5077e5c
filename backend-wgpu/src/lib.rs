//! The wgpu backend of anyspv.
