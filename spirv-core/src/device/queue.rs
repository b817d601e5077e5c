//! A device's queue: gathers commands into submissions, and bounds the work in flight.
//!
//! A submission costs as much as several dispatches, so small commands are held back to share one. They go when there
//! are enough of them, when a large one follows, when somebody waits, or else after a short delay, from the `worker`.
//! A fence that is still held then ends its submission, so that it never waits for later work.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::task::Waker;
use std::thread::JoinHandle;
use std::time::Duration;

use super::backend::{Backend, Command, Device, DeviceInfo, DeviceKind, Memory, RawBatch, Reuse};
use super::completion::{Outcome, Resources, Submission, Wait, Work};
use super::hazards::{Hazards, Touch};
use super::kernel::Program;
use super::log::Delivery;
use super::pool::{Allocation, Pool};
use super::{exit, lock, worker};
use crate::host::{HAS_THREADS, Stopwatch};
use crate::{Error, Result};

/// This many commands make a submission without delay.
const SHARED_COMMANDS: usize = 64;
/// Past this many unfinished commands, or bytes of staging memory in use, a call waits, so that memory stays flat.
const MAX_LOAD: usize = 4096;
const MAX_STAGED_BYTES: u64 = 1 << 30;
/// What a submission to an application's queue counts as, since nothing else bounds their number.
const ADOPTED_LOAD: usize = 32;
/// The size from which a software device's buffer is first tried on the process's own heap.
const PROBED_SIZE: u64 = 1 << 20;
/// What a driver or its allocator may take beyond the size that it is asked for.
const DRIVER_BLOCK: usize = 256 << 20;

/// Commands that are queued as one, with barriers among them but none before.
#[derive(Default)]
pub(super) struct Operation {
    pub commands: Vec<Command>,
    pub touches: Vec<Touch>,
    /// Whether it may touch buffers that it does not name.
    pub is_unbounded: bool,
    /// Whether it takes long enough to be worth a submission of its own.
    pub is_large: bool,
    pub staging: Option<Arc<Allocation>>,
    pub delivery: Option<Delivery>,
}

/// The memory that some work uses and the host may use in place too.
#[derive(Default)]
pub(super) struct Reach {
    pub mapped: Vec<Arc<Allocation>>,
    pub is_unbounded: bool,
}

impl Reach {
    pub fn add(&mut self, allocation: &Arc<Allocation>) {
        if allocation.is_mapped {
            self.mapped.push(allocation.clone());
        }
    }
}

/// What a user's handles share. Dropping the last ends the worker.
pub(super) struct Queue {
    pub shared: Arc<Shared>,
    /// `None` inside if the system granted no thread.
    worker: OnceLock<Option<JoinHandle<()>>>,
    /// The kernel that turns a count on the device into workgroups.
    pub sizer: OnceLock<Arc<Program>>,
    pub cache_folder: Mutex<Option<PathBuf>>,
}

/// What the worker shares with them.
pub(super) struct Shared {
    device: Box<dyn Device>,
    pub pool: Arc<Pool>,
    /// Whether commands may be held back. An application's own work could overtake them, and the CPU device gains nothing.
    pub shares_submissions: bool,
    pub state: Mutex<State>,
    pub wake_worker: Condvar,
    pub on_print: Mutex<Option<super::prints::Callback>>,
    /// Held while submissions are completed, so that they complete in order.
    pub completing: Mutex<()>,
    /// The serial of the last submission that is complete.
    pub finished: AtomicU64,
    /// Held for writing while the host uses a buffer in place, and for reading while work on such a buffer is queued.
    host_access: RwLock<()>,
}

#[derive(Default)]
pub(super) struct State {
    /// The commands that are held back, how many they are, and what those since their last barrier touch.
    pub open: VecDeque<Segment>,
    open_count: usize,
    hazards: Hazards,
    pub in_flight: VecDeque<Work>,
    max_in_flight: usize,
    /// The futures to wake when each submission is complete.
    pub wakers: BTreeMap<u64, Vec<Waker>>,
    /// Submissions are numbered from 1.
    pub last_serial: u64,
    /// The last submission that may touch buffers which it does not name.
    last_unbounded: u64,
    /// The worker completes submissions up to this one, as a future or a print needs that.
    pub watched: u64,
    /// The last submission for which a wait has timed out.
    pub overdue: u64,
    /// The commands in flight, and the staging memory of those and of the ones held back.
    pub load: usize,
    pub staged_bytes: u64,
    /// Failures that the next read reports, unless a fence has.
    pub failures: Vec<Arc<Outcome>>,
    /// Why no more work can be queued.
    pub broken: Option<Error>,
    /// Whether the device is gone, so that the work in flight will never end and touches nothing.
    pub is_lost: bool,
    pub worker_sleeps: bool,
    pub is_closed: bool,
}

