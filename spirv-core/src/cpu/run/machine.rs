//! Runs workgroups, one after another, on one thread.

use std::sync::PoisonError;
use std::sync::atomic::{Ordering, fence};

use super::Launch;
use super::access::Operands;
use super::memory::{Memory, Scratch};
use super::registers::{Registers, Word};
use super::schedule::Schedule;
use super::subgroup::Tangle;
use crate::cpu::check::Checker;
use crate::cpu::code::formula::{Formula, Routine};
use crate::cpu::code::{Action, Code, ScalarAccess, Step};
use crate::{Error, Result};

/// Turns of polling loops after which other lanes get a chance.
const PATIENCE: u32 = 256;

pub struct Machine<'a> {
    launch: &'a Launch<'a>,
    code: &'a Code,
    memory: Memory<'a>,
    registers: Registers,
    schedule: Schedule,
    checker: Option<&'a mut Checker>,
    polls: u32,
}

impl<'a> Machine<'a> {
    pub fn new(launch: &'a Launch<'a>, scratch: &'a Scratch, checker: Option<&'a mut Checker>) -> Result<Self> {
        let (code, memory) = (launch.code, Memory::new(launch, scratch)?);
        Ok(Self {
            launch,
            code,
            memory,
            registers: Registers::new(code),
            schedule: Schedule::default(),
            checker,
            polls: 0,
        })
    }

    pub fn run_workgroup(&mut self, position: u64) -> Result<()> {
        let (code, id) = (self.code, super::workgroup_id(self.launch.groups, position));
        self.memory.start_workgroup();
        self.registers.start_workgroup(code, id, self.launch.groups);
        self.schedule.start(code.starts.last().copied().unwrap_or(0), code.lanes);
        if let Some(checker) = &mut self.checker {
            checker.start_workgroup(position);
        }
        self.polls = 0;
        let mut steps_taken = 0;
        loop {
            while !self.schedule.active().is_empty() {
                let step = &code.steps[self.schedule.place];
                steps_taken += 1;
                match step.action {
                    Action::Repeat { .. } | Action::Call(_) if self.launch.is_abandoned() => return Ok(()),
                    Action::Repeat { .. } | Action::Call(_) if steps_taken > self.launch.step_budget => {
                        let (budget, place) = (self.launch.step_budget, code.program.describe(step.origin));
                        let reason = format!(
                            "workgroup {id:?} used its budget of {budget} steps, in a loop or a call near {place}"
                        );
                        return Err(Error::Stopped(reason));
                    }
                    Action::Unreachable => {
                        return Err(Error::internal(
                            "cpu",
                            format!("{} was reached", code.program.describe(step.origin)),
                        ));
                    }
                    _ => self.execute(step),
                }
            }
            if self.schedule.at_barriers().is_empty() {
                return Ok(());
            }
            if let Some(checker) = &mut self.checker {
                let parties = self.schedule.at_barriers().iter().map(|party| (party.place, &party.lanes[..]));
                checker.open_barriers(&parties.collect::<Vec<_>>());
            }
            self.schedule.open_barriers();
        }
    }

    #[inline]
    fn execute(&mut self, step: &Step) {
        let Self { registers, schedule, memory, code, .. } = self;
        let (next, scattered) = (schedule.place + 1, schedule.is_scattered());
        if let Some(checker) = &mut self.checker {
            checker.step(schedule.place, schedule.active(), registers);
        }
        match step.action {
            Action::Compute(formula, routine) => self.compute(step, formula, routine),
            Action::Set if schedule.is_converged() => {
                registers.write(step.out, |out, all| out.copy_all(&all[step.args[0]]))
            }
            Action::Set => {
                registers[step.args[0]].spread();
                registers.write(step.out, |out, all| out.copy_lanes(&all[step.args[0]], schedule.active()));
            }
            Action::Unwritten { .. } if !scattered => registers[step.out].set_uniform(0),
            Action::Unwritten { .. } => {
                registers[step.out].vary(true);
                for &lane in schedule.active().iter() {
                    registers[step.out].set(lane, 0);
                }
            }
            // The checker has seen it.
            Action::Visit { .. } => {}
            Action::Clear(region) => {
                let region = memory.region(region.into());
                for &lane in schedule.active() {
                    region.clear(lane);
                    if let Some(checker) = &mut self.checker {
                        checker.clear(&region, lane);
                    }
                }
            }
            Action::Query(query) => registers.write(step.out, |out, all| {
                let (a, b) = (&all[step.args[0]], &all[step.args[1]]);
                if let (Some(a), Some(b), false) = (a.uniform(), b.uniform(), scattered) {
                    return out.set_uniform(memory.query(query, a, b));
                }
                out.vary(scattered);
                for &lane in schedule.active().iter() {
                    out.set(lane, memory.query(query, a.get(lane), b.get(lane)));
                }
            }),
            Action::Load(access) | Action::Store(access) | Action::Atomic(access, _) => self.access(step, access),
            Action::Subgroup(subgroup) => registers.write(step.out, |out, all| {
                out.vary(scattered);
                for tangle in Tangle::each(step, subgroup, code.subgroup_size, all, schedule.active()) {
                    tangle.run(out);
                }
            }),
            Action::Barrier(barrier) => {
                fence(Ordering::SeqCst);
                if barrier.joins_workgroup() {
                    if !schedule.is_converged() {
                        return schedule.wait_at_barrier();
                    }
                    if let Some(checker) = &mut self.checker {
                        checker.open_barriers(&[(schedule.place, schedule.active())]);
                    }
                }
            }
            Action::Jump(target) => return schedule.go_to(target),
            Action::JumpUnless(target) => return self.branch(step, target),
            Action::Switch(index) => return self.switch(step, index),
            Action::Repeat { start, polls } => return self.repeat(start, polls),
            Action::Call(start) => return schedule.call(start),
            Action::Return | Action::Unreachable => {
                schedule.take_active();
                return schedule.resume();
            }
        }
        self.schedule.go_to(next);
    }

