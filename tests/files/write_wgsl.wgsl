// The whole of the code for WebGPU, where the constant moves to a buffer.
// anyspv legalize --target wgsl

var<immediate> factor: f32;
@group(0) @binding(0) var<storage, read_write> data: array<f32>;
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) lane: u32) {
    if lane < arrayLength(&data) { data[lane] *= factor; }
}

// Expected:
// // Entry point: main
// // @group(0) @binding(0): storage, at least 4 bytes: data, from 0:0
// // @group(0) @binding(1): uniform, at least 16 bytes: push constants, factor at byte 0
//
// struct Block {
//     member: f32,
// }
//
// struct Block_1 {
//     member: array<f32>,
// }
//
// @group(0) @binding(1)
// var<uniform> factor: Block;
// @group(0) @binding(0)
// var<storage, read_write> data: Block_1;
//
// @compute @workgroup_size(64, 1, 1)
// fn main(@builtin(local_invocation_index) local_index: u32) {
//     if (local_index < arrayLength((&data.member))) {
//         let _e8 = data.member[local_index];
//         let _e11 = factor.member;
//         data.member[local_index] = (_e8 * _e11);
//         return;
//     } else {
//         return;
//     }
// }
