//! Loads a script's pipeline, and binds its arguments.
//!
//! As in Vulkan, a script may give buffers and constants that its shader does not declare.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use anyspv::{
    Binding, BindingKind, Buffer, Dispatch, Gpu, ImageClass, ImageType, Kernel, Legalized, Module, Number, Options,
    Reflection, Sampler, SlotSource, TableEntryKind, Target, Texel,
};

use super::format;
use super::images::Images;
use super::script::{Pipeline, Place, Range, Script, Stage};
use crate::arguments::Lowering;
use crate::{report, scalar, tools};

/// How scripts are run.
pub struct Settings<'a> {
    pub lowering: &'a Lowering,
    pub timeout: Duration,
    /// Whether `spirv-val` judges the code that is written.
    pub validate: bool,
    /// A target to legalize for first. What is written for it is read back, and runs in the shader's place.
    pub via: Option<&'a Target>,
    /// Whether expectations are checked.
    pub expect: bool,
}

/// The script demands a size of subgroup that the device does not have.
#[derive(Debug, thiserror::Error)]
#[error("the script needs subgroups of {0}, which the device lacks")]
pub struct WrongSubgroupSize(u32);

pub struct Loaded<'a> {
    pipeline: &'a Pipeline,
    kernel: Kernel,
    /// The code that `kernel` was read back from, under [`Settings::via`].
    detour: Option<Legalized>,
}

impl<'a> Loaded<'a> {
    pub fn new(
        gpu: &Gpu,
        script: &Script,
        pipeline: &'a Pipeline,
        modules: &[Module],
        settings: &Settings,
    ) -> Result<Self> {
        if let Some(size) = pipeline.subgroup_size {
            ensure!(gpu.info().subgroup_size == Some(size), WrongSubgroupSize(size));
        }
        let stage = pipeline.stage.as_ref().context("the pipeline has no shader")?;
        let module = &modules[stage.shader];
        let options = settings.lowering.apply(options(pipeline, stage, module)?);
        let validate = |code: &Legalized, target| match code.spirv() {
            Some(words) if settings.validate => tools::validate(words, target),
            _ => Ok(()),
        };
        let (kernel, detour) = match settings.via {
            None => (gpu.load_with(module, &options)?, None),
            Some(target) => {
                let code = module.legalize(target, &with_formats(options, script, pipeline, module)?)?;
                validate(&code, target)?;
                let written = read_back(&code).map_err(|error| tools::InvalidOutput(error.to_string()))?;
                (gpu.load_with(&written, &settings.lowering.apply(Options::new()))?, Some(code))
            }
        };
        validate(kernel.legalized(), &gpu.info().target)?;
        Ok(Self { pipeline, kernel, detour })
    }

    /// The interface of the script's own shader.
    fn reflection(&self) -> &Reflection {
        self.detour.as_ref().map_or(self.kernel.reflection(), Legalized::reflection)
    }

