//! Float functions in override expressions. The builder leaves those to the device, but a size must be known now.

use naga::proc::{ConstantEvaluator, ExpressionKindTracker, Layouter, flatten_compose};
use naga::{Expression, Literal, MathFunction, Span, Type, TypeInner};

use super::{Expr, Parts, Reader};
use crate::ir::{Scalar, Value};

impl Reader<'_, '_> {
    /// What naga's evaluator makes of the function, if its arguments are constant floats or vectors of them.
    pub fn constant_math(&mut self, fun: MathFunction, arguments: &[Expr]) -> Option<Parts> {
        let (mut module, mut kinds) = (naga::Module::default(), ExpressionKindTracker::new());
        let types: Vec<_> = arguments
            .iter()
            .map(|&argument| {
                module.types.insert(Type { name: None, inner: self.inner(argument).clone() }, Span::UNDEFINED)
            })
            .collect();
        let mut layouter = Layouter::default();
        let mut evaluator = ConstantEvaluator::for_wgsl_module(&mut module, &mut kinds, &mut layouter, false);
        let mut append = |expression| evaluator.try_eval_and_append(expression, Span::UNDEFINED).ok();
        let mut operands = Vec::new();
        for (&argument, ty) in arguments.iter().zip(types) {
            let value = self.single(argument).ok()?;
            let lanes =
                self.b.lanes(value).into_iter().map(|lane| append(Expression::Literal(self.float_literal(lane)?)));
            let components = lanes.collect::<Option<Vec<_>>>()?;
            operands.push(match self.inner(argument) {
                TypeInner::Scalar(_) => components[0],
                _ => append(Expression::Compose { ty, components })?,
            });
        }
        let [arg1, arg2, arg3] = [1, 2, 3].map(|at| operands.get(at).copied());
        let result = append(Expression::Math { fun, arg: operands[0], arg1, arg2, arg3 })?;

        let expressions = &module.global_expressions;
        let scalars = match expressions[result] {
            Expression::Compose { ty, ref components } if module.types[ty].inner.vector_size_and_scalar().is_some() => {
                flatten_compose(ty, components, expressions, &module.types).collect()
            }
            _ => vec![result],
        };
        let lane = |scalar: Expr| match expressions[scalar] {
            Expression::Literal(literal) => Some(self.literal(literal)),
            _ => None,
        };
        let lanes = scalars.into_iter().map(lane).collect::<Option<Vec<_>>>()?;
        Some([self.b.construct(&lanes)].into())
    }

    fn float_literal(&self, value: Value) -> Option<Literal> {
        let (scalar, bits) = (self.b.ty(value).scalar(), self.b.program.constant(value)?);
        match scalar {
            Scalar::F16 => Some(Literal::F16(half::f16::from_bits(bits as u16))),
            Scalar::F32 => Some(Literal::F32(f32::from_bits(bits as u32))),
            Scalar::F64 => Some(Literal::F64(f64::from_bits(bits))),
            _ => None,
        }
    }
}
