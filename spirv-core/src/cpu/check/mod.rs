//! The checking mode. It sees each step just before the step runs, and changes nothing.

mod order;
mod races;
mod report;
mod spot;
mod taint;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirv::Scope;

use self::order::{Order, Synchronization};
use self::races::{History, Location, Record, Touch};
use self::report::{Reporter, Site};
use self::spot::Spot;
use self::taint::{CauseId, Shadow, Taint};
use super::code::formula::{Formula, Operation};
use super::code::{Action, Barrier, Code, ScalarAccess, Step, SubgroupStep};
use super::finding::Log;
use super::run::access::Operands;
use super::run::memory::{Memory, Owner, Region};
use super::run::registers::Registers;
use super::run::subgroup::Tangle;
use crate::ir::{AtomicOp, Scalar};

/// A step that read bytes which were never written, or that took an index past its array.
type Cause = (usize, Spot);

/// Checks one dispatch.
pub struct Checker {
    code: Arc<Code>,
    reporter: Reporter,
    order: Order,
    buffers: History,
    workgroup_memory: History,
    shadow: Shadow,
    /// The texel that each lane visited last.
    texels: Vec<[i32; 4]>,
    causes: Vec<Cause>,
    cause_ids: FxHashMap<Cause, CauseId>,
}

impl Checker {
    pub fn new(code: Arc<Code>, groups: [u32; 3], log: Arc<Log>) -> Self {
        Self {
            reporter: Reporter::new(code.clone(), groups, log),
            order: Order::new(code.lanes, code.subgroup_size),
            buffers: History::default(),
            workgroup_memory: History::default(),
            shadow: Shadow::new(&code),
            texels: vec![[0; 4]; code.lanes],
            causes: Vec::new(),
            cause_ids: FxHashMap::default(),
            code,
        }
    }

    pub fn start_workgroup(&mut self, position: u64) {
        self.reporter.workgroup = position;
        self.order.start_workgroup(position);
        self.workgroup_memory.clear();
        self.shadow.start_workgroup();
        self.causes.clear();
        self.cause_ids.clear();
    }

    fn blame(&mut self, cause: Cause) -> CauseId {
        *self.cause_ids.entry(cause).or_insert_with(|| {
            self.causes.push(cause);
            self.causes.len() as CauseId
        })
    }

    fn cause(&self, taint: Taint) -> Option<Cause> {
        taint.cause.checked_sub(1).map(|index| self.causes[index as usize])
    }

    fn require_initialised(&mut self, taint: Taint, site: Site, effect: &str) {
        if let Some((read, spot)) = self.cause(taint).filter(|_| taint.bits != 0) {
            self.reporter.uninitialised(read, spot, site, effect);
        }
    }

    /// Any step but an access.
    pub fn step(&mut self, place: usize, lanes: &[usize], registers: &Registers) {
        let step = self.code.steps[place];
        match step.action {
            Action::Subgroup(subgroup) => self.subgroup(&step, subgroup, lanes, registers),
            Action::Barrier(barrier) => self.barrier(barrier, lanes),
            Action::JumpUnless(_) | Action::Switch(_) => lanes.iter().for_each(|&lane| {
                self.require_initialised(self.shadow.get(step.args[0], lane), Site { place, lane }, "decides a branch");
            }),
            Action::Visit { region, writes } => {
                for &lane in lanes {
                    self.visit(
                        Site { place, lane },
                        region,
                        if writes { Touch::Write } else { Touch::Read },
                        registers,
                    );
                }
            }
            Action::Unwritten { region, offset, scalar } => {
                let spot =
                    Spot { region: region.into(), offset: offset.into(), bytes: scalar.bytes(), ..Spot::default() };
                let taint = Taint { bits: scalar.mask(), cause: self.blame((place, spot)) };
                for &lane in lanes.iter() {
                    self.shadow.set(step.out, lane, taint);
                }
            }
            Action::Compute(..) | Action::Set | Action::Query(_) => {
                for &lane in lanes {
                    let taints = [0, 1, 2].map(|at| self.shadow.get(step.args[at], lane));
                    let taint = match step.action {
                        Action::Compute(formula, _) => self.compute(Site { place, lane }, formula, taints, registers),
                        Action::Set => taints[0],
                        _ => Taint::all_if_any(&taints, Scalar::I32),
                    };
                    self.shadow.set(step.out, lane, taint);
                }
            }
            _ => {}
        }
    }

