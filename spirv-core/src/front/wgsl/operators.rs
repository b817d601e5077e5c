//! Operators and conversions, as the instructions that the shared expansions know.

use naga::{BinaryOperator, RelationalFunction, ScalarKind, TypeInner, UnaryOperator};
use smallvec::SmallVec;
use spirv::Op as Spv;

use super::types::scalar_of;
use super::{Expr, Parts, Reader};
use crate::Result;
use crate::front::expand::{self, Call, Expansion, Fault, Operand};
use crate::ir::{Alu, Builder, Scalar, Value};

/// The choice for floats, for signed integers or for the rest.
pub fn by_kind<T>(kind: ScalarKind, float: T, signed: T, unsigned: T) -> T {
    match kind {
        ScalarKind::Float | ScalarKind::AbstractFloat => float,
        ScalarKind::Sint | ScalarKind::AbstractInt => signed,
        ScalarKind::Uint | ScalarKind::Bool => unsigned,
    }
}

impl Reader<'_, '_> {
    /// Expands a core instruction whose result has the type of the expression `result`.
    pub fn core(&mut self, op: Spv, result: Expr, operands: &[Parts]) -> Result<Parts> {
        self.blame(op);
        self.expand(result, operands, |b, call| expand::core(b, op, call).unwrap_or(Err(Fault::IllTyped)))
    }

    /// As [`Self::core`], for `GLSL.std.450`.
    pub fn glsl(&mut self, op: spirv::GlslStd450Op, result: Expr, operands: &[Parts]) -> Result<Parts> {
        self.blame(spirv::Op::ExtInst);
        self.expand(result, operands, |b, call| expand::glsl(b, op, call))
    }

    fn expand(
        &mut self,
        result: Expr,
        operands: &[Parts],
        expansion: impl FnOnce(&mut Builder, &Call) -> Expansion,
    ) -> Result<Parts> {
        let ty = self.type_of(result)?;
        let types = self.part_types(&ty)?;
        let operands = operands.iter().map(|parts| Operand { parts: parts[..].into(), pointee: None });
        let operands: SmallVec<[Operand; 4]> = operands.collect();
        let call = Call { result: &types, operands: &operands, literals: &[], rounding: None, saturate: false };
        match expansion(&mut self.b, &call) {
            Ok(parts) if parts.iter().map(|&part| self.b.ty(part)).eq(types) => Ok(parts[..].into()),
            Err(Fault::Unsupported(reason)) => Err(self.unsupported("an expression", reason)),
            _ => Err(self.ill_typed()),
        }
    }

    pub fn unary(&mut self, result: Expr, op: UnaryOperator, operand: Expr) -> Result<Parts> {
        let op = match op {
            UnaryOperator::Negate => by_kind(self.kind(operand)?, Spv::FNegate, Spv::SNegate, Spv::SNegate),
            UnaryOperator::LogicalNot => Spv::LogicalNot,
            UnaryOperator::BitwiseNot => Spv::Not,
        };
        let operand = self.parts(operand)?;
        self.core(op, result, &[operand])
    }

    /// WGSL's rules for division and for shifts are those of our contract.
    pub fn binary(&mut self, result: Expr, op: BinaryOperator, left: Expr, right: Expr) -> Result<Parts> {
        use Spv::*;
        let mut operands = [self.parts(left)?, self.parts(right)?];
        let product = match (self.inner(left), self.inner(right)) {
            _ if op != BinaryOperator::Multiply => None,
            (TypeInner::Matrix { .. }, TypeInner::Matrix { .. }) => Some(MatrixTimesMatrix),
            (TypeInner::Matrix { .. }, TypeInner::Vector { .. }) => Some(MatrixTimesVector),
            (TypeInner::Vector { .. }, TypeInner::Matrix { .. }) => Some(VectorTimesMatrix),
            (TypeInner::Matrix { .. }, _) | (_, TypeInner::Matrix { .. }) => Some(MatrixTimesScalar),
            _ => None,
        };
        if let Some(product) = product {
            return self.core(product, result, &operands);
        }
        if let ([a], [b]) = (&operands[0][..], &operands[1][..]) {
            let lanes = self.b.ty(*a).lanes().max(self.b.ty(*b).lanes());
            operands = [*a, *b].map(|operand| [self.b.broadcast(operand, lanes)].into());
        }
        let kind = self.kind(left)?;
        let is_logical = kind == ScalarKind::Bool;
        let op = match op {
            BinaryOperator::Add => by_kind(kind, FAdd, IAdd, IAdd),
            BinaryOperator::Subtract => by_kind(kind, FSub, ISub, ISub),
            BinaryOperator::Multiply => by_kind(kind, FMul, IMul, IMul),
            BinaryOperator::Divide => by_kind(kind, FDiv, SDiv, UDiv),
            BinaryOperator::Modulo => by_kind(kind, FRem, SRem, UMod),
            BinaryOperator::Equal if is_logical => LogicalEqual,
            BinaryOperator::NotEqual | BinaryOperator::ExclusiveOr if is_logical => LogicalNotEqual,
            BinaryOperator::And if is_logical => LogicalAnd,
            BinaryOperator::InclusiveOr if is_logical => LogicalOr,
            BinaryOperator::Equal => by_kind(kind, FOrdEqual, IEqual, IEqual),
            BinaryOperator::NotEqual => by_kind(kind, FUnordNotEqual, INotEqual, INotEqual),
            BinaryOperator::Less => by_kind(kind, FOrdLessThan, SLessThan, ULessThan),
            BinaryOperator::LessEqual => by_kind(kind, FOrdLessThanEqual, SLessThanEqual, ULessThanEqual),
            BinaryOperator::Greater => by_kind(kind, FOrdGreaterThan, SGreaterThan, UGreaterThan),
            BinaryOperator::GreaterEqual => by_kind(kind, FOrdGreaterThanEqual, SGreaterThanEqual, UGreaterThanEqual),
            BinaryOperator::And => BitwiseAnd,
            BinaryOperator::ExclusiveOr => BitwiseXor,
            BinaryOperator::InclusiveOr => BitwiseOr,
            BinaryOperator::LogicalAnd => LogicalAnd,
            BinaryOperator::LogicalOr => LogicalOr,
            BinaryOperator::ShiftLeft => ShiftLeftLogical,
            BinaryOperator::ShiftRight if kind == ScalarKind::Sint => ShiftRightArithmetic,
            BinaryOperator::ShiftRight => ShiftRightLogical,
        };
        self.core(op, result, &operands)
    }

