//! The queue.

use std::sync::Arc;

use level_zero_sys::*;
use spirv_core::Result;

use crate::batch::Batch;
use crate::context::{Context, Handle};
use crate::error::call;
use crate::fence::Fence;

pub(crate) struct Queue {
    pub handle: Handle<_ze_command_queue_handle_t>,
    pub context: Arc<Context>,
}

impl Queue {
    /// # Safety
    /// `handle` must be a queue of the context, on its device and in its group.
    pub unsafe fn new(context: Context, handle: Handle<_ze_command_queue_handle_t>) -> Arc<Self> {
        Arc::new(Self { handle, context: Arc::new(context) })
    }

    pub fn submit(self: &Arc<Self>, batch: Arc<Batch>) -> Result<Fence> {
        let recording = batch.take()?;
        let mut list = recording.list.raw();
        let fence = Fence::new(self, batch, recording)?;
        // SAFETY: the list is closed and idle. The fence holds it and all that it names, and the checked layer holds
        // the fence until it is signalled.
        unsafe {
            call!(self.context.api, zeCommandQueueExecuteCommandLists(self.handle.raw(), 1, &mut list, fence.raw()))
        }?;
        Ok(fence)
    }
}
