//! Functions that are kept, not inlined, with each thing that a pass does inside them or around their calls.

use anyspv::builder::{Builder, Val};
use anyspv::cpu::{Config, Finding, FindingKind};
use anyspv::{Feature, Gpu, Module, Options, Target};
use half::f16;

use crate::devices;
use crate::tools::{Validator, glsl};

const LANES: u32 = 16;

/// How many functions of a module stay functions.
pub fn kept(module: &Module) -> usize {
    let code = module.legalize(&Target::vulkan_1_3(), &Options::new()).unwrap();
    let lines = code.report().iter().filter(|change| (change.pass, change.what) == ("inline", "functions kept"));
    lines.map(|change| change.count).sum()
}

/// What the statement `STIR(x)` does. It is so long that a function that has it, and three calls, is kept.
fn stir(x: u32) -> u32 {
    (0..40).fold(x, |x, _| (x ^ x >> 7).wrapping_mul(0x9e37_79b1).wrapping_add(1))
}

/// One workgroup's shader over the buffer `data`. The source starts on line 1, and must keep `functions`.
fn shader(functions: usize, source: &str) -> Module {
    let rounds = "x = (x ^ x >> 7) * 0x9e3779b1u + 1u; ".repeat(40);
    let module = glsl(&format!(
        "layout(local_size_x = {LANES}) in;
        layout(binding = 0) buffer Data {{ uint data[]; }};
        #define lane gl_LocalInvocationIndex
        #define STIR(x) {rounds}
        #line 1\n{source}"
    ));
    assert_eq!(kept(&module), functions);
    module
}

fn input(lane: u32) -> u32 {
    lane * lane + 3
}

fn run(gpu: &Gpu, module: &Module, options: &Options) -> anyspv::Result<Vec<u32>> {
    let data = gpu.upload(&Vec::from_iter((0..LANES).map(input)))?;
    gpu.run(gpu.load_with(module, options)?.bind("0:0", &data).groups(1))?;
    data.to_vec()
}

/// Runs on every device, as it is and without the `missing` features.
fn check(module: &Module, missing: &[Feature], expected: impl Fn(u32) -> u32) {
    let expected = Vec::from_iter((0..LANES).map(expected));
    let emulating = missing.iter().fold(Options::new(), |options, &feature| options.without(feature));
    let mut validators = [Validator::new("vulkan1.3"), Validator::new("spv1.4")];
    for (at, options) in [Options::new()].into_iter().chain((!missing.is_empty()).then_some(emulating)).enumerate() {
        for (target, validator) in [Target::vulkan_1_3(), Target::level_zero()].iter().zip(&mut validators) {
            validator.add(&at.to_string(), module.legalize(target, &options).unwrap().spirv().unwrap());
        }
        for gpu in devices::all() {
            let backend = gpu.info().backend;
            let got = run(gpu, module, &options).unwrap_or_else(|error| panic!("{backend}: {error}"));
            assert_eq!(got, expected, "on {backend}, with {options:?}");
        }
    }
    for validator in validators {
        validator.run().unwrap();
    }
}

#[test]
fn a_function_with_a_barrier_is_inlined_around_one_that_is_kept() {
    let source = "shared uint tile[16];
        uint stirred(uint x) { STIR(x) return x; }
        uint exchange(uint x) { tile[lane] = stirred(x); barrier(); x = tile[15 - lane]; barrier(); return x; }
        void main() { data[lane] = exchange(exchange(exchange(data[lane]) + lane)); }";
    check(&shader(1, source), &[], |lane| stir(stir(stir(input(15 - lane)).wrapping_add(lane))));
}

#[test]
fn barriers_order_what_functions_do_to_workgroup_memory() {
    let source = "shared uint tile[64];
        void put(uint at, uint x) { STIR(x) tile[at] = x; }
        uint get(uint at) { uint x = tile[at]; STIR(x) return x; }
        void main() {
            put(lane, data[lane]); put(lane + 16, 1); put(lane + 32, lane);
            barrier();
            data[lane] = get(15 - lane) ^ get(47 - lane) ^ get(48 + lane);
        }";
    // Nothing writes the last quarter, which holds zeros.
    check(&shader(2, source), &[], |lane| stir(stir(input(15 - lane))) ^ stir(stir(15 - lane)) ^ stir(0));
}

#[test]
fn barriers_order_what_functions_do_to_a_buffer() {
    let source = "void put(uint x) { STIR(x) data[lane] = x; }
        void main() {
            uint x = data[lane];
            put(x); memoryBarrierBuffer(); barrier(); x = data[lane ^ 1]; barrier();
            put(x); memoryBarrierBuffer(); barrier(); x = data[lane ^ 2]; barrier();
            put(x);
        }";
    check(&shader(1, source), &[], |lane| stir(stir(stir(input(lane ^ 3)))));
}

