//! Google's Amber test scripts, in both dialects, for compute shaders.
//!
//! Parsing touches no file and no device. `shaders` then makes modules, `pipeline` loads and binds them, `runner`
//! carries out the commands, and `expect` judges the results.

mod amber_script;
mod expect;
mod format;
mod images;
mod pipeline;
mod runner;
mod script;
mod shaders;
mod vk_script;
mod words;

use anyhow::{Result, ensure};

pub use self::expect::Mismatch;
pub use self::pipeline::{Settings, WrongSubgroupSize};
pub use self::runner::run;
use self::script::Action;
pub use self::script::Script;
pub use self::shaders::compile;
use crate::limits;

impl Script {
    /// Reads AmberScript if the text starts with `#!amber`, and VkScript if not.
    pub fn parse(text: &str) -> Result<Self> {
        let is_amber = text.trim_start().starts_with("#!amber");
        let script = if is_amber { amber_script::parse(text)? } else { vk_script::parse(text)? };
        ensure!(!script.shaders.is_empty() || !script.commands.is_empty(), "the script has no shader and no command");
        let bytes = script.buffers.iter().map(|buffer| buffer.size).fold(0, u64::saturating_add);
        limits::check("the size in bytes of the script's buffers", bytes, limits::SCRIPT_BUFFER_BYTES)?;
        let runs = script.commands.iter().map(|command| match &command.action {
            Action::Repeat { count, commands } => u64::from(*count) * commands.len().max(1) as u64,
            _ => 1,
        });
        limits::check("the number of commands to run", runs.sum(), limits::SCRIPT_COMMANDS)?;
        Ok(script)
    }

    /// The first size of subgroup that a pipeline demands.
    pub(crate) fn subgroup_size(&self) -> Option<u32> {
        self.pipelines.iter().find_map(|pipeline| pipeline.subgroup_size)
    }
}
