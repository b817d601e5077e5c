//! One dispatch as the command line describes it. `run` and `diff` share it.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use anyspv::{Binding, BindingKind, Format, Gpu, Module, Number, Options, Reflection, ScalarType, Texel};
use serde_json::Value;

use super::data::{self, Data, Input};
use super::images::{self, Images};
use super::pixels::{self, Form};
use crate::arguments::{self, Execution, Lowering, ModuleArgs, Usage};
use crate::{files, report, scalar, texels};

#[derive(clap::Args)]
pub struct JobArgs {
    #[command(flatten)]
    module: ModuleArgs,
    /// Run this many workgroups
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = arguments::extent::<u32>)]
    groups: Option<[u32; 3]>,
    /// Run the fewest workgroups that hold this many invocations [default: one for each texel of the image that is written]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = arguments::extent::<u64>, conflicts_with = "groups")]
    threads: Option<[u64; 3]>,
    /// Fill a buffer from numbers (x=1,2,3), a file (.npy, .csv, .tsv, .txt, else raw bytes) or zeros:N, or an image from
    /// a .png or .npy file or zeros:WxH
    ///
    /// NAME is a variable's or a block's name, SET:BINDING, or an argument's number. Numbers take the type that the
    /// module declares, unless one is put before them (x=u8:1,2,3,4). Repeat a name to fill an array.
    ///
    /// An image takes the format that the module declares, or else the file's, unless one is put first (x=rgba16f:a.png).
    /// Repeat its name to add a layer or a level.
    #[arg(long, value_name = "NAME=DATA", value_parser = arguments::named)]
    bind: Vec<(String, String)>,
    /// Set a sampler, or that of an image which has one [default: linear,clamp; nearest for integers]
    ///
    /// Settings are nearest, linear, mip-nearest, mip-linear; clamp, repeat, mirror, mirror-once, border, or one for
    /// each axis (repeat/clamp); border-black, border-white; unnormalized; levels:MIN..MAX; and a comparison: less,
    /// less-equal, equal, not-equal, greater-equal, greater, always or never.
    #[arg(long, value_name = "NAME=SETTINGS", value_parser = arguments::named)]
    sampler: Vec<(String, String)>,
    /// Set a push constant or a by-value argument. A vector or a structure takes a list
    #[arg(long, value_name = "NAME=VALUES", value_parser = arguments::named)]
    push: Vec<(String, String)>,
    /// Print a buffer or an image after the run, or save it in a file [default: print all that the kernel writes]
    ///
    /// One that is not bound starts as zeros, with an element for each invocation. Put a type before the file, or in
    /// its place, to see the bytes as that type (y=f32:). An image that is not bound has the size of --threads, or else
    /// of the first image that is; put a format before the file if the module declares none.
    #[arg(long, value_name = "NAME[=FILE]")]
    out: Vec<String>,
    #[command(flatten)]
    lowering: Lowering,
    #[command(flatten)]
    pub execution: Execution,
}

/// A set and a binding.
pub type Place = (u32, u32);
/// Buffers, and images in plain form. A binding has several if it is an array.
pub type Buffers = BTreeMap<Place, Vec<Data>>;

pub struct Job<'a> {
    arguments: &'a JobArgs,
    module: Module,
    options: Options,
    pub reflection: Reflection,
    inputs: BTreeMap<Place, Vec<Input>>,
    images: Images,
    constants: Vec<(&'a str, Vec<Number>)>,
    pub outputs: Vec<Output>,
}

/// One buffer or image to show.
pub struct Output {
    pub name: String,
    place: Place,
    element: usize,
    pub ty: ScalarType,
    pub image: Option<Form>,
    pub file: Option<PathBuf>,
}

impl Output {
    pub fn of<'a>(&self, buffers: &'a Buffers) -> &'a Data {
        &buffers[&self.place][self.element]
    }

    fn write(&self, out: &mut dyn Write, path: &Path, buffers: &Buffers) -> Result<()> {
        match self.image.filter(|_| files::extension(path) == "png") {
            Some(form) => form.write_png(out, &self.of(buffers).bytes),
            None => self.of(buffers).write(out, path, self.ty),
        }
    }
}

/// What a device made of a job.
pub struct Finished {
    /// Those that the kernel writes or the user asks for.
    pub buffers: Buffers,
    /// By the device's clock, or else the host's.
    pub time: Duration,
}

pub fn place(binding: &Binding) -> Place {
    (binding.set, binding.binding)
}

fn is_buffer(binding: &Binding) -> bool {
    matches!(binding.kind, BindingKind::Storage | BindingKind::Uniform)
}

