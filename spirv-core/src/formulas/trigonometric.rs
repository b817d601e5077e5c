//! Trigonometric functions in software, accurate for every argument, with C99's special cases.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

use super::precision::{alternating, by_width, factorial, nearest_whole, negate_if, polynomial};
use super::{Expr, float, integer};
use crate::ir::{Alu, Math, Scalar};

/// π/2 in four pieces, the first three so short that their products with a quotient in the direct range are exact.
const HALF_PI_SINGLE: [f64; 4] = [1.570556640625, 0.0002396702766418457, 1.5890691429376602e-8, 2.563344151594519e-12];
const HALF_PI_DOUBLE: [f64; 4] =
    [1.5707963267341256, 6.077100506303966e-11, 2.0222662487111665e-21, 8.4784276603689e-32];

/// The bits of 2/π, from 64 places before the binary point.
const TWO_OVER_PI: [u32; 39] = [
    0, 0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab, 0xdebbc561, 0xb7246e3a,
    0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e, 0xe88235f5, 0x2ebb4484, 0xe99c7026, 0xb45f7e41,
    0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b, 0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf,
    0x27cb09b7, 0x4f463f66, 0x9e5fea2d, 0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08,
    0x56033046,
];

/// `|x|` as a number of quarter turns, of which the low two bits count, and an angle within about ±π/4.
fn reduce(x: Expr) -> [Expr; 2] {
    x.emitter.per_lane([x.abs()], |[size]| {
        let (whole, quarters) = nearest_whole(size * FRAC_2_PI);
        let pieces = by_width(x, HALF_PI_SINGLE, HALF_PI_DOUBLE);
        let angle = x.emitter.exactly(|| pieces.into_iter().fold(size, |rest, piece| rest - whole * piece));
        x.emitter.rarely(size.gt(by_width(x, 2048.0, 1048576.0)), [quarters, angle], || reduce_large(size))
    })
}

/// `words` words of 2/π, the least significant first, from `place` bits into the table.
fn window(place: Expr, words: usize, index_bits: u32) -> Vec<Expr> {
    let word = |at: usize| place.like(TWO_OVER_PI.get(at).copied().unwrap_or(0));
    let mut table: Vec<Expr> = (0..words + (1 << index_bits)).map(word).collect();
    for step in (0..index_bits).rev().map(|bit| 1usize << bit) {
        let skips = (place & (32 * step as u32)).ne(0);
        table = (0..words + step).map(|at| skips.select(table[at + step], table[at])).collect();
    }
    let shift = place & 31;
    table.windows(2).rev().map(|pair| (pair[0] << shift) | ((pair[1] >> 1) >> (31 - shift))).collect()
}

/// Payne and Hanek's reduction: of the product with 2/π, only the bits near the binary point are computed.
fn reduce_large(size: Expr) -> [Expr; 2] {
    let (scalar, bits) = (size.scalar(), size.bits());
    let fraction = scalar.fraction_bits();
    let significand = (bits & ((1u64 << fraction) - 1)) | (1u64 << fraction);
    // The bits before this place in the table add only whole turns.
    let place = (bits >> fraction).resize(Scalar::I32) - (scalar.exponent_bias() + u64::from(fraction) - 62);
    let factor = window(place, by_width(size, 3, 6), by_width(size, 3, 6));

    let mut product = vec![place.like(0); factor.len()];
    for limb in 0..scalar.bits() / 32 {
        let (digit, mut carry) = ((significand >> (32 * limb)).resize(Scalar::I32), place.like(0));
        for (sum, &word) in product[limb as usize..].iter_mut().zip(&factor) {
            let (mut high, mut low) = (integer::high_product(false, digit, word), digit * word);
            for addend in [*sum, carry] {
                (high, low) = (high + low.alu(Alu::IAddCarry, addend), low + addend);
            }
            (*sum, carry) = (low, high);
        }
    }

    // The top two bits count quarter turns. The others are a signed fraction of one.
    let top = product.pop().unwrap_or(place);
    let sign = (top << 2).sar(31);
    let words = product.into_iter().map(|word| word ^ sign).chain([(top ^ sign) & 0x3fff_ffff]);
    let floats = words.map(|word| word.convert(Alu::ConvertUToF, scalar));
    let angle = floats.fold(size.like(0.0), |low, word| word + low * 2f64.powi(-32)) * (FRAC_PI_2 * 2f64.powi(-30));
    [(top >> 30) - sign, negate_if(sign.ne(0), angle).unless(size.is_inf(), f64::NAN)]
}

