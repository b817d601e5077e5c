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
//   %0: pointer = element @0, 0, 2
//   %1: i32 = length @0
//   %2: bool = ULessThan 2, %1
//   set $0, 0
//   if %2 {
//     %3: pointer = element @0, 0, 2
//     %4: i32 = load %3
//     set $0, %4
//   }
//   %5: i32 = get $0
//   %6: pointer = element @0, 0, 3
//   %7: i32 = length @0
//   %8: bool = ULessThan 3, %7
//   set $1, 0
//   if %8 {
//     %9: pointer = element @0, 0, 3
//     %10: i32 = load %9
//     set $1, %10
//   }
//   %11: i32 = get $1
//   %12: pointer = element @0, 0, 0
//   %13: i32 = length @0
//   %14: bool = ULessThan 0, %13
//   set $2, 0
//   if %14 {
//     %15: pointer = element @0, 0, 0
//     %16: i32 = load %15
//     set $2, %16
//   }
//   %17: i32 = get $2
//   %18: pointer = element @0, 0, 1
//   %19: i32 = length @0
//   %20: bool = ULessThan 1, %19
//   set $3, 0
//   if %20 {
//     %21: pointer = element @0, 0, 1
//     %22: i32 = load %21
//     set $3, %22
//   }
//   %23: i32 = get $3
//   %24: i32 = IAdd %17, %5
//   %25: i32 = IAdd %23, %11
//   %26: i32 = IAddCarry %17, %5
//   %27: i32 = IAdd %25, %26
//   %28: pointer = element @0, 0, 0
//   %29: i32 = length @0
//   %30: bool = ULessThan 0, %29
//   if %30 {
//     %31: pointer = element @0, 0, 0
//     store %31, %24
//   }
//   %32: pointer = element @0, 0, 1
//   %33: i32 = length @0
//   %34: bool = ULessThan 1, %33
//   if %34 {
//     %35: pointer = element @0, 0, 1
//     store %35, %27
//   }
// }
