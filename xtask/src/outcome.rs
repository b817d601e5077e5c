//! Runs scripts and modules through the `anyspv` program, and tabulates what became of them.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::drivers::{self, Environment};
use crate::process;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Passed,
    /// The device or the target lacks a feature that we cannot emulate.
    Skipped,
    /// Declined with a reason.
    Refused,
    /// A wrong value, invalid output, a driver's complaint, a crash or any other error.
    Failed,
}

pub struct Outcome {
    pub path: PathBuf,
    pub verdict: Verdict,
    pub reason: String,
}

/// The `anyspv` program in the drivers' environment.
pub struct Cli {
    program: PathBuf,
    pub environment: Environment,
}

/// The files under `folder` that have one of `extensions`, in order.
pub fn files(folder: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let entries = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut paths = entries.map(|entry| Ok(entry?.into_path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|found| extensions.iter().any(|wanted| found == *wanted)));
    Ok(paths)
}

pub const SCRIPTS: &[&str] = &["amber", "vkscript"];
pub const MODULES: &[&str] = &["spvasm", "spv", "comp", "vert", "frag"];

pub fn shader_cache() -> PathBuf {
    process::target().join("shader-cache")
}

impl Cli {
    pub fn build() -> Result<Self> {
        Ok(Self { environment: Environment::prepare()?, program: process::build_cli()? })
    }

    pub fn with_system_lavapipe(&self) -> Option<Self> {
        Some(Self { program: self.program.clone(), environment: self.environment.with_system_lavapipe()? })
    }

    pub fn command(&self, subcommand: &str) -> Command {
        let mut command = self.environment.apply(Command::new(&self.program));
        command.arg(subcommand);
        command
    }

    /// The backends that have a device. With the pinned drivers, all must.
    pub fn backends(&self) -> Result<Vec<&'static str>> {
        let mut backends = Vec::new();
        for backend in drivers::BACKENDS {
            let output = self.command("devices").args(["--check", "--backend", backend]).output()?;
            if output.status.success() {
                backends.push(backend);
                continue;
            }
            let reason = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            ensure!(!self.environment.is_pinned(), "the {backend} backend does not work: {reason}");
            println!("left out: {backend}: {}", reason.trim());
        }
        Ok(backends)
    }

    fn validation(&self) -> Option<&'static str> {
        self.environment.has_program("spirv-val").then_some("--validate")
    }

    /// Runs `anyspv test`. Where the process as a whole goes wrong, halves the list until the script is found.
    pub fn scripts(&self, paths: &[PathBuf], flags: &[&str]) -> Result<Vec<Outcome>> {
        let mut command = self.command("test");
        command.envs([drivers::HANDLE_CHECKER]);
        command.arg("--json").args(flags).args(self.validation()).arg("--shader-cache").arg(shader_cache());
        let output = command.arg("--").args(paths).output()?;
        match (trouble(&output), paths) {
            (Some(reason), [path]) => {
                return Ok(vec![Outcome { path: path.clone(), verdict: Verdict::Failed, reason }]);
            }
            (Some(reason), _) => {
                let halves = paths.chunks(paths.len().div_ceil(2)).map(|half| self.scripts(half, flags));
                let mut outcomes: Vec<_> = halves.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
                if outcomes.iter().all(|outcome| outcome.verdict != Verdict::Failed) {
                    outcomes[0].verdict = Verdict::Failed;
                    outcomes[0].reason = format!("when run with the {} scripts after it: {reason}", paths.len() - 1);
                }
                return Ok(outcomes);
            }
            (None, _) => {}
        }
        let document: Value = serde_json::from_slice(&output.stdout)
            .with_context(|| format!("`anyspv test` gave no results: {}", String::from_utf8_lossy(&output.stderr)))?;
        let outcome = |(index, path): (usize, &PathBuf)| {
            let result = &document["results"][index];
            let verdict = match (result["status"].as_str(), result["cause"].as_str()) {
                (Some("pass"), _) => Verdict::Passed,
                (Some("skip"), _) => Verdict::Skipped,
                (_, Some("refused")) => Verdict::Refused,
                _ => Verdict::Failed,
            };
            Outcome { path: path.clone(), verdict, reason: result["reason"].as_str().unwrap_or_default().to_owned() }
        };
        Ok(paths.iter().enumerate().map(outcome).collect())
    }

    /// Legalizes each compute entry point of a module, up to the first that does not pass.
    pub fn module(&self, path: &Path, target: &str) -> Result<Outcome> {
        for entry in entry_points(path) {
            let mut command = self.command("legalize");
            command
                .args(["--target", target])
                .args(self.validation())
                .args(entry.map(|name| format!("--entry={name}")));
            let output = command.arg("--").arg(path).output()?;
            if output.status.success() {
                continue;
            }
            let message = String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("error: ").to_owned();
            let is_ours = ["internal error", "the output is invalid"].iter().any(|mark| message.contains(mark));
            let (verdict, reason) = match trouble(&output) {
                Some(reason) => (Verdict::Failed, reason),
                None => (if is_ours { Verdict::Failed } else { Verdict::Refused }, message),
            };
            return Ok(Outcome { path: path.into(), verdict, reason });
        }
        Ok(Outcome { path: path.into(), verdict: Verdict::Passed, reason: String::new() })
    }
}

/// A crash, or a driver's complaint with the line after it.
pub fn trouble(output: &Output) -> Option<String> {
    let text = String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
    let complaint: Vec<_> = text.lines().skip_while(|line| !drivers::is_complaint(line)).take(2).collect();
    if !complaint.is_empty() {
        return Some(complaint.join(" "));
    }
    let last_words = String::from_utf8_lossy(&output.stderr).lines().take(3).collect::<Vec<_>>().join(" ");
    (!matches!(output.status.code(), Some(0 | 1))).then(|| format!("{}: {last_words}", output.status))
}

/// The names that assembly gives its compute entry points, or else `None` for a module's only one.
pub fn entry_points(path: &Path) -> Vec<Option<String>> {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let is_compute = |line: &&str| {
        let mut words = line.split_whitespace();
        words.next() == Some("OpEntryPoint") && matches!(words.next(), Some("GLCompute" | "Kernel"))
    };
    let names: Vec<_> = text.lines().filter(is_compute).map(|line| line.split('"').nth(1).map(str::to_owned)).collect();
    if names.is_empty() { vec![None] } else { names }
}

pub fn count<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>, verdict: Verdict) -> usize {
    outcomes.into_iter().filter(|outcome| outcome.verdict == verdict).count()
}

/// Prints rows as aligned columns.
pub fn table(rows: &[Vec<String>]) {
    for row in rows {
        let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
        let cells: Vec<_> = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column))).collect();
        println!("{}", cells.join("  ").trim_end());
    }
}
