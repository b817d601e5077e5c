//! A transform that no binding holds. One layer of butterflies leaves two of half the length, whose results are its
//! even and its odd ones.

use std::ops::Range;

use spirv_core::builder::{Builder, Goldilocks};
use spirv_core::{Buffer, Error, Kernel, Module, Result};

use super::{Transform, roots};
use crate::job::{Job, pieces};

const THREADS: u32 = 256;

impl Transform {
    pub(super) fn by_halves(&self, job: &mut Job, x: &Buffer<u64>) -> Result<()> {
        let (half, threads) = (x.len() / 2, job.threads(THREADS));
        let halves = [x.slice(..half)?, x.slice(half..)?];
        let over = |kernel: &Kernel, piece: Range<usize>| {
            let (low, high) = (halves[0].slice(piece.clone())?, halves[1].slice(piece)?);
            Ok::<_, Error>(kernel.bind("low", &low).bind("high", &high).threads(low.len()))
        };

        let (butterflies, interleave) =
            (job.kernel(write_butterflies, threads)?, job.kernel(write_interleave, threads)?);
        for piece in pieces(half, self.piece_len) {
            let dispatch = over(&butterflies, piece.clone())?.bind("powers", &self.powers);
            job.dispatch(dispatch.push("ops_first", piece.start).push("ops_shift", roots::BITS - x.len().ilog2()))?;
        }
        for part in &halves {
            self.run(job, part, half)?;
        }
        for piece in pieces(half, self.piece_len / 2) {
            let merged = self.scratch.slice(2 * piece.start..2 * piece.end)?;
            job.dispatch(over(&interleave, piece)?.bind("merged", &merged))?;
        }
        job.copy(&self.scratch.slice(..x.len())?, x)
    }
}

fn write_butterflies(threads: u32) -> Result<Module> {
    let b = Builder::new("ntt_butterflies", [threads, 1, 1]);
    let [low, high, powers] = ["low", "high", "powers"].map(|name| b.buffer::<Goldilocks>(name));
    let [first, shift] = ["ops_first", "ops_shift"].map(|name| b.push_constant::<u32>(name));
    let index = b.global_id().x();
    b.if_(index.lt(low.len()), || {
        let (x, y) = (low.get(index), high.get(index));
        low.set(index, x + y);
        high.set(index, (x - y) * roots::power(powers, (first + index) << shift, roots::LEVELS));
    });
    b.finish()
}

fn write_interleave(threads: u32) -> Result<Module> {
    let b = Builder::new("ntt_interleave", [threads, 1, 1]);
    let [low, high, merged] = ["low", "high", "merged"].map(|name| b.buffer::<u64>(name));
    let index = b.global_id().x();
    b.if_(index.lt(low.len()), || {
        merged.set(index * 2, low.get(index));
        merged.set(index * 2 + 1, high.get(index));
    });
    b.finish()
}
