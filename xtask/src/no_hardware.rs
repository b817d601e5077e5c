//! `cargo xtask no-hardware`.
//!
//! Intel's driver can write its commands to a trace in place of a GPU. It then compiles modules, creates kernels and
//! accepts launches, but executes nothing, so no value is checked.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::outcome::{self, Cli, Outcome, Verdict};
use crate::process;

/// Product families, each with the slices, subslices and execution units that it must be told it has.
const DEVICES: [(&str, &str); 3] = [("tgllp", "1x6x16"), ("dg2", "8x4x16"), ("pvc", "8x4x8")];

#[derive(clap::Args)]
pub struct NoHardware {
    /// A folder of scripts [default: tests/cases]
    folder: Option<PathBuf>,
    /// The families of GPU to pretend to be. Only pvc has 64-bit floats
    #[arg(long, value_delimiter = ',', value_parser = DEVICES.map(|device| device.0), default_value = "tgllp,pvc")]
    devices: Vec<String>,
}

impl NoHardware {
    pub fn run(&self) -> Result<()> {
        let folder = self.folder.clone().unwrap_or_else(|| process::root().join("tests/cases"));
        let scripts = outcome::files(&folder, outcome::SCRIPTS)?;
        ensure!(!scripts.is_empty(), "there is no script under {}", folder.display());
        let devices: Vec<_> =
            DEVICES.into_iter().filter(|device| self.devices.iter().any(|it| it == device.0)).collect();
        let clis = devices.iter().map(|&(family, units)| pretend(family, units)).collect::<Result<Vec<_>>>()?;
        let results = process::parallel(&clis, |cli| cli.scripts(&scripts, &["--backend", "levelzero", "--no-expect"]));
        let results = results.into_iter().collect::<Result<Vec<_>>>()?;

        for ((family, _), outcomes) in devices.iter().zip(&results) {
            for Outcome { path, verdict, reason } in outcomes.iter().filter(|it| it.verdict != Verdict::Passed) {
                println!("{verdict:?} on {family}: {}: {reason}", path.display());
            }
            let launched = outcome::count(outcomes, Verdict::Passed);
            println!("{family}: {launched} of {} scripts built and launched", scripts.len());
        }
        let is_fault = |outcome: &&Outcome| matches!(outcome.verdict, Verdict::Failed | Verdict::Refused);
        let faults = results.iter().flatten().filter(is_fault).count();
        ensure!(faults == 0, "{faults} failed");
        let launches = |index: &usize| results.iter().any(|outcomes| outcomes[*index].verdict == Verdict::Passed);
        let never = (0..scripts.len()).filter(|index| !launches(index)).count();
        ensure!(never == 0, "{never} were skipped on every device");
        Ok(())
    }
}

fn pretend(family: &str, units: &str) -> Result<Cli> {
    let mut cli = Cli::build()?;
    for (name, value) in [
        ("ZE_ENABLE_ALT_DRIVERS", "libze_intel_gpu.so.1"),
        ("NEOReadDebugKeys", "1"),
        ("SetCommandStreamReceiver", "1"),
        ("AUBDumpCaptureFileName", "/dev/null"),
        ("ProductFamilyOverride", family),
        ("HardwareInfoOverride", units),
    ] {
        cli.environment.set(name, value);
    }
    let output = cli.command("devices").args(["--check", "--backend", "levelzero"]).output()?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "Intel's driver (Debian's intel-opencl-icd) does not work as {family}: {said}");
    Ok(cli)
}
