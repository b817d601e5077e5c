//! What is known of one integer, and what each operation makes of it.

use crate::ir::{Alu, Math};

/// The multiples of `2^zeros` from `low` to `high`, taken modulo `2^bits`.
///
/// Integers are signless, and an interval that may wrap round serves signed and unsigned instructions alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    low: i128,
    high: i128,
    zeros: u32,
    bits: u32,
}

/// The least and the greatest of some integers.
pub type Bounds = (i128, i128);

impl Range {
    /// No code that runs has an empty range, so any value may stand for one.
    fn aligned(bits: u32, (low, high): Bounds, zeros: u32) -> Self {
        let zeros = zeros.min(bits);
        let (modulus, spare) = (1i128 << bits, (1i128 << zeros) - 1);
        let low = (low + spare) & !spare;
        let span = ((high & !spare) - low).max(0);
        if span + spare + 1 >= modulus {
            return Self { low: 0, high: modulus - spare - 1, zeros, bits };
        }
        let low = ((low + modulus / 2) & (modulus - 1)) - modulus / 2;
        let zeros = if span == 0 { low.trailing_zeros().min(bits) } else { zeros };
        Self { low, high: low + span, zeros, bits }
    }

    pub fn new(bits: u32, bounds: Bounds) -> Self {
        Self::aligned(bits, bounds, 0)
    }

    pub fn any(bits: u32) -> Self {
        Self { low: 0, high: (1 << bits) - 1, zeros: 0, bits }
    }

    pub fn exactly(bits: u32, value: u64) -> Self {
        let low = (value << (64 - bits)) as i64 >> (64 - bits);
        Self { low: low.into(), high: low.into(), zeros: low.trailing_zeros().min(bits), bits }
    }

    fn span(self) -> i128 {
        self.high - self.low
    }

    fn mask(self) -> i128 {
        (1 << self.bits) - 1
    }

    /// The least and the greatest value of the type.
    pub fn limits(self, signed: bool) -> Bounds {
        let least = if signed { -(1 << (self.bits - 1)) } else { 0 };
        (least, least + self.mask())
    }

    pub fn bounds(self, signed: bool) -> Bounds {
        let (least, greatest) = self.limits(signed);
        let low = least + ((self.low - least) & self.mask());
        if low + self.span() <= greatest { (low, low + self.span()) } else { (least, greatest) }
    }

    pub fn is_below(self, limit: u32) -> bool {
        self.bounds(false).1 < limit.into()
    }

    pub fn may_be_negative(self) -> bool {
        self.bounds(true).0 < 0
    }

    pub fn may_be(self, value: i64) -> bool {
        self.contains(Self::exactly(self.bits, value as u64))
    }

    pub fn contains(self, other: Self) -> bool {
        let wraps_fully = self.span() + (1 << self.zeros) > self.mask();
        self.zeros <= other.zeros
            && (wraps_fully || ((other.low - self.low) & self.mask()) + other.span() <= self.span())
    }

    fn with(self, bounds: Bounds) -> Self {
        Self::aligned(self.bits, bounds, self.zeros)
    }

    fn tighter(self, other: Self) -> Self {
        if other.span() < self.span() { other } else { self }
    }

    pub fn union(self, other: Self) -> Self {
        let [signed, unsigned] = [true, false].map(|signed| {
            let (a, b) = (self.bounds(signed), other.bounds(signed));
            Self::aligned(self.bits, (a.0.min(b.0), a.1.max(b.1)), self.zeros.min(other.zeros))
        });
        signed.tighter(unsigned)
    }

    /// The values that also lie within `bounds`, or a few more.
    pub fn within(self, signed: bool, (low, high): Bounds) -> Self {
        let own = self.bounds(signed);
        let clamp = |value: i128| value.min(high).max(low);
        self.with((clamp(own.0), clamp(own.1))).tighter(self)
    }

    /// The values that are also in `other`, or a few more.
    pub fn intersection(self, other: Self) -> Self {
        if self == other {
            return self;
        }
        self.tighter(other).within(false, self.bounds(false)).within(false, other.bounds(false)).within(true, {
            let (a, b) = (self.bounds(true), other.bounds(true));
            (a.0.max(b.0), a.1.min(b.1))
        })
    }

