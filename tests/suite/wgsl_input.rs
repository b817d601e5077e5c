//! WGSL as input: its layout, its pointers, its overrides, and the SPIR-V that is written for it.

use std::time::{Duration, Instant};

use anyspv::{Error, Module, Number, Options, Target, cpu};

use crate::devices;
use crate::tools::Validator;

const DATA: &str = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;";

/// A module of `declarations`, the buffer `data`, and an entry point of one invocation.
fn kernel(declarations: &str, body: &str) -> Module {
    Module::from_wgsl(&format!("{declarations}\n{DATA}\n@compute @workgroup_size(1) fn main() {{\n{body}\n}}")).unwrap()
}

/// Runs one workgroup on every device, with `input` at binding 0.
#[track_caller]
fn assert_gives(module: &Module, options: &Options, input: &[u32], expected: &[u32]) {
    for gpu in devices::all() {
        let (kernel, data) = (gpu.load_with(module, options).unwrap(), gpu.upload(input).unwrap());
        gpu.run(kernel.bind("0:0", &data).groups(1)).unwrap();
        assert_eq!(data.to_vec().unwrap(), expected, "on {gpu:?}");
    }
}

#[track_caller]
fn assert_refused(module: &Module, options: &Options, words: &str) {
    let message = module.legalize(&Target::vulkan_1_3(), options).unwrap_err().to_string();
    assert!(message.contains(words), "`{message}` does not say `{words}`");
}

#[track_caller]
fn assert_valid(words: &[u32]) {
    let mut validator = Validator::new("vulkan1.1");
    validator.add("module", words);
    validator.run().unwrap();
}

#[test]
fn neighbouring_bools_keep_their_own_values() {
    let module = kernel(
        "struct Door { open: bool, locked: bool, key: u32 } var<workgroup> lit: array<bool, 3>;",
        "var doors: array<Door, 2>;
         let i = data[0];
         doors[i] = Door(true, false, 40u);
         lit[i] = true;
         data[0] = u32(doors[i].open);
         data[1] = u32(doors[i].locked) + doors[i].key;
         data[2] = u32(lit[i - 1]) + 2 * u32(lit[i]) + 4 * u32(lit[i + 1]);",
    );
    assert_gives(&module, &Options::new(), &[1, 9, 9], &[1, 40, 2]);
}

#[test]
fn a_parameter_may_point_into_any_memory() {
    let module = kernel(
        "requires unrestricted_pointer_parameters;
         struct Pair { low: u32, high: u32 }
         var<workgroup> pairs: array<Pair, 2>;
         fn double(p: ptr<function, u32>) { *p *= 2u; }
         fn fill(p: ptr<workgroup, Pair>, value: u32) { p.high = value; }
         fn finish(p: ptr<storage, array<u32>, read_write>, value: u32) { p[arrayLength(p) - 1] = value; }",
        "var pair = Pair(1u, data[0]);
         double(&pair.high);
         fill(&pairs[data[1]], pair.high + pair.low);
         finish(&data, pairs[1].high + pairs[0].high);",
    );
    assert_gives(&module, &Options::new(), &[21, 1, 0], &[21, 1, 43]);
}

#[test]
fn a_pointer_argument_of_the_wrong_type_is_an_error() {
    let source = format!(
        "{DATA} fn f(p: ptr<storage, f32, read_write>) {{}}\n@compute @workgroup_size(1) fn main() {{ f(&data[0]); }}"
    );
    assert!(matches!(Module::from_wgsl(&source), Err(Error::Source { line: 2, .. })));
}

#[test]
fn a_struct_is_as_aligned_as_its_members_ask() {
    let module = Module::from_wgsl(
        "const WIDE = 4;
         struct Padded { @align(2 * WIDE) first: u32, @size(8) second: u32 }
         struct Whole { head: u32, items: array<Padded, 2>, tail: u32 }
         @group(0) @binding(0) var<storage, read_write> whole: Whole;
         @compute @workgroup_size(1) fn main() { whole = Whole(1, array(Padded(2, 3), Padded(4, 5)), 6); }",
    );
    assert_gives(&module.unwrap(), &Options::new(), &[9; 12], &[1, 9, 2, 3, 9, 9, 4, 5, 9, 9, 6, 9]);
}

#[test]
fn a_variable_in_a_loop_starts_as_zero_in_each_turn() {
    let body = "for (var i = 0u; i < 3; i++) { var sums: array<u32, 300>; sums[data[3]] += i + 1; data[i] = sums[7]; }";
    assert_gives(&kernel("", body), &Options::new(), &[0, 0, 0, 7], &[1, 2, 3, 7]);
}

