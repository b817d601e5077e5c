//! One scan of a module that finds its definitions, names, decorations and functions.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use spirv::{AddressingModel, Capability, Decoration, MemoryModel, Op};

use super::coverage;
use crate::spv::grammar;
use crate::spv::{Binary, Instruction};
use crate::{Error, Result};

/// An id, or one member of a struct.
type Subject = (u32, Option<u32>);

/// More than any real id carries. It bounds what decoration groups can multiply.
const DECORATIONS_PER_SUBJECT: usize = 64;

pub struct Index<'m> {
    pub instructions: Vec<Instruction<'m>>,
    /// For each id, one more than the position of the instruction that defines it.
    definitions: Vec<u32>,
    /// For each id, whether it or a member has a name or a decoration. Most have none, and need no search.
    is_annotated: Vec<bool>,
    names: FxHashMap<Subject, Arc<str>>,
    /// The positions of the instructions that decorate each.
    decorations: FxHashMap<Subject, SmallVec<[u32; 4]>>,
    /// The first decoration of each id, or of one of its members, that we cannot honour.
    pub refused: FxHashMap<u32, u32>,
    /// The positions of the types, constants and variables outside functions.
    pub globals: Vec<usize>,
    /// The positions from each `OpFunction` up to its `OpFunctionEnd`.
    pub functions: FxHashMap<u32, Range<usize>>,
    pub execution_modes: Vec<Instruction<'m>>,
    /// The text of each `OpString` and `OpExtInstImport`.
    pub strings: FxHashMap<u32, Arc<str>>,
    pub capabilities: Vec<Capability>,
    pub extensions: Vec<String>,
    pub addressing: AddressingModel,
    pub memory_model: MemoryModel,
}

impl<'m> Index<'m> {
    pub fn of(binary: &'m Binary) -> Result<Self> {
        let instructions: Vec<_> = binary.instructions().collect();
        let preamble = instructions.iter().position(|inst| inst.op == Op::Function).unwrap_or(0);
        let count = |test: fn(Op) -> bool| instructions[..preamble].iter().filter(|inst| test(inst.op)).count();
        let mut index = Self {
            definitions: vec![0; binary.bound() as usize],
            is_annotated: vec![false; binary.bound() as usize],
            names: FxHashMap::with_capacity_and_hasher(
                count(|op| matches!(op, Op::Name | Op::MemberName)),
                FxBuildHasher,
            ),
            decorations: FxHashMap::with_capacity_and_hasher(
                count(|op| matches!(op, Op::Decorate | Op::MemberDecorate)),
                FxBuildHasher,
            ),
            refused: FxHashMap::default(),
            globals: Vec::with_capacity(preamble),
            functions: FxHashMap::default(),
            execution_modes: Vec::new(),
            strings: FxHashMap::default(),
            capabilities: Vec::new(),
            extensions: Vec::new(),
            addressing: AddressingModel::Logical,
            memory_model: MemoryModel::GLSL450,
            instructions,
        };
        let mut function = None;
        for position in 0..index.instructions.len() {
            let inst = index.instructions[position];
            let result = grammar::result_position(inst.op).map(|at| inst.word(at)).transpose()?;
            if let Some(id) = result {
                match index.definitions.get_mut(id as usize) {
                    Some(slot @ 0) if id != 0 => *slot = position as u32 + 1,
                    _ => return Err(inst.malformed(format_args!("defines %{id}, which is taken or out of bounds"))),
                }
            }
            match (inst.op, function) {
                (Op::Function, None) => function = result.map(|id| (id, position)),
                (Op::FunctionEnd, Some((id, start))) => {
                    index.functions.insert(id, start..position);
                    function = None;
                }
                (Op::Function | Op::FunctionEnd, _) => return Err(inst.malformed("is out of place")),
                (_, Some(_)) => {}
                (_, None) => index.note_global(inst, position, result)?,
            }
        }
        match function {
            Some(_) => Err(Error::malformed(binary.words().len(), "the file is truncated: a function has no end")),
            None => Ok(index),
        }
    }

    fn note_global(&mut self, inst: Instruction<'m>, position: usize, result: Option<u32>) -> Result<()> {
        match inst.op {
            Op::Capability => self.capabilities.push(inst.enumerant(0, Capability::from_u32)?),
            Op::Extension => self.extensions.push(inst.string(0)?.0.into()),
            Op::String | Op::ExtInstImport => _ = self.strings.insert(inst.word(0)?, inst.string(1)?.0.into()),
            Op::MemoryModel => {
                self.addressing = inst.enumerant(0, AddressingModel::from_u32)?;
                self.memory_model = inst.enumerant(1, MemoryModel::from_u32)?;
            }
            Op::ExecutionMode | Op::ExecutionModeId => self.execution_modes.push(inst),
            Op::Name => self.note_name((inst.word(0)?, None), &inst.string(1)?.0),
            Op::MemberName => self.note_name((inst.word(0)?, Some(inst.word(1)?)), &inst.string(2)?.0),
            Op::Decorate | Op::DecorateId | Op::DecorateString => {
                self.decorate((inst.word(0)?, None), &[position as u32])
            }
            Op::MemberDecorate | Op::MemberDecorateString | Op::MemberDecorateIdEXT => {
                self.decorate((inst.word(0)?, Some(inst.word(1)?)), &[position as u32]);
            }
            Op::GroupDecorate | Op::GroupMemberDecorate => {
                let group = self.decorations.get(&(inst.word(0)?, None)).cloned().unwrap_or_default();
                for subject in inst.rest(1).chunks_exact(if inst.op == Op::GroupDecorate { 1 } else { 2 }) {
                    self.decorate((subject[0], subject.get(1).copied()), &group);
                }
            }
            Op::DecorationGroup | Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {}
            _ if result.is_some() => self.globals.push(position),
            Op::EntryPoint | Op::TypeForwardPointer | Op::Nop => {}
            op if op.is_debug() => {}
            _ => return Err(inst.malformed("stands outside a function")),
        }
        Ok(())
    }

