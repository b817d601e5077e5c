//! Makes private and workgroup memory start as zeros on a GPU, where it would hold what another kernel left.
//!
//! Needs `retype_memory`. Nothing is added for a variable that is provably written before it is read, nor for an
//! unchecked kernel, unless the module itself asks for zeros.
//!
//! ```text
//! shared u32 tile[256]    =>    for (i = local_index; i < 256; i += invocations) { tile[i] = 0 }
//!                               barrier
//! ```

mod written_first;

use spirv::{MemorySemantics, Scope};

use super::Context;
use crate::ir::{
    AccessFlags, Builder, Builtin, Inst, Op, Program, Rewrite, Shape, ShapeKind, SideTable, Space, Type, Value, Var,
};
use crate::{Flavour, Result};

/// A private variable up to this size is cleared by one store, which leaves a driver free to keep it in registers.
const WHOLE_STORE_BYTES: u32 = 4096;

/// Replaces each [`Op::Unwritten`] with zero.
pub fn fold_unwritten(program: &mut Program, _: &mut Context) -> Result<()> {
    program.rewrite(|b, _, inst| {
        Ok(if let Op::Unwritten { .. } = inst.op { Rewrite::Replace(b.constant(inst.ty, 0)) } else { Rewrite::Keep })
    })?;
    Ok(())
}

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    // WGSL's variables start as zeros. Our launcher turns that off for workgroup memory, as wgpu's way is slow.
    let is_wgsl = cx.target.flavour == Flavour::Wgsl;
    let needs_zeros = |&var: &Var| {
        let variable = &program[var];
        let has_no_zero = |ty| matches!(ty, Type::Opaque(_)) && program.matrix(ty).is_none();
        let is_opaque = variable.shape.any(&mut |shape| shape.value_type().is_some_and(has_no_zero));
        match variable.space {
            Space::Private => cx.guards && variable.initializer.is_none() && !variable.written_first && !is_opaque,
            Space::Workgroup => (cx.guards || variable.initializer.is_some()) && !(is_wgsl && cx.launcher.is_none()),
            _ => false,
        }
    };
    let mut variables: Vec<Var> = program.used_variables().into_iter().filter(needs_zeros).collect();
    written_first::remove_from(program, &mut variables);
    let mut is_pending = SideTable::<Var, bool>::default();
    for &var in variables.iter() {
        is_pending[var] = true;
    }
    let has_clears = program.instructions().iter().any(|&value| matches!(program[value].op, Op::Clear(_)));
    let clear_in_place = |b: &mut Builder, _, inst: &Inst| {
        let Op::Clear(var) = inst.op else { return Ok(Rewrite::Keep) };
        if std::mem::take(&mut is_pending[var]) {
            clear_private(b, var);
        }
        Ok(Rewrite::Remove)
    };
    if has_clears {
        program.rewrite(clear_in_place)?;
    }
    program.prepend(|b| {
        let (private, shared): (Vec<Var>, _) =
            variables.iter().partition(|&&var| b.program[var].space == Space::Private);
        for var in private.into_iter().filter(|&var| is_pending[var] && !is_wgsl) {
            clear_private(b, var);
        }
        clear_workgroup(b, &shared);
    });
    for var in program.variables.keys() {
        let variable = &mut program[var];
        variable.initializer.take_if(|_| variable.space == Space::Workgroup);
    }
    cx.changed("variables zeroed", variables.len());
    Ok(())
}

fn clear_private(b: &mut Builder, var: Var) {
    // An invocation holds only a small part of a matrix.
    if b.program[var].extent() <= WHOLE_STORE_BYTES || super::matrices::holds_matrices(b.program, &b.program[var].shape)
    {
        b.emit(Op::Clear(var), Type::Void, &[]);
    } else {
        let (shape, first) = (b.program[var].shape.clone(), b.u32(0));
        clear_part(b, var, &shape, &mut Vec::new(), (first, 1));
    }
}

fn clear_workgroup(b: &mut Builder, variables: &[Var]) {
    if variables.is_empty() {
        return;
    }
    let index = b.builtin(Builtin::LocalInvocationIndex);
    let invocations = b.program.workgroup_size.iter().product();
    for &var in variables {
        let shape = b.program[var].shape.clone();
        clear_part(b, var, &shape, &mut Vec::new(), (index, invocations));
    }
    let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
    b.emit(Op::Barrier { execution: Some(Scope::Workgroup), memory: Scope::Workgroup, semantics }, Type::Void, &[]);
}

/// Clears the part of `var` at `path`. The work is shared by `share.1` invocations, of which this is `share.0`.
fn clear_part(b: &mut Builder, var: Var, shape: &Shape, path: &mut Vec<Value>, share: (Value, u32)) {
    if let ShapeKind::Struct { members, .. } = &shape.kind {
        for (at, member) in (0..).zip(members) {
            path.push(b.u32(at));
            clear_part(b, var, &member.shape, path, share);
            path.pop();
        }
        return;
    }
    // Arrays of arrays are shared out as one.
    let (mut lengths, mut element) = (Vec::new(), shape);
    while let ShapeKind::Array { element: inner, length, .. } = &element.kind {
        lengths.push(length.unwrap_or(0));
        element = inner;
    }
    let mut clear_element = |b: &mut Builder, number: Value| {
        let depth = path.len();
        path.extend(digits(b, number, &lengths));
        match element.value_type() {
            Some(ty) => {
                let (pointer, zero) = (b.emit(Op::Element(var), Type::Pointer, path), b.constant(ty, 0));
                b.emit(Op::Store(AccessFlags::default()), Type::Void, &[pointer, zero]);
            }
            None => {
                let alone = (b.u32(0), 1);
                clear_part(b, var, element, path, alone);
            }
        }
        path.truncate(depth);
    };
    let ((first, step), count) = (share, lengths.iter().product::<u32>());
    let end = b.u32(count);
    if count <= step {
        let has_work = if count == step { b.bool(true) } else { b.ult(first, end) };
        b.only_if(has_work, Type::Void, |b| {
            clear_element(b, first);
            first
        });
    } else {
        let step = b.u32(step);
        b.count(first, end, step, clear_element);
    }
}

/// The indices of element `number` of nested arrays, outermost first.
fn digits(b: &mut Builder, mut number: Value, lengths: &[u32]) -> Vec<Value> {
    let mut digits = Vec::new();
    for (level, &length) in lengths.iter().enumerate().rev() {
        let length = b.u32(length);
        digits.push(if level == 0 { number } else { b.alu(crate::ir::Alu::UMod, Type::I32, &[number, length]) });
        number = b.udiv(number, length);
    }
    digits.reverse();
    digits
}
