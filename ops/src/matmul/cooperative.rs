//! A tile of a product on the matrix units, whose factors pass through workgroup memory.
//!
//! The next slabs wait in registers while these are multiplied. The ragged slab comes first, so that the loop tests no
//! index.

use spirv_core::builder::{Builder, Cooperative, Left, Memory, Plain, Right, Vec4};
use spirv_core::{Module, Result};

use super::block::{BUFFERS, Layout, Operands};
use super::patches::{Patches, Tile};
use super::slabs::{self, Slabs, Source};
use crate::Element;

/// The products of cooperative matrices that a tile can be made of, from the best.
pub const UNITS: [[u32; 3]; 4] = [[16, 16, 16], [8, 16, 16], [8, 8, 16], [8, 8, 8]];

/// The bytes of workgroup memory that the kernel needs.
pub fn memory(tile: Tile, is_along_k: [bool; 2]) -> u32 {
    let slabs = slabs::vectors(tile, 0, is_along_k[0]) + slabs::vectors(tile, 1, is_along_k[1]);
    16 * slabs.max(tile.exit_vectors())
}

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
    let (operands, corner, depth) = (Operands::declare(&b), tile.corner(&b), slabs::depth(tile));
    let shared = b.array::<Vec4<u32>>(Memory::Workgroup, "slabs", memory(tile, layout.is_along_k) / 16);
    let slabs = [0, 1].map(|axis| {
        let source = Source {
            buffer: b.buffer(BUFFERS[axis]),
            axis,
            is_along_k: layout.is_along_k[axis],
            start: operands.starts[axis],
            pitch: operands.pitches[axis],
            size: operands.sizes[axis],
        };
        let origin = axis as u32 * slabs::vectors(tile, 0, layout.is_along_k[0]);
        Slabs::declare(tile, source, corner[axis], shared, origin)
    });
    let stash = |fetched: [Vec<_>; 2]| {
        slabs.iter().zip(fetched).for_each(|(slabs, vectors)| slabs.stash(&vectors));
        b.barrier();
    };

    let patches = Patches::<M, N>::declare(&b, tile);
    let multiply = || {
        for k in (0..depth).step_by(K).map(|k| b.constant(k)) {
            let of_b = slabs[1].fragments::<Cooperative<T, Right, K, N>>(k);
            patches.add_product(&slabs[0].fragments::<Cooperative<T, Left, M, K>>(k), &of_b);
        }
    };

    let ragged = (operands.k_end - operands.k_start - 1) % depth + 1;
    let whole_end = operands.k_end - ragged;
    stash(slabs.each_ref().map(|slabs| slabs.fetch_ragged(whole_end, ragged)));
    b.for_step(operands.k_start, whole_end, depth, |k| {
        let fetched = slabs.each_ref().map(|slabs| slabs.fetch(k));
        multiply();
        b.barrier();
        stash(fetched);
    });
    multiply();
    patches.store::<U>(layout, operands, shared);
    b.finish()
}
