//! Checks a dispatch's arguments, picks the variant of the kernel that they need, and fits them to its slots.

use std::sync::Arc;

use smallvec::SmallVec;

use super::backend::{Memory, RawHandle, RawRange};
use super::buffer::{Span, check_owner};
use super::dispatch::Size;
use super::image_launch::Images;
use super::kernel::{Compiled, Constants};
use super::overlaps::{self, Member};
use super::queue::Queue;
use super::scratch::Scratch;
use super::{Dispatch, handles};
use crate::abi::{Descriptor, Hidden, Variant};
use crate::{Binding, BindingKind, Error, Flavour, Legalized, Limits, Result, Slot, SlotSource};

/// The most native dispatches that one dispatch is split into.
const MAX_PIECES: u64 = 1 << 17;

/// A dispatch that has passed every check.
pub(super) struct Launch {
    pub compiled: Arc<Compiled>,
    /// One for each buffer that the code takes, in order.
    pub arguments: Vec<Argument>,
    /// One for each image and sampler that it takes natively, in order.
    pub handles: Vec<RawHandle>,
    pub images: Images,
    /// The block of constants, complete but for the origin of each piece.
    block: Vec<u8>,
    groups: [u32; 3],
    piece: [u32; 3],
}

/// What is bound at one descriptor.
pub(super) enum Argument {
    Buffer {
        range: RawRange,
        written: bool,
    },
    /// A new buffer in place of one that cannot be bound.
    StandIn {
        buffer: Span,
        written: bool,
        /// The user's range, where it is too near the end of its allocation to be padded.
        copy_of: Option<Span>,
    },
    /// The table that describes emulated images and samplers.
    Table(Vec<u8>),
    /// The buffer in which the kernel reports a failure.
    Log,
    /// The buffer that it prints to.
    Prints,
    /// The block of constants, in a buffer of at least this size.
    Constants {
        size: u32,
    },
}

/// One descriptor of the code, with what the user gave for it.
struct Place<'a, 's> {
    slot: &'s Slot,
    binding: &'a Binding,
    span: &'a Span,
}

/// The ranges for the buffers of the code: those that the user gave, and the texels of images.
#[derive(Clone, Copy)]
struct Given<'a> {
    dispatch: &'a Dispatch,
    images: &'a Images,
}

