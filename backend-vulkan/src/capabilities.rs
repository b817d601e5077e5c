//! Refuses code that declares more than the device has enabled.
//!
//! The compiler fits a module to the target's features, but passes through what it does not model. A driver may crash
//! on that, so every declaration is checked here.

use ash::vk;
use spirv::{Capability, Op};
use spirv_core::{Error, Result};

use crate::features::{self, Extension};
use crate::profile::Profile;

pub(crate) const HEADER_WORDS: usize = 5;

/// The opcode and operands of each instruction ahead of the first function.
pub(crate) fn declarations(words: &[u32]) -> impl Iterator<Item = (Op, &[u32])> {
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    std::iter::from_fn(move || {
        let instruction = rest.split_off(..(*rest.first()? >> 16) as usize)?;
        Some((Op::from_u32(instruction.first()? & 0xffff)?, &instruction[1..]))
    })
    .take_while(|&(op, _)| op != Op::Function)
}

/// Whether the size of a subgroup can affect the code.
pub(crate) fn sees_subgroups(words: &[u32]) -> bool {
    use Capability::*;
    let blind = |capability| !(GroupNonUniform as u32..=GroupNonUniformQuad as u32).contains(&capability);
    declarations(words).any(|(op, operands)| match (op, operands) {
        (Op::Capability, &[it]) => {
            !blind(it) || it == GroupNonUniformRotateKHR as u32 || it == CooperativeMatrixKHR as u32
        }
        _ => false,
    })
}

