//! Turns each operation on matrices into the driver's own instruction, which later passes treat as opaque.
//!
//! With guards, a load or a store runs under one test of its whole extent, unless ranges prove that, and an access to a
//! component under a test of the matrix's length. Divisions and conversions get the contract's results.
//!
//! ```text
//! matrix_store data, first, stride, m    =>    if it all fits { OpCooperativeMatrixStoreKHR &data[first], m, stride }
//!                                              else { for each component { a guarded store } }
//! ```

use std::sync::Arc;

use spirv::{Capability, CooperativeMatrixLayout, MemoryAccess, Op as Spv, Scope};

use super::components::Components;
use super::straddle::Tables;
use super::tile::Tile;
use super::{conversions, extent, memory_model};
use crate::ir::analysis::ranges::{self, Known};
use crate::ir::{
    AccessFlags, Alu, Builder, Builtin, Inst, MatrixOp, MatrixType, Op, Opaque, OpaqueOperand, Program, Rewrite, Shape,
    SideTable, Stmt, Type, Value,
};
use crate::passes::Context;
use crate::passes::pointers::linearize;
use crate::{Result, Target};

/// `bounds_tiles` says whether loads and stores are tested. Those of a kernel that must be trusted anyway are not.
pub fn run(program: &mut Program, cx: &mut Context, bounds_tiles: bool) -> Result<()> {
    memory_model::adopt(program)?;
    if !program.declared_capabilities.contains(&Capability::CooperativeMatrixKHR) {
        program.declared_capabilities.push(Capability::CooperativeMatrixKHR);
    }
    let known = if bounds_tiles { tile_ranges(program, cx.target)? } else { SideTable::default() };
    let (forms, provenance) = (linearize(program, usize::MAX), program.provenance()?);
    let (mut tables, mut components, mut tested) = (Tables::new(), Components::default(), 0);
    let component_indices = component_indices(program);
    // For each such index that has been clamped: what it was, and whether that is in range.
    let mut unclamped = SideTable::<Value, Option<(Value, Value)>>::default();
    let guards = cx.guards;
    let may_truncate = |to: Option<MatrixType>| to.is_some_and(|to| conversions::may_truncate(cx.target, to.component));
    program.rewrite(|b, value, inst| {
        if let Some(mut tile) = Tile::of(b.program, inst) {
            let fact = &provenance.facts[tile.array];
            for variable in fact.variables().map(|var| &b.program[var]) {
                let flags = &mut tile.access.flags;
                flags.volatile |= variable.volatile;
                flags.coherent =
                    flags.coherent.or((variable.coherent || variable.volatile).then_some(Scope::QueueFamily));
            }
            let fits = match forms[tile.array].as_ref().filter(|_| bounds_tiles) {
                Some(array) => extent::test(b, &tile, array, &known[value]),
                None => b.bool(true),
            };
            tested += usize::from(b.program.constant(fits) != Some(1));
            let whole = |b: &mut Builder| move_tile(b, &tile, fact.is_physical());
            return Ok(Rewrite::Replace(choose(b, fits, inst.ty, whole, |b| tables.move_components(b, tile))));
        }
        let lowered = match (inst.op, &inst.args[..]) {
            (Op::Matrix(MatrixOp::Index(ty)), &[index]) if guards => {
                let length = length(b, Type::Opaque(ty));
                unclamped[value] = Some((index, b.ult(index, length)));
                b.formula([index, length], |[index, length]| index.min(length - 1))
            }
            // With the clamped index, a kernel that fills its matrices is seven times slower on NVIDIA.
            (Op::Load(_) | Op::Store(_), &[pointer, ref stored @ ..]) => {
                let Some((index, in_range)) = component_indices[value].and_then(|index| unclamped[index]) else {
                    return Ok(Rewrite::Keep);
                };
                let (step, matrix) = (b.program[pointer].op, b.program[pointer].args[0]);
                b.only_if(in_range, inst.ty, |b| {
                    let pointer = b.emit(step, Type::Pointer, &[matrix, index]);
                    b.emit(inst.op, inst.ty, &[&[pointer], stored].concat())
                })
            }
            (Op::Matrix(MatrixOp::Each(op @ (Alu::UDiv | Alu::SDiv))), operands) if guards => {
                components.map(b, operands, |b, own| b.alu(op, b.ty(own[0]), own))
            }
            (Op::Matrix(MatrixOp::Each(op @ (Alu::ConvertFToU | Alu::ConvertFToS))), &[floats]) if guards => {
                conversions::to_integers(b, &mut components, op, floats, inst.ty)
            }
            (Op::Matrix(MatrixOp::Each(Alu::FConvert)), &[floats])
                if guards && may_truncate(b.program.matrix(inst.ty)) =>
            {
                conversions::round_first(b, &mut components, floats, inst.ty)
            }
            (Op::Matrix(MatrixOp::ClampToFinite(to)), operands) => {
                components.map(b, operands, |b, own| conversions::clamp_to_finite(b, own[0], to))
            }
            // SPIR-V cannot select between matrices.
            (Op::Alu(Alu::Select), &[condition, then, otherwise]) if b.program.matrix(inst.ty).is_some() => {
                choose(b, condition, inst.ty, |_| then, |_| otherwise)
            }
            (Op::Matrix(MatrixOp::Index(_)), &[index]) => index,
            (Op::Matrix(op), operands) => {
                // It keeps its identity, since it may be an index on the way to a tile.
                let id = declare(b.program, op, inst.ty, operands);
                b.program.edit(value, |inst| inst.op = id);
                return Ok(Rewrite::Keep);
            }
            _ => return Ok(Rewrite::Keep),
        };
        Ok(Rewrite::Replace(lowered))
    })?;
    tables.fill(program);
    cx.changed("matrix loads and stores put under a test of their extent", tested);
    Ok(())
}

