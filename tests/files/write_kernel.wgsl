// The whole of the code for Level Zero, where the constant and the buffer's size are arguments.
// anyspv legalize --target levelzero

var<immediate> factor: f32;
@group(0) @binding(0) var<storage, read_write> data: array<f32>;
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) lane: u32) {
    if lane < arrayLength(&data) { data[lane] *= factor; }
}

// Expected:
// ; SPIR-V
// ; Version: 1.0
// ; Bound: 69
//                         OpCapability Addresses
//                         OpCapability Kernel
//                         OpCapability Int64
//                         OpMemoryModel Physical64 OpenCL
//                         OpEntryPoint Kernel %main "main" %LocalInvocationId
//                         OpExecutionMode %main LocalSize 64 1 1
//                         OpName %data "data"
//                         OpName %factor "factor"
//                         OpName %sizeof_0_ "sizeof(0)"
//                         OpName %main "main"
//                         OpName %factor_14 "factor"
//                         OpDecorate %factor_14 Alignment 16
//                         OpDecorate %LocalInvocationId BuiltIn LocalInvocationId
//                         OpDecorate %LocalInvocationId Constant
//                 %void = OpTypeVoid
//                  %f32 = OpTypeFloat 32
// %ptr_CrossWorkgroup_f32 = OpTypePointer CrossWorkgroup %f32
//                  %u32 = OpTypeInt 32 0
//                    %8 = OpTypeFunction %void %ptr_CrossWorkgroup_f32 %f32 %u32
//                %u32_2 = OpConstant %u32 2
//            %array_f32 = OpTypeArray %f32 %u32_2
// %ptr_Function_array_f32 = OpTypePointer Function %array_f32
//     %ptr_Function_f32 = OpTypePointer Function %f32
//                  %u64 = OpTypeInt 64 0
//                %u64_1 = OpConstant %u64 1
//     %ptr_Function_u32 = OpTypePointer Function %u32
//             %vec3_u64 = OpTypeVector %u64 3
//   %ptr_Input_vec3_u64 = OpTypePointer Input %vec3_u64
//    %LocalInvocationId = OpVariable %ptr_Input_vec3_u64 Input
//             %vec3_u32 = OpTypeVector %u32 3
//               %u32_64 = OpConstant %u32 64
//                %u32_4 = OpConstant %u32 4
//                 %bool = OpTypeBool
//              %f32_0_0 = OpConstant %f32 0.0
//
//                 %main = OpFunction %void None %8
//                 %data = OpFunctionParameter %ptr_CrossWorkgroup_f32
//               %factor = OpFunctionParameter %f32
//            %sizeof_0_ = OpFunctionParameter %u32
//                   %10 = OpLabel
//            %factor_14 = OpVariable %ptr_Function_array_f32 Function
//                   %54 = OpVariable %ptr_Function_f32 Function
//                   %16 = OpBitcast %ptr_Function_f32 %factor_14
//                         OpStore %16 %factor
//                   %19 = OpInBoundsPtrAccessChain %ptr_Function_f32 %16 %u64_1
//                   %21 = OpBitcast %ptr_Function_u32 %19
//                         OpStore %21 %sizeof_0_
//                   %22 = OpInBoundsPtrAccessChain %ptr_Function_f32 %16 %u64_1
//                   %23 = OpBitcast %ptr_Function_u32 %22
//                   %24 = OpLoad %u32 %23 Aligned 4
//                   %28 = OpLoad %vec3_u64 %LocalInvocationId
//                   %29 = OpCompositeExtract %u64 %28 0
//                   %30 = OpUConvert %u32 %29
//                   %31 = OpCompositeExtract %u64 %28 1
//                   %32 = OpUConvert %u32 %31
//                   %33 = OpCompositeExtract %u64 %28 2
//                   %34 = OpUConvert %u32 %33
//                   %36 = OpCompositeConstruct %vec3_u32 %30 %32 %34
//                   %37 = OpCompositeExtract %u32 %36 2
//                   %38 = OpCompositeExtract %u32 %36 1
//                   %39 = OpIAdd %u32 %37 %38
//                   %41 = OpIMul %u32 %39 %u32_64
//                   %42 = OpCompositeExtract %u32 %36 0
//                   %43 = OpIAdd %u32 %41 %42
//                   %45 = OpUDiv %u32 %24 %u32_4
//                   %47 = OpULessThan %bool %43 %45
//                         OpSelectionMerge %48 None
//                         OpBranchConditional %47 %49 %50
//                   %49 = OpLabel
//                   %51 = OpUDiv %u32 %24 %u32_4
//                   %52 = OpULessThan %bool %43 %51
//                         OpStore %54 %f32_0_0
//                         OpSelectionMerge %55 None
//                         OpBranchConditional %52 %56 %55
//                   %56 = OpLabel
//                   %57 = OpUConvert %u64 %43
//                   %58 = OpInBoundsPtrAccessChain %ptr_CrossWorkgroup_f32 %data %57
//                   %59 = OpLoad %f32 %58 Aligned 4
//                         OpStore %54 %59
//                         OpBranch %55
//                   %55 = OpLabel
//                   %60 = OpLoad %f32 %54
//                   %61 = OpLoad %f32 %16 Aligned 4
//                   %62 = OpFMul %f32 %60 %61
//                   %63 = OpUDiv %u32 %24 %u32_4
//                   %64 = OpULessThan %bool %43 %63
//                         OpSelectionMerge %65 None
//                         OpBranchConditional %64 %66 %65
//                   %66 = OpLabel
//                   %67 = OpUConvert %u64 %43
//                   %68 = OpInBoundsPtrAccessChain %ptr_CrossWorkgroup_f32 %data %67
//                         OpStore %68 %62 Aligned 4
//                         OpBranch %65
//                   %65 = OpLabel
//                         OpReturn
//                   %50 = OpLabel
//                         OpReturn
//                   %48 = OpLabel
//                         OpUnreachable
//                         OpFunctionEnd
