//! Copies matrices of 16-bit numbers so that each row is whole vectors. That costs less than multiplying without them.

use std::array::from_fn;

use bytemuck::Pod;
use spirv_core::builder::{Builder, Vec2, Vec3, Vec4};
use spirv_core::{Buffer, Dispatch, Kernel, Module, Result};

use super::slabs::VECTOR;
use crate::job::Job;

/// The names of the buffer that is copied, and of its start and its strides.
pub const SOURCE: [&str; 2] = ["source", "ops_source"];

pub fn load(job: &Job) -> Result<Kernel> {
    job.kernel(write, job.threads(256))
}

/// `size` is the rows of a matrix, and their length before they are padded.
pub fn complete<T: Pod>(dispatch: Dispatch, size: [usize; 2], padded: &Buffer<T>) -> Dispatch {
    dispatch.bind_bytes("padded", padded).push_values("ops_size", size).threads(padded.len() / VECTOR as usize)
}

fn write(threads: u32) -> Result<Module> {
    let b = Builder::new("pad_rows", [threads, 1, 1]);
    let (source, padded) = (b.buffer::<u16>(SOURCE[0]), b.buffer::<Vec4<u32>>("padded"));
    let [start, matrix_stride, pitch] = b.push_constant::<Vec3<u32>>(SOURCE[1]).to_array();
    let [rows, width] = b.push_constant::<Vec2<u32>>("ops_size").to_array();
    let (index, vectors) = (b.global_id().x(), (width + (VECTOR - 1)) / VECTOR);
    b.if_(index.lt(padded.len()), || {
        let (row, first) = (index / vectors, index % vectors * VECTOR);
        let row_start = start + row / rows * matrix_stride + row % rows * pitch;
        let number = |lane: usize| {
            let column = first + lane as u32;
            column.lt(width).select(source.get(row_start + column.min(width - 1)).cast::<u32>(), 0)
        };
        padded.set(index, from_fn::<_, 4, _>(|word| number(2 * word) | number(2 * word + 1) << 16));
    });
    b.finish()
}
