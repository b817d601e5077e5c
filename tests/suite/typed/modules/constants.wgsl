// Echoes what it reads from a uniform buffer and from the push constants.
struct Spaced { a: f32, @align(32) b: vec2f, @size(24) c: u32 }
struct Settings { scale: f32, turn: mat3x3f, spaced: Spaced, points: array<vec3f, 2> }
struct Pair { x: f32, v: vec3f }
struct Push { first: u32, turn: mat2x3f, pair: Pair, last: i32 }

@group(0) @binding(0) var<storage, read_write> echo: array<f32, 10>;
@group(1) @binding(3) var<uniform> settings: Settings;
@group(1) @binding(4) var<uniform> matrix: mat4x4f;
var<immediate> push: Push;

@compute @workgroup_size(1)
fn main() {
    echo = array(
        settings.scale, settings.turn[2][1], settings.spaced.b.y, f32(settings.spaced.c), settings.points[1].z,
        matrix[3][0], f32(push.first), push.turn[1][2], push.pair.v.y, f32(push.last),
    );
}
