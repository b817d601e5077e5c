// Each invocation zeroes its share of the workgroup's memory, and a barrier follows.
// anyspv legalize --target vulkan1.1 --print-after zero_memory

@group(0) @binding(0) var<storage, read_write> data: array<u32, 64>;
var<workgroup> tile: array<u32, 128>;
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) lane: u32) {
    tile[lane * 2u] = data[lane];
    workgroupBarrier();
    data[lane] = tile[lane];
}

// Expected:
// storage @0.data: {0: [i32; 64, stride 4]}, binding 0:0
// workgroup @1.tile: [i32; 128, stride 4]
// entry "main", workgroup 64 1 1 {
//   %0: i32 = builtin LocalInvocationIndex
//   set $0, %0
//   loop ^0 {
//     %1: i32 = get $0
//     %2: bool = ULessThanEqual 128, %1
//     if %2 {
//       break ^0
//     }
//     %3: i32 = UDiv %1, 128
//     %4: pointer = element @1.tile, %1
//     store %4, 0
//     %5: i32 = IAdd %1, 64
//     set $0, %5
//   }
//   barrier holds Workgroup orders Workgroup 0x108
//   %6: i32 = builtin LocalInvocationIndex
//   %7: i32 = IMul %6, 2
//   %8: pointer = element @0.data, 0, %6
//   %9: i32 = load %8
//   %10: bool = in_bounds %7, 128
//   if %10 {
//     %11: pointer = element @1.tile, %7
//     store %11, %9
//   }
//   barrier holds Workgroup orders Workgroup 0x108
//   %12: pointer = element @1.tile, %6
//   %13: i32 = load %12
//   %14: bool = in_bounds %6, 64
//   if %14 {
//     %15: pointer = element @0.data, 0, %6
//     store %15, %13
//   }
// }
