//! Sends the accesses to bindings that overlap through the first of them, which the launcher binds to all their bytes.
//!
//! WGSL cannot say that two bindings alias, and Metal forbids it. Needs `guard_bounds`, which has held each access to
//! its own range, and a view in words of each such binding.
//!
//! ```text
//! b[i]    =>    joined[start_of_b + i]
//! ```

use rustc_hash::FxHashMap;

use super::Context;
use crate::Result;
use crate::ir::{Op, Program, Rewrite, SideTable, Type, Var};

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    if cx.launcher.is_none_or(|variant| variant.overlaps.is_empty()) {
        return Ok(());
    }
    let (mut carriers, mut carrier_of) = (FxHashMap::default(), SideTable::<Var, Option<Var>>::default());
    let mut variables = program.used_variables();
    variables.sort_by_key(|&var| program[var].resource.map(|resource| (resource.reflected, resource.first_element)));
    for var in variables {
        let Some(leader) = program[var].resource.and_then(|resource| cx.overlap_leader(resource)) else { continue };
        let carrier = *carriers.entry(leader).or_insert(var);
        carrier_of[var] = Some(carrier);
        program[carrier].atomic |= program[var].atomic;
        program[carrier].ordered |= program[var].ordered;
    }
    let count = program.rewrite(|b, _, inst| {
        let (Op::Element(var), &[member, index]) = (inst.op, &inst.args[..]) else { return Ok(Rewrite::Keep) };
        let Some(carrier) = carrier_of[var] else { return Ok(Rewrite::Keep) };
        let start = b.emit(Op::FirstWord(var), Type::I32, &[]);
        let index = b.add(start, index);
        Ok(Rewrite::Replace(b.emit(Op::Element(carrier), Type::Pointer, &[member, index])))
    })?;
    cx.changed("accesses sent through an overlapping binding", count);
    Ok(())
}
