//! A program in the form that the interpreter runs: a flat list of scalar steps over registers.
//!
//! A register holds one scalar for each lane, a lane being an invocation of the workgroup. A vector is several
//! registers. A pointer is two: the index of a region, and a byte offset from that region's start.

mod allocate;
mod decode;
pub mod formula;
mod regions;
mod values;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirv::{MemorySemantics, Scope};

pub use self::decode::decode;
use self::formula::{Formula, Routine};
pub use self::regions::{Backing, Regions};
use crate::ir::{Atomic, OriginId, Program, Scalar, Space, Subgroup};

pub struct Code {
    pub program: Arc<Program>,
    pub steps: Vec<Step>,
    pub registers: Vec<RegisterDecl>,
    pub switches: Vec<Switch>,
    /// Where each function starts, each before its callers, and last of all the entry point.
    pub starts: Vec<usize>,
    pub regions: Regions,
    /// Invocations in a workgroup.
    pub lanes: usize,
    pub subgroup_size: usize,
    /// Whether the code may use physical addresses.
    pub physical: bool,
    /// Whether it converts between pointers and 32-bit integers.
    pub takes_narrow_addresses: bool,
    pub has_wide_atomics: bool,
    /// How many consecutive lanes must stay converged: a subgroup if the code could tell, and else one.
    pub lockstep_lanes: usize,
}

/// An index into [`Code::registers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(u32);

impl Reg {
    /// A 64-bit zero. It also stands for an operand or a result that a step lacks.
    pub const ZERO: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub struct RegisterDecl {
    /// Whether it holds 64 bits a lane, and not 32.
    pub wide: bool,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    /// The result of a step.
    Temporary,
    /// What [`Action::Set`] last put there.
    Local,
    Constant(u64),
    /// A constant for each lane.
    PerLane(Vec<u32>),
    WorkgroupId(usize),
    WorkgroupCount(usize),
}

#[derive(Clone, Copy)]
pub struct Step {
    pub action: Action,
    /// Never one of `args`.
    pub out: Reg,
    pub args: [Reg; 5],
    pub origin: OriginId,
}

/// Operands are written in brackets, and places in the code are indices of steps.
#[derive(Clone, Copy)]
pub enum Action {
    Compute(Formula, Routine),
    /// `[value]`: writes a local, in the active lanes only.
    Set,
    /// Zero, as the bytes at this offset of a region, which nothing has written.
    Unwritten {
        region: u32,
        offset: u32,
        scalar: Scalar,
    },
    /// Zeroes the active lanes' copies of this region.
    Clear(u32),
    /// `[x, y, z, level, inside]`: tells the checker of a texel in this region.
    Visit {
        region: u32,
        writes: bool,
    },
    /// `[region, offset]`, or `[integer]`.
    Query(Query),
    /// `[region, offset]`.
    Load(ScalarAccess),
    /// `[region, offset, value]`.
    Store(ScalarAccess),
    /// `[region, offset, value, comparator]`.
    Atomic(ScalarAccess, Atomic),
    Subgroup(SubgroupStep),
    Barrier(Barrier),
    Jump(usize),
    /// `[condition]`.
    JumpUnless(usize),
    /// `[selector]`: jumps as this one of [`Code::switches`] says.
    Switch(usize),
    /// The last step of a loop, and the only jump backwards. A loop that `polls` may be waiting for another lane.
    Repeat {
        start: usize,
        polls: bool,
    },
    /// Runs the function that starts here until all of the active lanes have returned.
    Call(usize),
    /// Leaves the function, or ends the lanes.
    Return,
    /// An instruction that the CPU device refuses before it decodes any.
    Unreachable,
}

#[derive(Clone, Copy)]
pub enum Query {
    ToInteger { wide: bool },
    RegionOfInteger { wide: bool },
    OffsetOfInteger { wide: bool },
    PointsInto(Space),
    ArrayLength { offset: u32, stride: u32 },
}

#[derive(Clone, Copy)]
pub struct ScalarAccess {
    pub scalar: Scalar,
    /// Bytes to add to the offset.
    pub displacement: u64,
    pub volatile: bool,
}

#[derive(Clone, Copy)]
pub struct SubgroupStep {
    pub subgroup: Subgroup,
    /// The type of the first operand.
    pub scalar: Scalar,
    /// Which 32 bits of a ballot the step gives.
    pub word: u8,
}

#[derive(Clone, Copy)]
pub struct Barrier {
    pub execution: Option<Scope>,
    pub memory: Scope,
    pub semantics: MemorySemantics,
}

impl Barrier {
    /// Whether it waits for the whole workgroup. The lanes of a subgroup run together, so they never need to wait.
    pub fn joins_workgroup(self) -> bool {
        !matches!(self.execution, None | Some(Scope::Subgroup | Scope::Invocation))
    }
}

#[derive(Default)]
pub struct Switch {
    pub cases: FxHashMap<u32, usize>,
    pub default: usize,
}

/// The `LocalInvocationId` of a lane, in a workgroup of this size.
pub fn local_id([x, y, _]: [u32; 3], lane: u32) -> [u32; 3] {
    [lane % x, lane / x % y, lane / x / y]
}
