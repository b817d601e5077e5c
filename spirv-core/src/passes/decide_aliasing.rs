//! Decides which buffers and storage images may be bound to the same bytes.
//!
//! A launcher knows, and compiles a variant for the case. Ahead of time the module's word stands, as far as the target
//! can express it.

use super::Context;
use crate::ir::{Program, Space};
use crate::{Flavour, ImageClass, Result};

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let is_given = |var| cx.image_table != Some(var);
    let buffers: Vec<_> =
        program.used_variables().into_iter().filter(|&var| is_given(var) && program[var].space.is_buffer()).collect();
    let declared = buffers.iter().filter(|&&var| program[var].aliased).count();
    let is_moot = declared < 2 || cx.target.flavour == Flavour::Wgsl;
    for var in buffers {
        let variable = &mut program[var];
        variable.aliased = cx.launcher.map_or(variable.aliased && !is_moot, |variant| variant.aliased);
        if cx.launcher.is_some_and(|variant| variant.aliased) {
            // One buffer cannot be both uniform and writable storage everywhere.
            variable.space = Space::Storage;
        }
    }
    if let Some(variant) = cx.launcher {
        for var in program.used_variables() {
            let variable = &mut program[var];
            if let Some(image) = variable.image() {
                variable.aliased =
                    variant.aliased && image.class == ImageClass::Storage && cx.target.flavour == Flavour::Shader;
            }
        }
    }
    if declared > 1 && cx.launcher.is_none() && cx.target.flavour == Flavour::Wgsl {
        cx.changed("buffers that may overlap in the module, which WebGPU rejects at the dispatch", declared);
    }
    Ok(())
}
