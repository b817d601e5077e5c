//! The types that each operation takes and gives.

use super::op::Class;
use super::{Op, Program, Scalar, Space, Type, Value, Var};

/// Whether an instruction's operands and result have the types that its operation asks for.
pub fn well_typed(program: &Program, op: Op, ty: Type, args: &[Value]) -> bool {
    use Type::{Pointer, Void};
    // The commonest case needs none of the preparations below.
    if let (Op::Alu(op), &[a, b], 1..=4) = (op, args, ty.lanes()) {
        return op.admits(ty, &[program[a].ty, program[b].ty]);
    }
    let mut few = [Void; 4];
    let many: Vec<Type>;
    let types: &[Type] = if args.len() <= few.len() {
        for (slot, &arg) in few.iter_mut().zip(args) {
            *slot = program[arg].ty;
        }
        &few[..args.len()]
    } else {
        many = args.iter().map(|&arg| program[arg].ty).collect();
        &many
    };
    if !(1..=4).contains(&ty.lanes()) || types.iter().any(|ty| matches!(ty, Void)) {
        return false;
    }
    let is_address = |ty| ty == Type::I32 || ty == Type::I64;
    let picks_descriptor = |var: Var| types == &[Type::I32][..usize::from(program[var].is_descriptor_array())];
    let accesses = |ty: Type| {
        let pointer = args[0];
        let is_element = matches!(program[pointer].op, Op::Element(_));
        (Class::Number.holds(ty) || matches!(ty, Type::Opaque(_)))
            && (!is_element || program.pointee(pointer).is_some_and(|pointee| pointee.0 == ty))
    };
    match op {
        // They stand in no statement.
        Op::Constant(_) | Op::ConstantVector => false,
        Op::Construct => {
            let is_lane = |&lane: &Type| lane == ty.with_lanes(1);
            ty.data().is_some() && ty.lanes() > 1 && types.len() == ty.lanes().into() && types.iter().all(is_lane)
        }
        Op::Extract(lane) => matches!(*types, [Type::Data(scalar, lanes @ 2..)] if lane < lanes && ty == scalar.into()),
        Op::Alu(op) => op.admits(ty, types),
        Op::Math(op) => op.admits(ty, types),
        Op::PackedDot { .. } => ty == Type::I32 && types == [Type::I32; 2],
        Op::Builtin(builtin) => ty == builtin.ty() && types.is_empty(),
        Op::Get(local) => ty == program[local].ty && types.is_empty(),
        Op::Set(local) => ty == Void && types == [program[local].ty],
        Op::Unwritten { .. } => ty != Void && types.is_empty(),
        Op::Clear(var) => ty == Void && types.is_empty() && program[var].space == Space::Private,
        Op::Address(var) => ty == Pointer && picks_descriptor(var),
        Op::Offset { .. } => ty == Pointer && matches!(*types, [Pointer, Type::Data(index, 1)] if index.is_int()),
        Op::ToInteger => is_address(ty) && types == [Pointer],
        Op::FromInteger => ty == Pointer && matches!(*types, [address] if is_address(address)),
        Op::PointersEqual => ty == Type::BOOL && types == [Pointer; 2],
        Op::PointsInto(_) => ty == Type::BOOL && types == [Pointer],
        Op::ArrayLength { stride, .. } => ty == Type::I32 && types == [Pointer] && stride > 0,
        Op::InBounds => ty == Type::BOOL && matches!(*types, [index, limit] if is_address(index) && limit == index),
        Op::Element(_) => ty == Pointer && types.iter().all(|&index| index == Type::I32),
        Op::Physical => ty == Pointer && matches!(types, [Type::I64 | Type::Data(Scalar::I32, 2)]),
        Op::Length(var) => ty == Type::I32 && picks_descriptor(var) && program[var].shape.runtime_array().is_some(),
        Op::ByteSize(_) | Op::FirstWord(_) => ty == Type::I32 && types.is_empty(),
        Op::BufferAddress(_) => ty == Type::I64 && types.is_empty(),
        Op::Load(_) => matches!(types, [Pointer]) && accesses(ty),
        Op::Store(_) => ty == Void && matches!(*types, [Pointer, value] if accesses(value)),
        Op::Atomic(atomic) => matches!(types, [Pointer, values @ ..]
            if atomic.op.admits(ty, values) && accesses(values.first().copied().unwrap_or(ty))),
        Op::Call(_) | Op::Barrier { .. } | Op::Refusal(_) => ty == Void && types.is_empty(),
        Op::Subgroup(subgroup) => subgroup.admits(ty, types),
        Op::Matrix(op) => op.admits(program, ty, types),
        Op::Stage(op) => op.admits(program, ty, types),
        Op::Print(_) => ty == Void && types.iter().all(|ty| matches!(ty, Type::Data(scalar, 1) if scalar.bits() >= 32)),
        Op::Handle(var) => ty == Type::Handle && picks_descriptor(var) && program[var].handle().is_some(),
        Op::Image(op) => op.admits(program, ty, args),
        Op::Visit { .. } => ty == Void && types == [Type::I32, Type::I32, Type::I32, Type::I32, Type::BOOL],
        Op::Opaque(_) => true,
    }
}
