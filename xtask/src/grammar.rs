//! `cargo xtask grammar`: writes spirv-core's tables of SPIR-V's grammar from rspirv's.
//!
//! spirv-core does not depend on rspirv itself, as that would be the slowest of its dependencies to compile.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::fs;

use anyhow::Result;
use rspirv::binary::Disassemble;
use rspirv::dr::Operand;
use rspirv::grammar::{self, ExtInstOp, InstructionTable, LogicalOperand, OperandQuantifier};
use rspirv::spirv;

use crate::process;

const PATH: &str = "spirv-core/src/spv/grammar/tables.rs";
const HEADER: &str = "\
// The Khronos Group's grammar of SPIR-V, as the crate rspirv has it under the Apache-2.0 licence.
// Do not edit; `cargo xtask grammar` writes this file.

use spirv::{Capability as C, Op};

use self::OperandKind as K;
use super::{Enumerant, ExtendedInstruction, Instruction, many, one, optional};
";

/// The extended sets whose instructions go by name, each with the name by which it is imported.
static SETS: [(&str, &InstructionTable<ExtInstOp>); 7] = [
    ("GLSL.std.450", &grammar::GLSL_STD_450_INSTRUCTION_TABLE),
    ("OpenCL.std", &grammar::OPENCL_STD_100_INSTRUCTION_TABLE),
    ("DebugInfo", &grammar::DEBUGINFO_INSTRUCTION_TABLE),
    ("OpenCL.DebugInfo.100", &grammar::OPENCL_DEBUGINFO_100_INSTRUCTION_TABLE),
    ("SPV_AMD_gcn_shader", &grammar::SPV_AMD_GCN_SHADER_INSTRUCTION_TABLE),
    ("SPV_AMD_shader_ballot", &grammar::SPV_AMD_SHADER_BALLOT_INSTRUCTION_TABLE),
    ("SPV_AMD_shader_trinary_minmax", &grammar::SPV_AMD_SHADER_TRINARY_MINMAX_INSTRUCTION_TABLE),
];

pub fn run() -> Result<()> {
    Ok(fs::write(process::root().join(PATH), tables())?)
}

/// Each enumerant that is listed, and each bit of a mask, with its name. They are in the order of their kinds and values.
fn enumerants() -> BTreeMap<(&'static str, u32), (String, Operand)> {
    let mut all = BTreeMap::new();
    macro_rules! list {
        (values: $($value:ident)*; masks: $($mask:ident)*) => {
            $(for operand in (0..=u16::MAX.into()).filter_map(spirv::$value::from_u32) {
                let (word, operand) = (operand as u32, Operand::$value(operand));
                all.insert((stringify!($value), word), (operand.to_string(), operand));
            })*
            $(for bit in (0..32).filter_map(|bit| spirv::$mask::from_bits(1 << bit)) {
                let name = bit.disassemble().split('|').next().unwrap_or_default().to_owned();
                all.insert((stringify!($mask), bit.bits()), (name, Operand::$mask(bit)));
            })*
        };
    }
    list! {
        values: SourceLanguage ExecutionModel AddressingModel MemoryModel ExecutionMode StorageClass Dim
            SamplerAddressingMode SamplerFilterMode ImageFormat FPRoundingMode LinkageType AccessQualifier
            FunctionParameterAttribute Decoration BuiltIn GroupOperation Capability PackedVectorFormat FPEncoding;
        masks: ImageOperands FPFastMathMode SelectionControl LoopControl FunctionControl MemoryAccess
            CooperativeMatrixOperands CooperativeMatrixReduce TensorAddressingOperands TensorOperands
    }
    all
}

/// Writes the parts of rows, and notes the kinds of operand that they name.
#[derive(Default)]
struct Rows {
    kinds: BTreeSet<String>,
}

impl Rows {
    fn kind(&mut self, name: &str) -> String {
        // Such as `Debuginfo(DebugInfoFlags)`.
        let name = if name.contains('(') { "OfExtendedSet" } else { name };
        self.kinds.insert(name.to_owned());
        format!("K::{name}")
    }

    fn operands(&mut self, operands: &[LogicalOperand]) -> String {
        slice(operands.iter().map(|operand| {
            let quantifier = match operand.quantifier {
                OperandQuantifier::One => "one",
                OperandQuantifier::ZeroOrOne => "optional",
                OperandQuantifier::ZeroOrMore => "many",
            };
            format!("{quantifier}({})", self.kind(&format!("{:?}", operand.kind)))
        }))
    }
}

fn slice(items: impl Iterator<Item = String>) -> String {
    format!("&[{}]", items.collect::<Vec<_>>().join(", "))
}

fn capabilities(all: &[impl Debug]) -> String {
    slice(all.iter().map(|capability| format!("C::{capability:?}")))
}

fn tables() -> String {
    let mut rows = Rows::default();
    let mut text = String::from("\npub static INSTRUCTIONS: &[Instruction] = &[\n");
    let by_opcode: BTreeMap<_, _> = grammar::INSTRUCTION_TABLE.iter().map(|it| (it.opcode as u32, it)).collect();
    for entry in by_opcode.values() {
        let (needs, operands) = (capabilities(entry.capabilities), rows.operands(entry.operands));
        text += &format!("    Instruction::new(Op::{:?}, {needs}, {operands}),\n", entry.opcode);
    }
    text += "];\n\n/// In the order of their kinds and values.\npub static ENUMERANTS: &[Enumerant] = &[\n";
    for ((kind, value), (name, operand)) in enumerants() {
        let (kind, needs) = (rows.kind(kind), capabilities(&operand.required_capabilities()));
        let (extensions, parameters) = (operand.required_extensions(), rows.operands(&operand.additional_operands()));
        text += &format!("    Enumerant::new({kind}, {value}, {name:?}, {needs}, &{extensions:?}, {parameters}),\n");
    }
    text += "];\n\n/// The instructions of each set are in the order of their numbers.\n";
    text += "pub static EXTENDED_SETS: &[(&str, &[ExtendedInstruction])] = &[\n";
    for (name, table) in SETS {
        text += &format!("    ({name:?}, &[\n");
        for (number, entry) in table.iter().map(|it| (u32::from(it.opcode), it)).collect::<BTreeMap<_, _>>() {
            let operands = rows.operands(entry.operands);
            text += &format!("        ExtendedInstruction::new({number}, {:?}, {operands}),\n", entry.opname);
        }
        text += "    ]),\n";
    }
    let kinds: String = rows.kinds.iter().map(|kind| format!("    {kind},\n")).collect();
    let derive = "#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]";
    format!("{HEADER}\n{derive}\npub enum OperandKind {{\n{kinds}}}\n{text}];\n")
}

#[test]
fn the_tables_are_up_to_date() {
    let written = fs::read_to_string(process::root().join(PATH)).unwrap();
    assert!(written.lines().eq(tables().lines()), "run `cargo xtask grammar`");
}
