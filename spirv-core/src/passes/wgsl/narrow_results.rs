//! Computes 16-bit integers in 32 bits, and cuts each result back.
//!
//! naga's Metal writer leaves such a result promoted to `int`, as C does, so that it never wraps.
//!
//! ```text
//! c: u16 = a + b    =>    c = u16(u32(a) + u32(b))
//! ```

use smallvec::SmallVec;

use crate::Result;
use crate::ir::{Alu, Math, Op, Program, Rewrite, Scalar, Value};
use crate::passes::Context;

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    use Alu::*;
    let count = program.rewrite(|b, _, inst| {
        let conversion = match inst.op {
            _ if inst.ty.scalar() != Scalar::I16 => return Ok(Rewrite::Keep),
            Op::Alu(SDiv | ShiftRightArithmetic) | Op::Math(Math::SMin | Math::SMax) => SConvert,
            Op::Alu(IAdd | ISub | IMul | UDiv | UMod | SNegate | Not | BitwiseAnd | BitwiseOr | BitwiseXor)
            | Op::Alu(ShiftLeftLogical | ShiftRightLogical)
            | Op::Math(Math::UMin | Math::UMax) => UConvert,
            _ => return Ok(Rewrite::Keep),
        };
        let args: SmallVec<[Value; 2]> = inst.args.iter().map(|&arg| b.convert(conversion, arg, Scalar::I32)).collect();
        let wide = b.emit(inst.op, inst.ty.with_scalar(Scalar::I32), &args);
        Ok(Rewrite::Replace(b.resize(wide, Scalar::I16)))
    })?;
    cx.changed("16-bit results made to wrap", count);
    Ok(())
}