impl<'a> Job<'a> {
    pub fn new(arguments: &'a JobArgs) -> Result<Self> {
        let (module, options) = arguments.module.read()?;
        let mut options = arguments.lowering.apply(options);
        let reflection = module.reflect(&options)?;
        let mut inputs = BTreeMap::<_, Vec<Input>>::new();
        let mut images = Images::default();
        for (name, text) in &arguments.bind {
            let binding = reflection.find_binding(name)?;
            let count = if is_buffer(binding) {
                let elements = inputs.entry(place(binding)).or_default();
                ensure!(elements.is_empty() || binding.count != Some(1), "`{name}` is bound twice");
                elements.push(Input::parse(text, binding).with_context(|| format!("--bind {name}"))?);
                elements.len()
            } else {
                images.bind(binding, text).with_context(|| format!("--bind {name}"))?
            };
            if binding.count.is_none() {
                options = options.descriptor_count(binding.set, binding.binding, count as u32);
            }
        }
        for (name, text) in &arguments.sampler {
            let binding = reflection.find_binding(name)?;
            let count = images.add_sampler(binding, text).with_context(|| format!("--sampler {name}"))?;
            if binding.count.is_none() && binding.image.is_none() {
                options = options.descriptor_count(binding.set, binding.binding, count as u32);
            }
        }
        let mut constants = Vec::new();
        for (name, text) in &arguments.push {
            let mut types = reflection.find_push_constant(name)?.scalars.iter();
            let adapt = |number| types.next().map_or(number, |&(_, ty)| scalar::adapt(number, ty));
            let numbers = data::items(text).map(data::number).collect::<Result<Vec<_>>>();
            let numbers = numbers.with_context(|| format!("--push {name}"))?;
            constants.push((name.as_str(), numbers.into_iter().map(adapt).collect()));
        }
        let mut job = Self { arguments, module, options, reflection, inputs, images, constants, outputs: Vec::new() };
        for text in &arguments.out {
            let (name, rest) = text.split_once('=').unwrap_or((text, ""));
            job.add_output(name, rest).with_context(|| format!("--out {name}"))?;
        }
        if arguments.out.is_empty() {
            job.outputs = job.written()?;
        }
        job.grid()?;
        Ok(job)
    }

    fn add_output(&mut self, name: &str, rest: &str) -> Result<()> {
        let binding = self.reflection.find_binding(name)?;
        ensure!(binding.kind != BindingKind::Sampler, "a sampler has no contents");
        let ((ty, file), (format, image_file)) = (data::typed(rest), pixels::formatted(rest));
        let file = if binding.image.is_some() { image_file } else { file };
        if let Some(declared) = binding.image {
            ensure!(ty.is_none(), "an image takes a format such as `rgba16float:`, not a type");
            let is_open = declared.format.is_none() && self.images.forms(binding).next().is_none();
            let is_picture = files::extension(file.as_ref()) == "png" && declared.texel == Texel::Float;
            let format = format.or((is_open && is_picture).then_some(Format::Rgba8Unorm));
            let grid = self.arguments.threads.or(self.images.first_extent()).map_or_else(|| self.grid(), Ok)?;
            self.images.add_output(binding, declared, format, grid)?;
        } else if !self.inputs.contains_key(&place(binding)) {
            let zeros = match binding.stride {
                Some(_) => Input::zeros(binding, None, self.grid()?.into_iter().fold(1, u64::saturating_mul))?,
                None => Input::Zeros { size: binding.min_size as usize, ty: binding.element },
            };
            self.inputs.insert(place(binding), vec![zeros; binding.count.unwrap_or(1) as usize]);
        }
        let mut outputs = self.elements(name, binding, ty)?;
        if !file.is_empty() {
            ensure!(outputs.len() == 1, "an array of buffers or images can be printed, but not saved in one file");
            let taken = self.outputs.iter().any(|output| output.file.as_deref() == Some(file.as_ref()));
            ensure!(!taken, "two buffers cannot be saved in {file}");
            match outputs[0].image {
                Some(form) => form.check_output(file.as_ref())?,
                None => data::check_output(file.as_ref(), "a buffer", ".npy")?,
            }
            outputs[0].file = Some(file.into());
        }
        self.outputs.extend(outputs);
        Ok(())
    }

    fn elements(&self, name: &str, binding: &Binding, ty: Option<ScalarType>) -> Result<Vec<Output>> {
        let buffers = self.inputs.get(&place(binding)).into_iter().flatten().map(|data| (data.shown_as(ty), None));
        let images = self.images.forms(binding).map(|form| (Ok(texels::channel_type(form.format)), Some(form)));
        let elements = buffers.chain(images).enumerate().map(|(element, (ty, image))| {
            let name = if binding.count == Some(1) { name.to_owned() } else { format!("{name}[{element}]") };
            Ok(Output { name, place: place(binding), element, ty: ty?, image, file: None })
        });
        elements.collect()
    }

