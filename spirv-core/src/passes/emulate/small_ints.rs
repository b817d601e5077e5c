//! Holds 8- and 16-bit integers, whichever the target lacks, zero-extended in 32 bits.
//!
//! Needs `emulate_wide`. Guarantees that no value of such a type is left. A division is as safe as it was: its
//! divisor is zero only if it was before, and no quotient overflows 32 bits.
//!
//! ```text
//! c: i8 = a / b    =>    c: i32 = (sign_extend(a) / sign_extend(b)) & 0xff
//! ```

use smallvec::{SmallVec, smallvec};

use super::retype::Retyping;
use crate::Result;
use crate::ir::{Alu, Builder, Inst, Math, Op, Program, Scalar, Traits, Type, Value};
use crate::passes::Context;

type Values = SmallVec<[Value; 4]>;

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let retyping = Retyping { target: cx.target, emulated: &[Scalar::I8, Scalar::I16], part: Scalar::I32 };
    let count = retyping.run(program, |b, inst, args| {
        let args = args.iter().map(|parts| parts[0]).collect();
        compute(b, &retyping, inst, args).map(|result| smallvec![result])
    })?;
    cx.repaired("operations on 8- and 16-bit integers emulated", count);
    Ok(())
}

fn compute(b: &mut Builder, retyping: &Retyping, inst: &Inst, mut args: Values) -> Option<Value> {
    use Alu::*;
    let (Op::Alu(_) | Op::Math(_)) = inst.op else { return None };
    let (from, to) = (b.ty(inst.args[0]), inst.ty.scalar());
    let held = if retyping.emulates(inst.ty) { inst.ty.with_scalar(Scalar::I32) } else { inst.ty };
    if inst.op == Op::Alu(Bitcast) {
        let words = to_words(b, args[0], from);
        let value = from_words(b, &words, inst.ty);
        return Some(if to.is_int() { b.resize(value, held.scalar()) } else { value });
    }
    let is_shift = inst.op.is(Traits::SHIFT);
    if is_shift {
        args[1] = b.with_constant(Builder::and, args[1], (to.bits() - 1).into());
    }
    if inst.op.is(Traits::SIGNED) && retyping.emulates(from) {
        let extended = if is_shift { &mut args[..1] } else { &mut args[..] };
        for arg in extended.iter_mut() {
            *arg = sign_extend(b, *arg, from.scalar());
        }
    }
    let result = b.emit(inst.op, held, &args);
    Some(match inst.op {
        _ if !retyping.emulates(inst.ty) => result,
        Op::Alu(BitwiseAnd | BitwiseOr | BitwiseXor | ShiftRightLogical | UDiv | UMod) => result,
        Op::Math(Math::UMin | Math::UMax) => result,
        Op::Alu(UConvert) if from.scalar().bits() < to.bits() => result,
        Op::Alu(ConvertFToU) => b.with_constant(Builder::umin, result, to.mask()),
        Op::Alu(ConvertFToS) => {
            let capped = b.with_constant(Builder::smin, result, to.sign_bit() - 1);
            let clamped = b.with_constant(Builder::smax, capped, to.sign_bit().wrapping_neg());
            b.with_constant(Builder::and, clamped, to.mask())
        }
        _ => b.with_constant(Builder::and, result, to.mask()),
    })
}

fn sign_extend(b: &mut Builder, value: Value, scalar: Scalar) -> Value {
    let spare = (32 - scalar.bits()).into();
    let on_top = b.with_constant(Builder::shl, value, spare);
    b.with_constant(Builder::sar, on_top, spare)
}

/// The bytes of `value`, which stands for a `ty`, in words padded with zeros.
fn to_words(b: &mut Builder, value: Value, ty: Type) -> Values {
    let bits = ty.scalar().bits();
    if bits >= 32 {
        let words = b.bitcast(value, Type::I32.with_lanes((ty.bytes() / 4) as u8));
        return b.lanes(words);
    }
    let lanes = b.lanes(value);
    let words = lanes.chunks((32 / bits) as usize).map(|lanes| {
        if ty.scalar() == Scalar::F16 {
            let second = lanes.get(1).copied().unwrap_or_else(|| b.like(lanes[0], 0));
            let pair = b.construct(&[lanes[0], second]);
            return b.bitcast(pair, Type::I32);
        }
        (0..).zip(lanes).fold(b.u32(0), |word, (at, &lane)| {
            let lane = b.resize(lane, Scalar::I32);
            let placed = b.with_constant(Builder::shl, lane, at * u64::from(bits));
            b.or(word, placed)
        })
    });
    words.collect()
}

/// The `ty` that starts `words`. Lanes of 8- and 16-bit integers come zero-extended.
fn from_words(b: &mut Builder, words: &[Value], ty: Type) -> Value {
    let scalar = ty.scalar();
    if scalar.bits() >= 32 {
        let words = b.construct(words);
        return b.bitcast(words, ty);
    }
    let lanes: Values = (0..ty.lanes())
        .map(|lane| {
            let start = u32::from(lane) * scalar.bits();
            let word = words[start as usize / 32];
            if scalar == Scalar::F16 {
                let pair = b.bitcast(word, ty.with_lanes(2));
                return b.extract(pair, lane % 2);
            }
            let lowered = b.with_constant(Builder::shr, word, (start % 32).into());
            b.with_constant(Builder::and, lowered, scalar.mask())
        })
        .collect();
    b.construct(&lanes)
}
