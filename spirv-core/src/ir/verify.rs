//! The rules of a well-formed program. The reader checks each instruction against them as it goes, and the whole
//! program is checked before it is written, because a driver may crash on an invalid module.

use rustc_hash::FxHashSet;
use spirv::{BuiltIn, GroupOperation};

use super::{GlOp, Label, Op, Program, Scalar, SideTable, SpvOp, Stmt, Subgroup, Type, Value};
use crate::{Error, Result};

/// Checks the types, scopes and jumps of the program that `pass` left.
pub fn program(program: &Program, pass: &'static str) -> Result<()> {
    let mut verifier = Verifier { program, visible: SideTable::default(), open: SideTable::default() };
    verifier.list(&program.body).map_err(|reason| Error::internal(pass, reason))
}

struct Verifier<'a> {
    program: &'a Program,
    visible: SideTable<Value, bool>,
    open: SideTable<Label, bool>,
}

impl Verifier<'_> {
    fn list(&mut self, list: &[Stmt]) -> Result<(), String> {
        for (at, stmt) in list.iter().enumerate() {
            if stmt.is_jump() && at + 1 != list.len() {
                return Err("a statement follows a jump".into());
            }
            self.stmt(stmt)?;
        }
        for stmt in list {
            if let Stmt::Inst(value) = stmt {
                self.visible[*value] = false;
            }
        }
        Ok(())
    }

    fn sees(&self, value: Value) -> bool {
        self.visible[value] || self.program[value].op.is_constant()
    }

    fn stmt(&mut self, stmt: &Stmt) -> Result<(), String> {
        let is = |value: &Value, ty| self.sees(*value) && self.program[*value].ty == ty;
        match stmt {
            Stmt::Inst(value) => {
                let inst = &self.program[*value];
                let blame = |fault| {
                    format!("`{}` from {} {fault}", self.program.show(*value), self.program.describe(inst.origin))
                };
                if self.sees(*value) || !inst.args.iter().all(|&arg| self.sees(arg)) {
                    return Err(blame("is repeated, or uses a value that is out of scope"));
                }
                if !well_typed(self.program, inst.op, inst.ty, &inst.args) {
                    return Err(blame("is ill-typed"));
                }
                self.visible[*value] = true;
                return Ok(());
            }
            Stmt::If { condition, .. } if !is(condition, Type::BOOL) => return Err("a bad condition".into()),
            Stmt::Switch { selector, cases, .. } => {
                let mut seen = FxHashSet::default();
                let distinct = cases.iter().flat_map(|case| &case.literals).all(|literal| seen.insert(literal));
                if !is(selector, Type::I32) || !distinct || cases.iter().filter(|case| case.is_default).count() != 1 {
                    return Err("a bad switch".into());
                }
            }
            Stmt::Break(label) if !self.open[*label] => return Err("a break from outside its construct".into()),
            _ => {}
        }
        stmt.label().into_iter().for_each(|label| self.open[label] = true);
        stmt.lists().try_for_each(|nested| self.list(nested))?;
        stmt.label().into_iter().for_each(|label| self.open[label] = false);
        Ok(())
    }
}

fn is_int(ty: Type) -> bool {
    ty.scalar().is_int()
}

fn is_float(ty: Type) -> bool {
    ty.scalar().is_float()
}

fn is_bool(ty: Type) -> bool {
    matches!(ty, Type::Data(Scalar::Bool, _))
}

fn is_number(ty: Type) -> bool {
    is_int(ty) || is_float(ty)
}

