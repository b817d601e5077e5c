// C = A · B in tiles of 128 × 128 × 8, with 8 × 8 results in each invocation. The benchmark defines N, the order.
// The sums are named, not indexed: wgpu's loop bounding would keep an array of them out of registers.
@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> c: array<vec4f>;
var<workgroup> a_tile: array<array<array<vec4f, 33>, 8>, 2>;
var<workgroup> b_tile: array<array<array<vec4f, 32>, 8>, 2>;

fn column_of_a(at: u32) -> vec4f {
    return vec4f(a[at], a[at + N], a[at + 2 * N], a[at + 3 * N]);
}

// Four rows of four results.
fn add_product(sums: mat4x4f, of_a: vec4f, of_b: vec4f) -> mat4x4f {
    return mat4x4f(sums[0] + of_a.x * of_b, sums[1] + of_a.y * of_b, sums[2] + of_a.z * of_b, sums[3] + of_a.w * of_b);
}

fn store(at: u32, sums: mat4x4f) {
    c[at] = sums[0];
    c[at + N / 4] = sums[1];
    c[at + N / 2] = sums[2];
    c[at + N / 4 * 3] = sums[3];
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) t: u32) {
    let x = t / 32 % 2 * 8 + t % 8;
    let y = t / 64 * 4 + t % 32 / 8;
    let a_first = (group.y * 128 + t / 8 * 4) * N + t % 8;
    let b_first = t / 32 * (N / 4) + group.x * 32 + t % 32;
    var upper_left: mat4x4f;
    var upper_right: mat4x4f;
    var lower_left: mat4x4f;
    var lower_right: mat4x4f;

    a_tile[0][t % 8][t / 8] = column_of_a(a_first);
    b_tile[0][t / 32][t % 32] = b[b_first];
    workgroupBarrier();
    for (var step = 0u; step < N / 8; step++) {
        let half = step & 1;
        let next = min(step + 1, N / 8 - 1);
        let next_a = column_of_a(a_first + next * 8);
        let next_b = b[b_first + next * 2 * N];
        for (var k = 0u; k < 8; k++) {
            let upper = a_tile[half][k][y];
            let lower = a_tile[half][k][y + 16];
            let left = b_tile[half][k][x];
            let right = b_tile[half][k][x + 16];
            upper_left = add_product(upper_left, upper, left);
            upper_right = add_product(upper_right, upper, right);
            lower_left = add_product(lower_left, lower, left);
            lower_right = add_product(lower_right, lower, right);
        }
        a_tile[half ^ 1][t % 8][t / 8] = next_a;
        b_tile[half ^ 1][t / 32][t % 32] = next_b;
        workgroupBarrier();
    }
    let corner = (group.y * 128 + y * 4) * (N / 4) + group.x * 32 + x;
    store(corner, upper_left);
    store(corner + 16, upper_right);
    store(corner + 16 * N, lower_left);
    store(corner + 16 * N + 16, lower_right);
}
