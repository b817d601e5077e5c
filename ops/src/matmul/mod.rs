//! Matrix products. `block` cuts a product until its operands can be bound, `plan` picks a tile for it, and a workgroup
//! computes one tile.

mod block;
mod cooperative;
mod output;
mod padding;
mod patches;
mod plan;
mod scalar;
mod shape;
mod slabs;
mod total;

use half::{bf16, f16};
use spirv_core::builder::Plain;
use spirv_core::{Buffer, Result, ScalarType};

use self::block::Block;
use self::plan::{Plan, Tile};
pub use self::shape::Shape;
use crate::job::{self, Job};
use crate::{Element, Queue};

/// A type whose matrices can be multiplied into one of `U`: `f32` into itself, and `f16` or `bf16` into itself or `f32`.
pub trait Factor<U>: Element<Sum = f32> + Plain {}
impl Factor<f32> for f32 {}
impl Factor<f32> for f16 {}
impl Factor<f16> for f16 {}
impl Factor<f32> for bf16 {}
impl Factor<bf16> for bf16 {}

/// Sets `c` to the product of `a` and `b`. They are row-major: for `[m, n, k]`, `a` is m × k, `b` is k × n and `c` is
/// m × n. A [`Shape`] adds transposition and batches.
///
/// Products are added as `f32`, in an order that is the same on every run on one device. Any size may be zero, and
/// `c` is all zeros if k is.
///
/// ```
/// # let gpu = spirv_core::cpu::Config::new().open()?;
/// let (a, b, c) = (gpu.upload(&[1.0f32, 2.0])?, gpu.upload(&[3.0, 4.0, 5.0, 6.0])?, gpu.buffer(2)?);
/// ops::matmul(&gpu, &a, &b, &c, [1, 2, 2])?;
/// assert_eq!(c.to_vec()?, [13.0, 16.0]);
/// ops::matmul(&gpu, &a, &b, &c, ops::Shape::new([1, 2, 2]).transpose_b())?;
/// assert_eq!(c.to_vec()?, [11.0, 17.0]);
/// # Ok::<(), spirv_core::Error>(())
/// ```
pub fn matmul<T: Factor<U>, U: Element<Sum = f32>, Q: Queue>(
    queue: Q,
    a: &Buffer<T>,
    b: &Buffer<T>,
    c: &Buffer<U>,
    shape: impl Into<Shape>,
) -> Result<Q::Output> {
    let shape = shape.into();
    job::run(queue, "matmul", |job| {
        let [a_len, b_len, c_len] =
            shape.lens().ok_or_else(|| job.mistake("the sizes are too large for any buffer"))?;
        job.reads("a", a, a_len)?;
        job.reads("b", b, b_len)?;
        job.writes("c", c, c_len)?;
        if a_len == 0 || b_len == 0 {
            return job.zero(c);
        }
        let (factors, c) = ([job.input(a)?, job.input(b)?], job.output(c)?);
        let whole = Block::new(shape);
        // That leaves room to pad 16-bit factors, to take results as `f32`, and to bind from before an operand's start.
        let capacity = job.capacity(4).saturating_sub(job.alignment());
        let blocks = whole.cut(capacity);
        let plan = plan::choose(job, &whole, T::TYPE, if blocks.len() == 1 { capacity } else { 0 });
        let would_round_twice = U::TYPE != ScalarType::F32 && blocks.iter().any(|block| block.accumulates);
        if plan.parts == 1 && !would_round_twice {
            return record(job, plan, &blocks, &factors, &c);
        }
        let parts = job.scratch::<f32>(plan.parts * c_len)?;
        record(job, plan, &blocks, &factors, &parts)?;
        total::record(job, &parts, &c)
    })
}

fn record<T: Element<Sum = f32> + Plain, U: Element<Sum = f32>>(
    job: &mut Job,
    plan: Plan,
    blocks: &[Block],
    factors: &[Buffer<T>; 2],
    c: &Buffer<U>,
) -> Result<()> {
    for &(mut block) in blocks {
        let mut factors = factors.clone();
        let kernel = match plan.tile {
            Tile::Scalar(tile) => job.kernel(scalar::write::<T, U>, (tile, block.layout(4)))?,
            Tile::Cooperative(tile) => {
                let mut layout = block.layout(slabs::VECTOR as usize);
                for (number, factor) in factors.iter_mut().enumerate() {
                    if !std::mem::replace(&mut layout.is_aligned[number], true) {
                        *factor = block.pad(job, number, factor)?;
                    }
                }
                job.kernel(cooperative::write::<T, U>, (tile, layout))?
            }
        };
        job.dispatch(block.bind(job, kernel.dispatch(), factors.each_ref(), c, plan)?)?;
    }
    Ok(())
}
