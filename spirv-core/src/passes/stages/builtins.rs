//! Turns the position to the target's Y axis, and lowers the builtins that the target lacks.
//!
//! Runs before memory is lowered, as it may add push constants. For WGSL it refuses the builtins that are left.
//!
//! ```text
//! output Position, p        =>    output Position, (p.x, -p.y, p.z, p.w)
//! b = input BaseVertex      =>    b = load push.base_vertex
//! output PointSize, 1.0     =>    (nothing)
//! ```

use spirv::ExecutionMode;

use super::admit;
use crate::ir::{
    AccessFlags, Bound, Builder, Inst, Member, Op, Output, Program, Rewrite, Shape, ShapeKind, Space, StageOp, Type,
    Value, Var, Variable,
};
use crate::passes::Context;
use crate::{Error, Feature, Flavour, Result, Stage, StageBuiltin, Varying};

const DROP_POINT_SIZE: &str =
    "to draw every point as one pixel, give `--drop-point-size` or `Options::drop_point_size`";

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let is_wgsl = cx.target.flavour == Flavour::Wgsl;
    let flips = cx.drawing.flip_y.unwrap_or(program.interface.y_points_up != is_wgsl);
    let ignores_depth = is_wgsl && program.stage_modes.contains(&ExecutionMode::EarlyFragmentTests);
    let block = push_block(program);
    let is_varying = |inst: &Inst| matches!(inst.op, Op::Stage(StageOp::Input { .. } | StageOp::Output { .. }));
    program.rewrite_if(is_varying, |b, value, inst| match inst.op {
        Op::Stage(StageOp::Input { input, element }) => match b.program.interface.inputs[input].builtin() {
            Some(builtin) => Ok(lower_input(b, cx, block, builtin, element)?.map_or(Rewrite::Keep, Rewrite::Replace)),
            None => Ok(Rewrite::Keep),
        },
        Op::Stage(StageOp::Output { output, element }) => match b.program.interface.outputs[output].builtin() {
            Some(StageBuiltin::Position) if flips => {
                let mut lanes = b.lanes(inst.operand());
                lanes[1] = b.fnegate(lanes[1]);
                b.program[value].args[0] = b.construct(&lanes);
                cx.changed("positions with Y negated", 1);
                Ok(Rewrite::Keep)
            }
            Some(StageBuiltin::PointSize) if is_wgsl => drop_point_size(b, cx, output, inst.operand()),
            Some(StageBuiltin::FragDepth) if ignores_depth => Ok(drop_output(b, output)),
            // No attachment has more than 32 samples.
            Some(StageBuiltin::SampleMask) if is_wgsl && element > 0 => Ok(Rewrite::Remove),
            _ => Ok(Rewrite::Keep),
        },
        _ => Ok(Rewrite::Keep),
    })?;
    if !is_wgsl {
        return Ok(());
    }
    let outputs = &mut program.interface.outputs;
    if program.stage == Stage::Vertex && !outputs.iter().any(|(_, it)| it.builtin() == Some(StageBuiltin::Position)) {
        // WGSL demands one, and its result starts as zeros.
        outputs.push(Varying { used: true, ..Varying::of_builtin(StageBuiltin::Position) });
    }
    program.mark_used_inputs();
    admit::check_wgsl(program)
}

fn lower_input(
    b: &mut Builder,
    cx: &mut Context,
    block: Var,
    builtin: StageBuiltin,
    element: u8,
) -> Result<Option<Value>> {
    use StageBuiltin::*;
    let is_wgsl = cx.target.flavour == Flavour::Wgsl;
    Ok(Some(match builtin {
        BaseVertex | BaseInstance | DrawIndex if !cx.target.has(Feature::DrawParameters) => {
            cx.repaired("draw parameters read from hidden constants", 1);
            draw_constant(b, block, builtin)
        }
        _ if !is_wgsl => return Ok(None),
        // `admit` has seen that nothing which a helper computes can reach another invocation.
        HelperInvocation => b.bool(false),
        SampleMask if element > 0 => b.u32(0),
        DeviceIndex => b.u32(0),
        PointCoord if cx.drawing.drops_point_size => b.float(Type::F32.with_lanes(2), 0.5),
        PointCoord => {
            let reason = format!("WebGPU's points have no size; {DROP_POINT_SIZE}");
            return Err(Error::unsupported("the builtin PointCoord", reason, None));
        }
        _ => return Ok(None),
    }))
}

fn drop_output(b: &mut Builder, output: Output) -> Rewrite {
    b.program.interface.outputs[output].used = false;
    Rewrite::Remove
}

fn drop_point_size(b: &mut Builder, cx: &mut Context, output: Output, size: Value) -> Result<Rewrite> {
    if size != b.float(Type::F32, 1.0) {
        if !cx.drawing.drops_point_size {
            let reason = format!("it may differ from 1, and WebGPU's points have no size; {DROP_POINT_SIZE}");
            return Err(Error::unsupported("the builtin PointSize", reason, None));
        }
        cx.repaired("point sizes dropped", 1);
    }
    Ok(drop_output(b, output))
}

/// Loads the word that the application supplies for `builtin`, after the module's own push constants.
fn draw_constant(b: &mut Builder, var: Var, builtin: StageBuiltin) -> Value {
    let known = b.program.interface.draw_constants.iter().find(|constant| constant.0 == builtin);
    let offset = known.map(|constant| constant.1).unwrap_or_else(|| append_word(b.program, var, builtin));
    let (block, offset) = (b.emit(Op::Address(var), Type::Pointer, &[]), b.u32(offset));
    let pointer = b.emit(Op::Offset { stride: 1, bound: Bound::Member }, Type::Pointer, &[block, offset]);
    b.emit(Op::Load(AccessFlags { align_log2: 2, ..AccessFlags::default() }), Type::I32, &[pointer])
}

/// The block that the reflection describes, or else a new one.
fn push_block(program: &mut Program) -> Var {
    let is_block = |var: &Var| program[*var].space == Space::Push;
    let declared = program.used_variables().into_iter().find(is_block).or(program.variables.keys().find(is_block));
    let empty = || Variable::new(Some("draw".into()), Space::Push, Shape::structure(Some("Draw".into()), Vec::new()));
    declared.unwrap_or_else(|| program.variables.push(empty()))
}

fn append_word(program: &mut Program, var: Var, builtin: StageBuiltin) -> u32 {
    // Nothing may lie in the padding that rounds an array or a struct up to its alignment.
    let align = if program.interface.draw_constants.is_empty() { 16 } else { 4 };
    let variable = &mut program[var];
    let offset = variable.extent().next_multiple_of(align);
    let (name, mut members) = match &variable.shape.kind {
        ShapeKind::Struct { name, members } => (name.clone(), members.clone()),
        _ => (None, Vec::new()),
    };
    members.push(Member { name: Some(format!("{builtin:?}")), offset, shape: Shape::data(Type::I32, false) });
    variable.shape = Shape::structure(name, members);
    variable.size = variable.shape.size;
    program.interface.draw_constants.push((builtin, offset));
    offset
}