pub(crate) fn check(words: &[u32], profile: &Profile) -> Result<()> {
    let refuse = |subject: String| Err(Error::unsupported(subject, "this device does not offer it", None));
    for (op, operands) in declarations(words) {
        match (op, operands) {
            (Op::Capability, &[number]) => match Capability::from_u32(number) {
                Some(capability) if has_capability(profile, capability) => {}
                Some(capability) => return refuse(format!("the capability {capability:?}")),
                None => return refuse(format!("capability {number}")),
            },
            (Op::Extension, _) => {
                let bytes = operands.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
                let name: String = bytes.map(char::from).collect();
                if !has_extension(profile, &name) {
                    return refuse(format!("the extension {name}"));
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn has_capability(profile: &Profile, capability: Capability) -> bool {
    use Capability::*;
    use vk::SubgroupFeatureFlags as S;
    let (on, subgroup) = (&profile.on, profile.subgroup_operations);
    match capability {
        Matrix | Shader | DeviceGroup => true,
        Int8 => on.shader_int8,
        Int16 => on.shader_int16,
        Int64 => on.shader_int64,
        Float16 => on.shader_float16,
        Float64 => on.shader_float64,
        BFloat16TypeKHR => on.shader_bfloat16_type,
        BFloat16CooperativeMatrixKHR => on.shader_bfloat16_cooperative_matrix,
        Float8EXT => on.shader_float8,
        Float8CooperativeMatrixEXT => on.shader_float8_cooperative_matrix,
        StorageBuffer8BitAccess => on.storage_buffer8_bit_access,
        UniformAndStorageBuffer8BitAccess => on.uniform_and_storage_buffer8_bit_access,
        StoragePushConstant8 => on.storage_push_constant8,
        StorageBuffer16BitAccess => on.storage_buffer16_bit_access,
        UniformAndStorageBuffer16BitAccess => on.uniform_and_storage_buffer16_bit_access,
        StoragePushConstant16 => on.storage_push_constant16,
        VariablePointersStorageBuffer => on.variable_pointers_storage_buffer,
        VariablePointers => on.variable_pointers,
        Int64Atomics => on.shader_buffer_int64_atomics,
        AtomicFloat32AddEXT => on.shader_buffer_float32_atomic_add,
        AtomicFloat64AddEXT => on.shader_buffer_float64_atomic_add && on.shader_shared_float64_atomic_add,
        UniformBufferArrayDynamicIndexing => on.shader_uniform_buffer_array_dynamic_indexing,
        StorageBufferArrayDynamicIndexing => on.shader_storage_buffer_array_dynamic_indexing,
        UniformBufferArrayNonUniformIndexing => on.shader_uniform_buffer_array_non_uniform_indexing,
        StorageBufferArrayNonUniformIndexing => on.shader_storage_buffer_array_non_uniform_indexing,
        Sampled1D | Image1D | SampledBuffer | ImageBuffer | ImageQuery => true,
        SampledCubeArray | ImageCubeArray => on.image_cube_array,
        ImageGatherExtended => on.shader_image_gather_extended,
        StorageImageExtendedFormats => on.shader_storage_image_extended_formats,
        StorageImageReadWithoutFormat => on.shader_storage_image_read_without_format,
        StorageImageWriteWithoutFormat => on.shader_storage_image_write_without_format,
        SampledImageArrayDynamicIndexing => on.shader_sampled_image_array_dynamic_indexing,
        StorageImageArrayDynamicIndexing => on.shader_storage_image_array_dynamic_indexing,
        SampledImageArrayNonUniformIndexing => on.shader_sampled_image_array_non_uniform_indexing,
        StorageImageArrayNonUniformIndexing => on.shader_storage_image_array_non_uniform_indexing,
        UniformTexelBufferArrayDynamicIndexing => on.shader_uniform_texel_buffer_array_dynamic_indexing,
        StorageTexelBufferArrayDynamicIndexing => on.shader_storage_texel_buffer_array_dynamic_indexing,
        UniformTexelBufferArrayNonUniformIndexing => on.shader_uniform_texel_buffer_array_non_uniform_indexing,
        StorageTexelBufferArrayNonUniformIndexing => on.shader_storage_texel_buffer_array_non_uniform_indexing,
        RuntimeDescriptorArray => on.runtime_descriptor_array,
        ShaderNonUniform => profile.api.has(features::DESCRIPTOR_INDEXING),
        GroupNonUniform => subgroup.contains(S::BASIC),
        GroupNonUniformVote => subgroup.contains(S::VOTE),
        GroupNonUniformArithmetic => subgroup.contains(S::ARITHMETIC),
        GroupNonUniformBallot => subgroup.contains(S::BALLOT),
        GroupNonUniformShuffle => subgroup.contains(S::SHUFFLE),
        GroupNonUniformShuffleRelative => subgroup.contains(S::SHUFFLE_RELATIVE),
        GroupNonUniformClustered => subgroup.contains(S::CLUSTERED),
        GroupNonUniformQuad => subgroup.contains(S::QUAD),
        GroupNonUniformRotateKHR => on.shader_subgroup_rotate,
        DotProduct | DotProductInputAll | DotProductInput4x8Bit | DotProductInput4x8BitPacked => {
            on.shader_integer_dot_product
        }
        // `float_modes` checks each mode with its width.
        DenormPreserve | DenormFlushToZero | SignedZeroInfNanPreserve | RoundingModeRTE | RoundingModeRTZ => {
            profile.api.has(features::FLOAT_CONTROLS)
        }
        VulkanMemoryModel => on.vulkan_memory_model,
        VulkanMemoryModelDeviceScope => on.vulkan_memory_model_device_scope,
        PhysicalStorageBufferAddresses => on.buffer_device_address,
        ShaderClockKHR => on.shader_subgroup_clock && on.shader_device_clock,
        CooperativeMatrixKHR => on.cooperative_matrix,
        CooperativeMatrixReductionsNV => on.cooperative_matrix_reductions,
        CooperativeMatrixConversionsNV => on.cooperative_matrix_conversions,
        CooperativeMatrixPerElementOperationsNV => on.cooperative_matrix_per_element_operations,
        CooperativeMatrixTensorAddressingNV | TensorAddressingNV => on.cooperative_matrix_tensor_addressing,
        CooperativeMatrixBlockLoadsNV => on.cooperative_matrix_block_loads,
        _ => false,
    }
}

fn has_extension(profile: &Profile, name: &str) -> bool {
    let needed: Extension = match name {
        "SPV_KHR_storage_buffer_storage_class" | "SPV_KHR_device_group" => return true,
        "SPV_KHR_16bit_storage" => features::STORAGE_16,
        "SPV_KHR_variable_pointers" => features::VARIABLE_POINTERS,
        "SPV_KHR_8bit_storage" => features::STORAGE_8,
        "SPV_KHR_bfloat16" => features::BFLOAT16,
        "SPV_EXT_float8" => features::FLOAT8,
        "SPV_KHR_float_controls" => features::FLOAT_CONTROLS,
        "SPV_KHR_vulkan_memory_model" => features::MEMORY_MODEL,
        "SPV_KHR_physical_storage_buffer" => features::BUFFER_ADDRESS,
        "SPV_EXT_descriptor_indexing" => features::DESCRIPTOR_INDEXING,
        "SPV_KHR_non_semantic_info" => features::NON_SEMANTIC_INFO,
        "SPV_KHR_integer_dot_product" => features::DOT_PRODUCT,
        "SPV_EXT_shader_atomic_float_add" => features::ATOMIC_FLOAT,
        "SPV_KHR_subgroup_rotate" => features::ROTATE,
        "SPV_KHR_subgroup_uniform_control_flow" => features::UNIFORM_CONTROL_FLOW,
        "SPV_KHR_maximal_reconvergence" => features::RECONVERGENCE,
        "SPV_KHR_shader_clock" => features::CLOCK,
        "SPV_KHR_cooperative_matrix" => features::COOPERATIVE_MATRIX,
        "SPV_NV_cooperative_matrix2" | "SPV_NV_tensor_addressing" => features::COOPERATIVE_MATRIX_2,
        _ => return false,
    };
    profile.api.has(needed)
}
