// Writes `size` bytes, from byte `start` of `destination` on. Each invocation owns one word.

struct Job {
    start: u32,
    size: u32,
    // For `copy`, the first byte in `source`. For `fill`, the word.
    operand: u32,
}

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage, read_write> destination: array<u32>;
@group(0) @binding(2) var<storage> source: array<u32>;

// Takes no job: it clears all that is bound.
@compute @workgroup_size(128)
fn clear(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < arrayLength(&destination) {
        destination[id.x] = 0;
    }
}

@compute @workgroup_size(128)
fn fill(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < job.size / 4 {
        destination[job.start / 4 + id.x] = job.operand;
    }
}

@compute @workgroup_size(128)
fn copy(@builtin(global_invocation_id) id: vec3<u32>) {
    let index = job.start / 4 + id.x;
    if 4 * index >= job.start + job.size {
        return;
    }
    var word = destination[index];
    for (var byte = 0u; byte < 4; byte++) {
        // A byte before the start wraps round to a great distance.
        let distance = 4 * index + byte - job.start;
        if distance < job.size {
            let at = job.operand + distance;
            word = insertBits(word, source[at / 4] >> (at % 4 * 8), 8 * byte, 8);
        }
    }
    destination[index] = word;
}
