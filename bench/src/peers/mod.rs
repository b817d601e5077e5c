//! Those who run a [`Job`]: anyspv on each backend, and its rivals.

pub mod cuda;
pub mod direct;
pub mod plain_wgpu;

use std::time::Duration;

use anyhow::Result;
use anyspv::{Backend, DeviceKind, Format, Gpu, Options, Sampler};

use crate::job::{Job, Sides};
use crate::report::{Absent, Report};
use direct::Direct;
use plain_wgpu::PlainWgpu;

pub const ON_VULKAN: &str = "anyspv on Vulkan";
pub const ON_WGPU: &str = "anyspv on wgpu";
pub const DIRECT: &str = "plain Vulkan";
pub const PLAIN_WGPU: &str = "plain wgpu";
/// One `write_buffer`, or one copy and one mapping.
pub const WGPU_ONE_CALL: &str = "wgpu, one call";

/// A peer, or what it needs.
pub struct Peer<T>(Result<T, Absent>);

impl<T> Peer<T> {
    pub fn new<E: std::fmt::Display>(opened: Result<T, E>) -> Self {
        Self(opened.map_err(|error| Absent(format!("a device ({error})"))))
    }

    pub fn with<R>(&self, body: impl FnOnce(&T) -> Result<R>) -> Result<R> {
        body(self.0.as_ref().map_err(Absent::clone)?)
    }
}

pub struct Peers {
    pub vulkan: Peer<Gpu>,
    pub wgpu: Peer<Gpu>,
    pub direct: Peer<Direct>,
    pub plain_wgpu: Peer<PlainWgpu>,
}

impl Peers {
    /// Opens the same card for all.
    pub fn open() -> Self {
        let vulkan = Peer::new(anyspv::open_backend(Backend::Vulkan));
        Self {
            wgpu: Peer::new(anyspv::open_backend(Backend::Wgpu)),
            direct: Peer::new(vulkan.with(|gpu| Direct::open(&gpu.info().name))),
            plain_wgpu: Peer::new(PlainWgpu::open()),
            vulkan,
        }
    }

    pub fn has_discrete_gpu(&self) -> bool {
        [&self.vulkan, &self.wgpu].iter().flat_map(|peer| &peer.0).any(|gpu| gpu.info().kind == DeviceKind::Discrete)
    }

    pub fn machine(&self) -> String {
        let device = self
            .vulkan
            .0
            .iter()
            .chain(&self.wgpu.0)
            .map(|gpu| format!("{}, {}", gpu.info().name, gpu.info().driver))
            .next();
        format!("{}, {} host cores", device.as_deref().unwrap_or("No GPU"), rayon::current_num_threads())
    }

    /// Runs a job on all of them, through anyspv's safe API.
    pub fn race(&self, job: &Job, report: &mut Report) {
        let mut add = |peer, samples| report.add(job.row, peer, job.work, samples);
        add(ON_VULKAN, self.vulkan.with(|gpu| run(gpu, job, &Options::new())));
        add(ON_WGPU, self.wgpu.with(|gpu| run(gpu, job, &Options::new())));
        add(DIRECT, self.direct.with(|direct| direct.run(job)));
        add(PLAIN_WGPU, self.plain_wgpu.with(|wgpu| wgpu.run(job)));
    }
}

/// Runs a job with anyspv. A single dispatch is checked and recorded each time; more are recorded once.
pub fn run(gpu: &Gpu, job: &Job, options: &Options) -> Result<Vec<f64>> {
    run_pushing(gpu, job, options, &[])
}

/// The same, with a block of push constants for every step.
pub fn run_pushing(gpu: &Gpu, job: &Job, options: &Options, constants: &[u8]) -> Result<Vec<f64>> {
    let inputs = job.inputs.iter().map(|bytes| gpu.upload(bytes)).collect::<Result<Vec<_>, _>>()?;
    let output = gpu.buffer::<u32>(job.output_words)?;
    let buffers = [inputs, vec![output.cast()?]].concat();
    let kernels = job.steps.iter().map(|step| gpu.load_with(&step.module, options)).collect::<Result<Vec<_>, _>>();
    let kernels = kernels.map_err(|error| match error {
        anyspv::Error::Unsupported { missing: Some(feature), .. } => Absent(format!("the feature `{feature}`")).into(),
        error => anyhow::Error::from(error),
    })?;
    let dispatch = |index: usize| {
        let numbers = kernels[index].reflection().bindings.iter().map(|binding| binding.binding);
        let sized = kernels[index].dispatch().groups(job.steps[index].groups);
        let sized = if constants.is_empty() { sized } else { sized.push_block(constants) };
        numbers.fold(sized, |dispatch, number| dispatch.bind(number, &buffers[number as usize]))
    };
    let read = || Ok(output.to_vec()?);
    if job.sequence().count() == 1 {
        return job.time(|| Ok(gpu.run(dispatch(0))?.wait(Duration::MAX)?), read);
    }
    let mut recorder = gpu.record();
    for index in job.sequence() {
        recorder.dispatch(dispatch(index))?;
    }
    let batch = recorder.finish()?;
    job.time(|| Ok(batch.submit()?.wait(Duration::MAX)?), read)
}

/// Runs a job of one step on images, recorded once.
pub fn run_on_images(gpu: &Gpu, job: &Job, sides: Sides) -> Result<Vec<f64>> {
    let (input, output) =
        (gpu.image(Format::Rgba8Unorm, [sides.input; 2])?, gpu.image(Format::Rgba8Unorm, [sides.output; 2])?);
    input.write(job.inputs[0])?;
    let dispatch = gpu.load(&job.steps[0].module)?.dispatch().groups(job.steps[0].groups);
    let mut recorder = gpu.record();
    for _ in job.sequence() {
        recorder.dispatch(dispatch.clone().sampled(0, &input, Sampler::LINEAR).image(1, &output))?;
    }
    let batch = recorder.finish()?;
    job.time(|| Ok(batch.submit()?.wait(Duration::MAX)?), || Ok(output.to_vec()?))
}
