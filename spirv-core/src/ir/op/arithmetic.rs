//! The tables of arithmetic. A row gives an operation's operands, the rule for its types, and its traits.
//!
//! Names are SPIR-V's where the meaning is. [`eval`](crate::ir::eval) defines every result, also where SPIR-V does not.

use super::signature::Class::{Bool, Float, Int, Only};
use super::signature::Signature::{self, Choose, Convert, Exactly, Reduce, Reinterpret, Same, Test};
use crate::ir::{Scalar, Type};

bitflags::bitflags! {
    /// What passes ask about an operation, so that none of them keeps a list of its own.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traits: u8 {
        /// Its two integer or boolean operands may be swapped.
        const COMMUTES = 1;
        /// It reads its integer operands as signed. A shift's count is never signed.
        const SIGNED = 1 << 1;
        const SHIFT = 1 << 2;
        /// A quotient or a remainder of integers.
        const DIVISION = 1 << 3;
        /// It gives the second result of SPIR-V's instruction. A writer fuses it with the first, if that follows.
        const WIDE = 1 << 4;
        /// Vulkan and WGSL lack it for 64-bit floats, and promise little of it for others.
        const TRANSCENDENTAL = 1 << 5;
        /// A driver may contract or regroup it, unless the instruction is exact.
        const CONTRACTS = 1 << 6;
        /// Some target does not give the contract's result for a NaN, an infinity or a float that is out of range.
        const SPECIALS = 1 << 7;
    }
}

macro_rules! table {
    ($(#[$about:meta])* $set:ident {
        $($(#[$doc:meta])* $name:ident($($operand:ident),*): $signature:expr $(, $trait:ident)*;)*
    }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $set { $($(#[$doc])* $name,)* }

        impl $set {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name),)* }
            }

            #[inline]
            pub fn operands(self) -> &'static [&'static str] {
                match self { $(Self::$name => &[$(stringify!($operand)),*],)* }
            }

            #[inline]
            pub fn traits(self) -> Traits {
                const TRAITS: &[Traits] = &[$(Traits::empty()$(.union(Traits::$trait))*),*];
                TRAITS[self as usize]
            }

            /// Whether it takes operands of these types and gives that result.
            #[inline]
            pub fn admits(self, result: Type, operands: &[Type]) -> bool {
                const SIGNATURES: &[Signature] = &[$($signature),*];
                operands.len() == self.operands().len() && SIGNATURES[self as usize].admits(result, operands)
            }
        }
    };
}

