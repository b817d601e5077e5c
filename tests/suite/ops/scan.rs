//! Scans and compaction.

use std::fmt::Debug;

use anyspv::builder::Builder;
use anyspv::ops::{self, Element};
use anyspv::{Gpu, Result};
use half::f16;

use super::*;

/// The tiles of 32-bit elements, with 128 and 256 invocations.
const TILES: [usize; 2] = [1920, 3840];

fn prefix_sums<T: Pod>(x: &[T], add: impl Fn(T, T) -> T) -> Vec<T> {
    let mut sums = vec![T::zeroed()];
    for (index, &x) in x.iter().enumerate() {
        sums.push(add(sums[index], x));
    }
    sums
}

fn check_inclusive<T: Element + Debug>(gpu: &Gpu, x: &[T], add: impl Fn(T, T) -> T) -> Result<()> {
    let sums = poisoned(gpu, x.len())?;
    ops::scan(gpu, &gpu.upload(x)?, &sums)?;
    assert_holds(&sums, &prefix_sums(x, add)[1..]);
    Ok(())
}

fn check_words(gpu: &Gpu, random: &mut Random, len: usize) -> Result<()> {
    let (x, sums) = (random.bits::<u32>(len), poisoned(gpu, len)?);
    ops::exclusive_scan(gpu, &gpu.upload(&x)?, &sums)?;
    assert_holds(&sums, &prefix_sums(&x, u32::wrapping_add)[..len]);
    check_inclusive(gpu, &x, u32::wrapping_add)
}

/// About one flag in `odds` is set, to any value.
fn check_compact<T: Pod + Debug>(gpu: &Gpu, random: &mut Random, len: usize, odds: usize) -> Result<()> {
    let (x, mut expected) = (random.bits::<T>(len), random.bits::<T>(len));
    let flags: Vec<u32> = (0..len).map(|_| u32::from(random.below(odds) == 0) << random.below(32)).collect();
    let (kept, count) = (gpu.upload(&expected)?, poisoned(gpu, 1)?);
    ops::compact(gpu, &gpu.upload(&x)?, &gpu.upload(&flags)?, &kept, &count)?;
    let chosen: Vec<T> = x.iter().zip(&flags).filter(|&(_, &flag)| flag != 0).map(|(&x, _)| x).collect();
    expected[..chosen.len()].copy_from_slice(&chosen);
    assert_holds(&count, &[chosen.len() as u32]);
    assert_holds(&kept, &expected);
    Ok(())
}

#[test]
fn scans_are_right_round_every_boundary() {
    on_each_device(|gpu, random| {
        for len in around(&[1, 15, 256, TILES[0], TILES[1], 2 * TILES[1]]).into_iter().chain([34 * TILES[1] + 5]) {
            check_words(gpu, random, len)?;
        }
        Ok(())
    });
}

#[test]
fn every_type_can_be_scanned() {
    on_each_device(|gpu, random| {
        check_inclusive(gpu, &random.bits(1001), i8::wrapping_add)?;
        check_inclusive(gpu, &random.bits(9001), u64::wrapping_add)?;
        check_inclusive(gpu, &random.small(9001), |x, y| x + y)?;
        check_inclusive(gpu, &[1.0, f32::INFINITY, 2.0], |x, y| x + y)?;
        if !compiles_quickly(gpu) {
            return Ok(());
        }
        check_inclusive(gpu, &random.bits(9001), u16::wrapping_add)?;
        check_inclusive(gpu, &random.bits(9001), i32::wrapping_add)?;
        check_inclusive(gpu, &random.small(9001).into_iter().map(f16::from_f32).collect::<Vec<_>>(), |x, y| x + y)?;
        check_inclusive(gpu, &vec![1.0 + 1e11; 9001], |x: f64, y| x + y)
    });
}

#[test]
fn a_nan_reaches_only_the_sums_after_it() {
    on_each_device(|gpu, _| {
        let (mut x, sums) = (vec![1f32; 9001], gpu.buffer(9001)?);
        x[5000] = f32::NAN;
        ops::scan(gpu, &gpu.upload(&x)?, &sums)?;
        assert_holds(&sums.slice(..5000)?, &prefix_sums(&x[..5000], |x, y| x + y)[1..]);
        assert!(sums.to_vec()?[5000..].iter().all(|sum| sum.is_nan()));
        Ok(())
    });
}

#[test]
fn compaction_keeps_the_order_and_the_rest_of_its_output() {
    on_each_device(|gpu, random| {
        for len in around(&[1, TILES[0], TILES[1]]).into_iter().chain([20_001]) {
            for odds in [1, 2, 5000] {
                check_compact::<u32>(gpu, random, len, odds)?;
            }
        }
        check_compact::<[u8; 3]>(gpu, random, 1001, 2)?;
        if compiles_quickly(gpu) {
            check_compact::<u16>(gpu, random, 9001, 2)?;
            check_compact::<[u64; 2]>(gpu, random, 9001, 2)?;
            check_compact::<[u32; 3]>(gpu, random, 9001, 2)?;
        }
        Ok(())
    });
}

#[test]
fn a_batch_follows_the_count_of_a_compaction() {
    let b = Builder::new("scale", [1, 1, 1]);
    b.buffer::<u32>("kept").at(b.global_id().x()).update(|x| x * b.push_constant::<u32>("len"));
    let module = b.finish().unwrap();
    on_each_device(|gpu, _| {
        let (x, flags, kept, count) = (gpu.upload(&[1u32, 2, 3, 4])?, gpu.buffer(4)?, gpu.buffer(4)?, gpu.buffer(1)?);
        let mut recorder = gpu.record();
        recorder.fill(&kept, 7)?;
        ops::compact(&mut recorder, &x, &flags, &kept, &count)?;
        recorder.dispatch(gpu.load(&module)?.bind("kept", &kept).push("len", 10).threads_from(&count))?;
        let batch = recorder.finish()?;

        flags.write(&[0, 1, 1, 0])?;
        batch.submit()?;
        assert_holds(&kept, &[20, 30, 7, 7]);
        // The application's constant is none of the primitive's.
        flags.write(&[1, 0, 1, 1])?;
        batch.replay().push("len", 2).submit()?;
        assert_holds(&kept, &[2, 6, 8, 7]);
        Ok(())
    });
}

#[test]
fn a_scan_spans_several_bindings() {
    on_small_devices(|gpu, random| {
        for len in around(&[8 * TILES[0]]).into_iter().chain([50_001]) {
            check_words(gpu, random, len)?;
            check_compact::<u32>(gpu, random, len, 1)?;
        }
        check_inclusive(gpu, &random.small(50_001), |x, y| x + y)?;
        check_compact::<[u32; 3]>(gpu, random, 30_001, 3)?;
        check_compact::<u8>(gpu, random, 40_001, 2)
    });
}

#[test]
fn scans_have_no_race_with_any_size_of_subgroup() {
    on_checkers(&[1, 8, 32, 128], |gpu, random| {
        check_inclusive(gpu, &random.bits(2 * TILES[1] + 1), u32::wrapping_add)?;
        check_compact::<u32>(gpu, random, TILES[1] + 1, 2)
    });
}
