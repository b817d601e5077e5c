//! Which loops get one test for their whole range, and which accesses share a test.

use anyspv::{Feature, Legalized, Module, Options, Target};

use super::{count, legalize, legalize_for, output};
use crate::tools::glsl;

fn kernel(body: &str) -> Module {
    glsl(&format!(
        "#extension GL_EXT_control_flow_attributes : require
        layout(local_size_x = 64) in;
        layout(push_constant) uniform Push {{ uint n, stride; }};
        layout(binding = 0) buffer A {{ uint a[]; }};
        layout(binding = 1) buffer B {{ uint b[]; }};
        layout(binding = 1) buffer View {{ uint view_of_b[]; }};
        layout(binding = 2) buffer Sum {{ uint total; uint after_header[]; }};
        void main() {{ uint id = gl_LocalInvocationID.x, s = 0; {body} total = s; }}"
    ))
}

fn reported(code: &Legalized, what: &str) -> usize {
    code.report().iter().filter(|change| change.what.contains(what)).map(|change| change.count).sum()
}

/// The loops with two versions, and the guards in all versions, for a target that cannot clamp and so gains the most.
fn hoisted_and_guarded(body: &str) -> [usize; 2] {
    let code = legalize_for(&kernel(body), &Target::level_zero()).unwrap();
    ["tested once", "under a bounds test"].map(|what| reported(&code, what))
}

#[test]
fn a_load_is_clamped_unless_its_array_may_be_empty() {
    let guards = |body, target: Target| {
        let code = kernel(body).legalize(&target, &Options::new()).unwrap();
        ["clamped", "under a bounds test"].map(|what| reported(&code, what))
    };
    assert_eq!(guards("s = a[n];", Target::vulkan_1_3()), [1, 0]);
    assert_eq!(guards("s = a[0];", Target::vulkan_1_3()), [0, 0]);
    assert_eq!(guards("s = after_header[n];", Target::vulkan_1_3()), [0, 1]);
    assert_eq!(guards("s = a[n];", Target::level_zero()), [0, 1]);
    assert_eq!(guards("s = atomicAdd(a[n], 1); a[0] = 1;", Target::vulkan_1_3()), [0, 2]);
    assert_eq!(guards("s = a[n];", Target::vulkan_1_3().with(Feature::RobustBuffers)), [0, 0]);
}

#[test]
fn loads_share_their_last_index_and_equal_clamps() {
    let code = output(&legalize(&kernel("s = a[n]; b[0] = s; s += a[n] * a[id];")).unwrap());
    assert_eq!([count(&code, "OpArrayLength"), count(&code, "UMin")], [2, 2]);
}

#[test]
fn a_counted_loop_is_tested_once() {
    for body in [
        "for (uint i = id; i < n; i += 64) s += a[stride + i];",
        "for (int i = int(id); i <= int(n); i += 3) s += a[2 * i + 1];",
        "for (uint i = 0; i != n; i++) s += a[i * stride + id];",
        "uint i = 0; do s += a[i]; while (++i < n);",
        "for (uint i = 0, at = id; i < n; i++, at += 64) s += a[at - at % 32];",
        "for (uint i = 0; i < n;) for (uint k = 0; k < 4; k++) s += a[i++];",
        "for (uint i = 0; i < 32; i++) if (stride > 0 && i * 64 + id < n) s += a[i * 64 + id];",
    ] {
        // The rounds make even a long test worth it.
        assert_eq!(
            hoisted_and_guarded(&format!("for (uint round = 0; round < 64; round++) {{ {body} }}")),
            [1, 1],
            "{body}"
        );
    }
}

#[test]
fn a_short_loop_keeps_its_clamps() {
    let hoisted = |turns| {
        let body = format!("for (uint i = 0; i < {turns}; i++) s += a[n + i];");
        reported(&legalize(&kernel(&body)).unwrap(), "tested once")
    };
    assert_eq!([2, 64].map(hoisted), [0, 1]);
}

#[test]
fn loads_under_a_branch_keep_their_clamps_but_stores_lose_their_tests() {
    let hoisted = |access| {
        let body = format!("for (uint i = 0; i < 64; i++) if (i + id < n) {access};");
        reported(&legalize(&kernel(&body)).unwrap(), "tested once")
    };
    assert_eq!(["s += a[i + id]", "a[i + id] = i"].map(hoisted), [0, 1]);
}

#[test]
fn an_index_without_a_bound_keeps_its_guard() {
    assert_eq!(hoisted_and_guarded("for (uint i = 0; i < n; i++) s += a[b[i]];"), [1, 3]);
    assert_eq!(hoisted_and_guarded("for (uint i = 0; i < n; i++) s += a[s];"), [0, 1]);
    assert_eq!(hoisted_and_guarded("for (uint i = n; i > 0; i--) s += a[i];"), [0, 1]);
    assert_eq!(hoisted_and_guarded("for (uint i = 0, j = 0; i < n; i++) { s += a[j]; if (s > 9) j++; }"), [0, 1]);
}

#[test]
fn a_loop_with_a_barrier_stays_whole_but_not_those_inside_it() {
    let code = |inner| legalize(&kernel(&format!("for (uint i = 0; i < n; i++) {{ {inner} barrier(); }}"))).unwrap();
    let [plain, nested] = ["s += a[i];", "for (uint k = 0; k < 64; k++) s += a[i * 64 + k];"].map(code);
    assert_eq!([&plain, &nested].map(|code| reported(code, "tested once")), [0, 1]);
    assert_eq!(count(&output(&nested), "OpControlBarrier"), 1);
}

#[test]
fn the_fast_version_keeps_its_hint_and_so_does_a_slow_one_with_a_private_array() {
    let hints = |body: &str| {
        let code = output(&legalize(&kernel(body)).unwrap());
        ["Unroll", "DontUnroll"].map(|hint| count(&code, hint))
    };
    assert_eq!(hints("[[unroll]] for (uint i = 0; i < 64; i++) s += a[n + i];"), [1, 1]);
    assert_eq!(hints("uint t[64]; [[unroll]] for (uint i = 0; i < 64; i++) t[i] = a[n + i]; s = t[id & 15];"), [2, 0]);
}

#[test]
fn neighbours_share_a_test_unless_something_comes_between() {
    let groups = |body| reported(&legalize(&kernel(body)).unwrap(), "share a test");
    assert_eq!(groups("s = a[n] + a[n + 1] + a[n + 2] + a[n + 3];"), 1);
    assert_eq!(groups("s = a[n] + a[n + 100];"), 0);
    assert_eq!(groups("b[n] = a[id]; b[n + 1] = a[stride];"), 1);
    assert_eq!(groups("b[n] = 1; b[id + 1] = 2;"), 0);
    assert_eq!(groups("b[n] = 1; s = view_of_b[id]; b[n + 1] = 2;"), 0);
    assert_eq!(groups("b[n] = 1; barrier(); b[n + 1] = 2;"), 0);
    assert_eq!(groups("s = a[n] + a[n + 1]; a[id] = 7; s += a[n + 2] + a[n + 3];"), 0);
}
