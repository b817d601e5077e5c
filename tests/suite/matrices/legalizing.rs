//! What is native, tested, emulated or passed through, and what the report says of it.

use anyspv::ScalarType::{F16, F32};
use anyspv::{Error, Feature, Legalized, MatrixShape, Module, Options, Target};

use crate::tools::{self, Validator};

/// A product of 16 × 16 halves, whose left factor starts at `first` in a tile of four.
fn product(first: &str) -> Module {
    tools::glsl(&format!(
        "#extension GL_KHR_cooperative_matrix : enable
        layout(local_size_x = 128) in;
        layout(binding = 0) buffer Data {{ uvec4 start; f16vec2 factors[512]; float result[256]; }};
        shared f16vec2 tile[512];
        #define MATRIX(type, use) coopmat<type, gl_ScopeSubgroup, 16, 16, gl_MatrixUse##use>
        void main() {{
            for (uint i = gl_LocalInvocationIndex; i < 512; i += 128) tile[i] = factors[i];
            barrier();
            MATRIX(float16_t, A) a;
            MATRIX(float, Accumulator) sums = MATRIX(float, Accumulator)(0);
            for (uint k = 0; k < 32; k += 16) {{
                coopMatLoad(a, tile, {first}, 16, 0);
                sums = coopMatMulAdd(a, MATRIX(float16_t, B)(1), sums);
            }}
            coopMatStore(sums, result, 0, 16, 0);
        }}"
    ))
}

/// A device with subgroups of 32, and products of halves of this order.
fn device(order: u32) -> Target {
    let mut target = Target::vulkan_1_3();
    let (m, n, k) = (order, order, order);
    target.limits.matrix_shapes =
        Some(vec![MatrixShape { m, n, k, a: F16, b: F16, c: F32, result: F32, saturating: false }]);
    target.limits.usual_subgroup_sizes = 32..=32;
    target
}

/// The code, which `spirv-val` has accepted, and its text.
fn legalize(module: &Module, target: &Target) -> (Legalized, String) {
    let code = module.legalize(target, &Options::new()).unwrap();
    let mut validator = Validator::new("vulkan1.3");
    validator.add("output", code.spirv().unwrap());
    validator.run().unwrap();
    let text = Module::from_words(code.spirv().unwrap()).unwrap().disassemble();
    (code, text)
}

fn report(code: &Legalized) -> Vec<(&'static str, usize)> {
    code.report().iter().filter(|it| it.pass == "lower_matrices").map(|it| (it.what, it.count)).collect()
}

#[test]
fn a_tile_that_ranges_bound_needs_no_test_and_no_trust() {
    let (code, text) = legalize(&product("gl_SubgroupID / 2 * 256 + k / 2"), &device(16));
    assert_eq!(report(&code), []);
    assert_eq!(text.matches("OpCooperativeMatrixLoadKHR").count(), 1);
    assert_eq!(code.reflection().needs_trust, None);
    assert!(code.is_guarded() && code.features().contains(Feature::CooperativeMatrices));
}

#[test]
fn a_tile_that_may_stray_or_be_misaligned_gets_one_test() {
    for first in ["start.x * 8", "gl_SubgroupID * 256", "k / 16"] {
        let (code, text) = legalize(&product(first), &device(16));
        assert_eq!(report(&code), [("matrix loads and stores put under a test of their extent", 1)], "from {first}");
        assert_eq!(text.matches("OpCooperativeMatrixMulAddKHR").count(), 1);
    }
}

#[test]
fn the_benchmark_tests_only_the_store_of_its_result() {
    let source = include_str!("../../../bench/kernels/half_gemm.comp");
    let module = tools::glsl(&source.replace("#version 450", "#define T 16\n#define LANES 32"));
    let (code, _) = legalize(&module, &device(16));
    assert_eq!(report(&code), [("matrix loads and stores put under a test of their extent", 1)]);
}

#[test]
fn the_report_says_why_matrices_are_emulated() {
    let mut full = device(16);
    full.limits.workgroup_memory = 2048;
    let none = device(16).without(Feature::CooperativeMatrices);
    for (target, reason) in [(none, "has none"), (device(8), "lacks a shape or a type"), (full.clone(), "no room")] {
        let (code, text) = legalize(&product("start.x"), &target);
        assert!(
            matches!(report(&code)[..], [(what, _)] if what.contains("emulated") && what.contains(reason)),
            "{reason}"
        );
        assert!(!text.contains("Cooperative") && !code.features().contains(Feature::CooperativeMatrices));
    }
    assert_eq!(report(&legalize(&product("0"), &full).0), []);
}

#[test]
fn tensors_and_callbacks_pass_through_to_vulkan_alone() {
    let module = tools::plain_glsl(include_str!("tensors.comp"), "vulkan1.3");
    let ((code, text), original) = (legalize(&module, &Target::vulkan_1_3()), module.disassemble());
    let instructions = ["LoadTensorNV", "StoreTensorNV", "ReduceNV", "PerElementOpNV", "ConvertNV", "MulAddKHR"];
    for opcode in instructions.map(|name| format!("OpCooperativeMatrix{name}")) {
        assert!(original.contains(&opcode), "{opcode}");
        assert_eq!(text.matches(&opcode).count(), original.matches(&opcode).count(), "{opcode}");
    }
    assert!(text.contains("DecodeFunc") && code.reflection().needs_trust.is_some() && !code.is_guarded());
    let written = code.reflection().bindings.iter().map(|binding| binding.access.write);
    assert_eq!(written.collect::<Vec<_>>(), [false, false, true, true]);

    for target in [Target::level_zero(), Target::vulkan_1_3().without(Feature::CooperativeMatrices)] {
        let error = module.legalize(&target, &Options::new()).unwrap_err();
        assert!(matches!(error, Error::Unsupported { .. }) && error.to_string().contains("TensorNV"), "{error}");
    }
}
