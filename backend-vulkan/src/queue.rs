//! The queue.

use std::sync::{Arc, Mutex};

use ash::vk;
use spirv_core::Result;

use crate::batch::Recording;
use crate::commands::{ANYWHERE, CommandBuffer};
use crate::context::{Context, lock};
use crate::error::failed;
use crate::fence::Fence;

pub(crate) struct Queue(Mutex<State>);

struct State {
    raw: vk::Queue,
    /// What goes between two batches, once that has been needed.
    barrier: Option<CommandBuffer>,
}

impl Queue {
    /// # Safety
    /// `raw` must be a queue of the context's device and family, which nothing else uses during our calls.
    pub unsafe fn new(raw: vk::Queue) -> Self {
        Self(Mutex::new(State { raw, barrier: None }))
    }

    pub fn submit(&self, context: &Arc<Context>, recording: Arc<Recording>, is_idle: bool) -> Result<Fence> {
        let fence = Fence::new(recording)?;
        let driver = context.driver();
        let mut state = lock(&self.0);
        // Work that the host has seen finish needs no barrier after it, which saves a tenth of a round trip. An
        // application's work on an adopted queue is never seen.
        let needs_barrier = !is_idle || context.handle.adopted;
        if needs_barrier && state.barrier.is_none() {
            let mut commands = CommandBuffer::begin(context, vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)?;
            commands.barrier(ANYWHERE, ANYWHERE);
            state.barrier = Some(commands.end()?);
        }
        let both = [state.barrier.as_ref().map(CommandBuffer::raw).unwrap_or_default(), fence.recording.commands.raw()];
        let info = vk::SubmitInfo::default().command_buffers(&both[usize::from(!needs_barrier)..]);
        // SAFETY: the lock gives us the queue. The checked layer keeps it and the fence, which holds the commands,
        // until they have run.
        unsafe { driver.queue_submit(state.raw, &[info], fence.raw) }.map_err(failed("vkQueueSubmit"))?;
        Ok(fence)
    }
}
