//! Reductions, in at most two stages: each workgroup combines a span of the input, and one combines their totals.
//!
//! The order of operations follows from the length and the device's limits alone, so a float sum repeats exactly.

mod kernel;
mod monoids;

use spirv_core::builder::Lanes;
use spirv_core::{Buffer, Result};

use self::kernel::{Input, Stage};
pub use self::monoids::{Count, Monoid, Sum};
use self::monoids::{Extreme, Position};
use crate::job::{self, Job, pieces};
use crate::{Element, Queue};

/// Enough to fill a large GPU several times, and few enough for one workgroup to combine quickly.
const MAX_GROUPS: usize = 4096;
const THREADS: u32 = 512;
/// The loads that an invocation has in flight.
const DEPTH: u32 = 8;

/// Leaves the sum of `x` in `total`, which has one element. No elements give zero.
///
/// Integers wrap. Floats are added in a tree, halves as `f32`, and give the same bits on every run on one device.
pub fn sum<T: Element, Q: Queue>(queue: Q, x: &Buffer<T>, total: &Buffer<T>) -> Result<Q::Output> {
    job::run(queue, "sum", |job| {
        job.reads("x", x, x.len())?;
        job.writes("total", total, 1)?;
        if x.is_empty() { job.zero(total) } else { reduce::<Sum<T>>(job, x, total) }
    })
}

/// Leaves the least element of `x` in `least`, which has one element. An empty `x` is an error.
///
/// -0 is less than +0. NaNs are passed over, so the result is a NaN only if every element is.
pub fn min<T: Element, Q: Queue>(queue: Q, x: &Buffer<T>, least: &Buffer<T>) -> Result<Q::Output> {
    job::run(queue, "min", |job| select::<T, Extreme<T, false>>(job, x, "least", &least.cast()?))
}

/// As [`min`], for the greatest element.
pub fn max<T: Element, Q: Queue>(queue: Q, x: &Buffer<T>, greatest: &Buffer<T>) -> Result<Q::Output> {
    job::run(queue, "max", |job| select::<T, Extreme<T, true>>(job, x, "greatest", &greatest.cast()?))
}

/// Leaves in `position`, which has one element, the first index at which `x` has its [`min`].
pub fn argmin<T: Element, Q: Queue>(queue: Q, x: &Buffer<T>, position: &Buffer<u64>) -> Result<Q::Output> {
    job::run(queue, "argmin", |job| select::<T, Position<T, false>>(job, x, "position", position))
}

/// Leaves in `position`, which has one element, the first index at which `x` has its [`max`].
pub fn argmax<T: Element, Q: Queue>(queue: Q, x: &Buffer<T>, position: &Buffer<u64>) -> Result<Q::Output> {
    job::run(queue, "argmax", |job| select::<T, Position<T, true>>(job, x, "position", position))
}

/// A reduction that picks one element by its bits.
fn select<T: Element, M: Monoid>(
    job: &mut Job,
    x: &Buffer<T>,
    name: &'static str,
    result: &Buffer<M::Output>,
) -> Result<()> {
    job.reads("x", x, x.len())?;
    job.writes(name, result, 1)?;
    if x.is_empty() {
        return Err(job.mistake("`x` is empty, so it has no such element"));
    }
    reduce::<M>(job, &x.cast()?, result)
}

fn reduce<M: Monoid>(job: &mut Job, x: &Buffer<M::Item>, result: &Buffer<M::Output>) -> Result<()> {
    let (x, result) = (job.input(x)?, job.output(result)?);
    let threads = job.threads(THREADS);
    let round = (4 * threads * DEPTH) as usize;
    let longest = job.piece_len(size_of::<M::Item>(), round);
    let span = x.len().div_ceil(MAX_GROUPS).next_multiple_of(round).min(longest);
    let stage = |input, is_last| Stage { threads, depth: DEPTH, input, is_last };
    if x.len() <= span {
        return run_stage::<M>(job, stage(Input::Items, true), &x, span, &result.cast()?);
    }
    let count = x.len().div_ceil(span);
    let totals = job.scratch::<u8>(count * M::Total::SIZE)?;
    run_stage::<M>(job, stage(Input::Items, false), &x, span, &totals)?;
    let last = job.kernel(kernel::write::<M>, stage(Input::Totals, true))?;
    job.dispatch(last.bind("x", &totals).bind("totals", &result).push("ops_len", count).groups(1))
}

/// The total of each run of `span` elements, where that is a few thousand, and a multiple of four.
pub fn totals<M: Monoid<Total: Element>>(job: &mut Job, x: &Buffer<M::Item>, span: usize) -> Result<Buffer<M::Total>> {
    let totals = job.scratch(x.len().div_ceil(span))?;
    let stage = Stage { threads: job.threads(THREADS / 2), depth: DEPTH / 2, input: Input::Items, is_last: false };
    run_stage::<M>(job, stage, x, span, &totals.cast()?)?;
    Ok(totals)
}

fn run_stage<M: Monoid>(
    job: &mut Job,
    stage: Stage,
    x: &Buffer<M::Item>,
    span: usize,
    totals: &Buffer<u8>,
) -> Result<()> {
    let kernel = job.kernel(kernel::write::<M>, stage)?;
    for range in pieces(x.len(), job.piece_len(size_of::<M::Item>(), span)) {
        let piece = x.slice(range.clone())?;
        let buffers = kernel.bind("x", &piece).bind("quads", &piece).bind("totals", totals);
        let sizes = buffers.push("ops_len", piece.len()).push("ops_span", span);
        let origin = sizes.push("ops_first", range.start).push("ops_first_group", range.start / span);
        job.dispatch(origin.groups(piece.len().div_ceil(span)))?;
    }
    Ok(())
}
