//! Writes sums to C, four neighbours in a row at a time.

use std::array::from_fn;

use spirv_core::builder::{Builder, Ptr, Val, Vec4};

use super::block::{BUFFERS, Layout, Operands};
use crate::Element;

pub struct Output<'b, U> {
    operands: Operands<'b>,
    buffer: Access<'b, U>,
    accumulates: bool,
}

/// An array, read or written an element or four at a time.
pub enum Access<'b, T> {
    Scalars(Ptr<'b, [T]>),
    Quads(Ptr<'b, [Vec4<T>]>),
}

impl<'b, T: Element> Access<'b, T> {
    pub fn buffer(b: &'b Builder, name: &str, is_aligned: bool) -> Self {
        if is_aligned { Self::Quads(b.buffer(name)) } else { Self::Scalars(b.buffer(name)) }
    }
}

impl<'b, U: Element<Sum = f32>> Output<'b, U> {
    pub fn declare(layout: Layout, operands: Operands<'b>) -> Self {
        let buffer = Access::buffer(operands.k_start.builder(), BUFFERS[2], layout.is_aligned[2]);
        Self { operands, buffer, accumulates: layout.accumulates }
    }

    /// Writes those of `sums` that lie inside C. `column` is a multiple of four.
    pub fn store(&self, row: Val<'b, u32>, column: Val<'b, u32>, sums: Val<'b, Vec4<f32>>) {
        let (b, [m, n], sums) = (row.builder(), self.operands.sizes, sums.to_array());
        let index = self.operands.starts[2] + row * self.operands.pitches[2] + column;
        let finish = |sum: Val<'b, f32>, place: &dyn Fn() -> Ptr<'b, U>| {
            U::narrow(if self.accumulates { sum + U::widen(place().load()) } else { sum })
        };
        match self.buffer {
            Access::Quads(c) => b.if_(row.lt(m) & column.lt(n), || {
                let quad = c.at(index / 4);
                quad.store(from_fn::<_, 4, _>(|lane| finish(sums[lane], &|| quad.at(lane as u32))));
            }),
            Access::Scalars(c) => {
                for (sum, lane) in sums.into_iter().zip(0u32..) {
                    let place = || c.at(index + lane);
                    b.if_(row.lt(m) & (column + lane).lt(n), || place().store(finish(sum, &place)));
                }
            }
        }
    }
}
