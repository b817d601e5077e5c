//! The flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use anyspv::{Backend, DeviceInfo, Error, Feature, Fence, Gpu, Module, Number, Options, Stage, cpu};
use clap::Args;

use crate::{files, report, scalar};

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// vulkan, levelzero, wgpu or cpu. One that is missing is an error, never a fallback
    #[arg(long, global = true)]
    pub backend: Option<Backend>,
    /// A device's number in `anyspv devices` (with the same --backend), or part of its name
    #[arg(long, global = true)]
    pub device: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

/// Wrong usage that shows only once the module is read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub &'static str);

/// A device that has been found, but not opened.
pub struct Found {
    /// What `--device` calls it.
    pub number: usize,
    /// Its position among its backend's devices.
    index: usize,
    pub info: DeviceInfo,
}

impl Found {
    pub fn open(&self) -> anyspv::Result<Gpu> {
        anyspv::open_device(self.info.backend, self.index)
    }
}

/// The devices that the flags allow, and why the other backends have none.
#[derive(Default)]
pub struct Survey {
    pub devices: Vec<Found>,
    pub absent: Vec<(Backend, Error)>,
}

impl Global {
    pub fn survey(&self) -> Result<Survey> {
        let mut survey = Survey::default();
        for (backend, devices) in anyspv::devices() {
            match devices {
                _ if self.backend.is_some_and(|wanted| wanted != backend) => {}
                Err(error) if self.backend.is_some() => return Err(error.into()),
                Err(error) => survey.absent.push((backend, error)),
                Ok(devices) => {
                    let numbered = devices.into_iter().enumerate().zip(survey.devices.len()..);
                    survey.devices.extend(numbered.map(|((index, info), number)| Found { number, index, info }));
                }
            }
        }
        let Some(wanted) = &self.device else { return Ok(survey) };
        let names: Vec<_> = survey
            .devices
            .iter()
            .map(|found| format!("{} ({})", found.number, report::device_name(&found.info)))
            .collect();
        survey.devices.retain(|found| match wanted.parse::<usize>() {
            Ok(number) => found.number == number,
            Err(_) => report::device_name(&found.info).to_lowercase().contains(&wanted.to_lowercase()),
        });
        if survey.devices.is_empty() {
            return Err(anyhow!("there is no device `{wanted}`; the devices are {}", names.join(", ")));
        }
        Ok(Survey { absent: Vec::new(), ..survey })
    }

    /// Opens the best device that the flags allow.
    pub fn open(&self) -> Result<Gpu> {
        Ok(match (self.backend, &self.device) {
            (None, None) => anyspv::open()?,
            (Some(backend), None) => anyspv::open_backend(backend)?,
            (_, Some(_)) => self.survey()?.devices.first().context("there is no device")?.open()?,
        })
    }
}

/// A module, and the choices that settle its interface.
#[derive(Args)]
pub struct ModuleArgs {
    /// A .spv, .wgsl, .spvasm (needs spirv-as) or GLSL (.comp, .vert or .frag; needs glslang) file
    pub module: PathBuf,
    /// The entry point, where the module has several
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
    /// Its stage, where that leaves several: compute, vertex or fragment
    #[arg(long)]
    pub stage: Option<Stage>,
    /// Set a specialization constant, by its id or its name
    #[arg(long, value_name = "ID=VALUE", value_parser = named_number, value_delimiter = ',')]
    spec: Vec<(String, Number)>,
    /// The workgroup size of a module that leaves it open [default: 64]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent::<u32>)]
    local_size: Option<[u32; 3]>,
    /// The bytes behind a kernel's __local argument, by its name or its number
    #[arg(long, value_name = "ARG=BYTES", value_parser = named_size)]
    pub local_memory: Vec<(String, u32)>,
}

impl ModuleArgs {
    pub fn read(&self) -> Result<(Module, Options)> {
        let module = files::module::read(&self.module)?;
        let options = self.options(&module, self.entry.as_deref(), self.stage, &self.local_memory)?;
        Ok((module, options))
    }

