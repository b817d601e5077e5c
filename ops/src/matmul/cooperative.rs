//! A tile of a product on the matrix units. Each subgroup holds a patch of it in cooperative matrices.
//!
//! Slabs of 16-bit numbers move as vectors of eight, and keep their layout, as a matrix can be loaded from either. The
//! next slabs wait in registers while these are multiplied. The ragged slab comes first, so that the loop tests no
//! index. The sums leave through workgroup memory, since only whole matrices can be stored.

use spirv_core::builder::{
    Accumulator, Builder, Cooperative, CooperativeMatrix, Left, Memory, Order, Plain, Ptr, Right, Val, Vec4,
};
use spirv_core::{Module, Result};

use super::block::{BUFFERS, Layout, Operands};
use super::output::Output;
use crate::Element;

/// The numbers in a vector.
pub const VECTOR: u32 = 8;
/// The subgroups along each side of a tile.
const GRID: u32 = 2;

type Vector<'b> = Val<'b, Vec4<u32>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tile {
    /// m, n and k of the device's own product.
    pub unit: [u32; 3],
    /// The matrices along each side of a subgroup's patch.
    pub patch: u32,
    /// The size of a subgroup.
    pub lanes: u32,
}

impl Tile {
    /// Its rows and columns.
    pub fn size(self) -> [u32; 2] {
        [0, 1].map(|axis| GRID * self.patch * self.unit[axis])
    }

    /// How much of the inner dimension a slab has.
    fn depth(self) -> u32 {
        4 * self.unit[2]
    }

    pub fn threads(self) -> u32 {
        GRID * GRID * self.lanes
    }

    /// The lines in a factor's slab and the vectors in each.
    fn slab(self, axis: usize, is_along_k: bool) -> [u32; 2] {
        if is_along_k { [self.size()[axis], self.depth() / VECTOR] } else { [self.depth(), self.size()[axis] / VECTOR] }
    }

    /// Each line has one vector of padding, which sends a matrix's lines to different banks.
    fn slab_vectors(self, axis: usize, is_along_k: bool) -> u32 {
        let [lines, width] = self.slab(axis, is_along_k);
        lines * (width + 1)
    }

    /// The vectors between rows of sums on their way out.
    fn sums_pitch(self) -> u32 {
        self.size()[1] / 4 + 2
    }

    /// The bytes of workgroup memory that it needs.
    pub fn memory(self, is_along_k: [bool; 2]) -> u32 {
        let slabs = self.slab_vectors(0, is_along_k[0]) + self.slab_vectors(1, is_along_k[1]);
        16 * slabs.max(GRID * self.unit[0] * self.sums_pitch())
    }
}

/// The subgroup's place in the grid.
fn place(b: &Builder) -> [Val<'_, u32>; 2] {
    [b.subgroup_id() / GRID % GRID, b.subgroup_id() % GRID]
}

/// The products of cooperative matrices that a tile can be made of, from the best.
pub const UNITS: [[u32; 3]; 4] = [[16, 16, 16], [8, 16, 16], [8, 8, 16], [8, 8, 8]];

pub fn write<T: Element + Plain, U: Element<Sum = f32>>((tile, layout): (Tile, Layout)) -> Result<Module> {
    match tile.unit {
        [16, ..] => write_with::<T, U, 16, 16, 16>(tile, layout),
        [_, 16, _] => write_with::<T, U, 8, 16, 16>(tile, layout),
        [.., 16] => write_with::<T, U, 8, 8, 16>(tile, layout),
        _ => write_with::<T, U, 8, 8, 8>(tile, layout),
    }
}

fn write_with<T: Element + Plain, U: Element<Sum = f32>, const M: usize, const N: usize, const K: usize>(
    tile: Tile,
    layout: Layout,
) -> Result<Module> {
    let b = Builder::new("matmul", [tile.threads(), 1, 1]);
    let (operands, output_pitch) = (Operands::declare(&b), tile.sums_pitch());
    let corner = [b.workgroup_id().y() * tile.size()[0], b.workgroup_id().x() * tile.size()[1]];
    let shared = b.array::<Vec4<u32>>(Memory::Workgroup, "slabs", tile.memory(layout.is_along_k) / 16);
    let slabs = [0, 1].map(|axis| Slabs::declare(tile, layout, operands, axis, corner[axis], shared));
    let stash = |fetched: [Vec<_>; 2]| {
        slabs.iter().zip(fetched).for_each(|(slabs, vectors)| slabs.stash(&vectors));
        b.barrier();
    };

    let zero = b.default::<Cooperative<f32, Accumulator, M, N>>();
    let sums: Vec<Vec<_>> = (0..tile.patch).map(|_| (0..tile.patch).map(|_| b.var(zero)).collect()).collect();
    let multiply = || {
        for k in (0..tile.depth()).step_by(K) {
            let of_b = slabs[1].fragments::<Cooperative<T, Right, K, N>>(k);
            for (row, left) in sums.iter().zip(slabs[0].fragments::<Cooperative<T, Left, M, K>>(k)) {
                row.iter().zip(&of_b).for_each(|(sum, &right)| sum.update(|sum| left.multiply_add(right, sum)));
            }
        }
    };

    let ragged = (operands.k_end - operands.k_start - 1) % tile.depth() + 1;
    let whole_end = operands.k_end - ragged;
    stash(slabs.each_ref().map(|slabs| slabs.fetch_ragged(whole_end, ragged)));
    b.for_step(operands.k_start, whole_end, tile.depth(), |k| {
        let fetched = slabs.each_ref().map(|slabs| slabs.fetch(k));
        multiply();
        b.barrier();
        stash(fetched);
    });
    multiply();

    // Each subgroup gives up one row of its matrices at a time.
    let (output, [down, across]) = (Output::<U>::declare(layout, operands), place(&b));
    let (height, width) = (tile.unit[0], tile.size()[1] / 4);
    for (row, number) in sums.iter().zip(0u32..) {
        b.barrier();
        for (sum, column) in row.iter().zip(0u32..) {
            let first = down * (height * output_pitch) + (across * tile.patch + column) * (tile.unit[1] / 4);
            shared.store_matrix(first, output_pitch, Order::RowMajor, sum.load());
        }
        b.barrier();
        b.for_step(b.local_index(), GRID * height * width, tile.threads(), |index| {
            let (line, quad) = (index / width, index % width);
            let row = corner[0] + (line / height * tile.patch + number) * height + line % height;
            output.store(row, corner[1] + quad * 4, shared.get(line * output_pitch + quad).bitcast());
        });
    }
    b.finish()
}

