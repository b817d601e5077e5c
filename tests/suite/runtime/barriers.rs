//! Where barriers go. A forgiving driver cannot show that, so a device here writes down what it is given.

use std::sync::{Arc, Mutex};

use anyspv::{Backend, DeviceInfo, DeviceKind, Error, Gpu, Legalized, Recorder, Result, Target};
use spirv_core::backend::{Command, Device, Memory, RawBatch, RawBuffer, RawFence, RawKernel, RawRange, downcast};

use super::{AXPY, axpy, load};

struct Scribe {
    info: DeviceInfo,
    /// The last batch: a letter for each command, and a bar for each barrier.
    notes: Mutex<String>,
}

struct Handle;

impl RawBuffer for Handle {}
impl RawKernel for Handle {}
impl RawBatch for Handle {}

impl Device for Scribe {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, _: u64, _: Memory) -> Result<Arc<dyn RawBuffer>> {
        Ok(Arc::new(Handle))
    }

    fn write(&self, _: &RawRange, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn read(&self, _: &RawRange, _: &mut [u8]) -> Result<()> {
        Err(Error::Driver("this device holds no data".into()))
    }

    fn load(&self, _: &Legalized) -> Result<Arc<dyn RawKernel>> {
        Ok(Arc::new(Handle))
    }

    fn record(&self, commands: &[Command], _: bool) -> Result<Arc<dyn RawBatch>> {
        let letter = |command: &Command| match command {
            Command::Dispatch { .. } => 'D',
            Command::Copy { .. } => 'C',
            Command::Fill { .. } => 'F',
            _ => '|',
        };
        *self.notes.lock().unwrap() = commands.iter().map(letter).collect();
        Ok(Arc::new(Handle))
    }

    fn submit(&self, _: &Arc<dyn RawBatch>) -> Result<Box<dyn RawFence>> {
        Err(Error::Driver("this device runs nothing".into()))
    }
}

#[test]
fn barriers_go_only_between_commands_that_conflict() -> Result<()> {
    let mut target = Target::vulkan_1_3();
    target.limits.workgroup_count = [10; 3];
    let info = DeviceInfo::new(Backend::Vulkan, "scribe", DeviceKind::Other, target);
    let gpu = Gpu::new(Scribe { info, notes: Mutex::default() });
    let notes = |record: &dyn Fn(&mut Recorder) -> Result<&mut Recorder>| {
        let mut recorder = gpu.record();
        record(&mut recorder).unwrap();
        recorder.finish().unwrap();
        downcast::<Scribe>(&gpu).unwrap().notes.lock().unwrap().clone()
    };
    let kernel = load(&gpu, AXPY);
    let (a, b, c) = (gpu.buffer(64)?, gpu.buffer(64)?, gpu.buffer(64)?);
    let step = |x, y| axpy(&kernel, 1, x, y);

    assert_eq!(notes(&|r| r.dispatch(step(&a, &b))?.dispatch(step(&a, &c))), "DD", "two reads");
    assert_eq!(notes(&|r| r.dispatch(step(&a, &b))?.dispatch(step(&b, &c))), "D|D", "a read after a write");
    assert_eq!(notes(&|r| r.dispatch(step(&a, &b))?.fill(&a, 0)), "D|F", "a write after a read");
    assert_eq!(notes(&|r| r.fill(&a, 0)?.fill(&b, 0)?.fill(&a, 1)?.copy(&b, &c)), "FF|FC", "two writes");
    assert_eq!(notes(&|r| r.dispatch(step(&a, &b).groups([25, 11]))), "DDDDDD", "the pieces of one dispatch");

    let part = |range: std::ops::Range<usize>| a.slice(range).unwrap();
    let apart = notes(&|r| r.fill(&part(0..8), 1)?.fill(&part(16..24), 1)?.fill(&part(8..16), 1)?.fill(&part(7..8), 1));
    assert_eq!(apart, "FFF|F");
    let nested =
        notes(&|r| r.copy(&part(0..32), &b.slice(..32)?)?.copy(&part(4..5), &c.slice(..1)?)?.fill(&part(31..40), 1));
    assert_eq!(nested, "CC|F");
    let bytes = a.cast::<u8>()?;
    assert_eq!(notes(&|r| r.fill(&bytes.slice(0..1)?, 1)?.fill(&bytes.slice(3..4)?, 1)), "C|C", "one word");
    Ok(())
}
