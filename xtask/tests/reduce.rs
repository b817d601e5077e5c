//! `cargo xtask reduce`, with the programs of SPIRV-Tools as the commands that it watches.

use std::fs;
use std::process::{Command, Output};

use tempfile::TempDir;

/// A sum, a product and a difference. Vulkan forbids its workgroup variable's initializer.
const MODULE: &str = r#"OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main"
    OpExecutionMode %main LocalSize 1 1 1
    %void = OpTypeVoid
    %action = OpTypeFunction %void
    %uint = OpTypeInt 32 0
    %pointer = OpTypePointer Workgroup %uint
    %seven = OpConstant %uint 7
    %word = OpVariable %pointer Workgroup %seven
    %main = OpFunction %void None %action
    %entry = OpLabel
    %x = OpLoad %uint %word
    %sum = OpIAdd %uint %x %seven
    %product = OpIMul %uint %sum %x
    %difference = OpISub %uint %product %sum
    OpStore %word %difference
    OpReturn
    OpFunctionEnd"#;

fn run(folder: &TempDir, program: &str, arguments: &str) -> Output {
    Command::new(program).args(arguments.split(' ')).current_dir(folder).output().expect(program)
}

/// The reduced module as text, or the error.
fn reduce(arguments: &str) -> Result<String, String> {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("in.spvasm"), MODULE).unwrap();
    assert!(run(&folder, "spirv-as", "--target-env spv1.3 in.spvasm -o in.spv").status.success());
    let output = run(&folder, env!("CARGO_BIN_EXE_xtask"), &format!("reduce in.spv {arguments}"));
    if !output.status.success() {
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    Ok(String::from_utf8(run(&folder, "spirv-dis", "reduced.spv").stdout).unwrap())
}

#[test]
fn reducing_keeps_what_prints_the_text() {
    let text = reduce("--text OpIMul -- spirv-dis").unwrap();
    assert!(text.contains("OpIMul") && !text.contains("OpIAdd") && !text.contains("OpISub"), "{text}");
}

#[test]
fn reducing_keeps_the_same_error() {
    let text = reduce("-- spirv-val --target-env vulkan1.1").unwrap();
    assert!(text.contains("Workgroup %uint_7") && !text.contains("OpIMul"), "{text}");
}

#[test]
fn reducing_needs_a_module_that_fails() {
    assert!(reduce("-- spirv-val").unwrap_err().contains("the module does not fail"));
    assert!(reduce("--text OpFDiv -- spirv-dis").unwrap_err().contains("`OpFDiv` is not in what was printed"));
}
