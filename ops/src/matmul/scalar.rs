//! A tile of a product by ordinary arithmetic. Each invocation holds up to 8 × 8 sums.
//!
//! Both levels of memory are read a step ahead: the next slabs of A and B while these are multiplied, and the next
//! fragments of a slab likewise. The ragged slab comes first, so that the loop tests no index.

use std::array::from_fn;

use spirv_core::builder::{Builder, Memory, Val, Vec4};
use spirv_core::{Module, Result};

use super::block::{BUFFERS, Layout, Operands};
use super::output::{Access, Output};
use crate::Element;

type Quad<'b> = Val<'b, Vec4<f32>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tile {
    /// Its rows and columns.
    size: [u32; 2],
    /// How much of the inner dimension a slab has.
    depth: u32,
    /// An invocation's rows and columns, in fours.
    quads: [u32; 2],
}

impl Tile {
    pub const fn new(size: [u32; 2], depth: u32, quads: [u32; 2]) -> Self {
        Self { size, depth, quads }
    }

    pub fn size(self) -> [u32; 2] {
        self.size
    }

    /// The invocations along m and n.
    fn grid(self) -> [u32; 2] {
        [0, 1].map(|axis| self.size[axis] / 4 / self.quads[axis])
    }

    pub fn threads(self) -> u32 {
        self.grid().iter().product()
    }

    /// The most bytes of workgroup memory that it needs.
    pub fn memory(self) -> u32 {
        self.size.iter().map(|side| 2 * self.depth * (side + 4) * 4).sum()
    }

    /// The invocation's place in the grid. A run of 32 covers a compact patch, which reads the fewest fragments.
    fn place(self, b: &Builder) -> [Val<'_, u32>; 2] {
        let [height, width] = self.grid();
        let patch_width = width.min(8).max(32 / height);
        let (patch, lane, patches) = (b.local_index() / 32, b.local_index() % 32, width / patch_width);
        [patch / patches * (32 / patch_width) + lane / patch_width, patch % patches * patch_width + lane % patch_width]
    }
}

pub fn write<T: Element<Sum = f32>, U: Element<Sum = f32>>((tile, layout): (Tile, Layout)) -> Result<Module> {
    let b = Builder::new("matmul", [tile.threads(), 1, 1]);
    let operands = Operands::declare(&b);
    let corner = [b.workgroup_id().y() * tile.size[0], b.workgroup_id().x() * tile.size[1]];
    let slabs = [0, 1].map(|axis| Slabs::<T>::declare(tile, layout, operands, axis, corner[axis]));
    let fragments = |half, k| slabs.each_ref().map(|slabs| slabs.fragments(half, k));
    let stash = |half, fetched: [Vec<_>; 2]| {
        slabs.iter().zip(fetched).for_each(|(slabs, quads)| slabs.stash(half, &quads));
        b.barrier();
    };

    // The quads of each of the invocation's rows.
    let declare_row = |_| (0..tile.quads[1]).map(|_| b.var(b.default::<Vec4<f32>>())).collect::<Vec<_>>();
    let sums: Vec<_> = (0..4 * tile.quads[0]).map(declare_row).collect();
    let multiply = |[of_a, of_b]: [Vec<Quad>; 2]| {
        for (row, factor) in sums.iter().zip(of_a.iter().flat_map(|quad| quad.to_array())) {
            row.iter().zip(&of_b).for_each(|(sum, &quad)| sum.update(|sum| sum + quad * factor.splat::<4>()));
        }
    };

    let ragged = (operands.k_end - operands.k_start - 1) % tile.depth + 1;
    stash(b.default(), slabs.each_ref().map(|slabs| slabs.fetch_ragged(operands.k_start, ragged)));
    let carried = fragments(b.default(), 0).map(|quads| quads.into_iter().map(|quad| b.var(quad)).collect::<Vec<_>>());
    // Multiplies all but the last fragments of a slab, and gives those.
    let all_but_last = |half| {
        let mut current = carried.each_ref().map(|quads| quads.iter().map(|quad| quad.load()).collect());
        for k in 1..tile.depth {
            multiply(std::mem::replace(&mut current, fragments(half, k)));
        }
        current
    };
    let (next_k, last_half) = (b.var(operands.k_start + ragged), b.var(0u32));
    b.loop_(|| {
        // Two steps at a turn make the half of workgroup memory that each uses a constant.
        for half in [0u32, 1].map(|half| b.constant(half)) {
            let k = next_k.load();
            b.if_(k.ge(operands.k_end), || b.break_());
            let fetched = slabs.each_ref().map(|slabs| slabs.fetch(k));
            let last = all_but_last(half);
            stash(half ^ 1, fetched);
            let first = fragments(half ^ 1, 0);
            multiply(last);
            carried.iter().flatten().zip(first.concat()).for_each(|(variable, quad)| variable.store(quad));
            next_k.store(k + tile.depth);
            last_half.store(half ^ 1);
        }
    });
    multiply(all_but_last(last_half.load() % 2));

    let output = Output::<U>::declare(layout, operands);
    let position = |axis: usize, quad: u32| corner[axis] + tile.place(&b)[axis] * 4 + quad * tile.grid()[axis] * 4;
    for (quads, row) in sums.iter().zip(0u32..) {
        for (sum, quad) in quads.iter().zip(0..) {
            output.store(position(0, row / 4) + row % 4, position(1, quad), sum.load());
        }
    }
    b.finish()
}

