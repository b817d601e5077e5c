//! The size of an image, with its layers and levels.

use std::fmt;

use crate::abi::image_table::MAX_LEVELS;
use crate::{Dimension, Error, Format, Result, TexelLayout};

/// Up to here a 32-bit float can name each texel along an axis.
const MAX_SIDE: u32 = 1 << 24;
pub(super) const CUBE_FACES: u32 = 6;

/// What [`Gpu::image`](crate::Gpu::image) makes. An array of one, two or three lengths converts to a 1D, 2D or 3D one.
///
/// ```
/// use spirv_core::ImageShape;
/// assert_eq!(ImageShape::from([640, 480]).all_levels().levels, 10);
/// assert_eq!(ImageShape::cube(64).layers(12).to_string(), "64 × 64 cube, 12 layers");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[must_use]
pub struct ImageShape {
    /// How its texels are arranged.
    pub dimension: Dimension,
    /// The width, height and depth of the first level. It is 1 along an axis that the dimension lacks.
    pub size: [u32; 3],
    /// How many layers it has. Each face of a cube is one, and a volume has only one.
    pub layers: u32,
    /// How many mip levels it has. Each is half the size of the one before, rounded down, but at least 1.
    pub levels: u32,
}

impl ImageShape {
    /// One level with one layer, or for a cube, six.
    pub fn new(dimension: Dimension, size: [u32; 3]) -> Self {
        Self { dimension, size, layers: if dimension == Dimension::Cube { CUBE_FACES } else { 1 }, levels: 1 }
    }

    /// Six square faces.
    pub fn cube(side: u32) -> Self {
        Self::new(Dimension::Cube, [side, side, 1])
    }

    /// The same with this many layers: six for each cube, if it holds cubes.
    pub fn layers(self, layers: u32) -> Self {
        Self { layers, ..self }
    }

    /// The same with this many levels.
    pub fn levels(self, levels: u32) -> Self {
        Self { levels, ..self }
    }

    /// The same with levels down to a single texel.
    pub fn all_levels(self) -> Self {
        self.levels(self.size.into_iter().fold(1, u32::max).ilog2() + 1)
    }

    /// The width, height and depth of a level.
    pub fn level_size(self, level: u32) -> [u32; 3] {
        self.size.map(|length| length.checked_shr(level).unwrap_or(0).max(length.min(1)))
    }

    /// The rows in all the layers or slices of a level.
    pub(super) fn rows(self, level: u32) -> u64 {
        let [_, height, depth] = self.level_size(level);
        u64::from(height) * u64::from(depth) * u64::from(self.layers)
    }

    /// Where such an image lies in a buffer of its own, and the size of that buffer.
    pub(super) fn packed(self, format: Format, row_alignment: u32) -> Result<(TexelLayout, u32)> {
        TexelLayout::packed(format, self.dimension, self.table_size(), self.levels, row_alignment)
    }

    /// As [`TexelLayout::size`].
    pub(super) fn table_size(self) -> [u32; 3] {
        let [width, height, depth] = self.size;
        [width, height, if self.dimension == Dimension::D3 { depth } else { self.layers }]
    }

    /// Refuses a shape that no image can have.
    pub(super) fn check(self) -> Result<()> {
        let Self { dimension, size, layers, levels } = self;
        let refuse = |reason: &str| Err(Error::Argument(format!("an image cannot be {self}: {reason}")));
        match dimension {
            Dimension::Buffer => return refuse("`Buffer::as_texels` makes a texel buffer"),
            _ if size.contains(&0) || layers == 0 || levels == 0 => {
                return refuse("its size, its layers and its levels must each be at least 1");
            }
            _ if size[usize::from(dimension.axes())..].iter().any(|&length| length != 1) => {
                return refuse(&format!("its size is {size:?}, but must be 1 along an axis that it lacks"));
            }
            Dimension::Cube if size[0] != size[1] => return refuse("the faces of a cube are square"),
            Dimension::Cube if !layers.is_multiple_of(CUBE_FACES) => return refuse("each cube takes six layers"),
            Dimension::D3 if layers > 1 => return refuse("a volume has no layers"),
            _ => {}
        }
        let longest = size.into_iter().fold(layers, u32::max);
        Error::check_limit("the size of an image along one axis", longest as usize, MAX_SIDE as usize)?;
        let most = self.all_levels().levels;
        if levels > most {
            return refuse(&format!("that size has at most {most}"));
        }
        Error::check_limit("the number of levels in an image", levels as usize, MAX_LEVELS as usize)
    }
}

/// Such as `640 × 480 2D, 3 layers, 10 levels`.
impl fmt::Display for ImageShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lengths: Vec<_> = self.size[..self.dimension.axes().into()].iter().map(u32::to_string).collect();
        write!(f, "{} {}", lengths.join(" × "), self.dimension)?;
        if self.layers != Self::new(self.dimension, self.size).layers {
            write!(f, ", {} layers", self.layers)?;
        }
        if self.levels != 1 {
            write!(f, ", {} levels", self.levels)?;
        }
        Ok(())
    }
}

macro_rules! from_lengths {
    ($($ty:ty),*) => {$(
        from_lengths!(@ [$ty; 1], D1, [x] => [x, 1, 1]);
        from_lengths!(@ [$ty; 2], D2, [x, y] => [x, y, 1]);
        from_lengths!(@ [$ty; 3], D3, axes => axes);
    )*};
    (@ $ty:ty, $dimension:ident, $given:pat => $size:expr) => {
        impl From<$ty> for ImageShape {
            fn from($given: $ty) -> Self {
                // A length that does not fit becomes one that `check` refuses.
                Self::new(Dimension::$dimension, $size.map(|length| (length as i128).clamp(0, u32::MAX.into()) as u32))
            }
        }
    };
}
// `i32` is the type of a bare literal.
from_lengths!(i32, u32, u64, usize);
