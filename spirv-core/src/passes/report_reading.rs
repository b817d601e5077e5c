//! Reports what the reader repaired. Whether that was a repair depends on the target, which the reader does not know.

use super::Context;
use crate::ir::Program;
use crate::{Flavour, Result};

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let counts = &program.source.counts;
    cx.changed("unreachable blocks removed", counts.dead_blocks);
    // The Kernel flavour has no merges, and needs none.
    let structure = if cx.target.flavour == Flavour::Kernel { Context::changed } else { Context::repaired };
    structure(cx, "missing merges derived", counts.structure.missing_merges);
    structure(cx, "wrong merges replaced", counts.structure.wrong_merges);
    structure(cx, "irreducible loops given one header", counts.structure.irreducible_loops);
    cx.repaired("values carried to uses that they do not dominate", counts.undominated_values);
    cx.repaired("phi operands truncated", counts.wide_phi_operands);
    cx.repaired("scalars indexed as lanes", counts.lanes_of_scalars);
    cx.repaired("pointer casts made byte offsets", counts.pointer_casts);
    Ok(())
}
