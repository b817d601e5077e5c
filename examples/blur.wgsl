// A Gaussian blur over 7 × 7 texels.
//
//     anyspv run examples/blur.wgsl --bind src=examples/rings.png --out dst=blurred.png

@group(0) @binding(0) var src: texture_2d<f32>;
@group(0) @binding(1) var dst: texture_storage_2d<rgba8unorm, write>;

const RADIUS = 3;
const SIGMA = 1.5;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= textureDimensions(dst)) { return; }
    let last = vec2i(textureDimensions(src)) - 1;
    var sum = vec4f();
    var total = 0.0;
    for (var y = -RADIUS; y <= RADIUS; y++) {
        for (var x = -RADIUS; x <= RADIUS; x++) {
            let weight = exp(-f32(x * x + y * y) / (2 * SIGMA * SIGMA));
            sum += weight * textureLoad(src, clamp(vec2i(id.xy) + vec2i(x, y), vec2i(), last), 0);
            total += weight;
        }
    }
    textureStore(dst, id.xy, sum / total);
}
