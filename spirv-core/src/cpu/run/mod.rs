//! Runs a dispatch: the lanes of a workgroup together, step by step, and workgroups across threads.

pub mod access;
mod machine;
pub mod memory;
pub mod registers;
mod schedule;
pub mod subgroup;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Mutex, OnceLock};

use rayon_core::ThreadPool;

use self::machine::Machine;
use self::memory::Scratch;
use super::buffer::Bytes;
use super::check::Checker;
use super::code::Code;
use crate::{Error, Result};

/// The id of the workgroup at this position in a dispatch.
pub fn workgroup_id(groups: [u32; 3], position: u64) -> [u32; 3] {
    let [x, y, _] = groups.map(u64::from);
    [position % x, position / x % y, position / x / y].map(|id| id as u32)
}

/// One dispatch, and what its threads share.
pub struct Launch<'a> {
    code: &'a Code,
    buffers: &'a [Bytes],
    push: &'a [AtomicU32],
    groups: [u32; 3],
    /// Every live buffer by its number, if the code may use physical addresses.
    addressable: Vec<Option<Bytes>>,
    step_budget: u64,
    /// Held round every atomic of a kernel that has 64-bit ones, which span two words.
    atomics: Option<Mutex<()>>,
    /// Workgroups are handed out in order, so one that waits for an earlier one never waits in vain.
    next_group: AtomicU64,
    failure: OnceLock<Error>,
}

impl<'a> Launch<'a> {
    pub fn new(
        code: &'a Code,
        buffers: &'a [Bytes],
        push: &'a [AtomicU32],
        groups: [u32; 3],
        addressable: Vec<Option<Bytes>>,
        step_budget: u64,
    ) -> Self {
        let atomics = code.has_wide_atomics.then(Mutex::default);
        let (next_group, failure) = Default::default();
        Self { code, buffers, push, groups, addressable, step_budget, atomics, next_group, failure }
    }

    fn group_count(&self) -> u64 {
        self.groups.iter().fold(1, |count: u64, &along| count.saturating_mul(along.into()))
    }

    fn is_abandoned(&self) -> bool {
        self.failure.get().is_some()
    }

    /// Runs every workgroup, on this thread and those of `helpers`.
    pub fn run<'p>(self, helpers: impl FnOnce() -> Option<&'p ThreadPool>) -> Result<()> {
        /// Turns that each thread takes at the counter: enough to even out their loads.
        const TURNS: u64 = 64;
        match (self.group_count() > 1).then(helpers).flatten() {
            None => self.work(u64::MAX, None),
            Some(pool) => pool.in_place_scope(|scope| {
                let (this, threads) = (&self, self.group_count().min(pool.current_num_threads() as u64 + 1));
                let at_a_time = self.group_count().div_ceil(threads * TURNS).min(TURNS);
                for _ in 1..threads {
                    scope.spawn(move |_| this.work(at_a_time, None));
                }
                self.work(at_a_time, None);
            }),
        }
        self.failure.into_inner().map_or(Ok(()), Err)
    }

    /// Runs every workgroup in order on this thread, so that the findings are the same on every run.
    pub fn check(self, checker: &mut Checker) -> Result<()> {
        self.work(u64::MAX, Some(checker));
        self.failure.into_inner().map_or(Ok(()), Err)
    }

    fn work(&self, at_a_time: u64, checker: Option<&mut Checker>) {
        if let Err(error) = self.try_work(at_a_time.min(self.group_count()), checker) {
            self.failure.get_or_init(|| error);
        }
    }

    fn try_work(&self, at_a_time: u64, checker: Option<&mut Checker>) -> Result<()> {
        let scratch = Scratch::new(self.code)?;
        let mut machine = Machine::new(self, &scratch, checker)?;
        let count = self.group_count();
        loop {
            let first = self.next_group.fetch_add(at_a_time, Relaxed);
            for index in (first..).take(at_a_time as usize) {
                if index >= count || self.is_abandoned() {
                    return Ok(());
                }
                machine.run_workgroup(index)?;
            }
        }
    }
}
