//! A module as the text that `spirv-as` reads.
//!
//! Whatever the grammar does not explain is written as `!word`, which the assembler copies, so no module is refused.

use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use super::grammar::{self, ExtendedInstruction, Operand, OperandKind, Quantifier};
use super::{Binary, Instruction};

/// The column in which opcodes start, unless a long name pushes one further.
const MARGIN: usize = 24;
/// Names made from the names of other ids are cut here, so that nested types cannot make them grow.
const NAME_LENGTH: usize = 48;

#[derive(Clone, Copy)]
enum Numeric {
    Integer {
        width: u32,
        signed: bool,
    },
    Float {
        width: u32,
    },
    /// A float that is not IEEE 754.
    Encoded {
        width: u32,
    },
}

#[derive(Default)]
struct Tables {
    names: FxHashMap<u32, String>,
    /// For each numeric type, and each value that has one.
    numeric: FxHashMap<u32, Numeric>,
    /// For each import, its instructions; `None` for a non-semantic set, whose instructions go by number.
    sets: FxHashMap<u32, Option<&'static [ExtendedInstruction]>>,
}

pub fn disassemble(binary: &Binary) -> String {
    let tables = Tables::of(binary);
    let [_, major, minor, _] = binary.words()[1].to_be_bytes();
    let mut text = format!("; SPIR-V\n; Version: {major}.{minor}\n; Bound: {}\n", binary.bound());
    for inst in binary.instructions() {
        let mut line =
            Line { tables: &tables, inst, rest: inst.operands, result: String::new(), text: String::new(), raw: false };
        line.operands(grammar::operands(inst.op));
        line.raw_words(line.rest.len());
        let gap = if inst.op == Op::Function { "\n" } else { "" };
        _ = writeln!(text, "{gap}{:>MARGIN$}Op{:?}{}", line.result, inst.op, line.text);
    }
    text
}

impl Tables {
    fn of(binary: &Binary) -> Self {
        let mut tables = Self::default();
        let mut taken = FxHashSet::default();
        for inst in binary.instructions() {
            tables.note_types(inst);
            let Some((id, name)) = tables.suggest_name(inst).filter(|(id, _)| !tables.names.contains_key(id)) else {
                continue;
            };
            let plain = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
            let mut name: String = plain.take(NAME_LENGTH).collect();
            if name.starts_with(|c: char| c.is_ascii_digit()) {
                name.insert(0, '_');
            }
            while !name.is_empty() && !taken.insert(name.clone()) {
                _ = write!(name, "_{id}");
            }
            if !name.is_empty() {
                tables.names.insert(id, name);
            }
        }
        tables
    }

    fn note_types(&mut self, inst: Instruction<'_>) {
        let typed = grammar::result_position(inst.op) == Some(1);
        let (id, numeric) = match (inst.op, inst.operands) {
            (Op::TypeInt, &[id, width, signed]) => (id, Some(Numeric::Integer { width, signed: signed != 0 })),
            (Op::TypeFloat, &[id, width]) => (id, Some(Numeric::Float { width })),
            (Op::TypeFloat, &[id, width, ..]) => (id, Some(Numeric::Encoded { width })),
            (Op::ExtInstImport, &[id, ..]) => {
                let name = inst.string(1).unwrap_or_default().0.into_owned();
                let table = grammar::extended_set(&name);
                if table.is_some() || name.starts_with("NonSemantic.") {
                    self.sets.insert(id, table);
                }
                return;
            }
            (_, &[ty, id, ..]) if typed => (id, self.numeric.get(&ty).copied()),
            _ => return,
        };
        self.numeric.extend(numeric.map(|numeric| (id, numeric)));
    }

