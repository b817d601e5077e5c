//! A damaged module is refused, or comes out valid. It never causes a panic or an internal error.

use std::ops::Range;

use anyspv::{Error, Module, Options, Target, cpu};

use super::random::Random;
use super::{Failures, graphs, pointers, seeds};
use crate::tools::{Validator, glsl, plain_glsl, shader};

const HEADER_WORDS: usize = 5;
const BATCH: u64 = 1000;

/// Between them, they use most sorts of type, decoration and instruction.
const SHADERS: [&str; 3] = [
    "layout(local_size_x_id = 0, local_size_y = 2) in;
     layout(constant_id = 1) const int N = 3;
     struct Item { vec3 at; float mass; mat2x3 turn; };
     layout(binding = 0, std430) buffer Items { uint count; Item items[]; };
     layout(binding = 1, row_major) uniform View { mat4 camera; vec2 scales[N]; };
     layout(push_constant) uniform Push { float step; ivec2 range; };
     const float weights[3] = float[](0.25, 0.5, 0.25);
     Item moved(Item item, inout float by) { item.at += normalize(item.turn * scales[count % N]) * by++; return item; }
     void main() {
         float by = step;
         for (int i = range.x; i < min(range.y, items.length()); i++) {
             items[i] = moved(items[i], by);
             if (isnan(by)) break;
             items[i].mass = mix((camera * vec4(items[i].at, 1)).w, exp(by), weights[i % 3]);
         }
     }",
    "layout(local_size_x = 8) in;
     layout(binding = 0) coherent buffer Words { uint total; uint words[]; };
     layout(set = 1, binding = 0) readonly buffer Parts { uvec4 part; } parts[2];
     shared uint tile[8];
     void main() {
         uint lane = gl_LocalInvocationIndex, carry;
         tile[lane] = subgroupInclusiveAdd(words[gl_GlobalInvocationID.x]) + subgroupBallot(lane > 2).x;
         barrier();
         switch (tile[7 - lane] & 3) {
             case 0: lane = subgroupShuffleXor(lane, 1) + subgroupClusteredMax(lane, 2);
             case 1: atomicMax(tile[0], bitfieldExtract(lane, 1, 2)); break;
             default: lane = uaddCarry(lane, parts[nonuniformEXT(lane & 1)].part[lane & 3], carry) + carry;
         }
         memoryBarrierBuffer();
         if (subgroupElect()) atomicCompSwap(total, subgroupBroadcast(lane, 0), findMSB(lane) + gl_NumWorkGroups.y);
     }",
    "layout(local_size_x = 4) in;
     layout(binding = 0) buffer Narrow { f16vec2 scale; int8_t bytes[]; };
     layout(binding = 0) buffer Halves { uint16_t halves[]; };
     layout(binding = 1) writeonly buffer Wide { double real; int64_t longs[]; };
     void main() {
         uint i = gl_GlobalInvocationID.x;
         bvec2 big = greaterThan(scale, f16vec2(bytes[i]));
         longs[i] = int64_t(halves[i]) * bytes[i + 1] / (any(big) ? 3l << i : -7l);
         bytes[i] = int8_t(dot(scale, scale.yx));
         real = sqrt(double(packHalf2x16(vec2(scale))));
     }",
];

/// The same for images.
const IMAGE_SHADERS: [&str; 2] = [
    "layout(binding = 0) uniform sampler2D photos[2];
     layout(binding = 1) uniform textureCubeArray sky;
     layout(binding = 2) uniform samplerShadow nearer;
     layout(binding = 3) uniform isampler1DArray rows;
     layout(binding = 4) buffer Out { vec4 v; };
     vec4 look(sampler2D photo) { return textureGradOffset(photo, v.xy, v.zw, v.yx, ivec2(1, -2)); }
     void main() {
         v += look(photos[int(v.x)]) + textureGather(photos[0], v.xy, 2) + textureProjLod(photos[1], v.xyz, v.w);
         v += textureGather(samplerCubeArrayShadow(sky, nearer), v, v.x) + vec4(textureLod(rows, v.xy, 1.0));
         v.xy += textureSize(rows, textureQueryLevels(photos[0])) + texelFetchOffset(rows, ivec2(v), 1, 2).xy;
     }",
    "layout(binding = 0, r32i) coherent uniform iimage3D counts;
     layout(binding = 1, rg8_snorm) uniform imageCube faces[2];
     layout(binding = 2, rgba16ui) uniform uimageBuffer line;
     layout(binding = 3) uniform samplerBuffer palette;
     void main() {
         ivec3 p = ivec3(gl_GlobalInvocationID);
         p.x = imageAtomicMin(counts, p, imageSize(counts).z) + imageAtomicCompSwap(counts, p.zyx, 1, 2);
         imageStore(faces[p.x], p, imageLoad(faces[1], p) + texelFetch(palette, imageSize(line)));
         memoryBarrierImage();
         barrier();
         imageStore(line, p.y, imageLoad(line, p.x) + uvec4(imageLoad(counts, p)));
     }",
];