/// For each load or store of a component, its [`MatrixOp::Index`].
fn component_indices(program: &Program) -> SideTable<Value, Option<Value>> {
    let mut indices = SideTable::default();
    for value in program.instructions() {
        if let (Op::Load(_) | Op::Store(_), &[pointer, ..]) = (program[value].op, &program[value].args[..])
            && let (Op::Offset { .. }, &[_, index]) = (program[pointer].op, &program[pointer].args[..])
            && let Op::Matrix(MatrixOp::Index(_)) = program[index].op
        {
            indices[value] = Some(index);
        }
    }
    indices
}

/// Whether no load or store needs a test.
pub fn are_all_proved(program: &Program, target: &Target) -> bool {
    let mut program = program.clone();
    let Ok(known) = tile_ranges(&mut program, target) else { return false };
    let forms = linearize(&program, usize::MAX);
    program.instructions().into_iter().all(|value| {
        let Some(tile) = Tile::of(&program, &program[value]) else { return true };
        forms[tile.array].as_ref().is_none_or(|array| extent::is_proved(&program, &tile, array, &known[value]))
    })
}

/// The ranges of the operands of each load and store. Nearly all depend on the subgroup's number, so that is first held
/// to the number of subgroups, where the target fixes their size.
fn tile_ranges(program: &mut Program, target: &Target) -> Result<SideTable<Value, Vec<Known>>> {
    let ([x, y, z], (least, greatest)) =
        (program.workgroup_size.map(u64::from), super::subgroup_sizes(program, target));
    if least == greatest && x.is_multiple_of(least.into()) {
        let last = (x / u64::from(least)).saturating_mul(y * z).min(u32::MAX.into()) - 1;
        program.rewrite_if(
            |inst| inst.op == Op::Builtin(Builtin::SubgroupId),
            |b, _, _| {
                let id = b.builtin(Builtin::SubgroupId);
                Ok(Rewrite::Replace(b.with_constant(Builder::umin, id, last)))
            },
        )?;
    }
    let is_tile = |_: &Program, inst: &Inst| matches!(inst.op, Op::Matrix(MatrixOp::Load(_) | MatrixOp::Store(_)));
    Ok(ranges::operands(program, is_tile))
}

/// What `then` gives where the condition holds, and else what `otherwise` gives.
fn choose(
    b: &mut Builder,
    condition: Value,
    ty: Type,
    then: impl FnOnce(&mut Builder) -> Value,
    otherwise: impl FnOnce(&mut Builder) -> Value,
) -> Value {
    match b.program.constant(condition) {
        Some(0) => return otherwise(b),
        Some(_) => return then(b),
        None => {}
    }
    let result = (ty != Type::Void).then(|| b.local(ty));
    let keep = |b: &mut Builder, value| {
        if let Some(local) = result {
            b.set(local, value);
        }
    };
    let (then, ()) = b.nested(|b| {
        let value = then(b);
        keep(b, value);
    });
    let (otherwise, ()) = b.nested(|b| {
        let value = otherwise(b);
        keep(b, value);
    });
    b.list.push(Stmt::branch(condition, then, otherwise));
    result.map_or(condition, |local| b.get(local))
}

/// How an instruction declares a value of this type. A scalar beside `matrix` has the sign of its components.
pub fn declared(program: &mut Program, ty: Type, matrix: Option<MatrixType>) -> Arc<Shape> {
    match program.matrix(ty) {
        Some(own) => program.matrix_shape(own),
        None => Shape::data(ty, matrix.is_some_and(|matrix| matrix.signed)),
    }
}

