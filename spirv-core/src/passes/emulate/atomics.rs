//! Turns float atomics into compare-exchange loops, and refuses 64-bit atomics where the target has none.
//!
//! Runs before `resolve_pointers`, which then sees only an integer access. Guarantees that the only float atomic left
//! is a 32-bit addition on a target that has it.
//!
//! ```text
//! old = atomic_fadd(p, x)    =>    seen = atomic_load(p)
//!                                  do { old = seen; seen = compare_exchange(p, old, bits(float(old) + x)) }
//!                                  while (seen != old)
//! ```

use rustc_hash::FxHashSet;
use spirv::MemorySemantics;

use crate::ir::{Atomic, AtomicOp, Builder, Op, Program, Rewrite, Scalar, Space, Type, Value};
use crate::passes::Context;
use crate::{Feature, Result};

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let target = cx.target;
    let in_workgroup = workgroup_atomics(program, cx)?;
    let count = program.rewrite(|b, value, inst| {
        let Op::Atomic(atomic) = inst.op else { return Ok(Rewrite::Keep) };
        let scalar = b.program.accessed_type(inst).scalar();
        let missing = [Feature::Int64Atomics, Feature::Int64].into_iter().find(|&feature| !target.has(feature));
        if let (64, Some(feature)) = (scalar.bits(), missing) {
            return Err(b.program.refuse_without(value, feature));
        }
        let reaches = |feature| target.has(feature) || !in_workgroup.contains(&value);
        if scalar.bits() == 64 && !reaches(Feature::WorkgroupInt64Atomics) {
            return Err(b.program.refuse_without(value, Feature::WorkgroupInt64Atomics));
        }
        let has_addition = target.has(Feature::Float32AtomicAdd) && reaches(Feature::WorkgroupFloat32AtomicAdd);
        let native = scalar == Scalar::F32 && atomic.op == AtomicOp::FAdd && has_addition;
        let (Some(combiner), Some(operand), true) = (atomic.op.combiner(), inst.stored(), scalar.is_float() && !native)
        else {
            return Ok(Rewrite::Keep);
        };
        let old = update(b, atomic, inst.pointer(), inst.ty.to_int(), |b, old| {
            let operands = [b.bitcast(old, inst.ty), operand];
            let new = b.emit(combiner, inst.ty, &operands);
            b.bits(new)
        });
        Ok(Rewrite::Replace(b.bitcast(old, inst.ty)))
    })?;
    cx.repaired("float atomics made compare-exchange loops", count);
    Ok(())
}

/// The atomics that may touch workgroup memory, if the target has fewer there than in buffers.
fn workgroup_atomics(program: &Program, cx: &Context) -> Result<FxHashSet<Value>> {
    let only_in_buffers = |(buffers, workgroup)| cx.target.has(buffers) && !cx.target.has(workgroup);
    let pairs = [
        (Feature::Int64Atomics, Feature::WorkgroupInt64Atomics),
        (Feature::Float32AtomicAdd, Feature::WorkgroupFloat32AtomicAdd),
    ];
    if !pairs.into_iter().any(only_in_buffers) {
        return Ok(FxHashSet::default());
    }
    let provenance = program.provenance()?;
    let is_wanted = |&value: &Value| {
        matches!(program[value].op, Op::Atomic(_))
            && provenance.may_point_into(program, program[value].args[0], |space| space == Space::Workgroup)
    };
    Ok(program.instructions().into_iter().filter(is_wanted).collect())
}

/// Atomically replaces the integer at `pointer` with what `change` makes of it, and gives the old one.
///
/// Comparing bits, not floats, lets the loop end on a NaN.
fn update(
    b: &mut Builder,
    atomic: Atomic,
    pointer: Value,
    ty: Type,
    change: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    let load = Atomic { op: AtomicOp::Load, semantics: MemorySemantics::empty(), ..atomic };
    let first = b.emit(Op::Atomic(load), ty, &[pointer]);
    let latest = b.local_with(first);
    b.repeat(|b, label| {
        let expected = b.get(latest);
        let new = change(b, expected);
        let exchange = Atomic { op: AtomicOp::CompareExchange, ..atomic };
        let seen = b.emit(Op::Atomic(exchange), ty, &[pointer, new, expected]);
        b.set(latest, seen);
        let done = b.eq(seen, expected);
        b.break_if(done, label);
    });
    b.get(latest)
}
