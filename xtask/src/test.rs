//! `cargo xtask test`.

use anyhow::{Result, ensure};

use crate::outcome::Cli;
use crate::{drivers, matrix, process};

#[derive(clap::Args)]
pub struct Test {
    /// Run only the scripts
    #[arg(long)]
    matrix: bool,
}

impl Test {
    pub fn run(&self) -> Result<()> {
        let cli = Cli::build()?;
        let mut problems = Vec::new();
        if !self.matrix {
            // Built outside the drivers' environment, whose libraries are not meant for the linker.
            process::run(&mut process::cargo(&["test", "--workspace", "--no-run"]))?;
            let tests = cli.environment.apply(process::cargo(&["test", "--workspace", "--no-fail-fast"]));
            let (passed, complaints) = process::watch(tests, drivers::is_complaint)?;
            problems.extend((!passed).then(|| "a test failed".to_owned()));
            problems.extend(complaints.first().map(|first| format!("a driver complained: {first}")));
        }
        let missing = |program| !cli.environment.has_program(program);
        if missing("spirv-as") || missing("glslang") && missing("glslangValidator") {
            println!("left out: the scripts of tests/cases, which need spirv-as (SPIRV-Tools) and glslang");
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
