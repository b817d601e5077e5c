//! Moving texels, with no kernel.

use anyspv::{Format, Gpu, ImageShape, Result};

use super::{on_every_device, pattern};

on_every_device!(
    each_format_starts_as_zeros_and_keeps_its_bytes,
    each_shape_passes_through_buffers_and_other_images,
    a_view_reaches_only_its_own_texels,
    an_image_that_no_device_has_lies_in_a_buffer,
    a_snapshot_is_not_changed_by_later_work,
);

pub fn each_format_starts_as_zeros_and_keeps_its_bytes(gpu: &Gpu) -> Result<()> {
    for &format in Format::ALL {
        let image = gpu.image(format, ImageShape::from([5, 3]).layers(2).all_levels())?;
        assert_eq!(image.byte_len(), (15 + 2 + 1) * 2 * u64::from(format.bytes()));
        assert!(image.to_vec::<u8>()?.iter().all(|&byte| byte == 0), "{format}");
        // A depth lies between 0 and 1.
        let bytes: Vec<u8> = pattern(image.byte_len())
            .iter()
            .map(|byte| if format.is_depth() { byte % 62 + 1 } else { *byte })
            .collect();
        image.write(&bytes)?;
        assert_eq!(image.to_vec::<u8>()?, bytes, "{format}");
        image.clear()?;
        assert!(image.to_vec::<u8>()?.iter().all(|&byte| byte == 0), "{format}");
    }
    Ok(())
}

pub fn each_shape_passes_through_buffers_and_other_images(gpu: &Gpu) -> Result<()> {
    let shapes =
        [[7].into(), ImageShape::from([9]).layers(3), [64, 2].into(), [5, 3, 4].into(), ImageShape::cube(3).layers(12)];
    for (format, shape) in [Format::R8Uint, Format::Rgba8Unorm, Format::Rgba32Uint]
        .into_iter()
        .flat_map(|it| shapes.map(|shape| (it, shape)))
    {
        let (first, second) = (gpu.image(format, shape.all_levels())?, gpu.image(format, shape.all_levels())?);
        let bytes = pattern(first.byte_len() + 1);
        let (source, destination) = (gpu.upload(&bytes)?, gpu.buffer::<u8>(bytes.len() + 1)?);
        // Neither range starts on a word.
        let mut recorder = gpu.record();
        recorder.copy_to_image(&source.slice(1..)?, &first)?.copy_image(&first, &second)?;
        recorder.copy_from_image(&second, &destination.slice(1..bytes.len())?)?;
        recorder.submit()?;
        assert_eq!(destination.to_vec()?, [&[0], &bytes[1..], &[0]].concat(), "{first}");

        gpu.copy_to_image(&source.slice(..bytes.len() - 1)?, &first)?;
        gpu.copy_from_image(&first, &destination.slice(..bytes.len() - 1)?)?;
        assert_eq!(destination.to_vec()?[..bytes.len() - 1], bytes[..bytes.len() - 1], "{first}");
    }
    Ok(())
}

pub fn a_view_reaches_only_its_own_texels(gpu: &Gpu) -> Result<()> {
    let image = gpu.image(Format::R16Uint, ImageShape::from([3, 1]).layers(3).levels(2))?;
    gpu.fill_image(&image, 0x0709u16)?;
    image.layer(1)?.write(&[1u16, 2, 3, 4])?;
    image.level(0)?.layer(2)?.clear()?;
    gpu.copy_image(&image.layers(1..)?.level(1)?.layer(0)?, &image.level(1)?.layer(2)?)?;
    assert_eq!(image.level(0)?.to_vec::<u16>()?, [0x0709, 0x0709, 0x0709, 1, 2, 3, 0, 0, 0]);
    assert_eq!(image.levels(1..)?.to_vec::<u16>()?, [0x0709, 4, 4]);
    assert!(image.level(1)?.overlaps(&image.layer(2)?) && !image.layer(1)?.overlaps(&image.layer(2)?));

    let cubes = gpu.image(Format::R8Unorm, ImageShape::cube(4).layers(12).levels(2))?;
    assert_eq!(cubes.layers(6..)?.level(1)?.shape(), ImageShape::cube(2));
    assert_eq!(cubes.layers(3..9)?.level(0)?.shape(), ImageShape::from([4, 4]).layers(6));
    Ok(())
}

fn an_image_that_no_device_has_lies_in_a_buffer(gpu: &Gpu) -> Result<()> {
    let (image, bytes) = (gpu.image(Format::R8Uint, [100_000, 2])?, pattern(200_000));
    image.write(&bytes)?;
    assert!(!image.is_native());
    let out = gpu.buffer::<u32>(1)?;
    let bindings = [" wide: texture_2d<u32>", "<storage, read_write> out: u32"];
    let last = super::kernel(gpu, &bindings, "out = textureLoad(wide, textureDimensions(wide) - 1, 0).r;");
    gpu.run(last.bind("out", &out).image("wide", &image).groups(1))?;
    assert_eq!(out.to_vec()?, [u32::from(bytes[199_999])]);
    Ok(())
}

fn a_snapshot_is_not_changed_by_later_work(gpu: &Gpu) -> Result<()> {
    let image = gpu.image(Format::Rg32Float, [1, 2])?;
    gpu.fill_image(&image, [1.5f32, -2.0])?;
    let snapshot = image.read_later::<f32>()?;
    image.clear()?;
    assert_eq!(snapshot.wait()?, [1.5, -2.0, 1.5, -2.0]);
    Ok(())
}
