//! What to bind for one shader: where its module says, or where its legalized code does.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use anyspv::{AddressMode, Compare, Format, SlotSource, StageBuiltin, TableEntryKind, Texel, TexelLayout};
use anyspv::{Binding, BindingKind, Dimension, ImageClass, ImageType, ImageUse, Legalized, Reflection};

use super::{Given, data, lacks};
use crate::frame::{Descriptor, Draw, Kind, Place, Sampler, Texture};

pub type Resources = BTreeMap<Place, Vec<Descriptor>>;

/// Every buffer is padded to this, which covers the least size of any slot whose module's own is smaller.
const BUFFER_UNIT: usize = 64;

pub struct Feed<'a> {
    pub reflection: &'a Reflection,
    pub given: &'a Given,
    pub resources: &'a mut Resources,
}

/// One descriptor as some code declares it.
#[derive(Clone, Copy)]
struct Declared {
    kind: BindingKind,
    image: Option<ImageType>,
    image_use: ImageUse,
}

fn padded(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.resize(bytes.len().max(1).next_multiple_of(BUFFER_UNIT), 0);
    bytes
}

impl Feed<'_> {
    pub fn push_constants(&self) -> Vec<u8> {
        let mut bytes = self.given.push_constants.clone().unwrap_or_else(|| data::push_constants(self.reflection));
        bytes.resize(self.reflection.push_size.next_multiple_of(4) as usize, 0);
        bytes
    }

    /// Vulkan wants a descriptor for each binding that the module mentions, even in dead code.
    pub fn as_declared(&mut self, is_wgsl: bool) -> Result<()> {
        for binding in self.reflection.bindings.iter().filter(|binding| binding.is_used() || !is_wgsl) {
            let declared = Declared { kind: binding.kind, image: binding.image, image_use: binding.image_use };
            let descriptors = self.descriptors(binding, 0, binding.count, declared)?;
            self.add((binding.set, binding.binding), descriptors)?;
        }
        Ok(())
    }

    /// Gives the bytes of the native push constants.
    pub fn as_legalized(&mut self, code: &Legalized, draw: Draw) -> Result<Vec<u8>> {
        let mut constants = self.push_constants();
        for &(builtin, offset) in code.draw_constants() {
            let value = match builtin {
                StageBuiltin::BaseVertex => draw.first_vertex,
                StageBuiltin::BaseInstance => draw.first_instance,
                _ => 0,
            };
            constants.resize(constants.len().max(offset as usize + 4), 0);
            constants[offset as usize..][..4].copy_from_slice(&value.to_le_bytes());
        }
        for slot in code.slots() {
            let descriptors = match (slot.source, slot.kind) {
                (SlotSource::Binding { index, element, .. }, kind) => {
                    let declared = Declared { kind, image: slot.image, image_use: slot.image_use };
                    self.descriptors(&self.reflection.bindings[index], element, slot.count, declared)?
                }
                (SlotSource::PushConstants, BindingKind::Uniform) => {
                    vec![Descriptor::Uniform(padded(constants.clone()))]
                }
                (SlotSource::PushConstants, _) => vec![Descriptor::Storage(padded(constants.clone()), None)],
                (SlotSource::ImageTable, _) => vec![Descriptor::Uniform(self.image_table(code, slot.min_size)?)],
                (source, _) => return lacks(format_args!("the slot {source:?}")),
            };
            self.add((slot.set, slot.binding), descriptors)?;
        }
        constants.resize(code.push_size() as usize, 0);
        Ok(constants)
    }

    fn image_table(&self, code: &Legalized, size: u32) -> Result<Vec<u8>> {
        let mut table = padded(vec![0; size as usize]);
        for entry in code.image_table() {
            let binding = &self.reflection.bindings[entry.index];
            match binding.image.filter(|_| entry.kind != TableEntryKind::Sampler) {
                Some(own) => {
                    entry.write_image(&mut table, &in_buffer(&texture(binding, entry.element, own, own)?)?.0)?
                }
                None => {
                    let Sampler { is_linear, compares } = self.sampler(binding, binding.image_use);
                    let filtering = if is_linear { anyspv::Sampler::LINEAR } else { anyspv::Sampler::NEAREST };
                    let mut sampler = filtering.address(AddressMode::Repeat);
                    sampler.compare = compares.then_some(Compare::LessEqual);
                    entry.write_sampler(&mut table, sampler)?;
                }
            }
        }
        Ok(table)
    }

    /// Integers cannot be filtered, and a separate sampler may meet any image.
    fn sampler(&self, binding: &Binding, usage: ImageUse) -> Sampler {
        let has_integers = |binding: &Binding| binding.image.is_some_and(|image| image.texel != Texel::Float);
        let is_nearest = match binding.image {
            Some(_) => has_integers(binding),
            None => self.reflection.bindings.iter().any(|other| other.image_use.samples && has_integers(other)),
        };
        Sampler { is_linear: !is_nearest, compares: usage.compares }
    }

    fn add(&mut self, place @ (set, binding): Place, descriptors: Vec<Descriptor>) -> Result<()> {
        let earlier = self.resources.insert(place, descriptors);
        ensure!(earlier.is_none_or(|it| it == self.resources[&place]), "the stages want two things at {set}:{binding}");
        Ok(())
    }

    fn descriptors(
        &self,
        binding: &Binding,
        first: u32,
        count: Option<u32>,
        declared: Declared,
    ) -> Result<Vec<Descriptor>> {
        match count {
            Some(count @ ..=64) => {
                (first..first + count).map(|element| self.descriptor(binding, element, declared)).collect()
            }
            _ => lacks("long or open arrays of descriptors"),
        }
    }

    fn descriptor(&self, binding: &Binding, element: u32, declared: Declared) -> Result<Descriptor> {
        let place = (binding.set, binding.binding);
        let bytes = || {
            let given = self.given.buffers.get(&place).cloned();
            padded(given.unwrap_or_else(|| data::buffer(binding, element, self.reflection.stage)))
        };
        let sampler = self.sampler(binding, declared.image_use);
        let (own, view) = match (declared.kind, binding.image.zip(declared.image)) {
            (BindingKind::Sampler, _) => return Ok(Descriptor::Sampler(sampler)),
            (BindingKind::Uniform, None) => return Ok(Descriptor::Uniform(bytes())),
            (BindingKind::Storage, None) => {
                return Ok(Descriptor::Storage(bytes(), self.given.read_back.contains(&place).then_some(place)));
            }
            (BindingKind::Storage, Some((own, _))) => {
                return Ok(Descriptor::Storage(in_buffer(&texture(binding, element, own, own)?)?.1, None));
            }
            (BindingKind::Image, Some(images)) => images,
            (kind, _) => return lacks(format_args!("descriptors of the kind {kind:?}")),
        };
        let texture = texture(binding, element, own, view)?;
        Ok(match view.class {
            ImageClass::Combined => Descriptor::Combined(texture, sampler),
            ImageClass::Attachment(index) => Descriptor::Attachment(texture, index + element),
            _ => Descriptor::Texture(texture),
        })
    }
}

