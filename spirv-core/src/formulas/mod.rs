//! Arithmetic that the IR has no instruction for, written once for the reader's expansions and for the passes.
//!
//! A formula works lane by lane on [`Expr`]s of the kinds that it names, and needs no wider type than its operands,
//! except that it may compute in 32 bits what arrives in fewer.

pub mod convert;
mod cube;
pub mod double;
pub mod exponential;
mod expr;
pub mod float;
pub mod integer;
pub mod precision;
pub mod remainder;
pub mod sampling;
pub mod special;
pub mod texel;
pub mod trigonometric;

pub use expr::{Emitter, Expr};
