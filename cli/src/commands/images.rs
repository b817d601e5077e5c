//! The images and samplers of a job.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use anyspv::{Binding, BindingKind, Dimension, Dispatch, Format, Gpu, Image, ImageClass, ImageType, Sampler, Texel};

use super::job::{Place, place};
use super::pixels::{self, Form, Pixels};
use super::samplers;

#[derive(Default)]
pub struct Images {
    pixels: BTreeMap<Place, Vec<Pixels>>,
    /// The settings of each sampler, as they were typed.
    samplers: BTreeMap<Place, Vec<String>>,
    /// Of the first image that was bound.
    first: Option<Form>,
}

fn takes_sampler(binding: &Binding) -> bool {
    binding.kind == BindingKind::Sampler || binding.image.is_some_and(|image| image.class == ImageClass::Combined)
}

impl Images {
    /// Takes one `--bind` of an image or a sampler, and says how many elements the binding has so far.
    pub fn bind(&mut self, binding: &Binding, text: &str) -> Result<usize> {
        let Some(declared) = binding.image else { return self.add_sampler(binding, text) };
        let (pixels, elements) =
            (Pixels::parse(text, binding, declared)?, self.pixels.entry(place(binding)).or_default());
        self.first.get_or_insert(pixels.form);
        match elements.first_mut().filter(|_| binding.count == Some(1)) {
            Some(only) => only.extend(pixels, declared)?,
            None => elements.push(pixels),
        }
        Ok(elements.len())
    }

    /// The same for one `--sampler`.
    pub fn add_sampler(&mut self, binding: &Binding, text: &str) -> Result<usize> {
        ensure!(takes_sampler(binding), "that binding has no sampler; `anyspv inspect` shows which have one");
        _ = samplers::parse(text, Sampler::LINEAR)?;
        let elements = self.samplers.entry(place(binding)).or_default();
        ensure!(elements.is_empty() || binding.count != Some(1), "its sampler is given twice");
        elements.push(text.to_owned());
        Ok(elements.len())
    }

    /// The size of the first image that was bound, with its layers after its own axes.
    pub fn first_extent(&self) -> Option<[u64; 3]> {
        self.first.map(extent)
    }

    /// Makes an image that was not bound start as zeros. `grid` has its lengths, and then its layers.
    pub fn add_output(
        &mut self,
        binding: &Binding,
        declared: ImageType,
        format: Option<Format>,
        grid: [u64; 3],
    ) -> Result<()> {
        if self.pixels.contains_key(&place(binding)) {
            let is_own = self.forms(binding).all(|form| format.is_none_or(|format| format == form.format));
            ensure!(is_own, "it is bound with another format; put the format in its --bind");
            return Ok(());
        }
        let axes = usize::from(declared.dimension.axes());
        let lengths = match declared.dimension {
            Dimension::Buffer => &[grid.into_iter().fold(1, u64::saturating_mul)],
            Dimension::Cube if grid[2] == 1 => &grid[..axes],
            _ => &grid[..(axes + usize::from(declared.has_layers())).min(3)],
        };
        let zeros = Pixels::zeros(binding, declared, format.or(declared.format), pixels::shape_of(declared, lengths)?)?;
        self.pixels.insert(place(binding), vec![zeros; binding.count.unwrap_or(1) as usize]);
        Ok(())
    }

    pub fn forms(&self, binding: &Binding) -> impl Iterator<Item = Form> {
        self.contents(binding).iter().map(|pixels| pixels.form)
    }

    pub fn contents(&self, binding: &Binding) -> &[Pixels] {
        self.pixels.get(&place(binding)).map_or(&[], Vec::as_slice)
    }

    /// Gives a binding its images and its samplers, and returns the images.
    pub fn give(&self, gpu: &Gpu, dispatch: Dispatch, binding: &Binding) -> Result<(Dispatch, Vec<Image>)> {
        let name = format!("{}:{}", binding.set, binding.binding);
        let upload = |pixels: &Pixels| pixels.upload(gpu).with_context(|| crate::report::binding_name(binding));
        let images = self.contents(binding).iter().map(upload).collect::<Result<Vec<_>>>()?;
        let dispatch = if binding.kind == BindingKind::Sampler {
            let samplers = (0..binding.count.unwrap_or(1) as usize).map(|element| self.sampler(binding, element));
            dispatch.sampler_array(name, samplers.collect::<Result<Vec<_>>>()?)
        } else if images.is_empty() {
            dispatch
        } else if takes_sampler(binding) {
            let samplers = (0..images.len()).map(|element| self.sampler(binding, element));
            dispatch.sampled_array(name, images.iter().zip(samplers.collect::<Result<Vec<_>>>()?))
        } else {
            dispatch.image_array(name, &images)
        };
        Ok((dispatch, images))
    }

    /// The last settings that were given serve the remaining elements too.
    fn sampler(&self, binding: &Binding, element: usize) -> Result<Sampler> {
        let blends = |pixels: &Pixels| pixels.form.format.texel() == Texel::Float;
        let can_blend = match binding.kind {
            BindingKind::Sampler => self.pixels.values().flatten().all(blends),
            _ => self.contents(binding).iter().all(blends),
        };
        let usual = if can_blend { Sampler::LINEAR } else { Sampler::NEAREST };
        let given = self.samplers.get(&place(binding)).and_then(|all| all.get(element).or(all.last()));
        given.map_or(Ok(usual), |text| samplers::parse(text, usual))
    }
}

/// An invocation for each texel of the first level.
pub fn extent(Form { shape, .. }: Form) -> [u64; 3] {
    let mut extent = shape.size.map(u64::from);
    if let Some(next) = extent.get_mut(usize::from(shape.dimension.axes())) {
        *next = shape.layers.into();
    }
    extent
}
