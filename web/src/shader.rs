//! A module's interface, and its code for each target.

use anyhow::Context;
use anyspv::{Binding, BindingKind, Module, Options, Reflection, Stage, Target, Varying};
use wasm_bindgen::prelude::*;

use crate::thrown;

const SPIRV_MAGIC: u32 = 0x0723_0203;

/// A module. Its entry points go by their position in `entries`.
#[wasm_bindgen]
pub struct Shader(pub(crate) Module);

/// One line of an interface.
#[wasm_bindgen(getter_with_clone)]
pub struct Row {
    /// Its name in the module.
    pub name: String,
    /// What sort of thing it is.
    pub kind: String,
    /// Its binding, offset, id or location.
    pub place: String,
    /// Its type.
    pub holds: String,
}

/// What was made for one target.
#[wasm_bindgen(getter_with_clone)]
pub struct Output {
    /// WGSL, or the disassembly of SPIR-V.
    pub text: String,
    /// The file to save.
    pub bytes: Vec<u8>,
    /// What the target would have rejected.
    pub repairs: Vec<String>,
    /// What else was changed.
    pub changes: Vec<String>,
}

#[wasm_bindgen]
impl Shader {
    /// Reads SPIR-V if the bytes start as that does, and WGSL if not.
    #[wasm_bindgen(constructor)]
    pub fn new(bytes: &[u8]) -> Result<Self, JsError> {
        if bytes.starts_with(&SPIRV_MAGIC.to_le_bytes()) || bytes.starts_with(&SPIRV_MAGIC.to_be_bytes()) {
            return Ok(Self(Module::from_spirv(bytes)?));
        }
        let text = str::from_utf8(bytes).map_err(|_| JsError::new("the file is neither SPIR-V nor WGSL"))?;
        Ok(Self(Module::from_wgsl(text)?))
    }

    /// Each entry point with its stage.
    pub fn entries(&self) -> Vec<String> {
        self.0.stages().map(|(name, stage)| format!("{name} ({stage})")).collect()
    }

    /// All that an entry point takes and gives.
    pub fn interface(&self, entry: usize) -> Result<Vec<Row>, JsError> {
        Ok(rows(&self.0.reflect(&self.options(entry)?)?))
    }

    /// Legalizes an entry point for a target such as `vulkan1.3`.
    pub fn legalize(&self, entry: usize, target: &str) -> Result<Output, JsError> {
        let code = self.0.legalize(&target.parse::<Target>()?, &self.options(entry)?)?;
        let (text, bytes) = match code.spirv().map(Module::from_words).transpose()? {
            Some(module) => (module.disassemble(), module.to_spirv()),
            None => code.wgsl().map(|text| (text.clone(), text.into_bytes()))?,
        };
        let lines = |repair| code.report().iter().filter(|it| it.repair == repair).map(ToString::to_string).collect();
        Ok(Output { text, bytes, repairs: lines(true), changes: lines(false) })
    }

    pub(crate) fn options(&self, entry: usize) -> Result<Options, JsError> {
        let found = self.0.stages().nth(entry).context("the module has no compute, vertex or fragment entry point");
        found.map(|(name, stage)| Options::new().entry(name).stage(stage)).map_err(thrown)
    }
}

/// A name that tells a binding from every other.
pub fn place(binding: &Binding) -> String {
    format!("{}:{}", binding.set, binding.binding)
}

pub fn name(binding: &Binding) -> String {
    binding.names.first().cloned().unwrap_or_else(|| place(binding))
}

fn rows(reflection: &Reflection) -> Vec<Row> {
    let [x, y, z] = reflection.workgroup_size;
    let entry = Row {
        name: reflection.entry_point.clone(),
        kind: format!("{} entry point", reflection.stage),
        place: String::new(),
        holds: if reflection.stage == Stage::Compute {
            format!("workgroups of {x} × {y} × {z}")
        } else {
            String::new()
        },
    };
    let constants = reflection.push_constants.iter().map(|constant| Row {
        name: constant.name.clone(),
        kind: "push constant".into(),
        place: format!("byte {}", constant.offset),
        holds: match constant.scalars[..] {
            [(_, ty)] => ty.to_string(),
            _ => format!("{} bytes", constant.size),
        },
    });
    let specialized = reflection.spec_constants.iter().map(|constant| Row {
        name: constant.name.clone().unwrap_or_default(),
        kind: "specialization constant".into(),
        place: format!("id {}", constant.id),
        holds: format!("{} = {}", constant.ty, constant.value),
    });
    let mut rows = vec![entry];
    rows.extend(reflection.bindings.iter().map(binding_row).chain(constants).chain(specialized));
    rows.extend(reflection.inputs.iter().map(|varying| varying_row("input", varying)));
    rows.extend(reflection.outputs.iter().map(|varying| varying_row("output", varying)));
    rows
}

fn binding_row(binding: &Binding) -> Row {
    let kind = match binding.kind {
        BindingKind::Storage => "storage buffer",
        BindingKind::Uniform => "uniform buffer",
        BindingKind::Image => "image",
        BindingKind::Sampler => "sampler",
        _ => "resource",
    };
    let access = match (binding.access.read, binding.access.write) {
        (true, true) => "read and written",
        (true, false) => "read",
        (false, true) => "written",
        (false, false) => "unused",
    };
    let members = || binding.members.iter().map(|member| member.name.as_str()).collect::<Vec<_>>().join(", ");
    let holds = binding.image.map(|image| image.to_string()).or(binding.element.map(|ty| ty.to_string()));
    Row {
        name: name(binding),
        kind: format!("{kind}, {access}"),
        place: place(binding),
        holds: holds.unwrap_or_else(members),
    }
}

fn varying_row(kind: &str, varying: &Varying) -> Row {
    let Varying { element, lanes, length, .. } = varying;
    let one = if *lanes == 1 { element.to_string() } else { format!("vec{lanes}<{element}>") };
    Row {
        name: varying.name.clone().unwrap_or_default(),
        kind: kind.into(),
        place: varying.semantic.to_string(),
        holds: length.map_or(one.clone(), |length| format!("[{one}; {length}]")),
    }
}
