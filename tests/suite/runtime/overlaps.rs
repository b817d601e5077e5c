//! Bindings whose ranges overlap see each other's writes, and each keeps its own bounds.

use super::{load, on_each_device};

#[test]
fn ranges_that_overlap_in_part_alias_there() {
    let source = "
        @group(0) @binding(0) var<storage, read_write> low: array<u32>;
        @group(0) @binding(1) var<storage, read_write> high: array<vec2u>;
        @group(0) @binding(2) var<storage, read> view: array<f32>;
        @group(0) @binding(3) var<storage, read_write> seen: array<u32>;
        @compute @workgroup_size(1) fn main() {
            let past = arrayLength(&low);
            seen[0] = high[0].y;
            low[65] = 5;
            seen[1] = high[0].y;
            high[0].y = 6;
            seen[2] = low[65];
            seen[3] = bitcast<u32>(view[1]);
            seen[4] = past + arrayLength(&high);
            low[past] = 7;
            high[past - 129] = vec2u(8);
        }";
    on_each_device(|gpu| {
        let (whole, seen) = (gpu.upload(&[1u32; 256])?, gpu.buffer::<u32>(5)?);
        let (low, high, view) = (whole.slice(..128)?, whole.slice(64..)?, whole.slice(64..128)?);
        let kernel = load(gpu, source);
        gpu.run(kernel.bind("low", &low).bind("high", &high).bind_bytes("view", &view).bind("seen", &seen).groups(1))?;
        assert_eq!(seen.to_vec()?, [1, 5, 6, 6, 128 + 96]);
        assert_eq!(whole.to_vec()?, Vec::from_iter((0..256).map(|at| if at == 65 { 6 } else { 1 })));
        Ok(())
    });
}

#[test]
fn an_atomic_and_a_uniform_can_share_a_range() {
    let source = "
        @group(0) @binding(0) var<uniform> step: vec4u;
        @group(0) @binding(1) var<storage, read_write> counts: array<atomic<u32>>;
        @compute @workgroup_size(8) fn main() { atomicAdd(&counts[4], step.y); }";
    on_each_device(|gpu| {
        let both = gpu.upload(&[0u32, 3, 0, 0, 100])?;
        gpu.run(load(gpu, source).bind("step", &both).bind("counts", &both).groups(2))?;
        assert_eq!(both.to_vec()?, [0, 3, 0, 0, 148]);
        Ok(())
    });
}
