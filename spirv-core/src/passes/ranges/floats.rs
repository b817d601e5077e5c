//! What the last few instructions say about a float: enough to see that it was clamped.

use crate::ir::{GlOp, Op, Program, SpvOp, Value, eval};

#[derive(Clone, Copy)]
pub struct FloatSpan {
    pub low: f64,
    pub high: f64,
    pub maybe_nan: bool,
}

impl FloatSpan {
    pub const DEPTH: u32 = 5;
    const ANY: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY, maybe_nan: true };

    pub fn of(program: &Program, value: Value, depth: u32) -> Self {
        let inst = &program[value];
        let operand = |value: Value| Self::of(program, value, depth - 1);
        if let Some(constant) = program.constant(value).map(|bits| eval::to_f64(inst.ty.scalar(), bits)) {
            return if constant.is_nan() {
                Self::ANY
            } else {
                Self { low: constant, high: constant, maybe_nan: false }
            };
        }
        match (inst.op, &inst.args[..]) {
            _ if depth == 0 => Self::ANY,
            (Op::Math(op @ (GlOp::FMin | GlOp::FMax)), &[a, b]) => {
                let (a, b, pick) = (operand(a), operand(b), if op == GlOp::FMin { f64::min } else { f64::max });
                // With a NaN, the result is either operand.
                let (low, high) = match (a.maybe_nan, b.maybe_nan) {
                    (false, false) => (pick(a.low, b.low), pick(a.high, b.high)),
                    (true, false) => (pick(a.low, b.low).min(b.low), pick(a.high, b.high).max(b.high)),
                    (false, true) => (pick(a.low, b.low).min(a.low), pick(a.high, b.high).max(a.high)),
                    (true, true) => return Self::ANY,
                };
                Self { low, high, maybe_nan: a.maybe_nan || b.maybe_nan }
            }
            (Op::Math(GlOp::Floor | GlOp::Ceil | GlOp::Trunc | GlOp::RoundEven), &[a]) => {
                let a = operand(a);
                Self { low: a.low.floor(), high: a.high.ceil(), ..a }
            }
            (Op::Alu(SpvOp::Select), &[test, zero, x]) if program.constant(zero) == Some(0) => {
                Self { maybe_nan: !tests_for_nan(program, test, x), ..Self::ANY }
            }
            _ => Self::ANY,
        }
    }
}

/// Whether `test` is what `guard_arithmetic` emits for `x`.
fn tests_for_nan(program: &Program, test: Value, x: Value) -> bool {
    let scalar = program[x].ty.scalar();
    let source = |value: Value, op: SpvOp, constant: u64| match program[value].args[..] {
        [a, b] if program[value].op == Op::Alu(op) && program.constant(b) == Some(constant) => Some(a),
        _ => None,
    };
    source(test, SpvOp::UGreaterThan, scalar.infinity())
        .and_then(|size| source(size, SpvOp::BitwiseAnd, scalar.sign_bit() - 1))
        .map(|bits| &program[bits])
        .is_some_and(|bits| {
            bits.op == Op::Alu(SpvOp::Bitcast) && bits.args[0] == x && bits.ty == program[x].ty.to_int()
        })
}
