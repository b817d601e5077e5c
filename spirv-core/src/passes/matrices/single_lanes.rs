//! Makes each invocation a subgroup of its own, where the target has none. A kernel with cooperative matrices asks at
//! least which subgroup it is in, and each invocation then holds whole matrices.
//!
//! ```text
//! id = SubgroupId; x = subgroup FAdd Reduce, y    =>    id = LocalInvocationIndex; x = y
//! ```

use spirv::{GroupOperation, Scope};

use crate::Result;
use crate::ir::{Builder, Builtin, Inst, Op, Program, Rewrite, Subgroup, SubgroupOp, Type, Value};

pub fn run(program: &mut Program) -> Result<()> {
    let may_use_subgroups = |inst: &Inst| matches!(inst.op, Op::Builtin(_) | Op::Subgroup(_) | Op::Barrier { .. });
    program.rewrite_if(may_use_subgroups, |b, value, inst| {
        Ok(match inst.op {
            Op::Builtin(builtin) => self::builtin(b, builtin).map_or(Rewrite::Keep, Rewrite::Replace),
            Op::Subgroup(subgroup) => Rewrite::Replace(operation(b, subgroup, inst)),
            Op::Barrier { execution: None | Some(Scope::Subgroup), memory: Scope::Subgroup, .. } => Rewrite::Remove,
            Op::Barrier { execution: Some(Scope::Subgroup), semantics, .. } if semantics.is_empty() => Rewrite::Remove,
            Op::Barrier { execution: Some(Scope::Subgroup), memory, semantics } => {
                b.program[value].op = Op::Barrier { execution: None, memory, semantics };
                Rewrite::Keep
            }
            _ => Rewrite::Keep,
        })
    })?;
    Ok(())
}

fn builtin(b: &mut Builder, builtin: Builtin) -> Option<Value> {
    use Builtin::*;
    let first_lane = match builtin {
        SubgroupId => return Some(b.builtin(LocalInvocationIndex)),
        NumSubgroups => {
            b.program.workgroup_size.map(u64::from).iter().fold(1u64, |all, &along| all.wrapping_mul(along))
        }
        SubgroupSize | SubgroupEqMask | SubgroupGeMask | SubgroupLeMask => 1,
        SubgroupLocalInvocationId | SubgroupGtMask | SubgroupLtMask => 0,
        _ => return None,
    };
    Some(b.program.intern(builtin.ty(), [first_lane, 0, 0, 0]))
}

fn operation(b: &mut Builder, subgroup: Subgroup, inst: &Inst) -> Value {
    use SubgroupOp::*;
    let own_bit = |b: &mut Builder| b.formula([inst.args[0]], |[ballot]| ballot.lane(0) & 1);
    match subgroup.op {
        _ if subgroup.operation == Some(GroupOperation::ExclusiveScan) => {
            b.constant(inst.ty, subgroup.op.identity(inst.ty.scalar()))
        }
        Elect | AllEqual => b.bool(true),
        Ballot => {
            let (own, zero) = (b.one_if(inst.args[0], Type::I32.scalar()), b.u32(0));
            b.construct(&[own, zero, zero, zero])
        }
        BallotBitCount => own_bit(b),
        BallotFindLSB | BallotFindMSB => {
            let bit = own_bit(b);
            b.with_constant(Builder::sub, bit, 1)
        }
        InverseBallot | BallotBitExtract => {
            let (bit, lane) = (own_bit(b), inst.args.get(1).copied().unwrap_or_else(|| b.u32(0)));
            b.formula([bit, lane], |[bit, lane]| bit.ne(0) & lane.eq(0))
        }
        _ => inst.args[0],
    }
}
