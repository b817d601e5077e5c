//! `cargo xtask bless`.

use anyhow::Result;

use crate::outcome::Cli;
use crate::process;

pub fn run() -> Result<()> {
    let cli = Cli::build()?;
    let mut tests = cli.environment.apply(process::cargo(&["test", "--workspace", "--test", "cli", "file_tests::"]));
    process::run(tests.env("ANYSPV_BLESS", "1"))?;
    println!("read what changed with `git diff tests/files`");
    Ok(())
}
