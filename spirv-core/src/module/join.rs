//! Joins modules that our own writer made into one with the entry points of all.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use crate::Result;
use crate::spv::Binary;
use crate::spv::grammar::{self, Operand, OperandKind, Quantifier};

/// The parts of a module, in SPIR-V's order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Capabilities,
    Extensions,
    Imports,
    MemoryModel,
    EntryPoints,
    Modes,
    Strings,
    Names,
    Decorations,
    Globals,
    Functions,
}

/// The parts share only what SPIR-V forbids declaring twice.
pub fn join(parts: Vec<Vec<u32>>) -> Result<Vec<u32>> {
    let mut instructions = Vec::new();
    let (mut types, mut declarations) = (FxHashMap::default(), FxHashSet::default());
    let (mut version, mut bound) = (0, 0);
    for part in parts {
        let part = Binary::from_words(part)?;
        let first_id = bound;
        (version, bound) = (version.max(part.words()[1]), bound + part.bound());

        // A type follows those that it names, so their new ids are known by then.
        let mut shared = FxHashMap::default();
        for inst in part.instructions().filter(|inst| must_be_unique(inst.op)) {
            let (id, operands) = (inst.word(0)?, renumbered(inst.op, inst.operands, first_id, &shared));
            shared.insert(id, *types.entry((inst.op, operands[1..].to_vec())).or_insert(first_id + id));
        }

        let mut section = Section::Capabilities;
        for inst in part.instructions() {
            section = section.max(section_of(inst.op));
            let operands = renumbered(inst.op, inst.operands, first_id, &shared);
            let is_new = match inst.op {
                Op::Capability | Op::Extension => declarations.insert((inst.op, operands.clone())),
                // WGSL has no physical addresses, and the entry points of a module have one memory model.
                Op::MemoryModel => declarations.insert((inst.op, Vec::new())),
                op => !must_be_unique(op) || operands[0] >= first_id,
            };
            instructions.extend(is_new.then_some((section, inst.op, operands)));
        }
    }
    instructions.sort_by_key(|&(section, ..)| section);
    let mut words = vec![spirv::MAGIC_NUMBER, version, 0, bound, 0];
    for (_, op, operands) in instructions {
        words.push((operands.len() as u32 + 1) << 16 | op as u32);
        words.extend(operands);
    }
    Ok(words)
}

/// The earliest section in which the instruction may stand.
fn section_of(op: Op) -> Section {
    match op {
        Op::Capability => Section::Capabilities,
        Op::Extension => Section::Extensions,
        Op::ExtInstImport => Section::Imports,
        Op::MemoryModel => Section::MemoryModel,
        Op::EntryPoint => Section::EntryPoints,
        Op::ExecutionMode | Op::ExecutionModeId => Section::Modes,
        Op::String => Section::Strings,
        Op::Name | Op::MemberName => Section::Names,
        Op::Decorate | Op::DecorateId | Op::MemberDecorate => Section::Decorations,
        Op::Function => Section::Functions,
        _ => Section::Globals,
    }
}

fn must_be_unique(op: Op) -> bool {
    use Op::*;
    let is_data = matches!(op, TypeBool | TypeInt | TypeFloat | TypeVector);
    is_data || matches!(op, TypeVoid | TypeFunction | TypeImage | TypeSampler | TypeSampledImage)
}

fn renumbered(op: Op, operands: &[u32], first_id: u32, shared: &FxHashMap<u32, u32>) -> Vec<u32> {
    let mut words = operands.to_vec();
    let mut renumber = |id: &mut u32| *id = shared.get(id).copied().unwrap_or(first_id + *id);
    for_each_id(grammar::operands(op), &mut words.iter_mut(), &mut renumber);
    words
}

/// Consumes the words of `operands`. WGSL switches only on 32 bits, so each case is one word.
fn for_each_id(operands: &[Operand], words: &mut std::slice::IterMut<u32>, visit: &mut impl FnMut(&mut u32)) {
    use OperandKind::*;
    for operand in operands {
        while let Some(word) = words.next() {
            match operand.kind {
                kind if grammar::is_id(kind) => visit(word),
                // Each word of an `OpPhi`'s pairs is an id.
                IdResult | IdResultType | PairIdRefIdRef => visit(word),
                PairLiteralIntegerIdRef => {
                    if let Some(id) = words.next() {
                        visit(id);
                    }
                }
                LiteralString => {
                    let ends_string = |word: u32| word.to_le_bytes().contains(&0);
                    if !ends_string(*word) {
                        words.find(|word| ends_string(**word));
                    }
                }
                kind => {
                    for enumerant in grammar::enumerants(kind, *word).unwrap_or_default() {
                        for_each_id(enumerant.parameters, words, visit);
                    }
                }
            }
            if operand.quantifier != Quantifier::Many {
                break;
            }
        }
    }
}