#[test]
fn a_result_decides_how_often_a_barrier_is_reached() {
    let source = "shared uint tile[16];
        uint stirred(uint x) { STIR(x) return x; }
        void main() {
            uint x = stirred(data[lane]);
            for (uint turn = 0; turn <= stirred(gl_WorkGroupID.x + 5) % 4; turn++) {
                tile[lane] = x; barrier(); x = tile[(lane + 1) % 16]; barrier();
            }
            data[lane] = stirred(x);
        }";
    check(&shader(1, source), &[], |lane| stir(stir(input((lane + stir(5) % 4 + 1) % 16))));
}

#[test]
fn subgroups_meet_again_after_a_call_that_some_leave_early() {
    let source = "uint stirred(uint x) { if (x % 3 == 0) return x; STIR(x) return x; }
        uint swapped(uint x) { return subgroupShuffleXor(stirred(x), 1); }
        void main() {
            uint x = data[lane];
            if (lane % 4 == 1) x = stirred(x);
            data[lane] = swapped(swapped(x) + lane);
        }";
    let stirred = |x: u32| if x.is_multiple_of(3) { x } else { stir(x) };
    let first = |lane| if lane % 4 == 1 { stirred(input(lane)) } else { input(lane) };
    check(&shader(1, source), &[], |lane| stirred(stirred(first(lane)).wrapping_add(lane ^ 1)));
}

#[test]
fn wide_and_narrow_integers_cross_calls() {
    let source = "u64vec2 wide(uint64_t a, inout int16_t b, out uint8_t c) {
            uint x = uint(a >> 20); STIR(x)
            c = uint8_t(x) + uint8_t(200);
            b = b * int16_t(x) / int16_t(3);
            return u64vec2(a * x + 0xfffffffful, a / (x | 1));
        }
        void main() {
            int16_t b = int16_t(-7); uint8_t c; u64vec2 a = u64vec2(uint64_t(data[lane]) << 31, 0);
            a = wide(a.x + a.y, b, c); a = wide(a.x + a.y + c, b, c); a = wide(a.x + a.y + c, b, c);
            data[lane] = uint(a.x >> 32) ^ uint(a.y) ^ uint(int(b)) ^ uint(c);
        }";
    check(&shader(1, source), &[Feature::Int64, Feature::Int16, Feature::Int8], |lane| {
        let (mut a, mut b, mut c) = ([u64::from(input(lane)) << 31, 0], -7i16, 0u8);
        for _ in 0..3 {
            let sum = a[0].wrapping_add(a[1]).wrapping_add(c.into());
            let x = stir((sum >> 20) as u32);
            (b, c) = (b.wrapping_mul(x as i16) / 3, (x as u8).wrapping_add(200));
            a = [sum.wrapping_mul(x.into()).wrapping_add(0xffff_ffff), sum / u64::from(x | 1)];
        }
        (a[0] >> 32) as u32 ^ a[1] as u32 ^ i32::from(b) as u32 ^ u32::from(c)
    });
}

#[test]
fn halves_cross_calls_rounded() {
    let source = "f16vec2 step(f16vec2 h, inout uint x) { STIR(x) return f16vec2(h.y + float16_t(x % 1024), h.x); }
        void main() {
            uint x = data[lane];
            f16vec2 h = f16vec2(2048.0, 4096.0);
            h = step(h, x); h = step(h, x); h = step(h, x);
            data[lane] = uint(h.x) << 16 | uint(h.y);
        }";
    check(&shader(1, source), &[Feature::Float16], |lane| {
        let (mut x, mut h) = (input(lane), [2048.0, 4096.0]);
        for _ in 0..3 {
            x = stir(x);
            h = [f16::from_f32(h[1] + (x % 1024) as f32).to_f32(), h[0]];
        }
        (h[0] as u32) << 16 | h[1] as u32
    });
}

#[test]
fn a_guard_serves_the_callers_that_stray_and_those_that_do_not() {
    let source = "shared uint tile[16];
        uint own[4];
        void put(uint at, uint x) { STIR(x) data[at] = x; tile[at] = x + 1; own[at - lane] = x + 2; }
        void main() {
            put(lane, data[lane]); put(lane + 16, 1); put(lane + (1u << 30), 2); put(~lane, 3);
            barrier();
            data[lane] += tile[lane] + own[0] + own[1] + own[2] + own[3];
        }";
    let module = shader(1, source);
    check(&module, &[Feature::RobustBuffers], |lane| stir(input(lane)).wrapping_mul(3).wrapping_add(3));
    let code = module.legalize(&Target::vulkan_1_3(), &Options::new()).unwrap();
    let found = findings(&Module::from_words(code.spirv().unwrap()).unwrap());
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn each_call_finds_its_variables_zeroed() {
    let source = "uint count(uint x) {
            uint seen[4], last;
            STIR(x)
            uint before = seen[x % 4] + last;
            seen[x % 4] = x; seen[(x + 1) % 4] = x; seen[(x + 2) % 4] = x;
            if (x != 0) last = x;
            return x + before;
        }
        void main() { uint x = count(data[lane]); for (uint i = 0; i < 2; i++) x = count(count(x)); data[lane] = x; }";
    check(&shader(1, source), &[], |lane| (0..5).fold(input(lane), |x, _| stir(x)));
}

