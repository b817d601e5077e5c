//! Images in dispatches.

use anyspv::{AddressMode, Border, Compare, Encoding, Format, Gpu, ImageShape, Result, Sampler, Texel};

use super::{kernel, on_every_device, pattern};

on_every_device!(
    each_format_survives_a_load_and_a_store,
    a_cube_is_sampled_by_direction_and_written_by_face,
    layers_and_slices_keep_their_order,
    each_level_is_made_from_the_one_before,
    one_image_may_be_bound_twice,
    a_batch_with_images_is_replayed,
    each_dispatch_has_its_own_sampler,
    depths_are_compared,
);

const OUT: &str = "<storage, read_write> out: array<f32>";

fn each_format_survives_a_load_and_a_store(gpu: &Gpu) -> Result<()> {
    for &format in Format::ALL {
        let scalar = match format.texel() {
            Texel::Sint => "i32",
            Texel::Uint => "u32",
            _ => "f32",
        };
        // WGSL has no storage image of these, so they go into floats.
        let is_read_only = format.is_depth() || format.encoding() == Encoding::Srgb;
        let written = if is_read_only { Format::Rgba32Float } else { format };
        let (source, destination) = (gpu.image(format, [5, 3])?, gpu.image(written, [5, 3])?);
        // Floats stay finite and normal, and no integer is the second one that stands for -1.
        let tame = |byte: &u8| match format.encoding() {
            Encoding::Float => byte % 56 + 8,
            Encoding::Snorm if *byte == 0x80 => 0x81,
            _ => *byte,
        };
        let mut bytes: Vec<u8> = pattern(source.byte_len()).iter().map(tame).collect();
        if format == Format::Rg11b10Ufloat {
            bytes = (0..15u32)
                .flat_map(|at| ((0x3c0 + at) | (0x400 + 3 * at) << 11 | (0x1c0 + at) << 22).to_le_bytes())
                .collect();
        }
        source.write(&bytes)?;
        let bindings =
            [&*format!(" src: texture_2d<{scalar}>"), &*format!(" dst: texture_storage_2d<{written}, write>")];
        let copy = kernel(gpu, &bindings, "textureStore(dst, id.xy, textureLoad(src, id.xy, 0));");
        gpu.run(copy.dispatch().image("src", &source).image("dst", &destination).groups([6, 4]))?;
        if !is_read_only {
            assert_eq!(destination.to_vec::<u8>()?, bytes, "{format}");
            continue;
        }
        for (texel, found) in bytes.chunks(format.bytes() as usize).zip(destination.to_vec::<[f32; 4]>()?) {
            let red = match format {
                Format::Depth16Unorm => f32::from(u16::from_le_bytes([texel[0], texel[1]])) / 65535.0,
                Format::Depth32Float => bytemuck::pod_read_unaligned(texel),
                _ => match f32::from(texel[if format.is_bgra() { 2 } else { 0 }]) / 255.0 {
                    dark @ ..0.04045 => dark / 12.92,
                    light => ((light + 0.055) / 1.055).powf(2.4),
                },
            };
            let allowed = if format.is_depth() { 1e-6 } else { 0.004 };
            assert!((found[0] - red).abs() <= allowed, "{format}: {texel:?} gives {found:?}, not {red}");
        }
    }
    Ok(())
}

pub fn a_cube_is_sampled_by_direction_and_written_by_face(gpu: &Gpu) -> Result<()> {
    let (cubes, out) = (gpu.image(Format::R32Float, ImageShape::cube(2).layers(12))?, gpu.buffer::<f32>(6)?);
    let faces = [" faces: texture_storage_2d_array<r32float, write>"];
    let number = kernel(gpu, &faces, "textureStore(faces, id.xy, id.z, vec4f(f32(id.z * 10 + id.y * 2 + id.x)));");
    gpu.run(number.dispatch().image("faces", &cubes).groups([2, 2, 12]))?;

    let direction = "var to = vec3f(0.5); to[id.x / 2] = 1 - 2 * f32(id.x % 2);";
    let expected = [60.0, 71.0, 83.0, 91.0, 101.0, 110.0];
    for (ty, layer, image) in [("cube", "", &cubes.layers(6..)?), ("cube_array", "1,", &cubes)] {
        let body = format!("{direction} out[id.x] = textureSampleLevel(sky, point, to, {layer} 0).r;");
        let look = kernel(gpu, &[&format!(" sky: texture_{ty}<f32>"), " point: sampler", OUT], &body);
        gpu.fill(&out, 0.0)?;
        gpu.run(look.bind("out", &out).image("sky", image).sampler("point", Sampler::NEAREST).groups(6))?;
        assert_eq!(out.to_vec()?, expected, "{ty}");
    }
    Ok(())
}

