//! What the compiler makes of images: sampling, formats, handles, OpenCL's images, the checker and printed interfaces.

mod builder;
mod checker;
mod formats;
mod handles;
mod interface;
mod opencl;
mod sampling;

use anyspv::{Backend, Feature, Gpu, Kernel, Module, Options};

use crate::devices;

/// A kernel on one device, in one way.
pub struct Way {
    pub name: String,
    pub gpu: &'static Gpu,
    pub kernel: Kernel,
}

/// The module on every device, and on Vulkan once more with its images in buffers.
fn ways(module: &Module) -> Vec<Way> {
    let load = |gpu: &'static Gpu, options: &Options, how: &str| {
        let name = format!("{}{how}", gpu.info().backend);
        let kernel = gpu.load_with(module, options).unwrap_or_else(|error| panic!("{name}: {error}"));
        Way { name, gpu, kernel }
    };
    let vulkan = devices::all().iter().filter(|gpu| gpu.info().backend == Backend::Vulkan);
    let emulated = vulkan.map(|gpu| load(gpu, &Options::new().without(Feature::Images), " without images"));
    devices::all().iter().map(|gpu| load(gpu, &Options::new(), "")).chain(emulated).collect()
}
