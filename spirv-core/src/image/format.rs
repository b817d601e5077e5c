//! How a texel lies in memory.

use std::fmt;
use std::str::FromStr;

use super::Texel;
use crate::Error;

/// What the bits of a channel mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// From 0 to 1, in even steps.
    Unorm,
    /// From -1 to 1, in even steps.
    Snorm,
    /// An unsigned integer.
    Uint,
    /// A signed integer.
    Sint,
    /// A float. One of 11 or 10 bits is a 16-bit float without its sign and its lowest bits.
    Float,
    /// As `Unorm`, with sRGB's transfer function on all but alpha.
    Srgb,
}

macro_rules! formats {
    ($($variant:ident = $name:literal $(| $alias:literal)*: $encoding:ident $bits:expr;)*) => {
        /// The format of an image's texels. Channels are little-endian, and the first has the lowest bits.
        ///
        /// It displays as WGSL names it, and parses from that name or GLSL's.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Format { $(#[doc = concat!("`", $name, "`")] $variant,)* }

        impl Format {
            /// Every format.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            fn names(self) -> &'static [&'static str] {
                match self { $(Self::$variant => &[$name, $($alias),*],)* }
            }

            /// What the bits of its channels mean.
            pub fn encoding(self) -> Encoding {
                match self { $(Self::$variant => Encoding::$encoding,)* }
            }

            /// The bits of each channel, in the order of memory. A channel that it lacks has none.
            pub fn channel_bits(self) -> [u8; 4] {
                match self { $(Self::$variant => $bits,)* }
            }
        }
    };
}

formats! {
    R8Unorm = "r8unorm" | "r8": Unorm [8, 0, 0, 0];
    R8Snorm = "r8snorm" | "r8_snorm": Snorm [8, 0, 0, 0];
    R8Uint = "r8uint" | "r8ui": Uint [8, 0, 0, 0];
    R8Sint = "r8sint" | "r8i": Sint [8, 0, 0, 0];
    Rg8Unorm = "rg8unorm" | "rg8": Unorm [8, 8, 0, 0];
    Rg8Snorm = "rg8snorm" | "rg8_snorm": Snorm [8, 8, 0, 0];
    Rg8Uint = "rg8uint" | "rg8ui": Uint [8, 8, 0, 0];
    Rg8Sint = "rg8sint" | "rg8i": Sint [8, 8, 0, 0];
    Rgba8Unorm = "rgba8unorm" | "rgba8": Unorm [8, 8, 8, 8];
    Rgba8Snorm = "rgba8snorm" | "rgba8_snorm": Snorm [8, 8, 8, 8];
    Rgba8Uint = "rgba8uint" | "rgba8ui": Uint [8, 8, 8, 8];
    Rgba8Sint = "rgba8sint" | "rgba8i": Sint [8, 8, 8, 8];
    R16Unorm = "r16unorm" | "r16": Unorm [16, 0, 0, 0];
    R16Snorm = "r16snorm" | "r16_snorm": Snorm [16, 0, 0, 0];
    R16Uint = "r16uint" | "r16ui": Uint [16, 0, 0, 0];
    R16Sint = "r16sint" | "r16i": Sint [16, 0, 0, 0];
    R16Float = "r16float" | "r16f": Float [16, 0, 0, 0];
    Rg16Unorm = "rg16unorm" | "rg16": Unorm [16, 16, 0, 0];
    Rg16Snorm = "rg16snorm" | "rg16_snorm": Snorm [16, 16, 0, 0];
    Rg16Uint = "rg16uint" | "rg16ui": Uint [16, 16, 0, 0];
    Rg16Sint = "rg16sint" | "rg16i": Sint [16, 16, 0, 0];
    Rg16Float = "rg16float" | "rg16f": Float [16, 16, 0, 0];
    Rgba16Unorm = "rgba16unorm" | "rgba16": Unorm [16, 16, 16, 16];
    Rgba16Snorm = "rgba16snorm" | "rgba16_snorm": Snorm [16, 16, 16, 16];
    Rgba16Uint = "rgba16uint" | "rgba16ui": Uint [16, 16, 16, 16];
    Rgba16Sint = "rgba16sint" | "rgba16i": Sint [16, 16, 16, 16];
    Rgba16Float = "rgba16float" | "rgba16f": Float [16, 16, 16, 16];
    R32Uint = "r32uint" | "r32ui": Uint [32, 0, 0, 0];
    R32Sint = "r32sint" | "r32i": Sint [32, 0, 0, 0];
    R32Float = "r32float" | "r32f": Float [32, 0, 0, 0];
    Rg32Uint = "rg32uint" | "rg32ui": Uint [32, 32, 0, 0];
    Rg32Sint = "rg32sint" | "rg32i": Sint [32, 32, 0, 0];
    Rg32Float = "rg32float" | "rg32f": Float [32, 32, 0, 0];
    Rgba32Uint = "rgba32uint" | "rgba32ui": Uint [32, 32, 32, 32];
    Rgba32Sint = "rgba32sint" | "rgba32i": Sint [32, 32, 32, 32];
    Rgba32Float = "rgba32float" | "rgba32f": Float [32, 32, 32, 32];
    Rgba8UnormSrgb = "rgba8unorm-srgb" | "srgb8_alpha8": Srgb [8, 8, 8, 8];
    Bgra8Unorm = "bgra8unorm" | "bgra8": Unorm [8, 8, 8, 8];
    Bgra8UnormSrgb = "bgra8unorm-srgb": Srgb [8, 8, 8, 8];
    Rgb10a2Unorm = "rgb10a2unorm" | "rgb10_a2" | "rgb10a2": Unorm [10, 10, 10, 2];
    Rgb10a2Uint = "rgb10a2uint" | "rgb10_a2ui": Uint [10, 10, 10, 2];
    Rg11b10Ufloat = "rg11b10ufloat" | "r11f_g11f_b10f" | "r11g11b10f": Float [11, 11, 10, 0];
    Depth16Unorm = "depth16unorm": Unorm [16, 0, 0, 0];
    Depth32Float = "depth32float": Float [32, 0, 0, 0];
}