#[test]
fn a_bit_field_ends_where_its_word_does() {
    let body = "data[0] = u32(extractBits(i32(data[2]), 28, data[3])); data[1] = insertBits(1u, data[3], 28, data[3]);";
    let input = [0, 0, 0xc000_0000, 51];
    assert_gives(&kernel("", body), &Options::new(), &input, &[-4i32 as u32, 0x3000_0001, input[2], input[3]]);
}

#[test]
fn reading_a_variables_first_zeros_is_no_finding() {
    let module = kernel(
        "var<workgroup> tile: array<u32, 4>; var<private> seen: vec2u;",
        "var n: u32; var list: array<u32, 4>; data[0] = 1 + n + list[data[0]] + tile[data[0]] + seen.y;",
    );
    let (gpu, findings) = cpu::Config::new().open_checking().unwrap();
    let data = gpu.upload(&[2u32]).unwrap();
    gpu.run(gpu.load(&module).unwrap().bind("data", &data).groups(1)).unwrap();
    assert_eq!(data.to_vec().unwrap(), [1]);
    assert!(findings.take().is_empty());
}

const SIZED_BY_OVERRIDES: &str = "
    override total: u32;
    @id(0) override step = 3u;
    override quarter = total / 4;
    @group(0) @binding(0) var<storage, read_write> data: array<u32>;
    var<workgroup> tile: array<u32, quarter>;
    @compute @workgroup_size(total / 4) fn main(@builtin(local_invocation_index) i: u32) {
        tile[i] = i * step;
        workgroupBarrier();
        data[i] = tile[quarter - 1 - i];
    }";

#[test]
fn overrides_give_sizes_and_follow_each_other() {
    let (module, options) = (Module::from_wgsl(SIZED_BY_OVERRIDES).unwrap(), Options::new().spec(1, 12));
    let reflection = module.reflect(&options).unwrap();
    let values: Vec<(u32, Number)> = reflection.spec_constants.iter().map(|item| (item.id, item.value)).collect();
    assert_eq!(values, [(0, 3.into()), (1, 12.into()), (2, 3.into())]);
    assert_eq!((reflection.workgroup_size, reflection.workgroup_memory), ([3, 1, 1], 12));
    assert_gives(&module, &options, &[9; 4], &[6, 3, 0, 9]);
}

#[test]
fn a_size_may_take_float_functions_of_an_override() {
    let source = "override area = 10.0; override side = u32(ceil(sqrt(area)));
        @compute @workgroup_size(side, u32(length(max(vec2(area, 12), vec2(0.0, 1.0))))) fn main() {}";
    let reflection = Module::from_wgsl(source).unwrap().reflect(&Options::new().spec(0, 5.0)).unwrap();
    assert_eq!(reflection.workgroup_size, [3, 13, 1]);
}

#[test]
fn an_override_without_a_default_is_listed_and_must_be_given() {
    let module = Module::from_wgsl(SIZED_BY_OVERRIDES).unwrap();
    assert_eq!(module.reflect(&Options::new()).unwrap().spec_constants[1].name.as_deref(), Some("total"));
    assert_refused(&module, &Options::new(), "`total` has no default");
    assert_refused(&module, &Options::new().spec(1, 3), "must be positive");
    assert_refused(&module, &Options::new().spec(7, 1), "id 7");
}

#[test]
fn errors_keep_their_place_after_enable_subgroups() {
    let source = "enable subgroups; @compute @workgroup_size(1) fn main() { _ = subgroupAdd(1u); }";
    assert!(Module::from_wgsl(source).is_ok());
    let error = Module::from_wgsl(&source.replace("1u", "subgroups")).unwrap_err();
    assert!(matches!(error, Error::Source { line: 1, column: 75, .. }), "{error}");
}

#[test]
fn a_long_function_keeps_its_name_and_lines_in_messages() {
    let filler = "data[1] += data[2];\n".repeat(3_000);
    let module = kernel("", &format!("{filler}data[0] = subgroupAdd(data[0]);\n{filler}"));
    let reason = module
        .legalize(&Target::vulkan_1_1().without(anyspv::Feature::Subgroups), &Options::new())
        .unwrap_err()
        .to_string();
    assert!(reason.contains("in function `main` (wgsl:3004)"), "{reason}");
}

#[test]
fn the_words_hold_every_entry_point() {
    let source = format!(
        "{DATA} override amount = 5u;
         @compute @workgroup_size(1) fn add() {{ data[0] += amount; }}
         @compute @workgroup_size(2) fn root(@builtin(local_invocation_id) id: vec3u) {{
             data[id.x] = u32(round(sqrt(f32(data[id.x]))));
         }}"
    );
    let exported = Module::from_spirv(&Module::from_wgsl(&source).unwrap().to_spirv()).unwrap();
    assert_valid(exported.words());
    assert_gives(&exported, &Options::new().entry("add"), &[16, 81], &[21, 81]);
    assert_gives(&exported, &Options::new().entry("root"), &[16, 81], &[4, 9]);
}