/// The sine and the cosine of `angle` plus so many quarter turns.
fn turned<'e>([quarters, angle]: [Expr<'e>; 2]) -> (Expr<'e>, Expr<'e>) {
    let square = angle * angle;
    let series =
        |odd: u32, terms: u32| polynomial(square, (1..=terms).map(|n| alternating(n) / factorial(2 * n + odd)));
    let sine = float::fma(angle * square, series(1, by_width(angle, 4, 8)), angle);
    let cosine = float::fma(square, series(0, by_width(angle, 5, 8)), angle.like(1.0));
    let swapped = (quarters & 1).ne(0);
    (
        negate_if((quarters & 2).ne(0), swapped.select(cosine, sine)),
        negate_if(((quarters + 1) & 2).ne(0), swapped.select(sine, cosine)),
    )
}

pub fn sin_cos(x: Expr) -> (Expr, Expr) {
    let (sine, cosine) = turned(reduce(x));
    (negate_if(float::sign_bit_set(x), sine), cosine)
}

pub fn tan(x: Expr) -> Expr {
    let (sine, cosine) = sin_cos(x);
    sine / cosine
}

/// The sine and the cosine of `πx`. Their zeros are exact, and have the signs that OpenCL gives them.
pub fn sin_cos_pi(x: Expr) -> (Expr, Expr) {
    let within_turn = x.emitter.exactly(|| x.abs() - 2.0 * (x.abs() * 0.5).math(Math::Floor));
    let (whole, quarters) = nearest_whole(2.0 * within_turn);
    let rest = x.emitter.exactly(|| within_turn - 0.5 * whole).unless(x.is_inf(), f64::NAN);
    let (sine, cosine) = turned([quarters, rest * PI]);
    let [sine, cosine] = [sine, cosine].map(|y| y.bits().unless(float::magnitude(y).eq(0), 0).bitcast(x.ty()));
    (negate_if(float::sign_bit_set(x), sine), cosine)
}

pub fn atan2<'e>(y: Expr<'e>, x: Expr<'e>) -> Expr<'e> {
    let (rise, run) = (y.abs(), x.abs());
    let steep = rise.gt(run);
    let (lesser, greater) = (steep.select(run, rise), steep.select(rise, run));
    let ratio = (lesser / greater).unless(lesser.eq(greater), 1.0).unless(greater.eq(0.0), 0.0);

    // Beyond tan(π/8), measure from the diagonal.
    let far = ratio.gt(SQRT_2 - 1.0);
    let t = ratio.unless(far, (ratio - 1.0) / (ratio + 1.0));
    let series = polynomial(t * t, (1..=by_width(x, 8, 20)).map(|n| alternating(n) / f64::from(2 * n + 1)));
    let angle = float::fma(t * t * t, series, t);
    let angle = angle.unless(far, FRAC_PI_4 + angle);

    let backwards = float::sign_bit_set(x);
    let start = steep.select(x.like(FRAC_PI_2), backwards.select(x.like(PI), 0.0));
    float::copy_sign(start + negate_if(steep ^ backwards, angle), y).unless(x.is_nan() | y.is_nan(), f64::NAN)
}

/// The other leg of a right triangle whose hypotenuse is one.
fn other_leg(x: Expr) -> Expr {
    x.emitter.exactly(|| ((1.0 - x) * (1.0 + x)).sqrt()).unless(x.abs().gt(1.0), f64::NAN)
}

pub fn asin(x: Expr) -> Expr {
    atan2(x, other_leg(x))
}

pub fn acos(x: Expr) -> Expr {
    atan2(other_leg(x), x)
}
