//! Prefix sums. A workgroup scans one tile, and adds the sum of all earlier tiles, which is its carry.

mod look_back;
mod tiling;

use spirv_core::builder::{Builder, Span};
use spirv_core::{Backend, Buffer, Module, Result};

pub use self::tiling::{Carry, Tiling};
use crate::job::{self, Job, pieces};
use crate::reduce::Sum;
use crate::{Element, Queue};

/// Sets `sums[i]` to `x[0] + ... + x[i]`. Both have one length, which may be zero.
///
/// Integers wrap. Floats are added in a tree, halves as `f32`, and give the same bits on every run on one device.
pub fn scan<T: Element, Q: Queue>(queue: Q, x: &Buffer<T>, sums: &Buffer<T>) -> Result<Q::Output> {
    job::run(queue, "scan", |job| checked(job, x, sums, Span::Inclusive))
}

/// As [`scan`], but `sums[i]` leaves out `x[i]`, so the first is zero.
pub fn exclusive_scan<T: Element, Q: Queue>(queue: Q, x: &Buffer<T>, sums: &Buffer<T>) -> Result<Q::Output> {
    job::run(queue, "exclusive_scan", |job| checked(job, x, sums, Span::Exclusive))
}

fn checked<T: Element>(job: &mut Job, x: &Buffer<T>, sums: &Buffer<T>, span: Span) -> Result<()> {
    job.reads("x", x, x.len())?;
    job.writes("sums", sums, x.len())?;
    if x.is_empty() {
        return Ok(());
    }
    let (x, sums) = (job.input(x)?, job.output(sums)?);
    record(job, &x, &sums, span)
}

/// Scans between two buffers that can be bound, and are not empty.
pub fn record<T: Element>(job: &mut Job, x: &Buffer<T>, sums: &Buffer<T>, span: Span) -> Result<()> {
    let large_share = match job.info().backend {
        // Narrow elements are quicker to read twice.
        _ if size_of::<T>() < 4 => None,
        // Larger tiles need fewer look-backs. These are the largest that gain on an H200, with and without our guards.
        Backend::Wgpu => Some(96),
        _ => Some(144),
    };
    let tiling = Tiling::new::<T::Sum>(job, x.len(), large_share);
    let kernel = job.kernel(write::<T>, (tiling, span))?;
    let carries = tiling.carries::<Sum<T>>(job, x)?;
    for range in pieces(x.len(), tiling.piece_len(job, size_of::<T>())) {
        let buffers = kernel.bind("x", &x.slice(range.clone())?).bind("sums", &sums.slice(range.clone())?);
        job.dispatch(tiling.cover(buffers, range, carries.as_ref()))?;
    }
    Ok(())
}

fn write<T: Element>((tiling, span): (Tiling, Span)) -> Result<Module> {
    let b = Builder::new("scan", [tiling.threads(), 1, 1]);
    let (x, sums, tile) = (b.buffer::<T>("x"), b.buffer::<T>("sums"), tiling.declare::<T::Sum>(&b));
    // What stands for an element past the end reaches only sums past the end.
    let values: Vec<_> = tile.indices().map(|index| T::widen(x.get(index.min(tile.len - 1)))).collect();
    for (index, sum) in tile.indices().zip(tile.scan(&values, span)) {
        b.if_(index.lt(tile.len), || sums.set(index, T::narrow(sum)));
    }
    b.finish()
}