impl Launch {
    /// `None` is a valid dispatch of no workgroups.
    pub fn new(dispatch: &Dispatch, queue: &Arc<Queue>, how: Constants, scratch: &mut Scratch) -> Result<Option<Self>> {
        let groups = check_complete(dispatch, queue)?;
        let limits = &queue.info().target.limits;
        let mut variant = Variant::default();
        let images = Images::new(dispatch, &mut variant, scratch)?;
        let given = Given { dispatch, images: &images };
        let places: SmallVec<[_; 8]> = given.buffers(dispatch.kernel.legalized()).collect();
        places.iter().try_for_each(Place::check_size)?;
        if groups.contains(&0) {
            return Ok(None);
        }

        let piece = limits.workgroup_count;
        let pieces = (0..3).fold(1, |all: u64, axis| all.saturating_mul(groups[axis].div_ceil(piece[axis]).into()));
        if pieces > MAX_PIECES {
            return Err(Error::limit("the number of pieces that the dispatch must be split into", pieces, MAX_PIECES));
        }
        let size = dispatch.kernel.reflection().workgroup_size;
        let ranges = || places.iter().map(|it| (it.descriptor(), it.span, it.slot.access.write)).chain(images.spans());
        let aliased = is_aliased(ranges());
        let cannot_alias = aliased && queue.info().target.flavour == Flavour::Wgsl;
        let joined = if cannot_alias { overlaps::find(ranges().map(|(at, span, _)| (at, span))) } else { Vec::new() };
        let variant = Variant {
            split: pieces > 1 || (0..3).any(|axis| groups[axis].checked_mul(size[axis]).is_none()),
            exact_sizes: !joined.is_empty() || places.iter().any(Place::needs_exact_size),
            aliased: aliased || variant.aliased,
            overlaps: joined.iter().map(|member| (member.descriptor, member.leader)).collect(),
            ..variant
        };
        let compiled = dispatch.kernel.variant(variant, how)?;
        let code = &compiled.code;

        let (mut arguments, mut handles) = (Vec::with_capacity(code.slots().len()), Vec::new());
        let mut bound_groups = Vec::new();
        for slot in code.slots() {
            if let SlotSource::Log | SlotSource::Prints = slot.source {
                arguments.push(if slot.source == SlotSource::Log { Argument::Log } else { Argument::Prints });
                continue;
            }
            if slot.source == SlotSource::PushConstants {
                arguments.push(Argument::Constants { size: slot.min_size });
                continue;
            }
            if slot.source == SlotSource::ImageTable {
                arguments.push(Argument::Table(images.table(dispatch, code, slot.min_size)?));
                continue;
            }
            for element in 0..slot.count.unwrap_or(1) {
                if matches!(slot.kind, BindingKind::Image | BindingKind::Sampler) {
                    handles.push(images.handle(dispatch, slot, element)?);
                    continue;
                }
                arguments.push(match given.place(slot, element) {
                    Some(place) => match joined.iter().find(|member| member.descriptor == place.descriptor()) {
                        Some(member) => {
                            let group = member.bind(place.span, place.binding, limits)?;
                            // A browser refuses writable bindings that overlap, even if the code uses only one.
                            if bound_groups.contains(&member.leader) {
                                stand_in(queue, slot.min_size.into(), None, false)?
                            } else {
                                bound_groups.push(member.leader);
                                group
                            }
                        }
                        None => place.fit(limits, &places)?,
                    },
                    None => stand_in(queue, slot.min_size.into(), None, false)?,
                });
            }
        }
        let block = constants(given, code, groups, &joined)?;
        drop(places);
        Ok(Some(Self { compiled, arguments, handles, images, block, groups, piece }))
    }

    pub fn invocations(&self) -> u64 {
        let factors = self.groups.into_iter().chain(self.compiled.code.workgroup_size());
        factors.map(u64::from).fold(1, u64::saturating_mul)
    }

    /// The workgroups and the block of constants of each native dispatch.
    pub fn pieces(&self) -> impl Iterator<Item = ([u32; 3], Vec<u8>)> {
        let starts = |axis: usize| (0..self.groups[axis]).step_by(self.piece[axis] as usize);
        let origins = starts(2).flat_map(move |z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])));
        origins.map(|origin| {
            let mut block = self.block.clone();
            for &(offset, hidden) in &self.compiled.code.layout.hidden {
                if let Hidden::GroupOrigin(axis) = hidden {
                    put_word(&mut block, offset, origin[usize::from(axis)]);
                }
            }
            ([0, 1, 2].map(|axis| (self.groups[axis] - origin[axis]).min(self.piece[axis])), block)
        })
    }
}

