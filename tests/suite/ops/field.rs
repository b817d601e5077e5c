//! The transform and the Merkle root over the Goldilocks field.

use anyspv::nox::{DEFAULT_BUDGET, Noun, Program};
use anyspv::{Gpu, Result, ops};

use super::*;

pub const P: u64 = 0xffff_ffff_0000_0001;
const SPECIALS: [u64; 5] = [0, 1, P - 1, P, u64::MAX];

pub fn multiply(x: u64, y: u64) -> u64 {
    (u128::from(x) * u128::from(y) % u128::from(P)) as u64
}

pub fn add(x: u64, y: u64) -> u64 {
    ((u128::from(x) + u128::from(y)) % u128::from(P)) as u64
}

pub fn power(base: u64, exponent: u64) -> u64 {
    (0..64)
        .rev()
        .fold(1, |power, bit| multiply(multiply(power, power), if exponent >> bit & 1 == 1 { base } else { 1 }))
}

/// The polynomial with these coefficients at the powers of `root`, whose order is their number.
fn evaluate(x: &[u64], root: u64) -> Vec<u64> {
    if x.len() == 1 {
        return vec![x[0] % P];
    }
    let half =
        |start: usize| evaluate(&x[start..].iter().step_by(2).copied().collect::<Vec<_>>(), multiply(root, root));
    let (even, odd) = (half(0), half(1));
    let points = std::iter::successors(Some(1), |&point| Some(multiply(point, root)));
    (0..x.len()).zip(points).map(|(k, point)| add(even[k % even.len()], multiply(point, odd[k % odd.len()]))).collect()
}

fn check_ntt(gpu: &Gpu, random: &mut Random, width: usize, rows: usize) -> Result<()> {
    check_transform(gpu, &random.values(width * rows, &SPECIALS), width)
}

fn check_transform(gpu: &Gpu, x: &[u64], width: usize) -> Result<()> {
    let (buffer, rows, root) = (gpu.upload(x)?, x.len() / width, power(7, (P - 1) / width as u64));
    if rows == 1 { ops::ntt(gpu, &buffer) } else { ops::ntt_rows(gpu, &buffer, width) }?;
    assert_holds(&buffer, &x.chunks(width).flat_map(|row| evaluate(row, root)).collect::<Vec<_>>());
    if rows == 1 { ops::inverse_ntt(gpu, &buffer) } else { ops::inverse_ntt_rows(gpu, &buffer, width) }?;
    assert_holds(&buffer, &x.iter().map(|x| x % P).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn transforms_are_right_and_can_be_undone() {
    on_each_device(|gpu, random| {
        ops::ntt(gpu, &gpu.buffer(0)?)?;
        let all = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 17];
        for &bits in if compiles_quickly(gpu) { &all[..] } else { &[3, 9] } {
            check_ntt(gpu, random, 1 << bits, 1)?;
            check_ntt(gpu, random, 1 << bits, (3000 >> bits) | 1 << u32::from(bits < 12))?;
        }
        Ok(())
    });
}

/// Each column of the first pass has its own choice of full and empty words, so the limbs reach their extremes.
#[test]
fn no_limb_overflows() {
    let (gpu, random) = (Config::new().open().unwrap(), &mut Random::new());
    let mut x: Vec<_> = (0..256 * 64).map(|_| [0, u64::MAX][random.below(2)]).collect();
    x[..256].fill(u64::MAX);
    check_transform(&gpu, &x, 256).unwrap();
}

#[test]
fn a_transform_spans_several_bindings() {
    let (gpu, random) = (&Config::new().limits(small_limits()).open().unwrap(), &mut Random::new());
    for (width, rows) in [(256, 35), (1 << 14, 2), (1 << 15, 1)] {
        check_ntt(gpu, random, width, rows).unwrap();
    }
}

#[test]
fn transforms_have_no_race() {
    on_checkers(&[32], |gpu, random| {
        [(32, 3), (512, 3)].into_iter().try_for_each(|it| check_ntt(gpu, random, it.0, it.1))
    });
}

/// Pairs neighbours until one noun is left.
fn pair_up(mut level: Vec<Noun>) -> Noun {
    while level.len() > 1 {
        level = level.chunks(2).map(|pair| pair.iter().cloned().reduce(|x, y| Noun::cons(&x, &y)).unwrap()).collect();
    }
    level.remove(0)
}

/// The digest that nox's compiler works out on the host, as the noun is a constant.
pub fn digest(x: &[u64], width: usize) -> Result<Vec<u64>> {
    let noun = pair_up(x.chunks(width).map(|row| pair_up(row.iter().map(|&atom| atom.into()).collect())).collect());
    let formula = format!("[2 [[1 {noun}] [1 [0 0]]]]").parse()?;
    let rows = Program::compile(&formula, 1)?.load(&Config::new().open()?)?.evaluate(&[[0]], DEFAULT_BUDGET)?;
    Ok(rows.iter().next().unwrap().unwrap().atoms().collect())
}

fn check_root(gpu: &Gpu, random: &mut Random, width: usize, rows: usize) -> Result<()> {
    let (x, root) = (random.values(width * rows, &SPECIALS), poisoned(gpu, 4)?);
    ops::merkle_root(gpu, &gpu.upload(&x)?, width, &root)?;
    assert_holds(&root, &digest(&x, width)?);
    Ok(())
}

#[test]
fn a_merkle_root_is_the_digest_of_its_noun() {
    on_each_device(|gpu, random| {
        // From the vectors of nox's reference interpreter.
        let root = poisoned(gpu, 4)?;
        ops::merkle_root(gpu, &gpu.upload(&[0])?, 1, &root)?;
        assert_holds(&root, &[7789710531567157063, 15760308423857912624, 12442305256320781770, 177662526967484415]);
        check_root(gpu, random, 3, 5)?;
        check_root(gpu, random, 2, 33)
    });
}

#[test]
fn a_merkle_tree_spans_several_bindings() {
    let mut limits = small_limits();
    limits.storage_binding_size = 128;
    let (gpu, random) = (&Config::new().limits(limits).open().unwrap(), &mut Random::new());
    check_root(gpu, random, 2, 3).unwrap();
    check_root(gpu, random, 5, 2).unwrap();
}

#[test]
fn a_merkle_tree_has_no_race() {
    on_checkers(&[32], |gpu, random| check_root(gpu, random, 3, 1));
}
