//! `cargo xtask bundle`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::drivers::Environment;
use crate::{process, test};

#[derive(clap::Args)]
pub struct Bundle {
    /// More folders of scripts to take along, beside tests/cases
    folders: Vec<PathBuf>,
    /// Take the library's integration tests too
    #[arg(long)]
    tests: bool,
}

impl Bundle {
    pub fn run(&self) -> Result<()> {
        let environment = Environment::prepare()?;
        let programs = self.programs()?;
        let bundle = process::target().join("bundle");
        if bundle.exists() {
            fs::remove_dir_all(&bundle)?;
        }
        fs::create_dir_all(bundle.join("bin"))?;
        for (name, program) in programs {
            process::run(Command::new("strip").arg("-o").arg(bundle.join("bin").join(name)).arg(program))?;
        }
        for folder in [process::root().join("tests/cases")].iter().chain(&self.folders) {
            let folder = fs::canonicalize(folder).with_context(|| format!("cannot read {}", folder.display()))?;
            let copy = bundle.join("scripts").join(folder.file_name().context("a folder of scripts needs a name")?);
            ensure!(!copy.exists(), "two folders have the name of {}", folder.display());
            copy_folder(&folder, &copy)?;
        }
        copy_folder(&process::root().join("examples"), &bundle.join("examples"))?;
        fs::copy(process::root().join("xtask/bundle/run"), bundle.join("run"))?;
        fs::write(bundle.join("need-tools"), test::NEED_TOOLS.join(" "))?;

        let mut compile = environment.apply(Command::new(bundle.join("bin/anyspv")));
        process::run(compile.args(["test", "--no-run", "--shader-cache", "shaders", "scripts"]).current_dir(&bundle))?;
        let mut prepare = environment.apply(Command::new(bundle.join("bin/anyspv-bench")));
        process::run(prepare.arg("prepare").arg(bundle.join("bin")))?;
        process::run(Command::new("tar").args(["-czf", "bundle.tar.gz", "bundle"]).current_dir(process::target()))?;
        let megabytes = fs::metadata(bundle.with_extension("tar.gz"))?.len() as f64 / 1e6;
        println!("{}, and the same as bundle.tar.gz ({megabytes:.1} MB); start its `run`", bundle.display());
        Ok(())
    }

    /// Each with its name in the bundle. One cargo command builds them all, so that they share their dependencies.
    fn programs(&self) -> Result<Vec<(&'static str, PathBuf)>> {
        let mut arguments = vec!["build", "--release", "--workspace", "--bin", "anyspv", "--bin", "anyspv-bench"];
        if self.tests {
            arguments.extend(["--test", "suite"]);
        }
        let [cli, bench] = process::build(&arguments, ["anyspv", "anyspv-bench"])?;
        let mut programs = vec![("anyspv", cli), ("anyspv-bench", bench)];
        if self.tests {
            programs.extend(process::build(&arguments, ["suite"])?.map(|suite| ("suite", suite)));
        }
        Ok(programs)
    }
}

/// Copies contents and not permissions, so that the copy of a read-only folder can be removed again.
fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(from).follow_links(true) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() { fs::create_dir_all(copy)? } else { fs::write(copy, fs::read(entry.path())?)? }
    }
    Ok(())
}
