//! Buffers, dispatches, batches and fences, on every device.

mod arguments;
mod barriers;
mod batches;
mod buffers;
mod cache;
mod drivers;
mod futures;
mod images;
mod indirect;
mod lifetimes;
mod overlaps;
mod printing;
#[cfg(target_os = "linux")]
mod processes;
mod queue;
mod scribe;
mod types;
#[cfg(feature = "vulkan")]
mod vulkan;

use anyspv::{Buffer, Dispatch, Gpu, Kernel, Module, Result};

/// `y = a * x + y`, for as many elements as both have.
const AXPY: &str = "
    struct Constants { a: u32 }
    var<immediate> constants: Constants;
    @group(0) @binding(0) var<storage, read> x: array<u32>;
    @group(1) @binding(2) var<storage, read_write> y: array<u32>;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
        if id.x < min(arrayLength(&x), arrayLength(&y)) { y[id.x] += constants.a * x[id.x]; }
    }";

fn load(gpu: &Gpu, source: &str) -> Kernel {
    gpu.load(&Module::from_wgsl(source).unwrap()).unwrap()
}

fn axpy(kernel: &Kernel, a: u32, x: &Buffer<u32>, y: &Buffer<u32>) -> Dispatch {
    kernel.bind("x", x).bind("y", y).push("a", a).threads(y.len())
}

/// Runs `test` on each device, saying which, for when it fails.
fn on_each_device(test: impl Fn(&Gpu) -> Result<()>) {
    for gpu in crate::devices::all() {
        println!("on {gpu:?}");
        test(gpu).unwrap();
    }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "`{message}` does not say `{words}`");
}