    /// Every buffer and image that the kernel may write, in the type that `--out` asks for.
    pub fn written(&self) -> Result<Vec<Output>> {
        let mut written = Vec::new();
        for binding in self.reflection.bindings.iter().filter(|binding| binding.access.write) {
            let asked = self.outputs.iter().find(|output| output.place == place(binding)).map(|output| output.ty);
            written.extend(self.elements(&report::binding_name(binding), binding, asked)?);
        }
        Ok(written)
    }

    /// The invocations along each axis.
    fn grid(&self) -> Result<[u64; 3]> {
        let size = self.reflection.workgroup_size;
        let groups =
            self.arguments.groups.map(|groups| [0, 1, 2].map(|at| u64::from(groups[at]) * u64::from(size[at])));
        let written = self.reflection.bindings.iter().filter(|binding| binding.access.write);
        let texels = written.flat_map(|binding| self.images.forms(binding)).map(images::extent).next();
        let grid = self.arguments.threads.or(groups).or(texels).or(self.images.first_extent());
        Ok(grid.ok_or(Usage("nothing gives the size of the dispatch; add --groups or --threads"))?)
    }

    pub fn run(&self, gpu: &Gpu) -> Result<Finished> {
        let mut dispatch = gpu.load_with(&self.module, &self.options)?.dispatch();
        let (mut wanted, mut wanted_images) = (Vec::new(), Vec::new());
        for binding in &self.reflection.bindings {
            let is_wanted = binding.access.write || self.outputs.iter().any(|output| output.place == place(binding));
            if !is_buffer(binding) {
                let images;
                (dispatch, images) = self.images.give(gpu, dispatch, binding)?;
                wanted_images.extend(is_wanted.then_some((binding, images)));
            }
            let Some(elements) = self.inputs.get(&place(binding)) else { continue };
            let buffers = elements.iter().map(|input| input.upload(gpu)).collect::<anyspv::Result<Vec<_>>>()?;
            dispatch = dispatch.bind_array(format!("{}:{}", binding.set, binding.binding), &buffers);
            wanted.extend(is_wanted.then_some((place(binding), buffers)));
        }
        for (name, numbers) in &self.constants {
            dispatch = dispatch.push_values(name, numbers.iter().copied());
        }
        let mut recorder = gpu.record().timed();
        recorder.dispatch(dispatch.threads(self.grid()?))?;
        let (batch, start) = (recorder.finish()?, Instant::now());
        let time = arguments::finish(batch.submit()?, self.arguments.execution.timeout)?.unwrap_or(start.elapsed());

        let mut buffers = Buffers::new();
        for (place, elements) in wanted {
            for (buffer, input) in elements.iter().zip(&self.inputs[&place]) {
                buffers.entry(place).or_default().push(input.read_back(buffer)?);
            }
        }
        for (binding, images) in wanted_images {
            for (image, pixels) in images.iter().zip(self.images.contents(binding)) {
                buffers.entry(place(binding)).or_default().push(pixels.read_back(image)?);
            }
        }
        Ok(Finished { buffers, time })
    }

    /// Writes the outputs that have a file.
    pub fn save(&self, buffers: &Buffers) -> Result<()> {
        let mut contents = Vec::new();
        for output in &self.outputs {
            if let Some(path) = &output.file {
                contents.push((path.as_path(), |out: &mut dyn Write| output.write(out, path, buffers)));
            }
        }
        files::write_all(&contents)
    }

    fn printed(&self) -> impl Iterator<Item = &Output> {
        self.outputs.iter().filter(|output| output.file.is_none())
    }

    /// Prints each of the other outputs on a line, with at most `limit` values.
    pub fn print(&self, out: &mut dyn Write, buffers: &Buffers, limit: usize) -> io::Result<()> {
        for output in self.printed() {
            write!(out, "{} =", report::one_line(&output.name))?;
            let mut numbers = output.of(buffers).numbers(output.ty);
            numbers
                .by_ref()
                .take(limit)
                .try_for_each(|number| write!(out, " {}", scalar::format(number, output.ty)))?;
            writeln!(out, "{}", if numbers.next().is_some() { " ..." } else { "" })?;
        }
        Ok(())
    }

    /// As [`Job::print`], as an object of arrays.
    pub fn to_json(&self, buffers: &Buffers) -> Value {
        let values = |output: &Output| {
            output.of(buffers).numbers(output.ty).map(|number| scalar::to_json(number, output.ty)).collect()
        };
        Value::Object(self.printed().map(|output| (output.name.clone(), values(output))).collect())
    }
}