#[test]
fn a_refusal_names_its_cause_in_the_words_too() {
    let module = kernel("var<private> huge: array<u32, 5000000>;", "data[0] = huge[data[0]];");
    assert_refused(&module, &Options::new(), "a variable's size in bytes");
    assert_refused(&Module::from_words(module.words()).unwrap(), &Options::new(), "a variable's size in bytes");
}

#[test]
fn textures_reach_every_target() {
    let module = kernel(
        "@group(1) @binding(0) var photo: texture_2d_array<f32>;
         @group(1) @binding(1) var depths: texture_depth_2d;
         @group(1) @binding(2) var linear: sampler;
         @group(1) @binding(3) var nearer: sampler_comparison;
         @group(1) @binding(4) var canvas: texture_storage_2d<rgba8sint, write>;
         fn middle(t: texture_2d_array<f32>, s: sampler) -> vec4f { return textureSampleLevel(t, s, vec2(0.5), 1, 0.0); }",
        "let at = textureDimensions(photo) / textureNumLayers(photo);
         let colour = middle(photo, linear) + textureLoad(photo, at, 0, 0) + textureGather(1, photo, linear, vec2f(at), 0);
         let shade = textureSampleCompareLevel(depths, nearer, colour.xy, 0.5, vec2(1, -1)) + textureLoad(depths, at, 0);
         textureStore(canvas, at, vec4i(colour * shade));",
    );
    assert_valid(module.words());
    assert!(module.disassemble().contains("OpImageWrite"));
    module.legalize(&Target::level_zero(), &Options::new()).unwrap();
    let text = module.legalize(&Target::wgsl(), &Options::new()).unwrap().wgsl().unwrap();
    for declaration in ["photo: texture_2d_array<f32>", "depths: texture_depth_2d", "nearer: sampler_comparison"] {
        assert!(text.contains(declaration), "{text}");
    }
}

#[test]
fn cooperative_matrices_pass_through_to_vulkan() {
    let source = "enable wgpu_cooperative_matrix;
        @group(0) @binding(0) var<storage, read_write> data: array<f32>;
        var<workgroup> tile: array<f32, 64>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
            tile[i] = data[i];
            workgroupBarrier();
            var sum: coop_mat8x8<f32, C>;
            for (var k = 0u; k < 4; k++) {
                let a = coopLoad<coop_mat8x8<f32, A>>(&tile[0], 8u);
                sum = coopMultiplyAdd(2.0f * a - a, coopLoadT<coop_mat8x8<f32, B>>(&data[64 * k], 8u), sum + sum);
            }
            coopStore(sum, &data[256], 8u);
        }";
    let module = Module::from_wgsl(source).unwrap();
    assert_valid(module.words());
    let text = module.disassemble();
    for expected in ["OpCooperativeMatrixMulAddKHR", "OpCooperativeMatrixStoreKHR", "NonPrivatePointer"] {
        assert!(text.contains(expected), "{expected} is not in {text}");
    }
}

#[test]
fn long_chains_are_read_or_refused_on_a_small_stack() {
    let read = |body: String| {
        let source = format!("{DATA} @compute @workgroup_size(1) fn main() {{ let x = data[0]; {body} }}");
        let work = move || Module::from_wgsl(&source)?.reflect(&Options::new()).map(drop);
        std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap()
    };
    read(format!("data[0] = x{};", " + x".repeat(10_000))).unwrap();
    read(format!("{} {{ data[0] = 1; }}", "if false {} else ".repeat(10_000))).unwrap();
    for body in [format!("data[0] = x{};", " + x".repeat(100_000)), "if x == 1 {} else ".repeat(2_000) + "{}"] {
        assert!(matches!(read(body), Err(Error::Limit { .. })));
    }
}

#[test]
fn time_is_linear_in_a_functions_length() {
    let time = |lines: usize| -> Duration {
        let body: String = (0..lines).map(|n| format!("let v{n} = x * 3u + {n}u; x ^= v{n} >> 3u;\n")).collect();
        let once = |_| {
            let start = Instant::now();
            kernel("", &format!("var x = data[0];\n{body}data[0] = x;")).reflect(&Options::new()).unwrap();
            start.elapsed()
        };
        (0..3).map(once).min().unwrap()
    };
    // Quadratic time would be 256 times as long.
    let (short, long) = (time(1_000), time(16_000));
    assert!(long < short * 80, "{short:?}, then {long:?}");
}
