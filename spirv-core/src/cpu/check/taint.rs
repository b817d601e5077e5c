//! Follows, bit by bit, the values that come from memory that was never written.
//!
//! Copying such a value is harmless, and compilers do it all the time. It is a finding only once it has an effect.

use crate::cpu::code::formula::{Formula, Operation};
use crate::cpu::code::{Backing, Code, Reg};
use crate::cpu::run::memory::{Owner, Region};
use crate::ir::{Alu, AtomicOp, Scalar};

/// Where a taint came from: an index into the checker's causes, counted from 1.
pub type CauseId = u32;

/// The bits of a value that are unspecified. An offset with none may still have a cause: it has left its array.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Taint {
    pub bits: u64,
    pub cause: CauseId,
}

impl Taint {
    pub const CLEAN: Self = Self { bits: 0, cause: 0 };

    /// Taints `bits`, blaming the first of `sources` that is tainted.
    fn from(sources: &[Self], bits: u64) -> Self {
        let source = sources.iter().find(|source| source.bits != 0 && bits != 0);
        source.map_or(Self::CLEAN, |source| Self { bits, cause: source.cause })
    }

    /// Taints all of a result if any of `sources` is tainted.
    pub fn all_if_any(sources: &[Self], scalar: Scalar) -> Self {
        Self::from(sources, scalar.mask())
    }

    pub fn of_result(formula: Formula, values: [u64; 3], taints: [Self; 3]) -> Self {
        use Alu::*;
        let ([a, b, c], [x, y, _]) = (taints, values);
        let everything = formula.to.mask();
        let bits = match formula.operation {
            Operation::Copy => return a,
            Operation::Select if a.bits == 0 => return if x != 0 { b } else { c },
            Operation::Select if b.bits | c.bits == 0 => y ^ values[2],
            Operation::Offset { .. } if a.bits | b.bits == 0 => return a,
            Operation::Alu(BitwiseAnd | LogicalAnd) => a.bits & (b.bits | y) | b.bits & x,
            Operation::Alu(BitwiseOr | LogicalOr) => a.bits & (b.bits | !y) | b.bits & !x,
            Operation::Alu(BitwiseXor | Not | LogicalNot) => a.bits | b.bits,
            Operation::Alu(
                UConvert | SConvert | BitReverse | ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic,
            ) if b.bits == 0 => formula.apply([a.bits, y, 0]),
            Operation::Alu(IMul) if (x, a.bits) == (0, 0) || (y, b.bits) == (0, 0) => 0,
            // A carry moves only upwards.
            Operation::Alu(IAdd | ISub | IMul) => (a.bits | b.bits | (a.bits | b.bits).wrapping_neg()) & everything,
            _ => everything,
        };
        Self::from(&taints, bits)
    }

    /// What an atomic leaves in memory. The operands are the old value, the given one and the comparator.
    pub fn of_atomic(op: AtomicOp, scalar: Scalar, values: [u64; 3], taints: [Self; 3]) -> Self {
        let like =
            |op| Self::of_result(Formula { operation: Operation::Alu(op), from: scalar, to: scalar }, values, taints);
        match op {
            AtomicOp::Store | AtomicOp::Exchange => taints[1],
            AtomicOp::And => like(Alu::BitwiseAnd),
            AtomicOp::Or => like(Alu::BitwiseOr),
            AtomicOp::Xor => like(Alu::BitwiseXor),
            _ => Self::all_if_any(&taints, scalar),
        }
    }
}

/// A byte that has tainted bits and no cause was never written.
#[derive(Clone, Copy, Default)]
struct Byte {
    bits: u8,
    cause: CauseId,
}

/// A taint for each lane of each register, and for each byte of private and workgroup memory.
pub struct Shadow {
    lanes: usize,
    registers: Vec<Taint>,
    /// Workgroup memory, then each lane's private memory.
    memory: Vec<Byte>,
    /// Workgroup memory and one lane's private memory when a workgroup starts.
    initial: [Vec<Byte>; 2],
}

impl Shadow {
    pub fn new(code: &Code) -> Self {
        let mut initial =
            [code.regions.workgroup_words, code.regions.private_words].map(|words| vec![Byte::default(); words * 4]);
        for region in &code.regions.list {
            let (memory, first_word) = match region.backing {
                Backing::Workgroup(first) => (&mut initial[0], first),
                Backing::Private(first) => (&mut initial[1], first),
                _ => continue,
            };
            let Some(variable) = region.var.map(|var| &code.program[var]).filter(|v| v.initializer.is_none()) else {
                continue;
            };
            // Padding stays clean, since copying a struct byte by byte reads it.
            variable.shape.for_each_leaf(0, &mut |offset, leaf| {
                memory[first_word * 4 + offset as usize..][..leaf.size as usize].fill(Byte { bits: u8::MAX, cause: 0 });
            });
        }
        let registers = vec![Taint::CLEAN; code.registers.len() * code.lanes];
        Self { lanes: code.lanes, registers, memory: Vec::new(), initial }
    }

    pub fn start_workgroup(&mut self) {
        self.registers.fill(Taint::CLEAN);
        self.memory.clone_from(&self.initial[0]);
        for _ in 0..self.lanes {
            self.memory.extend(&self.initial[1]);
        }
    }

    /// Makes one lane's copy of a private variable unwritten again.
    pub fn forget(&mut self, region: &Region, lane: usize) {
        let (start, size) = (region.start as usize, region.size as usize);
        let first = self.initial[0].len() + lane * self.initial[1].len() + start;
        self.memory[first..][..size].copy_from_slice(&self.initial[1][start..][..size]);
    }

    pub fn get(&self, reg: Reg, lane: usize) -> Taint {
        self.registers[reg.index() * self.lanes + lane]
    }

    pub fn set(&mut self, reg: Reg, lane: usize, taint: Taint) {
        self.registers[reg.index() * self.lanes + lane] = taint;
    }

    /// The shadow of bytes that are in range. Other memory is always initialised, and has none.
    fn bytes(&mut self, region: &Region, offset: u64, scalar: Scalar, lane: usize) -> &mut [Byte] {
        let first = match region.owner {
            Owner::Workgroup => 0,
            Owner::Lane => self.initial[0].len() + lane * self.initial[1].len(),
            Owner::Constant | Owner::Buffer(_) => return &mut [],
        };
        &mut self.memory[first + (region.start + offset) as usize..][..scalar.bytes() as usize]
    }

    /// The result has no cause if the bytes were never written.
    pub fn load(&mut self, region: &Region, offset: u64, scalar: Scalar, lane: usize) -> Taint {
        self.bytes(region, offset, scalar, lane).iter().rev().fold(Taint::CLEAN, |taint, byte| Taint {
            bits: taint.bits << 8 | u64::from(byte.bits),
            cause: if byte.bits == 0 { taint.cause } else { byte.cause },
        })
    }

    pub fn store(&mut self, region: &Region, offset: u64, scalar: Scalar, lane: usize, taint: Taint) {
        for (byte, bits) in self.bytes(region, offset, scalar, lane).iter_mut().zip(taint.bits.to_le_bytes()) {
            *byte = Byte { bits, cause: taint.cause };
        }
    }
}
