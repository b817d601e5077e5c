//! Images, and views of them.
//!
//! An image is the device's own where the device can make one, and otherwise texels in a buffer. Everything below this
//! file's public methods is a copy between two images, as a buffer that holds texels is dressed as one too.

use std::fmt;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;

use super::backend::{Memory, RawImage, RawView};
use super::buffer::{Span, zeroed_vec};
use super::plan::{self, Step};
use super::queue::Queue;
use super::scratch::Scratch;
use super::shape::CUBE_FACES;
use super::{Buffer, ImageShape, Snapshot, element, image_plan, transfer};
use crate::{Dimension, Error, Feature, Format, FormatUses, LevelLayout, Result, TexelLayout};

/// The bytes of the largest texel.
const LARGEST_TEXEL: u64 = 16;

/// Texels in a device's memory: a whole image, or a view of some of its [levels](Image::level) and
/// [layers](Image::layer).
///
/// A clone or a view shares the memory, which is freed when the last handle and the last work that uses it are gone.
/// On the host and in a buffer, texels lie with no padding: row after row, then layer or slice, then level.
///
/// ```
/// # use spirv_core::{Format, ImageShape, cpu};
/// # let gpu = cpu::Config::new().open()?;
/// let image = gpu.image(Format::R8Uint, ImageShape::from([2, 2]).all_levels())?;
/// image.level(0)?.write(&[1u8, 2, 3, 4])?;
/// assert_eq!(image.to_vec::<u8>()?, [1, 2, 3, 4, 0]);
/// # Ok::<(), spirv_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Image {
    // Declared before the queue, so that it is freed before the device is.
    pub(super) backing: Backing,
    pub(super) queue: Arc<Queue>,
    format: Format,
    shape: ImageShape,
}

#[derive(Clone)]
pub(super) enum Backing {
    Native(RawView),
    Buffer(Texels),
}

/// Texels in a buffer.
#[derive(Clone)]
pub(super) struct Texels {
    /// It may hold more, such as the other layers of a view.
    pub span: Span,
    pub layout: Arc<TexelLayout>,
}

impl Texels {
    /// The bytes of one level of an image of this shape, with the padding of its rows.
    pub fn level(&self, shape: ImageShape, level: u32) -> Span {
        let LevelLayout { offset, row_pitch, .. } = self.layout.levels[level as usize];
        let (offset, size) = (self.span.offset + u64::from(offset), u64::from(row_pitch) * shape.rows(level));
        Span { offset, size, ..self.span.clone() }
    }

    pub fn row_pitch(&self, level: u32) -> u32 {
        self.layout.levels[level as usize].row_pitch
    }
}

impl Image {
    pub(super) fn zeroed(queue: &Arc<Queue>, format: Format, shape: ImageShape) -> Result<Self> {
        shape.check()?;
        // Any image may have to pass through a buffer, so all keep to a buffer's limit.
        let (layout, size) = shape.packed(format, 1)?;
        let target = &queue.info().target;
        if target.has(Feature::Images)
            && target.formats.of(format).contains(FormatUses::FETCH)
            && let Some(raw) = queue.with_room(size.into(), |device| device.create_image(format, shape))?
        {
            let image = Self::native(queue, raw, format, shape);
            image_plan::initialize(&image)?;
            return Ok(image);
        }
        Ok(Self::in_buffer(Span::zeroed(queue, size.into(), Memory::Device)?, layout, shape))
    }

    pub(super) fn native(queue: &Arc<Queue>, image: Arc<dyn RawImage>, format: Format, shape: ImageShape) -> Self {
        let view = RawView { image, levels: 0..shape.levels, layers: 0..shape.layers };
        Self { backing: Backing::Native(view), queue: queue.clone(), format, shape }
    }

    fn in_buffer(span: Span, layout: TexelLayout, shape: ImageShape) -> Self {
        let (queue, format) = (span.queue.clone(), layout.format);
        Self { backing: Backing::Buffer(Texels { span, layout: Arc::new(layout) }), queue, format, shape }
    }