    /// What the script gives for each of the shader's bindings, by its index.
    fn bindings(&self) -> Result<BTreeMap<usize, Given<'a>>> {
        let (reflection, pipeline) = (self.reflection(), self.pipeline);
        let mut bound = BTreeMap::<_, Given>::new();
        for place in pipeline.bindings.keys().chain(pipeline.samplers.keys()) {
            let binding = match (place, reflection.find_binding(&name(place))) {
                (Place::Descriptor { .. }, Err(_)) => continue,
                (_, binding) => binding?,
            };
            let index = reflection.bindings.iter().position(|it| std::ptr::eq(it, binding)).unwrap_or_default();
            let ranges = pipeline.bindings.get(place).map_or(&[][..], Vec::as_slice);
            let samplers = pipeline.samplers.get(place).map_or(&[][..], Vec::as_slice);
            bound.insert(index, Given { ranges, samplers }.elements(0, binding.count));
        }
        Ok(bound)
    }

    /// Buffers with the bytes that each must have. Vulkan lets a buffer stop short of members that are never reached;
    /// we do not, so such a buffer is padded.
    pub fn least_sizes(&self) -> Result<Vec<(usize, u64)>> {
        let mut sizes = Vec::new();
        for (index, given) in self.bindings()? {
            let binding = &self.reflection().bindings[index];
            let open = given.ranges.iter().filter(|range| binding.is_used() && range.size.is_none());
            sizes.extend(open.map(|range| (range.buffer, range.offset + u64::from(binding.min_size))));
        }
        Ok(sizes)
    }

    /// A dispatch with every argument given. `push` is the contents of the pipeline's push-constant buffer.
    pub fn bind(
        &self,
        gpu: &Gpu,
        buffers: &[Buffer<u8>],
        images: &mut Images,
        push: Option<&[u8]>,
    ) -> Result<Dispatch> {
        let (block, bound) = (self.constants(push)?, self.bindings()?);
        let mut dispatch = self.push(&block);
        let Some(code) = &self.detour else {
            for (index, given) in bound {
                dispatch = given.bind(dispatch, &self.reflection().bindings[index], buffers, images)?;
            }
            return Ok(dispatch);
        };
        for (place, slot) in self.surviving_slots(code) {
            let SlotSource::Binding { index, element, .. } = slot.source else {
                let mut bytes = match slot.source {
                    SlotSource::ImageTable => image_table(code, slot.min_size, &bound, images)?,
                    _ => block.clone(),
                };
                bytes.resize(bytes.len().max(slot.min_size as usize), 0);
                dispatch = dispatch.bind(place, &gpu.upload(&bytes)?);
                continue;
            };
            let Some(given) = bound.get(&index).map(|given| given.elements(element, slot.count)) else { continue };
            dispatch = match slot.image.filter(|_| slot.kind == BindingKind::Storage) {
                Some(image) => {
                    let texels = |range| Ok(images.flattened(range, image.dimension, slot.access.write)?.0);
                    dispatch.bind_array(place, &given.ranges.iter().map(texels).collect::<Result<Vec<_>>>()?)
                }
                None => given.bind(dispatch, self.kernel.reflection().find_binding(&place)?, buffers, images)?,
            };
        }
        Ok(dispatch)
    }

    /// A dispatch with the constants given. The Kernel flavour took the block apart into arguments.
    fn push(&self, block: &[u8]) -> Dispatch {
        let constants = &self.kernel.reflection().push_constants;
        let Some(code) = self.detour.as_ref().filter(|_| constants.iter().any(|it| it.argument.is_some())) else {
            return self.kernel.dispatch().push_block(if constants.is_empty() { &[] } else { block });
        };
        let arguments = constants.iter().zip(code.push_arguments());
        arguments.fold(self.kernel.dispatch(), |dispatch, (it, bytes)| dispatch.push_bytes(&it.name, &block[bytes]))
    }

    /// The slots of `code` that the kernel declares, each with its name.
    fn surviving_slots<'b>(&self, code: &'b Legalized) -> impl Iterator<Item = (String, &'b anyspv::Slot)> {
        let named = code.slots().iter().map(|slot| (format!("{}:{}", slot.set, slot.binding), slot));
        named.filter(|(place, _)| self.kernel.reflection().find_binding(place).is_ok())
    }

    /// The block of push constants or by-value arguments.
    fn constants(&self, push: Option<&[u8]>) -> Result<Vec<u8>> {
        let reflection = self.reflection();
        let mut block = push.unwrap_or_default().to_vec();
        // Code that is read back may hold narrow constants in whole words.
        block.resize(reflection.push_size.next_multiple_of(4) as usize, 0);
        let mut given = Vec::new();
        for (place, values) in &self.pipeline.arguments {
            let constant = reflection.find_push_constant(&name(place))?;
            let mut bytes = vec![0; values.format.size_of(values.numbers.len()) as usize];
            values.format.write(&mut bytes, values.numbers.iter().copied())?;
            let size = constant.size as usize;
            // The script's type may end in padding that the module's does not.
            let end =
                values.format.fields().take(values.numbers.len()).last().map_or(0, |f| f.offset as usize + f.ty.size());
            ensure!((end..=bytes.len()).contains(&size), "argument `{}` takes {size} bytes, not {end}", constant.name);
            block[constant.offset as usize..][..size].copy_from_slice(&bytes[..size]);
            given.push(constant.offset);
        }
        let mut needed = reflection.push_constants.iter().filter(|constant| constant.used && push.is_none());
        if let Some(constant) = needed.find(|constant| !given.contains(&constant.offset)) {
            bail!("the script gives no value for the constant `{}`", constant.name);
        }
        Ok(block)
    }
}

/// What a script gives for one binding. An image comes as the range of its buffer.
#[derive(Clone, Copy)]
struct Given<'a> {
    ranges: &'a [Range],
    samplers: &'a [Sampler],
}

