//! Recorded commands, and their submissions.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::backend::{Backend, Command, RawBatch, Reuse};
use super::fence::Timeline;
use super::kernel::Constants;
use super::plan::{Plan, Site, Step};
use super::queue::Queue;
use super::recorder::Draft;
use super::{Fence, Replay, transfer};
use crate::{Error, Result};

/// Commands that were checked and recorded once, to be submitted any number of times. It keeps alive the buffers and
/// kernels that it uses. Cloning is cheap.
#[derive(Clone)]
pub struct Batch(pub(super) Arc<Contents>);

pub(super) struct Contents {
    recording: Recording,
    /// The same steps with their constants in a buffer, once a replay has needed that. `None` inside if they cannot be.
    variable: OnceLock<Option<Recording>>,
    pub steps: Vec<Step>,
    queue: Arc<Queue>,
}

pub(super) struct Recording {
    raw: Arc<dyn RawBatch>,
    pub plan: Plan,
    /// Each copy of a dispatch's constants, with the index of its step, in order.
    pub sites: Vec<(usize, Site)>,
    timeline: Option<Arc<Timeline>>,
}

impl Recording {
    fn of_steps(queue: &Arc<Queue>, steps: &[Step], constants: Constants, is_timed: bool) -> Result<Self> {
        let mut draft = Draft::new(constants);
        let (mut timeline, mut stamps) = (Vec::new(), 0);
        let mut stamp = |draft: &mut Draft| {
            if is_timed {
                draft.plan.add_timestamp();
            }
            stamps += 1;
            stamps - 1
        };
        let is_dispatch = |step: Option<&Step>| matches!(step, Some(Step::Dispatch(_)));
        if !is_dispatch(steps.first()) {
            stamp(&mut draft);
        }
        for step in steps {
            let Step::Dispatch(dispatch) = step else {
                draft.add(queue, step)?;
                continue;
            };
            let name = || dispatch.kernel.reflection().entry_point.as_str().into();
            timeline.push((dispatch.label.clone().unwrap_or_else(name), stamp(&mut draft)));
            draft.add(queue, step)?;
            stamp(&mut draft);
        }
        if !is_dispatch(steps.last()) {
            stamp(&mut draft);
        }
        Self::of_draft(queue, draft, is_timed.then(|| timeline.into()))
    }

    fn of_draft(queue: &Arc<Queue>, draft: Draft, timeline: Option<Arc<Timeline>>) -> Result<Self> {
        let Draft { mut plan, sites, .. } = draft;
        plan.finish(queue)?;
        Ok(Self { raw: queue.device().record(&plan.operation.commands, Reuse::Replayed)?, plan, sites, timeline })
    }
}

impl Batch {
    pub(super) fn new(queue: Arc<Queue>, steps: Vec<Step>, draft: Draft, is_timed: bool) -> Result<Self> {
        // A recorder can be made timed after its first commands, so a timed one is planned again.
        let recording = match is_timed {
            true => Recording::of_steps(&queue, &steps, Constants::Pushed, true)?,
            false => Recording::of_draft(&queue, draft, None)?,
        };
        Ok(Self(Arc::new(Contents { recording, variable: OnceLock::new(), steps, queue })))
    }

    /// Queues the commands after all earlier work, without waiting. Earlier submissions may still be in flight.
    pub fn submit(&self) -> Result<Fence> {
        self.0.submit(&self.0.recording, None, None)
    }

    /// Starts a submission with other push constants than those that were recorded.
    ///
    /// ```
    /// # use spirv_core::{builder::Builder, cpu};
    /// # let (gpu, b) = (cpu::Config::new().open()?, Builder::new("add", [1, 1, 1]));
    /// # b.buffer::<u32>("x").at(0).update(|x| x + b.push_constant::<u32>("t"));
    /// # let (add, x) = (gpu.load(&b.finish()?)?, gpu.buffer::<u32>(1)?);
    /// let mut recorder = gpu.record();
    /// recorder.dispatch(add.bind("x", &x).push("t", 0).groups(1))?;
    /// let batch = recorder.finish()?;
    /// for t in 1..=4 {
    ///     batch.replay().push("t", t).submit()?;
    /// }
    /// assert_eq!(x.to_vec()?, [10]);
    /// # Ok::<(), spirv_core::Error>(())
    /// ```
    pub fn replay(&self) -> Replay<'_> {
        Replay::new(&self.0)
    }
}

impl Contents {
    /// The recording whose constants are cheapest to change.
    pub fn variable(&self) -> Result<&Recording> {
        // These two go through a batch's commands at each submission anyway.
        let replays_natively = !matches!(self.queue.info().backend, Backend::Wgpu | Backend::Cpu);
        if replays_natively && self.variable.get().is_none() {
            let is_timed = self.recording.timeline.is_some();
            let recording = match Recording::of_steps(&self.queue, &self.steps, Constants::InBuffer, is_timed) {
                // A kernel has no room for one more buffer.
                Err(Error::Limit { .. }) => None,
                other => Some(other?),
            };
            self.variable.get_or_init(|| recording);
        }
        Ok(self.variable.get().and_then(Option::as_ref).unwrap_or(&self.recording))
    }

    /// Submits a recording, with other commands or other data in place of its plan's.
    pub fn submit(&self, recording: &Recording, commands: Option<&[Command]>, data: Option<&[u8]>) -> Result<Fence> {
        let Recording { plan, timeline, .. } = recording;
        let changed = commands.map(|commands| self.queue.device().record(commands, Reuse::Once)).transpose()?;
        let uploads = |data: &[u8]| plan.data_buffer.iter().map(|span| transfer::upload(span, 0, data)).collect();
        let is_plain = std::ptr::eq(recording, &self.recording);
        // Every submission of the variable recording brings its data. The plain one must find its own again.
        let before: Result<Vec<_>> = data.or((!is_plain).then_some(&plan.data)).map_or(Ok(Vec::new()), uploads);
        let after: Result<Vec<_>> = if is_plain && data.is_some() { uploads(&plan.data) } else { Ok(Vec::new()) };
        let (before, after, fetches) = (before?, after?, plan.fetch_logs()?);

        let mut turn = self.queue.turn(&plan.reach)?;
        for upload in before {
            turn.append(upload)?;
        }
        let work = turn.submit(changed.as_ref().unwrap_or(&recording.raw), timeline.is_some())?;
        let mut fence = Fence::new(&self.queue, work, timeline.clone());
        fetches.append_to(&mut turn, &mut fence)?;
        for upload in after {
            turn.append(upload)?;
        }
        turn.end();
        Ok(fence)
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").finish_non_exhaustive()
    }
}
