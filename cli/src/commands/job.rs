//! One dispatch as the command line describes it. `run` and `diff` share it.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use anyspv::{Binding, Gpu, Module, Number, Options, Reflection, ScalarType};
use serde_json::Value;

use super::data::{self, Data, Input};
use crate::arguments::{self, Execution, Lowering, ModuleArgs};
use crate::{files, report, scalar};

#[derive(clap::Args)]
pub struct JobArgs {
    #[command(flatten)]
    module: ModuleArgs,
    /// Run this many workgroups
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = arguments::extent::<u32>, required_unless_present = "threads")]
    groups: Option<[u32; 3]>,
    /// Run the fewest workgroups that hold this many invocations
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = arguments::extent::<u64>, conflicts_with = "groups")]
    threads: Option<[u64; 3]>,
    /// Fill a buffer from numbers (x=1,2,3), a file (.npy, .csv, .tsv, .txt, else raw bytes) or zeros:N
    ///
    /// NAME is a variable's or a block's name, SET:BINDING, or an argument's number. Numbers take the type that the
    /// module declares, unless one is put before them (x=u8:1,2,3,4). Repeat a name to fill an array of buffers.
    #[arg(long, value_name = "NAME=DATA", value_parser = arguments::named)]
    bind: Vec<(String, String)>,
    /// Set a push constant or a by-value argument. A vector or a structure takes a list
    #[arg(long, value_name = "NAME=VALUES", value_parser = arguments::named)]
    push: Vec<(String, String)>,
    /// Print a buffer after the run, or save it in a file [default: print all that the kernel writes]
    ///
    /// One that is not bound starts as zeros, with an element for each invocation. Put a type before the file, or in
    /// its place, to see the bytes as that type (y=f32:).
    #[arg(long, value_name = "NAME[=FILE]")]
    out: Vec<String>,
    #[command(flatten)]
    lowering: Lowering,
    #[command(flatten)]
    pub execution: Execution,
}

/// Buffers by set and binding. A binding has several if it is an array.
pub type Buffers = BTreeMap<(u32, u32), Vec<Data>>;

pub struct Job<'a> {
    arguments: &'a JobArgs,
    module: Module,
    options: Options,
    pub reflection: Reflection,
    inputs: BTreeMap<(u32, u32), Vec<Input>>,
    constants: Vec<(&'a str, Vec<Number>)>,
    pub outputs: Vec<Output>,
}

/// One buffer to show.
pub struct Output {
    pub name: String,
    place: (u32, u32),
    element: usize,
    pub ty: ScalarType,
    pub file: Option<PathBuf>,
}

impl Output {
    pub fn of<'a>(&self, buffers: &'a Buffers) -> &'a Data {
        &buffers[&self.place][self.element]
    }
}

/// What a device made of a job.
pub struct Finished {
    /// Those that the kernel writes or the user asks for.
    pub buffers: Buffers,
    /// By the device's clock, or else the host's.
    pub time: Duration,
}

fn place(binding: &Binding) -> (u32, u32) {
    (binding.set, binding.binding)
}