/// The driver's instruction for an operation that touches no memory.
fn declare(program: &mut Program, op: MatrixOp, ty: Type, args: &[Value]) -> Op {
    let matrix = program.matrix(ty);
    let mut operands: Vec<_> =
        args.iter().map(|&arg| OpaqueOperand::Value(declared(program, program[arg].ty, matrix))).collect();
    let opcode = match op {
        MatrixOp::MulAdd(flags) => {
            operands.extend((!flags.is_empty()).then_some(OpaqueOperand::Literal(flags.bits())));
            Spv::CooperativeMatrixMulAddKHR
        }
        MatrixOp::Length(of) => {
            operands.push(OpaqueOperand::Type(declared(program, Type::Opaque(of), None)));
            Spv::CooperativeMatrixLengthKHR
        }
        MatrixOp::Splat => Spv::CompositeConstruct,
        MatrixOp::Each(op) => op.to_spirv(),
        MatrixOp::Scale => Spv::MatrixTimesScalar,
        MatrixOp::Load(_) | MatrixOp::Store(_) | MatrixOp::Index(_) | MatrixOp::ClampToFinite(_) => {
            unreachable!("`run` lowers {op:?} itself")
        }
    };
    let result = Some(declared(program, ty, None));
    Op::Opaque(program.opaque.push(Opaque { opcode, result, operands }))
}

pub fn emit(b: &mut Builder, op: MatrixOp, ty: Type, args: &[Value]) -> Value {
    let op = declare(b.program, op, ty, args);
    b.emit(op, ty, args)
}

pub fn length(b: &mut Builder, matrix: Type) -> Value {
    let Type::Opaque(ty) = matrix else { return b.u32(0) };
    emit(b, MatrixOp::Length(ty), Type::I32, &[])
}

/// The driver's load or store.
pub fn move_tile(b: &mut Builder, tile: &Tile, is_physical: bool) -> Value {
    use CooperativeMatrixLayout::{ColumnMajorKHR, RowMajorKHR};
    let Tile { array, first, stride, stored, access, matrix } = *tile;
    let pointer = b.emit(Op::Offset { stride: access.pitch, bound: access.bound }, Type::Pointer, &[array, first]);
    let shape = b.program.matrix_shape(matrix);
    let mut operands = vec![OpaqueOperand::Pointer(Shape::data(access.element, false))];
    operands.extend(stored.map(|_| OpaqueOperand::Value(shape.clone())));
    operands.push(OpaqueOperand::Constant(if access.column_major { ColumnMajorKHR } else { RowMajorKHR } as u32));
    operands.push(OpaqueOperand::Value(Shape::data(Type::I32, false)));
    operands.extend(memory_operands(access.flags, stored.is_some(), is_physical));
    let args: Vec<Value> = [pointer].into_iter().chain(stored).chain([stride]).collect();
    let (opcode, result) = match stored {
        Some(_) => (Spv::CooperativeMatrixStoreKHR, None),
        None => (Spv::CooperativeMatrixLoadKHR, Some(shape)),
    };
    let ty = result.as_ref().and_then(|shape| shape.value_type()).unwrap_or(Type::Void);
    let id = b.program.opaque.push(Opaque { opcode, result, operands });
    b.emit(Op::Opaque(id), ty, &args)
}

fn memory_operands(flags: AccessFlags, writes: bool, is_physical: bool) -> Vec<OpaqueOperand> {
    let coherence = if writes { MemoryAccess::MAKE_POINTER_AVAILABLE } else { MemoryAccess::MAKE_POINTER_VISIBLE };
    let mut mask = MemoryAccess::NONE;
    mask.set(MemoryAccess::VOLATILE, flags.volatile);
    mask.set(MemoryAccess::ALIGNED, is_physical);
    mask.set(MemoryAccess::NONTEMPORAL, flags.nontemporal);
    mask.set(MemoryAccess::NON_PRIVATE_POINTER, flags.non_private || flags.coherent.is_some());
    mask.set(coherence, flags.coherent.is_some());
    let mut operands = vec![OpaqueOperand::Literal(mask.bits())];
    operands.extend(is_physical.then_some(OpaqueOperand::Literal(1 << flags.align_log2)));
    // All our work is on one queue, so this reaches as far as the device, and needs no further capability.
    let scope = flags.coherent.map(|scope| if scope == Scope::Device { Scope::QueueFamily } else { scope });
    operands.extend(scope.map(|scope| OpaqueOperand::Constant(scope as u32)));
    operands
}
