//! The readers, which turn one entry point of a SPIR-V or a WGSL module into the IR.

mod expand;
pub mod spirv;
mod structurize;
#[cfg(feature = "naga")]
pub mod wgsl;

use crate::ir::{Program, Source};
use crate::spv::Binary;
use crate::{Options, Result};

/// A module in one of the languages that have a reader.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    Spirv(&'a Binary),
    #[cfg(feature = "naga")]
    Wgsl(&'a wgsl::Wgsl, wgsl::Unset),
}

impl Input<'_> {
    /// The entry point that `options` picks, with its constants applied. For `wide_ids`, see [`spirv::read`].
    pub fn read(self, options: &Options, wide_ids: bool) -> Result<(Program, Source)> {
        match self {
            Self::Spirv(binary) => spirv::read(binary, options, wide_ids),
            #[cfg(feature = "naga")]
            Self::Wgsl(module, unset) => wgsl::read(module, options, unset),
        }
    }
}
