//! Adds the products of the parts of the inner dimension, and rounds the sums to the result's type.

use spirv_core::builder::Builder;
use spirv_core::{Buffer, Module, Result};

use crate::Element;
use crate::job::{Job, pieces};

const THREADS: u32 = 128;
/// The loads that an invocation has in flight.
const DEPTH: u32 = 8;

/// `parts` is a whole number of times as long as `c`. If that is more than one, it fits in a binding.
pub fn record<U: Element<Sum = f32>>(job: &mut Job, parts: &Buffer<f32>, c: &Buffer<U>) -> Result<()> {
    let (kernel, count) = (job.kernel(write::<U>, job.threads(THREADS))?, parts.len() / c.len());
    for piece in pieces(c.len(), job.piece_len(4, 1)) {
        let parts = parts.slice(piece.start..piece.end + (count - 1) * c.len())?;
        let buffers = kernel.bind("parts", &parts).bind("c", &c.slice(piece.clone())?);
        job.dispatch(buffers.push("ops_len", piece.len()).push("ops_count", count).threads(piece.len()))?;
    }
    Ok(())
}

fn write<U: Element<Sum = f32>>(threads: u32) -> Result<Module> {
    let b = Builder::new("add_parts", [threads, 1, 1]);
    let (parts, c) = (b.buffer::<f32>("parts"), b.buffer::<U>("c"));
    let [len, count] = ["ops_len", "ops_count"].map(|name| b.push_constant::<u32>(name));
    let index = b.global_id().x();
    b.if_(index.lt(len), || {
        let sum = b.var(0f32);
        b.for_step(0, count, DEPTH, |first| {
            let read = |part: u32| {
                (first + part).lt(count).select(parts.get((first + part).min(count - 1) * len + index), 0.0)
            };
            sum.update(|sum| (0..DEPTH).map(read).fold(sum, |sum, part| sum + part));
        });
        c.set(index, U::narrow(sum.load()));
    });
    b.finish()
}
