//! The operations on values: their types, and the instructions behind them.

use spirv::{GlslStd450Op as Gl, Op as Spv};

use super::state::GLSL;
use super::types::Kind;
use super::value::Ids;
use super::{Builder, Type, Value, mistake};
use crate::{Result, ScalarType};

/// An operation for [`Builder::apply`]. Unless it says otherwise, it works lane by lane on scalars or vectors of one
/// type, and gives that type. The type decides between signed, unsigned and floating-point arithmetic.
///
/// [`Goldilocks`](super::Goldilocks) elements take `Add`, `Sub`, `Mul`, `Neg`, `Inverse`, `Select` and the
/// comparisons. bfloat16 and the 8-bit floats take `Select`, `Eq`, `Ne` and `Dot`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// `a + b`. Integers wrap.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`. Also a matrix times a scalar, a vector or a matrix, and a vector times a matrix.
    Mul,
    /// `a / b`. An integer divided by zero is itself.
    Div,
    /// `a % b`, with the sign of `a`. An integer's remainder by zero is zero.
    Rem,
    /// `-a`.
    Neg,
    /// `a & b` on integers or booleans.
    And,
    /// `a | b` on integers or booleans.
    Or,
    /// `a ^ b` on integers or booleans.
    Xor,
    /// `!a` on integers or booleans.
    Not,
    /// `a << n`. The count is of any integer type, and is taken modulo the width.
    Shl,
    /// `a >> n`, which copies the sign of a signed `a`.
    Shr,
    /// `a == b`. Comparisons give booleans.
    Eq,
    /// `a != b`: the only comparison that is true of a NaN.
    Ne,
    /// `a < b`.
    Lt,
    /// `a <= b`.
    Le,
    /// `a > b`.
    Gt,
    /// `a >= b`.
    Ge,
    /// `if c { a } else { b }` on any type. A vector `c` chooses lane by lane.
    Select,
    /// Whether any lane of a boolean vector is true.
    Any,
    /// Whether every lane of a boolean vector is true.
    All,
    /// The lesser of `a` and `b`; the other if one is a NaN.
    Min,
    /// The greater of `a` and `b`; the other if one is a NaN.
    Max,
    /// `a` brought within `low` and `high`.
    Clamp,
    /// The magnitude of a signed integer or a float.
    Abs,
    /// -1, 0 or 1.
    Sign,
    /// A struct of `a + b` and its carry, on unsigned integers.
    AddCarry,
    /// A struct of `a - b` and its borrow, on unsigned integers.
    SubBorrow,
    /// A struct of the low and the high half of `a * b`, on integers.
    MulWide,
    /// The number of ones in a 32-bit integer.
    CountOnes,
    /// A 32-bit integer with its bits reversed.
    ReverseBits,
    /// The number of zeros above the highest one in a 32-bit integer.
    LeadingZeros,
    /// The number of zeros below the lowest one in a 32-bit integer.
    TrailingZeros,
    /// Rounds down.
    Floor,
    /// Rounds up.
    Ceil,
    /// Rounds towards zero.
    Trunc,
    /// Rounds to the nearest integer, and a half to the even one.
    RoundTiesEven,
    /// The square root.
    Sqrt,
    /// One over the square root.
    InverseSqrt,
    /// `a * b + c` on floats, fused where the device can.
    MulAdd,
    /// `a + (b - a) * t`.
    Lerp,
    /// Whether a float is a NaN.
    IsNan,
    /// Whether a float is infinite.
    IsInfinite,
    /// e to the power `a`. This and the operations up to `Atanh` take no `f64`.
    Exp,
    /// 2 to the power `a`.
    Exp2,
    /// The natural logarithm.
    Ln,
    /// The logarithm to base 2.
    Log2,
    /// A positive `a` to the power `b`.
    Pow,
    /// The sine.
    Sin,
    /// The cosine.
    Cos,
    /// The tangent.
    Tan,
    /// The arcsine.
    Asin,
    /// The arccosine.
    Acos,
    /// The arctangent.
    Atan,
    /// The angle of the point (`b`, `a`).
    Atan2,
    /// The hyperbolic sine.
    Sinh,
    /// The hyperbolic cosine.
    Cosh,
    /// The hyperbolic tangent.
    Tanh,
    /// The inverse hyperbolic sine.
    Asinh,
    /// The inverse hyperbolic cosine.
    Acosh,
    /// The inverse hyperbolic tangent.
    Atanh,
    /// The scalar product of two float vectors.
    Dot,
    /// The cross product of two float vectors of three lanes.
    Cross,
    /// A float vector's length.
    Length,
    /// A float vector divided by its length.
    Normalize,
    /// A matrix with rows and columns exchanged.
    Transpose,
    /// A square matrix's determinant.
    Determinant,
    /// The inverse of a square matrix or of a field element. The field's zero gives zero.
    Inverse,
}

