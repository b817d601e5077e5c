//! A device that runs nothing. It writes down what it is given, and ends its work when a test says so.

use std::any::Any;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use anyspv::{Backend, DeviceInfo, DeviceKind, Error, Format, Gpu, ImageShape, Legalized, Result, Target};
use spirv_core::backend::{Command, Device, Memory, RawBatch, RawBuffer, RawFence, RawImage, RawKernel, Reuse};

/// The device's memory.
pub const CAPACITY: u64 = 1 << 32;

pub struct Scribe {
    info: DeviceInfo,
    is_adopted: bool,
    desk: Arc<Desk>,
}

#[derive(Default)]
pub struct Desk {
    notes: Mutex<Notes>,
    changed: Condvar,
}

/// A batch is written as a letter for each command, and a bar for each barrier.
#[derive(Default)]
pub struct Notes {
    pub replayable: String,
    pub replayable_count: usize,
    pub submitted: Vec<String>,
    /// While this is set, only so many submissions end.
    pub stall_after: Option<usize>,
    pub polls: usize,
    pub allocations: usize,
    pub bytes: u64,
    pub labels: Vec<String>,
}

impl Desk {
    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(|poison| poison.into_inner())
    }

    pub fn stall_after(&self, submissions: Option<usize>) {
        self.notes().stall_after = submissions;
        self.changed.notify_all();
    }

    #[track_caller]
    pub fn wait_until(&self, holds: impl Fn(&Notes) -> bool) {
        let waited = self.changed.wait_timeout_while(self.notes(), Duration::from_secs(60), |notes| !holds(notes));
        assert!(!waited.unwrap().1.timed_out());
    }
}

impl Scribe {
    pub fn open(is_adopted: bool) -> (Gpu, Arc<Desk>) {
        let mut target = Target::vulkan_1_3();
        target.limits.workgroup_count = [10; 3];
        let (info, desk) =
            (DeviceInfo::new(Backend::Vulkan, "scribe", DeviceKind::Other, target), Arc::<Desk>::default());
        (Gpu::new(Self { info, is_adopted, desk: desk.clone() }), desk)
    }
}

struct Buffer(u64, Arc<Desk>);
struct Image;
struct Kernel;
struct Batch(String);
struct Fence(usize, Arc<Desk>);

impl RawImage for Image {}
impl RawKernel for Kernel {}
impl RawBatch for Batch {}

impl RawBuffer for Buffer {
    fn read(&self, _: u64, bytes: &mut [u8]) -> Result<()> {
        bytes.fill(0);
        Ok(())
    }

    fn write(&self, _: u64, _: &[u8]) -> Result<()> {
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.1.notes().bytes -= self.0;
        self.1.changed.notify_all();
    }
}

impl RawFence for Fence {
    fn wait(&self, timeout: Duration) -> Result<bool> {
        let mut notes = self.1.notes();
        notes.polls += usize::from(timeout.is_zero());
        let stalls = |notes: &mut Notes| notes.stall_after.is_some_and(|last| self.0 > last);
        Ok(!stalls(&mut self.1.changed.wait_timeout_while(notes, timeout, stalls).unwrap().0))
    }

    fn timestamps(&self) -> Result<Vec<Duration>> {
        Ok(Vec::new())
    }
}

impl Device for Scribe {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn is_adopted(&self) -> bool {
        self.is_adopted
    }

    fn allocate(&self, size: u64, _: Memory) -> Result<Arc<dyn RawBuffer>> {
        let mut notes = self.desk.notes();
        if notes.bytes + size > CAPACITY {
            return Err(Error::OutOfMemory("the scribe is full".into()));
        }
        notes.allocations += 1;
        notes.bytes += size;
        Ok(Arc::new(Buffer(size, self.desk.clone())))
    }

    fn create_image(&self, _: Format, _: ImageShape) -> Result<Option<Arc<dyn RawImage>>> {
        Ok(Some(Arc::new(Image)))
    }

    fn load(&self, _: &Legalized, _: Option<&mut Vec<u8>>) -> Result<Arc<dyn RawKernel>> {
        Ok(Arc::new(Kernel))
    }

    fn record(&self, commands: &[Command], reuse: Reuse) -> Result<Arc<dyn RawBatch>> {
        let mut notes = self.desk.notes();
        let letter = |command: &Command| match command {
            Command::Dispatch { label, .. } => {
                notes.labels.extend(label.as_deref().map(String::from));
                'D'
            }
            Command::Copy { .. } => 'C',
            Command::Fill { .. } => 'F',
            Command::Timestamp => 'T',
            _ => '|',
        };
        let letters: String = commands.iter().map(letter).collect();
        if reuse == Reuse::Replayed {
            notes.replayable = letters.clone();
            notes.replayable_count += 1;
        }
        Ok(Arc::new(Batch(letters)))
    }

    fn submit(&self, batch: &Arc<dyn RawBatch>, _: bool) -> Result<Arc<dyn RawFence>> {
        let Batch(letters) = (&**batch as &dyn Any).downcast_ref().unwrap();
        let mut notes = self.desk.notes();
        notes.submitted.push(letters.clone());
        self.desk.changed.notify_all();
        Ok(Arc::new(Fence(notes.submitted.len(), self.desk.clone())))
    }
}