    fn suggest_name(&self, inst: Instruction<'_>) -> Option<(u32, String)> {
        let name = |id| self.names.get(&id).cloned().unwrap_or_else(|| id.to_string());
        Some(match (inst.op, inst.operands) {
            (Op::Name | Op::ExtInstImport, &[id, ..]) => (id, inst.string(1).ok()?.0.into_owned()),
            (Op::Decorate, &[id, decoration, builtin]) if decoration == spirv::Decoration::BuiltIn as u32 => {
                (id, format!("{:?}", spirv::BuiltIn::from_u32(builtin)?))
            }
            (Op::TypeVoid, &[id]) => (id, "void".into()),
            (Op::TypeBool, &[id]) => (id, "bool".into()),
            (Op::TypeInt, &[id, width, signed]) => (id, format!("{}{width}", if signed == 0 { 'u' } else { 'i' })),
            (Op::TypeFloat, &[id, width]) => (id, format!("f{width}")),
            (Op::TypeVector, &[id, lane, count]) => (id, format!("vec{count}_{}", name(lane))),
            (Op::TypeMatrix, &[id, column, count]) => (id, format!("mat{count}_{}", name(column))),
            (Op::TypeArray, &[id, element, _]) => (id, format!("array_{}", name(element))),
            (Op::TypeRuntimeArray, &[id, element]) => (id, format!("slice_{}", name(element))),
            (Op::TypePointer, &[id, class, pointee]) => {
                (id, format!("ptr_{:?}_{}", spirv::StorageClass::from_u32(class)?, name(pointee)))
            }
            (Op::ConstantTrue, &[_, id]) => (id, "true".into()),
            (Op::ConstantFalse, &[_, id]) => (id, "false".into()),
            (Op::Constant, &[ty, id, ref words @ ..]) => {
                (id, format!("{}_{}", name(ty), number(*self.numeric.get(&ty)?, words)?.replace('-', "n")))
            }
            _ => return None,
        })
    }
}

/// One instruction, as far as it has been written.
struct Line<'a> {
    tables: &'a Tables,
    inst: Instruction<'a>,
    rest: &'a [u32],
    result: String,
    text: String,
    /// After a `!word` the assembler no longer knows the grammar, and reads only ids, strings and more words.
    raw: bool,
}

impl Line<'_> {
    fn operands(&mut self, operands: &[Operand]) {
        for operand in operands {
            while !self.rest.is_empty() {
                self.operand(operand.kind);
                if operand.quantifier != Quantifier::Many {
                    break;
                }
            }
        }
    }

    /// Consumes at least one word, if any is left.
    fn operand(&mut self, kind: OperandKind) {
        use OperandKind::*;
        let Some(&word) = self.rest.first() else { return };
        match kind {
            IdResult => {
                self.result = format!("{} = ", self.id(word));
                self.rest = &self.rest[1..];
            }
            IdResultType | IdRef | IdScope | IdMemorySemantics => self.token(1, &self.id(word)),
            LiteralInteger => self.literal(1, Some(word.to_string())),
            LiteralFloat => self.literal(1, number(Numeric::Float { width: 32 }, &[word])),
            LiteralString => self.string(),
            LiteralContextDependentNumber => self.typed_literal(),
            LiteralExtInstInteger => self.extended(word),
            LiteralSpecConstantOpInteger => {
                self.literal(1, Op::from_u32(word).filter(|&op| op != self.inst.op).map(|op| format!("{op:?}")));
                let wrapped = Op::from_u32(word).map_or(&[][..], grammar::operands).iter().copied();
                let is_given =
                    |it: &Operand| !matches!(it.kind, IdResultType | IdResult | LiteralSpecConstantOpInteger);
                self.operands(&wrapped.filter(is_given).collect::<Vec<_>>());
            }
            PairLiteralIntegerIdRef => {
                self.typed_literal();
                self.operand(IdRef);
            }
            PairIdRefLiteralInteger => {
                self.operand(IdRef);
                self.operand(LiteralInteger);
            }
            PairIdRefIdRef => {
                self.operand(IdRef);
                self.operand(IdRef);
            }
            _ => self.enumerants(kind, word),
        }
    }

    /// The name of an enumerant or of a mask's bits, and the operands that follow it.
    fn enumerants(&mut self, kind: OperandKind, word: u32) {
        let Some(all) = grammar::enumerants(kind, word) else { return self.raw_words(1) };
        let names: Vec<_> = all.iter().map(|enumerant| enumerant.name).collect();
        self.literal(1, Some(if names.is_empty() { "None".into() } else { names.join("|") }));
        for enumerant in all {
            self.operands(enumerant.parameters);
        }
    }

    fn id(&self, id: u32) -> String {
        self.tables.names.get(&id).map_or_else(|| format!("%{id}"), |name| format!("%{name}"))
    }

    fn token(&mut self, words: usize, token: &str) {
        _ = write!(self.text, " {token}");
        self.rest = &self.rest[words..];
    }

    fn raw_words(&mut self, count: usize) {
        for _ in 0..count {
            self.raw = true;
            self.token(1, &format!("!{:#x}", self.rest[0]));
        }
    }

    fn literal(&mut self, words: usize, token: Option<String>) {
        match token {
            Some(token) if !self.raw => self.token(words, &token),
            _ => self.raw_words(words),
        }
    }

    /// A constant's value or a switch's case, whose type is that of the first operand.
    fn typed_literal(&mut self) {
        let numeric = self.tables.numeric.get(&self.inst.operands[0]).copied();
        let width = match numeric {
            Some(Numeric::Integer { width, .. } | Numeric::Float { width } | Numeric::Encoded { width }) => width,
            None => 32,
        };
        let words = (width.div_ceil(32) as usize).clamp(1, self.rest.len());
        self.literal(words, numeric.and_then(|numeric| number(numeric, &self.rest[..words])));
    }

    fn string(&mut self) {
        let words =
            self.rest.iter().position(|word| word.to_le_bytes().contains(&0)).map_or(self.rest.len(), |at| at + 1);
        let bytes: Vec<u8> = self.rest[..words].iter().flat_map(|word| word.to_le_bytes()).collect();
        let text = std::str::from_utf8(&bytes).ok().filter(|text| text.ends_with('\0'));
        let printable = |text: &&str| !text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t' | '\r'));
        match text.map(|text| text.trim_end_matches('\0')).filter(printable) {
            Some(text) => self.token(words, &format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))),
            None => self.raw_words(words),
        }
    }

    fn extended(&mut self, number: u32) {
        match self.inst.operands.get(2).and_then(|set| self.tables.sets.get(set)) {
            Some(Some(table)) => {
                let entry = grammar::extended(table, number);
                self.literal(1, entry.map(|entry| entry.name.into()));
                self.operands(entry.map_or(&[], |entry| entry.operands));
            }
            Some(None) => self.literal(1, Some(number.to_string())),
            None => self.raw_words(1),
        }
    }
}

