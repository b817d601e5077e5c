// Divides each row by its root mean square, and multiplies each column by a weight. One workgroup takes a row.
#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require

layout(constant_id = 0) const uint THREADS = 256;
layout(local_size_x = 256, local_size_x_id = 0) in;

layout(push_constant) uniform Sizes { uint columns; uint stride; float epsilon; } p;
layout(binding = 0) readonly buffer Rows { float rows[]; };
layout(binding = 1) readonly buffer Weights { float16_t weights[]; };
layout(binding = 2) writeonly buffer Result { float result[]; };

shared float partial[THREADS];

void main() {
    const uint id = gl_LocalInvocationID.x, row = gl_WorkGroupID.x;
    float squares = 0;
    [[unroll]] for (uint column = id; column < p.columns; column += THREADS) {
        const float x = rows[row * p.stride + column];
        squares += x * x;
    }

    partial[id] = squares;
    barrier();
    [[unroll]] for (int distance = int(THREADS) / 2; distance > 0; distance >>= 1) {
        if (id < distance) partial[id] += partial[id + distance];
        barrier();
    }

    const float factor = inversesqrt(partial[0] / float(p.columns) + p.epsilon);
    [[unroll]] for (uint column = id; column < p.columns; column += THREADS) {
        result[row * p.columns + column] = factor * rows[row * p.stride + column] * float(weights[column]);
    }
}
