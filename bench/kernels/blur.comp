#version 450
// A binomial blur over 5 × 5 texels, clamped to the edge.
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) uniform sampler2D src;
layout(binding = 1, rgba8) uniform writeonly image2D dst;

const float WEIGHTS[5] = float[](1.0 / 16, 4.0 / 16, 6.0 / 16, 4.0 / 16, 1.0 / 16);

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(dst);
    if (any(greaterThanEqual(at, size))) return;
    vec4 sum = vec4(0);
    for (int y = 0; y < 5; y++) {
        for (int x = 0; x < 5; x++) {
            sum += WEIGHTS[y] * WEIGHTS[x] * texelFetch(src, clamp(at + ivec2(x, y) - 2, ivec2(0), size - 1), 0);
        }
    }
    imageStore(dst, at, sum);
}
