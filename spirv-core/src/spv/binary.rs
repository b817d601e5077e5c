//! A module's framing: its header, and the bounds of each instruction.
//!
//! Operands are decoded where they are used, through checked accessors. rspirv's parser is not used: it allocates for
//! every operand, rejects some valid modules and panics on some damaged ones.

use std::borrow::Cow;

use spirv::{ExecutionModel, MAGIC_NUMBER, Op};

use super::grammar;
use crate::{Error, Result, Stage, limits};

const HEADER_WORDS: usize = 5;

/// Words in host order, known to be a header followed by whole instructions with known opcodes.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Binary {
    words: Vec<u32>,
    instruction_count: usize,
    entry_points: Vec<EntryPoint>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct EntryPoint {
    pub name: String,
    pub model: ExecutionModel,
    pub function: u32,
    /// The variables that it lists.
    pub interface: Vec<u32>,
}

impl Binary {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Error::check_limit("the module's size in bytes", bytes.len(), limits::MODULE_BYTES)?;
        let (words, rest) = bytes.as_chunks();
        let words: Vec<u32> = words.iter().map(|&word| u32::from_le_bytes(word)).collect();
        if !rest.is_empty() && words.first().is_some_and(|&first| is_magic(first)) {
            return Err(Error::malformed(words.len(), "the file is truncated: it ends inside a word"));
        }
        Self::from_words(words)
    }

    pub fn from_words(mut words: Vec<u32>) -> Result<Self> {
        Error::check_limit("the module's size in bytes", words.len() * 4, limits::MODULE_BYTES)?;
        match words.first() {
            Some(&MAGIC_NUMBER) => {}
            Some(&first) if is_magic(first) => words.iter_mut().for_each(|word| *word = word.swap_bytes()),
            _ => return Err(Error::malformed(0, "this is not SPIR-V: it does not start with the magic number")),
        }
        let [_, version, _, bound, _, ..] = words[..] else {
            return Err(Error::malformed(words.len(), "the file is truncated: it ends inside the header"));
        };
        let [_, major, minor, _] = version.to_be_bytes();
        if major != 1 || minor > 6 {
            return Err(Error::unsupported(format!("SPIR-V {major}.{minor}"), "versions 1.0 to 1.6 are read", None));
        }
        Error::check_limit("the module's id bound", bound as usize, limits::ID_BOUND)?;

        let (mut entry_points, mut offset, mut last) = (Vec::new(), HEADER_WORDS, Op::Nop);
        let mut instruction_count = 0;
        while offset < words.len() {
            let inst = Instruction::at(&words, offset).ok_or_else(|| bad_framing(words[offset], offset))?;
            instruction_count += 1;
            if inst.op == Op::EntryPoint {
                let model = inst.enumerant(0, ExecutionModel::from_u32)?;
                let (name, after) = inst.string(2)?;
                let (function, interface) = (inst.word(1)?, inst.rest(after).to_vec());
                entry_points.push(EntryPoint { name: name.into(), model, function, interface });
            }
            (offset, last) = (inst.end(), if matches!(inst.op, Op::Line | Op::NoLine) { last } else { inst.op });
        }
        if !matches!(last, Op::FunctionEnd | Op::ExtInst | Op::ExtInstWithForwardRefsKHR) {
            return Err(Error::malformed(offset, "the file is truncated: it does not end with a whole function"));
        }
        Ok(Self { words, instruction_count, entry_points })
    }

    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// One more than the greatest id.
    pub fn bound(&self) -> u32 {
        self.words[3]
    }

    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'_>> {
        let mut offset = HEADER_WORDS;
        (0..self.instruction_count).map(move |_| {
            let inst = Instruction::at(&self.words, offset).expect("the framing has been checked");
            offset = inst.end();
            inst
        })
    }

    /// The entry points that can be read, each with its stage.
    pub fn entry_points(&self) -> impl Iterator<Item = (&EntryPoint, Stage)> {
        self.entry_points.iter().filter_map(|entry| Some((entry, entry.stage()?)))
    }

    /// The entry point with this name and stage, or the only one.
    pub fn entry_point(&self, name: Option<&str>, stage: Option<Stage>) -> Result<(&EntryPoint, Stage)> {
        let all: Vec<_> = self.entry_points().collect();
        let is_named = |entry: &EntryPoint| name.is_none_or(|name| entry.name == name);
        if !all.iter().any(|entry| is_named(entry.0))
            && let Some(other) = self.entry_points.iter().find(|entry| is_named(entry))
        {
            let subject = format!("the {:?} entry point `{}`", other.model, other.name);
            return Err(Error::unsupported(
                subject,
                "only compute, vertex and fragment entry points can be read",
                None,
            ));
        }
        if self.entry_points.is_empty() {
            return Err(Error::unsupported(
                "a module with no OpEntryPoint",
                "link it into one that has a kernel",
                None,
            ));
        }
        let named: Vec<_> = all.iter().map(|&(entry, stage)| (entry.name.as_str(), stage)).collect();
        Stage::pick(&named, name, stage).map(|at| all[at])
    }
}

