//! Holds a 64-bit integer as two 32-bit halves, and a vector of them as two vectors.
//!
//! Needs `emulate_wide`. Guarantees that no 64-bit integer is left where the target lacks them, and that division,
//! shifts and conversions keep the same-answer contract without a guard.
//!
//! ```text
//! c: i64 = a + b    =>    c.low = a.low + b.low;  c.high = a.high + b.high + carry(a.low, b.low)
//! ```

use smallvec::{SmallVec, smallvec};

use super::pair::{Pair, Pairs};
use super::retype::{Parts, Retyping};
use crate::Result;
use crate::ir::{Alu, Builder, Inst, Math, Op, Program, Scalar, Type, Value};
use crate::passes::Context;

const WORDS: Type = Type::Data(Scalar::I32, 2);
const TWO_TO_32: f64 = (1u64 << 32) as f64;

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let target = cx.target;
    let retyping = Retyping { target, emulated: &[Scalar::I64], part: Scalar::I32 };
    let count = retyping.run(program, |b, inst, args| Pairs { b, target }.compute(inst, args))?;
    cx.repaired("operations on 64-bit integers emulated", count);
    Ok(())
}

impl Pairs<'_, '_> {
    fn compute(&mut self, inst: &Inst, args: &[Parts]) -> Option<Parts> {
        let pair = |parts: &Parts| Pair { low: parts[0], high: parts[1] };
        let result = match (args, inst.ty.scalar() == Scalar::I64) {
            ([x], true) if x.len() == 1 => self.widen(inst.op, x[0])?,
            ([x], true) => self.unary(inst.op, pair(x))?,
            ([x], false) => return self.narrow(inst.op, pair(x), inst.ty).map(|value| smallvec![value]),
            ([x, y], _) if x.len() != 2 || y.len() != 2 => return None,
            ([x, y], true) => self.binary(inst.op, pair(x), pair(y))?,
            ([x, y], false) => return self.compare(inst.op, pair(x), pair(y)).map(|value| smallvec![value]),
            _ => return None,
        };
        Some(smallvec![result.low, result.high])
    }

    fn unary(&mut self, op: Op, x: Pair) -> Option<Pair> {
        use Alu::*;
        match op {
            Op::Alu(SNegate) => Some(self.negate(x)),
            Op::Alu(Not) => Some(x.map(|half| self.b.not(half))),
            Op::Alu(Bitcast | UConvert | SConvert) => Some(x),
            _ => None,
        }
    }

    fn binary(&mut self, op: Op, x: Pair, y: Pair) -> Option<Pair> {
        use Alu::*;
        Some(match op {
            Op::Alu(IAdd) => self.add(x, y),
            Op::Alu(ISub) => self.sub(x, y),
            Op::Alu(IMul) => self.mul(x, y),
            Op::Alu(op @ (BitwiseAnd | BitwiseOr | BitwiseXor)) => {
                x.zip(y, |x, y| self.b.alu(op, self.b.ty(x), &[x, y]))
            }
            Op::Alu(op @ (ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic)) => self.shift(op, x, y.low),
            Op::Alu(op @ (UDiv | UMod | SDiv | SRem | SMod)) => self.per_lane(self.b.ty(x.low), |pairs, lane| {
                let [x, y] = [x, y].map(|operand| operand.map(|half| pairs.b.extract(half, lane)));
                pairs.division(op, x, y)
            }),
            Op::Math(op @ (Math::UMin | Math::UMax | Math::SMin | Math::SMax)) => {
                let less = self.less(x, y, matches!(op, Math::SMin | Math::SMax));
                if matches!(op, Math::UMin | Math::SMin) { self.select(less, x, y) } else { self.select(less, y, x) }
            }
            _ => return None,
        })
    }

