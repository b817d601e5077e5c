//! Matrix products of small integers, which are exact in any order.

use std::fmt::Debug;

use anyspv::ops::{self, Element, Factor, Shape};
use anyspv::{Gpu, MatrixShape, Result, ScalarType};
use half::{bf16, f16};

use super::*;

/// m, n and k, the batch, and whether each factor is transposed.
pub type Case = ([usize; 3], usize, [bool; 2]);

pub const PLAIN: [bool; 2] = [false; 2];
pub const LAYOUTS: [[bool; 2]; 4] = [PLAIN, [true, false], [false, true], [true, true]];

pub fn shape((sizes, batch, [of_a, of_b]): Case) -> Shape {
    let shape = Shape::new(sizes).batch(batch);
    let shape = if of_a { shape.transpose_a() } else { shape };
    if of_b { shape.transpose_b() } else { shape }
}

/// Element `index` of the result.
pub fn element(([m, n, k], _, [of_a, of_b]): Case, [a, b]: [&[f32]; 2], index: usize) -> f32 {
    let (product, row, column) = (index / (m * n), index / n % m, index % n);
    let (a, b) = (&a[product * m * k..], &b[product * k * n..]);
    let mut sum = 0.0;
    for at in 0..k {
        sum +=
            a[if of_a { at * m + row } else { row * k + at }] * b[if of_b { column * k + at } else { at * n + column }];
    }
    sum
}

fn check_types<T: Factor<U>, U: Element<Sum = f32> + Debug>(
    gpu: &Gpu,
    random: &mut Random,
    case: Case,
    (to_factor, to_result): (impl Fn(f32) -> T, impl Fn(f32) -> U),
) -> Result<()> {
    println!("{case:?}");
    let ([m, n, k], batch, _) = case;
    let (a, b, c) = (random.small(batch * m * k), random.small(batch * k * n), poisoned(gpu, batch * m * n)?);
    let upload = |x: &[f32]| gpu.upload(&x.iter().map(|&x| to_factor(x)).collect::<Vec<_>>());
    ops::matmul(gpu, &upload(&a)?, &upload(&b)?, &c, shape(case))?;
    assert_holds(&c, &(0..c.len()).map(|index| to_result(element(case, [&a, &b], index))).collect::<Vec<_>>());
    Ok(())
}

fn check(gpu: &Gpu, random: &mut Random, case: Case) -> Result<()> {
    check_types::<f32, f32>(gpu, random, case, (|x| x, |x| x))
}

#[test]
fn products_are_right_round_every_boundary() {
    on_each_device(|gpu, random| {
        for sizes in [[1, 1, 1], [31, 33, 17], [32, 32, 32], [5, 3, 2001], [0, 3, 3], [3, 0, 3], [3, 3, 0]] {
            check(gpu, random, (sizes, 1, PLAIN))?;
        }
        check(gpu, random, ([127, 125, 9], 16, [true, true]))?;
        check(gpu, random, ([3, 3, 3], 0, PLAIN))?;
        if !compiles_quickly(gpu) {
            return Ok(());
        }
        for (sizes, batch) in [([128, 128, 17], 16), ([63, 61, 33], 16), ([129, 15, 16], 8), ([16, 132, 47], 8)] {
            check(gpu, random, (sizes, batch, PLAIN))?;
        }
        for layout in LAYOUTS {
            check(gpu, random, ([36, 28, 64], 2, layout))?;
            for _ in 0..3 {
                let sizes = [70, 70, 100].map(|most| 1 + random.below(most));
                check(gpu, random, (sizes, 3, layout))?;
            }
        }
        Ok(())
    });
}

