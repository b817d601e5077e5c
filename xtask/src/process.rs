//! The workspace's folders, and running programs in it.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the workspace")
}

pub fn target() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

pub fn cargo(arguments: &[&str]) -> Command {
    let mut command = cargo_at(Path::new(env!("CARGO")));
    command.args(arguments);
    command
}

/// The cargo of any toolchain.
pub fn cargo_at(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root());
    // `cargo run` describes this package in the environment, which would make a nested cargo rebuild some crates.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            command.env_remove(name);
        }
    }
    command
}

/// Runs a program to success. All that it prints goes to stderr.
pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_owned();
    let status = command.stdout(std::io::stderr()).status().with_context(|| format!("cannot run {program:?}"))?;
    ensure!(status.success(), "{program:?} {:?} failed with {status}", command.get_args().collect::<Vec<_>>());
    Ok(())
}

/// Runs a cargo command that builds, and gives the file that it made of each of these targets.
pub fn build<const N: usize>(arguments: &[&str], targets: [&str; N]) -> Result<[PathBuf; N]> {
    artifacts(cargo(arguments), targets)
}

/// The same, for a command that is made already.
pub fn artifacts<const N: usize>(mut command: Command, targets: [&str; N]) -> Result<[PathBuf; N]> {
    let output = command.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "cargo {:?} failed", command.get_args().collect::<Vec<_>>());
    let messages: Vec<Value> =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect::<Result<_, _>>()?;
    let file = |message: &Value| {
        let library = (message["target"]["kind"][0] == "cdylib").then(|| &message["filenames"][0]);
        library.unwrap_or(&message["executable"]).as_str().map(PathBuf::from)
    };
    let files = targets.map(|name| messages.iter().filter(|message| message["target"]["name"] == name).find_map(file));
    ensure!(files.iter().all(Option::is_some), "cargo did not build all of {targets:?}");
    Ok(files.map(Option::unwrap_or_default))
}

/// Builds the `anyspv` program with the features that the tests give it, so that nothing is compiled twice.
pub fn build_cli() -> Result<PathBuf> {
    build(&["test", "--workspace", "--no-run", "--test", "cli"], ["anyspv"]).map(|[program]| program)
}

/// Runs a program, shows what it prints as it comes, and gives whether it succeeded with the lines that `keep` picks.
pub fn watch(mut command: Command, keep: fn(&str) -> bool) -> Result<(bool, Vec<String>)> {
    let (reader, writer) = std::io::pipe()?;
    let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    // The command holds the pipe's other end, which must close for reading to stop.
    drop(command);
    let mut kept = Vec::new();
    for line in BufReader::new(reader).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        println!("{line}");
        kept.extend(keep(&line).then_some(line));
    }
    Ok((child.wait()?.success(), kept))
}

/// Maps `items` on all cores, keeping their order.
pub fn parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let queue = Mutex::new(items.iter().enumerate());
    let next = || queue.lock().ok()?.next();
    let worker = || std::iter::from_fn(next).map(|(index, item)| (index, work(item))).collect::<Vec<_>>();
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a worker panicked")).collect()
    });
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
