// The stores that fill a constant array become an initializer, which both uses share.
// anyspv legalize --target vulkan1.3 --print-after constant_tables

#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Data { uint data[64]; };
const uint primes[4] = { 2u, 3u, 5u, 7u };
void main() {
    data[0] = primes[data[1] & 3u] + primes[data[2] & 3u];
}

// Expected:
// storage @0: {0: [i32; 64, stride 4]}, binding 0:0
// private @1.indexable: [i32; 4, stride 4], 16 initial bytes
// entry "main", workgroup 1 1 1 {
//   %0: pointer = address @0
//   %1: pointer = address @1.indexable
//   %2: pointer = address @1.indexable
//   %3: pointer = offset stride 4 below 64, %0, 1
//   %4: i32 = load %3
//   %5: i32 = BitwiseAnd %4, 3
//   %6: pointer = offset stride 4 below 4, %1, 1
//   %7: pointer = offset stride 4 below 4, %1, 2
//   %8: pointer = offset stride 4 below 4, %1, 3
//   %9: pointer = offset stride 4 below 4, %1, %5
//   %10: i32 = load %9
//   %11: pointer = offset stride 4 below 64, %0, 2
//   %12: i32 = load %11
//   %13: i32 = BitwiseAnd %12, 3
//   %14: pointer = offset stride 4 below 4, %2, 1
//   %15: pointer = offset stride 4 below 4, %2, 2
//   %16: pointer = offset stride 4 below 4, %2, 3
//   %17: pointer = offset stride 4 below 4, %2, %13
//   %18: i32 = load %17
//   %19: i32 = IAdd %10, %18
//   store %0, %19
// }
