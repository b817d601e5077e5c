//! Atomics, barriers and subgroup operations.

use naga::{AddressSpace, AtomicFunction, Barrier, CollectiveOperation, GatherMode, ScalarKind, SubgroupOperation};
use spirv::{GroupOperation, MemorySemantics, Scope};

use super::operators::by_kind;
use super::{Expr, Parts, Reader};
use crate::Result;
use crate::ir::{Atomic, AtomicOp, Op, Scalar, Subgroup, SubgroupOp, Type, Value};

/// Floats are subtracted by adding, so the caller negates them.
pub fn atomic_op(function: AtomicFunction, kind: ScalarKind) -> AtomicOp {
    match function {
        AtomicFunction::Add => by_kind(kind, AtomicOp::FAdd, AtomicOp::IAdd, AtomicOp::IAdd),
        AtomicFunction::Subtract => by_kind(kind, AtomicOp::FAdd, AtomicOp::ISub, AtomicOp::ISub),
        AtomicFunction::And => AtomicOp::And,
        AtomicFunction::ExclusiveOr => AtomicOp::Xor,
        AtomicFunction::InclusiveOr => AtomicOp::Or,
        AtomicFunction::Min => by_kind(kind, AtomicOp::FMin, AtomicOp::SMin, AtomicOp::UMin),
        AtomicFunction::Max => by_kind(kind, AtomicOp::FMax, AtomicOp::SMax, AtomicOp::UMax),
        AtomicFunction::Exchange { compare: None } => AtomicOp::Exchange,
        AtomicFunction::Exchange { compare: Some(_) } => AtomicOp::CompareExchange,
    }
}

impl Reader<'_, '_> {
    /// A barrier of WGSL orders memory no further than the invocations that it holds.
    pub fn barrier(&mut self, kinds: Barrier, is_control: bool) {
        let scope = if kinds == Barrier::SUB_GROUP { Scope::Subgroup } else { Scope::Workgroup };
        let mut semantics = MemorySemantics::ACQUIRE_RELEASE;
        semantics.set(MemorySemantics::UNIFORM_MEMORY, kinds.contains(Barrier::STORAGE));
        semantics.set(MemorySemantics::WORKGROUP_MEMORY, kinds.intersects(Barrier::WORK_GROUP | Barrier::SUB_GROUP));
        semantics.set(MemorySemantics::IMAGE_MEMORY, kinds.contains(Barrier::TEXTURE));
        self.b.emit(Op::Barrier { execution: is_control.then_some(scope), memory: scope, semantics }, Type::Void, &[]);
    }

    /// Every atomic of WGSL is relaxed. Those that only move bits do so as integers.
    fn emit_atomic(&mut self, op: AtomicOp, pointer: Expr, values: &[Value]) -> Result<Value> {
        self.blame(op.to_spirv());
        let declared = self.pointee(pointer)?.single().ok_or_else(|| self.ill_typed())?;
        let moves_bits =
            matches!(op, AtomicOp::Load | AtomicOp::Store | AtomicOp::Exchange | AtomicOp::CompareExchange);
        let accessed = if moves_bits { declared.to_int() } else { declared };
        let is_workgroup = self.inner(pointer).pointer_space() == Some(AddressSpace::WorkGroup);
        let scope = if is_workgroup { Scope::Workgroup } else { Scope::Device };
        let mut operands = vec![self.single(pointer)?];
        operands.extend(values.iter().map(|&value| self.b.bitcast(value, accessed)));
        let atomic = Op::Atomic(Atomic { op, scope, semantics: MemorySemantics::empty() });
        if op == AtomicOp::Store {
            return Ok(self.b.emit(atomic, Type::Void, &operands));
        }
        let old = self.b.emit(atomic, accessed, &operands);
        Ok(self.b.bitcast(old, declared))
    }

    /// A load, which is atomic if what it points at is.
    pub fn read_through(&mut self, pointer: Expr) -> Result<Parts> {
        if self.inner(pointer).is_atomic_pointer(&self.module.types) {
            return Ok([self.emit_atomic(AtomicOp::Load, pointer, &[])?].into());
        }
        self.blame(spirv::Op::Load);
        let (address, ty) = (self.single(pointer)?, self.pointee(pointer)?);
        self.load(address, &ty)
    }

    /// A store, which is atomic if what it points at is.
    pub fn write_through(&mut self, pointer: Expr, value: Expr) -> Result<()> {
        if self.inner(pointer).is_atomic_pointer(&self.module.types) {
            let value = self.single(value)?;
            return self.emit_atomic(AtomicOp::Store, pointer, &[value]).map(drop);
        }
        self.blame(spirv::Op::Store);
        let (address, ty) = (self.single(pointer)?, self.pointee(pointer)?);
        self.store(address, &ty, value)
    }

