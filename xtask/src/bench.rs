//! `cargo xtask bench`.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::process;

#[derive(clap::Args)]
pub struct Bench {
    /// Passed to the benchmark, whose `--help` lists them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl Bench {
    /// Runs on the machine's own drivers, since the test environment would hide its GPU and slow every call.
    pub fn run(&self) -> Result<()> {
        let [bench] =
            process::build(&["build", "--release", "--workspace", "--bin", "anyspv-bench"], ["anyspv-bench"])?;
        ensure!(Command::new(bench).args(&self.arguments).status()?.success(), "the benchmark failed");
        Ok(())
    }
}