/// Checks that everything the code uses was given and is this device's, and returns the number of workgroups.
fn check_complete(dispatch: &Dispatch, queue: &Arc<Queue>) -> Result<[u32; 3]> {
    check_owner(&dispatch.kernel.queue, queue, "the kernel")?;
    if let Some(mistake) = &dispatch.mistake {
        return Err(mistake.clone());
    }
    let reflection = dispatch.kernel.reflection();
    handles::check_complete(dispatch, queue)?;
    for (binding, spans) in reflection.bindings.iter().zip(&dispatch.bound).filter(|(it, _)| it.takes_buffers()) {
        let Some(spans) = spans else {
            if binding.is_used() {
                return Err(Error::Argument(format!("{} is not bound", binding.label())));
            }
            continue;
        };
        if let Some(count) = binding.count.filter(|&count| binding.is_used() && count as usize != spans.len()) {
            let noun = if count == 1 { "buffer" } else { "buffers" };
            return Err(Error::Argument(format!("{} takes {count} {noun}, not {}", binding.label(), spans.len())));
        }
        if let Some(foreign) = spans.iter().find(|span| !Arc::ptr_eq(&span.queue, queue)) {
            check_owner(&foreign.queue, queue, format_args!("the buffer for {}", binding.label()))?;
        }
    }
    let mut constants = reflection.push_constants.iter().zip(&dispatch.pushed);
    if let Some((constant, _)) = constants.find(|&(constant, pushed)| constant.used && !pushed) {
        return Err(Error::Argument(format!("push constant `{}` is not given", constant.name)));
    }
    match &dispatch.size {
        Some(Size::Groups(groups)) => Ok(*groups),
        // Such a dispatch is never split, so any one piece stands for it.
        Some(Size::Counted { counts, .. }) => {
            check_owner(&counts.queue, queue, "the buffer with the count").map(|()| [1; 3])
        }
        None => Err(Error::Argument("the dispatch has no size; give it `groups` or `threads`".into())),
    }
}

impl<'a> Given<'a> {
    /// What was given for one element of a slot. Only an unused binding can have nothing.
    fn place<'s>(self, slot: &'s Slot, element: u32) -> Option<Place<'a, 's>> {
        let SlotSource::Binding { index, element: first } = slot.source else { return None };
        let span = match &self.dispatch.bound[index] {
            Some(spans) => spans.get((first + element) as usize)?,
            None => self.images.span((index, first + element))?,
        };
        Some(Place { slot, binding: &self.dispatch.kernel.reflection().bindings[index], span })
    }

    /// The places of the module's own buffers, which every variant has.
    fn buffers(self, code: &'a Legalized) -> impl Iterator<Item = Place<'a, 'a>> {
        let elements = move |slot: &'a Slot| (0..slot.count.unwrap_or(1)).filter_map(move |n| self.place(slot, n));
        code.slots().iter().flat_map(elements).filter(|place| place.binding.takes_buffers())
    }
}

/// Whether one allocation is bound twice and written. Some devices forbid that even for ranges that do not overlap.
fn is_aliased<'a>(ranges: impl Iterator<Item = (Descriptor, &'a Span, bool)>) -> bool {
    let mut uses: SmallVec<[_; 8]> =
        ranges.map(|(_, span, is_written)| (Arc::as_ptr(&span.allocation).addr(), is_written)).collect();
    uses.sort_unstable();
    uses.windows(2).any(|pair| pair[0].0 == pair[1].0 && pair[1].1)
}

impl Place<'_, '_> {
    fn descriptor(&self) -> Descriptor {
        match self.slot.source {
            SlotSource::Binding { index, element } => (index, element),
            SlotSource::PushConstants | SlotSource::Log | SlotSource::Prints | SlotSource::ImageTable => {
                unreachable!("only a binding is given a place")
            }
        }
    }

    fn check_size(&self) -> Result<()> {
        let Self { binding, span, .. } = self;
        if binding.is_used() && span.size < binding.min_size.into() {
            return Err(Error::Argument(format!(
                "{} needs at least {} bytes, but its buffer has {}",
                binding.label(),
                binding.min_size,
                span.size
            )));
        }
        Ok(())
    }

    /// Whether the range will be padded where the code could tell.
    fn needs_exact_size(&self) -> bool {
        let size = self.span.size;
        let is_fixed_uniform = self.binding.kind == BindingKind::Uniform && self.binding.stride.is_none();
        let is_padded = size == 0 || !size.is_multiple_of(4) || size < self.slot.min_size.into();
        is_padded && !is_fixed_uniform && !is_byte_exact(self.span)
    }

