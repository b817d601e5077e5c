//! The kinds of instruction that a program may hold.

use crate::ir::{Alu, Inst, Math, Op, Scalar, Specials, Traits, Type};

bitflags::bitflags! {
    /// A flag that is clear proves that the program has no such instruction. Emitting one sets its flags, and `dce`
    /// counts afresh.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Census: u32 {
        const UNWRITTEN = 1;
        const REFUSAL = 1 << 1;
        const OPAQUE = 1 << 2;
        const ATOMIC = 1 << 3;
        const BARRIER = 1 << 4;
        const VOLATILE = 1 << 5;
        /// An operation or a builtin of a subgroup.
        const SUBGROUP = 1 << 6;
        /// A pointer becomes an integer.
        const ADDRESS = 1 << 7;
        /// A pointer is something other than a variable plus offsets, or is used for something other than an access.
        const CHOSEN_POINTER = 1 << 8;
        const FLOAT_MATH = 1 << 9;
        /// A carry, a high product or a packed dot product.
        const WIDE = 1 << 10;
        /// Arithmetic with a case that some target leaves undefined, or spells in another way.
        const PARTIAL = 1 << 11;
        const BITCAST = 1 << 12;
        const EXACT = 1 << 13;
        const IEEE = 1 << 14;
        const I8 = 1 << 15;
        const I16 = 1 << 16;
        const I64 = 1 << 17;
        /// A 16-bit float, or a rounding to one.
        const F16 = 1 << 18;
        const F64 = 1 << 19;
        /// bfloat16 or an 8-bit float.
        const ENCODED_FLOAT = 1 << 31;
        const PHYSICAL = 1 << 20;
        const PRINT = 1 << 21;
        const IMAGE = 1 << 31;
    }
}

impl Census {
    /// The flags of an instruction or of a constant, without those of its operands.
    #[inline]
    pub fn of(inst: &Inst) -> Self {
        let mut flags = match inst.op {
            Op::Alu(op) => Self::of_alu(op),
            Op::Math(Math::PackHalf2x16) => Self::PARTIAL | Self::F16,
            Op::Math(_) if inst.ty.scalar().is_float() => Self::PARTIAL | Self::FLOAT_MATH,
            Op::Math(_) => Self::PARTIAL,
            Op::Load(flags) | Op::Store(flags) if flags.volatile => Self::VOLATILE,
            Op::PackedDot { .. } => Self::WIDE,
            Op::Builtin(builtin) if builtin.needs_subgroups() => Self::SUBGROUP,
            Op::Subgroup(_) | Op::Matrix(_) => Self::SUBGROUP,
            Op::Unwritten { .. } => Self::UNWRITTEN,
            Op::ToInteger => Self::ADDRESS | Self::CHOSEN_POINTER,
            Op::PointersEqual | Op::PointsInto(_) => Self::CHOSEN_POINTER,
            Op::Physical => Self::PHYSICAL,
            Op::Atomic(_) => Self::ATOMIC,
            Op::Barrier { .. } => Self::BARRIER,
            Op::Image(_) => Self::IMAGE,
            Op::Print(_) => Self::PRINT,
            Op::Opaque(_) => Self::OPAQUE,
            Op::Refusal(_) => Self::REFUSAL,
            _ => Self::empty(),
        };
        flags |= match inst.ty {
            Type::Data(Scalar::I8, _) => Self::I8,
            Type::Data(Scalar::I16, _) => Self::I16,
            Type::Data(Scalar::I64, _) => Self::I64,
            Type::Data(Scalar::F16, _) => Self::F16,
            Type::Data(Scalar::F64, _) => Self::F64,
            Type::Data(Scalar::E4M3 | Scalar::E5M2 | Scalar::BF16, _) => Self::ENCODED_FLOAT,
            Type::Pointer if !matches!(inst.op, Op::Address(_) | Op::Offset { .. } | Op::Element(_) | Op::Physical) => {
                Self::CHOSEN_POINTER
            }
            _ => Self::empty(),
        };
        flags.set(Self::EXACT, inst.exact);
        flags.set(Self::IEEE, inst.specials == Specials::Ieee);
        flags
    }

    #[inline]
    fn of_alu(op: Alu) -> Self {
        match op.traits() {
            traits if traits.intersects(Traits::DIVISION | Traits::SHIFT | Traits::SPECIALS) => Self::PARTIAL,
            traits if traits.contains(Traits::WIDE) => Self::WIDE,
            _ if op == Alu::Bitcast => Self::BITCAST,
            _ if op == Alu::QuantizeToF16 => Self::F16,
            _ => Self::empty(),
        }
    }
}
