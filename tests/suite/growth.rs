//! A small module that stands for much work or much data stays small, at any scale.

use anyspv::{Backend, Gpu, Module, Options, Target};

use crate::devices;
use crate::tools::{Validator, plain_glsl};

/// Code may be this many times the size of its module, or else this many bytes.
const FACTOR: usize = 4;
const FLOOR: usize = 16 << 10;

/// A shader of one invocation, and the words of its buffer before and after it runs.
struct Shape {
    source: String,
    before: Vec<u32>,
    after: Vec<u32>,
}

impl Shape {
    fn module(&self) -> Module {
        self.module_for("vulkan1.2")
    }

    fn module_for(&self, environment: &str) -> Module {
        plain_glsl(&format!("#version 450\nlayout(local_size_x = 1) in;\n{}", self.source), environment)
    }

    fn assert_right(&self, gpu: &Gpu, module: &Module) {
        let data = gpu.upload(&self.before).unwrap();
        gpu.run(gpu.load(module).unwrap().bind("0:0", &data).groups(1)).unwrap();
        let got = data.to_vec().unwrap();
        let wrong = (0..got.len()).find(|&at| got[at] != self.after[at]);
        assert_eq!(wrong, None, "the first wrong word on {}", gpu.info().backend);
    }
}

/// The code for Vulkan and for WGSL, read back, given that it is small enough.
fn small_code(name: &str, module: &Module) -> [Module; 2] {
    let input = 4 * module.words().len();
    let spirv = module.legalize(&Target::vulkan_1_1(), &Options::new()).unwrap().spirv().unwrap().to_vec();
    let wgsl = module.legalize(&Target::wgsl(), &Options::new()).unwrap().wgsl().unwrap();
    let sizes = format!("{name}: {input} bytes became {} of SPIR-V and {} of WGSL", 4 * spirv.len(), wgsl.len());
    println!("{sizes}");
    assert!((4 * spirv.len()).max(wgsl.len()) <= (FACTOR * input).max(FLOOR), "{sizes}");
    let mut validator = Validator::new("vulkan1.1");
    validator.add("output", &spirv);
    validator.run().unwrap();
    [Module::from_words(spirv).unwrap(), Module::from_wgsl(&wgsl).unwrap()]
}

/// Drivers get the shape at the size `modest`. The CPU device gets it at each of `sizes`, and the code for it too.
fn check(name: &str, make: fn(u32) -> Shape, modest: u32, sizes: &[u32]) {
    let shape = make(modest);
    let module = shape.module();
    for gpu in devices::all() {
        shape.assert_right(gpu, &module);
    }
    let cpu = anyspv::open_backend(Backend::Cpu).unwrap();
    for &size in sizes {
        let shape = make(size);
        let module = shape.module();
        for code in small_code(&format!("{name} of {size}"), &module).iter().chain([&module]) {
            shape.assert_right(&cpu, code);
        }
    }
}

fn words(count: u32) -> Vec<u32> {
    (1..=count).map(|n| n.wrapping_mul(0x9e37_79b1) >> 8).collect()
}

/// Each level has the statement `shortcut`, and then calls the one below twice.
fn tree_source(depth: u32, shortcut: &str) -> String {
    let level = |n| format!("uint level{n}(uint x) {{ {shortcut} return level{0}(level{0}(x)); }}\n", n - 1);
    format!(
        "layout(binding = 0) buffer Data {{ uint data[]; }};
        uint level0(uint x) {{ return x * 5u + data[x & 3u]; }}
        {}
        void main() {{ data[4] = level{depth}(data[4]); }}",
        String::from_iter((1..=depth).map(level))
    )
}

fn call_tree(depth: u32) -> Shape {
    let (before, mut after) = (words(5), words(5));
    after[4] = (0..1u32 << depth).fold(before[4], |x, _| x.wrapping_mul(5).wrapping_add(before[x as usize & 3]));
    Shape { source: tree_source(depth, ""), before, after }
}

#[test]
fn a_tree_of_calls() {
    check("a call tree", call_tree, 8, &[20]);
}

/// It makes 2^200 calls, so it cannot be run.
#[test]
fn a_tree_of_calls_ten_times_as_deep() {
    let shape = Shape { source: tree_source(200, ""), before: Vec::new(), after: Vec::new() };
    small_code("a call tree of 200", &shape.module());
}