/// What is held back: a recorded batch, or commands up to a point for which a fence was held when more came.
pub(super) struct Segment {
    pub submission: Arc<Submission>,
    pub since: Stopwatch,
    batch: Option<Arc<dyn RawBatch>>,
    commands: Vec<Command>,
    count: usize,
    resources: Resources,
}

impl Segment {
    fn takes_more(&self) -> bool {
        self.batch.is_none() && self.count < SHARED_COMMANDS
    }

    fn is_awaited(&self) -> bool {
        Arc::strong_count(&self.submission) > 1
    }

    fn absorb(&mut self, mut next: Self) {
        self.submission = next.submission;
        self.commands.append(&mut next.commands);
        self.count += next.count;
        self.resources.staging.append(&mut next.resources.staging);
        self.resources.deliveries.append(&mut next.resources.deliveries);
    }
}

impl State {
    pub fn has_room(&self) -> bool {
        self.in_flight.len() < self.max_in_flight
    }

    fn is_overloaded(&self) -> bool {
        self.load + self.open_count >= MAX_LOAD || self.staged_bytes >= MAX_STAGED_BYTES
    }

    /// The work in flight that ends no sooner than the submission with this serial, which may have joined a later one.
    pub fn work_for(&mut self, serial: u64) -> Option<&mut Work> {
        let index = self.in_flight.partition_point(|work| work.submission.serial < serial);
        self.in_flight.get_mut(index.min(self.in_flight.len().checked_sub(1)?))
    }

    fn new_segment(&mut self) -> Segment {
        self.last_serial += 1;
        let (submission, since) = (Arc::new(Submission::new(self.last_serial)), Stopwatch::start());
        Segment { submission, since, batch: None, commands: Vec::new(), count: 0, resources: Resources::default() }
    }

    pub fn lose(&mut self, error: Error) {
        self.broken.get_or_insert(error);
        self.is_lost = true;
    }
}

impl Queue {
    pub fn new(device: Box<dyn Device>) -> Arc<Self> {
        let info = device.info();
        let pooled_bytes = match info.kind {
            // The system's allocator gives zeroed pages faster than we could clear them.
            _ if info.backend == Backend::Cpu => 0,
            // A sort of a gibibyte of keys needs as much again, and a little more.
            DeviceKind::Discrete => 4 << 30,
            _ => 256 << 20,
        };
        let shares_submissions = HAS_THREADS && !device.is_adopted() && info.backend != Backend::Cpu;
        let max_in_flight = if shares_submissions { device.max_in_flight().max(1) } else { usize::MAX };
        let shared = Shared {
            shares_submissions,
            device,
            pool: Pool::new(pooled_bytes),
            state: Mutex::new(State { max_in_flight, ..State::default() }),
            wake_worker: Condvar::new(),
            on_print: Mutex::default(),
            completing: Mutex::default(),
            finished: AtomicU64::new(0),
            host_access: RwLock::default(),
        };
        let (worker, sizer, cache_folder) = Default::default();
        Arc::new(Self { shared: Arc::new(shared), worker, sizer, cache_folder })
    }

    /// Starts the worker if it has not been, and says whether there is one.
    pub fn has_worker(&self) -> bool {
        self.worker.get_or_init(|| worker::start(self.shared.clone())).is_some()
    }

    /// The right to queue work that reaches this memory, with no other thread's work in between.
    pub fn turn<'a>(&'a self, reach: &'a Reach) -> Result<Turn<'a>> {
        loop {
            let needs_host = reach.is_unbounded || !reach.mapped.is_empty();
            let host = needs_host.then(|| self.host_access.read().unwrap_or_else(PoisonError::into_inner));
            let state = lock(&self.state);
            if let Some(error) = &state.broken {
                return Err(error.clone());
            }
            if !HAS_THREADS || !state.is_overloaded() {
                return Ok(Turn { queue: self, reach, state, host, has_appended: false, is_urgent: false });
            }
            let oldest = state.in_flight.front().map_or(state.last_serial, |work| work.submission.serial);
            drop((state, host));
            self.wait_for(oldest, Duration::MAX, Wait::Busy)?;
        }
    }

    pub fn enqueue(&self, operation: Operation, reach: &Reach) -> Result<Arc<Submission>> {
        let mut turn = self.turn(reach)?;
        let submission = turn.append(operation)?;
        turn.end();
        Ok(submission)
    }
}

