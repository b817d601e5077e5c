//! What each format's bits mean, and what a store makes of values that they cannot hold, against plain Rust.

use anyspv::{Encoding, Format, Texel};

use super::ways;
use crate::generated::random::Random;
use crate::tools;

const TEXELS: usize = 64;

/// Each channel's field, from red to alpha, with its width.
fn fields(format: Format, texel: &[u8]) -> [(u32, u32); 4] {
    let mut bits = texel.iter().rev().fold(0u128, |all, &byte| all << 8 | u128::from(byte));
    let mut fields = format.channel_bits().map(|width| {
        let field = (bits & ((1 << width) - 1)) as u32;
        bits >>= width;
        (field, u32::from(width))
    });
    if format.is_bgra() {
        fields.swap(0, 2);
    }
    fields
}

/// The value of a field.
fn meaning(format: Format, channel: usize, (field, width): (u32, u32)) -> f64 {
    if width == 0 {
        return f64::from(channel == 3);
    }
    let signed = f64::from((field << (32 - width)) as i32 >> (32 - width));
    let unit = f64::from(field) / f64::from(u32::MAX >> (32 - width));
    match format.encoding() {
        Encoding::Uint => field.into(),
        Encoding::Sint => signed,
        Encoding::Snorm => (signed / f64::from(u32::MAX >> (33 - width))).max(-1.0),
        Encoding::Srgb if channel < 3 && unit <= 0.04045 => unit / 12.92,
        Encoding::Srgb if channel < 3 => ((unit + 0.055) / 1.055).powf(2.4),
        Encoding::Float if width == 32 => f32::from_bits(field).into(),
        Encoding::Float if width == 16 => half::f16::from_bits(field as u16).into(),
        Encoding::Float => {
            let (exponent, fraction) =
                (field >> (width - 5), f64::from(field % (1 << (width - 5))) / f64::from(1 << (width - 5)));
            match exponent {
                0 => fraction / 16384.0,
                31 => {
                    if fraction == 0.0 {
                        f64::INFINITY
                    } else {
                        f64::NAN
                    }
                }
                _ => (1.0 + fraction) * 2f64.powi(exponent as i32 - 15),
            }
        }
        _ => unit,
    }
}

fn number(texel: Texel, bits: u32) -> f64 {
    match texel {
        Texel::Sint => (bits as i32).into(),
        Texel::Uint => bits.into(),
        _ => f32::from_bits(bits).into(),
    }
}

fn by_texel() -> impl Iterator<Item = (Texel, &'static str, impl Iterator<Item = Format> + Clone)> {
    let formats = |texel| Format::ALL.iter().copied().filter(move |format| format.texel() == texel);
    [(Texel::Float, ""), (Texel::Sint, "i"), (Texel::Uint, "u")]
        .into_iter()
        .map(move |(texel, prefix)| (texel, prefix, formats(texel)))
}

