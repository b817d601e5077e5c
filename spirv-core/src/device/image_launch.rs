//! Decides how the code reaches each image of a dispatch, and fits images and samplers to its slots.
//!
//! Where the code needs the texels of a native image in a buffer, it gets a mirror: a temporary that is filled before
//! the dispatch, and copied back if it is written. Views of one image share a mirror, so that they still alias.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::backend::{RawHandle, RawView};
use super::buffer::Span;
use super::hazards::Touch;
use super::image::{Backing, Texels};
use super::scratch::Scratch;
use super::{Dispatch, Image};
use crate::abi::{Descriptor, ImageChoice, Variant};
use crate::{BindingKind, Dimension, Error, Flavour, ImageClass, Legalized, Result, Sampler, Slot};
use crate::{SlotSource, TableEntryKind};

/// No image has a level past this, and wgpu takes none before 0.
const LAST_LEVEL: f32 = 32.0;

/// The images of a dispatch, in the order of their descriptors.
#[derive(Default)]
pub(super) struct Images(BTreeMap<Descriptor, Bound>);

struct Bound {
    image: Image,
    is_storage: bool,
    is_written: bool,
    in_buffer: bool,
    mirror: Option<Image>,
}

impl Bound {
    fn texels(&self) -> Option<&Texels> {
        match &self.mirror.as_ref().unwrap_or(&self.image).backing {
            Backing::Buffer(texels) if self.in_buffer => Some(texels),
            _ => None,
        }
    }

    fn view(&self) -> Option<&RawView> {
        match &self.image.backing {
            Backing::Native(view) => Some(view),
            Backing::Buffer(_) => None,
        }
    }
}

/// The address of what holds an image's texels.
fn memory_of(image: &Image) -> usize {
    match &image.backing {
        Backing::Native(view) => Arc::as_ptr(&view.image).addr(),
        Backing::Buffer(texels) => Arc::as_ptr(&texels.span.allocation).addr(),
    }
}

impl Images {
    /// Notes in `variant` what the images and samplers need of the code.
    pub fn new(dispatch: &Dispatch, variant: &mut Variant, scratch: &mut Scratch) -> Result<Self> {
        let mut this = Self::default();
        if dispatch.handles.is_empty() {
            return Ok(this);
        }
        let (bindings, target) = (&dispatch.kernel.reflection().bindings, dispatch.kernel.target());
        for (&index, handles) in dispatch.handles.iter().filter(|&(&index, _)| bindings[index].is_used()) {
            let binding = &bindings[index];
            for (element, handle) in (0..).zip(handles) {
                if let Some(sampler) = handle.sampler.filter(|_| binding.image_use.has_sampler()) {
                    variant.bind_sampler(target, (index, element), sampler);
                }
                let Some(image) = handle.image.clone() else { continue };
                let is_storage = binding.image.is_some_and(|image| image.class == ImageClass::Storage);
                let choice = ImageChoice::on_device(target, binding, Some(image.format()));
                let in_buffer = choice.in_buffer || !can_be_native(&image, is_storage);
                let bound = Bound { image, is_storage, is_written: binding.access.write, in_buffer, mirror: None };
                this.0.insert((index, element), bound);
            }
        }
        this.separate_texel_buffers(dispatch);
        variant.aliased |= this.separate_views(target.flavour);
        for (&at, bound) in &this.0 {
            variant.bind_image(target, &bindings[at.0], at, bound.image.format(), bound.in_buffer);
        }
        this.make_mirrors(scratch)?;
        Ok(this)
    }

