// Constants are followed through variables, and the branch that they rule out is gone.
// anyspv legalize --target vulkan1.3 --print-after dce

#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Data { uint data[64]; };
void main() {
    uint mode = 2u;
    uint unused = data[1] * 7u;
    if (mode * 2u == 4u) data[0] = 1u; else data[0] = data[2];
}

// Expected:
// storage @0: {0: [i32; 64, stride 4]}, binding 0:0
// entry "main", workgroup 1 1 1 {
//   %0: pointer = address @0
//   store %0, 1
// }
