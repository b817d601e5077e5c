//! Sums a buffer: a strided loop, a tree in workgroup memory, and one atomic for each workgroup.

use anyspv::builder::{Builder, Combine};
use anyspv::{Gpu, Module, Result};

const GROUP: u32 = 128;

fn sum() -> Result<Module> {
    let b = Builder::new("sum", [GROUP, 1, 1]);
    let (input, total) = (b.buffer::<u32>("input"), b.buffer::<u32>("total"));
    let partial = b.workgroup::<[u32; GROUP as usize]>("partial");
    let lane = b.local_index();

    let own = b.var(0u32);
    b.for_step(b.global_id().x(), input.len(), b.workgroup_count().x() * GROUP, |i| {
        own.update(|sum| sum + input.get(i))
    });
    partial.set(lane, own.load());

    // This loop runs in Rust, so the kernel gets it unrolled.
    for half in (0..GROUP.ilog2()).rev().map(|level| 1 << level) {
        b.barrier();
        b.if_(lane.lt(half), || partial.at(lane).update(|sum| sum + partial.get(lane + half)));
    }
    b.if_(lane.eq(0), || _ = total.at(0).atomic(Combine::Add, partial.get(0)));
    b.finish()
}

/// Runs the kernel and checks the sum.
pub fn run(gpu: &Gpu) -> Result<()> {
    let numbers: Vec<u32> = (0..50_000).map(|n| n * 7 % 1001).collect();
    let (input, total) = (gpu.upload(&numbers)?, gpu.buffer::<u32>(1)?);
    gpu.run(gpu.load(&sum()?)?.bind("input", &input).bind("total", &total).groups(16))?;
    assert_eq!(total.to_vec()?, [numbers.iter().sum::<u32>()]);
    Ok(())
}

#[cfg(not(test))]
fn main() -> Result<()> {
    let gpu = anyspv::open()?;
    run(&gpu).map(|()| println!("the sum is right on {}", gpu.info().name))
}
