//! The WGSL target: what is printed, that it runs when read back, and what is refused.

mod barriers;
mod limits;
mod memory_order;

use anyspv::{BindingKind, Error, Feature, Module, Options, Result, SlotSource, Target};

use crate::devices;
use crate::tools::glsl;

const DATA: &str = "layout(local_size_x = 1) in; layout(binding = 0) buffer Data { uint data[]; };";

fn wgsl(module: &Module) -> Result<String> {
    module.legalize(&Target::wgsl(), &Options::new())?.wgsl()
}

/// Runs the module, and its WGSL, on every device, with `input` at binding 0.
#[track_caller]
fn assert_gives(module: &Module, input: &[u32], expected: &[u32]) {
    let printed = Module::from_wgsl(&wgsl(module).unwrap()).unwrap();
    for gpu in devices::all() {
        for (route, module) in [("directly", module), ("as WGSL", &printed)] {
            let (kernel, data) = (gpu.load(module).unwrap(), gpu.upload(input).unwrap());
            gpu.run(kernel.bind("0:0", &data).groups(1)).unwrap();
            assert_eq!(data.to_vec().unwrap(), expected, "{route} on {gpu:?}");
        }
    }
}

#[test]
fn keeps_names_and_says_what_to_bind() {
    let module = glsl(
        "layout(local_size_x = 32) in;
         layout(set = 1, binding = 3) readonly buffer Source { vec4 bias; float samples[]; } source;
         layout(set = 0, binding = 2) writeonly buffer Sink { float sums[]; } sink;
         layout(push_constant) uniform Params { uint count; layout(offset = 12) float gain; } params;
         void main() { sink.sums[gl_WorkGroupID.x] = subgroupAdd(source.samples[params.count] * params.gain); }",
    );
    let code = module.legalize(&Target::wgsl(), &Options::new()).unwrap();
    let text = code.wgsl().unwrap();
    for expected in [
        "// @group(1) @binding(3): read-only-storage, at least 32 bytes: source, from 1:3\n",
        "uniform, at least 16 bytes: push constants, count at byte 0, gain at byte 12\n",
        "\nenable subgroups;\n",
        "var<storage> source: Source;",
        "var<storage, read_write> sink: Sink;",
        "var<uniform> params: Params;",
        "params.gain",
    ] {
        assert!(text.contains(expected), "no {expected:?} in\n{text}");
    }
    let slot = code.slots().last().unwrap();
    assert_eq!((slot.source, slot.kind, code.push_size()), (SlotSource::PushConstants, BindingKind::Uniform, 0));
    assert_eq!(code.naga().unwrap().entry_points[0].workgroup_size, [32, 1, 1]);
    assert!(module.legalize(&Target::vulkan_1_2(), &Options::new()).unwrap().wgsl().is_err());
}

#[test]
fn any_name_stays_an_identifier() {
    for (name, entry_point) in [("pass1", "pass1"), ("loop", "loop_"), ("a\n} fn b() {", "a_fn_b"), ("__1", "main")] {
        let b = anyspv::builder::Builder::new(name, [1, 1, 1]);
        let data = b.buffer::<u32>(name);
        data.set(0u32, data.get(1u32) + 1);
        let module = b.finish().unwrap();
        let code = module.legalize(&Target::wgsl(), &Options::new()).unwrap();
        assert_eq!(code.entry_point(), entry_point);
        let printed = Module::from_wgsl(&code.wgsl().unwrap()).unwrap();
        assert_eq!(printed.entry_points().collect::<Vec<_>>(), [entry_point]);
        assert_gives(&module, &[0, 6], &[7, 6]);
    }
}

#[test]
fn constants_without_a_literal_keep_their_bits() {
    let patterns = [0x7f80_0000, 0xff80_0000, 0x7f7f_ffff, 0x8000_0000, 0x0080_0000];
    let floats = patterns.map(|bits: u32| format!("uintBitsToFloat({bits}u)"));
    let module = glsl(&format!(
        "layout(local_size_x = 1) in; layout(binding = 0) buffer Data {{ uint first; float data[]; }};
         const float table[5] = float[]({});
         void main() {{ data[0] = {}; data[1] = {}; for (uint i = first; i < 5u; i++) data[2u + i] = table[i]; }}",
        floats.join(", "),
        floats[1],
        floats[2],
    ));
    assert_gives(&module, &[0; 8], &[&[0, patterns[1], patterns[2]], &patterns[..]].concat());
}

