//! The kernels that anyspv is timed with. Sizes are constants, here and in every peer's version.

use anyspv::builder::{Builder, Goldilocks, Vec4};
use anyspv::{Module, Result};

pub const WORKGROUP: u32 = 256;

pub fn increment() -> Result<Module> {
    let b = Builder::new("main", [1, 1, 1]);
    b.buffer::<u32>("count").at(0).update(|count| count + 1);
    b.finish()
}

/// Each invocation adds four floats.
pub fn add() -> Result<Module> {
    let b = Builder::new("main", [WORKGROUP, 1, 1]);
    let [x, y, sum] = ["a", "b", "c"].map(|name| b.buffer::<Vec4<f32>>(name));
    let i = b.global_id().y() * (b.workgroup_count().x() * WORKGROUP) + b.global_id().x();
    sum.set(i, x.get(i) + y.get(i));
    b.finish()
}

/// `out = x · y^length`, one multiplication after another.
pub fn goldilocks_chain(length: u32) -> Result<Module> {
    const UNROLL: u32 = 8;
    let b = Builder::new("main", [WORKGROUP, 1, 1]);
    let [x, y, out] = ["x", "y", "out"].map(|name| b.buffer::<Goldilocks>(name));
    let i = b.global_id().x();
    let factor = y.get(i);
    out.set(
        i,
        b.fold(0, length / UNROLL, x.get(i), |product, _| (0..UNROLL).fold(product, |product, _| product * factor)),
    );
    b.finish()
}
