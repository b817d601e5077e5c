//! Keeps every access inside its variable, or inside the range that is bound to it.
//!
//! Needs `Element` paths. Afterwards each of their indices is proved to be in range, is clamped, or is tested, unless
//! the target checks buffers itself or an opaque instruction takes the pointer.
//!
//! ```text
//! x = tile[i]                x = tile[min(i, 255)]
//! tile[i] = x                if i < 256 { tile[i] = x }
//! y = input[j]               y = input[min(j, length(input) - 1)]
//! output[j] = x              if j < length(output) { output[j] = x }
//! ```
//!
//! A write is never clamped: the surplus threads of a workgroup would overwrite the last element. Nor is a load from
//! an array that may be empty. Each `InBounds` becomes a comparison, unless it cannot fail.
//!
//! Before that, `hoist` and `neighbours` put copies of accesses under one test that covers many, and record that those
//! are in range.

mod clamps;
mod hoist;
mod neighbours;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::clamps::Clamps;
use super::{Context, guard_arithmetic};
use crate::Result;
use crate::ir::analysis::ranges::{self, Known, Range};
use crate::ir::{Builder, Func, Inst, Op, Program, Rewrite, ShapeKind, SideTable, Type, Value, Var, args};

/// The statements that copies may add for each instruction of the module, and to any module.
const GROWTH: usize = 2;
const LEAST_BUDGET: usize = 256;

/// What is known of the operands of each path.
type Ranges = SideTable<Value, Vec<Known>>;

/// What an index selects among.
#[derive(Clone, Copy)]
enum Extent {
    Descriptors(u32),
    Array(u32),
    Lanes(u32),
    RuntimeArray,
    /// A struct's members, or what only the driver can count.
    Unchecked,
}

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let robust = cx.device_bounds_buffers();
    let mut known = ranges::operands(program, |program, inst| match inst.op {
        Op::Element(_) | Op::Length(_) => inst.args.iter().any(|&index| !program[index].op.is_constant()),
        Op::InBounds => true,
        _ => guard_arithmetic::needs_ranges(program, inst),
    });
    let has_open_arrays = || program.variables.iter().any(|(_, variable)| variable.shape.runtime_array().is_some());
    if cx.guards && !robust && has_open_arrays() {
        let mut budget = (GROWTH * program.origins.len()).max(LEAST_BUDGET);
        let hoisted = hoist::run(program, cx, &mut known, &mut budget);
        cx.changed("loops whose whole range is tested once", hoisted);
        let merged = neighbours::run(program, cx, &mut known, &mut budget);
        cx.changed("groups of accesses that share a test", merged);
    }
    let (mut clamped, mut tested) = (0, 0);
    let mut clamps = FxHashMap::<Option<Func>, Clamps>::default();

    let may_need_guard = |inst: &Inst| inst.op.is_access() || matches!(inst.op, Op::Length(_) | Op::InBounds);
    program.rewrite_if(may_need_guard, |b, value, inst| {
        if let (Op::InBounds, [index, limit]) = (inst.op, &known[value][..]) {
            let always = index.range.bounds(false).1 < limit.range.bounds(false).0;
            tested += usize::from(!always);
            return Ok(Rewrite::Replace(if always { b.bool(true) } else { b.ult(inst.args[0], inst.args[1]) }));
        }
        let path = if inst.op.is_access() { inst.args[0] } else { value };
        let var = match (inst.op, b.program[path].op) {
            (Op::Load(_) | Op::Store(_) | Op::Atomic(_), Op::Element(var)) | (Op::Length(var), _) => var,
            _ => return Ok(Rewrite::Keep),
        };
        let space = b.program[var].space;
        let writes = matches!(inst.op, Op::Store(_) | Op::Atomic(_));
        let mut indices = args(&b.program[path].args);
        let mut in_range = b.bool(true);
        for (at, extent) in extents(b.program, var, &indices).into_iter().enumerate() {
            if matches!(extent, Extent::Unchecked) {
                continue;
            }
            let (index, Known { range, below_length }) = (indices[at], known_index(b.program, &known, path, at));
            // A constant beyond a fixed length is invalid in some flavours, so it goes even from an unchecked kernel.
            let is_constant = b.program.constant(index).is_some();
            match extent {
                Extent::Array(_) | Extent::RuntimeArray if robust && space.is_buffer() => {}
                Extent::RuntimeArray if cx.guards && !below_length => {
                    let descriptor = &indices[..usize::from(b.program[var].is_descriptor_array())];
                    if writes || !clamps::has_first_element(cx, &b.program[var]) {
                        let length = b.emit(Op::Length(var), Type::I32, descriptor);
                        in_range =
                            b.formula([in_range, index, length], |[before, index, length]| before & index.lt(length));
                    } else if !range.is_below(1) {
                        indices[at] = clamps.entry(b.owner).or_default().clamp(b, var, descriptor, index);
                        clamped += 1;
                    }
                }
                Extent::Descriptors(length) | Extent::Array(length) | Extent::Lanes(length)
                    if !range.is_below(length) && (cx.guards || is_constant) =>
                {
                    if writes {
                        in_range = b.formula([in_range, index], |[before, index]| before & index.lt(length));
                    }
                    // A descriptor's length is read before the test.
                    if !writes || is_constant || matches!(extent, Extent::Descriptors(_)) {
                        indices[at] = b.with_constant(Builder::umin, index, length.saturating_sub(1).into());
                        clamped += 1;
                    }
                }
                _ => {}
            }
        }

        let always = b.program.constant(in_range) == Some(1);
        if always && indices == b.program[path].args {
            return Ok(Rewrite::Keep);
        }
        if path == value {
            return Ok(Rewrite::Replace(b.emit(inst.op, inst.ty, &indices)));
        }
        if always {
            b.program[value].args[0] = b.emit(Op::Element(var), Type::Pointer, &indices);
            return Ok(Rewrite::Keep);
        }
        tested += 1;
        Ok(Rewrite::Replace(b.only_if(in_range, inst.ty, |b| {
            let mut args = inst.args.clone();
            args[0] = b.emit(Op::Element(var), Type::Pointer, &indices);
            b.emit(inst.op, inst.ty, &args)
        })))
    })?;
    for owner in program.body_owners() {
        if let Some(clamps) = clamps.remove(&owner) {
            program.body_mut(owner).splice(0..0, clamps.prologue);
        }
    }
    cx.ranges = known;
    cx.changed("indices clamped", clamped);
    cx.changed("accesses put under a bounds test", tested);
    Ok(())
}