impl<'a> Job<'a> {
    pub fn new(arguments: &'a JobArgs) -> Result<Self> {
        let (module, options) = arguments.module.read()?;
        let mut options = arguments.lowering.apply(options);
        let reflection = module.reflect(&options)?;
        let mut inputs = BTreeMap::<_, Vec<Input>>::new();
        for (name, text) in &arguments.bind {
            let binding = reflection.find_binding(name)?;
            let elements = inputs.entry(place(binding)).or_default();
            ensure!(elements.is_empty() || binding.count != Some(1), "`{name}` is bound twice");
            elements.push(Input::parse(text, binding).with_context(|| format!("--bind {name}"))?);
            if binding.count.is_none() {
                options = options.descriptor_count(binding.set, binding.binding, elements.len() as u32);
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
        let mut job = Self { arguments, module, options, reflection, inputs, constants, outputs: Vec::new() };
        for text in &arguments.out {
            let (name, rest) = text.split_once('=').unwrap_or((text, ""));
            job.add_output(name, rest).with_context(|| format!("--out {name}"))?;
        }
        if arguments.out.is_empty() {
            job.outputs = job.written()?;
        }
        Ok(job)
    }

    fn add_output(&mut self, name: &str, rest: &str) -> Result<()> {
        let binding = self.reflection.find_binding(name)?;
        let (ty, file) = data::typed(rest);
        if !self.inputs.contains_key(&place(binding)) {
            let zeros = match binding.stride {
                Some(_) => Input::zeros(binding, None, self.invocations())?,
                None => Input::Zeros { size: binding.min_size as usize, ty: binding.element },
            };
            self.inputs.insert(place(binding), vec![zeros; binding.count.unwrap_or(1) as usize]);
        }
        let mut outputs = self.elements(name, binding, ty)?;
        if !file.is_empty() {
            ensure!(outputs.len() == 1, "an array of buffers can be printed, but not saved in one file");
            let taken = self.outputs.iter().any(|output| output.file.as_deref() == Some(file.as_ref()));
            ensure!(!taken, "two buffers cannot be saved in {file}");
            data::check_output(file.as_ref())?;
            outputs[0].file = Some(file.into());
        }
        self.outputs.extend(outputs);
        Ok(())
    }

    fn elements(&self, name: &str, binding: &Binding, ty: Option<ScalarType>) -> Result<Vec<Output>> {
        let elements = self.inputs.get(&place(binding)).into_iter().flatten().enumerate().map(|(element, data)| {
            let name = if binding.count == Some(1) { name.to_owned() } else { format!("{name}[{element}]") };
            Ok(Output { name, place: place(binding), element, ty: data.shown_as(ty)?, file: None })
        });
        elements.collect()
    }

    /// Every buffer that the kernel may write, in the type that `--out` asks for.
    pub fn written(&self) -> Result<Vec<Output>> {
        let mut written = Vec::new();
        for binding in self.reflection.bindings.iter().filter(|binding| binding.access.write) {
            let asked = self.outputs.iter().find(|output| output.place == place(binding)).map(|output| output.ty);
            written.extend(self.elements(&report::binding_name(binding), binding, asked)?);
        }
        Ok(written)
    }

    fn invocations(&self) -> u64 {
        let groups = self.arguments.groups.into_iter().flatten().chain(self.reflection.workgroup_size);
        match self.arguments.threads {
            Some(threads) => threads.into_iter().fold(1, u64::saturating_mul),
            None => groups.map(u64::from).fold(1, u64::saturating_mul),
        }
    }

    pub fn run(&self, gpu: &Gpu) -> Result<Finished> {
        let mut dispatch = gpu.load_with(&self.module, &self.options)?.dispatch();
        let mut wanted = Vec::new();
        for binding in &self.reflection.bindings {
            let Some(elements) = self.inputs.get(&place(binding)) else { continue };
            let buffers = elements.iter().map(|input| input.upload(gpu)).collect::<anyspv::Result<Vec<_>>>()?;
            dispatch = dispatch.bind_array(format!("{}:{}", binding.set, binding.binding), &buffers);
            if binding.access.write || self.outputs.iter().any(|output| output.place == place(binding)) {
                wanted.push((place(binding), buffers));
            }
        }
        for (name, numbers) in &self.constants {
            dispatch = dispatch.push_values(name, numbers.iter().copied());
        }
        let mut recorder = gpu.record().timed();
        recorder.dispatch(match self.arguments.threads {
            Some(threads) => dispatch.threads(threads),
            None => dispatch.groups(self.arguments.groups.unwrap_or_default()),
        })?;
        let (batch, start) = (recorder.finish()?, Instant::now());
        let time = arguments::finish(batch.submit()?, self.arguments.execution.timeout)?.unwrap_or(start.elapsed());

        let mut buffers = Buffers::new();
        for (place, elements) in wanted {
            for (buffer, input) in elements.iter().zip(&self.inputs[&place]) {
                buffers.entry(place).or_default().push(input.read_back(buffer)?);
            }
        }
        Ok(Finished { buffers, time })
    }

    /// Writes the outputs that have a file.
    pub fn save(&self, buffers: &Buffers) -> Result<()> {
        let mut contents = Vec::new();
        for output in &self.outputs {
            if let Some(path) = &output.file {
                contents.push((path.as_path(), |out: &mut dyn Write| output.of(buffers).write(out, path, output.ty)));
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
