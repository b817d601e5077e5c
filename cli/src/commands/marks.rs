//! The picture of where devices differ.

use anyhow::Result;

use super::pixels::Form;
use crate::files::png::Picture;
use crate::{limits, texels};

const RED: [u8; 3] = [255, 0, 0];
/// The grey of a full channel. It is dim, so that marks stand out.
const BRIGHTEST: f64 = 128.0;

/// Draws images in plain form one below the other, as it does their layers and slices. `is_marked` takes the number of
/// an image and that of a texel in it.
pub fn draw<'a>(
    images: impl Iterator<Item = (Form, &'a [u8])> + Clone,
    is_marked: impl Fn(usize, usize) -> bool,
) -> Result<Picture> {
    let width = images.clone().map(|(form, _)| form.shape.size[0]).fold(1, u32::max);
    let rows = |Form { shape, .. }: Form| u64::from(shape.size[1]) * u64::from(shape.size[2]) * u64::from(shape.layers);
    let (height, pitch) = (images.clone().map(|(form, _)| rows(form)).sum::<u64>(), width as usize * RED.len());
    limits::check("the size in bytes of the picture", height.saturating_mul(pitch as u64), limits::BUFFER_BYTES)?;
    let (mut bytes, mut top) = (vec![0; height as usize * pitch], 0);
    for (image, (form, plain)) in images.enumerate() {
        let (format, own_width) = (form.format, form.shape.size[0] as usize);
        let colours = format.channels().min(3);
        for (index, texel) in plain.chunks_exact(texels::plain_size(format)).enumerate() {
            let sum: f64 = texels::values(format, texel).take(colours as usize).map(|it| it.clamp(0.0, 1.0)).sum();
            let pixel = if is_marked(image, index) { RED } else { [(sum / f64::from(colours) * BRIGHTEST) as u8; 3] };
            let start = (top + index / own_width) * pitch + index % own_width * RED.len();
            bytes[start..][..RED.len()].copy_from_slice(&pixel);
        }
        top += rows(form) as usize;
    }
    Ok(Picture { size: [width, height as u32], channels: RED.len(), is_deep: false, bytes })
}
