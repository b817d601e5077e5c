//! What each opcode gives at each width, in plain Rust.

use half::f16;
use spirv::Op::{self, *};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Int(u32),
    Float(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Unary,
    Binary,
    /// A binary instruction that gives a struct of two, of which this member is tested.
    Member(u32),
}

pub struct Row {
    pub op: Op,
    pub form: Form,
    pub result: Kind,
    /// From the operands' bits to the result's, which may be sign-extended.
    pub expected: fn(u64, u64) -> u64,
}

/// Appends rows whose operands are read by `$read`, and whose results are turned into bits by `$write`.
macro_rules! rows {
    ($rows:ident, $form:expr, $result:expr, $read:expr, $write:expr, |$a:ident, $b:pat_param| $($op:ident => $value:expr),* $(,)?) => {
        $($rows.push(Row {
            op: $op,
            form: $form,
            result: $result,
            expected: |a, b| {
                let [$a, $b] = [a, b].map($read);
                [$value].map($write)[0]
            },
        });)*
    };
}

/// The unsigned and the signed conversion to integers of each width, each with how it reads its operand.
macro_rules! to_integers {
    ($rows:ident, $unsigned_op:ident $unsigned:expr, $signed_op:ident $signed:expr) => {
        to_integers!($rows, $unsigned_op $unsigned, $signed_op $signed; u8 i8, u16 i16, u32 i32, u64 i64);
    };
    ($rows:ident, $unsigned_op:ident $unsigned:expr, $signed_op:ident $signed:expr; $($u:ident $s:ident),*) => {$(
        rows!($rows, Form::Unary, Kind::Int($u::BITS), $unsigned, u64::from, |a, _| $unsigned_op => a as $u);
        rows!($rows, Form::Unary, Kind::Int($u::BITS), $signed, |r| r as u64, |a, _| $signed_op => a as $s);
    )*};
}

macro_rules! to_floats {
    ($rows:ident, $op:ident $read:expr) => {
        rows!($rows, Form::Unary, Kind::Float(16), $read, |r| r.to_bits().into(), |a, _| $op => nearest_f16(a as f64));
        rows!($rows, Form::Unary, Kind::Float(32), $read, |r| r.to_bits().into(), |a, _| $op => a as f32);
        rows!($rows, Form::Unary, Kind::Float(64), $read, f64::to_bits, |a, _| $op => a as f64);
    };
}

/// Rounds once, to a whole number of the units in the last place that a half of this size has.
fn nearest_f16(x: f64) -> f16 {
    let unit = 2f64.powi((x.abs().to_bits() >> 52).clamp(1023 - 14, 1023 + 16) as i32 - 1023 - 10);
    f16::from_f64((x / unit).round_ties_even() * unit)
}

macro_rules! integer_rows {
    ($u:ident $s:ident) => {{
        let (mut rows, same) = (Vec::new(), Kind::Int($u::BITS));
        rows!(rows, Form::Binary, same, |x| x as $u, u64::from, |a, b|
            IAdd => a.wrapping_add(b),
            ISub => a.wrapping_sub(b),
            IMul => a.wrapping_mul(b),
            UDiv => if b == 0 { a } else { a / b },
            UMod => if b == 0 { 0 } else { a % b },
            BitwiseAnd => a & b,
            BitwiseOr => a | b,
            BitwiseXor => a ^ b,
            ShiftLeftLogical => a.wrapping_shl(b as u32),
            ShiftRightLogical => a.wrapping_shr(b as u32),
        );
        rows!(rows, Form::Binary, same, |x| x as $s, |r| r as u64, |a, b|
            SDiv => if b == 0 { a } else { a.wrapping_div(b) },
            SRem => if b == 0 { 0 } else { a.wrapping_rem(b) },
            SMod => if b == 0 { 0 } else { ((i128::from(a) % i128::from(b) + i128::from(b)) % i128::from(b)) as $s },
            ShiftRightArithmetic => a.wrapping_shr(b as u32),
        );
        rows!(rows, Form::Unary, same, |x| x as $u, u64::from, |a, _|
            SNegate => a.wrapping_neg(),
            Not => !a,
            BitCount => a.count_ones() as $u,
            BitReverse => a.reverse_bits(),
        );
        rows!(rows, Form::Member(0), same, |x| x as $u, u64::from, |a, b|
            IAddCarry => a.wrapping_add(b),
            ISubBorrow => a.wrapping_sub(b),
            UMulExtended => a.wrapping_mul(b),
            SMulExtended => a.wrapping_mul(b),
        );
        rows!(rows, Form::Member(1), same, |x| x as $u, |r: u128| r as u64, |a, b|
            IAddCarry => a.overflowing_add(b).1.into(),
            ISubBorrow => a.overflowing_sub(b).1.into(),
            UMulExtended => (u128::from(a) * u128::from(b)) >> $u::BITS,
            SMulExtended => ((i128::from(a as $s) * i128::from(b as $s)) >> $u::BITS) as u128,
        );
        rows!(rows, Form::Binary, Kind::Bool, |x| x as $u, u64::from, |a, b|
            IEqual => a == b,
            INotEqual => a != b,
            ULessThan => a < b,
            ULessThanEqual => a <= b,
            UGreaterThan => a > b,
            UGreaterThanEqual => a >= b,
        );
        rows!(rows, Form::Binary, Kind::Bool, |x| x as $s, u64::from, |a, b|
            SLessThan => a < b,
            SLessThanEqual => a <= b,
            SGreaterThan => a > b,
            SGreaterThanEqual => a >= b,
        );
        to_integers!(rows, UConvert |x| x as $u, SConvert |x| x as $s);
        to_floats!(rows, ConvertUToF |x| x as $u);
        to_floats!(rows, ConvertSToF |x| x as $s);
        rows
    }};
}

