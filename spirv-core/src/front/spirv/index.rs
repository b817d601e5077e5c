//! One scan of a module that finds its definitions, names, decorations and functions.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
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
    names: FxHashMap<Subject, Arc<str>>,
    decorations: FxHashMap<Subject, Vec<&'m [u32]>>,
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
        let mut index = Self {
            instructions: binary.instructions().collect(),
            definitions: vec![0; binary.bound() as usize],
            names: FxHashMap::default(),
            decorations: FxHashMap::default(),
            refused: FxHashMap::default(),
            globals: Vec::new(),
            functions: FxHashMap::default(),
            execution_modes: Vec::new(),
            strings: FxHashMap::default(),
            capabilities: Vec::new(),
            extensions: Vec::new(),
            addressing: AddressingModel::Logical,
            memory_model: MemoryModel::GLSL450,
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
            Op::Extension => self.extensions.push(inst.string(0)?.0),
            Op::String | Op::ExtInstImport => _ = self.strings.insert(inst.word(0)?, inst.string(1)?.0.into()),
            Op::MemoryModel => {
                self.addressing = inst.enumerant(0, AddressingModel::from_u32)?;
                self.memory_model = inst.enumerant(1, MemoryModel::from_u32)?;
            }
            Op::ExecutionMode | Op::ExecutionModeId => self.execution_modes.push(inst),
            Op::Name => self.note_name((inst.word(0)?, None), inst.string(1)?.0),
            Op::MemberName => self.note_name((inst.word(0)?, Some(inst.word(1)?)), inst.string(2)?.0),
            Op::Decorate | Op::DecorateId | Op::DecorateString => self.decorate((inst.word(0)?, None), &[inst.rest(1)]),
            Op::MemberDecorate | Op::MemberDecorateString | Op::MemberDecorateIdEXT => {
                self.decorate((inst.word(0)?, Some(inst.word(1)?)), &[inst.rest(2)]);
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

    fn note_name(&mut self, subject: Subject, name: String) {
        if !name.is_empty() {
            self.names.insert(subject, name.into());
        }
    }

    fn decorate(&mut self, subject: Subject, decorations: &[&'m [u32]]) {
        let kinds = decorations.iter().filter_map(|words| words.first().copied());
        if let Some(kind) = kinds.into_iter().find(|&kind| coverage::refuses_decoration(kind)) {
            self.refused.entry(subject.0).or_insert(kind);
        }
        let list = self.decorations.entry(subject).or_default();
        list.extend(decorations.iter().copied().take(DECORATIONS_PER_SUBJECT - list.len()));
    }

    /// The position of the instruction that defines `id`.
    pub fn position(&self, id: u32) -> Option<usize> {
        self.definitions.get(id as usize)?.checked_sub(1).map(|position| position as usize)
    }

    pub fn definition(&self, id: u32) -> Option<Instruction<'m>> {
        self.position(id).map(|position| self.instructions[position])
    }

    pub fn name(&self, id: u32) -> Option<Arc<str>> {
        self.names.get(&(id, None)).cloned()
    }

    pub fn member_name(&self, id: u32, member: u32) -> Option<String> {
        self.names.get(&(id, Some(member))).map(|name| name.to_string())
    }

    /// The operands of each decoration of this kind on an id, or on one of its members.
    pub fn decorations(&self, id: u32, member: Option<u32>, kind: Decoration) -> impl Iterator<Item = &'m [u32]> {
        let list = self.decorations.get(&(id, member)).into_iter().flatten();
        list.filter_map(move |words| words.strip_prefix(&[kind as u32]))
    }

    pub fn has(&self, id: u32, kind: Decoration) -> bool {
        self.decorations(id, None, kind).next().is_some()
    }

    /// The first operand of a decoration.
    pub fn decoration(&self, id: u32, member: Option<u32>, kind: Decoration) -> Option<u32> {
        self.decorations(id, member, kind).next()?.first().copied()
    }
}
