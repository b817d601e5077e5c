//! Sorting, with values that show whether it is stable.

use std::cmp::Ordering;
use std::fmt::Debug;

use anyspv::ops::{self, Key};
use anyspv::{Gpu, Result};

use super::*;

/// The tiles of short inputs, with 64, 128 and 256 invocations.
const TILES: [usize; 3] = [512, 1024, 2048];

fn check_keys<K: Key + Debug>(gpu: &Gpu, mut keys: Vec<K>, order: fn(&K, &K) -> Ordering) -> Result<()> {
    let buffer = gpu.upload(&keys)?;
    ops::sort(gpu, &buffer)?;
    keys.sort_by(order);
    assert_holds(&buffer, &keys);
    Ok(())
}

fn check_pairs<K: Key + Debug, V: Pod + Debug>(
    gpu: &Gpu,
    keys: Vec<K>,
    values: Vec<V>,
    order: fn(&K, &K) -> Ordering,
) -> Result<()> {
    let buffers = (gpu.upload(&keys)?, gpu.upload(&values)?);
    ops::sort_pairs(gpu, &buffers.0, &buffers.1)?;
    let mut pairs: Vec<_> = keys.into_iter().zip(values).collect();
    pairs.sort_by(|x, y| order(&x.0, &y.0));
    let (keys, values): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    assert_holds(&buffers.0, &keys);
    assert_holds(&buffers.1, &values);
    Ok(())
}

fn check_floats(gpu: &Gpu, random: &mut Random, len: usize) -> Result<()> {
    check_pairs(gpu, random.values(len, &FLOATS), (0..len as u32).collect(), f32::total_cmp)
}

#[test]
fn keys_are_sorted_round_every_boundary() {
    on_each_device(|gpu, random| {
        for len in around(&[1, TILES[0], TILES[1], TILES[2]]).into_iter().chain([2 * TILES[2], 20_001]) {
            check_keys(gpu, random.values(len, &[0, u32::MAX]), u32::cmp)?;
        }
        check_keys(gpu, random.values(2500, &[0, -1, i32::MIN, i32::MAX]), i32::cmp)?;
        check_keys(gpu, vec![u32::MAX; 2500], u32::cmp)?;
        check_keys(gpu, (0..2500).rev().collect(), u32::cmp)
    });
}

#[test]
fn equal_keys_keep_their_order_and_floats_their_bits() {
    on_each_device(|gpu, random| {
        check_floats(gpu, random, 2 * TILES[2] + 1)?;
        check_pairs(gpu, random.values(2500, &FLOATS.map(f64::from)), random.bits::<u64>(2500), f64::total_cmp)?;
        if !compiles_quickly(gpu) {
            return Ok(());
        }
        check_floats(gpu, random, 100)?;
        check_keys(gpu, random.values(2500, &[0, u64::MAX, 1 << 32]), u64::cmp)?;
        check_keys(gpu, random.values(2500, &[0, -1, i64::MIN, i64::MAX]), i64::cmp)?;
        check_pairs(gpu, random.values(2500, &[5]), random.bits::<[u8; 3]>(2500), u32::cmp)?;
        check_pairs(gpu, random.values(2500, &[5]), random.bits::<[u32; 3]>(2500), i32::cmp)
    });
}

#[test]
fn a_sort_spans_several_bindings() {
    // The counts must fit in one too, so with more than 64 tiles a workgroup takes several.
    on_small_devices(|gpu, random| {
        check_floats(gpu, random, 16_385)?;
        check_keys(gpu, random.bits(if gpu.info().subgroup_size == Some(1) { 20_000 } else { 66_000 }), u32::cmp)
    });
}

#[test]
fn sorts_have_no_race_with_any_size_of_subgroup() {
    on_checkers(&[1, 8, 32, 64], |gpu, random| {
        let tile = [(1, TILES[1]), (8, TILES[0])].into_iter().find(|it| gpu.info().subgroup_size == Some(it.0));
        check_floats(gpu, random, tile.map_or(TILES[2], |it| it.1) + 1)
    });
}
