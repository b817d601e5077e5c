//! Spells out the ordering that a module leaves implicit, in the terms that the target honours. Needs `retype_memory`.
//!
//! - An atomic that acquires or releases orders the memory that it points into, whether or not it says so.
//! - Vulkan orders a buffer across a barrier only if it is coherent, so each buffer that is written becomes so.
//! - Vulkan has no sequential consistency. Read-modify-writes that acquire and release have it among themselves, since
//!   each synchronizes with the one before it. So such atomics become those, and beside such a fence all atomics do.
//! - On Vulkan a volatile access to workgroup memory becomes an atomic, which no driver forwards.

use spirv::{MemorySemantics as Semantics, Scope};

use super::Context;
use crate::ir::{Atomic, AtomicOp, Builder, Inst, Op, Program, Rewrite, Space, Type, Value};
use crate::{Feature, Flavour, Result};

const SEQUENTIAL: Semantics = Semantics::SEQUENTIALLY_CONSISTENT;
const ORDERS: Semantics =
    Semantics::ACQUIRE.union(Semantics::RELEASE).union(Semantics::ACQUIRE_RELEASE).union(SEQUENTIAL);

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let is_vulkan = cx.target.flavour == Flavour::Shader;
    let is_sequential_fence = |op| matches!(op, Op::Barrier { semantics, .. } if semantics.contains(SEQUENTIAL));
    let all_sequential =
        is_vulkan && program.instructions().into_iter().any(|value| is_sequential_fence(program[value].op));
    let mut orders_buffers = false;
    let may_order = |inst: &Inst| inst.op.is_access() || matches!(inst.op, Op::Barrier { .. });
    let count = program.rewrite_if(may_order, |b, value, inst| {
        let space =
            |b: &Builder| b.program[inst.args[0]].op.variable().map_or(Space::Storage, |var| b.program[var].space);
        match inst.op {
            Op::Barrier { execution, memory, semantics } => {
                orders_buffers |= semantics.contains(Semantics::UNIFORM_MEMORY);
                if is_vulkan && semantics.contains(SEQUENTIAL) {
                    let semantics = (semantics - SEQUENTIAL) | Semantics::ACQUIRE_RELEASE;
                    b.program[value].op = Op::Barrier { execution, memory, semantics };
                }
            }
            Op::Atomic(mut atomic) if all_sequential || atomic.semantics.intersects(ORDERS) => {
                let is_shared = space(b) == Space::Workgroup;
                atomic.semantics |= if is_shared { Semantics::WORKGROUP_MEMORY } else { Semantics::UNIFORM_MEMORY };
                if is_shared && matches!(atomic.scope, Scope::Device | Scope::QueueFamily) {
                    // Only its own workgroup can see it.
                    atomic.scope = Scope::Workgroup;
                }
                orders_buffers |= atomic.semantics.contains(Semantics::UNIFORM_MEMORY);
                if all_sequential || is_vulkan && atomic.semantics.contains(SEQUENTIAL) {
                    return Ok(Rewrite::Replace(read_modify_write(b, atomic, inst)));
                }
                b.program[value].op = Op::Atomic(atomic);
            }
            Op::Load(flags) | Op::Store(flags) if is_vulkan && flags.volatile && space(b) == Space::Workgroup => {
                let ty = b.program.accessed_type(inst);
                if ty == Type::I32 {
                    let op = if inst.ty == Type::Void { AtomicOp::Store } else { AtomicOp::Load };
                    let atomic = Atomic { op, scope: Scope::Workgroup, semantics: Semantics::VOLATILE };
                    b.program.edit(value, |inst| inst.op = Op::Atomic(atomic));
                }
            }
            _ => {}
        }
        Ok(Rewrite::Keep)
    })?;
    cx.changed("atomics made sequentially consistent", count);
    if orders_buffers && cx.target.has(Feature::CoherentBuffers) && !program.vulkan_memory_model {
        make_coherent(program);
    }
    Ok(())
}

fn read_modify_write(b: &mut Builder, atomic: Atomic, inst: &Inst) -> Value {
    let semantics = (atomic.semantics - ORDERS) | Semantics::ACQUIRE_RELEASE;
    let mut args = inst.args.clone();
    let op = match atomic.op {
        AtomicOp::Load => {
            args.push(b.constant(inst.ty, 0));
            AtomicOp::Or
        }
        AtomicOp::Store => AtomicOp::Exchange,
        op => op,
    };
    b.emit(Op::Atomic(Atomic { op, semantics, ..atomic }), b.ty(args[1]), &args)
}

fn make_coherent(program: &mut Program) {
    for value in program.instructions() {
        let Some(&pointer) = program[value].args.first() else { continue };
        let writes = matches!(program[value].op, Op::Store(_) | Op::Atomic(_));
        match (program[pointer].op, &mut program[value].op) {
            (Op::Physical, Op::Load(flags) | Op::Store(flags)) => flags.non_private = true,
            (Op::Element(var), _) => {
                let variable = &mut program[var];
                variable.ordered |= variable.space == Space::Storage && (writes || variable.aliased);
            }
            _ => {}
        }
    }
}