    pub fn relational(&mut self, result: Expr, function: RelationalFunction, argument: Expr) -> Result<Parts> {
        let op = match function {
            RelationalFunction::All => Spv::All,
            RelationalFunction::Any => Spv::Any,
            RelationalFunction::IsNan => Spv::IsNan,
            RelationalFunction::IsInf => Spv::IsInf,
        };
        let argument = self.parts(argument)?;
        self.core(op, result, &[argument])
    }

    /// Converts a scalar, a vector or a matrix.
    pub fn convert(&mut self, operand: Expr, target: naga::Scalar) -> Result<Parts> {
        use ScalarKind::{Bool, Float, Sint};
        let (from, to) = (self.kind(operand)?, scalar_of(target));
        let op = match (from, target.kind) {
            (Bool, _) => Alu::Select,
            (_, Bool) => by_kind(from, Alu::FUnordNotEqual, Alu::INotEqual, Alu::INotEqual),
            (Float, _) => by_kind(target.kind, Alu::FConvert, Alu::ConvertFToS, Alu::ConvertFToU),
            (Sint, _) => by_kind(target.kind, Alu::ConvertSToF, Alu::SConvert, Alu::SConvert),
            _ => by_kind(target.kind, Alu::ConvertUToF, Alu::UConvert, Alu::UConvert),
        };
        self.blame(op.to_spirv());
        let (parts, b) = (self.parts(operand)?, &mut self.b);
        let convert = |&part: &Value| match op {
            Alu::Select => {
                let ty = b.ty(part).with_scalar(to);
                let (one, zero) = (if to.is_float() { b.float(ty, 1.0) } else { b.constant(ty, 1) }, b.constant(ty, 0));
                b.select(part, one, zero)
            }
            Alu::FUnordNotEqual | Alu::INotEqual => {
                let zero = b.like(part, 0);
                b.compare(op, part, zero)
            }
            Alu::ConvertFToS | Alu::ConvertFToU => float_to_integer(b, op, part, to),
            _ => b.convert(op, part, to),
        };
        Ok(parts.iter().map(convert).collect())
    }
}

/// WGSL saturates at the last integers that the float's type can hold: `u32(1e20f)` is 4294967040.
fn float_to_integer(b: &mut Builder, op: Alu, value: Value, to: Scalar) -> Value {
    let (from, is_signed) = (b.ty(value).scalar(), op == Alu::ConvertFToS);
    let integer_bits = to.bits() - u32::from(is_signed);
    let magnitude_bits = integer_bits.min(from.exponent_bias() as u32 + 1);
    let lost_bits = magnitude_bits.saturating_sub(from.fraction_bits() + 1);
    let greatest = u64::MAX >> (64 - magnitude_bits) >> lost_bits << lost_bits;
    let mut integer = b.convert(op, value, to);
    if lost_bits > 0 {
        integer = b.with_constant(if is_signed { Builder::smin } else { Builder::umin }, integer, greatest);
    }
    if is_signed && u64::from(integer_bits) > from.exponent_bias() {
        integer = b.with_constant(Builder::smax, integer, greatest.wrapping_neg());
    }
    integer
}
