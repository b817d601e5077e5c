//! What a target's own images can do with each format. The rest is emulated.

use std::fmt;

use super::{Format, Texel};

bitflags::bitflags! {
    /// What a target's own images of one format can do.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct FormatUses: u8 {
        /// They exist, can be copied to and from, and can be fetched from. Otherwise a buffer stands in for them.
        const FETCH = 1;
        /// The target's own samplers take them, with any filter.
        const FILTER = 1 << 1;
        /// They can be storage images that are only read.
        const READ = 1 << 2;
        /// They can be storage images that are only written.
        const WRITE = 1 << 3;
        /// They can be storage images that are both.
        const READ_WRITE = 1 << 4;
        /// Storage images take every atomic, and give the old value.
        const ATOMIC = 1 << 5;
        /// Texel buffers of the format can be fetched from.
        const FETCH_BUFFER = 1 << 6;
        /// They can be read and written too, and take atomics if images do.
        const STORAGE_BUFFER = 1 << 7;
    }
}

/// The [`FormatUses`] of every format. The default has none.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FormatSupport([FormatUses; Format::ALL.len()]);

impl FormatSupport {
    /// Asks `uses` about each format.
    pub fn from_fn(mut uses: impl FnMut(Format) -> FormatUses) -> Self {
        Self(std::array::from_fn(|at| uses(Format::ALL[at])))
    }

    /// The uses of one format.
    pub fn of(&self, format: Format) -> FormatUses {
        self.0[format as usize]
    }

    /// What every implementation of WebGPU has.
    pub(crate) fn webgpu() -> Self {
        use Format::*;
        Self::from_fn(|format| {
            let storage = match format {
                R32Uint | R32Sint | R32Float => FormatUses::READ | FormatUses::WRITE | FormatUses::READ_WRITE,
                Rgba8Unorm | Rgba8Snorm | Rgba8Uint | Rgba8Sint | Rgba16Uint | Rgba16Sint | Rgba16Float | Rg32Uint
                | Rg32Sint | Rg32Float | Rgba32Uint | Rgba32Sint | Rgba32Float => FormatUses::READ | FormatUses::WRITE,
                R16Unorm | R16Snorm | Rg16Unorm | Rg16Snorm | Rgba16Unorm | Rgba16Snorm => return FormatUses::empty(),
                _ => FormatUses::empty(),
            };
            let filters = format.texel() == Texel::Float && (format.channel_bits()[0] < 32 || format.is_depth());
            storage | FormatUses::FETCH | if filters { FormatUses::FILTER } else { FormatUses::empty() }
        })
    }
}

impl Default for FormatSupport {
    fn default() -> Self {
        Self::from_fn(|_| FormatUses::empty())
    }
}

impl fmt::Debug for FormatSupport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let supported = Format::ALL.iter().zip(self.0).filter(|(_, uses)| !uses.is_empty());
        f.debug_map().entries(supported.map(|(format, uses)| (format, uses.bits()))).finish()
    }
}
