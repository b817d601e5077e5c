//! Sends each expression to the code that reads it, and keeps track of values and their types.

use std::rc::Rc;

use naga::proc::TypeResolution;
use naga::{Arena, Expression, Literal, ScalarKind, TypeInner};
use smallvec::SmallVec;

use super::types::scalar_of;
use super::{Expr, Parts, Reader, with_stack};
use crate::front::spirv::types::Ty;
use crate::ir::{Type, Value};
use crate::{Error, Result, limits};

/// What an expression stands for.
#[derive(Clone)]
pub enum Val {
    Parts(Parts),
    /// The aggregate that lies at this pointer, where nothing changes it before its last use. It is not loaded unless
    /// its parts are needed.
    InMemory(Value),
}

impl From<Value> for Val {
    fn from(value: Value) -> Self {
        Self::Parts([value].into())
    }
}

impl<'m> Reader<'m, '_> {
    /// Those of the current function, or outside any function the module's own.
    pub fn expressions(&self) -> &'m Arena<Expression> {
        self.frames.last().map_or(&self.module.global_expressions, |frame| &frame.function.expressions)
    }

    fn resolution(&self, expression: Expr) -> &'m TypeResolution {
        match self.frames.last() {
            Some(frame) => &frame.info[expression].ty,
            None => &self.wgsl.info[expression],
        }
    }

    /// The expression's type as naga has it.
    pub fn inner(&self, expression: Expr) -> &'m TypeInner {
        self.resolution(expression).inner_with(&self.module.types)
    }

    /// The kind of the scalars in a scalar, a vector or a matrix.
    pub fn kind(&self, expression: Expr) -> Result<ScalarKind> {
        self.inner(expression).scalar_kind().ok_or_else(|| self.ill_typed())
    }

    pub fn type_of(&mut self, expression: Expr) -> Result<Rc<Ty>> {
        self.resolved_type(self.resolution(expression))
    }

    pub fn pointee(&mut self, pointer: Expr) -> Result<Rc<Ty>> {
        let pointee = self.inner(pointer).pointer_base_type().ok_or_else(|| self.ill_typed())?;
        self.resolved_type(&pointee)
    }

    pub fn part_types(&mut self, ty: &Ty) -> Result<SmallVec<[Type; 4]>> {
        Error::check_limit("the number of scalars and vectors in one value", ty.parts, limits::VALUE_PARTS)?;
        self.spend(ty.parts)?;
        let mut types = SmallVec::new();
        ty.part_types(&mut types);
        Ok(types)
    }

    pub fn check_types(&mut self, ty: &Ty, parts: &[Value]) -> Result<()> {
        let wanted = self.part_types(ty)?;
        if parts.iter().map(|&part| self.b.ty(part)).eq(wanted) { Ok(()) } else { Err(self.ill_typed()) }
    }

    /// Literals, variables and the initializers of variables stand in no `Emit`, and are evaluated at each use.
    pub fn value(&mut self, expression: Expr) -> Result<Val> {
        match self.frames.last().map(|frame| frame.values.get(&expression)) {
            None => self.constant(expression).map(Val::Parts),
            Some(Some(value)) => Ok(value.clone()),
            Some(None) => self.evaluate(expression),
        }
    }

    pub fn parts_of(&mut self, expression: Expr, value: Val) -> Result<Parts> {
        match value {
            Val::Parts(parts) => Ok(parts),
            Val::InMemory(pointer) => {
                let ty = self.type_of(expression)?;
                self.load(pointer, &ty)
            }
        }
    }

    pub fn parts(&mut self, expression: Expr) -> Result<Parts> {
        let value = self.value(expression)?;
        self.parts_of(expression, value)
    }

    /// A scalar, a vector or a pointer.
    pub fn single(&mut self, expression: Expr) -> Result<Value> {
        match self.parts(expression)?[..] {
            [part] => Ok(part),
            _ => Err(self.ill_typed()),
        }
    }

    pub fn define(&mut self, expression: Expr, value: Val) {
        let Some(frame) = self.frames.last_mut() else { return };
        if let (Val::Parts(parts), Some(name)) = (&value, frame.function.named_expressions.get(&expression))
            && let [part] = parts[..]
            && !self.b.program[part].op.is_constant()
        {
            self.b.program.value_names.entry(part).or_insert_with(|| name.as_str().into());
        }
        frame.values.insert(expression, value);
    }

    pub fn evaluate(&mut self, expression: Expr) -> Result<Val> {
        self.spend(1)?;
        let value = with_stack(|| self.dispatch(expression))?;
        if std::mem::take(&mut self.b.ill_typed) { Err(self.ill_typed()) } else { Ok(value) }
    }

    fn dispatch(&mut self, result: Expr) -> Result<Val> {
        use Expression::*;
        Ok(match self.expressions()[result] {
            Literal(literal) => self.literal(literal).into(),
            Constant(constant) => Val::Parts(self.constant(self.module.constants[constant].init)?),
            Override(handle) => Val::Parts(self.override_value(handle)?),
            ZeroValue(ty) => Val::Parts(self.zeros(&*self.declared_type(ty)?)?),
            FunctionArgument(position) => self.frame().arguments[position as usize].clone(),
            GlobalVariable(handle) => self.global_address(handle)?.into(),
            LocalVariable(handle) => self.frame().variables[handle.index()].clone()?.into(),

            Compose { ty, ref components } => Val::Parts(self.compose(ty, components)?),
            Access { base, index } => {
                let index = self.index(index)?;
                self.access(base, index)?
            }
            AccessIndex { base, index } => {
                let index = self.b.u32(index);
                self.access(base, index)?
            }
            Splat { size, value } => {
                let scalar = self.single(value)?;
                self.b.broadcast(scalar, size.into()).into()
            }
            Swizzle { size, vector, pattern } => {
                let vector = self.single(vector)?;
                let lanes = pattern[..size as usize].iter().map(|&lane| self.b.extract(vector, lane as u8));
                let lanes: SmallVec<[Value; 4]> = lanes.collect();
                self.b.construct(&lanes).into()
            }
            Load { pointer } => self.load_expression(result, pointer)?,
            ArrayLength(pointer) => {
                self.blame(spirv::Op::ArrayLength);
                let pointer = self.single(pointer)?;
                self.array_length(pointer)?.into()
            }

            Unary { op, expr } => Val::Parts(self.unary(result, op, expr)?),
            Binary { op, left, right } if self.is_cooperative(result) => {
                self.cooperative_binary(result, op, left, right)?.into()
            }
            Binary { op, left, right } => Val::Parts(self.binary(result, op, left, right)?),
            Select { condition, accept, reject } => {
                self.blame(spirv::Op::Select);
                let (condition, accept, reject) = (self.single(condition)?, self.single(accept)?, self.single(reject)?);
                self.b.select(condition, accept, reject).into()
            }
            Relational { fun, argument } => Val::Parts(self.relational(result, fun, argument)?),
            Math { fun, arg, arg1, arg2, arg3 } => {
                let arguments: SmallVec<[Expr; 4]> = [Some(arg), arg1, arg2, arg3].into_iter().flatten().collect();
                let known = self.frames.is_empty().then(|| self.constant_math(fun, &arguments)).flatten();
                Val::Parts(known.map_or_else(|| self.math(result, fun, &arguments), Ok)?)
            }
            As { expr, target } => Val::Parts(self.convert(expr, target)?),
            Bitcast { expr, .. } => {
                let operand = self.parts(expr)?;
                Val::Parts(self.core(spirv::Op::Bitcast, result, &[operand])?)
            }

            ImageSample { .. } | ImageLoad { .. } | ImageQuery { .. } => self.image_expression(result)?.into(),
            CooperativeLoad { ref data, .. } => self.cooperative_load(result, data)?.into(),
            CooperativeMultiplyAdd { a, b, c } => self.cooperative_product(result, [a, b, c])?.into(),
            Derivative { axis, ctrl, expr } => Val::Parts(self.derivative(axis, ctrl, expr)?),
            RayQueryVertexPositions { .. }
            | RayQueryProceedResult
            | RayQueryGetIntersection { .. }
            | HitObjectQuery { .. } => return Err(self.not_for_compute("ray tracing")),
            // Their statements define them.
            CallResult(_)
            | AtomicResult { .. }
            | WorkGroupUniformLoadResult { .. }
            | SubgroupBallotResult
            | SubgroupOperationResult { .. } => {
                return Err(self.unsupported("a value in `continuing`", "a `continue` skips its declaration"));
            }
        })
    }

    pub fn literal(&mut self, literal: Literal) -> Value {
        let bits = match literal {
            Literal::Bool(value) => value.into(),
            Literal::U16(value) => value.into(),
            Literal::U32(value) => value.into(),
            Literal::U64(value) => value,
            Literal::I16(value) => value as u64,
            Literal::I32(value) => value as u64,
            Literal::I64(value) | Literal::AbstractInt(value) => value as u64,
            Literal::F16(value) => value.to_bits().into(),
            Literal::F32(value) => value.to_bits().into(),
            Literal::F64(value) | Literal::AbstractFloat(value) => value.to_bits(),
        };
        self.b.constant(scalar_of(literal.scalar()).into(), bits)
    }
}
