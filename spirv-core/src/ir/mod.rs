//! The private intermediate representation, and its meaning.
//!
//! A [`Program`] is one entry point with every call inlined: a tree of [`Stmt`]s over an arena of instructions.
//!
//! - **Values** are SSA and lexically scoped: an instruction's result is visible from the next statement to the end of
//!   the list that holds it. Constants stand in no list and are visible everywhere. What must cross a join, leave a
//!   scope or survive a loop's turn travels in a [`Local`], so there are no phis.
//! - **Types** are scalars, vectors of two to four, one untyped pointer, and opaque types that we only pass through.
//!   Integers are signless. The reader splits structs, arrays, matrices and wider vectors into those.
//! - **Memory** is bytes. A [`Variable`] has a [`Shape`], which is how the module declared it, but any access at any
//!   offset has a meaning. `retype` turns each into an [`Op::Element`] path through a shape that fits.
//! - **Arithmetic is total**, as the same-answer contract defines it, and [`eval`] is that definition. After
//!   `guard_arithmetic` no instruction depends on a case that a target leaves undefined.
//! - **Invocations reconverge** at the end of every `If`, `Switch`, `Block` and `Loop`, and before each turn of a loop.

pub mod analysis;
mod arena;
mod builder;
pub mod eval;
mod fold;
mod function;
mod op;
mod opaque;
mod phase;
mod print;
mod program;
mod rewrite;
mod scopes;
mod shape;
mod source;
mod stmt;
mod types;
mod typing;
pub mod verify;

pub use arena::{Arena, Key, SideTable};
pub use builder::Builder;
pub use function::{Func, Function, Role};
pub(crate) use op::lowered;
pub use op::{AccessFlags, Alu, Atomic, AtomicOp, Bound, Builtin, Math, Op, Specials};
pub use op::{Subgroup, SubgroupOp, Traits};
pub use opaque::{Opaque, OpaqueId, OpaqueOperand};
pub use phase::Phase;
pub use program::{FormatId, Inst, Local, Origin, OriginId, Program, RefusalId, Resource, Space, Value, Var, Variable};
pub use rewrite::Rewrite;
pub use scopes::repair_scopes;
pub use shape::{Member, Shape, ShapeKind};
pub use source::{Repairs, Source};
pub use stmt::{Case, Label, LoopHint, LoopParts, Stmt, walk};
pub use types::{OpaqueType, Type};
#[cfg(test)]
pub use typing::well_typed;

pub use crate::scalar::Scalar;