    /// Sends through a buffer each texel buffer that shares memory with something else, where either is written.
    fn separate_texel_buffers(&mut self, dispatch: &Dispatch) {
        let bindings = &dispatch.kernel.reflection().bindings;
        for group in self.by_memory(|bound| bound.image.shape().dimension == Dimension::Buffer) {
            let given = bindings.iter().zip(&dispatch.bound).filter(|(binding, _)| binding.is_used());
            let buffers = given.flat_map(|(binding, spans)| spans.iter().flatten().map(move |span| (span, binding)));
            let shared = buffers.filter(|(span, _)| Arc::as_ptr(&span.allocation).addr() == memory_of(&group[0].image));
            let writes = shared.map(|(_, binding)| binding.access.write).chain(group.iter().map(|it| it.is_written));
            let writes: Vec<bool> = writes.collect();
            for bound in group {
                bound.in_buffer |= writes.len() > 1 && writes.contains(&true);
            }
        }
    }

    /// Deals with storage images that share texels with another binding, where either is written. Says whether any of
    /// them stay native, and must be compiled to alias.
    ///
    /// A sampled image always stays, as no API promises that it sees the writes of its own dispatch.
    fn separate_views(&mut self, flavour: Flavour) -> bool {
        // wgpu lets no other binding use a texture that is written.
        let (can_share, mut any_alias) = (flavour != Flavour::Wgsl, false);
        for group in self.by_memory(|bound| bound.image.is_native()).filter(|group| group.len() > 1) {
            let clashes = |(at, own): (usize, &&mut Bound)| {
                let mut others = group[..at].iter().chain(&group[at + 1..]).filter(|it| it.is_storage || !can_share);
                own.is_storage && others.any(|it| (own.is_written || it.is_written) && own.image.overlaps(&it.image))
            };
            let clashing: Vec<bool> = group.iter().enumerate().map(clashes).collect();
            let stay = can_share && !group.iter().any(|bound| bound.is_storage && bound.in_buffer);
            for (bound, _) in group.into_iter().zip(clashing).filter(|&(_, clashes)| clashes) {
                bound.in_buffer = !stay;
                any_alias |= stay;
            }
        }
        any_alias
    }

    fn by_memory(&mut self, is_wanted: impl Fn(&Bound) -> bool) -> impl Iterator<Item = Vec<&mut Bound>> {
        let mut groups = BTreeMap::<usize, Vec<&mut Bound>>::new();
        for bound in self.0.values_mut().filter(|bound| is_wanted(bound)) {
            groups.entry(memory_of(&bound.image)).or_default().push(bound);
        }
        groups.into_values()
    }

    fn make_mirrors(&mut self, scratch: &mut Scratch) -> Result<()> {
        for group in self.by_memory(|bound| bound.in_buffer && bound.image.is_native()) {
            let views: Vec<RawView> = group.iter().filter_map(|bound| bound.view().cloned()).collect();
            let hull = |of: fn(&RawView) -> Range<u32>| {
                views.iter().map(of).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
            };
            let (levels, layers) = (hull(|view| view.levels.clone()), hull(|view| view.layers.clone()));
            let Some(largest) = views.iter().position(|view| view.levels.start == levels.start) else { continue };
            let largest = &group[largest].image;
            let shape = largest.shape().levels(levels.len() as u32).layers(layers.len() as u32);
            let mirror = largest.mirror_of(shape, scratch)?;
            for (bound, view) in group.into_iter().zip(views) {
                let within = |outer: &Range<u32>, inner: Range<u32>| inner.start - outer.start..inner.end - outer.start;
                bound.mirror = Some(mirror.view(within(&levels, view.levels), within(&layers, view.layers)));
            }
        }
        Ok(())
    }

    /// The range to bind for an image that the code reaches in a buffer.
    pub fn span(&self, at: Descriptor) -> Option<&Span> {
        Some(&self.0.get(&at)?.texels()?.span)
    }

    /// Each such range, and whether it is written.
    pub fn spans(&self) -> impl Iterator<Item = (Descriptor, &Span, bool)> + Clone {
        self.0.iter().filter_map(|(&at, bound)| Some((at, &bound.texels()?.span, bound.is_written)))
    }

    /// Each image that has a mirror, with that, and whether it is written.
    pub fn mirrors(&self) -> impl Iterator<Item = (&Image, &Image, bool)> {
        self.0.values().filter_map(|bound| Some((&bound.image, bound.mirror.as_ref()?, bound.is_written)))
    }

