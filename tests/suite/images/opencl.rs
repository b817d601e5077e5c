//! The Kernel flavour's images and samplers, in the form that LLVM's translator gives them.

use anyspv::{
    AddressMode, BindingKind, Format, ImageClass, ImageShape, Module, Options, Result, Sampler, Target, Texel,
};

use super::{Way, ways};
use crate::tools::{self, Validator};

/// ```c
/// kernel void filter(read_only image2d_t src, sampler_t given, read_only image2d_array_t counts,
///                    write_only image2d_t dst, global float4 *out) {
///     int2 p = (int2)(get_global_id(0), 0);
///     float4 left = read_imagef(src, CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST, p - (int2)(1, 0));
///     write_imagef(dst, p, left + read_imagef(src, p));
///     if (p.x == 0) {
///         out[0] = read_imagef(src, CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR, 0.0f);
///         out[1] = read_imagef(src, given, (float2)(1.125f));
///         out[2] = convert_float4(read_imageui(counts, (int4)(1)));
///         out[3] = (float4)(get_image_width(dst), get_image_height(dst), get_image_array_size(counts), 0);
///     }
/// }
/// ```
fn filter() -> Module {
    tools::assemble(
        r#"OpCapability Addresses
        OpCapability Kernel
        OpCapability Int64
        OpCapability ImageBasic
        OpCapability LiteralSampler
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %filter "filter" %ids
        OpExecutionMode %filter LocalSize 4 1 1
        OpName %src "src"
        OpName %given "given"
        OpName %counts "counts"
        OpName %dst "dst"
        OpName %out "out"
        OpDecorate %ids BuiltIn GlobalInvocationId
        %void = OpTypeVoid
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %ulong = OpTypeInt 64 0
        %float = OpTypeFloat 32
        %uint2 = OpTypeVector %uint 2
        %uint4 = OpTypeVector %uint 4
        %ulong3 = OpTypeVector %ulong 3
        %float2 = OpTypeVector %float 2
        %float4 = OpTypeVector %float 4
        %readable = OpTypeImage %void 2D 0 0 0 0 Unknown ReadOnly
        %layered = OpTypeImage %void 2D 0 1 0 0 Unknown ReadOnly
        %writable = OpTypeImage %void 2D 0 0 0 0 Unknown WriteOnly
        %sampler = OpTypeSampler
        %both = OpTypeSampledImage %readable
        %to_ids = OpTypePointer Input %ulong3
        %to_out = OpTypePointer CrossWorkgroup %float4
        %signature = OpTypeFunction %void %readable %sampler %layered %writable %to_out
        %0 = OpConstant %uint 0
        %1 = OpConstant %uint 1
        %2 = OpConstant %uint 2
        %3 = OpConstant %uint 3
        %zero = OpConstant %float 0
        %beyond = OpConstant %float 1.125
        %step = OpConstantComposite %uint2 %1 %0
        %ones = OpConstantComposite %uint4 %1 %1 %1 %1
        %corner = OpConstantComposite %float2 %zero %zero
        %outside = OpConstantComposite %float2 %beyond %beyond
        %border = OpConstantSampler %sampler Clamp 0 Nearest
        %soft = OpConstantSampler %sampler Repeat 1 Linear
        %ids = OpVariable %to_ids Input
        %filter = OpFunction %void None %signature
        %src = OpFunctionParameter %readable
        %given = OpFunctionParameter %sampler
        %counts = OpFunctionParameter %layered
        %dst = OpFunctionParameter %writable
        %out = OpFunctionParameter %to_out
        %entry = OpLabel
        %id = OpLoad %ulong3 %ids
        %wide = OpCompositeExtract %ulong %id 0
        %x = OpUConvert %uint %wide
        %p = OpCompositeConstruct %uint2 %x %0
        %before = OpISub %uint2 %p %step
        %with_border = OpSampledImage %both %src %border
        %left = OpImageSampleExplicitLod %float4 %with_border %before Lod %zero
        %own = OpImageRead %float4 %src %p
        %sum = OpFAdd %float4 %left %own
        OpImageWrite %dst %p %sum
        %is_first = OpIEqual %bool %x %0
        OpBranchConditional %is_first %then %end
        %then = OpLabel
        %with_soft = OpSampledImage %both %src %soft
        %blended = OpImageSampleExplicitLod %float4 %with_soft %corner Lod %zero
        OpStore %out %blended
        %with_given = OpSampledImage %both %src %given
        %wrapped = OpImageSampleExplicitLod %float4 %with_given %outside Lod %zero
        %out1 = OpInBoundsPtrAccessChain %to_out %out %1
        OpStore %out1 %wrapped
        %count = OpImageRead %uint4 %counts %ones
        %counted = OpConvertUToF %float4 %count
        %out2 = OpInBoundsPtrAccessChain %to_out %out %2
        OpStore %out2 %counted
        %size = OpImageQuerySizeLod %uint2 %dst %0
        %extent = OpImageQuerySizeLod %ulong3 %counts %0
        %long_layers = OpCompositeExtract %ulong %extent 2
        %layers = OpUConvert %uint %long_layers
        %numbers = OpCompositeConstruct %uint4 %size %layers %0
        %sizes = OpConvertUToF %float4 %numbers
        %out3 = OpInBoundsPtrAccessChain %to_out %out %3
        OpStore %out3 %sizes
        OpBranch %end
        %end = OpLabel
        OpReturn
        OpFunctionEnd"#,
    )
}

