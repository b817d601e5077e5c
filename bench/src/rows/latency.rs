//! What a submission costs when its kernel costs nothing.

use anyhow::{Result, ensure};
use anyspv::Gpu;

use super::{CHAIN, GROWTH, ROUND_TRIP};
use crate::job::{Job, Step};
use crate::peers::{ON_VULKAN, ON_WGPU, Peers};
use crate::report::Report;
use crate::{kernels, sample};

pub fn run(peers: &Peers, report: &mut Report) -> Result<()> {
    for (row, passes) in [(ROUND_TRIP, 1), (CHAIN, 1000)] {
        let steps = vec![Step { module: kernels::increment()?, groups: [1; 3] }];
        peers.race(&Job { row, work: 1.0, inputs: Vec::new(), output_words: 1, steps, passes, check: &check }, report);
    }
    Ok(())
}

fn check(count: &[u32], passes: usize) -> Result<()> {
    ensure!(count[0] as usize == passes, "{passes} dispatches counted to {}", count[0]);
    Ok(())
}

pub fn run_memory(peers: &Peers, report: &mut Report) {
    report.add(GROWTH, ON_VULKAN, 1.0, peers.vulkan.with(growth));
    report.add(GROWTH, ON_WGPU, 1.0, peers.wgpu.with(growth));
}

fn growth(gpu: &Gpu) -> Result<Vec<f64>> {
    let (kernel, count) = (gpu.load(&kernels::increment()?)?, gpu.buffer(1)?);
    let submit = |times| (0..times).try_for_each(|_| gpu.run(kernel.bind("count", &count).groups(1)).map(drop));
    submit(5000)?;
    let before = sample::process_memory("VmRSS")?;
    submit(100_000)?;
    let gained = sample::process_memory("VmRSS")? - before;
    check(&count.to_vec()?, 105_000)?;
    Ok(vec![gained.max(0.0)])
}
