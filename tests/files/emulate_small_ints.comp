// A 16-bit product is computed in 32 bits, and cut back.
// anyspv legalize --target vulkan1.3 --without int16 --print-after emulate_small_ints

#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1) in;
layout(binding = 0) buffer Data { uint data[64]; };
void main() {
    data[0] = uint(uint16_t(data[1]) * uint16_t(data[2]));
}

// Expected:
// storage @0: {0: [i32; 64, stride 4]}, binding 0:0
// entry "main", workgroup 1 1 1 {
//   %0: pointer = element @0, 0, 1
//   %1: i32 = load %0
//   %2: i32 = BitwiseAnd %1, 65535
//   %3: pointer = element @0, 0, 2
//   %4: i32 = load %3
//   %5: i32 = BitwiseAnd %4, 65535
//   %6: i32 = IMul %2, %5
//   %7: i32 = BitwiseAnd %6, 65535
//   %8: pointer = element @0, 0, 0
//   store %8, %7
// }
