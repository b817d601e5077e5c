// A small function is inlined at each call.
// anyspv legalize --target vulkan1.3 --print-after inline

@group(0) @binding(0) var<storage, read_write> data: array<u32, 64>;
fn square(x: u32) -> u32 { return x * x; }
@compute @workgroup_size(1)
fn main() {
    data[0] = square(data[1]) + square(data[2]);
}

// Expected:
// storage @0.data: {0: [i32; 64, stride 4]}, binding 0:0
// entry "main", workgroup 1 1 1 {
//   %0: pointer = address @0.data
//   %1: pointer = offset stride 4 below 64, %0, 1
//   %2: i32 = load %1
//   %3: i32 = IMul %2, %2
//   set $0, %3
//   %4: i32 = get $0
//   %5: pointer = offset stride 4 below 64, %0, 2
//   %6: i32 = load %5
//   %7: i32 = IMul %6, %6
//   set $1, %7
//   %8: i32 = get $1
//   %9: i32 = IAdd %4, %8
//   store %0, %9
// }
