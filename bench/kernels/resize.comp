#version 450
// A bilinear resize, by the sampler.
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) uniform sampler2D src;
layout(binding = 1, rgba8) uniform writeonly image2D dst;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(dst);
    if (any(greaterThanEqual(at, size))) return;
    imageStore(dst, at, textureLod(src, (vec2(at) + 0.5) / vec2(size), 0));
}
