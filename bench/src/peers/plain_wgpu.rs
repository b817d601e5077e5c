//! wgpu as its own users write it: WGSL, the default checks, and commands encoded for each submission.

use anyhow::{Result, anyhow, ensure};
use pollster::block_on;
use wgpu::BufferUsages as U;

use crate::job::Job;
use crate::report::Absent;

pub struct PlainWgpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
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
        Ok(Self { device, queue })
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
        self.queue.submit([]);
        self.wait()
    }

    pub fn read(&self, buffer: &wgpu::Buffer, through: &wgpu::Buffer, bytes: &mut [u8]) -> Result<()> {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 0, through, 0, bytes.len() as u64);
        self.queue.submit([encoder.finish()]);
        // A failure shows when the range is asked for.
        through.map_async(wgpu::MapMode::Read, .., drop);
        self.wait()?;
        bytes.copy_from_slice(&through.get_mapped_range(..)?);
        through.unmap();
        Ok(())
    }

    fn wait(&self) -> Result<()> {
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(())
    }

    pub fn run(&self, job: &Job) -> Result<Vec<f64>> {
        let device = &self.device;
        let needs_int64 = job.steps.iter().any(|step| step.wgsl.contains("u64"));
        ensure!(
            !needs_int64 || device.features().contains(wgpu::Features::SHADER_INT64),
            Absent("64-bit integers".into())
        );
        let sizes = job.inputs.iter().map(|bytes| bytes.len()).chain([job.output_words * 4]);
        let buffers: Vec<_> = sizes.map(|size| self.buffer(size)).collect();
        for (buffer, bytes) in buffers.iter().zip(&job.inputs) {
            self.write(buffer, bytes)?;
        }

        let scope = device.push_error_scope(wgpu::ErrorFilter::Validation);
        let entry =
            |(buffer, binding)| wgpu::BindGroupEntry { binding, resource: wgpu::Buffer::as_entire_binding(buffer) };
        let entries: Vec<_> = buffers.iter().zip(0..).map(entry).collect();
        let build = |step: &crate::job::Step| {
            let source = wgpu::ShaderSource::Wgsl(step.wgsl.as_str().into());
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: None,
                module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
                entry_point: None,
                compilation_options: Default::default(),
                cache: None,
            });
            let layout = &pipeline.get_bind_group_layout(0);
            (device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries }), pipeline)
        };
        let steps: Vec<_> = job.steps.iter().map(build).collect();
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
            self.queue.submit([encoder.finish()]);
            self.wait()
        };
        job.time(submit_and_wait, || {
            let mut words = vec![0; job.output_words];
            let through = self.readback_buffer(job.output_words * 4);
            self.read(&buffers[job.inputs.len()], &through, bytemuck::cast_slice_mut(&mut words))?;
            Ok(words)
        })
    }
}
