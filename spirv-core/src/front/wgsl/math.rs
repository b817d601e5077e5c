//! WGSL's numeric built-in functions.

use naga::{MathFunction, ScalarKind};
use smallvec::SmallVec;

use super::operators::by_kind;
use super::{Expr, Parts, Reader};
use crate::Result;
use crate::ir::{Builder, GlOp, SpvOp, Value};

impl Reader<'_, '_> {
    pub fn math(&mut self, result: Expr, function: MathFunction, arguments: &[Expr]) -> Result<Parts> {
        use MathFunction as F;
        let kind = self.kind(arguments[0])?;
        let operands = arguments.iter().map(|&argument| self.parts(argument));
        let mut operands: SmallVec<[Parts; 4]> = operands.collect::<Result<_>>()?;
        let first = operands[0][0];
        self.blame(SpvOp::ExtInst);
        let op = match function {
            F::Abs if kind == ScalarKind::Uint => return Ok(operands[0].clone()),
            F::Abs => by_kind(kind, GlOp::FAbs, GlOp::SAbs, GlOp::SAbs),
            F::Sign => by_kind(kind, GlOp::FSign, GlOp::SSign, GlOp::SSign),
            F::Min => by_kind(kind, GlOp::FMin, GlOp::SMin, GlOp::UMin),
            F::Max => by_kind(kind, GlOp::FMax, GlOp::SMax, GlOp::UMax),
            F::Clamp => by_kind(kind, GlOp::FClamp, GlOp::SClamp, GlOp::UClamp),
            F::Saturate => {
                operands.extend([0.0, 1.0].map(|bound| [self.b.float(self.b.ty(first), bound)].into()));
                GlOp::FClamp
            }
            F::Cos => GlOp::Cos,
            F::Cosh => GlOp::Cosh,
            F::Sin => GlOp::Sin,
            F::Sinh => GlOp::Sinh,
            F::Tan => GlOp::Tan,
            F::Tanh => GlOp::Tanh,
            F::Acos => GlOp::Acos,
            F::Asin => GlOp::Asin,
            F::Atan => GlOp::Atan,
            F::Atan2 => GlOp::Atan2,
            F::Asinh => GlOp::Asinh,
            F::Acosh => GlOp::Acosh,
            F::Atanh => GlOp::Atanh,
            F::Radians => GlOp::Radians,
            F::Degrees => GlOp::Degrees,
            F::Ceil => GlOp::Ceil,
            F::Floor => GlOp::Floor,
            F::Round => GlOp::RoundEven,
            F::Fract => GlOp::Fract,
            F::Trunc => GlOp::Trunc,
            F::Modf => GlOp::ModfStruct,
            F::Frexp => GlOp::FrexpStruct,
            F::Ldexp => GlOp::Ldexp,
            F::Exp => GlOp::Exp,
            F::Exp2 => GlOp::Exp2,
            F::Log => GlOp::Log,
            F::Log2 => GlOp::Log2,
            F::Pow => GlOp::Pow,
            F::Cross => GlOp::Cross,
            F::Distance => GlOp::Distance,
            F::Length => GlOp::Length,
            F::Normalize => GlOp::Normalize,
            F::FaceForward => GlOp::FaceForward,
            F::Reflect => GlOp::Reflect,
            F::Refract => GlOp::Refract,
            F::Fma => GlOp::Fma,
            F::Mix => GlOp::FMix,
            F::Step => GlOp::Step,
            F::SmoothStep => GlOp::SmoothStep,
            F::Sqrt => GlOp::Sqrt,
            F::InverseSqrt => GlOp::InverseSqrt,
            F::Inverse => GlOp::MatrixInverse,
            F::Determinant => GlOp::Determinant,
            F::FirstTrailingBit => GlOp::FindILsb,
            F::FirstLeadingBit => by_kind(kind, GlOp::FindSMsb, GlOp::FindSMsb, GlOp::FindUMsb),
            F::Pack4x8snorm => GlOp::PackSnorm4x8,
            F::Pack4x8unorm => GlOp::PackUnorm4x8,
            F::Pack2x16snorm => GlOp::PackSnorm2x16,
            F::Pack2x16unorm => GlOp::PackUnorm2x16,
            F::Pack2x16float => GlOp::PackHalf2x16,
            F::Unpack4x8snorm => GlOp::UnpackSnorm4x8,
            F::Unpack4x8unorm => GlOp::UnpackUnorm4x8,
            F::Unpack2x16snorm => GlOp::UnpackSnorm2x16,
            F::Unpack2x16unorm => GlOp::UnpackUnorm2x16,
            F::Unpack2x16float => GlOp::UnpackHalf2x16,

            F::Dot => return self.core(by_kind(kind, SpvOp::Dot, SpvOp::SDot, SpvOp::UDot), result, &operands),
            F::Dot4I8Packed => return self.core(SpvOp::SDot, result, &operands),
            F::Dot4U8Packed => return self.core(SpvOp::UDot, result, &operands),
            F::Outer => return self.core(SpvOp::OuterProduct, result, &operands),
            F::Transpose => return self.core(SpvOp::Transpose, result, &operands),
            F::QuantizeToF16 => return self.core(SpvOp::QuantizeToF16, result, &operands),
            F::CountTrailingZeros => return self.core(SpvOp::UCountTrailingZerosINTEL, result, &operands),
            F::CountLeadingZeros => return self.core(SpvOp::UCountLeadingZerosINTEL, result, &operands),
            F::CountOneBits => return self.core(SpvOp::BitCount, result, &operands),
            F::ReverseBits => return self.core(SpvOp::BitReverse, result, &operands),
            F::InsertBits => return self.core(SpvOp::BitFieldInsert, result, &operands),
            F::ExtractBits if kind == ScalarKind::Sint => return self.core(SpvOp::BitFieldSExtract, result, &operands),
            F::ExtractBits => return self.core(SpvOp::BitFieldUExtract, result, &operands),

            F::Pack4xI8 | F::Pack4xU8 => return Ok([pack_bytes(&mut self.b, first)].into()),
            F::Pack4xI8Clamp => {
                let raised = self.b.with_constant(Builder::smax, first, i8::MIN as u64);
                let clamped = self.b.with_constant(Builder::smin, raised, i8::MAX as u64);
                return Ok([pack_bytes(&mut self.b, clamped)].into());
            }
            F::Pack4xU8Clamp => {
                let clamped = self.b.with_constant(Builder::umin, first, u8::MAX.into());
                return Ok([pack_bytes(&mut self.b, clamped)].into());
            }
            F::Unpack4xI8 => return Ok([unpack_bytes(&mut self.b, first, true)].into()),
            F::Unpack4xU8 => return Ok([unpack_bytes(&mut self.b, first, false)].into()),
        };
        self.glsl(op, result, &operands)
    }
}

/// The low byte of each of four lanes, the first lane lowest.
fn pack_bytes(b: &mut Builder, vector: Value) -> Value {
    let bytes = b.with_constant(Builder::and, vector, 0xff);
    let mut word = b.extract(bytes, 0);
    for lane in 1..4 {
        let byte = b.extract(bytes, lane);
        let placed = b.with_constant(Builder::shl, byte, u64::from(lane) * 8);
        word = b.or(word, placed);
    }
    word
}

fn unpack_bytes(b: &mut Builder, word: Value, signed: bool) -> Value {
    let at_the_top = [24, 16, 8, 0].map(|distance| b.with_constant(Builder::shl, word, distance));
    let at_the_top = b.construct(&at_the_top);
    b.with_constant(if signed { Builder::sar } else { Builder::shr }, at_the_top, 24)
}
