//! The module so far, and the place where the next instruction goes.

use rustc_hash::FxHashMap;
use spirv::{AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryModel, Op};

use super::blocks::BlockData;
use super::debug::DebugInfo;
use super::function::{FunctionData, Signature};
use super::memory::Interface;
use super::stage::{Port, fragment_modes};
use super::types::Types;
use super::{mistake, require};
use crate::spv::assembler::{Assembler, string};
use crate::{Error, Result, ScalarType, Stage};

/// 1.4 is the first version that can copy between layouts and select between aggregates.
const MINOR_VERSION: u8 = 4;
/// The most operands that one instruction can hold.
pub const OPERANDS: usize = u16::MAX as usize - 1;
/// The id of the `GLSL.std.450` import.
pub const GLSL: u32 = 1;
/// Stands for the function that is being written, outside every function.
pub const NO_FUNCTION: u32 = 0;

/// A name as a literal string.
pub fn literal(name: &str) -> Result<Vec<u32>> {
    Error::check_limit("a name's length in bytes", name.len(), u16::MAX.into())?;
    require(!name.contains('\0'), || format!("the name {name:?} holds a NUL"))?;
    Ok(string(name).into_vec())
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

pub struct EntryPoint {
    pub id: u32,
    pub stage: Stage,
    pub ports: Vec<Port>,
    name: String,
    workgroup_size: [u32; 3],
}

pub struct State {
    pub entry_points: Vec<EntryPoint>,
    pub debug: DebugInfo,
    pub error: Option<Error>,
    pub asm: Assembler,
    pub types: Types,
    pub interface: Interface,
    pub scopes: Vec<Scope>,
    pub function: FunctionData,
    pub signatures: Vec<Signature>,
    /// The functions behind field arithmetic, as indices of their signatures.
    pub library: FxHashMap<&'static str, usize>,
}

impl State {
    pub fn new() -> Self {
        let mut asm = Assembler::new(MINOR_VERSION);
        asm.require(Capability::Shader);
        let first_id = asm.import("GLSL.std.450");
        debug_assert_eq!(first_id, GLSL);
        let mut state = Self {
            entry_points: Vec::new(),
            debug: DebugInfo::default(),
            error: None,
            asm,
            types: Types::default(),
            interface: Interface::default(),
            scopes: Vec::new(),
            function: FunctionData::default(),
            signatures: Vec::new(),
            library: FxHashMap::default(),
        };
        state.declare_void();
        // What is declared outside every function is never written, but needs a place all the same.
        state.begin_function(Signature { id: NO_FUNCTION, ..Signature::default() });
        state.function.cursor = Cursor::Ended;
        state
    }

    /// Gives back the function that was being written.
    pub fn begin_entry_point(&mut self, name: &str, stage: Stage, workgroup_size: [u32; 3]) -> Result<FunctionData> {
        literal(name)?;
        require(!workgroup_size.contains(&0), || format!("the workgroup size {workgroup_size:?} has no invocations"))?;
        let is_new = self.entry_points.iter().all(|entry| entry.name != name);
        require(is_new, || format!("two entry points have the name `{name}`"))?;
        let id = self.id();
        self.entry_points.push(EntryPoint { id, stage, ports: Vec::new(), name: name.into(), workgroup_size });
        let outer = self.begin_function(Signature { id, ..Signature::default() });
        self.function.workgroup_size = (stage == Stage::Compute).then_some(workgroup_size);
        Ok(outer)
    }

    pub fn id(&mut self) -> u32 {
        self.asm.id()
    }

    /// The id of a type with no decorations, or with `ty` of a constant. Each is declared once.
    pub fn unique(&mut self, op: Op, ty: Option<u32>, operands: &[u32]) -> u32 {
        match ty {
            Some(ty) => self.asm.constant(op, ty, operands),
            None => self.asm.ty(op, operands),
        }
    }

    /// The id of a `u32` constant.
    pub fn word(&mut self, value: u32) -> u32 {
        let ty = self.scalar(ScalarType::U32);
        self.unique(Op::Constant, Some(self.types[ty].id), &[value])
    }

    pub fn decorate(&mut self, id: u32, decoration: Decoration, operands: &[u32]) {
        self.asm.decorate(id, None, decoration, operands);
    }

    /// The block that takes the next instruction, or `None` in code that never runs.
    pub fn block(&mut self) -> Result<Option<&mut BlockData>> {
        match self.function.cursor {
            Cursor::In(block) => {
                let block = &mut self.function.blocks[block];
                block.move_to(self.function.line);
                Ok(Some(block))
            }
            Cursor::Dead => Ok(None),
            Cursor::Ended if self.function.signature.id == NO_FUNCTION => {
                Err(mistake("code belongs in an entry point or a function"))
            }
            Cursor::Ended => Err(mistake("the current block has ended; enter another")),
        }
    }

    /// Appends an instruction with no result.
    pub fn effect(&mut self, op: Op, operands: &[u32]) -> Result<()> {
        Error::check_limit("the number of operands", operands.len(), OPERANDS)?;
        if let Some(block) = self.block()? {
            block.words.push(op, &[operands]);
        }
        Ok(())
    }

    /// Appends an instruction whose result has the type with id `ty`.
    pub fn compute(&mut self, op: Op, ty: u32, operands: &[u32]) -> Result<(u32, Home)> {
        Error::check_limit("the number of operands", operands.len(), OPERANDS - 2)?;
        let (id, scope) = (self.id(), self.function.scope);
        let Some(block) = self.block()? else { return Ok((id, Home::Dead)) };
        block.words.push(op, &[&[ty, id], operands]);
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
        require(!self.entry_points.is_empty(), || "the module has no entry point".into())?;
        self.check_calls()?;

        let head = &mut self.asm.entry;
        head.push(Op::MemoryModel, &[&[AddressingModel::Logical as u32, MemoryModel::GLSL450 as u32]]);
        for EntryPoint { id, name, stage, ports, .. } in &self.entry_points {
            let model = match stage {
                Stage::Compute => ExecutionModel::GLCompute,
                Stage::Vertex => ExecutionModel::Vertex,
                Stage::Fragment => ExecutionModel::Fragment,
            };
            let shared = variables.iter().filter(|&&id| *stage == Stage::Compute || !self.interface.is_builtin(id));
            let mut operands = literal(name)?;
            operands.extend(shared.copied().chain(ports.iter().map(|port| port.variable)));
            Error::check_limit("the number of global variables", operands.len(), OPERANDS - 2)?;
            head.push(Op::EntryPoint, &[&[model as u32, *id], &operands]);
            self.asm.names.push(Op::Name, &[&[*id], &literal(name)?]);
        }
        for EntryPoint { id, stage, ports, workgroup_size, .. } in &self.entry_points {
            match stage {
                Stage::Compute => {
                    head.push(Op::ExecutionMode, &[&[*id, ExecutionMode::LocalSize as u32], workgroup_size])
                }
                Stage::Vertex => {}
                Stage::Fragment => {
                    fragment_modes(ports).for_each(|mode| head.push(Op::ExecutionMode, &[&[*id, mode as u32]]))
                }
            }
        }
        self.asm.finish()
    }
}
