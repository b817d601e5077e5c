//! Fits cooperative matrices to the target. Afterwards no [`Op::Matrix`] is left.
//!
//! A program's matrices are all native or all emulated, since they meet in products and conversions.
//!
//! - `native` turns each operation into the driver's instruction. `extent` gives the one test under which a load or a
//!   store may run, and `straddle` the code for when that fails. That and `conversions` loop over `components`.
//! - `emulate` gives each invocation an array of its own components, laid out by `grid`, and `product` multiplies them.
//!   `single_lanes` serves a target with no subgroups.
//! - `tile` finds a component in memory, for both.

mod components;
mod conversions;
mod emulate;
mod extent;
mod fragments;
mod grid;
mod memory_model;
mod native;
mod product;
mod single_lanes;
mod straddle;
mod tile;

use spirv::{CooperativeMatrixOperands as Flags, CooperativeMatrixUse, Scope};

pub use self::fragments::holds_matrices;
use self::tile::Tile;
use super::pointers::linearize;
use super::{Context, features};
use crate::abi::layout::can_hold;
use crate::ir::{Alu, Inst, MatrixOp, MatrixType, Op, OpaqueOperand, Program, Scalar, Space, Traits, Type, Value};
use crate::{Feature, Flavour, MatrixShape, Result, Target};

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let (mut types, mut passed_through) = (Vec::new(), None);
    for value in program.instructions() {
        for matrix in matrices_of(program, &program[value]) {
            types.extend((!types.contains(&matrix)).then_some(matrix));
            passed_through = passed_through.or(matches!(program[value].op, Op::Opaque(_)).then_some(value));
        }
        check_place(program, value)?;
    }
    if types.is_empty() {
        return Ok(());
    }
    // The clean-ups that follow put small arrays of components in registers.
    cx.may_find_more = true;
    if let Some(value) = passed_through {
        if cx.target.flavour != Flavour::Shader {
            return Err(program.refuse(value, "NVIDIA's matrix instructions can be written only for Vulkan"));
        }
        if !has_matrices(cx.target) {
            return Err(program.refuse_without(value, Feature::CooperativeMatrices));
        }
        return native::run(program, cx, false);
    }
    match obstacle(program, cx, &types) {
        None => native::run(program, cx, cx.guards),
        Some(reason) => {
            let count = emulate::run(program, cx.target, &types)?;
            cx.repaired(reason, count);
            Ok(())
        }
    }
}

/// The matrices that an instruction takes, gives or asks about.
fn matrices_of<'p>(program: &'p Program, inst: &'p Inst) -> impl Iterator<Item = MatrixType> + 'p {
    let named = match inst.op {
        Op::Matrix(MatrixOp::Length(ty) | MatrixOp::Index(ty)) => Some(Type::Opaque(ty)),
        Op::Opaque(id) => {
            program.opaque[id].operands.iter().find_map(OpaqueOperand::as_type).and_then(|it| it.value_type())
        }
        _ => None,
    };
    let types = inst.args.iter().map(|&arg| program[arg].ty).chain([inst.ty]).chain(named);
    types.filter_map(|ty| program.matrix(ty))
}

/// A matrix has no layout that other invocations could rely on.
fn check_place(program: &Program, value: Value) -> Result<()> {
    let Op::Address(var) = program[value].op else { return Ok(()) };
    let variable = &program[var];
    if variable.space != Space::Private && holds_matrices(program, &variable.shape) {
        let reason = format!("{} holds a cooperative matrix, which only a private variable can", variable.describe());
        return Err(program.refuse(value, reason));
    }
    Ok(())
}

fn has_matrices(target: &Target) -> bool {
    let needed = [Feature::CooperativeMatrices, Feature::VulkanMemoryModel, Feature::Subgroups];
    target.flavour == Flavour::Shader && needed.into_iter().all(|feature| target.has(feature))
}

