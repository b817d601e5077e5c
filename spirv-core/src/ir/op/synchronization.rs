//! The operations through which invocations meet: atomics, and those of a subgroup.

use spirv::{GroupOperation, MemorySemantics, Scope};

use super::{Alu, Class, Math, Op};
use crate::ir::{Scalar, Type, eval};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Atomic {
    pub op: AtomicOp,
    pub scope: Scope,
    pub semantics: MemorySemantics,
}

/// Those that only move bits take integers. A compare-exchange is strong: it fails only if the values differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Load,
    Store,
    Exchange,
    CompareExchange,
    IAdd,
    ISub,
    SMin,
    UMin,
    SMax,
    UMax,
    And,
    Or,
    Xor,
    FAdd,
    FMin,
    FMax,
}

impl Atomic {
    /// WGSL's `workgroupUniformLoad`: a load between two barriers. No other atomic keeps any semantics in WGSL.
    pub const UNIFORM_LOAD: Self = Self {
        op: AtomicOp::Load,
        scope: Scope::Workgroup,
        semantics: MemorySemantics::ACQUIRE.union(MemorySemantics::WORKGROUP_MEMORY),
    };
}

impl AtomicOp {
    /// The arithmetic that makes the new value from the old one and the operand, unless it only moves bits.
    pub fn combiner(self) -> Option<Op> {
        Some(match self {
            Self::Load | Self::Store | Self::Exchange | Self::CompareExchange => return None,
            Self::IAdd => Op::Alu(Alu::IAdd),
            Self::ISub => Op::Alu(Alu::ISub),
            Self::SMin => Op::Math(Math::SMin),
            Self::UMin => Op::Math(Math::UMin),
            Self::SMax => Op::Math(Math::SMax),
            Self::UMax => Op::Math(Math::UMax),
            Self::And => Op::Alu(Alu::BitwiseAnd),
            Self::Or => Op::Alu(Alu::BitwiseOr),
            Self::Xor => Op::Alu(Alu::BitwiseXor),
            Self::FAdd => Op::Alu(Alu::FAdd),
            Self::FMin => Op::Math(Math::NMin),
            Self::FMax => Op::Math(Math::NMax),
        })
    }

    /// Whether it takes `values` after its pointer, and gives that result.
    pub fn admits(self, result: Type, values: &[Type]) -> bool {
        let accessed = values.first().copied().unwrap_or(result);
        let class = if matches!(self, Self::FAdd | Self::FMin | Self::FMax) { Class::Float } else { Class::Int };
        let fits = match self {
            Self::Load => values.is_empty(),
            Self::Store => values == [accessed] && result == Type::Void,
            Self::CompareExchange => values == [result, result],
            _ => values == [result],
        };
        fits && class.holds(accessed) && accessed.lanes() == 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subgroup {
    pub op: SubgroupOp,
    /// For a reduction, and for `BallotBitCount`.
    pub operation: Option<GroupOperation>,
    /// For a clustered reduction or rotation: a power of two.
    pub cluster: Option<u8>,
}

/// Each means what SPIR-V's `OpGroupNonUniform*` of that name does. An index, a mask or a delta is a 32-bit scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SubgroupOp {
    Elect,
    All,
    Any,
    AllEqual,
    Broadcast,
    BroadcastFirst,
    Shuffle,
    ShuffleXor,
    ShuffleUp,
    ShuffleDown,
    QuadBroadcast,
    QuadSwap,
    Rotate,
    Ballot,
    InverseBallot,
    BallotBitExtract,
    BallotBitCount,
    BallotFindLSB,
    BallotFindMSB,
    IAdd,
    IMul,
    SMin,
    UMin,
    SMax,
    UMax,
    BitwiseAnd,
    BitwiseOr,
    BitwiseXor,
    FAdd,
    FMul,
    FMin,
    FMax,
    LogicalAnd,
    LogicalOr,
    LogicalXor,
}

impl SubgroupOp {
    /// The arithmetic with which a reduction joins two values. `None` for any other operation.
    pub fn combiner(self) -> Option<Op> {
        use SubgroupOp::*;
        Some(match self {
            IAdd => Op::Alu(Alu::IAdd),
            IMul => Op::Alu(Alu::IMul),
            SMin => Op::Math(Math::SMin),
            UMin => Op::Math(Math::UMin),
            SMax => Op::Math(Math::SMax),
            UMax => Op::Math(Math::UMax),
            BitwiseAnd => Op::Alu(Alu::BitwiseAnd),
            BitwiseOr => Op::Alu(Alu::BitwiseOr),
            BitwiseXor => Op::Alu(Alu::BitwiseXor),
            FAdd => Op::Alu(Alu::FAdd),
            FMul => Op::Alu(Alu::FMul),
            FMin => Op::Math(Math::NMin),
            FMax => Op::Math(Math::NMax),
            LogicalAnd => Op::Alu(Alu::LogicalAnd),
            LogicalOr => Op::Alu(Alu::LogicalOr),
            LogicalXor => Op::Alu(Alu::LogicalNotEqual),
            Elect | All | Any | AllEqual | Broadcast | BroadcastFirst | Shuffle | ShuffleXor | ShuffleUp
            | ShuffleDown | QuadBroadcast | QuadSwap | Rotate | Ballot | InverseBallot | BallotBitExtract
            | BallotBitCount | BallotFindLSB | BallotFindMSB => return None,
        })
    }

