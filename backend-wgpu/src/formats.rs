//! wgpu's formats, and what a device can do with each.

use spirv_core::{Encoding, Format, FormatUses, Texel};
use wgpu::{Features, TextureFormat, TextureFormatFeatureFlags as Flags, TextureFormatFeatures, TextureUsages};

/// `None` for one that this backend is too old for.
pub(crate) fn native(format: Format) -> Option<TextureFormat> {
    macro_rules! same_name {
        ($($name:ident)*) => {
            match format {
                $(Format::$name => Some(TextureFormat::$name),)*
                _ => None,
            }
        };
    }
    same_name! {
        R8Unorm R8Snorm R8Uint R8Sint Rg8Unorm Rg8Snorm Rg8Uint Rg8Sint Rgba8Unorm Rgba8Snorm Rgba8Uint Rgba8Sint
        R16Unorm R16Snorm R16Uint R16Sint R16Float Rg16Unorm Rg16Snorm Rg16Uint Rg16Sint Rg16Float
        Rgba16Unorm Rgba16Snorm Rgba16Uint Rgba16Sint Rgba16Float
        R32Uint R32Sint R32Float Rg32Uint Rg32Sint Rg32Float Rgba32Uint Rgba32Sint Rgba32Float
        Rgba8UnormSrgb Bgra8Unorm Bgra8UnormSrgb Rgb10a2Unorm Rgb10a2Uint Rg11b10Ufloat Depth16Unorm Depth32Float
    }
}

/// What to claim for a format. Only its adapter can tell what a device has beyond WebGPU's guarantees.
pub(crate) fn uses(format: Format, features: Features, adapter: Option<&wgpu::Adapter>) -> FormatUses {
    let Some(native) = native(format).filter(|native| features.contains(native.required_features())) else {
        return FormatUses::empty();
    };
    let adapter = adapter.filter(|_| features.contains(Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES));
    let TextureFormatFeatures { allowed_usages, flags } = match adapter {
        Some(adapter) => adapter.get_texture_format_features(native),
        None => native.guaranteed_format_features(features),
    };
    if !allowed_usages.contains(crate::image::USAGE) {
        return FormatUses::empty();
    }
    let is_float32 = format.texel() == Texel::Float && format.channel_bits()[0] == 32;
    let filters = flags.contains(Flags::FILTERABLE) && (!is_float32 || features.contains(Features::FLOAT32_FILTERABLE));
    // naga can only write BGRA, and has no storage format for the others.
    let has_storage = allowed_usages.contains(TextureUsages::STORAGE_BINDING)
        && format.encoding() != Encoding::Srgb
        && !format.is_depth();
    let can_write = has_storage && (!format.is_bgra() || features.contains(Features::BGRA8UNORM_STORAGE));
    let can_read = has_storage && !format.is_bgra();
    let claims = [
        (FormatUses::FETCH, true),
        (FormatUses::FILTER, filters || format.is_depth()),
        (FormatUses::READ, can_read && flags.contains(Flags::STORAGE_READ_ONLY)),
        (FormatUses::WRITE, can_write && flags.contains(Flags::STORAGE_WRITE_ONLY)),
        (FormatUses::READ_WRITE, can_read && flags.contains(Flags::STORAGE_READ_WRITE)),
    ];
    claims.into_iter().filter_map(|(uses, holds)| holds.then_some(uses)).collect()
}
