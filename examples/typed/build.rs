//! Turns the kernel into Rust, and fails the build if Vulkan or WebGPU would refuse it.

use anyspv::Target;
use anyspv::typed::Generator;

fn main() {
    Generator::new().target(Target::vulkan_1_1()).target(Target::wgsl()).build("kernels/particles.wgsl");
}
