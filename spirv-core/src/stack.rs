//! Stack for the code that recurses over nested statements, calls and types, on whatever thread calls the compiler.
//!
//! The room is reckoned from the input, so an ordinary module runs on the caller's own stack.

use crate::ir::Program;
use crate::{Error, Result, limits};

/// Frames are several times larger without optimization.
const SCALE: usize = if cfg!(debug_assertions) { 4 } else { 1 };
/// For all that does not depend on the nesting of statements: types, and the few levels that a lowering adds.
const BASE_BYTES: usize = SCALE * (768 << 10);
/// For one level of statements in any pass or writer, naga's validator included, or for one call in the reader.
const LEVEL_BYTES: usize = SCALE * (8 << 10);
/// For one level in the structurizer, which allows three for each level of the result.
const STRUCTURIZER_LEVEL_BYTES: usize = SCALE * (2 << 10);
/// For one level while a tree is only measured or dropped.
const WALK_LEVEL_BYTES: usize = SCALE * 256;

/// Runs the reader on a module of this many functions and blocks. No function is inlined within itself, so a block
/// opens at most three levels on any path.
pub fn for_reading<R>(functions: usize, blocks: usize, read: impl FnOnce() -> Result<R>) -> Result<R> {
    let calls = functions.min(limits::CALL_DEPTH + 1);
    let levels_in_function = 3 * blocks.min(limits::NESTING + 1);
    // The levels of all the functions add up, before the whole is held to the limit.
    let levels_in_program = blocks.min(calls * levels_in_function);
    let reading = calls * LEVEL_BYTES + levels_in_function * STRUCTURIZER_LEVEL_BYTES;
    with_room(BASE_BYTES + reading + levels_in_program * WALK_LEVEL_BYTES, read)
}

/// Runs passes and writers on a program that is within [`limits::NESTING`].
pub fn for_passes<R>(program: Program, work: impl FnOnce(Program) -> Result<R>) -> Result<R> {
    let levels = with_room(limits::NESTING * WALK_LEVEL_BYTES, || Ok(program.depth()))?;
    let levels = levels + program.callers_first().len().min(limits::CALL_DEPTH);
    with_room(BASE_BYTES + levels * LEVEL_BYTES, || work(program))
}

/// Runs `work` with at least this much stack.
pub fn with_room<R>(bytes: usize, work: impl FnOnce() -> Result<R>) -> Result<R> {
    if stacker::remaining_stack().is_some_and(|left| left >= bytes) {
        return work();
    }
    // stacker panics if it gets no memory, so the allocator is asked first.
    if std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes).is_err() {
        return Err(Error::OutOfMemory(format!("the host has no room for a stack of {bytes} bytes")));
    }
    stacker::grow(bytes, work)
}
