//! `cargo xtask conformance`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::drawing::{self, Renderer};
use crate::outcome::{self, Cli, Outcome, Verdict};
use crate::process;

/// The row of the shaders that are drawn.
const DRAWN: &str = "drawn";
const TARGETS: [&str; 4] = ["vulkan1.1", "vulkan1.3", "levelzero", "wgsl"];
/// Scripts for one process: enough to pay for opening a device, few enough to share among cores.
const BATCH: usize = 24;

#[derive(clap::Args)]
pub struct Conformance {
    /// Each of its folders is a suite. Scripts run on every backend, modules are legalized for every target, and
    /// vertex and fragment shaders are drawn
    folder: PathBuf,
    /// Only these backends and targets, or `drawn`
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    only: Vec<String>,
    /// Fail if fewer pass than this file records
    #[arg(long, value_name = "FILE")]
    counts: Option<PathBuf>,
    /// The shaders whose pixels are undefined, with the reasons
    #[arg(long, value_name = "FILE")]
    undefined: Option<PathBuf>,
    /// Record this run's counts in that file instead
    #[arg(long, requires = "counts", conflicts_with = "only")]
    record: bool,
}

/// Outcomes by suite, and by backend or target.
type Results = BTreeMap<(String, &'static str), Vec<Outcome>>;

impl Conformance {
    pub fn run(&self) -> Result<()> {
        let scripts = outcome::files(&self.folder, outcome::SCRIPTS)?;
        let modules = outcome::files(&self.folder, outcome::MODULES)?;
        ensure!(scripts.len() + modules.len() > 0, "there is no script or module under {}", self.folder.display());
        let (shaders, kernels): (Vec<_>, Vec<_>) = modules.iter().cloned().partition(|path| drawing::is_shader(path));
        let cli = Cli::build()?;
        let mut results = Results::new();
        let mut add =
            |name, outcome: Outcome| results.entry((self.suite(&outcome.path), name)).or_default().push(outcome);
        for backend in cli.backends()?.into_iter().filter(|name| self.wants(name) && !scripts.is_empty()) {
            eprintln!("running {} scripts on {backend}", scripts.len());
            let batches: Vec<_> = scripts.chunks(BATCH).collect();
            for outcomes in process::parallel(&batches, |batch| cli.scripts(batch, &["--backend", backend])) {
                for outcome in outcomes? {
                    add(backend, outcome);
                }
            }
        }
        for target in TARGETS.into_iter().filter(|name| self.wants(name)) {
            let modules = if target == "levelzero" { &kernels } else { &modules };
            eprintln!("legalizing {} modules for {target}", modules.len());
            for outcome in process::parallel(modules, |path| cli.module(path, target)) {
                add(target, outcome?);
            }
        }
        let mut ways = Vec::new();
        if self.wants(DRAWN) && !shaders.is_empty() {
            eprintln!("drawing {} shaders", shaders.len());
            let renderer = Renderer::build(&cli.environment, self.undefined.as_deref())?;
            for outcomes in process::parallel(&shaders.chunks(BATCH).collect::<Vec<_>>(), |batch| renderer.draw(batch))
            {
                for (outcome, way) in outcomes? {
                    add(DRAWN, outcome);
                    ways.push(way);
                }
            }
        }
        print(&results);
        if !ways.is_empty() {
            println!("\n{DRAWN}: {}", drawing::summary(ways.iter().map(String::as_str)));
        }

        let failed = outcome::count(results.values().flatten(), Verdict::Failed);
        ensure!(failed == 0, "{failed} failed");
        match &self.counts {
            Some(path) if self.record => record(path, &results),
            Some(path) => self.compare(path, &results),
            None => Ok(()),
        }
    }

    fn wants(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|wanted| wanted == name)
    }

    fn suite(&self, path: &Path) -> String {
        let folder = path.strip_prefix(&self.folder).ok().and_then(Path::parent).and_then(|path| path.iter().next());
        folder.map_or(".".into(), |name| name.to_string_lossy().into_owned())
    }

    fn compare(&self, path: &Path, results: &Results) -> Result<()> {
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut drops = Vec::new();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let [recorded, name, suite] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                anyhow::bail!("`{line}` is not a count, a backend or target, and a suite");
            };
            let found = results.iter().filter(|(key, _)| key.0 == suite && key.1 == name);
            let passed = outcome::count(found.flat_map(|(_, outcomes)| outcomes), Verdict::Passed);
            if self.wants(name) && passed < recorded.parse()? {
                drops.push(format!("{suite} on {name} fell from {recorded} to {passed}"));
            }
        }
        ensure!(drops.is_empty(), "{}", drops.join("; "));
        Ok(())
    }
}

fn record(path: &Path, results: &Results) -> Result<()> {
    let mut text =
        "# How many pass, by backend or target and by suite. `cargo xtask conformance --record` writes it.\n"
            .to_owned();
    for ((suite, name), outcomes) in results {
        text += &format!("{} {name} {suite}\n", outcome::count(outcomes, Verdict::Passed));
    }
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

fn print(results: &Results) {
    let mut table = vec![["suite", "on", "passed", "failed", "refused", "total"].map(String::from).to_vec()];
    for ((suite, name), outcomes) in results {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for outcome in outcomes.iter().filter(|outcome| outcome.verdict != Verdict::Passed) {
            // Each failure stands alone, as each is a bug.
            let own = (outcome.verdict == Verdict::Failed).then_some(&outcome.path);
            groups.entry((own, kind_of(&outcome.reason))).or_default().push(outcome);
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|group| std::cmp::Reverse((group[0].verdict == Verdict::Failed, group.len())));
        if !groups.is_empty() {
            println!("{suite} on {name}");
        }
        for group in groups {
            let Outcome { path, verdict, reason } = group[0];
            let label = match verdict {
                Verdict::Failed => "FAILED",
                _ if *name == DRAWN => "left out",
                _ => "refused",
            };
            println!("{:5} {label}: {reason} ({})", group.len(), path.display());
        }
        let [passed, failed] = [Verdict::Passed, Verdict::Failed].map(|verdict| outcome::count(outcomes, verdict));
        let counts = [passed, failed, outcomes.len() - passed - failed, outcomes.len()].map(|count| count.to_string());
        table.push([suite.clone(), name.to_string()].into_iter().chain(counts).collect());
    }
    println!();
    outcome::table(&table);
}

/// A reason without the numbers and quoted names that differ from file to file.
fn kind_of(reason: &str) -> String {
    let parts: Vec<_> = reason.split('`').collect();
    let kept = parts.chunks(2).flat_map(|pair| if pair[0].ends_with("feature ") { pair } else { &pair[..1] });
    kept.flat_map(|part| part.chars()).filter(|c| !c.is_ascii_digit()).collect()
}
