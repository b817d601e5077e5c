//! Moves a program to the Vulkan memory model, the only one under which Vulkan allows cooperative matrices.
//!
//! Under the older model, a barrier orders all the memory that it names. Under this one, it orders only accesses that
//! are marked as shared, and only if it makes them available and visible.

use spirv::MemorySemantics as Semantics;

use crate::Result;
use crate::ir::{MatrixOp, Op, Program, Space};

pub fn adopt(program: &mut Program) -> Result<()> {
    if std::mem::replace(&mut program.vulkan_memory_model, true) {
        return Ok(());
    }
    // Buffers are marked only if something orders them, so that the driver may otherwise cache them as it likes.
    let orders_buffers = program.instructions().iter().any(|&value| match program[value].op {
        Op::Barrier { semantics, .. } => semantics.contains(Semantics::UNIFORM_MEMORY),
        Op::Atomic(atomic) => !atomic.semantics.is_empty(),
        _ => false,
    });
    let provenance = program.provenance()?;
    for value in program.instructions() {
        let in_workgroup = |&pointer| provenance.may_point_into(program, pointer, |space| space == Space::Workgroup);
        let is_shared = orders_buffers || program[value].args.first().is_some_and(in_workgroup);
        match &mut program[value].op {
            Op::Load(flags) | Op::Store(flags) => flags.non_private |= is_shared,
            &mut Op::Matrix(MatrixOp::Load(id) | MatrixOp::Store(id)) => {
                program.matrices.accesses[id].flags.non_private |= is_shared;
            }
            Op::Barrier { semantics, .. } => complete(semantics),
            Op::Atomic(atomic) => complete(&mut atomic.semantics),
            _ => {}
        }
    }
    Ok(())
}

fn complete(semantics: &mut Semantics) {
    let both = Semantics::ACQUIRE_RELEASE | Semantics::SEQUENTIALLY_CONSISTENT;
    semantics.set(Semantics::MAKE_AVAILABLE, semantics.intersects(Semantics::RELEASE | both));
    semantics.set(Semantics::MAKE_VISIBLE, semantics.intersects(Semantics::ACQUIRE | both));
}
