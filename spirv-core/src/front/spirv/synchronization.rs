//! Atomics, barriers and subgroup operations. Scopes and semantics leave here in one form, whatever the flavour.

use spirv::{GroupOperation, MemorySemantics as Semantics, Op as Spv, Scope, StorageClass};

use super::Reader;
use super::types::Kind;
use super::values::Val;
use crate::Result;
use crate::front::expand::Parts;
use crate::ir::{Atomic, AtomicOp, Builder, Op, Scalar, Subgroup, SubgroupOp, Type, Value};
use crate::spv::Instruction;

const BUFFERS: Semantics = Semantics::UNIFORM_MEMORY.union(Semantics::CROSS_WORKGROUP_MEMORY);
const MEMORIES: Semantics = BUFFERS.union(Semantics::WORKGROUP_MEMORY).union(Semantics::IMAGE_MEMORY);
const ONE_WAY: Semantics = Semantics::ACQUIRE.union(Semantics::RELEASE);

/// One order, and the kinds of memory that a compute kernel has. With no order, nothing is left.
fn canonical(given: Semantics, scope: Scope, can_acquire: bool, can_release: bool) -> Semantics {
    let both = Semantics::ACQUIRE_RELEASE | Semantics::SEQUENTIALLY_CONSISTENT;
    let acquires = can_acquire && given.intersects(Semantics::ACQUIRE | both);
    let releases = can_release && given.intersects(Semantics::RELEASE | both);
    let mut memory = given & (Semantics::WORKGROUP_MEMORY | Semantics::IMAGE_MEMORY);
    memory.set(Semantics::UNIFORM_MEMORY, given.intersects(BUFFERS));
    let order = match (acquires, releases) {
        _ if scope == Scope::Invocation => return Semantics::empty(),
        (false, false) => return Semantics::empty(),
        _ if given.contains(Semantics::SEQUENTIALLY_CONSISTENT) => Semantics::SEQUENTIALLY_CONSISTENT,
        (true, false) => Semantics::ACQUIRE | given & Semantics::MAKE_VISIBLE,
        (false, true) => Semantics::RELEASE | given & Semantics::MAKE_AVAILABLE,
        (true, true) => Semantics::ACQUIRE_RELEASE | given & (Semantics::MAKE_VISIBLE | Semantics::MAKE_AVAILABLE),
    };
    order | memory
}

fn weakened(given: Semantics) -> Semantics {
    if given.contains(Semantics::SEQUENTIALLY_CONSISTENT) {
        (given - Semantics::SEQUENTIALLY_CONSISTENT) | Semantics::ACQUIRE_RELEASE
    } else {
        given
    }
}

pub fn is_atomic(op: Spv) -> bool {
    (Spv::AtomicLoad..=Spv::AtomicXor).contains(&op)
        || matches!(
            op,
            Spv::AtomicFAddEXT
                | Spv::AtomicFMinEXT
                | Spv::AtomicFMaxEXT
                | Spv::AtomicFlagTestAndSet
                | Spv::AtomicFlagClear
        )
}

/// The subgroup operation that `op` means, and whether `op` has a scope operand.
pub fn subgroup_opcode(op: Spv) -> Option<(SubgroupOp, bool)> {
    use Spv::*;
    Some(match op {
        GroupAll => (SubgroupOp::All, true),
        GroupAny => (SubgroupOp::Any, true),
        GroupBroadcast => (SubgroupOp::Shuffle, true),
        GroupIAdd => (SubgroupOp::IAdd, true),
        GroupFAdd => (SubgroupOp::FAdd, true),
        GroupFMin => (SubgroupOp::FMin, true),
        GroupUMin => (SubgroupOp::UMin, true),
        GroupSMin => (SubgroupOp::SMin, true),
        GroupFMax => (SubgroupOp::FMax, true),
        GroupUMax => (SubgroupOp::UMax, true),
        GroupSMax => (SubgroupOp::SMax, true),
        SubgroupBallotKHR => (SubgroupOp::Ballot, false),
        SubgroupFirstInvocationKHR => (SubgroupOp::BroadcastFirst, false),
        SubgroupReadInvocationKHR | SubgroupShuffleINTEL => (SubgroupOp::Shuffle, false),
        SubgroupShuffleXorINTEL => (SubgroupOp::ShuffleXor, false),
        SubgroupAllKHR => (SubgroupOp::All, false),
        SubgroupAnyKHR => (SubgroupOp::Any, false),
        SubgroupAllEqualKHR => (SubgroupOp::AllEqual, false),
        _ => (SubgroupOp::from_spirv(op)?, true),
    })
}