    /// The range to bind: whole words, and at least what the slot declares.
    fn fit(&self, limits: &Limits, all: &[Place]) -> Result<Argument> {
        let Self { slot, binding, span } = *self;
        let least = u64::from(slot.min_size.max(1)).next_multiple_of(4);
        let is_byte_exact = is_byte_exact(span);
        if span.size == 0 && !is_byte_exact {
            return stand_in(&span.queue, least, None, false);
        }
        let (alignment, limit) = match slot.kind {
            BindingKind::Uniform => (limits.uniform_alignment, limits.uniform_binding_size),
            _ => (limits.storage_alignment, limits.storage_binding_size),
        };
        check_alignment(span, binding, alignment)?;
        let limit = u64::from(limit.min(slot.max_size));
        let mut size = span.size.next_multiple_of(4);
        if size > limit && binding.stride.is_none() && binding.image.is_none() {
            // The code cannot reach past a type of fixed size.
            size = least;
        } else if size > limit {
            return Err(Error::limit(format!("the size in bytes of {}", binding.label()), size, limit));
        }
        let size = if is_byte_exact { span.size } else { size.max(least) };
        let written = slot.access.write;
        if span.offset + size <= span.capacity {
            return Ok(Argument::Buffer { range: span.part(0, size), written });
        }
        let clashes = |other: &Place| {
            !std::ptr::eq(other.span, span) && other.span.overlaps(span) && (written || other.slot.access.write)
        };
        if all.iter().any(clashes) {
            return Err(Error::Argument(format!(
                "{} overlaps another binding, so its buffer must have room for {size} bytes from the range's start",
                binding.label()
            )));
        }
        stand_in(&span.queue, size, Some(span), written)
    }
}

pub(super) fn check_alignment(span: &Span, binding: &Binding, alignment: u32) -> Result<()> {
    if span.offset.is_multiple_of(alignment.into()) {
        return Ok(());
    }
    let (label, start) = (binding.label(), span.offset);
    Err(Error::Argument(format!(
        "the range for {label} starts at byte {start}, but this device needs a multiple of {alignment}"
    )))
}

/// Whether the span's device takes ranges of any size, even none.
fn is_byte_exact(span: &Span) -> bool {
    span.queue.info().target.flavour == Flavour::Reference
}

fn stand_in(queue: &Arc<Queue>, size: u64, copy_of: Option<&Span>, written: bool) -> Result<Argument> {
    let buffer = Span::zeroed(queue, size.max(1).next_multiple_of(4), Memory::Device)?;
    Ok(Argument::StandIn { buffer, written, copy_of: copy_of.cloned() })
}

/// The module's constants followed by the words that the launcher owes the code.
fn constants(given: Given, code: &Legalized, groups: [u32; 3], joined: &[Member]) -> Result<Vec<u8>> {
    let mut block = given.dispatch.block.clone();
    block.resize(code.layout.block_size as usize, 0);
    let span = |slot: u32| given.place(&code.slots()[slot as usize], 0).map(|place| place.span);
    let address = |slot| span(slot).map_or(Ok(0), Span::address);
    for &(offset, hidden) in &code.layout.hidden {
        let word = match hidden {
            Hidden::ByteSize(slot) => span(slot).map_or(0, |span| span.size.min(u32::MAX.into()) as u32),
            Hidden::FirstWord(slot) => {
                let descriptor = given.place(&code.slots()[slot as usize], 0).map(|place| place.descriptor());
                joined.iter().find(|member| Some(member.descriptor) == descriptor).map_or(0, |member| member.first_word)
            }
            Hidden::AddressLow(slot) => address(slot)? as u32,
            Hidden::AddressHigh(slot) => (address(slot)? >> 32) as u32,
            Hidden::GroupOrigin(_) => 0,
            Hidden::GroupCount(axis) => groups[usize::from(axis)],
        };
        put_word(&mut block, offset, word);
    }
    Ok(block)
}

fn put_word(block: &mut [u8], offset: u32, word: u32) {
    block[offset as usize..][..4].copy_from_slice(&word.to_le_bytes());
}
