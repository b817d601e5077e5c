//! The sums of a tile on the matrix units. Each subgroup holds a patch of them in cooperative matrices.

use spirv_core::builder::{Accumulator, Builder, Cooperative, Left, Order, Plain, Ptr, Right, Scalar, Val, Vec4};

use super::block::{Layout, Operands};
use super::output::Output;
use crate::Element;

/// The subgroups along each side of a tile.
const GRID: u32 = 2;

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

    pub fn threads(self) -> u32 {
        GRID * GRID * self.lanes
    }

    /// The first row and column of the workgroup's tile.
    pub fn corner(self, b: &Builder) -> [Val<'_, u32>; 2] {
        [b.workgroup_id().y() * self.size()[0], b.workgroup_id().x() * self.size()[1]]
    }

    /// The subgroup's place in the grid.
    pub fn place(self, b: &Builder) -> [Val<'_, u32>; 2] {
        [b.subgroup_id() / GRID % GRID, b.subgroup_id() % GRID]
    }

    /// The vectors between rows of sums on their way out.
    fn exit_pitch(self) -> u32 {
        self.size()[1] / 4 + 2
    }

    /// The vectors of workgroup memory that [`Patches::store`] needs.
    pub fn exit_vectors(self) -> u32 {
        GRID * self.unit[0] * self.exit_pitch()
    }
}

pub struct Patches<'b, const M: usize, const N: usize> {
    tile: Tile,
    rows: Vec<Vec<Ptr<'b, Cooperative<f32, Accumulator, M, N>>>>,
}

impl<'b, const M: usize, const N: usize> Patches<'b, M, N> {
    pub fn declare(b: &'b Builder, tile: Tile) -> Self {
        let row = |_| (0..tile.patch).map(|_| b.var(b.default())).collect();
        Self { tile, rows: (0..tile.patch).map(row).collect() }
    }

    /// Adds the product of a column of A's matrices and a row of B's.
    pub fn add_product<T: Scalar + Plain, const K: usize>(
        &self,
        of_a: &[Val<'b, Cooperative<T, Left, M, K>>],
        of_b: &[Val<'b, Cooperative<T, Right, K, N>>],
    ) {
        for (row, left) in self.rows.iter().zip(of_a) {
            for (sum, &right) in row.iter().zip(of_b) {
                sum.update(|sum| left.multiply_add(right, sum));
            }
        }
    }

    /// Writes the sums to C. They leave through `shared`, a row of matrices at a time, since only whole matrices can be
    /// stored.
    pub fn store<U: Element<Sum = f32>>(&self, layout: Layout, operands: Operands<'b>, shared: Ptr<'b, [Vec4<u32>]>) {
        let (b, tile) = (shared.builder(), self.tile);
        let (output, corner, [down, across]) = (Output::<U>::declare(layout, operands), tile.corner(b), tile.place(b));
        let (height, width, pitch) = (tile.unit[0], tile.size()[1] / 4, tile.exit_pitch());
        for (row, number) in self.rows.iter().zip(0u32..) {
            b.barrier();
            for (sum, column) in row.iter().zip(0u32..) {
                let first = down * (height * pitch) + (across * tile.patch + column) * (tile.unit[1] / 4);
                shared.store_matrix(first, pitch, Order::RowMajor, sum.load());
            }
            b.barrier();
            b.for_step(b.local_index(), GRID * height * width, tile.threads(), |index| {
                let (line, quad) = (index / width, index % width);
                let row = corner[0] + (line / height * tile.patch + number) * height + line % height;
                output.store(row, corner[1] + quad * 4, shared.get(line * pitch + quad).bitcast());
            });
        }
    }
}
