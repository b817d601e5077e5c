//! Atomics, barriers and subgroup operations.

use spirv::{Capability, MemorySemantics, Op as Spv, Scope};

use super::values::Ids;
use super::{Dialect, Ordering, Writer};
use crate::ir::{Atomic, AtomicOp, Inst, Scalar, Subgroup, SubgroupOp};
use crate::spv::assembler::Id;

impl Writer<'_> {
    pub fn atomic(&mut self, dialect: &mut dyn Dialect, atomic: Atomic, inst: &Inst) -> Option<Id> {
        let ty = self.program.accessed_type(inst);
        let (pointer, signed) = dialect.atomic_pointer(self, inst.args[0], ty);
        let values: Ids = inst.args[1..].iter().map(|&operand| self.value_as(operand, signed)).collect();
        let (declared, unsigned) = (self.declared(ty, signed), self.ty(ty));
        let old = self.atomic_at(dialect, atomic, (pointer, declared), ty.scalar(), &values)?;
        Some(if declared == unsigned { old } else { self.asm.emit(Spv::Bitcast, unsigned, &[old]) })
    }

    /// An atomic through a pointer to a `scalar` of the type `pointee`, which the values and the result have too.
    pub fn atomic_at(
        &mut self,
        dialect: &mut dyn Dialect,
        atomic: Atomic,
        (pointer, pointee): (Id, Id),
        scalar: Scalar,
        values: &[Id],
    ) -> Option<Id> {
        if scalar == Scalar::I64 {
            self.asm.require(Capability::Int64Atomics);
        }
        if atomic.op == AtomicOp::FAdd {
            self.asm.require(Capability::AtomicFloat32AddEXT);
            self.asm.extend("SPV_EXT_shader_atomic_float_add", None);
        }
        if let AtomicOp::FMin | AtomicOp::FMax = atomic.op {
            self.asm.require(Capability::AtomicFloat32MinMaxEXT);
            self.asm.extend("SPV_EXT_shader_atomic_float_min_max", None);
        }
        let ordering = Ordering { scope: atomic.scope, semantics: atomic.semantics, is_control_barrier: false };
        let mut operands: Ids = [pointer].into_iter().chain(dialect.ordering(self, ordering)).collect();
        if atomic.op == AtomicOp::CompareExchange {
            // A comparison that fails only reads, so it can acquire but not release.
            let is_sequential = atomic.semantics.contains(MemorySemantics::SEQUENTIALLY_CONSISTENT);
            let mut semantics =
                if is_sequential { atomic.semantics } else { atomic.semantics & MemorySemantics::VOLATILE };
            if atomic.semantics.intersects(MemorySemantics::ACQUIRE | MemorySemantics::ACQUIRE_RELEASE) {
                semantics = (atomic.semantics - MemorySemantics::ACQUIRE_RELEASE - MemorySemantics::MAKE_AVAILABLE)
                    | MemorySemantics::ACQUIRE;
            }
            operands.push(dialect.ordering(self, Ordering { semantics, ..ordering })[1]);
        }
        operands.extend_from_slice(values);
        if atomic.op == AtomicOp::Store {
            self.asm.code.push(atomic.op.to_spirv(), &[&operands]);
            return None;
        }
        Some(self.asm.emit(atomic.op.to_spirv(), pointee, &operands))
    }

    pub fn barrier(
        &mut self,
        dialect: &mut dyn Dialect,
        execution: Option<Scope>,
        memory: Scope,
        semantics: MemorySemantics,
    ) {
        if execution == Some(Scope::Subgroup) {
            self.asm.require(Capability::GroupNonUniform);
        }
        let op = if execution.is_some() { Spv::ControlBarrier } else { Spv::MemoryBarrier };
        let execution = execution.map(|scope| self.asm.u32(scope as u32));
        let ordering =
            dialect.ordering(self, Ordering { scope: memory, semantics, is_control_barrier: execution.is_some() });
        self.asm.code.push(op, &[execution.as_slice(), &ordering]);
    }

    pub fn subgroup(&mut self, Subgroup { op, operation, cluster }: Subgroup, inst: &Inst) -> Id {
        use SubgroupOp::*;
        self.asm.require(Capability::GroupNonUniform);
        self.asm.require(match op {
            Elect => Capability::GroupNonUniform,
            All | Any | AllEqual => Capability::GroupNonUniformVote,
            Shuffle | ShuffleXor => Capability::GroupNonUniformShuffle,
            ShuffleUp | ShuffleDown => Capability::GroupNonUniformShuffleRelative,
            QuadBroadcast | QuadSwap => Capability::GroupNonUniformQuad,
            Rotate => Capability::GroupNonUniformRotateKHR,
            Broadcast | BroadcastFirst | Ballot | InverseBallot | BallotBitExtract | BallotBitCount | BallotFindLSB
            | BallotFindMSB => Capability::GroupNonUniformBallot,
            IAdd | IMul | SMin | UMin | SMax | UMax | BitwiseAnd | BitwiseOr | BitwiseXor | FAdd | FMul | FMin
            | FMax | LogicalAnd | LogicalOr | LogicalXor => match cluster {
                Some(_) => Capability::GroupNonUniformClustered,
                None => Capability::GroupNonUniformArithmetic,
            },
        });
        if op == Rotate {
            self.asm.extend("SPV_KHR_subgroup_rotate", None);
        }
        let mut operands: Ids =
            [self.asm.u32(Scope::Subgroup as u32)].into_iter().chain(operation.map(|kind| kind as u32)).collect();
        operands.extend(self.values(&inst.args));
        operands.extend(cluster.map(|size| self.asm.u32(size.into())));
        self.emit(op.to_spirv(), inst.ty, &operands)
    }
}
