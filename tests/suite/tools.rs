//! Outside programs that tests need on the `PATH`. `NEED_TOOLS` in `xtask/src/test.rs` lists the tests that call these.

use std::io::Write;
use std::process::{Command, Stdio};

use anyspv::Module;

fn output_of(command: &mut Command) -> Result<(), String> {
    let output = command.output().unwrap_or_else(|error| panic!("{:?} did not start: {error}", command.get_program()));
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() { Ok(()) } else { Err(text) }
}

/// What a program prints for `input`. It must succeed.
pub fn filter(name: &str, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let child =
        Command::new(name).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.unwrap_or_else(|error| panic!("{name} from SPIRV-Tools is needed: {error}"));
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Compiles a compute shader with `glslang`, as the file `kernel.comp`. It needs no `#version` or `#extension` lines,
/// and keeps its own line numbers.
pub fn glsl(source: &str) -> Module {
    let subgroups = ["basic", "vote", "ballot", "shuffle", "shuffle_relative", "arithmetic", "clustered", "quad"];
    let others = [
        "KHR_memory_scope_semantics",
        "EXT_shader_explicit_arithmetic_types",
        "EXT_shader_8bit_storage",
        "EXT_shader_16bit_storage",
        "EXT_shader_atomic_int64",
        "EXT_nonuniform_qualifier",
        "EXT_buffer_reference",
    ];
    let extensions =
        subgroups.map(|name| format!("KHR_shader_subgroup_{name}")).into_iter().chain(others.map(String::from));
    let header: Vec<String> = extensions.map(|name| format!("#extension GL_{name} : enable\n")).collect();
    glslang(&format!("#version 460\n{}#line 1\n{source}", header.concat()), &["--target-env", "vulkan1.2", "-g"])
}

/// Compiles a whole compute shader, which is then as small as `glslang` makes it by default.
pub fn plain_glsl(source: &str, environment: &str) -> Module {
    glslang(source, &["--target-env", environment])
}

/// Compiles a shader of the stage that glslang calls `vert`, `frag` and so on. It needs no `#version` line.
pub fn shader(stage: &str, source: &str) -> Module {
    glslang(&format!("#version 460\n{source}"), &["--target-env", "vulkan1.2", "-S", stage])
}

fn glslang(source: &str, flags: &[&str]) -> Module {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel.comp"), source).unwrap();
    let arguments = [flags, &["kernel.comp", "-o", "kernel.spv"]].concat();
    output_of(Command::new("glslang").args(arguments).current_dir(&folder)).unwrap_or_else(|log| panic!("{log}"));
    Module::from_spirv(&std::fs::read(folder.path().join("kernel.spv")).unwrap()).unwrap()
}

/// Assembles SPIR-V 1.3 with `spirv-as`, which does not validate it.
pub fn assemble(source: &str) -> Module {
    Module::from_spirv(&filter("spirv-as", &["--target-env", "spv1.3", "-", "-o", "-"], source.as_bytes())).unwrap()
}

/// Assembles an OpenCL kernel of one invocation whose arguments `%a`, `%b` and `%c` point at global words.
///
/// `body` has the constants `%0` to `%4`, `%16`, `%42` and `%528`, and its workgroup's number as `%group`.
pub fn kernel(decorations: &str, body: &str) -> Module {
    let constants = [0, 1, 2, 3, 4, 16, 42, 528].map(|n| format!("%{n} = OpConstant %uint {n}\n")).concat();
    assemble(&format!(
        r#"OpCapability Addresses
        OpCapability Kernel
        OpMemoryModel Physical32 OpenCL
        OpEntryPoint Kernel %main "main" %groups
        OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %groups BuiltIn WorkgroupId
        {decorations}
        %void = OpTypeVoid
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %axes = OpTypeVector %uint 3
        %to_axes = OpTypePointer Input %axes
        %to_word = OpTypePointer CrossWorkgroup %uint
        %signature = OpTypeFunction %void %to_word %to_word %to_word
        {constants}
        %groups = OpVariable %to_axes Input
        %main = OpFunction %void None %signature
        %a = OpFunctionParameter %to_word
        %b = OpFunctionParameter %to_word
        %c = OpFunctionParameter %to_word
        %entry = OpLabel
        %ids = OpLoad %axes %groups
        %group = OpCompositeExtract %uint %ids 0
        {body}
        OpReturn
        OpFunctionEnd"#
    ))
}

/// Modules that one run of `spirv-val` judges together.
pub struct Validator {
    environment: &'static str,
    folder: tempfile::TempDir,
    is_empty: bool,
}

impl Validator {
    pub fn new(environment: &'static str) -> Self {
        Self { environment, folder: tempfile::tempdir().unwrap(), is_empty: true }
    }

    pub fn add(&mut self, name: &str, words: &[u32]) {
        std::fs::write(self.folder.path().join(format!("{name}.spv")), bytemuck::cast_slice(words)).unwrap();
        self.is_empty = false;
    }

    /// The error is the validator's text, which names each invalid module.
    pub fn run(self) -> Result<(), String> {
        let mut command = Command::new("spirv-val");
        command.args(["--target-env", self.environment]).arg(self.folder.path());
        if self.is_empty { Ok(()) } else { output_of(&mut command) }
    }
}
