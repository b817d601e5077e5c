//! Everyday calls, as the README writes them.

use std::time::Duration;

use anyhow::{Result, ensure};
use anyspv::builder::Builder;
use anyspv::{Buffer, Dispatch, Gpu, Kernel};

use super::{EACH_CALL, EACH_RECORDED, EACH_REPLAYED, LARGE_TEMPORARY, SMALL_JOB, TEMPORARY};
use crate::peers::{ON_VULKAN, ON_WGPU, Peers};
use crate::report::Report;
use crate::sample;

const CALLS: u32 = 1000;
const JOB_WORDS: u32 = 1024;

pub fn run(peers: &Peers, report: &mut Report) {
    for (name, peer) in [(ON_VULKAN, &peers.vulkan), (ON_WGPU, &peers.wgpu)] {
        report.add(EACH_CALL, name, 1.0, peer.with(each_call));
        report.add(EACH_RECORDED, name, 1.0, peer.with(each_recorded));
        report.add(EACH_REPLAYED, name, 1.0, peer.with(each_replayed));
        report.add(SMALL_JOB, name, 1.0, peer.with(small_job));
        report.add(TEMPORARY, name, 1.0, peer.with(|gpu| temporary(gpu, 1 << 20, 100)));
        report.add(LARGE_TEMPORARY, name, 1.0, peer.with(|gpu| temporary(gpu, 256 << 20, 10)));
    }
}

/// The seconds of one pass in each sample, where a call of `work` makes `passes`.
fn time_each(passes: u32, work: impl FnMut() -> Result<()>) -> Result<Vec<f64>> {
    Ok(sample::time(work)?.into_iter().map(|seconds| seconds / f64::from(passes)).collect())
}

/// A sum on the device, and what it should be.
struct Total {
    kernel: Kernel,
    sum: Buffer<u32>,
    expected: u32,
}

impl Total {
    fn new(gpu: &Gpu) -> Result<Self> {
        let b = Builder::new("main", [1, 1, 1]);
        b.buffer::<u32>("sum").at(0).update(|sum| sum + b.push_constant::<u32>("t"));
        Ok(Self { kernel: gpu.load(&b.finish()?)?, sum: gpu.buffer(1)?, expected: 0 })
    }

    fn add(&mut self, t: u32) -> Dispatch {
        self.expected = self.expected.wrapping_add(t);
        self.kernel.bind("sum", &self.sum).push("t", t).groups(1)
    }

    fn checked(&self, samples: Vec<f64>) -> Result<Vec<f64>> {
        let found = self.sum.to_vec()?[0];
        ensure!(found == self.expected, "the sum is {found}, not {}", self.expected);
        Ok(samples)
    }
}

fn each_call(gpu: &Gpu) -> Result<Vec<f64>> {
    let mut total = Total::new(gpu)?;
    let samples = time_each(CALLS, || {
        for t in 1..CALLS {
            gpu.run(total.add(t))?;
        }
        Ok(gpu.run(total.add(CALLS))?.wait(Duration::MAX)?)
    })?;
    total.checked(samples)
}

fn each_recorded(gpu: &Gpu) -> Result<Vec<f64>> {
    let mut total = Total::new(gpu)?;
    let samples = time_each(CALLS, || {
        let mut recorder = gpu.record();
        for t in 0..CALLS {
            recorder.dispatch(total.add(t))?;
        }
        Ok(recorder.finish()?.submit()?.wait(Duration::MAX)?)
    })?;
    total.checked(samples)
}

fn each_replayed(gpu: &Gpu) -> Result<Vec<f64>> {
    let (mut total, mut recorder) = (Total::new(gpu)?, gpu.record());
    for _ in 0..CALLS {
        recorder.dispatch(total.add(0))?;
    }
    let (batch, mut t) = (recorder.finish()?, 0u32);
    let samples = time_each(CALLS, || {
        t += 1;
        total.expected = total.expected.wrapping_add(t * CALLS);
        Ok(batch.replay().push("t", t).submit()?.wait(Duration::MAX)?)
    })?;
    total.checked(samples)
}

fn small_job(gpu: &Gpu) -> Result<Vec<f64>> {
    let b = Builder::new("main", [256, 1, 1]);
    b.buffer::<u32>("x").at(b.global_id().x()).update(|x| x + 1);
    let (kernel, data) = (gpu.load(&b.finish()?)?, sample::random_vec(0, JOB_WORDS as usize, |bits| bits as u32 >> 1));
    let expected: Vec<_> = data.iter().map(|word| word + 1).collect();
    sample::time(|| {
        let x = gpu.upload(&data)?;
        gpu.run(kernel.bind("x", &x).threads(JOB_WORDS))?;
        ensure!(x.to_vec()? == expected, "other data came back");
        Ok(())
    })
}

/// The kernel counts in `sum` the times that it finds a zero, and leaves none behind.
fn temporary(gpu: &Gpu, bytes: usize, passes: u32) -> Result<Vec<f64>> {
    let b = Builder::new("main", [1, 1, 1]);
    let scratch = b.buffer::<u32>("scratch");
    b.buffer::<u32>("sum").at(0).update(|sum| sum + 1 + scratch.get(0));
    scratch.set(0, 1);
    let mut total = Total { kernel: gpu.load(&b.finish()?)?, sum: gpu.buffer(1)?, expected: 0 };
    let samples = time_each(passes, || {
        let once = || {
            // Some devices bind less than the largest size.
            let scratch = gpu.buffer::<u32>(bytes / 4)?.slice(..1024)?;
            gpu.run(total.kernel.bind("scratch", &scratch).bind("sum", &total.sum).groups(1))
        };
        for _ in 1..passes {
            once()?;
        }
        once()?.wait(Duration::MAX)?;
        total.expected += passes;
        Ok(())
    })?;
    total.checked(samples)
}
