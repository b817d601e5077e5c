//! What is refused, and in which words.

use anyspv::{Compare, Dimension, Format, Gpu, ImageShape, Module, Result, Sampler};

use super::{kernel, on_every_device};
use crate::runtime::assert_refused;

on_every_device!(shapes_and_views, data_and_copies, images_that_do_not_fit, samplers_that_do_not_fit);

fn shapes_and_views(gpu: &Gpu) -> Result<()> {
    for (shape, words) in [
        (ImageShape::from([4, 0]), "at least 1"),
        ([-4, 4].into(), "at least 1"),
        (ImageShape::from([8, 2]).levels(5), "8 × 2 2D, 5 levels: that size has at most 4"),
        (ImageShape::cube(4).layers(8), "six layers"),
        (ImageShape::new(Dimension::Cube, [4, 2, 1]), "square"),
        (ImageShape::new(Dimension::D2, [4, 2, 3]), "along an axis that it lacks"),
        (ImageShape::from([2, 2, 2]).layers(2), "a volume has no layers"),
        ([1u64 << 40].into(), "along one axis"),
        ([1 << 20, 1 << 20, 1 << 20].into(), "size in bytes"),
    ] {
        assert_refused(gpu.image(Format::R8Unorm, shape), words);
    }
    let image = gpu.image(Format::R8Unorm, ImageShape::from([4, 4]).levels(2))?;
    assert_refused(image.level(2), "no view of level 2: the image has the levels 0..2");
    assert_refused(image.layers(1..), "no view of layers 1..1");
    assert_refused(gpu.buffer::<u8>(10)?.as_texels(Format::Rgba8Uint), "not whole texels of rgba8uint");
    Ok(())
}

fn data_and_copies(gpu: &Gpu) -> Result<()> {
    let image = gpu.image(Format::Rgba8Unorm, ImageShape::from([2, 2]).levels(2))?;
    assert_refused(
        image.write(&[0u8; 16]),
        "the data has 16 bytes, but the image (rgba8unorm, 2 × 2 2D, 2 levels) has 20",
    );
    assert_refused(image.write(&[0.5f32; 5]), "the channels of rgba8unorm are not f32");
    assert_refused(image.to_vec::<u64>(), "not a whole number");
    assert_refused(gpu.copy_from_image(&image, &gpu.buffer::<u32>(4)?), "the buffer has 16 bytes");
    assert_refused(gpu.fill_image(&image, 0u16), "a texel of rgba8unorm has 4 bytes, not 2");
    assert_refused(gpu.copy_image(&image, &image), "overlaps");
    assert_refused(
        gpu.copy_image(&image.level(0)?, &gpu.image(Format::Bgra8Unorm, [2, 2])?),
        "differ in format or size",
    );
    let foreign = anyspv::cpu::Config::new().open()?.image(Format::Rgba8Unorm, [1, 1])?;
    assert_refused(gpu.copy_image(&image.level(1)?, &foreign), "belongs to another `Gpu`");
    Ok(())
}

fn images_that_do_not_fit(gpu: &Gpu) -> Result<()> {
    let bindings = [" src: texture_2d<f32>", " dst: texture_storage_2d<rgba8unorm, write>"];
    let copy = kernel(gpu, &bindings, "textureStore(dst, id.xy, textureLoad(src, id.xy, 0));").dispatch().groups(1);
    let plane = gpu.image(Format::Rgba8Unorm, [2, 2])?;
    assert_refused(gpu.run(copy.clone().image("src", &plane)), "binding `dst` (0:1) is not bound");
    let whole = copy.image("src", &plane).image("dst", &gpu.image(Format::Rgba8Unorm, [2, 2])?);
    for (name, format, shape, words) in [
        ("dst", Format::Bgra8Unorm, [2, 2].into(), "its format is bgra8unorm, not rgba8unorm"),
        ("src", Format::R32Uint, [2, 2].into(), "r32uint holds unsigned integers, not floats"),
        ("src", Format::R8Unorm, [2, 2, 2].into(), "its dimension is 3D, not 2D"),
        ("src", Format::R8Unorm, ImageShape::cube(2), "it has 6 layers, not 1"),
    ] {
        assert_refused(gpu.run(whole.clone().image(name, &gpu.image(format, shape)?)), words);
    }
    assert_refused(gpu.run(whole.clone().image_array("src", [&plane, &plane])), "takes 1 image, not 2");
    assert_refused(
        gpu.run(whole.clone().bind("src", &gpu.buffer::<u32>(4)?)),
        "not a buffer; give it with `Dispatch::image`",
    );
    assert_refused(gpu.run(whole.clone().sampled("src", &plane, Sampler::LINEAR)), "not an image with a sampler");
    let foreign = anyspv::cpu::Config::new().open()?.image(Format::Rgba8Unorm, [1, 1])?;
    assert_refused(gpu.run(whole.image("src", &foreign)), "belongs to another `Gpu`");

    let source = "@group(0) @binding(0) var many: texture_multisampled_2d<f32>;
        @group(0) @binding(1) var<storage, read_write> out: vec4f;
        @compute @workgroup_size(1) fn main() { out = textureLoad(many, vec2i(), 1); }";
    assert_refused(gpu.load(&Module::from_wgsl(source)?), "multisampled");
    Ok(())
}

fn samplers_that_do_not_fit(gpu: &Gpu) -> Result<()> {
    let out = gpu.buffer::<u32>(4)?;
    let bindings = [" ids: texture_2d<u32>", " pick: sampler", "<storage, read_write> out: vec4u"];
    let gather = kernel(gpu, &bindings, "out = textureGather(0, ids, pick, vec2f());").bind("out", &out).groups(1);
    let gather = gather.image("ids", &gpu.image(Format::R8Uint, [2, 2])?);
    assert_refused(gpu.run(gather.clone()), "binding `pick` (0:1) is not bound");
    assert_refused(
        gpu.run(gather.clone().sampler("pick", Sampler::LINEAR)),
        "the integers of r8uint cannot be blended",
    );
    assert_refused(gpu.run(gather.clone().sampler("pick", Sampler::NEAREST.levels(2.0, 1.0))), "are no range");
    assert_refused(gpu.run(gather.clone().sampler("out", Sampler::NEAREST)), "takes a buffer, not a sampler");
    gpu.run(gather.sampler("pick", Sampler::NEAREST.compare(Compare::Less)))?;

    let bindings = [" map: texture_depth_2d", " test: sampler_comparison", "<storage, read_write> out: f32"];
    let shade = kernel(gpu, &bindings, "out = textureSampleCompareLevel(map, test, vec2f(), 0.5);");
    assert_refused(gpu.run(shade.dispatch().sampler("test", Sampler::NEAREST)), "has no comparison");
    Ok(())
}
