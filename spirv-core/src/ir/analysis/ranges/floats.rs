//! What the last few instructions say about a float: enough to see its sign, or that it was clamped.

use crate::ir::{Alu, Math, Op, Program, Scalar, Value, eval};

#[derive(Clone, Copy)]
pub struct FloatSpan {
    pub low: f64,
    pub high: f64,
    pub maybe_nan: bool,
}

impl FloatSpan {
    pub const DEPTH: u32 = 5;
    const ANY: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY, maybe_nan: true };

    pub fn may_be_negative(self) -> bool {
        self.low < 0.0
    }

    /// A denormal counts, as a device may flush it.
    pub fn may_be_zero(self) -> bool {
        self.low < f32::MIN_POSITIVE.into() && self.high > (-f32::MIN_POSITIVE).into()
    }

    pub fn may_be_infinite(self) -> bool {
        self.low.is_infinite() || self.high.is_infinite()
    }

    pub fn is_finite(self) -> bool {
        !self.maybe_nan && !self.may_be_infinite()
    }

    fn union(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            maybe_nan: self.maybe_nan || other.maybe_nan,
        }
    }

    fn magnitude(self) -> Self {
        Self { low: self.low.max(-self.high).max(0.0), high: self.high.max(-self.low), ..self }
    }

    /// With room for a device's rounding and fusing, overflow and underflow in `scalar`.
    fn rounded(self, scalar: Scalar) -> Self {
        const SLACK: f64 = 1.0 / 256.0;
        if scalar == Scalar::E4M3 {
            // An overflow is a NaN.
            return Self::ANY;
        }
        let least_normal = eval::to_f64(scalar, 1 << scalar.fraction_bits());
        let outwards = |bound: f64, direction: f64| {
            let moved = bound * (1.0 + SLACK * direction * bound.signum());
            let flushes = moved.abs() < least_normal && moved * direction < 0.0;
            let rounded = if flushes { 0.0 } else { eval::to_f64(scalar, eval::from_f64(scalar, moved)) };
            // An overflow may round to the greatest finite number instead.
            if rounded * direction == f64::NEG_INFINITY { 0.0 } else { rounded }
        };
        Self { low: outwards(self.low, -1.0), high: outwards(self.high, 1.0), ..self }
    }

    fn sum(self, other: Self, scalar: Scalar) -> Self {
        let maybe_nan = self.maybe_nan || other.maybe_nan || self.may_be_infinite() && other.may_be_infinite();
        let (low, high) = (self.low + other.low, self.high + other.high);
        if low.is_nan() || high.is_nan() { Self::ANY } else { Self { low, high, maybe_nan }.rounded(scalar) }
    }

    fn product(self, other: Self, scalar: Scalar) -> Self {
        let corners = [self.low * other.low, self.low * other.high, self.high * other.low, self.high * other.high];
        let corners = corners.map(|corner| if corner.is_nan() { 0.0 } else { corner });
        let (low, high) =
            (corners.into_iter().fold(f64::INFINITY, f64::min), corners.into_iter().fold(f64::NEG_INFINITY, f64::max));
        Self { low, high, maybe_nan: !self.is_finite() || !other.is_finite() }.rounded(scalar)
    }

    pub fn of(program: &Program, value: Value, depth: u32) -> Self {
        let inst = &program[value];
        let scalar = inst.ty.scalar();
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
            (Op::Math(op @ (Math::FMin | Math::FMax)), &[a, b]) => {
                let (a, b, pick) = (operand(a), operand(b), if op == Math::FMin { f64::min } else { f64::max });
                // With a NaN, the result is either operand.
                let (low, high) = match (a.maybe_nan, b.maybe_nan) {
                    (false, false) => (pick(a.low, b.low), pick(a.high, b.high)),
                    (true, false) => (pick(a.low, b.low).min(b.low), pick(a.high, b.high).max(b.high)),
                    (false, true) => (pick(a.low, b.low).min(a.low), pick(a.high, b.high).max(a.high)),
                    (true, true) => return Self::ANY,
                };
                Self { low, high, maybe_nan: a.maybe_nan || b.maybe_nan }
            }
            (Op::Math(Math::Floor | Math::Ceil | Math::Trunc | Math::RoundEven), &[a]) => {
                let a = operand(a);
                Self { low: a.low.floor(), high: a.high.ceil(), ..a }
            }
            (Op::Math(op @ (Math::NMin | Math::NMax)), &[a, b]) => {
                let (a, b, pick) = (operand(a), operand(b), if op == Math::NMin { f64::min } else { f64::max });
                let mut span = Self { low: pick(a.low, b.low), high: pick(a.high, b.high), maybe_nan: false };
                for (_, other) in [(a, b), (b, a)].into_iter().filter(|(own, _)| own.maybe_nan) {
                    span = span.union(other);
                }
                Self { maybe_nan: a.maybe_nan && b.maybe_nan, ..span }
            }
            (Op::Math(Math::FAbs), &[a]) => operand(a).magnitude(),
            (Op::Alu(Alu::FNegate), &[a]) => {
                let a = operand(a);
                Self { low: -a.high, high: -a.low, ..a }
            }
            (Op::Alu(Alu::FAdd), &[a, b]) => operand(a).sum(operand(b), scalar),
            (Op::Alu(Alu::FMul), &[a, b]) if a == b => {
                let size = operand(a).magnitude();
                size.product(size, scalar)
            }
            (Op::Alu(Alu::FMul), &[a, b]) => operand(a).product(operand(b), scalar),
            (Op::Alu(Alu::Dot), &[a, b]) if a == b => Self { low: 0.0, ..Self::ANY },
            (Op::Math(Math::Sqrt | Math::Exp | Math::Exp2), _) => Self { low: 0.0, ..Self::ANY },
            (Op::Alu(Alu::FConvert), &[a]) => operand(a).rounded(scalar),
            (Op::Alu(op @ (Alu::ConvertUToF | Alu::ConvertSToF)), &[a]) => {
                let high = 2f64.powi(program[a].ty.scalar().bits() as i32);
                Self { low: if op == Alu::ConvertUToF { 0.0 } else { -high }, high, maybe_nan: false }.rounded(scalar)
            }
            (Op::Construct | Op::ConstantVector | Op::Extract(_), [first, rest @ ..]) => {
                rest.iter().filter(|&lane| lane != first).fold(operand(*first), |span, &lane| span.union(operand(lane)))
            }
            (Op::Alu(Alu::Select), &[test, zero, x]) if program.constant(zero) == Some(0) => {
                Self { maybe_nan: !tests_for_nan(program, test, x), ..Self::ANY }
            }
            _ => Self::ANY,
        }
    }
}

/// Whether `test` is what `guard_arithmetic` emits for `x`.
fn tests_for_nan(program: &Program, test: Value, x: Value) -> bool {
    let scalar = program[x].ty.scalar();
    let source = |value: Value, op: Alu, constant: u64| match program[value].args[..] {
        [a, b] if program[value].op == Op::Alu(op) && program.constant(b) == Some(constant) => Some(a),
        _ => None,
    };
    source(test, Alu::UGreaterThan, scalar.infinity())
        .and_then(|size| source(size, Alu::BitwiseAnd, scalar.sign_bit() - 1))
        .map(|bits| &program[bits])
        .is_some_and(|bits| bits.op == Op::Alu(Alu::Bitcast) && bits.args[0] == x && bits.ty == program[x].ty.to_int())
}
