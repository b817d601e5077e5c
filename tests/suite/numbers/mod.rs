//! Doubles in software, and the floats of fewer than 32 bits.

mod conversions;
mod doubles;
mod interface;

use anyspv::{Backend, Feature, Gpu, Kernel, Module, Options, Target};

use crate::devices;

/// A kernel on a device, and how it got there.
pub struct Loaded {
    pub gpu: &'static Gpu,
    pub kernel: Kernel,
    pub setting: String,
}

fn without(features: &[Feature]) -> Options {
    features.iter().fold(Options::new(), |options, &feature| options.without(feature))
}

/// Loads the module without `features`. The CPU device emulates nothing, so it gets Vulkan's code.
fn load(gpu: &'static Gpu, module: &Module, features: &[Feature]) -> Loaded {
    let (options, setting) = (without(features), format!("{} without {features:?}", gpu.info().backend));
    let kernel = match gpu.info().backend {
        Backend::Cpu if !features.is_empty() => {
            let code = module.legalize(&Target::vulkan_1_3(), &options).unwrap();
            gpu.load(&Module::from_words(code.spirv().unwrap()).unwrap())
        }
        _ => gpu.load_with(module, &options),
    };
    Loaded { gpu, kernel: kernel.unwrap_or_else(|error| panic!("{setting}: {error}")), setting }
}

pub fn on_each_device(module: &Module, features: &[Feature]) -> Vec<Loaded> {
    devices::all().iter().map(|gpu| load(gpu, module, features)).collect()
}

/// The module on each device, and with doubles in software on the CPU device, where compiling so much costs least.
pub fn with_software_doubles_too(module: &Module) -> Vec<Loaded> {
    let cpu = devices::all().iter().filter(|gpu| gpu.info().backend == Backend::Cpu);
    on_each_device(module, &[]).into_iter().chain(cpu.map(|cpu| load(cpu, module, &[Feature::Float64]))).collect()
}