impl Deref for Queue {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let may_never_end = !self.is_finished(lock(&self.state).overdue);
        let is_idle = (!may_never_end || self.device.is_adopted()) && self.drain().is_ok();
        self.pool.close();
        if !is_idle && !self.has_worker() {
            // Nothing may be freed while work uses it.
            std::mem::forget(self.shared.clone());
        }
        lock(&self.state).is_closed = true;
        self.wake_worker.notify_one();
        // Otherwise the worker frees the device, once the work is done. An application may destroy its own at once.
        let can_join = |worker: &JoinHandle<()>| {
            is_idle && worker.thread().id() != std::thread::current().id() && !exit::is_exiting()
        };
        if let Some(worker) = self.worker.take().flatten().filter(can_join) {
            _ = worker.join();
        }
    }
}

/// Exclusive use of the queue.
pub(super) struct Turn<'a> {
    queue: &'a Queue,
    reach: &'a Reach,
    state: MutexGuard<'a, State>,
    host: Option<RwLockReadGuard<'a, ()>>,
    has_appended: bool,
    /// Whether it has added work that should not be held back.
    is_urgent: bool,
}

impl Turn<'_> {
    pub fn append(&mut self, operation: Operation) -> Result<Arc<Submission>> {
        let Operation { mut commands, touches, is_unbounded, is_large, staging, delivery } = operation;
        let state = &mut *self.state;
        let is_same_call = std::mem::replace(&mut self.has_appended, true);
        let joins = state.open.back().is_some_and(|last| last.takes_more() && (is_same_call || !last.is_awaited()));
        let mut segment = joins.then(|| state.open.pop_back()).flatten().unwrap_or_else(|| state.new_segment());
        if state.hazards.add(&touches, is_unbounded) {
            segment.commands.push(Command::Barrier);
        }
        let count = commands.len().max(1);
        segment.commands.append(&mut commands);
        state.staged_bytes += staging.as_ref().map_or(0, |staging| staging.size);
        segment.resources.staging.extend(staging);
        if delivery.as_ref().is_some_and(Delivery::calls_back) && self.queue.has_worker() {
            state.watched = segment.submission.serial;
            self.queue.wake_worker.notify_one();
        }
        segment.resources.deliveries.extend(delivery);
        self.push(segment, count, is_large)
    }

    /// Queues a batch that was recorded before.
    pub fn submit(&mut self, batch: &Arc<dyn RawBatch>, is_timed: bool) -> Result<Arc<Submission>> {
        let mut segment = self.state.new_segment();
        (segment.batch, segment.resources.is_timed) = (Some(batch.clone()), is_timed);
        self.push(segment, 1, true)
    }

    fn push(&mut self, mut segment: Segment, added: usize, is_urgent: bool) -> Result<Arc<Submission>> {
        let (queue, state, submission) = (self.queue, &mut *self.state, segment.submission.clone());
        segment.count += added;
        state.open_count += added;
        state.open.push_back(segment);
        for allocation in &self.reach.mapped {
            allocation.last_use.store(submission.serial, Ordering::Release);
        }
        // A read on the CPU device reports a kernel that was stopped, so it waits for them all.
        if self.reach.is_unbounded || queue.info().backend == Backend::Cpu {
            state.last_unbounded = submission.serial;
        }

        if !(queue.shares_submissions && queue.has_worker()) {
            self.is_urgent = true;
            queue.flush_one(state, u64::MAX)?;
            return Ok(submission);
        }
        self.is_urgent |= is_urgent;
        while !state.open.is_empty() && (is_urgent || state.open_count >= SHARED_COMMANDS) && state.has_room() {
            self.is_urgent = true;
            queue.flush_one(state, u64::MAX)?;
        }
        if !state.open.is_empty() && std::mem::take(&mut state.worker_sleeps) {
            queue.wake_worker.notify_one();
        }
        Ok(submission)
    }

    /// Releases the queue, and then what earlier work no longer needs.
    pub fn end(self) {
        drop((self.state, self.host));
        if !HAS_THREADS {
            worker::complete_later(self.queue.shared.clone());
        } else if self.is_urgent {
            self.queue.retire();
        }
    }
}

impl Shared {
    pub fn device(&self) -> &dyn Device {
        &*self.device
    }

    pub fn info(&self) -> &DeviceInfo {
        self.device.info()
    }

    /// Submits what was held back, up to the submission with this serial, and says whether there was room for it all.
    pub fn flush_through(&self, state: &mut State, serial: u64) -> bool {
        while state.open.front().is_some_and(|segment| segment.submission.serial <= serial) {
            if !state.has_room() {
                return false;
            }
            // A failure is the submission's outcome.
            _ = self.flush_one(state, serial);
        }
        true
    }

