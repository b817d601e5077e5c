// The benchmark defines DEPTH, the loads of one invocation, and IS_FINAL, which picks the second of the two steps.
@group(0) @binding(0) var<storage, read> values: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;
var<workgroup> partial: array<f32, 256>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    var own = vec4f();
    for (var step = 0u; step < DEPTH; step++) {
        if IS_FINAL {
            own.x += sums[1 + step * 256 + lane];
        } else {
            own += values[(group.x * DEPTH + step) * 256 + lane];
        }
    }
    partial[lane] = dot(own, vec4f(1));
    for (var half = 128u; half > 0; half /= 2) {
        workgroupBarrier();
        if lane < half {
            partial[lane] += partial[lane + half];
        }
    }
    if lane == 0 {
        sums[select(1 + group.x, 0, IS_FINAL)] = partial[0];
    }
}
