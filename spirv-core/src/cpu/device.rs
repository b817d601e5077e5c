//! The interpreter as a backend.

use std::any::Any;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::Config;
use super::buffer::{self, ADDRESS_BITS, Bytes, Heap};
use super::check::Checker;
use super::code::{Code, decode};
use super::finding::Log;
use super::queue::Queue;
use super::run::Launch;
use crate::backend::{
    Backend, Command, Device, DeviceInfo, DeviceKind, Groups, Memory, RawBatch, RawBuffer, RawFence, RawKernel,
    RawRange, Reuse,
};
use crate::host::HAS_THREADS;
use crate::{Error, Legalized, Result, Target, legalized};

/// Invocations in a workgroup.
const LANES: u32 = 8192;
/// Bytes of registers and private memory in a workgroup. Checking allows an eighth, as it shadows each byte with eight.
const LANE_BYTES: usize = 1 << 30;

pub struct Cpu {
    info: DeviceInfo,
    pub queue: Arc<Queue>,
    runner: Arc<Runner>,
    /// Staging memory is the host's own, so it counts against no limit and has no address in a kernel.
    staging: Arc<Heap>,
}

/// What the queue's thread needs.
struct Runner {
    config: Config,
    heap: Arc<Heap>,
    /// `Some` in checking mode.
    log: Option<Arc<Log>>,
    /// The device's own, so that a caller who waits for it on rayon's global threads cannot starve it.
    helpers: OnceLock<Option<ThreadPool>>,
}

struct Kernel(Arc<Code>);

struct Batch(Vec<Task>);

enum Task {
    Dispatch { code: Arc<Code>, buffers: Vec<Bytes>, push: Vec<AtomicU32>, groups: Counts },
    Copy { source: Bytes, destination: Bytes },
    Fill { destination: Bytes, word: u32 },
    Timestamp,
}

/// The workgroups of a dispatch.
enum Counts {
    Direct([u32; 3]),
    Indirect(Bytes),
}

impl RawKernel for Kernel {}

impl RawBatch for Batch {}

struct Buffer(Bytes);

impl RawBuffer for Buffer {
    fn address(&self) -> Option<u64> {
        Some(buffer::address(self.0.storage.number))
    }

    fn is_mapped(&self) -> bool {
        true
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.0.read(offset, bytes);
        Ok(())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.0.write(offset, bytes);
        Ok(())
    }
}

fn own<T: Any + Send + Sync>(handle: Arc<dyn Any + Send + Sync>) -> Result<Arc<T>> {
    handle.downcast().map_err(|_| Error::internal("cpu", "a handle of another backend"))
}

fn bytes(range: &RawRange) -> Result<Bytes> {
    Ok(Bytes {
        storage: own::<Buffer>(range.buffer.clone())?.0.storage.clone(),
        offset: range.offset,
        size: range.size,
    })
}

impl Cpu {
    pub fn describe(config: &Config) -> DeviceInfo {
        let mut target = Target::reference();
        let mut limits = config.limits.clone();
        limits.workgroup_size = limits.workgroup_size.map(|size| size.min(LANES));
        limits.workgroup_invocations = limits.workgroup_invocations.min(LANES);
        limits.buffer_size = limits.buffer_size.min(config.memory_limit).min(1 << (ADDRESS_BITS - 2));
        limits.usual_subgroup_sizes = config.subgroup_size..=config.subgroup_size;
        target.limits = limits;
        let mut info = DeviceInfo::new(Backend::Cpu, "reference interpreter", DeviceKind::Software, target);
        info.driver = concat!("anyspv ", env!("CARGO_PKG_VERSION")).into();
        info.subgroup_size = Some(config.subgroup_size);
        info
    }

    pub fn new(config: Config, log: Option<Arc<Log>>) -> Result<Self> {
        let info = Self::describe(&config);
        let runner = Runner { heap: Heap::new(config.memory_limit), config, log, helpers: OnceLock::new() };
        Ok(Self { info, queue: Arc::new(Queue::start()?), runner: Arc::new(runner), staging: Heap::new(u64::MAX) })
    }
}

