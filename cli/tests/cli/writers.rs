//! What wgpu does with a module on Metal and DirectX, as far as it can be done without them.

use anyspv::{Error, Feature, Format, ImageClass, Module, Options, Target, Texel};
use naga::back::{hlsl, msl};
use naga::valid::{ValidationFlags, Validator};

use super::Folder;

fn write_both(module: &naga::Module) -> Result<(), Box<dyn std::error::Error>> {
    let capabilities = msl::supported_capabilities() & hlsl::supported_capabilities();
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(module)?;
    let options = msl::Options { lang_version: (2, 3), ..Default::default() };
    let (_, metal) = msl::write_string(module, &info, &options, &Default::default())?;
    let options = hlsl::Options { shader_model: hlsl::ShaderModel::V6_2, ..Default::default() };
    let directx = hlsl::Writer::new(String::new(), &options, &Default::default()).write(module, &info, None)?;
    metal.entry_point_names[0].clone()?;
    directx.entry_point_names[0].clone()?;
    Ok(())
}

/// Gives a format to each storage image that leaves its own open, as a device would from what is bound.
fn with_formats(module: &Module) -> Options {
    let bindings = module.reflect(&Options::new()).map(|reflection| reflection.bindings).unwrap_or_default();
    bindings.iter().fold(Options::new(), |options, binding| {
        let is_open = |image: &anyspv::ImageType| image.class == ImageClass::Storage && image.format.is_none();
        let Some(image) = binding.image.filter(is_open) else { return options };
        let format = match image.texel {
            Texel::Float => Format::Rgba8Unorm,
            Texel::Sint => Format::R32Sint,
            _ => Format::R32Uint,
        };
        options.image_format(format!("{}:{}", binding.set, binding.binding), format)
    })
}

/// Needs `glslang` and `spirv-as`.
#[test]
fn metal_and_hlsl_writers_accept_every_case() {
    let folder = Folder::new();
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/cases");
    let compiled = folder.command("test --backend cpu --no-run --shader-cache shaders").arg(cases).output().unwrap();
    assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stdout));

    let mut native = Target::wgsl();
    for feature in [Feature::Int16, Feature::Int64] {
        native.features.set(feature, true);
    }
    let mut written = 0;
    for entry in std::fs::read_dir(folder.path("shaders")).unwrap() {
        let path = entry.unwrap().path();
        let module = Module::from_spirv(&std::fs::read(&path).unwrap()).unwrap();
        for target in [&Target::wgsl(), &native] {
            let code = match module.legalize(target, &with_formats(&module)) {
                Err(Error::Unsupported { missing: Some(_), .. }) => continue,
                outcome => outcome.unwrap(),
            };
            write_both(code.naga().unwrap()).unwrap_or_else(|error| panic!("{error:?}\n{}", code.wgsl().unwrap()));
            written += 1;
        }
    }
    assert!(written >= 2 * 80, "only {written} modules were written");
}
