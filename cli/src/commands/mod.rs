//! The subcommands, one to a file.

mod data;
mod devices;
mod diff;
mod images;
mod inspect;
mod job;
mod legalize;
mod marks;
mod nox;
mod pixels;
mod run;
mod samplers;
pub mod test;
mod varyings;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;

use crate::arguments::Global;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the devices of every backend
    Devices(devices::Devices),
    /// Show what a module takes: bindings, constants, workgroup size and features
    Inspect(inspect::Inspect),
    /// Compile a module into valid code for a target, and say what changed
    Legalize(legalize::Legalize),
    /// Run a kernel once, and print or save its buffers and images
    Run(run::Run),
    /// Run a kernel on every device, and compare each with the CPU reference
    Diff(diff::Diff),
    /// Run Amber scripts
    Test(test::Test),
    /// Evaluate a nox formula on one row of parameters, or on a file of them
    Nox(nox::Nox),
}

impl Command {
    pub fn run(&self, global: &Global, out: &mut dyn Write) -> Result<ExitCode> {
        match self {
            Self::Devices(command) => command.run(global, out),
            Self::Inspect(command) => command.run(global, out),
            Self::Legalize(command) => command.run(global, out),
            Self::Run(command) => command.run(global, out),
            Self::Diff(command) => command.run(global, out),
            Self::Test(command) => command.run(global, out),
            Self::Nox(command) => command.run(global, out),
        }
    }
}
