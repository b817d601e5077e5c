//! Constant folding, and the identities that lowerings and the reader lean on. It never emits an instruction.

use super::{Alu, Math, Op, Program, Scalar, Traits, Type, Value, eval};

/// A constant or an operand that the well-typed instruction equals.
#[inline]
pub fn fold(program: &mut Program, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
    if args.is_empty() || op.is_access() || matches!(op, Op::Set(_) | Op::Element(_)) {
        return None;
    }
    // Arithmetic on two values, neither a constant, is most of a program, and never folds.
    if let (Op::Alu(_), &[a, b]) = (op, args)
        && !program[a].op.is_constant()
        && !program[b].op.is_constant()
    {
        return None;
    }
    identity(program, op, ty, args).or_else(|| {
        args.iter().all(|&arg| program[arg].op.is_constant()).then(|| evaluate(program, op, ty, args)).flatten()
    })
}

fn evaluate(program: &mut Program, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
    let from = program[args[0]].ty;
    let lanes = |at: usize| args.get(at).and_then(|&arg| program.constant_lanes(arg)).unwrap_or_default();
    let (a, b) = (lanes(0), lanes(1));
    let mut bits = [0; 4];
    for lane in 0..usize::from(ty.lanes()) {
        bits[lane] = match op {
            Op::Construct => lanes(lane)[0],
            Op::Alu(Alu::Select) => {
                if a[lane] != 0 {
                    b[lane]
                } else {
                    lanes(2)[lane]
                }
            }
            Op::Alu(Alu::Bitcast) => bitcast_lane(from.scalar(), a, ty.scalar(), lane),
            // A mode such as round-to-zero changes what float arithmetic gives.
            Op::Alu(_) if ty.scalar().is_float() && program.has_float_modes() => return None,
            Op::Alu(op) => eval::alu(op, from.scalar(), ty.scalar(), a[lane], b[lane])?,
            Op::Math(Math::FAbs) => a[lane] & !ty.scalar().sign_bit(),
            Op::Math(Math::Trunc) => eval::from_f64(ty.scalar(), eval::to_f64(ty.scalar(), a[lane]).trunc()),
            Op::Math(_) if ty.scalar().is_float() => return None,
            Op::Math(op) => eval::math(op, from.scalar(), [a[lane], b[lane], 0])?,
            Op::InBounds => (a[0] < b[0]).into(),
            Op::ToInteger => 0,
            Op::FromInteger if a[0] == 0 => 0,
            _ => return None,
        };
    }
    Some(program.intern(ty, bits))
}

fn bitcast_lane(from: Scalar, source: [u64; 4], to: Scalar, lane: usize) -> u64 {
    let (from_bytes, to_bytes) = (from.bytes() as usize, to.bytes() as usize);
    let byte = |at: usize| source[at / from_bytes] >> (at % from_bytes * 8) & 0xff;
    (0..to_bytes).fold(0, |bits, at| bits | byte(lane * to_bytes + at) << (at * 8))
}

fn identity(program: &mut Program, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
    use Alu::*;
    let &first = args.first()?;
    let source = &program[first];
    // The operand of the instruction that made `first`, if that can stand for the result.
    let undone = || source.args.first().copied().filter(|&inner| program[inner].ty == ty);
    match (op, source.op) {
        (Op::Extract(lane), Op::Construct | Op::ConstantVector) => source.args.get(usize::from(lane)).copied(),
        (Op::Construct, Op::Extract(0)) => undone().filter(|whole| {
            let is_lane = |(lane, &arg): (usize, &Value)| {
                program[arg].op == Op::Extract(lane as u8) && program[arg].args[0] == *whole
            };
            args.iter().enumerate().all(is_lane)
        }),
        (Op::Alu(Bitcast | UConvert | SConvert | FConvert), _) if source.ty == ty => Some(first),
        (Op::Alu(Bitcast), Op::Alu(Bitcast)) | (Op::Alu(LogicalNot), Op::Alu(LogicalNot)) => undone(),
        (Op::Alu(UConvert | SConvert), Op::Alu(UConvert | SConvert)) if source.ty.bytes() > ty.bytes() => undone(),
        (Op::FromInteger, Op::ToInteger) => undone(),
        (Op::Offset { .. }, _) => (program.constant(args[1]) == Some(0)).then_some(first),
        (Op::PointersEqual, _) if first == args[1] => Some(program.splat(ty, 1)),
        (Op::Alu(Select), _) => match (program.constant(first), program.constant(args[1]), program.constant(args[2])) {
            (Some(condition), ..) => Some(args[if condition != 0 { 1 } else { 2 }]),
            (_, Some(1), Some(0)) if source.ty == ty => Some(first),
            _ => (args[1] == args[2]).then_some(args[1]),
        },
        // How a boolean comes back from memory.
        (Op::Alu(INotEqual), Op::Alu(Select)) => undone().filter(|_| {
            [args[1], source.args[1], source.args[2]].map(|arg| program.constant(arg)) == [Some(0), Some(1), Some(0)]
        }),
        (Op::Alu(op @ (ULessThan | UGreaterThanEqual)), _) if program.constant(args[1]) == Some(0) => {
            Some(program.splat(ty, (op == UGreaterThanEqual).into()))
        }
        (Op::Alu(op @ (UGreaterThan | ULessThanEqual)), Op::Constant(0)) => {
            Some(program.splat(ty, (op == ULessThanEqual).into()))
        }
        (Op::Alu(op), _) if args.len() == 2 => {
            let commutes = op.traits().contains(Traits::COMMUTES);
            neutral(program, op, first, args[1]).or_else(|| neutral(program, op, args[1], first).filter(|_| commutes))
        }
        _ => None,
    }
}

/// `a op b`, where the constant `b` changes nothing or decides everything.
fn neutral(program: &Program, op: Alu, a: Value, b: Value) -> Option<Value> {
    use Alu::*;
    let bits = program.constant(b)?;
    let ones = bits == program[b].ty.scalar().mask();
    match op {
        IAdd | ISub | BitwiseOr | BitwiseXor | LogicalOr if bits == 0 => Some(a),
        ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic if bits == 0 => Some(a),
        IMul | UDiv | SDiv if bits == 1 => Some(a),
        BitwiseAnd | LogicalAnd if ones => Some(a),
        IMul | BitwiseAnd | LogicalAnd if bits == 0 => Some(b),
        BitwiseOr | LogicalOr if ones => Some(b),
        _ => None,
    }
}