    fn per_lane(&mut self, ty: Type, mut scalar: impl FnMut(&mut Self, u8) -> Pair) -> Pair {
        let (low, high): (SmallVec<[Value; 4]>, SmallVec<[Value; 4]>) =
            (0..ty.lanes()).map(|lane| scalar(self, lane)).map(|pair| (pair.low, pair.high)).unzip();
        Pair { low, high }.map(|lanes| self.b.construct(&lanes))
    }

    fn division(&mut self, op: Alu, x: Pair, y: Pair) -> Pair {
        if let Alu::UDiv | Alu::UMod = op {
            let (quotient, remainder) = self.divide(x, y);
            return if op == Alu::UDiv { quotient } else { remainder };
        }
        let ((x_negative, dividend), (y_negative, divisor)) = (self.sign_and_magnitude(x), self.sign_and_magnitude(y));
        let (quotient, remainder) = self.divide(dividend, divisor);
        let signs_differ = self.b.xor(x_negative, y_negative);
        if op == Alu::SDiv {
            return self.negate_if(signs_differ, quotient);
        }
        let remainder = self.negate_if(x_negative, remainder);
        if op == Alu::SRem {
            return remainder;
        }
        let (divides, signs_agree) = (self.is_zero(remainder), self.b.not(signs_differ));
        let (stays, moved) = (self.b.or(divides, signs_agree), self.add(remainder, y));
        self.select(stays, remainder, moved)
    }

    fn compare(&mut self, op: Op, x: Pair, y: Pair) -> Option<Value> {
        use Alu::*;
        let Op::Alu(op) = op else { return None };
        let signed = matches!(op, SLessThan | SLessThanEqual | SGreaterThan | SGreaterThanEqual);
        let test = match op {
            IEqual | INotEqual => self.equal(x, y),
            ULessThan | SLessThan | UGreaterThanEqual | SGreaterThanEqual => self.less(x, y, signed),
            _ => self.less(y, x, signed),
        };
        let as_tested = matches!(op, IEqual | ULessThan | SLessThan | UGreaterThan | SGreaterThan);
        Some(if as_tested { test } else { self.b.not(test) })
    }

    /// A conversion from another type.
    fn widen(&mut self, op: Op, value: Value) -> Option<Pair> {
        use Alu::*;
        let ty = self.b.ty(value);
        Some(match op {
            Op::Alu(UConvert) => Pair { low: self.b.resize(value, Scalar::I32), ..self.constant(value, 0) },
            Op::Alu(SConvert) => {
                let low = self.b.resize_signed(value, Scalar::I32);
                Pair { low, high: self.b.with_constant(Builder::sar, low, 31) }
            }
            Op::Alu(op @ (ConvertFToU | ConvertFToS)) => self.truncate_float(value, op == ConvertFToS),
            Op::Alu(Bitcast) => {
                let count = (ty.bytes() / 8) as u8;
                let (lanes, each) = (self.b.lanes(value), usize::from(ty.lanes() / count));
                self.per_lane(ty.with_lanes(count), |pairs, lane| {
                    let source = pairs.b.construct(&lanes[usize::from(lane) * each..][..each]);
                    let words = pairs.b.bitcast(source, WORDS);
                    Pair { low: 0, high: 1 }.map(|at| pairs.b.extract(words, at))
                })
            }
            _ => return None,
        })
    }

    /// A conversion to another type.
    fn narrow(&mut self, op: Op, x: Pair, ty: Type) -> Option<Value> {
        use Alu::*;
        Some(match op {
            Op::Physical => {
                let words = self.b.construct(&[x.low, x.high]);
                self.b.emit(op, ty, &[words])
            }
            Op::Alu(UConvert | SConvert) => self.b.resize(x.low, ty.scalar()),
            Op::Alu(ConvertUToF) => self.round_to_float(x, ty),
            Op::Alu(ConvertSToF) => {
                let (negative, magnitude) = self.sign_and_magnitude(x);
                let float = self.round_to_float(magnitude, ty);
                let negated = self.b.fnegate(float);
                self.b.select(negative, negated, float)
            }
            Op::Alu(Bitcast) => {
                let count = self.b.ty(x.low).lanes();
                let mut lanes = SmallVec::<[Value; 4]>::new();
                for lane in 0..count {
                    let halves = x.map(|half| self.b.extract(half, lane));
                    let words = self.b.construct(&[halves.low, halves.high]);
                    let piece = self.b.bitcast(words, ty.with_lanes(ty.lanes() / count));
                    lanes.extend(self.b.lanes(piece));
                }
                self.b.construct(&lanes)
            }
            _ => return None,
        })
    }

