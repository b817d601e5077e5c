//! Sizes each `__local` argument that the caller gave no size, if the code shows how far it reaches.
//!
//! ```text
//! __local float* tile; tile[get_local_id(0)] = x    =>    float tile[64]
//! ```
//!
//! The others stay open, so that the interface can still be described. No code can be written for them.

use super::Context;
use crate::ir::analysis::ranges;
use crate::ir::{Op, Program, Shape, ShapeKind, SideTable, Space, Type, Value, Var, Variable};
use crate::{Error, Reflection, Result};

/// A bound above what every device has is the range of some type, not what the kernel needs.
const PLAUSIBLE_BYTES: i128 = 16 << 10;

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let is_unsized = |var: Var| is_open(&program[var]);
    if !program.variables.keys().any(is_unsized) {
        return Ok(());
    }
    let known = ranges::operands(program, |_, inst| matches!(inst.op, Op::Offset { .. }));
    // The furthest byte that each pointer may point at, and the end of the furthest access to each variable.
    let mut reach = SideTable::<Value, Option<(Var, i128)>>::default();
    let mut ends = SideTable::<Var, Option<i128>>::default();
    for value in program.instructions() {
        let inst = &program[value];
        match (inst.op, inst.args.iter().find_map(|&arg| reach[arg])) {
            (Op::Address(var), _) if is_unsized(var) => {
                (reach[value], ends[var]) = (Some((var, 0)), ends[var].or(Some(0)))
            }
            (Op::Offset { stride, .. }, Some((var, start))) => {
                let furthest = known[value].get(1).map_or(0, |index| index.range.bounds(true).1);
                reach[value] = Some((var, start + furthest * i128::from(stride)));
            }
            (Op::Load(_) | Op::Store(_) | Op::Atomic(_), Some((var, start))) => {
                let ty: Type = program.accessed_type(inst);
                ends[var] = ends[var].max(Some(start + i128::from(ty.bytes())));
            }
            _ => inst.args.iter().filter_map(|&arg| reach[arg]).for_each(|(var, _)| ends[var] = Some(i128::MAX)),
        }
    }
    for var in program.variables.keys() {
        let variable = &mut program[var];
        let (Some(end), ShapeKind::Array { element, stride, .. }) = (ends[var], &variable.shape.kind) else { continue };
        if end > PLAUSIBLE_BYTES {
            continue;
        }
        variable.shape = Shape::array(element.clone(), Some((end as u32).div_ceil(*stride).max(1)), *stride);
        variable.size = variable.shape.size;
        cx.changed("__local arguments sized by their accesses", 1);
    }
    Ok(())
}

fn is_open(variable: &Variable) -> bool {
    variable.space == Space::Workgroup && variable.shape.runtime_array().is_some()
}

/// The names of the arguments that are in use and still have no size.
pub fn left_open(program: &Program) -> Vec<String> {
    let used = program.used_variables().into_iter().map(|var| &program[var]);
    used.filter(|variable| is_open(variable)).map(|variable| variable.name.clone().unwrap_or_default()).collect()
}

pub fn require_sizes(reflection: &Reflection) -> Result<()> {
    let Some(name) = reflection.unsized_local_arguments.first() else { return Ok(()) };
    Err(Error::Argument(format!(
        "the __local argument `{name}` needs a size: pass `--local-memory {name}=BYTES`, or call `Options::local_memory`"
    )))
}