/// What is known of one index of a path, which may be newer than the analysis.
fn known_index(program: &Program, known: &Ranges, path: Value, at: usize) -> Known {
    known[path].get(at).copied().unwrap_or_else(|| {
        let range = program.constant(program[path].args[at]).map_or(Range::any(32), |bits| Range::exactly(32, bits));
        Known { range, below_length: false }
    })
}

/// If `path` leads into the run-time array of a single buffer and may stray from it: the variable, and the position of
/// that index.
fn open_index(program: &Program, known: &Ranges, path: Value) -> Option<(Var, usize)> {
    let Op::Element(var) = program[path].op else { return None };
    let variable = &program[var];
    if !variable.space.is_buffer() || variable.is_descriptor_array() {
        return None;
    }
    let mut shape = &*variable.shape;
    for (at, &index) in program[path].args.iter().enumerate() {
        shape = match &shape.kind {
            ShapeKind::Struct { members, .. } => &members.get(program.constant(index)? as usize)?.shape,
            ShapeKind::Array { length: None, .. } => {
                return (!known_index(program, known, path, at).below_length).then_some((var, at));
            }
            _ => return None,
        };
    }
    None
}

/// Records that a test has kept the [`open_index`] of `path` below the array's length.
fn mark_in_range(program: &Program, known: &mut Ranges, path: Value) {
    if let Some((_, open)) = open_index(program, known, path) {
        known[path] = (0..program[path].args.len()).map(|at| known_index(program, known, path, at)).collect();
        known[path][open].below_length = true;
    }
}

/// The extent of each index of a path.
fn extents(program: &Program, var: Var, indices: &[Value]) -> SmallVec<[Extent; 4]> {
    let variable = &program[var];
    let mut extents = SmallVec::new();
    if let Some(count) = variable.resource.and_then(|resource| resource.array) {
        extents.push(count.map_or(Extent::Unchecked, Extent::Descriptors));
    }
    let mut shape = Some(&*variable.shape);
    for &index in &indices[extents.len()..] {
        let extent;
        (extent, shape) = match shape.map(|shape| &shape.kind) {
            Some(ShapeKind::Array { element, length, .. }) => {
                (length.map_or(Extent::RuntimeArray, Extent::Array), Some(&**element))
            }
            Some(ShapeKind::Struct { members, .. }) => {
                let member = program.constant(index).and_then(|at| members.get(at as usize));
                (Extent::Unchecked, member.map(|member| &*member.shape))
            }
            Some(ShapeKind::Data { ty, .. }) => (Extent::Lanes(ty.lanes().into()), None),
            Some(ShapeKind::Opaque { .. } | ShapeKind::Handle(_)) | None => (Extent::Unchecked, None),
        };
        extents.push(extent);
    }
    extents
}
