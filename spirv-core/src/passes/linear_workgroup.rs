//! Lays the workgroup out along one axis where subgroups need that: naga gives a subgroup's or a lane's id only then,
//! and some drivers end a subgroup with each row.
//!
//! ```text
//! size 8 x 4; id = LocalInvocationId    =>    size 32; id = (index % 8, index / 8 % 4, 0)
//! ```

use crate::ir::{Alu, Builtin, Op, Program, Rewrite};
use crate::passes::Context;
use crate::passes::lower_subgroups::uses_subgroups;
use crate::{Error, Flavour, Result};

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let [x, y, z] = program.workgroup_size.map(u64::from);
    let (is_wgsl, ends_with_rows) = (cx.target.flavour == Flavour::Wgsl, cx.target.workarounds.subgroups_end_with_rows);
    let asks = |op| {
        let is_id = matches!(op, Op::Builtin(Builtin::SubgroupId | Builtin::SubgroupLocalInvocationId));
        is_wgsl && is_id || ends_with_rows && uses_subgroups(op)
    };
    if y * z == 1
        || !(is_wgsl || ends_with_rows)
        || !program.instructions().iter().any(|&value| asks(program[value].op))
    {
        return Ok(());
    }
    let (invocations, limit) = ((x * y).saturating_mul(z), cx.target.limits.workgroup_size[0].into());
    if invocations > limit {
        return Err(Error::limit("the size of a workgroup that uses subgroup ids", invocations, limit));
    }
    program.workgroup_size = [invocations as u32, 1, 1];
    program.rewrite(|b, _, inst| {
        let Op::Builtin(builtin @ (Builtin::LocalInvocationId | Builtin::GlobalInvocationId)) = inst.op else {
            return Ok(Rewrite::Keep);
        };
        let (size, steps) = (b.program.intern(inst.ty, [x, y, z, 0]), b.program.intern(inst.ty, [1, x, x * y, 0]));
        let index = b.builtin(Builtin::LocalInvocationIndex);
        let index = b.broadcast(index, 3);
        let passed = b.udiv(index, steps);
        let local = b.alu(Alu::UMod, inst.ty, &[passed, size]);
        if builtin == Builtin::LocalInvocationId {
            return Ok(Rewrite::Replace(local));
        }
        let group = b.builtin(Builtin::WorkgroupId);
        let origin = b.mul(group, size);
        Ok(Rewrite::Replace(b.add(origin, local)))
    })?;
    cx.changed("workgroups laid out along one axis", 1);
    Ok(())
}
