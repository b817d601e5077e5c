//! Raises the sizes of slots and of the block of constants to those of their WGSL types, which end on a multiple of
//! their alignment.

use crate::Result;
use crate::abi::layout::wgsl::declare;
use crate::ir::{Program, Space};
use crate::passes::Context;

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    for variable in program.used_variables().into_iter().map(|var| &program[var]) {
        if variable.resource.is_none() && variable.space != Space::Push {
            continue;
        }
        // The writer refuses a variable that has no type.
        let Some(declared) = declare(variable, cx.target) else { continue };
        let binding = variable.resource.map(|resource| (resource.set, resource.binding));
        if let Some(slot) = cx.layout.slots.iter_mut().find(|slot| Some((slot.set, slot.binding)) == binding) {
            slot.min_size = slot.min_size.max(declared.size.next_multiple_of(4));
        }
        if variable.space == Space::Push {
            cx.layout.block_size = cx.layout.block_size.max(declared.size);
        }
    }
    Ok(())
}
