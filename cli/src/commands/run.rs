//! `anyspv run`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use anyspv::Backend;
use serde_json::json;

use super::job::{Job, JobArgs};
use crate::arguments::Global;
use crate::report;

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    job: JobArgs,
}

impl Run {
    pub fn run(&self, global: &Global, out: &mut dyn Write) -> Result<ExitCode> {
        let job = Job::new(&self.job)?;
        let gpu = self.job.execution.open(global)?;
        let finished = job.run(&gpu)?;
        job.save(&finished.buffers)?;
        let is_chosen =
            global.backend.is_some() || global.device.is_some() || std::env::var_os("ANYSPV_DEVICE").is_some();
        if gpu.info().backend == Backend::Cpu && !is_chosen {
            eprintln!("note: no usable GPU was found, so this ran on the cpu device; `anyspv devices` says why");
        }
        if global.json {
            let (device, outputs) = (report::device_name(gpu.info()), job.to_json(&finished.buffers));
            report::json(out, &json!({"device": device, "seconds": finished.time.as_secs_f64(), "outputs": outputs}))?;
        } else {
            job.print(out, &finished.buffers, usize::MAX)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
