//! Writes a `naga::Module`, which wgpu loads and which prints as WGSL.
//!
//! Needs the whole pipeline, with `passes::wgsl`. Integers are unsigned except where a declaration or an instruction
//! says otherwise, because only unsigned arithmetic wraps in every language that naga writes.

mod arithmetic;
mod calls;
mod constants;
mod function;
mod globals;
mod images;
mod memory;
mod names;
mod stage;
mod subgroups;
mod text;

use std::error::Error as _;

use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};

use crate::ir::Program;
use crate::{Error, Result, Stage, Target};

/// A validated module.
#[derive(Debug)]
pub struct Code {
    pub module: naga::Module,
    info: ModuleInfo,
}

impl Code {
    pub fn entry_point(&self) -> &str {
        &self.module.entry_points[0].name
    }
}

pub fn write(program: &Program, target: &Target) -> Result<Code> {
    let entry_point = names::entry_point(&program.name);
    let mut globals = globals::Globals::declare(program, target, &entry_point)?;
    let function = calls::write_functions(program, &mut globals)?;
    let mut module = globals.module;
    let (stage, workgroup_size) = match program.stage {
        Stage::Compute => (naga::ShaderStage::Compute, program.workgroup_size),
        Stage::Vertex => (naga::ShaderStage::Vertex, [0; 3]),
        Stage::Fragment => (naga::ShaderStage::Fragment, [0; 3]),
    };
    module.entry_points.push(naga::EntryPoint {
        name: entry_point,
        stage,
        early_depth_test: None,
        workgroup_size,
        workgroup_size_overrides: None,
        function,
        mesh_info: None,
        task_payload: None,
        incoming_ray_payload: None,
    });
    stage::waive_uniformity(&mut module);
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module).map_err(|error| {
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        Error::internal("write_naga", causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}")))
    })?;
    Ok(Code { module, info })
}