/// Whether an instruction's operands and result have the types that its operation asks for.
pub fn well_typed(program: &Program, op: Op, ty: Type, args: &[Value]) -> bool {
    use Type::{Pointer, Void};
    let types: smallvec::SmallVec<[Type; 4]> = args.iter().map(|&arg| program[arg].ty).collect();
    let types = &types[..];
    let is_address = |ty| ty == Type::I32 || ty == Type::I64;
    let picks_descriptor = |var: super::Var| types == &[Type::I32][..usize::from(program[var].is_descriptor_array())];
    let accesses = |ty: Type| {
        let is_element = matches!(program[args[0]].op, Op::Element(_));
        (is_number(ty) || matches!(ty, Type::Opaque(_)))
            && (!is_element || program.element_shape(args[0]).and_then(|shape| shape.value_type()) == Some(ty))
    };
    if !(1..=4).contains(&ty.lanes()) || types.contains(&Void) {
        return false;
    }
    match (op, types) {
        (Op::Construct, [_, _, ..]) => {
            ty.data().is_some() && types.len() == ty.lanes().into() && types.iter().all(|&t| t == ty.with_lanes(1))
        }
        (Op::Extract(lane), &[Type::Data(scalar, lanes @ 2..)]) => lane < lanes && ty == scalar.into(),
        (Op::Alu(op), _) => alu(op, ty, types),
        (Op::Math(op), _) => math(op, ty, types),
        (Op::PackedDot { .. }, [Type::I32, Type::I32]) => ty == Type::I32,
        (Op::Builtin(builtin), []) => builtin_type(builtin) == Some(ty),
        (Op::Get(local), []) => ty == program[local].ty,
        (Op::Set(local), &[value]) => ty == Void && value == program[local].ty,
        (Op::Unwritten { .. }, []) => ty != Void,
        (Op::Clear(var), []) => ty == Void && program[var].space == super::Space::Private,
        (Op::Address(var), _) => ty == Pointer && picks_descriptor(var),
        (Op::Offset { .. }, &[Pointer, index]) => ty == Pointer && is_int(index) && index.lanes() == 1,
        (Op::ToInteger, [Pointer]) => is_address(ty),
        (Op::FromInteger, &[address]) => ty == Pointer && is_address(address),
        (Op::PointersEqual, [Pointer, Pointer]) | (Op::PointsInto(_), [Pointer]) => ty == Type::BOOL,
        (Op::ArrayLength { stride, .. }, [Pointer]) => ty == Type::I32 && stride > 0,
        (Op::InBounds, &[index, limit]) => ty == Type::BOOL && is_address(index) && limit == index,
        (Op::Element(_), _) => ty == Pointer && types.iter().all(|&index| index == Type::I32),
        (Op::Physical, [Type::I64 | Type::Data(Scalar::I32, 2)]) => ty == Pointer,
        (Op::Length(var), _) => {
            ty == Type::I32 && picks_descriptor(var) && program[var].shape.runtime_array().is_some()
        }
        (Op::ByteSize(_) | Op::FirstWord(_), []) => ty == Type::I32,
        (Op::BufferAddress(_), []) => ty == Type::I64,
        (Op::Load(_), [Pointer]) => accesses(ty),
        (Op::Store(_), &[Pointer, value]) => ty == Void && accesses(value),
        (Op::Atomic(atomic), [Pointer, values @ ..]) => {
            let accessed = values.first().copied().unwrap_or(ty);
            accesses(accessed)
                && values.iter().all(|&t| t == accessed)
                && atomic_op(atomic.op, ty, accessed, values.len())
        }
        (Op::Barrier { .. } | Op::Refusal(_), []) => ty == Void,
        (Op::Subgroup(subgroup), _) => subgroup_op(subgroup, ty, types),
        (Op::Opaque(_), _) => true,
        _ => false,
    }
}

/// The type of a builtin that the IR knows.
pub fn builtin_type(builtin: BuiltIn) -> Option<Type> {
    use BuiltIn::*;
    let lanes = match builtin {
        LocalInvocationIndex | SubgroupSize | SubgroupLocalInvocationId | SubgroupId | NumSubgroups => 1,
        GlobalInvocationId | LocalInvocationId | WorkgroupId | NumWorkgroups => 3,
        SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => 4,
        _ => return None,
    };
    Some(Type::Data(Scalar::I32, lanes))
}

fn alu(op: SpvOp, ty: Type, types: &[Type]) -> bool {
    use SpvOp::*;
    let same = |count: usize| types.len() == count && types.iter().all(|&operand| operand == ty);
    let tests = |count: usize, kind: fn(Type) -> bool| {
        types.len() == count && types.iter().all(|&t| t == types[0] && kind(t) && ty == t.with_scalar(Scalar::Bool))
    };
    let converts = |from: fn(Type) -> bool, to: fn(Type) -> bool| matches!(*types, [operand] if from(operand) && to(ty) && operand.lanes() == ty.lanes());
    match op {
        IAdd | ISub | IMul | UDiv | SDiv | UMod | SRem | SMod | BitwiseAnd | BitwiseOr | BitwiseXor | IAddCarry
        | ISubBorrow | UMulExtended | SMulExtended | ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => {
            is_int(ty) && same(2)
        }
        SNegate | Not => is_int(ty) && same(1),
        BitCount | BitReverse => ty.scalar() == Scalar::I32 && same(1),
        FAdd | FSub | FMul | FDiv | FRem | FMod => is_float(ty) && same(2),
        FNegate => is_float(ty) && same(1),
        QuantizeToF16 => ty.scalar() == Scalar::F32 && same(1),
        Dot => matches!(*types, [a, b] if a == b && is_float(a) && a.lanes() > 1 && ty == a.with_lanes(1)),
        LogicalAnd | LogicalOr | LogicalEqual | LogicalNotEqual => is_bool(ty) && same(2),
        LogicalNot => is_bool(ty) && same(1),
        IEqual | INotEqual | ULessThan | ULessThanEqual | UGreaterThan | UGreaterThanEqual | SLessThan
        | SLessThanEqual | SGreaterThan | SGreaterThanEqual => tests(2, is_int),
        FOrdEqual
        | FOrdNotEqual
        | FOrdLessThan
        | FOrdLessThanEqual
        | FOrdGreaterThan
        | FOrdGreaterThanEqual
        | FUnordEqual
        | FUnordNotEqual
        | FUnordLessThan
        | FUnordLessThanEqual
        | FUnordGreaterThan
        | FUnordGreaterThanEqual => tests(2, is_float),
        IsNan | IsInf => tests(1, is_float),
        UConvert | SConvert => converts(is_int, is_int),
        FConvert => converts(is_float, is_float),
        ConvertFToU | ConvertFToS => converts(is_float, is_int),
        ConvertUToF | ConvertSToF => converts(is_int, is_float),
        Bitcast => matches!(*types, [operand] if is_number(operand) && is_number(ty) && operand.bytes() == ty.bytes()),
        Select => matches!(*types, [condition, a, b]
            if a == ty && b == ty && is_bool(condition) && [1, ty.lanes()].contains(&condition.lanes())),
        _ => false,
    }
}

