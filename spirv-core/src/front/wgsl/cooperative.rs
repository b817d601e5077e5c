//! naga's cooperative matrices.

use std::rc::Rc;

use naga::{BinaryOperator, CooperativeData, CooperativeRole, Expression, TypeInner};
use spirv::{CooperativeMatrixOperands, CooperativeMatrixUse, Scope};

use super::types::{scalar_of, scalar_type};
use super::{Expr, Reader};
use crate::Result;
use crate::front::spirv::matrices::{Elements, is_dense, matrix_type};
use crate::front::spirv::types::{Kind, Ty};
use crate::ir::{AccessFlags, Alu, MatrixOp, MatrixType, Op, Type, Value};

impl Reader<'_, '_> {
    pub fn cooperative_type(&mut self, inner: &TypeInner) -> Result<Ty> {
        let TypeInner::CooperativeMatrix { columns, rows, scalar, role } = *inner else { return Err(self.ill_typed()) };
        let matrix = MatrixType {
            component: scalar_of(scalar),
            signed: scalar.kind == naga::ScalarKind::Sint,
            scope: Scope::Subgroup,
            rows: rows as u32,
            columns: columns as u32,
            role: match role {
                CooperativeRole::A => CooperativeMatrixUse::MatrixAKHR,
                CooperativeRole::B => CooperativeMatrixUse::MatrixBKHR,
                CooperativeRole::C => CooperativeMatrixUse::MatrixAccumulatorKHR,
            },
        };
        Ok(matrix_type(self.b.program, matrix, Rc::new(scalar_type(scalar))))
    }

    pub fn is_cooperative(&self, expression: Expr) -> bool {
        matches!(self.inner(expression), TypeInner::CooperativeMatrix { .. })
    }

    fn value_type(&mut self, expression: Expr) -> Result<Type> {
        self.type_of(expression)?.single().ok_or_else(|| self.ill_typed())
    }

    /// The array that `pointer` indexes, and the place in it.
    fn elements(&mut self, pointer: Expr) -> Result<Option<Elements>> {
        let (mut array, mut indices) = (pointer, Vec::new());
        while let Expression::Access { base, .. } | Expression::AccessIndex { base, .. } = self.expressions()[array] {
            let is_array = |ty: &Rc<Ty>| matches!(ty.kind, Kind::Array { .. }) && (indices.is_empty() || is_dense(ty));
            if !self.pointee(base).is_ok_and(|ty| is_array(&ty)) {
                break;
            }
            let index = match self.expressions()[array] {
                Expression::Access { index, .. } => self.index(index)?,
                Expression::AccessIndex { index, .. } => self.b.u32(index),
                _ => break,
            };
            indices.insert(0, index);
            array = base;
        }
        let (start, ty) = (self.single(array)?, self.pointee(array)?);
        Ok(match indices.is_empty() {
            true => Elements::at(&mut self.b, start, &ty),
            false => Elements::in_array(&mut self.b, start, &ty, &indices, false),
        })
    }

    fn cooperative_access(&mut self, data: &CooperativeData, result: Type, stored: Option<Value>) -> Result<Value> {
        let (elements, lines) = (self.elements(data.pointer)?, (self.single(data.stride)?, !data.row_major));
        let value = elements.and_then(|it| it.access(&mut self.b, lines, AccessFlags::default(), result, stored));
        value.ok_or_else(|| self.ill_typed())
    }

    pub fn cooperative_load(&mut self, result: Expr, data: &CooperativeData) -> Result<Value> {
        self.blame(spirv::Op::CooperativeMatrixLoadKHR);
        let ty = self.value_type(result)?;
        self.cooperative_access(data, ty, None)
    }

    pub fn cooperative_store(&mut self, matrix: Expr, data: &CooperativeData) -> Result<()> {
        self.blame(spirv::Op::CooperativeMatrixStoreKHR);
        let matrix = self.single(matrix)?;
        self.cooperative_access(data, Type::Void, Some(matrix)).map(drop)
    }

    fn cooperative_arithmetic(&mut self, op: MatrixOp, result: Expr, arguments: &[Expr]) -> Result<Value> {
        let operands = arguments.iter().map(|&argument| self.single(argument)).collect::<Result<Vec<_>>>()?;
        let ty = self.value_type(result)?;
        Ok(self.b.emit(Op::Matrix(op), ty, &operands))
    }

    pub fn cooperative_product(&mut self, result: Expr, arguments: [Expr; 3]) -> Result<Value> {
        self.blame(spirv::Op::CooperativeMatrixMulAddKHR);
        self.cooperative_arithmetic(MatrixOp::MulAdd(CooperativeMatrixOperands::empty()), result, &arguments)
    }

    pub fn cooperative_binary(&mut self, result: Expr, op: BinaryOperator, left: Expr, right: Expr) -> Result<Value> {
        let (op, arguments) = match (op, self.is_cooperative(left), self.is_cooperative(right)) {
            (BinaryOperator::Add, true, true) => (MatrixOp::Each(Alu::FAdd), [left, right]),
            (BinaryOperator::Subtract, true, true) => (MatrixOp::Each(Alu::FSub), [left, right]),
            (BinaryOperator::Multiply, true, false) => (MatrixOp::Scale, [left, right]),
            (BinaryOperator::Multiply, false, true) => (MatrixOp::Scale, [right, left]),
            _ => return Err(self.ill_typed()),
        };
        self.blame(if let MatrixOp::Each(op) = op { op.to_spirv() } else { spirv::Op::MatrixTimesScalar });
        self.cooperative_arithmetic(op, result, &arguments)
    }
}
