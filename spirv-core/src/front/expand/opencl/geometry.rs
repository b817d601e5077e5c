//! OpenCL's geometric functions. Unless they are `fast_`, no square may overflow or underflow on the way.

use std::ops::{Add, BitOr};

use spirv::OpenclStd100Op;

use crate::formulas::{Expr, float};
use crate::front::expand::args::{Args, Exprs, values};
use crate::front::expand::{Expansion, linear};
use crate::ir::Math;

pub fn expand(args: &Args, op: OpenclStd100Op) -> Option<Expansion> {
    use OpenclStd100Op::*;
    let size = |x| norm(&float::widened(x).lanes().collect::<Exprs>()).resize(x.scalar());
    Some(match op {
        cross => linear::cross(args),
        length => args.float_vectors().and_then(|[x]| values([size(x)])),
        distance => args.float_vectors().and_then(|[a, b]| values([size(a - b)])),
        normalize => args.float_vectors().and_then(|[x]| values([direction(float::widened(x)).resize(x.scalar())])),
        fast_length => args.float_vectors().and_then(|[x]| values([linear::length(x)])),
        fast_distance => args.float_vectors().and_then(|[a, b]| values([linear::length(a - b)])),
        fast_normalize => args.float_vectors().and_then(|[x]| values([unit(x)])),
        _ => return None,
    })
}

/// A power of two that brings the largest of `components` to where its square is a normal float, and its inverse.
fn scale<'e>(components: &[Expr<'e>]) -> (Expr<'e>, Expr<'e>) {
    let largest = components[1..].iter().fold(components[0].abs(), |largest, x| largest.max(x.abs()));
    let power = |tenths: i32| 2f64.powi(largest.scalar().exponent_bias() as i32 * tenths / 10);
    let (huge, tiny) = (largest.gt(power(4)), largest.lt(power(-4)));
    let factor = |tenths: i32| largest.like(1.0).unless(huge, power(-tenths)).unless(tiny, power(tenths));
    (factor(7), factor(-7))
}

/// The Euclidean length of one or more components.
pub fn norm<'e>(components: &[Expr<'e>]) -> Expr<'e> {
    let (factor, inverse) = scale(components);
    let squares = components.iter().map(|&x| x.emitter.exactly(|| x * factor)).map(|x| x * x);
    squares.reduce(Add::add).map_or(factor, |sum| sum.emitter.exactly(|| sum.sqrt() * inverse))
}

/// Zero stays zero.
fn unit(x: Expr) -> Expr {
    let square = linear::dot(x, x);
    (x * square.math(Math::InverseSqrt).spread(x)).unless(square.eq(0.0), x)
}

/// Infinite components count as one, and beside them all others as zero.
fn direction(x: Expr) -> Expr {
    let infinite = x.is_inf();
    let beside_infinity = (x * 0.0).unless(infinite, float::copy_sign(x.like(1.0), x));
    let x = infinite.lanes().reduce(BitOr::bitor).map_or(x, |any| x.unless(any, beside_infinity));
    let (factor, _) = scale(&x.lanes().collect::<Exprs>());
    unit(x.emitter.exactly(|| x * factor.spread(x)))
}