    /// The bits that a reduction of no values gives.
    pub fn identity(self, scalar: Scalar) -> u64 {
        match self {
            Self::IMul => 1,
            Self::FMul => eval::from_f64(scalar, 1.0),
            Self::UMin | Self::BitwiseAnd | Self::LogicalAnd => scalar.mask(),
            Self::SMin => scalar.sign_bit() - 1,
            Self::SMax => scalar.sign_bit(),
            Self::FMin => scalar.infinity(),
            Self::FMax => scalar.infinity() | scalar.sign_bit(),
            _ => 0,
        }
    }
}

impl Subgroup {
    /// Whether it takes operands of these types and gives that result.
    pub fn admits(self, result: Type, operands: &[Type]) -> bool {
        use GroupOperation::{ClusteredReduce, ExclusiveScan, InclusiveScan, Reduce};
        use SubgroupOp::*;
        const BALLOT: Type = Type::Data(Scalar::I32, 4);
        let Self { op, operation, cluster } = self;
        let scans = matches!(operation, Some(Reduce | InclusiveScan | ExclusiveScan)) && cluster.is_none();
        let clustered = operation == Some(ClusteredReduce) && cluster.is_some_and(u8::is_power_of_two);
        let reduces = |class: Class| class.holds(result) && operands == [result] && (scans || clustered);
        let moves = result.data().is_some() && operands == [result, Type::I32];
        match op {
            Elect => result == Type::BOOL && operands.is_empty(),
            All | Any => result == Type::BOOL && operands == [result],
            AllEqual => result == Type::BOOL && matches!(operands, [Type::Data(..)]),
            BroadcastFirst => result.data().is_some() && operands == [result],
            Broadcast | Shuffle | ShuffleXor | ShuffleUp | ShuffleDown | QuadBroadcast | QuadSwap => moves,
            Rotate => moves && cluster.is_none_or(u8::is_power_of_two),
            Ballot => result == BALLOT && operands == [Type::BOOL],
            InverseBallot => result == Type::BOOL && operands == [BALLOT],
            BallotBitExtract => result == Type::BOOL && operands == [BALLOT, Type::I32],
            BallotBitCount => result == Type::I32 && operands == [BALLOT] && scans,
            BallotFindLSB | BallotFindMSB => result == Type::I32 && operands == [BALLOT],
            IAdd | IMul | SMin | UMin | SMax | UMax | BitwiseAnd | BitwiseOr | BitwiseXor => reduces(Class::Int),
            FAdd | FMul | FMin | FMax => reduces(Class::Float),
            LogicalAnd | LogicalOr | LogicalXor => reduces(Class::Bool),
        }
    }
}
