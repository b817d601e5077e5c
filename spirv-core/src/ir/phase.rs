//! How far a program has been lowered.

/// Each phase keeps the promises of those before it. A pass names the phase that it needs and the one that it
/// establishes, and the verifier holds the program to that.
///
/// The CPU device runs a program that is `Checked`. The writers need one that is `Structured`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// As a reader leaves it. A value may be used wherever its definition dominates, and a function may use the values
    /// that start the entry point.
    #[default]
    Read,
    /// Only the functions that are worth keeping are left, and every value is used within its scope.
    Inlined,
    /// No refusal is left, so the program has a meaning.
    Checked,
    /// Every pointer is a variable plus offsets, or a physical address. No local holds one.
    Resolved,
    /// Every pointer is a typed path, or a physical address.
    Typed,
    /// No access leaves its variable.
    Guarded,
    /// Each buffer has its slot, and what the launcher supplies is read from the block of constants.
    Bound,
    /// No instruction depends on a case that the target leaves undefined.
    Defined,
    /// Every type and operation is one that the target has.
    Native,
    /// Every jump is one that the target can spell, and nothing nests too deeply.
    Structured,
}
