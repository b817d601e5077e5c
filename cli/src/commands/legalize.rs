//! `anyspv legalize`.

use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use anyspv::{
    BindingKind, Feature, Flavour, Format, Legalized, Module, Options, PassTrace, Slot, SlotSource, Stage, TableEntry,
    TableEntryKind, Target,
};
use clap::builder::PossibleValuesParser;
use serde_json::{Value, json};

use super::{inspect, varyings};
use crate::arguments::{self, Global, Lowering, ModuleArgs};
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
    /// Assume that every device has these features too, such as robust-buffers
    #[arg(long, value_name = "FEATURES", value_delimiter = ',')]
    with: Vec<Feature>,
    /// The format of an image that the module declares without one, such as out=rgba16float
    #[arg(long, value_name = "NAME=FORMAT", value_parser = named_format, value_delimiter = ',')]
    format: Vec<(String, Format)>,
    #[command(flatten)]
    lowering: Lowering,
    #[command(flatten)]
    drawing: Drawing,
    /// Have spirv-val, or naga for WGSL, judge the code before it is written
    #[arg(long)]
    validate: bool,
    /// Print the compiler's IR on stderr after these passes, or after `all` that run
    #[arg(long, value_name = "PASSES", value_delimiter = ',', value_parser = pass_names(), hide_possible_values = true)]
    print_after: Vec<String>,
}

/// The choices for a vertex or a fragment shader.
#[derive(clap::Args)]
struct Drawing {
    /// Whether a vertex shader negates Y [default: true between SPIR-V and WGSL, which keeps the picture]
    #[arg(long, value_name = "true|false", hide_possible_values = true)]
    flip_y: Option<bool>,
    /// Let WGSL, whose points have no size, draw each as one pixel
    #[arg(long)]
    drop_point_size: bool,
    /// The fragment shader that this vertex shader feeds, whose inputs WGSL's outputs must match exactly
    #[arg(long, value_name = "FILE")]
    feeds: Option<PathBuf>,
}

impl Drawing {
    fn apply(&self, options: Options) -> Result<Options> {
        let mut options = self.flip_y.into_iter().fold(options, Options::flip_y);
        if self.drop_point_size {
            options = options.drop_point_size();
        }
        let Some(path) = &self.feeds else { return Ok(options) };
        let fragment = files::module::read(path)?.reflect(&Options::new().stage(Stage::Fragment));
        Ok(options.feeds(&fragment.with_context(|| path.display().to_string())?))
    }
}

fn named_format(text: &str) -> Result<(String, Format)> {
    let (name, format) = arguments::named(text)?;
    Ok((name, format.parse()?))
}

fn pass_names() -> PossibleValuesParser {
    PossibleValuesParser::new(PassTrace::passes().into_iter().chain(["all"]))
}

