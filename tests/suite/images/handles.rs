//! Images that pass through calls, choices and arrays, and accesses that stray.

use anyspv::{AddressMode, Format, Gpu, Image, ImageShape, Result, Sampler};

use super::{Way, ways};
use crate::tools;

fn row(gpu: &Gpu, values: &[f32]) -> Result<Image> {
    let image = gpu.image(Format::R32Float, [values.len() as u32, 1])?;
    image.write(values).map(|()| image)
}

#[test]
fn an_image_and_a_sampler_are_chosen_at_run_time() -> Result<()> {
    // Invocation i takes `b` if bit 0 is set and `tiled` if bit 1 is, by a select, a phi, a variable and a call.
    let module = tools::assemble(
        r#"OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %index
        OpExecutionMode %main LocalSize 4 1 1
        OpDecorate %index BuiltIn LocalInvocationIndex
        OpDecorate %a Binding 0
        OpDecorate %b Binding 1
        OpDecorate %clamped Binding 2
        OpDecorate %tiled Binding 3
        OpDecorate %out Binding 4
        OpDecorate %floats ArrayStride 4
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        %void = OpTypeVoid
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %float = OpTypeFloat 32
        %vec2 = OpTypeVector %float 2
        %vec4 = OpTypeVector %float 4
        %image = OpTypeImage %float 2D 0 0 0 1 Unknown
        %sampler = OpTypeSampler
        %both = OpTypeSampledImage %image
        %0 = OpConstant %uint 0
        %1 = OpConstant %uint 1
        %2 = OpConstant %uint 2
        %zero = OpConstant %float 0
        %beyond = OpConstant %float 1.25
        %point = OpConstantComposite %vec2 %beyond %zero
        %images = OpTypeArray %image %2
        %floats = OpTypeRuntimeArray %float
        %block = OpTypeStruct %floats
        %action = OpTypeFunction %void
        %lookup = OpTypeFunction %float %image %sampler
        %to_uint = OpTypePointer Input %uint
        %to_image = OpTypePointer UniformConstant %image
        %to_sampler = OpTypePointer UniformConstant %sampler
        %to_block = OpTypePointer StorageBuffer %block
        %to_float = OpTypePointer StorageBuffer %float
        %to_list = OpTypePointer Function %images
        %to_entry = OpTypePointer Function %image
        %index = OpVariable %to_uint Input
        %a = OpVariable %to_image UniformConstant
        %b = OpVariable %to_image UniformConstant
        %clamped = OpVariable %to_sampler UniformConstant
        %tiled = OpVariable %to_sampler UniformConstant
        %out = OpVariable %to_block StorageBuffer
        %red = OpFunction %float None %lookup
        %what = OpFunctionParameter %image
        %how = OpFunctionParameter %sampler
        %body = OpLabel
        %pair = OpSampledImage %both %what %how
        %texel = OpImageSampleExplicitLod %vec4 %pair %point Lod %zero
        %channel = OpCompositeExtract %float %texel 0
        OpReturnValue %channel
        OpFunctionEnd
        %main = OpFunction %void None %action
        %entry = OpLabel
        %list = OpVariable %to_list Function
        %i = OpLoad %uint %index
        %low = OpBitwiseAnd %uint %i %1
        %is_b = OpIEqual %bool %low %1
        %is_tiled = OpUGreaterThan %bool %i %1
        %first = OpLoad %image %a
        %second = OpLoad %image %b
        %selected = OpSelect %image %is_b %second %first
        %all = OpCompositeConstruct %images %first %second
        OpStore %list %all
        %place = OpAccessChain %to_entry %list %low
        %listed = OpLoad %image %place
        %edge = OpLoad %sampler %clamped
        OpSelectionMerge %join None
        OpBranchConditional %is_tiled %then %join
        %then = OpLabel
        %round = OpLoad %sampler %tiled
        OpBranch %join
        %join = OpLabel
        %mode = OpPhi %sampler %edge %entry %round %then
        %x = OpFunctionCall %float %red %selected %mode
        %y = OpFunctionCall %float %red %listed %edge
        %sum = OpFAdd %float %x %y
        %cell = OpAccessChain %to_float %out %0 %i
        OpStore %cell %sum
        OpReturn
        OpFunctionEnd"#,
    );
    for Way { name, gpu, kernel } in ways(&module) {
        let (a, b, out) = (row(gpu, &[1.0, 2.0])?, row(gpu, &[10.0, 20.0])?, gpu.buffer::<f32>(4)?);
        let images = kernel.bind("0:4", &out).image("0:0", &a).image("0:1", &b).sampler("0:2", Sampler::NEAREST);
        gpu.run(images.sampler("0:3", Sampler::NEAREST.address(AddressMode::Repeat)).groups(1))?;
        assert_eq!(out.to_vec()?, [4.0, 40.0, 3.0, 30.0], "{name}");
    }
    Ok(())
}