#[test]
fn halves_are_added_as_floats() {
    on_each_device(|gpu, random| {
        check_types::<f16, f32>(gpu, random, ([33, 31, 35], 2, PLAIN), (f16::from_f32, |x| x))?;
        check_types(gpu, random, ([33, 31, 35], 1, [true, false]), (bf16::from_f32, bf16::from_f32))?;
        if !compiles_quickly(gpu) {
            return Ok(());
        }
        check_types(gpu, random, ([64, 72, 48], 1, [false, true]), (f16::from_f32, f16::from_f32))?;
        // A sum in halves would stop at 2,048.
        let (ones, c) = (gpu.upload(&[f16::ONE; 3000])?, gpu.buffer::<f16>(1)?);
        ops::matmul(gpu, &ones, &ones, &c, [1, 1, 3000])?;
        assert_holds(&c, &[f16::from_f32(3000.0)]);
        Ok(())
    });
}

#[test]
fn a_nan_reaches_only_its_row_or_column() {
    on_each_device(|gpu, _| {
        let (mut a, mut b, c) = (vec![1f32; 31 * 17], vec![1f32; 17 * 33], gpu.buffer(31 * 33)?);
        (a[30 * 17], b[32]) = (f32::NAN, f32::INFINITY);
        ops::matmul(gpu, &gpu.upload(&a)?, &gpu.upload(&b)?, &c, [31, 33, 17])?;
        for (index, sum) in c.to_vec()?.into_iter().enumerate() {
            let expected = if index % 33 == 32 { f32::INFINITY } else { 17.0 };
            assert!(if index / 33 == 30 { sum.is_nan() } else { sum == expected }, "element {index} is {sum}");
        }
        Ok(())
    });
}

#[test]
fn a_product_spans_several_bindings() {
    let (gpu, random) = (&Config::new().limits(small_limits()).open().unwrap(), &mut Random::new());
    let cases = [([150, 141, 3], 1), ([3, 5, 7001], 1), ([1, 17_001, 2], 1), ([30, 20, 10], 61)];
    for ((sizes, batch), layout) in cases.into_iter().zip(LAYOUTS) {
        check(gpu, random, (sizes, batch, layout)).unwrap();
    }
    check_types(gpu, random, ([2, 8, 9000], 1, PLAIN), (f16::from_f32, f16::from_f32)).unwrap();
}

#[test]
fn products_have_no_race() {
    on_checkers(&[32], |gpu, random| {
        check(gpu, random, ([33, 36, 50], 1, PLAIN))?;
        check(gpu, random, ([5, 3, 1001], 1, [true, true]))
    });
}

/// A CPU device that reports this product of cooperative matrices.
fn with_units(mut limits: Limits, [m, n, k]: [u32; 3]) -> Config {
    let (half, float) = (ScalarType::F16, ScalarType::F32);
    limits.matrix_shapes =
        Some(vec![MatrixShape { m, n, k, a: half, b: half, c: float, result: float, saturating: false }]);
    Config::new().limits(limits)
}

#[test]
fn products_on_matrix_units_are_right_and_have_no_race() -> Result<()> {
    let random = &mut Random::new();
    let mut check = |gpu: &Gpu, case| check_types::<f16, f32>(gpu, random, case, (f16::from_f32, |x| x));
    let gpu = with_units(Limits::default(), [16, 16, 16]).open()?;
    for (layout, sizes) in LAYOUTS.into_iter().zip([[33, 31, 65], [32, 40, 64], [8, 9, 129], [40, 32, 72]]) {
        check(&gpu, (sizes, 2, layout))?;
    }
    check(&gpu, ([63, 64, 9], 8, PLAIN))?;
    check(&with_units(Limits::default(), [8, 16, 16]).subgroup_size(16).open()?, ([17, 33, 65], 1, PLAIN))?;
    check(&with_units(small_limits(), [16, 16, 16]).open()?, ([31, 29, 601], 1, PLAIN))?;

    let (gpu, findings) = with_units(Limits::default(), [8, 8, 8]).subgroup_size(8).open_checking()?;
    check(&gpu, ([17, 16, 70], 1, PLAIN))?;
    assert_eq!(findings.take(), []);
    Ok(())
}
