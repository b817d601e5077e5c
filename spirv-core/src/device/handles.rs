//! The images and samplers that a dispatch is given, and the checks that they fit their bindings.

use std::sync::Arc;

use super::buffer::check_owner;
use super::queue::Queue;
use super::{Dispatch, Image};
use crate::{Binding, BindingKind, Dimension, Error, ImageClass, ImageType, Result, Sampler, Texel};

/// What is given for one descriptor: an image, a sampler, or both.
#[derive(Clone)]
pub(super) struct Handle {
    pub image: Option<Image>,
    pub sampler: Option<Sampler>,
}

impl Dispatch {
    /// Binds an image, a view of one, or a [texel buffer](crate::Buffer::as_texels), with no sampler.
    ///
    /// It must have the format that the kernel declares, if that declares one. A storage image is the first level of
    /// what is bound. The faces of a cube serve as the layers of a 2D array, and an image with one layer as an array.
    pub fn image(self, name: impl ToString, image: &Image) -> Self {
        self.image_array(name, [image])
    }

    /// Binds an image and its sampler where the kernel takes both at one binding, as GLSL's `sampler2D` does.
    pub fn sampled(self, name: impl ToString, image: &Image, sampler: Sampler) -> Self {
        self.sampled_array(name, [(image, sampler)])
    }

    /// Binds a sampler that the kernel takes apart from its images.
    pub fn sampler(self, name: impl ToString, sampler: Sampler) -> Self {
        self.sampler_array(name, [sampler])
    }

    /// As [`Dispatch::image`], for every element of an array.
    pub fn image_array<'a>(self, name: impl ToString, images: impl IntoIterator<Item = &'a Image>) -> Self {
        self.give(name, images.into_iter().map(|image| Handle { image: Some(image.clone()), sampler: None }))
    }

    /// As [`Dispatch::sampled`], for every element of an array.
    pub fn sampled_array<'a>(self, name: impl ToString, pairs: impl IntoIterator<Item = (&'a Image, Sampler)>) -> Self {
        let handle = |(image, sampler): (&Image, _)| Handle { image: Some(image.clone()), sampler: Some(sampler) };
        self.give(name, pairs.into_iter().map(handle))
    }

    /// As [`Dispatch::sampler`], for every element of an array.
    pub fn sampler_array(self, name: impl ToString, samplers: impl IntoIterator<Item = Sampler>) -> Self {
        self.give(name, samplers.into_iter().map(|sampler| Handle { image: None, sampler: Some(sampler) }))
    }

    fn give(self, name: impl ToString, handles: impl Iterator<Item = Handle>) -> Self {
        self.attempt(|this| {
            let index = this.kernel.reflection().binding_index(&name.to_string())?;
            let binding = &this.kernel.reflection().bindings[index];
            let handles = handles.map(|handle| handle.fit(binding)).collect::<Result<_>>()?;
            this.handles.insert(index, handles);
            Ok(())
        })
    }
}

impl Binding {
    /// Refuses something that is given for a binding of another kind, and says which call is right.
    pub(super) fn refuse_kind(&self, given: &str) -> Error {
        let (takes, call) = match (self.kind, self.image) {
            (_, Some(image)) if image.class == ImageClass::Combined => (format!("a {image}"), "sampled"),
            (_, Some(image)) => (format!("a {image}"), "image"),
            (BindingKind::Sampler, _) => ("a sampler".to_owned(), "sampler"),
            _ => ("a buffer".to_owned(), "bind"),
        };
        Error::Argument(format!("{} takes {takes}, not {given}; give it with `Dispatch::{call}`", self.label()))
    }

    pub(super) fn takes_buffers(&self) -> bool {
        matches!(self.kind, BindingKind::Storage | BindingKind::Uniform)
    }
}

impl Handle {
    /// Checks it against its binding, and leaves only what the code can reach.
    fn fit(mut self, binding: &Binding) -> Result<Self> {
        let class = binding.image.map(|image| image.class);
        match (&self.image, self.sampler) {
            (None, _) if binding.kind != BindingKind::Sampler => return Err(binding.refuse_kind("a sampler alone")),
            (Some(_), _) if class.is_none() => return Err(binding.refuse_kind("an image")),
            (Some(_), Some(_)) if class != Some(ImageClass::Combined) => {
                return Err(binding.refuse_kind("an image with a sampler"));
            }
            (Some(_), None) if class == Some(ImageClass::Combined) && binding.image_use.has_sampler() => {
                return Err(binding.refuse_kind("an image alone"));
            }
            _ if !binding.is_used() => return Ok(self),
            _ => {}
        }
        if let Some((image, declared)) = self.image.as_mut().zip(binding.image) {
            check_image(binding, declared, image)?;
            if !declared.has_levels() && image.shape().levels > 1 {
                *image = image.level(0)?;
            }
        }
        if let Some(sampler) = self.sampler.filter(|_| binding.image_use.has_sampler()) {
            check_sampler(binding, sampler)?;
            self.image.iter().try_for_each(|image| check_filter(binding, sampler, image))?;
        }
        Ok(self)
    }
}

