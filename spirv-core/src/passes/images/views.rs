//! Decides how the target sees each image and sampler, and declares a variable for each such view.
//!
//! One binding may have several: a combined image and its sampler, a cube and its faces, each element of an array.

use rustc_hash::FxHashMap;

use super::source::{self, Backing, KnownFormat, Source};
use super::table::Table;
use crate::abi::image_table::MAX_LEVELS;
use crate::abi::{Descriptor, ImageChoice, TableEntryKind, Variant};
use crate::ir::{AccessFlags, Handle, Member, Program, Resource, Shape, Space, Value, Var, Variable};
use crate::{
    Binding, Dimension, Error, Feature, Flavour, Format, ImageClass, ImageType, Options, Result, Target, Texel,
};

/// One image or sampler of the module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub var: Var,
    pub element: Element,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Element {
    /// The variable is no array.
    Only,
    /// This element becomes a binding of its own.
    Apart(u32),
    /// The array stays one, with this index.
    At(Value),
}

/// What an operation needs of a native image.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// Its size, its levels or its samples.
    Query,
    Texels,
    /// The target's own sampling. WGSL's depth textures take only some operands.
    Sampling {
        compares: bool,
        suits_depth: bool,
    },
}

pub struct Views<'a> {
    pub target: &'a Target,
    pub launcher: Option<&'a Variant>,
    pub bindings: &'a [Binding],
    /// From [`named_formats`].
    pub formats: &'a [(usize, Format)],
    pub table: Table,
    /// With no handle, the buffer that stands in.
    pub declared: FxHashMap<(Var, Option<u32>, Option<Handle>), Var>,
}

/// The formats that the options give, by index of binding.
pub fn named_formats(options: &Options, bindings: &[Binding]) -> Result<Vec<(usize, Format)>> {
    let find = |(name, &format): (&String, &Format)| {
        let is_named = |it: &Binding| it.names.contains(name) || *name == format!("{}:{}", it.set, it.binding);
        let found =
            bindings.iter().enumerate().find_map(|(index, it)| Some((index, it.image.filter(|_| is_named(it))?)));
        match found {
            None => Err(Error::Argument(format!("a format was given for `{name}`, but there is no such image"))),
            Some((_, image)) if image.format.is_some_and(|own| own != format) || !image.texel.admits(format) => {
                Err(Error::Argument(format!("the format {format} was given for `{name}`, which is a {image}")))
            }
            Some((index, _)) => Ok((index, format)),
        }
    };
    options.image_formats.iter().map(find).collect()
}

