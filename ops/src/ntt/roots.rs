//! Roots of unity, as powers of the one of order 2^32.

use std::iter::successors;
use std::sync::LazyLock;

use spirv_core::builder::{Goldilocks, Ptr, Val};

/// The field has roots of order up to 2 to this power.
pub const BITS: u32 = 32;
/// 7^((p - 1) / 2^32).
const ROOT: Goldilocks = Goldilocks::new(1_753_635_133_440_165_772);
/// The bytes of an exponent.
pub const LEVELS: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    Forward,
    Inverse,
}

impl Direction {
    /// For each byte of an exponent from the lowest, the 256 powers that it can stand for.
    pub fn powers(self) -> &'static [u64] {
        static TABLES: LazyLock<[Vec<u64>; 2]> = LazyLock::new(|| [ROOT, ROOT.inverse()].map(table));
        &TABLES[self as usize]
    }

    /// The root of order 2^`bits` to the power `exponent`, for an order of up to 256.
    pub fn small_power(self, bits: u32, exponent: usize) -> Goldilocks {
        Goldilocks::new(self.powers()[256 * (LEVELS as usize - 1) + (exponent << (8 - bits))])
    }
}

fn table(root: Goldilocks) -> Vec<u64> {
    let bases = successors(Some(root), |&base| Some((0..8).fold(base, |power, _| power * power)));
    let powers = |base| successors(Some(Goldilocks::new(1)), move |&power| Some(power * base)).take(256);
    bases.take(LEVELS as usize).flat_map(powers).map(Goldilocks::value).collect()
}

/// A power of the root of order 2^32, from [`Direction::powers`]. Only the top `levels` bytes of `exponent` are set.
pub fn power<'b>(powers: Ptr<'b, [Goldilocks]>, exponent: Val<'b, u32>, levels: u32) -> Val<'b, Goldilocks> {
    let factor = |level: u32| powers.get((exponent >> (8 * level)) % 256 + 256 * level);
    (LEVELS - levels..LEVELS - 1).fold(factor(LEVELS - 1), |power, level| power * factor(level))
}
