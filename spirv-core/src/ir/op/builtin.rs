//! The inputs of an invocation.

use crate::ir::{Scalar, Type};

/// Each is 32-bit integers, and means what it does in Vulkan. The workgroup's size is a constant, not one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    GlobalInvocationId,
    LocalInvocationId,
    LocalInvocationIndex,
    WorkgroupId,
    NumWorkgroups,
    SubgroupSize,
    SubgroupLocalInvocationId,
    SubgroupId,
    NumSubgroups,
    SubgroupEqMask,
    SubgroupGeMask,
    SubgroupGtMask,
    SubgroupLeMask,
    SubgroupLtMask,
}

impl Builtin {
    pub fn ty(self) -> Type {
        use Builtin::*;
        let lanes = match self {
            LocalInvocationIndex | SubgroupSize | SubgroupLocalInvocationId | SubgroupId | NumSubgroups => 1,
            GlobalInvocationId | LocalInvocationId | WorkgroupId | NumWorkgroups => 3,
            SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => 4,
        };
        Type::Data(Scalar::I32, lanes)
    }

    pub fn needs_subgroups(self) -> bool {
        use Builtin::*;
        !matches!(self, GlobalInvocationId | LocalInvocationId | LocalInvocationIndex | WorkgroupId | NumWorkgroups)
    }
}
