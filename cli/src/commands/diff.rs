//! `anyspv diff`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use anyspv::cpu::Finding;
use anyspv::{Backend, Feature, Gpu, Number, ScalarType};
use serde_json::{Value, json};

use super::job::{Buffers, Job, JobArgs, Output};
use crate::arguments::Global;
use crate::{files, report, scalar, texels};

/// How many differing elements are named for each device.
const EXAMPLES: usize = 4;
/// How many values of each of the reference's outputs are printed.
const PREVIEW: usize = 16;

#[derive(clap::Args)]
pub struct Diff {
    #[command(flatten)]
    job: JobArgs,
    /// Floats this many steps from the reference still agree: devices may fuse and approximate
    #[arg(long, value_name = "N", default_value_t = 16)]
    ulps: u64,
    /// Floats this close to the reference agree too, which helps near zero
    #[arg(long, value_name = "X", default_value_t = 0.0)]
    tolerance: f64,
    /// Channels of a normalized image, such as rgba8unorm, agree within this many steps: devices may round either way
    #[arg(long, value_name = "N", default_value_t = 1)]
    steps: u64,
    /// Save a PNG of the images that the kernel writes, in grey, with the texels in red on which any device differs
    #[arg(long, value_name = "FILE")]
    picture: Option<PathBuf>,
    /// Do not look for races, out-of-range accesses, uninitialised reads and divergent barriers, which is slow
    #[arg(long)]
    no_check: bool,
}

/// One run beside the reference.
struct Row {
    device: String,
    /// Whether it is the reference again, with another size of subgroup.
    rerun: bool,
    outcome: Result<Comparison>,
}

#[derive(Default)]
struct Comparison {
    time: Duration,
    /// `None` where no floats were compared. A NaN is `u64::MAX` from any number.
    worst_ulps: Option<u64>,
    differing: usize,
    examples: Vec<Difference>,
    /// For each output that is an image, whether each of its texels differs.
    marks: Vec<Vec<bool>>,
}

struct Difference {
    buffer: String,
    index: usize,
    /// The coordinates and the channel, in an image.
    texel: Option<String>,
    ty: ScalarType,
    /// The bits that the device gave, and the reference.
    bits: [u64; 2],
}

impl Row {
    fn verdict(&self) -> &'static str {
        match &self.outcome {
            Ok(comparison) if comparison.differing == 0 => "agrees",
            Ok(_) => "differs",
            Err(error) if report::lacks_feature(error) => "skipped",
            Err(_) => "failed",
        }
    }
}

fn skipped_every_device(rows: &[Row]) -> bool {
    let mut devices = rows.iter().filter(|row| !row.rerun).peekable();
    devices.peek().is_some() && devices.all(|row| row.verdict() == "skipped")
}

fn all_agree(rows: &[Row]) -> bool {
    rows.iter().all(|row| matches!(row.verdict(), "agrees" | "skipped")) && !skipped_every_device(rows)
}

impl Diff {
    pub fn run(&self, global: &Global, out: &mut dyn Write) -> Result<ExitCode> {
        let job = Job::new(&self.job)?;
        let written = job.written()?;
        if let Some(path) = &self.picture {
            ensure!(files::extension(path) == "png", "--picture saves a .png file, not {}", path.display());
            ensure!(
                written.iter().any(|output| output.image.is_some()),
                "--picture needs a kernel that writes an image"
            );
        }
        let survey = global.survey()?;
        let config = self.job.execution.cpu();
        let reference = job.run(&config.clone().open()?)?;
        let findings =
            if self.no_check { Vec::new() } else { self.findings(&job).context("while checking (see --no-check)")? };

        let row = |device, rerun, gpu: anyspv::Result<Gpu>| {
            let finished = gpu.map_err(Into::into).and_then(|gpu| job.run(&gpu));
            let compare = |run: super::job::Finished| Comparison {
                time: run.time,
                ..self.compare(&written, &run.buffers, &reference.buffers)
            };
            Row { device, rerun, outcome: finished.map(compare) }
        };
        let own_size = config.info().subgroup_size.unwrap_or_default();
        let sizes = if job.reflection.features.contains(Feature::Subgroups) { 2 } else { 1 };
        let sizes = [8, 64, 32].into_iter().filter(|&size| size != own_size).take(sizes);
        let mut rows: Vec<_> = sizes
            .map(|size| row(format!("cpu: subgroups of {size}"), true, config.clone().subgroup_size(size).open()))
            .collect();
        let devices = survey.devices.iter().filter(|found| found.info.backend != Backend::Cpu);
        rows.extend(devices.map(|found| row(report::device_name(&found.info), false, found.open())));

        let success = findings.is_empty() && all_agree(&rows);
        job.save(&reference.buffers)?;
        if let Some(path) = &self.picture {
            let comparisons = || rows.iter().flat_map(|row| &row.outcome);
            let images =
                written.iter().filter_map(|output| Some((output.image?, &output.of(&reference.buffers).bytes[..])));
            let picture = super::marks::draw(images, |image, texel| comparisons().any(|it| it.marks[image][texel]))?;
            files::write_all(&[(path, |out: &mut dyn Write| picture.write(out))])?;
        }
        let name = format!("cpu: subgroups of {own_size}");
        if global.json {
            let outputs = job.to_json(&reference.buffers);
            let document = json!({
                "agree": success, "devices": rows.iter().map(row_json).collect::<Vec<_>>(),
                "reference": {"device": name, "seconds": reference.time.as_secs_f64(), "outputs": outputs},
                "findings": findings.iter().map(finding_json).collect::<Vec<_>>(),
            });
            report::json(out, &document)?;
        } else {
            job.print(out, &reference.buffers, PREVIEW)?;
            writeln!(out)?;
            print(
                out,
                [name, "reference".into(), String::new(), format!("{:.1?}", reference.time), String::new()],
                &rows,
            )?;
            findings.iter().try_for_each(|finding| writeln!(out, "{}", report::one_line(&finding.to_string())))?;
            for (backend, error) in &survey.absent {
                writeln!(out, "{backend} is unavailable: {error}")?;
            }
        }
        if skipped_every_device(&rows) {
            eprintln!(
                "error: every device was skipped, so none was compared; `--backend cpu` checks the reference alone"
            );
        }
        Ok(report::status(success))
    }

