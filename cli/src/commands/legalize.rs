//! `anyspv legalize`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use anyspv::{Feature, Flavour, Legalized, Module, Slot, SlotSource, Target};
use serde_json::{Value, json};

use super::inspect;
use crate::arguments::{Global, Lowering, ModuleArgs};
use crate::{files, report, tools};

#[derive(clap::Args)]
pub struct Legalize {
    #[command(flatten)]
    module: ModuleArgs,
    /// vulkan1.1, vulkan1.2, vulkan1.3, levelzero or wgsl
    #[arg(long)]
    target: Target,
    /// Where to write the code; a name that ends in .spvasm gets disassembly. Without it, only the report is printed
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    lowering: Lowering,
    /// Have spirv-val, or naga for WGSL, judge the code before it is written
    #[arg(long)]
    validate: bool,
}

impl Legalize {
    pub fn run(&self, global: &Global, out: &mut dyn Write) -> Result<ExitCode> {
        let (module, options) = self.module.read()?;
        let code = module.legalize(&self.target, &self.lowering.apply(options))?;
        let bytes = self.encode(&code)?;
        if let Some(path) = &self.output {
            files::write_all(&[(path, &bytes)])?;
        }
        if global.json {
            report::json(out, &to_json(&code))?;
        } else {
            self.print(out, &code)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn encode(&self, code: &Legalized) -> Result<Vec<u8>> {
        let extension = self.output.as_deref().map(files::extension).unwrap_or_default();
        let Some(words) = code.spirv() else {
            ensure!(
                !extension.starts_with("spv"),
                "this target gives WGSL, which does not belong in a .{extension} file"
            );
            let text = code.wgsl()?;
            if self.validate {
                Module::from_wgsl(&text)?;
            }
            return Ok(text.into_bytes());
        };
        ensure!(extension != "wgsl", "this target gives SPIR-V; for WGSL use `--target wgsl`");
        if self.validate {
            tools::validate(words, &self.target)?;
        }
        Ok(files::encode_module(&Module::from_words(words)?, &extension))
    }

    fn print(&self, out: &mut dyn Write, code: &Legalized) -> io::Result<()> {
        for (title, repair) in [("repairs", true), ("other changes", false)] {
            let changes: Vec<_> = code.report().iter().filter(|change| change.repair == repair).collect();
            writeln!(out, "{title}:{}", if changes.is_empty() { " none" } else { "" })?;
            changes.iter().try_for_each(|change| writeln!(out, "  {change}"))?;
        }
        if code.features().iter().next().is_some() {
            writeln!(out, "needs: {}", code.features())?;
        }
        if self.target.flavour != Flavour::Wgsl {
            return Ok(());
        }
        let [x, y, z] = code.reflection().workgroup_size;
        writeln!(out, "entry point: {}, with workgroups of {x}, {y}, {z}", report::one_line(code.entry_point()))?;
        let rows = code.slots().iter().map(|slot| {
            [
                slot.set.to_string(),
                slot.binding.to_string(),
                buffer_type(slot).into(),
                slot.min_size.to_string(),
                holds(code, slot),
            ]
        });
        report::table(out, ["group", "binding", "type", "min size", "holds"], rows)
    }
}

/// As WebGPU's `GPUBufferBindingType`.
fn buffer_type(slot: &Slot) -> &'static str {
    match slot.kind {
        anyspv::BindingKind::Storage if slot.access.write => "storage",
        anyspv::BindingKind::Storage => "read-only-storage",
        anyspv::BindingKind::Uniform => "uniform",
        _ => "image",
    }
}

fn holds(code: &Legalized, slot: &Slot) -> String {
    let reflection = code.reflection();
    let SlotSource::Binding { index, element, .. } = slot.source else {
        let members =
            reflection.push_constants.iter().map(|constant| format!("{} at {}", constant.name, constant.offset));
        return format!("push constants: {}", members.collect::<Vec<_>>().join(", "));
    };
    let binding = &reflection.bindings[index];
    let name = report::binding_name(binding);
    if binding.count == slot.count { name } else { format!("{name}[{element}]") }
}

fn to_json(code: &Legalized) -> Value {
    let changes = code.report().iter().map(
        |change| json!({"pass": change.pass, "what": change.what, "count": change.count, "repair": change.repair}),
    );
    let layout = code.slots().iter().map(|slot| {
        let source = match slot.source {
            SlotSource::Binding { index, element, .. } => {
                let binding = &code.reflection().bindings[index];
                json!({"set": binding.set, "binding": binding.binding, "element": element, "names": binding.names})
            }
            _ => json!("push_constants"),
        };
        json!({
            "set": slot.set, "binding": slot.binding, "type": buffer_type(slot), "count": slot.count,
            "min_size": slot.min_size, "source": source,
        })
    });
    json!({
        "entry_point": code.entry_point(), "workgroup_size": code.reflection().workgroup_size,
        "features": code.features().iter().map(Feature::name).collect::<Vec<_>>(),
        "changes": changes.collect::<Vec<_>>(), "layout": layout.collect::<Vec<_>>(),
        "push_constants": inspect::push_constants_json(code.reflection()),
    })
}
