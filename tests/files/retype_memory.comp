// Without 8-bit storage, a byte is read out of its word.
// anyspv legalize --target vulkan1.3 --without storage8,int8 --print-after retype_memory

#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_8bit_storage : require
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer Bytes { uint8_t bytes[16]; };
layout(binding = 1) buffer Data { uint at; };
void main() {
    at = uint(bytes[at & 15u]);
}

// Expected:
// storage @0: {0: i32}, binding 0:1
// storage @1: {0: [i32, stride 4]}, binding 0:0
// entry "main", workgroup 1 1 1 {
//   %0: pointer = element @0, 0
//   %1: i32 = load %0
//   %2: i32 = BitwiseAnd %1, 15
//   %3: i32 = BitwiseAnd %2, 3
//   %4: i32 = ShiftRightLogical %2, 2
//   %5: i32 = ShiftRightLogical %3, 2
//   %6: i32 = IAdd %4, %5
//   %7: i32 = BitwiseAnd %3, 3
//   %8: i32 = ShiftLeftLogical %7, 3
//   %9: pointer = element @1, 0, %6
//   %10: i32 = load %9
//   %11: i32 = ShiftRightLogical %10, %8
//   %12: i32 = BitwiseAnd %11, 255
//   %13: i8 = UConvert %12
//   %14: i32 = UConvert %13
//   %15: pointer = element @0, 0
//   store %15, %14
// }