#[test]
fn constant_operands_are_not_const_expressions() {
    let module = glsl(&format!(
        "{DATA} void main() {{
           float minus = -1.0, big = 1000.0;
           uint zero = 0u, far = 33u;
           data[0] = uint(isinf(exp(big))) + (data[0] > 9u ? uint(sqrt(minus) + log(minus)) : 0u);
           data[1] = data[1] / zero + (data[1] << far);
         }}"
    ));
    assert_gives(&module, &[0, 5], &[1, 15]);
}

#[test]
fn long_expressions_are_cut_up() {
    let module =
        glsl(&format!("{DATA} void main() {{ uint x = data[0]; {} data[0] = x; }}", "x = x * 3u ^ 5u;".repeat(400)));
    assert_gives(&module, &[1], &[(0..400).fold(1u32, |x, _| x.wrapping_mul(3) ^ 5)]);
}

#[test]
fn deep_branches_are_flattened() {
    let arms: String =
        (0..150).map(|n| format!("if (x == {n}u) {{ data[i] = {}u; if (x > 99u) break; }} else ", n * n)).collect();
    let module = glsl(&format!(
        "{DATA} void main() {{ for (uint i = 0u; i < 5u; i++) {{ uint x = data[i]; {arms} continue; data[i]++; }} }}"
    ));
    assert_gives(&module, &[0, 77, 500, 149, 3], &[1, 5930, 500, 22201, 3]);
}

#[test]
fn deep_loops_are_refused() {
    let module = glsl(&format!("{DATA} void main() {{ {} data[1]++; }}", "while (data[0]++ < 9u) ".repeat(70)));
    let error = wgsl(&module).unwrap_err();
    assert!(matches!(error, Error::Limit { .. }) && error.to_string().contains("nested loops"), "{error}");
}

#[test]
fn an_endless_loop_gets_an_exit_that_is_never_taken() {
    let text = wgsl(&glsl(&format!("{DATA} void main() {{ for (;;) data[0]++; }}"))).unwrap();
    assert!(text.contains("break if false;"), "{text}");
}

#[test]
fn only_a_barrier_that_a_browser_would_reject_costs_a_vote() {
    for (bound, votes) in [("count", false), ("gl_WorkGroupID.x", false), ("data[0]", true), ("tile[0]", true)] {
        let text = wgsl(&glsl(&format!(
            "{DATA} layout(push_constant) uniform Params {{ uint count; }}; shared uint tile[2];
             void main() {{
               tile[0] = count;
               for (uint i = 0u; i < {bound}; i++) {{ if (data[1] > i) data[2]++; barrier(); }}
             }}"
        )));
        assert_eq!(text.unwrap().contains("workgroupUniformLoad"), votes, "{bound}");
    }
}

#[test]
fn ordering_across_workgroups_is_refused_only_where_data_is_handed_over() {
    const RELEASE: &str = "gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease";
    let outcome = |body: &str| {
        let counter = "layout(binding = 1) coherent buffer Counter { uint counter; };";
        wgsl(&glsl(&format!("{DATA} {counter} void main() {{ uint i = gl_WorkGroupID.x; {body} }}")))
    };
    for (body, culprit) in [
        ("data[i] = i; memoryBarrierBuffer(); if (atomicAdd(counter, 1u) == 3u) data[9] = data[0];", "OpMemoryBarrier"),
        (&format!("data[i] = i; if (atomicAdd(counter, 1u, {RELEASE}) == 3u) data[9] = data[0];"), "OpAtomicIAdd"),
    ] {
        let error = outcome(body).unwrap_err().to_string();
        assert!(error.contains(culprit) && error.contains("across workgroups"), "{error}");
    }
    for body in [
        &format!("data[atomicAdd(counter, 1u, {RELEASE})] = i;"),
        "data[i] = i; memoryBarrierBuffer(); atomicAdd(counter, 1u);",
    ] {
        assert!(!outcome(body).unwrap().contains("Barrier"));
    }
}

#[test]
fn subgroups_are_refused_by_feature() {
    let module = glsl(&format!("{DATA} void main() {{ data[0] = gl_SubgroupSize; }}"));
    let error = module.legalize(&Target::wgsl(), &Options::new().without(Feature::Subgroups)).unwrap_err();
    assert!(matches!(error, Error::Unsupported { missing: Some(Feature::Subgroups), .. }), "{error}");
}

#[test]
fn a_workgroup_too_large_for_wgsl_meets_a_limit() {
    let b = anyspv::builder::Builder::new("main", [20_000, 1, 1]);
    b.buffer::<u32>("data").set(0, 1);
    assert!(matches!(wgsl(&b.finish().unwrap()), Err(Error::Limit { .. })));
}
