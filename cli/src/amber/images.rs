//! A script's buffers as images, for one run.
//!
//! As in Google's Amber, an image lives in its buffer between runs. Every level is filled from the start of that
//! buffer, and the level that a shader writes is copied back there.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use anyhow::{Context, Result};
use anyspv::{Buffer, Dimension, Format, Gpu, Image, ImageShape, TexelLayout};

use super::script::{Range, Script};

pub struct Images<'a> {
    gpu: &'a Gpu,
    script: &'a Script,
    buffers: &'a [Buffer<u8>],
    /// By buffer, and by the dimension that the code declares.
    images: BTreeMap<(usize, Dimension), Image>,
    /// For code that was legalized ahead of time and emulates them.
    flattened: BTreeMap<Range, Buffer<u8>>,
    /// What the run may write, each with the bytes that it goes back to.
    written: Vec<(Image, Buffer<u8>)>,
}

impl<'a> Images<'a> {
    pub fn new(gpu: &'a Gpu, script: &'a Script, buffers: &'a [Buffer<u8>]) -> Self {
        Self { gpu, script, buffers, images: BTreeMap::new(), flattened: BTreeMap::new(), written: Vec::new() }
    }

    fn format(&self, range: &Range) -> Result<Format> {
        let buffer = &self.script.buffers[range.buffer];
        buffer.image_format.with_context(|| format!("the data type of `{}` is no format of an image", buffer.name))
    }

    fn bytes(&self, range: &Range) -> anyspv::Result<Buffer<u8>> {
        let end = range.size.map_or(self.script.buffers[range.buffer].size, |size| range.offset + size);
        self.buffers[range.buffer].slice(range.offset as usize..end as usize)
    }

    /// The image for a binding of this dimension.
    pub fn image(&mut self, range: &Range, dimension: Dimension, is_written: bool) -> Result<Image> {
        let (format, bytes, declared) = (self.format(range)?, self.bytes(range)?, &self.script.buffers[range.buffer]);
        if dimension == Dimension::Buffer {
            return Ok(bytes.as_texels(format)?);
        }
        let mut shape = declared.image_shape.with_context(|| format!("`{}` has no WIDTH and HEIGHT", declared.name))?;
        // WGSL that we print declares a row as a plane.
        if (shape.dimension, dimension) == (Dimension::D1, Dimension::D2) {
            shape.dimension = dimension;
        }
        let start = |image: &Image| bytes.slice(..image.byte_len() as usize);
        let image = match self.images.entry((range.buffer, shape.dimension)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(room) => {
                let image = self.gpu.image(format, shape)?;
                for level in 0..shape.levels {
                    let level = image.level(level)?;
                    self.gpu.copy_to_image(&start(&level)?, &level)?;
                }
                room.insert(image)
            }
        };
        if is_written {
            let level = image.level(range.level)?;
            self.written.push((level.clone(), start(&level)?));
        }
        Ok(image.levels(range.level..)?)
    }

    /// The same image as texels in a buffer, and where they lie in that.
    pub fn flattened(
        &mut self,
        range: &Range,
        dimension: Dimension,
        is_written: bool,
    ) -> Result<(Buffer<u8>, TexelLayout)> {
        let image = self.image(range, dimension, false)?;
        let ImageShape { dimension, size, levels, .. } = image.shape();
        let (layout, size) = TexelLayout::packed(image.format(), dimension, size, levels, 1)?;
        // A texel buffer of whole words is bound as it is, so that it can alias other buffers.
        if dimension == Dimension::Buffer && range.offset == 0 && image.byte_len().is_multiple_of(4) {
            return Ok((self.bytes(range)?, layout));
        }
        let buffer = match self.flattened.entry(*range) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(room) => {
                let buffer = self.gpu.buffer(size as usize)?;
                for (level, place) in (0..).zip(&layout.levels) {
                    let level = image.level(level)?;
                    self.gpu.copy_from_image(
                        &level,
                        &buffer.slice(place.offset as usize..)?.slice(..level.byte_len() as usize)?,
                    )?;
                }
                room.insert(buffer).clone()
            }
        };
        if is_written {
            let first = ..image.level(0)?.byte_len() as usize;
            self.written.push((buffer.slice(first)?.as_texels(image.format())?, self.bytes(range)?.slice(first)?));
        }
        Ok((buffer, layout))
    }

    /// Queues the copies back, after the run.
    pub fn finish(self) -> Result<()> {
        for (image, bytes) in &self.written {
            self.gpu.copy_from_image(image, bytes)?;
        }
        Ok(())
    }
}