#[test]
fn every_format_is_fetched_as_defined() {
    for (texel, prefix, formats) in by_texel() {
        let module = tools::glsl(&format!(
            "layout(local_size_x = {TEXELS}) in;
            layout(binding = 0) uniform {prefix}sampler2D image;
            layout(binding = 1) buffer Found {{ {prefix}vec4 found[]; }};
            void main() {{ int i = int(gl_GlobalInvocationID.x); found[i] = texelFetch(image, ivec2(i % 7, i / 7), 0); }}"
        ));
        for (way, format) in ways(&module).iter().flat_map(|way| formats.clone().map(move |format| (way, format))) {
            let (image, found) = (way.gpu.image(format, [7, 9]).unwrap(), way.gpu.buffer::<[u32; 4]>(TEXELS).unwrap());
            let mut bytes: Vec<u8> =
                Random(1).words(image.byte_len() as usize).into_iter().map(|word| word as u8).collect();
            bytes[..32].copy_from_slice([[0xff; 16], [0x80; 16]].as_flattened());
            if format == Format::Depth32Float {
                bytes = (0..63).flat_map(|at| (at as f32 / 62.0).to_le_bytes()).collect();
            }
            image.write(&bytes).unwrap();
            way.gpu.run(way.kernel.dispatch().bind_bytes("found", &found).image("image", &image).groups(1)).unwrap();
            let found = found.to_vec().unwrap();
            assert_eq!(found[63], [0; 4], "{}, {format}: outside the image", way.name);
            for (bytes, found) in bytes.chunks(format.bytes() as usize).zip(found) {
                for (channel, field) in fields(format, bytes).into_iter().enumerate() {
                    let (expected, found) = (meaning(format, channel, field), number(texel, found[channel]));
                    let allowed = match format.encoding() {
                        // Half a step of the code, at the steep end.
                        Encoding::Srgb => 0.0045,
                        Encoding::Unorm | Encoding::Snorm => 1e-6,
                        _ => f32::MIN_POSITIVE.into(),
                    };
                    let agrees =
                        found == expected || (found - expected).abs() <= allowed || found.is_nan() && expected.is_nan();
                    assert!(
                        agrees,
                        "{}, {format}: channel {channel} of {bytes:x?} is {found}, not {expected}",
                        way.name
                    );
                }
            }
        }
    }
}

#[test]
fn a_store_clamps_and_rounds() {
    use Format::*;
    let floats = [0.0, 1.0, -1.0, 0.5, -0.3, 0.002, 0.7501, 1.5, -7.0, 1000.3, 60000.0, 0.124f32].map(f32::to_bits);
    let integers = [0, 1, -1, 3, 4, 127, 128, -128, -129, 1024, 70000, i32::MIN].map(|it| it as u32);
    let formats = [R8Snorm, Rg8Unorm, Rgba8UnormSrgb, Bgra8Unorm, Rgb10a2Unorm, Rg11b10Ufloat, R16Float, Rg16Snorm];
    let formats = [&formats[..], &[R8Sint, Rgba16Sint, Rg8Uint, Rgb10a2Uint]].concat();
    for (texel, prefix, _) in by_texel() {
        let module = tools::glsl(&format!(
            "layout(local_size_x = 12) in;
            layout(binding = 0) writeonly uniform {prefix}image2D image;
            layout(binding = 1) readonly buffer Given {{ {prefix}vec4 given[]; }};
            void main() {{ int i = int(gl_GlobalInvocationID.x); imageStore(image, ivec2(i % 3, i / 3), given[i]); }}"
        ));
        let values = if texel == Texel::Float { floats } else { integers };
        let given: [[u32; 4]; 12] =
            std::array::from_fn(|at| [0, 1, 2, 3].map(|channel| values[(at + 5 * channel) % 12]));
        for way in ways(&module) {
            for &format in formats.iter().filter(|format| format.texel() == texel) {
                let image = way.gpu.image(format, [3, 4]).unwrap();
                way.gpu
                    .run(
                        way.kernel
                            .dispatch()
                            .bind_bytes("given", &way.gpu.upload(&given).unwrap())
                            .image("image", &image)
                            .groups(1),
                    )
                    .unwrap();
                for (bytes, given) in image.to_vec::<u8>().unwrap().chunks(format.bytes() as usize).zip(given) {
                    for (channel, (field, width)) in
                        fields(format, bytes).into_iter().enumerate().filter(|it| it.1.1 > 0)
                    {
                        // No value of the format may lie between what was stored and what was given.
                        let (stored, given) = (meaning(format, channel, (field, width)), number(texel, given[channel]));
                        let is_nearer =
                            |other: &f64| *other > stored && *other <= given || *other < stored && *other >= given;
                        let nearer =
                            (0..1 << width).map(|other| meaning(format, channel, (other, width))).find(is_nearer);
                        assert!(
                            stored.is_finite() && nearer.is_none(),
                            "{}, {format}: {given} became {stored}",
                            way.name
                        );
                    }
                }
            }
        }
    }
}
