//! Atomics and subgroup operations on values whose types are known at run time.

use spirv::{Capability, GroupOperation, MemorySemantics, Op as Spv, Scope};

use super::types::Kind;
use super::{Builder, Memory, Pointer, Value, mistake, require};
use crate::{Result, ScalarType};

/// How an atomic or a subgroup operation combines values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Combine {
    /// The sum.
    Add,
    /// The product. No atomic has it.
    Mul,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// `&` on integers or booleans.
    And,
    /// `|` on integers or booleans.
    Or,
    /// `^` on integers or booleans.
    Xor,
}

impl Combine {
    pub(super) fn atomic(self, scalar: ScalarType) -> Result<Spv> {
        Ok(match self {
            Self::Add if scalar.is_float() => Spv::AtomicFAddEXT,
            Self::Add => Spv::AtomicIAdd,
            Self::Min if scalar.is_signed() => Spv::AtomicSMin,
            Self::Min => Spv::AtomicUMin,
            Self::Max if scalar.is_signed() => Spv::AtomicSMax,
            Self::Max => Spv::AtomicUMax,
            Self::And => Spv::AtomicAnd,
            Self::Or => Spv::AtomicOr,
            Self::Xor => Spv::AtomicXor,
            Self::Mul => return Err(mistake("there is no atomic multiplication")),
        })
    }
}

/// Which of a subgroup's active invocations a result covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Span {
    /// All of them.
    All,
    /// This one, and those with a lower lane number.
    Inclusive,
    /// Those with a lower lane number.
    Exclusive,
}

/// Atomics take 32- and 64-bit integers in storage or workgroup memory. They are relaxed: only a barrier orders other
/// accesses.
impl<'b> Pointer<'b> {
    /// Combines `value` into the place, and gives what was there. Floats can be added.
    pub fn atomic(self, combine: Combine, value: Value<'_>) -> Result<Value<'b>> {
        let op = combine.atomic(self.ty.lanes().map_or(ScalarType::Bool, |(lane, _)| lane))?;
        self.ty.builder.emit(op, self.ty, &self.atomic_operands(op, &[value])?)
    }

    /// Stores `value`, and gives what was there.
    pub fn atomic_exchange(self, value: Value<'_>) -> Result<Value<'b>> {
        self.ty.builder.emit(Spv::AtomicExchange, self.ty, &self.atomic_operands(Spv::AtomicExchange, &[value])?)
    }

    /// Stores `new` if the place holds `expected`, and gives what was there.
    pub fn atomic_compare_exchange(self, expected: Value<'b>, new: Value<'b>) -> Result<Value<'b>> {
        let op = Spv::AtomicCompareExchange;
        let mut operands = self.atomic_operands(op, &[new, expected])?;
        // The semantics of a failure are those of a success.
        operands.insert(2, operands[2]);
        self.ty.builder.emit(op, self.ty, &operands)
    }

    /// Reads a place that other invocations change atomically.
    pub fn atomic_load(self) -> Result<Value<'b>> {
        self.ty.builder.emit(Spv::AtomicLoad, self.ty, &self.atomic_operands(Spv::AtomicLoad, &[])?)
    }

    /// Writes a place that other invocations access atomically.
    pub fn atomic_store(self, value: Value<'_>) -> Result<()> {
        let operands = self.atomic_operands(Spv::AtomicStore, &[value])?;
        self.ty.builder.state.borrow_mut().effect(Spv::AtomicStore, &operands)
    }

