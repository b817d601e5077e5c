//! The kernel that turns a count on the device into workgroups. No driver checks such a count, so this does.

use std::sync::Arc;

use super::buffer::Span;
use super::kernel::Program;
use super::log::status;
use super::queue::Queue;
use super::{Buffer, Dispatch, Kernel};
use crate::builder::{Builder, Vec4};
use crate::{Module, Options, Result};

/// The bytes of a buffer that takes counts along three axes, and is left holding workgroups in their place.
pub(super) const COUNTS_BYTES: u64 = 12;

/// A dispatch that divides each count by `per_group`, rounding up. If one then exceeds `limits`, it says so in `log` and
/// leaves zeros.
pub(super) fn sizing(counts: &Span, log: &Span, per_group: [u32; 3], limits: [u32; 3]) -> Result<Dispatch> {
    let words = |span: &Span| Buffer::<u32>::from_span(span.clone(), span.size as usize / 4);
    let padded = |[x, y, z]: [u32; 3]| [x, y, z, 0];
    let dispatch = kernel(&counts.queue)?.bind("counts", &words(counts)).bind("log", &words(log));
    Ok(dispatch.push_values("per_group", padded(per_group)).push_values("limits", padded(limits)).groups(1))
}

fn kernel(queue: &Arc<Queue>) -> Result<Kernel> {
    let program = match queue.sizer.get() {
        Some(program) => program,
        None => {
            let program = Program::load(queue, &module()?, &Options::new())?;
            queue.sizer.get_or_init(|| program)
        }
    };
    Ok(Kernel::new(queue, program.clone()))
}

fn module() -> Result<Module> {
    let b = Builder::new("size_dispatch", [1, 1, 1]);
    let (counts, log) = (b.buffer::<u32>("counts"), b.buffer::<u32>("log"));
    let [per_group, limits] = ["per_group", "limits"].map(|name| b.push_constant::<Vec4<u32>>(name));
    let axes = [(per_group.x(), limits.x()), (per_group.y(), limits.y()), (per_group.z(), limits.z())];
    let groups = [0, 1, 2].map(|axis| {
        let (count, per_group) = (counts.get(axis as u32), axes[axis].0);
        count / per_group + (count % per_group).min(1)
    });
    let has_work = groups[0].min(groups[1]).min(groups[2]).ne(0);
    let runs = b.var(has_work);
    for (groups, (_, limit)) in groups.into_iter().zip(axes) {
        b.if_(has_work & groups.gt(limit), || {
            log.set(status::TOO_MANY as u32, groups);
            log.set(status::LIMIT as u32, limit);
            runs.store(false);
        });
    }
    for (axis, groups) in (0u32..).zip(groups) {
        counts.set(axis, runs.load().select(groups, 0));
    }
    b.finish()
}
