//! ash's `vk`, with the structures of extensions that are newer than its headers.

use std::ffi::{CStr, c_void};

pub(crate) use ash::vk::*;

pub(crate) const SHADER_BFLOAT16_NAME: &CStr = c"VK_KHR_shader_bfloat16";
pub(crate) const SHADER_FLOAT8_NAME: &CStr = c"VK_EXT_shader_float8";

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
}
