//! Transforms of up to 16 points, with no carries and no products.
//!
//! p divides 2^96 + 1, and a root of order 16 is a power of 2^12. So an element is held as four signed limbs of 24 bits
//! with room to spare. A butterfly adds limb by limb, and a root turns the limbs round and moves them by half of one.

use std::array::from_fn;
use std::iter::successors;

use spirv_core::builder::{Goldilocks, Val};

use super::roots::Direction;

const BITS: u32 = 24;
const MASK: u64 = (1 << BITS) - 1;

type Element<'b> = Val<'b, Goldilocks>;
/// From the lowest. The one after the highest would count -1.
type Limbs<'b> = [Val<'b, i32>; 4];

/// The transform of `elements`, in natural order.
pub fn transform<'b>(elements: &[Element<'b>], direction: Direction) -> Vec<Element<'b>> {
    if elements.len() == 1 {
        return elements.to_vec();
    }
    let mut limbs: Vec<_> = elements.iter().map(|&element| split(element)).collect();
    // The first element is a term of every result.
    limbs[0] = from_fn(|at| limbs[0][at] + bias()[at]);
    butterflies(&limbs, direction).into_iter().map(join).collect()
}

fn butterflies<'b>(elements: &[Limbs<'b>], direction: Direction) -> Vec<Limbs<'b>> {
    if elements.len() == 1 {
        return elements.to_vec();
    }
    let half = |start: usize| butterflies(&elements[start..].iter().step_by(2).copied().collect::<Vec<_>>(), direction);
    let butterfly = |(k, (even, odd)): (usize, (Limbs<'b>, Limbs<'b>))| {
        let term = times_root(odd, direction.small_power(elements.len().ilog2(), k));
        (from_fn(|at| even[at] + term[at]), from_fn(|at| even[at] - term[at]))
    };
    let (low, high): (Vec<Limbs>, Vec<Limbs>) = half(0).into_iter().zip(half(1)).enumerate().map(butterfly).unzip();
    [low, high].concat()
}

fn times_root<'b>(limbs: Limbs<'b>, root: Goldilocks) -> Limbs<'b> {
    let powers = successors(Some(Goldilocks::new(1)), |&power| Some(power * Goldilocks::new(1 << (BITS / 2))));
    let halves = powers.take(16).take_while(|&power| power != root).count();
    let turn = |[l0, l1, l2, l3]: Limbs<'b>| [-l3, l0, l1, l2];
    let turned = (0..halves / 2).fold(limbs, |limbs, _| turn(limbs));
    if halves % 2 == 0 {
        return turned;
    }
    let carries = turn(turned.map(|limb| limb >> (BITS / 2)));
    from_fn(|at| (turned[at] << (BITS / 2) & MASK as i32) + carries[at])
}

/// A multiple of p. It keeps the limbs of a result between 2^27 and 2^30, as 16 terms add or take little more than 2^28.
fn bias() -> [i32; 4] {
    const FLOOR: u64 = 1 << 29;
    let value = (0..4).fold(Goldilocks::new(0), |sum, _| sum * Goldilocks::new(1 << BITS) + Goldilocks::new(FLOOR));
    let rest = u128::from((-value).value());
    from_fn(|at| (FLOOR + ((rest >> (BITS * at as u32)) as u64 & MASK)) as i32)
}

fn split(element: Element<'_>) -> Limbs<'_> {
    let word = element.unreduced();
    let limb = |at: u32| ((word >> (BITS * at)).cast::<u32>() & MASK as u32).cast::<i32>();
    [limb(0), limb(1), limb(2), word.builder().default()]
}

/// The limbs are those that [`bias`] leaves. With ε = 2^32 - 1, 2^64 counts ε and so 2^72 counts 2^40 - 2^8.
fn join(limbs: Limbs<'_>) -> Element<'_> {
    const EPSILON: u64 = u32::MAX as u64;
    let [l0, l1, l2, l3] = limbs.map(|limb| limb.cast::<u32>().cast::<u64>());
    let low = l0 + l1 * (1 << 24) - l3 * (1 << 8);
    let high = (low >> 32) + l2 * (1 << 16) + l3 * (1 << 8);
    let word = high << 32 | low & EPSILON;
    // What is owed is below 2^46, so a sum that wraps cannot wrap again.
    let sum = word + (high >> 32) * EPSILON;
    (sum + sum.lt(word).select(EPSILON, 0)).to_field()
}
