//! Gives every access a typed path. Needs `resolve`; afterwards every pointer is an `Element` or is `Physical`.
//! `views` decides which variables keep their declared shape.
//!
//! ```text
//! load(&points + 16 * i + 4)    =>    load(points.data[i].y)
//! ```

use spirv::Scope;

use super::confine;
use super::linear::{Linear, Sum};
use super::views::{MemoryUse, Purpose, collect, plan, row_length};
use super::words::Words;
use crate::abi::layout;
use crate::ir::{Builder, Inst, Op, Program, Rewrite, Scalar, SideTable, Space, Type, Value, Var, args};
use crate::passes::Context;
use crate::{Flavour, Result, Target};

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let mut accesses = collect(program, cx.target)?;
    let mut by_variable: Vec<&mut MemoryUse> = accesses.iter_mut().collect();
    by_variable.sort_by_key(|access| access.place.var);
    let mut redeclared = 0;
    for group in by_variable.chunk_by_mut(|a, b| a.place.var == b.place.var) {
        redeclared += usize::from(plan(program, cx, group)?);
    }
    // The rewrite meets them in this order.
    let mut in_order = accesses.iter_mut().peekable();
    // An index may itself be a load that has been replaced since the survey.
    let mut replaced = SideTable::<Value, Option<Value>>::default();
    let uses_pointers = |inst: &Inst| {
        !matches!(inst.op, Op::Alu(_) | Op::Math(_) | Op::Get(_) | Op::Set(_) | Op::Extract(_) | Op::Construct)
    };
    program.rewrite_if(uses_pointers, |b, value, inst| {
        let mut access_at = |operand| {
            let access = in_order.next_if(|access| access.inst == value && access.operand == operand)?;
            let Linear { descriptor, bytes, .. } = &mut access.place;
            let indices = bytes.terms.iter_mut().map(|term| &mut term.index).chain(descriptor);
            for index in indices {
                *index = replaced[*index].unwrap_or(*index);
            }
            Some(&*access)
        };
        let outcome = match inst.op {
            Op::Address(_) | Op::Offset { .. } => Rewrite::Remove,
            Op::Opaque(_) => {
                for (at, access) in (0..inst.args.len()).filter_map(|at| Some((at, access_at(at)?))) {
                    b.program[value].args[at] = exact_pointer(b, access).0;
                }
                Rewrite::Keep
            }
            Op::Load(_) | Op::Store(_) | Op::Atomic(_) | Op::ArrayLength { .. } => match access_at(0) {
                Some(access) if cx.guards && matches!(inst.op, Op::Store(_) | Op::Atomic(_)) => {
                    let length_decides = length_decides(b, cx, access);
                    let allowed = confine::condition(b, &access.place, access.ty.bytes(), length_decides);
                    Rewrite::Replace(b.only_if(allowed, inst.ty, |b| lower(b, cx, inst, access)))
                }
                Some(access) => Rewrite::Replace(lower(b, cx, inst, access)),
                None => lower_physical(b, cx.target, value, inst)?,
            },
            _ => Rewrite::Keep,
        };
        if let Rewrite::Replace(new) = outcome {
            replaced[value] = Some(new);
        }
        Ok(outcome)
    })?;
    note_usage(program, cx.target);
    cx.repaired("variables viewed as plain arrays", redeclared);
    Ok(())
}

/// Whether `guard_bounds` will test the access's open index against a length, just as it stands.
fn length_decides(b: &Builder, cx: &Context, access: &MemoryUse) -> bool {
    let (variable, bytes) = (&b.program[access.place.var], &access.place.bytes);
    if bytes.terms.is_empty() || cx.device_bounds_buffers() && variable.space.is_buffer() {
        return false;
    }
    match access.view {
        Some((_, element)) => {
            access.is_one(element) && bytes.divided(element.bytes()).is_some_and(|index| index.is_plain_index(b))
        }
        None => bytes.path(variable, access.ty).is_some_and(|(path, _)| path.iter().any(|at| at.is_plain_index(b))),
    }
}

/// The pointer to one element of a view.
fn element_pointer(b: &mut Builder, view: Var, descriptor: Option<Value>, index: Value) -> Value {
    let mut path: Vec<Value> = descriptor.into_iter().chain([b.u32(0)]).collect();
    match row_length(&b.program[view]) {
        Some(length) => {
            path.push(b.with_constant(Builder::shr, index, length.ilog2().into()));
            path.push(b.with_constant(Builder::and, index, (length - 1).into()));
        }
        None => path.push(index),
    }
    b.emit(Op::Element(view), Type::Pointer, &path)
}

/// The pointer for an access that is made in one piece, and the type that it points at.
fn exact_pointer(b: &mut Builder, access: &MemoryUse) -> (Value, Type) {
    let Linear { var, descriptor, ref bytes, .. } = access.place;
    if let Some((view, element)) = access.view {
        let index = bytes.emit_divided(b, element.bytes());
        return (element_pointer(b, view, descriptor, index), element);
    }
    let (path, found) = bytes.path(&b.program[var], access.ty).unwrap_or((Default::default(), access.ty));
    let mut indices = args(descriptor.as_slice());
    for index in &path {
        indices.push(index.emit(b));
    }
    (b.emit(Op::Element(var), Type::Pointer, &indices), found)
}