fn math(op: GlOp, ty: Type, types: &[Type]) -> bool {
    use GlOp::*;
    const PAIR: Type = Type::Data(Scalar::F32, 2);
    let same = |count: usize| types.len() == count && types.iter().all(|&operand| operand == ty);
    match op {
        RoundEven | Trunc | Floor | Ceil | FAbs | Sqrt | InverseSqrt | Sin | Cos | Tan | Asin | Acos | Atan | Sinh
        | Cosh | Tanh | Asinh | Acosh | Atanh | Exp | Log | Exp2 | Log2 => is_float(ty) && same(1),
        Atan2 | Pow | FMin | FMax | NMin | NMax => is_float(ty) && same(2),
        Fma => is_float(ty) && same(3),
        UMin | UMax | SMin | SMax => is_int(ty) && same(2),
        FindUMsb | FindILsb => ty.scalar() == Scalar::I32 && same(1),
        PackHalf2x16 => ty == Type::I32 && types == [PAIR],
        UnpackHalf2x16 => ty == PAIR && types == [Type::I32],
        _ => false,
    }
}

fn atomic_op(op: SpvOp, ty: Type, accessed: Type, values: usize) -> bool {
    use SpvOp::*;
    let (kind, count): (fn(Type) -> bool, usize) = match op {
        AtomicLoad => (is_int, 0),
        AtomicStore | AtomicExchange | AtomicIAdd | AtomicISub | AtomicSMin | AtomicUMin | AtomicSMax | AtomicUMax
        | AtomicAnd | AtomicOr | AtomicXor => (is_int, 1),
        AtomicCompareExchange => (is_int, 2),
        AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT => (is_float, 1),
        _ => return false,
    };
    let result = if op == AtomicStore { Type::Void } else { accessed };
    kind(accessed) && accessed.lanes() == 1 && values == count && ty == result
}

fn subgroup_op(Subgroup { op, operation, cluster }: Subgroup, ty: Type, types: &[Type]) -> bool {
    use GroupOperation::{ClusteredReduce, ExclusiveScan, InclusiveScan, Reduce};
    use SpvOp::*;
    const BALLOT: Type = Type::Data(Scalar::I32, 4);
    let scans = matches!(operation, Some(Reduce | InclusiveScan | ExclusiveScan)) && cluster.is_none();
    let clustered = operation == Some(ClusteredReduce) && cluster.is_some_and(u8::is_power_of_two);
    let reduces = |kind: fn(Type) -> bool| kind(ty) && types == [ty] && (scans || clustered);
    let moves = ty.data().is_some() && types == [ty, Type::I32];
    match op {
        GroupNonUniformElect => ty == Type::BOOL && types.is_empty(),
        GroupNonUniformAll | GroupNonUniformAny => ty == Type::BOOL && types == [ty],
        GroupNonUniformAllEqual => ty == Type::BOOL && matches!(types, [Type::Data(..)]),
        GroupNonUniformBroadcastFirst => ty.data().is_some() && types == [ty],
        GroupNonUniformBroadcast
        | GroupNonUniformShuffle
        | GroupNonUniformShuffleXor
        | GroupNonUniformShuffleUp
        | GroupNonUniformShuffleDown
        | GroupNonUniformQuadBroadcast
        | GroupNonUniformQuadSwap => moves,
        GroupNonUniformRotateKHR => moves && cluster.is_none_or(u8::is_power_of_two),
        GroupNonUniformBallot => ty == BALLOT && types == [Type::BOOL],
        GroupNonUniformInverseBallot => ty == Type::BOOL && types == [BALLOT],
        GroupNonUniformBallotBitExtract => ty == Type::BOOL && types == [BALLOT, Type::I32],
        GroupNonUniformBallotBitCount => ty == Type::I32 && types == [BALLOT] && scans,
        GroupNonUniformBallotFindLSB | GroupNonUniformBallotFindMSB => ty == Type::I32 && types == [BALLOT],
        GroupNonUniformIAdd
        | GroupNonUniformIMul
        | GroupNonUniformSMin
        | GroupNonUniformUMin
        | GroupNonUniformSMax
        | GroupNonUniformUMax
        | GroupNonUniformBitwiseAnd
        | GroupNonUniformBitwiseOr
        | GroupNonUniformBitwiseXor => reduces(is_int),
        GroupNonUniformFAdd | GroupNonUniformFMul | GroupNonUniformFMin | GroupNonUniformFMax => reduces(is_float),
        GroupNonUniformLogicalAnd | GroupNonUniformLogicalOr | GroupNonUniformLogicalXor => reduces(is_bool),
        _ => false,
    }
}