/// The same for the interfaces and the instructions of drawing.
const STAGES: [(&str, &str); 2] = [
    (
        "vert",
        "layout(location = 0) in mat2x3 frame;
         layout(location = 2, component = 1) in ivec2 picks;
         layout(push_constant) uniform Push { mat2 turn; };
         layout(location = 0) out Light { noperspective centroid vec2 rays[2]; flat uint id; } light;
         invariant gl_Position;
         void main() {
             gl_Position = vec4(frame[picks.x], gl_BaseVertex);
             gl_ClipDistance[1] = gl_PointSize = 1.0;
             if (gl_InstanceIndex > 2) return;
             light.rays[picks.y] = turn * gl_Position.xy;
             light.id = gl_VertexIndex;
         }",
    ),
    (
        "frag",
        "#extension GL_EXT_demote_to_helper_invocation : require
         layout(location = 0) in vec2 uv[2];
         layout(location = 2) flat in int pick;
         layout(location = 3) sample in float fade;
         layout(binding = 0) uniform sampler2D image;
         layout(binding = 1) buffer Counts { uint count; };
         layout(location = 0, index = 0) out vec4 colour;
         layout(location = 0, index = 1) out vec4 factor;
         layout(depth_less) out float gl_FragDepth;
         void main() {
             for (int i = 0; i < pick; i++) if (fade > i) discard;
             if (!gl_FrontFacing) demote;
             colour = texture(image, uv[pick]) * fwidth(fade);
             factor = vec4(atomicCompSwap(count, 0, gl_SampleMaskIn[0]), dFdxFine(uv[0]), gl_PrimitiveID);
             gl_FragDepth = gl_FragCoord.z / 2;
         }",
    ),
];

fn instructions(words: &[u32]) -> Vec<Vec<u32>> {
    let mut rest = &words[HEADER_WORDS..];
    std::iter::from_fn(|| rest.split_off(..(rest.first()? >> 16) as usize).map(<[u32]>::to_vec)).collect()
}

/// Most damage keeps the framing, so that it reaches past the parser.
fn damage(words: &[u32], random: &mut Random) -> Vec<u32> {
    let (bound, mut list) = (words[3], instructions(words));
    for _ in 0..random.pick(&[1, 1, 1, 2, 4]) {
        let (at, other) = (random.below(list.len()), random.below(list.len()));
        let (operand, donor) = (random.below(list[at].len()).max(1).min(list[at].len() - 1), list[other].clone());
        let same_sort: Vec<usize> = (0..list.len()).filter(|&peer| list[peer][0] == list[at][0]).collect();
        let like_operand = list[random.pick(&same_sort)][operand];
        let instruction = &mut list[at];
        match random.below(16) {
            0 => _ = list.remove(at),
            1 => list.insert(at, donor),
            2 => list.swap(at, other),
            3 => instruction[0] = instruction[0] & !0xffff | donor[0] & 0xffff,
            4 => instruction[0] = instruction[0].wrapping_add_signed(random.pick(&[-2, -1, 1, 2])),
            5 | 6 => {
                instruction.resize((instruction.len() + random.pick(&[0, 2])).max(2) - 1, like_operand);
                instruction[0] = (instruction.len() as u32) << 16 | instruction[0] & 0xffff;
            }
            7 => instruction[operand] ^= 1 << random.below(32),
            8 => instruction[operand] = random.pick(&[0, 1, 2, 3, 7, 64, 1 << 16, 1 << 30, 1 << 31, u32::MAX]),
            9 | 10 => instruction[operand] = instruction[operand].wrapping_add_signed(random.pick(&[-2, -1, 1, 2])),
            11 | 12 => instruction[operand] = random.word() % bound,
            _ => instruction[operand] = like_operand,
        }
    }
    let mut words = [&words[..HEADER_WORDS], &list.concat()].concat();
    match (random.below(64), random.below(words.len())) {
        (0, at) => words.truncate(at),
        (1, at) => words[at % HEADER_WORDS] ^= 1 << random.below(32),
        _ => {}
    }
    words
}

