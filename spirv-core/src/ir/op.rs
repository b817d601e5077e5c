//! Operations, and what each one means. Operands are written in brackets.

use std::sync::Arc;

use spirv::{BuiltIn, GroupOperation, MemorySemantics, Scope};
pub use spirv::{GlslStd450Op as GlOp, Op as SpvOp};

use super::arena::key;
use super::{Local, Shape, Space, Var};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A scalar's bits, zero-extended. Of a pointer or an opaque type: null.
    Constant(u64),
    /// `[scalar constants]`. Like those, it stands in no statement.
    ConstantVector,
    /// `[one scalar for each lane]`.
    Construct,
    /// `[vector]`: one lane.
    Extract(u8),

    /// A core instruction that works lane by lane. [`verify`](super::verify) lists the opcodes and their types.
    ///
    /// They differ from SPIR-V's in that a shift's count has the type of its value; `Select` also chooses between
    /// pointers and between opaque values; `BitCount` and `BitReverse` take only 32 bits; and `IAddCarry`,
    /// `ISubBorrow`, `UMulExtended` and `SMulExtended` give only their second result. `Bitcast` may change the number
    /// of lanes, and `Dot` sums them.
    Alu(SpvOp),
    /// One of the few `GLSL.std.450` instructions that the reader does not expand; `verify` lists them. Transcendental
    /// ones may take 64-bit floats, which not every target can compute.
    Math(GlOp),
    /// `[a, b]`: the 32-bit dot product of the four bytes in each of two 32-bit scalars.
    PackedDot { a_signed: bool, b_signed: bool },

    /// An input: 32-bit integers, with as many lanes as Vulkan gives it. Never `WorkgroupSize`, which is a constant.
    Builtin(BuiltIn),
    /// The value last set. Some `Set` must come first on every path that runs.
    Get(Local),
    /// `[value]`.
    Set(Local),
    /// Zero, as what these bytes of a variable hold before anything writes them. The checker reports its use.
    /// Only the CPU device sees it: for a GPU it becomes the constant.
    Unwritten { var: Var, offset: u32 },
    /// Puts a private variable back to zeros that nothing has written, as at the start of an invocation.
    Clear(Var),

    /// A pointer to a variable's first byte. `[element]` if the variable is an array of descriptors.
    ///
    /// This and the next six operations are gone after `retype_memory`.
    Address(Var),
    /// `[pointer, index]`: the pointer plus `index * stride` bytes. The index is a signed integer of any width.
    /// The sum is exact: it never wraps back into the variable.
    Offset { stride: u32, bound: Bound },
    /// `[pointer]`: a 32- or 64-bit integer. Null gives zero, distinct bytes give distinct integers, and arithmetic on
    /// the integer moves the pointer within its variable.
    ToInteger,
    /// `[integer]`: the pointer that gave it, or else the physical address.
    FromInteger,
    /// `[pointer, pointer]`: whether they point at the same byte.
    PointersEqual,
    /// `[pointer]`: whether it points into this kind of memory. A physical address counts as `Storage`.
    PointsInto(Space),
    /// `[pointer]`: how many whole elements lie between `offset` bytes into its buffer and the end of the bound range.
    ArrayLength { offset: u32, stride: u32 },

    /// `[index, limit]`: whether the index is below the limit, both unsigned. It is a guard, so `guard_bounds` drops it
    /// where it cannot fail, and makes it a comparison where it can.
    InBounds,
    /// `[indices]`: a pointer to a scalar, vector or opaque value, by a path of 32-bit indices through the variable's
    /// shape, after the element if the variable is an array of descriptors. A struct's index is a constant.
    ///
    /// After `retype_memory`, every pointer is this or [`Op::Physical`], has the type that is accessed, and is used
    /// only by a later access in its own list.
    Element(Var),
    /// `[64-bit address]`, or `[vec2<i32>]` once 64-bit integers are emulated: a pointer to whatever is accessed.
    Physical,
    /// The length of the run-time array that ends the variable's shape. `[element]` if it is an array of descriptors.
    Length(Var),
    /// The size in bytes of the variable's bound range, where the launcher supplies it. Gone after `bind_interface`.
    ByteSize(Var),
    /// The address of the variable's bound range, which the launcher supplies. Gone after `bind_interface`.
    BufferAddress(Var),
    /// Where the variable's range starts within those that overlap it, in words. Gone after `bind_interface`.
    FirstWord(Var),

    /// `[pointer]`: a number, a vector of numbers or an opaque value. Memory never holds booleans or pointers.
    Load(AccessFlags),
    /// `[pointer, value]`.
    Store(AccessFlags),
    /// `[pointer]` for a load, `[pointer, value, comparator]` for a compare-exchange, else `[pointer, value]`. All but
    /// a store give the old value.
    Atomic(Atomic),
    /// A control barrier among the invocations of `execution`, or with `None` only a memory barrier.
    Barrier { execution: Option<Scope>, memory: Scope, semantics: MemorySemantics },
    /// The operands of the `OpGroupNonUniform*` instruction, without its scope, group operation and cluster size. An
    /// index, a mask or a delta is a 32-bit scalar.
    Subgroup(Subgroup),

    /// An instruction that no pass models. It has effects, is convergent, and can be written only for Vulkan.
    Opaque(OpaqueId),
    /// Stands where the reader found an error. The module is refused only if this survives the removal of dead code.
    Refusal(RefusalId),
}

impl Op {
    pub fn is_constant(self) -> bool {
        matches!(self, Self::Constant(_) | Self::ConstantVector)
    }

