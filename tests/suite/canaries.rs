//! An out-of-range write touches nothing outside its variable or its bound range, in any kind of memory.

use anyspv::{Feature, Gpu, Kernel, Options};

use crate::devices;
use crate::tools::glsl;

const CANARY: u32 = 0xc0ff_ee11;
/// Indices past an array of eight. Some give an offset that wraps round to a small one.
const STRAY: [i32; 12] = [8, 9, 15, 64, -1, -8, 1 << 20, 1 << 28, (1 << 30) + 9, i32::MAX, i32::MIN, i32::MIN + 9];

/// The kernel on every device, with the device's own bounds and with ours.
fn kernels(source: &str) -> impl Iterator<Item = (&'static Gpu, Kernel)> {
    let module = glsl(&format!("layout(push_constant) uniform Push {{ int stray; }};\n{source}"));
    let options = [Options::new(), Options::new().without(Feature::RobustBuffers).without(Feature::Storage8)];
    let pairs = devices::all().iter().flat_map(move |gpu| options.clone().map(|options| (gpu, options)));
    pairs.map(move |(gpu, options)| (gpu, gpu.load_with(&module, &options).unwrap()))
}

/// Binds `bytes` bytes in the middle of a buffer as `Data`, and checks what lies round them after each stray index.
fn check_buffer(bytes: usize, source: &str) {
    const MARGIN: usize = 4096;
    for (gpu, kernel) in kernels(source) {
        let whole = gpu.upload(&vec![0xa5u8; 2 * MARGIN + bytes]).unwrap();
        let bound = whole.slice(MARGIN..MARGIN + bytes).unwrap();
        for stray in STRAY {
            gpu.run(kernel.bind("Data", &bound).push("stray", stray).groups(1)).unwrap();
        }
        let after = whole.to_vec().unwrap();
        let touched = (0..MARGIN).chain(MARGIN + bytes..after.len()).find(|&at| after[at] != 0xa5);
        assert_eq!(touched, None, "on {}", gpu.info().backend);
        assert!(bytes == 0 || after[MARGIN] == 1, "the kernel did not run on {}", gpu.info().backend);
    }
}

#[test]
fn a_run_time_array() {
    check_buffer(32, "layout(binding = 0) buffer Data { uint data[]; }; void main() { data[stray] = 2; data[0] = 1; }");
}

#[test]
fn a_fixed_array_in_a_buffer() {
    let block = "layout(binding = 0) buffer Data { uint first; uint data[7]; };";
    check_buffer(32, &format!("{block} void main() {{ data[stray] = 2; first = 1; }}"));
}

#[test]
fn an_empty_range() {
    check_buffer(0, "layout(binding = 0) buffer Data { uint data[]; }; void main() { data[stray] = 2; data[0] = 1; }");
}

#[test]
fn a_range_that_ends_inside_a_word() {
    let body = "data[stray] = data[stray - 1] = data[stray - 2] = uint8_t(2); data[0] = uint8_t(1);";
    check_buffer(6, &format!("layout(binding = 0) buffer Data {{ uint8_t data[]; }}; void main() {{ {body} }}"));
}

#[test]
fn a_range_that_ends_inside_a_vector() {
    let body = "data[stray - 7] = uvec4(2); data[stray - 7].w = 3; data[0][stray] = 4; data[0].x = 1;";
    check_buffer(24, &format!("layout(binding = 0) buffer Data {{ uvec4 data[]; }}; void main() {{ {body} }}"));
}

#[test]
fn an_atomic_on_a_buffer() {
    let body = "atomicAdd(data[stray], 1); atomicExchange(data[stray], 2); atomicExchange(data[0], 1);";
    check_buffer(32, &format!("layout(binding = 0) buffer Data {{ uint data[]; }}; void main() {{ {body} }}"));
}

#[test]
fn an_array_of_buffers() {
    let source = "layout(binding = 0) buffer Data { uint data[]; } many[2];
        void main() { many[stray].data[1] = 2; many[stray & 1].data[stray] = 3; many[1].data[0] = many[0].data[0] = 1; }";
    for (gpu, kernel) in kernels(source) {
        let whole = gpu.upload(&[CANARY; 1024]).unwrap();
        let bound = [256, 512].map(|first| whole.slice(first..first + 8).unwrap());
        for stray in STRAY {
            gpu.run(kernel.dispatch().bind_array("many", &bound).push("stray", stray).groups(1)).unwrap();
        }
        let after = whole.to_vec().unwrap();
        let touched = (0..1024).find(|at| !(256..264).contains(at) && !(512..520).contains(at) && after[*at] != CANARY);
        assert_eq!((touched, after[256], after[512]), (None, 1, 1), "on {}", gpu.info().backend);
    }
}

/// Declares `victim` between two arrays of canaries, in `main` unless it is `global`, and runs `attack` on it.
fn check_variable(qualifier: &str, global: bool, victim: &str, attack: &str) {
    let variables = format!("{qualifier} uint below[8]; {qualifier} {victim}; {qualifier} uint above[8];");
    let (outside, inside) = if global { (&variables[..], "") } else { ("", &variables[..]) };
    // The canaries are indexed by a value that no compiler knows, so that they stay in memory.
    let source = format!(
        "layout(binding = 0) buffer Data {{ uint data[]; }};
        layout(binding = 1) uniform Constants {{ uvec4 constants[8]; }};
        {outside}
        void main() {{
            {inside}
            uint count = data.length() / 2 - 1;
            for (uint i = 0; i < count; i++) {{ below[i] = data[i]; above[i] = data[count + i]; }}
            {attack}
            for (uint i = 0; i < count; i++) {{ data[i] = below[i] + 1; data[count + i] = above[i] + 1; }}
        }}"
    );
    for (gpu, kernel) in kernels(&source) {
        let (data, constants) = (gpu.upload(&[CANARY; 18]).unwrap(), gpu.upload(&[7u32; 32]).unwrap());
        for stray in STRAY {
            gpu.run(kernel.bind("Data", &data).bind("Constants", &constants).push("stray", stray).groups(1)).unwrap();
        }
        assert_eq!(data.to_vec().unwrap()[..16], [CANARY + STRAY.len() as u32; 16], "on {}", gpu.info().backend);
    }
}

const ARRAY_ATTACK: &str = "victim[stray] = constants[stray].x; data[16] = victim[data[17] & 7] + victim[stray + 1];";

#[test]
fn workgroup_memory() {
    check_variable("shared", true, "uint victim[8]", &format!("atomicAdd(victim[stray], 1); {ARRAY_ATTACK}"));
}

#[test]
fn private_memory() {
    check_variable("", true, "uint victim[8]", ARRAY_ATTACK);
}

#[test]
fn function_memory() {
    check_variable("", false, "uint victim[8]", ARRAY_ATTACK);
}

#[test]
fn nested_arrays_vectors_and_matrices() {
    let attack = "victim[stray][1][1] = victim[1][stray][1] = victim[1][1][stray] = 2; data[16] = uint(victim[data[17] & 1][1][1]);";
    check_variable("", false, "mat2 victim[2]", attack);
    check_variable("shared", true, "vec4 victim[2][2]", attack);
}
