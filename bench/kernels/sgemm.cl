// The twin of sgemm.comp.
static float4 column_of_a(global const float *a, uint at, uint n) {
    return (float4)(a[at], a[at + n], a[at + 2 * n], a[at + 3 * n]);
}

kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void sgemm(global const float *a, global const float4 *b, global float4 *c) {
    local float4 a_tile[2][8][33], b_tile[2][8][32];
    uint n = get_num_groups(0) * 128, t = get_local_id(0), group_x = get_group_id(0), group_y = get_group_id(1);
    uint x = t / 32 % 2 * 8 + t % 8, y = t / 64 * 4 + t % 32 / 8;
    uint a_first = (group_y * 128 + t / 8 * 4) * n + t % 8;
    uint b_first = t / 32 * (n / 4) + group_x * 32 + t % 32;
    float4 sums[8][2];
#pragma unroll
    for (uint row = 0; row < 8; row++) {
        sums[row][0] = sums[row][1] = 0;
    }

    a_tile[0][t % 8][t / 8] = column_of_a(a, a_first, n);
    b_tile[0][t / 32][t % 32] = b[b_first];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint step = 0; step < n / 8; step++) {
        uint now = step & 1, next = min(step + 1, n / 8 - 1);
        float4 next_a = column_of_a(a, a_first + next * 8, n), next_b = b[b_first + next * 2 * n];
#pragma unroll
        for (uint k = 0; k < 8; k++) {
            float4 left = b_tile[now][k][x], right = b_tile[now][k][x + 16];
#pragma unroll
            for (uint i = 0; i < 2; i++) {
                float4 of_a = a_tile[now][k][y + i * 16];
#pragma unroll
                for (uint row = 0; row < 4; row++) {
                    sums[i * 4 + row][0] += of_a[row] * left;
                    sums[i * 4 + row][1] += of_a[row] * right;
                }
            }
        }
        a_tile[now ^ 1][t % 8][t / 8] = next_a;
        b_tile[now ^ 1][t / 32][t % 32] = next_b;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#pragma unroll
    for (uint row = 0; row < 8; row++) {
        uint at = (group_y * 128 + row / 4 * 64 + y * 4 + row % 4) * (n / 4) + group_x * 32 + x;
        c[at] = sums[row][0];
        c[at + 16] = sums[row][1];
    }
}
