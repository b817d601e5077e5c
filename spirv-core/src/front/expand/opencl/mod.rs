//! `OpenCL.std`. Each part takes the instructions that it knows, and gives `None` for the others.

mod floats;
mod geometry;
mod integers;
mod memory;

use spirv::OpenclStd100Op;

use super::args::Args;
use super::{Expansion, Fault};

pub fn expand(args: &Args, op: OpenclStd100Op) -> Expansion {
    let parts = [floats::expand, integers::expand, geometry::expand, memory::expand];
    parts.iter().find_map(|part| part(args, op)).unwrap_or_else(|| {
        Err(Fault::Unsupported(format!("`{op:?}` has no equivalent on every device; write to a buffer instead")))
    })
}
