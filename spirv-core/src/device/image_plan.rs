//! Plans the steps that copy and fill images.

use bytemuck::Pod;

use super::backend::{Command, Direction, RawView};
use super::buffer::check_owner;
use super::hazards::Touch;
use super::image::{Backing, Texels};
use super::plan::{LARGE_BYTES, Planner, Step};
use super::queue::{Operation, Queue, Reach};
use super::{Buffer, Image, ImageShape, element};
use crate::{Error, Format, Result};

/// What the bytes between rows must be a multiple of, for the device to copy them.
pub(super) fn row_alignment(queue: &Queue, format: Format) -> u32 {
    // Each layer of depths must start on a word.
    queue.device().row_alignment().max(if format.is_depth() { 4 } else { 1 })
}

/// Queues the first command on a new image, which zeroes it.
pub(super) fn initialize(image: &Image) -> Result<()> {
    let Backing::Native(view) = &image.backing else { return Ok(()) };
    let clear = Operation {
        touches: vec![Touch::of_view(view, true)],
        is_large: image.byte_len() >= LARGE_BYTES,
        commands: vec![Command::ClearImage { view: view.clone(), is_new: true }],
        ..Operation::default()
    };
    image.queue.enqueue(clear, &Reach::default()).map(drop)
}

impl Step {
    pub fn copy_to_image<T: Pod>(source: &Buffer<T>, destination: &Image) -> Result<Self> {
        Ok(Self::CopyImage { source: destination.laid_over(source)?, destination: destination.clone() })
    }

    pub fn copy_from_image<T: Pod>(source: &Image, destination: &Buffer<T>) -> Result<Self> {
        Ok(Self::CopyImage { source: source.clone(), destination: source.laid_over(destination)? })
    }

    pub fn copy_image(source: &Image, destination: &Image) -> Result<Self> {
        // A face of a cube is as good as any layer.
        let extent = |image: &Image| {
            let ImageShape { size, layers, levels, .. } = image.shape();
            (image.format(), size, layers, levels)
        };
        if extent(source) != extent(destination) {
            return Err(Error::Argument(format!(
                "the source of the copy ({source}) and its destination ({destination}) differ in format or size"
            )));
        }
        Ok(Self::CopyImage { source: source.clone(), destination: destination.clone() })
    }

    pub fn fill_image<T: Pod>(destination: &Image, texel: T) -> Result<Self> {
        let (format, texel) = (destination.format(), bytemuck::bytes_of(&texel).to_vec());
        element::check_texels::<T>(format)?;
        if texel.len() != format.bytes() as usize {
            return Err(Error::Argument(format!(
                "a texel of {format} has {} bytes, not {}",
                format.bytes(),
                texel.len()
            )));
        }
        Ok(Self::FillImage { destination: destination.clone(), texel })
    }

    pub fn clear_image(destination: &Image) -> Self {
        Self::FillImage { destination: destination.clone(), texel: vec![0] }
    }
}

impl Planner<'_> {
    /// The two have one format and one size.
    pub fn copy_image(&mut self, source: &Image, destination: &Image) -> Result<()> {
        check_owner(&source.queue, self.queue, "the source of the copy")?;
        check_owner(&destination.queue, self.queue, "the destination of the copy")?;
        if source.overlaps(destination) {
            return Err(Error::Argument("the source of the copy overlaps its destination".into()));
        }
        match (&source.backing, &destination.backing) {
            (Backing::Buffer(from), Backing::Buffer(to)) => self.copy_rows(source, from, to),
            (Backing::Buffer(texels), Backing::Native(view)) if self.suits_device(source, texels) => {
                self.push_image_copy(source.shape(), texels, view, Direction::ToImage);
            }
            (Backing::Native(view), Backing::Buffer(texels)) if self.suits_device(destination, texels) => {
                self.push_image_copy(source.shape(), texels, view, Direction::ToBuffer);
            }
            _ => {
                let mirror = source.mirror(&mut self.plan.scratch)?;
                self.copy_image(source, &mirror)?;
                self.copy_image(&mirror, destination)?;
            }
        }
        Ok(())
    }

    pub fn fill_image(&mut self, image: &Image, texel: &[u8]) -> Result<()> {
        check_owner(&image.queue, self.queue, "the image to fill")?;
        match &image.backing {
            Backing::Buffer(texels) => {
                self.hold(&texels.span);
                (0..image.shape().levels).try_for_each(|level| self.fill(&texels.level(image.shape(), level), texel))
            }
            Backing::Native(view) if texel.iter().all(|&byte| byte == 0) => {
                self.plan.order(&[Touch::of_view(view, true)], false);
                self.plan.operation.is_large |= image.byte_len() >= LARGE_BYTES;
                self.plan.operation.commands.push(Command::ClearImage { view: view.clone(), is_new: false });
                Ok(())
            }
            Backing::Native(_) => {
                let mirror = image.mirror(&mut self.plan.scratch)?;
                self.fill_image(&mirror, texel)?;
                self.copy_image(&mirror, image)
            }
        }
    }

    /// Whether the texels lie as [`Command::CopyImage`] promises.
    fn suits_device(&self, image: &Image, texels: &Texels) -> bool {
        let (offsets, pitches) = (image.format().bytes().max(4), row_alignment(self.queue, image.format()));
        (0..image.shape().levels).all(|level| {
            texels.level(image.shape(), level).offset.is_multiple_of(offsets.into())
                && texels.row_pitch(level).is_multiple_of(pitches)
        })
    }

    fn copy_rows(&mut self, image: &Image, source: &Texels, destination: &Texels) {
        let shape = image.shape();
        self.hold(&source.span);
        self.hold(&destination.span);
        for level in (0..shape.levels).filter(|&level| image.row_bytes(level) > 0) {
            let (from, to) = (source.level(shape, level), destination.level(shape, level));
            if from.size == to.size {
                self.push_copy(from.whole(), to.whole());
                continue;
            }
            let [from_pitch, to_pitch] = [source, destination].map(|texels| u64::from(texels.row_pitch(level)));
            let size = image.row_bytes(level);
            for row in 0..shape.rows(level) {
                self.push_copy(from.part(row * from_pitch, size), to.part(row * to_pitch, size));
            }
        }
    }

    fn push_image_copy(&mut self, shape: ImageShape, texels: &Texels, whole: &RawView, direction: Direction) {
        self.hold(&texels.span);
        let is_to_image = direction == Direction::ToImage;
        for (level, own) in (0..).zip(whole.levels.clone()) {
            let (buffer, view) =
                (texels.level(shape, level).whole(), RawView { levels: own..own + 1, ..whole.clone() });
            self.plan.order(&[Touch::new(&buffer, !is_to_image), Touch::of_view(&view, is_to_image)], false);
            self.plan.operation.is_large |= buffer.size >= LARGE_BYTES;
            let row_pitch = texels.row_pitch(level);
            self.plan.operation.commands.push(Command::CopyImage { buffer, row_pitch, view, direction });
        }
    }
}
