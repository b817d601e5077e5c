//! What legalized code asks its caller to bind.

use anyspv::{BindingKind, ImageClass, Module, Options, SlotSource, TableEntryKind, Target};

use crate::tools;

fn module() -> Module {
    tools::glsl(
        "layout(binding = 0) uniform sampler2D photo;
        layout(binding = 1) uniform sampler2DShadow shadow;
        layout(binding = 2, rgba8) uniform image2D canvas;
        layout(binding = 3) uniform usamplerBuffer palette;
        layout(binding = 4, r32f) writeonly uniform imageCube sky;
        void main() {
            ivec3 p = ivec3(gl_GlobalInvocationID);
            vec4 colour = textureLod(photo, vec2(p), 0.0) * textureLod(shadow, vec3(p), 0.0);
            imageStore(canvas, p.xy, colour + imageLoad(canvas, p.xy));
            imageStore(sky, p, vec4(texelFetch(palette, p.x)));
        }",
    )
}

#[test]
fn vulkan_keeps_every_descriptor() {
    let code = module().legalize(&Target::vulkan_1_1(), &Options::new()).unwrap();
    let declared: Vec<_> = code.reflection().bindings.iter().map(|it| (it.binding, it.image)).collect();
    assert_eq!(Vec::from_iter(code.slots().iter().map(|slot| (slot.binding, slot.image))), declared);
    assert_eq!(declared[0].1.unwrap().class, ImageClass::Combined);
    assert!(code.image_table().is_empty() && code.reflection().needs_trust.is_none());
}

#[test]
fn level_zero_takes_buffers_and_a_table() {
    let code = module().legalize(&Target::level_zero(), &Options::new()).unwrap();
    let (table, images) = code.slots().split_last().unwrap();
    assert_eq!((table.kind, table.source), (BindingKind::Uniform, SlotSource::ImageTable));
    assert!(images.len() == 5 && images.iter().all(|slot| slot.kind == BindingKind::Storage && slot.image.is_some()));
    let samplers = code.image_table().iter().filter(|entry| entry.kind == TableEntryKind::Sampler);
    assert_eq!((code.image_table().len(), Vec::from_iter(samplers.map(|entry| entry.index))), (7, vec![0, 1]));
}

#[test]
#[cfg(feature = "naga")]
fn printed_wgsl_says_what_to_bind() {
    let text = module().legalize(&Target::wgsl(), &Options::new()).unwrap().wgsl().unwrap();
    let expected = "// Entry point: main
// @group(0) @binding(0): texture, 2d, float: photo, from 0:0
// @group(0) @binding(5): sampler: photo, from 0:0
// @group(0) @binding(1): texture, 2d, depth: shadow, from 0:1
// @group(0) @binding(6): comparison sampler: shadow, from 0:1
// @group(0) @binding(2): storage, at least 4 bytes: the texels of canvas, from 0:2
// @group(0) @binding(3): read-only-storage, at least 4 bytes: the texels of palette, from 0:3
// @group(0) @binding(4): storage texture, 2d-array, r32float, write-only: sky, from 0:4
// @group(0) @binding(7): uniform, at least 96 bytes: the table of emulated images and samplers
// At byte 0 of the table: the size, format and layout of canvas, from 0:2
// At byte 48 of the table: the size, format and layout of palette, from 0:3
";
    assert!(text.starts_with(expected), "{text}");
}

#[test]
fn an_image_and_a_sampler_at_one_binding_are_combined() {
    let module = tools::glsl(
        "layout(binding = 1) uniform texture2D photo;
        layout(binding = 1) uniform sampler smooth_;
        layout(binding = 0) buffer Out { vec4 colour; };
        void main() { colour = textureLod(sampler2D(photo, smooth_), vec2(0.5), 0.0); }",
    );
    let code = module.legalize(&Target::vulkan_1_1(), &Options::new()).unwrap();
    let classes = Vec::from_iter(code.slots().iter().map(|slot| (slot.binding, slot.image.map(|image| image.class))));
    assert_eq!(classes, [(0, None), (1, Some(ImageClass::Combined))]);
    for way in super::ways(&module) {
        let (photo, out) =
            (way.gpu.image(anyspv::Format::Rg32Float, [2, 1]).unwrap(), way.gpu.buffer::<f32>(4).unwrap());
        photo.write(&[1.0f32, 2.0, 3.0, 6.0]).unwrap();
        way.gpu.run(way.kernel.bind("Out", &out).sampled("photo", &photo, anyspv::Sampler::LINEAR).groups(1)).unwrap();
        assert_eq!(out.to_vec().unwrap(), [2.0, 4.0, 0.0, 1.0], "{}", way.name);
    }
}
