//! The passes that only vertex and fragment shaders need.

pub mod admit;
pub mod builtins;
pub mod helpers;
pub mod kills;
pub mod locations;

use super::Context;
use crate::ir::{Arena, Key, Program};
use crate::{Result, Varying};

/// Inputs or outputs as the reflection lists them.
pub fn listed<K: Key>(all: &Arena<K, Varying>) -> Vec<Varying> {
    let shown = all.iter().map(|(_, varying)| varying).filter(|varying| varying.used || varying.builtin().is_none());
    let mut listed: Vec<Varying> = shown.cloned().collect();
    listed.sort_by_key(|varying| varying.semantic);
    listed
}

/// Decides which inputs the code declares.
pub fn mark_inputs(program: &mut Program, _: &mut Context) -> Result<()> {
    program.mark_used_inputs();
    Ok(())
}
