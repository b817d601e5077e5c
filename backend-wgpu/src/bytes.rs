//! Copies and fills as steps, with a kernel for what wgpu has no command for.

use std::sync::OnceLock;

use spirv_core::{Error, Result};

use crate::batch::{Size, Step};
use crate::buffer::{Range, USAGE, WORD};
use crate::context::Context;

/// The bytes that one dispatch writes. With its margins, that is within the least limits on bindings and workgroups.
const CHUNK: u64 = 16 << 20;
/// Up to this size a kernel clears a range sooner than wgpu ends one pass and begins the next.
const SMALL_CLEAR: u64 = 2 << 20;
const WORKGROUP_SIZE: u64 = 128;

/// The pipelines of `bytes.wgsl`, built when first needed.
#[derive(Default)]
pub(crate) struct Kernels {
    clear: OnceLock<wgpu::ComputePipeline>,
    copy: OnceLock<wgpu::ComputePipeline>,
    fill: OnceLock<wgpu::ComputePipeline>,
}

/// Adds steps to a list.
pub(crate) struct Planner<'a> {
    context: &'a Context,
    kernels: &'a Kernels,
    pub steps: Vec<Step>,
    /// Where bytes wait on their way, as wgpu lets no command both read and write one buffer.
    scratch: Option<wgpu::Buffer>,
    /// The last range that a kernel cleared. A temporary is often the same one again.
    cleared: Option<((wgpu::Buffer, u64), wgpu::BindGroup)>,
}

impl<'a> Planner<'a> {
    pub fn new(context: &'a Context, kernels: &'a Kernels) -> Self {
        Self { context, kernels, steps: Vec::new(), scratch: None, cleared: None }
    }

    pub fn fill(&mut self, destination: Range, word: u32) -> Result<()> {
        if word == 0 {
            let Range { buffer, offset, size } = destination;
            let can_bind = offset == 0 && buffer.usage().contains(wgpu::BufferUsages::STORAGE);
            if can_bind && size <= SMALL_CLEAR && matches!(self.steps.last(), Some(Step::Dispatch { .. })) {
                return self.clear_within_pass(destination);
            }
            self.steps.push(Step::Clear { buffer: buffer.clone(), offset, size });
            return Ok(());
        }
        let pipeline = self.pipeline(&self.kernels.fill, "fill")?;
        destination.chunks(CHUNK).try_for_each(|chunk| self.dispatch(pipeline, chunk, word, None))
    }

    fn clear_within_pass(&mut self, range: Range) -> Result<()> {
        let (pipeline, key) =
            (self.pipeline(&self.kernels.clear, "clear")?.clone(), (range.buffer.clone(), range.size));
        let bindings = match self.cleared.take().filter(|last| last.0 == key) {
            Some((_, bindings)) => bindings,
            None => self.context.checked(|| {
                let (layout, entries) = (&pipeline.get_bind_group_layout(0), &[range.entry(1)]);
                self.context.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
            })?,
        };
        self.cleared = Some((key, bindings.clone()));
        let size = Size::Direct([(range.size / WORD).div_ceil(WORKGROUP_SIZE) as u32, 1, 1]);
        self.steps.push(Step::Dispatch { pipeline, bindings, push: Vec::new(), size, label: None });
        Ok(())
    }

    pub fn copy(&mut self, source: Range, destination: Range) -> Result<()> {
        if source.offset % WORD != destination.offset % WORD {
            return self.copy_bytes(source, destination);
        }
        let ([head, body, tail], to) = (source.split_at_words(), destination.split_at_words());
        if source.buffer == destination.buffer {
            for (from, to) in body.chunks(CHUNK).zip(to[1].chunks(CHUNK)) {
                let buffer = &self.set_aside(from)?;
                self.copy_words(Range { buffer, offset: 0, size: from.size }, to);
            }
        } else if body.size > 0 {
            self.copy_words(body, to[1]);
        }
        self.copy_bytes(head, to[0])?;
        self.copy_bytes(tail, to[2])
    }

    fn copy_words(&mut self, from: Range, to: Range) {
        let (source, destination) = ((from.buffer.clone(), from.offset), (to.buffer.clone(), to.offset));
        self.steps.push(Step::Copy { source, destination, size: from.size });
    }

    fn copy_bytes(&mut self, source: Range, destination: Range) -> Result<()> {
        for (from, to) in source.chunks(CHUNK).zip(destination.chunks(CHUNK)) {
            let words = from.widened(WORD);
            let buffer = &self.set_aside(words)?;
            let pipeline = self.pipeline(&self.kernels.copy, "copy")?;
            self.dispatch(pipeline, to, (from.offset % WORD) as u32, Some(Range { buffer, offset: 0, ..words }))?;
        }
        Ok(())
    }

    /// Copies whole words to the start of the scratch buffer.
    fn set_aside(&mut self, words: Range) -> Result<wgpu::Buffer> {
        let buffer = match self.scratch.take().filter(|scratch| scratch.size() >= words.size) {
            Some(scratch) => scratch,
            None => self.context.buffer(words.size, USAGE)?,
        };
        self.copy_words(words, Range { buffer: &buffer, offset: 0, size: words.size });
        Ok(self.scratch.insert(buffer).clone())
    }

    fn pipeline(&self, cell: &'a OnceLock<wgpu::ComputePipeline>, name: &str) -> Result<&'a wgpu::ComputePipeline> {
        if let Some(pipeline) = cell.get() {
            return Ok(pipeline);
        }
        let device = &self.context.device;
        let pipeline = self.context.host.caught(device, Error::Build, || {
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(name),
                layout: None,
                module: &device.create_shader_module(wgpu::include_wgsl!("bytes.wgsl")),
                entry_point: Some(name),
                compilation_options: wgpu::PipelineCompilationOptions::default(),
                cache: None,
            })
        })?;
        Ok(cell.get_or_init(|| pipeline))
    }

    fn dispatch(
        &mut self,
        pipeline: &wgpu::ComputePipeline,
        to: Range,
        operand: u32,
        from: Option<Range>,
    ) -> Result<()> {
        let Context { device, queue, .. } = self.context;
        let window = to.widened(device.limits().min_storage_buffer_offset_alignment.into());
        let words = [(to.offset - window.offset) as u32, to.size as u32, operand, 0];
        let job = self.context.buffer(size_of_val(&words) as u64, USAGE)?;
        let ranges = [Range { buffer: &job, offset: 0, size: job.size() }, window].into_iter().chain(from);
        let entries: Vec<_> = ranges.zip(0..).map(|(range, binding)| range.entry(binding)).collect();
        let bindings = self.context.checked(|| {
            queue.write_buffer(&job, 0, bytemuck::bytes_of(&words));
            let layout = &pipeline.get_bind_group_layout(0);
            device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
        })?;
        let groups = [(to.widened(WORD).size / WORD).div_ceil(WORKGROUP_SIZE) as u32, 1, 1];
        self.steps.push(Step::Dispatch {
            pipeline: pipeline.clone(),
            bindings,
            push: Vec::new(),
            size: Size::Direct(groups),
            label: None,
        });
        Ok(())
    }
}