pub fn layers_and_slices_keep_their_order(gpu: &Gpu) -> Result<()> {
    let layers = gpu.image(Format::Rg8Uint, ImageShape::from([3, 2]).layers(5))?;
    let (volume, bytes) = (gpu.image(Format::Rg8Uint, [3, 2, 4])?, pattern(60));
    layers.write(&bytes)?;
    let bindings = [" layers: texture_2d_array<u32>", " volume: texture_storage_3d<rg8uint, write>"];
    let stack = kernel(gpu, &bindings, "textureStore(volume, id, textureLoad(layers, id.xy, id.z, 0));");
    gpu.run(stack.dispatch().image("layers", &layers.layers(1..)?).image("volume", &volume).groups([3, 2, 4]))?;
    assert_eq!(volume.to_vec::<u8>()?, bytes[12..]);
    Ok(())
}

pub fn each_level_is_made_from_the_one_before(gpu: &Gpu) -> Result<()> {
    // WebGPU can write the first as a storage image, and not the second.
    for format in [Format::Rgba8Unorm, Format::R8Unorm] {
        let chain = gpu.image(format, ImageShape::from([4, 4]).all_levels())?;
        let widen =
            |greys: &[u8]| greys.iter().flat_map(|&grey| vec![grey; format.channels() as usize]).collect::<Vec<_>>();
        let first: Vec<u8> = (0..16).map(|at| at * 16).collect();
        let bindings =
            [" src: texture_2d<f32>", " smooth_: sampler", &format!(" dst: texture_storage_2d<{format}, write>")];
        // The source is one level, or else all of them, with the one that is written.
        for is_whole in [false, true] {
            let level = if is_whole { "1 - log2(size.x)" } else { "0" };
            let body = format!(
                "let size = vec2f(textureDimensions(dst));
                 textureStore(dst, id.xy, textureSampleLevel(src, smooth_, (vec2f(id.xy) + 0.5) / size, {level}));"
            );
            let mut sampler = Sampler::LINEAR;
            sampler.mip_filter = anyspv::Filter::Nearest;
            let halve = kernel(gpu, &bindings, &body).dispatch().sampler("smooth_", sampler);
            chain.clear()?;
            chain.level(0)?.write(&widen(&first))?;
            for level in 1..3 {
                let (source, destination) =
                    (if is_whole { chain.clone() } else { chain.level(level - 1)? }, chain.level(level)?);
                gpu.run(halve.clone().image("src", &source).image("dst", &destination).groups(destination.size()))?;
            }
            assert_eq!(chain.levels(1..)?.to_vec::<u8>()?, widen(&[40, 72, 168, 200, 120]), "{format}");
        }
    }
    Ok(())
}

pub fn one_image_may_be_bound_twice(gpu: &Gpu) -> Result<()> {
    for format in [Format::R32Uint, Format::R8Uint] {
        let image = gpu.image(format, ImageShape::from([3, 1]).layers(2))?;
        let bindings = [
            &*format!(" all: texture_storage_2d_array<{format}, read_write>"),
            &*format!(" second: texture_storage_2d<{format}, read_write>"),
        ];
        let body = "textureStore(all, id.xy, 0, vec4u(9));
            textureStore(all, id.xy, 1, vec4u(id.x + 1));
            textureStore(second, id.xy, textureLoad(second, id.xy) * 10);";
        gpu.run(
            kernel(gpu, &bindings, body).dispatch().image("all", &image).image("second", &image.layer(1)?).groups(3),
        )?;
        let lowest_bytes: Vec<u8> = image.to_vec()?.into_iter().step_by(format.bytes() as usize).collect();
        assert_eq!(lowest_bytes, [9, 9, 9, 10, 20, 30], "{format}");
    }
    Ok(())
}

