//! SPIR-V's number for each operation, which the reader and the writer share. The match is exhaustive, so an operation
//! that SPIR-V lacks does not compile until it is given a place here and in the writer.

use super::{Alu, AtomicOp, Builtin, Math, SubgroupOp};

macro_rules! opcodes {
    ($ours:ident as $theirs:ident: $($name:ident = $opcode:ident,)*) => {
        impl $ours {
            pub fn to_spirv(self) -> spirv::$theirs {
                match self { $(Self::$name => spirv::$theirs::$opcode,)* }
            }

            pub fn from_spirv(opcode: spirv::$theirs) -> Option<Self> {
                match opcode { $(spirv::$theirs::$opcode => Some(Self::$name),)* _ => None }
            }
        }
    };
    ($ours:ident as $theirs:ident: $($same:ident,)*) => { opcodes!($ours as $theirs: $($same = $same,)*); };
}

opcodes! { Alu as Op:
    IAdd, IMul, ISub, SNegate, UDiv, UMod, SDiv, SRem, SMod, IAddCarry, ISubBorrow, UMulExtended, SMulExtended,
    BitwiseAnd, BitwiseOr, BitwiseXor, Not, ShiftLeftLogical, ShiftRightLogical, ShiftRightArithmetic, BitCount,
    BitReverse, FAdd, FSub, FMul, FDiv, FRem, FMod, FNegate, QuantizeToF16, Dot, LogicalAnd, LogicalOr,
    LogicalEqual, LogicalNotEqual, LogicalNot, Select, IEqual, INotEqual, ULessThan, ULessThanEqual, UGreaterThan,
    UGreaterThanEqual, SLessThan, SLessThanEqual, SGreaterThan, SGreaterThanEqual, FOrdEqual, FOrdNotEqual,
    FOrdLessThan, FOrdLessThanEqual, FOrdGreaterThan, FOrdGreaterThanEqual, FUnordEqual, FUnordNotEqual,
    FUnordLessThan, FUnordLessThanEqual, FUnordGreaterThan, FUnordGreaterThanEqual, IsNan, IsInf, UConvert,
    SConvert, FConvert, ConvertFToU, ConvertFToS, ConvertUToF, ConvertSToF, Bitcast,
}

opcodes! { Math as GlslStd450Op:
    RoundEven, Trunc, Floor, Ceil, FAbs, Sqrt, InverseSqrt, Fma, FMin, FMax, NMin, NMax, Sin, Cos, Tan, Asin, Acos,
    Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, Exp, Log, Exp2, Log2, Atan2, Pow, UMin, UMax, SMin, SMax, FindUMsb,
    FindILsb, PackHalf2x16, UnpackHalf2x16,
}

opcodes! { AtomicOp as Op:
    Load = AtomicLoad, Store = AtomicStore, Exchange = AtomicExchange, CompareExchange = AtomicCompareExchange,
    IAdd = AtomicIAdd, ISub = AtomicISub, SMin = AtomicSMin, UMin = AtomicUMin, SMax = AtomicSMax,
    UMax = AtomicUMax, And = AtomicAnd, Or = AtomicOr, Xor = AtomicXor, FAdd = AtomicFAddEXT, FMin = AtomicFMinEXT,
    FMax = AtomicFMaxEXT,
}

opcodes! { SubgroupOp as Op:
    Elect = GroupNonUniformElect, All = GroupNonUniformAll, Any = GroupNonUniformAny,
    AllEqual = GroupNonUniformAllEqual, Broadcast = GroupNonUniformBroadcast,
    BroadcastFirst = GroupNonUniformBroadcastFirst, Shuffle = GroupNonUniformShuffle,
    ShuffleXor = GroupNonUniformShuffleXor, ShuffleUp = GroupNonUniformShuffleUp,
    ShuffleDown = GroupNonUniformShuffleDown, QuadBroadcast = GroupNonUniformQuadBroadcast,
    QuadSwap = GroupNonUniformQuadSwap, Rotate = GroupNonUniformRotateKHR, Ballot = GroupNonUniformBallot,
    InverseBallot = GroupNonUniformInverseBallot, BallotBitExtract = GroupNonUniformBallotBitExtract,
    BallotBitCount = GroupNonUniformBallotBitCount, BallotFindLSB = GroupNonUniformBallotFindLSB,
    BallotFindMSB = GroupNonUniformBallotFindMSB, IAdd = GroupNonUniformIAdd, IMul = GroupNonUniformIMul,
    SMin = GroupNonUniformSMin, UMin = GroupNonUniformUMin, SMax = GroupNonUniformSMax, UMax = GroupNonUniformUMax,
    BitwiseAnd = GroupNonUniformBitwiseAnd, BitwiseOr = GroupNonUniformBitwiseOr,
    BitwiseXor = GroupNonUniformBitwiseXor, FAdd = GroupNonUniformFAdd, FMul = GroupNonUniformFMul,
    FMin = GroupNonUniformFMin, FMax = GroupNonUniformFMax, LogicalAnd = GroupNonUniformLogicalAnd,
    LogicalOr = GroupNonUniformLogicalOr, LogicalXor = GroupNonUniformLogicalXor,
}

opcodes! { Builtin as BuiltIn:
    GlobalInvocationId, LocalInvocationId, LocalInvocationIndex, WorkgroupId, NumWorkgroups, SubgroupSize,
    SubgroupLocalInvocationId, SubgroupId, NumSubgroups, SubgroupEqMask, SubgroupGeMask, SubgroupGtMask,
    SubgroupLeMask, SubgroupLtMask,
}