#[test]
fn arrays_hold_images_and_samplers_of_different_kinds() -> Result<()> {
    let module = tools::glsl(
        "layout(local_size_x = 6) in;
        layout(binding = 0) uniform texture2D images[3];
        layout(binding = 1) uniform sampler samplers[2];
        layout(binding = 2) writeonly uniform image2D targets[2];
        void main() {
            uint i = gl_LocalInvocationIndex;
            vec4 texel = textureLod(nonuniformEXT(sampler2D(images[i / 2], samplers[i % 2])), vec2(1.25, 0.5), 0.0);
            imageStore(targets[nonuniformEXT(i / 2)], ivec2(i % 2, 0), texel);
        }",
    );
    for Way { name, gpu, kernel } in ways(&module) {
        let (bytes, halves) = (gpu.image(Format::R8Unorm, [2, 1])?, gpu.image(Format::R16Float, [2, 1])?);
        bytes.write(&[0u8, 255])?;
        let (floats, wide) = (row(gpu, &[3.0, 4.0])?, row(gpu, &[-1.0, -1.0])?);
        let samplers = [Sampler::NEAREST, Sampler::NEAREST.address(AddressMode::MirrorClampToEdge).unnormalized()];
        let sources =
            kernel.dispatch().image_array("images", [&floats, &bytes, &bytes]).sampler_array("samplers", samplers);
        gpu.run(sources.image_array("targets", [&halves, &wide]).groups(1))?;
        // Both samplers reach the second texel. The last two invocations name no target, and change nothing.
        assert_eq!(halves.to_vec::<half::f16>()?, [4.0, 4.0].map(half::f16::from_f32), "{name}");
        assert_eq!(wide.to_vec::<f32>()?, [1.0, 1.0], "{name}");
    }
    Ok(())
}

#[test]
fn stray_accesses_give_zeros_and_change_nothing() -> Result<()> {
    let module = tools::glsl(
        "layout(local_size_x = 10) in;
        layout(binding = 0, r32ui) uniform uimage2DArray layers;
        layout(binding = 1, rg16f) uniform image2D colours;
        layout(binding = 2) uniform sampler2D levels;
        layout(binding = 3) readonly buffer Strays { ivec4 strays[]; };
        layout(binding = 4) buffer Found { vec4 found[]; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            ivec3 p = strays[i].xyz;
            ivec2 q = p.z == 0 ? p.xy : p.zz;
            found[i] = vec4(imageLoad(layers, p)) + imageLoad(colours, q) + texelFetch(levels, p.xy, p.z);
            found[i].xy += p.z == 0 ? vec2(0) : vec2(textureSize(levels, p.z));
            imageStore(layers, p, uvec4(7));
            imageAtomicAdd(layers, p, 7u);
            imageStore(colours, q, vec4(7));
        }",
    );
    let far = [-1, 2, 65536, i32::MIN];
    let strays = [far.map(|x| [x, 0, 0, 0]), far.map(|z| [0, 0, z, 0])].concat();
    let strays = [&strays[..], &[[0, 2, 0, 0], [1, 1 << 30, 0, 0]]].concat();
    for Way { name, gpu, kernel } in ways(&module) {
        // Views, so that there are texels on both sides to spoil.
        let layers = gpu.image(Format::R32Uint, ImageShape::from([2, 2]).layers(4))?;
        let (colours, levels) =
            (gpu.image(Format::Rg16Float, [2, 2])?, gpu.image(Format::R8Unorm, ImageShape::from([4, 4]).levels(3))?);
        for image in [&layers, &colours, &levels] {
            image.write(&vec![0x3cu8; image.byte_len() as usize])?;
        }
        let found = gpu.upload(&[[9.0f32; 4]; 10])?;
        let buffers = kernel.bind("strays", &gpu.upload(&strays)?).bind("found", &found);
        let images = buffers.image("layers", &layers.layers(1..3)?).image("colours", &colours);
        gpu.run(images.image("levels", &levels.levels(1..)?).groups(1))?;
        assert_eq!(found.to_vec()?, [[0.0; 4]; 10], "{name}");
        for image in [&layers, &colours] {
            assert!(image.to_vec::<u8>()?.iter().all(|&byte| byte == 0x3c), "{name}: {image}");
        }
    }
    Ok(())
}

