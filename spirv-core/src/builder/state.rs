//! The words written so far, section by section, and the place where the next instruction goes.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::{AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryModel, Op};

use super::blocks::BlockData;
use super::function::{FunctionData, Signature};
use super::memory::Interface;
use super::types::{Ty, Types};
use super::{mistake, require};
use crate::{Error, Result, ScalarType};

/// 1.4 is the first version that can copy between layouts and select between aggregates.
const VERSION: u32 = 0x0001_0400;
/// The most operands that one instruction can hold.
pub const OPERANDS: usize = u16::MAX as usize - 1;
/// The id of the `GLSL.std.450` import.
pub const GLSL: u32 = 1;
const ENTRY_POINT: u32 = 2;

/// Whole instructions.
#[derive(Default)]
pub struct Words(pub Vec<u32>);

impl Words {
    /// Callers keep the operands within [`OPERANDS`].
    pub fn push(&mut self, op: Op, head: &[u32], rest: &[u32]) {
        self.0.push(((1 + head.len() + rest.len()) as u32) << 16 | op as u32);
        self.0.extend_from_slice(head);
        self.0.extend_from_slice(rest);
    }
}

/// A name as a literal string.
pub fn literal(name: &str) -> Result<Vec<u32>> {
    Error::check_limit("a name's length in bytes", name.len(), u16::MAX.into())?;
    require(!name.contains('\0'), || format!("the name {name:?} holds a NUL"))?;
    let mut words = vec![0; name.len() / 4 + 1];
    for (at, byte) in name.bytes().enumerate() {
        words[at / 4] |= u32::from(byte) << (at % 4 * 8);
    }
    Ok(words)
}

/// Where a value or a pointer may be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// Anywhere, and in other constants.
    Constant,
    /// Anywhere.
    Global,
    /// Anywhere: the id is an index among the inputs, which each function loads for itself.
    Input,
    /// While this scope is open, in its function.
    Scope(u32),
    /// Only in code that never runs, which is not written.
    Dead,
}

/// A function's body, or a closure of structured control flow.
pub struct Scope {
    pub function: u32,
    pub open: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Cursor {
    In(usize),
    /// After a plain block's last instruction.
    #[default]
    Ended,
    /// After a structured `break`, `continue` or `return`.
    Dead,
}

pub struct State {
    name: String,
    pub workgroup_size: [u32; 3],
    pub error: Option<Error>,
    bound: u32,
    pub capabilities: BTreeSet<Capability>,
    pub extensions: BTreeSet<&'static str>,
    pub names: Words,
    pub decorations: Words,
    pub globals: Words,
    pub functions: Words,
    unique: FxHashMap<(Op, SmallVec<[u32; 4]>), u32>,
    pub types: Types,
    pub interface: Interface,
    pub scopes: Vec<Scope>,
    pub function: FunctionData,
    pub signatures: Vec<Signature>,
    /// The functions behind field arithmetic, as indices of their signatures.
    pub library: FxHashMap<&'static str, usize>,
}

impl State {
    pub fn new(name: &str, workgroup_size: [u32; 3]) -> Self {
        let mut state = Self {
            name: name.into(),
            workgroup_size,
            error: None,
            bound: ENTRY_POINT + 1,
            capabilities: [Capability::Shader].into(),
            extensions: BTreeSet::new(),
            names: Words::default(),
            decorations: Words::default(),
            globals: Words::default(),
            functions: Words::default(),
            unique: FxHashMap::default(),
            types: Types::default(),
            interface: Interface::default(),
            scopes: Vec::new(),
            function: FunctionData::default(),
            signatures: Vec::new(),
            library: FxHashMap::default(),
        };
        state.declare_void();
        state.begin_function(Signature {
            id: ENTRY_POINT,
            parameters: Vec::new(),
            results: Vec::new(),
            result: Ty::VOID,
        });
        state
    }

    pub fn id(&mut self) -> u32 {
        // A saturated bound is far above the limit, so the module is refused.
        self.bound = self.bound.saturating_add(1);
        self.bound - 1
    }