    /// A temporary like this image, with any contents, in a buffer that the device can copy its own images to and from.
    pub(super) fn mirror(&self, scratch: &mut Scratch) -> Result<Self> {
        self.mirror_of(self.shape, scratch)
    }

    /// The same with another shape.
    pub(super) fn mirror_of(&self, shape: ImageShape, scratch: &mut Scratch) -> Result<Self> {
        let (layout, size) = shape.packed(self.format, image_plan::row_alignment(&self.queue, self.format))?;
        Ok(Self::in_buffer(scratch.take(&self.queue, size.into())?, layout, shape))
    }

    /// The elements of `buffer`, as the texels of an image like this one.
    pub(super) fn laid_over<T: Pod>(&self, buffer: &Buffer<T>) -> Result<Self> {
        self.check_data::<T>("the buffer", buffer.span.size)?;
        Ok(Self::unpadded(buffer.span.clone(), 0, self.format, self.shape))
    }

    /// An image whose texels follow one another from `offset` bytes into the span.
    fn unpadded(span: Span, mut offset: u32, format: Format, shape: ImageShape) -> Self {
        let level = |level| {
            let [width, height, _] = shape.level_size(level);
            let row_pitch = width * format.bytes();
            let layout = LevelLayout { offset, row_pitch, slice_pitch: row_pitch * height };
            offset += row_pitch * shape.rows(level) as u32;
            layout
        };
        let levels = (0..shape.levels).map(level).collect();
        Self::in_buffer(span, TexelLayout { format, size: shape.table_size(), levels }, shape)
    }

    /// The format of its texels.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Its dimension, size, layers and levels. Those of a view count only what it shows.
    pub fn shape(&self) -> ImageShape {
        self.shape
    }

    /// The width, height and depth of its first level.
    pub fn size(&self) -> [u32; 3] {
        self.shape.size
    }

    /// The bytes of all its texels, as [`Image::write`] takes them.
    pub fn byte_len(&self) -> u64 {
        (0..self.shape.levels).map(|level| self.row_bytes(level) * self.shape.rows(level)).sum()
    }

    /// Whether it is an image of the device's own. Otherwise its texels lie in a buffer.
    pub fn is_native(&self) -> bool {
        matches!(self.backing, Backing::Native(_))
    }

    pub(super) fn row_bytes(&self, level: u32) -> u64 {
        u64::from(self.shape.level_size(level)[0]) * u64::from(self.format.bytes())
    }

    /// A view of one level, with all its layers.
    pub fn level(&self, level: u32) -> Result<Self> {
        self.levels(level..=level)
    }

    /// A view of some levels.
    pub fn levels(&self, levels: impl RangeBounds<u32>) -> Result<Self> {
        Ok(self.view(self.range_of("level", levels, self.shape.levels)?, 0..self.shape.layers))
    }

    /// A view of one layer, with all its levels. A face of a cube is a 2D image.
    pub fn layer(&self, layer: u32) -> Result<Self> {
        self.layers(layer..=layer)
    }

    /// A view of some layers. Whole cubes stay cubes, and other faces are the layers of a 2D image.
    pub fn layers(&self, layers: impl RangeBounds<u32>) -> Result<Self> {
        Ok(self.view(0..self.shape.levels, self.range_of("layer", layers, self.shape.layers)?))
    }

