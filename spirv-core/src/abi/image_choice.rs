//! Which images and samplers a target takes natively. The launcher and the compiler both ask here, so they agree.

#[cfg(feature = "runtime")]
use crate::{AddressMode, Sampler};
use crate::{Binding, Dimension, Feature, Flavour, Format, FormatUses, ImageClass, Target, Texel};

/// How code reaches one image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageChoice {
    /// Its texels lie in a storage buffer, and the table of images describes them.
    pub in_buffer: bool,
    /// The target's own samplers can filter it.
    pub filters: bool,
    /// They can compare its depths.
    pub compares: bool,
    /// The format, where the code is made for one.
    pub format: Option<Format>,
    /// Its format is known to have alpha, so that a robust device gives 0 there for a stray load.
    pub has_alpha: bool,
}

impl ImageChoice {
    /// For code that must take whatever is bound: the target's own image wherever it may have one.
    pub fn ahead_of_time(target: &Target, binding: &Binding, format: Option<Format>) -> Self {
        let open = match target.flavour {
            Flavour::Shader => FormatUses::all(),
            _ if binding.image.is_some_and(|image| image.texel == Texel::Float) => {
                FormatUses::FETCH | FormatUses::FILTER
            }
            _ => FormatUses::FETCH,
        };
        let is_storage = binding.image.is_some_and(|image| image.class == ImageClass::Storage);
        let uses = match format {
            Some(format) => target.formats.of(format),
            // WGSL has no storage image without a format, but a buffer can be read in any.
            None if is_storage && target.flavour != Flavour::Shader => FormatUses::empty(),
            None => open,
        };
        let choice = Self::new(target, binding, format, uses);
        Self { compares: choice.filters, ..choice }
    }

    /// For a launcher, which knows the format that is bound, or else expects the usual one.
    pub fn on_device(target: &Target, binding: &Binding, bound: Option<Format>) -> Self {
        let usual = match binding.image.map(|image| image.texel) {
            _ if binding.image_use.compares => Format::Depth32Float,
            Some(Texel::Sint) if binding.image_use.atomics => Format::R32Sint,
            Some(Texel::Float) if binding.image_use.atomics => Format::R32Float,
            _ if binding.image_use.atomics => Format::R32Uint,
            Some(Texel::Sint) => Format::Rgba8Sint,
            Some(Texel::Uint | Texel::Int) => Format::Rgba8Uint,
            _ => Format::Rgba8Unorm,
        };
        let format = bound.or(binding.image.and_then(|image| image.format)).unwrap_or(usual);
        let mut uses = target.formats.of(format);
        // Integers have border colours of their own, and atomics on floats are several optional features.
        uses.remove(if format.texel() == Texel::Float { FormatUses::ATOMIC } else { FormatUses::FILTER });
        let choice = Self::new(target, binding, Some(format), uses);

        // The same code serves as many formats as it can, unless it must decode them itself, which is slow in general.
        let is_fixed = binding.image.is_some_and(|image| {
            image.class == ImageClass::Storage
                || choice.in_buffer
                || matches!(image.texel, Texel::Int | Texel::Any)
                || format.is_depth() && target.flavour == Flavour::Wgsl
        });
        Self {
            filters: choice.filters
                && binding.image_use.samples
                && !(format.is_depth() && target.flavour == Flavour::Wgsl),
            compares: choice.filters && binding.image_use.compares && format.is_depth(),
            format: is_fixed.then_some(format),
            has_alpha: choice.has_alpha && !choice.in_buffer && target.has(Feature::RobustImages),
            ..choice
        }
    }

    /// The same where the launcher has only a buffer to bind.
    #[cfg(feature = "runtime")]
    pub fn forced_into_buffer(self, format: Format) -> Self {
        Self { in_buffer: true, filters: false, compares: false, format: Some(format), has_alpha: false }
    }

    fn new(target: &Target, binding: &Binding, format: Option<Format>, uses: FormatUses) -> Self {
        let is_buffer = binding.image.is_some_and(|image| image.dimension == Dimension::Buffer);
        let is_storage = binding.image.is_some_and(|image| image.class == ImageClass::Storage);
        let mut needed = match (is_buffer, is_storage, binding.access.read, binding.access.write) {
            (true, true, ..) => FormatUses::STORAGE_BUFFER,
            (true, false, ..) => FormatUses::FETCH_BUFFER,
            (false, true, true, true) => FormatUses::READ_WRITE,
            (false, true, false, true) => FormatUses::WRITE,
            (false, true, ..) => FormatUses::READ,
            (false, false, ..) => FormatUses::FETCH,
        };
        needed.set(FormatUses::ATOMIC, binding.image_use.atomics);
        // WGSL can keep accesses coherent only by making them atomics.
        let hands_over = binding.image_use.coherent && binding.access.read && binding.access.write;
        let in_buffer =
            !target.has(Feature::Images) || !uses.contains(needed) || hands_over && target.flavour == Flavour::Wgsl;
        let lacks_cubes = binding.image.is_some_and(|image| image.dimension == Dimension::Cube && image.arrayed)
            && !target.has(Feature::CubeArrays);
        Self {
            in_buffer,
            filters: !in_buffer && !lacks_cubes && uses.contains(FormatUses::FILTER),
            compares: false,
            format,
            has_alpha: format.is_some_and(|format| format.channels() == 4),
        }
    }
}

/// Whether the target's own samplers can be set so, for every image and instruction.
#[cfg(feature = "runtime")]
pub fn is_native_sampler(target: &Target, sampler: Sampler) -> bool {
    let has_mode = |mode| match mode {
        AddressMode::ClampToEdge | AddressMode::Repeat | AddressMode::MirroredRepeat => true,
        AddressMode::ClampToBorder => target.has(Feature::BorderColours),
        AddressMode::MirrorClampToEdge => false,
    };
    sampler.normalized && sampler.address_modes.into_iter().all(has_mode)
}