#[derive(Clone, Copy)]
enum Code {
    Core(Spv),
    Glsl(Gl),
}
use Code::{Core, Glsl};

/// The instruction for an operation whose operands all have one type, with lanes of `lane`.
fn uniform_code(op: Op, operands: usize, lane: ScalarType) -> Option<Code> {
    let (boolean, float, signed) = (lane == ScalarType::Bool, lane.is_float(), lane.is_signed());
    let integer = !boolean && !float;
    let number = |on_floats, on_signed, on_unsigned| {
        (!boolean).then_some(if float {
            on_floats
        } else if signed {
            on_signed
        } else {
            on_unsigned
        })
    };
    let core = |f, s, u| number(Core(f), Core(s), Core(u));
    let glsl = |f, s, u| number(Glsl(f), Glsl(s), Glsl(u));
    let bits = |on_booleans, on_integers| (!float).then_some(Core(if boolean { on_booleans } else { on_integers }));
    let exact = |op| float.then_some(Glsl(op));
    let elementary = |op| (float && lane != ScalarType::F64).then_some(Glsl(op));
    match (op, operands) {
        (Op::Add, 2) => core(Spv::FAdd, Spv::IAdd, Spv::IAdd),
        (Op::Sub, 2) => core(Spv::FSub, Spv::ISub, Spv::ISub),
        (Op::Mul, 2) => core(Spv::FMul, Spv::IMul, Spv::IMul),
        (Op::Div, 2) => core(Spv::FDiv, Spv::SDiv, Spv::UDiv),
        (Op::Rem, 2) => core(Spv::FRem, Spv::SRem, Spv::UMod),
        (Op::Neg, 1) => core(Spv::FNegate, Spv::SNegate, Spv::SNegate),
        (Op::And, 2) => bits(Spv::LogicalAnd, Spv::BitwiseAnd),
        (Op::Or, 2) => bits(Spv::LogicalOr, Spv::BitwiseOr),
        (Op::Xor, 2) => bits(Spv::LogicalNotEqual, Spv::BitwiseXor),
        (Op::Not, 1) => bits(Spv::LogicalNot, Spv::Not),
        (Op::Eq, 2) => bits(Spv::LogicalEqual, Spv::IEqual).or(Some(Core(Spv::FOrdEqual))),
        (Op::Ne, 2) => bits(Spv::LogicalNotEqual, Spv::INotEqual).or(Some(Core(Spv::FUnordNotEqual))),
        (Op::Lt, 2) => core(Spv::FOrdLessThan, Spv::SLessThan, Spv::ULessThan),
        (Op::Le, 2) => core(Spv::FOrdLessThanEqual, Spv::SLessThanEqual, Spv::ULessThanEqual),
        (Op::Gt, 2) => core(Spv::FOrdGreaterThan, Spv::SGreaterThan, Spv::UGreaterThan),
        (Op::Ge, 2) => core(Spv::FOrdGreaterThanEqual, Spv::SGreaterThanEqual, Spv::UGreaterThanEqual),
        (Op::Any, 1) if boolean => Some(Core(Spv::Any)),
        (Op::All, 1) if boolean => Some(Core(Spv::All)),
        (Op::Min, 2) => glsl(Gl::NMin, Gl::SMin, Gl::UMin),
        (Op::Max, 2) => glsl(Gl::NMax, Gl::SMax, Gl::UMax),
        (Op::Clamp, 3) => glsl(Gl::NClamp, Gl::SClamp, Gl::UClamp),
        (Op::Abs, 1) => exact(Gl::FAbs).or(signed.then_some(Glsl(Gl::SAbs))),
        (Op::Sign, 1) => exact(Gl::FSign).or(signed.then_some(Glsl(Gl::SSign))),
        (Op::AddCarry, 2) if integer && !signed => Some(Core(Spv::IAddCarry)),
        (Op::SubBorrow, 2) if integer && !signed => Some(Core(Spv::ISubBorrow)),
        (Op::MulWide, 2) if integer => Some(Core(if signed { Spv::SMulExtended } else { Spv::UMulExtended })),
        (Op::CountOnes, 1) if integer && lane.size() == 4 => Some(Core(Spv::BitCount)),
        (Op::ReverseBits, 1) if integer && lane.size() == 4 => Some(Core(Spv::BitReverse)),
        (Op::LeadingZeros, 1) if integer && lane.size() == 4 => Some(Glsl(Gl::FindUMsb)),
        (Op::TrailingZeros, 1) if integer && lane.size() == 4 => Some(Glsl(Gl::FindILsb)),
        (Op::Floor, 1) => exact(Gl::Floor),
        (Op::Ceil, 1) => exact(Gl::Ceil),
        (Op::Trunc, 1) => exact(Gl::Trunc),
        (Op::RoundTiesEven, 1) => exact(Gl::RoundEven),
        (Op::Sqrt, 1) => exact(Gl::Sqrt),
        (Op::InverseSqrt, 1) => exact(Gl::InverseSqrt),
        (Op::MulAdd, 3) => exact(Gl::Fma),
        (Op::Lerp, 3) => exact(Gl::FMix),
        (Op::IsNan, 1) if float => Some(Core(Spv::IsNan)),
        (Op::IsInfinite, 1) if float => Some(Core(Spv::IsInf)),
        (Op::Exp, 1) => elementary(Gl::Exp),
        (Op::Exp2, 1) => elementary(Gl::Exp2),
        (Op::Ln, 1) => elementary(Gl::Log),
        (Op::Log2, 1) => elementary(Gl::Log2),
        (Op::Pow, 2) => elementary(Gl::Pow),
        (Op::Sin, 1) => elementary(Gl::Sin),
        (Op::Cos, 1) => elementary(Gl::Cos),
        (Op::Tan, 1) => elementary(Gl::Tan),
        (Op::Asin, 1) => elementary(Gl::Asin),
        (Op::Acos, 1) => elementary(Gl::Acos),
        (Op::Atan, 1) => elementary(Gl::Atan),
        (Op::Atan2, 2) => elementary(Gl::Atan2),
        (Op::Sinh, 1) => elementary(Gl::Sinh),
        (Op::Cosh, 1) => elementary(Gl::Cosh),
        (Op::Tanh, 1) => elementary(Gl::Tanh),
        (Op::Asinh, 1) => elementary(Gl::Asinh),
        (Op::Acosh, 1) => elementary(Gl::Acosh),
        (Op::Atanh, 1) => elementary(Gl::Atanh),
        (Op::Dot, 2) if float => Some(Core(Spv::Dot)),
        (Op::Cross, 2) => exact(Gl::Cross),
        (Op::Length, 1) => exact(Gl::Length),
        (Op::Normalize, 1) => exact(Gl::Normalize),
        _ => None,
    }
}

