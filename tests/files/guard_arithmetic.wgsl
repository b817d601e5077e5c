// The divisor that may be zero is guarded, and the odd one is not.
// anyspv legalize --target vulkan1.3 --print-after guard_arithmetic

@group(0) @binding(0) var<storage, read_write> data: array<u32, 64>;
@compute @workgroup_size(1)
fn main() {
    let x = data[0];
    data[1] = 100u / x;
    data[2] = 100u / (x | 1u);
}

// Expected:
// storage @0.data: {0: [i32; 64, stride 4]}, binding 0:0
// entry "main", workgroup 1 1 1 {
//   %0: pointer = element @0.data, 0, 0
//   %1: i32 = load %0
//   %2: i32 = UMax %1, 1
//   %3: i32 = UDiv 100, %2
//   %4: pointer = element @0.data, 0, 1
//   store %4, %3
//   %5: i32 = BitwiseOr %1, 1
//   %6: i32 = UDiv 100, %5
//   %7: pointer = element @0.data, 0, 2
//   store %7, %6
// }
