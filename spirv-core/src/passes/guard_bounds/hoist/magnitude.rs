//! How large a 32-bit integer can be, and how it is aligned, whatever conditions hold.
//!
//! The first spares a bound its test for overflow. The second makes it tight: `i < n` and `a[i + 3]` reach no further
//! than `n` if both `i` and `n` are multiples of four.

use crate::ir::{Alu, Builtin, Math, Op, Program, Type, Value};

/// How many instructions deep a value is taken apart.
const DEPTH: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Magnitude {
    pub greatest: u32,
    /// This many of the lowest bits are zero. It is below 32.
    pub zeros: u32,
}

impl Magnitude {
    pub const ANY: Self = Self { greatest: u32::MAX, zeros: 0 };

    pub fn new(greatest: u32, zeros: u32) -> Self {
        let zeros = zeros.min(31);
        Self { greatest: greatest >> zeros << zeros, zeros }
    }

    pub fn exactly(number: u32) -> Self {
        Self::new(number, number.trailing_zeros())
    }

    pub fn of(program: &Program, value: Value) -> Self {
        Self::within(program, value, DEPTH)
    }

    fn within(program: &Program, value: Value, depth: u32) -> Self {
        let inst = &program[value];
        let number = |value| program.constant(value).map(|bits| bits as u32);
        match (inst.op, &inst.args[..]) {
            _ if inst.ty != Type::I32 => Self::ANY,
            (Op::Constant(bits), _) => Self::exactly(bits as u32),
            (Op::Builtin(Builtin::LocalInvocationIndex), _) => {
                Self::new(program.workgroup_size.iter().product::<u32>().wrapping_sub(1), 0)
            }
            (Op::Extract(lane), &[vector]) if program[vector].op == Op::Builtin(Builtin::LocalInvocationId) => {
                Self::new(program.workgroup_size[usize::from(lane)].wrapping_sub(1), 0)
            }
            (Op::Alu(_) | Op::Math(_), &[.., a, b]) if depth > 0 => {
                Self::within(program, a, depth - 1).apply(inst.op, Self::within(program, b, depth - 1), number(b))
            }
            _ => Self::ANY,
        }
    }

    /// That of `op`'s result, given those of its last two operands, and the last one's value if it is constant.
    pub fn apply(self, op: Op, other: Self, number: Option<u32>) -> Self {
        use Alu::*;
        let (a, b, common_zeros) = (self.greatest, other.greatest, self.zeros.min(other.zeros));
        let by_power =
            |op, count: u32| self.apply(Op::Alu(op), Self::exactly(1 << (count % 32)), Some(1 << (count % 32)));
        match (op, number) {
            (Op::Alu(IAdd | BitwiseOr | BitwiseXor), _) => Self::new(a.saturating_add(b), common_zeros),
            (Op::Alu(ISub), _) => Self::new(u32::MAX, common_zeros),
            (Op::Alu(IMul), _) => Self::new(a.saturating_mul(b), self.zeros + other.zeros),
            (Op::Alu(UDiv), Some(divisor)) if divisor.is_power_of_two() => {
                Self::new(a / divisor, self.zeros.saturating_sub(divisor.ilog2()))
            }
            (Op::Alu(UDiv), _) => Self::new(a / number.unwrap_or(1).max(1), 0),
            (Op::Alu(UMod), _) => Self::new(a.min(b.saturating_sub(1)), common_zeros),
            (Op::Alu(ShiftLeftLogical), Some(count)) => by_power(IMul, count),
            (Op::Alu(ShiftRightLogical), Some(count)) => by_power(UDiv, count),
            (Op::Alu(BitwiseAnd), _) => Self::new(a.min(b), self.zeros.max(other.zeros)),
            (Op::Math(Math::UMin), _) => Self::new(a.min(b), common_zeros),
            (Op::Math(Math::UMax) | Op::Alu(Select), _) => Self::new(a.max(b), common_zeros),
            _ => Self::ANY,
        }
    }
}
