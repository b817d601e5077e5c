//! Tests on modules that are generated, as raw words or as WGSL.
//!
//! `ANYSPV_CASES` sets how many seeds each random test tries, and `ANYSPV_SEED` the first. A module that fails is left
//! in cargo's `target/tmp`.

mod assembler;
mod graphs;
mod mutations;
mod opcodes;
mod pointers;
mod properties;
pub mod random;
mod strays;
#[cfg(feature = "naga")]
mod wgsl;

use std::ops::Range;
use std::panic::catch_unwind;
use std::path::Path;

const LANES: usize = 16;
const GROUPS: usize = 2;

/// A module, and the words of its buffers before and after it runs, by binding.
struct Case {
    words: Vec<u32>,
    /// Whether Vulkan is sure to take it as it stands.
    is_valid: bool,
    /// Whether it makes a write out of range.
    strays: bool,
    /// Whether it may read a variable that it has not written, which gives zero.
    reads_unwritten: bool,
    before: Vec<Vec<u32>>,
    after: Vec<Vec<u32>>,
}

pub fn seeds(usual_count: u64) -> Range<u64> {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse().expect(name));
    let first = setting("ANYSPV_SEED").unwrap_or(0);
    first..first + setting("ANYSPV_CASES").unwrap_or(usual_count)
}

/// What went wrong over many seeds. Seeing several faults at once saves runs.
#[derive(Default)]
struct Failures(Vec<String>);

impl Failures {
    /// Notes an error or a panic of `test`, which concerns the module `words`.
    fn attempt(&mut self, name: &str, words: &[u32], test: impl FnOnce() -> Result<(), String>) {
        self.attempt_on_file(&format!("{name}.spv"), bytemuck::cast_slice(words), test);
    }

    /// As [`Self::attempt`], for a module in any language.
    fn attempt_on_file(&mut self, file: &str, bytes: &[u8], test: impl FnOnce() -> Result<(), String>) {
        if let Err(reason) = catch_unwind(std::panic::AssertUnwindSafe(test)).unwrap_or_else(|_| Err("a panic".into()))
        {
            let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
            // A bundle runs where that folder does not exist.
            std::fs::create_dir_all(folder).unwrap();
            std::fs::write(folder.join(file), bytes).unwrap();
            self.0.push(format!("{file} ({} bytes): {reason}", bytes.len()));
        }
    }

    fn are_many(&self) -> bool {
        self.0.len() >= 40
    }

    fn finish(self) {
        assert!(self.0.is_empty(), "{} failures:\n{}", self.0.len(), self.0.join("\n"));
    }
}
