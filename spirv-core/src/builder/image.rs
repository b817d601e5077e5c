//! Images and samplers whose types are known at run time.

use spirv::{Capability, Decoration, ImageFormat, ImageOperands, MemorySemantics, Op as Spv, Scope, StorageClass};

use super::state::Home;
use super::{Builder, Combine, Type, Value, mistake, require};
use crate::spv::image::declared_format;
use crate::{Dimension, ImageClass, ImageType, Result, ScalarType, Texel};

/// An image or a sampler that the host binds, or an array of them.
///
/// A *texel* is named by `u32`s or `i32`s, and a *point* by `f32`s. Each has a lane for every axis, and then one for
/// the layer of an arrayed image. A cube's point is a direction, and its texel has a layer: six times the cube, plus
/// the face.
#[derive(Clone, Copy, Debug)]
pub struct Descriptor<'b> {
    pub(super) builder: &'b Builder,
    /// `None` for a sampler.
    image: Option<ImageType>,
    variable: u32,
    is_array: bool,
    element: Option<Value<'b>>,
}

/// The optional operands of a sample. The default has none, and takes its level from the derivatives of the point in a
/// fragment shader.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Lookup<'b> {
    /// Needed unless the image is combined with one.
    pub sampler: Option<Descriptor<'b>>,
    /// The level of detail, an `f32`.
    pub level: Option<Value<'b>>,
    /// Or the change in the point, without its layer, along x and along y.
    pub gradients: Option<[Value<'b>; 2]>,
    /// Or an `f32` to add to the level that derivatives give.
    pub bias: Option<Value<'b>>,
    /// Whole texels to add along each axis.
    pub offset: Option<[i32; 3]>,
    /// An `f32` to compare each texel with. A sample then gives one `f32`.
    pub reference: Option<Value<'b>>,
}

impl Builder {
    /// An image, or with a `count` an array of them, at this set and binding or else the next free one of set 0.
    pub fn declare_image(
        &self,
        name: &str,
        image: ImageType,
        count: Option<u32>,
        at: Option<(u32, u32)>,
    ) -> Result<Descriptor<'_>> {
        let is_storage = image.class == ImageClass::Storage;
        let is_possible = matches!(image.texel, Texel::Float | Texel::Sint | Texel::Uint)
            && image.format.is_none_or(|format| is_storage && image.texel.admits(format))
            && !(image.arrayed && matches!(image.dimension, Dimension::D3 | Dimension::Buffer))
            && (image.class != ImageClass::Combined || image.has_levels())
            && !image.multisampled
            && !matches!(image.class, ImageClass::Attachment(_));
        require(is_possible, || format!("`{name}` cannot be a {image}"))?;
        let is_named = image.format.is_none() || declared_format(image) != ImageFormat::Unknown;
        require(is_named, || {
            format!("`{name}` cannot be a {image}: SPIR-V has no name for that format, so leave it open")
        })?;
        self.declare_descriptor(name, Some(image), count, at)
    }

    /// The same for a sampler.
    pub fn declare_sampler(&self, name: &str, count: Option<u32>, at: Option<(u32, u32)>) -> Result<Descriptor<'_>> {
        self.declare_descriptor(name, None, count, at)
    }

    fn declare_descriptor(
        &self,
        name: &str,
        image: Option<ImageType>,
        count: Option<u32>,
        at: Option<(u32, u32)>,
    ) -> Result<Descriptor<'_>> {
        require(count != Some(0), || format!("the array `{name}` has no elements"))?;
        let mut state = self.state.borrow_mut();
        let (set, binding) = at.unwrap_or_else(|| (0, state.free_binding()));
        state.check_free(name, set, binding)?;
        drop(state);
        let descriptor = Descriptor { builder: self, image, variable: 0, is_array: count.is_some(), element: None };
        let (single, mut state) = (descriptor.type_id(), self.state.borrow_mut());
        let ty = count.map_or(single, |count| state.asm.array(single, Some(count), None));
        let variable = state.id();
        state.declare_global(variable, StorageClass::UniformConstant, ty, &[]);
        state.bind(variable, name, set, binding)?;
        Ok(Descriptor { variable, ..descriptor })
    }

    /// Stands for the result of a mistake that `finish` will report.
    pub(super) fn poison_descriptor(&self) -> Descriptor<'_> {
        Descriptor { builder: self, image: None, variable: 0, is_array: false, element: None }
    }

    fn lanes_of(&self, scalar: ScalarType, lanes: u8) -> Result<Type<'_>> {
        let scalar = self.scalar_type(scalar);
        if lanes == 1 { Ok(scalar) } else { scalar.vector(lanes.into()) }
    }

    fn float_id(&self, value: Value<'_>, lanes: u8, what: &str) -> Result<u32> {
        self.id_as(value, self.lanes_of(ScalarType::F32, lanes)?, what)
    }

    fn integer_id(&self, value: Value<'_>, lanes: u8, what: &str) -> Result<u32> {
        let scalar = if let Some((ScalarType::I32, _)) = value.ty.lanes() { ScalarType::I32 } else { ScalarType::U32 };
        self.id_as(value, self.lanes_of(scalar, lanes)?, what)
    }
}