    /// The buffer of each image that lies in one.
    pub fn buffers(&self) -> impl Iterator<Item = &Span> {
        self.0.values().filter_map(|bound| match &bound.image.backing {
            Backing::Buffer(texels) => Some(&texels.span),
            Backing::Native(_) => None,
        })
    }

    /// What the code touches natively.
    pub fn touches(&self) -> impl Iterator<Item = Touch> {
        self.0.values().filter(|bound| !bound.in_buffer).map(|bound| match &bound.image.backing {
            Backing::Native(view) => Touch::of_view(view, bound.is_written),
            Backing::Buffer(texels) => Touch::new(&texels.span.whole(), bound.is_written),
        })
    }

    /// What belongs in one element of a slot for an image or a sampler.
    pub fn handle(&self, dispatch: &Dispatch, slot: &Slot, element: u32) -> Result<RawHandle> {
        let SlotSource::Binding { index, element: first } = slot.source else { return Err(disagreement()) };
        let at = (index, first + element);
        if slot.kind == BindingKind::Sampler {
            let sampler = sampler_at(dispatch, at)?;
            let [min_level, max_level] = [sampler.min_level, sampler.max_level].map(|it| it.clamp(0.0, LAST_LEVEL));
            let compare = sampler.compare.filter(|_| slot.image_use.compares);
            return Ok(RawHandle::Sampler(Sampler { compare, min_level, max_level, ..sampler }));
        }
        let image = &self.0.get(&at).filter(|bound| !bound.in_buffer).ok_or_else(disagreement)?.image;
        Ok(match &image.backing {
            Backing::Native(view) => RawHandle::Image(view.clone()),
            Backing::Buffer(texels) => RawHandle::Texels(texels.level(image.shape(), 0).whole(), image.format()),
        })
    }

    /// The contents of [`SlotSource::ImageTable`].
    pub fn table(&self, dispatch: &Dispatch, code: &Legalized, size: u32) -> Result<Vec<u8>> {
        let mut table = vec![0; size as usize];
        for entry in code.image_table() {
            let at = (entry.index, entry.element);
            match entry.kind {
                TableEntryKind::Sampler => entry.write_sampler(&mut table, sampler_at(dispatch, at)?)?,
                // Of a native image, only the format and the size are asked for.
                TableEntryKind::Image { levels: 0 } => {
                    let image = &self.0.get(&at).ok_or_else(disagreement)?.image;
                    entry.write_image(&mut table, &image.shape().packed(image.format(), 1)?.0)?;
                }
                TableEntryKind::Image { .. } => {
                    let texels = self.0.get(&at).and_then(Bound::texels).ok_or_else(disagreement)?;
                    entry.write_image(&mut table, &texels.layout)?;
                }
            }
        }
        Ok(table)
    }
}

/// Whether the device could bind it as an image or a texel buffer of its own, if the format allows.
fn can_be_native(image: &Image, is_storage: bool) -> bool {
    match &image.backing {
        Backing::Native(_) => true,
        Backing::Buffer(texels) => {
            let (shape, range) = (image.shape(), texels.level(image.shape(), 0));
            shape.dimension == Dimension::Buffer
                && range.size > 0
                && range.allocation.raw.has_texel_view(range.offset, shape.size[0], is_storage)
        }
    }
}

fn sampler_at(dispatch: &Dispatch, (index, element): Descriptor) -> Result<Sampler> {
    let handle = dispatch.handles.get(&index).and_then(|handles| handles.get(element as usize));
    // An image that is only fetched from needs no sampler, though the module may declare one with it.
    Ok(handle.ok_or_else(disagreement)?.sampler.unwrap_or(Sampler::NEAREST))
}

fn disagreement() -> Error {
    Error::internal("launch", "the code takes an image or a sampler in another form than the launcher chose")
}
