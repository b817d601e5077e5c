//! Moving bytes between the host and a buffer. The host fills or drains one stage while the device copies the other.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use spirv_core::Result;
use spirv_core::backend::{Memory, Pass, RawFence};

use crate::batch::Step;
use crate::buffer::{Buffer, Place};
use crate::context::lock;
use crate::fence::Fence;
use crate::queue::Queue;

const STAGE_BYTES: usize = 4 << 20;

pub(crate) struct Staging(Mutex<[Stage; 2]>);

struct Stage {
    buffer: Arc<Buffer>,
    /// The last copy to or from it.
    copy: Option<Fence>,
}

impl Stage {
    /// The stage's memory, once the device is done with it.
    fn claim(&mut self) -> Result<*mut u8> {
        self.copy.as_ref().map(|copy| copy.wait(Duration::MAX)).transpose()?;
        Ok(self.buffer.pointer().cast())
    }
}

impl Staging {
    pub fn new(queue: &Queue) -> Result<Self> {
        let stage = || {
            Buffer::new(&queue.context, STAGE_BYTES, Memory::Host).map(|it| Stage { buffer: Arc::new(it), copy: None })
        };
        Ok(Self(Mutex::new([stage()?, stage()?])))
    }

    pub fn write(&self, queue: &Arc<Queue>, to: &Place, bytes: &[u8]) -> Result<()> {
        let mut stages = lock(&self.0);
        let _pass = Pass::take();
        for (index, chunk) in bytes.chunks(STAGE_BYTES).enumerate() {
            stages.swap(0, 1);
            let stage = &mut stages[0];
            // SAFETY: the stage is host memory with room for a chunk, and nothing else is using it.
            unsafe { stage.claim()?.copy_from_nonoverlapping(chunk.as_ptr(), chunk.len()) };
            let (source, destination) = (Place::start(&stage.buffer), to.advanced(index * STAGE_BYTES));
            stage.copy = Some(queue.run(Step::Copy { source, destination, size: chunk.len() })?);
        }
        Ok(())
    }

    pub fn read(&self, queue: &Arc<Queue>, from: &Place, bytes: &mut [u8]) -> Result<()> {
        let mut stages = lock(&self.0);
        let _pass = Pass::take();
        let total = bytes.len();
        let request = |stage: &mut Stage, index: usize| -> Result<()> {
            let start = index * STAGE_BYTES;
            if start < total {
                let (source, destination) = (from.advanced(start), Place::start(&stage.buffer));
                stage.copy =
                    Some(queue.run(Step::Copy { source, destination, size: STAGE_BYTES.min(total - start) })?);
            }
            Ok(())
        };
        request(&mut stages[0], 0)?;
        for (index, chunk) in bytes.chunks_mut(STAGE_BYTES).enumerate() {
            request(&mut stages[1], index + 1)?;
            // SAFETY: the device has copied this chunk into the stage, and nothing else is using it.
            unsafe { stages[0].claim()?.copy_to_nonoverlapping(chunk.as_mut_ptr(), chunk.len()) };
            stages.swap(0, 1);
        }
        Ok(())
    }
}
