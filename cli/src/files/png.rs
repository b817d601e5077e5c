//! PNG files. Samples are taken and given as they are stored: no gamma or colour profile is applied.

use std::io::{Cursor, Write};
use std::path::Path;

use anyhow::{Context, Result};
use png::{BitDepth, ColorType, Transformations};

use crate::limits;

/// Pixels of one to four samples: grey, grey and alpha, RGB, or RGBA.
pub struct Picture {
    pub size: [u32; 2],
    pub channels: usize,
    /// Whether a sample takes two bytes, the high one first, and not one.
    pub is_deep: bool,
    pub bytes: Vec<u8>,
}

impl Picture {
    /// A palette, a transparent colour and samples of fewer than 8 bits are expanded.
    pub fn read(path: &Path) -> Result<Self> {
        let file = super::read(path, limits::BUFFER_BYTES)?;
        Self::parse(&file).with_context(|| format!("{} is not a whole PNG file", path.display()))
    }

    fn parse(file: &[u8]) -> Result<Self> {
        let mut decoder = png::Decoder::new(Cursor::new(file));
        decoder.set_transformations(Transformations::EXPAND);
        let mut reader = decoder.read_info()?;
        let size = reader.output_buffer_size().map_or(u64::MAX, |size| size as u64);
        // Deflate shrinks nothing more than 1,032 times, and a bit of a palette grows to four bytes.
        let most = (file.len() as u64 * 1032 * 32).min(limits::BUFFER_BYTES);
        limits::check("the size in bytes of its pixels", size, most)?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size as usize).context("out of memory")?;
        bytes.resize(size as usize, 0);
        let frame = reader.next_frame(&mut bytes)?;
        bytes.truncate(frame.buffer_size());
        let (size, channels) = ([frame.width, frame.height], frame.color_type.samples());
        Ok(Self { size, channels, is_deep: frame.bit_depth == BitDepth::Sixteen, bytes })
    }

    /// The sample that stands for 1.
    pub fn unit(&self) -> u16 {
        if self.is_deep { u16::MAX } else { u8::MAX.into() }
    }

    /// Red, green, blue and alpha.
    pub fn pixels(&self) -> impl Iterator<Item = [u16; 4]> {
        self.bytes.chunks_exact(self.channels << usize::from(self.is_deep)).map(|pixel| {
            let sample = |at: usize| match self.is_deep {
                true => u16::from_be_bytes([pixel[2 * at], pixel[2 * at + 1]]),
                false => pixel[at].into(),
            };
            let [red, green, blue] = if self.channels < 3 { [0; 3] } else { [0, 1, 2] }.map(sample);
            [red, green, blue, if self.channels.is_multiple_of(2) { sample(self.channels - 1) } else { self.unit() }]
        })
    }

    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        let mut encoder = png::Encoder::new(out, self.size[0], self.size[1]);
        encoder.set_color(match self.channels {
            1 => ColorType::Grayscale,
            2 => ColorType::GrayscaleAlpha,
            3 => ColorType::Rgb,
            _ => ColorType::Rgba,
        });
        encoder.set_depth(if self.is_deep { BitDepth::Sixteen } else { BitDepth::Eight });
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.bytes)?;
        Ok(writer.finish()?)
    }
}