    fn atomic_operands(self, op: Spv, values: &[Value<'_>]) -> Result<Vec<u32>> {
        let b = self.ty.builder;
        let scope = match self.memory {
            Memory::Storage => Scope::Device,
            Memory::Workgroup => Scope::Workgroup,
            other => return Err(mistake(format!("atomics need storage or workgroup memory, not {other:?}"))),
        };
        let capability = match (self.ty.kind(), op) {
            (Kind::Scalar(ScalarType::U32 | ScalarType::I32), _) => None,
            (Kind::Scalar(ScalarType::U64 | ScalarType::I64), _) => Some(Capability::Int64Atomics),
            (Kind::Scalar(ScalarType::F32), Spv::AtomicFAddEXT) => Some(Capability::AtomicFloat32AddEXT),
            _ => return Err(mistake(format!("this atomic does not take {}", self.ty))),
        };
        let values: Vec<u32> = values.iter().map(|&value| b.id_as(value, self.ty, "operand")).collect::<Result<_>>()?;
        let (pointer, mut state) = (self.id_for_writing()?, b.state.borrow_mut());
        if let Some(capability) = capability {
            state.asm.require(capability);
        }
        if op == Spv::AtomicFAddEXT {
            state.asm.extend("SPV_EXT_shader_atomic_float_add", None);
        }
        Ok([vec![pointer, state.word(scope as u32), state.word(MemorySemantics::empty().bits())], values].concat())
    }
}

/// Subgroup operations take scalars and vectors.
impl<'b> Value<'b> {
    /// Combines the values of the subgroup's active invocations.
    pub fn subgroup(self, combine: Combine, span: Span) -> Result<Self> {
        let refusal = || mistake(format!("a subgroup cannot combine {} by {combine:?}", self.ty));
        let (lane, _) = self.ty.lanes().filter(|(lane, _)| !lane.is_encoded()).ok_or_else(refusal)?;
        let op = match (combine, lane == ScalarType::Bool, lane.is_float()) {
            (Combine::And, true, _) => Spv::GroupNonUniformLogicalAnd,
            (Combine::Or, true, _) => Spv::GroupNonUniformLogicalOr,
            (Combine::Xor, true, _) => Spv::GroupNonUniformLogicalXor,
            (Combine::Add, _, true) => Spv::GroupNonUniformFAdd,
            (Combine::Mul, _, true) => Spv::GroupNonUniformFMul,
            (Combine::Min, _, true) => Spv::GroupNonUniformFMin,
            (Combine::Max, _, true) => Spv::GroupNonUniformFMax,
            (_, true, _) | (_, _, true) => return Err(refusal()),
            (Combine::Add, ..) => Spv::GroupNonUniformIAdd,
            (Combine::Mul, ..) => Spv::GroupNonUniformIMul,
            (Combine::Min, ..) if lane.is_signed() => Spv::GroupNonUniformSMin,
            (Combine::Min, ..) => Spv::GroupNonUniformUMin,
            (Combine::Max, ..) if lane.is_signed() => Spv::GroupNonUniformSMax,
            (Combine::Max, ..) => Spv::GroupNonUniformUMax,
            (Combine::And, ..) => Spv::GroupNonUniformBitwiseAnd,
            (Combine::Or, ..) => Spv::GroupNonUniformBitwiseOr,
            (Combine::Xor, ..) => Spv::GroupNonUniformBitwiseXor,
        };
        let operation = match span {
            Span::All => GroupOperation::Reduce,
            Span::Inclusive => GroupOperation::InclusiveScan,
            Span::Exclusive => GroupOperation::ExclusiveScan,
        };
        let b = self.builder();
        let id = b.id_of(self)?;
        b.emit(op, self.ty, &[b.subgroup_scope(Capability::GroupNonUniformArithmetic), operation as u32, id])
    }

    /// The value of the active invocation whose lane number is the `u32` `lane`.
    pub fn subgroup_shuffle(self, lane: Value<'_>) -> Result<Self> {
        let b = self.builder();
        let (id, lane) = (self.movable()?, b.id_as(lane, b.scalar_type(ScalarType::U32), "lane")?);
        b.emit(Spv::GroupNonUniformShuffle, self.ty, &[b.subgroup_scope(Capability::GroupNonUniformShuffle), id, lane])
    }

    /// The value of the active invocation with the lowest lane number.
    pub fn subgroup_first(self) -> Result<Self> {
        let (b, id) = (self.builder(), self.movable()?);
        b.emit(Spv::GroupNonUniformBroadcastFirst, self.ty, &[b.subgroup_scope(Capability::GroupNonUniformBallot), id])
    }

    fn movable(self) -> Result<u32> {
        let small = self.ty.lanes().is_some() || self.ty.kind() == Kind::Goldilocks;
        require(small, || format!("a subgroup exchanges scalars and vectors, not {}", self.ty))?;
        let is_encoded = self.ty.lanes().is_some_and(|(lane, _)| lane.is_encoded());
        require(!is_encoded, || format!("a subgroup cannot exchange {}; `bitcast` it to integers", self.ty))?;
        self.builder().id_of(self)
    }
}

impl Builder {
    /// Declares a subgroup capability, and gives the id of the subgroup scope.
    pub(super) fn subgroup_scope(&self, capability: Capability) -> u32 {
        let mut state = self.state.borrow_mut();
        state.asm.require(Capability::GroupNonUniform);
        state.asm.require(capability);
        state.word(Scope::Subgroup as u32)
    }
}
