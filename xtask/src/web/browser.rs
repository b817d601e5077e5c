//! Gathers the cases for `web/tests/run.js`, which runs them in Chromium.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use walkdir::WalkDir;

use super::build;
use super::server::Server;
use crate::drivers::find_program;
use crate::outcome::{self, Cli};
use crate::process;

#[derive(clap::Args)]
pub struct Browser {
    /// Folders of scripts and modules, such as the suites of a conformance run, besides our own
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Only check that the crates build for the browser
    #[arg(long, conflicts_with = "folders")]
    check: bool,
}

impl Browser {
    pub fn run(&self) -> Result<()> {
        if self.check {
            return build::check();
        }
        let (cases, folders) = (process::root().join("tests/cases"), self.other_folders()?);
        let chromium = system_program(&["chromium", "chromium-browser", "google-chrome"], "chromium")?;
        let (node, npm) = (system_program(&["node"], "nodejs")?, system_program(&["npm", "npm.cmd"], "npm")?);
        let web = process::root().join("web");
        build::page(&["--features", "tests"])?;
        process::run(Command::new(&npm).args(["ci", "--prefer-offline", "--no-audit", "--no-fund"]).current_dir(&web))?;
        process::run(Command::new(&npm).args(["run", "lint"]).current_dir(&web))?;

        let find = |extensions| -> Result<Vec<_>> {
            let found = [&cases].into_iter().chain(&folders).map(|folder| outcome::files(folder, extensions));
            Ok(found.collect::<Result<Vec<_>>>()?.concat())
        };
        let (scripts, modules) = (find(outcome::SCRIPTS)?, find(outcome::MODULES)?);
        let (cli, work) = (Cli::build()?, process::target().join("browser"));
        if work.exists() {
            std::fs::remove_dir_all(&work).with_context(|| format!("cannot remove {}", work.display()))?;
        }
        std::fs::create_dir_all(work.join("wgsl"))?;
        eprintln!("compiling the shaders of {} scripts, and printing {} modules as WGSL", scripts.len(), modules.len());
        let cache = outcome::shader_cache();
        process::run(cli.command("test").args(["--no-run", "--shader-cache"]).arg(&cache).arg("--").args(&scripts))?;

        let server = Server::bind(0)?;
        let plan = json!({
            "chromium": chromium, "url": server.url()?, "screenshots": work, "shaderCache": cache,
            "files": files_in(scripts.iter().filter_map(|script| script.parent()).chain([&*cache]))?,
            "scripts": scripts, "cpuScripts": outcome::files(&cases, outcome::SCRIPTS)?,
            "wgsl": print_wgsl(&cli, &modules, &work.join("wgsl"))?,
        });
        std::fs::write(work.join("plan.json"), plan.to_string())?;
        std::thread::spawn(|| server.run());
        let status = Command::new(node).arg(web.join("tests/run.js")).arg(work.join("plan.json")).status()?;
        // The counts stay the last line.
        std::process::exit(status.code().unwrap_or(1))
    }

    fn other_folders(&self) -> Result<Vec<PathBuf>> {
        let examples = process::root().join("examples/triangle");
        let folders = [&examples].into_iter().chain(&self.folders);
        folders.map(|it| it.canonicalize().with_context(|| format!("cannot read {}", it.display()))).collect()
    }
}

/// The first of these programs on the PATH. If there is none, tries to install Debian's `package`.
fn system_program(names: &[&str], package: &str) -> Result<PathBuf> {
    let find = || names.iter().find_map(|name| find_program(name, None));
    let advice = || format!("`{}` is needed on the PATH; install the package {package}", names[0]);
    if find().is_none() {
        eprintln!("installing Debian's {package}");
        let install = ["install", "-qq", "--yes", "--no-install-recommends", package];
        for arguments in [&["update", "-qq"][..], &install] {
            process::run(Command::new("apt-get").args(arguments)).with_context(advice)?;
        }
    }
    find().with_context(advice)
}

fn files_in<'a>(folders: impl Iterator<Item = &'a Path>) -> Result<BTreeSet<PathBuf>> {
    let folders: BTreeSet<_> = folders.collect();
    let entries = folders.into_iter().flat_map(|folder| WalkDir::new(folder).follow_links(true));
    let paths = entries.map(|entry| Ok(entry?.into_path())).collect::<Result<Vec<_>>>()?;
    Ok(paths.into_iter().filter(|path| path.is_file()).collect())
}

/// Prints each entry point into `folder`, and lists the files. Judging a refusal is the conformance run's job.
fn print_wgsl(cli: &Cli, modules: &[PathBuf], folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = modules.iter().flat_map(|path| outcome::entry_points(path).into_iter().map(move |it| (path, it)));
    let entries: Vec<_> = entries.enumerate().collect();
    let print = |(number, (module, entry)): &(usize, (&PathBuf, Option<String>))| {
        let mut printed = Vec::new();
        // The software adapter has no `f16`, so such a module is tried without it too.
        for without in [None, Some("--without=float16")] {
            let stem = module.file_stem().unwrap_or_default().display();
            let path = folder.join(format!("{number}-{}-{stem}.wgsl", printed.len()));
            let mut command = cli.command("legalize");
            command.args(["--target", "wgsl", "--output"]).arg(&path).args(without);
            let status =
                command.args(entry.iter().map(|it| format!("--entry={it}"))).arg("--").arg(module).output()?.status;
            ensure!(matches!(status.code(), Some(0 | 1)), "legalizing {} ended with {status}", module.display());
            if !status.success() {
                break;
            }
            let has_halves = std::fs::read_to_string(&path)?.contains("enable f16;");
            printed.push(path);
            if !has_halves {
                break;
            }
        }
        Ok(printed)
    };
    let printed = process::parallel(&entries, print).into_iter().collect::<Result<Vec<_>>>()?;
    let refused = printed.iter().filter(|paths| paths.is_empty()).count();
    eprintln!("{} entry points have WGSL, and {refused} are refused", entries.len() - refused);
    Ok(printed.concat())
}
