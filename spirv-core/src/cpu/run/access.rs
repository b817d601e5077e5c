//! Loads, stores and atomics for a set of lanes.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::memory::{Memory, Owner, Region};
use super::registers::{Register, Registers, Word};
use crate::cpu::code::{ScalarAccess, Step};
use crate::cpu::offset::unmarked;
use crate::ir::{AtomicOp, eval};

/// The operands of an access.
pub struct Operands<'a> {
    memory: &'a Memory<'a>,
    access: ScalarAccess,
    region: &'a Register,
    offset: &'a Register,
    value: &'a Register,
    comparator: &'a Register,
}

/// The commonest ways in which lanes access one region, which have loops of their own.
enum Pattern<'a> {
    /// The same word of each lane's private memory.
    Row(&'a [AtomicU32]),
    /// A word for each lane, among these.
    Words(&'a [AtomicU32]),
    Other,
}

/// The index of the word at a byte offset. If none starts there, the index is past any region.
#[inline(always)]
fn word_at(offset: u64) -> usize {
    usize::try_from(offset.rotate_right(2)).unwrap_or(usize::MAX)
}

impl<'a> Operands<'a> {
    #[inline]
    pub fn of(step: &Step, access: ScalarAccess, registers: &'a Registers, memory: &'a Memory<'a>) -> Self {
        let [region, offset, value, comparator] = [0, 1, 2, 3].map(|at| &registers[step.args[at]]);
        Self { memory, access, region, offset, value, comparator }
    }

    /// The region's number and the byte offset that a lane accesses.
    #[inline]
    pub fn place(&self, lane: usize) -> (u64, u64) {
        (self.region.get(lane), self.offset.get(lane).wrapping_add(self.access.displacement))
    }

    #[inline]
    pub fn load_lane(&self, lane: usize) -> u64 {
        let (region, offset) = self.place(lane);
        self.memory.region(region).load(unmarked(offset), self.access.scalar.bytes(), lane)
    }

    /// Whether every lane would load the same bytes.
    #[inline]
    pub fn is_uniform(&self) -> bool {
        self.offset.uniform().is_some()
            && self.region.uniform().is_some_and(|region| self.memory.region(region).owner != Owner::Lane)
    }

    #[inline]
    fn pattern(&self, region: &Region<'a>) -> Pattern<'a> {
        let pattern = match (self.access.scalar.bytes(), self.offset.uniform()) {
            (4, Some(offset)) => region.row(offset.wrapping_add(self.access.displacement)).map(Pattern::Row),
            (4, None) => region.as_words().map(Pattern::Words),
            _ => None,
        };
        pattern.unwrap_or(Pattern::Other)
    }

    pub fn load(&self, lanes: &[usize], out: &mut Register) {
        let Some(region) = self.region.uniform().map(|region| self.memory.region(region)) else {
            return lanes.iter().for_each(|&lane| out.set(lane, self.load_lane(lane)));
        };
        let ScalarAccess { scalar, displacement, .. } = self.access;
        let offsets = u64::lanes(self.offset);
        match self.pattern(&region) {
            Pattern::Row(row) => {
                let out = &mut u32::lanes_mut(out)[..row.len()];
                for &lane in lanes.iter() {
                    out[lane] = row[lane].load(Relaxed);
                }
            }
            Pattern::Words(words) => {
                let out = &mut u32::lanes_mut(out)[..offsets.len()];
                for &lane in lanes {
                    let offset = offsets[lane].wrapping_add(displacement);
                    let word = words.get(word_at(offset));
                    out[lane] = word.map_or_else(|| self.load_unusual(lane) as u32, |word| word.load(Relaxed));
                }
            }
            Pattern::Other => {
                let bytes = scalar.bytes();
                for &lane in lanes {
                    let offset = unmarked(self.offset.get(lane).wrapping_add(displacement));
                    out.set(lane, region.load(offset, bytes, lane));
                }
            }
        }
    }

    #[cold]
    fn load_unusual(&self, lane: usize) -> u64 {
        self.load_lane(lane)
    }

    #[inline(never)]
    fn store_lane(&self, lane: usize) {
        let (region, offset) = self.place(lane);
        self.memory.region(region).store(offset, self.access.scalar.bytes(), lane, self.value.get(lane));
    }

    /// The value's register must have been spread.
    pub fn store(&self, lanes: &[usize]) {
        let region = self.region.uniform().map(|region| self.memory.region(region));
        let region = region.filter(|region| region.owner != Owner::Constant);
        let (offsets, values) = (u64::lanes(self.offset), u32::lanes(self.value));
        let displacement = self.access.displacement;
        match region.map_or(Pattern::Other, |region| self.pattern(&region)) {
            Pattern::Row(row) => {
                for &lane in lanes.iter() {
                    row[lane].store(values[lane], Relaxed);
                }
            }
            Pattern::Words(words) => {
                for &lane in lanes {
                    match words.get(word_at(offsets[lane].wrapping_add(displacement))) {
                        Some(word) => word.store(values[lane], Relaxed),
                        None => self.store_lane(lane),
                    }
                }
            }
            Pattern::Other => lanes.iter().for_each(|&lane| self.store_lane(lane)),
        }
    }

    /// What an atomic leaves in place of `old`, if it writes.
    #[inline]
    pub fn atomic_result(&self, op: AtomicOp, lane: usize, old: u64) -> Option<u64> {
        let value = self.value.get(lane);
        match op {
            AtomicOp::Load => None,
            AtomicOp::Store | AtomicOp::Exchange => Some(value),
            AtomicOp::CompareExchange => (old == self.comparator.get(lane)).then_some(value),
            _ => eval::combine(op.combiner()?, self.access.scalar, old, value),
        }
    }

    pub fn atomic(&self, op: AtomicOp, lanes: &[usize], out: &mut Register) {
        for &lane in lanes {
            let (region, offset) = self.place(lane);
            let change = |old| self.atomic_result(op, lane, old);
            out.set(lane, self.memory.region(region).update(offset, self.access.scalar.bytes(), lane, change));
        }
    }
}
