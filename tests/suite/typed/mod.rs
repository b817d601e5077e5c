//! Typed kernels: what the generator refuses, and its code as rustc and the devices judge it.

mod random;
mod rustc;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyspv::typed::Generator;
use anyspv::{Error, Feature, Module, Options, Target};

use crate::tools;

const PARTICLES: &str = include_str!("../../../examples/typed/kernels/particles.wgsl");

/// Each becomes the name of an entry point, a buffer, a struct, a member and a push constant.
const HOSTILE_NAMES: [&str; 28] = [
    "",
    "_",
    "__",
    "self",
    "Self",
    "super",
    "crate",
    "fn",
    "gen",
    "u32",
    "f64",
    "str",
    "core",
    "std",
    "Option",
    "Default",
    "Kernel",
    "PushConstants",
    "_pad0",
    "block",
    "arguments",
    "new",
    "9",
    "π",
    "a\u{202e}",
    "*/ \"# } {",
    "x\n```\nfn(",
    "é\\",
];

fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn wgsl(source: &str) -> Module {
    Module::from_wgsl(source).unwrap()
}

fn layouts(layout: &str) -> Module {
    tools::glsl(&format!("#define LAYOUT {layout}\n{}", include_str!("modules/layouts.comp")))
}

fn without_names(module: &Module) -> Module {
    Module::from_spirv(&tools::filter("spirv-opt", &["--strip-debug", "-", "-o", "-"], &module.to_spirv())).unwrap()
}

fn hostile_names() -> Module {
    let for_each = |line: &dyn Fn(usize, &str) -> String| {
        let quoted = HOSTILE_NAMES.map(|name| format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"")));
        quoted.iter().enumerate().map(|(n, name)| line(n, name) + "\n").collect::<String>()
    };
    let entries = for_each(&|_, name| format!("OpEntryPoint GLCompute %main {name}"));
    let names = for_each(&|n, name| {
        let members = format!("OpMemberName %s{n} 0 {name} OpMemberName %s{n} 1 {name} OpMemberName %push {n} {name}");
        format!("OpName %s{n} {name} OpName %v{n} {name} {members}")
    });
    let decorations = for_each(&|n, _| {
        format!(
            "OpDecorate %s{n} Block OpMemberDecorate %s{n} 0 Offset 0 OpMemberDecorate %s{n} 1 Offset 8
            OpDecorate %v{n} DescriptorSet 0 OpDecorate %v{n} Binding {n} OpMemberDecorate %push {n} Offset {}",
            4 * n
        )
    });
    let variables = for_each(&|n, _| {
        format!(
            "%s{n} = OpTypeStruct %uint %uint %p{n} = OpTypePointer StorageBuffer %s{n}
            %v{n} = OpVariable %p{n} StorageBuffer"
        )
    });
    let stores = for_each(&|n, _| format!("%a{n} = OpAccessChain %to_word %v{n} %zero OpStore %a{n} %word"));
    let words = "%uint ".repeat(HOSTILE_NAMES.len());
    tools::assemble(&format!(
        "OpCapability Shader OpMemoryModel Logical GLSL450 {entries} OpExecutionMode %main LocalSize 1 1 1
        {names} {decorations} OpDecorate %push Block
        %void = OpTypeVoid %signature = OpTypeFunction %void %uint = OpTypeInt 32 0 %zero = OpConstant %uint 0
        %to_word = OpTypePointer StorageBuffer %uint %push = OpTypeStruct {words}
        %to_push = OpTypePointer PushConstant %push %constants = OpVariable %to_push PushConstant {variables}
        %main = OpFunction %void None %signature %entry = OpLabel
        %all = OpLoad %push %constants %word = OpCompositeExtract %uint %all 0 {stores} OpReturn OpFunctionEnd"
    ))
}

/// A buffer of `levels` structs, one inside another.
fn nested(levels: usize) -> Module {
    let outer: String = (1..levels).map(|n| format!("struct Level{n} {{ inner: Level{} }}\n", n - 1)).collect();
    wgsl(&format!(
        "struct Level0 {{ x: u32 }} {outer} @group(0) @binding(0) var<storage, read_write> data: array<Level{}>;
        @compute @workgroup_size(1) fn main() {{ data[0] = data[1]; }}",
        levels - 1
    ))
}

#[test]
fn generated_types_agree_with_every_device() {
    let drawing = "struct Camera { view: mat4x4f, exposure: f32 }
        @group(0) @binding(0) var<uniform> camera: Camera;
        var<immediate> tint: vec4f;
        @fragment fn paint() -> @location(0) vec4f { return tint * camera.exposure; }";
    let plain = [
        ("std140", layouts("std140")),
        ("std430", layouts("std430")),
        ("scalar", layouts("scalar")),
        ("stripped", without_names(&layouts("std430"))),
        ("constants", wgsl(include_str!("modules/constants.wgsl"))),
        ("tight", tools::assemble(include_str!("modules/tight.spvasm"))),
        ("arguments", tools::assemble(include_str!("modules/arguments.spvasm"))),
        ("names", hostile_names()),
        ("drawing", wgsl(drawing)),
        ("deep", nested(anyspv::limits::TYPED_DEPTH)),
    ];
    let mut source: String = plain.iter().map(|(name, it)| Generator::new().generate(name, it).unwrap()).collect();
    let options = Options::new().spec(3, 0.5).descriptor_count(0, 1, 2).without(Feature::Int64);
    let handles = tools::glsl(include_str!("modules/handles.comp"));
    source += &Generator::new().options(options).generate("handles", &handles).unwrap();
    assert!(source.is_ascii());

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("all.rs"), source).unwrap();
    let mut program = rustc::program(&in_checkout("tests/suite/typed/programs/on_devices.rs"), folder.path());
    assert_eq!(rustc::stdout(&mut program), "checked\n");
}

