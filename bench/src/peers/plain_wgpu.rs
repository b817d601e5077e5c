//! wgpu used directly: our kernels as WGSL with none of our guards, under its default checks. It waits and stages
//! transfers as our own backend does.

use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use anyspv::{Feature, Options, Target};
use pollster::block_on;
use rayon::prelude::*;
use wgpu::{BufferUsages as U, SubmissionIndex};

use crate::job::{Job, Step};

/// The bytes of one staging buffer.
const CHUNK: usize = 8 << 20;
const STAGING_BUFFERS: usize = 16;

pub struct PlainWgpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    /// A software device needs the core that polling would take.
    polls: bool,
}

impl PlainWgpu {
    pub fn open() -> Result<Self> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
        let power_preference = wgpu::PowerPreference::HighPerformance;
        let adapter = block_on(
            instance.request_adapter(&wgpu::RequestAdapterOptions { power_preference, ..Default::default() }),
        )?;
        let (device, queue) = block_on(adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: adapter.features() & wgpu::Features::SHADER_INT64,
            required_limits: adapter.limits(),
            ..Default::default()
        }))?;
        Ok(Self { device, queue, polls: adapter.get_info().device_type != wgpu::DeviceType::Cpu })
    }

    fn create(&self, size: usize, usage: U) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: size as u64,
            usage,
            mapped_at_creation: false,
        })
    }

    pub fn buffer(&self, size: usize) -> wgpu::Buffer {
        self.create(size, U::STORAGE | U::COPY_SRC | U::COPY_DST)
    }

    pub fn readback_buffer(&self, size: usize) -> wgpu::Buffer {
        self.create(size, U::MAP_READ | U::COPY_DST)
    }

    pub fn write(&self, buffer: &wgpu::Buffer, bytes: &[u8]) -> Result<()> {
        self.queue.write_buffer(buffer, 0, bytes);
        self.wait(self.submit(None)?)
    }

    pub fn read(&self, buffer: &wgpu::Buffer, through: &wgpu::Buffer, bytes: &mut [u8]) -> Result<()> {
        self.read_part((buffer, 0), through, bytes)
    }

    fn read_part(&self, source: (&wgpu::Buffer, usize), through: &wgpu::Buffer, bytes: &mut [u8]) -> Result<()> {
        let copied = self.copy(source, (through, 0), bytes.len())?;
        self.map(through, wgpu::MapMode::Read, copied)?;
        bytes.copy_from_slice(&through.get_mapped_range(..bytes.len() as u64)?);
        through.unmap();
        Ok(())
    }

    /// Buffers for [`Self::write_staged`], and for [`Self::read_staged`].
    pub fn staging(&self) -> [Vec<wgpu::Buffer>; 2] {
        [U::MAP_WRITE | U::COPY_SRC, U::MAP_READ | U::COPY_DST]
            .map(|usage| (0..STAGING_BUFFERS).map(|_| self.create(CHUNK, usage)).collect())
    }

    /// Each thread fills one staging buffer while its other is in flight.
    pub fn write_staged(&self, buffer: &wgpu::Buffer, staging: &[wgpu::Buffer], bytes: &[u8]) -> Result<()> {
        let share = bytes.len().div_ceil(staging.len() / 2).next_multiple_of(CHUNK);
        let idle = self.submit(None)?;
        bytes.par_chunks(share).zip(staging.par_chunks(2)).enumerate().try_for_each(|(thread, (bytes, pair))| {
            let mut last_uses = [idle.clone(), idle.clone()];
            for (turn, chunk) in bytes.chunks(CHUNK).enumerate() {
                let (through, last_use) = (&pair[turn % 2], &mut last_uses[turn % 2]);
                self.map(through, wgpu::MapMode::Write, last_use.clone())?;
                through.get_mapped_range_mut(..chunk.len() as u64)?.copy_from_slice(chunk);
                through.unmap();
                *last_use = self.copy((through, 0), (buffer, thread * share + turn * CHUNK), chunk.len())?;
            }
            anyhow::Ok(())
        })?;
        self.wait(self.submit(None)?)
    }

    pub fn read_staged(&self, buffer: &wgpu::Buffer, staging: &[wgpu::Buffer], bytes: &mut [u8]) -> Result<()> {
        let share = bytes.len().div_ceil(staging.len()).next_multiple_of(CHUNK);
        bytes.par_chunks_mut(share).zip(staging).enumerate().try_for_each(|(thread, (bytes, through))| {
            for (turn, chunk) in bytes.chunks_mut(CHUNK).enumerate() {
                self.read_part((buffer, thread * share + turn * CHUNK), through, chunk)?;
            }
            Ok(())
        })
    }

    fn copy(&self, from: (&wgpu::Buffer, usize), to: (&wgpu::Buffer, usize), size: usize) -> Result<SubmissionIndex> {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(from.0, from.1 as u64, to.0, to.1 as u64, size as u64);
        self.submit(Some(encoder))
    }

    fn submit(&self, encoder: Option<wgpu::CommandEncoder>) -> Result<SubmissionIndex> {
        self.queue.submit(encoder.map(wgpu::CommandEncoder::finish)).context("the device is lost")
    }

    fn map(&self, buffer: &wgpu::Buffer, mode: wgpu::MapMode, last_use: SubmissionIndex) -> Result<()> {
        let (sender, receiver) = mpsc::sync_channel(1);
        buffer.map_async(mode, .., move |outcome| _ = sender.send(outcome));
        self.wait(last_use)?;
        // The answer may be on its way from a poll on another thread.
        Ok(receiver.recv()??)
    }

    fn wait(&self, index: SubmissionIndex) -> Result<()> {
        let timeout = self.polls.then_some(Duration::ZERO);
        loop {
            match self.device.poll(wgpu::PollType::Wait { submission_index: Some(index.clone()), timeout }) {
                Err(wgpu::PollError::Timeout) => std::hint::spin_loop(),
                outcome => return Ok(outcome.map(drop)?),
            }
        }
    }

    fn build(&self, step: &Step, buffers: &[wgpu::Buffer]) -> Result<(wgpu::BindGroup, wgpu::ComputePipeline)> {
        let device = &self.device;
        let mut target = Target::wgsl();
        target.features.set(Feature::Int64, device.features().contains(wgpu::Features::SHADER_INT64));
        // SAFETY: the code runs only under wgpu's own checks.
        let code = step.module.legalize(&target, &unsafe { Options::new().unchecked() })?;
        let source = wgpu::ShaderSource::Wgsl(code.wgsl()?.into());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let entry = |binding| wgpu::BindGroupEntry { binding, resource: buffers[binding as usize].as_entire_binding() };
        let entries: Vec<_> = code.slots().iter().map(|slot| entry(slot.binding)).collect();
        let layout = &pipeline.get_bind_group_layout(0);
        Ok((device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries }), pipeline))
    }

    pub fn run(&self, job: &Job) -> Result<Vec<f64>> {
        let device = &self.device;
        let sizes = job.inputs.iter().map(|bytes| bytes.len()).chain([job.output_words * 4]);
        let buffers: Vec<_> = sizes.map(|size| self.buffer(size)).collect();
        for (buffer, bytes) in buffers.iter().zip(&job.inputs) {
            self.write(buffer, bytes)?;
        }

        let scope = device.push_error_scope(wgpu::ErrorFilter::Validation);
        let steps = job.steps.iter().map(|step| self.build(step, &buffers)).collect::<Result<Vec<_>>>()?;
        block_on(scope.pop()).map_or(Ok(()), |error| Err(anyhow!("{error}")))?;

        let submit_and_wait = || {
            let mut encoder = device.create_command_encoder(&Default::default());
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for index in job.sequence() {
                let [x, y, z] = job.steps[index].groups;
                pass.set_pipeline(&steps[index].1);
                pass.set_bind_group(0, &steps[index].0, &[]);
                pass.dispatch_workgroups(x, y, z);
            }
            drop(pass);
            self.wait(self.submit(Some(encoder))?)
        };
        job.time(submit_and_wait, || {
            let mut words = vec![0; job.output_words];
            let through = self.readback_buffer(job.output_words * 4);
            self.read(&buffers[job.inputs.len()], &through, bytemuck::cast_slice_mut(&mut words))?;
            Ok(words)
        })
    }
}
