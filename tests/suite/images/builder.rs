//! Images in the builder.

use anyspv::builder::{Builder, Combine, Cube, D2, D2Array, SampledImage, TexelBuffer, Vec4};
use anyspv::{Compare, Dimension, Format, ImageClass, ImageShape, ImageType, Result, Sampler, Texel};

use super::{Way, ways};
use crate::tools::Validator;

#[test]
fn every_operation_runs() -> Result<()> {
    let b = Builder::new("main", [1, 1, 1]);
    let (photo, depths) = (b.sampled_image::<f32, D2>("photo"), b.texture::<f32, D2>("depths"));
    let (nearer, sky) = (b.sampler("nearer"), b.sampled_image::<f32, Cube>("sky"));
    let (counts, canvas) =
        (b.storage_image::<u32, D2Array>("counts", Format::R32Uint), b.storage_image::<f32, D2>("canvas", None));
    let (palette, out) = (b.texture::<i32, TexelBuffer>("palette"), b.buffer::<Vec4<f32>>("out"));
    let pair = ImageType::new(ImageClass::Combined, Dimension::D2, Texel::Float);
    let pair = SampledImage::<f32, D2>::try_from(b.declare_image("pair", pair, Some(2), Some((1, 0)))?)?;

    let middle = || photo.around([0.5, 0.5]);
    out.set(0, middle().sample() + middle().level(1.0).sample());
    out.set(1, middle().gradients([1.0, 0.0], [0.0, 1.0]).sample() + middle().offset([-1, -1]).sample());
    out.set(2, middle().gather(0));
    let shadow = || depths.around([0.5, 0.5]).through(nearer);
    out.set(3, shadow().gather_compare(2.5) + shadow().compare(2.5));
    out.set(4, sky.around([0.0, -1.0, 0.0]).sample() + photo.load_level([0, 0], 1) + palette.load(1).cast::<f32>());
    let (before, swapped) =
        (counts.atomic(Combine::Add, [0, 0, 1], 5), counts.atomic_compare_exchange([0, 0, 0], 3, 9));
    let sizes = photo.levels() * 100 + photo.level_size(1).x() * 10 + counts.size().z();
    out.set(5, b.val::<Vec4<u32>>([before, swapped, sizes, palette.size()]).cast::<f32>());
    canvas.store([1, 0], pair.at(b.global_id().x() + 1).load([1, 1]));
    let module = b.finish()?;
    let mut validator = Validator::new("vulkan1.2");
    validator.add("images", module.words());
    validator.run().unwrap();

    for Way { name, gpu, kernel } in ways(&module) {
        let (photo, sky) = (
            gpu.image(Format::R32Float, ImageShape::from([2, 2]).levels(2))?,
            gpu.image(Format::R32Float, ImageShape::cube(1))?,
        );
        let (counts, canvas) =
            (gpu.image(Format::R32Uint, ImageShape::from([1, 1]).layers(2))?, gpu.image(Format::R32Float, [2, 1])?);
        photo.write(&[1.0f32, 2.0, 3.0, 4.0, 10.0])?;
        sky.write(&[0.0f32, 100.0, 200.0, 300.0, 400.0, 500.0])?;
        counts.write(&[3u32, 4])?;
        let (palette, out) = (gpu.upload(&[7i16, -7, 0, 0])?.as_texels(Format::R16Sint)?, gpu.buffer::<[f32; 4]>(6)?);
        let blank = gpu.image(Format::R32Float, [2, 2])?;
        let dispatch =
            (kernel.bind("out", &out).image("palette", &palette).image("counts", &counts).image("canvas", &canvas))
                .sampled("photo", &photo, Sampler::LINEAR)
                .image("depths", &photo.level(0)?)
                .sampler("nearer", Sampler::LINEAR.compare(Compare::Less))
                .sampled("sky", &sky, Sampler::NEAREST)
                .sampled_array("pair", [(&blank, Sampler::NEAREST), (&photo, Sampler::NEAREST)]);
        gpu.run(dispatch.groups(1))?;
        let expected = [
            [12.5, 0.0, 0.0, 2.0],
            [11.0, 0.0, 0.0, 2.0],
            [3.0, 4.0, 2.0, 1.0],
            [1.5, 1.5, 0.5, 0.5],
            [303.0, 0.0, 0.0, 3.0],
            [4.0, 3.0, 212.0, 4.0],
        ];
        assert_eq!(out.to_vec()?, expected, "{name}");
        assert_eq!((counts.to_vec::<u32>()?, canvas.to_vec::<f32>()?), (vec![9, 9], vec![0.0, 4.0]), "{name}");
    }
    Ok(())
}

#[test]
fn mistakes_are_named() {
    let error = |mistake: fn(&Builder)| {
        let b = Builder::new("main", [1, 1, 1]);
        mistake(&b);
        b.finish().unwrap_err().to_string()
    };
    type Mistake = fn(&Builder);
    let cases: [(Mistake, &str); 4] = [
        (|b| _ = b.texture::<f32, D2>("photo").around([0.0, 0.0]).sample(), "needs a sampler"),
        (|b| _ = b.storage_image::<u32, D2>("canvas", Format::Rgba8Unorm), "`canvas` cannot be"),
        (|b| _ = b.storage_image::<u32, D2>("canvas", Format::Rg32Uint).atomic_exchange([0, 0], 1), "this atomic"),
        (|b| _ = b.sampled_image::<f32, Cube>("sky").load([0, 0, 0]), "sample it"),
    ];
    for (mistake, expected) in cases {
        assert!(error(mistake).contains(expected) && error(mistake).contains(file!()), "{}", error(mistake));
    }
}
