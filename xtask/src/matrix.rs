//! The scripts of `tests/cases`, by folder and by the way in which they are run.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use crate::outcome::{self, Cli, Outcome, Verdict};
use crate::process;

/// Prints the matrix, and says whether all of it is as it should be.
pub fn run(cli: &Cli) -> Result<bool> {
    let cases = process::root().join("tests/cases");
    let backends = cli.backends()?;
    let mut ways: Vec<(String, Vec<&str>)> =
        backends.iter().map(|&name| (name.into(), vec!["--backend", name])).collect();
    for &name in backends.iter().filter(|&&name| name != "cpu") {
        // A driver takes long to compile software doubles, so only one gets them.
        let features = if name == "vulkan" { "float64,int64,int16,int8" } else { "int64,int16,int8" };
        ways.push((format!("{name} without {features}"), vec!["--backend", name, "--without", features]));
    }
    ways.push(("Kernel flavour, read back".into(), vec!["--backend", "cpu", "--via", "levelzero"]));
    ways.push(("printed WGSL".into(), vec!["--backend", "cpu", "--via", "wgsl"]));

    let mut ways: Vec<_> = ways.into_iter().map(|(name, flags)| (name, flags, cli)).collect();
    let system = cli.with_system_lavapipe();
    if let Some(system) = &system {
        ways.extend(
            ["vulkan", "wgpu"]
                .map(|name| (format!("{name} on the system's lavapipe"), vec!["--backend", name], system)),
        );
    } else {
        println!("left out: the system's lavapipe, from the package mesa-vulkan-drivers");
    }

    let scripts = outcome::files(&cases, outcome::SCRIPTS)?;
    let results = process::parallel(&ways, |(_, flags, cli)| cli.scripts(&scripts, flags));
    let names = ways.iter().map(|(name, ..)| name.as_str());
    let mut rows = names.zip(results).map(|(name, outcomes)| Ok((name, outcomes?))).collect::<Result<Vec<_>>>()?;
    let modules = outcome::files(&cases, outcome::MODULES)?;
    let legalized = modules.iter().map(|path| cli.module(path, "vulkan1.3")).collect::<Result<_>>()?;
    rows.push(("modules, legalized for vulkan1.3", legalized));

    let folders: BTreeSet<_> = scripts.iter().chain(&modules).filter_map(|path| path.parent()).collect();
    let short = |path: &Path| path.strip_prefix(&cases).unwrap_or(path).display().to_string();
    let mut table = vec![[String::new()].into_iter().chain(folders.iter().map(|folder| short(folder))).collect()];
    for (name, outcomes) in &rows {
        let cell = |&folder: &&Path| {
            let inside: Vec<_> = outcomes.iter().filter(|outcome| outcome.path.parent() == Some(folder)).collect();
            let passed = outcome::count(inside.iter().copied(), Verdict::Passed);
            if inside.is_empty() { "-".to_owned() } else { format!("{passed}/{}", inside.len()) }
        };
        table.push([name.to_string()].into_iter().chain(folders.iter().map(cell)).collect());
    }
    println!();
    outcome::table(&table);

    let (mut passed, mut failed, mut skipped) = (0, 0, 0);
    for (name, outcomes) in &rows {
        for Outcome { path, verdict, reason } in outcomes {
            let (label, counter) = match verdict {
                Verdict::Passed => (None, &mut passed),
                Verdict::Skipped if !cli.environment.is_pinned() => (Some("SKIP"), &mut skipped),
                _ => (Some("FAIL"), &mut failed),
            };
            *counter += 1;
            if let Some(label) = label {
                println!("{label} {} ({name}): {reason}", short(path));
            }
        }
    }
    println!("{passed} passed, {failed} failed, {skipped} skipped");
    Ok(failed == 0)
}
