// A large array is copied by a loop, not element by element.
// anyspv legalize --target vulkan1.3 --print-after read

#version 450
layout(local_size_x = 1) in;
struct Row { uint cells[1000]; };
layout(binding = 0) buffer Data { Row to, from; };
void main() {
    to = from;
}

// Expected:
// storage @0: {0: {0: [i32; 1000, stride 4]}, 4000: {0: [i32; 1000, stride 4]}}, binding 0:0
// entry "main", workgroup 1 1 1 {
//   %0: pointer = address @0
//   %1: pointer = offset stride 1 in member, %0, 4000
//   set $0, 0
//   loop ^0 {
//     %2: i32 = get $0
//     %3: bool = ULessThanEqual 1000, %2
//     if %3 {
//       break ^0
//     }
//     %4: pointer = offset stride 4 below 1000, %0, %2
//     %5: pointer = offset stride 4 below 1000, %1, %2
//     %6: i32 = load %5
//     store %4, %6
//     %7: i32 = IAdd %2, 1
//     set $0, %7
//   }
// }
