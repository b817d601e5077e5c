//! The readers, which turn one entry point of a SPIR-V or a WGSL module into the IR.

mod expand;
mod print;
pub mod spirv;
mod structurize;
#[cfg(feature = "naga")]
pub mod wgsl;

use crate::ir::Program;
use crate::spv::Binary;
use crate::{Options, Result};

/// A module in one of the languages that have a reader.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    Spirv(&'a Binary),
    #[cfg(feature = "naga")]
    Wgsl(&'a wgsl::Wgsl, wgsl::Unset),
}

/// What the code must allow for when it is launched.
#[derive(Clone, Copy, Default)]
pub struct Launch {
    /// A dispatch may have 2^32 invocations along an axis.
    pub wide_ids: bool,
    /// Two bindings may share some of their bytes, though the module does not say so.
    pub buffers_overlap: bool,
}

impl Input<'_> {
    /// The entry point that `options` picks, with its constants applied.
    pub fn read(self, options: &Options, launch: Launch) -> Result<Program> {
        match self {
            Self::Spirv(binary) => spirv::read(binary, options, launch),
            #[cfg(feature = "naga")]
            Self::Wgsl(module, unset) => wgsl::read(module, options, unset, launch),
        }
    }
}