#[test]
fn a_barrier_orders_an_image_and_atomics_take_floats() -> Result<()> {
    let module = tools::glsl(
        "#extension GL_EXT_shader_atomic_float : enable
        layout(local_size_x = 64) in;
        layout(binding = 0, r32f) uniform image1D line;
        layout(binding = 1, rgba8ui) uniform uimageBuffer bytes;
        layout(binding = 2, r32f) uniform image2D total;
        void main() {
            int i = int(gl_LocalInvocationIndex);
            imageStore(line, i, vec4(i));
            imageStore(bytes, i, uvec4(i));
            memoryBarrierImage();
            barrier();
            imageAtomicAdd(total, ivec2(0), imageLoad(line, 63 - i).x + imageLoad(bytes, 63 - i).w);
            if (i == 0) imageAtomicAdd(total, ivec2(0), imageAtomicExchange(total, ivec2(1, 0), 2.5));
        }",
    );
    for Way { name, gpu, kernel } in ways(&module) {
        let (line, total) = (gpu.image(Format::R32Float, [64])?, row(gpu, &[0.0, 0.25])?);
        let bytes = gpu.buffer::<u32>(64)?.as_texels(Format::Rgba8Uint)?;
        gpu.run(kernel.dispatch().image("line", &line).image("bytes", &bytes).image("total", &total).groups(1))?;
        assert_eq!(total.to_vec::<f32>()?, [63.0 * 64.0 + 0.25, 2.5], "{name}");
    }
    Ok(())
}

#[test]
fn a_gather_takes_four_offsets_and_a_projection_divides() -> Result<()> {
    let module = tools::glsl(
        "layout(binding = 0) uniform isampler2D numbers;
        layout(binding = 1) buffer Found { ivec4 found[]; };
        const ivec2 offsets[4] = {ivec2(0, 0), ivec2(2, 0), ivec2(-1, 1), ivec2(1, -1)};
        void main() {
            found[0] = textureGatherOffsets(numbers, vec2(0.5), offsets, 1);
            found[1] = textureProjLod(numbers, vec3(3.5, 1.5, 4.0), 0.0);
        }",
    );
    for Way { name, gpu, kernel } in ways(&module) {
        let (numbers, found) = (gpu.image(Format::Rg8Sint, [4, 4])?, gpu.buffer::<[i32; 4]>(2)?);
        numbers.write(&Vec::from_iter((0..16i8).map(|at| [at, -at])))?;
        gpu.run(kernel.bind("found", &found).sampled("numbers", &numbers, Sampler::NEAREST).groups(1))?;
        // The footprint starts at (1, 1), and the projected point is in (3, 1).
        assert_eq!(found.to_vec()?, [[-5, -7, -8, -2], [7, -7, 0, 1]], "{name}");
    }
    Ok(())
}
