// The whole of the code for Vulkan. The kernel's own test makes a guard needless.
// anyspv legalize --target vulkan1.3

var<immediate> factor: f32;
@group(0) @binding(0) var<storage, read_write> data: array<f32>;
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) lane: u32) {
    if lane < arrayLength(&data) { data[lane] *= factor; }
}

// Expected:
// ; SPIR-V
// ; Version: 1.6
// ; Bound: 32
//                         OpCapability Shader
//                         OpMemoryModel Logical GLSL450
//                         OpEntryPoint GLCompute %main "main" %LocalInvocationIndex %data %factor
//                         OpExecutionMode %main LocalSize 64 1 1
//                         OpName %main "main"
//                         OpName %data "data"
//                         OpName %factor "factor"
//                         OpDecorate %LocalInvocationIndex BuiltIn LocalInvocationIndex
//                         OpDecorate %slice_f32 ArrayStride 4
//                         OpMemberDecorate %11 0 Offset 0
//                         OpDecorate %11 Block
//                         OpDecorate %data DescriptorSet 0
//                         OpDecorate %data Binding 0
//                         OpMemberDecorate %24 0 Offset 0
//                         OpDecorate %24 Block
//                 %void = OpTypeVoid
//                    %2 = OpTypeFunction %void
//                  %u32 = OpTypeInt 32 0
//        %ptr_Input_u32 = OpTypePointer Input %u32
// %LocalInvocationIndex = OpVariable %ptr_Input_u32 Input
//                  %f32 = OpTypeFloat 32
//            %slice_f32 = OpTypeRuntimeArray %f32
//                   %11 = OpTypeStruct %slice_f32
// %ptr_StorageBuffer_11 = OpTypePointer StorageBuffer %11
//                 %data = OpVariable %ptr_StorageBuffer_11 StorageBuffer
//                 %bool = OpTypeBool
// %ptr_StorageBuffer_f32 = OpTypePointer StorageBuffer %f32
//                %u32_0 = OpConstant %u32 0
//                   %24 = OpTypeStruct %f32
//  %ptr_PushConstant_24 = OpTypePointer PushConstant %24
//               %factor = OpVariable %ptr_PushConstant_24 PushConstant
// %ptr_PushConstant_f32 = OpTypePointer PushConstant %f32
//
//                 %main = OpFunction %void None %2
//                    %4 = OpLabel
//                    %8 = OpLoad %u32 %LocalInvocationIndex
//                   %14 = OpArrayLength %u32 %data 0
//                   %16 = OpULessThan %bool %8 %14
//                         OpSelectionMerge %17 None
//                         OpBranchConditional %16 %18 %19
//                   %18 = OpLabel
//                   %22 = OpAccessChain %ptr_StorageBuffer_f32 %data %u32_0 %8
//                   %23 = OpLoad %f32 %22
//                   %28 = OpAccessChain %ptr_PushConstant_f32 %factor %u32_0
//                   %29 = OpLoad %f32 %28
//                   %30 = OpFMul %f32 %23 %29
//                   %31 = OpAccessChain %ptr_StorageBuffer_f32 %data %u32_0 %8
//                         OpStore %31 %30
//                         OpReturn
//                   %19 = OpLabel
//                         OpReturn
//                   %17 = OpLabel
//                         OpUnreachable
//                         OpFunctionEnd
