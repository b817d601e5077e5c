//! The optional Vulkan features that we use, in one table that serves to query them, enable them, and read back what
//! an application enabled.

use std::ffi::{CStr, CString, c_void};

use ash::{ext, khr};

use crate::newer as vk;

/// A Vulkan version with extensions: those that a device offers, or those that it has enabled.
#[derive(Clone)]
pub(crate) struct Api {
    /// As in Vulkan 1.`minor`.
    pub minor: u32,
    pub extensions: Vec<CString>,
}

/// An extension, with the minor version whose core includes it.
pub(crate) type Extension = (&'static CStr, u32);

/// Stands for the version of an extension that is in the core of none that we ask for.
const NEVER: u32 = u32::MAX;

pub(crate) const PUSH_DESCRIPTOR: Extension = (khr::push_descriptor::NAME, NEVER);
pub(crate) const FLOAT_CONTROLS: Extension = (khr::shader_float_controls::NAME, 2);
pub(crate) const NON_SEMANTIC_INFO: Extension = (khr::shader_non_semantic_info::NAME, 3);
/// Must be enabled wherever it is offered.
const PORTABILITY_SUBSET: Extension = (khr::portability_subset::NAME, NEVER);
pub(crate) const DRIVER_PROPERTIES: Extension = (khr::driver_properties::NAME, 2);

impl Api {
    pub fn has(&self, (name, core_since): Extension) -> bool {
        self.minor >= core_since || self.extensions.iter().any(|extension| extension.as_c_str() == name)
    }

    /// The part of what a device offers that we enable.
    pub fn wanted(&self) -> Self {
        let plain = [PUSH_DESCRIPTOR, FLOAT_CONTROLS, NON_SEMANTIC_INFO, PORTABILITY_SUBSET, DRIVER_PROPERTIES];
        let all = WITH_FEATURES.iter().chain(&plain);
        let needed = all.filter(|&&extension| self.minor < extension.1 && self.has(extension));
        Self { minor: self.minor, extensions: needed.map(|&(name, _)| name.into()).collect() }
    }
}

macro_rules! switches {
    (
        base { $($base:ident),* }
        $($name:ident = ($extension:expr, $since:expr), $own:ident $(| $core:ident)? { $($field:ident),* })*
    ) => {
        $(pub(crate) const $name: Extension = ($extension, $since);)*
        const WITH_FEATURES: &[Extension] = &[$($name),*];

        /// Which features are on, by their names in Vulkan.
        #[derive(Clone, Copy, Default)]
        pub(crate) struct Switches {
            $(pub $base: bool,)*
            $($(pub $field: bool,)*)*
        }

        impl Switches {
            /// Calls `body` with these switches as a chain of the structures that `api` knows.
            pub fn with_chain<R>(&self, api: &Api, body: impl FnOnce(&mut vk::PhysicalDeviceFeatures2) -> R) -> R {
                let base = vk::PhysicalDeviceFeatures::default()$(.$base(self.$base))*;
                let mut chain = vk::PhysicalDeviceFeatures2::default().features(base);
                $(
                    let mut link = vk::$own::default()$(.$field(self.$field))*;
                    if api.has($name) {
                        chain = chain.push_next(&mut link);
                    }
                )*
                body(&mut chain)
            }

            pub fn add_base(&mut self, features: &vk::PhysicalDeviceFeatures) {
                $(self.$base |= features.$base == vk::TRUE;)*
            }

            /// Turns on what is on in a `pNext` chain, whichever structures it uses to say so.
            ///
            /// # Safety
            /// `chain` must be null or a valid chain.
            pub unsafe fn add_chain(&mut self, chain: *const c_void) {
                // SAFETY: the caller's promise, here and in each search below.
                if let Some(link) = unsafe { find::<vk::PhysicalDeviceFeatures2>(chain) } {
                    self.add_base(&link.features);
                }
                $(switches!(@add self chain { $($field),* } $own $($core)?);)*
            }
        }
    };
    (@add $this:ident $chain:ident $fields:tt $own:ident $core:ident) => {
        switches!(@add $this $chain $fields $own);
        switches!(@add $this $chain $fields $core);
    };
    (@add $this:ident $chain:ident { $($field:ident),* } $structure:ident) => {
        // SAFETY: the promise of the caller of `add_chain`.
        if let Some(link) = unsafe { find::<vk::$structure>($chain) } {
            $($this.$field |= link.$field == vk::TRUE;)*
        }
    };
}

/// # Safety
/// `chain` must be null or a valid chain that lives for `'a`.
unsafe fn find<'a, T: vk::TaggedStructure>(chain: *const c_void) -> Option<&'a T> {
    let mut link = chain.cast::<vk::BaseInStructure>();
    // SAFETY: every link starts with this header, and its tag gives its type.
    unsafe {
        while link.as_ref()?.s_type != T::STRUCTURE_TYPE {
            link = (*link).p_next;
        }
        link.cast::<T>().as_ref()
    }
}

switches! {
    base {
        robust_buffer_access, shader_int16, shader_int64, shader_float64,
        shader_uniform_buffer_array_dynamic_indexing, shader_storage_buffer_array_dynamic_indexing,
        shader_sampled_image_array_dynamic_indexing, shader_storage_image_array_dynamic_indexing, image_cube_array,
        shader_image_gather_extended, shader_storage_image_extended_formats, shader_storage_image_read_without_format,
        shader_storage_image_write_without_format
    }
    STORAGE_16 = (khr::_16bit_storage::NAME, 1), PhysicalDevice16BitStorageFeatures | PhysicalDeviceVulkan11Features {
        storage_buffer16_bit_access, uniform_and_storage_buffer16_bit_access, storage_push_constant16
    }
    VARIABLE_POINTERS = (khr::variable_pointers::NAME, 1),
    PhysicalDeviceVariablePointersFeatures | PhysicalDeviceVulkan11Features {
        variable_pointers_storage_buffer, variable_pointers
    }
    STORAGE_8 = (khr::_8bit_storage::NAME, 2), PhysicalDevice8BitStorageFeatures | PhysicalDeviceVulkan12Features {
        storage_buffer8_bit_access, uniform_and_storage_buffer8_bit_access, storage_push_constant8
    }
    FLOAT16_INT8 = (khr::shader_float16_int8::NAME, 2),
    PhysicalDeviceShaderFloat16Int8Features | PhysicalDeviceVulkan12Features { shader_float16, shader_int8 }
    ATOMIC_INT64 = (khr::shader_atomic_int64::NAME, 2),
    PhysicalDeviceShaderAtomicInt64Features | PhysicalDeviceVulkan12Features {
        shader_buffer_int64_atomics, shader_shared_int64_atomics
    }
    DESCRIPTOR_INDEXING = (ext::descriptor_indexing::NAME, 2),
    PhysicalDeviceDescriptorIndexingFeatures | PhysicalDeviceVulkan12Features {
        shader_uniform_buffer_array_non_uniform_indexing, shader_storage_buffer_array_non_uniform_indexing,
        shader_sampled_image_array_non_uniform_indexing, shader_storage_image_array_non_uniform_indexing,
        shader_uniform_texel_buffer_array_dynamic_indexing, shader_storage_texel_buffer_array_dynamic_indexing,
        shader_uniform_texel_buffer_array_non_uniform_indexing, shader_storage_texel_buffer_array_non_uniform_indexing,
        runtime_descriptor_array
    }
    SCALAR_LAYOUT = (ext::scalar_block_layout::NAME, 2),
    PhysicalDeviceScalarBlockLayoutFeatures | PhysicalDeviceVulkan12Features { scalar_block_layout }
    UNIFORM_LAYOUT = (khr::uniform_buffer_standard_layout::NAME, 2),
    PhysicalDeviceUniformBufferStandardLayoutFeatures | PhysicalDeviceVulkan12Features {
        uniform_buffer_standard_layout
    }
    EXTENDED_TYPES = (khr::shader_subgroup_extended_types::NAME, 2),
    PhysicalDeviceShaderSubgroupExtendedTypesFeatures | PhysicalDeviceVulkan12Features {
        shader_subgroup_extended_types
    }
    BUFFER_ADDRESS = (khr::buffer_device_address::NAME, 2),
    PhysicalDeviceBufferDeviceAddressFeatures | PhysicalDeviceVulkan12Features { buffer_device_address }
    MEMORY_MODEL = (khr::vulkan_memory_model::NAME, 2),
    PhysicalDeviceVulkanMemoryModelFeatures | PhysicalDeviceVulkan12Features {
        vulkan_memory_model, vulkan_memory_model_device_scope
    }
    SIZE_CONTROL = (ext::subgroup_size_control::NAME, 3),
    PhysicalDeviceSubgroupSizeControlFeatures | PhysicalDeviceVulkan13Features {
        subgroup_size_control, compute_full_subgroups
    }
    DOT_PRODUCT = (khr::shader_integer_dot_product::NAME, 3),
    PhysicalDeviceShaderIntegerDotProductFeatures | PhysicalDeviceVulkan13Features { shader_integer_dot_product }
    MAINTENANCE_4 = (khr::maintenance4::NAME, 3),
    PhysicalDeviceMaintenance4Features | PhysicalDeviceVulkan13Features { maintenance4 }
    ROBUSTNESS_2 = (ext::robustness2::NAME, NEVER), PhysicalDeviceRobustness2FeaturesEXT {
        robust_buffer_access2, robust_image_access2
    }
    PIPELINE_ROBUSTNESS = (ext::pipeline_robustness::NAME, NEVER),
    PhysicalDevicePipelineRobustnessFeaturesEXT { pipeline_robustness }
    ATOMIC_FLOAT = (ext::shader_atomic_float::NAME, NEVER), PhysicalDeviceShaderAtomicFloatFeaturesEXT {
        shader_buffer_float32_atomics, shader_buffer_float32_atomic_add, shader_shared_float32_atomics,
        shader_shared_float32_atomic_add, shader_buffer_float64_atomics, shader_buffer_float64_atomic_add,
        shader_shared_float64_atomics, shader_shared_float64_atomic_add
    }
    BFLOAT16 = (vk::SHADER_BFLOAT16_NAME, NEVER), PhysicalDeviceShaderBfloat16FeaturesKHR {
        shader_bfloat16_type, shader_bfloat16_dot_product, shader_bfloat16_cooperative_matrix
    }
    FLOAT8 = (vk::SHADER_FLOAT8_NAME, NEVER), PhysicalDeviceShaderFloat8FeaturesEXT {
        shader_float8, shader_float8_cooperative_matrix
    }
    ROTATE = (khr::shader_subgroup_rotate::NAME, NEVER), PhysicalDeviceShaderSubgroupRotateFeaturesKHR {
        shader_subgroup_rotate, shader_subgroup_rotate_clustered
    }
    UNIFORM_CONTROL_FLOW = (khr::shader_subgroup_uniform_control_flow::NAME, NEVER),
    PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR { shader_subgroup_uniform_control_flow }
    RECONVERGENCE = (khr::shader_maximal_reconvergence::NAME, NEVER),
    PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR { shader_maximal_reconvergence }
    CLOCK = (khr::shader_clock::NAME, NEVER), PhysicalDeviceShaderClockFeaturesKHR {
        shader_subgroup_clock, shader_device_clock
    }
    COOPERATIVE_MATRIX = (khr::cooperative_matrix::NAME, NEVER),
    PhysicalDeviceCooperativeMatrixFeaturesKHR { cooperative_matrix }
    COOPERATIVE_MATRIX_2 = (vk::COOPERATIVE_MATRIX_2_NAME, NEVER), PhysicalDeviceCooperativeMatrix2FeaturesNV {
        cooperative_matrix_workgroup_scope, cooperative_matrix_flexible_dimensions, cooperative_matrix_reductions,
        cooperative_matrix_conversions, cooperative_matrix_per_element_operations, cooperative_matrix_tensor_addressing,
        cooperative_matrix_block_loads
    }
}
