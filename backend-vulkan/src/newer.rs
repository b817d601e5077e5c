//! ash's `vk`, with the structures of extensions that are newer than its headers.

use std::ffi::{CStr, c_void};

pub(crate) use ash::vk::*;

pub(crate) const SHADER_BFLOAT16_NAME: &CStr = c"VK_KHR_shader_bfloat16";
pub(crate) const SHADER_FLOAT8_NAME: &CStr = c"VK_EXT_shader_float8";
pub(crate) const COOPERATIVE_MATRIX_2_NAME: &CStr = c"VK_NV_cooperative_matrix2";

pub(crate) const COMPONENT_BFLOAT16: ComponentTypeKHR = ComponentTypeKHR::from_raw(1_000_141_000);
pub(crate) const COMPONENT_E4M3: ComponentTypeKHR = ComponentTypeKHR::from_raw(1_000_491_002);
pub(crate) const COMPONENT_E5M2: ComponentTypeKHR = ComponentTypeKHR::from_raw(1_000_491_003);

/// Declares structures of features, each with its `VkStructureType` and all its members in order.
macro_rules! feature_structures {
    ($($name:ident = $tag:literal { $($field:ident),* })*) => {$(
        #[repr(C)]
        pub(crate) struct $name {
            s_type: StructureType,
            p_next: *mut c_void,
            $(pub $field: Bool32,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { s_type: Self::STRUCTURE_TYPE, p_next: std::ptr::null_mut(), $($field: FALSE,)* }
            }
        }

        impl $name {
            $(pub fn $field(self, on: bool) -> Self {
                Self { $field: on.into(), ..self }
            })*
        }

        // SAFETY: it has the layout of Vulkan's structure with this tag.
        unsafe impl TaggedStructure for $name {
            const STRUCTURE_TYPE: StructureType = StructureType::from_raw($tag);
        }

        // SAFETY: Vulkan lists it among the structures that extend this one.
        unsafe impl ExtendsPhysicalDeviceFeatures2 for $name {}
    )*};
}

feature_structures! {
    PhysicalDeviceShaderBfloat16FeaturesKHR = 1_000_141_000 {
        shader_bfloat16_type, shader_bfloat16_dot_product, shader_bfloat16_cooperative_matrix
    }
    PhysicalDeviceShaderFloat8FeaturesEXT = 1_000_567_000 { shader_float8, shader_float8_cooperative_matrix }
    PhysicalDeviceCooperativeMatrix2FeaturesNV = 1_000_593_000 {
        cooperative_matrix_workgroup_scope, cooperative_matrix_flexible_dimensions, cooperative_matrix_reductions,
        cooperative_matrix_conversions, cooperative_matrix_per_element_operations, cooperative_matrix_tensor_addressing,
        cooperative_matrix_block_loads
    }
}

/// `VkCooperativeMatrixFlexibleDimensionsPropertiesNV`.
#[derive(Clone)]
#[repr(C)]
pub(crate) struct FlexibleMatrices {
    s_type: StructureType,
    p_next: *mut c_void,
    /// Of M, N and K.
    pub granularity: [u32; 3],
    /// Of A, B, C and the result.
    pub types: [ComponentTypeKHR; 4],
    pub saturating_accumulation: Bool32,
    pub scope: ScopeKHR,
    pub workgroup_invocations: u32,
}

/// # Safety
/// `physical` must belong to `instance`, and offer `VK_NV_cooperative_matrix2`.
pub(crate) unsafe fn flexible_matrices(
    entry: &ash::Entry,
    instance: &ash::Instance,
    physical: PhysicalDevice,
) -> Vec<FlexibleMatrices> {
    type Query = unsafe extern "system" fn(PhysicalDevice, *mut u32, *mut FlexibleMatrices) -> Result;
    let name = c"vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV";
    let blank = FlexibleMatrices {
        s_type: StructureType::from_raw(1_000_593_001),
        p_next: std::ptr::null_mut(),
        granularity: [0; 3],
        types: Default::default(),
        saturating_accumulation: FALSE,
        scope: Default::default(),
        workgroup_invocations: 0,
    };
    // SAFETY: Vulkan gives the function of that name this signature, and it writes no more entries than `count` allows.
    unsafe {
        let Some(function) = entry.get_instance_proc_addr(instance.handle(), name.as_ptr()) else { return Vec::new() };
        let (query, mut count) = (std::mem::transmute::<unsafe extern "system" fn(), Query>(function), 0);
        let counted = query(physical, &mut count, std::ptr::null_mut());
        let mut all = vec![blank; count as usize];
        let is_complete =
            counted == Result::SUCCESS && query(physical, &mut count, all.as_mut_ptr()) == Result::SUCCESS;
        all.truncate(if is_complete { count as usize } else { 0 });
        all
    }
}
