//! Lengths that take the large tiles, up to 2^30 elements.
//!
//! They need a discrete GPU with 24 GiB, so they run only when asked for, with `--ignored`.

use anyspv::builder::Builder;
use anyspv::{DeviceKind, Gpu, Result, ops};
use half::{bf16, f16};

use super::field::{P, add, digest, multiply, power};
use super::matmul::{LAYOUTS, element, shape};
use super::*;

fn on_each_gpu(test: impl Fn(&Gpu, &mut Random) -> Result<()>) {
    let is_discrete = |gpu: &Gpu| gpu.info().kind == DeviceKind::Discrete;
    assert!(crate::devices::all().iter().any(is_discrete), "there is no discrete GPU");
    on_each_device(|gpu, random| if is_discrete(gpu) { test(gpu, random) } else { Ok(()) });
}

/// These lengths, cut to the words that one buffer of the device holds.
fn lengths(gpu: &Gpu, lengths: [usize; 3]) -> impl Iterator<Item = usize> {
    lengths.into_iter().map(|len| len.min(gpu.info().target.limits.buffer_size as usize / 4 - 1))
}

/// The numbers `0..len` times `factor`, modulo `len`, which is a permutation as the factor is a prime.
fn shuffled(gpu: &Gpu, len: usize, factor: u64) -> Result<Buffer<u32>> {
    let b = Builder::new("shuffle", [256, 1, 1]);
    let (x, index) = (b.buffer::<u32>("x"), b.global_id().x());
    let [first, factor_given, modulus] = ["first", "factor", "modulus"].map(|name| b.push_constant::<u64>(name));
    b.if_(index.lt(x.len()), || x.set(index, ((first + index.cast::<u64>()) * factor_given % modulus).cast::<u32>()));
    let (kernel, buffer) = (gpu.load(&b.finish()?)?, gpu.buffer(len)?);
    for first in (0..len).step_by(1 << 23) {
        let piece = buffer.slice(first..len.min(first + (1 << 23)))?;
        let dispatch = kernel.bind("x", &piece).push("first", first).push("factor", factor).push("modulus", len);
        gpu.run(dispatch.threads(piece.len()))?;
    }
    Ok(buffer)
}

const PRIME: u64 = 2_654_435_761;
const LENGTHS: [usize; 3] = [(1 << 22) + 1, 1 << 28, (1 << 30) + 12_345];

#[track_caller]
fn assert_equal(x: &Buffer<u32>, y: &Buffer<u32>) {
    assert_holds(x, &y.to_vec().unwrap());
}

