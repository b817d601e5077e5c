//! The table that tells code where an emulated image's texels lie, and how an emulated sampler is set.
//!
//! It is a uniform buffer of rows of four 32-bit words. A sampler has one row. An image has these:
//!
//! | Row | Words |
//! |---|---|
//! | 0 | Width, height, depth or layers, levels |
//! | 1 | The bits of each channel in a byte each, the [`Encoding`](crate::Encoding), whether it is BGRA, bytes in a texel |
//! | 2 + level | The level's first byte, and the bytes between rows and between slices |

use crate::{Dimension, Error, Format, Result, Sampler};

/// The most levels that an image has.
pub const MAX_LEVELS: u32 = 16;
pub const ROW_BYTES: u32 = 16;
pub const SIZE_ROW: u32 = 0;
pub const FORMAT_ROW: u32 = 1;
pub const FIRST_LEVEL_ROW: u32 = 2;

/// Where an image's texels lie in a buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TexelLayout {
    /// The format.
    pub format: Format,
    /// Of the first level: the width, the height, and the depth or else the layers. A cube has six layers.
    pub size: [u32; 3],
    /// From the largest level to the smallest.
    pub levels: Vec<LevelLayout>,
}

/// Where one level lies. Each number is in bytes, and is a multiple of the size of a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LevelLayout {
    /// Of its first texel, from the start of the bound range.
    pub offset: u32,
    /// From one row to the next.
    pub row_pitch: u32,
    /// From one layer, or one slice of a volume, to the next.
    pub slice_pitch: u32,
}

impl TexelLayout {
    /// Level after level, each starting on a multiple of 16 bytes, with rows that are padded to a multiple of
    /// `row_alignment`. Also gives the bytes that this takes, a multiple of 16.
    pub fn packed(
        format: Format,
        dimension: Dimension,
        size: [u32; 3],
        levels: u32,
        row_alignment: u32,
    ) -> Result<(Self, u32)> {
        Error::check_limit("the number of levels in an image", levels as usize, MAX_LEVELS as usize)?;
        let (mut layout, mut end) = (Self { format, size, levels: Vec::new() }, 0);
        for level in 0..levels {
            let [width, height, depth] = size.map(|extent| u128::from((extent >> level).max(1)));
            let slices = if dimension == Dimension::D3 { depth } else { size[2].into() };
            let row_pitch = (width * u128::from(format.bytes())).next_multiple_of(row_alignment.max(1).into());
            let next = (u128::from(end) + row_pitch * height * slices.max(1)).next_multiple_of(16);
            let too_large = |_| {
                Error::limit(
                    "the size in bytes of an image in a buffer",
                    next.try_into().unwrap_or(u64::MAX),
                    u32::MAX.into(),
                )
            };
            let offset = std::mem::replace(&mut end, next.try_into().map_err(too_large)?);
            layout.levels.push(LevelLayout {
                offset,
                row_pitch: row_pitch as u32,
                slice_pitch: (row_pitch * height) as u32,
            });
        }
        Ok((layout, end))
    }
}

/// The row that describes a format.
pub fn format_row(format: Format) -> [u32; 4] {
    [u32::from_le_bytes(format.channel_bits()), format.encoding() as u32, format.is_bgra().into(), format.bytes()]
}

/// The rows of [`SlotSource::ImageTable`](crate::SlotSource::ImageTable) that describe one image or one sampler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableEntry {
    /// An index into [`Reflection::bindings`](crate::Reflection::bindings).
    pub index: usize,
    /// The element, where that binding is an array.
    pub element: u32,
    /// Which of the two it describes.
    pub kind: TableEntryKind,
    /// Its first byte in the table.
    pub offset: u32,
}

/// What a [`TableEntry`] describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TableEntryKind {
    /// An image that lies in a buffer. With no levels it is a native image, of which only the format is read,
    /// and on a device its layers.
    Image {
        /// The most levels that the code can reach.
        levels: u32,
    },
    /// A sampler that the code applies by itself.
    Sampler,
}

impl TableEntryKind {
    pub(crate) fn rows(self) -> u32 {
        match self {
            Self::Image { levels } => FIRST_LEVEL_ROW + levels,
            Self::Sampler => 1,
        }
    }
}

impl TableEntry {
    /// Describes the entry's image, in a table of at least its slot's `min_size`.
    pub fn write_image(&self, table: &mut [u8], layout: &TexelLayout) -> Result<()> {
        let TableEntryKind::Image { levels } = self.kind else {
            return Err(Error::Argument("the entry of the table describes a sampler, not an image".into()));
        };
        let reached = &layout.levels[..layout.levels.len().min(levels as usize)];
        let [width, height, depth] = layout.size;
        let mut rows = vec![[width, height, depth, reached.len() as u32], format_row(layout.format)];
        rows.extend(reached.iter().map(|level| [level.offset, level.row_pitch, level.slice_pitch, 0]));
        self.write(table, &rows)
    }

    /// Describes the entry's sampler, in such a table.
    pub fn write_sampler(&self, table: &mut [u8], sampler: Sampler) -> Result<()> {
        if self.kind != TableEntryKind::Sampler {
            return Err(Error::Argument("the entry of the table describes an image, not a sampler".into()));
        }
        self.write(table, &[sampler.words()])
    }

    fn write(&self, table: &mut [u8], rows: &[[u32; 4]]) -> Result<()> {
        let bytes: Vec<u8> = rows.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect();
        let room = table.get_mut(self.offset as usize..self.offset as usize + bytes.len());
        room.ok_or_else(|| Error::Argument("the table of images is smaller than its slot".into()))?
            .copy_from_slice(&bytes);
        Ok(())
    }
}
