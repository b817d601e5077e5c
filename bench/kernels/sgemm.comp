#version 450
// C = A · B in tiles of 128 × 128 × 8, with 8 × 8 results in each invocation. The dispatch gives the order.
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { vec4 b[]; };
layout(binding = 2) writeonly buffer C { vec4 c[]; };
shared vec4 a_tile[2][8][33];
shared vec4 b_tile[2][8][32];

vec4 column_of_a(uint at, uint n) {
    return vec4(a[at], a[at + n], a[at + 2 * n], a[at + 3 * n]);
}

void main() {
    uint n = gl_NumWorkGroups.x * 128, t = gl_LocalInvocationIndex;
    uint x = t / 32 % 2 * 8 + t % 8, y = t / 64 * 4 + t % 32 / 8;
    uint a_first = (gl_WorkGroupID.y * 128 + t / 8 * 4) * n + t % 8;
    uint b_first = t / 32 * (n / 4) + gl_WorkGroupID.x * 32 + t % 32;
    vec4 sums[8][2];
    for (uint row = 0; row < 8; row++) {
        sums[row][0] = sums[row][1] = vec4(0);
    }

    a_tile[0][t % 8][t / 8] = column_of_a(a_first, n);
    b_tile[0][t / 32][t % 32] = b[b_first];
    barrier();
    for (uint step = 0; step < n / 8; step++) {
        uint now = step & 1, next = min(step + 1, n / 8 - 1);
        vec4 next_a = column_of_a(a_first + next * 8, n), next_b = b[b_first + next * 2 * n];
        for (uint k = 0; k < 8; k++) {
            vec4 left = b_tile[now][k][x], right = b_tile[now][k][x + 16];
            for (uint i = 0; i < 2; i++) {
                vec4 of_a = a_tile[now][k][y + i * 16];
                for (uint row = 0; row < 4; row++) {
                    sums[i * 4 + row][0] += of_a[row] * left;
                    sums[i * 4 + row][1] += of_a[row] * right;
                }
            }
        }
        a_tile[now ^ 1][t % 8][t / 8] = next_a;
        b_tile[now ^ 1][t / 32][t % 32] = next_b;
        barrier();
    }
    for (uint row = 0; row < 8; row++) {
        uint at = (gl_WorkGroupID.y * 128 + row / 4 * 64 + y * 4 + row % 4) * (n / 4) + gl_WorkGroupID.x * 32 + x;
        c[at] = sums[row][0];
        c[at + 16] = sums[row][1];
    }
}
