//! Prints in GLSL and in OpenCL: on a device, and legalized ahead of time.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyspv::{Feature, Gpu, Module, Options, Target};

use crate::{devices, tools};

fn printed(gpu: &Gpu, module: &Module) -> Vec<String> {
    let (gpu, lines) = (anyspv::open_backend(gpu.info().backend).unwrap(), Arc::new(Mutex::new(Vec::new())));
    let sink = lines.clone();
    gpu.on_print(move |line| sink.lock().unwrap().push(line.to_owned()));
    let buffer = gpu.upload(&[2.5f32]).unwrap();
    gpu.run(gpu.load(module).unwrap().bind("0:0", &buffer).groups(1)).unwrap().wait(Duration::MAX).unwrap();
    lines.lock().unwrap().clone()
}

fn glsl() -> Module {
    tools::glsl(
        r#"#extension GL_EXT_debug_printf : enable
        layout(binding = 0) buffer X { float x[]; };
        void main() { debugPrintfEXT("x = %.2f", x[0]); debugPrintfEXT("%v2d is 100%%\n", ivec2(x[0], -1)); }"#,
    )
}

/// The same lines, with the second one in two calls, and with a float that C has promoted.
fn opencl(last_argument: &str) -> Module {
    let literal = |name: &str, text: &str| {
        let bytes: String = text.bytes().chain([0]).map(|byte| format!(" %byte{byte}")).collect();
        format!(
            "%{name}_length = OpConstant %uint {}
            %{name}_type = OpTypeArray %char %{name}_length
            %{name}_pointer = OpTypePointer UniformConstant %{name}_type
            %{name}_bytes = OpConstantComposite %{name}_type {bytes}
            %{name} = OpVariable %{name}_pointer UniformConstant %{name}_bytes\n",
            text.len() + 1
        )
    };
    let bytes: String = (0..128).map(|byte| format!("%byte{byte} = OpConstant %char {byte}\n")).collect();
    let literals = [("first", "x = %.2f\n%v2hld"), ("second", " is %s\n"), ("all", "a 100%")];
    let literals = literals.map(|(name, text)| literal(name, text)).concat();
    tools::assemble(&format!(
        r#"OpCapability Addresses OpCapability Kernel OpCapability Int8 OpCapability Float64
        %std = OpExtInstImport "OpenCL.std"
        OpMemoryModel Physical32 OpenCL OpEntryPoint Kernel %main "main" OpExecutionMode %main LocalSize 1 1 1
        OpName %x "x"
        %void = OpTypeVoid %char = OpTypeInt 8 0 %uint = OpTypeInt 32 0 %float = OpTypeFloat 32 %double = OpTypeFloat 64
        %pair = OpTypeVector %uint 2 %text = OpTypePointer UniformConstant %char
        %floats = OpTypePointer CrossWorkgroup %float %signature = OpTypeFunction %void %floats
        %zero = OpConstant %uint 0 %two = OpConstant %uint 2 %minus_one = OpConstant %uint 0xffffffff
        {bytes} {literals}
        %main = OpFunction %void None %signature %x = OpFunctionParameter %floats %start = OpLabel
        %value = OpLoad %float %x %promoted = OpFConvert %double %value %whole = OpConvertFToS %uint %value
        %both = OpCompositeConstruct %pair %whole %minus_one
        %format = OpBitcast %text %first %done = OpExtInst %uint %std printf %format %promoted %both
        %rest = OpInBoundsPtrAccessChain %text %second %zero %zero %tail = OpInBoundsPtrAccessChain %text %all %zero %two
        %done_too = OpExtInst %uint %std printf %rest {last_argument}
        OpReturn OpFunctionEnd"#
    ))
}

const LINES: [&str; 2] = ["x = 2.50", "2,-1 is 100%"];

#[test]
fn every_device_prints() {
    for module in [glsl(), opencl("%tail")] {
        assert!(!module.reflect(&Options::new()).unwrap().features.contains(Feature::Float64));
        for gpu in devices::all() {
            assert_eq!(printed(gpu, &module), LINES, "{gpu:?}");
        }
    }
    let refusal = opencl("%x").reflect(&Options::new()).unwrap_err().to_string();
    assert!(refusal.contains("only numbers, vectors and string literals can be printed"), "{refusal}");
}

#[test]
fn a_print_stays_where_the_target_has_one_and_is_reported_elsewhere() {
    let cpu = anyspv::cpu::Config::new().open().unwrap();
    let targets =
        [(Target::vulkan_1_1(), "vulkan1.1"), (Target::vulkan_1_3(), "vulkan1.3"), (Target::level_zero(), "spv1.4")];
    for (module, is_vulkan_style) in [(glsl(), true), (opencl("%tail"), false)] {
        for (target, environment) in &targets {
            let code = module.legalize(target, &Options::new()).unwrap();
            let bytes: &[u8] = bytemuck::cast_slice(code.spirv().unwrap());
            tools::filter("spirv-val", &["--target-env", environment, "-"], bytes);
            // Vulkan ends a line with each print.
            let is_split = !is_vulkan_style && environment.starts_with("vulkan");
            let expected = if is_split { &["x = 2.50", "2,-1", " is 100%"][..] } else { &LINES };
            assert_eq!(printed(&cpu, &Module::from_spirv(bytes).unwrap()), expected, "{environment}");
        }
        let code = module.legalize(&Target::wgsl(), &Options::new()).unwrap();
        let left_out = code.report().iter().find(|change| change.what == "prints left out, as the target has none");
        assert_eq!(left_out.unwrap().count, 2);
    }
}
