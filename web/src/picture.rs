//! A canvas's pixels as an image, and back.

use anyhow::{Result, bail};
use anyspv::{Encoding, Format, Gpu, Image, Number, ScalarType};
use wasm_bindgen::prelude::*;

/// Rows of red, green, blue and alpha bytes, as in `ImageData`.
#[wasm_bindgen(getter_with_clone)]
#[derive(Clone)]
pub struct Picture {
    /// Pixels in a row.
    pub width: u32,
    /// The number of rows.
    pub height: u32,
    /// Four bytes for each pixel.
    pub pixels: Vec<u8>,
}

#[wasm_bindgen]
impl Picture {
    /// Copies the pixels.
    #[wasm_bindgen(constructor)]
    pub fn new(width: u32, height: u32, pixels: Vec<u8>) -> Self {
        Self { width, height, pixels }
    }
}

impl Picture {
    pub(crate) fn upload(&self, gpu: &Gpu, format: Format) -> Result<Image> {
        let (ty, mut bytes) = (channel_type(format)?, Vec::<u8>::new());
        for &channel in self.pixels.chunks(4).flat_map(|pixel| pixel.iter().take(format.channels() as usize)) {
            let bits =
                if ty.is_float() { Number::Float(f64::from(channel) / 255.0).to_bits(ty)? } else { channel.into() };
            bytes.extend(&bits.to_le_bytes()[..ty.size()]);
        }
        let image = gpu.image(format, [self.width, self.height])?;
        image.write(&bytes)?;
        Ok(image)
    }

    pub(crate) async fn download(image: &Image) -> Result<Self> {
        let (format, [width, height, _]) = (image.format(), image.size());
        let ty = channel_type(format)?;
        let mut pixels = Vec::new();
        for texel in image.read_later::<u8>()?.await?.chunks(format.bytes() as usize) {
            let mut pixel = [0, 0, 0, 255];
            for (channel, bytes) in pixel.iter_mut().zip(texel.chunks(ty.size())) {
                let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
                *channel = match Number::from_bits(bits, ty) {
                    Number::Float(value) => (value * 255.0).round() as u8,
                    _ => bits as u8,
                };
            }
            pixels.extend(if format.channels() == 1 { [pixel[0], pixel[0], pixel[0], 255] } else { pixel });
        }
        Ok(Self { width, height, pixels })
    }
}

fn channel_type(format: Format) -> Result<ScalarType> {
    Ok(match (format.encoding(), format.channel_bits()[0]) {
        (Encoding::Unorm | Encoding::Srgb | Encoding::Uint, 8) if !format.is_bgra() => ScalarType::U8,
        (Encoding::Float, 16) => ScalarType::F16,
        (Encoding::Float, 32) => ScalarType::F32,
        _ => bail!("this page cannot make a picture into {format}; `anyspv run` can"),
    })
}
