// y = a * x + y
//
//   anyspv run examples/saxpy.wgsl --threads 4 --push a=2 --bind x=1,2,3,4 --bind y=10,20,30,40 --out y

var<immediate> a: f32;
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < arrayLength(&y) {
        y[id.x] = a * x[id.x] + y[id.x];
    }
}
