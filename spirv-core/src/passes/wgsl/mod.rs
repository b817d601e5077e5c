//! The passes that only WGSL needs, in two groups.

mod exact_floats;
mod fallthrough;
mod linear_workgroup;
mod memory_order;
mod nesting;
mod predicate;
pub mod signed_atomics;
mod uniformity;

use spirv::{MemorySemantics, Scope};

use super::context::Context;
use crate::ir::{Atomic, Program, SpvOp};
use crate::{Error, Result};

/// `workgroupUniformLoad`: a load between two barriers. No other atomic keeps any semantics after [`lower`].
pub const UNIFORM_LOAD: Atomic = Atomic {
    op: SpvOp::AtomicLoad,
    scope: Scope::Workgroup,
    semantics: MemorySemantics::ACQUIRE.union(MemorySemantics::WORKGROUP_MEMORY),
};

/// Needs `bind_interface` and `lower_subgroups`. Runs before the emulations, whose own atomics hand nothing over.
pub fn lower(program: &mut Program, cx: &mut Context) -> Result<()> {
    cx.run("memory_order", program, memory_order::run)?;
    cx.run("signed_atomics", program, signed_atomics::run)?;
    cx.run("linear_workgroup", program, linear_workgroup::run)?;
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
    settle(program, cx)?;
    if nesting::depth(program, &program.body) <= nesting::LIMIT && uniformity::barriers_are_uniform(program) {
        return Ok(());
    }
    cx.run("predicate", program, predicate::run)?;
    settle(program, cx)?;
    let depth = nesting::depth(program, &program.body);
    Error::check_limit("the depth of nested loops in WGSL, where each counts twice,", depth, nesting::LIMIT)?;
    if !uniformity::barriers_are_uniform(program) {
        return Err(Error::internal("predicate", "a barrier is still in divergent code"));
    }
    Ok(())
}
