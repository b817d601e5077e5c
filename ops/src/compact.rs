//! Compaction: a scan of the flags gives each kept element its place.

use bytemuck::Pod;
use spirv_core::builder::{Builder, Span};
use spirv_core::{Buffer, Error, Module, Result};

use crate::Queue;
use crate::job::{self, pieces};
use crate::reduce::Count;
use crate::scan::{Carry, Tiling};
use crate::units::Run;

/// Less than a scan takes, as an invocation holds its elements beside their flags.
const LARGE_SHARE: u32 = 96;

/// Copies each element of `x` whose flag is not zero to the front of `kept`, in order, and leaves their number in
/// `count`, where [`Dispatch::threads_from`](spirv_core::Dispatch::threads_from) can read it.
///
/// `x`, `flags` and `kept` have one length, below 2^32, and `count` has one element. The rest of `kept` stays as it was.
/// No elements give a count of zero.
pub fn compact<T: Pod, Q: Queue>(
    queue: Q,
    x: &Buffer<T>,
    flags: &Buffer<u32>,
    kept: &Buffer<T>,
    count: &Buffer<u32>,
) -> Result<Q::Output> {
    job::run(queue, "compact", |job| {
        let len = x.len();
        job.reads("x", x, len)?;
        job.reads("flags", flags, len)?;
        job.writes("kept", kept, len)?;
        job.writes("count", count, 1)?;
        if u32::try_from(len).is_err() {
            return Err(Error::limit("the number of elements to compact", len as u64, u32::MAX.into()));
        }
        if len == 0 {
            return job.zero(count);
        }
        let (x, flags, kept, count) = (job.input(x)?, job.input(flags)?, job.in_place(kept)?, job.output(count)?);

        let mut tiling = Tiling::new::<u32>(job, len, Some(LARGE_SHARE));
        let piece_len = tiling.piece_len(job, size_of::<T>().max(4));
        let window_len = job.piece_len(size_of::<T>(), 1);
        if len > window_len {
            // A piece runs once for each window of `kept`, and a tile must know at once whether it reaches that one.
            tiling.carry = Carry::Table;
        }
        let (kernel, carries) = (job.kernel(write, (tiling, Run::of::<T>()))?, tiling.carries::<Count>(job, &flags)?);
        for piece in pieces(len, piece_len) {
            let inputs = kernel.bind("flags", &flags.slice(piece.clone())?).bind_bytes("x", &x.slice(piece.clone())?);
            let dispatch = tiling.cover(inputs.bind("count", &count), piece.clone(), carries.as_ref());
            for window in pieces(piece.end, window_len) {
                let bound = dispatch.clone().bind_bytes("kept", &kept.slice(window.clone())?);
                job.dispatch(bound.push("ops_window", window.start).push("ops_window_len", window.len()))?;
            }
        }
        Ok(())
    })
}

fn write((tiling, run): (Tiling, Run)) -> Result<Module> {
    let b = Builder::new("compact", [tiling.threads(), 1, 1]);
    let (x, kept) = (run.unit.buffer(&b, "x"), run.unit.buffer(&b, "kept"));
    let (flags, count) = (b.buffer::<u32>("flags"), b.buffer::<u32>("count"));
    let [window, window_len] = ["ops_window", "ops_window_len"].map(|name| b.push_constant::<u32>(name));
    let tile = tiling.declare::<u32>(&b);
    let (last, size) = (tile.len - 1, tiling.size() as u32);
    if let Some(carry) = tile.known_carry() {
        let misses_window = carry.ge(window + window_len) | (carry.lt(window) & (window - carry).ge(size));
        b.if_(misses_window & b.workgroup_id().x().ne(last / size), || b.return_(()));
    }

    let indices: Vec<_> = tile.indices().collect();
    let flags: Vec<_> =
        indices.iter().map(|&index| index.le(last).select(flags.get(index.min(last)).min(1), 0)).collect();
    let places = tile.scan(&flags, Span::Exclusive);
    // Each piece leaves the count so far.
    let end = indices.len() - 1;
    b.if_(indices[end].eq(last / size * size + (size - 1)), || count.set(0, places[end] + flags[end]));
    run.for_each(&b, |part| {
        let parts: Vec<_> = indices.iter().map(|&index| x.get(index.min(last) * run.len + part)).collect();
        for ((&flag, &place), words) in flags.iter().zip(&places).zip(&parts) {
            let place = place - window;
            b.if_(flag.ne(0) & place.lt(window_len), || kept.set(place * run.len + part, words));
        }
    });
    b.finish()
}