/// One factor's way from its buffer to the invocations' fragments.
struct Slabs<'b, T> {
    tile: Tile,
    /// 0 for A, whose other axis is m, and 1 for B.
    axis: usize,
    source: Access<'b, T>,
    /// How far an index of the buffer moves with k, unless its quads run along k.
    k_stride: Option<Val<'b, u32>>,
    shares: Vec<Share<'b>>,
    /// Two slabs, each with a line for each k. A quad that was read along k is stored as scalars in four lines.
    shared: Access<'b, f32>,
    /// The quads in a line.
    pitch: u32,
}

/// Four elements of each slab that this invocation moves.
struct Share<'b> {
    /// The first one's k within the slab, and its place in that line of `shared`.
    k: Val<'b, u32>,
    place: Val<'b, u32>,
    /// Where each, or the quad as a whole, would lie in the buffer for the slab at k = 0.
    indices: [Val<'b, u32>; 4],
}

impl<'b, T: Element<Sum = f32>> Slabs<'b, T> {
    fn declare(tile: Tile, layout: Layout, operands: Operands<'b>, axis: usize, corner: Val<'b, u32>) -> Self {
        let b = corner.builder();
        let (size, start, pitch) = (operands.sizes[axis], operands.starts[axis], operands.pitches[axis]);
        let (is_along_k, is_aligned) = (layout.is_along_k[axis], layout.is_aligned[axis]);
        let (depth, width) = (tile.depth, tile.size[axis] / 4);
        // What stands for a row or a column past the edge reaches only sums past the edge.
        let clamp = |offset: Val<'b, u32>| (corner + offset).min(size - 1);
        let share = |turn: u32| {
            // Where there are fewer shares than invocations, several move the same one.
            let number = (b.local_index() + turn * tile.threads()) % (depth * width);
            let (k, place) = match (is_along_k, is_aligned) {
                (true, true) => (number % (depth / 4) * 4, number / (depth / 4)),
                (true, false) => (number % depth, number / depth),
                (false, _) => (number / width, number % width),
            };
            let index = |lane: usize| match (is_along_k, is_aligned) {
                (true, true) => (start + clamp(place) * pitch) / 4 + k / 4,
                (true, false) => start + clamp(place * 4 + lane as u32) * pitch + k,
                (false, true) => (start + clamp(place * 4)) / 4 + k * (pitch / 4),
                (false, false) => start + clamp(place * 4 + lane as u32) + k * pitch,
            };
            Share { k, place, indices: from_fn(index) }
        };
        let k_stride = match (is_along_k, is_aligned) {
            (true, true) => None,
            (true, false) => Some(b.constant(1u32)),
            (false, true) => Some(pitch / 4),
            (false, false) => Some(pitch),
        };
        // The padding sends the stores of neighbours along k to different banks.
        let (name, line) = (format!("{}_slabs", BUFFERS[axis]), width + u32::from(is_along_k));
        let shared = match k_stride {
            Some(_) => Access::Quads(b.array(Memory::Workgroup, &name, 2 * depth * line)),
            None => Access::Scalars(b.array(Memory::Workgroup, &name, 2 * depth * line * 4)),
        };
        let shares = (0..(depth * width).div_ceil(tile.threads())).map(share).collect();
        Self { tile, axis, source: Access::buffer(b, BUFFERS[axis], is_aligned), k_stride, shares, shared, pitch: line }
    }

    /// How far `k` moves an index of the buffer.
    fn offset(&self, k: Val<'b, u32>) -> Val<'b, u32> {
        self.k_stride.map_or_else(|| k / 4, |stride| k * stride)
    }

    fn read(&self, share: &Share<'b>, offset: Val<'b, u32>) -> Quad<'b> {
        let elements = match self.source {
            Access::Scalars(buffer) => share.indices.map(|index| buffer.get(index + offset)),
            Access::Quads(buffer) => buffer.get(share.indices[0] + offset).to_array(),
        };
        offset.builder().val(elements.map(T::widen))
    }

    /// The invocation's shares of the slab that starts at `k`.
    fn fetch(&self, k: Val<'b, u32>) -> Vec<Quad<'b>> {
        self.shares.iter().map(|share| self.read(share, self.offset(k))).collect()
    }

    /// The same with zeros after the first `count` values of k.
    fn fetch_ragged(&self, k: Val<'b, u32>, count: Val<'b, u32>) -> Vec<Quad<'b>> {
        let read = |share: &Share<'b>| {
            let exists = share.k.lt(count);
            let quad = self.read(share, self.offset(k) - exists.select(0u32, self.offset(share.k)));
            exists.select(quad, 0f32)
        };
        self.shares.iter().map(read).collect()
    }

    fn stash(&self, half: Val<'b, u32>, quads: &[Quad<'b>]) {
        for (share, &quad) in self.shares.iter().zip(quads) {
            let line = share.k * self.pitch + half * (self.tile.depth * self.pitch);
            match self.shared {
                Access::Quads(shared) => shared.set(line + share.place, quad),
                Access::Scalars(shared) => {
                    for (element, lane) in quad.to_array().into_iter().zip(0u32..) {
                        shared.set((line + lane * self.pitch) * 4 + share.place, element);
                    }
                }
            }
        }
    }

    /// The invocation's rows of A or columns of B, at one `k` of a slab.
    fn fragments(&self, half: Val<'b, u32>, k: u32) -> Vec<Quad<'b>> {
        let b = half.builder();
        let first = self.tile.place(b)[self.axis] + half * (self.tile.depth * self.pitch);
        let read = |quad: u32| {
            let offset = k * self.pitch + quad * self.tile.grid()[self.axis];
            match self.shared {
                Access::Quads(shared) => shared.get(first + offset),
                // A driver joins these four loads.
                Access::Scalars(shared) => b.val([0, 1, 2, 3].map(|lane| shared.get(first * 4 + (offset * 4 + lane)))),
            }
        };
        (0..self.tile.quads[self.axis]).map(read).collect()
    }
}
