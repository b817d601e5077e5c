//! The compiler's output: code for one target, and how to launch it.

use std::fmt;
use std::ops::Range;

use crate::ir::Program;
use crate::{Access, BindingKind, Features, PushConstant, Reflection};

/// A module that is valid for one [`Target`](crate::Target). Only the compiler can make one.
#[derive(Clone, Debug)]
pub struct Legalized {
    pub(crate) code: Code,
    pub(crate) entry_point: String,
    pub(crate) workgroup_size: [u32; 3],
    pub(crate) reflection: Reflection,
    pub(crate) layout: Layout,
    pub(crate) features: Features,
    pub(crate) guarded: bool,
    pub(crate) report: Vec<Change>,
}

#[derive(Clone, Debug)]
pub(crate) enum Code {
    Spirv(Vec<u32>),
    #[cfg(feature = "naga")]
    Naga(std::sync::Arc<crate::back::naga::Code>),
    Reference(std::sync::Arc<Program>),
}

/// Where a launcher puts buffers and constants.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    pub slots: Vec<Slot>,
    /// Bytes in the block of constants: the module's own, then `hidden`.
    pub block_size: u32,
    /// The 32-bit words that the launcher adds to the block, each with its offset.
    pub hidden: Vec<(u32, Hidden)>,
}

/// A word that the launcher supplies. Slots are given by index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Hidden {
    /// The exact size in bytes of the range in a slot.
    ByteSize(u32),
    /// Where the range in a slot starts within those that overlap it, in words.
    FirstWord(u32),
    /// The low half of the address of the range in a slot.
    AddressLow(u32),
    /// Its high half.
    AddressHigh(u32),
    /// Along an axis, the first workgroup of this piece of a split dispatch.
    GroupOrigin(u8),
    /// Along an axis, the workgroups of the whole dispatch.
    GroupCount(u8),
}

/// A by-value argument of the Kernel flavour.
pub(crate) enum PushArgument<'a> {
    Own(&'a PushConstant),
    Hidden(Hidden),
}

impl Layout {
    /// Each with its bytes within the block. An address is no argument, as the code has the pointer.
    pub fn push_arguments<'a>(
        &'a self,
        reflection: &'a Reflection,
    ) -> impl Iterator<Item = (Range<usize>, PushArgument<'a>)> {
        let in_buffer = self.slots.iter().any(|slot| slot.source == SlotSource::PushConstants);
        let own = reflection.push_constants.iter().filter(|constant| constant.used);
        let hidden =
            self.hidden.iter().filter(|word| !matches!(word.1, Hidden::AddressLow(_) | Hidden::AddressHigh(_)));
        (own.map(|constant| (constant.offset, constant.size, PushArgument::Own(constant))))
            .chain(hidden.map(|&(offset, hidden)| (offset, 4, PushArgument::Hidden(hidden))))
            .filter(move |&(offset, size, _)| !in_buffer && offset + size <= self.block_size)
            .map(|(offset, size, argument)| (offset as usize..(offset + size) as usize, argument))
    }
}

impl Hidden {
    /// Its name as an argument, which no source language could have given.
    pub fn argument_name(self) -> String {
        match self {
            Self::ByteSize(slot) => format!("sizeof({slot})"),
            other => format!("{other:?}"),
        }
    }
}

/// A descriptor of the legalized code, or a pointer argument in the Kernel flavour.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Slot {
    /// The descriptor set, or the bind group.
    pub set: u32,
    /// The binding within it.
    pub binding: u32,
    /// How the code declares it.
    pub kind: BindingKind,
    /// What the code may do to it. It is declared read-only unless `access.write` is set.
    pub access: Access,
    /// How many buffers it takes: 1, unless it is a native array. `None` is an array whose length is left open.
    pub count: Option<u32>,
    /// The fewest bytes that the declared type needs, with one element of a run-time array.
    pub min_size: u32,
    /// The most bytes that the code can address in it.
    pub max_size: u32,
    /// What to bind here.
    pub source: SlotSource,
}

/// What belongs in a [`Slot`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SlotSource {
    /// Buffers of one of the module's own bindings.
    #[non_exhaustive]
    Binding {
        /// An index into [`Reflection::bindings`].
        index: usize,
        /// The first element, where that binding is an array.
        element: u32,
    },
    /// The push-constant block, which the target cannot take natively.
    PushConstants,
    /// A buffer in which the code reports to a device's launcher. Code from [`Module::legalize`](crate::Module::legalize)
    /// has none.
    Log,
}

/// One line of a legalization's report.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The pass that made the change.
    pub pass: &'static str,
    /// What was counted, in the plural.
    pub what: &'static str,
    /// How many.
    pub count: usize,
    /// Whether the target would have rejected the input without it. Other changes simplify, guard or translate.
    pub repair: bool,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} {}", self.pass, self.count, self.what)
    }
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
            Code::Naga(code) => code.wgsl(self),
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
