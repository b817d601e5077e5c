//! Vulkan's formats, and what a device can do with each.

use ash::vk::{self, FormatFeatureFlags as F};
use spirv_core::{Encoding, Format, FormatUses};

use crate::features::Switches;

/// `UNDEFINED` for one that this backend is too old for.
pub(crate) fn native(format: Format) -> vk::Format {
    use vk::Format as V;
    match format {
        Format::R8Unorm => V::R8_UNORM,
        Format::R8Snorm => V::R8_SNORM,
        Format::R8Uint => V::R8_UINT,
        Format::R8Sint => V::R8_SINT,
        Format::Rg8Unorm => V::R8G8_UNORM,
        Format::Rg8Snorm => V::R8G8_SNORM,
        Format::Rg8Uint => V::R8G8_UINT,
        Format::Rg8Sint => V::R8G8_SINT,
        Format::Rgba8Unorm => V::R8G8B8A8_UNORM,
        Format::Rgba8Snorm => V::R8G8B8A8_SNORM,
        Format::Rgba8Uint => V::R8G8B8A8_UINT,
        Format::Rgba8Sint => V::R8G8B8A8_SINT,
        Format::R16Unorm => V::R16_UNORM,
        Format::R16Snorm => V::R16_SNORM,
        Format::R16Uint => V::R16_UINT,
        Format::R16Sint => V::R16_SINT,
        Format::R16Float => V::R16_SFLOAT,
        Format::Rg16Unorm => V::R16G16_UNORM,
        Format::Rg16Snorm => V::R16G16_SNORM,
        Format::Rg16Uint => V::R16G16_UINT,
        Format::Rg16Sint => V::R16G16_SINT,
        Format::Rg16Float => V::R16G16_SFLOAT,
        Format::Rgba16Unorm => V::R16G16B16A16_UNORM,
        Format::Rgba16Snorm => V::R16G16B16A16_SNORM,
        Format::Rgba16Uint => V::R16G16B16A16_UINT,
        Format::Rgba16Sint => V::R16G16B16A16_SINT,
        Format::Rgba16Float => V::R16G16B16A16_SFLOAT,
        Format::R32Uint => V::R32_UINT,
        Format::R32Sint => V::R32_SINT,
        Format::R32Float => V::R32_SFLOAT,
        Format::Rg32Uint => V::R32G32_UINT,
        Format::Rg32Sint => V::R32G32_SINT,
        Format::Rg32Float => V::R32G32_SFLOAT,
        Format::Rgba32Uint => V::R32G32B32A32_UINT,
        Format::Rgba32Sint => V::R32G32B32A32_SINT,
        Format::Rgba32Float => V::R32G32B32A32_SFLOAT,
        Format::Rgba8UnormSrgb => V::R8G8B8A8_SRGB,
        Format::Bgra8Unorm => V::B8G8R8A8_UNORM,
        Format::Bgra8UnormSrgb => V::B8G8R8A8_SRGB,
        Format::Rgb10a2Unorm => V::A2B10G10R10_UNORM_PACK32,
        Format::Rgb10a2Uint => V::A2B10G10R10_UINT_PACK32,
        Format::Rg11b10Ufloat => V::B10G11R11_UFLOAT_PACK32,
        Format::Depth16Unorm => V::D16_UNORM,
        Format::Depth32Float => V::D32_SFLOAT,
        _ => V::UNDEFINED,
    }
}

/// What to claim for a format with these properties, on a queue that `can_draw` or cannot.
pub(crate) fn uses(format: Format, properties: vk::FormatProperties, on: &Switches, can_draw: bool) -> FormatUses {
    let (image, buffer) = (properties.optimal_tiling_features, properties.buffer_features);
    // Only a queue that can draw may clear depths, or copy them into an image.
    let exists =
        image.contains(F::SAMPLED_IMAGE | F::TRANSFER_SRC | F::TRANSFER_DST) && (can_draw || !format.is_depth());
    let (can_read, can_write) = match format {
        _ if format.is_depth() || format.encoding() == Encoding::Srgb => (false, false),
        // SPIR-V has no name for it.
        Format::Bgra8Unorm => {
            (on.shader_storage_image_read_without_format, on.shader_storage_image_write_without_format)
        }
        _ if is_basic(format) => (true, true),
        _ => (on.shader_storage_image_extended_formats, on.shader_storage_image_extended_formats),
    };
    let is_storage = exists && image.contains(F::STORAGE_IMAGE);
    let has_atomics = is_storage && image.contains(F::STORAGE_IMAGE_ATOMIC);
    let texel_storage = F::STORAGE_TEXEL_BUFFER | if has_atomics { F::STORAGE_TEXEL_BUFFER_ATOMIC } else { F::empty() };
    let claims = [
        (FormatUses::FETCH, exists),
        (FormatUses::FILTER, exists && image.contains(F::SAMPLED_IMAGE_FILTER_LINEAR)),
        (FormatUses::READ, is_storage && can_read),
        (FormatUses::WRITE, is_storage && can_write),
        (FormatUses::READ_WRITE, is_storage && can_read && can_write),
        (FormatUses::ATOMIC, has_atomics),
        (FormatUses::FETCH_BUFFER, buffer.contains(F::UNIFORM_TEXEL_BUFFER)),
        (FormatUses::STORAGE_BUFFER, buffer.contains(texel_storage) && can_read && can_write),
    ];
    claims.into_iter().filter_map(|(uses, holds)| holds.then_some(uses)).collect()
}

/// Whether SPIR-V can declare a storage image of it with no more than the capability `Shader`.
fn is_basic(format: Format) -> bool {
    let is_normalized = matches!(format.encoding(), Encoding::Unorm | Encoding::Snorm);
    match format.channel_bits() {
        [32, 0, 0, 0] | [32, 32, 32, 32] | [8, 8, 8, 8] => true,
        [16, 16, 16, 16] => !is_normalized,
        _ => false,
    }
}
