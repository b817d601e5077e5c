//! A print, as every reader builds it.

use crate::ir::{Alu, Builder, Op, Scalar, Type, Value, eval};
use crate::printing::{Argument, Format, log};
use crate::{Error, Result};

pub struct Print {
    format: Format,
    operands: Vec<Value>,
}

impl Print {
    /// C's kind of print, which may leave its line open.
    pub fn text(text: String) -> Self {
        Self { format: Format { text, arguments: Vec::new() }, operands: Vec::new() }
    }

    /// Vulkan's kind, which always ends its line.
    pub fn line(text: &str) -> Self {
        Self::text(format!("{}\n", text.strip_suffix('\n').unwrap_or(text)))
    }

    pub fn add_string(&mut self, text: String) {
        self.format.arguments.push(Argument::Text(text));
    }

    /// Adds the scalar or the vector that is held in `parts`.
    pub fn add_numbers(&mut self, b: &mut Builder, parts: &[Value], signed: bool) {
        let mut lanes: Vec<Value> = parts.iter().flat_map(|&part| b.lanes(part)).collect();
        if let [only] = &mut lanes[..] {
            *only = unpromoted(b, *only);
        }
        for lane in &mut lanes {
            *lane = match b.ty(*lane).scalar() {
                Scalar::Bool => b.one_if(*lane, Scalar::I32),
                Scalar::I8 | Scalar::I16 if signed => b.resize_signed(*lane, Scalar::I32),
                Scalar::I8 | Scalar::I16 => b.resize(*lane, Scalar::I32),
                Scalar::E4M3 | Scalar::E5M2 | Scalar::BF16 | Scalar::F16 => {
                    b.convert(Alu::FConvert, *lane, Scalar::F32)
                }
                _ => *lane,
            };
        }
        let Some(&first) = lanes.first() else { return };
        self.format.arguments.push(Argument::Numbers(b.ty(first).scalar().declared(signed), lanes.len() as u8));
        self.operands.append(&mut lanes);
    }

    pub fn emit(self, b: &mut Builder) -> Result<()> {
        Error::check_limit("the number of words that one print takes", self.format.words(), log::MAX_VALUES as usize)?;
        let format = b.program.formats.push(self.format);
        b.emit(Op::Print(format), Type::Void, &self.operands);
        Ok(())
    }
}

/// C passes a float as a double. To undo that spares the kernel a feature that many devices lack.
fn unpromoted(b: &mut Builder, value: Value) -> Value {
    let inst = &b.program[value];
    match (inst.op, inst.ty.scalar()) {
        (Op::Alu(Alu::FConvert), Scalar::F64) => inst.operand(),
        (Op::Constant(bits), Scalar::F64) => {
            let number = eval::to_f64(Scalar::F64, bits);
            if f64::from(number as f32).to_bits() == bits { b.float(Scalar::F32.into(), number) } else { value }
        }
        _ => value,
    }
}
