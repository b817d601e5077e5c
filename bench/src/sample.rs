//! Repeated timing, and seeded random data.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rayon::prelude::*;

const WARM_UP: Duration = Duration::from_millis(50);
const BUDGET: Duration = Duration::from_millis(300);
const MIN_SAMPLES: usize = 5;
const MAX_SAMPLES: usize = 5000;

/// The seconds that each of several calls of `work` takes by the host's clock, after a warm-up.
pub fn time(work: impl FnMut() -> Result<()>) -> Result<Vec<f64>> {
    time_after(|| Ok(()), work)
}

/// The same, with a call of `prepare` before each that is not timed.
pub fn time_after(mut prepare: impl FnMut() -> Result<()>, mut work: impl FnMut() -> Result<()>) -> Result<Vec<f64>> {
    let mut once = || {
        prepare()?;
        let before = Instant::now();
        work().map(|()| before.elapsed().as_secs_f64())
    };
    let start = Instant::now();
    once()?;
    while start.elapsed() < WARM_UP {
        once()?;
    }
    let (start, mut seconds) = (Instant::now(), Vec::new());
    while seconds.len() < MIN_SAMPLES || seconds.len() < MAX_SAMPLES && start.elapsed() < BUDGET {
        seconds.push(once()?);
    }
    Ok(seconds)
}

/// The `index`th number of the SplitMix64 sequence for `seed`.
pub fn random(seed: u64, index: usize) -> u64 {
    let x = (seed << 40).wrapping_add(index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

pub fn random_vec<T: Send>(seed: u64, len: usize, convert: impl Fn(u64) -> T + Sync) -> Vec<T> {
    (0..len).into_par_iter().map(|index| convert(random(seed, index))).collect()
}

/// A float in `0.0..1.0`.
pub fn unit_float(bits: u64) -> f32 {
    (bits >> 40) as f32 / (1 << 24) as f32
}

/// A size from Linux's account of this process, such as `VmRSS`, in bytes.
pub fn process_memory(field: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status").context(crate::report::Absent("Linux's /proc".into()))?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.strip_suffix("kB"));
    Ok(value.with_context(|| format!("no {field} in /proc/self/status"))?.trim().parse::<f64>()? * 1024.0)
}
