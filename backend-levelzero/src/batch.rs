//! Commands, and the lists that they are recorded in.

use std::ptr::{from_ref, null_mut};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use level_zero_sys::*;
use spirv_core::backend::{Command, Memory, RawBatch};
use spirv_core::{Error, Result};

use crate::buffer::{Buffer, Place};
use crate::context::{Context, Handle, lock};
use crate::error::{call, foreign};
use crate::kernel::Kernel;

/// A command whose handles are known to be ours.
pub(crate) enum Step {
    Launch { kernel: Arc<Kernel>, buffers: Vec<Place>, push: Vec<u8>, groups: [u32; 3] },
    Copy { source: Place, destination: Place, size: usize },
    Fill { destination: Place, word: u32, size: usize },
    Barrier,
}

impl Step {
    pub fn of(command: &Command) -> Result<Self> {
        Ok(match command {
            Command::Dispatch { kernel, buffers, push, groups, .. } => Self::Launch {
                kernel: Arc::downcast(kernel.clone()).map_err(|_| foreign())?,
                buffers: buffers.iter().map(Place::of).collect::<Result<_>>()?,
                push: push.clone(),
                groups: *groups,
            },
            Command::Copy { source, destination, .. } => Self::Copy {
                source: Place::of(source)?,
                destination: Place::of(destination)?,
                size: source.size as usize,
            },
            Command::Fill { destination, word, .. } => {
                Self::Fill { destination: Place::of(destination)?, word: word.to_le(), size: destination.size as usize }
            }
            Command::Barrier => Self::Barrier,
            _ => return Err(Error::unsupported("this command", "the Level Zero backend is older than it", None)),
        })
    }
}

pub(crate) struct Batch {
    /// The recordings that are not in flight.
    idle: Mutex<Vec<Recording>>,
    steps: Vec<Step>,
    timed: bool,
    context: Arc<Context>,
}

impl RawBatch for Batch {}

/// A closed list of a batch's steps. It must not outlive the batch.
pub(crate) struct Recording {
    pub list: Handle<_ze_command_list_handle_t>,
    /// Host memory for the stamps at its start and its end.
    stamps: Option<Buffer>,
}

impl Batch {
    pub fn new(context: &Arc<Context>, steps: Vec<Step>, timed: bool) -> Result<Arc<Self>> {
        let timed = timed && context.profile.clock.is_some();
        let batch = Self { idle: Mutex::default(), steps, timed, context: context.clone() };
        batch.give_back(batch.record()?);
        Ok(Arc::new(batch))
    }

    /// A recording that is not in flight.
    pub fn take(&self) -> Result<Recording> {
        let idle = lock(&self.idle).pop();
        idle.map_or_else(|| self.record(), Ok)
    }

    pub fn give_back(&self, recording: Recording) {
        lock(&self.idle).push(recording);
    }

    /// # Safety
    /// The recording must have run, and not be in flight.
    pub unsafe fn elapsed(&self, recording: &Recording) -> Option<Duration> {
        // SAFETY: the device has written both stamps, and is done with them.
        let stamps = unsafe { recording.stamps.as_ref()?.pointer().cast::<[u64; 2]>().read() };
        Some(self.context.profile.clock?.between(stamps))
    }

    fn record(&self) -> Result<Recording> {
        let (api, context) = (self.context.api, &self.context);
        let stamps = self.timed.then(|| Buffer::new(context, size_of::<[u64; 2]>(), Memory::Host)).transpose()?;
        let desc = ze_command_list_desc_t {
            stype: ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
            commandQueueGroupOrdinal: context.queue_group,
            ..Default::default()
        };
        // SAFETY: the list is new and ours alone, the steps are checked, and the batch keeps alive what they name.
        unsafe {
            let list = Handle::create(api.zeCommandListDestroy, |raw| {
                call!(api, zeCommandListCreate(context.handle.raw(), context.device.raw(), &desc, raw))
            })?;
            let boundary = |end: usize| {
                self.append(list.raw(), &Step::Barrier)?;
                let Some(stamps) = &stamps else { return Ok(()) };
                let stamp = stamps.pointer().cast::<u64>().add(end);
                call!(api, zeCommandListAppendWriteGlobalTimestamp(list.raw(), stamp, null_mut(), 0, null_mut()))?;
                self.append(list.raw(), &Step::Barrier)
            };
            boundary(0)?;
            self.steps.iter().try_for_each(|step| self.append(list.raw(), step))?;
            boundary(1)?;
            call!(api, zeCommandListClose(list.raw()))?;
            Ok(Recording { list, stamps })
        }
    }

    /// # Safety
    /// `list` must be open, of this context, and in no other thread's use. What `step` names must outlive it.
    unsafe fn append(&self, list: ze_command_list_handle_t, step: &Step) -> Result<()> {
        let (api, signal, waits) = (self.context.api, null_mut(), null_mut());
        // SAFETY: the caller's promise.
        unsafe {
            match step {
                Step::Launch { kernel, buffers, push, groups } => kernel.append(list, buffers, push, *groups),
                Step::Copy { source, destination, size } => {
                    let (to, from) = (destination.pointer(), source.pointer());
                    call!(api, zeCommandListAppendMemoryCopy(list, to, from, *size, signal, 0, waits))
                }
                Step::Fill { destination, word, size } => {
                    let (to, pattern) = (destination.pointer(), from_ref(word).cast());
                    call!(api, zeCommandListAppendMemoryFill(list, to, pattern, 4, *size, signal, 0, waits))
                }
                Step::Barrier => call!(api, zeCommandListAppendBarrier(list, signal, 0, waits)),
            }
        }
    }
}