    /// The values that differ from `other`'s only one, if it has only one.
    pub fn without(self, other: Self) -> Self {
        let is_excluded = |value: i128| other.span() == 0 && (value - other.low) & self.mask() == 0;
        if other.span() == 0 && self == Self::any(self.bits) {
            self.with((other.low + 1, other.low + self.mask()))
        } else {
            self.with((self.low + i128::from(is_excluded(self.low)), self.high - i128::from(is_excluded(self.high))))
        }
    }

    /// Gives up an alignment that is being lost, as a stride that is halved loses it, a bit at a time.
    pub fn unaligned_if_less_than(self, before: Self) -> Self {
        if self.zeros < before.zeros { Self { zeros: 0, ..self } } else { self }
    }

    /// `grown`, which contains this range, with each end that moved pushed on to the first of `stops` beyond it.
    pub fn widen(self, grown: Self, stops: &[i128]) -> Self {
        let (old, new) = (self.bounds(true), grown.bounds(true));
        let stops = || stops.iter().copied();
        let low = if new.0 < old.0 { stops().filter(|&stop| stop <= new.0).max() } else { None };
        let high = if new.1 > old.1 { stops().filter(|&stop| stop >= new.1).min() } else { None };
        grown.with((low.unwrap_or(new.0), high.unwrap_or(new.1)))
    }

    /// An extension or a truncation to `bits`.
    pub fn resize(self, signed: bool, bits: u32) -> Self {
        Self::aligned(bits, if bits > self.bits { self.bounds(signed) } else { (self.low, self.high) }, self.zeros)
    }

    fn product(self, other: Self) -> Self {
        // Beyond this the corners might overflow, and wrap fully for all that we care.
        let small = |range: Self| range.low.abs().max(range.high.abs()) < 1 << 62;
        let bounds = if small(self) && small(other) {
            corners((self.low, self.high), (other.low, other.high), |a, b| a * b)
        } else {
            (0, self.mask())
        };
        Self::aligned(self.bits, bounds, self.zeros + other.zeros)
    }

    /// The result of a binary instruction, as the contract defines it.
    pub fn alu(self, op: Alu, other: Self) -> Self {
        use Alu::*;
        let (bits, zeros) = (self.bits, self.zeros.min(other.zeros));
        match op {
            IAdd => return Self::aligned(bits, (self.low + other.low, self.high + other.high), zeros),
            ISub => return Self::aligned(bits, (self.low - other.high, self.high - other.low), zeros),
            IMul => return self.product(other),
            _ => {}
        }
        let (a, b) = (self.bounds(false), other.bounds(false));
        let (signed_a, signed_b) = (self.bounds(true), other.bounds(true));
        let count = if other.is_below(bits) { b } else { (0, i128::from(bits) - 1) };
        // Dividing by zero is dividing by one.
        let divisor = (b.0.max(1), b.1.max(1));
        let ones = ((a.1.max(b.1) as u128 + 1).next_power_of_two() as i128 - 1).min(a.1 + b.1);
        let (bounds, zeros) = match op {
            ShiftLeftLogical => return self.product(Self::aligned(bits, (1 << count.0, 1 << count.1), count.0 as u32)),
            ShiftRightLogical | ShiftRightArithmetic => {
                let shifted = corners(self.bounds(op == ShiftRightArithmetic), count, |a, count| a >> count);
                (shifted, self.zeros.saturating_sub(count.1 as u32))
            }
            UDiv if b.0 == b.1 && b.0.count_ones() == 1 => {
                (corners(a, divisor, |a, b| a / b), self.zeros.saturating_sub(b.0.ilog2()))
            }
            UDiv => (corners(a, divisor, |a, b| a / b), 0),
            SDiv if signed_b.0 >= 0 => (corners(signed_a, divisor, |a, b| a / b), 0),
            UMod => ((0, a.1.min(divisor.1 - 1)), zeros),
            SMod if signed_b.0 >= 0 => ((0, divisor.1 - 1), zeros),
            SRem => {
                let most = signed_b.0.abs().max(signed_b.1.abs()).max(1) - 1;
                ((signed_a.0.clamp(-most, 0), signed_a.1.clamp(0, most)), zeros)
            }
            BitwiseAnd => ((0, a.1.min(b.1)), self.zeros.max(other.zeros)),
            BitwiseOr => ((a.0.max(b.0), ones), zeros),
            BitwiseXor => ((0, ones), zeros),
            IAddCarry | ISubBorrow => ((0, 1), 0),
            _ => return Self::any(bits),
        };
        Self::aligned(bits, bounds, zeros)
    }

