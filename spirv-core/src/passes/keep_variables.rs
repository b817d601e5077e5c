//! Gives the CPU device's checker a program whose private variables are still in memory, since only there can it tell
//! that one was never written.
//!
//! Needs `accepted`, the same entry point after it was promoted, judged and bound. That one alone decides what is
//! refused and what the interface is, so checking accepts exactly the modules that running does. What only promotion
//! shows to be dead stays here: a refusal that is never reached, or a read of an unbound buffer that has no effect.

use super::context::Context;
use super::{prune, simplify};
use crate::ir::{Program, Resource};
use crate::{Result, Slot, SlotSource};

/// `program` is as the reader left it. Afterwards a variable whose binding has no slot has no `reflected` binding.
pub fn run(program: &mut Program, cx: &mut Context, accepted: &Program, slots: &[Slot]) -> Result<()> {
    simplify::run(program, cx)?;
    prune::run(program, cx)?;
    let has_slot = |resource: &Resource, &wanted: &usize| {
        let source = slots.get(resource.binding as usize).map(|slot| slot.source);
        matches!(source, Some(SlotSource::Binding { index, .. }) if index == wanted)
    };
    for var in program.variables.keys() {
        program[var].resource = accepted[var].resource.map(|resource| Resource {
            reflected: resource.reflected.filter(|index| has_slot(&resource, index)),
            ..resource
        });
    }
    Ok(())
}
