//! `GLSL.std.450` as `OpenCL.std`, whose functions are all at least as precise.

use spirv::{Capability, Op as Spv, OpenclStd100Op as Cl, StorageClass};

use super::{Kernel, Writer};
use crate::Feature;
use crate::back::spirv::assembler::Id;
use crate::ir::{GlOp, Inst, Scalar, Type};

impl Kernel<'_> {
    pub fn extended(&mut self, w: &mut Writer, op: GlOp, inst: &Inst) -> Id {
        let (ty, args) = (inst.ty, w.values(&inst.args));
        let function = match op {
            GlOp::FindUMsb => return highest_bit(w, ty, args[0]),
            // `ctz` is newer than some drivers.
            GlOp::FindILsb => {
                let negated = w.emit(Spv::SNegate, ty, &args);
                let lowest = w.emit(Spv::BitwiseAnd, ty, &[args[0], negated]);
                return highest_bit(w, ty, lowest);
            }
            GlOp::PackHalf2x16 => {
                let (word, [offset, halves]) = self.scratch_halves(w);
                call(w, Cl::vstore_halfn, Type::Void, &[args[0], offset, halves]);
                return w.emit(Spv::Load, ty, &[word]);
            }
            GlOp::UnpackHalf2x16 => {
                let (word, [offset, halves]) = self.scratch_halves(w);
                w.asm.code.push(Spv::Store, &[&[word, args[0]]]);
                return call(w, Cl::vload_halfn, ty, &[offset, halves, 2]);
            }
            GlOp::RoundEven => Cl::rint,
            GlOp::Trunc => Cl::trunc,
            GlOp::Floor => Cl::floor,
            GlOp::Ceil => Cl::ceil,
            GlOp::FAbs => Cl::fabs,
            GlOp::Sqrt => Cl::sqrt,
            GlOp::InverseSqrt => Cl::rsqrt,
            GlOp::Sin => Cl::sin,
            GlOp::Cos => Cl::cos,
            GlOp::Tan => Cl::tan,
            GlOp::Asin => Cl::asin,
            GlOp::Acos => Cl::acos,
            GlOp::Atan => Cl::atan,
            GlOp::Sinh => Cl::sinh,
            GlOp::Cosh => Cl::cosh,
            GlOp::Tanh => Cl::tanh,
            GlOp::Asinh => Cl::asinh,
            GlOp::Acosh => Cl::acosh,
            GlOp::Atanh => Cl::atanh,
            GlOp::Exp => Cl::exp,
            GlOp::Log => Cl::log,
            GlOp::Exp2 => Cl::exp2,
            GlOp::Log2 => Cl::log2,
            GlOp::Atan2 => Cl::atan2,
            GlOp::Pow => Cl::pow,
            GlOp::FMin | GlOp::NMin => Cl::fmin,
            GlOp::FMax | GlOp::NMax => Cl::fmax,
            GlOp::Fma => Cl::fma,
            GlOp::UMin => Cl::u_min,
            GlOp::UMax => Cl::u_max,
            GlOp::SMin => Cl::s_min,
            GlOp::SMax => Cl::s_max,
            _ => unreachable!("the verifier admits no {op:?}"),
        };
        call(w, function, ty, &args)
    }

    /// A word of private memory, and the operands that name it as two halves. Any device can load and store those.
    fn scratch_halves(&mut self, w: &mut Writer) -> (Id, [Id; 2]) {
        let word = *self.scratch.get_or_insert_with(|| {
            let ty = w.ty(Type::I32);
            w.function_variable(ty, None, None)
        });
        let half = if self.target.has(Feature::Float16) {
            w.ty(Scalar::F16.into())
        } else {
            w.asm.require(Capability::Float16Buffer);
            w.asm.ty(Spv::TypeFloat, &[16])
        };
        let pointer = w.asm.pointer(StorageClass::Function, half);
        (word, [w.asm.data_constant(Scalar::I64, &[0], false), w.asm.emit(Spv::Bitcast, pointer, &[word])])
    }
}

fn call(w: &mut Writer, function: Cl, ty: Type, operands: &[u32]) -> Id {
    let set = w.asm.import("OpenCL.std");
    w.emit(Spv::ExtInst, ty, &[&[set, function as u32], operands].concat())
}

fn highest_bit(w: &mut Writer, ty: Type, value: Id) -> Id {
    let last = w.asm.data_constant(Scalar::I32, &[31; 4][..ty.lanes().into()], false);
    let zeros = call(w, Cl::clz, ty, &[value]);
    w.emit(Spv::ISub, ty, &[last, zeros])
}