    /// Whether the instruction must stay even if its result is unused.
    pub fn has_effects(self) -> bool {
        match self {
            Self::Load(flags) => flags.volatile,
            Self::Set(_) | Self::Clear(_) | Self::Store(_) | Self::Atomic(_) | Self::Barrier { .. } => true,
            Self::Opaque(_) | Self::Refusal(_) => true,
            _ => false,
        }
    }

    /// Whether its meaning depends on which invocations run it together.
    pub fn is_convergent(self) -> bool {
        matches!(self, Self::Barrier { execution: Some(_), .. } | Self::Subgroup(_) | Self::Opaque(_))
    }

    /// The variable that the instruction names.
    pub fn variable(self) -> Option<Var> {
        match self {
            Self::Address(var) | Self::Element(var) | Self::Length(var) => Some(var),
            Self::ByteSize(var) | Self::BufferAddress(var) | Self::FirstWord(var) | Self::Clear(var) => Some(var),
            _ => None,
        }
    }
}

/// What the index of an [`Op::Offset`] must stay within. If it does not, the pointer *strays*: a store or an atomic
/// through it changes nothing, and what a load gives is unspecified.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bound {
    /// Pointer arithmetic, which only the variable bounds. It forgets that the pointer strayed, since a pointer may
    /// rest past the end of an array and step back.
    Variable,
    /// The constant offset of a member, which cannot stray.
    Member,
    /// An array or a vector of this length.
    Array(u32),
    /// An array that runs to the end of its variable or bound range. The index must not be negative.
    Tail,
}

impl Bound {
    pub fn admits(self, index: i64) -> bool {
        match self {
            Self::Variable | Self::Member => true,
            Self::Array(length) => (0..length.into()).contains(&index),
            Self::Tail => index >= 0,
        }
    }

    /// Whether a pointer strays after this step, given whether it did before.
    pub fn strays_after(self, index: i64, strayed: bool) -> bool {
        self != Self::Variable && (strayed || !self.admits(index))
    }
}

/// What a float instruction owes to infinities, NaNs and signed zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Specials {
    /// The maths functions give C's results. A driver may still fold plain arithmetic as if there were none.
    #[default]
    Contract,
    /// The module asks for IEEE 754's results from all arithmetic.
    Ieee,
    /// The module's fast-math flags, or the formula that emitted the instruction, rule them out.
    Waived,
}

/// What a load or a store asks for beyond its value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AccessFlags {
    pub volatile: bool,
    pub nontemporal: bool,
    /// The Vulkan memory model's `NonPrivatePointer`.
    pub non_private: bool,
    /// The Vulkan memory model's `MakePointerVisible` on a load, or `MakePointerAvailable` on a store.
    pub coherent: Option<Scope>,
    /// The address is promised to be a multiple of two to this power. The reader gives at least the scalar's own
    /// alignment, unless the module says less.
    pub align_log2: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Atomic {
    /// `AtomicLoad`, `Store`, `Exchange`, `CompareExchange` (strong), `IAdd`, `ISub`, `SMin`, `UMin`, `SMax`, `UMax`,
    /// `And`, `Or` or `Xor` on integers; `AtomicFAddEXT`, `FMinEXT` or `FMaxEXT` on floats.
    pub op: SpvOp,
    pub scope: Scope,
    pub semantics: MemorySemantics,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subgroup {
    /// A core `OpGroupNonUniform*` opcode, or `GroupNonUniformRotateKHR`.
    pub op: SpvOp,
    /// For the arithmetic opcodes and `BallotBitCount`.
    pub operation: Option<GroupOperation>,
    /// For a clustered reduction or rotation: a power of two.
    pub cluster: Option<u8>,
}

key! {
    /// An index into [`Program::opaque`](super::Program::opaque).
    OpaqueId
}
key! {
    /// An index into [`Program::refusals`](super::Program::refusals).
    RefusalId
}

/// An instruction or a type that is written back as it was read.
#[derive(Clone, Debug)]
pub struct Opaque {
    pub opcode: SpvOp,
    /// The declared type of an instruction's result.
    pub result: Option<Arc<Shape>>,
    pub operands: Vec<OpaqueOperand>,
}

#[derive(Clone, Debug)]
pub enum OpaqueOperand {
    Literal(u32),
    /// A 32-bit integer constant, by id.
    Constant(u32),
    Type(Arc<Shape>),
    /// The instruction's next operand, with its declared type.
    Value(Arc<Shape>),
    /// The instruction's next operand, a pointer, with the declared type of what it points at.
    Pointer(Arc<Shape>),
    /// The image or sampler that the instruction's next operand points at, with the type that is wanted of it.
    Handle(Arc<Shape>),
    /// The sampled image of this type that the next two operands, which point at an image and a sampler, make.
    Sampled(Arc<Shape>),
}

impl OpaqueOperand {
    pub fn as_type(&self) -> Option<&Shape> {
        if let Self::Type(shape) = self { Some(shape) } else { None }
    }
}

impl Opaque {
    /// What each of the instruction's IR operands is.
    pub fn arguments(&self) -> impl Iterator<Item = &OpaqueOperand> {
        self.operands.iter().flat_map(|operand| {
            let count = match operand {
                OpaqueOperand::Literal(_) | OpaqueOperand::Constant(_) | OpaqueOperand::Type(_) => 0,
                OpaqueOperand::Sampled(_) => 2,
                _ => 1,
            };
            std::iter::repeat_n(operand, count)
        })
    }
}
