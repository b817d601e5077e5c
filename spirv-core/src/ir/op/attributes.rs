//! What qualifies an index, a float instruction or an access.

use spirv::Scope;

/// What the index of an [`Op::Offset`](super::Op::Offset) must stay within. If it does not, the pointer *strays*: a store or an atomic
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
