// WGSL has no case that falls into the next.
// anyspv legalize --target wgsl

#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Data { uint data[64]; };
void main() {
    switch (data[0]) {
        case 0u: data[1] = 1u;
        case 1u: data[2] = 2u; break;
        default: data[3] = 3u;
    }
}

// Expected:
// // Entry point: main
// // @group(0) @binding(0): storage, at least 256 bytes: Data, from 0:0
//
// struct Data {
//     data: array<u32, 64>,
// }
//
// @group(0) @binding(0)
// var<storage, read_write> buffer: Data;
//
// @compute @workgroup_size(1, 1, 1)
// fn main() {
//     let _e3 = buffer.data[0];
//     switch _e3 {
//         case 0u, 1u: {
//             if (_e3 == 0u) {
//                 buffer.data[1] = 1u;
//             }
//             buffer.data[2] = 2u;
//         }
//         default: {
//             buffer.data[3] = 3u;
//         }
//     }
// }