impl EntryPoint {
    fn stage(&self) -> Option<Stage> {
        match self.model {
            ExecutionModel::GLCompute | ExecutionModel::Kernel => Some(Stage::Compute),
            ExecutionModel::Vertex => Some(Stage::Vertex),
            ExecutionModel::Fragment => Some(Stage::Fragment),
            _ => None,
        }
    }
}

/// Why the instruction that starts with `word` cannot be read.
fn bad_framing(word: u32, offset: usize) -> Error {
    let reason = match (grammar::op(word as u16), word >> 16) {
        (None, _) => format!("unknown opcode {}", word as u16),
        (Some(op), 0) => format!("Op{op:?} has a length of zero"),
        (Some(op), _) => format!("the file is truncated: it ends inside Op{op:?}"),
    };
    Error::malformed(offset, reason)
}

fn is_magic(word: u32) -> bool {
    word == MAGIC_NUMBER || word.swap_bytes() == MAGIC_NUMBER
}

/// One instruction. Operands are numbered from the word after the opcode, so the result type and id count.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    pub op: Op,
    /// The index of its first word in the module.
    pub offset: usize,
    pub operands: &'a [u32],
}

impl<'a> Instruction<'a> {
    #[inline]
    fn at(words: &'a [u32], offset: usize) -> Option<Self> {
        let (length, op) = ((words[offset] >> 16) as usize, grammar::op(words[offset] as u16)?);
        Some(Self { op, offset, operands: words.get(offset + 1..offset + length)? })
    }

    fn end(&self) -> usize {
        self.offset + 1 + self.operands.len()
    }

    #[cold]
    pub fn malformed(&self, reason: impl std::fmt::Display) -> Error {
        Error::malformed(self.offset, format!("Op{:?} {reason}", self.op))
    }

    #[inline]
    pub fn word(&self, at: usize) -> Result<u32> {
        self.optional(at).ok_or_else(|| self.malformed("has too few operands"))
    }

    /// An operand that may be missing.
    #[inline]
    pub fn optional(&self, at: usize) -> Option<u32> {
        self.operands.get(at).copied()
    }

    /// The operands from `at` on.
    pub fn rest(&self, at: usize) -> &'a [u32] {
        self.operands.get(at..).unwrap_or_default()
    }

    pub fn enumerant<T>(&self, at: usize, decode: fn(u32) -> Option<T>) -> Result<T> {
        let word = self.word(at)?;
        decode(word).ok_or_else(|| {
            let kind = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
            self.malformed(format_args!("has the unknown {kind} {word}"))
        })
    }

    /// The string at `at`, and the position of the operand after it.
    pub fn string(&self, at: usize) -> Result<(Cow<'a, str>, usize)> {
        let words = self.rest(at);
        let end = |bytes: &[u8]| {
            bytes.iter().position(|&byte| byte == 0).ok_or_else(|| self.malformed("has a string with no end"))
        };
        if cfg!(target_endian = "little") {
            let bytes = bytemuck::cast_slice(words);
            return end(bytes).map(|end| (String::from_utf8_lossy(&bytes[..end]), at + end / 4 + 1));
        }
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        end(&bytes).map(|end| (String::from_utf8_lossy(&bytes[..end]).into_owned().into(), at + end / 4 + 1))
    }
}
