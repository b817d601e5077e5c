//! Instructions that compute a value from values.

use naga::{BinaryOperator, Expression, MathFunction, UnaryOperator};
use smallvec::SmallVec;

use super::function::{Expr, Writer, Written};
use super::globals;
use crate::Result;
use crate::ir::{Alu, Inst, Math, Op, Scalar, Traits, Type, Value};

/// What an instruction is written as.
#[derive(Clone, Copy)]
enum Form {
    Binary(BinaryOperator),
    Unary(UnaryOperator),
    Math(MathFunction),
    /// Of an integer, as a difference from zero.
    Negate,
    Convert,
    Bitcast,
    Select,
    Construct,
    Extract(u8),
}

/// How an instruction takes its integer operands.
#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Unsigned,
    Signed,
    /// Whichever spares a conversion.
    Either,
}

fn alu(op: Alu) -> Option<(Form, Sign)> {
    use {Alu::*, BinaryOperator as B, Sign::*};
    let binary = |op, sign| (Form::Binary(op), sign);
    Some(match op {
        IAdd | FAdd => binary(B::Add, Unsigned),
        ISub | FSub => binary(B::Subtract, Unsigned),
        IMul | FMul => binary(B::Multiply, Unsigned),
        UDiv | FDiv => binary(B::Divide, Unsigned),
        SDiv => binary(B::Divide, Signed),
        UMod => binary(B::Modulo, Unsigned),
        // `&&` and `||` take no vectors.
        // A browser makes a branch of each `&&` and `||`, and SwiftShader takes minutes over a few hundred of those.
        BitwiseAnd | LogicalAnd => binary(B::And, Either),
        BitwiseOr | LogicalOr => binary(B::InclusiveOr, Either),
        BitwiseXor => binary(B::ExclusiveOr, Either),
        ShiftLeftLogical => binary(B::ShiftLeft, Unsigned),
        ShiftRightLogical => binary(B::ShiftRight, Unsigned),
        ShiftRightArithmetic => binary(B::ShiftRight, Signed),
        IEqual | LogicalEqual | FOrdEqual => binary(B::Equal, Either),
        INotEqual | LogicalNotEqual => binary(B::NotEqual, Either),
        ULessThan | FOrdLessThan => binary(B::Less, Unsigned),
        ULessThanEqual | FOrdLessThanEqual => binary(B::LessEqual, Unsigned),
        UGreaterThan | FOrdGreaterThan => binary(B::Greater, Unsigned),
        UGreaterThanEqual | FOrdGreaterThanEqual => binary(B::GreaterEqual, Unsigned),
        SLessThan => binary(B::Less, Signed),
        SLessThanEqual => binary(B::LessEqual, Signed),
        SGreaterThan => binary(B::Greater, Signed),
        SGreaterThanEqual => binary(B::GreaterEqual, Signed),
        SNegate => (Form::Negate, Unsigned),
        FNegate => (Form::Unary(UnaryOperator::Negate), Either),
        Not => (Form::Unary(UnaryOperator::BitwiseNot), Either),
        LogicalNot => (Form::Unary(UnaryOperator::LogicalNot), Either),
        BitCount => (Form::Math(MathFunction::CountOneBits), Unsigned),
        BitReverse => (Form::Math(MathFunction::ReverseBits), Unsigned),
        QuantizeToF16 => (Form::Math(MathFunction::QuantizeToF16), Either),
        Dot => (Form::Math(MathFunction::Dot), Either),
        UConvert | FConvert | ConvertFToU | ConvertUToF => (Form::Convert, Unsigned),
        SConvert | ConvertFToS | ConvertSToF => (Form::Convert, Signed),
        Bitcast => (Form::Bitcast, Unsigned),
        Select => (Form::Select, Either),
        // `guard_arithmetic` and `emulate_wide` have rebuilt these.
        SRem
        | SMod
        | FRem
        | FMod
        | IsNan
        | IsInf
        | FOrdNotEqual
        | FUnordEqual
        | FUnordNotEqual
        | FUnordLessThan
        | FUnordLessThanEqual
        | FUnordGreaterThan
        | FUnordGreaterThanEqual
        | IAddCarry
        | ISubBorrow
        | UMulExtended
        | SMulExtended => return None,
    })
}