    /// The old value, and after a compare-exchange whether it was exchanged.
    pub fn atomic(&mut self, pointer: Expr, function: AtomicFunction, operand: Expr) -> Result<Parts> {
        let (kind, mut value) = (self.kind(operand)?, self.single(operand)?);
        let op = atomic_op(function, kind);
        if let AtomicFunction::Exchange { compare: Some(expected) } = function {
            let expected = self.single(expected)?;
            let old = self.emit_atomic(op, pointer, &[value, expected])?;
            let [found, expected] = [old, expected].map(|value| self.b.bits(value));
            return Ok([old, self.b.eq(found, expected)].into());
        }
        if function == AtomicFunction::Subtract && kind == ScalarKind::Float {
            value = self.b.fnegate(value);
        }
        Ok([self.emit_atomic(op, pointer, &[value])?].into())
    }

    pub fn workgroup_uniform_load(&mut self, pointer: Expr) -> Result<Parts> {
        self.barrier(Barrier::WORK_GROUP, true);
        let value = self.read_through(pointer)?;
        self.barrier(Barrier::WORK_GROUP, true);
        Ok(value)
    }

    fn emit_subgroup(
        &mut self,
        op: SubgroupOp,
        operation: Option<GroupOperation>,
        ty: Type,
        operands: &[Value],
    ) -> Parts {
        self.blame(op.to_spirv());
        [self.b.emit(Op::Subgroup(Subgroup { op, operation, cluster: None }), ty, operands)].into()
    }

    pub fn ballot(&mut self, predicate: Option<Expr>) -> Result<Parts> {
        let predicate = match predicate {
            Some(predicate) => self.single(predicate)?,
            None => self.b.bool(true),
        };
        Ok(self.emit_subgroup(SubgroupOp::Ballot, None, Type::Data(Scalar::I32, 4), &[predicate]))
    }

    pub fn find_in_ballot(&mut self, order: naga::BallotFindBitOrder, ballot: Expr) -> Result<Parts> {
        let op = match order {
            naga::BallotFindBitOrder::Lsb => SubgroupOp::BallotFindLSB,
            naga::BallotFindBitOrder::Msb => SubgroupOp::BallotFindMSB,
        };
        let ballot = self.single(ballot)?;
        Ok(self.emit_subgroup(op, None, Type::I32, &[ballot]))
    }

    pub fn gather(&mut self, mode: GatherMode, argument: Expr) -> Result<Parts> {
        let value = self.single(argument)?;
        let (op, index) = match mode {
            GatherMode::BroadcastFirst => (SubgroupOp::BroadcastFirst, None),
            // Before SPIR-V 1.5, a broadcast takes only a constant.
            GatherMode::Broadcast(index) | GatherMode::Shuffle(index) => {
                (SubgroupOp::Shuffle, Some(self.single(index)?))
            }
            GatherMode::ShuffleDown(delta) => (SubgroupOp::ShuffleDown, Some(self.single(delta)?)),
            GatherMode::ShuffleUp(delta) => (SubgroupOp::ShuffleUp, Some(self.single(delta)?)),
            GatherMode::ShuffleXor(mask) => (SubgroupOp::ShuffleXor, Some(self.single(mask)?)),
            GatherMode::QuadBroadcast(index) => (SubgroupOp::QuadBroadcast, Some(self.single(index)?)),
            GatherMode::QuadSwap(direction) => (SubgroupOp::QuadSwap, Some(self.b.u32(direction as u32))),
        };
        let operands: Vec<Value> = std::iter::once(value).chain(index).collect();
        Ok(self.emit_subgroup(op, None, self.b.ty(value), &operands))
    }

    pub fn collective(&mut self, op: SubgroupOperation, extent: CollectiveOperation, argument: Expr) -> Result<Parts> {
        let (kind, value) = (self.kind(argument)?, self.single(argument)?);
        let bitwise = |logical, bitwise| if kind == ScalarKind::Bool { logical } else { bitwise };
        let op = match op {
            SubgroupOperation::All => return Ok(self.emit_subgroup(SubgroupOp::All, None, Type::BOOL, &[value])),
            SubgroupOperation::Any => return Ok(self.emit_subgroup(SubgroupOp::Any, None, Type::BOOL, &[value])),
            SubgroupOperation::Add => by_kind(kind, SubgroupOp::FAdd, SubgroupOp::IAdd, SubgroupOp::IAdd),
            SubgroupOperation::Mul => by_kind(kind, SubgroupOp::FMul, SubgroupOp::IMul, SubgroupOp::IMul),
            SubgroupOperation::Min => by_kind(kind, SubgroupOp::FMin, SubgroupOp::SMin, SubgroupOp::UMin),
            SubgroupOperation::Max => by_kind(kind, SubgroupOp::FMax, SubgroupOp::SMax, SubgroupOp::UMax),
            SubgroupOperation::And => bitwise(SubgroupOp::LogicalAnd, SubgroupOp::BitwiseAnd),
            SubgroupOperation::Or => bitwise(SubgroupOp::LogicalOr, SubgroupOp::BitwiseOr),
            SubgroupOperation::Xor => bitwise(SubgroupOp::LogicalXor, SubgroupOp::BitwiseXor),
        };
        let operation = match extent {
            CollectiveOperation::Reduce => GroupOperation::Reduce,
            CollectiveOperation::InclusiveScan => GroupOperation::InclusiveScan,
            CollectiveOperation::ExclusiveScan => GroupOperation::ExclusiveScan,
        };
        Ok(self.emit_subgroup(op, Some(operation), self.b.ty(value), &[value]))
    }
}
