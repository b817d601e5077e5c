// A 64-bit sum becomes two 32-bit sums and a carry.
// anyspv legalize --target vulkan1.3 --without int64 --print-after emulate_int64

#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1) in;
layout(binding = 0) buffer Data { uint64_t sum, term; };
void main() {
    sum += term;
}

// Expected:
// storage @0: {0: [i32, stride 4]}, binding 0:0
// entry "main", workgroup 1 1 1 {
//   %0: i32 = length @0
//   %1: i32 = UMax %0, 1
//   %2: i32 = ISub %1, 1
//   %3: pointer = element @0, 0, 2
//   %4: i32 = UMin 2, %2
//   %5: pointer = element @0, 0, %4
//   %6: i32 = load %5
//   %7: pointer = element @0, 0, 3
//   %8: i32 = UMin 3, %2
//   %9: pointer = element @0, 0, %8
//   %10: i32 = load %9
//   %11: pointer = element @0, 0, 0
//   %12: i32 = load %11
//   %13: pointer = element @0, 0, 1
//   %14: i32 = UMin 1, %2
//   %15: pointer = element @0, 0, %14
//   %16: i32 = load %15
//   %17: i32 = IAdd %12, %6
//   %18: i32 = IAdd %16, %10
//   %19: i32 = IAddCarry %12, %6
//   %20: i32 = IAdd %18, %19
//   %21: pointer = element @0, 0, 0
//   %22: i32 = length @0
//   %23: bool = ULessThan 0, %22
//   if %23 {
//     %24: pointer = element @0, 0, 0
//     store %24, %17
//   }
//   %25: pointer = element @0, 0, 1
//   %26: i32 = length @0
//   %27: bool = ULessThan 1, %26
//   if %27 {
//     %28: pointer = element @0, 0, 1
//     store %28, %20
//   }
// }
