//! The words for images and samplers that modules, targets and devices share.

mod format;
mod sampler;
mod support;

use std::fmt;

#[cfg(feature = "naga")]
pub use self::format::NAGA_FORMATS;
pub use self::format::{Encoding, Format};
pub use self::sampler::{AddressMode, Border, Compare, Filter, Sampler};
pub use self::support::{FormatSupport, FormatUses};
use crate::scalar::Scalar;

/// How the texels of an image are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Dimension {
    /// A row.
    D1,
    /// A plane.
    D2,
    /// A volume.
    D3,
    /// Six square faces, as the layers +X, -X, +Y, -Y, +Z and -Z.
    Cube,
    /// A texel buffer: a row that lies in a buffer.
    Buffer,
}

impl Dimension {
    /// The integers that name a texel within a layer.
    pub fn axes(self) -> u8 {
        match self {
            Self::D1 | Self::Buffer => 1,
            Self::D2 | Self::Cube => 2,
            Self::D3 => 3,
        }
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::D1 => "1D",
            Self::D2 => "2D",
            Self::D3 => "3D",
            Self::Cube => "cube",
            Self::Buffer => "buffer",
        })
    }
}

/// The numbers that code takes an image's channels for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Texel {
    /// Floats, which normalized formats give too.
    Float,
    /// Signed integers.
    Sint,
    /// Unsigned integers.
    Uint,
    /// Integers with the sign that the format has. An older Kernel module does not say which it expects.
    Int,
    /// Anything, as a Kernel module only asks about the image.
    Any,
    /// Signed 64-bit integers. Only code for Vulkan can have them, and no device binds one.
    Sint64,
    /// The same, unsigned.
    Uint64,
}

impl Texel {
    /// The scalar of each channel.
    pub(crate) fn scalar(self) -> Scalar {
        match self {
            Self::Float | Self::Any => Scalar::F32,
            Self::Sint | Self::Uint | Self::Int => Scalar::I32,
            Self::Sint64 | Self::Uint64 => Scalar::I64,
        }
    }

    /// Whether an image of this format may be bound.
    pub fn admits(self, format: Format) -> bool {
        match self {
            Self::Any => true,
            Self::Int => format.texel() != Self::Float,
            texel => format.texel() == texel,
        }
    }
}

impl fmt::Display for Texel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Float => "floats",
            Self::Sint => "signed integers",
            Self::Uint => "unsigned integers",
            Self::Int => "integers",
            Self::Any => "any numbers",
            Self::Sint64 => "signed 64-bit integers",
            Self::Uint64 => "unsigned 64-bit integers",
        })
    }
}

/// The sort of descriptor through which code sees an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ImageClass {
    /// It is only read: fetched from, or sampled through a sampler that is bound apart.
    Sampled,
    /// The same, bound together with its sampler.
    Combined,
    /// One level is read and written, texel by texel.
    Storage,
    /// The input attachment with this index.
    Attachment(u32),
}

/// An image as code declares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct ImageType {
    /// The sort of descriptor.
    pub class: ImageClass,
    /// How its texels are arranged.
    pub dimension: Dimension,
    /// Whether it has layers, or for a cube, several cubes.
    pub arrayed: bool,
    /// Whether each texel has several samples. No device binds such an image.
    pub multisampled: bool,
    /// Whether it is declared as holding depths.
    pub depth: bool,
    /// What its channels are taken for.
    pub texel: Texel,
    /// The format that it must have, if the code depends on one.
    pub format: Option<Format>,
}

impl ImageType {
    /// An image with one layer and one sample, and with its format left open.
    pub fn new(class: ImageClass, dimension: Dimension, texel: Texel) -> Self {
        Self { class, dimension, arrayed: false, multisampled: false, depth: false, texel, format: None }
    }

    /// A storage image of this format.
    pub fn storage(dimension: Dimension, format: Format) -> Self {
        Self { format: Some(format), ..Self::new(ImageClass::Storage, dimension, format.texel()) }
    }

    /// The same with layers.
    #[must_use]
    pub fn arrayed(self) -> Self {
        Self { arrayed: true, ..self }
    }

    /// Whether code can reach other levels than the first.
    pub fn has_levels(self) -> bool {
        matches!(self.class, ImageClass::Sampled | ImageClass::Combined)
            && self.dimension != Dimension::Buffer
            && !self.multisampled
    }

    /// Whether a texel is named by a layer too. Each face of a cube is one.
    pub fn has_layers(self) -> bool {
        self.arrayed || self.dimension == Dimension::Cube
    }
}

/// Such as `2D array storage image, rgba8unorm`.
impl fmt::Display for ImageType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |is_so, word| if is_so { word } else { "" };
        let (samples, array) = (word(self.multisampled, "multisampled "), word(self.arrayed, " array"));
        let (dimension, depth) = (self.dimension, word(self.depth, " depth"));
        match (self.class, dimension) {
            (ImageClass::Storage, Dimension::Buffer) => f.write_str("storage texel buffer"),
            (_, Dimension::Buffer) => f.write_str("uniform texel buffer"),
            (ImageClass::Attachment(index), _) => write!(f, "{samples}input attachment {index}"),
            (ImageClass::Storage, _) => write!(f, "{samples}{dimension}{array} storage image"),
            (ImageClass::Sampled, _) => write!(f, "{samples}{dimension}{array}{depth} image"),
            (ImageClass::Combined, _) => write!(f, "{samples}{dimension}{array}{depth} image with a sampler"),
        }?;
        match self.format {
            Some(format) => write!(f, ", {format}"),
            None => write!(f, " of {}", self.texel),
        }
    }
}

/// What code does with an image or a sampler, beyond reading and writing texels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ImageUse {
    /// It samples or gathers, with no comparison.
    pub samples: bool,
    /// It samples or gathers with a depth comparison.
    pub compares: bool,
    /// It applies atomics.
    pub atomics: bool,
    /// It declares the image coherent or volatile, so other workgroups may hand data over through it.
    pub coherent: bool,
}

impl ImageUse {
    /// Whether a sampler takes part.
    pub fn has_sampler(self) -> bool {
        self.samples || self.compares
    }

    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            samples: self.samples || other.samples,
            compares: self.compares || other.compares,
            atomics: self.atomics || other.atomics,
            coherent: self.coherent || other.coherent,
        }
    }
}
