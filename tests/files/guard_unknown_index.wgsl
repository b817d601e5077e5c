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
//   %0: i32 = builtin LocalInvocationIndex
//   %1: i32 = IMul %0, 3
//   %2: pointer = element @0.data, 0, %1
//   %3: i32 = length @0.data
//   %4: bool = ULessThan %1, %3
//   set $0, 0
//   if %4 {
//     %5: pointer = element @0.data, 0, %1
//     %6: i32 = load %5
//     set $0, %6
//   }
//   %7: i32 = get $0
//   %8: pointer = element @0.data, 0, %0
//   %9: i32 = length @0.data
//   %10: bool = ULessThan %0, %9
//   if %10 {
//     %11: pointer = element @0.data, 0, %0
//     store %11, %7
//   }
// }
