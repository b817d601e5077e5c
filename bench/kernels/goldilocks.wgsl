// The benchmark defines LENGTH, the multiplications in one chain.
@group(0) @binding(0) var<storage, read> x: array<u64>;
@group(0) @binding(1) var<storage, read> y: array<u64>;
@group(0) @binding(2) var<storage, read_write> out: array<u64>;

const EPSILON = 0xfffffffflu;
const P = 0xffffffff00000001lu;

fn multiply(a: u64, b: u64) -> u64 {
    let bottom = (a & EPSILON) * (b & EPSILON);
    let left = (a >> 32) * (b & EPSILON) + (bottom >> 32);
    let right = (a & EPSILON) * (b >> 32) + (left & EPSILON);
    let low = (right << 32) | (bottom & EPSILON);
    let high = (a >> 32) * (b >> 32) + (left >> 32) + (right >> 32);

    let difference = low - (high >> 32) - select(0lu, EPSILON, low < (high >> 32));
    let sum = difference + (high & EPSILON) * EPSILON;
    return sum + select(0lu, EPSILON, sum < difference);
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let factor = y[id.x];
    var product = x[id.x];
    for (var step = 0u; step < LENGTH / 4; step++) {
        product = multiply(multiply(multiply(multiply(product, factor), factor), factor), factor);
    }
    out[id.x] = select(product, product - P, product >= P);
}