pub fn a_batch_with_images_is_replayed(gpu: &Gpu) -> Result<()> {
    let source = "var<immediate> step: u32;
        @group(0) @binding(0) var sums: texture_storage_2d<rg16uint, read_write>;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {
            textureStore(sums, id.xy, textureLoad(sums, id.xy) + vec4u(step, id.x, 0, 0));
        }";
    let (sums, seen) = (gpu.image(Format::Rg16Uint, [2, 1])?, gpu.buffer::<u16>(4)?);
    let add = super::load(gpu, source).dispatch().image("sums", &sums).push("step", 1).groups(2);
    let mut recorder = gpu.record();
    recorder.dispatch(add.clone())?.dispatch(add)?.copy_from_image(&sums, &seen)?;
    let batch = recorder.finish()?;
    // The batch keeps the image alive, and its memory from other uses.
    drop(sums);
    gpu.fill_image(&gpu.image(Format::Rg16Uint, [2, 1])?, [7u16; 2])?;
    batch.submit()?;
    batch.replay().push("step", 100).submit()?;
    batch.submit()?;
    assert_eq!(seen.to_vec()?, [204, 0, 204, 6]);
    Ok(())
}

pub fn each_dispatch_has_its_own_sampler(gpu: &Gpu) -> Result<()> {
    let row = gpu.image(Format::R8Unorm, [4, 1])?;
    row.write(&[51u8, 102, 153, 204])?;
    let body = "out[0] = round(5 * textureSampleLevel(row, edge, vec2f(-0.375, 0.5), 0).r);";
    let look = kernel(gpu, &[" row: texture_2d<f32>", " edge: sampler", OUT], body);
    let cases = [
        (Sampler::NEAREST, 1.0),
        (Sampler::LINEAR.address(AddressMode::Repeat), 3.0),
        (Sampler::NEAREST.address(AddressMode::MirroredRepeat), 2.0),
        (Sampler::NEAREST.address(AddressMode::MirrorClampToEdge), 2.0),
        (Sampler::NEAREST.border(Border::OpaqueWhite), 5.0),
        (Sampler::NEAREST.address(AddressMode::Repeat).unnormalized(), 4.0),
    ];
    // More settings than a backend keeps, all in use at once.
    let many = (0..300).map(|at| (Sampler::NEAREST.levels(0.0, at as f32 / 64.0), 1.0));
    let (cases, mut recorder): (Vec<_>, _) = (cases.into_iter().chain(many).collect(), gpu.record());
    let out = gpu.buffer::<f32>(64 * cases.len())?;
    for (at, &(sampler, _)) in cases.iter().enumerate() {
        let own = out.slice(64 * at..64 * at + 1)?;
        recorder.dispatch(look.bind("out", &own).image("row", &row).sampler("edge", sampler).groups(1))?;
    }
    recorder.submit()?;
    let found: Vec<f32> = out.to_vec()?.into_iter().step_by(64).collect();
    assert_eq!(found, cases.iter().map(|case| case.1).collect::<Vec<_>>());
    Ok(())
}

pub fn depths_are_compared(gpu: &Gpu) -> Result<()> {
    let (short, long) = (gpu.image(Format::Depth16Unorm, [2, 1])?, gpu.image(Format::Depth32Float, [2, 1])?);
    short.write(&[0x4000u16, 0xc000])?;
    long.write(&[0.25f32, 0.75])?;
    let body = "out[id.x] = textureSampleCompareLevel(map, test, vec2f(0.25 + 0.5 * f32(id.x), 0.5), 0.5);";
    let shade = kernel(gpu, &[" map: texture_depth_2d", " test: sampler_comparison", OUT], body);
    let out = gpu.buffer::<f32>(2)?;
    for map in [short, long] {
        for (compare, expected) in [(Compare::Less, [0.0, 1.0]), (Compare::GreaterEqual, [1.0, 0.0])] {
            gpu.run(
                shade.bind("out", &out).image("map", &map).sampler("test", Sampler::NEAREST.compare(compare)).groups(2),
            )?;
            assert_eq!(out.to_vec()?, expected, "{map}");
        }
    }
    Ok(())
}

#[test]
fn the_steps_of_a_batch_share_their_temporaries() -> Result<()> {
    let (gpu, desk) = crate::runtime::scribe::Scribe::open(false);
    let (first, second) = (gpu.image(Format::R8Uint, [64, 64])?, gpu.image(Format::R8Uint, [64, 64])?);
    let mut recorder = gpu.record();
    for _ in 0..50 {
        recorder.copy_image(&first, &second)?;
    }
    assert_eq!(desk.notes().bytes, 64 * 64);
    Ok(())
}
