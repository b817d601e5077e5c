//! 64-bit integer arithmetic on pairs of 32-bit values. Both halves are scalars, or vectors of one size.

use super::wide;
use crate::Target;
use crate::ir::{Alu, Builder, Local, Math, Scalar, Value};

#[derive(Clone, Copy)]
pub struct Pair<T = Value> {
    pub low: T,
    pub high: T,
}

impl<T> Pair<T> {
    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Pair<U> {
        Pair { low: change(self.low), high: change(self.high) }
    }

    pub fn zip<U, V>(self, other: Pair<U>, mut combine: impl FnMut(T, U) -> V) -> Pair<V> {
        Pair { low: combine(self.low, other.low), high: combine(self.high, other.high) }
    }
}

/// A builder of pairs. Every operation is total, as [`eval`](crate::ir::eval) defines it.
pub struct Pairs<'a, 'p> {
    pub b: &'a mut Builder<'p>,
    pub target: &'a Target,
}

impl Pairs<'_, '_> {
    /// The constant with as many lanes as `like`.
    pub fn constant(&mut self, like: Value, bits: u64) -> Pair {
        let ty = self.b.ty(like).with_scalar(Scalar::I32);
        Pair { low: bits, high: bits >> 32 }.map(|bits| self.b.constant(ty, bits))
    }

    pub fn select(&mut self, condition: Value, then: Pair, otherwise: Pair) -> Pair {
        then.zip(otherwise, |then, otherwise| self.b.select(condition, then, otherwise))
    }

    fn get(&mut self, locals: Pair<Local>) -> Pair {
        locals.map(|local| self.b.get(local))
    }

    fn set(&mut self, locals: Pair<Local>, value: Pair) {
        locals.zip(value, |local, half| self.b.set(local, half));
    }

    pub fn add(&mut self, x: Pair, y: Pair) -> Pair {
        let sum = x.zip(y, |x, y| self.b.add(x, y));
        let carry = wide::emit(self.b, self.target, Alu::IAddCarry, x.low, y.low);
        Pair { high: self.b.add(sum.high, carry), ..sum }
    }

    pub fn sub(&mut self, x: Pair, y: Pair) -> Pair {
        let difference = x.zip(y, |x, y| self.b.sub(x, y));
        let borrow = wide::emit(self.b, self.target, Alu::ISubBorrow, x.low, y.low);
        Pair { high: self.b.sub(difference.high, borrow), ..difference }
    }

    pub fn negate(&mut self, x: Pair) -> Pair {
        let zero = self.constant(x.low, 0);
        self.sub(zero, x)
    }

    pub fn negate_if(&mut self, condition: Value, x: Pair) -> Pair {
        let negated = self.negate(x);
        self.select(condition, negated, x)
    }

    /// Whether `x` is negative, and its absolute value, which is unsigned.
    pub fn sign_and_magnitude(&mut self, x: Pair) -> (Value, Pair) {
        let negative = self.b.with_constant(Builder::slt, x.high, 0);
        (negative, self.negate_if(negative, x))
    }

    pub fn mul(&mut self, x: Pair, y: Pair) -> Pair {
        let carried = wide::emit(self.b, self.target, Alu::UMulExtended, x.low, y.low);
        let (first, second) = (self.b.mul(x.low, y.high), self.b.mul(x.high, y.low));
        let crossed = self.b.add(first, second);
        Pair { low: self.b.mul(x.low, y.low), high: self.b.add(carried, crossed) }
    }

    pub fn equal(&mut self, x: Pair, y: Pair) -> Value {
        let same = x.zip(y, |x, y| self.b.eq(x, y));
        self.b.and(same.low, same.high)
    }

    pub fn is_zero(&mut self, x: Pair) -> Value {
        let any = self.b.or(x.low, x.high);
        self.b.with_constant(Builder::eq, any, 0)
    }

    pub fn less(&mut self, x: Pair, y: Pair, signed: bool) -> Value {
        let high_less = self.b.compare(if signed { Alu::SLessThan } else { Alu::ULessThan }, x.high, y.high);
        let (high_same, low_less) = (self.b.eq(x.high, y.high), self.b.ult(x.low, y.low));
        let low_decides = self.b.and(high_same, low_less);
        self.b.or(high_less, low_decides)
    }