/// Gives the access's result, or any value if it has none.
fn lower(b: &mut Builder, cx: &Context, inst: &Inst, access: &MemoryUse) -> Value {
    let Linear { var, descriptor, ref bytes, .. } = access.place;
    if let Purpose::Length(offset, stride) = access.purpose {
        let size = match access.view {
            _ if cx.has_exact_sizes() => b.emit(Op::ByteSize(var), Type::I32, &[]),
            None => return b.emit(Op::Length(var), Type::I32, descriptor.as_slice()),
            Some((view, element)) => {
                let length = b.emit(Op::Length(view), Type::I32, descriptor.as_slice());
                b.with_constant(Builder::mul, length, element.bytes().into())
            }
        };
        return layout::elements_within(b, size, offset, stride);
    }
    let in_pieces = access.view.filter(|&(_, element)| !access.is_one(element));
    let (Some((view, element)), Op::Load(flags) | Op::Store(flags)) = (in_pieces, inst.op) else {
        let (pointer, found) = exact_pointer(b, access);
        let mut args = args(&inst.args);
        args[0] = pointer;
        for operand in args[1..].iter_mut().filter(|_| found != access.ty) {
            *operand = b.bitcast(*operand, found);
        }
        let value = b.emit(inst.op, if inst.ty == Type::Void { inst.ty } else { found }, &args);
        return if found == access.ty || inst.ty == Type::Void { value } else { b.bitcast(value, inst.ty) };
    };
    let (unit, space) = (element.scalar(), b.program[view].space);
    let within = match access.align < unit.bytes() {
        true => {
            let loose = bytes.terms.iter().copied().filter(|term| term.stride % unit.bytes() != 0).collect();
            let byte = Sum { constant: bytes.constant, terms: loose }.emit(b);
            b.with_constant(Builder::and, byte, (unit.bytes() - 1).into())
        }
        false => b.u32(0),
    };
    let words = Words {
        unit,
        element: &|b, index| element_pointer(b, view, descriptor, index),
        first: bytes.emit_divided(b, unit.bytes()),
        within,
        align: access.align,
        flags,
        shared: [(Space::Storage, Scope::Device), (Space::Workgroup, Scope::Workgroup)]
            .into_iter()
            .find(|pair| pair.0 == space)
            .map(|pair| pair.1),
    };
    let Some(&stored) = inst.args.get(1) else { return words.load(b, inst.ty) };
    if space == Space::Storage && cx.guards && cx.has_exact_sizes() && b.program[view].padded {
        // The last word of the range may hold bytes that are not part of it.
        let (start, size) = (bytes.emit(b), b.emit(Op::ByteSize(view), Type::I32, &[]));
        let room = layout::elements_within(b, size, access.ty.bytes() - 1, 1);
        let inside = b.ult(start, room);
        b.when(inside, |b| words.store(b, stored));
    } else {
        words.store(b, stored);
    }
    stored
}

/// An access at a physical address stays whole, unless it is misaligned or the target cannot access its type.
fn lower_physical(b: &mut Builder, target: &Target, value: Value, inst: &Inst) -> Result<Rewrite> {
    let flags = match inst.op {
        Op::Load(flags) | Op::Store(flags) => flags,
        Op::Atomic(_) => return Ok(Rewrite::Keep),
        _ => return Err(b.program.refuse(value, "memory at a physical address has no length")),
    };
    let (ty, align) = (b.program.accessed_type(inst), 1u32 << flags.align_log2);
    if ty.data().is_none() {
        return Err(b.program.refuse(value, "an opaque value cannot lie at a physical address"));
    }
    if align >= ty.scalar().bytes() && layout::can_hold(target, Space::Storage, ty.scalar()) {
        return Ok(Rewrite::Keep);
    }
    let narrower = Scalar::int(8 * align.min(ty.scalar().bytes()).min(4));
    let unit = narrower.filter(|&unit| layout::can_hold(target, Space::Storage, unit)).unwrap_or(Scalar::I32);
    let address = b.program[inst.args[0]].args[0];
    let loose_bits = if align < unit.bytes() { u64::from(unit.bytes() - 1) } else { 0 };
    let (start, within) =
        (b.with_constant(Builder::and, address, !loose_bits), b.with_constant(Builder::and, address, loose_bits));
    let element = |b: &mut Builder, index| {
        let distance = b.with_constant(Builder::mul, index, unit.bytes().into());
        let distance = b.resize(distance, Scalar::I64);
        let address = b.add(start, distance);
        b.emit(Op::Physical, Type::Pointer, &[address])
    };
    let (first, within) = (b.u32(0), b.resize(within, Scalar::I32));
    let words = Words { unit, element: &element, first, within, align, flags, shared: Some(Scope::Device) };
    Ok(match inst.args.get(1) {
        Some(&stored) => {
            words.store(b, stored);
            Rewrite::Remove
        }
        None => Rewrite::Replace(words.load(b, ty)),
    })
}

/// Marks the variables that atomics use, and those that must be coherent for want of the Vulkan memory model.
fn note_usage(program: &mut Program, target: &Target) {
    program.vulkan_memory_model &= target.flavour == Flavour::Shader && target.has(crate::Feature::VulkanMemoryModel);
    for value in program.instructions() {
        let (op, pointer) = (program[value].op, program[value].args.first().map(|&pointer| program[pointer].op));
        match (op, pointer) {
            (Op::Atomic(_), Some(Op::Element(var))) => program[var].atomic = true,
            (Op::Load(flags) | Op::Store(flags), Some(Op::Element(var))) if !program.vulkan_memory_model => {
                program[var].coherent |=
                    program[var].space == Space::Storage && (flags.non_private || flags.coherent.is_some());
            }
            _ => {}
        }
    }
}
