//! What a step computes from up to three scalars, and a loop that does it for a span of lanes.
//!
//! Common formulas get a loop of their own, compiled with the opcode and the types as constants so that it vectorizes.
//! The rest share one that decodes the formula for each lane. Both take their meaning from [`Formula::apply`].

use std::ops::Range;

use crate::cpu::offset;
use crate::cpu::run::registers::{Register, Word};
use crate::ir::{Alu, Bound, Math, Scalar, eval};

#[derive(Clone, Copy, Debug)]
pub struct Formula {
    pub operation: Operation,
    /// The type of the operands, or of the index of an `Offset`.
    pub from: Scalar,
    pub to: Scalar,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Copy,
    /// `[condition, a, b]`.
    Select,
    Alu(Alu),
    Math(Math),
    PackedDot {
        a_signed: bool,
        b_signed: bool,
    },
    /// `[offset, index]`, and for the checker the region.
    Offset {
        stride: u32,
        bound: Bound,
    },
}

pub type Routine = fn(Formula, &mut Register, [&Register; 3], Range<usize>);

/// The word in which a register holds each scalar.
macro_rules! word {
    (I64) => {
        u64
    };
    (F64) => {
        u64
    };
    ($narrow:ident) => {
        u32
    };
}

/// Returns a loop of its own if `$formula` is one of those listed. A row is `kind [opcodes] (from to)...`.
macro_rules! specialize {
    ($formula:expr; $($kind:ident $ops:tt $(($from:ident $to:ident))*;)*) => {
        $($(specialize!(@row $formula, $kind $ops $from $to);)*)*
    };
    (@row $formula:expr, $kind:ident [$($op:ident)*] $from:ident $to:ident) => {
        if ($formula.from, $formula.to) == (Scalar::$from, Scalar::$to) {
            match $formula.operation {
                $(specialize!(@operation $kind $op) => return |_, out, args, span| {
                    const FORMULA: Formula =
                        Formula { operation: specialize!(@operation $kind $op), from: Scalar::$from, to: Scalar::$to };
                    specialize!(@loop $kind $op $from $to)(out, args, span, |operands| FORMULA.apply(operands))
                },)*
                _ => {}
            }
        }
    };
    (@operation alu1 $op:ident) => { Operation::Alu(Alu::$op) };
    (@operation alu2 $op:ident) => { Operation::Alu(Alu::$op) };
    (@operation math1 $op:ident) => { Operation::Math(Math::$op) };
    (@operation math2 $op:ident) => { Operation::Math(Math::$op) };
    (@operation math3 $op:ident) => { Operation::Math(Math::$op) };
    (@loop alu1 $op:ident $from:ident $to:ident) => { unary::<word!($from), word!($to)> };
    (@loop math1 $op:ident $from:ident $to:ident) => { unary::<word!($from), word!($to)> };
    (@loop math3 $op:ident $from:ident $to:ident) => { ternary::<word!($from), word!($to)> };
    (@loop $two:ident $op:ident $from:ident $to:ident) => { binary::<word!($from), word!($from), word!($to)> };
}

