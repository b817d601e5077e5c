//! `y = a * x + y`.

use anyspv::builder::Builder;
use anyspv::{Gpu, Result};

/// Builds the kernel, runs it and checks every element.
pub fn run(gpu: &Gpu) -> Result<()> {
    let b = Builder::new("saxpy", [64, 1, 1]);
    let a = b.push_constant::<f32>("a");
    let (x, y) = (b.buffer::<f32>("x"), b.buffer::<f32>("y"));
    let i = b.global_id().x();
    b.if_(i.lt(y.len()), || y.set(i, a * x.get(i) + y.get(i)));
    let kernel = gpu.load(&b.finish()?)?;

    let xs: Vec<f32> = (0..1000u16).map(f32::from).collect();
    let (x, y) = (gpu.upload(&xs)?, gpu.upload(&[1.0f32; 1000])?);
    gpu.run(kernel.bind("x", &x).bind("y", &y).push("a", 2.0).threads(xs.len()))?;
    assert_eq!(y.to_vec()?, xs.iter().map(|x| 2.0 * x + 1.0).collect::<Vec<_>>());
    Ok(())
}

#[cfg(not(test))]
fn main() -> Result<()> {
    let gpu = anyspv::open()?;
    run(&gpu).map(|()| println!("saxpy is right on {}", gpu.info().name))
}
