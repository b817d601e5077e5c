//! SPIR-V's grammar: the operands of each instruction, and what each instruction and enumerant needs.

#[rustfmt::skip]
mod tables;

use std::sync::LazyLock;

use spirv::{Capability, Op};

pub use self::tables::OperandKind;
use self::tables::{ENUMERANTS, EXTENDED_SETS, INSTRUCTIONS};

pub struct Instruction {
    pub opcode: Op,
    /// Any one of these allows it.
    pub capabilities: &'static [Capability],
    pub operands: &'static [Operand],
}

pub struct ExtendedInstruction {
    number: u32,
    pub name: &'static str,
    pub operands: &'static [Operand],
}

/// A value of an enumeration, or one bit of a mask.
pub struct Enumerant {
    kind: OperandKind,
    value: u32,
    pub name: &'static str,
    /// Any one of these allows it.
    pub capabilities: &'static [Capability],
    /// Any one of these defines it.
    pub extensions: &'static [&'static str],
    /// The operands that follow it.
    pub parameters: &'static [Operand],
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub kind: OperandKind,
    pub quantifier: Quantifier,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quantifier {
    One,
    Optional,
    Many,
}

impl Instruction {
    const fn new(opcode: Op, capabilities: &'static [Capability], operands: &'static [Operand]) -> Self {
        Self { opcode, capabilities, operands }
    }
}

impl ExtendedInstruction {
    const fn new(number: u32, name: &'static str, operands: &'static [Operand]) -> Self {
        Self { number, name, operands }
    }
}

impl Enumerant {
    const fn new(
        kind: OperandKind,
        value: u32,
        name: &'static str,
        capabilities: &'static [Capability],
        extensions: &'static [&'static str],
        parameters: &'static [Operand],
    ) -> Self {
        Self { kind, value, name, capabilities, extensions, parameters }
    }
}

const fn one(kind: OperandKind) -> Operand {
    Operand { kind, quantifier: Quantifier::One }
}

const fn optional(kind: OperandKind) -> Operand {
    Operand { kind, quantifier: Quantifier::Optional }
}

const fn many(kind: OperandKind) -> Operand {
    Operand { kind, quantifier: Quantifier::Many }
}

/// By opcode, for access in constant time.
static ENTRIES: LazyLock<Vec<Option<&'static Instruction>>> = LazyLock::new(|| {
    let mut entries = vec![None; INSTRUCTIONS.last().map_or(0, |entry| entry.opcode as usize + 1)];
    for entry in INSTRUCTIONS {
        entries[entry.opcode as usize] = Some(entry);
    }
    entries
});

#[inline]
pub fn op(opcode: u16) -> Option<Op> {
    ENTRIES.get(usize::from(opcode))?.map(|entry| entry.opcode)
}

#[inline]
pub fn entry(op: Op) -> Option<&'static Instruction> {
    *ENTRIES.get(op as usize)?
}

#[inline]
pub fn operands(op: Op) -> &'static [Operand] {
    entry(op).map_or(&[], |entry| entry.operands)
}

/// Which operand is the result id: the first, or the second after a result type.
#[inline]
pub fn result_position(op: Op) -> Option<usize> {
    operands(op).iter().take(2).position(|operand| operand.kind == OperandKind::IdResult)
}

/// The kind of each word of an instruction whose operands are all one word long.
pub fn word_kinds(operands: &[Operand]) -> impl Iterator<Item = OperandKind> {
    let repeated = operands.last().filter(|last| last.quantifier == Quantifier::Many);
    operands.iter().chain(repeated.into_iter().cycle()).map(|operand| operand.kind)
}

pub fn is_id(kind: OperandKind) -> bool {
    matches!(kind, OperandKind::IdRef | OperandKind::IdScope | OperandKind::IdMemorySemantics)
}

/// The instructions of the extended set that is imported by this name, if they have names.
pub fn extended_set(name: &str) -> Option<&'static [ExtendedInstruction]> {
    EXTENDED_SETS.iter().find(|set| set.0 == name).map(|set| set.1)
}

pub fn extended(set: &'static [ExtendedInstruction], number: u32) -> Option<&'static ExtendedInstruction> {
    set.binary_search_by_key(&number, |entry| entry.number).ok().map(|at| &set[at])
}

pub fn enumerant(kind: OperandKind, value: u32) -> Option<&'static Enumerant> {
    ENUMERANTS.binary_search_by_key(&(kind, value), |entry| (entry.kind, entry.value)).ok().map(|at| &ENUMERANTS[at])
}

/// What one word of an operand says: an enumerant, or each bit of a mask. `None` if any of that is unknown.
pub fn enumerants(kind: OperandKind, word: u32) -> Option<Vec<&'static Enumerant>> {
    use OperandKind::*;
    let is_control = matches!(kind, SelectionControl | LoopControl | FunctionControl | FPFastMathMode);
    let is_of_access = matches!(kind, MemoryAccess | ImageOperands | TensorOperands | TensorAddressingOperands);
    if is_control || is_of_access || matches!(kind, CooperativeMatrixOperands | CooperativeMatrixReduce) {
        (0..32).map(|bit| word & 1 << bit).filter(|&bit| bit != 0).map(|bit| enumerant(kind, bit)).collect()
    } else {
        enumerant(kind, word).map(|only| vec![only])
    }
}

pub fn capabilities(kind: OperandKind, value: u32) -> &'static [Capability] {
    enumerant(kind, value).map_or(&[], |entry| entry.capabilities)
}

pub fn extensions(kind: OperandKind, value: u32) -> &'static [&'static str] {
    enumerant(kind, value).map_or(&[], |entry| entry.extensions)
}
