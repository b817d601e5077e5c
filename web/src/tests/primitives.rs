//! `ops` beside plain Rust, on lengths of several tiles and an odd rest.

use anyhow::{Context, Result};
use anyspv::{Gpu, cpu, nox, ops};
use half::f16;

use super::{Case, cases, holds, scattered};

pub const CASES: &[Case] = cases![
    sums,
    extremes,
    scans,
    compaction,
    sort_of_words,
    sort_of_wide_keys_with_values,
    product_of_floats,
    product_of_halves,
    transform,
    merkle_root,
];

const LEN: usize = 20_011;
const P: u128 = 0xffff_ffff_0000_0001;

async fn sums(gpu: &Gpu) -> Result<()> {
    let words = scattered(LEN);
    let total = gpu.buffer(1)?;
    ops::sum(gpu, &gpu.upload(&words)?, &total)?;
    holds!(total, [words.iter().fold(0u32, |sum, &word| sum.wrapping_add(word))]);
    // Small whole numbers add up exactly in any order.
    let floats: Vec<f32> = words.iter().map(|word| (word % 100) as f32).collect();
    let total = gpu.buffer(1)?;
    ops::sum(gpu, &gpu.upload(&floats)?, &total)?;
    holds!(total, [floats.iter().sum::<f32>()]);
    Ok(())
}

async fn extremes(gpu: &Gpu) -> Result<()> {
    let mut numbers: Vec<i32> = scattered(LEN).iter().map(|&word| word as i32 / 2).collect();
    (numbers[12_345], numbers[LEN - 1]) = (i32::MIN, i32::MAX);
    let (x, value, position) = (gpu.upload(&numbers)?, gpu.buffer(1)?, gpu.buffer(1)?);
    ops::min(gpu, &x, &value)?;
    holds!(value, [i32::MIN]);
    ops::argmax(gpu, &x, &position)?;
    holds!(position, [LEN as u64 - 1]);
    Ok(())
}

async fn scans(gpu: &Gpu) -> Result<()> {
    let words = scattered(LEN);
    let mut expected = vec![0u32];
    for (index, &word) in words.iter().enumerate() {
        expected.push(expected[index].wrapping_add(word));
    }
    let (x, sums) = (gpu.upload(&words)?, gpu.buffer(LEN)?);
    ops::scan(gpu, &x, &sums)?;
    holds!(sums, expected[1..]);
    ops::exclusive_scan(gpu, &x, &sums)?;
    holds!(sums, expected[..LEN]);
    Ok(())
}

async fn compaction(gpu: &Gpu) -> Result<()> {
    let words = scattered(LEN);
    let flags: Vec<u32> = words.iter().map(|word| word % 3).collect();
    let expected: Vec<u32> = words.iter().copied().filter(|word| word % 3 != 0).collect();
    let (kept, count) = (gpu.buffer(LEN)?, gpu.buffer(1)?);
    ops::compact(gpu, &gpu.upload(&words)?, &gpu.upload(&flags)?, &kept, &count)?;
    holds!(count, [expected.len() as u32]);
    holds!(kept.slice(..expected.len())?, expected);
    Ok(())
}

async fn sort_of_words(gpu: &Gpu) -> Result<()> {
    let mut words = scattered(LEN);
    let keys = gpu.upload(&words)?;
    ops::sort(gpu, &keys)?;
    words.sort_unstable();
    holds!(keys, words);
    Ok(())
}

async fn sort_of_wide_keys_with_values(gpu: &Gpu) -> Result<()> {
    let wide: Vec<u64> = scattered(5003).iter().map(|&word| u64::from(word % 1000) << 29).collect();
    let mut order: Vec<u32> = (0..wide.len() as u32).collect();
    let (keys, values) = (gpu.upload(&wide)?, gpu.upload(&order)?);
    ops::sort_pairs(gpu, &keys, &values)?;
    order.sort_by_key(|&index| wide[index as usize]);
    holds!(values, order);
    holds!(keys, order.iter().map(|&index| wide[index as usize]).collect::<Vec<_>>());
    Ok(())
}

const SHAPE: [usize; 3] = [70, 45, 37];

/// Two factors of small whole numbers, and their exact product.
fn product() -> [Vec<f32>; 3] {
    let [m, n, k] = SHAPE;
    let small = |len| scattered(len).iter().map(|word| (word % 9) as f32 - 4.0).collect::<Vec<_>>();
    let (a, b) = (small(m * k), small(k * n));
    let c = (0..m * n).map(|at| (0..k).map(|step| a[at / n * k + step] * b[step * n + at % n]).sum()).collect();
    [a, b, c]
}

async fn product_of_floats(gpu: &Gpu) -> Result<()> {
    let [a, b, expected] = product();
    let c = gpu.buffer::<f32>(expected.len())?;
    ops::matmul(gpu, &gpu.upload(&a)?, &gpu.upload(&b)?, &c, SHAPE)?;
    holds!(c, expected);
    Ok(())
}

async fn product_of_halves(gpu: &Gpu) -> Result<()> {
    let [a, b, expected] = product();
    let halves = |floats: Vec<f32>| gpu.upload(&floats.into_iter().map(f16::from_f32).collect::<Vec<_>>());
    let c = gpu.buffer::<f32>(expected.len())?;
    ops::matmul(gpu, &halves(a)?, &halves(b)?, &c, SHAPE)?;
    holds!(c, expected);
    Ok(())
}

fn power(base: u128, exponent: u128) -> u128 {
    (0..64).rev().fold(1, |result, bit| result * result % P * if exponent >> bit & 1 == 1 { base } else { 1 } % P)
}

async fn transform(gpu: &Gpu) -> Result<()> {
    let terms: Vec<u64> = scattered(256).iter().map(|&word| u64::from(word) << 31).collect();
    let root = power(7, (P - 1) / 256);
    let at = |point: u128| terms.iter().rfold(0, |sum, &term| (sum * point + u128::from(term)) % P) as u64;
    let x = gpu.upload(&terms)?;
    ops::ntt(gpu, &x)?;
    holds!(x, (0..256).map(|k| at(power(root, k))).collect::<Vec<_>>());
    ops::inverse_ntt(gpu, &x)?;
    holds!(x, terms);
    Ok(())
}

async fn merkle_root(gpu: &Gpu) -> Result<()> {
    let root = gpu.buffer(4)?;
    ops::merkle_root(gpu, &gpu.upload(&[1, 2, 3, 4, 5, 6])?, 2, &root)?;
    // Axis 0 is the digest of the subject.
    let formula = "[2 [[1 [[[1 2] [3 4]] [5 6]]] [1 [0 0]]]]".parse()?;
    let evaluator = nox::Program::compile(&formula, 1)?.load(&cpu::Config::new().open()?)?;
    let digest =
        evaluator.evaluate(&[[0]], nox::DEFAULT_BUDGET)?.iter().flatten().next().context("nox gave no digest")?;
    holds!(root, digest.atoms().collect::<Vec<_>>());
    Ok(())
}
