//! Gathers commands for a batch.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::kernel::Constants;
use super::plan::{self, Plan, Site, Step};
use super::queue::Queue;
use super::{Batch, Buffer, Dispatch, Fence, Gpu, Image};
use crate::Result;

/// Commands on their way to becoming a [`Batch`].
///
/// They take effect in order. Barriers go only between commands that depend on each other, so the others may overlap.
/// A command that is refused leaves the recorder as it was.
#[must_use = "commands do nothing until they are finished and submitted"]
pub struct Recorder {
    draft: Draft,
    steps: Vec<Step>,
    is_timed: bool,
    gpu: Gpu,
}

/// A plan of several steps, with what a batch must know of each dispatch.
#[derive(Default)]
pub(super) struct Draft {
    pub plan: Plan,
    /// Each copy of a dispatch's constants, with the index of its step.
    pub sites: Vec<(usize, Site)>,
    steps: usize,
}

impl Draft {
    pub fn new(constants: Constants) -> Self {
        Self { plan: Plan::new(constants), ..Self::default() }
    }

    pub fn add(&mut self, queue: &Arc<Queue>, step: &Step) -> Result<()> {
        self.plan.add(queue, step)?;
        self.sites.extend(self.plan.sites.iter().map(|&site| (self.steps, site)));
        self.steps += 1;
        Ok(())
    }
}

impl Recorder {
    pub(super) fn new(gpu: Gpu) -> Self {
        Self { draft: Draft::default(), steps: Vec::new(), is_timed: false, gpu }
    }

    /// The device that the commands are for.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Makes each submission measure its time on the device, for [`Fence::elapsed`](crate::Fence::elapsed), and that of
    /// each dispatch, for [`Fence::times`](crate::Fence::times). No dispatch then overlaps another command.
    pub fn timed(mut self) -> Self {
        self.is_timed = true;
        self
    }

    /// Runs a kernel.
    pub fn dispatch(&mut self, dispatch: Dispatch) -> Result<&mut Self> {
        self.add(Step::Dispatch(dispatch))
    }

    /// Copies between two buffers or ranges of one length that do not overlap.
    pub fn copy<T: Pod>(&mut self, source: &Buffer<T>, destination: &Buffer<T>) -> Result<&mut Self> {
        self.add(Step::copy(source, destination)?)
    }

    /// Sets every element of a buffer or range to `value`.
    pub fn fill<T: Pod>(&mut self, destination: &Buffer<T>, value: T) -> Result<&mut Self> {
        self.add(Step::fill(destination, value))
    }

    /// Replaces every texel of an image or a view with those in a buffer, which lie as [`Image::write`] takes them.
    pub fn copy_to_image<T: Pod>(&mut self, source: &Buffer<T>, destination: &Image) -> Result<&mut Self> {
        self.add(Step::copy_to_image(source, destination)?)
    }

    /// The same the other way.
    pub fn copy_from_image<T: Pod>(&mut self, source: &Image, destination: &Buffer<T>) -> Result<&mut Self> {
        self.add(Step::copy_from_image(source, destination)?)
    }

    /// Copies between two images or views of one format and size that do not overlap.
    pub fn copy_image(&mut self, source: &Image, destination: &Image) -> Result<&mut Self> {
        self.add(Step::copy_image(source, destination)?)
    }

    /// Sets every texel of an image or a view to `texel`, which has the bytes of one in the image's format.
    pub fn fill_image<T: Pod>(&mut self, destination: &Image, texel: T) -> Result<&mut Self> {
        self.add(Step::fill_image(destination, texel)?)
    }

    /// Sets every texel of an image or a view to zero.
    pub fn clear_image(&mut self, destination: &Image) -> Result<&mut Self> {
        self.add(Step::clear_image(destination))
    }

    fn add(&mut self, step: Step) -> Result<&mut Self> {
        self.draft.add(&self.gpu.queue, &step)?;
        self.steps.push(step);
        Ok(self)
    }

    /// Hands the commands to the driver.
    pub fn finish(self) -> Result<Batch> {
        Batch::new(self.gpu.queue, self.steps, self.draft, self.is_timed)
    }

    /// Queues the commands once, without waiting, and with no other thread's work among them. They cost what they do in
    /// [`Gpu::run`], which is less than making a batch to submit it once.
    pub fn submit(self) -> Result<Fence> {
        if self.is_timed {
            return self.finish()?.submit();
        }
        plan::run_once(&self.gpu.queue, self.draft.plan)
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").field("commands", &self.steps.len()).field("timed", &self.is_timed).finish()
    }
}
