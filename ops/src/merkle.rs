//! A Merkle root, a level of the tree to a dispatch.

use spirv_core::builder::{Builder, Goldilocks};
use spirv_core::nox::Hasher;
use spirv_core::{Buffer, Kernel, Module, Result};

use crate::Queue;
use crate::job::{self, Job};

/// The field elements in a digest.
const DIGEST: usize = 4;
/// The most atoms that are hashed at once, which bounds the temporaries.
const MAX_ATOMS: usize = 1 << 21;
const THREADS: u32 = 64;

/// Leaves in `root`, which has four elements, the Merkle root of `x`: rows of `width` Goldilocks elements each.
///
/// Neighbours in a row are paired, level by level, and one that is left over moves up as it is. The rows are then
/// paired in the same way. The root is nox's digest of the noun that results: for three rows of two, that of
/// `[[[a b] [c d]] [e f]]`. Any `u64` stands for its residue. An empty `x` is an error, as it is no noun.
pub fn merkle_root<Q: Queue>(queue: Q, x: &Buffer<u64>, width: usize, root: &Buffer<u64>) -> Result<Q::Output> {
    job::run(queue, "merkle_root", |job| {
        job.reads("x", x, x.len())?;
        job.writes("root", root, DIGEST)?;
        if x.is_empty() {
            return Err(job.mistake("`x` is empty, so it has no root"));
        }
        if !x.len().is_multiple_of(width) {
            return Err(job.mistake(format_args!("the length of `x`, {}, is not whole rows of {width}", x.len())));
        }
        let threads = job.threads(THREADS);
        let capacity = x.len().min(MAX_ATOMS).min(job.capacity(8 * DIGEST)).max(2);
        let tree = Tree {
            atoms: job.kernel(write_atoms, threads)?,
            pairs: job.kernel(write_pairs, threads)?,
            levels: [job.scratch(DIGEST * capacity)?, job.scratch(DIGEST * capacity)?],
            capacity,
        };
        tree.digest(job, x, width, root)
    })
}

struct Tree {
    atoms: Kernel,
    pairs: Kernel,
    /// Two levels of digests, which take turns.
    levels: [Buffer<u64>; 2],
    /// The digests in each.
    capacity: usize,
}

impl Tree {
    fn digest(&self, job: &mut Job, x: &Buffer<u64>, width: usize, root: &Buffer<u64>) -> Result<()> {
        let (rows, level) = (x.len() / width, &self.levels[0]);
        if x.len() <= self.capacity {
            // The other level is free until the atoms are hashed, and unlike `x` it can be bound.
            let atoms = self.levels[1].slice(..x.len())?;
            job.copy(x, &atoms)?;
            job.dispatch(self.atoms.bind("x", &atoms).bind("digests", level).threads(x.len()))?;
            return self.pair_up(job, rows, width, root);
        }
        // The root's head is a full tree.
        let half = |count: usize| count.next_power_of_two() / 2;
        let middle = if rows > 1 { half(rows) * width } else { half(width) };
        let children = job.scratch(2 * DIGEST)?;
        for (part, digest) in [(0..middle, 0..DIGEST), (middle..x.len(), DIGEST..2 * DIGEST)] {
            self.digest(job, &x.slice(part.clone())?, width.min(part.len()), &children.slice(digest)?)?;
        }
        job.copy(&children, &level.slice(..2 * DIGEST)?)?;
        self.pair_up(job, 1, 2, root)
    }

    /// Goes from the digests in the first level to their root.
    fn pair_up(&self, job: &mut Job, rows: usize, width: usize, root: &Buffer<u64>) -> Result<()> {
        let [mut below, mut above] = self.levels.each_ref();
        for (rows, mut width) in [(rows, width), (1, rows)] {
            while width > 1 {
                let count = rows * width.div_ceil(2);
                let buffers = self.pairs.bind("below", below).bind("above", above);
                job.dispatch(buffers.push("ops_width", width).push("ops_len", count).threads(count))?;
                (below, above, width) = (above, below, width.div_ceil(2));
            }
        }
        job.copy(&below.slice(..DIGEST)?, root)
    }
}

fn write_atoms(threads: u32) -> Result<Module> {
    let b = Builder::new("hash_atoms", [threads, 1, 1]);
    let (x, digests) = (b.buffer::<Goldilocks>("x"), b.buffer::<[Goldilocks; DIGEST]>("digests"));
    let (hasher, index) = (Hasher::new(&b), b.global_id().x());
    b.if_(index.lt(x.len()), || digests.set(index, hasher.atom(x.get(index))));
    b.finish()
}

fn write_pairs(threads: u32) -> Result<Module> {
    let b = Builder::new("hash_pairs", [threads, 1, 1]);
    let [below, above] = ["below", "above"].map(|name| b.buffer::<[Goldilocks; DIGEST]>(name));
    let [width, len] = ["ops_width", "ops_len"].map(|name| b.push_constant::<u32>(name));
    let (hasher, index) = (Hasher::new(&b), b.global_id().x());
    b.if_(index.lt(len), || {
        let pairs = (width + 1) / 2;
        let column = index % pairs * 2;
        let head = index / pairs * width + column;
        let read = |index| [0, 1, 2, 3].map(|lane| below.at(index).get(lane));
        above.set(index, b.if_else((column + 1).lt(width), || hasher.cell(read(head), read(head + 1)), || read(head)));
    });
    b.finish()
}
