//! The passes that only WGSL needs, in two groups.

pub mod default_limits;
mod exact_floats;
mod fallthrough;
mod memory_order;
mod narrow_results;
mod regroup_bits;
pub mod signed_atomics;

use super::context::Context;
use super::flatten::{self, nesting};
use super::uniformity;
use crate::ir::Program;
use crate::{Error, Result};

/// Needs `bind_interface` and `lower_subgroups`. Runs before the emulations, whose own atomics hand nothing over.
pub fn lower(program: &mut Program, cx: &mut Context) -> Result<()> {
    // A guard's own use of an atomic's result must not count as the kernel's.
    cx.run("dce", program, super::dce::run)?;
    cx.run("memory_order", program, memory_order::run)?;
    cx.run("signed_atomics", program, signed_atomics::run)?;
    cx.run("fallthrough", program, fallthrough::run)
}

/// Needs the emulations, and ends the pipeline. `settle` simplifies the program and runs `lower_exits`.
///
/// Browsers judge the code as it is printed, so its nesting and its barriers are judged last.
pub fn finish(
    program: &mut Program,
    cx: &mut Context,
    settle: fn(&mut Program, &mut Context) -> Result<()>,
) -> Result<()> {
    cx.run("exact_floats", program, exact_floats::run)?;
    cx.run("regroup_bits", program, regroup_bits::run)?;
    cx.run("narrow_results", program, narrow_results::run)?;
    settle(program, cx)?;
    if nesting::fits(program, cx.target) && uniformity::barriers_are_uniform(program) {
        return Ok(());
    }
    flatten::until_it_fits(program, cx, settle)?;
    if !uniformity::barriers_are_uniform(program) {
        return Err(Error::internal("flatten", "a barrier is still in divergent code"));
    }
    Ok(())
}
