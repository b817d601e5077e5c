//! What WGSL and WebGPU promise: the text keeps to it, or the report names what it exceeds.

use anyspv::{Error, Feature, Module, Options, Target};

use super::{DATA, assert_gives, wgsl};
use crate::tools::glsl;

fn exceeded(module: &Module) -> Vec<String> {
    let code = module.legalize(&Target::wgsl(), &Options::new()).unwrap();
    let limits = code.report().iter().filter(|change| change.pass == "webgpu_limits");
    limits.map(|change| format!("{} {}", change.count, change.what)).collect()
}

#[test]
fn a_table_too_long_for_one_constructor_is_cut_into_rows() {
    let numbers: Vec<String> = (0..3000).map(|n| format!("%n{}", n % 7)).collect();
    let constants: String = (0..7).map(|n| format!("%n{n} = OpConstant %uint {}\n", 10 + n)).collect();
    let module = crate::tools::assemble(&format!(
        r#"OpCapability Addresses
        OpCapability Kernel
        OpMemoryModel Physical32 OpenCL
        OpEntryPoint Kernel %main "main" %table
        OpExecutionMode %main LocalSize 1 1 1
        %void = OpTypeVoid
        %uint = OpTypeInt 32 0
        %length = OpConstant %uint 3000
        {constants}
        %array = OpTypeArray %uint %length
        %values = OpConstantComposite %array {}
        %to_array = OpTypePointer UniformConstant %array
        %to_entry = OpTypePointer UniformConstant %uint
        %to_word = OpTypePointer CrossWorkgroup %uint
        %table = OpVariable %to_array UniformConstant %values
        %signature = OpTypeFunction %void %to_word
        %main = OpFunction %void None %signature
        %data = OpFunctionParameter %to_word
        %entry = OpLabel
        %index = OpLoad %uint %data
        %place = OpAccessChain %to_entry %table %index
        %found = OpLoad %uint %place
        OpStore %data %found
        OpReturn
        OpFunctionEnd"#,
        numbers.join(" ")
    ));
    assert_eq!(exceeded(&module), ["12288 bytes of private memory, above the 8192 that WGSL promises"]);
    assert!(wgsl(&module).unwrap().contains("array<array<u32, 1024>, 3>"));
    assert_gives(&module, &[2999], &[10 + 2999 % 7]);
}

#[test]
fn each_limit_above_the_default_is_named() {
    let with_buffers = |count: u32, invocations: u32| {
        let buffers: String =
            (0..count).map(|n| format!("layout(binding = {n}) buffer B{n} {{ uint v{n}; }};")).collect();
        let stores: String = (0..count).map(|n| format!("v{n} = 1;")).collect();
        glsl(&format!(
            "layout(local_size_x = 32, local_size_y = {}) in; {buffers} void main() {{ {stores} }}",
            invocations / 32
        ))
    };
    assert_eq!(exceeded(&with_buffers(8, 256)), [""; 0]);
    assert_eq!(
        exceeded(&with_buffers(13, 512)),
        [
            "13 storage buffers, above the default maxStorageBuffersPerShaderStage of 8",
            "512 invocations, above the default maxComputeInvocationsPerWorkgroup of 256"
        ]
    );
    assert!(wgsl(&with_buffers(13, 32)).unwrap().contains("// Needs 13 storage buffers"));
}

#[test]
fn each_workgroup_variable_counts_as_a_multiple_of_16_bytes() {
    let module = glsl(&format!(
        "{DATA} shared uint a, b, c; void main() {{ a = data[0]; b = data[1]; c = data[2]; barrier(); data[0] = a + b * c; }}"
    ));
    let within = |bytes| {
        let mut target = Target::wgsl();
        target.limits.workgroup_memory = bytes;
        module.legalize(&target, &Options::new())
    };
    within(48).unwrap();
    assert!(matches!(within(47), Err(Error::Limit { .. })));
}

/// naga's Metal writer would leave a 16-bit sum as wide as C's `int`.
#[test]
fn a_16_bit_result_is_cut_back_by_a_conversion() {
    let module = glsl(&format!("{DATA} void main() {{ data[2] = uint(uint16_t(data[0]) + uint16_t(data[1])); }}"));
    let text = module.legalize(&Target::wgsl().with(Feature::Int16), &Options::new()).unwrap().wgsl().unwrap();
    let sum = text.lines().find(|line| line.contains(" + ")).unwrap();
    assert!(sum.contains("u16((u32("), "{text}");
}
