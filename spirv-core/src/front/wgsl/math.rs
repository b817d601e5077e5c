//! WGSL's numeric built-in functions.

use naga::{MathFunction, ScalarKind};
use smallvec::SmallVec;
use spirv::{GlslStd450Op as Glsl, Op as Spv};

use super::operators::by_kind;
use super::{Expr, Parts, Reader};
use crate::Result;
use crate::ir::{Builder, Value};

impl Reader<'_, '_> {
    pub fn math(&mut self, result: Expr, function: MathFunction, arguments: &[Expr]) -> Result<Parts> {
        use MathFunction as F;
        let kind = self.kind(arguments[0])?;
        let operands = arguments.iter().map(|&argument| self.parts(argument));
        let mut operands: SmallVec<[Parts; 4]> = operands.collect::<Result<_>>()?;
        let first = operands[0][0];
        self.blame(spirv::Op::ExtInst);
        let op = match function {
            F::Abs if kind == ScalarKind::Uint => return Ok(operands[0].clone()),
            F::Abs => by_kind(kind, Glsl::FAbs, Glsl::SAbs, Glsl::SAbs),
            F::Sign => by_kind(kind, Glsl::FSign, Glsl::SSign, Glsl::SSign),
            F::Min => by_kind(kind, Glsl::FMin, Glsl::SMin, Glsl::UMin),
            F::Max => by_kind(kind, Glsl::FMax, Glsl::SMax, Glsl::UMax),
            F::Clamp => by_kind(kind, Glsl::FClamp, Glsl::SClamp, Glsl::UClamp),
            F::Saturate => {
                operands.extend([0.0, 1.0].map(|bound| [self.b.float(self.b.ty(first), bound)].into()));
                Glsl::FClamp
            }
            F::Cos => Glsl::Cos,
            F::Cosh => Glsl::Cosh,
            F::Sin => Glsl::Sin,
            F::Sinh => Glsl::Sinh,
            F::Tan => Glsl::Tan,
            F::Tanh => Glsl::Tanh,
            F::Acos => Glsl::Acos,
            F::Asin => Glsl::Asin,
            F::Atan => Glsl::Atan,
            F::Atan2 => Glsl::Atan2,
            F::Asinh => Glsl::Asinh,
            F::Acosh => Glsl::Acosh,
            F::Atanh => Glsl::Atanh,
            F::Radians => Glsl::Radians,
            F::Degrees => Glsl::Degrees,
            F::Ceil => Glsl::Ceil,
            F::Floor => Glsl::Floor,
            F::Round => Glsl::RoundEven,
            F::Fract => Glsl::Fract,
            F::Trunc => Glsl::Trunc,
            F::Modf => Glsl::ModfStruct,
            F::Frexp => Glsl::FrexpStruct,
            F::Ldexp => Glsl::Ldexp,
            F::Exp => Glsl::Exp,
            F::Exp2 => Glsl::Exp2,
            F::Log => Glsl::Log,
            F::Log2 => Glsl::Log2,
            F::Pow => Glsl::Pow,
            F::Cross => Glsl::Cross,
            F::Distance => Glsl::Distance,
            F::Length => Glsl::Length,
            F::Normalize => Glsl::Normalize,
            F::FaceForward => Glsl::FaceForward,
            F::Reflect => Glsl::Reflect,
            F::Refract => Glsl::Refract,
            F::Fma => Glsl::Fma,
            F::Mix => Glsl::FMix,
            F::Step => Glsl::Step,
            F::SmoothStep => Glsl::SmoothStep,
            F::Sqrt => Glsl::Sqrt,
            F::InverseSqrt => Glsl::InverseSqrt,
            F::Inverse => Glsl::MatrixInverse,
            F::Determinant => Glsl::Determinant,
            F::FirstTrailingBit => Glsl::FindILsb,
            F::FirstLeadingBit => by_kind(kind, Glsl::FindSMsb, Glsl::FindSMsb, Glsl::FindUMsb),
            F::Pack4x8snorm => Glsl::PackSnorm4x8,
            F::Pack4x8unorm => Glsl::PackUnorm4x8,
            F::Pack2x16snorm => Glsl::PackSnorm2x16,
            F::Pack2x16unorm => Glsl::PackUnorm2x16,
            F::Pack2x16float => Glsl::PackHalf2x16,
            F::Unpack4x8snorm => Glsl::UnpackSnorm4x8,
            F::Unpack4x8unorm => Glsl::UnpackUnorm4x8,
            F::Unpack2x16snorm => Glsl::UnpackSnorm2x16,
            F::Unpack2x16unorm => Glsl::UnpackUnorm2x16,
            F::Unpack2x16float => Glsl::UnpackHalf2x16,

            F::Dot => return self.core(by_kind(kind, Spv::Dot, Spv::SDot, Spv::UDot), result, &operands),
            F::Dot4I8Packed => return self.core(Spv::SDot, result, &operands),
            F::Dot4U8Packed => return self.core(Spv::UDot, result, &operands),
            F::Outer => return self.core(Spv::OuterProduct, result, &operands),
            F::Transpose => return self.core(Spv::Transpose, result, &operands),
            F::QuantizeToF16 => return self.core(Spv::QuantizeToF16, result, &operands),
            F::CountTrailingZeros => return self.core(Spv::UCountTrailingZerosINTEL, result, &operands),
            F::CountLeadingZeros => return self.core(Spv::UCountLeadingZerosINTEL, result, &operands),
            F::CountOneBits => return self.core(Spv::BitCount, result, &operands),
            F::ReverseBits => return self.core(Spv::BitReverse, result, &operands),
            F::InsertBits => return self.core(Spv::BitFieldInsert, result, &operands),
            F::ExtractBits if kind == ScalarKind::Sint => return self.core(Spv::BitFieldSExtract, result, &operands),
            F::ExtractBits => return self.core(Spv::BitFieldUExtract, result, &operands),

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
