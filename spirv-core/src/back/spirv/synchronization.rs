//! Atomics, barriers and subgroup operations.

use spirv::{Capability, MemorySemantics, Op as Spv, Scope};

use super::assembler::Id;
use super::values::Ids;
use super::{Dialect, Writer};
use crate::ir::{Atomic, Inst, Scalar, Subgroup, Type};

impl Writer<'_> {
    pub fn atomic(&mut self, dialect: &mut dyn Dialect, atomic: Atomic, inst: &Inst) -> Option<Id> {
        let ty = inst.args.get(1).map_or(inst.ty, |&operand| self.program[operand].ty);
        if ty.scalar() == Scalar::I64 {
            self.asm.require(Capability::Int64Atomics);
        }
        if atomic.op == Spv::AtomicFAddEXT {
            self.asm.require(Capability::AtomicFloat32AddEXT);
            self.asm.extend("SPV_EXT_shader_atomic_float_add", None);
        }
        let (pointer, signed) = dialect.atomic_pointer(self, inst.args[0], ty);
        let mut operands: Ids = [pointer].into_iter().chain(dialect.ordering(self, atomic)).collect();
        if atomic.op == Spv::AtomicCompareExchange {
            // A comparison that fails only reads, so it can acquire but not release.
            let is_sequential = atomic.semantics.contains(MemorySemantics::SEQUENTIALLY_CONSISTENT);
            let mut semantics =
                if is_sequential { atomic.semantics } else { atomic.semantics & MemorySemantics::VOLATILE };
            if atomic.semantics.intersects(MemorySemantics::ACQUIRE | MemorySemantics::ACQUIRE_RELEASE) {
                semantics = (atomic.semantics - MemorySemantics::ACQUIRE_RELEASE - MemorySemantics::MAKE_AVAILABLE)
                    | MemorySemantics::ACQUIRE;
            }
            operands.push(dialect.ordering(self, Atomic { semantics, ..atomic })[1]);
        }
        operands.extend(inst.args[1..].iter().map(|&operand| self.value_as(operand, signed)));
        if inst.ty == Type::Void {
            self.asm.code.push(atomic.op, &[&operands]);
            return None;
        }
        Some(self.emit_as(atomic.op, ty, signed, &operands))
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
        let ordering = dialect.ordering(self, Atomic { op, scope: memory, semantics });
        self.asm.code.push(op, &[execution.as_slice(), &ordering]);
    }

    pub fn subgroup(&mut self, Subgroup { op, operation, cluster }: Subgroup, inst: &Inst) -> Id {
        // Named again, or the opcode of that name would hide it.
        use Spv::*;
        use spirv::Capability;
        self.asm.require(Capability::GroupNonUniform);
        self.asm.require(match op {
            GroupNonUniformElect => Capability::GroupNonUniform,
            GroupNonUniformAll | GroupNonUniformAny | GroupNonUniformAllEqual => Capability::GroupNonUniformVote,
            GroupNonUniformShuffle | GroupNonUniformShuffleXor => Capability::GroupNonUniformShuffle,
            GroupNonUniformShuffleUp | GroupNonUniformShuffleDown => Capability::GroupNonUniformShuffleRelative,
            GroupNonUniformQuadBroadcast | GroupNonUniformQuadSwap => Capability::GroupNonUniformQuad,
            GroupNonUniformRotateKHR => Capability::GroupNonUniformRotateKHR,
            _ if (GroupNonUniformBroadcast..=GroupNonUniformBallotFindMSB).contains(&op) => {
                Capability::GroupNonUniformBallot
            }
            _ if cluster.is_some() => Capability::GroupNonUniformClustered,
            _ => Capability::GroupNonUniformArithmetic,
        });
        if op == GroupNonUniformRotateKHR {
            self.asm.extend("SPV_KHR_subgroup_rotate", None);
        }
        let mut operands: Ids =
            [self.asm.u32(Scope::Subgroup as u32)].into_iter().chain(operation.map(|kind| kind as u32)).collect();
        operands.extend(self.values(&inst.args));
        operands.extend(cluster.map(|size| self.asm.u32(size.into())));
        self.emit(op, inst.ty, &operands)
    }
}
