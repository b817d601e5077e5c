//! Building `web/` for WebAssembly, with a toolchain that is fetched if this one lacks the target.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{conda, process};

const TARGET: &str = "wasm32-unknown-unknown";
const TOOLCHAIN: [conda::Package; 2] = [("rust", "1.96.0"), ("rust-std-wasm32-unknown-unknown", "1.96.0")];

pub fn page_folder() -> PathBuf {
    process::root().join("web/page")
}

/// Builds the module with these flags for cargo, and puts it and its JavaScript beside the page.
pub fn page(flags: &[&str]) -> Result<()> {
    let mut command = cargo("build")?;
    command.args(["-p", "anyspv-web"]).args(flags);
    let [module] = process::artifacts(command, ["anyspv_web"])?;
    let mut bindgen = process::cargo(&["run", "-p", "anyspv-web", "--features", "bindgen", "--profile", "bindgen"]);
    process::run(bindgen.arg(module).arg(page_folder().join("pkg")))
}

/// Checks all that builds for the browser, and lints the crates that have code for it alone.
pub fn check() -> Result<()> {
    let mut command = cargo("clippy")?;
    command.args(["--locked", "--no-deps", "-p", "anyspv-web", "-p", "backend-wgpu", "--features", "anyspv-web/tests"]);
    process::run(command.args(["--", "-D", "warnings"]))
}

/// A cargo command for the target. It builds apart, so that two toolchains do not undo each other's work.
fn cargo(subcommand: &str) -> Result<Command> {
    let mut command = match toolchain()? {
        None => process::cargo(&[]),
        Some(programs) => {
            let mut command = process::cargo_at(&programs.join("cargo"));
            let path = std::env::var_os("PATH").unwrap_or_default();
            command.env("PATH", std::env::join_paths([programs].into_iter().chain(std::env::split_paths(&path)))?);
            command
        }
    };
    command.args([subcommand, "--target", TARGET, "--target-dir"]).arg(process::target().join("web"));
    Ok(command)
}

/// The folder of another toolchain's programs, if one is needed.
fn toolchain() -> Result<Option<PathBuf>> {
    let libraries = Command::new("rustc").args(["--print", "target-libdir", "--target", TARGET]).output()?;
    if Path::new(String::from_utf8_lossy(&libraries.stdout).trim()).is_dir() {
        return Ok(None);
    }
    let prefix = process::target().join("web-toolchain");
    if !conda::is_installed(&prefix, &TOOLCHAIN) {
        let Some(client) = conda::client() else {
            let added = process::run(Command::new("rustup").args(["target", "add", TARGET]));
            added.with_context(|| format!("the target {TARGET} needs rustup, micromamba, mamba or conda"))?;
            return Ok(None);
        };
        eprintln!("installing a Rust toolchain with the target {TARGET} in {}", prefix.display());
        conda::install(&client, &prefix, &TOOLCHAIN)?;
    }
    Ok(Some(prefix.join("bin")))
}
