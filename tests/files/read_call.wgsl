// A function is read once, and its calls pass values in parameters and results.
// anyspv legalize --target vulkan1.3 --print-after read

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
//   set parameter $0.x, %2
//   call &0.square
//   %3: i32 = get result $1
//   %4: pointer = offset stride 4 below 64, %0, 2
//   %5: i32 = load %4
//   set parameter $0.x, %5
//   call &0.square
//   %6: i32 = get result $1
//   %7: i32 = IAdd %3, %6
//   store %0, %7
// }
// function &0.square {
//   %8: i32 = get parameter $0.x
//   %9: i32 = IMul %8, %8
//   set result $1, %9
// }
