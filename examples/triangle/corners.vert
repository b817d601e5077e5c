// glslang -V corners.vert -o corners.vert.spv
#version 460

layout(push_constant) uniform Placement { mat2 rotation; };
layout(location = 0) out vec2 uv;

const vec2 CORNERS[3] = vec2[](vec2(0.0, -0.8), vec2(-0.7, 0.4), vec2(0.7, 0.4));

void main() {
    // As HLSL counts, whatever vertex the draw starts at.
    vec2 corner = CORNERS[gl_VertexIndex - gl_BaseVertex];
    gl_Position = vec4(rotation * corner, 0.0, 1.0);
    uv = corner * 0.5 + 0.5;
}