/// The instruction and the result type for operands of these types, if the operation takes them.
fn choose<'b>(op: Op, types: &[Type<'b>]) -> Option<(Code, Type<'b>)> {
    let integer_lanes = |ty: Type<'_>| ty.lanes().filter(|&(lane, _)| !lane.is_float() && lane != ScalarType::Bool);
    let is_matrix = |ty: &Type<'_>| matches!(ty.kind(), Kind::Matrix(..));
    match (op, types) {
        (Op::Select, &[condition, a, b]) => {
            let (lane, count) = condition.lanes()?;
            let fits = count == 1 || a.lanes().is_some_and(|(_, lanes)| lanes == count);
            (lane == ScalarType::Bool && a == b && fits).then_some((Core(Spv::Select), a))
        }
        (Op::Shl | Op::Shr, &[value, count]) => {
            let ((lane, lanes), (_, counts)) = (integer_lanes(value)?, integer_lanes(count)?);
            let right = if lane.is_signed() { Spv::ShiftRightArithmetic } else { Spv::ShiftRightLogical };
            (lanes == counts).then_some((Core(if op == Op::Shl { Spv::ShiftLeftLogical } else { right }), value))
        }
        _ if types.iter().any(is_matrix) => choose_for_matrices(op, types),
        (_, &[ty, ref rest @ ..]) if rest.iter().all(|&other| other == ty) => {
            let (lane, lanes) = ty.lanes().filter(|(lane, _)| !lane.is_encoded())?;
            let code = uniform_code(op, types.len(), lane)?;
            let result = match op {
                Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge | Op::IsNan | Op::IsInfinite => {
                    ty.with_lane(ScalarType::Bool).ok()?
                }
                Op::AddCarry | Op::SubBorrow | Op::MulWide => {
                    ty.builder.struct_type("Wide", &[("low", ty), ("high", ty)]).ok()?
                }
                Op::Any | Op::All | Op::Dot | Op::Length => ty.part(0).ok()?,
                Op::Cross if lanes != 3 => return None,
                _ => ty,
            };
            Some((code, result))
        }
        _ => None,
    }
}

