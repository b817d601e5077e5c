#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_NV_cooperative_matrix2 : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 128) in;
layout(constant_id = 0) const uint ORDER = 32;
layout(constant_id = 1) const uint CLAMP = gl_CooperativeMatrixClampModeConstantNV;
struct Packed { float16_t scale; uint8_t codes[4]; };
layout(buffer_reference, std430, buffer_reference_align = 2) buffer Block { Packed packed; };
layout(binding = 0) readonly buffer Weights { Packed weights[]; };
layout(binding = 1) readonly buffer Inputs { float16_t inputs[]; };
layout(binding = 2) buffer Outputs { float outputs[]; };
layout(binding = 3) buffer Diagonal { float diagonal[]; };
shared float16_t levels[4];
uint shift;
float16_t decode(const in Block block, const in uint blocks[2], const in uint within[2]) {
    return block.packed.scale * levels[block.packed.codes[within[1]] & 3];
}
float greater(const in float x, const in float y) { return max(x, y); }
float lower(const in uint row, const in uint column, const in float x, const in float top, const in int bias) {
    for (uint i = 0; i < gl_NumWorkGroups.x; i++) {
        if (row != column) return x - top;
    }
    diagonal[row + shift] = x + float(bias);
    return x;
}
#define MATRIX(type, use) coopmat<type, gl_ScopeWorkgroup, ORDER, ORDER, gl_MatrixUse##use>
void main() {
    shift = gl_WorkGroupID.x + 1;
    if (gl_LocalInvocationIndex < 4) levels[gl_LocalInvocationIndex] = float16_t(gl_LocalInvocationIndex);
    barrier();
    tensorLayoutNV<2, CLAMP> plain = setTensorLayoutDimensionNV(createTensorLayoutNV(2, CLAMP), ORDER, ORDER);
    tensorLayoutNV<2, CLAMP> blocked = setTensorLayoutBlockSizeNV(createTensorLayoutNV(2, CLAMP), 1, 4);
    blocked = setTensorLayoutDimensionNV(blocked, ORDER, ORDER);
    tensorViewNV<2, false, 1, 0> transposed = createTensorViewNV(2, false, 1, 0);
    MATRIX(float16_t, A) a;
    MATRIX(float16_t, Accumulator) loaded;
    coopMatLoadTensorNV(a, weights, 0, sliceTensorLayoutNV(blocked, 0, ORDER, 0, ORDER), decode);
    coopMatLoadTensorNV(loaded, inputs, 0, plain, transposed);
    MATRIX(float, Accumulator) sums = coopMatMulAdd(a, MATRIX(float16_t, B)(loaded), MATRIX(float, Accumulator)(0)), tops;
    coopMatReduceNV(tops, sums, gl_CooperativeMatrixReduceRowNV, greater);
    coopMatPerElementNV(sums, sums, lower, tops, -3);
    for (int i = 0; i < sums.length(); i++) sums[i] += 1.0;
    coopMatStoreTensorNV(sums, outputs, 0, plain);
}