/// One factor's way from its buffer to the subgroups' fragments.
struct Slabs<'b> {
    tile: Tile,
    /// 0 for A, whose other axis is m, and 1 for B.
    axis: usize,
    is_along_k: bool,
    source: Ptr<'b, [Vec4<u32>]>,
    /// The vectors between its rows.
    source_pitch: Val<'b, u32>,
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
    fn declare(
        tile: Tile,
        layout: Layout,
        operands: Operands<'b>,
        axis: usize,
        corner: Val<'b, u32>,
        shared: Ptr<'b, [Vec4<u32>]>,
    ) -> Self {
        let (b, is_along_k) = (corner.builder(), layout.is_along_k[axis]);
        let (start, source_pitch) = (operands.starts[axis] / VECTOR, operands.pitches[axis] / VECTOR);
        let ([lines, width], last) = (tile.slab(axis, is_along_k), operands.sizes[axis] - 1);
        let (origin, pitch) = (axis as u32 * tile.slab_vectors(0, layout.is_along_k[0]), width + 1);
        let share = |first_line: u32| {
            // Where there are fewer vectors than invocations, several move the same one.
            let (line, place) = (b.local_index() / width % lines + first_line, b.local_index() % width);
            // What stands for a row or a column past the edge reaches only sums past the edge.
            let (k, index) = match is_along_k {
                true => (place * VECTOR, (corner + line).min(last) * source_pitch + place),
                false => (line, line * source_pitch + (corner / VECTOR + place).min(last / VECTOR)),
            };
            Share { k, slot: line * pitch + place + origin, index: start + index }
        };
        let shares = (0..lines).step_by((tile.threads() / width) as usize).map(share).collect();
        Self { tile, axis, is_along_k, source: b.buffer(BUFFERS[axis]), source_pitch, shares, shared, origin, pitch }
    }

    /// How far `k` moves an index of the buffer.
    fn offset(&self, k: Val<'b, u32>) -> Val<'b, u32> {
        if self.is_along_k { k / VECTOR } else { k * self.source_pitch }
    }

    /// The invocation's shares of the slab that starts at `k`.
    fn fetch(&self, k: Val<'b, u32>) -> Vec<Vector<'b>> {
        self.shares.iter().map(|share| self.source.get(share.index + self.offset(k))).collect()
    }

    /// The same with zeros after the first `count` values of k. A vector that reaches past those has zeros there.
    fn fetch_ragged(&self, k: Val<'b, u32>, count: Val<'b, u32>) -> Vec<Vector<'b>> {
        let read = |share: &Share<'b>| {
            let exists = share.k.lt(count);
            exists.select(self.source.get(exists.select(share.index + self.offset(k), 0)), 0u32)
        };
        self.shares.iter().map(read).collect()
    }

    fn stash(&self, vectors: &[Vector<'b>]) {
        for (share, &vector) in self.shares.iter().zip(vectors) {
            self.shared.set(share.slot, vector);
        }
    }

    /// The subgroup's matrices of this factor, from one `k` of the slab.
    fn fragments<F: CooperativeMatrix>(&self, k: u32) -> Vec<Val<'b, F>> {
        let (tile, pitch, side) = (self.tile, self.pitch, self.tile.unit[self.axis]);
        let (step, of_k) = if self.is_along_k { (side * pitch, k / VECTOR) } else { (side / VECTOR, k * pitch) };
        let first = place(self.shared.builder())[self.axis] * (tile.patch * step) + (self.origin + of_k);
        let order = if self.is_along_k == (self.axis == 0) { Order::RowMajor } else { Order::ColumnMajor };
        (0..tile.patch).map(|matrix| self.shared.load_matrix(first + matrix * step, pitch, order)).collect()
    }
}
