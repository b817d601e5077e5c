//! Each primitive's data, its timing, and the check of its output.

use std::time::Duration;

use anyhow::{Result, ensure};
use anyspv::builder::Goldilocks;
use anyspv::ops::{self, Factor};
use anyspv::{Buffer, Gpu, Recorder};
use bytemuck::Pod;
use half::{bf16, f16};
use rayon::prelude::*;

use crate::peers::Peer;
use crate::report::{Report, Row};
use crate::rows::throughput::{Matrices, check_each};
use crate::sample::{self, random, random_vec, unit_float};

/// The calls in one timed batch.
const PASSES: usize = 10;

#[derive(Clone, Copy)]
pub enum Work {
    /// Of `f32`.
    Sum(usize),
    /// These three are of `u32`.
    Scan(usize),
    Compact(usize),
    Sort {
        len: usize,
        has_values: bool,
    },
    /// Into `f32`, with m, n and k.
    Product(Factors, [usize; 3]),
    Ntt(usize),
    /// Of so many elements, in rows of eight.
    Merkle(usize),
}

#[derive(Clone, Copy)]
pub enum Factors {
    F32,
    F16,
    BF16,
}

/// Gives the seconds of each sample on a device.
type Measure = Box<dyn Fn(&Gpu) -> Result<Vec<f64>>>;

impl Work {
    /// How much one call does, in what its row's unit counts.
    pub fn amount(self) -> f64 {
        match self {
            Self::Sum(len) => 4.0 * len as f64,
            Self::Scan(len) | Self::Compact(len) | Self::Sort { len, .. } | Self::Ntt(len) | Self::Merkle(len) => {
                len as f64
            }
            Self::Product(_, sizes) => 2.0 * sizes.iter().product::<usize>() as f64,
        }
    }

    pub fn race(self, row: Row, devices: &[(&str, &Peer<Gpu>)], report: &mut Report) {
        let measure = match self {
            Self::Sum(len) => sum(len),
            Self::Scan(len) => scan(len),
            Self::Compact(len) => compact(len),
            Self::Sort { len, has_values } => sort(len, has_values),
            Self::Product(Factors::F32, sizes) => product(Matrices::new(sizes, |value| value, f64::from)),
            Self::Product(Factors::F16, sizes) => product(Matrices::new(sizes, f16::from_f32, f16::to_f64)),
            Self::Product(Factors::BF16, sizes) => product(Matrices::new(sizes, bf16::from_f32, bf16::to_f64)),
            Self::Ntt(len) => ntt(len),
            Self::Merkle(len) => merkle(len),
        };
        for (peer, gpu) in devices {
            report.add(row, peer, self.amount(), gpu.with(&measure));
        }
    }
}

/// Times a batch of calls. Each starts with a write to `output`, so that it cannot overlap the call before.
fn time<T: Pod>(gpu: &Gpu, output: &Buffer<T>, call: impl Fn(&mut Recorder) -> anyspv::Result<()>) -> Result<Vec<f64>> {
    let (mut recorder, first) = (gpu.record(), output.slice(..output.len().min(1))?);
    for _ in 0..PASSES {
        call(recorder.fill(&first, T::zeroed())?)?;
    }
    let batch = recorder.finish()?;
    let seconds = sample::time(|| Ok(batch.submit()?.wait(Duration::MAX)?))?;
    Ok(seconds.into_iter().map(|seconds| seconds / PASSES as f64).collect())
}

fn words(len: usize) -> Vec<u32> {
    random_vec(2, len, |bits| bits as u32)
}

fn sum(len: usize) -> Measure {
    let values = random_vec(1, len, unit_float);
    let expected: f64 = values.par_iter().map(|&value| f64::from(value)).sum();
    Box::new(move |gpu| {
        let (x, total) = (gpu.upload(&values)?, gpu.buffer(1)?);
        let seconds = time(gpu, &total, |recorder| ops::sum(recorder, &x, &total))?;
        let found = f64::from(total.to_vec()?[0]);
        ensure!((found / expected - 1.0).abs() < 1e-6, "the sum is {found}, not {expected}");
        Ok(seconds)
    })
}

fn scan(len: usize) -> Measure {
    let values = words(len);
    Box::new(move |gpu| {
        let (x, sums) = (gpu.upload(&values)?, gpu.buffer(len)?);
        let seconds = time(gpu, &sums, |recorder| ops::scan(recorder, &x, &sums))?;
        let sums = sums.to_vec()?;
        check_each(len, |i| sums[i] == values[i].wrapping_add(if i == 0 { 0 } else { sums[i - 1] }))?;
        Ok(seconds)
    })
}

