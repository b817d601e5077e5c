//! Turns checked commands into a backend's, with a barrier wherever one depends on another.

use std::sync::Arc;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::backend::{Command, Groups, Memory, RawBuffer, RawRange};
use super::buffer::{Span, check_owner};
use super::completion::Outcome;
use super::dispatch::Size;
use super::hazards::{Hazards, Touch};
use super::kernel::Constants;
use super::launch::{Argument, Launch};
use super::log::{Log, status};
use super::pool::Allocation;
use super::queue::{Operation, Queue, Reach, Turn};
use super::scratch::Scratch;
use super::{Buffer, Dispatch, Fence, Image, indirect};
use crate::printing::{self, Format};
use crate::{Error, Feature, Result};

/// About how many bytes of a pattern are uploaded to fill what [`Command::Fill`] cannot.
const PATTERN_BYTES: u64 = 1 << 20;
/// From these sizes a command outlasts a submission, and is not held back.
pub(super) const LARGE_BYTES: u64 = 4 << 20;
const LARGE_INVOCATIONS: u64 = 1 << 18;

/// A command as a user gives it.
#[derive(Clone)]
pub(super) enum Step {
    Dispatch(Dispatch),
    Copy { source: Span, destination: Span },
    Fill { destination: Span, element: Vec<u8> },
    CopyImage { source: Image, destination: Image },
    FillImage { destination: Image, texel: Vec<u8> },
}

/// Where a copy of a dispatch's block of constants lies.
#[derive(Clone, Copy)]
pub(super) enum Site {
    /// In the `push` of this command.
    Push(usize),
    /// At this offset in [`Plan::data`].
    Data(usize),
}

pub(super) struct Planner<'a> {
    pub queue: &'a Arc<Queue>,
    pub plan: &'a mut Plan,
}

/// Commands, with all that they need. A step that is refused adds none that has any effect.
#[derive(Default)]
pub(super) struct Plan {
    pub operation: Operation,
    pub reach: Reach,
    pub constants: Constants,
    /// Constants and patterns that the commands read. Their ranges name `Pending` until the plan is finished.
    pub data: Vec<u8>,
    pub data_buffer: Option<Span>,
    /// Where the last dispatch's constants are.
    pub sites: Vec<Site>,
    pub scratch: Scratch,
    hazards: Hazards,
    status: Option<Log>,
    prints: Option<Log>,
    /// Buffers of our own, which must stay out of the pool for as long as the commands can be queued.
    temporaries: Vec<Arc<Allocation>>,
}

/// Stands for the buffer that will hold [`Plan::data`].
struct Pending;

impl RawBuffer for Pending {
    fn read(&self, _: u64, _: &mut [u8]) -> Result<()> {
        Err(Error::internal("plan", "a buffer is read before it exists"))
    }

    fn write(&self, _: u64, _: &[u8]) -> Result<()> {
        Err(Error::internal("plan", "a buffer is written before it exists"))
    }
}

/// Queues one step.
pub(super) fn run(queue: &Arc<Queue>, step: &Step) -> Result<Fence> {
    let mut plan = Plan::default();
    plan.add(queue, step)?;
    run_once(queue, plan)
}

/// Queues the commands of a plan as one operation.
pub(super) fn run_once(queue: &Arc<Queue>, mut plan: Plan) -> Result<Fence> {
    plan.finish(queue)?;
    let (operation, fetches) = (std::mem::take(&mut plan.operation), plan.fetch_logs()?);
    let mut turn = queue.turn(&plan.reach)?;
    let mut fence = Fence::new(queue, turn.append(operation)?, None);
    fetches.append_to(&mut turn, &mut fence)?;
    turn.end();
    Ok(fence)
}

/// The copies that bring a plan's logs to the host after one run of it.
pub(super) struct Fetches(Vec<(Operation, Arc<Outcome>)>);

impl Fetches {
    pub fn append_to(self, turn: &mut Turn, fence: &mut Fence) -> Result<()> {
        for (copy, outcome) in self.0 {
            fence.extend(turn.append(copy)?);
            fence.fail_with(outcome);
        }
        Ok(())
    }
}