impl Legalize {
    pub fn run(&self, global: &Global, out: &mut dyn Write) -> Result<ExitCode> {
        let (module, options) = self.module.read()?;
        let options = self.format.iter().fold(options, |options, (name, format)| options.image_format(name, *format));
        let options = self.drawing.apply(options)?;
        let code = module
            .legalize_traced(&self.target_with_features()?, &self.lowering.apply(options), |trace| self.show(trace))?;
        let bytes = self.encode(&code)?;
        if let Some(path) = &self.output {
            files::write(path, &bytes)?;
        }
        if global.json {
            report::json(out, &to_json(&code, self.target.flavour))?;
        } else {
            self.print(out, &code)?;
            if self.output.is_none() {
                writeln!(out, "The code was not saved; name a file with -o.")?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn show(&self, trace: &PassTrace) {
        if self.print_after.iter().any(|pass| pass == trace.pass() || pass == "all" && trace.ran()) {
            let skipped = if trace.ran() { "" } else { ", which had nothing to do" };
            // A reader that has gone away is no reason to fail.
            let _ = writeln!(io::BufWriter::new(io::stderr().lock()), "// after {}{skipped}\n{trace}", trace.pass());
        }
    }

    fn target_with_features(&self) -> Result<Target> {
        let mut target = self.target.clone();
        for &feature in &self.with {
            ensure!(!self.lowering.without.contains(&feature), "`{feature}` is in both --with and --without");
            target = target.with(feature);
            ensure!(
                target.features.contains(feature),
                "code for this target cannot use `{feature}`; leave it out of --with"
            );
        }
        Ok(target)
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
            for change in changes {
                writeln!(out, "  {}", report::one_line(&change.to_string()))?;
            }
        }
        if code.features().iter().next().is_some() {
            writeln!(out, "needs: {}", code.features())?;
        }
        for (builtin, offset) in code.draw_constants() {
            writeln!(out, "needs: the draw's {builtin:?} at byte {offset} of the push constants")?;
        }
        // Vulkan keeps the module's own bindings, unless an image is emulated.
        if self.target.flavour == Flavour::Shader && code.image_table().is_empty() {
            return Ok(());
        }
        let [x, y, z] = code.reflection().workgroup_size;
        let name = report::one_line(code.entry_point());
        match code.reflection().stage {
            Stage::Compute => writeln!(out, "entry point: {name}, with workgroups of {x}, {y}, {z}")?,
            stage => writeln!(out, "entry point: {name}, a {stage} shader")?,
        }
        if self.target.flavour == Flavour::Kernel {
            let rows = arguments(code).into_iter().enumerate().map(|(number, argument)| {
                let (bytes, holds) = match argument {
                    Argument::Pointer(slot) => ("pointer".to_owned(), holds(code, &code.slots()[slot])),
                    Argument::Value { name, bytes } => (bytes.len().to_string(), name.to_owned()),
                    Argument::Size { slot, bytes } => {
                        (bytes.len().to_string(), format!("the size in bytes of argument {slot}"))
                    }
                };
                [number.to_string(), bytes, holds]
            });
            return report::table(out, ["argument", "bytes", "holds"], rows);
        }
        let rows = code.slots().iter().map(|slot| {
            [
                slot.set.to_string(),
                slot.binding.to_string(),
                slot_type(slot),
                slot.min_size.to_string(),
                holds(code, slot),
            ]
        });
        report::table(out, ["group", "binding", "type", "min size", "holds"], rows)
    }
}

/// An argument of code in the Kernel flavour. `bytes` are its place among the constants.
enum Argument<'a> {
    Pointer(usize),
    Value { name: &'a str, bytes: Range<usize> },
    Size { slot: usize, bytes: Range<usize> },
}

fn arguments(code: &Legalized) -> Vec<Argument<'_>> {
    let by_value = code.push_arguments().map(|bytes| {
        if let Some((slot, _)) = code.sized_slots().find(|&(_, offset)| offset as usize == bytes.start) {
            return Argument::Size { slot, bytes };
        }
        let mut constants = code.reflection().push_constants.iter();
        let constant = constants.find(|constant| constant.used && constant.offset as usize == bytes.start);
        Argument::Value { name: constant.map_or("", |constant| &constant.name), bytes }
    });
    (0..code.slots().len()).map(Argument::Pointer).chain(by_value).collect()
}

/// A buffer's is WebGPU's `GPUBufferBindingType`.
fn slot_type(slot: &Slot) -> String {
    match (slot.kind, slot.image) {
        (BindingKind::Image, Some(image)) => image.to_string(),
        (BindingKind::Sampler, _) if slot.image_use.compares => "comparison sampler".to_owned(),
        (BindingKind::Storage, _) if !slot.access.write => "read-only-storage".to_owned(),
        (kind, _) => report::word(kind),
    }
}

/// What an entry of the table of images describes.
fn subject(entry: &TableEntry) -> &'static str {
    match entry.kind {
        TableEntryKind::Sampler => "sampler",
        TableEntryKind::Image { levels: 0 } => "format",
        _ => "layout",
    }
}

