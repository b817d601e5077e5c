//! Memory is zeroed unless the kernel provably writes it first.

use anyspv::{Options, Target};

use super::legalize;
use crate::tools::glsl;

/// How many variables are zeroed in a kernel of 8 × 8 invocations. `n` is a number that only the run knows.
fn zeroed(variables: &str, body: &str) -> usize {
    let module = glsl(&format!(
        "layout(local_size_x = 8, local_size_y = 8) in;
        layout(binding = 0) buffer Data {{ float data[]; }};
        layout(push_constant) uniform Push {{ uint n; }};
        #define lane gl_LocalInvocationIndex
        #define x gl_LocalInvocationID[0]
        #define y gl_LocalInvocationID[1]
        {variables}
        void main() {{ {body} }}"
    ));
    let found = |code: anyspv::Legalized| {
        code.report().iter().filter(|change| change.what == "variables zeroed").map(|change| change.count).sum()
    };
    // SAFETY: the code never runs.
    let unchecked = unsafe { Options::new().unchecked() };
    assert_eq!(found(module.legalize(&Target::vulkan_1_3(), &unchecked).unwrap()), 0);
    found(legalize(&module).unwrap())
}

#[test]
fn the_usual_tiles_are_not_zeroed() {
    let read = "barrier(); data[lane] = tile[n];";
    let cases = [
        ("shared float tile[64];", format!("tile[lane] = data[lane]; {read}")),
        ("shared float tile[64];", format!("tile[y * 8 + x] = lane < n ? data[lane] : 0; {read}")),
        ("shared float tile[16];", format!("if (lane < 16) tile[lane] = data[lane]; {read}")),
        ("shared float tile[128];", format!("tile[lane] = data[lane]; tile[lane + 64] = data[n]; {read}")),
        ("shared float tile[200];", format!("for (uint i = lane; i < 200; i += 64) tile[i] = data[i]; {read}")),
        ("shared float tile[256];", format!("for (uint k = 0; k < 4; k++) tile[k * 64 + lane] = data[k]; {read}")),
        ("shared float tile[64];", format!("if (gl_WorkGroupID[1] >= n) return; tile[lane] = data[lane]; {read}")),
        (
            "shared float tile[64];",
            format!("for (uint i = 0; i < 4096; i++) {{ tile[lane] = data[i]; {read} barrier(); }}"),
        ),
        ("", "for (int i = 0; i < 4; i++) { vec4 own = vec4(data[i], 1, 2, 3); data[i] = own[n]; }".into()),
        ("shared float tile[8][8];", "tile[y][x] = data[lane]; barrier(); data[lane] = tile[x][y];".into()),
        ("shared uint total;", "if (lane == 0) total = 0; barrier(); data[lane] = atomicAdd(total, n);".into()),
        ("", "float sums[16]; for (int i = 0; i < 16; i++) sums[i] = data[i]; data[lane] = sums[n];".into()),
        (
            "shared float tile[64];",
            "tile[lane] = data[lane];
            for (uint step = 32; step > 0; step /= 2) { barrier(); if (lane < step) tile[lane] += tile[lane + step]; }
            if (lane == 0) data[0] = tile[0];"
                .into(),
        ),
        (
            "shared float tile[8][8];",
            "float sum = 0;
            for (uint step = 0; step < n; step++) {
                tile[y][x] = data[step * 64 + lane];
                barrier();
                for (uint k = 0; k < 8; k++) sum += tile[y][k] * tile[k][x];
                barrier();
            }
            data[lane] = sum;"
                .into(),
        ),
    ];
    let needless: Vec<_> = cases.iter().filter(|(variables, body)| zeroed(variables, body) > 0).collect();
    assert!(needless.is_empty(), "{needless:#?}");
}

#[test]
fn memory_that_may_be_read_first_is_zeroed() {
    let (tile, read) = ("shared float tile[64];", "barrier(); data[lane] = tile[n];");
    let cases = [
        ("shared float tile[65];", format!("tile[lane] = data[lane]; {read}")),
        (tile, format!("tile[x] = data[lane]; {read}")),
        (tile, format!("if (lane < n) tile[lane] = data[lane]; {read}")),
        (tile, format!("if (n > 0) tile[lane] = data[lane]; {read}")),
        (tile, format!("tile[lane ^ n] = data[lane]; {read}")),
        (tile, format!("if (lane > n) return; tile[lane] = data[lane]; {read}")),
        (tile, format!("for (uint i = 0; i < n; i++) tile[lane] = data[i]; {read}")),
        (tile, format!("for (uint i = 0; i < n; i++) {{ tile[lane] = data[i]; barrier(); }} {read}")),
        (tile, format!("if (lane < n) {{ tile[lane] = data[lane]; {read} }}")),
        (tile, format!("for (uint i = lane; i < n; i += 64) {{ tile[lane] = data[i]; {read} barrier(); }}")),
        (tile, format!("for (uint i = 0; i < n; i++) {{ if (lane < n - i) tile[lane] = data[i]; {read} }}")),
        (tile, "tile[lane] = 1; for (uint i = 0; i < n; i++) barrier(); data[lane] = tile[n];".into()),
        (tile, format!("tile[lane] += data[lane]; {read}")),
        (tile, "tile[lane] = data[lane]; data[lane] = tile[n];".into()),
        (tile, "for (uint i = 0; i < n; i++) { data[i] = tile[n]; barrier(); tile[lane] = 1; barrier(); }".into()),
        (tile, "for (uint i = 0; i < n; i++) { tile[x + 8 * (i & 7)] = 1; barrier(); data[i] = tile[n]; }".into()),
        ("shared vec2 pairs[64];", "pairs[lane].r = data[lane]; barrier(); data[lane] = pairs[n].g;".into()),
        ("", "float sums[16]; for (int i = 0; i < 15; i++) sums[i] = data[i]; data[lane] = sums[n];".into()),
        (
            "",
            "float sums[4]; for (int i = 0; i < 4; i++) { if (i == n) break; sums[i] = 1; } data[0] = sums[n];".into(),
        ),
        ("", "float sums[4]; for (int i = 0; i < 4; i++) { sums[i] = 1; data[i] = sums[n]; }".into()),
        ("float own[64];", "own[lane] = data[lane]; barrier(); data[lane] = own[n];".into()),
    ];
    let missed: Vec<_> = cases.iter().filter(|(variables, body)| zeroed(variables, body) != 1).collect();
    assert!(missed.is_empty(), "{missed:#?}");
}