#[test]
#[ignore = "needs a large GPU"]
fn reductions_and_scans() {
    on_each_gpu(|gpu, _| {
        for len in lengths(gpu, LENGTHS) {
            let (x, word, position) = (shuffled(gpu, len, PRIME)?, poisoned(gpu, 1)?, poisoned(gpu, 1)?);
            let total = (len * (len - 1) / 2) as u32;
            ops::sum(gpu, &x, &word)?;
            assert_holds(&word, &[total]);
            ops::argmax(gpu, &x, &position)?;
            assert_eq!(position.to_vec()?[0] * PRIME % len as u64, len as u64 - 1);

            let (ones, sums, counting) = (gpu.buffer(len)?, poisoned(gpu, len)?, shuffled(gpu, len, 1)?);
            gpu.fill(&ones, 1u32)?;
            ops::exclusive_scan(gpu, &ones, &sums)?;
            assert_equal(&sums, &counting);
            ops::scan(gpu, &x, &sums)?;
            assert_holds(&sums.slice(len - 1..)?, &[total]);
            // Only the first number is zero.
            ops::compact(gpu, &x, &x, &sums, &word)?;
            assert_holds(&word, &[len as u32 - 1]);
            assert_equal(&sums.slice(..len - 1)?, &x.slice(1..)?);
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs a large GPU"]
fn sorts() {
    on_each_gpu(|gpu, random| {
        for len in lengths(gpu, LENGTHS) {
            let (keys, counting) = (shuffled(gpu, len, PRIME)?, shuffled(gpu, len, 1)?);
            ops::sort(gpu, &keys)?;
            assert_equal(&keys, &counting);
            // Each value is three times its key.
            let (keys, values) = (shuffled(gpu, len, PRIME)?, shuffled(gpu, len, 3 * PRIME)?);
            ops::sort_pairs(gpu, &keys, &values)?;
            assert_equal(&values, &shuffled(gpu, len, 3)?);
        }
        let x = random.values((1 << 21) + 1, &FLOATS.map(f64::from));
        let mut order: Vec<u32> = (0..x.len() as u32).collect();
        let (keys, values) = (gpu.upload(&x)?, gpu.upload(&order)?);
        ops::sort_pairs(gpu, &keys, &values)?;
        order.sort_by(|&i, &j| x[i as usize].total_cmp(&x[j as usize]));
        assert_holds(&values, &order);
        Ok(())
    });
}

#[test]
#[ignore = "needs a large GPU"]
fn products() {
    on_each_gpu(|gpu, random| {
        for (sizes, layout) in [[2048, 2304, 520], [2047, 2051, 515], [4033, 4099, 1043]]
            .into_iter()
            .flat_map(|it| LAYOUTS.map(|to| (it, to)))
        {
            let (case, [m, n, k]) = ((sizes, 1, layout), sizes);
            let (a, b, c) = (random.small(m * k), random.small(k * n), poisoned(gpu, m * n)?);
            ops::matmul(gpu, &gpu.upload(&a)?, &gpu.upload(&b)?, &c, shape(case))?;
            let found = c.to_vec()?;
            for index in (0..m * n).rev().step_by(1009) {
                assert_eq!(found[index], element(case, [&a, &b], index), "element {index} of {case:?}");
            }
            let halves = |x: &[f32]| gpu.upload(&x.iter().map(|&x| f16::from_f32(x)).collect::<Vec<_>>());
            let c = poisoned(gpu, m * n)?;
            ops::matmul(gpu, &halves(&a)?, &halves(&b)?, &c, shape(case))?;
            assert_holds(&c, &found);
            let brains = |x: &[f32]| gpu.upload(&x.iter().map(|&x| bf16::from_f32(x)).collect::<Vec<_>>());
            let c = poisoned(gpu, m * n)?;
            ops::matmul(gpu, &brains(&a)?, &brains(&b)?, &c, shape(case))?;
            assert_holds(&c, &found);
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs a large GPU"]
fn transforms_and_roots() {
    on_each_gpu(|gpu, random| {
        for len in [1 << 24, 1 << 28, 1 << 29].into_iter().filter(|len| 8 * len <= gpu.info().target.limits.buffer_size)
        {
            // Few terms are not zero, so any result is quick to work out.
            let (x, root) = (gpu.buffer::<u64>(len as usize)?, power(7, (P - 1) / len));
            let terms: Vec<_> =
                (0..16).map(|part| (part * (len / 16) + random.next() % (len / 16), random.next() % P)).collect();
            for &(index, value) in &terms {
                x.slice(index as usize..=index as usize)?.write(&[value])?;
            }
            let before = x.cast::<u32>()?.to_vec()?;
            ops::ntt(gpu, &x)?;
            for k in (0..100).map(|_| random.next() % len) {
                let term = |&(index, value): &(u64, u64)| multiply(value, power(root, index * k % len));
                assert_holds(&x.slice(k as usize..=k as usize)?, &[terms.iter().map(term).fold(0, add)]);
            }
            ops::inverse_ntt(gpu, &x)?;
            assert_holds(&x.cast()?, &before);
        }
        // A full tree is the same for any width of row, though it is cut in different ways.
        let (x, roots) = (gpu.upload(&[1u64, 2, 3, 4].repeat(1 << 20))?, poisoned(gpu, 8)?);
        ops::merkle_root(gpu, &x, 4, &roots.slice(..4)?)?;
        ops::merkle_root(gpu, &x, x.len(), &roots.slice(4..)?)?;
        assert_holds(&roots.slice(..4)?, &roots.to_vec()?[4..]);
        ops::merkle_root(gpu, &x.slice(..300)?, 3, &roots.slice(..4)?)?;
        assert_holds(&roots.slice(..4)?, &digest(&x.to_vec()?[..300], 3)?);
        Ok(())
    });
}
