//! A SPIR-V module as a user gave it.

use std::sync::Arc;

use crate::front::spirv::Binary;
use crate::options::Variant;
use crate::{Legalized, Options, Reflection, Result, Target, passes};

/// A SPIR-V compute module of either flavour. Cloning is cheap.
///
/// Making one checks only its framing. Its meaning is judged once constants are known and dead code is gone, by
/// [`Module::reflect`], [`Module::legalize`] or a device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Module {
    binary: Arc<Binary>,
}

impl Module {
    /// Reads SPIR-V 1.0 to 1.6 in either byte order.
    pub fn from_spirv(bytes: &[u8]) -> Result<Self> {
        Binary::from_bytes(bytes).map(|binary| Self { binary: Arc::new(binary) })
    }

    /// As [`Module::from_spirv`], from words.
    pub fn from_words(words: impl Into<Vec<u32>>) -> Result<Self> {
        Binary::from_words(words.into()).map(|binary| Self { binary: Arc::new(binary) })
    }

    /// The module's words.
    pub fn words(&self) -> &[u32] {
        self.binary.words()
    }

    /// The module as the bytes of a little-endian `.spv` file.
    pub fn to_spirv(&self) -> Vec<u8> {
        self.words().iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// The names of the compute entry points.
    pub fn entry_points(&self) -> impl Iterator<Item = &str> {
        self.binary.compute_entry_points().map(|entry| entry.name.as_str())
    }

    /// The interface of the entry point that `options` picks, with its constants applied.
    pub fn reflect(&self, options: &Options) -> Result<Reflection> {
        passes::reflect(&self.binary, options)
    }

    /// Compiles one entry point into code that is valid for `target` and keeps the same-answer contract.
    ///
    /// The code keeps the module's sets and bindings wherever the target allows; [`Legalized::slots`] lists them.
    pub fn legalize(&self, target: &Target, options: &Options) -> Result<Legalized> {
        passes::legalize(&self.binary, target, options, None)
    }

    /// As [`Module::legalize`], for a device's own launcher: slots are numbered from zero, and the code may take
    /// hidden constants.
    pub(crate) fn legalize_variant(&self, target: &Target, options: &Options, variant: Variant) -> Result<Legalized> {
        passes::legalize(&self.binary, target, options, Some(variant))
    }
}
