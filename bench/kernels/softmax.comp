// The softmax of each row of `scale * scores + mask`. One workgroup takes a row, and keeps its start in registers.
#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require

layout(constant_id = 0) const uint THREADS = 128;
layout(constant_id = 1) const uint KEPT = 16;
layout(local_size_x = 128, local_size_x_id = 0) in;

layout(push_constant) uniform Sizes { uint columns; uint mask_rows; float scale; } p;
layout(binding = 0) readonly buffer Scores { float scores[]; };
layout(binding = 1) readonly buffer Mask { float16_t mask[]; };
layout(binding = 2) buffer Result { float result[]; };

shared float partial[THREADS];

float across_workgroup(float value, bool is_sum) {
    const uint id = gl_LocalInvocationID.x;
    barrier();
    partial[id] = value;
    barrier();
    [[unroll]] for (uint distance = THREADS / 2; distance > 0; distance >>= 1) {
        if (id < distance) {
            const float other = partial[id + distance];
            partial[id] = is_sum ? partial[id] + other : max(partial[id], other);
        }
        barrier();
    }
    return partial[0];
}

void softmax(uint turns) {
    const uint id = gl_LocalInvocationID.x, row = gl_WorkGroupID.x;
    const uint mask_start = p.mask_rows > 0 ? row % p.mask_rows * p.columns : 0;
    float kept[KEPT];

    float greatest = -1e30;
    [[unroll]] for (uint turn = 0, first = 0; turn < turns; turn++, first += THREADS) {
        const uint column = first + id;
        float score = -1e30;
        if (column < p.columns) score = p.scale * scores[row * p.columns + column];
        if (p.mask_rows > 0 && column < p.columns) score += float(mask[mask_start + column]);
        greatest = max(greatest, score);
        if (turn < KEPT) kept[turn] = score;
    }
    greatest = across_workgroup(greatest, false);

    float total = 0;
    [[unroll]] for (uint turn = 0, first = 0; turn < turns; turn++, first += THREADS) {
        const uint column = first + id, at = row * p.columns + column;
        if (column >= p.columns) break;
        if (turn < KEPT) {
            kept[turn] = exp(kept[turn] - greatest);
            total += kept[turn];
        } else {
            const float bias = p.mask_rows > 0 ? float(mask[mask_start + column]) : 0;
            const float weight = exp(p.scale * scores[at] + bias - greatest);
            result[at] = weight;
            total += weight;
        }
    }
    const float factor = 1 / across_workgroup(total, true);

    [[unroll]] for (uint turn = 0, first = 0; turn < turns; turn++, first += THREADS) {
        const uint column = first + id;
        if (column >= p.columns) continue;
        if (turn < KEPT) result[row * p.columns + column] = kept[turn] * factor;
        else result[row * p.columns + column] *= factor;
    }
}

// A constant number of turns lets the driver unroll the loops.
void main() {
    const uint turns = (p.columns + THREADS - 1) / THREADS;
    if (turns > 16) softmax(turns);
    else if (turns > 4) softmax(16);
    else softmax(4);
}
