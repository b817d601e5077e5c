//! Texels as arrays of plain numbers, for files and for printing. Kernels get their texels converted on the device.
//!
//! In *plain* form each channel is one scalar, red first. A normalized channel stays the integer that is stored.

use anyhow::{Result, ensure};
use anyspv::{Encoding, Format, Number, ScalarType};

use crate::scalar;

/// The bits of a 16-bit float that follow its sign.
const HALF_MAGNITUDE: u8 = 15;
const HALF_INFINITY: u32 = 0x7c00;

/// The type of each channel in plain form.
pub fn channel_type(format: Format) -> ScalarType {
    match (format.encoding(), format.channel_bits()[0]) {
        (Encoding::Float, 32) => ScalarType::F32,
        (Encoding::Float, _) => ScalarType::F16,
        (Encoding::Sint | Encoding::Snorm, 8) => ScalarType::I8,
        (Encoding::Sint | Encoding::Snorm, 16) => ScalarType::I16,
        (Encoding::Sint | Encoding::Snorm, _) => ScalarType::I32,
        (_, 8) => ScalarType::U8,
        (_, 32) => ScalarType::U32,
        _ => ScalarType::U16,
    }
}

/// The bytes of a texel in plain form.
pub fn plain_size(format: Format) -> usize {
    channel_type(format).size() * format.channels() as usize
}

/// The integer that stands for 1, if the format is normalized.
pub fn unit(format: Format, channel: usize) -> Option<f64> {
    let bits = format.channel_bits()[channel];
    match format.encoding() {
        Encoding::Unorm | Encoding::Srgb => Some(f64::from((1 << bits) - 1)),
        Encoding::Snorm => Some(f64::from((1 << (bits - 1)) - 1)),
        _ => None,
    }
}

/// The bits in plain form of the channel nearest to `value`. sRGB's curve is not applied.
pub fn encode(format: Format, channel: usize, value: f64) -> Result<u64> {
    let least = if format.encoding() == Encoding::Snorm { -1.0 } else { 0.0 };
    let number = match unit(format, channel) {
        Some(unit) => {
            ensure!((least..=1.0).contains(&value), "{value} is not between {least} and 1, as {format} needs");
            (value * unit).round()
        }
        None => value,
    };
    to_bits(format, Number::Float(number))
}

/// The bits of a channel in plain form that holds `number`. Unlike a buffer's, an integer must keep its sign.
pub fn to_bits(format: Format, number: Number) -> Result<u64> {
    let ty = channel_type(format);
    let bits = scalar::to_bits(number, ty)?;
    let is_kept = ty.is_float() || scalar::to_integer(Number::from_bits(bits, ty)) == scalar::to_integer(number);
    ensure!(is_kept, "{number} does not fit {format}");
    Ok(bits)
}

/// What each channel of texels in plain form stands for. sRGB's curve is not applied.
pub fn values(format: Format, plain: &[u8]) -> impl Iterator<Item = f64> {
    let ty = channel_type(format);
    let units = (0..format.channels() as usize).map(move |channel| unit(format, channel).unwrap_or(1.0)).cycle();
    plain.chunks_exact(ty.size()).zip(units).map(move |(bytes, unit)| scalar::to_f64(scalar::load(bytes, ty)) / unit)
}

fn is_packed(format: Format) -> bool {
    !format.channel_bits()[0].is_multiple_of(8)
}

fn swap_red_and_blue(bytes: &mut [u8]) {
    bytes.chunks_exact_mut(4).for_each(|texel| texel.swap(0, 2));
}

/// Texels as a device holds them, in plain form.
pub fn unpack(format: Format, mut texels: Vec<u8>) -> Vec<u8> {
    if format.is_bgra() {
        swap_red_and_blue(&mut texels);
    }
    if !is_packed(format) {
        return texels;
    }
    let mut plain = Vec::with_capacity(texels.len() / 4 * plain_size(format));
    for &word in texels.as_chunks().0 {
        let mut word = u32::from_le_bytes(word);
        for bits in format.channel_bits().into_iter().filter(|&bits| bits > 0) {
            let shift = if format.encoding() == Encoding::Float { HALF_MAGNITUDE - bits } else { 0 };
            plain.extend_from_slice(&(((word & ((1 << bits) - 1)) << shift) as u16).to_le_bytes());
            word >>= bits;
        }
    }
    plain
}

/// Texels in plain form, as a device holds them.
pub fn pack(format: Format, mut plain: Vec<u8>) -> Result<Vec<u8>> {
    if format.is_bgra() {
        swap_red_and_blue(&mut plain);
    }
    if !is_packed(format) {
        return Ok(plain);
    }
    let mut texels = Vec::with_capacity(plain.len() / plain_size(format) * 4);
    for texel in plain.chunks_exact(plain_size(format)) {
        let (mut word, mut start) = (0, 0);
        for (&channel, bits) in texel.as_chunks().0.iter().zip(format.channel_bits()) {
            let channel = u32::from(u16::from_le_bytes(channel));
            let field = if format.encoding() == Encoding::Float { shorten_half(channel, bits)? } else { channel };
            ensure!(field >> bits == 0, "{field} does not fit a channel of {format} that has {bits} bits");
            word |= field << start;
            start += bits;
        }
        texels.extend_from_slice(&word.to_le_bytes());
    }
    Ok(texels)
}

/// The nearest float of so many bits, which has no sign.
fn shorten_half(half: u32, bits: u8) -> Result<u32> {
    let (magnitude, dropped) = (half & 0x7fff, HALF_MAGNITUDE - bits);
    if magnitude > HALF_INFINITY {
        return Ok((1 << bits) - 1);
    }
    ensure!(half == magnitude || magnitude == 0, "a float of {bits} bits cannot be negative");
    let largest = (HALF_INFINITY >> dropped) - u32::from(magnitude < HALF_INFINITY);
    Ok(((magnitude + (1 << (dropped - 1))) >> dropped).min(largest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_channels_come_apart_and_go_back() {
        let cases: [(Format, u32, &[f64]); 3] = [
            (Format::Rgb10a2Uint, 1 | 2 << 10 | 1023 << 20 | 3 << 30, &[1.0, 2.0, 1023.0, 3.0]),
            (Format::Rg11b10Ufloat, 0x3c0 | 0x400 << 11 | 0x1c0 << 22, &[1.0, 2.0, 0.5]),
            (Format::Bgra8Unorm, 0xff_ff_33_00, &[1.0, 0.2, 0.0, 1.0]),
        ];
        for (format, word, expected) in cases {
            let plain = unpack(format, word.to_le_bytes().to_vec());
            assert_eq!(values(format, &plain).collect::<Vec<_>>(), expected);
            assert_eq!(pack(format, plain).unwrap(), word.to_le_bytes());
        }
        assert!(pack(Format::Rgb10a2Uint, vec![0, 0, 0, 0, 0, 0, 4, 0]).is_err());
    }
}