/// A literal that assembles to exactly these words, if there is one.
fn number(numeric: Numeric, words: &[u32]) -> Option<String> {
    let (bits, size) = match *words {
        [low] => (u64::from(low), 32),
        [low, high] => (u64::from(high) << 32 | u64::from(low), 64),
        _ => return None,
    };
    match (numeric, size) {
        (Numeric::Integer { width, signed }, _) if width <= size && width + 32 > size => {
            let value = if signed { i128::from((bits << (64 - size)) as i64 >> (64 - size)) } else { bits.into() };
            let least = if signed { -1 << (width - 1) } else { 0 };
            (least..least + (1 << width)).contains(&value).then(|| value.to_string())
        }
        (Numeric::Float { width: 16 }, 32) => {
            let value = half::f16::from_bits(bits.try_into().ok()?);
            Some(float(bits, 5, 10).unwrap_or_else(|| format!("{:?}", value.to_f32())))
        }
        (Numeric::Float { width: 32 }, 32) => {
            Some(float(bits, 8, 23).unwrap_or_else(|| format!("{:?}", f32::from_bits(bits as u32))))
        }
        (Numeric::Float { width: 64 }, 64) => {
            Some(float(bits, 11, 52).unwrap_or_else(|| format!("{:?}", f64::from_bits(bits))))
        }
        _ => None,
    }
}

/// The hexadecimal form of an infinity, a NaN or a subnormal, which decimals cannot carry through the assembler.
fn float(bits: u64, exponent_bits: u32, fraction_bits: u32) -> Option<String> {
    let (top, mask) = ((1 << exponent_bits) - 1, (1 << fraction_bits) - 1);
    let (biased, fraction) = (bits >> fraction_bits & top, bits & mask);
    let shift = match (biased, fraction) {
        (0, 1..) => fraction_bits - fraction.ilog2(),
        _ if biased == top => 0,
        _ => return None,
    };
    let exponent = biased.max(1) as i64 - (top / 2) as i64 - i64::from(shift);
    let sign = if bits >> (exponent_bits + fraction_bits) == 1 { "-" } else { "" };
    let digits = fraction_bits.div_ceil(4);
    let fraction = (fraction << shift & mask) << (digits * 4 - fraction_bits);
    Some(format!("{sign}0x1.{fraction:0width$x}p{exponent:+}", width = digits as usize))
}