    fn findings(&self, job: &Job) -> Result<Vec<Finding>> {
        let (gpu, findings) = self.job.execution.cpu().open_checking()?;
        job.run(&gpu)?;
        Ok(findings.take())
    }

    fn compare(&self, outputs: &[Output], actual: &Buffers, reference: &Buffers) -> Comparison {
        let mut comparison = Comparison::default();
        for output in outputs {
            let ty = output.ty;
            let bits = |buffers| {
                output.of(buffers).bytes.chunks_exact(ty.size()).map(move |bytes| scalar::load_bits(bytes, ty))
            };
            let channels = output.image.map_or(1, |form| form.format.channels() as usize);
            let mut marks = output.image.map(|_| vec![false; bits(reference).len() / channels]);
            for (index, (a, b)) in bits(actual).zip(bits(reference)).enumerate() {
                let ulps = ty.is_float().then(|| ulps(a, b, ty));
                comparison.worst_ulps = comparison.worst_ulps.max(ulps);
                let close = |ulps| ulps <= self.ulps || (value(a, ty) - value(b, ty)).abs() <= self.tolerance;
                let is_rounded = |unit: f64| {
                    // Two integers stand for -1.
                    let steps = (value(a, ty).max(-unit) - value(b, ty).max(-unit)).abs();
                    steps <= self.steps as f64 || steps / unit <= self.tolerance
                };
                let unit = || output.image.and_then(|form| texels::unit(form.format, index % channels));
                if a == b || ulps.is_some_and(close) || unit().is_some_and(is_rounded) {
                    continue;
                }
                comparison.differing += 1;
                if let Some(marks) = &mut marks {
                    marks[index / channels] = true;
                }
                if comparison.examples.len() < EXAMPLES {
                    let (buffer, texel) = (output.name.clone(), output.image.map(|form| form.locate(index)));
                    comparison.examples.push(Difference { buffer, index, texel, ty, bits: [a, b] });
                }
            }
            comparison.marks.extend(marks);
        }
        comparison
    }
}

fn value(bits: u64, ty: ScalarType) -> f64 {
    scalar::to_f64(Number::from_bits(bits, ty))
}

/// The steps between two floats. All NaNs are one value, an infinity is near no number, and a denormal may have been flushed to zero.
fn ulps(a: u64, b: u64, ty: ScalarType) -> u64 {
    match (value(a, ty).is_nan(), value(b, ty).is_nan()) {
        (false, false) => {}
        (x, y) => return if x == y { 0 } else { u64::MAX },
    }
    if value(a, ty).is_infinite() != value(b, ty).is_infinite() {
        return u64::MAX;
    }
    let sign = 1 << (ty.size() * 8 - 1);
    let least_normal = match ty {
        ScalarType::E5M2 => 1 << 2,
        ScalarType::E4M3 => 1 << 3,
        ScalarType::BF16 => 1 << 7,
        ScalarType::F16 => 1 << 10,
        ScalarType::F32 => 1 << 23,
        _ => 1 << 52,
    };
    let [x, y] = [a & !sign, b & !sign];
    match () {
        _ if x.min(y) == 0 && x.max(y) < least_normal => 0,
        _ if (a ^ b) & sign == 0 => x.abs_diff(y),
        _ => x + y,
    }
}