    #[inline]
    fn compute(&mut self, step: &Step, formula: Formula, routine: Routine) {
        let Self { registers, schedule, .. } = self;
        let [a, b, c, ..] = step.args;
        if let (Some(a), Some(b), Some(c)) = (registers[a].uniform(), registers[b].uniform(), registers[c].uniform())
            && !schedule.is_scattered()
        {
            return registers[step.out].set_uniform(formula.apply([a, b, c]));
        }
        for arg in [a, b, c] {
            registers[arg].spread();
        }
        registers.write(step.out, |out, all| {
            out.vary(schedule.is_scattered());
            for span in schedule.spans().iter() {
                routine(formula, out, [&all[a], &all[b], &all[c]], span.clone());
            }
        });
    }

    fn access(&mut self, step: &Step, access: ScalarAccess) {
        let Self { registers, schedule, memory, checker, launch, .. } = self;
        let (active, scattered) = (schedule.active(), schedule.is_scattered());
        // The checker must see what each lane leaves in memory for the next, so there they write one at a time.
        let together = if checker.is_some() && !matches!(step.action, Action::Load(_)) { 1 } else { active.len() };
        for lanes in active.chunks(together) {
            for checker in checker.iter_mut() {
                checker.access(schedule.place, access, lanes, registers, memory);
            }
            match step.action {
                Action::Load(_) => registers.write(step.out, |out, all| {
                    let operands = Operands::of(step, access, all, memory);
                    if !scattered && operands.is_uniform() {
                        return out.set_uniform(operands.load_lane(0));
                    }
                    out.vary(scattered);
                    operands.load(lanes, out);
                }),
                Action::Atomic(_, atomic) => registers.write(step.out, |out, all| {
                    let _alone =
                        launch.atomics.as_ref().map(|lock| lock.lock().unwrap_or_else(PoisonError::into_inner));
                    out.vary(scattered);
                    Operands::of(step, access, all, memory).atomic(atomic.op, lanes, out);
                }),
                _ => {
                    registers[step.args[2]].spread();
                    Operands::of(step, access, registers, memory).store(lanes);
                }
            }
        }
    }

    /// Parks lanes at `place`, or ends them if nothing is left for them to do.
    fn send(&mut self, place: usize, lanes: Vec<usize>) {
        if !matches!(self.code.steps[place].action, Action::Return) {
            self.schedule.park(place, lanes);
        }
    }

    fn branch(&mut self, step: &Step, target: usize) {
        let (condition, next) = (&self.registers[step.args[0]], self.schedule.place + 1);
        if let Some(holds) = condition.uniform() {
            return self.schedule.go_to(if holds != 0 { next } else { target });
        }
        let (holds, active) = (u32::lanes(condition), self.schedule.active());
        let count: u32 = match self.schedule.contiguous() {
            Some(span) => holds[span].iter().sum(),
            None => active.iter().map(|&lane| holds[lane]).sum(),
        };
        if count == 0 || count as usize == active.len() {
            return self.schedule.go_to(if count != 0 { next } else { target });
        }
        let mut jumping = Vec::with_capacity(active.len() - count as usize);
        let mut staying = self.schedule.take_active();
        jumping.extend(staying.extract_if(.., |lane| holds[*lane] == 0));
        self.send(target, jumping);
        self.send(next, staying);
        self.schedule.resume();
    }

    fn switch(&mut self, step: &Step, index: usize) {
        let (selector, switch) = (&self.registers[step.args[0]], &self.code.switches[index]);
        let target = |selector: u64| switch.cases.get(&(selector as u32)).copied().unwrap_or(switch.default);
        if let Some(selector) = selector.uniform() {
            return self.schedule.go_to(target(selector));
        }
        let mut routes: Vec<_> =
            self.schedule.take_active().into_iter().map(|lane| (target(selector.get(lane)), lane)).collect();
        routes.sort_unstable();
        for party in routes.chunk_by(|a, b| a.0 == b.0).rev() {
            self.send(party[0].0, party.iter().map(|&(_, lane)| lane).collect());
        }
        self.schedule.resume();
    }

    fn repeat(&mut self, start: usize, polls: bool) {
        self.schedule.go_to(start);
        self.polls += u32::from(polls);
        if self.polls == PATIENCE {
            self.polls = 0;
            if !self.schedule.is_converged() {
                self.schedule.step_aside(self.code.lockstep_lanes);
            }
        }
    }
}
