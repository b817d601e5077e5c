//! The types of images as SPIR-V spells them.

use spirv::{Capability, Dim, ImageFormat, Op};

use super::assembler::{Assembler, Id};
use super::grammar::{self, OperandKind};
use crate::scalar::Scalar;
use crate::{Dimension, Format, ImageClass, ImageType, Texel};

macro_rules! formats {
    ($($ours:ident = $theirs:ident,)*) => {
        const FORMATS: &[(Format, ImageFormat)] = &[$((Format::$ours, ImageFormat::$theirs),)*];
    };
}

formats! {
    R16Float = R16f, R16Sint = R16i, R16Snorm = R16Snorm, R16Uint = R16ui, R16Unorm = R16, R32Float = R32f,
    R32Sint = R32i, R32Uint = R32ui, R8Sint = R8i, R8Snorm = R8Snorm, R8Uint = R8ui, R8Unorm = R8,
    Rg11b10Ufloat = R11fG11fB10f, Rg16Float = Rg16f, Rg16Sint = Rg16i, Rg16Snorm = Rg16Snorm, Rg16Uint = Rg16ui,
    Rg16Unorm = Rg16, Rg32Float = Rg32f, Rg32Sint = Rg32i, Rg32Uint = Rg32ui, Rg8Sint = Rg8i, Rg8Snorm = Rg8Snorm,
    Rg8Uint = Rg8ui, Rg8Unorm = Rg8, Rgb10a2Uint = Rgb10a2ui, Rgb10a2Unorm = Rgb10A2, Rgba16Float = Rgba16f,
    Rgba16Sint = Rgba16i, Rgba16Snorm = Rgba16Snorm, Rgba16Uint = Rgba16ui, Rgba16Unorm = Rgba16,
    Rgba32Float = Rgba32f, Rgba32Sint = Rgba32i, Rgba32Uint = Rgba32ui, Rgba8Sint = Rgba8i, Rgba8Snorm = Rgba8Snorm,
    Rgba8Uint = Rgba8ui, Rgba8Unorm = Rgba8,
}

pub fn format(declared: ImageFormat) -> Option<Format> {
    FORMATS.iter().find(|pair| pair.1 == declared).map(|pair| pair.0)
}

/// `Unknown` for a sampled image, and for a format that SPIR-V has no name for, such as BGRA.
pub fn declared_format(image: ImageType) -> ImageFormat {
    match image.texel {
        _ if image.class != ImageClass::Storage => ImageFormat::Unknown,
        Texel::Uint64 => ImageFormat::R64ui,
        Texel::Sint64 => ImageFormat::R64i,
        _ => FORMATS.iter().find(|pair| Some(pair.0) == image.format).map_or(ImageFormat::Unknown, |pair| pair.1),
    }
}

/// The scalar of each channel, and whether it is signed.
pub fn channel(image: ImageType) -> (Scalar, bool) {
    (image.texel.scalar(), matches!(image.texel, Texel::Sint | Texel::Sint64))
}

/// What it takes to index an array of such images, or else of samplers, with any value.
pub fn indexing_capabilities(image: Option<ImageType>) -> [Capability; 2] {
    use Capability::*;
    match image.map(|image| (image.class, image.dimension)) {
        Some((ImageClass::Attachment(_), _)) => {
            [InputAttachmentArrayDynamicIndexing, InputAttachmentArrayNonUniformIndexing]
        }
        Some((ImageClass::Storage, Dimension::Buffer)) => {
            [StorageTexelBufferArrayDynamicIndexing, StorageTexelBufferArrayNonUniformIndexing]
        }
        Some((_, Dimension::Buffer)) => {
            [UniformTexelBufferArrayDynamicIndexing, UniformTexelBufferArrayNonUniformIndexing]
        }
        Some((ImageClass::Storage, _)) => [StorageImageArrayDynamicIndexing, StorageImageArrayNonUniformIndexing],
        _ => [SampledImageArrayDynamicIndexing, SampledImageArrayNonUniformIndexing],
    }
}

impl Assembler {
    /// Vulkan's `OpTypeImage`, without the sampler of a combined one.
    pub fn image_type(&mut self, image: ImageType) -> Id {
        let is_storage = image.class == ImageClass::Storage;
        let by_class = |sampled, storage| Some(if is_storage { storage } else { sampled });
        let (dim, capability) = match (image.class, image.dimension) {
            (ImageClass::Attachment(_), _) => (Dim::DimSubpassData, Some(Capability::InputAttachment)),
            (_, Dimension::D1) => (Dim::Dim1D, by_class(Capability::Sampled1D, Capability::Image1D)),
            (_, Dimension::D2) => (Dim::Dim2D, None),
            (_, Dimension::D3) => (Dim::Dim3D, None),
            (_, Dimension::Cube) if image.arrayed => {
                (Dim::DimCube, by_class(Capability::SampledCubeArray, Capability::ImageCubeArray))
            }
            (_, Dimension::Cube) => (Dim::DimCube, None),
            (_, Dimension::Buffer) => (Dim::DimBuffer, by_class(Capability::SampledBuffer, Capability::ImageBuffer)),
        };
        let format = declared_format(image);
        let mut capabilities = grammar::capabilities(OperandKind::ImageFormat, format as u32).to_vec();
        capabilities.extend(capability);
        if is_storage && image.multisampled {
            capabilities.push(Capability::StorageImageMultisample);
            capabilities.extend(image.arrayed.then_some(Capability::ImageMSArray));
        }
        let (scalar, signed) = channel(image);
        if scalar == Scalar::I64 {
            capabilities.push(Capability::Int64ImageEXT);
            self.extend("SPV_EXT_shader_image_int64", None);
        }
        for capability in capabilities {
            self.require(capability);
        }
        let sampled = if is_storage || dim == Dim::DimSubpassData { 2 } else { 1 };
        let [depth, arrayed, multisampled] = [image.depth, image.arrayed, image.multisampled].map(u32::from);
        let channel = self.data(scalar, 1, signed);
        self.ty(Op::TypeImage, &[channel, dim as u32, depth, arrayed, multisampled, sampled, format as u32])
    }

    /// The type of its descriptor.
    pub fn descriptor_type(&mut self, image: ImageType) -> Id {
        let plain = self.image_type(image);
        if image.class == ImageClass::Combined { self.ty(Op::TypeSampledImage, &[plain]) } else { plain }
    }
}