/// Why the program's matrices cannot be native, as the report says it.
fn obstacle(program: &Program, cx: &Context, types: &[MatrixType]) -> Option<&'static str> {
    let target = cx.target;
    if !has_matrices(target) {
        return Some("cooperative-matrix operations emulated, as the target has none");
    }
    let instructions = program.instructions();
    let insts = || instructions.iter().map(|&value| &program[value]);
    let offers = |shapes: &[MatrixShape]| {
        let has_type = |&matrix: &MatrixType| shapes.iter().any(|shape| has_operand(shape, matrix));
        let has_product = |product| shapes.contains(&product);
        types.iter().all(has_type) && insts().filter_map(|inst| product_of(program, inst)).all(has_product)
    };
    let holds_components = types.iter().all(|matrix| can_hold(target, Space::Workgroup, matrix.component));
    if !holds_components
        || insts().any(|inst| has_no_instruction(program, inst))
        || !target.limits.matrix_shapes.as_deref().is_none_or(offers)
    {
        return Some("cooperative-matrix operations emulated, as the target lacks a shape or a type");
    }
    let (forms, provenance) = (linearize(program, usize::MAX), program.provenance().ok()?);
    let is_native = |tile: Tile| {
        let (access, fact) = (tile.access, &provenance.facts[tile.array]);
        let is_packed = access.pitch == access.element.bytes() && access.element.lanes() != 3;
        let is_held = |space| can_hold(target, space, access.element.scalar());
        let is_shared = |space| matches!(space, Space::Storage | Space::Workgroup);
        let is_reachable =
            fact.variables().map(|var| program[var].space).all(|space| is_shared(space) && is_held(space));
        let needs_test = cx.guards && fact.variables().next().is_some();
        let can_test = forms[tile.array].as_ref().is_some_and(|form| extent::can_test(program, &tile, form));
        is_packed && is_reachable && (!needs_test || can_test && straddle::can_serve(&tile))
    };
    if !insts().filter_map(|inst| Tile::of(program, inst)).all(is_native) {
        return Some("cooperative-matrix operations emulated, as a load or a store has no safe native form");
    }
    let needed = features::memory(program, Space::Workgroup) + straddle::table_bytes(types);
    (cx.guards && needed > target.limits.workgroup_memory as usize && !native::are_all_proved(program, target))
        .then_some("cooperative-matrix operations emulated, as their guards find no room in workgroup memory")
}

/// Vulkan has no arithmetic on bfloat16 and the 8-bit floats, and no way from a half to bfloat16 that surely rounds.
fn has_no_instruction(program: &Program, inst: &Inst) -> bool {
    let component = |ty| program.matrix(ty).map(|matrix| matrix.component);
    match (inst.op, component(inst.ty)) {
        (Op::Matrix(MatrixOp::Each(Alu::FConvert)), Some(Scalar::BF16)) => {
            component(program[inst.operand()].ty) == Some(Scalar::F16)
        }
        (Op::Matrix(MatrixOp::Each(op)), Some(made)) => made.is_encoded() && op.traits().contains(Traits::CONTRACTS),
        (Op::Matrix(MatrixOp::Scale), Some(made)) => made.is_encoded(),
        _ => false,
    }
}

/// Whether the product takes or gives such a matrix. The sign of an integer belongs to the operation.
fn has_operand(shape: &MatrixShape, matrix: MatrixType) -> bool {
    let (size, components) = match matrix.role {
        CooperativeMatrixUse::MatrixAKHR => ([shape.m, shape.k], [shape.a; 2]),
        CooperativeMatrixUse::MatrixBKHR => ([shape.k, shape.n], [shape.b; 2]),
        CooperativeMatrixUse::MatrixAccumulatorKHR => ([shape.m, shape.n], [shape.c, shape.result]),
    };
    let fits = [false, true].into_iter().any(|signed| components.contains(&matrix.component.declared(signed)));
    fits && size == [matrix.rows, matrix.columns] && matrix.scope == Scope::Subgroup
}

fn product_of(program: &Program, inst: &Inst) -> Option<MatrixShape> {
    let Op::Matrix(MatrixOp::MulAdd(flags)) = inst.op else { return None };
    let [a, b, c] = inst.operands().map(|operand| program.matrix(program[operand].ty));
    let (a, b, c, result) = (a?, b?, c?, program.matrix(inst.ty)?);
    let declared = |matrix: MatrixType, flag| matrix.component.declared(flags.contains(flag));
    Some(MatrixShape {
        m: c.rows,
        n: c.columns,
        k: a.columns,
        a: declared(a, Flags::MATRIX_A_SIGNED_COMPONENTS_KHR),
        b: declared(b, Flags::MATRIX_B_SIGNED_COMPONENTS_KHR),
        c: declared(c, Flags::MATRIX_C_SIGNED_COMPONENTS_KHR),
        result: declared(result, Flags::MATRIX_RESULT_SIGNED_COMPONENTS_KHR),
        saturating: flags.contains(Flags::SATURATING_ACCUMULATION_KHR),
    })
}

/// The least and the greatest size that the program's subgroups may have.
fn subgroup_sizes(program: &Program, target: &Target) -> (u32, u32) {
    match program.subgroup_size {
        _ if !target.has(Feature::Subgroups) => (1, 1),
        Some(required) => (required, required),
        None => target.limits.usual_subgroup_sizes.clone().into_inner(),
    }
}
