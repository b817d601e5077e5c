#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_control_flow_attributes : require
// C = A · B from halves into floats, in tiles of 128 × 128 × 32, of which each of four subgroups takes a quarter.
// The dispatch gives the order. The benchmark defines T, the order of a cooperative matrix, and LANES, of a subgroup.
#define THREADS (4 * LANES)
#define LOADS (512 / THREADS)
#define PARTS (64 / T)
layout(local_size_x = THREADS) in;
layout(binding = 0) readonly buffer A { uvec4 a[]; };
layout(binding = 1) readonly buffer B { uvec4 b[]; };
layout(binding = 2) buffer C { float c[]; };
// Each row is padded by one vector of eight halves, against bank conflicts.
shared uvec4 a_tile[128 * 5];
shared uvec4 b_tile[32 * 17];

uvec4 next_a[LOADS], next_b[LOADS];

void fetch(uint step, uint pitch) {
    [[unroll]] for (uint load = 0; load < LOADS; load++) {
        uint i = load * THREADS + gl_LocalInvocationIndex;
        next_a[load] = a[(gl_WorkGroupID.y * 128 + i / 4) * pitch + step * 4 + i % 4];
        next_b[load] = b[(step * 32 + i / 16) * pitch + gl_WorkGroupID.x * 16 + i % 16];
    }
}

void main() {
    uint n = gl_NumWorkGroups.x * 128, top = gl_SubgroupID / 2 * 64, left = gl_SubgroupID % 2 * 64;
    coopmat<float, gl_ScopeSubgroup, T, T, gl_MatrixUseAccumulator> sums[PARTS][PARTS];
    [[unroll]] for (uint i = 0; i < PARTS; i++) {
        [[unroll]] for (uint j = 0; j < PARTS; j++) {
            sums[i][j] = coopmat<float, gl_ScopeSubgroup, T, T, gl_MatrixUseAccumulator>(0);
        }
    }

    fetch(0, n / 8);
    for (uint step = 0; step < n / 32; step++) {
        [[unroll]] for (uint load = 0; load < LOADS; load++) {
            uint i = load * THREADS + gl_LocalInvocationIndex;
            a_tile[i / 4 * 5 + i % 4] = next_a[load];
            b_tile[i / 16 * 17 + i % 16] = next_b[load];
        }
        barrier();
        fetch(min(step + 1, n / 32 - 1), n / 8);
        [[unroll]] for (uint k = 0; k < 32; k += T) {
            coopmat<float16_t, gl_ScopeSubgroup, T, T, gl_MatrixUseB> of_b[PARTS];
            [[unroll]] for (uint j = 0; j < PARTS; j++) {
                coopMatLoad(of_b[j], b_tile, k * 17 + (left + j * T) / 8, 17, gl_CooperativeMatrixLayoutRowMajor);
            }
            [[unroll]] for (uint i = 0; i < PARTS; i++) {
                coopmat<float16_t, gl_ScopeSubgroup, T, T, gl_MatrixUseA> of_a;
                coopMatLoad(of_a, a_tile, (top + i * T) * 5 + k / 8, 5, gl_CooperativeMatrixLayoutRowMajor);
                [[unroll]] for (uint j = 0; j < PARTS; j++) {
                    sums[i][j] = coopMatMulAdd(of_a, of_b[j], sums[i][j]);
                }
            }
        }
        barrier();
    }

    [[unroll]] for (uint i = 0; i < PARTS; i++) {
        [[unroll]] for (uint j = 0; j < PARTS; j++) {
            uint corner = (gl_WorkGroupID.y * 128 + top + i * T) * n + gl_WorkGroupID.x * 128 + left + j * T;
            coopMatStore(sums[i][j], c, corner, n, gl_CooperativeMatrixLayoutRowMajor);
        }
    }
}
