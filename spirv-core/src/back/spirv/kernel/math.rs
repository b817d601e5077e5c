//! `GLSL.std.450` as `OpenCL.std`, whose functions are all at least as precise.

use spirv::{Capability, Op as Spv, OpenclStd100Op as Cl, StorageClass};

use super::{Kernel, Writer};
use crate::Feature;
use crate::ir::{Inst, Math, Scalar, Type};
use crate::spv::assembler::Id;

impl Kernel<'_> {
    pub fn extended(&mut self, w: &mut Writer, op: Math, inst: &Inst) -> Id {
        let (ty, args) = (inst.ty, w.values(&inst.args));
        let function = match op {
            Math::FindUMsb => return highest_bit(w, ty, args[0]),
            // `ctz` is newer than some drivers.
            Math::FindILsb => {
                let negated = w.emit(Spv::SNegate, ty, &args);
                let lowest = w.emit(Spv::BitwiseAnd, ty, &[args[0], negated]);
                return highest_bit(w, ty, lowest);
            }
            Math::PackHalf2x16 => {
                let (word, [offset, halves]) = self.scratch_halves(w);
                call(w, Cl::vstore_halfn, Type::Void, &[args[0], offset, halves]);
                return w.emit(Spv::Load, ty, &[word]);
            }
            Math::UnpackHalf2x16 => {
                let (word, [offset, halves]) = self.scratch_halves(w);
                w.asm.code.push(Spv::Store, &[&[word, args[0]]]);
                return call(w, Cl::vload_halfn, ty, &[offset, halves, 2]);
            }
            Math::RoundEven => Cl::rint,
            Math::Trunc => Cl::trunc,
            Math::Floor => Cl::floor,
            Math::Ceil => Cl::ceil,
            Math::FAbs => Cl::fabs,
            Math::Sqrt => Cl::sqrt,
            Math::InverseSqrt => Cl::rsqrt,
            Math::Sin => Cl::sin,
            Math::Cos => Cl::cos,
            Math::Tan => Cl::tan,
            Math::Asin => Cl::asin,
            Math::Acos => Cl::acos,
            Math::Atan => Cl::atan,
            Math::Sinh => Cl::sinh,
            Math::Cosh => Cl::cosh,
            Math::Tanh => Cl::tanh,
            Math::Asinh => Cl::asinh,
            Math::Acosh => Cl::acosh,
            Math::Atanh => Cl::atanh,
            Math::Exp => Cl::exp,
            Math::Log => Cl::log,
            Math::Exp2 => Cl::exp2,
            Math::Log2 => Cl::log2,
            Math::Atan2 => Cl::atan2,
            Math::Pow => Cl::pow,
            Math::FMin | Math::NMin => Cl::fmin,
            Math::FMax | Math::NMax => Cl::fmax,
            Math::Fma => Cl::fma,
            Math::UMin => Cl::u_min,
            Math::UMax => Cl::u_max,
            Math::SMin => Cl::s_min,
            Math::SMax => Cl::s_max,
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