    /// The float nearest to an unsigned pair.
    fn round_to_float(&mut self, x: Pair, ty: Type) -> Value {
        if ty.scalar() == Scalar::F64 {
            // Only the sum rounds.
            let halves = x.map(|half| self.b.convert(Alu::ConvertUToF, half, Scalar::F64));
            let scale = self.b.float(ty, TWO_TO_32);
            let high = self.b.fmul(halves.high, scale);
            return self.b.fadd(high, halves.low);
        }
        // The top 32 bits round as the whole does, once their last bit tells whether any below it was set.
        let highest = self.b.math(Math::FindUMsb, self.b.ty(x.high), &[x.high]);
        let dropped = self.b.with_constant(Builder::add, highest, 1);
        let top = self.shift(Alu::ShiftRightLogical, x, dropped);
        let restored = self.shift(Alu::ShiftLeftLogical, top, dropped);
        let b = &mut *self.b;
        let inexact = b.ne(restored.low, x.low);
        let sticky = b.one_if(inexact, Scalar::I32);
        let top = b.or(top.low, sticky);
        let float = b.convert(Alu::ConvertUToF, top, Scalar::F32);
        let (bits, exponent) = (b.bits(float), b.with_constant(Builder::shl, dropped, 23));
        let scaled = b.add(bits, exponent);
        let scaled = b.bitcast(scaled, b.ty(float));
        // Whatever a 32-bit float has to round is infinite as a 16-bit one.
        b.convert(Alu::FConvert, scaled, ty.scalar())
    }

    /// Saturates, and gives zero for a NaN, which fails every comparison.
    fn truncate_float(&mut self, value: Value, signed: bool) -> Pair {
        let b = &mut *self.b;
        b.exact = true;
        let value = b.convert(Alu::FConvert, value, b.ty(value).scalar().max(Scalar::F32));
        let ty = b.ty(value);
        let (zero, limit) = (b.float(ty, 0.0), b.float(ty, TWO_TO_32 * TWO_TO_32 / if signed { 2.0 } else { 1.0 }));
        let negative = b.flt(value, zero);
        let magnitude = if signed { b.fabs(value) } else { b.select(negative, zero, value) };
        let (fits, overflows) = (b.flt(magnitude, limit), b.fle(limit, magnitude));
        let magnitude = b.select(fits, magnitude, zero);
        // Each step is exact: it only scales by a power of two, or removes leading bits.
        let (down, up) = (b.float(ty, TWO_TO_32.recip()), b.float(ty, TWO_TO_32));
        let scaled = b.fmul(magnitude, down);
        let high = b.convert(Alu::ConvertFToU, scaled, Scalar::I32);
        let taken = b.convert(Alu::ConvertUToF, high, ty.scalar());
        let taken = b.fmul(taken, up);
        let rest = b.fsub(magnitude, taken);
        let mut result = Pair { low: b.convert(Alu::ConvertFToU, rest, Scalar::I32), high };
        let mut extreme = self.constant(value, u64::MAX);
        if signed {
            let [least, greatest] = [i64::MIN, i64::MAX].map(|bound| self.constant(value, bound as u64));
            (result, extreme) = (self.negate_if(negative, result), self.select(negative, least, greatest));
        }
        self.select(overflows, extreme, result)
    }
}
