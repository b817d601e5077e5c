//! The descriptors of legalized code, and the block of constants that it takes.

use std::ops::Range;
use std::sync::Arc;

use super::TableEntry;
use crate::printing::Format;
use crate::{Access, BindingKind, ImageType, ImageUse, PushConstant, Reflection};

/// Where a launcher puts buffers and constants.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub slots: Vec<Slot>,
    /// Bytes in the block of constants: the module's own, then `hidden`.
    pub block_size: u32,
    /// The 32-bit words that the launcher adds to the block, each with its offset.
    pub hidden: Vec<(u32, Hidden)>,
    /// What the records in [`SlotSource::Prints`] refer to.
    pub formats: Arc<[Format]>,
    /// The entries of [`SlotSource::ImageTable`].
    pub image_table: Vec<TableEntry>,
}

/// A word that the launcher supplies. Slots are given by index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hidden {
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
pub enum PushArgument<'a> {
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
    /// How many descriptors it takes: 1, unless it is a native array. `None` is an array whose length is left open.
    pub count: Option<u32>,
    /// The fewest bytes that the declared type needs, with one element of a run-time array. Bind at least as many: a
    /// load that strays from the array may read that element.
    pub min_size: u32,
    /// The most bytes that the code can address in it.
    pub max_size: u32,
    /// What to bind here.
    pub source: SlotSource,
    /// The image as the code declares it, which may differ from the module's binding. If `kind` is a storage buffer,
    /// the image is emulated: bind its texels, and describe them in [`SlotSource::ImageTable`].
    pub image: Option<ImageType>,
    /// What the target's own instructions do with this image or sampler.
    pub image_use: ImageUse,
}

impl Slot {
    /// One descriptor at 0:0, of any size.
    pub(crate) fn new(kind: BindingKind, access: Access, source: SlotSource) -> Self {
        let (count, max_size, image_use) = (Some(1), u32::MAX, ImageUse::default());
        Self { set: 0, binding: 0, kind, access, count, min_size: 0, max_size, source, image: None, image_use }
    }
}

/// What belongs in a [`Slot`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SlotSource {
    /// What was given for one of the module's own bindings. An image and its sampler may have a slot each.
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
    /// As `Log`, for what the code prints.
    Prints,
    /// A uniform buffer that describes emulated images and samplers; see [`Legalized::image_table`](crate::Legalized::image_table).
    ImageTable,
}
