//! Source lines and prints.

use rustc_hash::FxHashMap;
use spirv::Op as Spv;

use super::blocks::BlockData;
use super::state::{State, literal};
use super::types::Ty;
use super::{Builder, Type, Value, require};
use crate::Result;

/// The number of `DebugPrintf` in its set.
const DEBUG_PRINTF: u32 = 1;

#[derive(Default)]
pub struct DebugInfo {
    string_ids: FxHashMap<String, u32>,
}

/// The id of a file's name, and a line in it.
pub type Line = (u32, u32);

impl BlockData {
    pub fn move_to(&mut self, line: Option<Line>) {
        if let Some((file, number)) = line.filter(|_| line != self.line) {
            self.words.push(Spv::Line, &[&[file, number, 0]]);
            self.line = line;
        }
    }
}

impl State {
    fn string(&mut self, text: &str) -> Result<u32> {
        if let Some(&id) = self.debug.string_ids.get(text) {
            return Ok(id);
        }
        literal(text)?;
        let id = self.asm.debug_string(text);
        self.debug.string_ids.insert(text.into(), id);
        Ok(id)
    }
}

impl Builder {
    /// Says that the code which follows in the current function comes from this line of the user's source. Refusals
    /// and the checker's findings then name it.
    #[track_caller]
    pub fn line(&self, file: &str, line: u32) {
        let file = self.state.borrow_mut().string(file);
        if let Some(file) = self.keep(file) {
            self.state.borrow_mut().function.line = Some((file, line));
        }
    }

    /// As [`Builder::print`], with values whose types are known at run time.
    pub fn print_values(&self, format: &str, values: &[Value<'_>]) -> Result<()> {
        let wanted = crate::printing::count_values(format);
        require(wanted == values.len(), || format!("{format:?} takes {wanted} values, not {}", values.len()))?;
        let mut ids = Vec::new();
        for &value in values {
            let is_field = value.ty == self.ty::<super::Goldilocks>()?;
            let value = if is_field { self.canonical(value)? } else { value };
            require(value.ty.lanes().is_some(), || {
                format!("only numbers and vectors can be printed, not {}", value.ty)
            })?;
            ids.push(self.id_of(value)?);
        }
        let head = {
            let mut state = self.state.borrow_mut();
            state.asm.extend("SPV_KHR_non_semantic_info", None);
            [state.asm.import("NonSemantic.DebugPrintf"), DEBUG_PRINTF, state.string(format)?]
        };
        self.emit(Spv::ExtInst, Type { builder: self, ty: Ty::VOID }, &[&head[..], &ids].concat()).map(drop)
    }
}