fn choose_for_matrices<'b>(op: Op, types: &[Type<'b>]) -> Option<(Code, Type<'b>)> {
    // A matrix's scalar, the type of a column, and the type of a row.
    let shape = |ty: Type<'b>| {
        let Kind::Matrix(column, columns) = ty.kind() else { return None };
        let scalar = ty.sibling(column).part(0).ok()?;
        Some((scalar, ty.sibling(column), scalar.vector(columns).ok()?))
    };
    match (op, types) {
        (Op::Mul, &[left, right]) => match (shape(left), shape(right)) {
            (Some((scalar, ..)), None) if right == scalar => Some((Core(Spv::MatrixTimesScalar), left)),
            (Some((_, column, row)), None) if right == row => Some((Core(Spv::MatrixTimesVector), column)),
            (None, Some((_, column, row))) if left == column => Some((Core(Spv::VectorTimesMatrix), row)),
            (Some((_, column, row)), Some((_, inner, _))) if row == inner => {
                Some((Core(Spv::MatrixTimesMatrix), column.matrix(right.parts()?).ok()?))
            }
            _ => None,
        },
        (_, &[matrix]) => match (op, shape(matrix)?) {
            (Op::Transpose, (_, column, row)) => Some((Core(Spv::Transpose), row.matrix(column.parts()?).ok()?)),
            (Op::Determinant, (scalar, column, row)) if column == row => Some((Glsl(Gl::Determinant), scalar)),
            (Op::Inverse, (_, column, row)) if column == row => Some((Glsl(Gl::MatrixInverse), matrix)),
            _ => None,
        },
        _ => None,
    }
}

impl Builder {
    /// Computes `op` on `operands`.
    ///
    /// ```
    /// use spirv_core::ScalarType;
    /// use spirv_core::builder::{Builder, Op};
    ///
    /// let b = Builder::new("main", [1, 1, 1]);
    /// let two = b.literal(b.scalar_type(ScalarType::U8), 2)?;
    /// assert_eq!(b.apply(Op::Lt, &[two, two])?.ty(), b.ty::<bool>()?);
    /// assert_eq!(b.apply(Op::Sqrt, &[two]).unwrap_err().to_string(), "Sqrt does not take the operands [u8]");
    /// # Ok::<(), spirv_core::Error>(())
    /// ```
    pub fn apply<'b>(&'b self, op: Op, operands: &[Value<'b>]) -> Result<Value<'b>> {
        let mut ids: Ids = operands.iter().map(|&operand| self.id_of(operand)).collect::<Result<_>>()?;
        let types: smallvec::SmallVec<[Type<'b>; 3]> = operands.iter().map(|operand| operand.ty).collect();
        if types.iter().all(|ty| ty.kind() == Kind::Goldilocks)
            && let Some(result) = self.apply_in_field(op, operands)?
        {
            return Ok(result);
        }
        if let Some(result) = self.apply_in_floats(op, operands)? {
            return Ok(result);
        }
        let (code, ty) =
            choose(op, &types).ok_or_else(|| mistake(format!("{op:?} does not take the operands {types:?}")))?;
        let extended = match code {
            Core(core) => return self.emit(core, ty, &ids),
            Glsl(extended) => extended,
        };
        ids.insert_many(0, [GLSL, extended as u32]);
        let result = self.emit(Spv::ExtInst, ty, &ids)?;
        // GLSL gives the position of a bit, and -1 if there is none.
        match op {
            Op::LeadingZeros => self.apply(Op::Sub, &[self.literal(ty, 31)?, result]),
            Op::TrailingZeros => {
                self.emit(Spv::ExtInst, ty, &[GLSL, Gl::UMin as u32, result.id, self.literal(ty, 32)?.id])
            }
            _ => Ok(result),
        }
    }

    /// What bfloat16 and the 8-bit floats take besides `Select`, which SPIR-V has only for wider floats.
    fn apply_in_floats<'b>(&'b self, op: Op, operands: &[Value<'b>]) -> Result<Option<Value<'b>>> {
        let &[left, right] = operands else { return Ok(None) };
        let Some((lane, lanes)) = left.ty.lanes() else { return Ok(None) };
        let is_taken = matches!(op, Op::Eq | Op::Ne) || op == Op::Dot && lanes > 1;
        if !lane.is_encoded() || left.ty != right.ty || !is_taken {
            return Ok(None);
        }
        let wide = left.ty.with_lane(ScalarType::F32)?;
        let result = self.apply(op, &[left.cast(wide)?, right.cast(wide)?])?;
        if op == Op::Dot { result.cast(self.scalar_type(lane)).map(Some) } else { Ok(Some(result)) }
    }
}
