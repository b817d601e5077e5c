//! Gives each used binding a slot, for the CPU device. Accesses come from reflection, as the pointers are not lowered.
//! Each image is a buffer by now, with a slot of its own.

use std::collections::BTreeMap;

use super::Context;
use super::bind_interface::image_table_slot;
use crate::abi::Layout;
use crate::ir::Program;
use crate::{Binding, BindingKind, Result, Slot, SlotSource};

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let reflection = cx.take_reflection()?;
    let mut by_descriptor = BTreeMap::new();
    for (index, binding) in reflection.bindings.iter().enumerate().filter(|(_, binding)| binding.is_used()) {
        if let Binding { kind: kind @ (BindingKind::Storage | BindingKind::Uniform), access, count, .. } = *binding {
            by_descriptor.insert(
                (index, 0),
                Slot { count, ..Slot::new(kind, access, SlotSource::Binding { index, element: 0 }) },
            );
        }
    }
    let descriptor =
        |program: &Program, var| program.variables[var].resource.and_then(|it| Some((it.reflected?, it.first_element)));
    let used = program.used_variables();
    for &var in &used {
        if let (image @ Some(_), Some((index, element))) = (program[var].emulates, descriptor(program, var)) {
            let (access, source) = (reflection.bindings[index].access, SlotSource::Binding { index, element });
            by_descriptor.insert((index, element), Slot { image, ..Slot::new(BindingKind::Storage, access, source) });
        }
    }
    for (binding, slot) in (0..).zip(by_descriptor.values_mut()) {
        slot.binding = binding;
    }
    let table = cx.image_table.filter(|table| used.contains(table));
    let last = by_descriptor.len() as u32;
    for var in program.variables.keys() {
        let slot = descriptor(program, var).and_then(|at| by_descriptor.get(&at)).map(|slot| slot.binding);
        if let (Some(resource), Some(slot)) =
            (&mut program[var].resource, slot.or((table == Some(var)).then_some(last)))
        {
            (resource.set, resource.binding) = (0, slot);
        }
    }
    let table_slot = table.map(|table| Slot { binding: last, ..image_table_slot(&program[table]) });
    let image_table = if table.is_some() { std::mem::take(&mut cx.layout.image_table) } else { Vec::new() };
    let slots = by_descriptor.into_values().chain(table_slot).collect();
    cx.layout =
        Layout { slots, block_size: reflection.push_size.next_multiple_of(4), image_table, ..Layout::default() };
    cx.reflection = Some(reflection);
    Ok(())
}