fn math(op: Math) -> Option<(MathFunction, Sign)> {
    use MathFunction as M;
    let function = match op {
        Math::RoundEven => M::Round,
        Math::Trunc => M::Trunc,
        Math::Floor => M::Floor,
        Math::Ceil => M::Ceil,
        Math::FAbs => M::Abs,
        Math::Sqrt => M::Sqrt,
        Math::InverseSqrt => M::InverseSqrt,
        Math::Fma => M::Fma,
        Math::FMin | Math::UMin | Math::SMin => M::Min,
        Math::FMax | Math::UMax | Math::SMax => M::Max,
        Math::FindUMsb => M::FirstLeadingBit,
        Math::FindILsb => M::FirstTrailingBit,
        Math::PackHalf2x16 => M::Pack2x16float,
        Math::UnpackHalf2x16 => M::Unpack2x16float,
        Math::Sin => M::Sin,
        Math::Cos => M::Cos,
        Math::Tan => M::Tan,
        Math::Asin => M::Asin,
        Math::Acos => M::Acos,
        Math::Atan => M::Atan,
        Math::Atan2 => M::Atan2,
        Math::Sinh => M::Sinh,
        Math::Cosh => M::Cosh,
        Math::Tanh => M::Tanh,
        Math::Asinh => M::Asinh,
        Math::Acosh => M::Acosh,
        Math::Atanh => M::Atanh,
        Math::Exp => M::Exp,
        Math::Log => M::Log,
        Math::Exp2 => M::Exp2,
        Math::Log2 => M::Log2,
        Math::Pow => M::Pow,
        // `guard_arithmetic` has rebuilt these.
        Math::NMin | Math::NMax => return None,
    };
    Some((function, if op.traits().contains(Traits::SIGNED) { Sign::Signed } else { Sign::Unsigned }))
}

fn form(inst: &Inst) -> Option<(Form, Sign)> {
    match inst.op {
        Op::Alu(op) => alu(op),
        Op::Math(op) => math(op).map(|(function, sign)| (Form::Math(function), sign)),
        Op::Construct => Some((Form::Construct, Sign::Either)),
        Op::Extract(lane) => Some((Form::Extract(lane), Sign::Either)),
        _ => None,
    }
}

impl Writer<'_> {
    pub fn arithmetic(&mut self, value: Value) -> Result<Written> {
        let program = self.program;
        let inst = &program[value];
        if inst.op.is(Traits::TRANSCENDENTAL) && inst.ty.scalar() == Scalar::F64 {
            return Err(program.refuse(value, "WGSL has this function only for 16- and 32-bit floats"));
        }
        let (form, sign) = form(inst).ok_or_else(|| self.no_form(value))?;
        let signed = sign == Sign::Signed || sign == Sign::Either && inst.args.iter().any(|&arg| self.is_signed(arg));
        let is_shift = matches!(form, Form::Binary(BinaryOperator::ShiftLeft | BinaryOperator::ShiftRight));
        let mut args: SmallVec<[Expr; 4]> = SmallVec::new();
        for (at, &arg) in inst.args.iter().enumerate() {
            args.push(if is_shift && at == 1 { self.shift_count(arg) } else { self.operand(arg, signed) });
        }
        if inst.args.iter().all(|&arg| program[arg].op.is_constant()) {
            args[0] = self.at_run_time(args[0], program[inst.args[0]].ty.scalar(), signed);
        }

        let ty = self.globals.data_type(inst.ty, signed);
        let expr = self.add_form(form, inst.ty, signed, ty, &args);
        Ok(Written { expr, signed: signed && inst.ty.scalar().is_int() })
    }

    fn add_form(
        &mut self,
        form: Form,
        ty: Type,
        signed: bool,
        handle: naga::Handle<naga::Type>,
        args: &[Expr],
    ) -> Expr {
        let expr = args[0];
        let expression = match form {
            Form::Binary(op) => Expression::Binary { op, left: expr, right: args[1] },
            Form::Unary(op) => Expression::Unary { op, expr },
            Form::Negate => Expression::Binary {
                op: BinaryOperator::Subtract,
                left: self.constant(ty, signed, [0; 4]),
                right: expr,
            },
            Form::Math(fun) => {
                Expression::Math { fun, arg: expr, arg1: args.get(1).copied(), arg2: args.get(2).copied(), arg3: None }
            }
            Form::Convert => Expression::As { expr, target: globals::scalar(ty.scalar(), signed) },
            Form::Bitcast => Expression::Bitcast { expr, ty: handle },
            Form::Select => Expression::Select { condition: expr, accept: args[1], reject: args[2] },
            Form::Extract(lane) => Expression::AccessIndex { base: expr, index: lane.into() },
            Form::Construct => match globals::vector_size(ty.lanes()) {
                Some(size) if args.iter().all(|&other| other == expr) => Expression::Splat { size, value: expr },
                _ => Expression::Compose { ty: handle, components: args.to_vec() },
            },
        };
        self.add(expression)
    }

    /// WGSL counts in `u32`, and rejects a constant that is not below the width.
    fn shift_count(&mut self, count: Value) -> Expr {
        let ty = self.program[count].ty;
        if let Some(lanes) = self.program.constant_lanes(count) {
            let masked = lanes.map(|lane| lane & u64::from(ty.scalar().bits() - 1));
            return self.constant(ty.with_scalar(Scalar::I32), false, masked);
        }
        let expr = self.operand(count, false);
        if ty.scalar() == Scalar::I32 { expr } else { self.add(Expression::As { expr, target: naga::Scalar::U32 }) }
    }
}