impl Given<'_> {
    /// At most `count` elements, from `first` on.
    fn elements(self, first: u32, count: Option<u32>) -> Self {
        let part =
            |len: usize| len.min(first as usize)..len.min(first.saturating_add(count.unwrap_or(u32::MAX)) as usize);
        Self { ranges: &self.ranges[part(self.ranges.len())], samplers: &self.samplers[part(self.samplers.len())] }
    }

    fn bind(
        self,
        dispatch: Dispatch,
        binding: &Binding,
        buffers: &[Buffer<u8>],
        images: &mut Images,
    ) -> Result<Dispatch> {
        let (name, samplers) = (format!("{}:{}", binding.set, binding.binding), self.samplers.iter().copied());
        if !binding.is_used() {
            return Ok(dispatch);
        }
        if binding.kind == BindingKind::Sampler {
            return Ok(dispatch.sampler_array(name, samplers));
        }
        let Some(declared) = binding.image else {
            let slice = |range: &Range| {
                let (buffer, start) = (&buffers[range.buffer], range.offset as usize);
                buffer.slice(start..range.size.map_or(buffer.len(), |size| start + size as usize))
            };
            return Ok(dispatch.bind_array(name, &self.ranges.iter().map(slice).collect::<anyspv::Result<Vec<_>>>()?));
        };
        let image = |range| images.image(range, declared.dimension, binding.access.write);
        let images = self.ranges.iter().map(image).collect::<Result<Vec<_>>>()?;
        Ok(match declared.class {
            ImageClass::Combined if !self.samplers.is_empty() => {
                dispatch.sampled_array(name, images.iter().zip(samplers))
            }
            _ => dispatch.image_array(name, &images),
        })
    }
}

/// Describes the images and samplers that `code` emulates.
fn image_table(code: &Legalized, size: u32, bound: &BTreeMap<usize, Given>, images: &mut Images) -> Result<Vec<u8>> {
    let mut table = vec![0; size as usize];
    for entry in code.image_table() {
        let binding = &code.reflection().bindings[entry.index];
        let missing = || format!("the script does not bind all of `{}`", report::binding_name(binding));
        let given = bound.get(&entry.index).with_context(missing)?.elements(entry.element, Some(1));
        match binding.image.filter(|_| entry.kind != TableEntryKind::Sampler) {
            Some(image) => {
                let range = given.ranges.first().with_context(missing)?;
                entry.write_image(&mut table, &images.flattened(range, image.dimension, false)?.1)?;
            }
            None => entry.write_sampler(&mut table, *given.samplers.first().with_context(missing)?)?,
        }
    }
    Ok(table)
}

fn name(place: &Place) -> String {
    match place {
        Place::Descriptor { set, binding } => format!("{set}:{binding}"),
        Place::ArgumentNumber(number) => number.to_string(),
        Place::ArgumentName(name) => name.to_string(),
    }
}

/// Code that is written ahead of time cannot see what is bound, so it is told the formats that it cannot do without.
fn with_formats(mut options: Options, script: &Script, pipeline: &Pipeline, module: &Module) -> Result<Options> {
    let reflection = module.reflect(&options)?;
    for (place, ranges) in &pipeline.bindings {
        let Ok(binding) = reflection.find_binding(&name(place)) else { continue };
        let is_open = |image: ImageType| {
            image.format.is_none() && (image.class == ImageClass::Storage || image.texel == Texel::Int)
        };
        let mut formats = ranges.iter().map(|range| script.buffers[range.buffer].image_format);
        let Some(Some(first)) = formats.next().filter(|_| binding.image.is_some_and(is_open)) else { continue };
        if formats.all(|format| format == Some(first)) {
            options = options.image_format(format!("{}:{}", binding.set, binding.binding), first);
        }
    }
    Ok(options)
}

fn read_back(code: &Legalized) -> Result<Module> {
    match code.spirv() {
        Some(words) => Ok(Module::from_words(words)?),
        None => Ok(Module::from_wgsl(&code.wgsl()?)?),
    }
}

fn options(pipeline: &Pipeline, stage: &Stage, module: &Module) -> Result<Options> {
    let entry = stage.entry.as_deref().or_else(|| module.entry_points().find(|&name| name == "main"));
    let mut options = entry.into_iter().fold(Options::new(), Options::entry);
    if !stage.constants.is_empty() {
        // A module may make no sense under its defaults, and then the constants go as the script typed them.
        let declared = module.reflect(&options).map(|reflection| reflection.spec_constants);
        for &(id, given, number) in &stage.constants {
            let ty = match declared.as_ref().map(|constants| constants.iter().find(|constant| constant.id == id)) {
                Ok(None) => continue,
                // Vulkan takes a constant's bytes, whatever type the script wrote them in.
                Ok(Some(constant)) if constant.ty.size() == given.size() => constant.ty,
                _ => given,
            };
            options = options.spec(id, scalar::adapt(Number::from_bits(format::to_bits(number, given)?, ty), ty));
        }
    }
    for binding in module.reflect(&options)?.bindings.iter().filter(|binding| binding.count.is_none()) {
        let place = Place::Descriptor { set: binding.set, binding: binding.binding };
        if let Some(count) = pipeline.bindings.get(&place).map(Vec::len).or(pipeline.samplers.get(&place).map(Vec::len))
        {
            options = options.descriptor_count(binding.set, binding.binding, count as u32);
        }
    }
    Ok(options)
}