#[test]
fn image_arguments_and_literal_samplers_run() -> Result<()> {
    for Way { name, gpu, kernel } in ways(&filter()) {
        let (src, dst) = (gpu.image(Format::R32Float, [4, 1])?, gpu.image(Format::Rgba32Float, [4, 1])?);
        let (counts, out) =
            (gpu.image(Format::Rg16Uint, ImageShape::from([2, 2]).layers(3))?, gpu.buffer::<[f32; 4]>(4)?);
        src.write(&[1.0f32, 2.0, 4.0, 8.0])?;
        counts.write(&Vec::from_iter(0..24u16))?;
        let images = kernel.bind("out", &out).image("src", &src).image("counts", &counts).image("dst", &dst);
        gpu.run(images.sampler("given", Sampler::NEAREST.address(AddressMode::MirroredRepeat)).threads(4))?;
        // OpenCL's border is opaque for a format without alpha.
        assert_eq!(dst.to_vec::<[f32; 4]>()?, [1.0, 3.0, 6.0, 12.0].map(|red| [red, 0.0, 0.0, 2.0]), "{name}");
        let expected = [[4.5, 0.0, 0.0, 1.0], [8.0, 0.0, 0.0, 1.0], [14.0, 15.0, 0.0, 1.0], [4.0, 1.0, 3.0, 0.0]];
        assert_eq!(out.to_vec()?, expected, "{name}");
    }
    Ok(())
}

#[test]
fn their_types_come_from_their_uses() -> Result<()> {
    let bindings = filter().reflect(&Options::new())?.bindings;
    let types: Vec<_> = bindings.iter().map(|it| (it.kind, it.image.map(|image| (image.class, image.texel)))).collect();
    let expected = [
        (BindingKind::Image, Some((ImageClass::Sampled, Texel::Float))),
        (BindingKind::Sampler, None),
        (BindingKind::Image, Some((ImageClass::Sampled, Texel::Int))),
        (BindingKind::Image, Some((ImageClass::Storage, Texel::Float))),
        (BindingKind::Storage, None),
    ];
    assert_eq!(types, expected);
    Ok(())
}

#[test]
fn legalizing_asks_for_the_formats_that_it_needs() -> Result<()> {
    let asks = |target: &Target, options: &Options| filter().legalize(target, options).unwrap_err().to_string();
    let error = asks(&Target::level_zero(), &Options::new());
    assert!(error.contains("`dst`") && error.contains("--format dst="), "{error}");
    let error = asks(&Target::vulkan_1_1(), &Options::new());
    assert!(error.contains("--format counts="), "{error}");
    let error = asks(&Target::level_zero(), &Options::new().image_format("dst", Format::R8Uint));
    assert!(error.contains("r8uint") && error.contains("floats"), "{error}");

    let options = Options::new().image_format("dst", Format::Rgba8Unorm).image_format("0:2", Format::R32Sint);
    for (target, environment) in [(Target::vulkan_1_1(), "vulkan1.1"), (Target::level_zero(), "spv1.4")] {
        let mut validator = Validator::new(environment);
        validator.add("filter", filter().legalize(&target, &options)?.spirv().unwrap());
        validator.run().unwrap();
    }
    Ok(())
}
