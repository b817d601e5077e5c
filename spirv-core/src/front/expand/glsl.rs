//! `GLSL.std.450`, by the formulas from which Vulkan derives each instruction's precision.

use std::f64::consts::PI;
use std::ops::BitOr;

use spirv::SpvAmdShaderTrinaryMinmaxOp;

use super::args::{Args, Exprs, FLOAT, INT, NUMBER, require, values};
use super::instructions::native;
use super::linear::{self, dot};
use super::{Expansion, Fault, bitcast};
use crate::formulas::{float, integer};
use crate::ir::{Alu, Math, Op, Scalar, Type};

pub fn expand(args: &Args, op: spirv::GlslStd450Op) -> Expansion {
    use spirv::GlslStd450Op::*;
    match op {
        RoundEven | Trunc | Floor | Ceil | FAbs | Sqrt | InverseSqrt | Sin | Cos | Tan | Asin | Acos | Atan | Sinh
        | Cosh | Tanh | Asinh | Acosh | Atanh | Exp | Log | Exp2 | Log2 | Atan2 | Pow | FMin | FMax | NMin | NMax
        | Fma | UMin | UMax | SMin | SMax | PackHalf2x16 | UnpackHalf2x16 => {
            native(args, Op::Math(Math::from_spirv(op).ok_or(Fault::IllTyped)?))
        }
        // A half may round either way, and this way is the same on every device.
        Round => native(args, Op::Math(Math::RoundEven)),
        SAbs => args.ints(|[x]| x.abs()),
        SSign => args.ints(|[x]| x.smax(-1).smin(1)),
        FSign => args.floats(|[x]| x.like(0.0).unless(x.gt(0.0), 1.0).unless(x.lt(0.0), -1.0)),
        Fract => args.floats(|[x]| x - x.math(Math::Floor)),
        Radians => args.floats(|[x]| x * (PI / 180.0)),
        Degrees => args.floats(|[x]| x * (180.0 / PI)),
        FClamp => args.floats(|[x, low, high]| x.max(low).min(high)),
        NClamp => args.floats(|[x, low, high]| x.math_with(Math::NMax, low).math_with(Math::NMin, high)),
        UClamp => args.ints(|[x, low, high]| x.max(low).min(high)),
        SClamp => args.ints(|[x, low, high]| x.smax(low).smin(high)),
        FMix => args.floats(|[x, y, a]| x * (1.0 - a) + y * a),
        Step => args.floats(|[edge, x]| x.like(1.0).unless(x.lt(edge), 0.0)),
        SmoothStep => args.floats(|[low, high, x]| float::smooth_step(low, high, x)),

        Modf => args.pair_through_pointer(FLOAT, |[x]| float::modf(x)),
        ModfStruct => args.pair(FLOAT, |[x]| float::modf(x)),
        Frexp => args.pair_through_pointer(INT, |[x]| float::frexp(x)),
        FrexpStruct => {
            let to = args.result(INT)?;
            args.pair(FLOAT, |[x]| {
                let (significand, exponent) = float::frexp(x);
                (significand, exponent.extend(true, to))
            })
        }
        Ldexp => args.map([FLOAT, INT], |[x, exponent]| float::ldexp(x, exponent)),

        PackSnorm4x8 | PackUnorm4x8 => pack(args, 4, op == PackSnorm4x8),
        PackSnorm2x16 | PackUnorm2x16 => pack(args, 2, op == PackSnorm2x16),
        UnpackSnorm4x8 | UnpackUnorm4x8 => unpack(args, 4, op == UnpackSnorm4x8),
        UnpackSnorm2x16 | UnpackUnorm2x16 => unpack(args, 2, op == UnpackSnorm2x16),
        PackDouble2x32 | UnpackDouble2x32 => bitcast::expand(args),

        FindILsb | FindUMsb | FindSMsb => {
            let to = args.result(INT)?;
            args.ints(|[x]| {
                let place = match op {
                    FindILsb => integer::lowest_bit(x),
                    FindUMsb => integer::highest_bit(x),
                    _ => integer::highest_bit(x ^ x.sar(x.width() - 1)),
                };
                place.extend(true, to)
            })
        }

        Determinant => linear::determinant(args),
        MatrixInverse => linear::inverse(args),
        Cross => linear::cross(args),
        Length => args.float_vectors().and_then(|[x]| values([linear::length(x)])),
        Distance => args.float_vectors().and_then(|[a, b]| values([linear::length(a - b)])),
        Normalize => args.float_vectors().and_then(|[x]| values([x * dot(x, x).math(Math::InverseSqrt).spread(x)])),
        FaceForward => args.float_vectors().and_then(|[n, i, facing]| values([dot(facing, i).lt(0.0).select(n, -n)])),
        Reflect => args.float_vectors().and_then(|[i, n]| values([i - n * (2.0 * dot(n, i)).spread(n)])),
        Refract => refract(args),

        IMix => Err(Fault::Unsupported("the instruction is reserved, and has no meaning".into())),
        InterpolateAtCentroid | InterpolateAtSample | InterpolateAtOffset => {
            Err(Fault::Unsupported("only a fragment shader has inputs to interpolate".into()))
        }
    }
}

