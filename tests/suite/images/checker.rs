//! The checker on images.

use anyspv::cpu::{Config, Finding, FindingKind};
use anyspv::{Format, ImageShape, Sampler};

use crate::tools;

fn findings(body: &str) -> Vec<Finding> {
    let module = tools::glsl(&format!(
        "layout(local_size_x = 4) in;
        layout(binding = 0, r8) uniform image2DArray mask;
        layout(binding = 1) uniform sampler2D photo;
        void main() {{ int i = int(gl_GlobalInvocationID.x);
            {body}
        }}"
    ));
    let (gpu, findings) = Config::new().open_checking().unwrap();
    let mask = gpu.image(Format::R8Unorm, ImageShape::from([4, 2]).layers(2)).unwrap();
    let photo = gpu.image(Format::Rgba8Unorm, ImageShape::from([4, 4]).levels(2)).unwrap();
    let kernel = gpu.load(&module).unwrap();
    gpu.run(kernel.dispatch().image("mask", &mask).sampled("photo", &photo, Sampler::LINEAR).groups(1)).unwrap();
    findings.take()
}

fn only(body: &str, kind: FindingKind) -> Finding {
    let found = findings(body);
    assert!(found.len() == 1 && found[0].kind == kind, "{found:#?}");
    assert_eq!(found[0].line.as_ref().unwrap().line, 5);
    found[0].clone()
}

#[test]
fn neighbouring_bytes_and_samples_beyond_the_edge_are_no_bugs() {
    assert_eq!(
        findings(
            "imageStore(mask, ivec3(i, 1, 1), imageLoad(mask, ivec3(i, 1, 1)) + textureLod(photo, vec2(i), 7.0));"
        ),
        []
    );
}

#[test]
fn a_race_names_its_texel() {
    let shift = "vec4 next = imageLoad(mask, ivec3(min(i + 1, 3), 1, 1)); BETWEEN imageStore(mask, ivec3(i, 1, 1), next + 0.5);";
    assert_eq!(findings(&shift.replace("BETWEEN", "memoryBarrierImage(); barrier();")), []);
    let race = only(&shift.replace("BETWEEN", ""), FindingKind::DataRace);
    assert_eq!((race.variable.as_deref(), &race.indices[..]), (Some("mask"), &[1, 1, 1][..]));
    assert!(race.to_string().contains("texel [1, 1] of layer 1 of `mask`"), "{race}");
}

#[test]
fn a_stray_access_names_its_texel() {
    let store = only("imageStore(mask, ivec3(i - 1, 0, 1), vec4(1));", FindingKind::OutOfRange);
    assert_eq!((store.invocations[0], &store.indices[..]), ([0, 0, 0], &[-1, 0, 1][..]));
    let fetch = only("imageStore(mask, ivec3(i, 0, 0), texelFetch(photo, ivec2(i, 0), 1));", FindingKind::OutOfRange);
    assert!(fetch.to_string().contains("reads texel [2, 0] of level 1 of `photo`, outside the image"), "{fetch}");
}