impl Step {
    pub fn copy<T: Pod>(source: &Buffer<T>, destination: &Buffer<T>) -> Result<Self> {
        if source.len() != destination.len() {
            return Err(Error::Argument(format!(
                "the source of the copy has {} elements and its destination {}",
                source.len(),
                destination.len()
            )));
        }
        Ok(Self::Copy { source: source.span.clone(), destination: destination.span.clone() })
    }

    pub fn fill<T: Pod>(destination: &Buffer<T>, value: T) -> Self {
        Self::Fill { destination: destination.span.clone(), element: bytemuck::bytes_of(&value).to_vec() }
    }
}

impl Plan {
    pub fn new(constants: Constants) -> Self {
        Self { constants, ..Self::default() }
    }

    pub fn add(&mut self, queue: &Arc<Queue>, step: &Step) -> Result<()> {
        self.sites.clear();
        self.scratch.end_step();
        let mut planner = Planner { queue, plan: self };
        match step {
            Step::Dispatch(dispatch) => planner.dispatch(dispatch),
            Step::Copy { source, destination } => planner.copy(source, destination),
            Step::Fill { destination, element } => planner.fill(destination, element),
            Step::CopyImage { source, destination } => planner.copy_image(source, destination),
            Step::FillImage { destination, texel } => planner.fill_image(destination, texel),
        }
    }

    /// Adds a timestamp, for which all earlier commands end.
    pub fn add_timestamp(&mut self) {
        self.order(&[], true);
        self.operation.commands.push(Command::Timestamp);
        self.hazards = Hazards::default();
    }

    /// Queues the upload of `data`, and points the commands at it.
    pub fn finish(&mut self, queue: &Arc<Queue>) -> Result<()> {
        if self.data.is_empty() {
            return Ok(());
        }
        let data = Span::with_bytes(queue, &self.data)?;
        let ranges = self.operation.commands.iter_mut().flat_map(|command| match command {
            Command::Dispatch { buffers, .. } => buffers.as_mut_slice(),
            Command::Copy { source, .. } => std::slice::from_mut(source),
            Command::Fill { .. } | Command::CopyImage { .. } | Command::ClearImage { .. } => &mut [],
            Command::Barrier | Command::Timestamp => &mut [],
        });
        for range in ranges.filter(|range| range.downcast::<Pending>().is_some()) {
            range.buffer = data.allocation.raw.clone();
        }
        self.operation.touches.push(Touch::new(&data.whole(), false));
        self.reach.add(&data.allocation);
        self.data_buffer = Some(data);
        Ok(())
    }

    pub fn fetch_logs(&self) -> Result<Fetches> {
        self.prints.iter().chain(&self.status).map(Log::fetch).collect::<Result<_>>().map(Fetches)
    }

    /// Adds a barrier if a command with these touches needs one.
    pub fn order(&mut self, touches: &[Touch], is_unbounded: bool) {
        if self.hazards.add(touches, is_unbounded) {
            self.operation.commands.push(Command::Barrier);
        }
        self.operation.touches.extend_from_slice(touches);
    }
}