impl<'b> Descriptor<'b> {
    /// The type of its image, unless it is a sampler.
    pub fn image_type(self) -> Option<ImageType> {
        self.image
    }

    /// The element of an array at an integer that the kernel computes.
    pub fn at(self, index: Value<'b>) -> Result<Self> {
        require(self.is_array && self.element.is_none(), || {
            "only an array of images or samplers can be indexed".into()
        })?;
        self.builder.integer_id(index, 1, "index")?;
        Ok(Self { element: Some(index), ..self })
    }

    /// The four channels of a texel. Only a sampled image takes a `level`, which is otherwise the first.
    pub fn load(self, texel: Value<'_>, level: Option<Value<'_>>) -> Result<Value<'b>> {
        let (b, image) = (self.builder, self.image()?);
        let (texel, level) = (self.texel_id(texel)?, self.level_id(level)?);
        let is_storage = image.class == ImageClass::Storage;
        require(is_storage || image.dimension != Dimension::Cube, || {
            "a sampled cube has no texels to fetch; sample it".into()
        })?;
        self.allow_open_format(Capability::StorageImageReadWithoutFormat);
        let mut operands = vec![self.image_id()?, texel];
        operands.extend(level.into_iter().flat_map(|level| [ImageOperands::LOD.bits(), level]));
        b.emit(if is_storage { Spv::ImageRead } else { Spv::ImageFetch }, self.channels(4)?, &operands)
    }

    /// Writes the four channels of a texel of a storage image.
    pub fn store(self, texel: Value<'_>, channels: Value<'_>) -> Result<()> {
        self.require_storage()?;
        let (texel, channels) = (self.texel_id(texel)?, self.builder.id_as(channels, self.channels(4)?, "texel")?);
        self.allow_open_format(Capability::StorageImageWriteWithoutFormat);
        let operands = [self.image_id()?, texel, channels];
        self.builder.state.borrow_mut().effect(Spv::ImageWrite, &operands)
    }

    /// The size of a level along each axis and then the layers or cubes of an arrayed image, as `u32`s.
    pub fn size(self, level: Option<Value<'_>>) -> Result<Value<'b>> {
        let (image, level) = (self.image()?, self.level_id(level)?);
        let ty = self.builder.lanes_of(ScalarType::U32, image.dimension.axes() + u8::from(image.arrayed))?;
        self.query(if level.is_some() { Spv::ImageQuerySizeLod } else { Spv::ImageQuerySize }, ty, level)
    }

    /// The number of levels of a sampled image, as a `u32`.
    pub fn levels(self) -> Result<Value<'b>> {
        let image = self.image()?;
        require(image.has_levels(), || format!("a {image} has no levels"))?;
        self.query(Spv::ImageQueryLevels, self.builder.scalar_type(ScalarType::U32), None)
    }

    /// Combines `value` into a texel of one 32-bit channel, and gives what was there. Floats can be added.
    pub fn atomic(self, combine: Combine, texel: Value<'_>, value: Value<'_>) -> Result<Value<'b>> {
        self.emit_atomic(combine.atomic(self.scalar()?)?, texel, &[value])
    }

    /// Stores `value` in such a texel, and gives what was there.
    pub fn atomic_exchange(self, texel: Value<'_>, value: Value<'_>) -> Result<Value<'b>> {
        self.emit_atomic(Spv::AtomicExchange, texel, &[value])
    }

    /// Stores `new` in such a texel if it holds `expected`, and gives what was there.
    pub fn atomic_compare_exchange(self, texel: Value<'_>, expected: Value<'b>, new: Value<'b>) -> Result<Value<'b>> {
        self.emit_atomic(Spv::AtomicCompareExchange, texel, &[new, expected])
    }

    /// The filtered channels at a point.
    pub fn sample(self, point: Value<'_>, lookup: Lookup<'b>) -> Result<Value<'b>> {
        let (b, image) = (self.builder, self.image()?);
        let choices = [lookup.level.is_some(), lookup.gradients.is_some(), lookup.bias.is_some()];
        require(choices.into_iter().filter(|&given| given).count() < 2, || {
            "a sample takes one of a level, gradients and a bias".into()
        })?;
        let in_kernel = b.state.borrow().function.workgroup_size.is_some();
        let mut lookup = lookup;
        if in_kernel && lookup.gradients.is_none() {
            // With no neighbours, derivatives give the first level.
            lookup.level = Some(
                lookup
                    .level
                    .or(lookup.bias.take())
                    .map_or_else(|| b.literal(b.scalar_type(ScalarType::F32), 0.0), Ok)?,
            );
        }
        let mut optional = Vec::new();
        for (bit, value) in [(ImageOperands::BIAS, lookup.bias), (ImageOperands::LOD, lookup.level)] {
            optional.extend(value.map(|value| b.float_id(value, 1, "level").map(|id| (bit, id))).transpose()?);
        }
        for gradient in lookup.gradients.into_iter().flatten() {
            optional.push((ImageOperands::GRAD, b.float_id(gradient, point_axes(image), "gradient")?));
        }
        let is_explicit = lookup.level.is_some() || lookup.gradients.is_some();
        let (op, lanes) = match (lookup.reference, is_explicit) {
            (None, false) => (Spv::ImageSampleImplicitLod, 4),
            (None, true) => (Spv::ImageSampleExplicitLod, 4),
            (Some(_), false) => (Spv::ImageSampleDrefImplicitLod, 1),
            (Some(_), true) => (Spv::ImageSampleDrefExplicitLod, 1),
        };
        b.emit(op, self.channels(lanes)?, &self.lookup_operands(point, lookup, None, optional)?)
    }

    /// One channel of each of the four texels round a point of the first level, or the result of comparing each.
    pub fn gather(self, point: Value<'_>, channel: u32, lookup: Lookup<'b>) -> Result<Value<'b>> {
        let image = self.image()?;
        require(image.dimension.axes() == 2 && channel < 4, || {
            format!("channel {channel} of a {image} cannot be gathered")
        })?;
        let has_no_level = lookup.level.or(lookup.bias).is_none() && lookup.gradients.is_none();
        require(has_no_level, || "a gather reads the first level, and takes no other".into())?;
        let channel = self.builder.state.borrow_mut().word(channel);
        let op = if lookup.reference.is_some() { Spv::ImageDrefGather } else { Spv::ImageGather };
        self.builder.emit(op, self.channels(4)?, &self.lookup_operands(point, lookup, Some(channel), Vec::new())?)
    }

    fn lookup_operands(
        self,
        point: Value<'_>,
        lookup: Lookup<'b>,
        channel: Option<u32>,
        mut optional: Vec<(ImageOperands, u32)>,
    ) -> Result<Vec<u32>> {
        let (b, image) = (self.builder, self.image()?);
        require(image.has_levels(), || format!("a {image} cannot be sampled"))?;
        let point = b.float_id(point, point_axes(image) + u8::from(image.arrayed), "point")?;
        let can_compare = image.texel == Texel::Float && image.dimension != Dimension::D3;
        require(can_compare || lookup.reference.is_none(), || format!("a {image} has no depths to compare"))?;
        let reference = lookup.reference.map(|reference| b.float_id(reference, 1, "reference")).transpose()?;
        if let Some(offset) = lookup.offset {
            require(image.dimension != Dimension::Cube, || "a cube takes no offset".into())?;
            let axes = image.dimension.axes();
            let lane = |&lane: &i32| b.literal(b.scalar_type(ScalarType::I32), lane);
            let lanes = offset[..axes.into()].iter().map(lane).collect::<Result<Vec<_>>>()?;
            let offset = if axes == 1 { lanes[0] } else { b.construct(b.lanes_of(ScalarType::I32, axes)?, &lanes)? };
            optional.push((ImageOperands::CONST_OFFSET, b.id_of(offset)?));
        }
        let mut operands = vec![self.sampled_id(lookup.sampler)?, point];
        operands.extend(reference.or(channel));
        operands.extend(optional.iter().map(|pair| pair.0.bits()).reduce(|mask, bit| mask | bit));
        operands.extend(optional.iter().map(|pair| pair.1));
        Ok(operands)
    }

    fn emit_atomic(self, op: Spv, texel: Value<'_>, values: &[Value<'_>]) -> Result<Value<'b>> {
        let (b, image, ty) = (self.builder, self.require_storage()?, self.channels(1)?);
        let has_it = image.texel != Texel::Float || matches!(op, Spv::AtomicFAddEXT | Spv::AtomicExchange);
        let is_word = image.format.is_some_and(|format| format.channel_bits() == [32, 0, 0, 0]);
        require(has_it && is_word, || format!("this atomic does not take a {image}"))?;
        let values = values.iter().map(|&value| b.id_as(value, ty, "operand")).collect::<Result<Vec<_>>>()?;
        let (texel, pointer, pointee) = (self.texel_id(texel)?, self.pointer_id()?, ty.id());
        let mut state = b.state.borrow_mut();
        if op == Spv::AtomicFAddEXT {
            state.asm.require(Capability::AtomicFloat32AddEXT);
            state.asm.extend("SPV_EXT_shader_atomic_float_add", None);
        }
        let (pointer_type, sample) = (state.asm.pointer(StorageClass::Image, pointee), state.word(0));
        let (scope, relaxed) = (state.word(Scope::Device as u32), state.word(MemorySemantics::empty().bits()));
        drop(state);
        let mut operands =
            vec![self.derive(Spv::ImageTexelPointer, pointer_type, &[pointer, texel, sample])?, scope, relaxed];
        operands.extend((op == Spv::AtomicCompareExchange).then_some(relaxed));
        b.emit(op, ty, &[operands, values].concat())
    }

    fn query(self, op: Spv, ty: Type<'b>, level: Option<u32>) -> Result<Value<'b>> {
        self.builder.state.borrow_mut().asm.require(Capability::ImageQuery);
        self.builder.emit(op, ty, &[&[self.image_id()?], level.as_slice()].concat())
    }

    fn image(self) -> Result<ImageType> {
        self.image.ok_or_else(|| mistake("a sampler is no image"))
    }

    fn require_storage(self) -> Result<ImageType> {
        let image = self.image()?;
        require(image.class == ImageClass::Storage, || format!("a {image} cannot be written")).map(|()| image)
    }

    fn allow_open_format(self, capability: Capability) {
        if self.image.is_some_and(|image| image.class == ImageClass::Storage && image.format.is_none()) {
            self.builder.state.borrow_mut().asm.require(capability);
        }
    }

    fn scalar(self) -> Result<ScalarType> {
        let texel = self.image()?.texel;
        Ok(texel.scalar().declared(texel == Texel::Sint))
    }

    fn channels(self, lanes: u8) -> Result<Type<'b>> {
        self.builder.lanes_of(self.scalar()?, lanes)
    }

    fn texel_id(self, texel: Value<'_>) -> Result<u32> {
        let image = self.image()?;
        self.builder.integer_id(texel, image.dimension.axes() + u8::from(image.has_layers()), "texel")
    }

    /// Some level exactly if the image has levels.
    fn level_id(self, level: Option<Value<'_>>) -> Result<Option<u32>> {
        let image = self.image()?;
        match level {
            Some(_) if !image.has_levels() => Err(mistake(format!("a {image} has no levels"))),
            Some(level) => self.builder.integer_id(level, 1, "level").map(Some),
            None => Ok(image.has_levels().then(|| self.builder.state.borrow_mut().word(0))),
        }
    }

    fn type_id(self) -> u32 {
        let asm = &mut self.builder.state.borrow_mut().asm;
        match self.image {
            Some(image) => asm.descriptor_type(image),
            None => asm.ty(Spv::TypeSampler, &[]),
        }
    }

    /// An instruction that leads to the descriptor. Nothing says that invocations agree on an index.
    fn derive(self, op: Spv, ty: u32, operands: &[u32]) -> Result<u32> {
        let mut state = self.builder.state.borrow_mut();
        let (id, home) = state.compute(op, ty, operands)?;
        if home != Home::Dead && self.element.is_some_and(|index| index.home != Home::Constant) {
            state.asm.require(Capability::ShaderNonUniform);
            for capability in crate::spv::image::indexing_capabilities(self.image) {
                state.asm.require(capability);
            }
            state.asm.extend("SPV_EXT_descriptor_indexing", None);
            state.function.decorations.push(Spv::Decorate, &[&[id, Decoration::NonUniform as u32]]);
        }
        Ok(id)
    }

    fn pointer_id(self) -> Result<u32> {
        require(self.variable != 0, || "the image or the sampler is left from an earlier mistake".into())?;
        require(self.is_array == self.element.is_some(), || {
            "an array of images or samplers must be indexed first".into()
        })?;
        let Some(index) = self.element else { return Ok(self.variable) };
        let (index, pointee) = (self.builder.id_of(index)?, self.type_id());
        let ty = self.builder.state.borrow_mut().asm.pointer(StorageClass::UniformConstant, pointee);
        self.derive(Spv::AccessChain, ty, &[self.variable, index])
    }

    fn loaded_id(self) -> Result<u32> {
        self.derive(Spv::Load, self.type_id(), &[self.pointer_id()?])
    }

    fn image_id(self) -> Result<u32> {
        let (image, loaded) = (self.image()?, self.loaded_id()?);
        let plain = self.builder.state.borrow_mut().asm.image_type(image);
        if image.class == ImageClass::Combined { self.derive(Spv::Image, plain, &[loaded]) } else { Ok(loaded) }
    }

    fn sampled_id(self, sampler: Option<Self>) -> Result<u32> {
        let image = self.image()?;
        let Some(sampler) = sampler else {
            require(image.class == ImageClass::Combined, || format!("a {image} needs a sampler to be sampled"))?;
            return self.loaded_id();
        };
        self.builder.owns(sampler.builder, "sampler")?;
        require(sampler.image.is_none(), || "an image is no sampler".into())?;
        let parts = [self.image_id()?, sampler.loaded_id()?];
        let ty =
            self.builder.state.borrow_mut().asm.descriptor_type(ImageType { class: ImageClass::Combined, ..image });
        let varies = |it: &Self| it.element.is_some_and(|index| index.home != Home::Constant);
        Some(sampler).filter(varies).unwrap_or(self).derive(Spv::SampledImage, ty, &parts)
    }
}

/// The lanes of a point without its layer.
fn point_axes(image: ImageType) -> u8 {
    if image.dimension == Dimension::Cube { 3 } else { image.dimension.axes() }
}