fn holds(code: &Legalized, slot: &Slot) -> String {
    let reflection = code.reflection();
    if slot.source == SlotSource::ImageTable {
        let entries = code.image_table().iter().map(|entry| {
            let binding = &reflection.bindings[entry.index];
            let element = if binding.count == Some(1) { String::new() } else { format!("[{}]", entry.element) };
            format!("the {} of {}{element} at {}", subject(entry), report::binding_name(binding), entry.offset)
        });
        return format!("the table of images: {}", entries.collect::<Vec<_>>().join(", "));
    }
    let SlotSource::Binding { index, element, .. } = slot.source else {
        let members =
            reflection.push_constants.iter().map(|constant| format!("{} at {}", constant.name, constant.offset));
        let hidden = code.draw_constants().iter().map(|(builtin, offset)| format!("{builtin:?} at {offset}"));
        return format!("push constants: {}", members.chain(hidden).collect::<Vec<_>>().join(", "));
    };
    let binding = &reflection.bindings[index];
    let is_texels = slot.kind == BindingKind::Storage && slot.image.is_some();
    let name = format!("{}{}", if is_texels { "the texels of " } else { "" }, report::binding_name(binding));
    if binding.count == slot.count { name } else { format!("{name}[{element}]") }
}

fn to_json(code: &Legalized, flavour: Flavour) -> Value {
    let changes = code.report().iter().map(|change| {
        json!({
            "pass": change.pass, "what": change.what, "count": change.count, "repair": change.repair,
            "text": change.to_string(),
        })
    });
    let layout = code.slots().iter().map(|slot| {
        let source = match slot.source {
            SlotSource::Binding { index, element, .. } => {
                let binding = &code.reflection().bindings[index];
                json!({"set": binding.set, "binding": binding.binding, "element": element, "names": binding.names})
            }
            SlotSource::ImageTable => json!("image_table"),
            _ => json!("push_constants"),
        };
        json!({
            "set": slot.set, "binding": slot.binding, "type": slot_type(slot), "count": slot.count,
            "min_size": slot.min_size, "source": source, "image": inspect::image_json(slot.image, slot.image_use),
        })
    });
    let table = code.image_table().iter().map(|entry| {
        let binding = &code.reflection().bindings[entry.index];
        json!({
            "offset": entry.offset, "describes": subject(entry), "set": binding.set, "binding": binding.binding,
            "element": entry.element,
        })
    });
    let argument_json = |argument| match argument {
        Argument::Pointer(slot) => json!({"kind": "pointer", "slot": slot}),
        Argument::Value { name, bytes } => {
            json!({"kind": "value", "name": name, "offset": bytes.start, "size": bytes.len()})
        }
        Argument::Size { slot, bytes } => {
            json!({"kind": "size", "slot": slot, "offset": bytes.start, "size": bytes.len()})
        }
    };
    let arguments: Option<Vec<_>> =
        (flavour == Flavour::Kernel).then(|| arguments(code).into_iter().map(argument_json).collect());
    let reflection = code.reflection();
    let hidden = code.draw_constants().iter();
    let hidden = hidden.map(|(builtin, offset)| json!({"builtin": format!("{builtin:?}"), "offset": offset}));
    json!({
        "stage": reflection.stage.to_string(), "draw_constants": hidden.collect::<Vec<_>>(),
        "inputs": varyings::to_json(&reflection.inputs), "outputs": varyings::to_json(&reflection.outputs),
        "entry_point": code.entry_point(), "workgroup_size": code.reflection().workgroup_size,
        "features": code.features().iter().map(Feature::name).collect::<Vec<_>>(),
        "changes": changes.collect::<Vec<_>>(), "layout": layout.collect::<Vec<_>>(),
        "image_table": table.collect::<Vec<_>>(),
        "push_constants": inspect::push_constants_json(code.reflection()), "arguments": arguments,
    })
}
