//! The sizes past which the command line refuses an input.

use anyhow::{Result, ensure};

/// Bytes in a script, a source file or a table.
pub const TEXT_BYTES: u64 = 256 << 20;
/// Bytes in one buffer of `run` or `diff`: a binding holds less than 4 GiB.
pub const BUFFER_BYTES: u64 = u32::MAX as u64;
/// Bytes in all the buffers of one script.
pub const SCRIPT_BUFFER_BYTES: u64 = 1 << 30;
/// Scalars in all the structures and other types that one script spells out.
pub const SCRIPT_TYPE_SCALARS: u64 = 1 << 22;
/// Buffers in all the pipelines of one script, with those that a pipeline inherits.
pub const SCRIPT_BINDINGS: u64 = 1 << 20;
/// Commands that one script runs, with every repetition.
pub const SCRIPT_COMMANDS: u64 = 10_000_000;

/// Refuses `found` if it is above `limit`.
pub fn check(what: &str, found: u64, limit: u64) -> Result<()> {
    ensure!(found <= limit, anyspv::Error::limit(what, found, limit));
    Ok(())
}