impl Planner<'_> {
    fn dispatch(&mut self, dispatch: &Dispatch) -> Result<()> {
        let Some(launch) = Launch::new(dispatch, self.queue, self.plan.constants, &mut self.plan.scratch)? else {
            return Ok(());
        };
        let code = &launch.compiled.code;
        let logs = launch.arguments.iter().any(|argument| matches!(argument, Argument::Log));
        let log = if logs { Some(self.status()?.whole()) } else { None };
        let is_printing = launch.arguments.iter().any(|argument| matches!(argument, Argument::Prints));
        let prints = if is_printing { Some(self.prints(&code.layout.formats)?) } else { None };
        let counted = match &dispatch.size {
            Some(Size::Counted { counts, per_group }) => Some(self.size_on_device(dispatch, counts, *per_group)?),
            _ => None,
        };
        self.plan.sites.clear();
        for span in dispatch.bound.iter().flatten().flatten() {
            self.plan.reach.add(&span.allocation);
        }

        let copies = launch.arguments.iter().filter_map(|argument| match argument {
            Argument::StandIn { buffer, copy_of: Some(span), written } => {
                let size = span.size.min(buffer.size);
                Some((span.part(0, size), buffer.part(0, size), *written))
            }
            _ => None,
        });
        for (original, copy, _) in copies.clone() {
            self.push_copy(original, copy);
        }

        for span in launch.images.buffers() {
            self.plan.reach.add(&span.allocation);
        }
        // Even an image that is only written is copied in, as the code may leave some texels as they are.
        for (image, mirror, _) in launch.images.mirrors() {
            self.copy_image(image, mirror)?;
        }

        let mut touches: SmallVec<[Touch; 8]> = launch.images.touches().collect();
        touches.extend(log.iter().chain(&prints).map(|log| Touch::new(log, true)));
        touches.extend(counted.iter().map(|counts| Touch::new(counts, false)));
        for argument in &launch.arguments {
            match argument {
                Argument::Buffer { range, written } => touches.push(Touch::new(range, *written)),
                Argument::StandIn { buffer, written, .. } => {
                    touches.push(Touch::new(&buffer.whole(), *written));
                    self.hold(buffer);
                }
                Argument::Constants { .. } | Argument::Table(_) | Argument::Log | Argument::Prints => {}
            }
        }
        let is_unbounded = code.reflection().features.contains(Feature::PhysicalAddresses);
        self.plan.order(&touches, is_unbounded);
        self.plan.operation.is_unbounded |= is_unbounded;
        self.plan.reach.is_unbounded |= is_unbounded;
        self.plan.operation.is_large |= launch.invocations() >= LARGE_INVOCATIONS;

        for (groups, mut push) in launch.pieces() {
            let mut site = Site::Push(self.plan.operation.commands.len());
            let buffers = launch.arguments.iter().filter_map(|argument| match argument {
                Argument::Buffer { range, .. } => Some(range.clone()),
                Argument::StandIn { buffer, .. } => Some(buffer.whole()),
                Argument::Table(table) => Some(self.stage(table, 0)),
                Argument::Log => log.clone(),
                Argument::Prints => prints.clone(),
                Argument::Constants { size } => {
                    let range = self.stage(&push, *size as usize);
                    site = Site::Data(range.offset as usize);
                    Some(range)
                }
            });
            let (buffers, handles) = (buffers.collect(), launch.handles.clone());
            push.truncate(code.push_size() as usize);
            let (kernel, label) = (launch.compiled.raw.clone(), dispatch.label.clone());
            let groups = counted.clone().map_or(Groups::Direct(groups), Groups::Indirect);
            self.plan.operation.commands.push(Command::Dispatch { kernel, buffers, handles, push, groups, label });
            self.plan.sites.push(site);
        }

        for (original, copy, _) in copies.filter(|&(.., written)| written) {
            self.push_copy(copy, original);
        }
        for (image, mirror, _) in launch.images.mirrors().filter(|&(.., written)| written) {
            self.copy_image(mirror, image)?;
        }
        Ok(())
    }

    /// Adds the commands that check a count on the device, and gives the range in which they leave the workgroups.
    fn size_on_device(&mut self, dispatch: &Dispatch, given: &Span, per_group: [u32; 3]) -> Result<RawRange> {
        let counts = Span::uninitialized(self.queue, indirect::COUNTS_BYTES, Memory::Indirect)?;
        let (size, most) =
            (dispatch.kernel.reflection().workgroup_size, self.queue.info().target.limits.workgroup_count);
        // Only a dispatch that the host splits can have 2^32 invocations along an axis.
        let limits = [0, 1, 2].map(|axis| most[axis].min(u32::MAX / size[axis]));
        let sizing = indirect::sizing(&counts, &self.status()?, per_group, limits)?;
        self.hold(&counts);
        self.plan.reach.add(&given.allocation);
        if given.size < counts.size {
            self.push_fill(counts.part(given.size, counts.size - given.size), 1);
        }
        self.push_copy(given.whole(), counts.part(0, given.size));
        self.dispatch(&sizing)?;
        Ok(counts.whole())
    }

    /// The log of failures, which is cleared before its first use in each run.
    fn status(&mut self) -> Result<Span> {
        if let Some(log) = &self.plan.status {
            return Ok(log.span.clone());
        }
        let span = Span::uninitialized(self.queue, 4 * status::WORDS as u64, Memory::Device)?;
        self.push_fill(span.whole(), 0);
        self.plan.status = Some(Log { span: span.clone(), tables: None });
        Ok(span)
    }

    /// The log of prints, made ready for a kernel with these formats.
    fn prints(&mut self, formats: &Arc<[Format]>) -> Result<RawRange> {
        let mut log = match self.plan.prints.take() {
            Some(log) => log,
            None => {
                let span = Span::uninitialized(self.queue, 4 * u64::from(printing::log::WORDS), Memory::Device)?;
                self.push_fill(span.part(0, 4 * u64::from(printing::log::HEADER)), 0);
                Log { span, tables: None }
            }
        };
        let tables = log.tables.get_or_insert_default();
        if !tables.last().is_some_and(|last| Arc::ptr_eq(last, formats)) {
            if !tables.is_empty() {
                self.push_fill(log.span.part(4 * u64::from(printing::log::TABLE), 4), tables.len() as u32);
            }
            tables.push(formats.clone());
        }
        Ok(self.plan.prints.insert(log).span.whole())
    }

    pub fn hold(&mut self, span: &Span) {
        self.plan.reach.add(&span.allocation);
        self.plan.temporaries.push(span.allocation.clone());
    }

    fn copy(&mut self, source: &Span, destination: &Span) -> Result<()> {
        check_owner(&source.queue, self.queue, "the source of the copy")?;
        check_owner(&destination.queue, self.queue, "the destination of the copy")?;
        if source.overlaps(destination) {
            return Err(Error::Argument("the source of the copy overlaps its destination".into()));
        }
        if source.size > 0 {
            self.plan.reach.add(&source.allocation);
            self.plan.reach.add(&destination.allocation);
            self.push_copy(source.whole(), destination.whole());
        }
        Ok(())
    }

    pub fn fill(&mut self, span: &Span, element: &[u8]) -> Result<()> {
        check_owner(&span.queue, self.queue, "the buffer to fill")?;
        if span.size == 0 {
            return Ok(());
        }
        self.plan.reach.add(&span.allocation);
        let period = element.len() as u64;
        let byte = |at: u64| element[(at % period) as usize];

        // Whole words are filled natively if they are all alike. The rest is copied from a pattern.
        let head = (span.offset.next_multiple_of(4) - span.offset).min(span.size);
        let words_alike = (0..period).all(|at| byte(at) == byte(at + 4));
        let body = if words_alike { (span.size - head) / 4 * 4 } else { 0 };
        let leftovers = if body > 0 { [0..head, head + body..span.size] } else { [0..span.size, 0..0] };
        if body > 0 {
            self.push_fill(span.part(head, body), u32::from_le_bytes([0, 1, 2, 3].map(|at| byte(head + at))));
        }
        for rest in leftovers.into_iter().filter(|rest| !rest.is_empty()) {
            let step = PATTERN_BYTES.next_multiple_of(4 * period).min(rest.end - rest.start);
            let pattern = self.stage(&(rest.start..rest.start + step).map(byte).collect::<Vec<_>>(), 0);
            for start in rest.clone().step_by(step as usize) {
                let size = step.min(rest.end - start);
                self.push_copy(RawRange { size, ..pattern.clone() }, span.part(start, size));
            }
        }
        Ok(())
    }

    /// Keeps `bytes`, padded to at least `min_size`, where they can be bound or copied from.
    fn stage(&mut self, bytes: &[u8], min_size: usize) -> RawRange {
        let (limits, data) = (&self.queue.info().target.limits, &mut self.plan.data);
        let offset = data.len().next_multiple_of(limits.storage_alignment.max(limits.uniform_alignment) as usize);
        let size = bytes.len().max(min_size).max(1).next_multiple_of(16);
        data.resize(offset + size, 0);
        data[offset..][..bytes.len()].copy_from_slice(bytes);
        RawRange { buffer: Arc::new(Pending), offset: offset as u64, size: size as u64 }
    }

    pub fn push_copy(&mut self, source: RawRange, destination: RawRange) {
        self.plan.order(&[Touch::new(&source, false), Touch::new(&destination, true)], false);
        self.plan.operation.is_large |= source.size >= LARGE_BYTES;
        self.plan.operation.commands.push(Command::Copy { source, destination });
    }

    fn push_fill(&mut self, destination: RawRange, word: u32) {
        self.plan.order(&[Touch::new(&destination, true)], false);
        self.plan.operation.is_large |= destination.size >= LARGE_BYTES;
        self.plan.operation.commands.push(Command::Fill { destination, word });
    }
}