fn print(out: &mut dyn Write, reference: [String; 5], rows: &[Row]) -> io::Result<()> {
    let cells = rows.iter().map(|row| {
        let comparison = match &row.outcome {
            Ok(comparison) => comparison,
            Err(error) => {
                return [row.device.clone(), row.verdict().into(), String::new(), String::new(), report::reason(error)];
            }
        };
        let examples = comparison.examples.iter().map(|Difference { buffer, index, texel, ty, bits }| {
            let [actual, expected] = bits.map(|bits| scalar::format(Number::from_bits(bits, *ty), *ty));
            let place = texel.clone().unwrap_or_else(|| format!("[{index}]"));
            format!("{buffer}{place} is {actual}, not {expected}")
        });
        let more = (comparison.differing > EXAMPLES).then(|| format!("{} more", comparison.differing - EXAMPLES));
        let ulps = comparison.worst_ulps.map(|ulps| if ulps == u64::MAX { "inf".into() } else { ulps.to_string() });
        let examples = examples.chain(more).collect::<Vec<_>>().join("; ");
        [
            row.device.clone(),
            row.verdict().into(),
            ulps.unwrap_or("-".into()),
            format!("{:.1?}", comparison.time),
            examples,
        ]
    });
    report::table(
        out,
        ["device", "result", "worst ULPs", "time", "first differences"],
        [reference].into_iter().chain(cells),
    )?;
    if rows.iter().any(|row| row.rerun && row.verdict() == "differs") {
        writeln!(out, "the result relies on the subgroup size, or on the order in which invocations run")?;
    }
    Ok(())
}

fn row_json(row: &Row) -> Value {
    let comparison = match &row.outcome {
        Ok(comparison) => comparison,
        Err(error) => return json!({"device": row.device, "result": row.verdict(), "reason": report::reason(error)}),
    };
    let examples = comparison.examples.iter().map(|Difference { buffer, index, texel, ty, bits }| {
        let [actual, expected] = bits.map(|bits| scalar::to_json(Number::from_bits(bits, *ty), *ty));
        json!({"buffer": buffer, "index": index, "texel": texel, "actual": actual, "reference": expected})
    });
    json!({
        "device": row.device, "result": row.verdict(), "seconds": comparison.time.as_secs_f64(),
        "worst_ulps": comparison.worst_ulps, "differing": comparison.differing,
        "first_differences": examples.collect::<Vec<_>>(),
    })
}

fn finding_json(finding: &Finding) -> Value {
    json!({
        "kind": finding.kind.to_string(), "message": finding.to_string(), "invocations": finding.invocations,
        "variable": finding.variable, "indices": finding.indices,
        "file": finding.line.as_ref().map(|line| &line.file), "line": finding.line.as_ref().map(|line| line.line),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skip_is_no_agreement() {
        let agrees = |rerun| Row { device: String::new(), rerun, outcome: Ok(Comparison::default()) };
        let skipped = || {
            let options = anyspv::Options::new().without(Feature::Subgroups);
            let source = "enable subgroups;
                @group(0) @binding(0) var<storage, read_write> x: u32;
                @compute @workgroup_size(1) fn main() { x = subgroupAdd(x); }";
            let error = anyspv::Module::from_wgsl(source).unwrap().legalize(&anyspv::Target::wgsl(), &options);
            Row { device: String::new(), rerun: false, outcome: Err(error.unwrap_err().into()) }
        };
        assert!(!all_agree(&[agrees(true), skipped(), skipped()]));
        assert!(all_agree(&[agrees(true), skipped(), agrees(false)]));
        assert!(all_agree(&[agrees(true)]));
    }

    #[test]
    fn ulps_count_across_zero_and_forgive_only_a_flush() {
        let ulps = |a: f32, b: f32| ulps(a.to_bits().into(), b.to_bits().into(), ScalarType::F32);
        assert_eq!(ulps(1.0, 1.0f32.next_up().next_up()), 2);
        assert_eq!(ulps(-f32::MIN_POSITIVE, f32::MIN_POSITIVE), 1 << 24);
        assert_eq!([ulps(-0.0, 0.0), ulps(0.0, 1e-40), ulps(f32::NAN, -f32::NAN)], [0; 3]);
        assert_eq!([ulps(0.0, f32::MIN_POSITIVE), ulps(f32::NAN, 1.0)], [1 << 23, u64::MAX]);
    }
}