/// A half is computed as an f32, which has more than twice its precision, so that rounding twice is harmless.
macro_rules! float_rows {
    ($bits:literal, $read:expr, $write:expr) => {{
        let (mut rows, same) = (Vec::new(), Kind::Float($bits));
        rows!(rows, Form::Binary, same, $read, $write, |a, b|
            FAdd => a + b,
            FSub => a - b,
            FMul => a * b,
            FDiv => a / b,
            FRem => a % b,
            FMod => if a % b != 0.0 && a.signum() != b.signum() { a % b + b } else { (a % b).copysign(b) },
        );
        rows!(rows, Form::Unary, same, $read, $write, |a, _| FNegate => -a);
        rows!(rows, Form::Unary, Kind::Bool, $read, u64::from, |a, _| IsNan => a.is_nan(), IsInf => a.is_infinite());
        rows!(rows, Form::Binary, Kind::Bool, $read, u64::from, |a, b|
            FOrdEqual => a == b,
            FOrdNotEqual => a.partial_cmp(&b).is_some_and(|order| order.is_ne()),
            FOrdLessThan => a < b,
            FOrdLessThanEqual => a <= b,
            FOrdGreaterThan => a > b,
            FOrdGreaterThanEqual => a >= b,
            FUnordEqual => a.partial_cmp(&b).is_none_or(|order| order.is_eq()),
            FUnordNotEqual => a != b,
            FUnordLessThan => a.partial_cmp(&b).is_none_or(|order| order.is_lt()),
            FUnordLessThanEqual => a.partial_cmp(&b).is_none_or(|order| order.is_le()),
            FUnordGreaterThan => a.partial_cmp(&b).is_none_or(|order| order.is_gt()),
            FUnordGreaterThanEqual => a.partial_cmp(&b).is_none_or(|order| order.is_ge()),
        );
        to_integers!(rows, ConvertFToU $read, ConvertFToS $read);
        to_floats!(rows, FConvert $read);
        rows
    }};
}

/// Every instruction whose operands are of this kind.
pub fn rows(operand: Kind) -> Vec<Row> {
    let mut rows = match operand {
        Kind::Int(8) => integer_rows!(u8 i8),
        Kind::Int(16) => integer_rows!(u16 i16),
        Kind::Int(32) => integer_rows!(u32 i32),
        Kind::Int(_) => integer_rows!(u64 i64),
        Kind::Float(16) => {
            float_rows!(16, |x| f16::from_bits(x as u16).to_f32(), |r| f16::from_f32(r).to_bits().into())
        }
        Kind::Float(32) => float_rows!(32, |x| f32::from_bits(x as u32), |r| r.to_bits().into()),
        Kind::Float(_) => float_rows!(64, f64::from_bits, f64::to_bits),
        Kind::Bool => {
            let mut rows = Vec::new();
            rows!(rows, Form::Unary, Kind::Bool, |x| x != 0, u64::from, |a, _| LogicalNot => !a);
            rows!(rows, Form::Binary, Kind::Bool, |x| x != 0, u64::from, |a, b|
                LogicalAnd => a && b,
                LogicalOr => a || b,
                LogicalEqual => a == b,
                LogicalNotEqual => a != b,
            );
            rows
        }
    };
    // SPIR-V has no conversion to the same type.
    rows.retain(|row| !(matches!(row.op, UConvert | SConvert | FConvert) && row.result == operand));
    rows
}

/// The bits of the values at which instructions on this kind tend to go wrong.
pub fn edge_values(kind: Kind) -> Vec<u64> {
    let mut values: Vec<u64> = match kind {
        Kind::Bool => vec![0, 1],
        Kind::Int(bits) => {
            let (width, top) = (u64::from(bits), 1u64 << (bits - 1));
            let small = [0, 1, 2, 3, 7, 10, width - 1, width, width + 1, 2049, 65519, 65520, 0x100_0001, 1_000_000_017];
            let halves = [(1 << (bits / 2)) - 1, 1 << (bits / 2), (1 << (bits / 2)) + 1, 1 << (bits / 2 - 1)];
            // The last is just above halfway between two f32s, which a detour through f64 would lose.
            let large = [top - 1, top, 0x1234_5678_9abc_def1, 0x4000_0040_0000_0001];
            let positive = small.into_iter().chain(halves).chain(large);
            positive
                .flat_map(|value| [value, value.wrapping_neg()])
                .map(|value| value & u64::MAX >> (64 - bits))
                .collect()
        }
        Kind::Float(bits) => {
            let plain =
                [0.0, 0.1, 0.5, 0.999, 1.0, 1.5, 2.5, 7.3, 127.5, 255.9, 65504.0, 65520.0, 1e10, 1e30, f64::INFINITY];
            let integer_limits = [7, 8, 15, 16, 31, 32, 63, 64].map(|power| 2f64.powi(power));
            let narrow = |value: f64| match bits {
                16 => f16::from_f64(value).to_bits().into(),
                32 => (value as f32).to_bits().into(),
                _ => value.to_bits(),
            };
            let (infinity, just_below) =
                (narrow(f64::INFINITY), integer_limits[4..].iter().map(|&limit| narrow(limit) - 1));
            let extremes = [1, 1 << infinity.trailing_zeros(), infinity - 1, narrow(f64::NAN)];
            let positive = plain.into_iter().chain(integer_limits).map(narrow).chain(just_below).chain(extremes);
            positive.flat_map(|value| [value, value | 1 << (bits - 1)]).collect()
        }
    };
    values.sort_unstable();
    values.dedup();
    values
}