fn texture(binding: &Binding, element: u32, own: ImageType, view: ImageType) -> Result<Texture> {
    let kind = match own.texel {
        Texel::Float if own.depth || binding.image_use.compares => None,
        Texel::Float => Some(Kind::Float),
        Texel::Sint => Some(Kind::Sint),
        Texel::Uint => Some(Kind::Uint),
        other => return lacks(format_args!("images of {other}")),
    };
    if own.class == ImageClass::Storage || own.dimension == Dimension::Buffer || own.multisampled && kind.is_none() {
        return lacks("storage images, texel buffers and multisampled depth");
    }
    Ok(data::texture(binding, element, own, view, kind))
}

/// The texels of an image that the code emulates, and where they lie.
fn in_buffer(texture: &Texture) -> Result<(TexelLayout, Vec<u8>)> {
    let format = match texture.kind {
        Some(Kind::Float) => Format::Rgba8Unorm,
        Some(Kind::Sint) => Format::Rgba8Sint,
        Some(Kind::Uint) => Format::Rgba8Uint,
        None => Format::Depth16Unorm,
    };
    let (layout, size) = TexelLayout::packed(format, texture.dimension, texture.size, texture.levels.len() as u32, 1)?;
    let mut bytes = vec![0; size as usize];
    for (level, texels) in layout.levels.iter().zip(&texture.levels) {
        bytes[level.offset as usize..][..texels.len()].copy_from_slice(texels);
    }
    Ok((layout, bytes))
}
