//! Lowers carries, borrows, the high halves of products, and dot products of packed bytes.
//!
//! Guarantees that none is left unless the target has both the operation and its type, so the later emulations never
//! meet one.
//!
//! ```text
//! carry(a, b)    =>    a + b < a ? 1 : 0
//! ```

use super::lacking;
use crate::ir::{Alu, Builder, Op, Program, Rewrite, Scalar, Traits, Value};
use crate::passes::Context;
use crate::{Feature, Result, Target};

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let target = cx.target;
    let count = program.rewrite(|b, _, inst| {
        Ok(match (inst.op, &inst.args[..]) {
            (Op::Alu(op), &[x, y]) if inst.op.is(Traits::WIDE) && !is_native(target, inst.ty.scalar()) => {
                Rewrite::Replace(emit(b, target, op, x, y))
            }
            (Op::PackedDot { a_signed, b_signed }, &[x, y]) if !target.has(Feature::DotProduct) => {
                let zero = b.u32(0);
                Rewrite::Replace((0..4).fold(zero, |sum, at| {
                    let (x, y) = (byte(b, x, at, a_signed), byte(b, y, at, b_signed));
                    let product = b.mul(x, y);
                    b.add(sum, product)
                }))
            }
            _ => Rewrite::Keep,
        })
    })?;
    cx.repaired("carries, wide products and dot products expanded", count);
    Ok(())
}

fn is_native(target: &Target, scalar: Scalar) -> bool {
    target.has(Feature::WideArithmetic) && lacking(target, scalar).is_none()
}

/// A carry, a borrow or a high product, in the best way that the target has.
pub fn emit(b: &mut Builder, target: &Target, op: Alu, x: Value, y: Value) -> Value {
    let scalar = b.ty(x).scalar();
    let doubled = match scalar {
        Scalar::I8 | Scalar::I16 => Some(Scalar::I32),
        Scalar::I32 if target.has(Feature::Int64) => Some(Scalar::I64),
        _ => None,
    };
    match (op, doubled) {
        _ if is_native(target, scalar) => b.alu(op, b.ty(x), &[x, y]),
        (Alu::IAddCarry, _) => {
            let sum = b.add(x, y);
            let wrapped = b.ult(sum, x);
            b.one_if(wrapped, scalar)
        }
        (Alu::ISubBorrow, _) => {
            let wraps = b.ult(x, y);
            b.one_if(wraps, scalar)
        }
        (_, Some(doubled)) => {
            let extend = if op == Alu::SMulExtended { Alu::SConvert } else { Alu::UConvert };
            let [x, y] = [x, y].map(|operand| b.convert(extend, operand, doubled));
            let product = b.mul(x, y);
            let high = b.with_constant(Builder::shr, product, scalar.bits().into());
            b.resize(high, scalar)
        }
        (Alu::UMulExtended, None) => high_product(b, x, y),
        // Read as unsigned, a negative factor is too large by 2^width, which adds the other factor to the high half.
        (_, None) => [(x, y), (y, x)].into_iter().fold(high_product(b, x, y), |high, (factor, other)| {
            let negative = b.with_constant(Builder::sar, factor, (scalar.bits() - 1).into());
            let excess = b.and(negative, other);
            b.sub(high, excess)
        }),
    }
}

/// Long multiplication of half-width digits. No partial sum overflows.
fn high_product(b: &mut Builder, x: Value, y: Value) -> Value {
    let half = u64::from(b.ty(x).scalar().bits() / 2);
    let low = |b: &mut Builder, value| b.with_constant(Builder::and, value, (1 << half) - 1);
    let high = |b: &mut Builder, value| b.with_constant(Builder::shr, value, half);
    let multiply_add = |b: &mut Builder, x, y, addend| {
        let product = b.mul(x, y);
        b.add(product, addend)
    };
    let (x0, x1, y0, y1) = (low(b, x), high(b, x), low(b, y), high(b, y));
    let lowest = b.mul(x0, y0);
    let carried = high(b, lowest);
    let first = multiply_add(b, x1, y0, carried);
    let kept = low(b, first);
    let second = multiply_add(b, x0, y1, kept);
    let (first, second) = (high(b, first), high(b, second));
    let carried = b.add(first, second);
    multiply_add(b, x1, y1, carried)
}

fn byte(b: &mut Builder, word: Value, at: u64, signed: bool) -> Value {
    let on_top = b.with_constant(Builder::shl, word, 24 - 8 * at);
    b.with_constant(if signed { Builder::sar } else { Builder::shr }, on_top, 24)
}
