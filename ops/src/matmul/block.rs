//! A part of a product whose three operands each fit in a binding, and how a kernel is told of it.

use bytemuck::Pod;
use spirv_core::builder::{Builder, Val, Vec3};
use spirv_core::{Buffer, Dispatch, Result};

use super::plan::Plan;
use super::slabs::VECTOR;
use super::{Shape, padding};
use crate::job::Job;

/// The axes of a product.
const BATCH: usize = 0;
const M: usize = 1;
const N: usize = 2;
const K: usize = 3;

/// Long axes are cut at a multiple of this, which keeps tiles whole and rows aligned.
const GRAIN: usize = 256;

#[derive(Clone, Copy)]
pub struct Block {
    /// The batch, m, n and k.
    pub extents: [usize; 4],
    /// A, B and C.
    views: [View; 3],
    /// Whether C already holds the sums over a lower part of k.
    pub accumulates: bool,
}

/// Where an operand's elements lie in its buffer.
#[derive(Clone, Copy)]
struct View {
    start: usize,
    /// Zero along the axis that it lacks.
    strides: [usize; 4],
    /// The axis along which its rows run, and that along which they follow each other.
    along: usize,
    across: usize,
    /// The zeros after each row that a kernel may read.
    padding: usize,
}

/// What a kernel is specialized for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout {
    pub is_along_k: [bool; 2],
    /// For each operand, whether its rows start and end at multiples of a vector's length.
    pub is_aligned: [bool; 3],
    pub accumulates: bool,
}

impl View {
    fn dense(extents: [usize; 4], [across, along]: [usize; 2]) -> Self {
        let mut strides = [0; 4];
        (strides[BATCH], strides[across], strides[along]) = (extents[across] * extents[along], extents[along], 1);
        Self { start: 0, strides, along, across, padding: 0 }
    }

    /// The elements from the first to the last.
    fn span(&self, extents: [usize; 4]) -> usize {
        1 + self.padding + extents.iter().zip(self.strides).map(|(extent, stride)| (extent - 1) * stride).sum::<usize>()
    }
}

impl Block {
    /// The whole of a product in which no size is zero.
    pub fn new(Shape { sizes: [m, n, k], batch, is_transposed }: Shape) -> Self {
        let extents = [batch, m, n, k];
        let a = if is_transposed[0] { [K, M] } else { [M, K] };
        let b = if is_transposed[1] { [N, K] } else { [K, N] };
        Self { extents, views: [a, b, [M, N]].map(|axes| View::dense(extents, axes)), accumulates: false }
    }

    /// Blocks in which each operand spans at most `capacity` elements, in the order in which they must run.
    pub fn cut(self, capacity: usize) -> Vec<Self> {
        let too_long = self.views.iter().find(|view| view.span(self.extents) > capacity);
        let outermost = |view: &View| [BATCH, view.across, view.along].into_iter().find(|&axis| self.extents[axis] > 1);
        let Some(axis) = too_long.and_then(outermost) else { return vec![self] };
        let half = self.extents[axis] / 2;
        let middle = if half > GRAIN { half / GRAIN * GRAIN } else { half };

        let (mut low, mut high) = (self, self);
        (low.extents[axis], high.extents[axis]) = (middle, self.extents[axis] - middle);
        for view in &mut high.views {
            view.start += middle * view.strides[axis];
        }
        high.accumulates |= axis == K;
        [low.cut(capacity), high.cut(capacity)].concat()
    }

    /// For A and B, whether their rows run along k.
    pub fn is_along_k(&self) -> [bool; 2] {
        [0, 1].map(|factor| self.views[factor].along == K)
    }

    /// For a kernel that reads its factors in vectors of this length, and writes four results at a time.
    pub fn layout(&self, vector: usize) -> Layout {
        let is_aligned = |(view, vector): (View, usize)| {
            [view.start, view.strides[view.across], self.extents[view.along]].iter().all(|it| it.is_multiple_of(vector))
        };
        Layout {
            is_along_k: self.is_along_k(),
            is_aligned: [(self.views[0], vector), (self.views[1], vector), (self.views[2], 4)].map(is_aligned),
            accumulates: self.accumulates,
        }
    }

