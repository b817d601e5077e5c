//! Carries out a script's commands on a device. It is asynchronous for a browser's sake, and blocks anywhere else.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use anyspv::{Buffer, Flavour, Gpu, Module, Number};

use super::expect;
use super::images::Images;
use super::pipeline::{Loaded, Settings};
use super::script::{self, Action, Command, Contents, Script};
use super::words::Words;
use crate::{arguments, files, limits, scalar};

const IS_BROWSER: bool = cfg!(target_family = "wasm");

/// Runs `script`, whose shaders are `modules` and whose files are in `folder`. Gives the device's time for each
/// `TIMED_EXECUTION`, where the device has a clock.
pub async fn run(
    gpu: &Gpu,
    script: &Script,
    modules: &[Module],
    folder: &Path,
    settings: &Settings<'_>,
) -> Result<Vec<Duration>> {
    let mut sizes: Vec<u64> = script.buffers.iter().map(|buffer| buffer.size).collect();
    let mut pipelines = Vec::new();
    for pipeline in &script.pipelines {
        let line = || format!("line {}", pipeline.line);
        let loaded = Loaded::new(gpu, script, pipeline, modules, settings).with_context(line)?;
        for (buffer, size) in loaded.least_sizes().with_context(line)? {
            sizes[buffer] = sizes[buffer].max(size);
        }
        pipelines.push(loaded);
    }
    if settings.via.is_some_and(|target| target.flavour == Flavour::Wgsl) {
        // WebGPU binds whole words, and code that is written for it relies on that.
        sizes = sizes.into_iter().map(|size| size.next_multiple_of(4)).collect();
    }
    limits::check("the size in bytes of the script's buffers", sizes.iter().sum(), limits::SCRIPT_BUFFER_BYTES)?;
    let upload = |(buffer, size): (&script::Buffer, u64)| {
        let mut bytes = initial_bytes(buffer, folder).with_context(|| format!("line {}", buffer.line))?;
        bytes.resize(size as usize, 0);
        Ok(gpu.upload(&bytes)?)
    };
    let buffers = script.buffers.iter().zip(sizes).map(upload).collect::<Result<Vec<_>>>()?;
    let timeout = settings.timeout.max(Duration::from_millis(script.timeout_ms.into()));
    let mut runner = Runner {
        gpu,
        script,
        pipelines,
        buffers,
        timeout,
        expect: settings.expect,
        last_read: None,
        times: Vec::new(),
    };
    runner.commands(&script.commands).await?;
    Ok(runner.times)
}

fn initial_bytes(buffer: &script::Buffer, folder: &Path) -> Result<Vec<u8>> {
    let mut bytes = vec![0; buffer.size as usize];
    let format = &buffer.format;
    match buffer.contents {
        Contents::Values(ref numbers) => format.write(&mut bytes, numbers.iter().copied())?,
        Contents::Fill(number) => format.write(&mut bytes, std::iter::repeat(number))?,
        Contents::Series { start, step } => {
            let next = |&last: &Number| match (last, step) {
                (Number::Int(last), Number::Int(step)) => Some(Number::Int(last + step)),
                _ => Some(Number::Float(scalar::to_f64(last) + scalar::to_f64(step))),
            };
            format.write(&mut bytes, std::iter::successors(Some(start), next))?;
        }
        Contents::BinaryFile(ref path) => {
            let file = files::read(&folder.join(path), limits::SCRIPT_BUFFER_BYTES)?;
            ensure!(file.len() <= bytes.len(), "{path} has {} bytes, but the buffer only {}", file.len(), bytes.len());
            bytes[..file.len()].copy_from_slice(&file);
        }
        Contents::TextFile(ref path) => {
            let text = files::read_text(&folder.join(path))?;
            let (mut words, mut numbers) = (Words::new(&text), Vec::new());
            while words.next_line().is_some() {
                numbers.push(words.number().with_context(|| format!("{path}, line {}", words.line()))?);
            }
            ensure!(format.size_of(numbers.len()) <= buffer.size, "{path} has more values than the buffer");
            format.write(&mut bytes, numbers)?;
        }
    }
    Ok(bytes)
}

