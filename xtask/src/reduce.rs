//! `cargo xtask reduce`. `spirv-reduce` proposes smaller modules, and calls this program back to judge each.

use std::fs;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::drivers::{self, Environment};
use crate::process;

/// Holds the test as JSON. `spirv-reduce` hands its arguments to a shell, and does not quote them.
const TEST_VARIABLE: &str = "ANYSPV_REDUCE_TEST";

#[derive(clap::Args)]
pub struct Reduce {
    /// A .spv file that spirv-val accepts
    module: PathBuf,
    /// Where to write the smallest module that still fails
    #[arg(short, long, value_name = "FILE", default_value = "reduced.spv")]
    output: PathBuf,
    /// The target for which `anyspv legalize --validate` fails
    #[arg(long, default_value = "vulkan1.3", conflicts_with = "command")]
    target: String,
    /// Keep the modules for which this text is printed, in place of those that fail in the same way
    #[arg(long)]
    text: Option<String>,
    /// Seconds after which a run is ended, and its module is not kept
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    timeout: u64,
    /// What to run in place of `anyspv legalize`; it gets each module as its last argument
    #[arg(last = true)]
    command: Vec<String>,
}

/// Succeeds if a module passes the test of the `reduce` that is running.
#[derive(clap::Args)]
pub struct StillFails {
    module: PathBuf,
}

/// How a command ended.
struct Ending {
    status: String,
    succeeded: bool,
    printed: String,
}

impl Reduce {
    pub fn run(&self) -> Result<()> {
        let has_reducer = drivers::find_program("spirv-reduce", None).is_some();
        let environment = if has_reducer { Environment::default() } else { Environment::prepare()? };
        let command = self.command()?;
        let first = run_on(&environment, &command, &self.module, self.timeout)?;
        let wanted = match &self.text {
            Some(text) => {
                ensure!(first.printed.contains(text), "`{text}` is not in what was printed:\n{}", first.printed);
                text.clone()
            }
            None => {
                ensure!(!first.succeeded, "the module does not fail; use --text, or give a command after `--`");
                first.signature()
            }
        };
        eprintln!("keeping the modules that give: {wanted}");
        let test = serde_json::to_string(&(command, self.timeout, self.text.is_some(), wanted))?;

        let folder = tempfile::tempdir()?;
        let (reduced, judge) = (folder.path().join("reduced.spv"), std::env::current_exe()?);
        let mut reducer = environment.apply(Command::new("spirv-reduce"));
        reducer.arg(&self.module).arg("-o").arg(&reduced);
        reducer.arg(format!("--temp-file-prefix={}", folder.path().join("candidate").display()));
        reducer.args(["--", &format!("\"{}\"", judge.display()), "still-fails"]).env(TEST_VARIABLE, test);
        let output = reducer.output().context("cannot run spirv-reduce, which comes with SPIRV-Tools")?;
        let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        ensure!(output.status.success(), "spirv-reduce failed; it takes only valid modules:\n{log}");
        let (before, after) = (fs::metadata(&self.module)?.len(), fs::copy(reduced, &self.output)?);
        println!("{}: {after} bytes, from {before}", self.output.display());
        Ok(())
    }

    fn command(&self) -> Result<Vec<String>> {
        if !self.command.is_empty() {
            return Ok(self.command.clone());
        }
        let program = process::build_cli()?.display().to_string();
        Ok([&program, "legalize", "--validate", "--target", &self.target].map(String::from).into())
    }
}

impl StillFails {
    pub fn run(&self) -> Result<()> {
        let test = std::env::var(TEST_VARIABLE).context("only `cargo xtask reduce` runs this")?;
        let (command, timeout, is_text, wanted): (Vec<String>, u64, bool, String) = serde_json::from_str(&test)?;
        let ending = run_on(&Environment::default(), &command, &self.module, timeout)?;
        let is_alike = if is_text { ending.printed.contains(&wanted) } else { ending.signature() == wanted };
        ensure!(is_alike, "it ends in another way");
        Ok(())
    }
}

fn run_on(environment: &Environment, command: &[String], module: &Path, timeout: u64) -> Result<Ending> {
    let mut log = tempfile::tempfile()?;
    let mut run = environment.apply(Command::new(&command[0]));
    run.args(&command[1..]).arg(module).env("RUST_BACKTRACE", "0");
    run.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let (mut child, start) = (run.spawn().with_context(|| format!("cannot run {}", command[0]))?, Instant::now());
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if start.elapsed() > Duration::from_secs(timeout) {
            child.kill()?;
            child.wait()?;
            bail!("{} did not end within {timeout} seconds", command[0]);
        }
        std::thread::sleep(Duration::from_millis(2));
    };
    let mut printed = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut printed)?;
    // The file's name differs from one candidate to the next.
    let printed = String::from_utf8_lossy(&printed).replace(&module.display().to_string(), "MODULE");
    Ok(Ending { status: status.to_string(), succeeded: status.success(), printed })
}

impl Ending {
    /// The status, with the place of the panic or else the first error. The numbers in an error are left out, as ids
    /// and offsets change while a module shrinks.
    fn signature(&self) -> String {
        let panic = self.printed.lines().find_map(|line| Some(&line[line.find("panicked at")?..]));
        let error = self.printed.lines().find(|line| line.starts_with("error")).unwrap_or_default();
        let cause = panic.map_or_else(|| error.replace(|c: char| c.is_ascii_digit(), ""), String::from);
        format!("{}; {cause}", self.status)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signature(printed: &str) -> String {
        Ending { status: "exit status: 1".into(), succeeded: false, printed: printed.into() }.signature()
    }

    #[test]
    fn failures_are_alike_if_only_their_ids_differ() {
        let refusal = signature("a warning\nerror: malformed module at word 120: %31 has no type\n");
        assert_eq!(refusal, signature("error: malformed module at word 7: %4 has no type\n"));
        assert_ne!(refusal, signature("error: malformed module at word 120: %31 is not defined\n"));
        let panic = signature("thread 'main' (41) panicked at src/a.rs:10:5:\nindex 9");
        assert_eq!(panic, signature("thread 'main' (77) panicked at src/a.rs:10:5:\nindex 2"));
        assert_ne!(panic, signature("thread 'main' (41) panicked at src/a.rs:99:5:\nindex 9"));
    }
}
