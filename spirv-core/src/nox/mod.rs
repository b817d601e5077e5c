//! Compiles nox, a tree-rewriting language over the Goldilocks field, and evaluates it on columns of parameters.
//!
//! ```
//! use spirv_core::nox::{DEFAULT_BUDGET, Failure, Noun, Program};
//!
//! # let gpu = spirv_core::cpu::Config::new().open()?;
//! // x0 / x1. The last parameter is at axis 2, the one before it at axis 6.
//! let formula: Noun = "[7 [0 6] [8 [0 2]]]".parse()?;
//! let evaluator = Program::compile(&formula, 2)?.load(&gpu)?;
//! let rows = evaluator.evaluate(&[[42, 1], [6, 0]], DEFAULT_BUDGET)?;
//! assert_eq!(rows.iter().collect::<Vec<_>>(), [Ok(Noun::from(7)), Err(Failure::InvZero)]);
//! # Ok::<(), spirv_core::Error>(())
//! ```
//!
//! The compiler matches no patterns. It evaluates the formula once, on a subject whose leaves are constants or
//! run-time values, so that cons, axis and compose leave no code behind. What remains is a plan of arithmetic and jumps,
//! which is written through the public [`builder`](crate::builder).

mod compiler;
mod emit;
mod evaluator;
mod hash;
mod joins;
mod loops;
mod noun;
mod plan;
mod program;
mod symbolic;
mod trees;

use std::fmt;

pub use evaluator::{Evaluator, Rows};
pub use hash::Hasher;
pub use noun::Noun;
pub use program::Program;

/// The budget of a row, unless its user chooses another.
pub const DEFAULT_BUDGET: u64 = 1_000_000;

/// Why a row has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Failure {
    /// The budget ran out.
    Halt,
    /// An operand was a cell where an atom is needed, or too large for a word.
    TypeError,
    /// An axis led into an atom.
    AxisError,
    /// Zero was inverted.
    InvZero,
    /// A formula did not have the shape that its tag asks for.
    Malformed,
    /// The driver ended a loop early, as lavapipe does after 65,535 turns. Another device can finish the row.
    CutShort,
}

impl Failure {
    /// In the order of their codes.
    const ALL: [Self; 6] =
        [Self::Halt, Self::TypeError, Self::AxisError, Self::InvZero, Self::Malformed, Self::CutShort];
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for Failure {}