    /// The options for one entry point, with those sizes of `__local` arguments that are meant for it.
    pub fn options(
        &self,
        module: &Module,
        entry: Option<&str>,
        stage: Option<Stage>,
        local_memory: &[(String, u32)],
    ) -> Result<Options> {
        let mut options = stage.into_iter().fold(Options::new(), Options::stage);
        if let Some(entry) = entry {
            options = options.entry(entry);
        }
        if let Some(size) = self.local_size {
            options = options.local_size(size);
        }
        for (argument, bytes) in local_memory {
            options = options.local_memory(argument, *bytes);
        }
        if self.spec.is_empty() {
            return Ok(options);
        }
        // A module may make no sense under its defaults, and then its constants go by their ids alone.
        let declared = module.reflect(&options).map(|reflection| reflection.spec_constants);
        for (name, value) in &self.spec {
            let id = name.parse().ok();
            let constant = declared.iter().flatten().find(|c| Some(c.id) == id || c.name.as_ref() == Some(name));
            options = match (constant, id, &declared) {
                (Some(constant), ..) => options.spec(constant.id, scalar::adapt(*value, constant.ty)),
                (None, Some(id), _) => options.spec(id, *value),
                (None, None, Err(error)) => return Err(error.clone().into()),
                _ => return Err(anyhow!("the module has no specialization constant `{name}`; see `anyspv inspect`")),
            };
        }
        Ok(options)
    }
}

/// How far a module is lowered and guarded.
#[derive(Args)]
pub struct Lowering {
    /// Compile as if the target lacked these features, such as int64,int16,int8
    #[arg(long, value_name = "FEATURES", value_delimiter = ',')]
    pub without: Vec<Feature>,
    /// Emit no guards, and allow physical addresses. An access out of range can then corrupt memory
    #[arg(long)]
    pub unchecked: bool,
}

impl Lowering {
    pub fn apply(&self, options: Options) -> Options {
        let options = self.without.iter().fold(options, |options, &feature| options.without(feature));
        // SAFETY: by passing `--unchecked`, the user vouches that every access of the kernel is in range.
        if self.unchecked { unsafe { options.unchecked() } } else { options }
    }
}

/// How a kernel is run, and when it is given up.
#[derive(Args)]
pub struct Execution {
    /// Give up on a dispatch after this long
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    pub timeout: Duration,
    /// Invocations in a subgroup of the cpu device [default: 32]
    #[arg(long, value_name = "N")]
    subgroup_size: Option<u32>,
    /// Stop a workgroup on the cpu device after this many steps
    #[arg(long, value_name = "STEPS")]
    budget: Option<u64>,
}

impl Execution {
    pub fn cpu(&self) -> cpu::Config {
        let config = cpu::Config::new().step_budget(self.budget.unwrap_or(u64::MAX));
        self.subgroup_size.into_iter().fold(config, cpu::Config::subgroup_size)
    }

    pub fn open(&self, global: &Global) -> Result<Gpu> {
        let gpu = global.open()?;
        if gpu.info().backend == Backend::Cpu {
            return Ok(self.cpu().open()?);
        }
        if self.subgroup_size.is_some() || self.budget.is_some() {
            return Err(anyhow!("--subgroup-size and --budget are for the cpu device; add `--backend cpu`"));
        }
        Ok(gpu)
    }
}

/// Waits for a dispatch.
pub fn finish(fence: Fence, timeout: Duration) -> Result<Option<Duration>> {
    match fence.wait(timeout) {
        Err(Error::Timeout) => {
            Err(Error::Timeout).context(format!("the dispatch took more than {timeout:?} (see --timeout)"))
        }
        outcome => Ok(outcome.and_then(|()| fence.elapsed())?),
    }
}

/// `NAME=VALUE`.
pub fn named(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn named_number(text: &str) -> Result<(String, Number)> {
    let (name, value) = named(text)?;
    Ok((name, scalar::parse(value.trim()).with_context(|| format!("`{value}` is not a number"))?))
}

fn named_size(text: &str) -> Result<(String, u32)> {
    let (name, value) = named(text)?;
    Ok((name, value.trim().parse()?))
}

/// `X[,Y[,Z]]`.
pub fn extent<T: std::str::FromStr<Err = std::num::ParseIntError>>(text: &str) -> Result<[T; 3]> {
    let mut parts = text.split(',').map(str::trim);
    let mut axis = || parts.next().unwrap_or("1").parse();
    let extent = [axis()?, axis()?, axis()?];
    parts.next().map_or(Ok(extent), |_| Err(anyhow!("there are only three axes")))
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}
