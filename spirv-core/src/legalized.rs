//! The compiler's output: code for one target, and how to launch it.

use std::ops::Range;

use crate::abi::{Hidden, Layout};
use crate::{Change, Features, Reflection, Slot, SlotSource, StageBuiltin, TableEntry};

/// A module that is valid for one [`Target`](crate::Target). Only the compiler can make one.
#[derive(Clone, Debug)]
pub struct Legalized {
    pub(crate) code: Code,
    pub(crate) entry_point: String,
    pub(crate) workgroup_size: [u32; 3],
    pub(crate) reflection: Reflection,
    pub(crate) layout: Layout,
    pub(crate) draw_constants: Vec<(StageBuiltin, u32)>,
    pub(crate) features: Features,
    pub(crate) guarded: bool,
    pub(crate) report: Vec<Change>,
}

#[derive(Clone, Debug)]
pub(crate) enum Code {
    Spirv(Vec<u32>),
    #[cfg(feature = "naga")]
    Naga(std::sync::Arc<crate::back::naga::Code>),
    /// Only the CPU device reads it.
    Reference(#[cfg(feature = "runtime")] std::sync::Arc<crate::ir::Program>),
}

impl Legalized {
    /// The code, if the target takes SPIR-V.
    pub fn spirv(&self) -> Option<&[u32]> {
        match &self.code {
            Code::Spirv(words) => Some(words),
            _ => None,
        }
    }

    /// The validated module, if the target is WGSL's. wgpu takes it as `ShaderSource::Naga`.
    #[cfg(feature = "naga")]
    pub fn naga(&self) -> Option<&naga::Module> {
        match &self.code {
            Code::Naga(code) => Some(&code.module),
            _ => None,
        }
    }

    /// The code as WGSL, after a comment that says what to bind. Code for any other target is an error.
    #[cfg(feature = "naga")]
    pub fn wgsl(&self) -> crate::Result<String> {
        match &self.code {
            Code::Naga(code) => code.wgsl(&self.layout, &self.draw_constants, &self.reflection, &self.report),
            _ => Err(crate::Error::Argument("the module was not legalized for WGSL".into())),
        }
    }

    /// The entry point's name in the code. It differs from the module's only where the target forbids that name.
    pub fn entry_point(&self) -> &str {
        &self.entry_point
    }

    /// The workgroup size that the code declares. It differs from the module's only where subgroups need the same
    /// invocations along one axis.
    pub fn workgroup_size(&self) -> [u32; 3] {
        self.workgroup_size
    }

    /// The interface of the module that this came from.
    pub fn reflection(&self) -> &Reflection {
        &self.reflection
    }

    /// The code's descriptors, in order. For a device, slot `n` is always set 0, binding `n`.
    pub fn slots(&self) -> &[Slot] {
        &self.layout.slots
    }

    /// The emulated images and samplers, each of which must be described in the slot [`SlotSource::ImageTable`].
    pub fn image_table(&self) -> &[TableEntry] {
        &self.layout.image_table
    }

    /// Bytes of native push constants that the code takes, a multiple of four.
    pub fn push_size(&self) -> u32 {
        let in_buffer = self.slots().iter().any(|slot| slot.source == SlotSource::PushConstants);
        if in_buffer { 0 } else { self.layout.block_size }
    }

    /// In the Kernel flavour, the by-value arguments that follow the slots' pointers, each as its bytes within the
    /// [`push_size`](Self::push_size) bytes of constants. First come those of [`Reflection::push_constants`] that are
    /// used, and then a 32-bit word for each of [`sized_slots`](Self::sized_slots).
    pub fn push_arguments(&self) -> impl Iterator<Item = Range<usize>> {
        self.layout.push_arguments(&self.reflection).map(|(bytes, _)| bytes)
    }

    /// The slots whose size in bytes the code takes, each with the offset of that 32-bit word among the constants.
    /// Without a device's launcher, only the Kernel flavour has any.
    pub fn sized_slots(&self) -> impl Iterator<Item = (usize, u32)> {
        self.layout.hidden.iter().filter_map(|&(offset, hidden)| match hidden {
            Hidden::ByteSize(slot) => Some((slot as usize, offset)),
            _ => None,
        })
    }

    /// The parameters of a draw that the target has no builtin for: its base vertex, its base instance and its index.
    /// Write each as a 32-bit word at the given offset among the push constants, wherever those lie.
    pub fn draw_constants(&self) -> &[(StageBuiltin, u32)] {
        &self.draw_constants
    }

    /// The features that the code needs, after emulation. They include `RobustBuffers` where it leaves bounds to the
    /// device.
    pub fn features(&self) -> Features {
        self.features
    }

    /// Whether every index was proved or made to be in range, so that a driver's own checks add nothing.
    pub fn is_guarded(&self) -> bool {
        self.guarded
    }

    /// What each pass changed, in order. Passes that changed nothing are left out.
    pub fn report(&self) -> &[Change] {
        &self.report
    }
}