impl Reader<'_, '_> {
    pub fn scope_at(&mut self, inst: &Instruction, at: usize) -> Result<Scope> {
        match Scope::from_u32(self.constant_at(inst, at)?) {
            Some(Scope::CrossDevice) => Ok(Scope::Device),
            Some(Scope::ShaderCallKHR) | None => Err(inst.malformed("has a scope that compute does not have")),
            Some(scope) => Ok(scope),
        }
    }

    fn semantics_at(&mut self, inst: &Instruction, at: usize) -> Result<Semantics> {
        let bits = self.constant_at(inst, at)?;
        let given = Semantics::from_bits(bits)
            .ok_or_else(|| inst.malformed(format_args!("has the unknown memory semantics {bits:#x}")))?;
        // Vulkan defines sequential consistency as acquire and release.
        Ok(if self.is_kernel { given } else { weakened(given) })
    }

    pub fn barrier(&mut self, inst: &Instruction) -> Result<()> {
        let at = usize::from(inst.op == Spv::ControlBarrier);
        let execution = (at == 1).then(|| self.scope_at(inst, 0)).transpose()?;
        if execution.is_some_and(|scope| !matches!(scope, Scope::Workgroup | Scope::Subgroup)) {
            return Err(self.unsupported("a barrier can hold only a workgroup or a subgroup"));
        }
        let memory = self.scope_at(inst, at)?;
        let mut given = self.semantics_at(inst, at + 1)?;
        if execution.is_some() {
            // OpenCL defines its barrier as a release and an acquire, whatever a translator writes.
            given = weakened(given);
        }
        if !self.b.program.vulkan_memory_model {
            // Old compilers name the memory and leave out the order, and give GLSL's `barrier()` neither.
            if self.is_kernel || !given.intersects(ONE_WAY) {
                given |= Semantics::ACQUIRE_RELEASE;
            }
            if !self.is_kernel && execution == Some(Scope::Workgroup) && !given.intersects(MEMORIES) {
                given |= Semantics::WORKGROUP_MEMORY;
            }
        }
        let orders_memory = given.intersects(MEMORIES);
        let semantics = if orders_memory { canonical(given, memory, true, true) } else { Semantics::empty() };
        if execution.is_some() || !semantics.is_empty() {
            self.b.emit(Op::Barrier { execution, memory, semantics }, Type::Void, &[]);
        }
        Ok(())
    }