#[test]
fn a_deep_tree_of_calls_that_mostly_return_early() {
    // The first path down takes all 200 levels. The word that comes back is large, which ends every other at once.
    let source = tree_source(200, "if (x > 99u) return x + 1u;");
    let shape = Shape { source, before: vec![0, 1000, 0, 0, 1], after: vec![0, 1000, 0, 0, 1005 * 5 + 1000 + 199] };
    let (module, cpu) = (shape.module(), anyspv::open_backend(Backend::Cpu).unwrap());
    for code in small_code("a call tree of 200 with returns", &module).iter().chain([&module]) {
        shape.assert_right(&cpu, code);
    }
}

#[test]
fn a_copy_within_a_buffer() {
    let make = |length: u32| {
        let source = format!(
            "struct Row {{ uint cells[{length}]; }};
            layout(binding = 0) buffer Data {{ uint to, from; Row rows[]; }};
            void main() {{ rows[to] = rows[from]; }}"
        );
        let (cells, length) = (words(3 * length), length as usize);
        let after = [&[0, 2], &cells[2 * length..], &cells[length..]].concat();
        Shape { source, before: [vec![0, 2], cells].concat(), after }
    };
    check("a copy", make, 300, &[65_536, 655_360]);
}

#[test]
fn an_array_as_an_argument() {
    let make = |length: u32| {
        let calls = (0..4).map(|at| format!("bump(own, data[{at}]); data[{at}] = peek(own, data[{at} + 1]);\n"));
        let source = format!(
            "layout(binding = 0) buffer Data {{ uint data[]; }};
            uint peek(uint cells[{length}], uint at) {{ return cells[at % {length}u]; }}
            void bump(inout uint cells[{length}], uint at) {{ cells[at % {length}u] += at; }}
            void main() {{
                uint own[{length}];
                for (uint at = 0u; at < {length}u; at++) own[at] = 2u * at;
                {}
            }}",
            String::from_iter(calls)
        );
        let last = length - 1;
        Shape { source, before: vec![last, 7, length + 7, last, 9], after: vec![14, 21, 3 * last, 18, 9] }
    };
    check("an argument", make, 300, &[65_536, 655_360]);
}

#[test]
fn an_array_that_is_loaded_whole() {
    let make = |length: u32| {
        let source = format!(
            "layout(binding = 0) buffer Data {{ uint changed, other; uint cells[{length}]; }};
            void main() {{ uint own[{length}] = cells; own[changed] = 1u; changed = own[cells[0]]; other = own[other]; }}"
        );
        let (mut cells, last) = (words(length), length - 1);
        cells[0] = 5;
        let after = [&[1, cells[last as usize]], &cells[..]].concat();
        Shape { source, before: [vec![5, last], cells].concat(), after }
    };
    check("a whole load", make, 300, &[4096, 40_960]);
    // Before SPIR-V 1.4, glslang extracts and stores each element.
    let (shape, cpu) = (make(4096), anyspv::open_backend(Backend::Cpu).unwrap());
    for code in small_code("a whole load of 4096, by elements", &shape.module_for("vulkan1.1")) {
        shape.assert_right(&cpu, &code);
    }
}

#[test]
fn a_constant_table() {
    let make = |length: u32| {
        let entries: Vec<String> = words(length).iter().map(|word| format!("{word}u")).collect();
        let source = format!(
            "layout(binding = 0) buffer Data {{ uint data[]; }};
            const uint table[{length}] = {{ {} }};
            void main() {{ data[0] = table[data[0]]; data[1] = table[data[1]]; data[2] = table[data[2]]; }}",
            entries.join(", ")
        );
        let before = vec![0, 200, length - 1];
        Shape { source, after: before.iter().map(|&at| words(length)[at as usize]).collect(), before }
    };
    check("a table", make, 256, &[256, 2560]);
    let code = make(256).module().legalize(&Target::vulkan_1_1(), &Options::new()).unwrap();
    let text = Module::from_words(code.spirv().unwrap()).unwrap().disassemble();
    assert_eq!(text.matches("OpVariable %ptr_Private").count(), 1, "the three uses share one table");
    assert_eq!(text.matches("OpAccessChain %ptr_Private").count(), 3, "no invocation fills the table");
}
