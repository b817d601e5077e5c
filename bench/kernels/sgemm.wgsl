// C = A · B in tiles of 128 × 128 × 8, with 8 × 8 results in each invocation. The benchmark defines N, the order.
@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> c: array<vec4f>;
var<workgroup> a_tile: array<array<array<vec4f, 33>, 8>, 2>;
var<workgroup> b_tile: array<array<array<vec4f, 32>, 8>, 2>;

fn column_of_a(at: u32) -> vec4f {
    return vec4f(a[at], a[at + N], a[at + 2 * N], a[at + 3 * N]);
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) t: u32) {
    let x = t / 32 % 2 * 8 + t % 8;
    let y = t / 64 * 4 + t % 32 / 8;
    let a_first = (group.y * 128 + t / 8 * 4) * N + t % 8;
    let b_first = t / 32 * (N / 4) + group.x * 32 + t % 32;
    var sums: array<array<vec4f, 2>, 8>;

    a_tile[0][t % 8][t / 8] = column_of_a(a_first);
    b_tile[0][t / 32][t % 32] = b[b_first];
    workgroupBarrier();
    for (var step = 0u; step < N / 8; step++) {
        let half = step & 1;
        let next = min(step + 1, N / 8 - 1);
        let next_a = column_of_a(a_first + next * 8);
        let next_b = b[b_first + next * 2 * N];
        for (var k = 0u; k < 8; k++) {
            let left = b_tile[half][k][x];
            let right = b_tile[half][k][x + 16];
            for (var i = 0u; i < 2; i++) {
                let of_a = a_tile[half][k][y + i * 16];
                for (var row = 0u; row < 4; row++) {
                    sums[i * 4 + row][0] += of_a[row] * left;
                    sums[i * 4 + row][1] += of_a[row] * right;
                }
            }
        }
        a_tile[half ^ 1][t % 8][t / 8] = next_a;
        b_tile[half ^ 1][t / 32][t % 32] = next_b;
        workgroupBarrier();
    }
    for (var row = 0u; row < 8; row++) {
        let at = (group.y * 128 + row / 4 * 64 + y * 4 + row % 4) * (N / 4) + group.x * 32 + x;
        c[at] = sums[row][0];
        c[at + 16] = sums[row][1];
    }
}
