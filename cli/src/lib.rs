//! The `anyspv` command line. It is a library only so that fuzz targets and the browser's tests can reach its
//! scripts; use the crate `anyspv`.

mod amber;
mod arguments;
#[cfg(target_family = "wasm")]
pub mod browser;
mod commands;
mod files;
mod limits;
mod report;
mod scalar;
mod texels;
mod tools;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

#[doc(hidden)]
pub use amber::Script;
use arguments::{Global, Usage};
use commands::Command;

/// Runs one SPIR-V compute module, with the same answer, on Vulkan, Level Zero and wgpu.
#[derive(Parser)]
#[command(name = "anyspv", version)]
#[command(after_help = "Exit status: 0 success, 1 a failed check or a refused input, 2 wrong usage.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

/// Runs the program on the process's arguments.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut out = io::BufWriter::new(io::stdout());
    let outcome = cli.command.run(&cli.global, &mut out);
    let flushed = out.flush();
    outcome.and_then(|status| Ok(flushed.map(|()| status)?)).unwrap_or_else(|error| {
        // A reader that has seen enough, such as `head`, needs no message.
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            eprintln!("error: {}", report::reason(&error));
        }
        if error.is::<Usage>() { ExitCode::from(2) } else { ExitCode::FAILURE }
    })
}