#[test]
fn a_private_variable_lasts_from_call_to_call() {
    let source = "uint total = 7;
        void add(uint x) { x += total; STIR(x) total = x; }
        void main() { add(data[lane]); uint first = total; total ^= 1; add(1); if (lane < 8) add(2); data[lane] = total - first; }";
    check(&shader(1, source), &[], |lane| {
        let first = stir(input(lane) + 7);
        let second = stir((first ^ 1).wrapping_add(1));
        if lane < 8 { stir(second.wrapping_add(2)) } else { second }.wrapping_sub(first)
    });
}

#[test]
fn a_function_has_atomics_and_a_buffers_length() {
    let source = "shared uint total;
        void add(uint x) { x += data.length(); STIR(x) atomicAdd(total, x); atomicXor(data[lane], x); }
        void main() { add(lane); add(100); add(200); barrier(); data[lane] += total; }";
    let terms = |lane: u32| [lane, 100, 200].map(|x| stir(x + LANES));
    let total = (0..LANES).flat_map(terms).fold(0, u32::wrapping_add);
    check(&shader(1, source), &[], |lane| terms(lane).iter().fold(input(lane), |a, b| a ^ b).wrapping_add(total));
}

fn findings(module: &Module) -> Vec<Finding> {
    let (gpu, findings) = Config::new().subgroup_size(8).open_checking().unwrap();
    run(&gpu, module, &Options::new()).unwrap();
    findings.take()
}

/// The kind, the variable and the line of each finding.
fn summaries(source: &str) -> Vec<(FindingKind, String, u32)> {
    let summary = |it: Finding| (it.kind, it.variable.unwrap_or_default(), it.line.unwrap().line);
    findings(&shader(1, source)).into_iter().map(summary).collect()
}

#[test]
fn the_checker_finds_a_stray_write_inside_a_function() {
    let source = "uint own[4];
        void put(uint at, uint x) { STIR(x)
            own[at] = x; }
        void main() { put(0, 1); put(3, 2); put(LAST, 3); data[lane] = own[0]; }";
    assert_eq!(summaries(&source.replace("LAST", "4")), [(FindingKind::OutOfRange, "own".into(), 3)]);
    assert_eq!(summaries(&source.replace("LAST", "2")), []);
}

#[test]
fn the_checker_finds_a_race_between_calls() {
    let source = "shared uint tile[16];
        void put(uint at, uint x) { STIR(x)
            tile[at] = x; }
        void main() { put(lane, 1); put(lane, 2); BETWEEN put(15 - lane, 3); barrier(); data[lane] = tile[lane]; }";
    assert_eq!(summaries(&source.replace("BETWEEN", "")), [(FindingKind::DataRace, "tile".into(), 3)]);
    assert_eq!(summaries(&source.replace("BETWEEN", "barrier();")), []);
}

#[test]
fn the_checker_forgets_what_an_earlier_call_wrote() {
    let source = "uint pick(uint at, uint x) { uint own[4]; STIR(x) own[at] = x;
            return own[lane / 16]; }
        void main() { data[lane] = pick(0, 1) + pick(0, 2) + pick(LAST, 3); }";
    let found = summaries(&source.replace("LAST", "1"));
    assert!(matches!(&found[..], [(FindingKind::UninitialisedRead, name, _)] if name == "own"), "{found:?}");
    assert_eq!(summaries(&source.replace("LAST", "0")), []);
}

#[test]
fn functions_that_share_a_name_stay_apart() {
    let b = Builder::new("main", [LANES, 1, 1]);
    let overloads = [1, 2]
        .map(|term| b.function("stir", |x: Val<u32>| (0..40).fold(x + term, |x, _| (x ^ (x >> 7)) * 0x9e37_79b1 + 1)));
    let six_calls = |x| (0..6).fold(x, |x, call| overloads[call % 2].call(x));
    b.buffer::<u32>("data").at(b.global_id().x()).update(six_calls);
    let module = b.finish().unwrap();
    assert_eq!(kept(&module), 2);
    check(&module, &[], |lane| (0..6).fold(input(lane), |x, call| stir(x.wrapping_add(1 + call % 2))));
}
