//! The operations: what each one means, and the table that says how passes must treat it.
//!
//! Operands are written in brackets. [`Alu`], [`Math`], [`AtomicOp`], [`SubgroupOp`] and [`Builtin`] have tables of
//! their own.

mod arithmetic;
mod attributes;
mod builtin;
mod image;
mod opcodes;
mod signature;
mod synchronization;

use std::ops::RangeInclusive;

use spirv::{MemorySemantics, Scope};

pub use self::arithmetic::{Alu, Math, Traits};
pub use self::attributes::{AccessFlags, Bound, Specials};
pub use self::builtin::Builtin;
pub use self::image::{Handle, ImageArgs, ImageKind, ImageOp};
pub use self::signature::Class;
pub use self::synchronization::{Atomic, AtomicOp, Subgroup, SubgroupOp};
use super::{FormatId, Func, Local, MatrixOp, OpaqueId, Phase, RefusalId, Space, StageOp, Var};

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

    /// Arithmetic, a comparison or a conversion.
    Alu(Alu),
    /// A function of the maths library.
    Math(Math),
    /// `[a, b]`: the 32-bit dot product of the four bytes in each of two 32-bit scalars.
    PackedDot { a_signed: bool, b_signed: bool },

    /// An input of the invocation.
    Builtin(Builtin),
    /// The value last set. Some `Set` must come first on every path that runs.
    Get(Local),
    /// `[value]`.
    Set(Local),
    /// Zero, as what these bytes of a variable hold before anything writes them. The checker reports its use.
    /// Only the CPU device sees it: for a GPU it becomes the constant.
    Unwritten { var: Var, offset: u32 },
    /// Puts a private variable back to zeros that nothing has written, as at the start of an invocation.
    Clear(Var),
    /// Runs a function. Its arguments and results travel in locals; see [`Role`](super::Role).
    Call(Func),

    /// A pointer to a variable's first byte. `[element]` if the variable is an array of descriptors.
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
    /// The size in bytes of the variable's bound range, where the launcher supplies it.
    ByteSize(Var),
    /// The address of the variable's bound range, which the launcher supplies.
    BufferAddress(Var),
    /// Where the variable's range starts within those that overlap it, in words.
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
    /// An operation of the active invocations of a subgroup.
    Subgroup(Subgroup),
    /// An operation on cooperative matrices.
    Matrix(MatrixOp),
    /// An operation of a vertex or a fragment shader.
    Stage(StageOp),

    /// An image or a sampler, as the operand of an [`Op::Image`] that follows in the same list. `[element]` if the
    /// variable is an array of them.
    Handle(Var),
    /// An operation on an image. [`ImageArgs`] names its operands.
    Image(ImageOp),
    /// `[x, y, z, level, inside]`: tells the checker which texel of this emulated image is accessed next, or would be if
    /// it were inside. Only the CPU device sees it.
    Visit { var: Var, writes: bool },

    /// `[each lane of each number in the format]`, as scalars of 32 or 64 bits.
    Print(FormatId),
    /// An instruction that no pass models. It has effects, is convergent, and can be written only for Vulkan.
    Opaque(OpaqueId),
    /// Stands where the reader found an error. The module is refused only if this survives the removal of dead code.
    Refusal(RefusalId),
}

/// What an instruction does besides giving its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing: equal operands give equal results throughout an invocation.
    Pure,
    /// Its result depends on where it stands, but it may go if that is unused.
    Reads,
    /// It must stay.
    Writes,
}

/// One line of the table of operations. The rules for types are in `typing`.
pub struct Row {
    /// As the printer spells it.
    pub name: &'static str,
    /// The name of each operand. The last may be missing or repeated.
    pub operands: &'static [&'static str],
    pub effect: Effect,
    /// Whether its meaning depends on which invocations run it together.
    pub convergent: bool,
    /// The phases in which a program may hold it.
    pub phases: RangeInclusive<Phase>,
}

