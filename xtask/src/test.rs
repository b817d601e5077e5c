//! `cargo xtask test`.

use anyhow::{Result, ensure};

use crate::outcome::Cli;
use crate::{drivers, matrix, process};

/// The tests that run `glslang`, `spirv-as` or `spirv-val`, by the start of their names.
pub const NEED_TOOLS: [&str; 26] = [
    "builder::",
    "canaries::",
    "cpu::findings",
    "cpu::running",
    "disassembly::",
    "drawing_",
    "file_tests::",
    "functions::",
    "generated::mutations",
    "generated::properties",
    "generated::strays",
    "generated::wgsl",
    "growth::",
    "images::checker",
    "images::formats",
    "images::handles",
    "images::interface",
    "images::opencl",
    "images::sampling",
    "legalizer::",
    "numbers::",
    "reducing_",
    "typed::",
    "wgsl::",
    "wgsl_input::",
    "writers::",
];

#[derive(clap::Args)]
pub struct Test {
    /// Run only the scripts
    #[arg(long)]
    matrix: bool,
}

impl Test {
    pub fn run(&self) -> Result<()> {
        let cli = Cli::build()?;
        let has_tools = ["glslang", "spirv-as", "spirv-val"].iter().all(|tool| cli.environment.has_program(tool));
        let mut problems = Vec::new();
        if !self.matrix {
            // Built outside the drivers' environment, whose libraries are not meant for the linker.
            process::run(&mut process::cargo(&["test", "--workspace", "--no-run"]))?;
            let command = |arguments| cli.environment.apply(process::cargo(arguments));
            let mut all = command(&["test", "--workspace", "--no-fail-fast", "--"]);
            all.args(NEED_TOOLS.iter().filter(|_| !has_tools).flat_map(|name| ["--skip", name]));
            // The suite shares its devices among tests and never drops them, which would count as a leak.
            all.env_remove(drivers::LEAK_CHECKER);
            let mut driver = command(&["test", "--workspace", "--test", "driver", "--", "--test-threads=1"]);
            driver.envs([drivers::HANDLE_CHECKER]);
            let on_system_lavapipe = cli.environment.with_system_lavapipe().map(|environment| {
                let mut tests =
                    environment.apply(process::cargo(&["test", "--workspace", "--test", "suite", "runtime::drivers"]));
                tests.env_remove(drivers::LEAK_CHECKER);
                tests
            });
            for tests in [all, driver].into_iter().chain(on_system_lavapipe) {
                let (passed, complaints) = process::watch(tests, drivers::is_complaint)?;
                problems.extend((!passed).then(|| "a test failed".to_owned()));
                problems.extend(complaints.first().map(|first| format!("a driver complained: {first}")));
            }
        }
        if !has_tools {
            println!("left out, for lack of glslang or SPIRV-Tools: tests/cases, and {}", NEED_TOOLS.join(" "));
        } else if !matrix::run(&cli)? {
            problems.push("a script failed".to_owned());
        }
        if !cli.environment.is_pinned() {
            println!("left out: the software drivers and their validation layers; {}", drivers::HOW_TO_GET);
        }
        ensure!(problems.is_empty(), "{}", problems.join("; "));
        Ok(())
    }
}
