// A scalar variable becomes a local. An array with a computed index stays in memory.
// anyspv legalize --target vulkan1.3 --print-after mem2reg

#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Data { uint data[64]; };
void main() {
    uint at = data[0] & 1u;
    uint pair[2] = { data[1], data[2] };
    data[3] = pair[at];
}

// Expected:
// storage @0: {0: [i32; 64, stride 4]}, binding 0:0
// private @1.at: i32
// private @2.pair: [i32; 2, stride 4]
// entry "main", workgroup 1 1 1 {
//   %0: i32 = unwritten @1.at + 0
//   %1: pointer = address @0
//   %2: pointer = address @1.at
//   %3: pointer = address @2.pair
//   %4: i32 = load %1
//   %5: i32 = BitwiseAnd %4, 1
//   set $0.at, %5
//   %6: pointer = offset stride 4 below 64, %1, 1
//   %7: i32 = load %6
//   %8: pointer = offset stride 4 below 64, %1, 2
//   %9: i32 = load %8
//   store %3, %7
//   %10: pointer = offset stride 4 below 2, %3, 1
//   store %10, %9
//   %11: i32 = get $0.at
//   %12: pointer = offset stride 4 below 2, %3, %11
//   %13: i32 = load %12
//   %14: pointer = offset stride 4 below 64, %1, 3
//   store %14, %13
// }
