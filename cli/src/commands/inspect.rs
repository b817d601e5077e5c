//! `anyspv inspect`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use anyspv::{
    Access, BindingKind, Error, Feature, ImageClass, ImageType, ImageUse, Module, Options, PushConstant, Reflection,
    Stage,
};
use serde_json::{Value, json};

use super::varyings;
use crate::arguments::{Global, ModuleArgs};
use crate::{files, report, scalar};

#[derive(clap::Args)]
pub struct Inspect {
    #[command(flatten)]
    module: ModuleArgs,
}

impl Inspect {
    pub fn run(&self, global: &Global, out: &mut dyn Write) -> Result<ExitCode> {
        let module = files::module::read(&self.module.module)?;
        let (reflections, refusals) = if self.wanted(&module).count() > 1 {
            self.reflect_each(&module)?
        } else {
            let options = self.module.options(
                &module,
                self.module.entry.as_deref(),
                self.module.stage,
                &self.module.local_memory,
            )?;
            (vec![module.reflect(&options)?], Vec::new())
        };
        if global.json {
            report::json(out, &json!({"entry_points": reflections.iter().map(to_json).collect::<Vec<_>>()}))?;
        } else {
            for (index, reflection) in reflections.iter().enumerate() {
                if index > 0 {
                    writeln!(out)?;
                }
                print(out, reflection)?;
            }
        }
        out.flush()?;
        for refusal in &refusals {
            eprintln!("error: {}", report::reason(refusal));
        }
        Ok(report::status(refusals.is_empty()))
    }

    /// The entry points that the flags allow.
    fn wanted<'m>(&'m self, module: &'m Module) -> impl Iterator<Item = (&'m str, Stage)> {
        let ModuleArgs { entry, stage, .. } = &self.module;
        module
            .stages()
            .filter(|it| entry.as_ref().is_none_or(|name| name == it.0) && stage.is_none_or(|stage| stage == it.1))
    }

    /// An entry point that is refused does not hide the others. Each takes the sizes of the arguments that it has.
    fn reflect_each(&self, module: &Module) -> Result<(Vec<Reflection>, Vec<anyhow::Error>)> {
        let has = |entry: &str, (argument, bytes): &(String, u32)| {
            let options = Options::new().entry(entry).local_memory(argument, *bytes);
            !matches!(module.reflect(&options), Err(Error::Argument(_)))
        };
        for size in &self.module.local_memory {
            ensure!(module.entry_points().any(|entry| has(entry, size)), "no kernel has an argument `{}`", size.0);
        }
        let (mut reflections, mut refusals) = (Vec::new(), Vec::new());
        for (entry, stage) in self.wanted(module) {
            let sizes: Vec<_> = self.module.local_memory.iter().filter(|size| has(entry, size)).cloned().collect();
            let options = self.module.options(module, Some(entry), Some(stage), &sizes);
            match options.and_then(|options| Ok(module.reflect(&options)?)) {
                Ok(reflection) => reflections.push(reflection),
                Err(error) => refusals.push(error.context(format!("the entry point `{entry}`"))),
            }
        }
        Ok((reflections, refusals))
    }
}

pub fn access(access: Access) -> &'static str {
    match (access.read, access.write) {
        (true, true) => "read-write",
        (true, false) => "read",
        (false, true) => "write",
        (false, false) => "unused",
    }
}

/// `f32`, `4 × f32` or `u32, 2 × f32`.
fn scalars(constant: &PushConstant) -> String {
    let runs = constant.scalars.chunk_by(|a, b| a.1 == b.1).map(|run| match run.len() {
        1 => run[0].1.to_string(),
        count => format!("{count} × {}", run[0].1),
    });
    runs.collect::<Vec<_>>().join(", ")
}

