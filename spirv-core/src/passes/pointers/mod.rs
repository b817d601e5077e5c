//! The two passes that make any pointer idiom legal.
//!
//! - `resolve` turns each pointer that is chosen at run time into integers, and branches at each access to the
//!   variable that they name. Every pointer is then a variable plus offsets, or a physical address.
//! - `retype` gives each access a typed path, and declares a variable anew where its own shape has none to offer.
//!   `confine` gives the test that keeps a stray write from running.

mod confine;
mod linear;
pub mod resolve;
pub mod retype;
mod views;
mod words;

pub use linear::{Linear, linearize};
pub use words::Words;
