//! Any bytes are refused with a cause, or become code for each target that can be read again.

#![no_main]

use anyspv::{Error, Feature, Module, Options, Target};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(module) = Module::from_spirv(bytes) else { return };
    let Some(entry) = module.entry_points().next() else { return };
    let options = Options::new().entry(entry);
    if succeeded(module.reflect(&options)).is_none() {
        return;
    }
    let narrow = [Feature::Int64, Feature::Int16, Feature::Int8, Feature::Storage8, Feature::RobustBuffers];
    let narrow = narrow.into_iter().fold(Target::vulkan_1_1(), Target::without);
    for target in [Target::vulkan_1_3(), narrow, Target::level_zero(), Target::wgsl()] {
        let Some(code) = succeeded(module.legalize(&target, &options)) else { continue };
        match code.spirv() {
            Some(words) => drop(Module::from_words(words).expect("our own output is well framed")),
            None => drop(succeeded(code.wgsl())),
        }
    }
});

/// A refusal is fine. An internal error means that the verifier caught what the reader should have refused.
fn succeeded<T>(result: anyspv::Result<T>) -> Option<T> {
    if let Err(error @ Error::Internal { .. }) = &result {
        panic!("{error}");
    }
    result.ok()
}
