// The product is computed once.
// anyspv legalize --target vulkan1.3 --print-after cse

@group(0) @binding(0) var<storage, read_write> data: array<u32, 64>;
@compute @workgroup_size(1)
fn main() {
    let x = data[0];
    data[1] = x * x + 1u;
    data[2] = x * x + 2u;
}

// Expected:
// storage @0.data: {0: [i32; 64, stride 4]}, binding 0:0
// entry "main", workgroup 1 1 1 {
//   %0: pointer = element @0.data, 0, 0
//   %1: i32 = load %0
//   %2: i32 = IMul %1, %1
//   %3: i32 = IAdd %2, 1
//   %4: pointer = element @0.data, 0, 1
//   store %4, %3
//   %5: i32 = IAdd %2, 2
//   %6: pointer = element @0.data, 0, 2
//   store %6, %5
// }
