//! Sums, extremes and their positions.

use std::cmp::Ordering;
use std::fmt::Debug;

use anyspv::ops::{self, Element};
use anyspv::{Gpu, Result};
use half::{bf16, f16};

use super::*;

fn check_sum<T: Element + Debug>(gpu: &Gpu, x: &[T], expected: T) -> Result<()> {
    let total = poisoned(gpu, 1)?;
    ops::sum(gpu, &gpu.upload(x)?, &total)?;
    assert_holds(&total, &[expected]);
    Ok(())
}

fn check_words(gpu: &Gpu, random: &mut Random, len: usize) -> Result<()> {
    let x = random.bits::<u32>(len);
    check_sum(gpu, &x, x.iter().fold(0, |sum, &x| sum.wrapping_add(x)))
}

/// `order` gives `None` for a NaN.
fn check_extremes<T: Element + Debug>(gpu: &Gpu, x: &[T], order: impl Fn(T, T) -> Option<Ordering>) -> Result<()> {
    let first = |wanted| {
        let numbers = (0..x.len()).filter(|&index| order(x[index], x[index]).is_some());
        numbers.reduce(|best, index| if order(x[index], x[best]) == Some(wanted) { index } else { best })
    };
    let (buffer, extremes, positions) = (gpu.upload(x)?, poisoned::<T>(gpu, 2)?, poisoned::<u64>(gpu, 2)?);
    ops::min(gpu, &buffer, &extremes.slice(..1)?)?;
    ops::max(gpu, &buffer, &extremes.slice(1..)?)?;
    ops::argmin(gpu, &buffer, &positions.slice(..1)?)?;
    ops::argmax(gpu, &buffer, &positions.slice(1..)?)?;
    let expected = [Ordering::Less, Ordering::Greater].map(first);
    assert_holds(&positions, &expected.map(|index| index.unwrap_or(0) as u64));
    match expected {
        [Some(least), Some(greatest)] => assert_holds(&extremes, &[x[least], x[greatest]]),
        _ => assert!(extremes.to_vec()?.into_iter().all(|extreme| order(extreme, extreme).is_none())),
    }
    Ok(())
}

fn float_order(x: f64, y: f64) -> Option<Ordering> {
    (!x.is_nan() && !y.is_nan()).then(|| x.total_cmp(&y))
}

fn check_floats(gpu: &Gpu, x: &[f32]) -> Result<()> {
    check_extremes(gpu, x, |x, y| float_order(x.into(), y.into()))
}

#[test]
fn sums_are_right_round_every_boundary() {
    on_each_device(|gpu, random| {
        for len in around(&[1, 4, 2048, 16_384, 3 * 16_384]).into_iter().chain([300_001]) {
            check_words(gpu, random, len)?;
            let x = random.small(len);
            check_sum(gpu, &x, x.iter().fold(0.0, |sum, x| sum + x))?;
        }
        Ok(())
    });
}

#[test]
fn every_type_can_be_summed() {
    on_each_device(|gpu, random| {
        let len = if compiles_quickly(gpu) { 17_001 } else { 1001 };
        macro_rules! integers {
            ($($ty:ty),*) => {$(
                let x = random.bits::<$ty>(len);
                check_sum(gpu, &x, x.iter().fold(0, |sum, &x| sum.wrapping_add(x)))?;
            )*};
        }
        integers!(i8, u16, i64);
        if compiles_quickly(gpu) {
            integers!(u8, i16, i32, u64);
        }
        // A sum in halves would stop at 2,048.
        check_sum(gpu, &[f16::ONE; 3000], f16::from_f32(3000.0))?;
        check_sum(gpu, &[bf16::ONE; 1024], bf16::from_f32(1024.0))?;
        check_sum(gpu, &vec![1.0 + 1e11; len], (1.0 + 1e11) * len as f64)
    });
}

#[test]
fn a_float_sum_repeats_exactly_and_keeps_special_values() {
    on_each_device(|gpu, random| {
        let x: Vec<f32> = (0..200_003).map(|_| random.next() as f32 / 1e19).collect();
        let (buffer, totals) = (gpu.upload(&x)?, gpu.buffer::<f32>(5)?);
        for run in 0..5 {
            ops::sum(gpu, &buffer, &totals.slice(run..=run)?)?;
        }
        let total = totals.to_vec()?[0];
        assert_holds(&totals, &[total; 5]);
        assert!((f64::from(total) / x.iter().map(|&x| f64::from(x)).sum::<f64>() - 1.0).abs() < 1e-6);

        check_sum(gpu, &[1.0, f32::INFINITY, -5.0], f32::INFINITY)?;
        ops::sum(gpu, &gpu.upload(&[1.0, 2.0, 3.0, f32::NAN, 4.0])?, &totals.slice(..1)?)?;
        assert!(totals.to_vec()?[0].is_nan());
        Ok(())
    });
}

#[test]
fn extremes_pass_over_nans_and_take_the_first_of_equals() {
    on_each_device(|gpu, random| {
        let lens = if compiles_quickly(gpu) { around(&[2, 4, 16_384]) } else { around(&[4]) };
        for len in lens {
            check_floats(gpu, &random.values(len, &FLOATS))?;
            check_floats(gpu, &random.bits(len))?;
        }
        for x in [&[0.0, -0.0, 0.0][..], &[f32::NAN, -f32::NAN], &[f32::NAN, f32::INFINITY], &[1e-45, 0.0, -1e-45]] {
            check_floats(gpu, x)?;
        }
        if !compiles_quickly(gpu) {
            let position = poisoned(gpu, 1)?;
            let x: Vec<i64> = (0..20_000).map(|index| (index - 12_345i64).abs().max(2) - 9).collect();
            ops::argmin(gpu, &gpu.upload(&x)?, &position)?;
            assert_holds(&position, &[12_343]);
            return Ok(());
        }
        macro_rules! integers {
            ($($ty:ty),*) => {$(
                check_extremes(gpu, &random.bits::<$ty>(1001), |x, y| Some(x.cmp(&y)))?;
                check_extremes(gpu, &[<$ty>::MAX; 3], |x, y| Some(x.cmp(&y)))?;
                check_extremes(gpu, &[<$ty>::MIN; 3], |x, y| Some(x.cmp(&y)))?;
            )*};
        }
        integers!(i8, u16, i32, u64, i64);
        check_extremes(gpu, &random.values(1001, &FLOATS.map(f16::from_f32)), |x, y| float_order(x.into(), y.into()))?;
        check_extremes(gpu, &random.values(1001, &FLOATS.map(f64::from)), float_order)
    });
}

#[test]
fn a_reduction_spans_several_bindings() {
    on_small_devices(|gpu, random| {
        for len in around(&[16_384]).into_iter().chain([70_001]) {
            check_words(gpu, random, len)?;
            check_floats(gpu, &random.bits(len))?;
        }
        Ok(())
    });
}

#[test]
fn reductions_have_no_race() {
    on_checkers(&[32], |gpu, random| {
        check_words(gpu, random, 16_389)?;
        check_floats(gpu, &random.values(1001, &FLOATS))
    });
}