impl Device for Cpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn is_adopted(&self) -> bool {
        false
    }

    fn allocate(&self, size: u64, memory: Memory) -> Result<Arc<dyn RawBuffer>> {
        let heap = if matches!(memory, Memory::Upload | Memory::Readback) { &self.staging } else { &self.runner.heap };
        Ok(Arc::new(Buffer(Bytes { storage: heap.allocate(size)?, offset: 0, size })))
    }

    fn load(&self, legalized: &Legalized, _: Option<&mut Vec<u8>>) -> Result<Arc<dyn RawKernel>> {
        let legalized::Code::Reference(program) = &legalized.code else {
            return Err(Error::internal("cpu", "the code was legalized for another target"));
        };
        let physical = legalized.reflection().needs_trust.is_some();
        let (subgroup_size, checking) = (self.runner.config.subgroup_size, self.runner.log.is_some());
        let subgroup_size = legalized.reflection().subgroup_size.unwrap_or(subgroup_size);
        let code = decode(program, legalized.slots(), subgroup_size, physical, checking)?;
        let lane_bytes = (code.registers.len() * 8 + code.regions.private_words * 4).saturating_mul(code.lanes);
        Error::check_limit(
            "the private memory of one workgroup, in bytes,",
            lane_bytes,
            LANE_BYTES >> if checking { 3 } else { 0 },
        )?;
        Ok(Arc::new(Kernel(Arc::new(code))))
    }

    fn record(&self, commands: &[Command], _: Reuse) -> Result<Arc<dyn RawBatch>> {
        let mut tasks = Vec::with_capacity(commands.len());
        for command in commands {
            tasks.push(match command {
                Command::Dispatch { kernel, buffers, push, groups, .. } => Task::Dispatch {
                    code: own::<Kernel>(kernel.clone())?.0.clone(),
                    buffers: buffers.iter().map(bytes).collect::<Result<_>>()?,
                    push: push.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word).into()).collect(),
                    groups: match groups {
                        Groups::Direct(groups) => Counts::Direct(*groups),
                        Groups::Indirect(range) => Counts::Indirect(bytes(range)?),
                    },
                },
                Command::Copy { source, destination } => {
                    Task::Copy { source: bytes(source)?, destination: bytes(destination)? }
                }
                Command::Fill { destination, word } => Task::Fill { destination: bytes(destination)?, word: *word },
                Command::Timestamp => Task::Timestamp,
                Command::Barrier => continue,
                Command::CopyImage { .. } | Command::ClearImage { .. } => {
                    return Err(Error::internal("cpu", "an image of another backend"));
                }
            });
        }
        Ok(Arc::new(Batch(tasks)))
    }

    fn submit(&self, batch: &Arc<dyn RawBatch>, _: bool) -> Result<Arc<dyn RawFence>> {
        let (batch, runner) = (own::<Batch>(batch.clone())?, self.runner.clone());
        Ok(Arc::new(self.queue.submit(move || runner.run(&batch.0))?))
    }
}

impl Runner {
    /// Gives the timestamps.
    fn run(&self, tasks: &[Task]) -> Result<Vec<Duration>> {
        let mut stamps = Vec::new();
        for task in tasks {
            match task {
                Task::Copy { source, destination } => destination.copy_from(source),
                Task::Fill { destination, word } => destination.fill(*word),
                Task::Timestamp => stamps.extend(HAS_THREADS.then(Instant::now)),
                Task::Dispatch { code, buffers, push, groups } => self.dispatch(code, buffers, push, groups)?,
            }
        }
        Ok(stamps.iter().map(|&stamp| stamp - stamps[0]).collect())
    }

    fn dispatch(&self, code: &Arc<Code>, buffers: &[Bytes], push: &[AtomicU32], groups: &Counts) -> Result<()> {
        let groups = match groups {
            Counts::Direct(groups) => *groups,
            Counts::Indirect(counts) => {
                let mut groups = [0; 3];
                counts.read(0, bytemuck::cast_slice_mut(&mut groups));
                groups.map(u32::from_le)
            }
        };
        if groups.contains(&0) {
            return Ok(());
        }
        let addressable = if code.physical { self.heap.snapshot() } else { Vec::new() };
        let launch = Launch::new(code, buffers, push, groups, addressable, self.config.step_budget);
        match &self.log {
            Some(log) => launch.check(&mut Checker::new(code.clone(), groups, log.clone())),
            None => launch.run(|| self.helpers()),
        }
    }

    /// Threads to work beside the queue's own, unless there is one core or the system grants none.
    fn helpers(&self) -> Option<&ThreadPool> {
        let start = || {
            let count = std::thread::available_parallelism().ok()?.get() - 1;
            let pool = ThreadPoolBuilder::new().num_threads(count).thread_name(|index| format!("anyspv-cpu-{index}"));
            (count > 0).then(|| pool.build().ok()).flatten()
        };
        self.helpers.get_or_init(start).as_ref()
    }
}
