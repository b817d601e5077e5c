//! `anyspv inspect`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use anyspv::{Access, Feature, PushConstant, Reflection};
use serde_json::{Value, json};

use crate::arguments::{Global, ModuleArgs};
use crate::{report, scalar};

#[derive(clap::Args)]
pub struct Inspect {
    #[command(flatten)]
    module: ModuleArgs,
}

impl Inspect {
    pub fn run(&self, global: &Global, out: &mut dyn Write) -> Result<ExitCode> {
        let (module, options) = self.module.read()?;
        let reflections = if self.module.entry.is_none() && module.entry_points().count() > 1 {
            module.entry_points().map(|name| module.reflect(&options.clone().entry(name))).collect::<Result<_, _>>()?
        } else {
            vec![module.reflect(&options)?]
        };
        if global.json {
            report::json(out, &json!({"entry_points": reflections.iter().map(to_json).collect::<Vec<_>>()}))?;
            return Ok(ExitCode::SUCCESS);
        }
        for (index, reflection) in reflections.iter().enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            print(out, reflection)?;
        }
        Ok(ExitCode::SUCCESS)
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
    writeln!(out, "workgroup size    {x}, {y}, {z}")?;
    writeln!(out, "workgroup memory  {} bytes", reflection.workgroup_memory)?;
    let features = reflection.features.to_string();
    writeln!(out, "features          {}", if features.is_empty() { "none" } else { &features })?;
    if let Some(reason) = &reflection.needs_trust {
        writeln!(out, "needs --unchecked {}", report::one_line(reason))?;
    }
    let bindings = reflection.bindings.iter().map(|binding| {
        let kind = match binding.count {
            Some(1) => report::word(binding.kind),
            count => format!("{}[{}]", report::word(binding.kind), count.map(|n| n.to_string()).unwrap_or_default()),
        };
        let bytes = match (binding.min_size, binding.stride) {
            (size, None) => size.to_string(),
            (0, Some(stride)) => format!("{stride} × n"),
            (size, Some(stride)) => format!("{size} + {stride} × n"),
        };
        let element = binding.element.map_or("mixed".to_owned(), |ty| ty.to_string());
        let place = format!("{}:{}", binding.set, binding.binding);
        [place, binding.names.join(", "), kind, access(binding.access).to_owned(), element, bytes]
    });
    section(out, ["binding", "names", "kind", "access", "element", "bytes"], bindings)?;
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
        json!({
            "set": binding.set, "binding": binding.binding, "argument": binding.argument, "names": binding.names,
            "kind": report::word(binding.kind), "access": access(binding.access), "count": binding.count,
            "element": binding.element.map(|ty| ty.to_string()), "min_size": binding.min_size, "stride": binding.stride,
        })
    });
    let spec = reflection.spec_constants.iter().map(|constant| {
        let value = scalar::to_json(constant.value, constant.ty);
        json!({"id": constant.id, "name": constant.name, "type": constant.ty.to_string(), "value": value})
    });
    json!({
        "name": reflection.entry_point, "workgroup_size": reflection.workgroup_size,
        "workgroup_memory": reflection.workgroup_memory, "bindings": bindings.collect::<Vec<_>>(),
        "push_constants": push_constants_json(reflection), "spec_constants": spec.collect::<Vec<_>>(),
        "features": reflection.features.iter().map(Feature::name).collect::<Vec<_>>(),
        "needs_unchecked": reflection.needs_trust,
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
