// An inlined return leaves two loops, which no target can do with one jump.
// anyspv legalize --target vulkan1.3 --print-after lower_exits

@group(0) @binding(0) var<storage, read_write> data: array<u32, 64>;
fn find() -> u32 {
    for (var y = 0u; y < 8u; y++) {
        for (var x = 0u; x < 8u; x++) {
            if data[y * 8u + x] == 0u { return x; }
        }
    }
    return 8u;
}
@compute @workgroup_size(1)
fn main() {
    data[0] = find();
}

// Expected:
// storage @0.data: {0: [i32; 64, stride 4]}, binding 0:0
// entry "main", workgroup 1 1 1 {
//   set $0.leaving, false
//   block ^0 {
//     set $1.y, 0
//     set $2.x, 0
//     loop ^1 {
//       %0: i32 = get $1.y
//       %1: bool = ULessThan %0, 8
//       if %1 {
//       } else {
//         break ^1
//       }
//       set $2.x, 0
//       loop ^2 {
//         %2: i32 = get $2.x
//         %3: bool = ULessThan %2, 8
//         if %3 {
//         } else {
//           break ^2
//         }
//         %4: i32 = IMul %0, 8
//         %5: i32 = IAdd %4, %2
//         %6: pointer = element @0.data, 0, %5
//         %7: i32 = load %6
//         %8: bool = IEqual %7, 0
//         if %8 {
//           set $3, %2
//           set $0.leaving, true
//           break ^2
//         }
//         %9: i32 = IAdd %2, 1
//         set $2.x, %9
//       }
//       %10: bool = get $0.leaving
//       if %10 {
//         break ^1
//       }
//       %11: i32 = IAdd %0, 1
//       set $1.y, %11
//     }
//     %12: bool = get $0.leaving
//     if %12 {
//       break ^0
//     }
//     set $3, 8
//   }
//   %13: i32 = get $3
//   %14: pointer = element @0.data, 0, 0
//   store %14, %13
// }