    fn compute(&mut self, site: Site, formula: Formula, taints: [Taint; 3], registers: &Registers) -> Taint {
        let args = self.code.steps[site.place].args;
        let values = || [0, 1, 2].map(|at| registers[args[at]].get(site.lane));
        let taint =
            if taints == [Taint::CLEAN; 3] { Taint::CLEAN } else { Taint::of_result(formula, values(), taints) };
        let (Operation::Offset { stride, bound }, 0) = (formula.operation, taint.bits) else { return taint };
        let [offset, index, region] = values();
        let index = formula.from.signed(index);
        if !bound.strays_after(index, taint != Taint::CLEAN) {
            return Taint::CLEAN;
        }
        if taint != Taint::CLEAN {
            return taint;
        }
        let spot = Spot { region, offset: offset as i64, bytes: 1, stray: Some((stride, index)), texel: None };
        Taint { bits: 0, cause: self.blame((site.place, spot)) }
    }

    fn visit(&mut self, site: Site, region: u32, touch: Touch, registers: &Registers) {
        let args = self.code.steps[site.place].args;
        for &arg in &args[..4] {
            self.require_initialised(self.shadow.get(arg, site.lane), site, "decides a texel");
        }
        let [x, y, z, level, inside] = args.map(|arg| registers[arg].get(site.lane) as i32);
        self.texels[site.lane] = [x, y, z, level];
        if inside == 0 {
            let spot = Spot { region: region.into(), texel: Some([x, y, z, level]), ..Spot::default() };
            self.reporter.out_of_range(site, spot, touch, || "the image".into());
        }
    }

    pub fn clear(&mut self, region: &Region, lane: usize) {
        self.shadow.forget(region, lane);
    }

    fn subgroup(&mut self, step: &Step, subgroup: SubgroupStep, lanes: &[usize], registers: &Registers) {
        for tangle in Tangle::each(step, subgroup, self.code.subgroup_size, registers, lanes) {
            let tainted: Vec<usize> =
                tangle.lanes.iter().copied().filter(|&lane| self.shadow.get(step.args[0], lane).bits != 0).collect();
            for &lane in tangle.lanes {
                let mut taints = step.args.map(|arg| self.shadow.get(arg, lane));
                let source =
                    tangle.source(lane).or_else(|| tainted.iter().copied().find(|&from| tangle.feeds(from, lane)));
                taints[0] = source.map_or(Taint::CLEAN, |source| self.shadow.get(step.args[0], source));
                self.shadow.set(step.out, lane, Taint::all_if_any(&taints, Scalar::I64));
            }
        }
    }

    fn barrier(&mut self, barrier: Barrier, lanes: &[usize]) {
        let Synchronization { acquires, releases, leaves_workgroup } =
            Synchronization::new(barrier.memory, barrier.semantics);
        for &lane in lanes {
            if acquires {
                self.order.acquire(lane);
            }
            // A barrier of the workgroup already orders everything within it.
            if releases && (leaves_workgroup || !barrier.joins_workgroup()) {
                self.order.release(lane, leaves_workgroup);
            }
        }
        if barrier.execution == Some(Scope::Subgroup) {
            let size = self.code.subgroup_size;
            for tangle in lanes.chunk_by(|a, b| a / size == b / size) {
                self.order.subgroup_barrier(tangle);
            }
        }
    }

    /// Every lane that has not ended waits at a barrier. `parties` are those barriers, each with its lanes.
    pub fn open_barriers(&mut self, parties: &[(usize, &[usize])]) {
        if let Some(&(place, lanes)) = parties.last()
            && let Some(absent) = (0..self.code.lanes).find(|&lane| lanes.get(lane) != Some(&lane))
        {
            let absent_at = parties.iter().find(|party| party.1.contains(&absent)).map(|party| party.0);
            self.reporter.divergent_barrier(Site { place, lane: lanes[0] }, absent, absent_at);
        }
        self.order.workgroup_barrier();
    }