    /// Makes one submission of what was held back, up to the first fence that is held, and not past `last_serial`.
    pub fn flush_one(&self, state: &mut State, last_serial: u64) -> Result<()> {
        let _span = tracing::trace_span!("submit").entered();
        let Some(mut segment) = state.open.pop_front() else { return Ok(()) };
        while segment.takes_more()
            && !segment.is_awaited()
            && segment.submission.serial < last_serial
            && state.open.front().is_some_and(|next| next.batch.is_none())
            && let Some(next) = state.open.pop_front()
        {
            segment.absorb(next);
        }
        let Segment { submission, batch, commands, count, resources, .. } = segment;
        state.open_count -= count;
        if state.open.is_empty() {
            state.hazards = Hazards::default();
        }

        let staged_bytes = resources.staging.iter().map(|staging| staging.size).sum();
        let sent = state.broken.clone().map_or(Ok(()), Err).and_then(|()| {
            let batch = batch.map_or_else(|| self.record(&commands), Ok)?;
            Ok((self.device.submit(&batch, state.in_flight.is_empty())?, batch))
        });
        match sent {
            Ok((fence, batch)) => {
                let load = if self.device.is_adopted() { count.max(ADOPTED_LOAD) } else { count };
                state.load += load;
                state.in_flight.push_back(Work {
                    submission,
                    fence,
                    resources: Some((batch, resources)),
                    load,
                    staged_bytes,
                });
                Ok(())
            }
            Err(error) => {
                state.staged_bytes -= staged_bytes;
                submission.outcome.set(Err(error.clone()));
                if state.broken.is_none() && matches!(error, Error::DeviceLost(_)) {
                    state.lose(error.clone());
                } else if self.shares_submissions {
                    // Calls that have returned counted on these commands, even to zero their memory.
                    state
                        .broken
                        .get_or_insert(Error::DeviceLost(format!("queued work could not be submitted: {error}")));
                }
                Err(error)
            }
        }
    }

    fn record(&self, commands: &[Command]) -> Result<Arc<dyn RawBatch>> {
        match self.device.record(commands, Reuse::Once) {
            Err(Error::OutOfMemory(_)) => {
                self.pool.clear();
                self.device.record(commands, Reuse::Once)
            }
            first => first,
        }
    }

    /// Whether all work is known to have ended, on a device that can take more.
    pub fn is_idle(&self) -> bool {
        let state = lock(&self.state);
        state.broken.is_none() && self.is_finished(state.last_serial)
    }

    /// Waits for all that has been queued so far.
    pub fn drain(&self) -> Result<()> {
        let last = lock(&self.state).last_serial;
        self.wait_for(last, Duration::MAX, Wait::Busy).map(drop)
    }

    /// The last submission that may touch a mapped buffer.
    pub fn last_use(&self, allocation: &Allocation) -> u64 {
        lock(&self.state).last_unbounded.max(allocation.last_use.load(Ordering::Acquire))
    }

    /// The right to use a mapped buffer in place, if no work uses it. None can be queued until the right is dropped.
    pub fn borrow_if_idle(&self, allocation: &Allocation) -> Option<RwLockWriteGuard<'_, ()>> {
        let exclusive = self.host_access.write().unwrap_or_else(PoisonError::into_inner);
        self.is_finished(self.last_use(allocation)).then_some(exclusive)
    }

    /// Memory with any contents.
    pub fn allocate(&self, size: u64, memory: Memory) -> Result<Arc<Allocation>> {
        let reused = self.pool.take(size, memory).or_else(|| {
            // Finished work may still hold staging memory, or be all that holds buffers that were dropped.
            self.retire();
            self.pool.take(size, memory)
        });
        if let Some(allocation) = reused {
            return Ok(allocation);
        }
        Ok(self.pool.manage(self.with_room(size, |device| device.allocate(size, memory))?, size, memory))
    }

    /// Makes something that takes about `size` bytes. If there is no room, frees what it can and tries once more.
    pub fn with_room<T>(&self, size: u64, create: impl Fn(&dyn Device) -> Result<T>) -> Result<T> {
        let attempt = || self.probe_heap(size).and_then(|()| create(self.device()));
        attempt().or_else(|error| match error {
            Error::OutOfMemory(_) => {
                self.drain()?;
                self.pool.clear();
                attempt()
            }
            other => Err(other),
        })
    }

    /// A software driver takes the process's own memory, and lavapipe crashes when it gets none.
    fn probe_heap(&self, size: u64) -> Result<()> {
        if HAS_THREADS && self.info().kind == DeviceKind::Software && size >= PROBED_SIZE {
            let with_margin = usize::try_from(size).unwrap_or(usize::MAX).saturating_add(DRIVER_BLOCK);
            if std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(with_margin).is_err() {
                return Err(Error::OutOfMemory(format!("the process has no room for a buffer of {size} bytes")));
            }
        }
        Ok(())
    }
}
