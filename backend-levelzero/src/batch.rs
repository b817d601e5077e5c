//! Commands, and the lists that they are recorded in.

use std::ptr::{from_ref, null_mut};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use level_zero_sys::*;
use spirv_core::backend::{Command, Groups, Memory, RawBatch, RawBuffer};
use spirv_core::{Error, Result};

use crate::buffer::{Buffer, Place};
use crate::context::{Context, Handle, lock};
use crate::error::{call, foreign};
use crate::kernel::Kernel;

/// The most recordings of one batch that are kept for its next submissions.
const MAX_IDLE: usize = 4;

/// A command whose handles are known to be ours.
pub(crate) enum Step {
    Launch { kernel: Arc<Kernel>, buffers: Vec<Place>, push: Vec<u8>, size: Size },
    Copy { source: Place, destination: Place, size: usize },
    Fill { destination: Place, word: u32, size: usize },
    Barrier,
    Timestamp,
}

pub(crate) enum Size {
    Direct([u32; 3]),
    Indirect(Place),
}

impl Step {
    pub fn of(command: &Command) -> Result<Self> {
        Ok(match command {
            Command::Dispatch { kernel, buffers, push, groups, .. } => Self::Launch {
                kernel: Arc::downcast(kernel.clone()).map_err(|_| foreign())?,
                buffers: buffers.iter().map(Place::of).collect::<Result<_>>()?,
                push: push.clone(),
                size: match groups {
                    Groups::Direct(groups) => Size::Direct(*groups),
                    Groups::Indirect(range) => Size::Indirect(Place::of(range)?),
                },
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
            Command::Timestamp => Self::Timestamp,
            _ => return Err(Error::unsupported("this command", "the Level Zero backend is older than it", None)),
        })
    }
}

pub(crate) struct Batch {
    /// The recordings that are not in flight.
    idle: Mutex<Vec<Recording>>,
    steps: Vec<Step>,
    /// Zero if the device has no timer.
    timestamps: usize,
    context: Arc<Context>,
}

impl RawBatch for Batch {}

/// A closed list of a batch's steps. It must not outlive the batch.
pub(crate) struct Recording {
    pub list: Handle<_ze_command_list_handle_t>,
    /// Host memory for its timestamps.
    stamps: Option<Buffer>,
}

impl Batch {
    pub fn new(context: &Arc<Context>, mut steps: Vec<Step>) -> Result<Arc<Self>> {
        steps.retain(|step| !matches!(step, Step::Timestamp) || context.profile.clock.is_some());
        let timestamps = steps.iter().filter(|step| matches!(step, Step::Timestamp)).count();
        let batch = Self { idle: Mutex::default(), steps, timestamps, context: context.clone() };
        batch.give_back(batch.record()?);
        Ok(Arc::new(batch))
    }

    /// A recording that is not in flight.
    pub fn take(&self) -> Result<Recording> {
        let idle = lock(&self.idle).pop();
        idle.map_or_else(|| self.record(), Ok)
    }

    pub fn give_back(&self, recording: Recording) {
        let mut idle = lock(&self.idle);
        if idle.len() < MAX_IDLE {
            idle.push(recording);
        }
    }

    /// Those of a recording that has run.
    pub fn timestamps(&self, recording: &Recording) -> Result<Vec<Duration>> {
        let Some((stamps, clock)) = recording.stamps.as_ref().zip(self.context.profile.clock) else {
            return Ok(Vec::new());
        };
        let mut ticks = vec![0u64; self.timestamps];
        stamps.read(0, bytemuck::cast_slice_mut(&mut ticks))?;
        Ok(ticks.iter().map(|&stamp| clock.between([ticks[0], stamp])).collect())
    }

    fn record(&self) -> Result<Recording> {
        let (api, context) = (self.context.api, &self.context);
        let size = self.timestamps * size_of::<u64>();
        let stamps = (size > 0).then(|| Buffer::new(context, size, Memory::Readback)).transpose()?;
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
            let mut next_stamp = stamps.as_ref().map_or(null_mut(), |stamps| stamps.pointer().cast());
            for step in [&Step::Barrier].into_iter().chain(&self.steps).chain([&Step::Barrier]) {
                self.append(list.raw(), step, &mut next_stamp)?;
            }
            call!(api, zeCommandListClose(list.raw()))?;
            Ok(Recording { list, stamps })
        }
    }

    /// # Safety
    /// `list` must be open, of this context, and in no other thread's use. What `step` names must outlive it, as
    /// must the word at `next_stamp` if it is a timestamp.
    unsafe fn append(&self, list: ze_command_list_handle_t, step: &Step, next_stamp: &mut *mut u64) -> Result<()> {
        let (api, signal, waits) = (self.context.api, null_mut(), null_mut());
        // SAFETY: the caller's promise.
        unsafe {
            match step {
                Step::Launch { kernel, buffers, push, size } => kernel.append(list, buffers, push, size),
                Step::Copy { source, destination, size } => {
                    let (to, from) = (destination.pointer(), source.pointer());
                    call!(api, zeCommandListAppendMemoryCopy(list, to, from, *size, signal, 0, waits))
                }
                Step::Fill { destination, word, size } => {
                    let (to, pattern) = (destination.pointer(), from_ref(word).cast());
                    call!(api, zeCommandListAppendMemoryFill(list, to, pattern, 4, *size, signal, 0, waits))
                }
                Step::Barrier => call!(api, zeCommandListAppendBarrier(list, signal, 0, waits)),
                Step::Timestamp => {
                    let stamp = std::mem::replace(next_stamp, next_stamp.wrapping_add(1));
                    call!(api, zeCommandListAppendBarrier(list, signal, 0, waits))?;
                    call!(api, zeCommandListAppendWriteGlobalTimestamp(list, stamp, signal, 0, waits))?;
                    call!(api, zeCommandListAppendBarrier(list, signal, 0, waits))
                }
            }
        }
    }
}
