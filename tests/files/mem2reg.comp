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
//   %0: pointer = address @0
//   %1: pointer = address @1.at
//   %2: pointer = address @2.pair
//   %3: i32 = load %0
//   %4: i32 = BitwiseAnd %3, 1
//   set $0.at, %4
//   %5: pointer = offset stride 4 below 64, %0, 1
//   %6: i32 = load %5
//   %7: pointer = offset stride 4 below 64, %0, 2
//   %8: i32 = load %7
//   store %2, %6
//   %9: pointer = offset stride 4 below 2, %2, 1
//   store %9, %8
//   %10: i32 = get $0.at
//   %11: pointer = offset stride 4 below 2, %2, %10
//   %12: i32 = load %11
//   %13: pointer = offset stride 4 below 64, %0, 3
//   store %13, %12
// }