    fn range_of(&self, noun: &str, range: impl RangeBounds<u32>, count: u32) -> Result<Range<u32>> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => count,
        };
        if start < end && end <= count {
            return Ok(start..end);
        }
        let asked = if end.checked_sub(start) == Some(1) { format!(" {start}") } else { format!("s {start}..{end}") };
        Err(Error::Argument(format!("there is no view of {noun}{asked}: the image has the {noun}s 0..{count}")))
    }

    /// The ranges lie within this view, and are not empty.
    pub(super) fn view(&self, levels: Range<u32>, layers: Range<u32>) -> Self {
        let splits_a_cube = self.shape.dimension == Dimension::Cube
            && !(layers.start.is_multiple_of(CUBE_FACES) && layers.end.is_multiple_of(CUBE_FACES));
        let shape = ImageShape {
            dimension: if splits_a_cube { Dimension::D2 } else { self.shape.dimension },
            size: self.shape.level_size(levels.start),
            layers: layers.len() as u32,
            levels: levels.len() as u32,
        };
        match &self.backing {
            Backing::Native(whole) => {
                let within = |outer: &Range<u32>, inner: Range<u32>| outer.start + inner.start..outer.start + inner.end;
                let (levels, layers) = (within(&whole.levels, levels), within(&whole.layers, layers));
                let backing = Backing::Native(RawView { image: whole.image.clone(), levels, layers });
                Self { backing, queue: self.queue.clone(), format: self.format, shape }
            }
            Backing::Buffer(Texels { span, layout }) => {
                let shown = layout.levels[levels.start as usize..levels.end as usize].iter();
                let levels = shown.map(|&it| LevelLayout { offset: it.offset + layers.start * it.slice_pitch, ..it });
                let layout = TexelLayout { format: self.format, size: shape.table_size(), levels: levels.collect() };
                Self::in_buffer(span.clone(), layout, shape)
            }
        }
    }

    /// Whether the two have a texel in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        match (&self.backing, &other.backing) {
            (Backing::Native(own), Backing::Native(others)) => {
                let meet = |a: &Range<u32>, b: &Range<u32>| a.start < b.end && b.start < a.end;
                Arc::ptr_eq(&own.image, &others.image)
                    && meet(&own.levels, &others.levels)
                    && meet(&own.layers, &others.layers)
            }
            (Backing::Buffer(own), Backing::Buffer(others)) => (0..self.shape.levels).any(|level| {
                let own = own.level(self.shape, level);
                (0..other.shape.levels).any(|level| own.overlaps(&others.level(other.shape, level)))
            }),
            _ => false,
        }
    }

    /// Replaces every texel, after all earlier work and without waiting for it. `data` holds them in the image's own
    /// format, as elements of any size: nothing is converted.
    pub fn write<T: Pod>(&self, data: &[T]) -> Result<()> {
        self.check_data::<T>("the data", size_of_val(data) as u64)?;
        if self.byte_len() == 0 {
            return Ok(());
        }
        let Backing::Buffer(texels) = &self.backing else {
            let mirror = self.mirror(&mut Scratch::default())?;
            mirror.write(data)?;
            return plan::run(&self.queue, &Step::CopyImage { source: mirror, destination: self.clone() }).map(drop);
        };
        let mut rest: &[u8] = bytemuck::cast_slice(data);
        for level in 0..self.shape.levels {
            let (span, row, pitch) = (texels.level(self.shape, level), self.row_bytes(level), texels.row_pitch(level));
            let bytes;
            (bytes, rest) = rest.split_at((row * self.shape.rows(level)) as usize);
            if row == pitch.into() {
                transfer::write(&span, bytes)?;
                continue;
            }
            let mut padded = zeroed_vec::<u8>(span.size as usize)?;
            for (to, from) in padded.chunks_mut(pitch as usize).zip(bytes.chunks(row as usize)) {
                to[..from.len()].copy_from_slice(from);
            }
            transfer::write(&span, &padded)?;
        }
        Ok(())
    }

    /// Waits for earlier work, then copies every texel into `data`, as [`Image::write`] takes them.
    pub fn read<T: Pod>(&self, data: &mut [T]) -> Result<()> {
        self.check_data::<T>("the data", size_of_val(data) as u64)?;
        if self.byte_len() == 0 {
            return Ok(());
        }
        let Backing::Buffer(texels) = &self.backing else {
            let mirror = self.mirror(&mut Scratch::default())?;
            plan::run(&self.queue, &Step::CopyImage { source: self.clone(), destination: mirror.clone() })?;
            return mirror.read(data);
        };
        let mut rest: &mut [u8] = bytemuck::cast_slice_mut(data);
        for level in 0..self.shape.levels {
            let (span, row, pitch) = (texels.level(self.shape, level), self.row_bytes(level), texels.row_pitch(level));
            let bytes;
            (bytes, rest) = rest.split_at_mut((row * self.shape.rows(level)) as usize);
            if row == pitch.into() {
                transfer::read(&span, bytes)?;
                continue;
            }
            let mut padded = zeroed_vec::<u8>(span.size as usize)?;
            transfer::read(&span, &mut padded)?;
            for (to, from) in bytes.chunks_mut(row as usize).zip(padded.chunks(pitch as usize)) {
                to.copy_from_slice(&from[..to.len()]);
            }
        }
        Ok(())
    }

    /// As [`Image::read`], into a new vector.
    pub fn to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        let mut data = zeroed_vec(self.len_as::<T>()?)?;
        self.read(&mut data)?;
        Ok(data)
    }

    /// Queues a read of the texels as they are after all earlier work, without waiting.
    pub fn read_later<T: Pod>(&self) -> Result<Snapshot<T>> {
        let span = Span::uninitialized(&self.queue, self.byte_len(), Memory::Device)?;
        let buffer = Buffer::from_span(span, self.len_as::<T>()?);
        plan::run(&self.queue, &Step::copy_from_image(self, &buffer)?)?;
        buffer.read_later()
    }

    /// Sets every texel to zero, after all earlier work and without waiting for it.
    pub fn clear(&self) -> Result<()> {
        plan::run(&self.queue, &Step::clear_image(self)).map(drop)
    }

    fn len_as<T>(&self) -> Result<usize> {
        let (size, element) = (self.byte_len(), size_of::<T>() as u64);
        if size.checked_rem(element) != Some(0) {
            return Err(Error::Argument(format!(
                "the image's {size} bytes are not a whole number of {element}-byte elements"
            )));
        }
        Ok((size / element) as usize)
    }

    fn check_data<T: Pod>(&self, what: &str, bytes: u64) -> Result<()> {
        element::check_texels::<T>(self.format)?;
        if bytes == self.byte_len() {
            return Ok(());
        }
        let hint = if self.shape.levels > 1 { "; `Image::level` picks one level" } else { "" };
        Err(Error::Argument(format!("{what} has {bytes} bytes, but the image ({self}) has {}{hint}", self.byte_len())))
    }
}