/// `None` for a refusal.
fn unless_refused<T>(result: anyspv::Result<T>) -> Result<Option<T>, String> {
    match result {
        Err(error @ Error::Internal { .. }) => Err(error.to_string()),
        result => Ok(result.ok()),
    }
}

#[test]
fn a_damaged_module_is_refused_or_comes_out_valid() {
    let shaders = SHADERS.map(glsl);
    damage_each(seeds(1000), |seed| match seed % 5 {
        0 => graphs::case(seed).words,
        1 => pointers::case(seed).words,
        shader => shaders[shader as usize - 2].words().to_vec(),
    });
}

#[test]
fn so_is_one_with_images() {
    let shaders = IMAGE_SHADERS.map(|source| plain_glsl(&format!("#version 450\n{source}"), "vulkan1.1"));
    damage_each(seeds(200), |seed| shaders[seed as usize % 2].words().to_vec());
}

#[test]
fn so_is_a_vertex_or_a_fragment_shader() {
    let shaders = STAGES.map(|(stage, source)| shader(stage, source));
    damage_each(seeds(400), |seed| shaders[seed as usize % 2].words().to_vec());
}

fn damage_each(seeds: Range<u64>, whole: impl Fn(u64) -> Vec<u32>) {
    let reference = cpu::Config::new().step_budget(100_000).open().unwrap();
    let (mut failures, mut accepted) = (Failures::default(), 0);
    for first in seeds.clone().step_by(BATCH as usize) {
        let mut targets = [
            ("vulkan1.1", Target::vulkan_1_1(), Validator::new("vulkan1.1")),
            ("vulkan1.3", Target::vulkan_1_3(), Validator::new("vulkan1.3")),
            ("levelzero", Target::level_zero(), Validator::new("spv1.4")),
        ];
        for seed in first..seeds.end.min(first + BATCH) {
            let (words, name) = (damage(&whole(seed), &mut Random(seed)), format!("mutant-{seed}"));
            failures.attempt(&name, &words, || {
                let Some(module) = unless_refused(Module::from_words(&words[..]))? else { return Ok(()) };
                if unless_refused(module.reflect(&Options::new()))?.is_none() {
                    return Ok(());
                }
                for (target_name, target, validator) in &mut targets {
                    let code = unless_refused(module.legalize(target, &Options::new()));
                    if let Some(code) = code.map_err(|reason| format!("{target_name}: {reason}"))? {
                        validator.add(&format!("{name} {target_name}"), code.spirv().unwrap());
                        accepted += 1;
                    }
                }
                // naga validates this one as it is written, and its complaint would be an internal error.
                unless_refused(module.legalize(&Target::wgsl(), &Options::new()))
                    .map_err(|reason| format!("wgsl: {reason}"))?;
                unless_refused(run(&reference, &module)).map(|_| ())
            });
        }
        failures.0.extend(targets.into_iter().filter_map(|(.., validator)| validator.run().err()));
        if failures.are_many() {
            break;
        }
    }
    failures.finish();
    assert!(seeds.count() < 100 || accepted > 0, "every module was refused, so no output was judged");
}

fn run(gpu: &anyspv::Gpu, module: &Module) -> anyspv::Result<()> {
    let (kernel, buffer) = (gpu.load(module)?, gpu.upload(&Random(0).words(256))?);
    let reflection = kernel.reflection();
    let dispatch = reflection.bindings.iter().fold(kernel.dispatch(), |dispatch, binding| {
        let buffers = vec![&buffer; binding.count.unwrap_or(1) as usize];
        dispatch.bind_array(format!("{}:{}", binding.set, binding.binding), buffers)
    });
    gpu.run(dispatch.push_block(&vec![1; reflection.push_size as usize]).groups(1))?;
    buffer.to_vec().map(|_| ())
}
