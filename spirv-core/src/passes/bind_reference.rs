//! Gives each used binding a slot, for the CPU device. Accesses come from reflection, as the pointers are not lowered.

use std::collections::BTreeMap;

use super::Context;
use crate::abi::Layout;
use crate::ir::Program;
use crate::{Binding, Result, Slot, SlotSource};

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let reflection = cx.take_reflection()?;
    let mut slots = Vec::new();
    let mut slot_of = BTreeMap::new();
    for (index, binding) in reflection.bindings.iter().enumerate().filter(|(_, binding)| binding.is_used()) {
        let Binding { kind, access, count, .. } = *binding;
        let source = SlotSource::Binding { index, element: 0 };
        slot_of.insert(index, slots.len() as u32);
        slots.push(Slot { binding: slots.len() as u32, count, ..Slot::new(kind, access, source) });
    }
    for var in program.variables.keys() {
        if let Some(resource) = &mut program[var].resource
            && let Some(&slot) = resource.reflected.and_then(|index| slot_of.get(&index))
        {
            (resource.set, resource.binding) = (0, slot);
        }
    }
    cx.layout = Layout { slots, block_size: reflection.push_size.next_multiple_of(4), ..Layout::default() };
    cx.reflection = Some(reflection);
    Ok(())
}
