//! Counts the digits in each workgroup's span.
//!
//! The counts lie digit by digit, so their exclusive scan gives the first place of each digit of each span.

use spirv_core::builder::{Builder, Combine};
use spirv_core::{Kernel, Module, Result};

use super::digits::{Digits, RADIX};
use crate::job::Job;

/// The loads that an invocation has in flight.
const DEPTH: u32 = 8;

pub fn load(job: &Job, digits: Digits) -> Result<Kernel> {
    job.kernel(write, (job.threads(RADIX), digits))
}

fn write((threads, digits): (u32, Digits)) -> Result<Module> {
    let b = Builder::new("count_digits", [threads, 1, 1]);
    let (keys, counts, pass) = (digits.unit.buffer(&b, "keys"), b.buffer::<u32>("counts"), digits.declare(&b));
    let [len, span, first_group, groups] =
        ["ops_len", "ops_span", "ops_first_group", "ops_groups"].map(|name| b.push_constant::<u32>(name));
    let histogram = b.workgroup::<[u32; RADIX as usize]>("histogram");
    let own_digits: Vec<_> = (0..RADIX / threads).map(|turn| b.local_index() + turn * threads).collect();
    for &digit in &own_digits {
        histogram.set(digit, 0);
    }
    b.barrier();

    let start = b.workgroup_id().x() * span;
    let end = start + span.min(len - start);
    b.for_step(start + b.local_index(), end, threads * DEPTH, |first| {
        let indices = (0..DEPTH).map(|step| first + step * threads);
        let loaded: Vec<_> = indices.map(|index| (index, keys.get(index.min(end - 1)))).collect();
        for (index, key) in loaded {
            let digit = pass.digit(&key);
            b.if_(index.lt(end), || _ = histogram.at(digit).atomic(Combine::Add, 1));
        }
    });
    b.barrier();
    for &digit in &own_digits {
        counts.set(digit * groups + first_group + b.workgroup_id().x(), histogram.get(digit));
    }
    b.finish()
}