    pub fn access(
        &mut self,
        place: usize,
        access: ScalarAccess,
        lanes: &[usize],
        registers: &Registers,
        memory: &Memory,
    ) {
        let step = self.code.steps[place];
        let operands = Operands::of(&step, access, registers, memory);
        for &lane in lanes {
            let site = Site { place, lane };
            let [region_taint, offset_taint, value_taint, comparator_taint, _] =
                step.args.map(|arg| self.shadow.get(arg, lane));
            self.require_initialised(region_taint, site, "decides an address");
            self.require_initialised(offset_taint, site, "decides an address");

            let ((number, offset), scalar) = (operands.place(lane), access.scalar);
            let (region, bytes) = (memory.region(number), scalar.bytes());
            let spot =
                Spot { region: number, offset: offset as i64, bytes, stray: None, texel: Some(self.texels[lane]) };
            let (old, value) = (operands.load_lane(lane), registers[step.args[2]].get(lane));
            let touch = match step.action {
                Action::Atomic(_, atomic) if operands.atomic_result(atomic.op, lane, old).is_some() => {
                    Touch::AtomicWrite
                }
                Action::Atomic(..) => Touch::AtomicRead,
                Action::Store(_) if access.volatile => Touch::AtomicWrite,
                Action::Store(_) => Touch::Write,
                _ if access.volatile => Touch::AtomicRead,
                _ => Touch::Read,
            };
            self.shadow.set(step.out, lane, Taint::CLEAN);
            if let Some((_, stray)) = self.cause(offset_taint).filter(|_| offset_taint.bits == 0) {
                self.reporter.out_of_range(site, stray, touch, || "its array".into());
                continue;
            }
            if !region.holds(offset, bytes) {
                self.reporter.out_of_range(site, spot, touch, || format!("the {} bytes that exist there", region.size));
                continue;
            }

            let mut held = self.shadow.load(&region, offset, scalar, lane);
            if !matches!(step.action, Action::Store(_)) {
                if held.bits != 0 && held.cause == 0 {
                    held.cause = self.blame((place, spot));
                }
                self.shadow.set(step.out, lane, held);
            }
            if matches!(touch, Touch::Write | Touch::AtomicWrite) {
                let op = if let Action::Atomic(_, atomic) = step.action { atomic.op } else { AtomicOp::Store };
                let left = Taint::of_atomic(op, scalar, [old, value, 0], [held, value_taint, comparator_taint]);
                self.shadow.store(&region, offset, scalar, lane, left);
                if matches!(region.owner, Owner::Buffer(_)) {
                    self.require_initialised(left, site, "is stored in a buffer");
                }
            }
            if matches!(region.owner, Owner::Workgroup | Owner::Buffer(_)) {
                let at = Location { owner: region.owner, offset: region.start + offset, bytes };
                self.share(site, spot, at, touch, touch == Touch::Write && old == value);
            }
        }
    }

    /// An access to memory that other invocations can reach.
    fn share(&mut self, site: Site, spot: Spot, at: Location, touch: Touch, silent: bool) {
        let Site { place, lane } = site;
        let history = if at.owner == Owner::Workgroup { &mut self.workgroup_memory } else { &mut self.buffers };
        let action = self.code.steps[place].action;
        let atomic = if let Action::Atomic(_, atomic) = action { Some(atomic) } else { None };
        let sides = atomic.map(|atomic| Synchronization::new(atomic.scope, atomic.semantics));
        let only_writes = atomic.map_or(touch != Touch::AtomicRead, |atomic| atomic.op == AtomicOp::Store);
        if !only_writes {
            self.order.observe(lane, history.release_in(at));
        }
        if sides.is_some_and(|sides| sides.acquires) {
            self.order.acquire(lane);
        }
        let record = Record { time: self.order.now(), place: place as u32, lane: lane as u16, touch, bytes: 0 };
        if let Some(rival) = history.access(at, record, silent, &self.order) {
            self.reporter.race(site, spot, touch, rival);
        }
        if touch == Touch::AtomicWrite {
            if let Some(sides) = sides.filter(|sides| sides.releases) {
                self.order.release(lane, sides.leaves_workgroup);
            }
            history.leave_release(at, self.order.carried(lane));
        }
    }
}
