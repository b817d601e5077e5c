// glslang -V paint.frag -o paint.frag.spv
#version 460
#extension GL_EXT_demote_to_helper_invocation : require

layout(binding = 0) uniform sampler2D tiles;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;

void main() {
    if (distance(uv, vec2(0.5)) < 0.06) demote;
    colour = texture(tiles, uv);
}
