// A matrix of 4-bit weights times a vector. A block has 32 weights and a scale: weight k is in the low half of byte k,
// and weight 16 + k in the high half. One workgroup takes a few rows, and an invocation eight weights of each at a time.
#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require

layout(constant_id = 0) const uint THREADS = 32;
layout(constant_id = 1) const uint ROWS = 4;
layout(local_size_x = 32, local_size_x_id = 0) in;

struct Block { float16_t scale; uint8_t weights[16]; };
struct PairedBlock { float16_t scale; uint16_t weights[8]; };

layout(push_constant) uniform Sizes { uint rows; uint columns; uint first_block; uint vector_start; } p;
layout(binding = 0) readonly buffer Matrix { Block blocks[]; };
layout(binding = 0) readonly buffer PairedMatrix { PairedBlock paired[]; };
layout(binding = 1) readonly buffer Vector { vec4 vector[]; };
layout(binding = 2) writeonly buffer Result { float result[]; };

shared float partial[ROWS][THREADS];

vec4 weights(uint block, uint byte) {
    const uint pair = uint(paired[p.first_block + block].weights[byte / 2]);
    return vec4(pair & 15, (pair >> 4) & 15, (pair >> 8) & 15, pair >> 12) - 8;
}

void accumulate(inout float sums[ROWS], uint first_row, uint rows, uint turn) {
    const uint column = 8 * (turn * THREADS + gl_LocalInvocationID.x);
    const uint block_start = column - column % 32, byte = column % 32 / 2;
    const vec4 low = vector[(p.vector_start + block_start + byte) / 4];
    const vec4 high = vector[(p.vector_start + block_start + byte + 16) / 4];
    uint row_start = first_row * p.columns;
    [[unroll]] for (uint row = 0; row < rows; row++) {
        const uint block = (row_start + column) / 32;
        row_start += p.columns;
        const float sum = dot(weights(block, byte), vec4(low.x, high.x, low.y, high.y))
            + dot(weights(block, byte + 2), vec4(low.z, high.z, low.w, high.w));
        sums[row] += sum * float(blocks[p.first_block + block].scale);
    }
}

void multiply(uint first_row, uint rows) {
    const uint id = gl_LocalInvocationID.x;
    float sums[ROWS];
    [[unroll]] for (uint row = 0; row < ROWS; row++) sums[row] = 0;

    const uint turns = (p.columns / 8 + THREADS - 1 - id) / THREADS;
    uint turn = 0;
    while (turn < (turns & ~3)) {
        [[unroll]] for (uint k = 0; k < 4; k++) accumulate(sums, first_row, rows, turn++);
    }
    while (turn < turns) accumulate(sums, first_row, rows, turn++);

    [[unroll]] for (uint row = 0; row < ROWS; row++) partial[row][id] = sums[row];
    barrier();
    [[unroll]] for (uint distance = THREADS / 2; distance > 0; distance >>= 1) {
        if (id < distance) {
            [[unroll]] for (uint row = 0; row < ROWS; row++) partial[row][id] += partial[row][id + distance];
        }
        barrier();
    }
    if (id == 0) {
        [[unroll]] for (uint row = 0; row < rows; row++) result[first_row + row] = partial[row][0];
    }
}

void main() {
    const uint first_row = ROWS * gl_WorkGroupID.x;
    if (first_row + ROWS <= p.rows) multiply(first_row, ROWS);
    else if (first_row < p.rows) multiply(first_row, p.rows - first_row);
}