    /// Any of the three shifts, by a 32-bit count taken modulo 64.
    pub fn shift(&mut self, op: Alu, x: Pair, count: Value) -> Pair {
        let b = &mut *self.b;
        let (ty, left) = (b.ty(count), op == Alu::ShiftLeftLogical);
        // Bits leave the giving half and enter the taking one.
        let (giver, taker, forward, back) = match left {
            true => (x.low, x.high, Alu::ShiftLeftLogical, Alu::ShiftRightLogical),
            false => (x.high, x.low, Alu::ShiftRightLogical, Alu::ShiftLeftLogical),
        };
        let within = b.with_constant(Builder::and, count, 31);
        let crossing = match b.program.constant(within) {
            Some(0) => b.like(count, 0),
            Some(within) => {
                let rest = b.like(count, 32 - within);
                b.alu(back, ty, &[giver, rest])
            }
            // In two steps, because one of 32 is undefined.
            None => [b.like(count, 1), b.with_constant(Builder::xor, within, 31)]
                .into_iter()
                .fold(giver, |bits, step| b.alu(back, ty, &[bits, step])),
        };
        let (given, moved) = (b.alu(op, ty, &[giver, within]), b.alu(forward, ty, &[taker, within]));
        let taken = b.or(moved, crossing);
        let fill = match op {
            Alu::ShiftRightArithmetic => b.with_constant(Builder::sar, giver, 31),
            _ => b.like(count, 0),
        };
        let whole_word = b.with_constant(Builder::and, count, 32);
        let is_short = b.with_constant(Builder::eq, whole_word, 0);
        let (giver, taker) = (b.select(is_short, given, fill), b.select(is_short, taken, given));
        if left { Pair { low: giver, high: taker } } else { Pair { low: taker, high: giver } }
    }

    /// The index of the highest set bit, or -1.
    fn highest_bit(&mut self, x: Pair) -> Value {
        let found = x.map(|half| self.b.math(Math::FindUMsb, self.b.ty(half), &[half]));
        let in_high = self.b.with_constant(Builder::add, found.high, 32);
        let is_small = self.b.with_constant(Builder::eq, x.high, 0);
        self.b.select(is_small, found.low, in_high)
    }

    /// The unsigned quotient and remainder of scalars.
    pub fn divide(&mut self, dividend: Pair, divisor: Pair) -> (Pair, Pair) {
        let by_zero = self.is_zero(divisor);
        let one = self.b.u32(1);
        let divisor = Pair { low: self.b.select(by_zero, one, divisor.low), ..divisor };
        if let Pair { low: Some(low), high: Some(high) } = divisor.map(|half| self.b.program.constant(half))
            && let bits = high << 32 | low
            && bits.is_power_of_two()
        {
            let (count, mask) = (self.b.u32(bits.ilog2()), self.constant(one, bits - 1));
            let remainder = dividend.zip(mask, |half, mask| self.b.and(half, mask));
            return (self.shift(Alu::ShiftRightLogical, dividend, count), remainder);
        }
        let quotient = self.constant(one, 0).map(|zero| self.b.local_with(zero));
        let remainder = dividend.map(|half| self.b.local_with(half));
        let high_bits = self.b.or(dividend.high, divisor.high);
        let is_small = self.b.with_constant(Builder::eq, high_bits, 0);
        let is_large = self.b.not(is_small);
        self.b.when(is_small, |b| {
            // A driver may fold a division by a constant zero even where it is never reached.
            let divisor = b.umax(divisor.low, one);
            for (op, local) in [(Alu::UDiv, quotient.low), (Alu::UMod, remainder.low)] {
                let result = b.alu(op, b.ty(one), &[dividend.low, divisor]);
                b.set(local, result);
            }
        });
        let target = self.target;
        self.b.when(is_large, |b| Pairs { b, target }.long_division(divisor, quotient, remainder));
        (self.get(quotient), self.get(remainder))
    }

    /// Takes one turn for each bit that the quotient can have. `remainder` starts as the dividend.
    fn long_division(&mut self, divisor: Pair, quotient: Pair<Local>, remainder: Pair<Local>) {
        let (target, zero, one) = (self.target, self.b.u32(0), self.b.u32(1));
        let dividend = self.get(remainder);
        let (top, bottom) = (self.highest_bit(dividend), self.highest_bit(divisor));
        let gap = self.b.sub(top, bottom);
        let gap = self.b.smax(gap, zero);
        let aligned = self.shift(Alu::ShiftLeftLogical, divisor, gap).map(|half| self.b.local_with(half));
        let turns = self.b.add(gap, one);
        self.b.count(zero, turns, one, |b, _| {
            let mut pairs = Pairs { b, target };
            let (rest, step, so_far) = (pairs.get(remainder), pairs.get(aligned), pairs.get(quotient));
            let too_large = pairs.less(rest, step, false);
            let reduced = pairs.sub(rest, step);
            let rest = pairs.select(too_large, rest, reduced);
            pairs.set(remainder, rest);
            let doubled = pairs.shift(Alu::ShiftLeftLogical, so_far, one);
            let bit = pairs.b.select(too_large, zero, one);
            let low = pairs.b.or(doubled.low, bit);
            pairs.set(quotient, Pair { low, ..doubled });
            let halved = pairs.shift(Alu::ShiftRightLogical, step, one);
            pairs.set(aligned, halved);
        });
    }
}
