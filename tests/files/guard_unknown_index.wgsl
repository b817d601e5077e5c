// Nothing is known of either index, so the load and the store are both guarded.
// anyspv legalize --target vulkan1.3 --print-after guard_bounds

@group(0) @binding(0) var<storage, read_write> data: array<u32>;
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) lane: u32) {
    data[lane] = data[lane * 3u];
}

// Expected:
// storage @0.data: {0: [i32, stride 4]}, binding 0:0
// entry "main", workgroup 64 1 1 {
//   %0: i32 = length @0.data
//   %1: i32 = UMax %0, 1
//   %2: i32 = ISub %1, 1
//   %3: i32 = builtin LocalInvocationIndex
//   %4: i32 = IMul %3, 3
//   %5: pointer = element @0.data, 0, %4
//   %6: i32 = UMin %4, %2
//   %7: pointer = element @0.data, 0, %6
//   %8: i32 = load %7
//   %9: pointer = element @0.data, 0, %3
//   %10: i32 = length @0.data
//   %11: bool = ULessThan %3, %10
//   if %11 {
//     %12: pointer = element @0.data, 0, %3
//     store %12, %8
//   }
// }
