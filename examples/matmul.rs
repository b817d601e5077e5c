//! A product of row-major matrices of any size, through tiles in workgroup memory.

use anyspv::builder::{Builder, Ptr, Val};
use anyspv::{Gpu, Module, Result};

const TILE: u32 = 16;
type Tile = [[f32; TILE as usize]; TILE as usize];

/// `product` (m × n) = `left` (m × k) times `right` (k × n).
fn matmul() -> Result<Module> {
    let b = Builder::new("matmul", [TILE, TILE, 1]);
    let [m, k, n] = ["m", "k", "n"].map(|name| b.push_constant::<u32>(name));
    let [left, right, product] = ["left", "right", "product"].map(|name| b.buffer::<f32>(name));
    let [left_tile, right_tile] = ["left_tile", "right_tile"].map(|name| b.workgroup::<Tile>(name));
    let ([column, row, _], [x, y, _]) = (b.global_id().to_array(), b.local_id().to_array());

    let sum = b.var(0.0f32);
    b.for_step(0, k, TILE, |start| {
        left_tile.at(y).set(x, element_or_zero(left, [m, k], [row, start + x]));
        right_tile.at(y).set(x, element_or_zero(right, [k, n], [start + y, column]));
        b.barrier();
        sum.store(b.fold(0, TILE, sum.load(), |sum, i| sum + left_tile.at(y).get(i) * right_tile.at(i).get(x)));
        b.barrier();
    });
    b.if_(row.lt(m) & column.lt(n), || product.set(row * n + column, sum.load()));
    b.finish()
}

fn element_or_zero<'b>(
    matrix: Ptr<'b, [f32]>,
    [rows, columns]: [Val<'b, u32>; 2],
    [row, column]: [Val<'b, u32>; 2],
) -> Val<'b, f32> {
    let b = matrix.builder();
    b.if_else(row.lt(rows) & column.lt(columns), || matrix.get(row * columns + column), || b.constant(0.0))
}

/// Runs the kernel and checks every element. The entries are small integers, so the sums are exact.
pub fn run(gpu: &Gpu) -> Result<()> {
    let (m, k, n) = (37, 50, 21);
    let left: Vec<f32> = (0..m * k).map(|at| (at % 7) as f32 - 3.0).collect();
    let right: Vec<f32> = (0..k * n).map(|at| (at % 11) as f32 - 5.0).collect();
    let product = gpu.buffer::<f32>(m * n)?;
    let dispatch = gpu.load(&matmul()?)?.bind("left", &gpu.upload(&left)?).bind("right", &gpu.upload(&right)?);
    let dispatch = dispatch.bind("product", &product).push("m", m as u32).push("k", k as u32).push("n", n as u32);
    gpu.run(dispatch.threads([n, m]))?;

    let expected = (0..m * n).map(|at| (0..k).map(|i| left[at / n * k + i] * right[i * n + at % n]).sum());
    assert_eq!(product.to_vec()?, expected.collect::<Vec<f32>>());
    Ok(())
}

#[cfg(not(test))]
fn main() -> Result<()> {
    let gpu = anyspv::open()?;
    run(&gpu).map(|()| println!("the product is right on {}", gpu.info().name))
}
