// Flash attention, with keys and values of 16 bits. One workgroup takes a few queries of a head through all its keys, a
// tile at a time. SPLIT neighbouring invocations share a key, and each holds a part of its dimensions.
#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_KHR_shader_subgroup_shuffle : require

layout(constant_id = 0) const uint THREADS = 128;
layout(constant_id = 1) const uint QUERIES = 4;
layout(constant_id = 2) const uint TILE = 64;
layout(constant_id = 3) const uint DIMENSIONS = 128;
layout(constant_id = 4) const uint SPLIT = 8;
layout(local_size_x = 128, local_size_x_id = 0) in;

const uint QUADS = DIMENSIONS / 4, OWN_QUADS = QUADS / SPLIT, TEAMS = THREADS / SPLIT, OWN_KEYS = TILE / TEAMS;

layout(push_constant) uniform Sizes { uint queries; uint keys; uint stride; float scale; } p;
layout(binding = 0) readonly buffer Queries { vec4 queries[]; };
layout(binding = 1) readonly buffer Keys { f16vec4 keys[]; };
layout(binding = 2) readonly buffer Values { f16vec4 values[]; };
layout(binding = 3) writeonly buffer Result { float result[]; };

shared vec4 query[QUERIES][QUADS];
shared vec4 partial[THREADS];

// Combines the values of the invocations that hold the same dimensions.
vec4 across_teams(vec4 value, bool is_sum) {
    const uint id = gl_LocalInvocationID.x;
    barrier();
    partial[id] = value;
    barrier();
    [[unroll]] for (uint distance = THREADS / 2; distance >= SPLIT; distance >>= 1) {
        if (id < distance) {
            const vec4 other = partial[id + distance];
            partial[id] = is_sum ? partial[id] + other : max(partial[id], other);
        }
        barrier();
    }
    return partial[id % SPLIT];
}

void main() {
    const uint id = gl_LocalInvocationID.x, part = id % SPLIT, team = id / SPLIT;
    const uint head = gl_WorkGroupID.y, first_query = gl_WorkGroupID.x * QUERIES;
    const uint head_start = head * p.keys * p.stride;

    [[unroll]] for (uint first = 0; first < QUERIES * QUADS; first += THREADS) {
        const uint q = (first + id) / QUADS, quad = (first + id) % QUADS;
        if (q < QUERIES && first_query + q < p.queries) {
            query[q][quad] = p.scale * queries[(head * p.queries + first_query + q) * p.stride / 4 + quad];
        }
    }
    barrier();

    vec4 sums[QUERIES][OWN_QUADS];
    float greatest[QUERIES], total[QUERIES];
    [[unroll]] for (uint q = 0; q < QUERIES; q++) {
        greatest[q] = -1e30;
        total[q] = 0;
        [[unroll]] for (uint d = 0; d < OWN_QUADS; d++) sums[q][d] = vec4(0);
    }

    [[dont_unroll]] for (uint tile = 0; tile < (p.keys + TILE - 1) / TILE; tile++) {
        float scores[QUERIES][OWN_KEYS];
        [[unroll]] for (uint k = 0; k < OWN_KEYS; k++) {
            [[unroll]] for (uint q = 0; q < QUERIES; q++) scores[q][k] = 0;
        }
        [[unroll]] for (uint k = 0; k < OWN_KEYS; k++) {
            const uint key = tile * TILE + k * TEAMS + team;
            if (key >= p.keys) continue;
            [[unroll]] for (uint d = 0; d < OWN_QUADS; d++) {
                const vec4 quad = vec4(keys[head_start / 4 + key * p.stride / 4 + d * SPLIT + part]);
                [[unroll]] for (uint q = 0; q < QUERIES; q++) scores[q][k] += dot(query[q][d * SPLIT + part], quad);
            }
        }

        [[unroll]] for (uint q = 0; q < QUERIES; q++) {
            const float before = greatest[q];
            [[unroll]] for (uint k = 0; k < OWN_KEYS; k++) {
                [[unroll]] for (uint lane = SPLIT / 2; lane > 0; lane >>= 1) {
                    scores[q][k] += subgroupShuffleXor(scores[q][k], lane);
                }
                if (tile * TILE + k * TEAMS + team < p.keys) greatest[q] = max(greatest[q], scores[q][k]);
            }
            const float fading = exp(before - greatest[q]);
            total[q] *= fading;
            [[unroll]] for (uint d = 0; d < OWN_QUADS; d++) sums[q][d] *= fading;
        }

        [[unroll]] for (uint k = 0; k < OWN_KEYS; k++) {
            const uint key = tile * TILE + k * TEAMS + team;
            if (key >= p.keys) continue;
            [[unroll]] for (uint q = 0; q < QUERIES; q++) {
                scores[q][k] = exp(scores[q][k] - greatest[q]);
                total[q] += scores[q][k];
            }
            [[unroll]] for (uint d = 0; d < OWN_QUADS; d++) {
                const vec4 quad = vec4(values[head_start / 4 + key * p.stride / 4 + d * SPLIT + part]);
                [[unroll]] for (uint q = 0; q < QUERIES; q++) sums[q][d] += scores[q][k] * quad;
            }
        }
    }

    [[unroll]] for (uint q = 0; q < QUERIES; q++) {
        const float fading = exp(greatest[q] - across_teams(vec4(greatest[q]), false).x);
        const float factor = fading / across_teams(vec4(total[q] * fading), true).x;
        [[unroll]] for (uint d = 0; d < OWN_QUADS; d++) {
            const vec4 quad = across_teams(sums[q][d] * factor, true);
            if (team == 0 && first_query + q < p.queries) {
                const uint at = (head * p.queries + first_query + q) * p.stride + 4 * (d * SPLIT + part);
                [[unroll]] for (uint lane = 0; lane < 4; lane++) result[at + lane] = quad[lane];
            }
        }
    }
}