    /// The id of a type with no decorations, or with `ty` of a constant. Each is declared once.
    pub fn unique(&mut self, op: Op, ty: Option<u32>, operands: &[u32]) -> u32 {
        let key = (op, ty.iter().chain(operands).copied().collect());
        if let Some(&id) = self.unique.get(&key) {
            return id;
        }
        let id = self.id();
        match ty {
            Some(ty) => self.globals.push(op, &[ty, id], operands),
            None => self.globals.push(op, &[id], operands),
        }
        self.unique.insert(key, id);
        id
    }

    /// The id of a `u32` constant.
    pub fn word(&mut self, value: u32) -> u32 {
        let ty = self.scalar(ScalarType::U32);
        self.unique(Op::Constant, Some(self.types[ty].id), &[value])
    }

    pub fn decorate(&mut self, id: u32, decoration: Decoration, operands: &[u32]) {
        self.decorations.push(Op::Decorate, &[id, decoration as u32], operands);
    }

    /// The block that takes the next instruction, or `None` in code that never runs.
    pub fn block(&mut self) -> Result<Option<&mut BlockData>> {
        match self.function.cursor {
            Cursor::In(block) => Ok(Some(&mut self.function.blocks[block])),
            Cursor::Dead => Ok(None),
            Cursor::Ended => Err(mistake("the current block has ended; enter another")),
        }
    }

    /// Appends an instruction with no result.
    pub fn effect(&mut self, op: Op, operands: &[u32]) -> Result<()> {
        Error::check_limit("the number of operands", operands.len(), OPERANDS)?;
        if let Some(block) = self.block()? {
            block.words.push(op, &[], operands);
        }
        Ok(())
    }

    /// Appends an instruction whose result has the type with id `ty`.
    pub fn compute(&mut self, op: Op, ty: u32, operands: &[u32]) -> Result<(u32, Home)> {
        Error::check_limit("the number of operands", operands.len(), OPERANDS - 2)?;
        let (id, scope) = (self.id(), self.function.scope);
        let Some(block) = self.block()? else { return Ok((id, Home::Dead)) };
        block.words.push(op, &[ty, id], operands);
        Ok((id, Home::Scope(scope)))
    }

    pub fn open_scope(&mut self) -> u32 {
        self.scopes.push(Scope { function: self.function.signature.id, open: true });
        self.scopes.len() as u32 - 1
    }

    /// Refuses a value or a pointer that the current code cannot see.
    pub fn check_visible(&self, home: Home, what: &str) -> Result<()> {
        let reason = match home {
            Home::Scope(scope) if self.scopes[scope as usize].function != self.function.signature.id => {
                "belongs to another function; pass a value as an argument"
            }
            Home::Scope(scope) if !self.scopes[scope as usize].open => {
                "was made inside a branch or a loop that has ended; return it from there, or store it in a variable"
            }
            Home::Dead if self.function.cursor != Cursor::Dead => "was made in code that never runs",
            _ => return Ok(()),
        };
        Err(mistake(format!("the {what} {reason}")))
    }

    pub fn assemble(mut self) -> Result<Vec<u32>> {
        let variables = self.finish_interface()?;
        let entry = [literal(&self.name)?, variables].concat();
        Error::check_limit("the number of global variables", entry.len(), OPERANDS - 2)?;
        self.names.push(Op::Name, &[ENTRY_POINT], &literal(&self.name)?);

        let mut head = Words(vec![spirv::MAGIC_NUMBER, VERSION, 0, self.bound, 0]);
        for &capability in &self.capabilities {
            head.push(Op::Capability, &[capability as u32], &[]);
        }
        for extension in &self.extensions {
            head.push(Op::Extension, &[], &literal(extension)?);
        }
        head.push(Op::ExtInstImport, &[GLSL], &literal("GLSL.std.450")?);
        head.push(Op::MemoryModel, &[AddressingModel::Logical as u32, MemoryModel::GLSL450 as u32], &[]);
        head.push(Op::EntryPoint, &[ExecutionModel::GLCompute as u32, ENTRY_POINT], &entry);
        head.push(Op::ExecutionMode, &[ENTRY_POINT, ExecutionMode::LocalSize as u32], &self.workgroup_size);
        Ok([head.0, self.names.0, self.decorations.0, self.globals.0, self.functions.0].concat())
    }
}
