//! Constant-time access to SPIR-V's grammar.

use std::sync::LazyLock;

use rspirv::grammar::{INSTRUCTION_TABLE, Instruction, LogicalOperand, OperandKind, OperandQuantifier};
use spirv::Op;

/// By opcode. rspirv's own lookup is a linear search.
static ENTRIES: LazyLock<Vec<Option<&'static Instruction<'static>>>> = LazyLock::new(|| {
    let mut entries = vec![None; INSTRUCTION_TABLE.iter().map(|entry| entry.opcode as usize + 1).max().unwrap_or(0)];
    for entry in INSTRUCTION_TABLE.iter() {
        entries[entry.opcode as usize] = Some(entry);
    }
    entries
});

#[inline]
pub fn op(opcode: u16) -> Option<Op> {
    ENTRIES.get(usize::from(opcode))?.map(|entry| entry.opcode)
}

#[inline]
pub fn entry(op: Op) -> Option<&'static Instruction<'static>> {
    *ENTRIES.get(op as usize)?
}

#[inline]
pub fn operands(op: Op) -> &'static [LogicalOperand] {
    entry(op).map_or(&[], |entry| entry.operands)
}

/// Which operand is the result id: the first, or the second after a result type.
#[inline]
pub fn result_position(op: Op) -> Option<usize> {
    operands(op).iter().take(2).position(|operand| operand.kind == OperandKind::IdResult)
}

/// The kind of each word of an instruction whose operands are all one word long.
pub fn word_kinds(operands: &[LogicalOperand]) -> impl Iterator<Item = OperandKind> {
    let repeated = operands.last().filter(|last| last.quantifier == OperandQuantifier::ZeroOrMore);
    operands.iter().chain(repeated.into_iter().cycle()).map(|operand| operand.kind)
}

pub fn is_id(kind: OperandKind) -> bool {
    matches!(kind, OperandKind::IdRef | OperandKind::IdScope | OperandKind::IdMemorySemantics)
}
