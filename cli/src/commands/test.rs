//! `anyspv test`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use anyspv::{Backend, Error, Gpu, Target};
use indicatif::ProgressBar;
use serde_json::json;
use walkdir::WalkDir;

use crate::amber::{self, Mismatch, Script, Settings, WrongSubgroupSize};
use crate::arguments::{Execution, Global, Lowering};
use crate::tools::InvalidOutput;
use crate::{files, report};

#[derive(clap::Args)]
pub struct Test {
    /// AmberScript or VkScript files, or folders to search for .amber and .vkscript files
    #[arg(required = true, value_name = "SCRIPT|DIR")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    lowering: Lowering,
    #[command(flatten)]
    execution: Execution,
    /// Fail a script unless spirv-val accepts the code that was written for it
    #[arg(long)]
    validate: bool,
    /// Legalize each shader for this target first, and run what was written
    #[arg(long, value_name = "TARGET", value_parser = ["vulkan1.1", "vulkan1.2", "vulkan1.3", "levelzero", "wgsl"])]
    via: Option<String>,
    /// Keep compiled shaders in this folder. With it, the scripts run again without glslang and spirv-as
    #[arg(long, value_name = "DIR")]
    shader_cache: Option<PathBuf>,
    /// Only parse the scripts and compile their shaders
    #[arg(long)]
    no_run: bool,
    /// Run the scripts, but check none of their values: for a driver that only pretends to execute
    #[arg(long)]
    no_expect: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Status {
    Pass,
    Fail,
    Skip,
}

/// Why a script did not pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The device lacks what we cannot emulate.
    Missing,
    /// We declined the module, and said why.
    Refused,
    /// A value is not the one expected.
    Wrong,
    /// We wrote invalid code.
    Invalid,
    /// The script, a tool, the driver or anyspv itself went wrong.
    Error,
}

impl Cause {
    pub fn of(error: &anyhow::Error) -> Self {
        match error.downcast_ref() {
            _ if report::lacks_feature(error) || error.is::<WrongSubgroupSize>() => Self::Missing,
            _ if error.is::<Mismatch>() => Self::Wrong,
            _ if error.is::<InvalidOutput>() => Self::Invalid,
            Some(Error::Unsupported { .. } | Error::Limit { .. }) => Self::Refused,
            _ => Self::Error,
        }
    }
}

impl Test {
    pub fn run(&self, global: &Global, out: &mut dyn Write) -> Result<ExitCode> {
        let paths = self.scripts()?;
        if self.no_run {
            return self.compile_only(&paths, global, out);
        }
        let via: Option<Target> = self.via.as_deref().map(str::parse).transpose()?;
        let (lowering, timeout) = (&self.lowering, self.execution.timeout);
        let settings =
            Settings { lowering, timeout, validate: self.validate, via: via.as_ref(), expect: !self.no_expect };
        let mut gpu = self.execution.open(global)?;
        let device = report::device_name(gpu.info());
        let progress = ProgressBar::new(paths.len() as u64);
        let (mut statuses, mut results) = (Vec::new(), Vec::new());
        for path in &paths {
            let outcome = self.script(&gpu, path, &settings);
            let error = outcome.as_ref().err();
            let (cause, reason) = (error.map(Cause::of), error.map(report::reason));
            let status =
                cause.map_or(Status::Pass, |cause| if cause == Cause::Missing { Status::Skip } else { Status::Fail });
            statuses.push(status);
            if global.json {
                let times: Vec<_> = outcome.iter().flatten().map(Duration::as_secs_f64).collect();
                results.push(json!({
                    "path": path.to_string_lossy(), "status": report::word(status), "cause": cause.map(report::word),
                    "reason": reason, "timed_seconds": times,
                }));
            } else {
                let (label, path) = (report::word(status).to_uppercase(), report::one_line(&path.to_string_lossy()));
                let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
                progress.suspend(|| writeln!(out, "{label} {path}{reason}").and_then(|()| out.flush()))?;
            }
            progress.inc(1);
            if let Some(Error::Timeout | Error::DeviceLost(_)) = error.and_then(|error| error.downcast_ref()) {
                gpu = self.execution.open(global)?;
            }
        }
        progress.finish_and_clear();

        let count = |wanted| statuses.iter().filter(|&&status| status == wanted).count();
        let [passed, failed, skipped] = [Status::Pass, Status::Fail, Status::Skip].map(count);
        if global.json {
            let totals =
                json!({"device": device, "results": results, "passed": passed, "failed": failed, "skipped": skipped});
            report::json(out, &totals)?;
        } else {
            writeln!(out, "{passed} passed, {failed} failed, {skipped} skipped")?;
        }
        Ok(report::status(failed == 0))
    }

    /// The files that were named, and the scripts under each folder in the order of their names.
    fn scripts(&self) -> Result<Vec<PathBuf>> {
        let mut scripts = Vec::new();
        for path in &self.paths {
            if !path.is_dir() {
                scripts.push(path.clone());
                continue;
            }
            let before = scripts.len();
            for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
                let entry = entry?;
                if entry.file_type().is_file() && matches!(&*files::extension(entry.path()), "amber" | "vkscript") {
                    scripts.push(entry.into_path());
                }
            }
            ensure!(scripts.len() > before, "there is no .amber or .vkscript file under {}", path.display());
        }
        Ok(scripts)
    }

    fn compile(&self, path: &Path) -> Result<(Script, Vec<anyspv::Module>)> {
        let script = Script::parse(&files::read_text(path)?)?;
        let modules = amber::compile(&script, folder_of(path), self.shader_cache.as_deref())?;
        Ok((script, modules))
    }

    fn compile_only(&self, paths: &[PathBuf], global: &Global, out: &mut dyn Write) -> Result<ExitCode> {
        let failure = |path: &PathBuf| Some((path.display().to_string(), report::reason(&self.compile(path).err()?)));
        let failures: Vec<_> = paths.iter().filter_map(failure).collect();
        let (compiled, failed) = (paths.len() - failures.len(), failures.len());
        if global.json {
            let results: Vec<_> =
                failures.iter().map(|(path, reason)| json!({"path": path, "reason": reason})).collect();
            report::json(out, &json!({"results": results, "compiled": compiled, "failed": failed}))?;
        } else {
            failures
                .iter()
                .try_for_each(|(path, reason)| writeln!(out, "FAIL {}: {reason}", report::one_line(path)))?;
            writeln!(out, "{compiled} compiled, {failed} failed")?;
        }
        Ok(report::status(failed == 0))
    }

    fn script(&self, gpu: &Gpu, path: &Path, settings: &Settings) -> Result<Vec<Duration>> {
        let (script, modules) = self.compile(path)?;
        // The reference device can have any size of subgroup that a script demands.
        let resized = script.subgroup_size().filter(|_| gpu.info().backend == Backend::Cpu);
        let resized = resized.map(|size| self.execution.cpu().subgroup_size(size).open()).transpose()?;
        let gpu = resized.as_ref().unwrap_or(gpu);
        let run = || pollster::block_on(amber::run(gpu, &script, &modules, folder_of(path), settings));
        // A bug that one script meets must not hide the results of the others.
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
        outcome.unwrap_or_else(|_| anyhow::bail!("internal error: anyspv panicked; please report it with the script"))
    }
}

fn folder_of(script: &Path) -> &Path {
    script.parent().unwrap_or(script)
}