    pub fn math(self, op: Math, other: Self) -> Self {
        let signed = matches!(op, Math::SMin | Math::SMax);
        let pick = match op {
            Math::UMin | Math::SMin => i128::min,
            Math::UMax | Math::SMax => i128::max,
            _ => return Self::any(self.bits),
        };
        Self::aligned(self.bits, corners(self.bounds(signed), other.bounds(signed), pick), self.zeros.min(other.zeros))
    }
}

/// The bounds of a function that is monotonic in each operand.
fn corners(a: Bounds, b: Bounds, function: impl Fn(i128, i128) -> i128) -> Bounds {
    let values = [function(a.0, b.0), function(a.0, b.1), function(a.1, b.0), function(a.1, b.1)];
    values.into_iter().fold((i128::MAX, i128::MIN), |(low, high), value| (low.min(value), high.max(value)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Scalar, eval};

    /// 8-bit ranges that start and end at the edges of both signs, each with its members.
    fn samples() -> Vec<(Range, Vec<u64>)> {
        let mut samples = Vec::new();
        for low in [-128, -9, -1, 0, 1, 6, 120] {
            for (span, zeros) in [(0, 0), (1, 0), (12, 0), (24, 2), (140, 4), (255, 5), (255, 0)] {
                let members = (low..=low + span).filter(|value| value % (1 << zeros) == 0);
                let mut members: Vec<u64> = members.map(|value| (value & 255) as u64).collect();
                members.retain(|&value| span * (4 - zeros.min(4) as i128) < 1000 || (value + 2) % 64 < 5);
                samples.push((Range::aligned(8, (low, low + span), zeros), members));
            }
        }
        samples
    }

    #[test]
    fn every_result_lies_in_the_computed_range() {
        use Alu::*;
        let ops = [IAdd, ISub, IMul, UDiv, SDiv, UMod, SRem, SMod, BitwiseAnd, BitwiseOr, BitwiseXor];
        let shifts = [ShiftLeftLogical, ShiftRightLogical, ShiftRightArithmetic];
        let samples = samples();
        for ((a, xs), (b, ys)) in samples.iter().flat_map(|a| samples.iter().map(move |b| (a, b))) {
            let check = |what: &dyn std::fmt::Debug, range: Range, result: &dyn Fn(u64, u64) -> Option<u64>| {
                let mut seen = [false; 256];
                for (&x, &y) in xs.iter().flat_map(|x| ys.iter().map(move |y| (x, y))) {
                    if let Some(value) =
                        result(x, y).filter(|&value| !std::mem::replace(&mut seen[value as usize], true))
                    {
                        assert!(range.may_be(value as i64), "{what:?} of {x} in {a:?} and {y} in {b:?}: {range:?}");
                    }
                }
            };
            for op in ops.into_iter().chain(shifts) {
                check(&op, a.alu(op, *b), &|x, y| eval::alu(op, Scalar::I8, Scalar::I8, x, y));
            }
            for op in [Math::UMin, Math::UMax, Math::SMin, Math::SMax] {
                check(&op, a.math(op, *b), &|x, y| eval::math(op, Scalar::I8, [x, y, 0]));
            }
            check(&"union", a.union(*b), &|x, _| Some(x));
            check(&"widen", b.widen(a.union(*b), &[-128, 0, 127]), &|x, _| Some(x));
            check(&"intersection", a.intersection(*b), &|x, y| (x == y).then_some(x));
            check(&"without", a.without(*b), &|x, y| (x != y).then_some(x));
        }
    }
}
