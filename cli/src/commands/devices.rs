//! `anyspv devices`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use anyspv::{DeviceInfo, Feature, Format, FormatUses, MatrixShape, Module};
use serde_json::json;

use crate::arguments::{Found, Global};
use crate::report;

#[derive(clap::Args)]
pub struct Devices {
    /// Open each device, and launch a kernel that does nothing
    #[arg(long)]
    check: bool,
}

impl Devices {
    pub fn run(&self, global: &Global, out: &mut dyn Write) -> Result<ExitCode> {
        let survey = global.survey()?;
        let checked = survey.devices.iter().map(|found| (found, self.check.then(|| launch_placeholder(found))));
        let checked: Vec<_> = checked.collect();
        let verdict = |check: &Option<Result<()>>| {
            check.as_ref().map(|check| check.as_ref().map_or_else(report::reason, |()| "ok".to_owned()))
        };
        if global.json {
            let devices: Vec<_> = checked.iter().map(|(found, check)| to_json(found, verdict(check))).collect();
            let absent = survey
                .absent
                .iter()
                .map(|(backend, error)| json!({"backend": backend.name(), "reason": error.to_string()}));
            report::json(out, &json!({"devices": devices, "unavailable": absent.collect::<Vec<_>>()}))?;
        } else {
            let rows = checked.iter().map(|(Found { number, info, .. }, check)| {
                let subgroup = info.subgroup_size.map_or("varies".to_owned(), |size| size.to_string());
                let (kind, check) = (report::word(info.kind), verdict(check).unwrap_or_default());
                [
                    number.to_string(),
                    info.backend.to_string(),
                    info.name.clone(),
                    kind,
                    subgroup,
                    info.driver.clone(),
                    check,
                ]
            });
            let check = if self.check { "check" } else { "" };
            report::table(out, ["#", "backend", "name", "kind", "subgroup", "driver", check], rows)?;
            for Found { number, .. } in survey.devices.iter().filter(|it| it.info.target.workarounds.cuts_long_loops) {
                writeln!(out, "device {number} is never the default, as its driver cuts long loops short")?;
            }
            for (backend, error) in &survey.absent {
                writeln!(out, "{backend} is unavailable: {error}")?;
            }
        }
        Ok(report::status(checked.iter().all(|(_, check)| !matches!(check, Some(Err(_))))))
    }
}

fn launch_placeholder(found: &Found) -> Result<()> {
    let gpu = found.open()?;
    let fence = gpu.run(gpu.load(&Module::placeholder())?.dispatch().groups(1))?;
    crate::arguments::finish(fence, std::time::Duration::from_secs(60)).map(drop)
}

fn native_shapes(info: &DeviceInfo) -> &[MatrixShape] {
    let is_native = info.target.features.contains(Feature::CooperativeMatrices);
    info.target.limits.matrix_shapes.as_deref().filter(|_| is_native).unwrap_or_default()
}

fn shape_to_json(&MatrixShape { m, n, k, a, b, c, result, saturating }: &MatrixShape) -> serde_json::Value {
    let [a, b, c, result] = [a, b, c, result].map(|component| component.to_string());
    json!({"m": m, "n": n, "k": k, "a": a, "b": b, "c": c, "result": result, "saturating": saturating})
}

fn to_json(Found { number, info, .. }: &Found, check: Option<String>) -> serde_json::Value {
    let (limits, (major, minor)) = (&info.target.limits, info.target.spirv_version);
    json!({
        "number": number, "backend": info.backend.name(), "name": info.name, "kind": report::word(info.kind),
        "driver": info.driver, "subgroup_size": info.subgroup_size, "spirv_version": format!("{major}.{minor}"),
        "features": info.target.features.iter().map(Feature::name).collect::<Vec<_>>(),
        "formats": formats_json(info),
        "matrix_shapes": native_shapes(info).iter().map(shape_to_json).collect::<Vec<_>>(),
        "cuts_long_loops": info.target.workarounds.cuts_long_loops,
        "limits": {
            "workgroup_size": limits.workgroup_size, "workgroup_invocations": limits.workgroup_invocations,
            "workgroup_memory": limits.workgroup_memory, "storage_buffers": limits.storage_buffers,
            "storage_binding_size": limits.storage_binding_size, "storage_alignment": limits.storage_alignment,
            "buffer_size": limits.buffer_size, "sampled_images": limits.sampled_images,
            "storage_images": limits.storage_images, "samplers": limits.samplers,
        },
        "check": check,
    })
}

/// What the device's own images can do with each format that they have. The rest is emulated.
fn formats_json(info: &anyspv::DeviceInfo) -> serde_json::Value {
    let names = |uses: FormatUses| uses.iter_names().map(|(name, _)| name.to_lowercase().replace('_', "-")).collect();
    let native = Format::ALL.iter().map(|&format| (format, info.target.formats.of(format)));
    let native = native.filter(|(_, uses)| !uses.is_empty());
    serde_json::Value::Object(native.map(|(format, uses)| (format.to_string(), names(uses))).collect())
}