fn check_image(binding: &Binding, declared: ImageType, image: &Image) -> Result<()> {
    let (format, shape) = (image.format(), image.shape());
    let is_faces = (declared.dimension, shape.dimension) == (Dimension::D2, Dimension::Cube);
    let layers = if declared.dimension == Dimension::Cube { super::shape::CUBE_FACES } else { 1 };
    let reason = if declared.dimension != shape.dimension && !is_faces {
        format!("its dimension is {}, not {}", shape.dimension, declared.dimension)
    } else if !declared.arrayed && shape.layers != layers {
        format!("it has {} layers, not {layers}; `Image::layer` and `Image::layers` pick some", shape.layers)
    } else if let Some(wanted) = declared.format.filter(|&wanted| wanted != format) {
        format!("its format is {format}, not {wanted}")
    } else if !declared.texel.admits(format) {
        format!("the format {format} holds {}, not {}", format.texel(), declared.texel)
    } else if binding.image_use.atomics && (format.channels(), format.bytes()) != (1, 4) {
        format!("atomics need a format of one 32-bit channel, not {format}")
    } else {
        return Ok(());
    };
    Err(Error::Argument(format!("{}, a {declared}, cannot take the image ({image}): {reason}", binding.label())))
}

fn check_sampler(binding: &Binding, sampler: Sampler) -> Result<()> {
    let Sampler { min_level, max_level, .. } = sampler;
    let reason = if binding.image_use.compares && sampler.compare.is_none() {
        "has no comparison, but the code compares depths with it; see `Sampler::compare`".to_owned()
    } else if min_level.partial_cmp(&max_level).is_none_or(|order| order.is_gt()) {
        format!("has the levels from {min_level} to {max_level}, which are no range")
    } else {
        return Ok(());
    };
    Err(Error::Argument(format!("the sampler for {} {reason}", binding.label())))
}

fn check_filter(binding: &Binding, sampler: Sampler, image: &Image) -> Result<()> {
    if !sampler.is_linear() || image.format().texel() == Texel::Float {
        return Ok(());
    }
    let (label, format) = (binding.label(), image.format());
    Err(Error::Argument(format!("the sampler for {label} is linear, but the integers of {format} cannot be blended")))
}

/// Checks that every image and sampler that the code uses was given, and is this device's.
pub(super) fn check_complete(dispatch: &Dispatch, queue: &Arc<Queue>) -> Result<()> {
    let bindings = &dispatch.kernel.reflection().bindings;
    let (mut sampled, mut samplers) = (Vec::new(), Vec::new());
    for (index, binding) in bindings.iter().enumerate().filter(|(_, it)| it.is_used() && !it.takes_buffers()) {
        let Some(handles) = dispatch.handles.get(&index) else {
            return Err(Error::Argument(format!("{} is not bound", binding.label())));
        };
        if let Some(count) = binding.count.filter(|&count| count as usize != handles.len()) {
            let noun = if binding.kind == BindingKind::Sampler { "sampler" } else { "image" };
            let (label, plural) = (binding.label(), if count == 1 { "" } else { "s" });
            return Err(Error::Argument(format!("{label} takes {count} {noun}{plural}, not {}", handles.len())));
        }
        for image in handles.iter().flat_map(|handle| &handle.image) {
            check_owner(&image.queue, queue, format_args!("the image for {}", binding.label()))?;
        }
        for handle in handles.iter().filter(|_| binding.image_use.has_sampler()) {
            sampled.extend(&handle.image);
            samplers.extend(handle.sampler.filter(|_| handle.image.is_none()).map(|sampler| (binding, sampler)));
        }
    }
    // The code chooses which image a sampler meets, so only one that could meet none rightly is known to be wrong.
    match sampled.iter().find(|image| image.format().texel() == Texel::Float).or(sampled.first()) {
        Some(image) => samplers.into_iter().try_for_each(|(binding, sampler)| check_filter(binding, sampler, image)),
        None => Ok(()),
    }
}
