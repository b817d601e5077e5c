//! One run of a kernel, on what the page's form holds.

use anyhow::{Context, Result, bail, ensure};
use anyspv::{Binding, BindingKind, Buffer, Dimension, Format, Gpu, Image, ImageClass, Module, Number, Options};
use anyspv::{Reflection, Sampler, Stage};
use wasm_bindgen::prelude::*;

use crate::picture::Picture;
use crate::shader::{self, Shader};
use crate::{Device, numbers, thrown};

/// A compute entry point, ready to be run.
#[wasm_bindgen]
pub struct Job {
    module: Module,
    options: Options,
    reflection: Reflection,
}

/// A buffer or an image that a kernel wrote.
#[wasm_bindgen(getter_with_clone)]
pub struct Written {
    /// Its name in the module.
    pub name: String,
    /// A buffer's contents.
    pub numbers: Option<String>,
    /// An image's.
    pub picture: Option<Picture>,
}

enum Bound {
    Buffer(Buffer<u8>),
    Image(Image),
}

#[wasm_bindgen]
impl Job {
    /// `undefined` for a vertex or a fragment shader.
    pub fn of(shader: &Shader, entry: usize) -> Result<Option<Job>, JsError> {
        let (module, options) = (shader.0.clone(), shader.options(entry)?);
        let reflection = module.reflect(&options)?;
        Ok((reflection.stage == Stage::Compute).then_some(Self { module, options, reflection }))
    }

    /// The names of the buffers that take numbers.
    pub fn buffers(&self) -> Vec<String> {
        self.used().filter(|binding| is_buffer(binding)).map(shader::name).collect()
    }

    /// The names of the push constants that do.
    pub fn constants(&self) -> Vec<String> {
        self.reflection.push_constants.iter().filter(|it| it.used).map(|it| it.name.clone()).collect()
    }

    /// Whether it has images. Each starts as the picture.
    #[wasm_bindgen(js_name = takesPicture)]
    pub fn takes_picture(&self) -> bool {
        self.used().any(|binding| binding.image.is_some())
    }

    /// Runs on the text of each of `buffers` and then of `constants`. With no `threads`, there is an invocation for
    /// each pixel, or else for each element of the longest buffer.
    pub async fn run(
        &self,
        device: &Device,
        fields: Vec<String>,
        picture: &Picture,
        threads: &str,
    ) -> Result<Vec<Written>, JsError> {
        self.run_on(&device.0, &fields, picture, threads).await.map_err(thrown)
    }
}

impl Job {
    fn used(&self) -> impl Iterator<Item = &Binding> {
        self.reflection.bindings.iter().filter(|binding| binding.is_used())
    }

    async fn run_on(&self, gpu: &Gpu, fields: &[String], picture: &Picture, threads: &str) -> Result<Vec<Written>> {
        let mut dispatch = gpu.load_with(&self.module, &self.options)?.dispatch();
        let mut fields = fields.iter();
        let mut next_field = || numbers::parse(fields.next().context("it has no field")?);
        let (mut bound, mut longest) = (Vec::new(), 1);
        for binding in self.used() {
            let (name, place) = (|| shader::name(binding), shader::place(binding));
            if is_buffer(binding) {
                let bytes = next_field().and_then(|numbers| numbers::encode(binding, &numbers)).with_context(name)?;
                let elements =
                    binding.stride.and_then(|stride| (bytes.len() as u32 - binding.min_size).checked_div(stride));
                longest = longest.max(elements.unwrap_or(1));
                let buffer = gpu.upload(&bytes)?;
                dispatch = dispatch.bind_bytes(place, &buffer);
                bound.push((binding, Bound::Buffer(buffer)));
            } else if let Some(declared) = binding.image {
                ensure!(declared.dimension == Dimension::D2, "{}: a picture can only be a 2D image", name());
                let image = picture.upload(gpu, declared.format.unwrap_or(Format::Rgba8Unorm)).with_context(name)?;
                dispatch = match declared.class {
                    ImageClass::Combined => dispatch.sampled(place, &image, Sampler::LINEAR),
                    _ => dispatch.image(place, &image),
                };
                bound.push((binding, Bound::Image(image)));
            } else {
                dispatch = dispatch.sampler(place, Sampler::LINEAR);
            }
        }
        for name in self.constants() {
            let values = next_field().context(name.clone())?;
            dispatch = dispatch.push_values(name, values);
        }
        let usual = if self.takes_picture() { [picture.width, picture.height, 1] } else { [longest, 1, 1] };
        gpu.run(dispatch.threads(extent(threads).context("invocations")?.unwrap_or(usual)))?.await?;

        let mut results = Vec::new();
        for (binding, bound) in bound.into_iter().filter(|(binding, _)| binding.access.write) {
            let (numbers, picture) = match bound {
                Bound::Buffer(buffer) => (Some(numbers::show(binding, &buffer.read_later()?.await?)), None),
                Bound::Image(image) => (None, Some(Picture::download(&image).await?)),
            };
            results.push(Written { name: shader::name(binding), numbers, picture });
        }
        Ok(results)
    }
}

fn is_buffer(binding: &Binding) -> bool {
    matches!(binding.kind, BindingKind::Storage | BindingKind::Uniform)
}

fn extent(text: &str) -> Result<Option<[u32; 3]>> {
    let (numbers, mut extent) = (numbers::parse(text)?, [1; 3]);
    ensure!(numbers.len() <= 3, "there are at most three axes");
    for (axis, &number) in extent.iter_mut().zip(&numbers) {
        let Number::Int(count) = number else { bail!("{number} is not a whole number") };
        *axis = count.try_into().ok().with_context(|| format!("{count} is out of range"))?;
    }
    Ok((!numbers.is_empty()).then_some(extent))
}