fn print(out: &mut dyn Write, reflection: &Reflection) -> io::Result<()> {
    let [x, y, z] = reflection.workgroup_size;
    writeln!(out, "entry point       {}", report::one_line(&reflection.entry_point))?;
    if reflection.stage == Stage::Compute {
        writeln!(out, "workgroup size    {x}, {y}, {z}")?;
        writeln!(out, "workgroup memory  {} bytes", reflection.workgroup_memory)?;
    } else {
        writeln!(out, "stage             {}", reflection.stage)?;
    }
    for name in &reflection.unsized_local_arguments {
        let name = report::one_line(name);
        writeln!(out, "needs a size      the __local argument `{name}`: --local-memory {name}=BYTES")?;
    }
    let features = reflection.features.to_string();
    writeln!(out, "features          {}", if features.is_empty() { "none" } else { &features })?;
    if let Some(reason) = reflection.needs_trust.as_ref().filter(|_| reflection.stage == Stage::Compute) {
        writeln!(out, "needs --unchecked {}", report::one_line(reason))?;
    }
    varyings::print(out, reflection)?;
    let bindings = reflection.bindings.iter().map(|binding| {
        let kind = binding.image.map_or_else(|| report::word(binding.kind), |image| image.to_string());
        let kind = match binding.count {
            Some(1) => kind,
            count => format!("{kind}[{}]", count.map(|n| n.to_string()).unwrap_or_default()),
        };
        let bytes = match (binding.min_size, binding.stride) {
            (size, None) => size.to_string(),
            (0, Some(stride)) => format!("{stride} × n"),
            (size, Some(stride)) => format!("{size} + {stride} × n"),
        };
        let element = binding.element.map_or("mixed".to_owned(), |ty| ty.to_string());
        let is_buffer = matches!(binding.kind, BindingKind::Storage | BindingKind::Uniform);
        let (element, bytes) = if is_buffer { (element, bytes) } else { Default::default() };
        let place = format!("{}:{}", binding.set, binding.binding);
        [place, binding.names.join(", "), kind, access(binding.access).to_owned(), element, bytes]
    });
    section(out, ["binding", "names", "kind", "access", "element", "bytes"], bindings)?;
    let members = reflection.bindings.iter().flat_map(|binding| {
        binding.members.iter().map(|member| {
            let place = format!("{}:{}", binding.set, binding.binding);
            let element = member.element.map(|ty| ty.to_string()).unwrap_or_default();
            let bytes = if member.size == 0 { "the rest".to_owned() } else { member.size.to_string() };
            [place, member.name.clone(), element, member.offset.to_string(), bytes]
        })
    });
    section(out, ["binding", "member", "element", "offset", "bytes"], members.collect::<Vec<_>>().into_iter())?;
    let push = reflection.push_constants.iter().map(|constant| {
        [constant.name.clone(), scalars(constant), constant.offset.to_string(), constant.size.to_string()]
    });
    section(out, ["push constant", "type", "offset", "bytes"], push)?;
    let spec = reflection.spec_constants.iter().map(|constant| {
        let (name, value) = (constant.name.clone().unwrap_or_default(), scalar::format(constant.value, constant.ty));
        [constant.id.to_string(), name, constant.ty.to_string(), value]
    });
    section(out, ["spec constant", "name", "type", "value"], spec)
}

fn section<const N: usize>(
    out: &mut dyn Write,
    header: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> io::Result<()> {
    if rows.len() > 0 {
        writeln!(out)?;
    }
    report::table(out, header, rows)
}

fn to_json(reflection: &Reflection) -> Value {
    let bindings = reflection.bindings.iter().map(|binding| {
        let members = binding.members.iter().map(|member| {
            let element = member.element.map(|ty| ty.to_string());
            json!({"name": member.name, "element": element, "offset": member.offset, "size": member.size})
        });
        json!({
            "set": binding.set, "binding": binding.binding, "argument": binding.argument, "names": binding.names,
            "kind": report::word(binding.kind), "access": access(binding.access), "count": binding.count,
            "element": binding.element.map(|ty| ty.to_string()), "min_size": binding.min_size, "stride": binding.stride,
            "members": members.collect::<Vec<_>>(), "image": image_json(binding.image, binding.image_use),
        })
    });
    let spec = reflection.spec_constants.iter().map(|constant| {
        let value = scalar::to_json(constant.value, constant.ty);
        json!({"id": constant.id, "name": constant.name, "type": constant.ty.to_string(), "value": value})
    });
    json!({
        "name": reflection.entry_point, "stage": reflection.stage.to_string(), "workgroup_size": reflection.workgroup_size,
        "inputs": varyings::to_json(&reflection.inputs), "outputs": varyings::to_json(&reflection.outputs),
        "workgroup_memory": reflection.workgroup_memory, "bindings": bindings.collect::<Vec<_>>(),
        "push_constants": push_constants_json(reflection), "spec_constants": spec.collect::<Vec<_>>(),
        "features": reflection.features.iter().map(Feature::name).collect::<Vec<_>>(),
        "needs_unchecked": reflection.needs_trust, "unsized_local_arguments": reflection.unsized_local_arguments,
    })
}

/// Null for a buffer. A sampler has only its uses.
pub fn image_json(image: Option<ImageType>, uses: ImageUse) -> Value {
    let ImageUse { samples, compares, atomics, .. } = uses;
    let Some(image) = image else {
        return if uses.has_sampler() { json!({"samples": samples, "compares": compares}) } else { Value::Null };
    };
    let class =
        if let ImageClass::Attachment(_) = image.class { "attachment".into() } else { report::word(image.class) };
    json!({
        "class": class, "dimension": image.dimension.to_string(), "arrayed": image.arrayed,
        "multisampled": image.multisampled, "depth": image.depth, "texel": report::word(image.texel),
        "format": image.format.map(|format| format.name()), "samples": samples, "compares": compares, "atomics": atomics,
    })
}

pub fn push_constants_json(reflection: &Reflection) -> Value {
    let constants = reflection.push_constants.iter().map(|constant| {
        json!({
            "name": constant.name, "argument": constant.argument, "offset": constant.offset, "size": constant.size,
            "type": scalars(constant), "used": constant.used,
        })
    });
    constants.collect()
}
