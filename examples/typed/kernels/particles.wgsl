// Moves particles, and lists those that have fallen through the floor.

struct Particle { position: vec3f, mass: f32, velocity: vec3f }
struct World { force: vec3f, floor: f32 }
struct List { count: atomic<u32>, indices: array<u32> }

@group(0) @binding(0) var<storage, read_write> particles: array<Particle>;
@group(0) @binding(1) var<uniform> world: World;
@group(0) @binding(2) var<storage, read_write> fallen: List;
var<immediate> dt: f32;

@compute @workgroup_size(64)
fn advance(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&particles) { return; }
    let particle = &particles[id.x];
    particle.velocity += dt * world.force / particle.mass;
    particle.position += dt * particle.velocity;
}

@compute @workgroup_size(64)
fn list_fallen(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&particles) && particles[id.x].position.y < world.floor {
        fallen.indices[atomicAdd(&fallen.count, 1u)] = id.x;
    }
}