fn compact(len: usize) -> Measure {
    let (values, flags) = (words(len), random_vec(3, len, |bits| bits as u32 & 1));
    let expected: Vec<u32> = (0..len).into_par_iter().filter(|&i| flags[i] != 0).map(|i| values[i]).collect();
    Box::new(move |gpu| {
        let (x, flags, kept, count) = (gpu.upload(&values)?, gpu.upload(&flags)?, gpu.buffer(len)?, gpu.buffer(1)?);
        let seconds = time(gpu, &count, |recorder| ops::compact(recorder, &x, &flags, &kept, &count))?;
        ensure!(kept.slice(..count.to_vec()?[0] as usize)?.to_vec()? == expected, "other elements were kept");
        Ok(seconds)
    })
}

/// The values are the keys' first indices. Each sample sorts the random keys anew.
fn sort(len: usize, has_values: bool) -> Measure {
    let (unsorted, indices): (_, Vec<u32>) =
        (words(len), (0..if has_values { len as u32 } else { 0 }).into_par_iter().collect());
    let checksum = |keys: &[u32]| keys.par_iter().map(|&key| random(0, key as usize) >> 32).sum::<u64>();
    let expected = checksum(&unsorted);
    Box::new(move |gpu| {
        let originals = [gpu.upload(&unsorted)?, gpu.upload(&indices)?];
        let (keys, values, mut recorder) = (gpu.buffer(len)?, gpu.buffer(indices.len())?, gpu.record());
        if has_values { ops::sort_pairs(&mut recorder, &keys, &values) } else { ops::sort(&mut recorder, &keys) }?;
        let batch = recorder.finish()?;
        let reset = || {
            gpu.copy(&originals[0], &keys)?;
            Ok(gpu.copy(&originals[1], &values)?.wait(Duration::MAX)?)
        };
        let seconds = sample::time_after(reset, || Ok(batch.submit()?.wait(Duration::MAX)?))?;

        let (keys, values) = (keys.to_vec()?, values.to_vec()?);
        ensure!(checksum(&keys) == expected, "the keys have changed");
        let is_ordered =
            |i: usize| keys[i] < keys[i + 1] || keys[i] == keys[i + 1] && (!has_values || values[i] < values[i + 1]);
        check_each(len - 1, is_ordered)?;
        check_each(values.len(), |i| unsorted[values[i] as usize] == keys[i])?;
        Ok(seconds)
    })
}

fn product<T: Factor<f32> + Send + Sync>(matrices: Matrices<T>) -> Measure {
    Box::new(move |gpu| {
        let ([a, b], sizes @ [m, n, _]) = (&matrices.factors, matrices.sizes);
        let (a, b, c) = (gpu.upload(a)?, gpu.upload(b)?, gpu.buffer::<f32>(m * n)?);
        let seconds = time(gpu, &c, |recorder| ops::matmul(recorder, &a, &b, &c, sizes))?;
        matrices.check(&c.to_vec()?)?;
        Ok(seconds)
    })
}

/// One result depends on every input, and a round trip on every result.
fn ntt(len: usize) -> Measure {
    const CHUNK: usize = 1 << 12;
    let power = |base: Goldilocks, exponent: u64| {
        let step =
            |power: Goldilocks, bit: u32| if exponent >> bit & 1 == 1 { power * power * base } else { power * power };
        (0..64).rev().fold(Goldilocks::new(1), step)
    };
    let horner = |terms: &[u64], point| {
        terms.iter().rfold(Goldilocks::default(), |sum, &term| sum * point + Goldilocks::new(term)).value()
    };
    let (values, k) = (random_vec(4, len, |bits| bits % Goldilocks::MODULUS), (random(8, 0) as usize % len) | 1);
    let point = power(Goldilocks::new(7), (Goldilocks::MODULUS - 1) / len as u64 * k as u64);
    let chunks: Vec<u64> = values.par_chunks(CHUNK).map(|chunk| horner(chunk, point)).collect();
    let expected = horner(&chunks, power(point, CHUNK as u64));
    Box::new(move |gpu| {
        let x = gpu.upload(&values)?;
        ops::ntt(gpu, &x)?;
        ensure!(x.slice(k..=k)?.to_vec()? == [expected], "result {k} is wrong");
        ops::inverse_ntt(gpu, &x)?;
        ensure!(x.to_vec()? == values, "the inverse gives other values");
        // Each call needs the results of the one before.
        time(gpu, &x.slice(..0)?, |recorder| ops::ntt(recorder, &x))
    })
}

/// With rows and their number both powers of two, the root is also that of one long row.
fn merkle(len: usize) -> Measure {
    let values = random_vec(4, len, |bits| bits);
    Box::new(move |gpu| {
        let (x, root, of_one_row) = (gpu.upload(&values)?, gpu.buffer(4)?, gpu.buffer(4)?);
        let seconds = time(gpu, &root, |recorder| ops::merkle_root(recorder, &x, 8, &root))?;
        ops::merkle_root(gpu, &x, len, &of_one_row)?;
        let root = root.to_vec()?;
        ensure!(root == of_one_row.to_vec()? && root != [0; 4], "the two roots differ");
        Ok(seconds)
    })
}
