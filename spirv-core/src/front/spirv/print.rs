//! `DebugPrintf`, and OpenCL's `printf`.

use super::Reader;
use super::types::{Kind, Ty};
use super::values::Val;
use crate::Result;
use crate::front::print::Print;
use crate::ir::{Op, Space};
use crate::spv::Instruction;

impl Reader<'_, '_> {
    pub fn debug_printf(&mut self, inst: &Instruction) -> Result<()> {
        let text =
            self.index.strings.get(&inst.word(4)?).ok_or_else(|| inst.malformed("has no string for a format"))?;
        self.print(inst, Print::line(text))
    }

    /// Gives zero, which means success.
    pub fn printf(&mut self, inst: &Instruction) -> Result<Val> {
        let format = self.value_at(inst, 4)?;
        self.print(inst, Print::text(self.string_literal(&format)?))?;
        self.zero(self.type_at(inst, 0)?)
    }

    fn print(&mut self, inst: &Instruction, mut print: Print) -> Result<()> {
        for &id in inst.rest(5) {
            let value = self.value(inst, id)?;
            match signedness(&value.ty) {
                Some(signed) => print.add_numbers(&mut self.b, &value.parts, signed),
                None => print.add_string(self.string_literal(&value)?),
            }
        }
        print.emit(&mut self.b)
    }

    fn string_literal(&self, value: &Val) -> Result<String> {
        let program = &*self.b.program;
        let find = || {
            let [mut pointer] = value.parts[..] else { return None };
            let mut start = 0i64;
            while let Op::Offset { stride, .. } = program[pointer].op {
                let [base, index] = program[pointer].operands();
                start = start.checked_add(program.signed_constant(index)?.checked_mul(stride.into())?)?;
                pointer = base;
            }
            let Op::Address(var) = program[pointer].op else { return None };
            let variable = Some(&program[var]).filter(|it| it.space == Space::Private && !it.writable)?;
            let bytes = variable.initializer.as_deref()?.get(usize::try_from(start).ok()?..)?;
            Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into_owned())
        };
        find().ok_or_else(|| self.unsupported("only numbers, vectors and string literals can be printed"))
    }
}

/// Whether a scalar or a vector is signed. `None` for any other type.
fn signedness(ty: &Ty) -> Option<bool> {
    match &ty.kind {
        Kind::Scalar { signed, .. } => Some(*signed),
        Kind::Vector { element, .. } => signedness(element),
        _ => None,
    }
}