    /// Copies a factor so that its rows are whole vectors, filled up with zeros. The block then refers to the copy.
    pub fn pad<T: Pod>(&mut self, job: &mut Job, factor: usize, buffer: &Buffer<T>) -> Result<Buffer<T>> {
        let View { along, across, .. } = self.views[factor];
        let (width, mut extents) = (self.extents[along], self.extents);
        extents[along] = width.next_multiple_of(VECTOR as usize);
        let padded = job.scratch(extents[BATCH] * extents[across] * extents[along])?;
        let dispatch = self.bind_operand(job, padding::load(job)?.dispatch(), factor, buffer, 0, padding::SOURCE)?;
        job.dispatch(padding::complete(dispatch, [extents[across], width], &padded))?;
        self.views[factor] = View { padding: extents[along] - width, ..View::dense(extents, [across, along]) };
        Ok(padded)
    }

    /// Gives a dispatch all that [`Operands::declare`] asks for. With several parts, `c` holds a product for each.
    pub fn bind<T: Pod, U: Pod>(
        &self,
        job: &Job,
        dispatch: Dispatch,
        [a, b]: [&Buffer<T>; 2],
        c: &Buffer<U>,
        plan: Plan,
    ) -> Result<Dispatch> {
        let [batch, m, n, k] = self.extents;
        let part_stride = c.len() / plan.parts;
        let dispatch = self.bind_operand(job, dispatch, 0, a, 0, [BUFFERS[0], PLACES[0]])?;
        let dispatch = self.bind_operand(job, dispatch, 1, b, 0, [BUFFERS[1], PLACES[1]])?;
        let dispatch =
            self.bind_operand(job, dispatch, 2, c, (plan.parts - 1) * part_stride, [BUFFERS[2], PLACES[2]])?;
        let parts = if plan.parts == 1 { [1, k, 0] } else { [plan.parts, plan.part_len, part_stride] };
        let [rows, columns] = plan.tile.size();
        let sizes = dispatch.push_values("ops_sizes", [m, n, k]).push_values("ops_parts", parts);
        Ok(sizes.groups([n.div_ceil(columns), m.div_ceil(rows), batch * plan.parts]))
    }

    fn bind_operand<T: Pod>(
        &self,
        job: &Job,
        dispatch: Dispatch,
        operand: usize,
        buffer: &Buffer<T>,
        extra: usize,
        names: [&str; 2],
    ) -> Result<Dispatch> {
        let view = self.views[operand];
        let skipped = view.start % job.alignment();
        let range = buffer.slice(view.start - skipped..view.start + view.span(self.extents) + extra)?;
        // A stride that is never taken need not fit in a word.
        let stride = |axis: usize| if self.extents[axis] > 1 { view.strides[axis] } else { 0 };
        let place = [skipped, stride(BATCH), stride(view.across)];
        Ok(dispatch.bind_bytes(names[0], &range).push_values(names[1], place))
    }
}

pub const BUFFERS: [&str; 3] = ["a", "b", "c"];
const PLACES: [&str; 3] = ["ops_a", "ops_b", "ops_c"];

/// The product that a workgroup has a tile of.
#[derive(Clone, Copy)]
pub struct Operands<'b> {
    /// m and n.
    pub sizes: [Val<'b, u32>; 2],
    /// Its part of the inner dimension, which is not empty.
    pub k_start: Val<'b, u32>,
    pub k_end: Val<'b, u32>,
    /// For each operand, its first element and the distance between its rows.
    pub starts: [Val<'b, u32>; 3],
    pub pitches: [Val<'b, u32>; 3],
}

impl<'b> Operands<'b> {
    pub fn declare(b: &'b Builder) -> Self {
        let triple = |name| b.push_constant::<Vec3<u32>>(name).to_array();
        let ([m, n, k], [parts, part_len, part_stride]) = (triple("ops_sizes"), triple("ops_parts"));
        let (product, part) = (b.workgroup_id().z() / parts, b.workgroup_id().z() % parts);
        let places = PLACES.map(triple);
        let mut starts = places.map(|[start, stride, _]| start + product * stride);
        starts[2] += part * part_stride;
        let k_start = part * part_len;
        let k_end = k_start + part_len.min(k - k_start);
        Self { sizes: [m, n], k_start, k_end, starts, pitches: places.map(|[.., pitch]| pitch) }
    }
}