impl<T: Pod> Buffer<T> {
    /// The same memory as a texel buffer, which [`Dispatch::image`](crate::Dispatch::image) binds. The range must
    /// start and end on a whole texel of its allocation.
    pub fn as_texels(&self, format: Format) -> Result<Image> {
        element::check_texels::<T>(format)?;
        let (Span { offset, size, capacity, .. }, texel) = (&self.span, u64::from(format.bytes()));
        if !offset.is_multiple_of(texel) || !size.is_multiple_of(texel) {
            return Err(Error::Argument(format!(
                "the {size} bytes from byte {offset} of a buffer are not whole texels of {format}, of {texel} bytes each"
            )));
        }
        // The code finds its first texel through the table, so the range that is bound can be one that any device takes.
        let alignment = LARGEST_TEXEL.max(self.span.queue.info().target.limits.storage_alignment.into());
        let start = offset / alignment * alignment;
        let end = (offset + size).max(start + 1).next_multiple_of(LARGEST_TEXEL).min(*capacity);
        let limit = i32::MAX as u64;
        if *size > limit {
            return Err(Error::limit("the size in bytes of a texel buffer", *size, limit));
        }
        let shape = ImageShape::new(Dimension::Buffer, [(size / texel) as u32, 1, 1]);
        let span = Span { offset: start, size: end - start, ..self.span.clone() };
        Ok(Image::unpadded(span, (offset - start) as u32, format, shape))
    }
}

/// Such as `rgba8unorm, 640 × 480 2D`.
impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.format, self.shape)
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({self})")
    }
}