/// The integer that stands for 1.0 in a normalized field of `bits` bits.
fn unit(bits: u32, signed: bool) -> f64 {
    f64::from((1u32 << (bits - u32::from(signed))) - 1)
}

fn pack(args: &Args, lanes: u8, signed: bool) -> Expansion {
    let [x] = args.float_vectors()?;
    require(x.ty() == Type::Data(Scalar::F32, lanes))?;
    let bits = 32 / u32::from(lanes);
    let x = if signed { x.unless(x.is_nan(), 0.0) } else { x };
    let scaled = x.max(if signed { -1.0 } else { 0.0 }).min(1.0) * unit(bits, signed);
    let fields = scaled.math(Math::RoundEven).convert(Alu::ConvertFToS, Scalar::I32) & ((1u32 << bits) - 1);
    values(fields.lanes().zip(0u32..).map(|(field, at)| field << (at * bits)).reduce(BitOr::bitor))
}

fn unpack(args: &Args, lanes: u32, signed: bool) -> Expansion {
    let [word] = args.all([INT])?;
    require(word.len() == 1 && word[0].ty() == Type::I32)?;
    let (word, bits) = (word[0], 32 / lanes);
    let field = |at: u32| integer::extract_field(signed, word, word.like(at * bits), word.like(bits));
    let fields = args.emitter.vector(&(0..lanes).map(field).collect::<Exprs>());
    let scaled = fields.convert(Alu::ConvertSToF, Scalar::F32) / unit(bits, signed);
    values([if signed { scaled.max(-1.0) } else { scaled }])
}

fn refract(args: &Args) -> Expansion {
    let all = args.all([FLOAT; 3])?;
    require(all.iter().all(|parts| parts.len() == 1))?;
    let [incident, normal, ratio] = all.map(|parts| parts[0]);
    let (ratio, cosine) = (ratio.resize(incident.scalar()), dot(normal, incident));
    let k = 1.0 - ratio * ratio * (1.0 - cosine * cosine);
    let refracted = incident * ratio.spread(incident) - normal * (ratio * cosine + k.sqrt()).spread(normal);
    values([refracted.unless(k.lt(0.0), 0.0)])
}

pub fn trinary_minmax(args: &Args, op: SpvAmdShaderTrinaryMinmaxOp) -> Expansion {
    use SpvAmdShaderTrinaryMinmaxOp::*;
    let (min, max) = match op {
        FMin3AMD | FMax3AMD | FMid3AMD => (Math::FMin, Math::FMax),
        UMin3AMD | UMax3AMD | UMid3AMD => (Math::UMin, Math::UMax),
        SMin3AMD | SMax3AMD | SMid3AMD => (Math::SMin, Math::SMax),
    };
    args.alike(NUMBER, |[a, b, c]| match op {
        FMin3AMD | UMin3AMD | SMin3AMD => a.math_with(min, b).math_with(min, c),
        FMax3AMD | UMax3AMD | SMax3AMD => a.math_with(max, b).math_with(max, c),
        FMid3AMD | UMid3AMD | SMid3AMD => a.math_with(max, b).math_with(min, c).math_with(max, a.math_with(min, b)),
    })
}