impl Views<'_> {
    /// Whether the code is for Vulkan and for the user's own launcher, so that the module's descriptors stay as they are.
    pub fn keeps_interface(&self) -> bool {
        self.target.flavour == Flavour::Shader && self.launcher.is_none()
    }

    pub fn descriptor(&self, program: &Program, place: Place) -> Option<Descriptor> {
        let element = if let Element::Apart(element) = place.element { element } else { 0 };
        Some((program[place.var].resource?.reflected?, element))
    }

    pub fn choice(&self, (index, element): Descriptor) -> ImageChoice {
        let binding = &self.bindings[index];
        if let Some(variant) = self.launcher {
            return variant.image(self.target, binding, (index, element));
        }
        let named = self.formats.iter().find(|pair| pair.0 == index).map(|pair| pair.1);
        ImageChoice::ahead_of_time(self.target, binding, binding.image.and_then(|image| image.format).or(named))
    }

    pub fn is_emulated_sampler(&self, descriptor: Descriptor) -> bool {
        self.launcher.is_some_and(|variant| variant.emulated_samplers.contains(&descriptor))
    }

    /// Whether the target can index this array natively: all its elements must be reached alike.
    pub fn can_stay_array(&self, program: &Program, var: Var) -> bool {
        let Some(Resource { reflected: Some(index), array: Some(length), .. }) = program[var].resource else {
            return true;
        };
        let image = program[var].image();
        let first = image.map(|_| self.choice((index, 0)));
        let is_alike = |element| {
            first.is_none_or(|first| self.choice((index, element)) == first)
                && !self.is_emulated_sampler((index, element))
        };
        // Arrays of texel buffers are yet another optional feature.
        let is_special = self.launcher.is_some() && image.is_some_and(|image| image.dimension == Dimension::Buffer);
        self.target.flavour == Flavour::Shader
            && self.target.has(Feature::ImageArrays)
            && self.target.has(Feature::Images)
            && !is_special
            && first.is_none_or(|first| !first.in_buffer)
            && (self.launcher.is_none() || (0..length.unwrap_or(0)).all(is_alike))
    }

    /// The image, as the target will see it for one operation.
    pub fn source(&mut self, program: &mut Program, place: Place, need: Need) -> Result<Source> {
        let (Some(own), Some(descriptor)) = (program[place.var].image(), self.descriptor(program, place)) else {
            return Err(Error::internal("lower_images", "an operand is no image"));
        };
        let (choice, binding) = (self.choice(descriptor), &self.bindings[descriptor.0]);
        self.admit(program, place.var, binding, own, choice)?;
        // Ahead of time for Vulkan, variables of several types may share a binding.
        let format = own.format.or(choice.format);
        let texel = match own.texel {
            Texel::Int | Texel::Any => format.map_or(own.texel, Format::texel),
            texel => texel,
        };
        let stays_whole = self.keeps_interface() && !choice.in_buffer;
        let class = if own.class == ImageClass::Storage || stays_whole { own.class } else { ImageClass::Sampled };
        let mut image = ImageType { class, texel, format, ..own };
        let (var, backing) = if choice.in_buffer {
            let levels = if own.has_levels() { MAX_LEVELS } else { 1 };
            let rows = self.table.entry(program, descriptor, TableEntryKind::Image { levels });
            let is_watched = self.target.flavour == Flavour::Reference;
            (self.buffer(program, place, image), Backing::Buffer { rows, is_watched })
        } else {
            image = self.native_type(image, binding, choice, need);
            let element = if let Element::At(index) = place.element { Some(index) } else { None };
            let is_mute = self.target.workarounds.cannot_count_storage_layers && class == ImageClass::Storage;
            let layers = (is_mute && image.arrayed)
                .then(|| self.table.entry(program, descriptor, TableEntryKind::Image { levels: 0 }));
            (self.view(program, place, Handle::Image(image)), Backing::Native { element, layers })
        };
        Ok(Source { var, image, backing, scalar: texel.scalar(), flags: AccessFlags::default(), sample: None })
    }

    /// Refuses an image that the target can neither take nor emulate.
    fn admit(&self, program: &Program, var: Var, binding: &Binding, own: ImageType, choice: ImageChoice) -> Result<()> {
        let refuse = |reason: String| Err(Error::unsupported(program[var].describe(), reason, None));
        let is_storage = own.class == ImageClass::Storage;
        let is_wgsl = self.target.flavour == Flavour::Wgsl;
        let lacks_format = match choice.in_buffer {
            true => is_storage && (binding.access.write || is_wgsl),
            false => own.texel == Texel::Int,
        };
        if lacks_format && own.format.or(choice.format).is_none() {
            let name = binding.names.first().cloned().unwrap_or_else(|| format!("{}:{}", binding.set, binding.binding));
            return refuse(format!(
                "it is declared without a format, which this target needs; give one with `--format {name}=FORMAT` or \
                 `Options::image_format`"
            ));
        }
        if self.keeps_interface() && !choice.in_buffer {
            return Ok(());
        }
        let is_drawn = own.multisampled || matches!(own.class, ImageClass::Attachment(_));
        let is_drawn_natively = self.launcher.is_none() && !choice.in_buffer && !is_storage && !own.arrayed;
        if matches!(own.texel, Texel::Sint64 | Texel::Uint64) || is_drawn && !is_drawn_natively {
            return refuse(format!("a {own} can be legalized only for Vulkan, and no device binds one"));
        }
        let differs = |first: ImageType| ImageType { class: first.class, depth: first.depth, ..own } != first;
        if let Some(first) =
            binding.image.filter(|&first| differs(first) || is_storage != (first.class == ImageClass::Storage))
        {
            return refuse(format!("it is a {own}, but shares its binding with a {first}"));
        }
        Ok(())
    }

    fn native_type(&self, mut image: ImageType, binding: &Binding, choice: ImageChoice, need: Need) -> ImageType {
        let is_storage = image.class == ImageClass::Storage;
        if image.texel == Texel::Any {
            image.texel = Texel::Float;
        }
        // Only a sampler sees a cube as such. Vulkan can also write one, with a feature that we then need not ask for.
        let is_flat = match need {
            _ if is_storage => !self.keeps_interface() || !self.target.has(Feature::CubeArrays) && image.arrayed,
            Need::Query => !choice.filters && !choice.compares,
            Need::Texels => true,
            Need::Sampling { .. } => false,
        };
        if image.dimension == Dimension::Cube && is_flat {
            (image.dimension, image.arrayed) = (Dimension::D2, true);
        }
        if self.target.flavour == Flavour::Wgsl {
            let holds_depths = match self.launcher {
                Some(_) => choice.compares || image.format.is_some_and(Format::is_depth),
                None => image.depth || binding.image_use.compares,
            };
            let is_depth = match need {
                Need::Sampling { compares, suits_depth } => compares || holds_depths && suits_depth,
                Need::Query | Need::Texels => holds_depths,
            };
            image.depth = is_depth && image.texel == Texel::Float && image.dimension != Dimension::D3 && !is_storage;
            // WebGPU's 1D textures have no levels, no layers and no depths.
            let needs_plane =
                self.launcher.is_some() || image.arrayed || image.depth || binding.image_use.has_sampler();
            if image.dimension == Dimension::D1 && needs_plane {
                image.dimension = Dimension::D2;
            }
        }
        ImageType { format: image.format.filter(|_| is_storage), ..image }
    }

    /// The description of an image's format, for a formula that needs it.
    pub fn format(&mut self, program: &mut Program, place: Place, source: &Source) -> Option<KnownFormat> {
        let descriptor = self.descriptor(program, place)?;
        Some(match (self.choice(descriptor).format, source.backing) {
            (Some(format), _) => KnownFormat::Fixed(format),
            (None, Backing::Buffer { rows, .. }) => KnownFormat::InTable(rows),
            (None, _) => {
                KnownFormat::InTable(self.table.entry(program, descriptor, TableEntryKind::Image { levels: 0 }))
            }
        })
    }

    /// The variable that holds `handle` for this place.
    pub fn view(&mut self, program: &mut Program, place: Place, handle: Handle) -> Var {
        let own = program[place.var].handle();
        if own == Some(handle) && !matches!(place.element, Element::Apart(_)) {
            return place.var;
        }
        let suffix = match (own, handle) {
            (Some(Handle::Image(_)), Handle::Sampler { .. }) => "_sampler",
            _ => "",
        };
        self.declare(program, place, Some(handle), suffix, |own| Variable { shape: Shape::handle(handle), ..own })
    }

    fn buffer(&mut self, program: &mut Program, place: Place, image: ImageType) -> Var {
        self.declare(program, place, None, "", |own| {
            let unit = source::unit(image.format);
            let texels = Shape::array(Shape::data(unit, false), None, unit.bytes());
            let shape = Shape::structure(
                Some("Texels".into()),
                vec![Member { name: Some("texels".into()), offset: 0, shape: texels }],
            );
            let Variable { name, resource, coherent, volatile, .. } = own;
            Variable {
                resource,
                coherent,
                volatile,
                emulates: Some(image),
                ..Variable::new(name, Space::Storage, shape)
            }
        })
    }

    fn declare(
        &mut self,
        program: &mut Program,
        place: Place,
        handle: Option<Handle>,
        suffix: &str,
        change: impl FnOnce(Variable) -> Variable,
    ) -> Var {
        let apart = if let Element::Apart(element) = place.element { Some(element) } else { None };
        *self.declared.entry((place.var, apart, handle)).or_insert_with(|| {
            let mut variable = program[place.var].clone();
            if let Some(first_element) = apart {
                variable.name = variable.name.map(|name| format!("{name}_{first_element}"));
                variable.resource = variable.resource.map(|whole| Resource { first_element, array: None, ..whole });
            }
            variable.name = variable.name.map(|name| name + suffix);
            program.variables.push(change(variable))
        })
    }
}