    /// Says whether the id is within the bound. Nothing can use one that is not.
    fn annotate(&mut self, id: u32) -> bool {
        self.is_annotated.get_mut(id as usize).map(|slot| *slot = true).is_some()
    }

    #[inline]
    fn annotation<'a, T>(&self, table: &'a FxHashMap<Subject, T>, subject: Subject) -> Option<&'a T> {
        (self.is_annotated.get(subject.0 as usize) == Some(&true)).then(|| table.get(&subject)).flatten()
    }

    fn note_name(&mut self, subject: Subject, name: &str) {
        if !name.is_empty() && self.annotate(subject.0) {
            self.names.insert(subject, name.into());
        }
    }

    fn decorate(&mut self, subject: Subject, decorations: &[u32]) {
        let kinds = decorations.iter().filter_map(|&position| self.decoration_at(position).first().copied());
        if let Some(kind) = kinds.into_iter().find(|&kind| coverage::refuses_decoration(kind)) {
            self.refused.entry(subject.0).or_insert(kind);
        }
        self.annotate(subject.0);
        let list = self.decorations.entry(subject).or_default();
        for &decoration in decorations.iter().take(DECORATIONS_PER_SUBJECT - list.len()) {
            list.push(decoration);
        }
    }

    /// The kind and the operands of the decoration that an instruction applies.
    fn decoration_at(&self, position: u32) -> &'m [u32] {
        let inst = &self.instructions[position as usize];
        inst.rest(if matches!(inst.op, Op::Decorate | Op::DecorateId | Op::DecorateString) { 1 } else { 2 })
    }

    /// The position of the instruction that defines `id`.
    pub fn position(&self, id: u32) -> Option<usize> {
        self.definitions.get(id as usize)?.checked_sub(1).map(|position| position as usize)
    }

    pub fn definition(&self, id: u32) -> Option<Instruction<'m>> {
        self.position(id).map(|position| self.instructions[position])
    }

    #[inline]
    pub fn name(&self, id: u32) -> Option<Arc<str>> {
        self.annotation(&self.names, (id, None)).cloned()
    }

    /// The name of an id, or of one of its members, to keep.
    pub fn owned_name(&self, id: u32, member: Option<u32>) -> Option<String> {
        self.annotation(&self.names, (id, member)).map(|name| String::from(&**name))
    }

    /// The operands of each decoration of this kind on an id, or on one of its members.
    #[inline]
    pub fn decorations(&self, id: u32, member: Option<u32>, kind: Decoration) -> impl Iterator<Item = &'m [u32]> {
        let list = self.annotation(&self.decorations, (id, member)).map_or(&[][..], |list| list);
        list.iter()
            .map(|&position| self.decoration_at(position))
            .filter(move |words| words.first() == Some(&(kind as u32)))
            .map(|words| &words[1..])
    }

    pub fn has(&self, id: u32, kind: Decoration) -> bool {
        self.decorations(id, None, kind).next().is_some()
    }

    /// The first operand of a decoration.
    pub fn decoration(&self, id: u32, member: Option<u32>, kind: Decoration) -> Option<u32> {
        self.decorations(id, member, kind).next()?.first().copied()
    }
}

/// A table by small numbers, such as ids, that costs four bytes for each one that it lacks.
pub struct SparseTable<T> {
    /// One more than a position in `items`.
    slots: Vec<u32>,
    items: Vec<T>,
}

impl<T> SparseTable<T> {
    /// A table for keys below `bound`, with room for `expected` of them.
    pub fn new(bound: usize, expected: usize) -> Self {
        Self { slots: vec![0; bound], items: Vec::with_capacity(expected) }
    }

    /// A table for the ids that are defined outside functions.
    pub fn for_globals(index: &Index) -> Self {
        Self::new(index.definitions.len(), index.globals.len())
    }

    pub fn insert(&mut self, key: u32, item: T) {
        self.items.push(item);
        self.slots[key as usize] = self.items.len() as u32;
    }

    #[inline]
    pub fn get(&self, key: u32) -> Option<&T> {
        self.items.get((*self.slots.get(key as usize)? as usize).wrapping_sub(1))
    }
}
