//! What the page offers to start from.

use anyspv::builder::Builder;
use anyspv::{Module, Result};
use wasm_bindgen::prelude::*;

/// The bytes of a sample's file.
#[wasm_bindgen]
pub fn sample(name: &str) -> Result<Vec<u8>, JsError> {
    Ok(match name {
        "saxpy.wgsl" => include_bytes!("../../examples/saxpy.wgsl").into(),
        "blur.wgsl" => include_bytes!("../../examples/blur.wgsl").into(),
        "rings.png" => include_bytes!("../../examples/rings.png").into(),
        "triangle.wgsl" => include_bytes!("triangle.wgsl").into(),
        "collatz.spv" => collatz()?.to_spirv(),
        _ => return Err(JsError::new(&format!("there is no sample `{name}`"))),
    })
}

/// Counts Collatz steps in 64-bit integers, which WGSL lacks, with a loop of two entries, which Vulkan forbids.
fn collatz() -> Result<Module> {
    let b = Builder::new("collatz", [64, 1, 1]);
    let (numbers, i) = (b.buffer::<u64>("numbers"), b.global_id().x());
    b.if_(i.ge(numbers.len()), || b.return_(()));
    let (x, steps) = (b.var(numbers.get(i)), b.var(0u64));
    let (odd, even, done) = (b.block("odd")?, b.block("even")?, b.block("done")?);
    let go_on = || {
        let next = b.block("")?;
        b.branch(x.load().gt(1u64).into(), next, done)?;
        next.enter()?;
        b.branch((x.load() & 1u64).eq(1u64).into(), odd, even)
    };
    go_on()?;

    odd.enter()?;
    x.update(|x| x * 3u64 + 1u64);
    steps.update(|steps| steps + 1u64);
    b.jump(even)?;

    even.enter()?;
    x.update(|x| x / 2u64);
    steps.update(|steps| steps + 1u64);
    go_on()?;

    done.enter()?;
    numbers.set(i, steps.load());
    b.finish()
}