struct Runner<'a> {
    gpu: &'a Gpu,
    script: &'a Script,
    pipelines: Vec<Loaded<'a>>,
    /// Each may be longer than the script's, by the padding that a pipeline needs.
    buffers: Vec<Buffer<u8>>,
    timeout: Duration,
    expect: bool,
    /// A buffer with its bytes, kept while expectations on it follow one another.
    last_read: Option<(usize, Vec<u8>)>,
    times: Vec<Duration>,
}

impl Runner<'_> {
    async fn commands(&mut self, commands: &[Command]) -> Result<()> {
        for command in commands {
            self.action(&command.action).await.with_context(|| format!("line {}", command.line))?;
        }
        Ok(())
    }

    async fn action(&mut self, action: &Action) -> Result<()> {
        let last_read = self.last_read.take();
        match *action {
            Action::Run { pipeline, groups, timed } => {
                let push = match self.script.pipelines[pipeline].push {
                    Some(buffer) => Some(self.read(buffer).await?),
                    None => None,
                };
                let mut images = Images::new(self.gpu, self.script, &self.buffers);
                let dispatch = self.pipelines[pipeline].bind(self.gpu, &self.buffers, &mut images, push.as_deref())?;
                let mut recorder = if timed { self.gpu.record().timed() } else { self.gpu.record() };
                recorder.dispatch(dispatch.groups(groups))?;
                let fence = recorder.finish()?.submit()?;
                if IS_BROWSER {
                    (&fence).await?;
                }
                self.times.extend(arguments::finish(fence, self.timeout)?);
                images.finish()?;
            }
            Action::Write { buffer, offset, ref values } => {
                let size = values.format.size_of(values.numbers.len());
                let range = self.buffers[buffer].slice(offset as usize..(offset + size) as usize)?;
                let mut bytes = contents(&range).await?;
                values.format.write(&mut bytes, values.numbers.iter().copied())?;
                range.write(&bytes)?;
            }
            Action::Copy { from, to } => drop(self.gpu.copy(&self.unpadded(from)?, &self.unpadded(to)?)?),
            Action::Expect { .. } | Action::ExpectPixels { .. } | Action::Compare { .. } if !self.expect => {}
            Action::Expect { buffer, offset, ref comparator, ref values } => {
                let bytes = match last_read {
                    Some((known, bytes)) if known == buffer => bytes,
                    _ => self.read(buffer).await?,
                };
                expect::values(&self.script.buffers[buffer].name, &bytes, offset, comparator, values)?;
                self.last_read = Some((buffer, bytes));
            }
            Action::ExpectPixels { buffer, ref pixels } => {
                expect::pixels(&self.script.buffers[buffer], self.read(buffer).await?, pixels)?;
            }
            Action::Compare { buffers: [a, b], metric } => {
                let declared = [&self.script.buffers[a], &self.script.buffers[b]];
                expect::buffers(declared, [&self.read(a).await?, &self.read(b).await?], metric)?;
            }
            Action::Repeat { count, ref commands } => {
                for round in 1..=count {
                    Box::pin(self.commands(commands)).await.with_context(|| format!("round {round}"))?;
                }
            }
        }
        Ok(())
    }

    fn unpadded(&self, buffer: usize) -> anyspv::Result<Buffer<u8>> {
        self.buffers[buffer].slice(..self.script.buffers[buffer].size as usize)
    }

    async fn read(&self, buffer: usize) -> anyspv::Result<Vec<u8>> {
        contents(&self.unpadded(buffer)?).await
    }
}

async fn contents(buffer: &Buffer<u8>) -> anyspv::Result<Vec<u8>> {
    if IS_BROWSER { buffer.read_later()?.await } else { buffer.to_vec() }
}
