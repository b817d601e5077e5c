//! An invocation's place in the dispatch, barriers, and typed subgroup operations.

use spirv::{BuiltIn, Capability, MemorySemantics, Op as Spv, Scope};

use super::data::{Data, Lanes, Vec3, Vec4};
use super::{Operand, Val};
use crate::builder::{Builder, Combine, Span, Value, mistake};

macro_rules! builtins {
    ($($(#[$doc:meta])* $name:ident: $ty:ty = $builtin:ident $(, $capability:ident)?;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> Val<'_, $ty> {
            $(self.state.borrow_mut().asm.require(Capability::$capability);)?
            self.wrap(<$ty>::ty(self).map(|ty| self.builtin(BuiltIn::$builtin, ty)))
        }
    )*};
}

impl Builder {
    builtins! {
        /// The invocation's position in the dispatch.
        global_id: Vec3<u32> = GlobalInvocationId;
        /// The invocation's position in its workgroup.
        local_id: Vec3<u32> = LocalInvocationId;
        /// The invocation's number in its workgroup, with x counting fastest.
        local_index: u32 = LocalInvocationIndex;
        /// The workgroup's position in the dispatch.
        workgroup_id: Vec3<u32> = WorkgroupId;
        /// The number of workgroups in the dispatch, along each axis.
        workgroup_count: Vec3<u32> = NumWorkgroups;
        /// The number of lanes in a subgroup.
        subgroup_size: u32 = SubgroupSize, GroupNonUniform;
        /// The invocation's lane in its subgroup.
        subgroup_lane: u32 = SubgroupLocalInvocationId, GroupNonUniform;
        /// The subgroup's number in its workgroup.
        subgroup_id: u32 = SubgroupId, GroupNonUniform;
        /// The number of subgroups in a workgroup.
        subgroup_count: u32 = NumSubgroups, GroupNonUniform;
    }

    /// The number of invocations in a workgroup, along each axis, of the entry point that is being written. Outside every
    /// entry point, asking is a mistake.
    #[track_caller]
    pub fn workgroup_size(&self) -> [u32; 3] {
        let size = self.state.borrow().function.workgroup_size;
        self.keep(size.ok_or_else(|| mistake("only an entry point has a workgroup size"))).unwrap_or([1; 3])
    }

    /// Waits for the whole workgroup, and makes its writes to workgroup memory visible within it.
    #[track_caller]
    pub fn barrier(&self) {
        self.synchronize(MemorySemantics::WORKGROUP_MEMORY);
    }

    /// As [`Builder::barrier`], for its writes to storage buffers too.
    #[track_caller]
    pub fn storage_barrier(&self) {
        let memory = MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::UNIFORM_MEMORY;
        self.synchronize(memory);
    }

    /// As [`Builder::storage_barrier`], and orders storage images too.
    #[track_caller]
    pub fn image_barrier(&self) {
        self.synchronize(
            MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::UNIFORM_MEMORY | MemorySemantics::IMAGE_MEMORY,
        );
    }

    #[track_caller]
    fn synchronize(&self, memory: MemorySemantics) {
        let literals =
            [Scope::Workgroup as u32, Scope::Workgroup as u32, (memory | MemorySemantics::ACQUIRE_RELEASE).bits()];
        let operands = literals.map(|literal| self.state.borrow_mut().word(literal));
        let written = self.state.borrow_mut().effect(Spv::ControlBarrier, &operands);
        self.keep(written);
    }

    /// True in exactly one of the subgroup's active invocations.
    #[track_caller]
    pub fn subgroup_elect(&self) -> Val<'_, bool> {
        let scope = self.subgroup_scope(Capability::GroupNonUniform);
        self.wrap(bool::ty(self).and_then(|ty| self.emit(Spv::GroupNonUniformElect, ty, &[scope])))
    }
}

impl<'b, T: Lanes> Val<'b, T> {
    /// Combines the values of the subgroup's active invocations.
    #[track_caller]
    pub fn subgroup(self, combine: Combine, span: Span) -> Self {
        self.builder().wrap(Value::from(self).subgroup(combine, span))
    }

    /// The value of the active invocation in this lane.
    #[track_caller]
    pub fn subgroup_shuffle(self, lane: impl Operand<'b, u32>) -> Self {
        self.builder().wrap(Value::from(self).subgroup_shuffle(lane.to_val(self.builder()).into()))
    }

    /// The value of the active invocation in the lowest lane.
    #[track_caller]
    pub fn subgroup_first(self) -> Self {
        self.builder().wrap(Value::from(self).subgroup_first())
    }
}

impl<'b> Val<'b, bool> {
    /// 128 bits, set for each lane of the subgroup that is active and in which this is true.
    #[track_caller]
    pub fn subgroup_ballot(self) -> Val<'b, Vec4<u32>> {
        let b = self.builder();
        let scope = b.subgroup_scope(Capability::GroupNonUniformBallot);
        b.wrap(
            Vec4::<u32>::ty(b).and_then(|ty| b.emit(Spv::GroupNonUniformBallot, ty, &[scope, b.id_of(self.into())?])),
        )
    }
}
