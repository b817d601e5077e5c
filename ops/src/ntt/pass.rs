//! One pass of radix R over transforms of length n, after passes whose radices multiply to S.
//!
//! Column j holds the R elements `j + r · n / R`. With k = j mod S, element r is multiplied by the root of order S · R
//! to the power k · r. The column is transformed, and result q goes to `(j - k) · R + k + q · S`.
//!
//! R is split into two factors. An invocation transforms by the first in its registers, and after an exchange through
//! workgroup memory by the second.

use spirv_core::builder::{Builder, Goldilocks, Memory, Val};
use spirv_core::{Module, Result};

use super::limbs;
use super::roots::{self, Direction};

/// R is at most 2 to this power.
pub const MAX_BITS: u32 = 8;

/// The invocations in a workgroup that has this many bytes of memory.
pub fn max_threads(memory: u32) -> u32 {
    ((memory / 8).saturating_sub(1 << MAX_BITS) >> (MAX_BITS / 2)).min(128)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pass {
    pub threads: u32,
    /// The logarithms of n, S and R.
    pub bits: u32,
    pub done_bits: u32,
    pub radix_bits: u32,
    pub direction: Direction,
    pub is_in_place: bool,
    /// What the results are multiplied by.
    pub scale: Option<Goldilocks>,
}

impl Pass {
    fn factors(self) -> [u32; 2] {
        [1 << self.radix_bits.div_ceil(2), 1 << (self.radix_bits / 2)]
    }

    /// The columns that a workgroup takes.
    pub fn columns(self) -> u32 {
        self.threads / self.factors()[1]
    }

    /// Where a result of the first factor's transform of one part of a column is exchanged. The exclusive-or spreads
    /// each way of taking them over all the banks.
    fn slot<'b>(self, column: Val<'b, u32>, result: Val<'b, u32>, part: Val<'b, u32>) -> Val<'b, u32> {
        (result * self.factors()[1] + part) * self.columns() + (((result ^ part) % self.columns()) ^ column)
    }

    /// Splits `index` into a column of the workgroup and one of its `parts`, so that neighbours touch adjacent memory.
    fn split(self, index: Val<'_, u32>, parts: u32, is_contiguous: bool) -> (Val<'_, u32>, Val<'_, u32>) {
        if is_contiguous { (index / parts, index % parts) } else { (index % self.columns(), index / self.columns()) }
    }
}

pub fn write(pass: Pass) -> Result<Module> {
    let b = Builder::new("ntt", [pass.threads, 1, 1]);
    let [from, powers] = ["from", "powers"].map(|name| b.buffer::<Goldilocks>(name));
    let to = if pass.is_in_place { from } else { b.buffer("to") };
    let (columns, first_column) = (b.push_constant::<u32>("ops_columns"), b.workgroup_id().x() * pass.columns());
    let ([first, second], radix) = (pass.factors(), 1 << pass.radix_bits);
    let (row_stride, done) = (1 << (pass.bits - pass.radix_bits), 1 << pass.done_bits);
    let shared = b.array::<Goldilocks>(Memory::Workgroup, "exchange", pass.threads * first);
    let place = |column, result, part| shared.at(pass.slot(column, result, part));

    let (own, part) = pass.split(b.local_index(), second, row_stride == 1);
    let column = (first_column + own).min(columns - 1);
    let start = column / row_stride * (row_stride * radix) + column % row_stride + part * row_stride;
    let mut elements: Vec<_> = (0..first).map(|step| from.get(start + step * second * row_stride)).collect();

    // The powers of the root of order R are read often, and from here need no test of their index.
    let small_powers = b.array::<Goldilocks>(Memory::Workgroup, "small_powers", radix);
    for first in (0..radix).step_by(pass.threads as usize) {
        let exponent = (b.local_index() + first) % radix;
        small_powers.set(exponent, roots::power(powers, exponent << (roots::BITS - pass.radix_bits.max(1)), 1));
    }
    b.barrier();

    if done > 1 {
        let order_bits = pass.done_bits + pass.radix_bits;
        let power = |r| roots::power(powers, (column % done * r) << (roots::BITS - order_bits), order_bits.div_ceil(8));
        let (mut twiddle, ratio) = (power(part), power(b.constant(second)));
        if let Some(scale) = pass.scale {
            twiddle *= scale;
        }
        for element in &mut elements {
            *element *= twiddle;
            twiddle *= ratio;
        }
    } else if let Some(scale) = pass.scale {
        elements.iter_mut().for_each(|element| *element *= scale);
    }
    for (mut element, result) in limbs::transform(&elements, pass.direction).into_iter().zip(0u32..) {
        if result > 0 && second > 1 {
            element *= small_powers.get(part * result);
        }
        place(own, b.constant(result), part).store(element);
    }
    b.barrier();

    for turn in 0..first / second {
        let (own, result) = pass.split(b.local_index() + turn * pass.threads, first, done == 1);
        let column = first_column + own;
        b.if_(column.lt(columns), || {
            let elements: Vec<_> = (0..second).map(|part| place(own, result, b.constant(part)).load()).collect();
            let start = column / done * (done * radix) + column % done + result * done;
            for (element, step) in limbs::transform(&elements, pass.direction).into_iter().zip(0u32..) {
                to.set(start + step * first * done, element);
            }
        });
    }
    b.finish()
}
