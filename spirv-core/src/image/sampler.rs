//! How an image is filtered, and what lies beyond its edges.

use std::hash::{Hash, Hasher};

/// How the texels, or the levels, round a point are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// The nearest one.
    Nearest,
    /// The two nearest along each axis, weighted by distance.
    Linear,
}

/// What lies beyond an edge. The faces of a cube have each other there, whatever this says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressMode {
    /// The texel at the edge.
    ClampToEdge,
    /// The image again.
    Repeat,
    /// The image again, reflected each time.
    MirroredRepeat,
    /// The [`Border`].
    ClampToBorder,
    /// The image reflected once about zero, and then the texel at the edge.
    MirrorClampToEdge,
}

/// The texel of [`AddressMode::ClampToBorder`]. A channel that the format lacks is 0 there too, or 1 for alpha.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Border {
    /// (0, 0, 0, 0)
    TransparentBlack,
    /// (0, 0, 0, 1)
    OpaqueBlack,
    /// (1, 1, 1, 1)
    OpaqueWhite,
}

/// When a depth comparison gives 1, with the reference on the left and the texel on the right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it")]
pub enum Compare {
    // Vulkan's numbers, in which a bit each stands for less, equal and greater.
    Never,
    Less,
    Equal,
    LessEqual,
    Greater,
    NotEqual,
    GreaterEqual,
    Always,
}

/// The settings of a sampler. It is plain data, so any device takes it.
///
/// ```
/// use spirv_core::{AddressMode, Sampler};
/// let tiled = Sampler::LINEAR.address(AddressMode::Repeat);
/// assert_eq!(tiled.address_modes, [AddressMode::Repeat; 3]);
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Sampler {
    /// Among texels, where the level of detail is at most 0.
    pub mag_filter: Filter,
    /// Among texels, where it is more.
    pub min_filter: Filter,
    /// Among levels.
    pub mip_filter: Filter,
    /// Along each axis.
    pub address_modes: [AddressMode; 3],
    /// What [`AddressMode::ClampToBorder`] gives.
    pub border: Border,
    /// The comparison, for code that compares depths. Other code ignores it.
    pub compare: Option<Compare>,
    /// The least level of detail.
    pub min_level: f32,
    /// The greatest.
    pub max_level: f32,
    /// Whether coordinates run from 0 to 1. If not, they count texels of the first level, and no other is read.
    pub normalized: bool,
}

impl Sampler {
    /// The nearest texel of the nearest level, clamped to the edge.
    pub const NEAREST: Self = Self::filtering(Filter::Nearest);
    /// Linear among texels and among levels, clamped to the edge.
    pub const LINEAR: Self = Self::filtering(Filter::Linear);

    const fn filtering(filter: Filter) -> Self {
        Self {
            mag_filter: filter,
            min_filter: filter,
            mip_filter: filter,
            address_modes: [AddressMode::ClampToEdge; 3],
            border: Border::TransparentBlack,
            compare: None,
            min_level: 0.0,
            max_level: 32.0,
            normalized: true,
        }
    }

    /// The same with this mode along every axis.
    pub const fn address(self, mode: AddressMode) -> Self {
        Self { address_modes: [mode; 3], ..self }
    }

    /// The same, clamped to this border along every axis.
    pub const fn border(self, border: Border) -> Self {
        Self { border, ..self.address(AddressMode::ClampToBorder) }
    }

    /// The same with a depth comparison.
    pub const fn compare(self, compare: Compare) -> Self {
        Self { compare: Some(compare), ..self }
    }

    /// The same with the level of detail clamped to a range.
    pub const fn levels(self, min_level: f32, max_level: f32) -> Self {
        Self { min_level, max_level, ..self }
    }

    /// The same with coordinates that count texels.
    pub const fn unnormalized(self) -> Self {
        Self { normalized: false, ..self }
    }

    /// Whether it blends texels or levels.
    pub fn is_linear(self) -> bool {
        [self.mag_filter, self.min_filter, self.mip_filter].contains(&Filter::Linear)
    }

    /// The settings as code that samples by itself reads them. The constants below place the fields of the first word.
    pub(crate) fn words(self) -> [u32; 4] {
        let [u, v, w] = self.address_modes.map(|mode| mode as u32);
        let modes = (self.mag_filter as u32) << Self::MAG_FILTER
            | (self.min_filter as u32) << Self::MIN_FILTER
            | (self.mip_filter as u32) << Self::MIP_FILTER
            | u32::from(!self.normalized) << Self::UNNORMALIZED
            | (u | v << 4 | w << 8) << Self::ADDRESS_MODES
            | (self.border as u32) << Self::BORDER
            | self.compare.map_or(0, |compare| 8 | compare as u32) << Self::COMPARE;
        [modes, self.min_level.to_bits(), self.max_level.to_bits(), 0]
    }

    pub(crate) const MAG_FILTER: u32 = 0;
    pub(crate) const MIN_FILTER: u32 = 1;
    pub(crate) const MIP_FILTER: u32 = 2;
    pub(crate) const UNNORMALIZED: u32 = 3;
    /// Four bits for each axis.
    pub(crate) const ADDRESS_MODES: u32 = 4;
    pub(crate) const BORDER: u32 = 16;
    pub(crate) const COMPARE: u32 = 20;
}

impl PartialEq for Sampler {
    fn eq(&self, other: &Self) -> bool {
        self.words() == other.words()
    }
}

impl Eq for Sampler {}

impl Hash for Sampler {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.words().hash(state);
    }
}
