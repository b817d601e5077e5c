//! The forms in which one kernel may be launched.

use super::image_choice::ImageChoice;
#[cfg(feature = "runtime")]
use super::image_choice::is_native_sampler;
use crate::{Binding, Target};
#[cfg(feature = "runtime")]
use crate::{Format, Sampler};

/// What a device's launcher provides beyond the module's own interface.
///
/// Nearly every dispatch runs the default variant. The others are compiled when a dispatch first needs them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variant {
    /// The dispatch is one piece of a larger one, or has 2^32 invocations along an axis. The builtins take an origin
    /// and a total from the launcher, and a 64-bit global id is computed in full.
    pub split: bool,
    /// A range is shorter than its slot's least size or ends inside a word, so the native length and the device's own
    /// bounds are too coarse.
    pub exact_sizes: bool,
    /// One buffer is bound twice and written, so every binding is writable storage that may alias any other.
    pub aliased: bool,
    /// For a target that cannot alias: each buffer whose range overlaps another's, with the first of its group.
    pub overlaps: Vec<(Descriptor, Descriptor)>,
    /// Each image that cannot be reached as the default variant would.
    pub images: Vec<(Descriptor, ImageChoice)>,
    /// Each sampler whose settings the target lacks.
    pub emulated_samplers: Vec<Descriptor>,
}

/// An index into [`Reflection::bindings`](crate::Reflection::bindings), and an element of that binding.
pub type Descriptor = (usize, u32);

impl Variant {
    /// Notes the format of an image that is bound. `in_buffer` says that the launcher can bind it only as a buffer.
    #[cfg(feature = "runtime")]
    pub fn bind_image(&mut self, target: &Target, binding: &Binding, at: Descriptor, format: Format, in_buffer: bool) {
        let choice = ImageChoice::on_device(target, binding, Some(format));
        let choice = if in_buffer { choice.forced_into_buffer(format) } else { choice };
        if choice != ImageChoice::on_device(target, binding, None) {
            self.images.push((at, choice));
        }
    }

    /// Notes the settings of a sampler that is bound, alone or with an image.
    #[cfg(feature = "runtime")]
    pub fn bind_sampler(&mut self, target: &Target, at: Descriptor, sampler: Sampler) {
        if target.has(crate::Feature::Images) && !is_native_sampler(target, sampler) {
            self.emulated_samplers.push(at);
        }
    }

    pub fn image(&self, target: &Target, binding: &Binding, at: Descriptor) -> ImageChoice {
        let bound = self.images.iter().find(|pair| pair.0 == at);
        bound.map_or_else(|| ImageChoice::on_device(target, binding, None), |pair| pair.1)
    }

    pub fn overlap_leader(&self, descriptor: Descriptor) -> Option<Descriptor> {
        self.overlaps.iter().find(|pair| pair.0 == descriptor).map(|pair| pair.1)
    }
}