    /// The old value, unless the instruction has no result.
    pub fn atomic(&mut self, inst: &Instruction) -> Result<Option<Val>> {
        use Spv::*;
        let result = (!matches!(inst.op, AtomicStore | AtomicFlagClear)).then(|| self.type_at(inst, 0)).transpose()?;
        let at = if result.is_some() { 2 } else { 0 };
        let (pointer, texel) = (self.pointer_at(inst, at)?, self.pointed_texel(inst.word(at)?)?);
        if texel.is_none() && matches!(pointer.ty.kind, Kind::Pointer { class: StorageClass::Image, .. }) {
            return Err(self.unsupported("its pointer must come straight from an OpImageTexelPointer"));
        }
        // The translator gives OpenCL 1.2's atomics workgroup scope, though they are atomic across the device.
        let scope = if self.is_kernel { Scope::Device } else { self.scope_at(inst, at + 1)? };
        let mut given = self.semantics_at(inst, at + 2)?;
        if matches!(inst.op, AtomicCompareExchange | AtomicCompareExchangeWeak) {
            // One order serves both outcomes, so it must be the stronger.
            given |= self.semantics_at(inst, at + 3)?;
        }
        let ty = result.as_ref().and_then(|ty| ty.single()).unwrap_or(Type::Void);
        let (op, mut values): (AtomicOp, Parts) = match inst.op {
            AtomicLoad => (AtomicOp::Load, Parts::new()),
            AtomicIIncrement => (AtomicOp::IAdd, [self.b.constant(ty, 1)].into()),
            AtomicIDecrement => (AtomicOp::ISub, [self.b.constant(ty, 1)].into()),
            AtomicFlagTestAndSet => (AtomicOp::Exchange, [self.b.u32(1)].into()),
            AtomicFlagClear => (AtomicOp::Store, [self.b.u32(0)].into()),
            AtomicCompareExchange | AtomicCompareExchangeWeak => {
                (AtomicOp::CompareExchange, [self.single_at(inst, at + 4)?, self.single_at(inst, at + 5)?][..].into())
            }
            op => {
                let op = AtomicOp::from_spirv(op).ok_or_else(|| inst.malformed("is not an atomic"))?;
                (op, [self.single_at(inst, at + 3)?].into())
            }
        };
        let mut accessed = values.first().map_or(ty, |&value| self.b.ty(value));
        if op.combiner().is_none() {
            accessed = accessed.to_int();
            for value in values.iter_mut() {
                *value = self.b.bits(*value);
            }
        }
        if accessed.scalar().bits() < 32 || accessed.lanes() > 1 {
            return Err(self.unsupported("atomics work on 32- and 64-bit scalars"));
        }
        let semantics = canonical(given, scope, op != AtomicOp::Store, op != AtomicOp::Load);
        let atomic = Atomic { op, scope, semantics: semantics | given & Semantics::VOLATILE };
        let given_back = if result.is_some() { accessed } else { Type::Void };
        let old = match texel {
            Some(texel) => self.texel_atomic(atomic, given_back, texel, &values),
            None => self.b.emit(Op::Atomic(atomic), given_back, &[&pointer.parts[..1], &values].concat()),
        };
        let Some(result) = result else { return Ok(None) };
        let old = if inst.op == AtomicFlagTestAndSet {
            self.b.with_constant(Builder::ne, old, 0)
        } else {
            self.b.bitcast(old, ty)
        };
        self.typed(inst, result, [old].into()).map(Some)
    }

    pub fn subgroup(&mut self, inst: &Instruction, op: SubgroupOp, has_scope: bool) -> Result<Val> {
        use SubgroupOp::*;
        let result = self.type_at(inst, 0)?;
        if has_scope && self.scope_at(inst, 2)? != Scope::Subgroup {
            return Err(self.unsupported("only a subgroup can perform it"));
        }
        let mut at = 2 + usize::from(has_scope);
        let is_arithmetic = op.combiner().is_some();
        let has_operation = is_arithmetic || op == BallotBitCount;
        let operation = has_operation.then(|| inst.enumerant(at, GroupOperation::from_u32)).transpose()?;
        at += usize::from(has_operation);
        let cluster_at = match op {
            Rotate if inst.operands.len() > at + 2 => Some(at + 2),
            _ => (operation == Some(GroupOperation::ClusteredReduce)).then_some(at + 1),
        };
        let cluster = cluster_at.map(|at| self.constant_at(inst, at)).transpose()?.map(|size| size.min(255) as u8);
        let subgroup = Op::Subgroup(Subgroup { op, operation, cluster });
        let second =
            (at + 1 < cluster_at.unwrap_or(inst.operands.len())).then(|| self.single_at(inst, at + 1)).transpose()?;
        let second = second.map(|index| self.b.resize(index, Scalar::I32));
        if op == QuadSwap && second.and_then(|direction| self.b.program.constant(direction)).is_none_or(|d| d > 2) {
            return Err(inst.malformed("needs the constant direction 0, 1 or 2"));
        }
        let types = self.part_types(&result)?;
        let counts = matches!(op, BallotBitCount | BallotFindLSB | BallotFindMSB);
        let emit = |b: &mut Builder, ty: Type, first: Option<Value>| {
            let args: Parts = first.into_iter().chain(second).collect();
            let value = b.emit(subgroup, if counts { Type::I32 } else { ty }, &args);
            if counts { b.resize(value, ty.scalar()) } else { value }
        };
        let parts = match op {
            Elect => [emit(&mut self.b, Type::BOOL, None)].into(),
            _ => {
                let value = self.value_at(inst, at)?;
                if value.parts.len() != types.len() {
                    return Err(self.unsupported("its operand and its result have different lengths"));
                }
                types.iter().zip(value.parts).map(|(&ty, part)| emit(&mut self.b, ty, Some(part))).collect()
            }
        };
        self.typed(inst, result, parts)
    }
}
