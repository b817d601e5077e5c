//! naga's cooperative matrices, as the opaque instructions that pass through to Vulkan.

use std::rc::Rc;
use std::sync::Arc;

use naga::{BinaryOperator, CooperativeData, CooperativeRole, TypeInner};
use spirv::{Capability, CooperativeMatrixLayout, CooperativeMatrixUse, MemoryAccess, Scope};

use super::images::Operands;
use super::{Expr, Reader};
use crate::Result;
use crate::front::spirv::types::{Kind, OPAQUE_BYTES, Ty};
use crate::ir::{Opaque, OpaqueOperand, Shape, ShapeKind, Value};

/// Whether the module has any. One that is only loaded has no entry among the types.
pub fn has_cooperative_matrices(module: &naga::Module) -> bool {
    let functions = module.functions.iter().map(|(_, function)| function);
    let functions = functions.chain(module.entry_points.iter().map(|entry| &entry.function));
    let mut expressions = functions.flat_map(|function| function.expressions.iter());
    module.types.iter().any(|(_, ty)| matches!(ty.inner, TypeInner::CooperativeMatrix { .. }))
        || expressions.any(|(_, expression)| matches!(expression, naga::Expression::CooperativeLoad { .. }))
}

impl Reader<'_, '_> {
    /// Each is declared once, as two opaque types are never equal.
    pub fn cooperative_type(&mut self, inner: &TypeInner) -> Result<Ty> {
        let TypeInner::CooperativeMatrix { columns, rows, scalar, role } = *inner else { return Err(self.ill_typed()) };
        let component = Rc::new(super::types::scalar_type(scalar));
        let shape = self.cooperative_shapes.entry(inner.clone()).or_insert_with(|| {
            let role = match role {
                CooperativeRole::A => CooperativeMatrixUse::MatrixAKHR,
                CooperativeRole::B => CooperativeMatrixUse::MatrixBKHR,
                CooperativeRole::C => CooperativeMatrixUse::MatrixAccumulatorKHR,
            };
            let mut operands = vec![OpaqueOperand::Type(component.shape(None))];
            operands.extend(
                [Scope::Subgroup as u32, rows as u32, columns as u32, role as u32].map(OpaqueOperand::Constant),
            );
            let ty = Opaque { opcode: spirv::Op::TypeCooperativeMatrixKHR, result: None, operands };
            let (ty, component) = (self.b.program.opaque_types.push(ty), Some(component.shape(None)));
            Arc::new(Shape { kind: ShapeKind::Opaque { ty, component }, size: OPAQUE_BYTES })
        });
        let kind = Kind::Opaque { shape: shape.clone(), component: Some(component) };
        self.need(Capability::CooperativeMatrixKHR);
        Ok(Ty::leaf(kind, OPAQUE_BYTES, 1))
    }

    pub fn is_cooperative(&self, expression: Expr) -> bool {
        matches!(self.inner(expression), TypeInner::CooperativeMatrix { .. })
    }

    fn declared_shape(&mut self, expression: Expr) -> Result<Arc<Shape>> {
        self.type_of(expression)?.declared().ok_or_else(|| self.ill_typed())
    }

    fn push_expressions(&mut self, operands: &mut Operands, expressions: &[Expr]) -> Result<()> {
        for &expression in expressions {
            operands.declared.push(OpaqueOperand::Value(self.declared_shape(expression)?));
            operands.values.push(self.single(expression)?);
        }
        Ok(())
    }

    /// The operands of a load, or of a store of `matrix`.
    fn memory_operands(&mut self, data: &CooperativeData, matrix: Option<Expr>) -> Result<Operands> {
        use CooperativeMatrixLayout::{ColumnMajorKHR, RowMajorKHR};
        let pointee = self.pointee(data.pointer)?.declared().ok_or_else(|| self.ill_typed())?;
        let mut operands =
            Operands { declared: vec![OpaqueOperand::Pointer(pointee)], values: vec![self.single(data.pointer)?] };
        self.push_expressions(&mut operands, matrix.as_slice())?;
        operands
            .declared
            .push(OpaqueOperand::Constant(if data.row_major { RowMajorKHR } else { ColumnMajorKHR } as u32));
        self.push_expressions(&mut operands, &[data.stride])?;
        operands.declared.push(OpaqueOperand::Literal(MemoryAccess::NON_PRIVATE_POINTER.bits()));
        Ok(operands)
    }

    pub fn cooperative_load(&mut self, result: Expr, data: &CooperativeData) -> Result<Value> {
        let (shape, operands) = (self.declared_shape(result)?, self.memory_operands(data, None)?);
        Ok(self.emit_opaque(spirv::Op::CooperativeMatrixLoadKHR, Some(shape), operands))
    }

    pub fn cooperative_store(&mut self, matrix: Expr, data: &CooperativeData) -> Result<()> {
        let operands = self.memory_operands(data, Some(matrix))?;
        self.emit_opaque(spirv::Op::CooperativeMatrixStoreKHR, None, operands);
        Ok(())
    }

    pub fn cooperative_arithmetic(&mut self, opcode: spirv::Op, result: Expr, arguments: &[Expr]) -> Result<Value> {
        let (shape, mut operands) = (self.declared_shape(result)?, Operands::default());
        self.push_expressions(&mut operands, arguments)?;
        Ok(self.emit_opaque(opcode, Some(shape), operands))
    }

    pub fn cooperative_binary(&mut self, result: Expr, op: BinaryOperator, left: Expr, right: Expr) -> Result<Value> {
        let (opcode, arguments) = match (op, self.is_cooperative(left), self.is_cooperative(right)) {
            (BinaryOperator::Add, true, true) => (spirv::Op::FAdd, [left, right]),
            (BinaryOperator::Subtract, true, true) => (spirv::Op::FSub, [left, right]),
            (BinaryOperator::Multiply, true, false) => (spirv::Op::MatrixTimesScalar, [left, right]),
            (BinaryOperator::Multiply, false, true) => (spirv::Op::MatrixTimesScalar, [right, left]),
            _ => return Err(self.ill_typed()),
        };
        self.cooperative_arithmetic(opcode, result, &arguments)
    }
}