impl Op {
    #[inline(always)]
    pub fn row(self) -> Row {
        use Effect::{Pure, Reads, Writes};
        const ALWAYS: RangeInclusive<Phase> = Phase::Read..=Phase::Structured;
        const UNTIL_RESOLVED: RangeInclusive<Phase> = Phase::Read..=Phase::Checked;
        const UNTIL_TYPED: RangeInclusive<Phase> = Phase::Read..=Phase::Resolved;
        const ONCE_TYPED: RangeInclusive<Phase> = Phase::Typed..=Phase::Structured;
        const ONCE_RESOLVED: RangeInclusive<Phase> = Phase::Resolved..=Phase::Structured;
        const UNTIL_BOUND: RangeInclusive<Phase> = Phase::Resolved..=Phase::Guarded;

        let (name, operands, effect, phases): (_, &[&str], _, _) = match self {
            Self::Constant(_) => ("constant", &[], Pure, ALWAYS),
            Self::ConstantVector => ("constant", &["lane"], Pure, ALWAYS),
            Self::Construct => ("construct", &["lane"], Pure, ALWAYS),
            Self::Extract(_) => ("extract", &["vector"], Pure, ALWAYS),
            Self::Alu(op) => (op.name(), op.operands(), Pure, ALWAYS),
            Self::Math(op) => (op.name(), op.operands(), Pure, ALWAYS),
            Self::PackedDot { .. } => ("packed_dot", &["a", "b"], Pure, ALWAYS),

            Self::Builtin(_) => ("builtin", &[], Pure, ALWAYS),
            Self::Get(_) => ("get", &[], Reads, ALWAYS),
            Self::Set(_) => ("set", &["value"], Writes, ALWAYS),
            Self::Unwritten { .. } => ("unwritten", &[], Reads, Phase::Read..=Phase::Checked),
            Self::Clear(_) => ("clear", &[], Writes, ALWAYS),
            Self::Call(_) => ("call", &[], Writes, ALWAYS),

            Self::Address(_) => ("address", &["descriptor"], Pure, UNTIL_TYPED),
            Self::Offset { .. } => ("offset", &["base", "index"], Pure, UNTIL_TYPED),
            Self::ToInteger => ("to_integer", &["pointer"], Pure, UNTIL_RESOLVED),
            Self::FromInteger => ("from_integer", &["address"], Pure, UNTIL_RESOLVED),
            Self::PointersEqual => ("pointers_equal", &["a", "b"], Pure, UNTIL_RESOLVED),
            Self::PointsInto(_) => ("points_into", &["pointer"], Pure, UNTIL_RESOLVED),
            Self::ArrayLength { .. } => ("array_length", &["pointer"], Pure, UNTIL_TYPED),

            Self::InBounds => ("in_bounds", &["index", "limit"], Pure, Phase::Resolved..=Phase::Typed),
            Self::Element(_) => ("element", &["index"], Pure, ONCE_TYPED),
            Self::Physical => ("physical", &["address"], Pure, ONCE_RESOLVED),
            Self::Length(_) => ("length", &["descriptor"], Pure, ONCE_TYPED),
            Self::ByteSize(_) => ("byte_size", &[], Pure, UNTIL_BOUND),
            Self::BufferAddress(_) => ("buffer_address", &[], Pure, UNTIL_BOUND),
            Self::FirstWord(_) => ("first_word", &[], Pure, UNTIL_BOUND),

            Self::Load(flags) => ("load", &["pointer"], if flags.volatile { Writes } else { Reads }, ALWAYS),
            Self::Store(_) => ("store", &["pointer", "value"], Writes, ALWAYS),
            Self::Atomic(_) => ("atomic", &["pointer", "value", "comparator"], Writes, ALWAYS),
            Self::Barrier { .. } => ("barrier", &[], Writes, ALWAYS),
            Self::Subgroup(_) => ("subgroup", &["value", "index"], Reads, ALWAYS),
            Self::Matrix(op) => {
                let (name, operands) = op.spelling();
                let effect = if let MatrixOp::Store(_) = op { Writes } else { Reads };
                (name, operands, effect, Phase::Read..=Phase::Checked)
            }
            Self::Stage(op) => (op.row().0, op.row().1, op.row().2, ALWAYS),

            Self::Handle(_) => ("handle", &["descriptor"], Pure, Phase::Checked..=Phase::Structured),
            Self::Image(op) => (op.name(), &["image"], op.effect(), ALWAYS),
            Self::Visit { .. } => {
                ("visit", &["x", "y", "z", "level", "inside"], Writes, Phase::Checked..=Phase::Checked)
            }

            Self::Print(_) => ("print", &["value"], Writes, ALWAYS),
            Self::Opaque(_) => ("opaque", &["operand"], Writes, ALWAYS),
            Self::Refusal(_) => ("refusal", &[], Writes, Phase::Read..=Phase::Inlined),
        };
        let convergent = matches!(
            self,
            Self::Barrier { execution: Some(_), .. } | Self::Subgroup(_) | Self::Matrix(_) | Self::Opaque(_)
        ) || self.takes_derivatives();
        Row { name, operands, effect, convergent, phases }
    }

    /// Whether it uses values of the other invocations of its quad.
    #[inline]
    pub fn takes_derivatives(self) -> bool {
        matches!(self, Self::Stage(StageOp::Derivative(..) | StageOp::Interpolate { .. }))
            || matches!(self, Self::Image(op) if op.takes_derivatives())
    }

    pub fn is_constant(self) -> bool {
        matches!(self, Self::Constant(_) | Self::ConstantVector)
    }

    /// Whether it is a load, a store or an atomic.
    pub fn is_access(self) -> bool {
        matches!(self, Self::Load(_) | Self::Store(_) | Self::Atomic(_))
    }

    /// Whether the instruction must stay even if its result is unused.
    pub fn has_effects(self) -> bool {
        self.row().effect == Effect::Writes
    }

    pub fn is_convergent(self) -> bool {
        self.row().convergent
    }

    /// Whether it is arithmetic with any of `traits`.
    #[inline]
    pub fn is(self, traits: Traits) -> bool {
        match self {
            Self::Alu(op) => op.traits().intersects(traits),
            Self::Math(op) => op.traits().intersects(traits),
            _ => false,
        }
    }

    /// The variable that the instruction names.
    pub fn variable(self) -> Option<Var> {
        match self {
            Self::Address(var) | Self::Element(var) | Self::Length(var) => Some(var),
            Self::Handle(var) | Self::Visit { var, .. } => Some(var),
            Self::ByteSize(var) | Self::BufferAddress(var) | Self::FirstWord(var) | Self::Clear(var) => Some(var),
            _ => None,
        }
    }
}

/// The pattern of the operations that no writer meets: constants stand in no statement, and the rest are lowered.
macro_rules! lowered {
    () => {
        Op::Constant(_)
            | Op::ConstantVector
            | Op::Unwritten { .. }
            | Op::Address(_)
            | Op::Offset { .. }
            | Op::ToInteger
            | Op::FromInteger
            | Op::PointersEqual
            | Op::PointsInto(_)
            | Op::ArrayLength { .. }
            | Op::InBounds
            | Op::Matrix(_)
            | Op::ByteSize(_)
            | Op::BufferAddress(_)
            | Op::FirstWord(_)
            | Op::Visit { .. }
            | Op::Refusal(_)
    };
}
pub(crate) use lowered;

const _: () = assert!(size_of::<Op>() == 16, "a larger operation slows every pass");
