//! The number-theoretic transform over the Goldilocks field, in Stockham's passes of up to eight bits each.

mod halves;
mod limbs;
mod pass;
mod roots;

use spirv_core::builder::Goldilocks;
use spirv_core::{Buffer, Error, Result};

use self::pass::Pass;
use self::roots::Direction;
use crate::Queue;
use crate::job::{self, Job, pieces};

/// Replaces `x` by its transform: `x[k]` becomes the sum of `x[j] · ω^(jk)` modulo p = 2^64 - 2^32 + 1, where n is the
/// length and ω is 7^((p - 1) / n).
///
/// n is a power of two up to 2^32, or zero. Both sides are in natural order. Any `u64` stands for its residue, and the
/// results are below p.
pub fn ntt<Q: Queue>(queue: Q, x: &Buffer<u64>) -> Result<Q::Output> {
    job::run(queue, "ntt", |job| record(job, x, x.len().max(1), Direction::Forward))
}

/// Undoes [`ntt`], with ω^-1 for ω and a division by n.
pub fn inverse_ntt<Q: Queue>(queue: Q, x: &Buffer<u64>) -> Result<Q::Output> {
    job::run(queue, "inverse_ntt", |job| record(job, x, x.len().max(1), Direction::Inverse))
}

/// The [`ntt`] of each run of `width` elements. There may be any number of them.
pub fn ntt_rows<Q: Queue>(queue: Q, x: &Buffer<u64>, width: usize) -> Result<Q::Output> {
    job::run(queue, "ntt_rows", |job| record(job, x, width, Direction::Forward))
}

/// The [`inverse_ntt`] of each run of `width` elements.
pub fn inverse_ntt_rows<Q: Queue>(queue: Q, x: &Buffer<u64>, width: usize) -> Result<Q::Output> {
    job::run(queue, "inverse_ntt_rows", |job| record(job, x, width, Direction::Inverse))
}

fn record(job: &mut Job, x: &Buffer<u64>, width: usize, direction: Direction) -> Result<()> {
    job.writes("x", x, x.len())?;
    if !width.is_power_of_two() {
        return Err(job.mistake(format_args!("the length of a transform must be a power of two, not {width}")));
    }
    if width.ilog2() > roots::BITS {
        return Err(Error::limit("the length of the transform", width as u64, 1 << roots::BITS));
    }
    if !x.len().is_multiple_of(width) {
        return Err(job.mistake(format_args!("the length of `x`, {}, is not whole rows of {width}", x.len())));
    }
    if x.is_empty() {
        return Ok(());
    }
    let x = job.in_place(x)?;
    let piece_len = 1 << job.piece_len(8, 1).ilog2();
    let transform = Transform {
        direction,
        scale: (direction == Direction::Inverse).then(|| Goldilocks::new(width as u64).inverse()),
        powers: job.upload(direction.powers())?,
        scratch: job.scratch(if width.ilog2() > pass::MAX_BITS { x.len().min(piece_len).max(width) } else { 0 })?,
        piece_len,
    };
    pieces(x.len(), piece_len.max(width)).try_for_each(|rows| transform.run(job, &x.slice(rows)?, width))
}

struct Transform {
    direction: Direction,
    /// What the results are multiplied by.
    scale: Option<Goldilocks>,
    powers: Buffer<u64>,
    scratch: Buffer<u64>,
    /// The most elements that are bound at once, which is a power of two.
    piece_len: usize,
}

impl Transform {
    /// `x` is one row, or fits in a binding.
    fn run(&self, job: &mut Job, x: &Buffer<u64>, width: usize) -> Result<()> {
        if width > self.piece_len {
            return self.by_halves(job, x);
        }
        let bits = width.ilog2();
        let passes = bits.div_ceil(pass::MAX_BITS).max(1);
        let threads = job.threads(pass::max_threads(job.limits().workgroup_memory));
        let (scratch, mut done_bits) = (self.scratch.slice(..x.len().min(self.scratch.len()))?, 0);
        for number in 0..passes {
            let (radix_bits, is_last) = ((bits - done_bits).div_ceil(passes - number), number == passes - 1);
            let pass = Pass {
                threads,
                bits,
                done_bits,
                radix_bits,
                direction: self.direction,
                // The last pass writes the places that it reads, so it can mend an odd number of turns.
                is_in_place: is_last && number % 2 == 0,
                scale: self.scale.filter(|_| is_last),
            };
            let kernel = job.kernel(pass::write, pass)?;
            let buffers = match number % 2 {
                _ if pass.is_in_place => kernel.bind("from", x),
                0 => kernel.bind("from", x).bind("to", &scratch),
                _ => kernel.bind("from", &scratch).bind("to", x),
            };
            let columns = x.len() >> radix_bits;
            let dispatch = buffers.bind("powers", &self.powers).push("ops_columns", columns);
            job.dispatch(dispatch.groups(columns.div_ceil(pass.columns() as usize)))?;
            done_bits += radix_bits;
        }
        Ok(())
    }
}
