// The workgroup's size and a mask keep both indices in range, so no test is left.
// anyspv legalize --target vulkan1.3 --print-after guard_bounds

@group(0) @binding(0) var<storage, read_write> data: array<u32, 64>;
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) lane: u32) {
    data[lane] = data[(lane * 3u) & 63u];
}

// Expected:
// storage @0.data: {0: [i32; 64, stride 4]}, binding 0:0
// entry "main", workgroup 64 1 1 {
//   %0: i32 = builtin LocalInvocationIndex
//   %1: i32 = IMul %0, 3
//   %2: i32 = BitwiseAnd %1, 63
//   %3: pointer = element @0.data, 0, %2
//   %4: i32 = load %3
//   if true {
//     %5: pointer = element @0.data, 0, %0
//     store %5, %4
//   }
// }
