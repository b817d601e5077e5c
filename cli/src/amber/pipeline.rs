//! Loads a script's pipeline, and binds its arguments.
//!
//! As in Vulkan, a script may give buffers and constants that its shader does not declare.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use anyspv::{
    Binding, Buffer, Dispatch, Gpu, Kernel, Legalized, Module, Number, Options, Reflection, SlotSource, Target,
};

use super::format;
use super::script::{Pipeline, Place, Range, Stage};
use crate::arguments::Lowering;
use crate::{scalar, tools};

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
    pub fn new(gpu: &Gpu, pipeline: &'a Pipeline, modules: &[Module], settings: &Settings) -> Result<Self> {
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
                let code = module.legalize(target, &options)?;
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

    fn bindings(&self) -> Result<Vec<(&Binding, &'a [Range])>> {
        let reflection = self.reflection();
        let mut bound = Vec::new();
        for (place, ranges) in &self.pipeline.bindings {
            let binding = match (place, reflection.find_binding(&name(place))) {
                (Place::Descriptor { .. }, Err(_)) => continue,
                (_, binding) => binding?,
            };
            bound.push((binding, &ranges[..ranges.len().min(binding.count.unwrap_or(u32::MAX) as usize)]));
        }
        Ok(bound)
    }

    /// Buffers with the bytes that each must have. Vulkan lets a buffer stop short of members that are never reached;
    /// we do not, so such a buffer is padded.
    pub fn least_sizes(&self) -> Result<Vec<(usize, u64)>> {
        let sizes =
            self.bindings()?.into_iter().filter(|(binding, _)| binding.is_used()).flat_map(|(binding, ranges)| {
                let open = ranges.iter().filter(|range| range.size.is_none());
                open.map(|range| (range.buffer, range.offset + u64::from(binding.min_size)))
            });
        Ok(sizes.collect())
    }

    /// A dispatch with every argument given. `push` is the contents of the pipeline's push-constant buffer.
    pub fn bind(&self, gpu: &Gpu, buffers: &[Buffer<u8>], push: Option<&[u8]>) -> Result<Dispatch> {
        let block = self.constants(push)?;
        let slice = |range: &Range| {
            let (buffer, start) = (&buffers[range.buffer], range.offset as usize);
            buffer.slice(start..range.size.map_or(buffer.len(), |size| start + size as usize))
        };
        let mut dispatch = self.push(&block);
        for (binding, ranges) in self.bindings()? {
            let ranges = ranges.iter().map(slice).collect::<anyspv::Result<Vec<_>>>()?;
            let Some(code) = &self.detour else {
                dispatch = dispatch.bind_array(format!("{}:{}", binding.set, binding.binding), &ranges);
                continue;
            };
            for (place, slot) in self.surviving_slots(code) {
                if let SlotSource::Binding { index, element, .. } = slot.source
                    && code.reflection().bindings[index] == *binding
                {
                    let count = slot.count.unwrap_or(u32::MAX) as usize;
                    dispatch = dispatch.bind_array(place, ranges.iter().skip(element as usize).take(count));
                }
            }
        }
        let slots = self.detour.iter().flat_map(|code| self.surviving_slots(code));
        for (place, slot) in slots.filter(|(_, slot)| slot.source == SlotSource::PushConstants) {
            let mut padded = block.clone();
            padded.resize(block.len().max(slot.min_size as usize), 0);
            dispatch = dispatch.bind(place, &gpu.upload(&padded)?);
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
        block.resize(reflection.push_size as usize, 0);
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

fn name(place: &Place) -> String {
    match place {
        Place::Descriptor { set, binding } => format!("{set}:{binding}"),
        Place::ArgumentNumber(number) => number.to_string(),
        Place::ArgumentName(name) => name.to_string(),
    }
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
        if let Some(ranges) = pipeline.bindings.get(&Place::Descriptor { set: binding.set, binding: binding.binding }) {
            options = options.descriptor_count(binding.set, binding.binding, ranges.len() as u32);
        }
    }
    Ok(options)
}
