//! What the legalizer keeps, reports and refuses. The values that its output computes are the scripts' business.

mod control_flow;
mod guards;
mod interface;
mod memory_order;
mod nesting;
mod printing;
mod refusals;
mod stages;
mod zeroing;

use anyspv::{Flavour, Legalized, Module, Options, Result, Target};

use crate::tools::{self, Validator};

/// A module with the buffer `%data` of words, the constants `%0` to `%3`, and `functions`, one of which is `%main`.
fn module(functions: &str) -> Module {
    let constants: String = (0..4).map(|n| format!("%{n} = OpConstant %uint {n}\n")).collect();
    tools::assemble(&format!(
        r#"OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 4 1 1
        OpName %main "main"
        OpDecorate %words ArrayStride 4
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        OpDecorate %data DescriptorSet 0
        OpDecorate %data Binding 0
        %void = OpTypeVoid
        %action = OpTypeFunction %void
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %words = OpTypeRuntimeArray %uint
        %block = OpTypeStruct %words
        %to_block = OpTypePointer StorageBuffer %block
        %to_word = OpTypePointer StorageBuffer %uint
        %data = OpVariable %to_block StorageBuffer
        %true = OpConstantTrue %bool
        {constants}{functions}"#
    ))
}

/// As [`module`], from the blocks of `%main`. They follow the pointer `%p`, its value `%x`, and the test `%c` of that.
fn main_of(blocks: &str, other_functions: &str) -> Module {
    module(&format!(
        "%main = OpFunction %void None %action
        %entry = OpLabel
        %p = OpAccessChain %to_word %data %0 %0
        %x = OpLoad %uint %p
        %c = OpULessThan %bool %x %2
        {blocks}
        OpFunctionEnd
        {other_functions}"
    ))
}

/// Legalizes for Vulkan 1.3, and has `spirv-val` judge the result.
fn legalize(module: &Module) -> Result<Legalized> {
    legalize_for(module, &Target::vulkan_1_3())
}

fn legalize_for(module: &Module, target: &Target) -> Result<Legalized> {
    let code = module.legalize(target, &Options::new())?;
    let mut validator = Validator::new(if target.flavour == Flavour::Kernel { "spv1.4" } else { "vulkan1.3" });
    validator.add("output", code.spirv().unwrap());
    validator.run().unwrap();
    Ok(code)
}

fn output(code: &Legalized) -> Module {
    Module::from_words(code.spirv().unwrap()).unwrap()
}

fn repairs(code: &Legalized) -> Vec<(&'static str, usize)> {
    code.report().iter().filter(|change| change.repair).map(|change| (change.what, change.count)).collect()
}

fn count(module: &Module, opcode: &str) -> usize {
    module.disassemble().split_whitespace().filter(|&word| word == opcode).count()
}