impl Formula {
    /// The result on one lane. Every formula that a verified program decodes to has one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn apply(self, [a, b, c]: [u64; 3]) -> u64 {
        match self.operation {
            Operation::Copy => a,
            Operation::Select => select([a, b, c]),
            Operation::Alu(op) => eval::alu(op, self.from, self.to, a, b).unwrap_or_default(),
            Operation::Math(op) => eval::math(op, self.from, [a, b, c]).unwrap_or_default(),
            Operation::PackedDot { a_signed, b_signed } => {
                let byte = |word: u64, at: u32, signed| {
                    let byte = (word >> (8 * at)) as u8;
                    if signed { i32::from(byte as i8) } else { byte.into() }
                };
                ((0..4).map(|at| byte(a, at, a_signed) * byte(b, at, b_signed)).sum::<i32>() as u32).into()
            }
            Operation::Offset { stride, bound } => offset::step(a, self.from.signed(b), stride, bound),
        }
    }

    pub fn routine(self) -> Routine {
        let wide = self.to.bits() == 64;
        match self.operation {
            Operation::Copy if wide => |_, out, args, span| unary::<u64, u64>(out, args, span, |[a, ..]| a),
            Operation::Copy => |_, out, args, span| unary::<u32, u32>(out, args, span, |[a, ..]| a),
            Operation::Select if wide => |_, out, args, span| ternary::<u32, u64>(out, args, span, select),
            Operation::Select => |_, out, args, span| ternary::<u32, u32>(out, args, span, select),
            Operation::Offset { .. } if self.from == Scalar::I32 => {
                |formula, out, args, span| match formula.operation {
                    Operation::Offset { stride: stride @ ..offset::SHORT_STRIDE, bound } => {
                        let (bases, indices) = (&u64::lanes(args[0])[span.clone()], &u32::lanes(args[1])[span.clone()]);
                        if !offset::plain_steps(&mut u64::lanes_mut(out)[span.clone()], bases, indices, stride, bound) {
                            let step = offset::short_step(stride, bound);
                            binary::<u64, u32, u64>(out, args, span, |[a, b, _]| step(a, b as i32));
                        }
                    }
                    _ => binary::<u64, u32, u64>(out, args, span, |operands| formula.apply(operands)),
                }
            }
            Operation::Offset { .. } if self.from == Scalar::I64 => |formula, out, args, span| {
                if let Operation::Offset { stride, bound } = formula.operation {
                    binary::<u64, u64, u64>(out, args, span, |[a, b, _]| offset::step(a, b as i64, stride, bound));
                }
            },
            _ => self.arithmetic(),
        }
    }

    fn arithmetic(self) -> Routine {
        specialize! { self;
            alu2 [IAdd ISub IMul UDiv SDiv UMod SRem SMod IAddCarry ISubBorrow UMulExtended SMulExtended BitwiseAnd
                BitwiseOr BitwiseXor ShiftLeftLogical ShiftRightLogical ShiftRightArithmetic] (I32 I32) (I64 I64);
            alu1 [SNegate Not] (I32 I32) (I64 I64);
            alu1 [BitCount BitReverse] (I32 I32);
            math2 [UMin UMax SMin SMax] (I32 I32);
            alu2 [IEqual INotEqual ULessThan ULessThanEqual UGreaterThan UGreaterThanEqual SLessThan SLessThanEqual
                SGreaterThan SGreaterThanEqual] (I32 Bool) (I64 Bool);
            alu2 [LogicalAnd LogicalOr LogicalEqual LogicalNotEqual] (Bool Bool);
            alu1 [LogicalNot] (Bool Bool);
            alu2 [FAdd FSub FMul FDiv] (F32 F32) (F64 F64);
            alu1 [FNegate] (F32 F32) (F64 F64);
            math1 [FAbs Sqrt InverseSqrt Floor] (F32 F32);
            math2 [FMin FMax NMin NMax] (F32 F32);
            math3 [Fma] (F32 F32) (F64 F64);
            alu2 [FOrdEqual FUnordNotEqual FOrdLessThan FOrdLessThanEqual FOrdGreaterThan FOrdGreaterThanEqual]
                (F32 Bool);
            alu1 [UConvert] (I32 I64) (I64 I32) (I32 I16) (I32 I8);
            alu1 [SConvert] (I32 I64) (I16 I32) (I8 I32);
            alu1 [ConvertUToF ConvertSToF] (I32 F32);
            alu1 [ConvertFToU ConvertFToS] (F32 I32);
            alu1 [FConvert] (F16 F32) (F32 F16);
        }
        |formula, out, args, span| {
            for lane in span {
                out.set(lane, formula.apply(args.map(|arg| arg.get(lane))));
            }
        }
    }
}

#[inline(always)]
fn select([condition, a, b]: [u64; 3]) -> u64 {
    if condition != 0 { a } else { b }
}

#[inline(always)]
fn unary<A: Word, O: Word>(out: &mut Register, args: [&Register; 3], span: Range<usize>, f: impl Fn([u64; 3]) -> u64) {
    let a = &A::lanes(args[0])[span.clone()];
    for (out, &a) in O::lanes_mut(out)[span].iter_mut().zip(a) {
        *out = O::truncate(f([a.into(), 0, 0]));
    }
}

#[inline(always)]
fn binary<A: Word, B: Word, O: Word>(
    out: &mut Register,
    args: [&Register; 3],
    span: Range<usize>,
    f: impl Fn([u64; 3]) -> u64,
) {
    let (a, b) = (&A::lanes(args[0])[span.clone()], &B::lanes(args[1])[span.clone()]);
    for ((out, &a), &b) in O::lanes_mut(out)[span].iter_mut().zip(a).zip(b) {
        *out = O::truncate(f([a.into(), b.into(), 0]));
    }
}

/// The last two operands are as wide as the result.
#[inline(always)]
fn ternary<A: Word, O: Word>(
    out: &mut Register,
    args: [&Register; 3],
    span: Range<usize>,
    f: impl Fn([u64; 3]) -> u64,
) {
    let a = &A::lanes(args[0])[span.clone()];
    let (b, c) = (&O::lanes(args[1])[span.clone()], &O::lanes(args[2])[span.clone()]);
    for (((out, &a), &b), &c) in O::lanes_mut(out)[span].iter_mut().zip(a).zip(b).zip(c) {
        *out = O::truncate(f([a.into(), b.into(), c.into()]));
    }
}
