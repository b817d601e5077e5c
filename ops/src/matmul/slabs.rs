//! A factor's way from its buffer, through workgroup memory, to cooperative matrices.
//!
//! Slabs of 16-bit numbers move as vectors of eight, and keep their layout, as a matrix can be loaded from either.

use spirv_core::builder::{CooperativeMatrix, Order, Ptr, Val, Vec4};

use super::patches::Tile;

/// The numbers in a vector.
pub const VECTOR: u32 = 8;

type Vector<'b> = Val<'b, Vec4<u32>>;

/// How much of the inner dimension a slab has.
pub fn depth(tile: Tile) -> u32 {
    4 * tile.unit[2]
}

/// The lines in a factor's slab and the vectors in each.
fn shape(tile: Tile, axis: usize, is_along_k: bool) -> [u32; 2] {
    if is_along_k { [tile.size()[axis], depth(tile) / VECTOR] } else { [depth(tile), tile.size()[axis] / VECTOR] }
}

/// The room that a slab takes. Each line has one vector of padding, which sends a matrix's lines to different banks.
pub fn vectors(tile: Tile, axis: usize, is_along_k: bool) -> u32 {
    let [lines, width] = shape(tile, axis, is_along_k);
    lines * (width + 1)
}

/// A factor whose rows are whole vectors.
#[derive(Clone, Copy)]
pub struct Source<'b> {
    pub buffer: Ptr<'b, [Vec4<u32>]>,
    /// 0 for A, whose other axis is m, and 1 for B.
    pub axis: usize,
    pub is_along_k: bool,
    /// Its first number, and the numbers between its rows.
    pub start: Val<'b, u32>,
    pub pitch: Val<'b, u32>,
    /// m or n.
    pub size: Val<'b, u32>,
}

pub struct Slabs<'b> {
    tile: Tile,
    source: Source<'b>,
    shares: Vec<Share<'b>>,
    shared: Ptr<'b, [Vec4<u32>]>,
    /// Where its slab starts in `shared`, and the vectors between its lines.
    origin: u32,
    pitch: u32,
}

/// A vector of each slab that this invocation moves.
struct Share<'b> {
    /// Its first k within the slab.
    k: Val<'b, u32>,
    /// Where it lies in workgroup memory, and where it would lie in the buffer for the slab at k = 0.
    slot: Val<'b, u32>,
    index: Val<'b, u32>,
}

impl<'b> Slabs<'b> {
    /// For the tile that starts at the row or column `corner`.
    pub fn declare(
        tile: Tile,
        source: Source<'b>,
        corner: Val<'b, u32>,
        shared: Ptr<'b, [Vec4<u32>]>,
        origin: u32,
    ) -> Self {
        let (b, [lines, width]) = (corner.builder(), shape(tile, source.axis, source.is_along_k));
        let (start, source_pitch, last) = (source.start / VECTOR, source.pitch / VECTOR, source.size - 1);
        let pitch = width + 1;
        let share = |first_line: u32| {
            // Where there are fewer vectors than invocations, several move the same one.
            let (line, place) = (b.local_index() / width % lines + first_line, b.local_index() % width);
            // What stands for a row or a column past the edge reaches only sums past the edge.
            let (k, index) = match source.is_along_k {
                true => (place * VECTOR, (corner + line).min(last) * source_pitch + place),
                false => (line, line * source_pitch + (corner / VECTOR + place).min(last / VECTOR)),
            };
            Share { k, slot: line * pitch + place + origin, index: start + index }
        };
        let shares = (0..lines).step_by((tile.threads() / width) as usize).map(share).collect();
        Self { tile, source, shares, shared, origin, pitch }
    }

    /// How far `k` moves an index of the buffer.
    fn offset(&self, k: Val<'b, u32>) -> Val<'b, u32> {
        if self.source.is_along_k { k / VECTOR } else { k * (self.source.pitch / VECTOR) }
    }

    /// The invocation's shares of the slab that starts at `k`.
    pub fn fetch(&self, k: Val<'b, u32>) -> Vec<Vector<'b>> {
        self.shares.iter().map(|share| self.source.buffer.get(share.index + self.offset(k))).collect()
    }

    /// The same with zeros after the first `count` values of k. A vector that reaches past those has zeros there.
    pub fn fetch_ragged(&self, k: Val<'b, u32>, count: Val<'b, u32>) -> Vec<Vector<'b>> {
        let read = |share: &Share<'b>| {
            let exists = share.k.lt(count);
            exists.select(self.source.buffer.get(exists.select(share.index + self.offset(k), 0)), 0u32)
        };
        self.shares.iter().map(read).collect()
    }

    pub fn stash(&self, vectors: &[Vector<'b>]) {
        for (share, &vector) in self.shares.iter().zip(vectors) {
            self.shared.set(share.slot, vector);
        }
    }

    /// The subgroup's matrices of this factor, from one `k` of the slab.
    pub fn fragments<F: CooperativeMatrix>(&self, k: Val<'b, u32>) -> Vec<Val<'b, F>> {
        let (tile, pitch, Source { axis, is_along_k, .. }) = (self.tile, self.pitch, self.source);
        let side = tile.unit[axis];
        let (step, of_k) = if is_along_k { (side * pitch, k / VECTOR) } else { (side / VECTOR, k * pitch) };
        let first = tile.place(k.builder())[axis] * (tile.patch * step) + (of_k + self.origin);
        let order = if is_along_k == (axis == 0) { Order::RowMajor } else { Order::ColumnMajor };
        (0..tile.patch).map(|matrix| self.shared.load_matrix(first + matrix * step, pitch, order)).collect()
    }
}
