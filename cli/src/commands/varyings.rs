//! How `inspect` and `legalize` show the inputs and outputs of a vertex or a fragment shader.

use std::io::{self, Write};

use anyspv::{Interpolation, Reflection, SamplePoint, Semantic, Varying};
use serde_json::{Value, json};

use crate::report;

/// `f32`, `vec3<f32>` or `[f32; 2]`.
fn type_name(varying: &Varying) -> String {
    let Varying { element, lanes, length, .. } = varying;
    let one = if *lanes == 1 { element.to_string() } else { format!("vec{lanes}<{element}>") };
    length.map_or(one.clone(), |length| format!("[{one}; {length}]"))
}

fn notes(varying: &Varying) -> String {
    let notes = [
        (varying.interpolation != Interpolation::Perspective, report::word(varying.interpolation)),
        (varying.position != SamplePoint::Center, report::word(varying.position)),
        (varying.invariant, "invariant".into()),
        (!varying.used, "unused".into()),
    ];
    notes.into_iter().filter(|note| note.0).map(|note| note.1).collect::<Vec<_>>().join(", ")
}

pub fn print(out: &mut dyn Write, reflection: &Reflection) -> io::Result<()> {
    for (title, all) in [("input", &reflection.inputs), ("output", &reflection.outputs)] {
        let rows = all.iter().map(|varying| {
            let place = varying.builtin().map_or(varying.semantic.to_string(), |builtin| format!("{builtin:?}"));
            [place, varying.name.clone().unwrap_or_default(), type_name(varying), notes(varying)]
        });
        if !all.is_empty() {
            writeln!(out)?;
        }
        report::table(out, [title, "name", "type", "notes"], rows)?;
    }
    Ok(())
}

pub fn to_json(all: &[Varying]) -> Value {
    let one = |varying: &Varying| {
        let (component, index) = match varying.semantic {
            Semantic::Location { component, index, .. } => (Some(component), Some(index)),
            _ => (None, None),
        };
        json!({
            "name": varying.name, "location": varying.location(), "component": component, "index": index,
            "builtin": varying.builtin().map(|builtin| format!("{builtin:?}")), "element": varying.element.to_string(),
            "lanes": varying.lanes, "length": varying.length, "interpolation": report::word(varying.interpolation),
            "position": report::word(varying.position), "invariant": varying.invariant, "used": varying.used,
        })
    };
    all.iter().map(one).collect()
}
