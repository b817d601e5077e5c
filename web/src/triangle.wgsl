// A triangle whose corners are red, green and blue.

struct Corner {
    @builtin(position) position: vec4f,
    @location(0) colour: vec3f,
}

@vertex
fn place(@builtin(vertex_index) index: u32) -> Corner {
    let angle = f32(index) * 2.0944;
    var colour = vec3f();
    colour[index % 3] = 1;
    return Corner(vec4f(sin(angle), cos(angle), 0, 1), colour);
}

@fragment
fn shade(corner: Corner) -> @location(0) vec4f {
    return vec4f(corner.colour, 1);
}