impl Format {
    /// WGSL's name for it.
    pub fn name(self) -> &'static str {
        self.names()[0]
    }

    /// The bytes of one texel.
    pub fn bytes(self) -> u32 {
        self.channel_bits().into_iter().map(u32::from).sum::<u32>() / 8
    }

    /// How many channels it has.
    pub fn channels(self) -> u32 {
        self.channel_bits().into_iter().filter(|&bits| bits > 0).count() as u32
    }

    /// The numbers that code sees.
    pub fn texel(self) -> Texel {
        match self.encoding() {
            Encoding::Uint => Texel::Uint,
            Encoding::Sint => Texel::Sint,
            Encoding::Unorm | Encoding::Snorm | Encoding::Float | Encoding::Srgb => Texel::Float,
        }
    }

    /// Whether blue comes first in memory, and red third.
    pub fn is_bgra(self) -> bool {
        matches!(self, Self::Bgra8Unorm | Self::Bgra8UnormSrgb)
    }

    /// Whether its one channel is a depth, which a device's own samplers can compare.
    pub fn is_depth(self) -> bool {
        matches!(self, Self::Depth16Unorm | Self::Depth32Float)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let is_named = |format: &Self| format.names().iter().any(|known| known.eq_ignore_ascii_case(name.trim()));
        Self::ALL.iter().copied().find(is_named).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|format| format.name()).collect();
            Error::Argument(format!("unknown format `{name}`; the formats are {}", names.join(", ")))
        })
    }
}

/// The formats that naga has for storage textures.
#[cfg(feature = "naga")]
pub const NAGA_FORMATS: &[(Format, naga::StorageFormat)] = {
    macro_rules! pairs {
        ($($name:ident)*) => { &[$((Format::$name, naga::StorageFormat::$name)),*] };
    }
    pairs! {
        R16Float R16Sint R16Snorm R16Uint R16Unorm R32Float R32Sint R32Uint R8Sint R8Snorm R8Uint R8Unorm
        Rg11b10Ufloat Rg16Float Rg16Sint Rg16Snorm Rg16Uint Rg16Unorm Rg32Float Rg32Sint Rg32Uint Rg8Sint Rg8Snorm
        Rg8Uint Rg8Unorm Rgb10a2Uint Rgb10a2Unorm Rgba16Float Rgba16Sint Rgba16Snorm Rgba16Uint Rgba16Unorm
        Rgba32Float Rgba32Sint Rgba32Uint Rgba8Sint Rgba8Snorm Rgba8Uint Rgba8Unorm Bgra8Unorm
    }
};
