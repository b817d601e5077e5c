//! Images, their views and their samplers. Each check takes a device, so that adopted ones can be put through it too.

#[cfg(any(feature = "vulkan", feature = "wgpu"))]
mod adoption;
mod errors;
mod kernels;
mod transfers;

use anyspv::{Gpu, Kernel};

use super::load;

/// Declares a test on every device for each of these checks.
macro_rules! on_every_device {
    ($($check:ident),* $(,)?) => {
        mod on_every_device {
            $(#[test]
            fn $check() {
                crate::runtime::on_each_device(super::$check);
            })*
        }
    };
}
use on_every_device;

/// A kernel of one invocation in each workgroup, which it knows as `id`.
fn kernel(gpu: &Gpu, bindings: &[&str], body: &str) -> Kernel {
    let declare = |(number, binding)| format!("@group(0) @binding({number}) var{binding};\n");
    let declarations: String = bindings.iter().enumerate().map(declare).collect();
    load(
        gpu,
        &format!("{declarations} @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {{ {body} }}"),
    )
}

/// Bytes that repeat only after 251, none of them zero.
fn pattern(len: u64) -> Vec<u8> {
    (0..len).map(|at| (at * 37 % 251 + 1) as u8).collect()
}