table! {
    /// The core arithmetic. All but `Bitcast` and `Dot` work lane by lane.
    Alu {
        IAdd(a, b): Same(Int), COMMUTES;
        IMul(a, b): Same(Int), COMMUTES;
        ISub(a, b): Same(Int);
        SNegate(a): Same(Int);
        UDiv(dividend, divisor): Same(Int), DIVISION;
        UMod(dividend, divisor): Same(Int), DIVISION;
        SDiv(dividend, divisor): Same(Int), DIVISION, SIGNED;
        /// Has the sign of the dividend.
        SRem(dividend, divisor): Same(Int), DIVISION, SIGNED;
        /// Has the sign of the divisor.
        SMod(dividend, divisor): Same(Int), DIVISION, SIGNED;
        /// Only the carry.
        IAddCarry(a, b): Same(Int), WIDE;
        /// Only the borrow.
        ISubBorrow(a, b): Same(Int), WIDE;
        /// Only the high half.
        UMulExtended(a, b): Same(Int), WIDE;
        SMulExtended(a, b): Same(Int), WIDE, SIGNED;

        BitwiseAnd(a, b): Same(Int), COMMUTES;
        BitwiseOr(a, b): Same(Int), COMMUTES;
        BitwiseXor(a, b): Same(Int), COMMUTES;
        Not(a): Same(Int);
        ShiftLeftLogical(value, count): Same(Int), SHIFT;
        ShiftRightLogical(value, count): Same(Int), SHIFT;
        ShiftRightArithmetic(value, count): Same(Int), SHIFT, SIGNED;
        BitCount(a): Same(Only(Scalar::I32));
        BitReverse(a): Same(Only(Scalar::I32));

        FAdd(a, b): Same(Float), CONTRACTS;
        FSub(a, b): Same(Float), CONTRACTS;
        FMul(a, b): Same(Float), CONTRACTS;
        FDiv(dividend, divisor): Same(Float), CONTRACTS;
        FRem(dividend, divisor): Same(Float), CONTRACTS, SPECIALS;
        FMod(dividend, divisor): Same(Float), CONTRACTS, SPECIALS;
        FNegate(a): Same(Float), CONTRACTS;
        QuantizeToF16(a): Same(Only(Scalar::F32));
        Dot(a, b): Reduce(Float), CONTRACTS;

        LogicalAnd(a, b): Same(Bool), COMMUTES;
        LogicalOr(a, b): Same(Bool), COMMUTES;
        LogicalEqual(a, b): Same(Bool);
        LogicalNotEqual(a, b): Same(Bool);
        LogicalNot(a): Same(Bool);
        /// Also chooses between pointers, and between opaque values.
        Select(condition, then, otherwise): Choose;

        IEqual(a, b): Test(Int);
        INotEqual(a, b): Test(Int);
        ULessThan(a, b): Test(Int);
        ULessThanEqual(a, b): Test(Int);
        UGreaterThan(a, b): Test(Int);
        UGreaterThanEqual(a, b): Test(Int);
        SLessThan(a, b): Test(Int), SIGNED;
        SLessThanEqual(a, b): Test(Int), SIGNED;
        SGreaterThan(a, b): Test(Int), SIGNED;
        SGreaterThanEqual(a, b): Test(Int), SIGNED;
        FOrdEqual(a, b): Test(Float), SPECIALS;
        FOrdNotEqual(a, b): Test(Float), SPECIALS;
        FOrdLessThan(a, b): Test(Float), SPECIALS;
        FOrdLessThanEqual(a, b): Test(Float), SPECIALS;
        FOrdGreaterThan(a, b): Test(Float), SPECIALS;
        FOrdGreaterThanEqual(a, b): Test(Float), SPECIALS;
        FUnordEqual(a, b): Test(Float), SPECIALS;
        FUnordNotEqual(a, b): Test(Float), SPECIALS;
        FUnordLessThan(a, b): Test(Float), SPECIALS;
        FUnordLessThanEqual(a, b): Test(Float), SPECIALS;
        FUnordGreaterThan(a, b): Test(Float), SPECIALS;
        FUnordGreaterThanEqual(a, b): Test(Float), SPECIALS;
        IsNan(a): Test(Float), SPECIALS;
        IsInf(a): Test(Float), SPECIALS;

        UConvert(a): Convert(Int, Int);
        SConvert(a): Convert(Int, Int), SIGNED;
        FConvert(a): Convert(Float, Float);
        ConvertFToU(a): Convert(Float, Int), SPECIALS;
        ConvertFToS(a): Convert(Float, Int), SPECIALS;
        ConvertUToF(a): Convert(Int, Float);
        ConvertSToF(a): Convert(Int, Float), SIGNED;
        /// May change the number of lanes.
        Bitcast(a): Reinterpret;
    }
}

table! {
    /// The functions of `GLSL.std.450` that the readers do not expand into others.
    Math {
        RoundEven(x): Same(Float);
        Trunc(x): Same(Float);
        Floor(x): Same(Float);
        Ceil(x): Same(Float);
        FAbs(x): Same(Float);
        Sqrt(x): Same(Float);
        InverseSqrt(x): Same(Float);
        Fma(a, b, addend): Same(Float), CONTRACTS;
        FMin(a, b): Same(Float);
        FMax(a, b): Same(Float);
        /// Gives the other operand if one is a NaN, as does `NMax`.
        NMin(a, b): Same(Float);
        NMax(a, b): Same(Float);

        Sin(x): Same(Float), TRANSCENDENTAL;
        Cos(x): Same(Float), TRANSCENDENTAL;
        Tan(x): Same(Float), TRANSCENDENTAL;
        Asin(x): Same(Float), TRANSCENDENTAL;
        Acos(x): Same(Float), TRANSCENDENTAL;
        Atan(x): Same(Float), TRANSCENDENTAL;
        Sinh(x): Same(Float), TRANSCENDENTAL;
        Cosh(x): Same(Float), TRANSCENDENTAL;
        Tanh(x): Same(Float), TRANSCENDENTAL;
        Asinh(x): Same(Float), TRANSCENDENTAL;
        Acosh(x): Same(Float), TRANSCENDENTAL;
        Atanh(x): Same(Float), TRANSCENDENTAL;
        Exp(x): Same(Float), TRANSCENDENTAL;
        Log(x): Same(Float), TRANSCENDENTAL;
        Exp2(x): Same(Float), TRANSCENDENTAL;
        Log2(x): Same(Float), TRANSCENDENTAL;
        Atan2(y, x): Same(Float), TRANSCENDENTAL;
        Pow(base, exponent): Same(Float), TRANSCENDENTAL;

        UMin(a, b): Same(Int);
        UMax(a, b): Same(Int);
        SMin(a, b): Same(Int), SIGNED;
        SMax(a, b): Same(Int), SIGNED;
        FindUMsb(a): Same(Only(Scalar::I32));
        FindILsb(a): Same(Only(Scalar::I32));
        PackHalf2x16(pair): Exactly(Type::Data(Scalar::F32, 2), Type::I32);
        UnpackHalf2x16(word): Exactly(Type::I32, Type::Data(Scalar::F32, 2));
    }
}