#[test]
fn mistakes_fail_to_compile() {
    let folder = tempfile::tempdir().unwrap();
    let generated = Generator::new().generate("particles", &wgsl(PARTICLES)).unwrap();
    fs::write(folder.path().join("particles.rs"), generated).unwrap();
    let source = in_checkout("tests/suite/typed/programs/mistakes.rs");
    let errors = rustc::errors(&source, folder.path());

    let text = fs::read_to_string(source).unwrap();
    let marked = (1..).zip(text.lines()).filter_map(|(number, line)| Some((number, line.split_once("; // ")?.1)));
    let found = errors.lines().filter_map(|line| {
        let (place, rest) = line.split_once(": error[")?;
        Some((place.rsplit(':').nth(1)?.parse::<u32>().ok()?, rest.split_once(']')?.0))
    });
    assert_eq!(found.collect::<BTreeSet<_>>(), marked.collect(), "{errors}");
}

#[test]
fn the_example_runs_and_its_build_script_reports_a_refusal() {
    let folder = tempfile::tempdir().unwrap();
    let mut script = rustc::program(&in_checkout("examples/typed/build.rs"), folder.path());
    let watch = "cargo::rerun-if-changed=kernels/particles.wgsl\n";
    assert_eq!(rustc::stdout(script.current_dir(in_checkout("examples/typed"))), watch);
    let mut example = rustc::program(&in_checkout("examples/typed/src/main.rs"), folder.path());
    assert_eq!(rustc::stdout(&mut example), "heights [4.0, -0.5, 2.0], fallen [1]\n");

    let error = "cargo::error=kernels/particles.wgsl: ";
    let mut report = || rustc::stdout(script.current_dir(&folder)).strip_prefix(watch).unwrap().to_owned();
    assert!(report().starts_with(&format!("{error}it cannot be read")));

    let kernel = folder.path().join("kernels/particles.wgsl");
    fs::create_dir(kernel.parent().unwrap()).unwrap();
    let source = "@group(0) @binding(0) var<storage, read_write> n: atomic<u64>;
        @compute @workgroup_size(1) fn count() { atomicAdd(&n, 1lu); }";
    fs::write(&kernel, source).unwrap();
    let refusal = report();
    assert!(refusal.starts_with(&format!("{error}the entry point `count` is refused for WGSL: ")), "{refusal}");

    // The message of a syntax error may have several lines, and none may reach cargo as anything but an error.
    fs::write(&kernel, "fn\ncargo::rustc-link-arg=x").unwrap();
    let refusal = report();
    assert!(refusal.starts_with(&format!("{error}line 2")), "{refusal}");
    assert!(refusal.lines().all(|line| line.starts_with("cargo::error=")), "{refusal}");
}

#[test]
fn a_refusal_names_its_entry_point_and_its_target() {
    let module = tools::glsl("layout(binding = 0) buffer B { uint64_t n; }; void main() { atomicAdd(n, 1ul); }");
    let poor = Target::vulkan_1_1().without(Feature::Int64);
    let refusal =
        Generator::new().target(Target::vulkan_1_3()).target(poor.clone()).generate("m", &module).unwrap_err();
    assert_eq!((refusal.entry_point.as_deref(), refusal.target.as_deref()), (Some("main"), Some(&poor)));
    assert_eq!(refusal.error, module.legalize(&poor, &Options::new()).unwrap_err());
}

#[test]
fn what_has_no_rust_type_is_refused() {
    let reason = |module: &Module| Generator::new().generate("m", module).unwrap_err().to_string();
    assert!(reason(&tools::glsl(include_str!("modules/handles.comp"))).contains("`Options::descriptor_count`"));
    let overlapping = tools::assemble(&include_str!("modules/tight.spvasm").replace("Offset 36", "Offset 32"));
    assert!(reason(&overlapping).contains("`Tight.list` is not supported: its bytes overlap"));
    let too_deep = Generator::new().generate("m", &nested(anyspv::limits::TYPED_DEPTH + 1)).unwrap_err();
    assert!(matches!(too_deep.error, Error::Limit { .. }), "{too_deep}");
}

#[test]
fn options_choose_entry_points() {
    let generate = |options| Generator::new().options(options).generate("m", &wgsl(PARTICLES));
    let source = generate(Options::new().entry("advance")).unwrap();
    assert!(source.contains("pub mod advance") && !source.contains("pub mod list_fallen"));
    assert!(generate(Options::new().entry("advanse")).unwrap_err().to_string().contains("`advance`"));
    // SAFETY: nothing is run.
    assert!(generate(unsafe { Options::new().unchecked() }).unwrap_err().to_string().contains("`Kernel::load_with`"));
}
